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
    r"""Runs a network on each edge, on a node's features and the difference to its neighbour's.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    $$
    x'_i = \operatorname{aggr}_{j \to i} \operatorname{nn}([x_i, x_j - x_i])
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets. The keyword `batch` gives each target's graph, or -1 for
    padding. The norms inside the networks get `batch` and `batch_size`. It returns a row for each
    target, as wide as the output of `nn`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network, which takes `[edges, 2 * features]`: a spec such as `MLP`, a module of the
            host, or a function.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
    """

    aggr: Aggr = "max"

    @convolution("batch", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        return edges.propagate(x=x)


class DynamicEdgeConv(_OnDifferences):
    r"""`EdgeConv` on each node's nearest neighbours in the space of the features.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    $$
    x'_i = \operatorname{aggr}_j \operatorname{nn}([x_i, x_j - x_i])
    $$

    where $j$ runs over the $k$ nodes whose features are nearest to $x_i$, including $i$ itself.

    Call it with `x` of shape `[nodes, features]` and optionally `batch` of shape `[nodes]`, or with
    a pair of each for the sources and the targets. It returns a row for each target, as wide as the
    output of `nn`. Under `jax.jit` it needs `batch_size` only if a norm in `nn` takes statistics
    for each graph.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network, which takes `[edges, 2 * features]`: a spec such as `MLP`, a module of the
            host, or a function.
        k: The number of neighbours.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        num_workers: Accepted for PyG's sake. It has no effect.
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
