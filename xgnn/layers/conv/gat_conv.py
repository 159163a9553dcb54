from collections.abc import Sequence
from typing import Any

from xgnn.layers.conv.heads import AdditiveAttention, end_dots
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Channels, channel_pair


class GATConv(AdditiveAttention):
    r"""Graph attention, with an additive score for each edge.

    Veličković et al. 2018, "Graph Attention Networks".

    Each head computes

    $$
    \begin{aligned}
    s_{ij} &= \langle a_{\text{src}}, W x_j \rangle + \langle a_{\text{dst}}, W x_i \rangle +
      \langle a_{\text{edge}}, W_e e_{ji} \rangle \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j\left(\operatorname{LeakyReLU}(s_{ij})\right) W
      x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets, and `size` may give their numbers. It returns
    `[targets, heads * out_channels]`, or `[targets, out_channels]` with `concat=False`.

    With `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the
    weights are `[edges, heads]`. That is slower, since it stores values for each edge.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The edge features of the added self-loops: a number, `edge_dim` numbers, or the
            `"mean"`, `"add"`, `"min"`, `"max"` or `"mul"` of the features of the node's other
            edges.
        bias: Whether to add $b$.
        residual: Whether to add a linear map of $x_i$ to the output.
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
