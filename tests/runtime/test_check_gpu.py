"""tools/check_gpu.sh, on a machine whose GPU is hidden or absent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_with_no_gpu_it_says_so_claims_nothing_and_replaces_no_report(pytestconfig, tmp_path):
    def check():
        script = pytestconfig.rootpath / "tools" / "check_gpu.sh"
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        hidden = {"CUDA_VISIBLE_DEVICES": "-1", "VIRTUAL_ENV": sys.prefix, "PATH": path}
        command = [script, "-o", "report.txt"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | hidden, capture_output=True)

    assert check().returncode == 2
    report = (tmp_path / "report.txt").read_text()
    assert "NumPy" in report
    assert report.splitlines()[-1].startswith("no GPU  Nothing more was tested.")
    assert b"File exists" in check().stderr
    assert (tmp_path / "report.txt").read_text() == report
