from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, channel_pair


class GraphConv(Propagating):
    """x'_i = W_rel aggr_j e_ji x_j + b + W_root x_i, over the sources j of i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        bias: whether to add b.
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
