"""The reductions and the gather over a `Layout`, and how each combines with `out`."""

import functools
from typing import cast

import torch
from torch import Tensor

from xgnn.core.namespace import lift, widen
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.checks import as_kernel_type, in_kernel_type
from xgnn.ops.messages import gather
from xgnn.ops.reductions import in_degree, reduce_edges, reduction_named
from xgnn.torch.segments.layout import Layout, tensor_of, xp


def values_of(layout: Layout, src: Tensor) -> Tensor:
    return as_kernel_type(xp, "src", layout.flat(tensor_of("src", src)), allow_bool=True)


def previous(layout: Layout, out: Tensor) -> Tensor:
    """A copy of what `out` holds, which the backward pass can read after `out` is written."""
    return widen(xp, values_of(layout, out)).clone()


def counts(layout: Layout, ndim: int) -> Tensor:
    return lift(cast(Tensor, in_degree(layout.graph)), ndim)


def written(result: Tensor, src: Tensor, out: Tensor | None) -> Tensor:
    return result.to(src.dtype) if out is None else out.copy_(result)


def accumulate(
    layout: Layout, src: Tensor, out: Tensor | None, reduce: str, rounding: str = "trunc"
) -> Tensor:
    """The "sum", "mul" or "mean", starting from `out`. An integer mean is rounded by `rounding`."""
    flat = layout.flat(tensor_of("src", src))
    if out is None and (reduce != "mean" or flat.is_floating_point()):
        reduced = functools.partial(reduce_edges, xp, layout.graph, reduce=reduce)
        total = in_kernel_type(xp, "src", flat, reduced, allow_bool=True)
        return written(layout.segments(total), src, None)
    values = as_kernel_type(xp, "src", flat, allow_bool=True)
    total = reduce_edges(xp, layout.graph, widen(xp, values), "mul" if reduce == "mul" else "sum")
    if out is not None:
        start = previous(layout, out)
        total = total * start if reduce == "mul" else total + start
    if reduce == "mean":
        mode = None if total.is_floating_point() else rounding
        total = total.div(counts(layout, total.ndim).clamp(min=1), rounding_mode=mode)
    return written(layout.segments(total), src, out)


def extremum(layout: Layout, src: Tensor, out: Tensor | None, reduce: str) -> tuple[Tensor, Tensor]:
    """The "min" or "max" and its position. It is read from there, so its gradient goes there."""
    values = values_of(layout, src)
    edges = reduce_edges(xp, layout.graph, values, f"arg{reduce}").long()
    if torch.jit.is_tracing() or not xp.differ(xp.shape(values)[0], 0):
        # An empty segment reads row 0, which must exist.
        values = torch.cat([values, values.new_zeros((1, *values.shape[1:]))])
    best = values.gather(0, edges.clamp(min=0))
    if out is None:
        best = torch.where(edges < 0, 0, best)
    else:
        start = values_of(layout, out)
        stays = (start >= best if reduce == "max" else start <= best) | (start != start)
        edges = torch.where(stays, -1, edges)
        best = torch.where(edges < 0, start, best)
    best = voided(xp, spoilage(xp, layout.graph), best, -1)
    return written(layout.segments(best), src, out), layout.positions(edges)


def segment_reduction(reduce: str) -> str:
    return reduction_named(reduce, known=("sum", "mean", "min", "max"))


def reduced(
    layout: Layout, src: Tensor, out: Tensor | None, reduce: str, rounding: str = "trunc"
) -> Tensor:
    if reduce in ("min", "max"):
        return extremum(layout, src, out, reduce)[0]
    return accumulate(layout, src, out, reduce, rounding)


def gathered(layout: Layout, src: Tensor, out: Tensor | None) -> Tensor:
    """Each element's segment of `src`. An element of no segment gets 0, or stays as in `out`."""
    result = gather(xp, layout.graph, values_of(layout, src), "dst")
    if out is not None:
        outside = lift(layout.graph.by_target.index, result.ndim) == -1
        result = xp.where(outside, values_of(layout, out), result)
    return written(layout.elements(result), src, out)
