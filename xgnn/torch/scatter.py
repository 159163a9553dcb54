"""torch_scatter's functions, with its signatures and results. See docs/torch-scatter.md."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from xgnn.core.primitives.contract import fill_padding, to_edges, to_targets
from xgnn.files.names import publish
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.reductions import reduction_named, safe_sqrt, softmax_edges, squared_deviations
from xgnn.torch.segments import layout as layouts
from xgnn.torch.segments.layout import Layout, Out, by_index, by_last_axis, by_offsets, xp
from xgnn.torch.segments.reduce import centred, extremum, gathered, reduced, safe_log

P = ParamSpec("P")
R = TypeVar("R")
_OF_SEGMENTS = ("sum", "mean", "min", "max")


@fx_leaf
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` along `dim` that have the same index.

    Args:
        src: the values.
        index: integers. One axis lies along `dim`; several are the leading axes of `src`. Either
            way it is broadcast to the shape of `src`. -1 leaves an element out.
        dim: the axis to reduce.
        out: a tensor whose values take part in the reduction. It is written and returned.
        dim_size: without `out`, the result's length along `dim`. By default, one more than the
            largest index.
        reduce: "sum" (or "add"), "mul", "mean", "min" or "max". A mean of integers rounds down.
    """
    reduce = reduction_named(reduce, known=("sum", "mul", "mean", "min", "max"))
    return reduced(by_index(src, index, dim, out, dim_size), reduce, "floor")


@fx_leaf
def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """sqrt((out + the squared deviations from the mean) / n), as in torch_scatter.

    n is the segment's size, less one if `unbiased`, and at least 1.
    """
    layout = by_index(src, index, dim, out, dim_size)
    squares = squared_deviations(xp, layout.graph, layout.floats("scatter_std"))
    total = to_targets(xp, layout.graph, squares)
    if out is not None:
        total = total + layout.previous()
    count = (layout.counts(total.ndim) - (1 if unbiased else 0)).clamp(min=1).to(total.dtype)
    return layout.written(layout.segments(safe_sqrt(xp, total / count)))


@fx_leaf
def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """max + log(sum of exp(src - max) + eps) for each segment, with `out` as one more term.

    A segment that is empty or holds only -inf gives -inf, or stays as in `out`.
    """
    layout = by_index(src, index, dim, out, dim_size)
    _, shift, total = centred(layout, "scatter_logsumexp")
    result = safe_log(total, eps) + shift
    if out is None:
        result = torch.where(total == 0, -math.inf, result)
    else:
        start = layout.previous()
        result = torch.where(total == 0, start, torch.logaddexp(start, result))
    return layout.written(layout.segments(result))


@fx_leaf
def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax along `dim` among the elements that have the same index."""
    layout = by_index(src, index, dim, None, dim_size)
    scores = layout.floats("scatter_softmax")
    return layout.written(layout.elements(softmax_edges(xp, layout.graph, "src", scores)))


@fx_leaf
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Each element less its segment's `scatter_logsumexp`."""
    layout = by_index(src, index, dim, None, dim_size)
    scores, _, total = centred(layout, "scatter_log_softmax")
    result = scores - to_edges(xp, layout.graph, safe_log(total, eps))
    return layout.written(layout.elements(fill_padding(xp, layout.graph, result, 0)))


@fx_leaf
def segment_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along axis `index.dim() - 1`, by "sum" (or "add"), "mean", "min" or "max".

    Unlike torch_scatter's, the index may be unsorted. A mean of integers rounds towards zero.
    """
    reduce = reduction_named(reduce, known=_OF_SEGMENTS)
    return reduced(by_last_axis(src, index, out, dim_size), reduce)


@fx_leaf
def gather_coo(src: Tensor, index: Tensor, out: Out = None) -> Tensor:
    """The slices of `src` at `index`, along axis `index.dim() - 1`."""
    return gathered(layouts.by_gather_index(src, index, out))


@fx_leaf
def segment_csr(src: Tensor, indptr: Tensor, out: Out = None, reduce: str = "sum") -> Tensor:
    """Reduces each run `indptr[..., i] : indptr[..., i + 1]` along axis `indptr.dim() - 1`.

    The other axes of `indptr` are broadcast to the leading ones of `src`. `reduce` is "sum" (or
    "add"), "mean", "min" or "max". As in torch_scatter, `out` is overwritten, and a mean of
    integers rounds towards zero.
    """
    return reduced(by_offsets(src, indptr, out), reduction_named(reduce, known=_OF_SEGMENTS))


@fx_leaf
def gather_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Each slice of `src` along axis `indptr.dim() - 1`, repeated over its run."""
    return gathered(layouts.by_gather_offsets(src, indptr, out))


def _named(
    name: str, layout: Callable[P, Layout], finish: Callable[[Layout, str], R]
) -> Callable[P, R]:
    """The function that has its reduction in its name, and takes the arguments of `layout`."""
    reduce = name.split("_")[1]

    def function(*args: P.args, **kwargs: P.kwargs) -> R:
        return finish(layout(*args, **kwargs), reduce)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f'`{name.replace(f"_{reduce}", "")}` with reduce="{reduce}".'
    if finish is extremum:
        function.__doc__ += " It also returns each position, or `src.size(dim)` if no element wins."
    returned = inspect.signature(finish).return_annotation
    vars(function)["__signature__"] = inspect.signature(layout).replace(return_annotation=returned)
    return fx_leaf(function)


scatter_add = scatter_sum = _named("scatter_sum", by_index, reduced)
scatter_mul = _named("scatter_mul", by_index, reduced)
scatter_mean = _named("scatter_mean", by_index, functools.partial(reduced, rounding="floor"))
scatter_min = _named("scatter_min", by_index, extremum)
scatter_max = _named("scatter_max", by_index, extremum)

segment_add_coo = segment_sum_coo = _named("segment_sum_coo", by_last_axis, reduced)
segment_mean_coo = _named("segment_mean_coo", by_last_axis, reduced)
segment_min_coo = _named("segment_min_coo", by_last_axis, extremum)
segment_max_coo = _named("segment_max_coo", by_last_axis, extremum)

segment_add_csr = segment_sum_csr = _named("segment_sum_csr", by_offsets, reduced)
segment_mean_csr = _named("segment_mean_csr", by_offsets, reduced)
segment_min_csr = _named("segment_min_csr", by_offsets, extremum)
segment_max_csr = _named("segment_max_csr", by_offsets, extremum)
publish(__name__)
