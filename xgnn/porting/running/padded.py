"""Arrays whose lengths may depend on values, in the fixed shapes that `jit` needs.

Along each axis the first `count` rows are those of torch's tensor. The rest are padding, and copy
real rows: a function that is finite on the real rows is then finite on all, so no 0 * NaN reaches a
gradient. Only an operation that mixes the rows of an axis needs to know its count.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from xgnn.core.namespace import lift

SPARE = 0.5


class Extent(NamedTuple):
    """The length of an axis. `count` is an array where it is known only when the program runs.

    Given `scattered`, those flags mark the real rows, which then need not be the first.
    """

    capacity: int
    count: Any
    scattered: jax.Array | None = None

    @property
    def is_full(self) -> bool:
        return type(self.count) is int and self.count == self.capacity

    def flags(self) -> jax.Array:
        """Which rows are real."""
        return jnp.arange(self.capacity) < self.count if self.scattered is None else self.scattered

    def last(self) -> Any:
        """The place of the last real row, or 0."""
        if self.scattered is None:
            return jnp.maximum(self.count - 1, 0)
        return jnp.max(jnp.where(self.scattered, jnp.arange(self.capacity), 0))

    def places(self) -> jax.Array:
        """Each row's number, and for padding that of the last real row."""
        return jnp.minimum(jnp.arange(self.capacity), self.last())


def full(length: int) -> Extent:
    return Extent(length, length)


@dataclass(frozen=True)
class Padded:
    array: jax.Array
    axes: tuple[Extent, ...]

    @property
    def ndim(self) -> int:
        return len(self.axes)

    def dims(self, dim: int | Sequence[int] | None) -> tuple[int, ...]:
        """torch's `dim` as axes. None and an empty list mean all; a number has none."""
        given = [dim] if isinstance(dim, int) else dim or range(self.ndim)
        return tuple(axis % self.ndim for axis in given) if self.ndim else ()

    def real(self, axis: int) -> jax.Array:
        """The flags of the real rows along that axis, shaped to broadcast against the array."""
        return lift(self.axes[axis].flags(), self.ndim - axis)

    def filled(self, axes: Iterable[int], value: object) -> jax.Array:
        """The array, with this value in the padding of those axes."""
        array = self.array
        for axis in axes:
            if not self.axes[axis].is_full:
                array = jnp.where(self.real(axis), array, jnp.asarray(value, array.dtype))
        return array

    def settled(self, axes: Iterable[int], spare: float = SPARE) -> jax.Array:
        """The array, whose padding along those axes repeats the last real row, or is `spare`."""
        array = self.array
        for axis in axes:
            if not (extent := self.axes[axis]).is_full:
                row = lax.dynamic_slice_in_dim(lax.stop_gradient(array), extent.last(), 1, axis)
                if jnp.issubdtype(array.dtype, jnp.floating):
                    row = jnp.where(extent.count > 0, row, spare)
                array = jnp.where(self.real(axis), array, row)
        return array


def resized(array: jax.Array, axis: int, length: int) -> jax.Array:
    """The array, padded or cut to this length along that axis."""
    if array.shape[axis] >= length:
        return array if array.shape[axis] == length else lax.slice_in_dim(array, 0, length, 1, axis)
    widths = [(0, length - n if i == axis else 0) for i, n in enumerate(array.shape)]
    return jnp.pad(array, widths, "edge" if array.size else "constant")


def fitted(array: jax.Array, axes: Sequence[Extent]) -> jax.Array:
    """The array, resized to the capacities of these axes. Equal counts may differ in capacity."""
    for axis, extent in enumerate(axes):
        array = resized(array, axis, extent.capacity)
    return array


def broadcasting(x: Padded, axes: Sequence[Extent]) -> jax.Array:
    """The array as it broadcasts into a result with these axes."""
    pairs = zip(x.axes, axes[len(axes) - x.ndim :], strict=True)
    return fitted(x.array, [own if own.is_full and own.count == 1 else to for own, to in pairs])


def taken(array: jax.Array, places: jax.Array, axis: int) -> jax.Array:
    """The rows at these places, which are moved into range."""
    return jnp.take(resized(array, axis, max(array.shape[axis], 1)), places, axis, mode="clip")
