from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, Size, convolution
from xgnn.spec.options import Aggr, Network, check_choice, check_counts


class _OnDifferences(Propagating):
    takes_batch = True

    nn: Network

    def parts(self) -> dict[str, object]:
        return {"nn": self.nn}

    def message(self, m: Parts, x_i: Array, x_j: Array, edges: Edges | None = None) -> Array:
        x_i = ops.dense_features(x_i, ops.width(x_j), "the targets' x")
        return on_each_edge(m.nn, ops.concat([x_i, x_j - x_i]), edges)


class EdgeConv(_OnDifferences):
    """x'_i = aggr_j nn([x_i, x_j - x_i]), over the sources j of i.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] or a pair for sources and targets, and the edges. `nn` is a spec
    such as `MLP`, a module of the host, or a function. batch and batch_size are as in `GINConv`.
    """

    aggr: Aggr = "max"

    @convolution("batch", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        return edges.propagate(x=x)


class DynamicEdgeConv(_OnDifferences):
    """`EdgeConv` over each node's k nearest in the space of the features, itself among them.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] and optionally batch, or a pair of each for sources and targets.
    Under `jax.jit` it needs batch_size only if a norm in `nn` takes statistics for each graph.
    `num_workers` changes nothing.
    """

    is_convolution = True

    k: int
    aggr: Aggr = "max"
    num_workers: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "k")
        check_choice("flow", self.flow, ("source_to_target",))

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
        edges = Edges(self, m, graph, pair, batch=batches.target, batch_size=batch_size)
        out = edges.propagate(x=pair)
        # A node that is not finite has no neighbours, which must not hide it.
        return out + ops.astype(ops.stop_gradient(pair.target * 0).sum(1), out.dtype)[:, None]
