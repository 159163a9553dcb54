"""The portable form in an export, where no op of xgnn's may remain.

These use only operations that ONNX has with the same meaning.
"""

import math
from typing import cast

import torch
from torch import Tensor

from xgnn.core.arrays import Size
from xgnn.core.namespace import lift
from xgnn.kernels import switches
from xgnn.torch_bridge.internals import is_exporting_to_onnx


def is_on() -> bool:
    if not (torch.compiler.is_exporting() or torch.jit.is_tracing()):
        return False
    return switches.portable or is_exporting_to_onnx()


def extent(index: Tensor) -> Size:
    size = torch.cat([index.reshape(-1).long(), index.new_full((1,), -1).long()]).amax(0) + 1
    if torch.jit.is_tracing():
        return cast(Size, size)  # that tracer's sizes are tensors
    count = cast(Size, size.item())
    torch._check(count >= 0)
    return count


def stable_argsort(x: Tensor) -> Tensor:
    """ONNX has no sort, but its TopK breaks ties by the lower index."""
    if is_exporting_to_onnx():
        return x.topk(x.shape[-1], largest=False).indices
    return x.argsort(stable=True)


def scatter(values: Tensor, index: Tensor, count: Size, operation: str) -> Tensor:
    """A scatter for ONNX. Each reduction starts at its identity, and max and min add NaN back."""
    shape, spread = (count, *values.shape[1:]), lift(index.long(), values.ndim).expand_as(values)
    if operation == "sum":
        return values.new_zeros(shape).scatter_add(0, spread, values)
    if operation == "mul":
        return values.new_ones(shape).scatter_reduce(0, spread, values, "prod")
    is_float = values.is_floating_point()
    limit = math.inf if is_float else torch.iinfo(values.dtype).max
    start = values.new_full(shape, limit if operation == "min" else -limit - 1)
    best = start.scatter_reduce(0, spread, values, f"a{operation}")
    if is_float:
        best = best + scatter(
            torch.where(values != values, values, 0).detach(), index, count, "sum"
        )
    filled = scatter(torch.ones_like(index), index, count, "sum") > 0
    return torch.where(lift(filled, values.ndim), best, 0)


def refuse_loop() -> None:
    raise NotImplementedError(
        "graclus, fps and a neighbor_list with a cell loop until they are done, which a portable "
        "export from torch cannot hold. Export with xgnn's own operators, or from JAX; or compute "
        "them first and pass the result"
    )
