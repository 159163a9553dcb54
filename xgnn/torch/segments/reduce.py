"""The reductions and the gather over a `Layout`, and how each combines with `out`."""

import functools
import math

import torch
from torch import Tensor

from xgnn.core.namespace import lift, widen
from xgnn.core.primitives.contract import fill_padding, to_edges, to_targets
from xgnn.core.primitives.softmax import peak
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.checks import in_kernel_type
from xgnn.ops.messages import gather
from xgnn.ops.reductions import reduce_edges
from xgnn.torch.segments.layout import Layout, xp


def reduced(layout: Layout, reduce: str, rounding: str = "trunc") -> Tensor:
    """Each segment's reduction, including `layout.start`. `rounding` is for a mean of integers."""
    if reduce in ("min", "max"):
        return extremum(layout, reduce)[0]
    if layout.start is None and (reduce != "mean" or layout.src.is_floating_point()):
        fused = functools.partial(reduce_edges, xp, layout.graph, reduce=reduce)
        total = in_kernel_type(xp, "src", layout.flat(layout.src), fused, allow_bool=True)
        return layout.written(layout.segments(total))
    values = widen(xp, layout.values(layout.src))
    total = reduce_edges(xp, layout.graph, values, "mul" if reduce == "mul" else "sum")
    if layout.start is not None:
        total = total * layout.previous() if reduce == "mul" else total + layout.previous()
    if reduce == "mean":
        mode = None if total.is_floating_point() else rounding
        total = total.div(layout.counts(total.ndim).clamp(min=1), rounding_mode=mode)
    return layout.written(layout.segments(total))


def extremum(layout: Layout, reduce: str) -> tuple[Tensor, Tensor]:
    """The "min" or "max" and its position. Only the element at that position gets a gradient."""
    values = layout.values(layout.src)
    edges = reduce_edges(xp, layout.graph, values, f"arg{reduce}").long()
    if torch.jit.is_tracing() or not xp.differ(xp.shape(values)[0], 0):
        # An empty segment reads row 0, which must exist.
        values = torch.cat([values, values.new_zeros((1, *values.shape[1:]))])
    best = values.gather(0, edges.clamp(min=0))
    if layout.start is None:
        best = torch.where(edges < 0, 0, best)
    else:
        start = layout.values(layout.start)
        stays = (start >= best if reduce == "max" else start <= best) | (start != start)
        edges = torch.where(stays, -1, edges)
        best = torch.where(edges < 0, start, best)
    best = voided(xp, spoilage(xp, layout.graph), best, -1)
    return layout.written(layout.segments(best)), layout.positions(edges)


def centred(layout: Layout, purpose: str) -> tuple[Tensor, Tensor, Tensor]:
    """The scores minus a shift for each segment; the shifts; and each segment's sum of exp."""
    scores = fill_padding(xp, layout.graph, layout.floats(purpose), -math.inf)
    shift = peak(xp, layout.graph, scores)
    shift = torch.where(shift == math.inf, 0, shift)
    scores = scores - to_edges(xp, layout.graph, shift)
    return scores, shift, to_targets(xp, layout.graph, scores.exp())


def safe_log(total: Tensor, eps: float) -> Tensor:
    """log(total + eps), with a finite value and gradient where the total is 0."""
    return (torch.where(total == 0, 1, total) + eps).log()


def gathered(layout: Layout) -> Tensor:
    """Each element's segment of `src`. An element of no segment gets 0, or stays as in `out`."""
    result = gather(xp, layout.graph, layout.values(layout.src), "dst")
    if layout.out is not None:
        outside = lift(layout.graph.by_target.index, result.ndim) == -1
        result = xp.where(outside, layout.values(layout.out), result)
    return layout.written(layout.elements(result))
