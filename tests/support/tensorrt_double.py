"""A test double of TensorRT's Python module, which computes through ONNX Runtime.

Each release's module has only names that the real one has, with the same enum values; a test
holds it to listings of the real bindings. Failures are reported as TensorRT reports them: a line
in the log, and None or False, but for the one call that raises.
"""

import json
import weakref
from dataclasses import dataclass, field
from enum import Enum
from types import ModuleType

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from edge.runtime.split import Session
from tests.support.cuda_double import Resource

RELEASES = {
    "8.6": "8.6.1",
    "10.3": "10.3.0",
    "10.16": "10.16.1.11",
    "11.4": "11.4.0.106",
    "rtx": "1.7.1.116",
}
ONNX_TYPES = {1: "FLOAT", 2: "UINT8", 3: "INT8", 6: "INT32", 7: "INT64", 9: "BOOL", 10: "HALF"}


class _Enum(Enum):
    def __int__(self):
        return self.value


def _enums(release):
    old, weak = release == "8.6", release in ("8.6", "10.3", "10.16")
    members = {
        "DataType": {"FLOAT": 0, "HALF": 1, "INT8": 2, "INT32": 3, "UINT8": 5},
        "LayerType": {"CAST": 47 if old else 1, "IDENTITY": 21 if old else 20, "SHUFFLE": 13},
        "MemoryPoolType": {"WORKSPACE": 0},
        "TensorIOMode": {"INPUT": 1, "OUTPUT": 2},
        "BuilderFlag": {"TF32": 7 if old else 6},
        "NetworkDefinitionCreationFlag": {"EXPLICIT_BATCH": 0} if weak else {},
    }
    if weak:
        members["BuilderFlag"] |= {"FP16": 0, "INT8": 1, "OBEY_PRECISION_CONSTRAINTS": 9 + old}
    if not old:
        members["DataType"]["INT64"] = 8
        members["ExecutionContextAllocationStrategy"] = {"STATIC": 0, "ON_PROFILE_CHANGE": 1}
        members["NetworkDefinitionCreationFlag"]["STRONGLY_TYPED"] = int(weak)
    if release == "rtx":
        members["ComputeCapability"] = {"SM75": 75, "SM86": 86}
        members["BuilderFlag"]["REQUIRE_USER_ALLOCATION"] = 28
    return {name: _Enum(name, values) for name, values in members.items()}


@dataclass
class Script:
    """What a test wants TensorRT to do, and what it was then asked to build."""

    refuses: set = field(default_factory=set)  # the calls that fail
    capture: str = "works"  # or enqueue "declines" a capture, or "synchronises" within it
    spoil: object = None  # changes the tensors of each run, as a miscompiled engine would
    during_build: object = None  # called at each step of a build
    builds: list = field(default_factory=list)
    strategies: list = field(default_factory=list)  # how each context was to get its memory


@dataclass
class Build:
    strongly_typed: bool
    flags: set
    pinned: set
    timings: bytes | None
    batches: list


class _Native:
    """Like a native object, it takes no attribute that its class does not declare."""

    _trt = None  # set in each release's subclass

    def __setattr__(self, name, value):
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        super().__setattr__(name, value)

    def _fail(self, reason, result=None):
        self._trt._logger().log(self._trt.ILogger.ERROR, reason)
        return result

    def _refused(self, call):
        return call in self._trt._script.refuses and self._fail(f"{call} was refused", True)

    def _register(self, logger):
        trt = self._trt
        trt._gpu.require(trt._gpu.started, "TensorRT before CUDA, which can crash the process")
        trt._logger = trt._logger or weakref.ref(logger)
        trt._gpu.require(trt._logger() is logger, "a second logger, or a freed one")
        if self._refused(type(self).__name__):
            raise TypeError("pybind11::init(): factory function returned nullptr")


def _read_only(name):
    return property(lambda self: getattr(self, "_" + name))


class ILogger:
    ERROR, WARNING = _Enum("Severity", {"ERROR": 1, "WARNING": 2})


class IProgressMonitor:
    pass


class ITensor(_Native):
    name, dtype = _read_only("name"), _read_only("dtype")

    def __init__(self, name, onnx_type):
        types = self._trt.DataType
        self._name, self._dtype = name, getattr(types, ONNX_TYPES[onnx_type], types.INT32)


class ILayer(_Native):
    name, type = _read_only("name"), _read_only("type")
    num_inputs = property(lambda self: len(self._inputs))
    num_outputs = property(lambda self: len(self._outputs))

    def __init__(self, node, tensors):
        kinds = self._trt.LayerType
        self._name, self._type = node.name, getattr(kinds, node.op_type.upper(), kinds.SHUFFLE)
        self._inputs = [tensors.get(name) for name in node.input]
        self._outputs = [tensors[name] for name in node.output]

    def get_input(self, index):
        return self._inputs[index]

    def get_output(self, index):
        return self._outputs[index]


class _WeaklyTypedLayer:
    precision = None

    def set_output_type(self, index, dtype):
        self._trt._gpu.require(self._outputs[index].dtype == dtype, "an output of another type")


class INetworkDefinition(_Native):
    num_layers = property(lambda self: len(self._layers))

    def __init__(self, flags):
        known = self._trt.NetworkDefinitionCreationFlag
        self._flags = {flag.name for flag in known if flags >> int(flag) & 1}
        self._trt._gpu.require(flags.bit_count() == len(self._flags), "an unknown network flag")

    def get_layer(self, index):
        return self._layers[index]


class OnnxParser(_Native):
    num_errors = property(lambda self: len(self._errors))

    def __init__(self, network, logger):
        self._register(logger)
        self._network, self._errors = network, []

    def parse(self, model):
        self._trt._gpu.require(isinstance(model, bytes), "the model must be a buffer")
        if self._trt._release == "8.6" and "EXPLICIT_BATCH" not in self._network._flags:
            self._errors.append("This parser only supports networks with an explicit batch")
        if self._refused("parse"):
            self._errors.append("In node 3: UNSUPPORTED_NODE")
        self._model = onnx.load_from_string(model)
        graph = onnx.shape_inference.infer_shapes(self._model).graph
        defaults = {weight.name for weight in graph.initializer} & {x.name for x in graph.input}
        self._trt._gpu.require(not defaults, "an input with a default, which becomes a constant")
        values = [*graph.input, *graph.value_info, *graph.output]
        types = {weight.name: weight.data_type for weight in graph.initializer}
        types |= {value.name: value.type.tensor_type.elem_type for value in values}
        tensors = {name: self._trt.ITensor(name, kind) for name, kind in types.items()}
        self._network._layers = [self._trt.ILayer(node, tensors) for node in graph.node]
        self._network._parser = weakref.ref(self)
        return not self._errors

    def get_error(self, index):
        return self._errors[index]


class ITimingCache(_Native):
    def __init__(self, timings):
        self._timings = timings

    def serialize(self):
        return memoryview(self._timings)


class IOptimizationProfile(_Native):
    def set_shape(self, input, min, opt, max):
        self._trt._gpu.require(input == "frame" and min == opt == max, "an unexpected profile")
        self._batch = max[0]


class IBuilderConfig(_Native):
    def __init__(self):
        self._flags, self._cache, self._batches = set(), lambda: None, []

    def add_optimization_profile(self, profile):
        self._batches.append(profile._batch)
        return len(self._batches) - 1

    def set_flag(self, flag):
        self._flags.add(self._trt.BuilderFlag(flag).name)

    def set_memory_pool_limit(self, pool, pool_size):
        self._trt._gpu.require(pool in self._trt.MemoryPoolType and pool_size > 0, "a bad pool")

    def create_timing_cache(self, serialized_timing_cache):
        self._trt._gpu.require(self._trt._release != "rtx", "a deprecated call")
        if serialized_timing_cache and not serialized_timing_cache.startswith(b"timed"):
            return self._fail("Timing cache header mismatch")
        return self._trt.ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        self._cache = weakref.ref(cache)
        return True


class _MonitoredConfig:
    progress_monitor = None


class _RtxConfig:
    num_compute_capabilities = 0

    def set_compute_capability(self, compute_capability, index):
        return index < self.num_compute_capabilities


class Builder(_Native):
    def __init__(self, logger):
        self._register(logger)

    def create_network(self, flags=0):
        return self._trt.INetworkDefinition(flags)

    def create_builder_config(self):
        return self._trt.IBuilderConfig()

    def create_optimization_profile(self):
        return self._trt.IOptimizationProfile()

    def build_serialized_network(self, network, config):
        trt, cache = self._trt, config._cache()
        trt._gpu.require(network._parser() is not None, "the parser's weights were freed")
        strong = "STRONGLY_TYPED" in network._flags or not hasattr(trt.BuilderFlag, "FP16")
        pinned = [layer for layer in network._layers if getattr(layer, "precision", None)]
        if strong and (config._flags & {"FP16", "INT8"} or pinned):
            return self._fail("A strongly typed network takes no precisions")
        if any(layer.get_output(0).dtype != layer.precision for layer in pinned):
            return self._fail("cannot use precision Float with a layer of another type")
        if self._refused("build_serialized_network") or not self._report_steps(config):
            return None
        model = network._parser()._model
        if model.graph.input[0].type.tensor_type.shape.dim[0].dim_param and not config._batches:
            return self._fail("Network has dynamic inputs, but no optimization profile")
        model.doc_string = json.dumps([config._batches, sorted(config._flags)])
        names = {layer.name for layer in pinned}
        timings = cache and cache._timings
        trt._script.builds.append(Build(strong, config._flags, names, timings, config._batches))
        if cache:
            cache._timings += b"timed"
        return memoryview(_header(trt) + model.SerializeToString())

    def _report_steps(self, config, steps=3):
        monitor = getattr(config, "progress_monitor", None)
        if monitor:
            monitor.phase_start("Timing kernels", None, steps)
        for step in range(steps):
            if monitor and not monitor.step_complete("Timing kernels", step):
                return False
            if self._trt._script.during_build:
                self._trt._script.during_build(monitor)
        if monitor:
            monitor.phase_finish("Timing kernels")
        return True


def _header(trt):
    return json.dumps([trt.__version__, trt._gpu.name, trt._gpu.driver_version]).encode()


class _Dependent(Resource, _Native):
    """An object that must go before the one that made it."""

    def __init__(self, parent):
        Resource.__init__(self, self._trt._gpu)
        self._parent = weakref.ref(parent)

    def __del__(self):
        super().__del__()
        if "_parent" in vars(self) and self._parent() is None:
            self._gpu.misuses.append(f"{type(self).__name__} outlived what made it")


class Runtime(_Dependent):
    def __init__(self, logger):
        self._register(logger)
        super().__init__(logger)

    def deserialize_cuda_engine(self, serialized_engine):
        if not serialized_engine.startswith(header := _header(self._trt)):
            return self._fail("Serialization assertion failed. Version tag does not match")
        try:
            return self._trt.ICudaEngine(self, serialized_engine[len(header) :])
        except DecodeError:
            return self._fail("Serialization assertion failed. Magic tag does not match")


class ICudaEngine(_Dependent):
    num_io_tensors = property(lambda self: len(self._tensors))

    def __init__(self, runtime, model):
        super().__init__(runtime)
        parsed = onnx.load_from_string(model)
        graph, (self._batches, self._flags) = parsed.graph, json.loads(parsed.doc_string)
        self._inputs = [value.name for value in graph.input]
        # Outputs first, so that nothing can lean on the order.
        self._tensors = {v.name: v.type.tensor_type for v in [*graph.output, *graph.input]}
        self._session = Session(parsed, threads=1)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return self._trt.TensorIOMode["INPUT" if name in self._inputs else "OUTPUT"]

    def get_tensor_shape(self, name):
        """Like the real one after a reshape, it knows no axis of a batch's outputs."""
        shape = self._shape(name, -1)
        return [-1] * len(shape) if self._batches and name not in self._inputs else shape

    def _shape(self, name, batch):
        return [size.dim_value or batch for size in self._tensors[name].shape.dim]

    def get_tensor_dtype(self, name):
        return self._trt.ITensor(name, self._tensors[name].elem_type).dtype

    def create_execution_context(self, *strategy):
        self._gpu.require(not (strategy and self._trt._release == "8.6"), "an unknown argument")
        self._trt._script.strategies.append(strategy[0].name if strategy else "STATIC")
        refused = self._refused("create_execution_context")
        return None if refused else self._trt.IExecutionContext(self)

    def _view(self, name, address, batch):
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(self._tensors[name].elem_type))
        shape = self._shape(name, batch)
        memory = self._gpu.bytes_at(address, int(np.prod(shape)) * dtype.itemsize)
        return memory.view(dtype).reshape(shape)

    def _run(self, addresses, batch):
        views = {name: self._view(name, address, batch) for name, address in addresses.items()}
        for name, result in self._session.run({x: views[x] for x in self._inputs}).items():
            views[name][:] = result
        if self._trt._script.spoil:
            self._trt._script.spoil(views)


class IExecutionContext(_Dependent):
    def __init__(self, engine):
        super().__init__(engine)
        self._addresses, self._warm, self._captured = {}, False, False
        self._profile, self._batch = 0, None

    def set_optimization_profile_async(self, profile_index, stream_handle):
        self._profile = profile_index
        self._gpu.require(stream_handle in self._gpu.streams, "no such stream")
        unknown = profile_index >= len(self._parent()._batches)
        if unknown or self._refused("set_optimization_profile_async"):
            raise RuntimeError("Error in set optimization profile async.")
        return True

    def set_input_shape(self, name, shape):
        self._batch = shape[0]
        return self._batch == self._parent()._batches[self._profile]

    def get_tensor_shape(self, name):
        return self._parent()._shape(name, self._batch or -1)

    def set_tensor_address(self, name, memory):
        self._gpu.require(type(memory) is int and memory % 256 == 0, "a bad address")
        self._gpu.require(not self._captured, "a context was rebound after its capture")
        self._addresses[name] = memory
        return not self._refused("set_tensor_address")

    def execute_async_v3(self, stream_handle):
        gpu, stream = self._gpu, self._gpu.streams[stream_handle]
        gpu.require(gpu.contexts, "an enqueue with no current context")
        gpu.require(self._addresses.keys() == self._parent()._tensors.keys(), "an unbound tensor")
        gpu.require(self._batch or not self._parent()._batches, "an input with no shape")
        if gpu.crashed or self._refused("execute_async_v3"):
            return self._fail("Cuda Runtime (an illegal memory access was encountered)", False)
        if stream.captured is not None:
            gpu.require(self._warm, "a context's first run was captured")
            allocates = "REQUIRE_USER_ALLOCATION" not in self._parent()._flags
            if self._trt._script.capture != "works" or (self._trt._release == "rtx" and allocates):
                stream.invalidated = self._trt._script.capture == "synchronises"
                return self._fail("This engine cannot be captured", False)
            self._captured = True
        self._warm = True
        context, addresses = weakref.ref(self), dict(self._addresses)

        def work():
            gpu.require(context() is not None, "a run of a freed execution context")
            context()._parent()._run(addresses, context()._batch)

        stream.submit(work)
        return True


def tensorrt_double(release, gpu, script):
    """The module of one of `RELEASES`, on a `GpuDouble`."""
    trt = ModuleType("tensorrt_rtx" if release == "rtx" else "tensorrt")
    vars(trt).update(_enums(release), __version__=RELEASES[release], ILogger=ILogger)
    vars(trt).update(_release=release, _gpu=gpu, _script=script, _logger=None)
    trt.init_libnvinfer_plugins = lambda logger, namespace: True
    extras = {ILayer: [], IBuilderConfig: []}
    if hasattr(trt.BuilderFlag, "FP16"):
        extras[ILayer].append(_WeaklyTypedLayer)
    if release != "8.6":
        trt.IProgressMonitor = IProgressMonitor
        extras[IBuilderConfig].append(_MonitoredConfig)
    if release == "rtx":
        extras[IBuilderConfig].append(_RtxConfig)
    building = (ITensor, ILayer, INetworkDefinition, OnnxParser, ITimingCache, IBuilderConfig)
    for base in (*building, IOptimizationProfile, Builder, Runtime, ICudaEngine, IExecutionContext):
        setattr(
            trt, base.__name__, type(base.__name__, (base, *extras.get(base, ())), {"_trt": trt})
        )
    return trt
