"""What a bad index does where nothing can raise: under `jax.jit` on a GPU, in a CUDA graph, and in
a portable export.

The groupings built from it are *spoiled*: every offset is -1, and every `index` is `BAD_INDEX`. The
primitives over a spoiled graph give NaN. An operator's resulting indices are `BAD_INDEX` too, and
not padding, so that a graph built from them is spoiled in turn.
"""

import math

from xgnn.core.arrays import Array, OptionalT
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS, Namespace

BAD_INDEX = -2  # kBadIndex in xgnn/kernels/grouping.h


def is_spoiled(graph: Graph) -> Array:
    return graph.by_target.rowptr[0] < 0


def any_set(xp: Namespace, mask: Array) -> Array:
    """`mask.any()`, in a form that ONNX has for an empty mask too."""
    return xp.cast(mask, "int32").sum() > 0


def void_value(xp: Namespace, like: Array, integer: int) -> float:
    """NaN for floats, `integer` for signed integers, and otherwise 0."""
    dtype = xp.dtype_name(like)
    return math.nan if dtype in FLOATS else integer if dtype.startswith("int") else 0


def voided(xp: Namespace, when: Array | None, x: OptionalT, integer: int = BAD_INDEX) -> OptionalT:
    """`x`, or `void_value` throughout if the flag `when` is set. Either array may be None."""
    if when is None or x is None:
        return x
    if xp.dtype_name(x) in FLOATS:  # a product, so that gradients are NaN too
        return x * xp.cast(xp.where(when, math.nan, 1), x.dtype)
    return xp.where(when, xp.full(x, (), void_value(xp, x, integer), x.dtype), x)


def spoilage(xp: Namespace, *sources: Graph | Array | None) -> Array | None:
    """For `voided`: whether any of these graphs is spoiled, or any of these indices is bad.

    None if that would have raised by now, which saves the CPU a pass over each result.
    """
    found = None
    for source in sources:
        array = source.by_target.rowptr if isinstance(source, Graph) else source
        if array is None or xp.raises_at_once(array):
            continue
        flag = is_spoiled(source) if isinstance(source, Graph) else any_set(xp, array == BAD_INDEX)
        found = flag if found is None else found | flag
    return found
