import json
import logging
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from edge.config.outputs import OutputConfig
from edge.core.errors import InputError
from edge.outputs.jsonl import JsonLines
from tests.support.disk import room_for
from tests.support.events import HOSTILE_LABELS, make_event, make_frame


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.jsonl"


def open_log(path, **keys):
    return closing(JsonLines(OutputConfig(path=path, **keys)))


def send(sink, frames):
    for index in frames:
        sink.send(make_event(frame=make_frame(index)))


def frames_in(*paths):
    return [json.loads(line)["frame"] for path in paths for line in path.read_text().splitlines()]


def test_each_event_is_readable_at_once_and_a_second_run_appends(tmp_path):
    path = tmp_path / "new folder" / "é.jsonl"
    for run in range(2):
        with open_log(path) as sink:
            send(sink, [run])
            assert frames_in(path) == list(range(run + 1))


def test_any_label_or_file_name_stays_on_its_line(path):
    labels = [*HOSTILE_LABELS, "two\nlines\u2028"]
    frame = make_frame(file=os.fsdecode(b"caf\xe9.jpg"))
    with open_log(path) as sink:
        for index in range(len(labels)):
            sink.send(make_event(index, labels=labels, frame=frame))
    events = [json.loads(line) for line in path.read_text().splitlines()]
    assert [event["label"] for event in events] == labels
    assert events[0]["file"] == frame.file


def test_rotation_keeps_the_newest_events_in_order_under_the_cap(path):
    for start in (0, 200):
        with open_log(path, max_mb=0.03, files=3) as sink:
            send(sink, range(start, start + 200))
    files = sorted(path.parent.iterdir(), reverse=True)
    assert [file.name for file in files] == ["events.jsonl.2", "events.jsonl.1", "events.jsonl"]
    assert 19_000 < sum(file.stat().st_size for file in files) <= 30_000
    kept = frames_in(*files)
    assert kept == list(range(400 - len(kept), 400))


@pytest.mark.slow
def test_by_default_a_long_run_stays_in_one_file(path):
    event = make_event(len(HOSTILE_LABELS) - 1)  # over twice the usual length
    with open_log(path) as sink:
        for _ in range(30_000):
            sink.send(event)
    assert list(path.parent.iterdir()) == [path]


def test_rotation_goes_through_a_link(tmp_path, path):
    link = tmp_path / "link"
    link.symlink_to(path)
    with open_log(link, max_mb=0.01) as sink:
        send(sink, range(10))
    assert link.is_symlink()
    assert Path(f"{path}.1").exists()
    assert frames_in(path)[-1] == 9


@pytest.mark.parametrize("whole_lines", [0, 2])
@pytest.mark.parametrize("zeros", [b"", b"\0" * 5000], ids=["kill", "power cut"])
def test_a_line_torn_at_any_byte_is_mended(path, whole_lines, zeros):
    with open_log(path) as sink:
        send(sink, range(whole_lines + 1))
    *lines, last = path.read_bytes().splitlines(keepends=True)
    for cut in range(len(last)):
        path.write_bytes(b"".join(lines) + last[:cut] + zeros)
        with open_log(path) as sink:
            send(sink, [99])
        only_newline_missing = cut == len(last) - 1 and not zeros
        assert frames_in(path) == [*range(whole_lines + only_newline_missing), 99]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"my notes, with no newline"),
        ("labels.txt", b"red\ngreen\n"),
        ("contexts.json", b'{"kitchen": ["cup"]}\n'),
        ("item.json", b'{"id": "7"}'),
        ("other.jsonl", b'{"a": 1}\n{"a": '),
        ("model.onnx", bytes(range(256)) * 9),
        ("disk.img", b"boot" + bytes(2**21)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_somebody_elses_file_is_refused_untouched(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: it holds something other than events"):
        open_log(tmp_path / name)
    assert (tmp_path / name).read_bytes() == content


def test_whole_json_lines_of_another_kind_are_appended_to(path):
    path.write_text('{"frame": -1}\n')
    with open_log(path) as sink:
        send(sink, [0])
    assert frames_in(path) == [-1, 0]


def test_a_full_disk_leaves_whole_lines_is_reported_once_and_is_recovered_from(path, caplog):
    caplog.set_level(logging.INFO, "edge")
    with open_log(path) as sink:
        with room_for(2000):
            send(sink, range(100))
        fitted = frames_in(path)
        send(sink, [100, 101])
    assert 0 < len(fitted) == 100 - sink.lost < 10
    assert frames_in(path) == [*fitted, 100, 101]
    assert caplog.messages == [
        f"Cannot write {path}: File too large. Lost so far: 1.",
        f"Writing {path} again. Lost so far: {sink.lost}.",
    ]


def test_a_file_deleted_to_free_the_disk_is_begun_again(path):
    with open_log(path) as sink:
        send(sink, [0])
        path.unlink()
        send(sink, [1])
    assert frames_in(path) == [1]


def test_two_runs_cannot_share_a_file(path):
    with open_log(path), pytest.raises(InputError, match="another run is writing to it"):
        open_log(path)


@pytest.mark.parametrize("name", ["", "file/events.jsonl", "pipe", "x" * 300])
def test_an_unusable_path_is_refused_at_the_start(tmp_path, name):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Cannot write events to"):
        open_log(tmp_path / name)


def test_a_device_that_is_always_full_loses_all_and_is_never_rotated(caplog):
    with open_log("/dev/full") as sink:
        send(sink, range(20))
    assert sink.lost == 20
    assert caplog.messages == ["Cannot write /dev/full: No space left on device. Lost so far: 1."]


def test_a_pipe_outlasts_its_reader(path):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with open_log(path, max_mb=1e-6) as sink:
        os.close(reader)
        send(sink, [0, 1])
        with path.open() as second_reader:
            send(sink, [2, 3])
            assert [json.loads(second_reader.readline())["frame"] for _ in "ab"] == [2, 3]
    assert sink.lost == 2
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["/dev/stdout", "-"])
def test_redirected_standard_output_is_shared_with_other_writers(path, name):
    script = f"""
from edge.outputs.jsonl import JsonLines, OutputConfig
from tests.support.events import make_event
print('{{"frame": -1}}', flush=True)
sink = JsonLines(OutputConfig(path={name!r}))
sink.send(make_event())
sink.close()
print('{{"frame": 1}}')
"""
    with path.open("w") as stdout:
        root = Path(__file__).parents[2]
        subprocess.run([sys.executable, "-c", script], stdout=stdout, cwd=root, check=True)
    assert frames_in(path) == [-1, 0, 1]
