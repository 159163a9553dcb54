"""Puts the CUDA emulator behind both real bindings, so that CPU arrays take the CUDA route.

Import it before xgnn: the emulated library must be loaded first for the bindings to call it.
"""

import contextlib
import ctypes
import functools
import importlib
import math
import os
import sys
import types
from pathlib import Path
from unittest import mock

BUILD = Path(os.environ.get("XGNN_BUILD", Path(__file__).parents[2] / "build" / "dev"))
INPUT, RESULT, SCRATCH = range(3)
CUDA_DEVICE_TYPE = 2
INVALID_DEVICE = 101


def _load():
    """None where a real GPU is being tested, or the emulator is not built."""
    path = BUILD / "libxgnn_emulated.so"
    if "cuda" in os.environ.get("XGNN_TEST_DEVICES", "").split(",") or not path.exists():
        return None
    assert "xgnn" not in sys.modules
    loaded = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    loaded.emulated_stage.argtypes = [pointer, size, size, ctypes.c_int]
    loaded.emulated_stage.restype = loaded.emulator_stream.restype = pointer
    loaded.emulated_finish.restype = loaded.emulator_unlaunched.restype = ctypes.c_char_p
    loaded.emulated_wrap.argtypes = [pointer]
    loaded.emulator_launches.restype = ctypes.c_int64
    loaded.emulator_seed.argtypes = [ctypes.c_uint64]
    return loaded


library = _load()

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class EmulatorFault(AssertionError):
    pass


def _stage(capsule, role):
    """Turns the capsule of a CPU tensor into that of its copy on the emulator's device."""
    tensor = DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    count, host = math.prod(tensor.shape[: tensor.ndim]), (tensor.data or 0) + tensor.byte_offset
    tensor.data = library.emulated_stage(host, count, tensor.bits // 8, role)
    tensor.device_type, tensor.device_id = CUDA_DEVICE_TYPE, library.emulated_device()
    tensor.byte_offset = 0


def _run_on_cuda(kernel, inputs, outputs, *rest):
    from torch.utils.dlpack import to_dlpack

    from xgnn.torch_bridge import _bridge

    inputs = [None if x is None else to_dlpack(x) for x in inputs]
    outputs = [to_dlpack(x) for x in outputs]
    for capsule in inputs:
        if capsule is not None:
            _stage(capsule, INPUT)
    for capsule in outputs:
        _stage(capsule, SCRATCH if capsule is outputs[-1] else RESULT)
    succeeded = False
    try:
        _bridge.run_on_cuda(kernel, inputs, outputs, *rest)
        succeeded = True
    finally:
        if fault := library.emulated_finish(succeeded):
            raise EmulatorFault(fault.decode())


@contextlib.contextmanager
def in_torch():
    from xgnn.torch_bridge import _bridge, launch

    importlib.import_module("xgnn.torch_bridge.arrays")  # now, or it might keep a patched name
    with mock.patch.multiple(
        launch,
        _bridge=types.SimpleNamespace(
            run_on_cuda=_run_on_cuda, first_if_ready=_bridge.first_if_ready
        ),
        gpu_of=lambda device: library.emulated_device(),
        stream_of=library.emulator_stream,
        is_capturing=lambda gpu: False,
    ):
        yield


@contextlib.contextmanager
def capturing():
    """Inside `in_torch`: the binding finds its stream being captured, and may not wait for it."""
    from xgnn.core.primitives.bounds import Bounds
    from xgnn.torch_bridge import launch

    waits = EmulatorFault("an index check waited for a stream that is being captured")
    with (
        mock.patch.object(launch, "is_capturing", lambda gpu: True),
        mock.patch.object(Bounds, "check", side_effect=waits),
    ):
        yield


@functools.cache
def register_xla_targets():
    """The CUDA handlers, as custom calls that XLA's CPU backend runs. Call it before JAX starts."""
    import jax

    from xgnn.xla_ffi import _handlers, lowering

    library.emulated_wrap(_capsule_pointer(_handlers.cuda, None))
    for target in lowering.targets():
        if target.endswith("_cuda"):
            handler = jax.ffi.pycapsule(library.emulated_handler)
            jax.ffi.register_ffi_target(target, handler, platform="cpu")


@contextlib.contextmanager
def in_jax():
    from jax.interpreters import mlir

    from xgnn.xla_ffi import arrays, lowering, primitives

    def lower_cpu_with(rule):
        for primitive in primitives._registered.values():
            mlir.register_lowering(primitive, functools.partial(rule, arrays), platform="cpu")

    register_xla_targets()
    lower_cpu_with(lowering.on_cuda)
    try:
        with mock.patch.object(lowering, "local_gpus", lambda: [library.emulated_device()]):
            yield
    finally:
        lower_cpu_with(lowering.on_cpu)


@contextlib.contextmanager
def misaligned():
    library.emulated_misalign(True)
    try:
        yield
    finally:
        library.emulated_misalign(False)


def _driver_library(capabilities, version):
    """What xgnn/kernels/driver.py calls of libcuda."""

    def answer(pointer, value):
        pointer[0] = value
        return 0

    def get_device(pointer, ordinal):
        return answer(pointer, ordinal) if ordinal < len(capabilities) else INVALID_DEVICE

    def get_name(buffer, size, device):
        buffer.value = f"Emulated sm_{capabilities[device]}".encode()
        return 0

    def get_attribute(pointer, attribute, device):
        major, minor = divmod(capabilities[device], 10)
        return answer(pointer, {75: major, 76: minor}[attribute])

    return types.SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDriverGetVersion=lambda pointer: answer(pointer, version),
        cuDeviceGetCount=lambda pointer: answer(pointer, len(capabilities)),
        cuDeviceGet=get_device,
        cuDeviceGetName=get_name,
        cuDeviceGetAttribute=get_attribute,
    )


@contextlib.contextmanager
def posing(capabilities=(90, 90), driver=13000):
    """Another machine. Arrays lie on its device 1, and a driver of 0 means none."""
    from xgnn.kernels import cuda

    def pose(capabilities, driver):
        count = len(capabilities)
        library.emulator_pose(count, driver, (ctypes.c_int * count)(*capabilities))
        cuda.usable.cache_clear()

    pose(capabilities, driver)
    libcuda = _driver_library(capabilities, driver) if driver else None
    try:
        with mock.patch.object(cuda.driver, "_load", lambda: libcuda):
            yield
    finally:
        pose((90, 90), 13000)
