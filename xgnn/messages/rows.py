"""A value with a row for each edge that has not been computed, and what can be done to its axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.namespace import FLOATS
from xgnn.core.program import Precision, Run, Term, number
from xgnn.messages import mixing

MOST_RUNS = 128  # in one step; a transpose of wide axes has more, and is slow in the kernel
MOST_PRODUCTS = 8  # of one matrix with the vectors of one edge


class Unfusable(Exception):
    """An operation that a program cannot hold, which therefore runs on real arrays."""


@dataclass(eq=False)
class Held:
    """An array that a formula will read. A copy takes its place if something writes to it first."""

    array: Array


class Input(NamedTuple):
    """The `array` of a recorded term, which a sweep reshapes to a matrix of this width."""

    held: Held
    is_transposed: bool = False


@dataclass(frozen=True, eq=False)
class Rows:
    """A formula for an array with a row for each edge. Axis 0 runs over the edges."""

    term: Term
    shape: tuple[int, ...]  # of one row
    dtype: str

    def __post_init__(self) -> None:
        if self.dtype not in (*FLOATS, "bool") or not self.term.width:
            raise Unfusable

    @property
    def ndim(self) -> int:
        return len(self.shape) + 1

    def like(self, term: Term, dtype: str | None = None) -> "Rows":
        return Rows(term, self.shape, dtype or self.dtype)

    def axis(self, axis: int) -> int:
        """The position in `shape` of an axis of the whole array."""
        if not -self.ndim <= axis < self.ndim or axis % self.ndim == 0:
            raise Unfusable
        return axis % self.ndim - 1

    def reshaped(self, shape: Sequence[int]) -> "Rows":
        if math.prod(shape) != self.term.width:
            raise Unfusable
        return Rows(self.term, tuple(shape), self.dtype)

    def broadcast(self, shape: Sequence[int]) -> "Rows":
        """Broadcasts each row to this shape, which has as many axes as a row."""
        if (shape := tuple(shape)) == self.shape:
            return self
        if self.term.op == "number":
            return Rows(number(float(self.term.detail), math.prod(shape)), shape, self.dtype)
        kept = max([i + 1 for i, length in enumerate(self.shape) if length != 1], default=0)
        inner = (*self.shape[:kept], *shape[kept:])
        wider = Rows(mixing.spread(self.term, math.prod(inner)), inner, self.dtype)
        return arranged([wider], lambda x: np.broadcast_to(x, (1, *shape)))

    def reduced(self, op: str, axes: Sequence[int], keep: bool) -> "Rows":
        """The "total" or the "peak" along these axes."""
        places = {self.axis(axis) for axis in axes}
        ones = tuple([1 if i in places else n for i, n in enumerate(self.shape)])
        kept = max([i + 1 for i, length in enumerate(ones) if length != 1], default=0)
        inner, width = (*self.shape[:kept], *ones[kept:]), math.prod(ones)
        term = self.term
        if math.prod(inner) != term.width:
            term = Term(op, [term], math.prod(inner))
        elif op == "peak":  # of one value, and a constant all the same
            term = Term("stop", [term], term.width)
        if term.width != width:
            picked = np.broadcast_to(np.arange(width).reshape(ones), inner).ravel()
            if op != "total" or len(runs := mixing.runs_of(picked, width + 1)) > MOST_RUNS:
                raise Unfusable
            term = mixing.transposed(runs, 0, term, width)
        shape = ones if keep else [n for i, n in enumerate(ones) if i not in places]
        return Rows(term, tuple(shape), self.dtype)

    def largest(self, axes: Sequence[int], keep: bool) -> "Rows":
        """The maximum along these axes, whose gradient equal values share."""
        peak = self.reduced("peak", axes, True)
        wins = 1 - (self.term < peak.broadcast(self.shape).term)
        # The second term is 0, or NaN for an infinity, which then has no gradient.
        change = self.term - Term("stop", [self.term], self.term.width)
        change = Term("where", [change <= 0, wins * change, number(0, wins.width)], wins.width)
        shared, ties = [self.like(x).reduced("total", axes, keep) for x in (change, wins)]
        return shared.like(peak.term + shared.term / ties.term)

    def smallest(self, axes: Sequence[int], keep: bool) -> "Rows":
        found = self.like(-self.term).largest(axes, keep)
        return found.like(-found.term)

    def times(self, matrix: Input, shape: Sequence[int], precision: Precision) -> "Rows":
        """The product along the last axis with a matrix of this shape, [inputs, outputs]."""
        inputs, outputs = shape
        if self.shape[-1:] != (inputs,) or not outputs or self.term.width > MOST_PRODUCTS * inputs:
            raise Unfusable
        parts = [
            Term("product", [mixing.columns(self.term, start, inputs)], outputs, precision, matrix)
            for start in range(0, self.term.width, inputs)
        ]
        return Rows(mixing.side_by_side(parts), (*self.shape[:-1], outputs), precision.dtype)


def arranged(parts: Sequence[Rows], function: Callable[..., Any], dtype: str = "") -> Rows:
    """Applies a NumPy function that only moves values, by running it on column numbers."""
    stride = max(x.term.width for x in parts) + 1
    ids = [(np.arange(x.term.width) + i * stride).reshape(1, *x.shape) for i, x in enumerate(parts)]
    picked = np.asarray(function(*ids))
    if picked.shape[:1] != (1,) or not picked.size:
        raise Unfusable
    runs: list[Run] = mixing.runs_of(picked.ravel(), stride)
    if len(runs) > MOST_RUNS:
        raise Unfusable
    term = mixing.mix([x.term for x in parts], runs, picked.size)
    return Rows(term, picked.shape[1:], dtype or parts[0].dtype)


def elementwise(function: Callable[..., Term], operands: Sequence[Rows], dtype: str) -> Rows:
    """A function of terms, on operands that have equally many axes and broadcast together."""
    shapes = {x.shape for x in operands}
    shape = operands[0].shape if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return Rows(function(*[x.broadcast(shape).term for x in operands]), shape, dtype)
