from xgnn import ops
from xgnn.layers.conv.aggregating import Aggregating
from xgnn.spec import Array, Edges, Pair, Parts, convolution


class MessagePassing(Aggregating):
    """The base of a layer x'_i = update(aggr_j message(edge from j to i), x_i).

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    A subclass writes `parts`, `message` and `update`, and may declare `aggr`, which is "sum"
    otherwise. It is called with x [nodes, ...] or a pair for sources and targets, the edges, and
    optionally edge_attr [edges, features] and size (sources, targets). The targets' batch and
    batch_size go to the norms in `edges.apply`, and keep padded nodes out of `update`'s gradients.
    """

    takes_batch = True

    def message(self, m: Parts, edges: Edges) -> Array:
        """A row for each edge, from `edges.x_j`, `edges.x_i` and `edges.attr`; by default x_j."""
        return edges.x_j

    def update(self, m: Parts, aggregated: Array, x: Array) -> Array:
        """The output, from each target's aggregate and its own features; by default the former."""
        return aggregated

    @convolution("edge_attr", "size", "batch", features="any")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        attr = edges.any_features()
        edges.attr = filled = None if attr is None else ops.with_stand_ins(attr, edges.graph)

        def message(edge_attr: Array | None) -> Array:
            """`propagate` fills the padded rows too, and needs no copy for that where it fuses."""
            edges.attr = edge_attr
            rows = self.message(m, edges)
            edges.attr = filled
            return rows

        out, own = edges.propagate(message, x=x, edge_attr=attr), x.target
        if (index := ops.Members(out, edges.batch).index) is not None:
            out = ops.with_stand_ins(out, index)
            own = own if own is None else ops.with_stand_ins(own, index)
        return self.update(m, out, own)
