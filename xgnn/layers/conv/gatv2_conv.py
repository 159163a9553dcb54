from collections.abc import Sequence
from typing import Any

from xgnn import ops
from xgnn.layers.conv.heads import GraphAttention
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Graph, Pair, Parts, Size, Tied, convolution
from xgnn.spec.options import Channels, channel_pair


class GATv2Conv(GraphAttention):
    r"""Graph attention in which the ranking of the neighbours depends on the node that attends.

    Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?".

    Each head computes

    $$
    \begin{aligned}
    s_{ij} &= \langle a, \operatorname{LeakyReLU}(W_l x_j + W_r x_i + W_e e_{ji}) \rangle \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j(s_{ij}) W_l x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets. It returns `[targets, heads * out_channels]`, or
    `[targets, out_channels]` with `concat=False`.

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
        bias: Whether to add $b$, and to give $W_l$ and $W_r$ biases.
        share_weights: Whether $W_r$ is the same matrix as $W_l$.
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
        """Returns what the edges' features add inside the score, split into heads."""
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
        """PyG's `edge_update` step, which gives the attention weight of each edge."""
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
