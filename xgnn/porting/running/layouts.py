"""The rules for the operations that make arrays, or move their values."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from xgnn import ops
from xgnn.core.namespace import lift
from xgnn.porting.running.padded import Extent, Padded, broadcasting, fitted, resized, taken
from xgnn.porting.running.state import Site


def full(at: Site, fill_value: Any) -> Array:
    return jnp.full(at.shape, fill_value, at.dtype)


def arange(at: Site, start: Any, step: Any) -> Any:
    (extent,) = at.axes
    return start + step * (jnp.arange(extent.capacity) if extent.is_full else extent.places())


def expand(at: Site, x: Padded) -> Array:
    return jnp.broadcast_to(broadcasting(x, at.axes), at.shape)


def permute(at: Site, x: Padded, dims: Sequence[int]) -> Array:
    return jnp.transpose(x.array, dims)


def _is_same(a: Extent, b: Extent) -> bool:
    return a is b or (a.is_full and b.is_full and a.count == b.count)


def _shared(first: Sequence[Extent], second: Sequence[Extent]) -> int:
    """The number of leading axes that the two have in common."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, pair in pairs if not _is_same(*pair)), min(len(first), len(second)))


def _size(axes: Sequence[Extent]) -> int:
    return math.prod(extent.capacity for extent in axes)


def _origins(old: Sequence[Extent], new: Sequence[Extent]) -> Array:
    """For each place among the new axes, the place of its value among the old ones."""
    number: Any = jnp.zeros((), int)
    for extent in new:
        number = number[..., None] * extent.count + extent.places()
    place = jnp.zeros_like(number)
    for i in reversed(range(len(old))):
        number, row = jnp.divmod(number, jnp.maximum(old[i].count, 1))
        place += row * _size(old[i + 1 :])
    return place.reshape(-1)


def view(at: Site, x: Padded) -> Array:
    """Axes that are merged or split keep their values in order, without the padding between."""
    old, new = ([n for n in axes if not n.is_full or n.count != 1] for axes in (x.axes, at.axes))
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    before, after = _size(old[:start]), _size(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    is_in_order = all(extent.is_full for extent in (*old[1:], *new[1:]))
    if is_in_order and _size(old) == _size(new):
        return x.array.reshape(at.shape)
    rows = x.array.reshape(before, _size(old), after)
    if is_in_order:
        return resized(rows, 1, _size(new)).reshape(at.shape)
    if not jnp.issubdtype(rows.dtype, jnp.floating) or not rows.size:
        return taken(rows, _origins(old, new), 1).reshape(at.shape)
    return ops.lookup(rows.swapaxes(0, 1), _origins(old, new)).swapaxes(0, 1).reshape(at.shape)


def cat(at: Site, tensors: Sequence[Padded], dim: int) -> Array:
    parts = [
        fitted(x.array, [*at.axes[:dim], x.axes[dim], *at.axes[dim + 1 :]]).astype(at.dtype)
        for x in tensors
    ]
    out, start, is_in_place = jnp.concatenate(parts, dim), 0, True
    for x, part in zip(tensors, parts, strict=True):
        if not is_in_place:
            out = lax.dynamic_update_slice_in_dim(out, part, start, dim)
        start += x.axes[dim].count
        is_in_place &= x.axes[dim].is_full
    return at.settled(out, dim)


def slice_(at: Site, x: Padded, dim: int, start: Any, step: int) -> Array:
    length = at.shape[dim]
    if type(start) is not int:
        return taken(x.array, start + step * at.axes[dim].places(), dim)
    start = min(start, x.array.shape[dim])
    stop = min(start + step * length, x.array.shape[dim])
    return at.settled(lax.slice_in_dim(x.array, start, stop, step, dim), dim)


def slice_scatter(at: Site, x: Padded, src: Padded, dim: int, start: Any, step: int) -> Array:
    own = fitted(src.array, [*at.axes[:dim], src.axes[dim], *at.axes[dim + 1 :]]).astype(at.dtype)
    if type(start) is int and src.axes[dim].is_full and x.axes[dim].is_full:
        key = slice(start, start + step * own.shape[dim], step)
        return x.array.at[(*[slice(None)] * dim, key)].set(own)
    row, rest = jnp.divmod(x.axes[dim].places() - start, step)
    is_set = (row >= 0) & (rest == 0) & (row < src.axes[dim].count)
    return jnp.where(lift(is_set, x.ndim - dim), taken(own, row, dim), x.array)


def flip(at: Site, x: Padded, dims: Sequence[int]) -> Array:
    def flipped(array: Array, axis: int) -> Array:
        if (extent := x.axes[axis]).is_full:
            return jnp.flip(array, axis)
        return taken(array, extent.count - 1 - extent.places(), axis)

    return functools.reduce(flipped, x.dims(dims) if dims else (), x.array)


RULES: dict[str, Callable[..., Any]] = {
    "full": full,
    "arange": arange,
    "expand": expand,
    "permute": permute,
    "view": view,
    "cat": cat,
    "slice": slice_,
    "slice_scatter": slice_scatter,
    "flip": flip,
}
