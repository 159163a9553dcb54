"""The reductions over an index in any order."""

from torch import Tensor

from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.reductions import reduction_named
from xgnn.torch.segments.layout import by_index
from xgnn.torch.segments.reduce import accumulate, extremum, reduced


@fx_leaf
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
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
        reduce: "sum" (or "add"), "mul", "mean", "min" or "max".
    """
    reduce = reduction_named(reduce, known=("sum", "mul", "mean", "min", "max"))
    return reduced(by_index(src, index, dim, out, dim_size), src, out, reduce, "floor")


@fx_leaf
def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`out` plus each segment's sum, with arguments as in `scatter`."""
    return accumulate(by_index(src, index, dim, out, dim_size), src, out, "sum")


@fx_leaf
def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`out` times each segment's product."""
    return accumulate(by_index(src, index, dim, out, dim_size), src, out, "mul")


@fx_leaf
def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`out` plus each segment's sum, over the segment's size. Integers round down."""
    return accumulate(by_index(src, index, dim, out, dim_size), src, out, "mean", "floor")


@fx_leaf
def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each segment's minimum and its position, which is `src.size(dim)` if no element wins."""
    return extremum(by_index(src, index, dim, out, dim_size), src, out, "min")


@fx_leaf
def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each segment's maximum and its position, which is `src.size(dim)` if no element wins."""
    return extremum(by_index(src, index, dim, out, dim_size), src, out, "max")


scatter_add = scatter_sum
