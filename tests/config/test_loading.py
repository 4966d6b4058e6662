from pathlib import Path

import pytest

from edge.config.loading import load_config
from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.core.span import Span

BASE = "model: m\nsource: 0\n"
EXAMPLES = sorted((Path(__file__).resolve().parents[2] / "configs").glob("*.yaml"))


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "edge.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "edge.yaml", **flags)

    return load


def sources(config):
    return {name: camera.source.get_secret_value() for name, camera in config.all_cameras.items()}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_load(example, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "p")
    config = load_config(example)
    assert config.model.resolve().parent.name == "engines"
    assert (config.backend == "tensorrt") == ("jetson" in example.name)


def test_values_mean_what_was_typed(load):
    config = load(BASE + "gate: off\ntracker: {floor: 1e-3, method: none, protected: [no, 0123]}")
    assert config.gate is False
    assert (config.tracker.floor, config.tracker.method) == (0.001, "none")
    assert config.tracker.protected == ("no", "0123")


def test_a_file_as_people_save_it_reads_like_a_clean_one(load):
    clean = load(BASE + "backend: tensorrt\ntracker:\n  method: qp\n")
    typed = "\ufeff\nModel: m\nSOURCE: 0 \n\nbackend: TensorRT\nstate:\nTracker:\n Method: QP"
    assert load(typed.replace("\n", "\r\n")) == clean


def test_paths_are_relative_to_the_file_and_flags_to_the_caller(load, tmp_path):
    config = load("model: m\nsource: a clip.mp4\noutput: out/é.jsonl", state=Path("kept"))
    assert (config.model, config.output.path) == (tmp_path / "m", tmp_path / "out/é.jsonl")
    assert sources(config) == {"camera": str(tmp_path / "a clip.mp4")}
    assert config.state.absolute() == Path.cwd() / "kept"


@pytest.mark.parametrize("source", ["./2026", "./0"])
def test_a_folder_with_a_number_for_a_name_stays_a_folder(load, source):
    assert sources(load(BASE, source=source)) == {"camera": source}


@pytest.mark.parametrize("word", ["off", "No", "false", "none"])
def test_off_switches_off_and_names_no_folder_host_or_group(load, word):
    keys = "state", "output", "record", "snapshots", "video", "web", "mqtt"
    tracker = f"tracker: {{reject_below: {word}, start_prior: {word}}}"
    assert load(BASE + "".join(f"{key}: {word}\n" for key in keys) + tracker) == load(BASE)
    assert load(BASE + f"mqtt: {{host: h, fleet: {word}}}").mqtt.fleet is None
    flags = {"state": Path(word), "output": Path(word), "web": word}
    assert load(BASE + "state: s\noutput: {path: e}\nweb: 80", **flags) == load(BASE)


def test_paths_and_names_read_the_environment_too(load, monkeypatch):
    monkeypatch.setenv("SITE", "shed")
    monkeypatch.setenv("URL", "rtsp://127.0.0.1/a")
    config = load(
        BASE + "state: /${SITE}\nmqtt:\n host: ${SITE}\n device: ${SITE}", source="${URL}"
    )
    assert (config.state, config.mqtt.host, config.mqtt.device) == (Path("/shed"), "shed", "shed")
    assert sources(config) == {"camera": "rtsp://127.0.0.1/a"}


def test_a_tilde_that_names_no_user_is_part_of_the_name(load, tmp_path):
    assert load(BASE + "output: ~old.jsonl").output.path == tmp_path / "~old.jsonl"


def test_a_flag_does_not_hide_a_fault_in_its_section(load):
    with pytest.raises(InputError, match="line 3, tracker: expected indented"):
        load(BASE + "tracker: qp", window="5")


def test_a_flag_replaces_its_key_alone(load):
    text = BASE + "Tracker: {Window: 15m, method: em}\noutput: {path: a.jsonl, max_mb: 7}"
    config = load(text, window="50", output=Path("b.jsonl"))
    assert (config.tracker.window, config.tracker.method) == ("50", "em")
    assert (config.output.path.name, config.output.max_mb) == ("b.jsonl", 7)


def test_cameras_inherit_region_and_gate_and_flags_override_them(load):
    text = "model: m\nregion: [0, 0, 0.5, 1]\ncameras:\n Left: 0\n right: {source: 1, gate: on}"
    left, right = load(text + "\ngate: off").all_cameras.values()
    assert (left.gate, right.gate, right.region) == (False, True, Region(0, 0, 0.5, 1))
    assert not any(camera.gate for camera in load(text, gate="off").all_cameras.values())
    assert sources(load(text, source="2")) == {"camera": "2"}


def test_a_password_comes_from_the_environment_and_is_not_shown(load, monkeypatch):
    monkeypatch.setenv("WORD", "s3cr@t")
    config = load("model: m\nsource: rtsp://me:${WORD}@127.0.0.1/a")
    assert sources(config) == {"camera": "rtsp://me:s3cr@t@127.0.0.1/a"}
    assert "s3cr" not in repr(config)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "modle: m\nsource: 0",
            "line 1, modle: there is no key 'modle' here. Did you mean 'model'?",
        ),
        (BASE + "tracker:\n  windw: 5", "line 4, tracker.windw: .* Did you mean 'window'"),
        (BASE + "window: 5", "It belongs under 'tracker'"),
        (BASE + "tracker: {state: s}", "It belongs at the top level"),
        (BASE + "mqtt: {host: h, fleet: {grup: g}}", "Did you mean 'group'"),
        ("model: m\ncameras: {a: {sorce: 0}}", "Did you mean 'source'"),
        (BASE + "stat:", "Did you mean 'state'"),
        (BASE + "xyzzy: 1", "The keys are: .*model, backend"),
        (BASE + "Model: n", "line 3: the key 'Model' is repeated from line 1"),
        (BASE + "backend: tensort", "backend: .* Did you mean 'tensorrt'"),
        (BASE + "tracker: {method: naiv}", "tracker.method: .* Did you mean 'naive'"),
        (BASE + "tracker: {window: 0}", "tracker.window: '0' is neither"),
        (BASE + "tracker: {window: 99999999999}", "over the limit"),
        (BASE + "tracker: {floor: 2}", "tracker.floor: .*less than or equal to 1, but is '2'"),
        (BASE + "tracker: {floor: nan}", "tracker.floor: .*finite"),
        (BASE + "tracker: {start_prior: {red: lots}}", "tracker.start_prior.red: .*number"),
        (BASE + "gate: maybe", "gate: write on, off, objects or request, not 'maybe'"),
        (BASE + "region: [10, 10, 200, 200]", "region: the edges are fractions"),
        (BASE + "mqtt: on", "mqtt: write off, or its value in place of 'on'"),
        (BASE + "region: 0011", "region: write four fractions"),
        (BASE + "region: [0, 0, 1]", "region: write four fractions"),
        (BASE + "region: [0, 0, 1, all]", "region: write four fractions"),
        (BASE + "tracker:\n  window:5", "tracker: .*space after each colon"),
        (BASE + "cameras: {a: 1}", "'source' or 'cameras', not both"),
        ("model: m\ncameras: {../x: 1}", "a camera's name may hold only"),
        ("model: m", "there is no camera"),
        ("source: 0", "Give --model, or the key 'model'"),
        ("model:m", "line 1: expected 'key: value'"),
        ("model: m\n\tsource: 0", "near line 2: this is not YAML"),
        ("a: &a [*a]", "an alias holds itself"),
        ("model: m\nsource: rtsp://${NOT_SET_ANYWHERE}@h", "NOT_SET_ANYWHERE is not set"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x81", "not text in one encoding"),
        pytest.param("a: " + "[" * 5000, "not a YAML", id="deep"),
        pytest.param("#" * 2**21, "over the limit of 1 MiB", id="large"),
    ],
)
def test_a_fault_is_named(load, text, expected):
    with pytest.raises(InputError, match=expected):
        load(text)


def test_a_fault_in_a_flag_names_the_flag():
    with pytest.raises(InputError, match=r"^--solve-every: 'soon' is neither"):
        load_config(None, model=Path("m"), source="0", solve_every="soon")


@pytest.mark.parametrize(
    "text",
    [
        "mqtt: {host: h, username: u, password: *hunter2}",
        "mqtt: {host: h, username: u, password:hunter2}",
        "mqtt: {host: h, username: u, password:hunter2, password:hunter2}",
        "mqtt: {host: h, username: u, pasword: hunter2}",
        "mqtt: {host: h, username: u, password: a,hunter2}",
        "mqtt: { host: h, username: u, password: a,hunter2 }",
        "mqtt:\n  host: h\n  username: u\n  password: #hunter2",
        "mqtt:\n  host: h\n  username: u\n  password: !hunter2",
        "web:\n  address: 80\n  token: &hunter2",
        "cameras:\n  'rtsp://u:hunter2@h': 1",
        "output: mqtt://u:hunter2@h",
        "mqtt: {host: h, username: u, password: [hunter2]}",
        "mqtt:\n  host: h\n  username: u\n  password: !hunter2 x\n  port: x",
        "mqtt:\n  password: 'hunter2\n",
        "cameras:\n  rtsp://u:hunter2@h: {}",
    ],
)
def test_no_message_repeats_a_password(load, text):
    with pytest.raises(InputError) as refused:
        load(BASE + text)
    assert "hunter2" not in str(refused.value)


def test_anchors_merges_and_units_as_people_write_them(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "usual: &usual {source: photos, region: [0.1, 0.1, 0.9, 0.9]}\n"
        "cameras:\n  left: *usual\n  right:\n    <<: *usual\n    Source: grey.png\n"
        "tracker: {window: 1w, solve_every: 15min}\n"
    )
    config = load_config(tmp_path / "a.yaml", model="m")
    left, right = config.all_cameras.values()
    assert left.region == right.region != config.region
    assert right.source.get_secret_value().endswith("grey.png")
    spans = map(Span.parse, (config.tracker.window, config.tracker.solve_every))
    assert [span.duration_s for span in spans] == [7 * 86_400, 900]


def test_aliases_cannot_make_a_small_file_enormous(tmp_path):
    lines = ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60))]
    (tmp_path / "a.yaml").write_text("\n".join(lines))
    with pytest.raises(InputError, match="its aliases repeat more than"):
        load_config(tmp_path / "a.yaml")


def test_a_repeated_source_is_another_camera_up_to_the_limit():
    cameras = load_config(None, model="m", source=("a.mp4", "b.mp4"), gate="off").all_cameras
    assert {name: x.source.get_secret_value() for name, x in cameras.items()} == {
        "camera1": "a.mp4",
        "camera2": "b.mp4",
    }
    with pytest.raises(InputError, match="--source: 65 cameras are over the limit of 64"):
        load_config(None, model="m", source=("a.mp4",) * 65)
