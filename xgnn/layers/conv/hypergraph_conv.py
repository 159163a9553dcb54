from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead, head_dots
from xgnn.layers.dense import Linear, bias_part, of_nodes, plus
from xgnn.spec import (
    Array,
    Edges,
    Graph,
    Pair,
    Parameter,
    Parts,
    Random,
    Shard,
    Size,
    convolution,
    glorot,
    single,
)
from xgnn.spec.options import check_choice


class HypergraphConv(MultiHead):
    r"""Convolution on a hypergraph, from the nodes to their hyperedges and back.

    Bai, Zhang and Torr 2021, "Hypergraph Convolution and Hypergraph Attention".

    $$
    X' = D^{-1} H W B^{-1} H^\top X \Theta + b
    $$

    where $H_{ie}$ is 1 if node $i$ is in hyperedge $e$. The diagonal matrices hold each hyperedge's
    weight ($W$), each hyperedge's size ($B$), and the sum of the weights of each node's hyperedges
    ($D$). With attention, each head replaces the 1 by

    $$
    H_{ie} = \operatorname{softmax} \operatorname{LeakyReLU}\left(\langle a, [\Theta^\top x_i,
      \Theta^\top h_e] \rangle\right)
    $$

    Call it with these arguments:

    - `x`, of shape `[nodes, in_channels]`.
    - `hyperedge_index`, of shape `[2, memberships]`, with the nodes in row 0 and their hyperedges
        in row 1; or a `Graph` of that index.
    - `hyperedge_weight`, of shape `[hyperedges]`, which is optional.
    - `hyperedge_attr`, of shape `[hyperedges, in_channels]`: the $h_e$, only for attention.
    - `num_edges`, the number of hyperedges, which `jax.jit` needs if no other argument gives it.

    It returns `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with `concat=False`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        use_attention: Whether $H$ holds attention weights. The next five options apply only then.
        attention_mode: `"node"` for a softmax over each hyperedge's nodes, or `"edge"` for a
            softmax over each node's hyperedges.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        bias: Whether to add $b$.
        weights_in_degree_only: Whether to leave $W$ out of the product and use the weights only in
            $D$, as PyG does. Set it for a model that PyG trained with `hyperedge_weight`.
    """

    is_convolution = True

    in_channels: int
    out_channels: int
    use_attention: bool = False
    attention_mode: str = "node"
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0
    bias: bool = True
    _: KW_ONLY
    weights_in_degree_only: bool = False

    def __post_init__(self) -> None:
        check_choice("attention_mode", self.attention_mode, ("node", "edge"))
        check_choice("flow", self.flow, ("source_to_target",))
        super().__post_init__()
        if self.heads > 1 and self.concat and not self.use_attention:
            raise ValueError(f"heads is {self.heads}, which needs use_attention=True")

    def _num_heads(self) -> int:
        return self.heads if self.use_attention else 1

    def split_heads(self, x: Array) -> Array:
        return x.reshape(x.shape[0], self._num_heads(), self.out_channels)

    def parts(self) -> dict[str, object]:
        heads, out = self._num_heads(), self.out_channels
        att = Parameter((1, heads, 2 * out), glorot(heads, 2 * out))
        return {
            "att": att if self.use_attention else None,
            "bias": bias_part(self.out_width(), self.bias),
            "lin": Linear(self.in_channels, heads * out, False, "glorot"),
            "random": Random() if self.dropout else None,
        }

    def message(self, m: Parts, x_j: Array, norm_i: Array, alpha: Array | None) -> Array:
        rows = norm_i[:, None, None] * x_j
        return rows if alpha is None else alpha[..., None] * rows

    def _attention(self, m: Parts, graph: Graph, nodes: Array, hyperedges: Array) -> Array:
        """The attention weights that replace the ones of H, as [memberships, heads]."""
        of_node, of_hyperedge = [head_dots(att) for att in ops.split(m.att, 2)]
        scores = ops.gather_src(graph, ops.linear(nodes, of_node))
        scores = scores + ops.gather_dst(graph, ops.linear(hyperedges, of_hyperedge))
        groups = graph if self.attention_mode == "node" else ops.reverse(graph)
        return self.dropped(
            m, ops.edge_softmax(groups, ops.leaky_relu(scores, self.negative_slope))
        )

    def _sent(self, edges: Edges, x: Array, alpha: Array | None, norm: Array | None) -> Array:
        """One of the two products. By default `norm` is 1 over each target's number of edges."""
        if edges.reduction == "sum" and norm is None:
            return ops.spmm(edges.graph, x, alpha, "mean")
        if norm is None:
            norm = 1 / ops.clip(ops.degree(edges.graph, dtype=ops.widen(x[:0]).dtype), 1)
        if edges.reduction == "sum":
            return ops.rounded_like(norm[:, None, None] * ops.spmm(edges.graph, x, alpha), x)
        return ops.rounded_like(edges.propagate(x=x, norm=norm, alpha=alpha), x)

    @convolution("size", features="sparse", needs_target=False)
    def _convolved(
        self, m: Parts, x: Pair, edges: Edges, *, weight: Array | None, attr: Array | None
    ) -> Array:
        nodes, back, alpha = of_nodes(m.lin, x.source), edges.over(ops.reverse(edges.graph)), None
        if attr is not None:
            alpha = self._attention(m, edges.graph, nodes, of_nodes(m.lin, attr))
        hyperedges, norm = self._sent(edges, self.split_heads(nodes), alpha, None), None
        if weight is not None:
            each, norm = ops.hyperedge_weights(back.graph, ops.astype(weight, nodes.dtype))
            if not self.weights_in_degree_only:
                alpha = each[:, None] if alpha is None else alpha * each[:, None]
        out = self.join_heads(self._sent(back, hyperedges, alpha, norm))
        return plus(ops.promoted(out, x.source if weight is None else weight, m.att), m.bias)

    def forward(
        self,
        m: Parts,
        x: Array,
        hyperedge_index: Array | Graph,
        hyperedge_weight: Array | None = None,
        hyperedge_attr: Array | None = None,
        num_edges: Size | None = None,
    ) -> Array:
        if isinstance(hyperedge_index, Shard):
            raise TypeError("HypergraphConv takes no Shard: a hyperedge may span the devices")
        if self.use_attention and hyperedge_attr is None:
            raise ValueError("hyperedge_attr is missing; use_attention=True needs it")
        if hyperedge_attr is not None and not self.use_attention:
            raise ValueError("hyperedge_attr was given, but only use_attention=True reads it")
        count = ops.num_hyperedges(hyperedge_index, hyperedge_weight, hyperedge_attr, num_edges)
        given = (single(self, x), None), hyperedge_index, (None, count)
        return self._convolved(m, *given, weight=hyperedge_weight, attr=hyperedge_attr)
