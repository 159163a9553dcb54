from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import scaled
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import check_choice


class WLConvContinuous(Summing):
    """x'_i = (x_i + sum_j e_ji x_j / sum_j e_ji) / 2, over the sources j of i. It has no weights.

    Togninalli et al. 2019, "Wasserstein Weisfeiler-Lehman Graph Kernels".

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, features]. For
    (x_source, None), that is the weighted mean alone.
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
