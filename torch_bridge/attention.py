"""torch's fused dense attention, with the derivatives that it lacks; and its fallback's loop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from xgnn.torch_bridge import inlining, internals

Formula = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]


class _WithHigherDerivatives(torch.autograd.Function):
    """Passes the kernel's result on. A backward pass that is itself recorded takes the formula."""

    @staticmethod
    def forward(ctx: Any, formula: Formula, out: Tensor, *operands: Tensor | None) -> Tensor:
        ctx.formula = formula
        ctx.save_for_backward(*operands)
        return out.clone()  # the kernel's backward pass reads its own result

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        if not torch.is_grad_enabled():
            return None, cotangent, None, None, None, None
        *arrays, mask = ctx.saved_tensors
        # Views, so that one tensor in two roles gets each role's gradient once.
        inputs = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in arrays]
        out = ctx.formula(*inputs, mask)
        return None, None, *torch.autograd.grad(out, inputs, cotangent, create_graph=True), None


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float, formula: Formula
) -> Tensor | None:
    """torch's fused attention, or None where it cannot serve.

    With dropout, the CPU's kernel would store every weight.
    """
    if query.is_cpu and dropout:
        return None
    if (
        internals.is_transformed()
        or inlining.is_on()
        or not query.dtype == key.dtype == value.dtype
    ):
        return None
    out = scaled_dot_product_attention(query, key, value, mask, dropout)
    if dropout or internals.is_intercepted() or not out.requires_grad:
        return out
    passed: Tensor = _WithHigherDerivatives.apply(formula, out, query, key, value, mask)  # type: ignore[no-untyped-call]
    return passed


def map_blocks(
    function: Callable[..., Tensor], arrays: Sequence[Tensor], size: int, axis: int, seed: object
) -> Tensor:
    """Applies a function block by block, and recomputes each in the backward pass.

    `checkpoint` repeats the random numbers, but `torch.func` cannot follow it.
    """
    blocks = zip(*[x.split(size, axis) for x in arrays], strict=True)
    if internals.is_intercepted() or internals.in_dual_level() or not torch.is_grad_enabled():
        return torch.cat([function(None, *block) for block in blocks], axis)
    return torch.cat([checkpoint(function, None, *x, use_reentrant=False) for x in blocks], axis)
