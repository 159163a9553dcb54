"""The rules for the operations that mix the rows of an axis, and so must leave its padding out."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xgnn.porting.running.elementwise import ensure_narrow
from xgnn.porting.running.padded import Padded, fitted, resized
from xgnn.porting.running.state import Site

Dims = int | Sequence[int] | None


def _extreme(dtype: Any, is_largest: bool) -> Any:
    if dtype == np.bool_:
        return is_largest
    if jnp.issubdtype(dtype, jnp.floating):
        return math.inf if is_largest else -math.inf
    return np.iinfo(dtype).max if is_largest else np.iinfo(dtype).min


def _widened(at: Site, x: Array) -> Array:
    """`x` in the dtype of the result, or in float32 if the result has 16 bits."""
    is_half = jnp.issubdtype(at.dtype, jnp.floating) and at.dtype.itemsize < 4
    return x.astype("float32" if is_half else at.dtype)


def _accumulation(function: Callable[..., Array], neutral: int) -> Callable[..., Array]:
    def rule(at: Site, x: Padded, dim: Dims = None, keepdim: bool = False) -> Array:
        values, axes = x.filled(x.dims(dim), neutral), x.dims(dim)
        if values.dtype != bool:
            ensure_narrow(at, lambda: function(values.astype("float32"), axes, keepdims=keepdim))
        return function(_widened(at, values), axes, keepdims=keepdim)

    return rule


def mean(at: Site, x: Padded, dim: Dims = None, keepdim: bool = False) -> Array:
    total = jnp.sum(_widened(at, x.filled(x.dims(dim), 0)), x.dims(dim), keepdims=keepdim)
    return total / math.prod([x.axes[axis].count * 1.0 for axis in x.dims(dim)])


def _extremum(function: Callable[..., Array], is_largest: bool) -> Callable[..., Array]:
    def rule(at: Site, x: Padded, dim: Dims = None, keepdim: bool = False) -> Array:
        values = x.filled(x.dims(dim), _extreme(x.array.dtype, not is_largest))
        for axis in x.dims(dim):
            at.ensure(x.axes[axis].count > 0, f"{at.step.op} has no value to choose from")
        return function(values, x.dims(dim), keepdims=keepdim)

    return rule


def _arg(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, axes, keepdims: function(x, *axes, keepdims=keepdims)


def _truth(function: Callable[..., Array], neutral: bool) -> Callable[..., Array]:
    def rule(at: Site, x: Padded, dim: Dims = None, keepdim: bool = False) -> Array:
        axes = () if dim == [] else x.dims(dim)
        return function(x.filled(axes, neutral), axes, keepdims=keepdim)

    return rule


def _running(function: Callable[..., Array]) -> Callable[..., Array]:
    def rule(at: Site, x: Padded, dim: int) -> Array:
        if not x.ndim:
            return x.array
        if x.array.dtype != bool:
            ensure_narrow(at, lambda: function(x.array.astype("float32"), dim))
        values = x.filled(x.dims(dim), function is jnp.cumprod)
        return function(_widened(at, values), dim)

    return rule


def _normalised(function: Callable[..., Array]) -> Callable[..., Array]:
    def rule(at: Site, x: Padded, dim: int) -> Array:
        out = function(_widened(at, x.filled(x.dims(dim), -math.inf)), x.dims(dim))
        return Padded(out, x.axes).settled(x.dims(dim))

    return rule


def _safe_softmax(x: Array, axes: tuple[int, ...]) -> Array:
    """Zeros for a row whose scores are all -inf."""
    is_hopeless = jnp.all(x == -math.inf, axes, keepdims=True)
    return jnp.where(is_hopeless, 0, jax.nn.softmax(jnp.where(is_hopeless, 0, x), axes))


def logsumexp(at: Site, x: Padded, dim: Dims, keepdim: bool) -> Array:
    values = Padded(_widened(at, x.array), x.axes).filled(x.dims(dim), -math.inf)
    return jax.nn.logsumexp(values, x.dims(dim), keepdims=keepdim)


def argsort(at: Site, x: Padded, dim: int, descending: bool) -> Array:
    """A stable sort's order, with NaN as the largest value."""
    keys = [lax.stop_gradient(x.array)]
    if descending and jnp.issubdtype(x.array.dtype, jnp.floating):
        keys = [~jnp.isnan(keys[0]), -keys[0]]
    elif descending:
        keys = [~keys[0]]
    if not x.axes[dim].is_full:
        keys.insert(0, jnp.broadcast_to(~x.real(dim), at.shape))
    order = lax.sort([*keys, lax.broadcasted_iota(at.dtype, at.shape, dim)], dim, True, len(keys))
    return Padded(order[-1], x.axes).settled([dim])


def searchsorted(at: Site, boundaries: Padded, x: Padded, right: bool) -> Array:
    common = jnp.promote_types(boundaries.array.dtype, x.array.dtype)
    ordered = boundaries.filled([0], _extreme(boundaries.array.dtype, True)).astype(common)
    found = jnp.searchsorted(ordered, x.array.astype(common), "right" if right else "left")
    return jnp.minimum(found, boundaries.axes[0].count)


def matmul(at: Site, x: Padded, other: Padded) -> Array:
    """The product of two matrices, or of two stacks of matrices."""
    left = fitted(x.filled([x.ndim - 1], 0), at.axes[:-1])
    right = resized(fitted(other.array, at.axes[:-2]), x.ndim - 2, left.shape[-1])
    ensure_narrow(at, lambda: left.astype("float32") @ right.astype("float32"))
    return left @ right


def convolution(
    at: Site,
    x: Padded,
    weight: Padded,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Array:
    """Zeros in the padding of a spatial axis are what the convolution pads with."""
    values, sides = x.filled(range(2, x.ndim), 0), [(n, n) for n in padding]
    out = lax.conv_general_dilated(
        values, weight.array, stride, sides, None, dilation, None, groups
    )
    return at.settled(out, *range(2, x.ndim))


RULES: dict[str, Callable[..., Any]] = {
    "sum": _accumulation(jnp.sum, 0),
    "prod": _accumulation(jnp.prod, 1),
    "mean": mean,
    "amax": _extremum(jnp.max, True),
    "amin": _extremum(jnp.min, False),
    "argmax": _extremum(_arg(jnp.argmax), True),
    "argmin": _extremum(_arg(jnp.argmin), False),
    "any": _truth(jnp.any, False),
    "all": _truth(jnp.all, True),
    "cumsum": _running(jnp.cumsum),
    "cumprod": _running(jnp.cumprod),
    "_softmax": _normalised(jax.nn.softmax),
    "_safe_softmax": _normalised(_safe_softmax),
    "_log_softmax": _normalised(jax.nn.log_softmax),
    "logsumexp": logsumexp,
    "argsort": argsort,
    "searchsorted": searchsorted,
    "matmul": matmul,
    "convolution": convolution,
}
