from collections.abc import Sequence
from typing import Any

from xgnn import ops
from xgnn.layers.conv.heads import GraphAttention
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Graph, Pair, Parts, Size, Tied, convolution
from xgnn.spec.options import Channels, channel_pair


class GATv2Conv(GraphAttention):
    """x'_i = sum_j a_ij W_l x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j <att, leaky_relu(W_l x_j + W_r x_i + W_e e_ji)>.

    Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?". Called as `GATConv`
    is, and the options that are not listed here are the same.

    Args:
        share_weights: whether W_r is W_l.
        bias: whether to add b, and to give W_l and W_r biases.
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
    share_weights: bool = False
    residual: bool = False

    def parts(self) -> dict[str, object]:
        widths, inner = channel_pair(self.in_channels), self.heads * self.out_channels
        left, right = [Linear(width, inner, self.bias, "glorot") for width in widths]
        return {
            "att": self.attention_vector(),
            "lin_l": left,
            "lin_r": Tied("lin_l") if self.share_weights else right,
        }

    def edge_term(self, m: Parts, edge: Array) -> Array:
        return self.split_heads(m.lin_edge(edge))

    def edge_update(
        self,
        m: Parts,
        x_j: Array,
        x_i: Array,
        edge_attr: Array | None,
        index: Array,
        ptr: Array | None,
        dim_size: Size | None,
        graph: Graph | None = None,
    ) -> Array:
        total = x_i + x_j if edge_attr is None else x_i + x_j + self.edge_term(m, edge_attr)
        scores = (ops.leaky_relu(total, self.negative_slope) * m.att).sum(-1)
        return self.weights(m, scores, index if graph is None else graph, dim_size)

    @convolution("edge_attr", features="sparse")
    def forward(
        self, m: Parts, x: Pair, edges: Edges, return_attention_weights: bool | None = None
    ) -> Any:
        key = self.split_heads(of_nodes(m.lin_l, x.source))
        is_key = m.lin_r is m.lin_l and x.source is x.target
        query = key if is_key else self.split_heads(of_nodes(m.lin_r, x.target))
        edge = self.edge_features(edges, like=m.att)
        operands = {"query": query, "key": key, "edge": edge, "att": m.att}
        return self.attend(m, edges, return_attention_weights, "dynamic", **operands)
