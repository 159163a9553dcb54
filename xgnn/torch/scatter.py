"""The functions of torch_scatter, with the same arguments, on xgnn's kernels.

A segment is the set of elements of `src` that have the same index, or that lie between two
neighbouring offsets. The manual's page on replacing torch_scatter lists every difference.

```python
import torch
from xgnn.torch.scatter import scatter, scatter_max  # was torch_scatter

src, index = torch.tensor([2.0, 0, 1, 4]), torch.tensor([0, 0, 2, 2])
assert scatter(src, index, reduce="mean").tolist() == [1, 0, 2.5]

best, position = scatter_max(src, index)
assert position.tolist() == [0, 4, 3]  # len(src) for the empty segment
```
"""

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
_NOUNS = {"sum": "sum", "mul": "product", "mean": "mean", "min": "minimum", "max": "maximum"}


@fx_leaf
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` that have the same index, along the axis `dim`.

    The result has the shape of `src`, except that its length along `dim` is the number of segments.
    An empty segment gives 0, or 1 in a product.

    Args:
        src: The values to reduce.
        index: The segment of each element, or -1 to leave the element out. An index with one axis
            lies along `dim`. An index with several axes matches the leading axes of `src`. Either
            is broadcast to the shape of `src`.
        dim: The axis to reduce.
        out: A tensor that receives the result and is returned. Its values take part in the
            reduction.
        dim_size: The number of segments. By default it is the largest index plus one. It is ignored
            if `out` is given.
        reduce: `"sum"` (or `"add"`), `"mul"`, `"mean"`, `"min"` or `"max"`. A mean of integers
            rounds down.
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
    r"""The standard deviation of each segment.

    $$
    \sqrt{\frac{1}{n} \sum_j (\text{src}_j - \text{mean})^2}
    $$

    With `unbiased`, $n$ is the size of the segment minus one, and otherwise it is the size. It is
    never less than 1.

    The other arguments are those of `scatter`. The values of `out`, if it is given, are added to
    the sum of squares.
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
    r"""The logarithm of the sum of the exponentials in each segment.

    $$
    m + \log\left(\sum_j \exp(\text{src}_j - m) + \text{eps}\right)
    $$

    where $m$ is the segment's maximum. The other arguments are those of `scatter`. The values of
    `out`, if it is given, count as one more element of each segment. A segment that is empty, or
    holds only `-inf`, gives `-inf` or keeps its value in `out`.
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
    """The softmax among the elements that have the same index, along the axis `dim`.

    The arguments are those of `scatter`. The result has the shape of `src`, with 0 where the index
    is -1.
    """
    layout = by_index(src, index, dim, None, dim_size)
    scores = layout.floats("scatter_softmax")
    return layout.written(layout.elements(softmax_edges(xp, layout.graph, "src", scores)))


@fx_leaf
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`: each element minus its segment's `scatter_logsumexp`.

    The result has the shape of `src`, with 0 where the index is -1.
    """
    layout = by_index(src, index, dim, None, dim_size)
    scores, _, total = centred(layout, "scatter_log_softmax")
    result = scores - to_edges(xp, layout.graph, safe_log(total, eps))
    return layout.written(layout.elements(fill_padding(xp, layout.graph, result, 0)))


@fx_leaf
def segment_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the elements of `src` that have the same index, along the last axis of `index`.

    It is `scatter` with `dim=index.dim() - 1`. Unlike in torch_scatter, the index need not be
    sorted.

    Args:
        src: The values to reduce.
        index: The segment of each element. It is broadcast to the leading axes of `src`.
        out: A tensor that receives the result and is returned. Its values take part in the
            reduction.
        dim_size: The number of segments. By default it is the largest index plus one.
        reduce: `"sum"` (or `"add"`), `"mean"`, `"min"` or `"max"`. A mean of integers rounds
            towards zero.
    """
    reduce = reduction_named(reduce, known=_OF_SEGMENTS)
    return reduced(by_last_axis(src, index, out, dim_size), reduce)


@fx_leaf
def gather_coo(src: Tensor, index: Tensor, out: Out = None) -> Tensor:
    """Gives each element the value of its segment: the reverse direction of `segment_coo`.

    Args:
        src: The values of the segments, along the axis `index.dim() - 1`.
        index: The segment of each element of the result. -1 gives 0, or keeps the value in `out`.
        out: A tensor that receives the result and is returned.
    """
    return gathered(layouts.by_gather_index(src, index, out))


@fx_leaf
def segment_csr(src: Tensor, indptr: Tensor, out: Out = None, reduce: str = "sum") -> Tensor:
    """Reduces each run of elements between two neighbouring offsets.

    Segment `i` holds the elements from `indptr[..., i]` up to `indptr[..., i + 1]`, along the axis
    `indptr.dim() - 1` of `src`.

    Args:
        src: The values to reduce.
        indptr: The offsets, in rising order along the last axis. Its other axes are broadcast to
            the leading axes of `src`.
        out: A tensor that is overwritten with the result and returned.
        reduce: `"sum"` (or `"add"`), `"mean"`, `"min"` or `"max"`. A mean of integers rounds
            towards zero.
    """
    return reduced(by_offsets(src, indptr, out), reduction_named(reduce, known=_OF_SEGMENTS))


@fx_leaf
def gather_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Repeats each segment's value over its run: the reverse direction of `segment_csr`.

    Args:
        src: The values of the segments, along the axis `indptr.dim() - 1`.
        indptr: The offsets of the runs, as in `segment_csr`.
        out: A tensor that receives the result and is returned. Without one, the result is as long
            as the largest offset.
    """
    return gathered(layouts.by_gather_offsets(src, indptr, out))


def _named(
    name: str, layout: Callable[P, Layout], finish: Callable[[Layout, str], R]
) -> Callable[P, R]:
    """Makes a function such as `scatter_max`, which takes the arguments of `layout`."""
    reduce = name.split("_")[1]

    def function(*args: P.args, **kwargs: P.kwargs) -> R:
        return finish(layout(*args, **kwargs), reduce)

    function.__name__ = function.__qualname__ = name
    general, noun = name.replace(f"_{reduce}", ""), _NOUNS[reduce]
    function.__doc__ = f'The {noun} of each segment: `{general}` with `reduce="{reduce}"`.'
    if finish is extremum:
        function.__doc__ += (
            "\n\nIt returns the values, and their positions along the reduced axis. Where no "
            "element wins, as in an empty segment, the position is the length of that axis."
        )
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
