from collections.abc import Sequence
from typing import Any

from xgnn.layers.conv.heads import AdditiveAttention, end_dots
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Channels, channel_pair


class GATConv(AdditiveAttention):
    """x'_i = sum_j a_ij W x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j leaky_relu(<att_src, W x_j> + <att_dst, W x_i> + <att_edge, W_e e_ji>).

    Veličković et al. 2018, "Graph Attention Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, heads * out_channels], or
    [targets, out_channels] without `concat`. With `return_attention_weights=True` it returns that
    and (edge_index, weights [edges, heads]), by a slower route that stores per-edge values.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        edge_dim: the width of the edge features, if there are any.
        fill_value: the features of those loops: a number, edge_dim numbers, or "mean", "add",
            "min", "max" or "mul" of the features of the node's other edges.
        bias: whether to add b.
        residual: whether to add a linear map of x_i.
    """

    in_channels: Channels
    out_channels: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    add_self_loops: bool = True
    edge_dim: int | None = None
    fill_value: str | float | Sequence[float] | Array = "mean"
    bias: bool = True
    residual: bool = False

    def parts(self) -> dict[str, object]:
        inner, att = self.heads * self.out_channels, self.attention_vector()
        src, dst = [Linear(n, inner, False, "glorot") for n in channel_pair(self.in_channels)]
        lins = (None, src, dst) if isinstance(self.in_channels, tuple | list) else (src, None, None)
        atts = {"att_src": att, "att_dst": att, "att_edge": att if self.edge_dim else None}
        return {**atts, "lin": lins[0], "lin_src": lins[1], "lin_dst": lins[2]}

    @convolution("edge_attr", "size", features="sparse", needs_target=False)
    def forward(
        self, m: Parts, x: Pair, edges: Edges, return_attention_weights: bool | None = None
    ) -> Any:
        (value, own), key, query = end_dots(m, x)
        edge = self.edge_features(edges, like=m.att_src)
        operands = {"query": query, "key": key, "value": self.split_heads(value), "edge": edge}
        return self.attend(m, edges, return_attention_weights, "additive", own=own, **operands)
