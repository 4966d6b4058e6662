"""Finding the GPU and the software that drives it, or saying what is missing."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module, metadata
from typing import Any

from edge.core.errors import InputError, RunError

DRIVER_LIBRARY = "libcuda.so.1"
OLDEST_TENSORRT = (8, 6)
CUDA_13 = 13_000  # as the driver numbers its versions


class GpuUnavailableError(InputError):
    """Something that TensorRT needs is missing here."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"TensorRT cannot run here: {problem}. {fix}")
        self.problem, self.fix = problem, fix


class CudaStartError(GpuUnavailableError):
    """All is installed, so a service manager should try again, as it does after status 1."""

    exit_status = 1


class Gpu:
    """The first visible GPU. `CUDA_VISIBLE_DEVICES` chooses another."""

    def __init__(self, driver: Any, cuda: Any, trt: Any) -> None:
        self.driver, self.cuda, self.trt = driver, cuda, trt
        cuda.init()
        device = cuda.Device(0)
        self.name: str = device.name()
        self.compute_capability: tuple[int, int] = device.compute_capability()
        self.integrated = bool(device.get_attribute(cuda.device_attribute.INTEGRATED))
        # TensorRT works in the primary context, whichever thread it is called on.
        self._context: Any = device.retain_primary_context()

    def __str__(self) -> str:
        return f"{title_of(self.trt)} on {self.name}"

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make the context current, and turn any CUDA error into a RunError.

        It is pushed for one call at a time, because pycuda aborts a process that ends with a
        context still pushed.
        """
        if self._context is None:
            raise RunError("The GPU failed earlier, and only a new process can use it again.")
        try:
            self._context.push()
            try:
                yield
            finally:
                self._pop()
        except self.cuda.Error as error:
            raise RunError(f"The GPU failed: {error}") from error

    def _pop(self) -> None:
        try:
            self._context.pop()
        except self.cuda.Error:
            self._context.detach()  # the only other way off pycuda's stack, and it works once
            self._context = None
            raise


@cache
def find_gpu() -> Gpu:
    """The process's one GPU. CUDA starts first: without it, TensorRT can crash the process."""
    driver, cuda, trt = load_driver(), import_pycuda(), import_tensorrt()
    try:
        gpu = Gpu(driver, cuda, trt)
    except cuda.Error as error:
        raise CudaStartError(
            f"CUDA did not start ({error})",
            "Check CUDA_VISIBLE_DEVICES, and that this user may open the GPU (on a Jetson, the "
            "groups video and render). After a driver update, reboot.",
        ) from error
    built_for_cuda_13 = any(metadata.distributions(name=f"{trt.__name__}_cu13_libs"))
    if built_for_cuda_13 and cuda.get_driver_version() < CUDA_13:
        package = trt.__name__.replace("_", "-")
        raise GpuUnavailableError(
            f"{package} was built for CUDA 13, which this driver is too old for",
            f"Update the driver, or uninstall the {package} packages and install {package}-cu12.",
        )
    return gpu


def on_jetson() -> bool:
    return "tegra" in platform.release()  # true in a container too


def load_driver() -> Any:
    try:
        return ctypes.CDLL(DRIVER_LIBRARY)
    except OSError as error:
        raise GpuUnavailableError(
            "there is no NVIDIA driver",
            "If this machine has an NVIDIA GPU, install its driver, or start the container with "
            "`--runtime nvidia`.",
        ) from error


def import_pycuda() -> Any:
    fix = "Build it with `PATH=/usr/local/cuda/bin:$PATH pip install --no-cache-dir pycuda`."
    return _import_first("pycuda", ["pycuda.driver"], fix)


def import_tensorrt() -> Any:
    fix = (
        "Use JetPack's own: `sudo apt install nvidia-jetpack`, and make the environment with "
        "`python3 -m venv --system-site-packages`."
        if on_jetson()
        else "Run `pip install --upgrade tensorrt`."
    )
    trt = _import_first("TensorRT", ["tensorrt", "tensorrt_rtx"], fix)
    if not is_rtx(trt) and version_of(trt) < OLDEST_TENSORRT:
        raise GpuUnavailableError(
            f"TensorRT {trt.__version__} is older than 8.6",
            "Upgrade it. On a Jetson that means JetPack 6 or later.",
        )
    return trt


def is_rtx(trt: Any) -> bool:
    return trt.__name__ == "tensorrt_rtx"


def title_of(trt: Any) -> str:
    return f"{'TensorRT-RTX' if is_rtx(trt) else 'TensorRT'} {trt.__version__}"


def version_of(trt: Any) -> tuple[int, ...]:
    return tuple(int(part) for part in trt.__version__.split(".")[:2])


def _import_first(title: str, modules: list[str], fix: str) -> Any:
    problem = f"{title} is not installed"
    for module in modules:
        try:
            return import_module(module)
        except Exception as error:  # a native module can fail to load in any number of ways
            if not (isinstance(error, ModuleNotFoundError) and module.startswith(str(error.name))):
                problem = f"{title} does not load ({error})"
            if "libnvdla_compiler" in str(error):
                fix = "Run `sudo apt install nvidia-l4t-dla-compiler`, which JetPack may leave out."
    raise GpuUnavailableError(problem, fix)
