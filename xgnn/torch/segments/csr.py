"""The functions over offsets. As in torch_scatter, they overwrite `out`."""

from torch import Tensor

from xgnn.ops.frameworks import fx_leaf
from xgnn.torch.segments.layout import by_offsets
from xgnn.torch.segments.reduce import extremum, gathered, reduced, segment_reduction, written


@fx_leaf
def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces each run `indptr[..., i] : indptr[..., i + 1]` along axis `indptr.dim() - 1`.

    The other axes of `indptr` are broadcast to the leading ones of `src`. `reduce` is "sum" (or
    "add"), "mean", "min" or "max". As in torch_scatter, `out` is overwritten.
    """
    return written(
        reduced(by_offsets(src, indptr, out), src, None, segment_reduction(reduce)), src, out
    )


@fx_leaf
def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each run's sum."""
    return segment_csr(src, indptr, out, "sum")


@fx_leaf
def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each run's mean. Integers round towards zero."""
    return segment_csr(src, indptr, out, "mean")


@fx_leaf
def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each run's minimum and its position, which is `src.size(dim)` for an empty run."""
    best, position = extremum(by_offsets(src, indptr, out), src, None, "min")
    return written(best, src, out), position


@fx_leaf
def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each run's maximum and its position, which is `src.size(dim)` for an empty run."""
    best, position = extremum(by_offsets(src, indptr, out), src, None, "max")
    return written(best, src, out), position


@fx_leaf
def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each slice of `src` along axis `indptr.dim() - 1`, repeated over its run."""
    return gathered(by_offsets(src, indptr, out, gather=True), src, out)


segment_add_csr = segment_sum_csr
