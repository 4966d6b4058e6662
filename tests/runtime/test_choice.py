"""Which backend is opened, and what the user is told."""

import logging
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from edge.core.errors import EdgeError, InputError
from edge.runtime import device, open_backend, prepare_engine
from tests.support.gpu import gpu_double, no_gpu
from tests.support.models import colour_onnx


@pytest.fixture(autouse=True)
def _notes(caplog):
    caplog.set_level(logging.INFO, "edge")


def chosen(graph, engines, name="auto"):
    with closing(open_backend(graph, engines, name)) as backend:
        return backend.name


def test_auto_prefers_tensorrt_and_says_how_it_runs(graph, engines, caplog):
    with gpu_double("10.3", name="Orin", integrated=True):
        assert chosen(graph, engines) == "tensorrt"
    assert "TensorRT 10.3.0 on Orin (CUDA graph, mapped memory, batches of up to 8)" in caplog.text


def test_asking_for_onnxruntime_leaves_the_gpu_alone(graph, engines):
    with gpu_double() as gpu:
        assert chosen(graph, engines, "onnxruntime") == "onnxruntime"
    assert not gpu.started


def test_with_no_driver_auto_says_why_and_export_defers_the_engine(graph, engines, caplog):
    with no_gpu():
        assert chosen(graph, engines) == "onnxruntime"
        assert prepare_engine(graph, engines) is None
        with pytest.raises(InputError, match="no NVIDIA driver"):
            open_backend(graph, engines, "tensorrt")
    assert "ONNX Runtime, because there is no NVIDIA driver" in caplog.text
    assert "built on the device" in caplog.text
    assert not engines.exists()


def without(module):
    return lambda gpu, patch: patch.setitem(sys.modules, module, None)


def old_driver(gpu, patch):
    gpu.driver_version = 12_080
    installed = {"tensorrt_cu13_libs": ["a distribution"]}
    patch.setattr(device, "metadata", SimpleNamespace(distributions=lambda name: installed[name]))


@pytest.mark.parametrize(
    ("spoil", "reason", "exit_status"),
    [
        (without("pycuda.driver"), "pycuda is not installed", 2),
        (without("tensorrt"), "TensorRT is not installed", 2),
        (lambda gpu, _: setattr(gpu.trt, "__version__", "8.5.2.2"), "older than 8.6", 2),
        (old_driver, "built for CUDA 13", 2),
        (lambda gpu, _: setattr(gpu, "present", False), "no CUDA-capable device", 1),
        (lambda gpu, _: gpu.script.refuses.add("Builder"), "could not start", 1),
        (lambda gpu, _: gpu.script.refuses.add("parse"), "UNSUPPORTED_NODE", 2),
    ],
)
def test_only_auto_falls_back(graph, engines, caplog, spoil, reason, exit_status):
    with gpu_double() as gpu, pytest.MonkeyPatch.context() as patch:
        spoil(gpu, patch)
        assert chosen(graph, engines) == "onnxruntime"
        with pytest.raises(EdgeError, match=reason) as refusal:
            open_backend(graph, engines, "tensorrt")
    assert reason in caplog.text
    assert refusal.value.exit_status == exit_status


def test_a_broken_install_is_not_called_a_missing_one(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("import tensorrt_libs_that_are_absent")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    with pytest.raises(InputError, match=r"does not load .*tensorrt_libs_that_are_absent"):
        device.import_tensorrt()


def test_a_mistyped_backend_gets_the_nearest_name(graph, engines):
    with pytest.raises(InputError, match="Did you mean 'tensorrt'"):
        open_backend(graph, engines, "tensorRT8")


@pytest.mark.parametrize("name", ["onnxruntime", "tensorrt"])
def test_a_graph_that_is_missing_corrupt_or_not_fused_is_bad_input(tmp_path, engines, name):
    (tmp_path / "corrupt.onnx").write_bytes(b"\x08\x07junk")
    colour_onnx(tmp_path / "bare.onnx")
    with gpu_double() as gpu:
        for file in ("missing.onnx", "corrupt.onnx", "bare.onnx"):
            with pytest.raises(InputError, match=file):
                open_backend(tmp_path / file, engines, name)
    assert not gpu.script.builds


def test_importing_the_runtime_loads_no_heavy_library():
    heavy = "{'onnx', 'onnxruntime', 'cv2', 'pycuda', 'tensorrt', 'tensorrt_rtx'}"
    code = f"import sys, edge.runtime; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_missing_dla_compiler_is_given_its_package(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: no such file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    with pytest.raises(InputError, match="apt install nvidia-l4t-dla-compiler"):
        device.import_tensorrt()
