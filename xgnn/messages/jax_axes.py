"""Formulas for arrays whose edges lie along any axis, as `vmap` of a function of one row makes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from xgnn.core.program import EDGE, SHARED, number
from xgnn.messages.recording import Recording
from xgnn.messages.rows import Rows, Unfusable, arranged


class Along(NamedTuple):
    """A formula whose edges lie along `axis`. `rows` has that axis moved to the front."""

    rows: Rows
    axis: int

    @property
    def ndim(self) -> int:
        return self.rows.ndim

    def in_rows(self, axes: Sequence[int]) -> list[int]:
        """The numbers that these axes of the array have in `rows`."""
        return [0 if axis == self.axis else axis + (axis < self.axis) for axis in axes]

    def without(self, rows: Rows, axes: Sequence[int]) -> "Along":
        """Wraps the result of a reduction that has removed these axes."""
        if self.axis in axes:
            raise Unfusable
        return Along(rows, self.axis - sum(axis < self.axis for axis in axes))

    def ordered(self, axes: Sequence[int]) -> Rows:
        """With the axes of a row in this order. The axis of the edges may be listed anywhere."""
        order = [0, *filter(None, self.in_rows(axes))]
        return arranged([self.rows], lambda ids: ids.transpose(order))


def row_shape(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    return (*shape[:axis], *shape[axis + 1 :])


def edge_axis(on: Recording, operands: Sequence[Any]) -> int:
    """The axis of the edges: that of the first formula, or else the first axis of their length.

    If that length is a coincidence the result is still right, since no rule mixes rows.
    """
    found = [x.axis for x in operands if isinstance(x, Along)]
    shapes = [np.shape(x) for x in operands if not isinstance(x, Along)]
    found += [shape.index(on.graph.num_edges) for shape in shapes if on.graph.num_edges in shape]
    if not found:
        raise Unfusable
    return found[0]


def along(on: Recording, x: Any, axis: int, ndim: int) -> Along:
    """A formula, a number or an array, as it broadcasts against edges that lie along this axis."""
    if isinstance(x, Along):
        if (x.axis, x.ndim) != (axis, ndim):
            raise Unfusable
        return x
    if isinstance(x, float):
        return Along(Rows(number(x, 1), (1,) * (ndim - 1), "float32"), axis)
    x = x if hasattr(x, "astype") else jnp.asarray(x)
    shape = x.shape or (1,) * ndim
    if len(shape) != ndim or shape[axis] not in (1, on.graph.num_edges):
        raise Unfusable
    if shape[axis] == 1:
        return Along(on.loaded(SHARED, x, row_shape(shape, axis)), axis)
    first = jnp.moveaxis(x, axis, 0) if axis else x
    return Along(on.loaded(EDGE, first, row_shape(shape, axis)), axis)


def of_edges(on: Recording, x: Any, axis: int | None = None) -> Along:
    """An operand that has a row for each edge."""
    axis = edge_axis(on, [x]) if axis is None else axis
    if not isinstance(x, Along) and not on.has_edge_rows(np.shape(x)[axis:]):
        raise Unfusable
    return along(on, x, axis, x.ndim)


def moved(parts: Sequence[Along], axis: int, function: Callable[..., Any]) -> Along:
    """Applies a NumPy function that only moves values, and leaves the edges along this axis."""

    def on_rows(*ids: Any) -> Any:
        placed = [np.moveaxis(x, 0, part.axis) for x, part in zip(ids, parts, strict=True)]
        return np.moveaxis(function(*placed), axis, 0)

    return Along(arranged([part.rows for part in parts], on_rows), axis)
