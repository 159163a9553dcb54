import math

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead
from xgnn.layers.dense import Embedding, HeteroLinear, Linear, is_matrix, is_plain
from xgnn.spec import Array, Edges, Pair, Parts, Random, Size, convolution, is_untouched
from xgnn.spec.options import check_counts


class HEATConv(MultiHead):
    r"""Attention for a graph with typed nodes, typed edges and edge features.

    Mo, Xing and Lv 2021, "Heterogeneous Edge-Enhanced Graph Attention Network For Multi-Agent
    Trajectory Prediction".

    Each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a, [h_i, h_j,
      t_{ji}, f_{ji}] \rangle\right) \\
    x'_i &= h_i + \sum_{j \to i} \alpha_{ij} \left(W [h_j, f_{ji}] + b\right)
    \end{aligned}
    $$

    where $h_i$ is a linear map of $x_i$ for each node type. $t_{ji}$ is an embedding of the edge's
    type, and $f_{ji}$ is a linear map of its features, each after a leaky ReLU.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, `node_type` of shape `[nodes]`,
    `edge_type` of shape `[edges]`, and `edge_attr` of shape `[edges, edge_dim]`. An edge of type -1
    gets no attention. It returns `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with
    `concat=False`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        num_node_types: The number of node types.
        num_edge_types: The number of edge types.
        edge_type_emb_dim: The width of $t_{ji}$.
        edge_dim: The width of the edge features.
        edge_attr_emb_dim: The width of $f_{ji}$.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        root_weight: Whether to add $h_i$.
        bias: Whether to add $b$, and whether the maps to $h_i$ have biases.
    """

    in_channels: int
    out_channels: int
    num_node_types: int
    num_edge_types: int
    edge_type_emb_dim: int
    edge_dim: int
    edge_attr_emb_dim: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    root_weight: bool = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "num_node_types", "num_edge_types")
        check_counts(self, "edge_type_emb_dim", "edge_attr_emb_dim")
        out, of_type, of_attr = self.out_channels, self.edge_type_emb_dim, self.edge_attr_emb_dim
        return {
            "hetero_lin": HeteroLinear(self.in_channels, out, self.num_node_types, bias=self.bias),
            "edge_type_emb": Embedding(self.num_edge_types, of_type),
            "edge_attr_emb": Linear(self.edge_dim, of_attr, bias=False),
            "att": Linear(2 * out + of_type + of_attr, self.heads, bias=False),
            "lin": Linear(out + of_attr, out, self.bias),
            "random": Random() if self.dropout else None,
        }

    def _leaky(self, x: Array) -> Array:
        return ops.leaky_relu(x, self.negative_slope)

    def _scores(self, dots: Array, edge_type: Array | None) -> Array:
        scores = self._leaky(dots)
        return scores if edge_type is None else ops.where(edge_type[:, None] < 0, -math.inf, scores)

    def message(
        self,
        m: Parts,
        x_i: Array,
        x_j: Array,
        edge_type_emb: Array,
        edge_attr: Array,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
        edge_type: Array | None = None,
    ) -> Array:
        f = self._leaky(m.edge_attr_emb(edge_attr))
        scores = self._scores(m.att(ops.concat([x_i, x_j, edge_type_emb, f])), edge_type)
        weights = self.dropped(m, ops.softmax(scores, index, None, size_i))
        return weights[..., None] * m.lin(ops.concat([x_j, f]))[:, None]

    def _summed(self, m: Parts, edges: Edges, h: Pair, edge_type: Array, attr: Array) -> Array:
        """The sum of the messages, with `att` and W cut into a part for each of their inputs."""
        graph, out, of_attr = edges.graph, self.out_channels, self.edge_attr_emb_dim
        att = ops.split(m.att.weight, [out, out, self.edge_type_emb_dim, of_attr])
        w_node, w_edge = ops.split(m.lin.weight, [out, of_attr])
        f = self._leaky(m.edge_attr_emb(attr))
        by_type = ops.linear(self._leaky(m.edge_type_emb.weight), att[2])
        dots = ops.linear(f, att[3]) + ops.lookup(by_type, edge_type, "edge_type")
        dots = dots + ops.gather_dst(graph, ops.node_linear(h.target, att[0]))
        dots = dots + ops.gather_src(graph, ops.node_linear(h.source, att[1]))
        weights = self.dropped(m, ops.edge_softmax(graph, self._scores(dots, edge_type)))
        sent = ops.node_linear(h.source, w_node, m.lin.bias)
        sent = ops.broadcast_to(sent[:, None], (sent.shape[0], self.heads, out))
        of_edges = ops.linear(ops.aggregate(graph, weights[..., None] * f[:, None]), w_edge)
        return ops.spmm(graph, sent, weights) + of_edges

    @convolution(pairs=False, width="in_channels")
    def forward(
        self,
        m: Parts,
        x: Array,
        edges: Edges,
        node_type: Array,
        edge_type: Array,
        edge_attr: Array | None = None,
    ) -> Array:
        edge_type = ops.edge_types(edges.graph, edge_type)
        edges.attr = edge_attr
        attr = edges.features(self.edge_dim)
        own = m.hetero_lin(x, node_type)
        h = Pair(edges.as_sources(own), own)
        is_as_built = is_matrix(m.att) and is_plain(m.lin) and is_untouched(m.edge_type_emb)
        if edges.reduction == "sum" and is_as_built:
            out = self._summed(m, edges, h, edge_type, attr)
        else:
            embedded = self._leaky(m.edge_type_emb(edge_type))
            out = edges.propagate(x=h, edge_type_emb=embedded, edge_attr=attr, edge_type=edge_type)
        return self.join_heads(out + own[:, None] if self.root_weight else out)
