"""What `edge bench` reports. How fast anything is, no test says."""

import json

import numpy as np
import pytest

from edge.bench.baselines import open_bare
from edge.model.folder import ModelFolder
from tests.support.gpu import gpu_double
from tests.support.models import COLOUR_GAIN, colour_model
from tests.support.runs import edge, refusal, visits, write_video

pytestmark = pytest.mark.slow

LOOPS = ["model alone", "plain loop", "edge, adaptation off", "edge"]


def bench(model, folder, *flags, loops=LOOPS):
    video, figures = write_video(folder / "v.avi", visits(45), 150), folder / "bench.json"
    said = edge(
        "bench", "--model", model, "--source", video, "--rounds", 1, "--json", figures, *flags
    )
    assert all(loop in said for loop in loops)
    return json.loads(figures.read_text())


@pytest.mark.parametrize("flags", [[], ["--realtime"]])
def test_every_loop_and_stage_is_reported(colours, tmp_path, flags):
    figures = bench(colours, tmp_path, "--gate", "off", *flags)
    assert list(figures["loops"]) == LOOPS
    assert all(0 < loop["p50_ms"] <= loop["p99_ms"] for loop in figures["loops"].values())
    assert set(figures["stage_ms_per_frame"]) == {"read", "crop and resize", "engine", "tracker"}
    assert min(figures["peak_memory_mb"], figures["startup_s"]) > 0


def test_with_no_model_it_shows_the_hosts_own_ceiling(tmp_path):
    figures = bench("none", tmp_path, "--gate", "off", "--frames", 10)
    assert (figures["size"], figures["frames"]) == ([224, 224], 10)
    again = "--model", "none", "--source", tmp_path / "v.avi", "--json", tmp_path / "bench.json"
    assert "--force" in refusal("bench", *again)


def test_a_gated_run_with_no_visit_has_no_latency(colours, tmp_path):
    figures = bench(colours, tmp_path, "--frames", 10)
    assert (figures["gate"], figures["frames"]) == (True, 10)
    assert figures["loops"]["edge"]["p50_ms"] is None


def test_objects_lessons_and_several_cameras(colours, tmp_path):
    peers = {"MOG2, each object in each frame", "MOG2, each object once"}
    loops = {*LOOPS, *peers, "edge, taught"} - {"plain loop"}
    flags = "--gate", "objects", "--lessons", 20, "--cameras", 2
    figures = bench(colours, tmp_path, *flags, loops=loops)
    assert figures["loops"].keys() == loops
    assert (figures["frames"], figures["lessons"]) == (90, 20)
    assert figures["loops"]["MOG2, each object once"]["p50_ms"] > 0


def test_a_source_that_is_long_enough_to_gate_gets_no_warning(colours, tmp_path):
    video = write_video(tmp_path / "v.avi", visits(60))
    assert "Warning" not in edge("bench", "--model", colours, "--source", video, "--rounds", 1)


def test_the_gpu_baselines_run_on_the_double(tmp_path):
    model = colour_model(tmp_path / "model")
    with gpu_double("10.3"):
        assert bench(model, tmp_path, "--gate", "off")["backend"] == "tensorrt"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_baselines_run_the_users_own_model(tmp_path, precision):
    folder = ModelFolder.open(colour_model(tmp_path / "model", precision=precision))
    with open_bare(folder, "onnxruntime", 1) as bare:
        logits = bare.run(np.full(bare.shape, 0.5, bare.dtype))
    assert logits[0].tolist() == pytest.approx([COLOUR_GAIN / 2] * 3)
