from xgnn import ops
from xgnn.layers.conv.aggregating import Aggregating
from xgnn.spec import Array, Edges, Pair, Parts, convolution


class MessagePassing(Aggregating):
    r"""The base class of a convolution that you write as a message and an update.

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    $$
    x'_i = \operatorname{update}\left(\operatorname{aggr}_{j \to i} \operatorname{message}(x_i, x_j,
      e_{ji}), \; x_i\right)
    $$

    A subclass writes `parts`, `message` and `update`. It may declare the option `aggr`, which is
    otherwise `"sum"`.

    Call it with `x` of shape `[nodes, ...]`, the edges, and optionally `edge_attr` of shape
    `[edges, features]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keywords `batch` and `batch_size` describe the targets. They
    go to the norms that `edges.apply` runs, and keep padded nodes out of the gradients of `update`.

    Args:
        aggr_kwargs: The options of an aggregation that is given by name.
    """

    takes_batch = True

    def message(self, m: Parts, edges: Edges) -> Array:
        """Computes a row for each edge from `edges.x_j`, `edges.x_i` and `edges.attr`.

        The default returns `edges.x_j`, the features of each edge's source.
        """
        return edges.x_j

    def update(self, m: Parts, aggregated: Array, x: Array) -> Array:
        """Computes the output from each target's aggregate and its own features `x`.

        The default returns the aggregate.
        """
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
