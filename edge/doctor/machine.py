"""Checks of the software and the GPU. Any library may be broken, so each is imported late."""

import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from edge.doctor.finding import Finding, Verdict
from edge.runtime import device

L4T_RELEASE_PATH = Path("/etc/nv_tegra_release")
JETPACK_OF_L4T = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
OLDEST_L4T = 36
LIBRARIES = (
    "SciPy",
    "OSQP",
    "ONNX",
    "ONNX Runtime",
    "PyAV",
    "OpenCV",
)  # which checking a config needs
REINSTALL = "Run `pip install --force-reinstall --no-deps {}`."
JETPACK_OPENCV = (
    "Use JetPack's own OpenCV: `pip uninstall opencv-python opencv-python-headless`, in an "
    "environment made with `python3 -m venv --system-site-packages`"
)


def check_software() -> Iterator[Finding]:
    yield Finding("ok", "Python", f"{platform.python_version()} at {sys.executable}")
    yield _jetpack()
    yield _numpy()
    for title in ("SciPy", "OSQP", "ONNX"):
        yield _library(title, title.lower(), REINSTALL.format(title.lower()))
    yield _onnxruntime()
    yield _library("PyAV", "av", REINSTALL.format("av"))
    yield from _opencv()


def check_gpu(backend: str) -> Iterator[Finding]:
    """What TensorRT lacks is a failure only where it is meant to be used."""
    needed = backend == "tensorrt" or (backend == "auto" and device.on_jetson())
    verdict: Verdict = "FAIL" if needed else "note"
    checks = {
        "NVIDIA driver": lambda: device.load_driver() and "found",
        "TensorRT": lambda: device.title_of(device.import_tensorrt()),
        "pycuda": lambda: device.import_pycuda() and import_module("pycuda").VERSION_TEXT,
        "GPU": _describe_gpu,
    }
    missing: list[str] = []
    for subject, check in checks.items():
        if subject == "GPU" and missing:
            outcome = "" if backend == "tensorrt" else ", so models run on the CPU"
            yield Finding("note", subject, f"none can be used{outcome}")
            return
        try:
            yield Finding("ok", subject, check())
        except device.GpuUnavailableError as error:
            missing.append(subject)
            worth_fixing = needed or "NVIDIA driver" not in missing
            yield Finding(verdict, subject, error.problem, error.fix if worth_fixing else "")


def _describe_gpu() -> str:
    gpu = device.find_gpu()
    major, minor = gpu.compute_capability
    memory = ", sharing the CPU's memory" if gpu.integrated else ""
    return f"{gpu.name}, compute capability {major}.{minor}{memory}"


def _l4t_version() -> tuple[int, str] | None:
    text = L4T_RELEASE_PATH.read_text(errors="replace") if L4T_RELEASE_PATH.is_file() else ""
    found = re.search(r"R(\d+) .*REVISION: ([\d.]+)", text)
    return (int(found[1]), found[2]) if found else None


def _jetpack() -> Finding:
    if not device.on_jetson():
        return Finding("note", "JetPack", "this is not a Jetson")
    if (version := _l4t_version()) is None:
        return Finding("note", "JetPack", f"{L4T_RELEASE_PATH} does not give its version")
    major, revision = version
    detail = f"{JETPACK_OF_L4T.get(major, 'unknown')} (Jetson Linux {major}.{revision})"
    if major < OLDEST_L4T:
        return Finding("FAIL", "JetPack", detail, "Flash JetPack 6 or later, which needs an Orin.")
    return Finding("ok", "JetPack", detail)


def _numpy() -> Finding:
    version = import_module("numpy").__version__
    l4t = _l4t_version()
    if l4t and JETPACK_OF_L4T.get(l4t[0]) == 6 and not version.startswith("1."):
        detail = f"{version}, but JetPack 6's OpenCV was built for NumPy 1"
        return Finding("FAIL", "NumPy", detail, 'Run `pip install "numpy<2"`.')
    return Finding("ok", "NumPy", version)


def _library(title: str, module: str, fix: str) -> Finding:
    try:
        return Finding("ok", title, import_module(module).__version__)
    except Exception as error:  # a native module can fail to load in any number of ways
        return Finding("FAIL", title, f"does not load ({error})", fix)


def _onnxruntime() -> Finding:
    """From 1.21 it can abort the process on an Arm board, so another process imports it first."""
    trial = subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True)
    if trial.returncode < 0:
        fix = (
            'Run `pip install "onnxruntime<1.21"`, or choose a power mode that has every CPU '
            "core on (`nvpmodel` on a Jetson)."
        )
        return Finding("FAIL", "ONNX Runtime", "crashes as it loads", fix)
    return _library("ONNX Runtime", "onnxruntime", REINSTALL.format("onnxruntime"))


def _opencv() -> Iterator[Finding]:
    jetson = device.on_jetson()
    elsewhere = REINSTALL.format("opencv-python-headless")
    found = _library("OpenCV", "cv2", f"{JETPACK_OPENCV}, with `numpy<2`." if jetson else elsewhere)
    if found.verdict == "ok":
        try:
            from edge.video import gstreamer, native, sources  # noqa: F401

            native.configure()
        except Exception as error:  # an older build may lack any name
            detail = f"{found.detail} loads, but edge cannot read video with it ({error})"
            found = Finding("FAIL", "OpenCV", detail, "Upgrade it to 4.8 or later, and check PyAV.")
    yield found
    if found.verdict != "ok":
        return

    absent = f"not in the OpenCV at {Path(import_module('cv2').__file__ or '').parent}"
    if gstreamer.available():
        yield Finding("ok", "GStreamer", "built into OpenCV")
    elif jetson:
        detail = f"{absent}, so there is no CSI camera and no hardware decoding"
        yield Finding("FAIL", "GStreamer", detail, f"{JETPACK_OPENCV}.")
    else:
        yield Finding("note", "GStreamer", f"{absent}; only CSI cameras and pipelines need it")
