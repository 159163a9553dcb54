"""Runs a primitive on real tensors: by its kernel where there is one, or in its portable form."""

import sys
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from xgnn.core.arrays import DType
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Primitive
from xgnn.kernels import cuda, switches
from xgnn.torch_bridge import _bridge, internals

_LIBRARY = "libtorch_cpu.dylib" if sys.platform == "darwin" else "libtorch_cpu.so"
_bridge.find_torch_threads(str(Path(torch.__file__).parent / "lib" / _LIBRARY))
_bridge.find_torch_tensors(Tensor, torch.nn.Parameter)


def dtype_of(dtype: DType) -> torch.dtype:
    found: torch.dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype  # type: ignore[assignment]
    return found


def name_of(dtype: torch.dtype | str) -> str:
    """A dtype's name, such as "float32"."""
    return str(dtype).removeprefix("torch.")


def device_of(call: Primitive, operands: list[Tensor | None]) -> torch.device:
    devices = {x.device for x in operands if x is not None}
    if len(devices) != 1:
        named = zip(call.names(), operands, strict=True)
        places = {x.device: "the graph" if n[:3] == "by_" else n for n, x in named if x is not None}
        found = ", ".join(f"{name} is on {device}" for device, name in places.items())
        raise ValueError(f"all arrays must be on one device, but {found}; move them with .to()")
    return devices.pop()


def empty_outputs(call: Primitive, device: torch.device) -> list[Tensor]:
    # Named, a shape takes torch a third less time to read.
    return [torch.empty(size=s, dtype=dtype_of(d), device=device) for s, d in call.outputs()]


def gpu_of(device: torch.device) -> int | None:
    """The CUDA ordinal, or None for another device. ROCm's devices are called "cuda" too."""
    return device.index if device.type == "cuda" and not torch.version.hip else None


def stream_of(gpu: int) -> int:
    return internals.current_stream(gpu)


def is_capturing(gpu: int) -> bool:
    with torch.cuda.device(gpu):
        return torch.cuda.is_current_stream_capturing()


def has_kernels(device: torch.device) -> bool:
    if switches.portable:
        return False
    gpu = gpu_of(device)
    return device.type == "cpu" if gpu is None else cuda.usable(gpu)


def has_cpu_kernels(device: torch.device) -> bool:
    """Whether the CPU kernels run there. Only they raise for a bad index by themselves."""
    return gpu_of(device) is None and has_kernels(device)


def _dense(x: Tensor) -> Tensor:
    if x.is_contiguous() and not x.data_ptr() % x.itemsize:
        return x
    return x.clone(memory_format=torch.contiguous_format)


def may_wait(device: torch.device) -> bool:
    """Whether the host may wait for values on this device, as it may not during a CUDA capture."""
    gpu = gpu_of(device)
    return gpu is None or not is_capturing(gpu)


def _check_every_index(xp: Namespace, call: Primitive, device: torch.device) -> None:
    if may_wait(device):
        call.check_bounds(xp)
        return
    for bounds in call.bounds(xp):  # each replay checks
        message = f"xgnn: {bounds.name} is out of range"
        internals.assert_on_device(cast(Tensor, ~bounds.violations().any()), message)


def launch(xp: Namespace, call: Primitive, operands: list[Tensor | None]) -> Any:
    first = _bridge.first_if_ready(operands)
    device = device_of(call, operands) if first is None else first.device
    gpu, native = gpu_of(device), has_kernels(device)
    try:
        outputs = empty_outputs(call, device)
    except RuntimeError:
        call.check_graph()  # names the cause, if that is a size read from a corrupt graph
        raise
    except AttributeError:
        absent = ", ".join(n for n, x in zip(call.names(), operands, strict=True) if x is None)
        raise ValueError(
            f"xgnn::{call.name} needs one of the operands that are None: {absent}"
        ) from None
    if not native:
        call.check_graph()
    raises = native and gpu is None  # as the CPU kernels do by themselves
    if switches.check_indices and not raises:
        _check_every_index(xp, call, device)

    if not native:
        results = call.portable(xp)
        for output, result in zip(
            outputs, results if call.returns_tuple() else [results], strict=True
        ):
            output.copy_(result)  # an op's outputs are dense and alias nothing
    else:
        inputs = [None if x is None else _dense(x) for x in operands] if first is None else operands
        if gpu is None:
            _bridge.run_on_cpu(call.name, inputs, outputs, call.options(), True)
        else:
            # torch's allocator reuses this memory only for later work on the same stream.
            scratch = torch.empty(call.scratch_bytes(), dtype=torch.uint8, device=device)
            results = [*outputs, scratch]
            _bridge.run_on_cuda(call.name, inputs, results, call.options(), gpu, stream_of(gpu))
    if not raises and call.is_checked() and may_wait(device) and call.found_bad(outputs):
        call.check_bounds(xp)
    return tuple(outputs) if call.returns_tuple() else outputs[0]
