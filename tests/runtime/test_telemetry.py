"""ONNX Runtime reports to its maker unless it is told not to."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from edge.runtime import open_backend


@pytest.mark.parametrize("module", ["edge.runtime.cpu", "edge.model.precision"])
def test_it_is_told_before_it_loads(module, tmp_path):
    """A test double takes its place, and ends the process with what it would have read."""
    double = "import os; print(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True); os._exit(0)"
    (tmp_path / "onnxruntime.py").write_text(double)
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import {module}"
    assert subprocess.check_output([sys.executable, "-c", code], env=unset) == b"1\n"


def test_it_is_told_again_in_case_the_program_loaded_it_first(graph, engines, monkeypatch):
    monkeypatch.setattr("onnxruntime.disable_telemetry_events", disable := Mock())
    open_backend(graph, engines, "onnxruntime").close()
    assert disable.called
