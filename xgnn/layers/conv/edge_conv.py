from xgnn import ops
from xgnn.layers.conv.aggregating import Aggregating
from xgnn.spec import Array, Edges, Features, Pair, Part, Parts, Size, convolution
from xgnn.spec.options import Aggr, Network, check_counts


def _messages(nn: Part, edges: Edges) -> Array:
    """nn([x_i, x_j - x_i]) for each edge from j to i."""
    target = ops.dense_features(edges.x.target, ops.width(edges.x.source), "the targets' x")
    x_i, x_j = ops.gather_dst(edges.graph, target), ops.gather_src(edges.graph, edges.x.source)
    return edges.per_edge(nn, ops.concat([x_i, x_j - x_i]))


class EdgeConv(Aggregating):
    """x'_i = aggr_j nn([x_i, x_j - x_i]), over the sources j of i.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] or a pair for sources and targets, and the edges. `nn` is a spec
    such as `MLP`, a module of the host, or a function. batch and batch_size are as in `GINConv`.
    """

    takes_batch = True

    nn: Network
    aggr: Aggr = "max"

    def parts(self) -> dict[str, object]:
        return {"nn": self.nn}

    @convolution("batch")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        return self.aggregate(m, edges, _messages(m.nn, edges))


class DynamicEdgeConv(Aggregating):
    """`EdgeConv` over each node's k nearest in the space of the features, itself among them.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] and optionally batch, or a pair of each for sources and targets.
    Under `jax.jit` it needs batch_size only if a norm in `nn` takes statistics for each graph.
    `num_workers` changes nothing.
    """

    takes_batch = True

    nn: Network
    k: int
    aggr: Aggr = "max"
    num_workers: int = 1

    def parts(self) -> dict[str, object]:
        check_counts(self, "k")
        return {"nn": self.nn}

    def forward(
        self,
        m: Parts,
        x: Features,
        batch: Features | None = None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        pair, batches = Pair.of(x).checked().dense(), Pair.of(batch)
        if isinstance(x, (tuple, list)) or batches.source is not batches.target:
            graph = ops.nearest_graph(*pair, self.k, *batches)
        else:
            graph = ops.nearest_graph(pair.source, None, self.k, batches.source)
        edges = Edges(self, graph, pair, batch=batches.target, batch_size=batch_size)
        out = self.aggregate(m, edges, _messages(m.nn, edges))
        # A node that is not finite has no neighbours, which must not hide it.
        return out + ops.astype(ops.stop_gradient(pair.target * 0).sum(1), out.dtype)[:, None]
