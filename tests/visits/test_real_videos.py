import json
import subprocess
import sys

import pytest

from edge.video.sources import open_source
from tests.support.runs import tool
from tests.support.scenes import make_gate

pytestmark = pytest.mark.slow


def chosen_frames(path):
    gate = make_gate()
    sightings = [x for frame in open_source(str(path)).frames() for x in gate.update(frame)]
    return [sighting.views[0].frame.index for sighting in sightings + gate.flush()]


def score(tmp_path, frames, truth):
    events = [{"frame": frame, "raw_label": "a", "label": "b"} for frame in frames]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(e) + "\n" for e in events))
    return " ".join(tool("score_gate.py", tmp_path / "events.jsonl", truth).split())


def test_the_scorer_counts_votes_and_fails_a_bad_gate(tmp_path):
    truth = tmp_path / "truth.csv"
    truth.write_text("first_frame,last_frame,label\n0,9,a\n20,29,b\n30,39,b\n")
    assert "Raw label right 1 3 33.3 Adapted label right 2 3" in score(tmp_path, [9, 20, 35], truth)
    with pytest.raises(AssertionError, match=r"with more +1 +3 .*\n.*empty scene +1 +4"):
        score(tmp_path, [5, 15, 22, 23], truth)


def test_a_belt(shared, tmp_path):
    maker = shared / "bench" / "make_belt_video.py"
    subprocess.run([sys.executable, maker, tmp_path / "belt.avi", "--items", "40"], check=True)
    frames = chosen_frames(tmp_path / "belt.avi")
    assert "Items with one event 40 40" in score(tmp_path, frames, tmp_path / "belt.csv")


@pytest.mark.parametrize(
    ("clip", "spans"),
    [  # Model-labelled: the frames in which a car is whole, or a bottle is handled or just placed.
        ("car-detection.mp4", [(74, 88), (198, 208), (209, 220), (328, 338)]),
        (
            "bottle-detection.mp4",
            [(175, 215), (360, 420), (505, 528), (700, 760), (840, 890), (930, 960), (1070, 1120)],
        ),
    ],
)
def test_a_real_clip(shared, clip, spans):
    frames = chosen_frames(shared / "data" / "videos" / clip)
    assert len(frames) == len(spans)
    assert all(first <= frame <= last for frame, (first, last) in zip(frames, spans, strict=True))
