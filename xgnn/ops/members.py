"""Statistics over the graphs of a batch, without its padding, and across devices."""

from dataclasses import dataclass
from typing import TypeAlias

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift
from xgnn.ops.batches import checked_batch, members
from xgnn.ops.frameworks import is_usual, namespace
from xgnn.ops.messages import aggregate, gather_dst
from xgnn.ops.reductions import in_degree
from xgnn.ops.shards import Shard
from xgnn.ops.short_sums import short_groups


@dataclass(frozen=True)
class GroupResults:
    """The `batch` of an aggregation's results: a row for each group, as a graph of its own.

    An empty group may be padding, so it is in no statistic across the rows. It may also be a node
    without edges, so its row is still computed like any other.

    Attributes:
        index: each row's own number.
        filled: whether each row's group has any member.
    """

    index: Array
    filled: Array


# Each row's graph or -1; None for one graph; or a `Shard`, for one graph on several devices.
Batch: TypeAlias = Array | Shard | GroupResults | None


class Members:
    """Which graph each row of `x` belongs to.

    Args:
        x: [rows, ...].
        batch: each row's graph, or -1 for padding. None means one graph. A `Shard` means one graph
            whose other rows are on other devices, all of which must make the same calls.
        batch_size: the number of graphs, which `jax.jit` needs for statistics of each graph.
        argument: what errors call `batch_size`.

    Attributes:
        index: each row's graph or -1, as a checked array; or None if no row can be padding.
    """

    def __init__(
        self, x: Array, batch: Batch, batch_size: Size | None = None, argument: str = "batch_size"
    ) -> None:
        self._shard = batch if isinstance(batch, Shard) else None
        self._counted: Array | None = None
        if isinstance(batch, GroupResults):
            self._counted, batch = batch.filled, batch.index
        index = batch.nodes if isinstance(batch, Shard) else batch
        xp, _ = namespace(x=x, batch=index)
        self.index = None if index is None else checked_batch(xp, x, index)
        if self._shard is not None and self.index is not None:
            self.index, batch_size = xp.where(self.index < 0, self.index, 0), 1
        self._x, self._size, self._argument = x, batch_size, argument
        self._graphs: Graph | None = None
        self._few = short_groups(x, self.index, batch_size) if self._shard is None else None

    def graphs(self) -> Graph:
        """The rows grouped by graph, for `aggregate`, `gather_dst` and `edge_softmax`."""
        if self._graphs is None:
            xp, _ = namespace(x=self._x)
            self._graphs = members(xp, self._x, self.index, self._size, self._argument)
        return self._graphs

    def _everywhere(self, x: Array) -> Array:
        return x if self._shard is None else self._shard.total(x)

    def _is_like_x(self, values: Array, rows: Size) -> bool:
        return is_usual(values) and values.dtype == self._x.dtype and values.shape[:1] == (rows,)

    def masked(self, x: Array) -> Array:
        """`x`, with zeros in the padded rows."""
        if self.index is None or self._few is not None:
            return x
        return namespace(x=x)[0].where(lift(self.index, x.ndim) < 0, 0, x)

    def count(self) -> Array:
        """The number of real rows in all graphs together."""
        xp, x = namespace(x=self._x)[0], self._x
        real = xp.full(x, (x.shape[0],), True, "bool") if self.index is None else self.index >= 0
        return self._everywhere((real if self._counted is None else self._counted).sum())

    def total(self, x: Array) -> Array:
        """The sum of all rows of `x`, whose padded ones must be `masked`."""
        if self._counted is not None:
            x = namespace(x=x)[0].where(lift(self._counted, x.ndim), x, 0)
        return self._everywhere(x.sum(0))

    def sizes(self) -> Array:
        """The number of rows in each graph."""
        return self._everywhere(in_degree(self.graphs()))

    def mean(self, x: Array) -> Array:
        """The mean of `x` over each graph, or 0: [graphs, ...]."""
        if self._few is not None and self._is_like_x(x, self._x.shape[0]):
            return self._few.reduced(x, "mean")
        if self._shard is None:
            return aggregate(self.graphs(), x, "mean")
        sizes = namespace(x=x)[0].cast(self.sizes(), x.dtype)
        return self._everywhere(aggregate(self.graphs(), x)) / lift(sizes + (sizes == 0), x.ndim)

    def spread(self, values: Array) -> Array:
        """For each row, its graph's row of `values` [graphs, ...]."""
        if self._few is not None and self._is_like_x(values, self._few.size):
            return namespace(x=values)[0].take(values, self._few.of_row)
        return gather_dst(self.graphs(), values)
