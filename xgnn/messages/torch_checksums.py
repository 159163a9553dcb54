"""Finds a write to edge features between a fused message and its backward pass.

The backward pass reads the features again, and a copy of a data set's would be too large. torch
notices a write in place, but not one through NumPy or `.data`. So each row gets a checksum.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xgnn.core.program import EDGE, Program
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.launch import dtype_of

READ_AGAIN = (
    "A fused message reads its edge features again in the backward pass. Change a copy of them, or "
    "run the layer inside xgnn.fusion('never')."
)


def edge_data(program: Program, arrays: Sequence[Tensor]) -> list[Tensor]:
    """The program's floats with a row for each edge that need no gradient."""
    rows = [x for x, step in zip(arrays, program.array_steps(), strict=True) if step.op == EDGE]
    return [x for x in rows if x.is_floating_point() and not x.requires_grad]


def checksums(data: Sequence[Tensor]) -> list[Tensor]:
    """The sum of each row's bits. Integers wrap round, so the order of the sum does not matter."""
    bits = [x.view(dtype_of(f"int{8 * x.itemsize}")) for x in data]
    return [x.sum(1, dtype=x.dtype) for x in bits]


def check_equal(before: Sequence[Tensor], now: Sequence[Tensor]) -> None:
    for old, new in zip(before, now, strict=True):
        internals.assert_on_device((old == new).all(), f"edge data has changed. {READ_AGAIN}")


# A compiler may move, merge or drop plain operations. Each of these two also passes on a value that
# the graph needs, which keeps the first in the forward pass and the second in the backward pass.
@torch.library.custom_op("xgnn::take_checksums", mutates_args=())
def _take(out: Tensor, data: list[Tensor]) -> list[Tensor]:
    return [out.clone(), *checksums(data)]


@torch.library.custom_op("xgnn::compare_checksums", mutates_args=())
def _compare(gradient: Tensor, data: list[Tensor], before: list[Tensor]) -> Tensor:
    check_equal(before, checksums(data))
    return gradient.clone()


_take.register_fake(lambda out, data: [out.clone(), *checksums(data)])
_compare.register_fake(lambda gradient, data, before: gradient.clone())


class _Watched(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, out: Tensor, *data: Tensor) -> Tensor:
        out, *sums = _take(out, list(data))
        ctx.save_for_backward(*data, *sums)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        count = len(saved := list(ctx.saved_tensors)) // 2
        return _compare(gradient, saved[:count], saved[count:]), *[None] * count


def watched(out: Tensor, data: Sequence[Tensor]) -> Tensor:
    """For `torch.compile`: `out`, whose backward pass raises if the data has changed by then."""
    if not (data and out.requires_grad):
        return out
    passed: Tensor = _Watched.apply(out, *data)  # type: ignore[no-untyped-call]
    return passed
