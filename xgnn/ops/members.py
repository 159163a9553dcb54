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
    """A `batch` for rows that an aggregation made, where each row counts as a graph of its own.

    An empty group may be padding, so statistics across the rows leave it out. It may also be a real
    node without edges, so its row is still computed like any other.

    Attributes:
        index: The number of each row, `[groups]`.
        filled: Booleans `[groups]` that are true for the groups that have a member.
    """

    index: Array
    filled: Array


Batch: TypeAlias = Array | Shard | GroupResults | None
"""Each row's graph or -1; None for one graph; or a `Shard`, for one graph on several devices."""


class Members:
    """The graph that each row belongs to, for statistics that leave out padding.

    Norms use it to take sums and means over each graph, or over the whole batch.

    Args:
        x: The rows, `[rows, ...]`.
        batch: The graph of each row, as integers `[rows]` with -1 for padding. None means one
            graph. A `Shard` means one graph whose other rows are on other devices, which must all
            make the same calls.
        batch_size: The number of graphs. `jax.jit` requires it for statistics of each graph.
        argument: What error messages call `batch_size`.

    Attributes:
        index: The graph of each row, or -1, as an array. It is None if `batch` is None.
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
        """Returns the rows grouped by graph, for `aggregate`, `gather_dst` and `edge_softmax`."""
        if self._graphs is None:
            xp, _ = namespace(x=self._x)
            self._graphs = members(xp, self._x, self.index, self._size, self._argument)
        return self._graphs

    def _everywhere(self, x: Array) -> Array:
        return x if self._shard is None else self._shard.total(x)

    def _is_like_x(self, values: Array, rows: Size) -> bool:
        return is_usual(values) and values.dtype == self._x.dtype and values.shape[:1] == (rows,)

    def masked(self, x: Array) -> Array:
        """Returns `x` with zeros in the padded rows."""
        if self.index is None or self._few is not None:
            return x
        return namespace(x=x)[0].where(lift(self.index, x.ndim) < 0, 0, x)

    def count(self) -> Array:
        """Returns the number of real rows in all graphs together."""
        xp, x = namespace(x=self._x)[0], self._x
        real = xp.full(x, (x.shape[0],), True, "bool") if self.index is None else self.index >= 0
        return self._everywhere((real if self._counted is None else self._counted).sum())

    def total(self, x: Array) -> Array:
        """Sums `x` over all rows. Its padded rows must hold zeros, as after `masked`."""
        if self._counted is not None:
            x = namespace(x=x)[0].where(lift(self._counted, x.ndim), x, 0)
        return self._everywhere(x.sum(0))

    def sizes(self) -> Array:
        """Returns the number of rows in each graph, `[graphs]`."""
        return self._everywhere(in_degree(self.graphs()))

    def mean(self, x: Array) -> Array:
        """Returns the mean of `x` over each graph, `[graphs, ...]`. An empty graph gets 0."""
        if self._few is not None and self._is_like_x(x, self._x.shape[0]):
            return self._few.reduced(x, "mean")
        if self._shard is None:
            return aggregate(self.graphs(), x, "mean")
        sizes = namespace(x=x)[0].cast(self.sizes(), x.dtype)
        return self._everywhere(aggregate(self.graphs(), x)) / lift(sizes + (sizes == 0), x.ndim)

    def spread(self, values: Array) -> Array:
        """Gives each row the values of its graph, from `[graphs, ...]` to `[rows, ...]`."""
        if self._few is not None and self._is_like_x(values, self._few.size):
            return namespace(x=values)[0].take(values, self._few.of_row)
        return gather_dst(self.graphs(), values)
