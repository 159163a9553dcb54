"""Gather and scatter in plain array operations, from which the portable forms are made.

Padding goes to a spare row, since JAX wraps -1 round even when it is asked to drop it.
"""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, DType, Mask, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift, widen
from xgnn.core.primitives.spoiled import BAD_INDEX, is_spoiled, void_value, voided


def within(index: Array, count: Size) -> Mask:
    return (index >= 0) & (index < count)


def rows_at(xp: Namespace, x: ArrayT, index: Array, fill: float = 0) -> ArrayT:
    """The rows of `x` at indices in range. -1 gives a row of `fill`, and `BAD_INDEX` a void one."""
    void = void_value(xp, x, BAD_INDEX)
    spare = [xp.full(x, (1, *x.shape[1:]), value, x.dtype) for value in (void, fill)]
    return xp.take(xp.concatenate([*spare, x]), index - BAD_INDEX)


def offsets_of(xp: Namespace, counts: Array) -> Array:
    """Where each of some runs of these lengths starts, and then where the last one ends."""
    return xp.cumsum(xp.concatenate([xp.full(counts, (1,), 0, counts.dtype), counts]))


def run_starts(xp: Namespace, index: Array) -> Array:
    """Whether each entry differs from the one before it, which for the first is -1."""
    return index != xp.concatenate([xp.full(index, (1,), -1, index.dtype), index])[:-1]


def compacted(xp: Namespace, keep: Array, count: Size) -> Array:
    """The first `count` positions at which `keep` holds, padded with -1."""
    rank = xp.cumsum(xp.cast(keep, "int32")) - 1
    place = xp.where(keep & (rank < count), rank, count)
    return xp.scatter(xp.arange(keep, keep.shape[0]) + 1, place, count + 1, "sum")[:-1] - 1


class Edges:
    """A graph's real edges, for gathers and scatters that skip the padded ones."""

    def __init__(self, xp: Namespace, graph: Graph, *, without_loops: bool = False) -> None:
        self.xp, self.graph = xp, graph
        self.source, self.target = graph.by_source.index, graph.by_target.index
        self.live = within(self.target, graph.num_targets)
        if self.source is not None:
            self.live = self.live & within(self.source, graph.num_sources)
        if without_loops:
            self.live = self.live & (self.source != self.target)

    def gather(self, x: Array, index: Array) -> Array:
        """Each edge's row of `x`, widened. Other edges get ones."""
        return widen(self.xp, rows_at(self.xp, x, self.xp.where(self.live, index, -1), 1))

    def product(self, src: Array | None, edge: Array | None, dst: Array | None, ndim: int) -> Array:
        """src[s(e)] * edge[e] * dst[d(e)], over the operands that are there."""
        product: Array | int = 1 if edge is None else lift(widen(self.xp, edge), ndim)
        for x, index in ((src, self.source), (dst, self.target)):
            if x is not None:
                product = product * self.gather(x, index)
        return cast(Array, product)  # with no operand it is 1, which the callers broadcast

    def scatter(self, values: Array, index: Array, count: Size, operation: str) -> Array:
        rows = self.xp.where(self.live, index, count)
        return self.xp.scatter(values, rows, count + 1, operation)[:-1]

    def result(self, values: Array, dtype: DType) -> Array:
        """A primitive's output: NaN or -1 if the graph is spoiled."""
        return voided(self.xp, is_spoiled(self.graph), self.xp.cast(values, dtype), -1)

    def masked(self, values: Array) -> Array:
        return self.xp.where(lift(self.live, values.ndim), values, 0)
