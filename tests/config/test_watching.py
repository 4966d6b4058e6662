import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config.loading import load_config
from edge.core.errors import InputError

polygons = st.lists(
    st.lists(st.tuples(*[st.integers(0, 100).map(lambda n: n / 100)] * 2), min_size=3, max_size=6),
    max_size=3,
)


def camera(folder, text):
    (folder / "edge.yaml").write_text(f"model: m\n{text}\ncameras:\n  a: 0\n")
    return load_config(folder / "edge.yaml").all_cameras["a"]


@pytest.mark.parametrize(
    ("typed", "mode"), [("on", True), ("'Off'", False), ("Objects", "objects"), ("true", True)]
)
def test_the_gate_modes(tmp_path, typed, mode):
    assert camera(tmp_path, f"gate: {typed}").gate == mode


@given(polygons)
def test_polygons_are_read_as_typed(tmp_path_factory, typed):
    text = str([[list(corner) for corner in polygon] for polygon in typed])
    found = camera(tmp_path_factory.mktemp("polygons"), f"ignore: {text}").ignore
    assert found == tuple(map(tuple, typed))


def test_a_lone_polygon_needs_no_list(tmp_path):
    assert camera(tmp_path, "ignore: [[0, 0], [1, 0], [0, 1]]").ignore == (
        ((0, 0), (1, 0), (0, 1)),
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gate: object", "Did you mean 'objects'"),
        ("ignore: [[0, 0], [1, 1]]", "polygon 1 has 2 corners"),
        ("ignore: [[0, 0], [640, 0], [0, 480]]", "from 0 to 1, not '640'"),
        ("ignore: [0, 0, 1, 1]", "as its corners"),
        ("min_area: 0.5\nmax_area: 0.1", "min_area"),
        ("min_area: 0", "min_area"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        camera(tmp_path, text)
