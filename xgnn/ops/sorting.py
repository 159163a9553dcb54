"""The order of a dense array along one axis."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_count
from xgnn.core.primitives.spoiled import any_set, voided
from xgnn.ops.arrays import one
from xgnn.ops.checks import as_axis
from xgnn.ops.frameworks import converted, framework_of, fx_leaf, namespace


def _as_signed(xp: Namespace, x: Array) -> Array:
    """Signed integers in the same order. A cast wraps the upper half of an unsigned type round."""
    signed = xp.cast(x, xp.default_int())
    if xp.dtype_name(x).startswith("uint") and x.dtype.itemsize == signed.dtype.itemsize:
        return signed ^ -(1 << (8 * x.dtype.itemsize - 1))
    return signed


@fx_leaf
def argsort(x: ArrayT, axis: int = -1, descending: bool = False) -> ArrayT:
    """Returns the positions that sort `x` along `axis`.

    Equal values keep their order, and NaN comes last, even with `descending`.
    """
    xp, x = one(x)
    axis, last = as_axis("x", x, axis, "axis"), x.ndim - 1
    keys: Array = xp.moveaxis(xp.stop_gradient(x), axis, last)
    if descending:  # -1 - k reverses the integers without an overflow
        keys = -keys if "float" in xp.dtype_name(x) else -1 - _as_signed(xp, keys)
    return cast(ArrayT, xp.moveaxis(xp.stable_argsort(keys), last, axis))


@fx_leaf
def take_along_axis(x: ArrayT, indices: Array, axis: int = -1) -> ArrayT:
    """Picks the values of `x` at the given positions along one axis.

    Args:
        x: The values.
        indices: Positions from 0 to below the length of the axis, as from
            [`argsort`][xgnn.ops.argsort]. Along every other axis it has the shape of `x`.
        axis: The axis to pick along.
    """
    xp, like = namespace(x=x, indices=indices)
    x, indices = converted(xp, "x", x, like), converted(xp, "indices", indices, like)
    axis, ours, theirs = as_axis("x", x, axis, "axis"), xp.shape(x), xp.shape(indices)
    others = [place for place in range(x.ndim) if place != axis]
    if indices.ndim != x.ndim or any(xp.differ(ours[place], theirs[place]) for place in others):
        raise ValueError(
            f"indices has shape {list(theirs)}; expected x's {list(ours)}, but for axis {axis}"
        )
    if framework_of(x) != "jax":  # torch checks the positions itself
        return xp.take_along_axis(x, indices, axis)
    is_outside = (indices < 0) | (indices >= ours[axis])
    if xp.raises_at_once(is_outside) and is_outside.any():
        found = int(indices[is_outside][0])
        raise IndexError(f"indices has {found}, which is outside [0, {ours[axis]})")
    return voided(xp, any_set(xp, is_outside), xp.take_along_axis(x, indices, axis))


@fx_leaf
def top_k(x: ArrayT, k: int) -> tuple[ArrayT, ArrayT]:
    """Returns the `k` largest values along the last axis, largest first, and their positions.

    The other values are not sorted. Among equal values, torch and JAX may choose differently.
    """
    xp, x = one(x)
    check_count("k", k)
    if type(length := xp.shape(x)[as_axis("x", x, -1)]) is int and k > length:
        raise ValueError(f"k is {k}, but there are only {length} values to choose from")
    return xp.top_k(x, k)
