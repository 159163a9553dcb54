from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import scaled, with_root
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Channels, channel_pair


class LEConv(Summing):
    r"""Convolution on the differences between neighbours, which lets it find local extrema.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations".

    $$
    x'_i = W_3 x_i + b_3 + \sum_{j \to i} e_{ji} (W_1 x_j + b_1 - W_2 x_i)
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources
    and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        bias: Whether to add $b_1$ and $b_3$.
    """

    in_channels: Channels
    out_channels: int
    bias: bool = True

    def parts(self) -> dict[str, object]:
        source, target = channel_pair(self.in_channels)
        return {
            "lin1": Linear(source, self.out_channels, self.bias),
            "lin2": Linear(target, self.out_channels, False),
            "lin3": Linear(target, self.out_channels, self.bias),
        }

    def message(self, m: Parts, a_j: Array, b_i: Array, edge_weight: Array | None) -> Array:
        rows: Array = super().message(m, a_j - b_i, edge_weight)
        return rows

    @convolution("edge_weight", features="sparse", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        a, b, weight = of_nodes(m.lin1, x.source), of_nodes(m.lin2, x.target), edges.weight
        if edges.is_linear:  # b_i is the same on all of a target's edges, so it leaves the sum
            a_wide = ops.widen(a)
            ones = ops.ones_like(a_wide, shape=(edges.graph.num_sources,))
            total = ops.spmm(edges.graph, ones, weight, edges.reduction or "sum")
            out = edges.product(a_wide, weight) - scaled(ops.widen(b), total, edges.node_dim)
            out = ops.rounded_like(out, a)
        else:
            filled = None if weight is None else ops.fill_padding(edges.graph, weight, 0)
            out = edges.propagate(a=(a, None), b=(None, b), edge_weight=filled)
        return with_root(ops.promoted(out, weight), m.lin3, x.target)
