"""The doubles offer nothing that the real things lack, and they do catch misuse."""

import inspect
import json
import re
from enum import EnumMeta

import numpy as np
import pytest

from tests.support.cuda_double import GpuDouble
from tests.support.tensorrt_double import RELEASES, Script, tensorrt_double

LISTINGS = {"8.6": "8.6.1", "10.3": "10.3.0", "10.16": "10.16.1", "11.4": "11.4.0"}
LISTINGS["rtx"] = "rtx-1.7.1"


def surface(release):
    """Each public name of a double, as `Class` or `Class.member`, with what it stands for."""
    trt = tensorrt_double(release, GpuDouble(), Script())
    names = {name: value for name, value in vars(trt).items() if not name.startswith("_")}
    for name, owner in list(names.items()):
        members = owner.__members__ if isinstance(owner, EnumMeta) else dir(owner)
        names |= {f"{name}.{m}": getattr(owner, m) for m in members if not m.startswith("_")}
    return names


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def listing(shared, release):
    path = shared / "facts" / "tensorrt_api" / f"{LISTINGS[release]}.json"
    return json.loads(path.read_text())


def test_a_double_has_a_name_exactly_where_the_real_release_has_it(release, listing):
    in_any_double = set().union(*map(surface, RELEASES))
    assert set(surface(release)) == in_any_double & set(listing)
    assert RELEASES[release] == listing["__version__"]


def test_enum_values_parameters_and_writability_are_the_real_ones(release, listing):
    for name, member in surface(release).items():
        real = listing[name]
        if isinstance(real, int):
            assert int(member) == real, name
        elif "." in name and inspect.isfunction(member):
            first_overload = re.findall(r"[( ](\w+): ", real.split("|")[0])
            declared = inspect.signature(member).parameters.values()
            parameters = [each.name for each in declared if each.kind != each.VAR_POSITIONAL]
            assert parameters == first_overload[: len(parameters)], name
        elif real == "ro":
            assert isinstance(member, property), name


@pytest.fixture
def cuda():
    cuda = GpuDouble().pycuda
    cuda.init()
    cuda.Device(0).retain_primary_context().push()
    return cuda


def test_a_copy_reads_its_source_only_when_the_stream_is_synchronised(cuda):
    stream, device = cuda.Stream(), cuda.mem_alloc(1)
    source, target = (cuda.pagelocked_empty((1,), np.dtype("uint8")) for _ in range(2))
    source[0], target[0] = 1, 0
    cuda.memcpy_htod_async(device, source, stream)
    cuda.memcpy_dtoh_async(target, device, stream)
    source[0] = 2
    assert target[0] == 0
    stream.synchronize()
    assert target[0] == 2


def test_use_after_free_is_caught(cuda):
    stream, source = cuda.Stream(), cuda.pagelocked_empty((1,), np.dtype("uint8"))
    cuda.memcpy_htod_async(cuda.mem_alloc(1), source, stream)
    with pytest.raises(AssertionError, match="freed"):
        stream.synchronize()


def test_a_call_with_no_context_is_caught():
    with pytest.raises(AssertionError, match="no current context"):
        GpuDouble().pycuda.mem_alloc(1)
