"""The functions along the last axis of an index. Unlike torch_scatter's, it may be unsorted."""

from torch import Tensor

from xgnn.ops.frameworks import fx_leaf
from xgnn.torch.segments.layout import Layout, by_gather_index, by_index, last_axis
from xgnn.torch.segments.reduce import accumulate, extremum, gathered, reduced, segment_reduction


def _layout(src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None) -> Layout:
    return by_index(src, index, last_axis("index", index, src), out, dim_size)


@fx_leaf
def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """`scatter` along axis `index.dim() - 1`, by "sum" (or "add"), "mean", "min" or "max".

    Unlike torch_scatter's, the index may be unsorted.
    """
    return reduced(_layout(src, index, out, dim_size), src, out, segment_reduction(reduce))


@fx_leaf
def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`out` plus each segment's sum."""
    return accumulate(_layout(src, index, out, dim_size), src, out, "sum")


@fx_leaf
def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`out` plus each segment's sum, over the segment's size. Integers round towards zero."""
    return accumulate(_layout(src, index, out, dim_size), src, out, "mean")


@fx_leaf
def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each segment's minimum and its position, as in `scatter_min`."""
    return extremum(_layout(src, index, out, dim_size), src, out, "min")


@fx_leaf
def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each segment's maximum and its position, as in `scatter_max`."""
    return extremum(_layout(src, index, out, dim_size), src, out, "max")


@fx_leaf
def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The slices of `src` at `index`, along axis `index.dim() - 1`."""
    return gathered(by_gather_index(src, index, out), src, out)


segment_add_coo = segment_sum_coo
