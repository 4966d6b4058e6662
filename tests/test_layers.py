"""What importing costs. import-linter checks what may import what."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "program",
    [
        "import edge; edge.PriorTracker(3).step([0, 1, 2])",
        "import edge; d = edge.Decider(['a', 'b']); d.teach(d.step([0, 1], [1, 2]), 'c');"
        "d.reconsider(d.step([0, 1], [2, 1]).observation)",
        "from edge.cli import main; main(['--help'], standalone_mode=False)",
    ],
)
def test_the_tracker_the_decider_and_the_help_load_nothing_heavy(program):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "edge" in loaded
    assert not {"cv2", "onnx", "onnxruntime", "pycuda", "tensorrt", "matplotlib"} & set(loaded)
