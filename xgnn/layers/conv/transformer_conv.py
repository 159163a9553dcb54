from typing import Any

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Graph, Pair, Parts, Random, Size, convolution
from xgnn.spec.options import Channels, channel_pair


class TransformerConv(MultiHead):
    r"""Graph attention with the scaled dot product of a transformer.

    Shi et al. 2021, "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
    Classification".

    Each head of width $d$ computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \left(\langle W_q x_i, W_k x_j + W_e e_{ji} \rangle /
      \sqrt{d}\right) \\
    m_i &= \sum_{j \to i} \alpha_{ij} (W_v x_j + W_e e_{ji}) \\
    x'_i &= W_{\text{skip}} x_i + m_i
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
        beta: Whether a learnt gate $g_i$ mixes the two terms, as
            $g_i W_{\text{skip}} x_i + (1 - g_i) m_i$.
        dropout: The probability that training drops an attention weight.
        edge_dim: The width of the edge features, which every call must then have.
        bias: Whether $W_q$, $W_k$, $W_v$ and $W_{\text{skip}}$ have biases.
        root_weight: Whether to add $W_{\text{skip}} x_i$. None leaves the term out but keeps the
            weights of the gate, as `DirGNNConv` needs.
    """

    switches = ("root_weight",)

    in_channels: Channels
    out_channels: int
    heads: int = 1
    concat: bool = True
    beta: bool = False
    dropout: float = 0.0
    edge_dim: int | None = None
    bias: bool = True
    root_weight: bool | None = True

    def parts(self) -> dict[str, object]:
        (source, target), inner = channel_pair(self.in_channels), self.heads * self.out_channels
        out, gated = self.out_width(), self.beta and self.root_weight is not False
        return {
            "lin_key": Linear(source, inner, self.bias),
            "lin_query": Linear(target, inner, self.bias),
            "lin_value": Linear(source, inner, self.bias),
            "lin_edge": Linear(self.edge_dim, inner, False) if self.edge_dim else None,
            "lin_skip": Linear(target, out, self.bias),  # PyG holds it even when unused
            "lin_beta": Linear(3 * out, 1, False) if gated else None,
            "random": Random() if self.dropout else None,
        }

    def _with_edge(self, m: Parts, x_j: Array, edge: Array | None) -> Array:
        return x_j if edge is None else x_j + self.split_heads(m.lin_edge(edge))

    def _weights(
        self, query_i: Array, key_j: Array, index: Array | Graph, size_i: Size | None
    ) -> Array:
        scores: Array = (query_i * key_j).sum(-1) / self.out_channels**0.5
        return ops.softmax(scores, index, None, size_i)

    def message(
        self,
        m: Parts,
        query_i: Array,
        key_j: Array,
        value_j: Array,
        edge_attr: Array | None,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
        alpha: Array | None = None,
    ) -> Array:
        """`alpha` has the attention weights if `forward` has computed them already."""
        if alpha is None:
            alpha = self._weights(query_i, self._with_edge(m, key_j, edge_attr), index, size_i)
        return self.dropped(m, alpha)[..., None] * self._with_edge(m, value_j, edge_attr)

    def _by_steps(
        self, m: Parts, edges: Edges, query: Array, key: Array, value: Array, edge: Array | None
    ) -> ops.Attended:
        graph = edges.graph
        keys = self._with_edge(m, ops.gather_src(graph, key), edge)
        alpha = self._weights(ops.gather_dst(graph, query), keys, graph, None)
        out = edges.propagate(query=query, key=key, value=value, edge_attr=edge, alpha=alpha)
        return ops.Attended(out, (ops.edge_index_of(graph), alpha))

    @convolution("edge_attr", features="sparse")
    def forward(
        self, m: Parts, x: Pair, edges: Edges, return_attention_weights: bool | None = None
    ) -> Any:
        query = self.split_heads(of_nodes(m.lin_query, x.target))
        key = self.split_heads(of_nodes(m.lin_key, x.source))
        value = self.split_heads(of_nodes(m.lin_value, x.source))
        edge = edges.features_if(self.edge_dim, key.dtype)
        if edges.reduction == "sum":
            out, weights = ops.attention(
                edges.graph,
                query,
                key,
                value,
                None if edge is None else self.split_heads(m.lin_edge(edge)),
                dropout=self.dropout,
                random=m.random if m.training else None,
                return_weights=bool(return_attention_weights),
            )
        else:
            out, weights = self._by_steps(m, edges, query, key, value, edge)
        out = self.join_heads(out)
        if m.lin_beta is not None and self.root_weight:
            skip = of_nodes(m.lin_skip, x.target)
            gate = ops.sigmoid(m.lin_beta(ops.concat([out, skip, out - skip])))
            out = gate * skip + (1 - gate) * out
        elif self.root_weight:
            out = out + of_nodes(m.lin_skip, x.target)
        return (out, self.shown(edges, *weights)) if return_attention_weights and weights else out
