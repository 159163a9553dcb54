"""What torch's processes send each other, with its gradient."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

# None is the default group.
Group: TypeAlias = "torch.distributed.ProcessGroup | None"


class _AllToAll(torch.autograd.Function):
    """An exchange of blocks of one size, which is its own transpose."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, group: Group) -> Tensor:
        ctx.group, received = group, torch.empty_like(x, memory_format=torch.contiguous_format)
        torch.distributed.all_to_all_single(received, x.contiguous(), group=group)
        return received

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, None]:
        return _AllToAll.apply(cotangent, ctx.group), None  # type: ignore[no-untyped-call]


def all_to_all(x: Tensor, count: int, devices: Group) -> Tensor:
    if not torch.distributed.is_initialized():
        raise ValueError("a Shard needs torch.distributed.init_process_group() first")
    if (size := torch.distributed.get_world_size(devices)) != count:
        raise ValueError(f"the graph is in {count} parts, but the group has {size} processes")
    received: Tensor = _AllToAll.apply(x, devices)  # type: ignore[no-untyped-call]
    return received


def all_sum(x: Tensor, count: int, devices: Group) -> Tensor:
    """The sum over all processes. Each adds the same terms in the same order."""
    return all_to_all(x.expand(count, *x.shape), count, devices).sum(0, dtype=x.dtype)
