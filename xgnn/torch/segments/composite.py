"""The functions over an index that take more than one pass. Each rounds once, at its end."""

import math

import torch
from torch import Tensor

from xgnn.core.namespace import widen
from xgnn.core.primitives.contract import fill_padding, to_edges, to_targets
from xgnn.core.primitives.softmax import peak
from xgnn.ops.checks import check_floats
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.reductions import safe_sqrt, softmax_edges, squared_deviations
from xgnn.torch.segments.layout import Layout, by_index, xp
from xgnn.torch.segments.reduce import counts, previous, values_of, written


def _floats(layout: Layout, src: Tensor, purpose: str) -> Tensor:
    check_floats(xp, "src", src, purpose)
    return widen(xp, values_of(layout, src))


def _centred(layout: Layout, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The scores less a shift; and for each segment, that shift and the sum of their exp."""
    scores = fill_padding(xp, layout.graph, scores, -math.inf)
    shift = peak(xp, layout.graph, scores)
    shift = torch.where(shift == math.inf, 0, shift)
    scores = scores - to_edges(xp, layout.graph, shift)
    return scores, shift, to_targets(xp, layout.graph, scores.exp())


def _log(total: Tensor, eps: float) -> Tensor:
    """log(total + eps), with a finite value and gradient where the total is 0."""
    return (torch.where(total == 0, 1, total) + eps).log()


@fx_leaf
def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """sqrt((out + the squared deviations from the mean) / n), as in torch_scatter.

    n is the segment's size, less one if `unbiased`, and at least 1.
    """
    layout = by_index(src, index, dim, out, dim_size)
    squares = squared_deviations(xp, layout.graph, _floats(layout, src, "scatter_std"))
    total = to_targets(xp, layout.graph, squares)
    if out is not None:
        total = total + previous(layout, out)
    count = (counts(layout, total.ndim) - (1 if unbiased else 0)).clamp(min=1).to(total.dtype)
    return written(layout.segments(safe_sqrt(xp, total / count)), src, out)


@fx_leaf
def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """max + log(sum of exp(src - max) + eps) for each segment, with `out` as one more term.

    A segment that is empty or holds only -inf gives -inf, or stays as in `out`.
    """
    layout = by_index(src, index, dim, out, dim_size)
    _, shift, total = _centred(layout, _floats(layout, src, "scatter_logsumexp"))
    result = _log(total, eps) + shift
    if out is None:
        result = torch.where(total == 0, -math.inf, result)
    else:
        start = previous(layout, out)
        result = torch.where(total == 0, start, torch.logaddexp(start, result))
    return written(layout.segments(result), src, out)


@fx_leaf
def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax along `dim` among the elements that have the same index."""
    layout = by_index(src, index, dim, None, dim_size)
    scores = _floats(layout, src, "scatter_softmax")
    return written(layout.elements(softmax_edges(xp, layout.graph, "src", scores)), src, None)


@fx_leaf
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Each element less its segment's `scatter_logsumexp`."""
    layout = by_index(src, index, dim, None, dim_size)
    scores, _, total = _centred(layout, _floats(layout, src, "scatter_log_softmax"))
    result = scores - to_edges(xp, layout.graph, _log(total, eps))
    return written(layout.elements(fill_padding(xp, layout.graph, result, 0)), src, None)
