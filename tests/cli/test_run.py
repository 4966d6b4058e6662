import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from edge.classifier import Classifier
from edge.run.monitor import Monitor
from edge.store.state import SavedState
from tests.support.broker import Broker, password_file
from tests.support.gpu import gpu_double
from tests.support.models import colour_model
from tests.support.runs import (
    BLUE,
    NEAR_TIE,
    RED,
    edge,
    plain,
    read_events,
    refusal,
    running,
    tool,
    visits,
    write_photos,
    write_video,
)
from tests.support.servers import free_port, program, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def run(colours, tmp_path):
    """Runs on photos of these colours, or on a path, and returns the events and what was said."""
    calls = iter(range(100))

    def run(source, *flags, config=""):
        folder = tmp_path / f"run é {next(calls)}"
        photos = write_photos(folder / "photos", source if isinstance(source, list) else [])
        (folder / "edge.yaml").write_text(f"model: {colours}\noutput: events.jsonl\n{config}")
        source = photos if isinstance(source, list) else source
        said = edge("run", folder / "edge.yaml", "--source", source, *flags)
        return read_events(folder / "events.jsonl"), said

    return run


def labels(events):
    return [event["label"] for event in events]


def test_the_prior_changes_a_near_tie_and_the_summary_says_so(run):
    events, said = run([RED] * 60 + [NEAR_TIE])
    last = events[-1]
    assert (last["frame"], last["label"], last["raw_label"]) == (60, "red", "green")
    assert last["file"].endswith("0060.png")
    assert [each["label"] for each in last["top"]] == ["red", "green", "blue"]
    assert len({event["id"] for event in events}) == 61
    for fact in ("ONNX Runtime", "61 at", "0 dropped", "changed 1 (1.6%)", "Prior    red"):
        assert fact in said


def test_method_none_changes_nothing(run):
    events, said = run([RED] * 60 + [NEAR_TIE], "--method", "none")
    assert labels(events) == [event["raw_label"] for event in events]
    assert "Prior    flat" in said


def test_an_unsure_decision_is_rejected_but_still_learnt_from(run, tmp_path):
    [unsure, sure], said = run([NEAR_TIE, RED], "--reject-below", 0.7, "--state", tmp_path / "s")
    assert (unsure["index"], unsure["label"], unsure["reason"]) == (None, None, "unsure")
    assert "reason" not in sure
    assert "1 (50.0%) were rejected" in said
    assert "resumes after 2 decisions" in run([RED], "--state", tmp_path / "s")[1]


def test_nothing_is_remembered_without_state(run, tmp_path):
    run([RED] * 60, "--state", tmp_path / "state")
    assert labels(run([NEAR_TIE])[0]) == ["green"]
    assert labels(run([NEAR_TIE], "--state", tmp_path / "state")[0]) == ["red"]


def test_an_exported_prior_starts_another_run(run, tmp_path):
    run([RED] * 60, "--state", tmp_path / "state")
    shown = edge("prior", tmp_path / "state", "-o", tmp_path / "prior.json")
    assert shown.splitlines()[1].endswith("red")
    assert labels(run([NEAR_TIE], "--start-prior", tmp_path / "prior.json")[0]) == ["red"]
    assert edge("prior", tmp_path / "state", "--camera", "CAMERA") in shown
    assert "no saved tracker" in refusal("prior", write_photos(tmp_path / "other", []))
    assert edge("prior", tmp_path) in shown  # A history holds its state in that way.
    assert "--force" in refusal("prior", tmp_path, "-o", tmp_path / "prior.json")


@pytest.mark.parametrize(
    ("tracker", "source", "expected"),
    [
        ("protected: Green", [RED] * 60 + [NEAR_TIE], "green"),
        ("impossible: [green]", [NEAR_TIE], "red"),
        ("start_prior: {red: 9, green: 1}", [NEAR_TIE], "red"),
    ],
)
def test_class_rules_reach_the_engine(run, tracker, source, expected):
    assert labels(run(source, config=f"tracker: {{{tracker}}}")[0])[-1] == expected


def test_only_the_region_is_classified(run, tmp_path):
    picture = plain(RED)
    picture[:, 48:] = BLUE
    video = write_video(tmp_path / "v.avi", [picture])
    assert labels(run(video, "--gate", "off")[0]) == ["red"]
    assert labels(run(video, "--gate", "off", config="region: [0.75, 0, 1, 1]")[0]) == ["blue"]


def test_a_video_gives_an_event_a_visit_or_a_frame_and_two_runs_agree(run, tmp_path):
    video = write_video(tmp_path / "v.avi", visits(450))
    assert [event["frame"] // 45 for event in run(video)[0]] == list(range(10))
    flags = "--gate", "off", "--window", "5s", "--solve-every", "1s"
    first, second = ([e | {"id": ""} for e in run(video, *flags)[0]] for _ in range(2))
    assert first == second
    assert [event["time"] for event in first] == pytest.approx(
        [n / 15 for n in range(450)], abs=1e-3
    )


def test_decisions_are_printed_when_no_file_takes_them(colours, tmp_path):
    photos = write_photos(tmp_path / "photos", [BLUE])
    (photos / "broken.JPG").write_bytes(b"not a photo")
    said = edge("run", "--model", colours, "--source", photos)
    assert "0000.png  blue 98%" in said
    assert "1 skipped" in said


def test_events_on_stdout_are_all_that_is_there(colours, tmp_path):
    flags = "--source", write_photos(tmp_path / "photos", [RED, BLUE]), "--output", "-"
    with running("run", "--model", colours, *flags, stderr=subprocess.PIPE) as run:
        lines, said = run.communicate()
    assert labels(map(json.loads, lines.splitlines())) == ["red", "blue"]
    assert "Prior" in said


def test_a_full_disk_is_survived_and_reported(colours, tmp_path):
    photos = write_photos(tmp_path / "photos", [RED] * 3)
    said = edge("run", "--model", colours, "--source", photos, "--output", "/dev/full")
    assert "No space left" in said
    assert "Lost by jsonl: 3." in said


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--model", "nowhere"], "nowhere"),
        (["--source", "nothing.mp4"], "nothing.mp4"),
        (["--window", "-3"], "--window: '-3' is neither"),
        (["--method", "qp"], "edge calibrate"),
        (["--start-prior", "none.csv"], "start_prior: Cannot read none.csv"),
        (["no.yaml"], "Cannot read no.yaml"),
        (["clip.mp4"], "a video or photos go after --source"),
    ],
)
def test_unusable_arguments_exit_with_2_and_write_nothing(colours, tmp_path, flags, expected):
    photos, output = write_photos(tmp_path / "photos", [RED]), tmp_path / "events.jsonl"
    assert expected in refusal(
        "run", "--model", colours, "--source", photos, "--output", output, *flags
    )
    assert not output.exists()


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("long") / "v.avi", visits(40_000))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_cleanly(colours, long_video, tmp_path, stop):
    output = tmp_path / "events.jsonl"
    flags = "--source", long_video, "--gate", "off", "--output", output, "--state", tmp_path
    not_under_nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with running("run", "--model", colours, *flags, preexec_fn=not_under_nohup) as run:
        wait_for(lambda: output.exists() and output.stat().st_size)
        run.send_signal(stop)
        said = run.communicate()[0]
    decided = len(read_events(output))
    assert (run.returncode, "Traceback" in said) == (0, False)
    assert f"Events   {decided:,}," in said
    assert 0 < decided < 40_000
    assert SavedState.load(tmp_path / "camera.state.npz").decisions == decided


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_engine_build_is_a_clean_stop(colours, long_video, monkeypatch, stop):
    monkeypatch.setattr(Classifier, "open_backend", lambda *_: signal.raise_signal(stop))
    said = edge("run", "--model", colours, "--source", long_video)
    assert said == "Stopped before the first frame.\n"


def test_a_later_signal_ends_an_exit_that_is_stuck(colours, long_video):
    flags = "--source", long_video, "--gate", "off", "--output", "-"
    with running("run", "--model", colours, *flags) as run:
        next(line for line in run.stdout if line.startswith("{"))  # and then nobody reads
        wait_for(lambda: _is_full(run.stdout))
        wait_for(lambda: run.terminate() or run.poll() is not None)
    assert run.returncode == 128 + signal.SIGTERM


def _is_full(pipe):
    """With no room for the summary, whichever way the kernel has packed the lines."""
    writer = os.open(f"/proc/self/fd/{pipe.fileno()}", os.O_WRONLY | os.O_NONBLOCK)
    try:
        return not os.write(writer, bytes(64))
    except BlockingIOError:
        return True
    finally:
        os.close(writer)


@pytest.mark.parametrize("flags", [[], ["--output", "-"]])
def test_a_live_run_ends_when_its_only_reader_has_gone(colours, flags):
    absent = f"rtsp://127.0.0.1:{free_port()}/camera"
    with running(
        "run", "--model", colours, "--source", absent, *flags, stderr=subprocess.PIPE
    ) as run:
        run.stdout.close()
        assert run.wait(60) == 0
        assert "Prior" in run.stderr.read()


def test_a_log_on_a_full_disk_stops_nothing(colours, tmp_path):
    photos, output = write_photos(tmp_path / "photos", [RED] * 3), tmp_path / "events.jsonl"
    (photos / "0.png").write_bytes(b"a photo that is warned of")
    flags = "--source", photos, "--output", output
    with (
        Path("/dev/full").open("w") as full,
        running("run", "--model", colours, *flags, stdout=full) as run,
    ):
        assert run.wait() == 0
    assert len(read_events(output)) == 3


def test_outputs_go_to_a_folder_whose_name_is_not_utf8(colours, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9 100%d")
    photos = write_photos(tmp_path / "photos", [RED])
    folder.mkdir()
    keys = "output: e.jsonl\nrecord: r.npz\nstate: s\nvideo: v\nsnapshots: p"
    (folder / "edge.yaml").write_text(keys)
    with running("run", folder / "edge.yaml", "--model", colours, "--source", photos) as run:
        said = run.communicate()[0]
    assert (run.returncode, "Lost" in said) == (0, False)
    written = {path.suffix for path in folder.rglob("*.*") if path.stat().st_size}
    assert written >= {".jsonl", ".npz", ".mp4", ".jpg"}


def test_a_password_need_not_be_utf8(run, tmp_path, monkeypatch):
    word = os.fsdecode(b"hunter2\xe9")
    monkeypatch.setenv("WORD", word)
    with Broker(tmp_path, f"password_file {password_file(tmp_path, 'me', word)}") as broker:
        keys = (
            f"mqtt: {{host: 127.0.0.1, port: {broker.port}, username: me, password: '${{WORD}}'}}"
        )
        said = run([RED], config=keys)[1]
    assert "connected" in said
    assert "hunter2" not in said


def test_a_run_leaves_nothing_in_the_home_folder(colours, tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "edge.yaml").write_text(f"model: {colours}\nsource: photos\nvideo: video")
    write_photos(tmp_path / "photos", [RED])
    fresh = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "MPL"))}
    with running("run", tmp_path / "edge.yaml", env=fresh | {"HOME": str(home)}) as run:
        assert run.wait() == 0
    assert not any(home.iterdir())


def test_labels_need_not_fit_the_locale(tmp_path):
    model = colour_model(tmp_path / "model", labels=("赤", "緑", "青"))
    flags = "--model", model, "--source", write_photos(tmp_path / "photos", [RED])
    with running("run", *flags, env=os.environ | {"PYTHONIOENCODING": "latin-1"}) as run:
        said = run.communicate()[0]
    assert (run.returncode, said.count("\\u8d64")) == (0, 2)


@pytest.mark.parametrize(
    "before", [[], ["run"], ["doctor"], ["run", "a.yaml"], ["run", "--source", "0", "--model"]]
)
def test_an_address_in_the_wrong_place_keeps_its_password(before):
    assert "hunter2" not in edge(*before, "rtsp://me:hunter2@127.0.0.1/a", status=2)


def test_a_gpu_error_exits_with_1_after_saving(long_video, tmp_path, monkeypatch):
    flags = "--source", long_video, "--gate", "off", "--state", tmp_path, "--backend", "tensorrt"
    model, turns = colour_model(tmp_path / "model"), iter(range(10**6))
    with gpu_double("10.3") as gpu:
        monkeypatch.setattr(Monitor, "turn", lambda _: setattr(gpu, "crashed", next(turns) >= 30))
        said = edge("run", "--model", model, *flags, "--output", "/dev/full", status=1)
    assert said.count("Error: ") == 1
    assert (decided := SavedState.load(tmp_path / "camera.state.npz").decisions) > 0
    assert f"Lost by jsonl: {decided}." in said


def test_it_survives_kills():
    assert "each of 3 kills" in tool("check_kills.py", "--kills", 3, "--gate", "objects")


@pytest.mark.parametrize("gate", ["off", "on"])
def test_it_stays_level_with_every_output_on(gate):
    program("ffmpeg"), program("mosquitto")
    assert "Level." in tool("check_soak.py", "--frames", 20_000, "--gate", gate)


def test_what_a_cameras_library_prints_stays_out_of_the_events(colours):
    script = """if True:
        import os, sys, time, numpy
        from edge.cli import main
        from edge.video.cameras import UsbCamera

        def read(self):
            while os.write(1, b"GST_ARGUS: Running\\n"):
                time.sleep(0.01)
                yield numpy.zeros((8, 8, 3), numpy.uint8)

        UsbCamera.read = read
        main(["run", "--model", sys.argv[1], "--source", "0", "--gate", "off", "--output", "-"])
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script, colours], **pipes) as run:
        lines = [run.stdout.readline() for _ in range(5)]
        run.kill()
    assert all(line.startswith(b'{"id": ') for line in lines)
