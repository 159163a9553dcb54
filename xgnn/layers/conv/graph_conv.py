from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, channel_pair


class GraphConv(Propagating):
    r"""Convolution with one linear map for a node and another for its weighted neighbours.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    $$
    x'_i = W_{\text{root}} x_i + W_{\text{rel}} \operatorname{aggr}_{j \to i} e_{ji} x_j + b
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources
    and the targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        bias: Whether to add $b$.
    """

    in_channels: Channels
    out_channels: int
    aggr: Aggr = "add"
    bias: bool = True

    def parts(self) -> dict[str, object]:
        source, target = channel_pair(self.in_channels)
        return {
            "lin_rel": Linear(self.aggregated_width(source), self.out_channels, self.bias),
            "lin_root": Linear(target, self.out_channels, False),
        }

    @convolution("edge_weight", "size", features="sparse", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        return self.mapped(edges, x, m.lin_rel, m.lin_root)
