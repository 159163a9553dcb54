from collections.abc import Callable
from typing import Any

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead
from xgnn.layers.dense import Linear, bias_part, is_matrix, plus
from xgnn.spec import (
    Array,
    Constant,
    Edges,
    Graph,
    Pair,
    Parameter,
    Parts,
    Random,
    Size,
    convolution,
    glorot,
)
from xgnn.spec.options import check_choice, check_count, check_counts

_ADDITIVE, _MULTIPLICATIVE = "additive-self-attention", "multiplicative-self-attention"


class RGATConv(MultiHead):
    r"""Graph attention with a matrix for each edge type.

    Busbridge et al. 2019, "Relational Graph Attention Networks". The options of `mod` are from
    Zhang and Xie 2020, "Improving Attention Mechanism in Graph Neural Networks via Cardinality
    Preservation".

    For an edge of type $r$, with $z_i = x_i W_r$ and $z_j = x_j W_r$, each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}(z_i Q + z_j K + e_{ji} W_e E)
      \\
    x'_i &= \sum_{j \to i} \alpha_{ij} z_j + b
    \end{aligned}
    $$

    Call it with `x`, the edges, `edge_type` of shape `[edges]`, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. `x` is `[nodes, in_channels]`, or ids of shape `[nodes]` that stand for
    one-hot rows. For a bipartite graph, `x` is a pair for the sources and the targets, and `size`
    may give their numbers.

    It returns `[targets, heads * dim * out_channels]`, or `[targets, dim * out_channels]` with
    `concat=False`. With `return_attention_weights=True` it returns
    `(output, (edge_index, weights))`, where the weights are `[edges, heads * dim]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
        out_channels: The width of each head.
        num_relations: The number of edge types.
        num_bases: If given, each $W_r$ is a learnt combination of this many shared matrices.
        num_blocks: If given, each $W_r$ is block-diagonal with this many blocks.
        mod: How the output reflects the number $n$ of edges into $i$. `"additive"` adds
            $w \odot \sum_j z_j$ for a learnt $w$, and `"f-additive"` adds $\sum_j z_j$. `"scaled"`
            multiplies by a small network of $n$, and `"f-scaled"` multiplies by $n$. None leaves
            the output as it is.
        attention_mechanism: `"across-relation"` for one softmax over all edges into a node, or
            `"within-relation"` for one softmax for each edge type.
        attention_mode: `"additive-self-attention"` for the score above, or
            `"multiplicative-self-attention"` for the product of its three terms, with no leaky
            ReLU.
        heads: The number of attention heads.
        dim: The number of attention weights that each head has for an edge. The additive mode
            allows only 1.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight. It needs `mod=None`.
        edge_dim: The width of the edge features, if there are any.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    num_relations: int
    num_bases: int | None = None
    num_blocks: int | None = None
    mod: str | None = None
    attention_mechanism: str = "across-relation"
    attention_mode: str = _ADDITIVE
    heads: int = 1
    dim: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    edge_dim: int | None = None
    bias: bool = True

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, 1)
        check_counts(self, "num_relations", "num_bases", "num_blocks", "dim")
        check_choice("mod", self.mod, ("additive", "scaled", "f-additive", "f-scaled", None))
        mechanisms = "across-relation", "within-relation"
        check_choice("attention_mechanism", self.attention_mechanism, mechanisms)
        check_choice("attention_mode", self.attention_mode, (_ADDITIVE, _MULTIPLICATIVE))
        super().__post_init__()
        if self.dim > 1 and self.attention_mode == _ADDITIVE:
            raise ValueError(f"dim is {self.dim}, which needs attention_mode={_MULTIPLICATIVE!r}")
        if self.dropout and self.mod:
            raise ValueError(f"dropout is {self.dropout}, which needs mod=None, not {self.mod!r}")
        if (blocks := self.num_blocks) and self.num_bases:
            raise ValueError("num_bases and num_blocks cannot both be given")
        if blocks and (self.in_channels % blocks or self.heads * self.out_channels % blocks):
            raise ValueError(
                f"num_blocks is {blocks}; it must divide in_channels and heads * out_channels"
            )

    def out_width(self) -> int:
        return self.dim * super().out_width()

    def parts(self) -> dict[str, object]:
        out, inner, bases = self.out_channels, self.heads * self.out_channels, self.num_bases
        shape: tuple[int, ...] = bases or self.num_relations, self.in_channels, inner
        if blocks := self.num_blocks:
            shape = self.num_relations, blocks, self.in_channels // blocks, inner // blocks
        scoring = _matrices(inner, self.heads * self.dim)
        return {
            "q": scoring,
            "k": scoring,
            "bias": bias_part(self.out_width(), self.bias),
            "e": scoring if self.edge_dim else None,
            "att": _matrices(self.num_relations, bases) if bases else None,
            "basis" if bases else "weight": _matrices(*shape),
            # PyG holds the weights of every `mod`, whichever is chosen.
            "w": Parameter((out,), Constant(1)),
            "l1": Parameter((1, out), Constant(1)),
            "b1": Parameter((1, out), Constant(0)),
            "l2": Parameter((out, out), Constant(1 / out)),
            "b2": Parameter((1, out), Constant(0)),
            "lin_edge": Linear(self.edge_dim, inner, False, "glorot") if self.edge_dim else None,
            "random": Random() if self.dropout else None,
        }

    def _attention(
        self, m: Parts, graph: Graph, x: Pair, relations: Graph, edge: Array | None, asks: Graph
    ) -> tuple[Graph, Array, Array]:
        """The edges out of the mapped rows z, those rows, and the attention weights.

        `asks` has the same edges as `graph`, but each starts at the row that holds its x_i.
        """
        weight = ops.einsum("rb,bio->rio", m.att, m.basis) if self.num_bases else m.weight
        graph, z = ops.relational_sources(graph, x.source, relations, weight)
        key = ops.gather_src(graph, z @ m.k)
        # W_r Q is far narrower than W_r, so z_i is never made.
        q = m.q.reshape(self.num_blocks or 1, -1, self.heads * self.dim)
        narrow = (weight @ q).reshape(self.num_relations, self.in_channels, -1)
        terms = [key, ops.gather_src(*ops.relational_sources(asks, x.target, relations, narrow))]
        if edge is not None and is_matrix(m.lin_edge):
            terms.append(edge @ (m.lin_edge.weight.T @ m.e))
        elif edge is not None:
            terms.append(m.lin_edge(edge) @ m.e)
        scores = terms[0]
        for term in terms[1:]:
            scores = scores + term if self.attention_mode == _ADDITIVE else scores * term
        if self.attention_mode == _ADDITIVE:
            scores = ops.leaky_relu(scores, self.negative_slope)
        is_within = self.attention_mechanism == "within-relation"
        groups = ops.group_by_relation_and_target(graph, relations) if is_within else graph
        return graph, self.split_heads(z), ops.edge_softmax(groups, scores)

    def _weighted(
        self, m: Parts, times_z: Callable[[Array], Array], alpha: Array, degree: Array
    ) -> Array:
        """The weighted z as [rows, heads, dim, out_channels], changed as `mod` says.

        `times_z` multiplies z by weights [edges, heads].
        """
        alpha = alpha + 1 if self.mod == "f-additive" else self.dropped(m, alpha)
        alpha = alpha.reshape(alpha.shape[0], self.heads, self.dim)
        out = ops.stack([times_z(alpha[..., place]) for place in range(self.dim)], 2)
        degree = ops.astype(degree, out.dtype)[:, None, None, None]
        if self.mod == "additive":
            return out + m.w * times_z(ops.ones_like(alpha[..., 0]))[:, :, None]
        if self.mod == "scaled":
            return out * (ops.relu(degree * m.l1 + m.b1) @ m.l2 + m.b2)
        return out * degree if self.mod == "f-scaled" else out

    def message(
        self,
        m: Parts,
        x_i: Array,
        x_j: Array,
        edge_type: Array,
        edge_attr: Array | None,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
    ) -> Array:
        # Each edge is its own source here, since the features are gathered already.
        count = index.shape[0]
        own = ops.astype(ops.arange(count, like=index), index.dtype)
        graph = Graph.from_edge_index(ops.stack([own, index]), (count, size_i))
        relations = ops.group_relations(graph, edge_type, self.num_relations)
        graph, z, alpha = self._attention(m, graph, Pair(x_j, x_i), relations, edge_attr, graph)
        z_j, degree = ops.gather_src(graph, z), ops.gather_dst(graph, ops.degree(graph))
        rows = self._weighted(m, lambda a: a[..., None] * z_j, alpha, degree)
        return rows[:, :, 0] if self.attention_mode == _ADDITIVE else rows

    def update_step(self, m: Parts, aggr_out: Array) -> Array:
        """PyG's `update` step, which joins the heads and adds the bias."""
        heads = aggr_out.reshape(aggr_out.shape[0], self.heads, self.dim * self.out_channels)
        return plus(self.join_heads(heads), m.bias)

    @convolution("edge_type", "edge_attr", "size", features="ids", width="in_channels")
    def forward(
        self,
        m: Parts,
        x: Pair,
        edges: Edges,
        edge_type: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        if x.source is None or x.target is None:
            raise TypeError("x is or holds None, but RGATConv needs both ends of each edge")
        graph, reduce = edges.graph, edges.reduction if edges.is_linear else None
        relations = ops.group_relations(graph, edge_type, self.num_relations, edges.stored)
        edge = edges.any_features(self.edge_dim, m.q.dtype) if edges.has_features else None
        edge = None if edge is None else ops.fill_padding(relations, edge, 0)
        if reduce or return_attention_weights:
            sent, z, alpha = self._attention(m, graph, x, relations, edge, ops.reverse(graph))
        if reduce:
            out = self._weighted(m, lambda a: ops.spmm(sent, z, a, reduce), alpha, ops.degree(sent))
            out = self.update_step(m, out)
        else:
            x = x if x.source.ndim == 1 else x.dense()
            types, sizes = ops.targets(relations), (graph.num_sources, graph.num_targets)
            ends = ops.where(types == -1, -1, ops.edge_index_of(graph))  # a type of -1 is padding
            typed = edges.over(Graph.from_edge_index(ends, sizes))
            out = typed.propagate(x=x, edge_type=types, edge_attr=edge)
        if not return_attention_weights:
            return out
        return out, self.shown(edges, ops.edge_index_of(graph), alpha)


def _matrices(*shape: int) -> Parameter:
    return Parameter(shape, glorot(*shape[-2:]))
