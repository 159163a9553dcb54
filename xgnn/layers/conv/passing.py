"""The bases of the layers that have an `aggr` option."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.layers.inputs import dense, edge_weights, edges_and_features, per_edge
from xgnn.layers.multi import aggregation
from xgnn.ops.batches import checked_batch
from xgnn.ops.build import as_pair
from xgnn.ops.padding import with_stand_ins
from xgnn.ops.reductions import weighted
from xgnn.spec import Layer
from xgnn.spec.modules import spec_of

_KERNELS = ("sum", "add", "mean", "max", "min", "mul", "var")


class Aggregating(Layer):
    """Its `aggr` is a name, a list or an aggregation, with options in `aggr_kwargs`.

    Each subclass declares `aggr` itself, since its place among the arguments differs.
    """

    _: KW_ONLY
    aggr_kwargs: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        self.all_parts()

    def aggregator(self) -> Any:
        return aggregation(getattr(self, "aggr", "sum"), self.aggr_kwargs)

    def reduction(self) -> str | None:
        """The `reduce` of an operator that does all the aggregation, if one does."""
        aggr = getattr(self, "aggr", "sum")
        if isinstance(aggr, str) and aggr in _KERNELS and not self.aggr_kwargs:
            return "sum" if aggr == "add" else aggr
        return None

    def all_parts(self) -> Mapping[str, Any]:
        return {"aggr_module": None if self.reduction() else self.aggregator(), **self.parts()}

    def aggregated_width(self, width: int) -> int:
        return width if self.reduction() else int(spec_of(self.aggregator()).out_width(width))

    def aggregate(self, m: Any, graph: Graph, messages: Array) -> Array:
        """[targets, ...] from messages [edges, ...]."""
        if reduce := self.reduction():
            return ops.aggregate(graph, messages, reduce)
        return m.aggr_module(messages, graph, dim=0)

    def propagate(self, m: Any, graph: Graph, x: Array, weight: Array = None) -> Array:
        """`aggregate` of the weighted sources, without storing them where a kernel can."""
        xp, weight = namespace(x=x)[0], edge_weights(weight)
        if reduce := self.reduction():
            return xp.cast(ops.spmm(graph, x, weight, reduce), x.dtype)
        messages = ops.gather_src(graph, x)
        if weight is not None:
            messages = weighted(xp, graph, messages, xp.cast(weight, x.dtype))
        return self.aggregate(m, graph, messages)


class Edges(NamedTuple):
    """What `MessagePassing.message` sees. Each array has a row for each edge from j to i.

    A padded edge's rows repeat those of a real edge, so its message is finite if the real ones are.
    """

    graph: Graph
    x: tuple[Array, Array]
    attr: Array
    batch: Array = None  # of the targets
    batch_size: Size = None

    @property
    def x_j(self) -> Array:
        """The sources' features, gathered each time that they are read."""
        # Not the spare value of x_i, so that an edge has a length even if all are padded.
        return with_stand_ins(ops.gather_src(self.graph, self.x[0]), self.graph.by_target.index, 1)

    @property
    def x_i(self) -> Array:
        """The same for the targets."""
        return with_stand_ins(ops.gather_dst(self.graph, self.x[1]), self.graph.by_target.index)

    def apply(self, part: Any, values: Array) -> Array:
        """`part(values)`, with padded edges left out of its gradients and its norms."""
        values = with_stand_ins(values, self.graph.by_target.index)
        if not getattr(spec_of(part), "takes_batch", False):
            return part(values)
        return per_edge(part, self.graph, values, self.batch, self.batch_size)


class MessagePassing(Aggregating):
    """The base of a layer x'_i = update(aggr_j message(edge from j to i), x_i).

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    A subclass writes `parts`, `message` and `update`, and may declare `aggr`, which is "sum"
    otherwise. It is called with x [nodes, ...] or a pair for sources and targets, the edges, and
    optionally edge_attr [edges, features] and size (sources, targets). The targets' batch and
    batch_size go to the norms in `edges.apply`, and keep padded nodes out of `update`'s gradients.
    """

    takes_batch = True

    def message(self, m: Any, edges: Edges) -> Array:
        """A row for each edge, from `edges.x_j`, `edges.x_i` and `edges.attr`; by default x_j."""
        return edges.x_j

    def update(self, m: Any, aggregated: Array, x: Array) -> Array:
        """The output, from each target's aggregate and its own features; by default the former."""
        return aggregated

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        size: Any = None,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        source, target = as_pair(x)
        x = dense(source), dense(target)
        dtype = None if source is None else x[0].dtype
        graph, edge_attr = edges_and_features(self, edge_index, x, edge_attr, -1, size, dtype)
        if edge_attr is not None:
            edge_attr = with_stand_ins(edge_attr, graph.by_target.index)
        messages = self.message(m, Edges(graph, x, edge_attr, batch, batch_size))
        rows = [self.aggregate(m, graph, messages), x[1]]
        if batch is not None:
            batch = checked_batch(namespace(x=rows[0])[0], rows[0], batch)
            rows = [None if row is None else with_stand_ins(row, batch) for row in rows]
        return self.update(m, *rows)
