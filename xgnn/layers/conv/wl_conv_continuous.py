from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import scaled
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import check_choice


class WLConvContinuous(Summing):
    r"""Weisfeiler-Leman refinement for continuous features. It has no weights.

    Togninalli et al. 2019, "Wasserstein Weisfeiler-Lehman Graph Kernels".

    $$
    x'_i = \frac{1}{2} \left(x_i + \frac{\sum_{j \to i} e_{ji} x_j}{\sum_{j \to i} e_{ji}}\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources and
    the targets, and `size` may give their numbers. It returns `[targets, features]`. For the pair
    `(x_source, None)`, the output is the weighted mean alone.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].
    """

    def __post_init__(self) -> None:
        check_choice("aggr", self.aggr, ("add", "sum"))
        super().__post_init__()

    @convolution("edge_weight", "size", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        total = edges.product(Pair(ops.widen(x.source), x.target), edges.weight)
        out = scaled(
            total, ops.inverse_degree(edges.graph, edges.weight, like=total), edges.node_dim
        )
        if x.target is not None:
            out = (out + ops.dense_features(x.target, ops.width(out), "the targets' x")) / 2
        return ops.promoted(ops.rounded_like(out, x.source), edges.weight)
