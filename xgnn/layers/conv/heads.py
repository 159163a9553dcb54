"""The bases of the convolutions that attend with several heads."""

import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, bias_part, dropped, is_matrix, of_nodes, plus
from xgnn.spec import Array, Edges, Graph, Pair, Parameter, Part, Parts, Random, Size, glorot
from xgnn.spec.options import (
    channel_pair,
    check_count,
    check_probability,
    check_reduction,
    set_option,
)

Score: TypeAlias = Literal["additive", "dynamic"]


def head_dots(att: Array) -> Array:
    """Turns attention vectors into a matrix that computes every head's dot product at once.

    `att` is `[vectors, heads, width]`, and the result is `[vectors * heads, heads * width]`. Unlike
    multiplying and summing, a product with this matrix needs no temporary as large as the features,
    forwards or backwards.
    """
    heads = ops.arange(att.shape[1], like=att)
    blocks = ops.where((heads[:, None] == heads)[..., None], att[:, None], 0)
    return blocks.reshape(att.shape[0] * att.shape[1], -1)


def mapped_dots(att: Array, lin: Part, x: Array) -> Array:
    """Each head's dot product of `att` with `lin(x)`, as `[rows, heads]`.

    The two maps are multiplied first, so that `lin(x)` is never stored.
    """
    if is_matrix(lin):
        return ops.linear(x, head_dots(att) @ lin.weight)
    return ops.linear(lin(x), head_dots(att))


def end_dots(m: Parts, x: Pair) -> tuple[Pair, Array, Array | None]:
    """The node terms of a `GATConv`'s attention.

    It returns the mapped features of the sources and the targets as a pair, each source's dot
    product with `att_src`, and each target's dot product with `att_dst`.
    """
    lin = m.lin
    lin_src, lin_dst = (m.lin_src, m.lin_dst) if lin is None else (lin, lin)
    value = of_nodes(lin_src, x.source)
    if lin is not None and x.source is x.target:
        both, rows = head_dots(ops.concat([m.att_src, m.att_dst], 0)), value
        is_dense = is_matrix(lin) and not ops.is_sparse(x.source)
        if is_dense and ops.width(x.source) <= ops.width(value):
            both, rows = both @ lin.weight, x.source  # a first layer's x needs no gradient
        of_source, of_target = ops.split(ops.node_linear(rows, both), 2)
        return Pair(value, value), of_source, of_target
    own: Any = None if x.target is None else of_nodes(lin_dst, x.target)
    query = None if own is None else ops.linear(own, head_dots(m.att_dst))
    return Pair(value, own), ops.linear(value, head_dots(m.att_src)), query


class MultiHead(Summing):
    """The base of the convolutions that attend with several heads.

    A subclass declares the options `out_channels`, `heads`, `concat` and `dropout`, and may declare
    `edge_dim`.
    """

    _: KW_ONLY
    node_dim: int = 0

    if TYPE_CHECKING:  # each subclass declares the options, in an order of its own

        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        check_count("out_channels", self.out_channels, 1)
        check_count("heads", self.heads, 1)
        check_probability("dropout", self.dropout)
        if getattr(self, "edge_dim", None) not in (None, -1):
            check_count("edge_dim", self.edge_dim, 1)
        super().__post_init__()

    def out_width(self) -> int:
        """The width of the output."""
        return int(self.heads * self.out_channels if self.concat else self.out_channels)

    def split_heads(self, x: Array) -> Array:
        """Reshapes `[rows, heads * out_channels]` to `[rows, heads, out_channels]`."""
        return x.reshape(x.shape[0], self.heads, self.out_channels)

    def join_heads(self, out: Array) -> Array:
        """Concatenates the heads on axis 1, or averages them if `concat` is off."""
        joins = self.concat or self.heads == 1
        return out.reshape(out.shape[0], self.out_width()) if joins else out.mean(1)

    def dropped(self, m: Parts, weights: Array) -> Array:
        """The attention weights after dropout."""
        return dropped(m, weights, self.dropout)

    def shown(self, edges: Edges, edge_index: Array, weights: Array) -> object:
        """The attention weights of these edges, in the form that the call's edges came in."""
        return edges.shown(edge_index, weights)


class GraphAttention(MultiHead):
    """The base of `GATConv` and `GATv2Conv`, which differ only in how they score an edge."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # `fill_value` becomes a reduction's name, a number or a tuple, which any host can hold.
        fill = self.fill_value.tolist() if hasattr(self.fill_value, "tolist") else self.fill_value
        if isinstance(fill, str):
            check_reduction("fill_value", fill, ("sum", "mean", "max", "min", "mul"))
        elif isinstance(fill, list | tuple) and len(fill) in (1, self.edge_dim):
            fill = float(fill[0]) if len(fill) == 1 else tuple(map(float, fill))
        elif not isinstance(fill, numbers.Real):
            raise ValueError(
                f"fill_value is {fill!r}; expected a reduction, a number or edge_dim numbers"
            )
        set_option(self, "fill_value", fill)

    def attention_vector(self) -> Parameter:
        """A trained vector for each head."""
        return Parameter((1, self.heads, self.out_channels), glorot(self.heads, self.out_channels))

    def all_parts(self) -> Mapping[str, object]:
        inner, target = self.heads * self.out_channels, channel_pair(self.in_channels)[1]
        return {
            **super().all_parts(),
            "bias": bias_part(self.out_width(), self.bias),
            "lin_edge": Linear(self.edge_dim, inner, False, "glorot") if self.edge_dim else None,
            "res": Linear(target, self.out_width(), False, "glorot") if self.residual else None,
            "random": Random() if self.dropout else None,
        }

    def edge_features(self, edges: Edges, like: Array) -> Array | None:
        """The call's edge features followed by those of the self-loops, or None if it has none."""
        loops = self.fill_value if self.add_self_loops else None
        return edges.any_features(self.edge_dim, like.dtype, loops)

    def weights(
        self, m: Parts, scores: Array, index: Array | Graph, dim_size: Size | None
    ) -> Array:
        """Turns scores into attention weights: a softmax over each target's edges, then dropout."""
        return self.dropped(m, ops.softmax(scores, index, None, dim_size))

    def message(self, m: Parts, x_j: Array, alpha: Array) -> Array:
        return alpha[..., None] * x_j

    def attend(
        self, m: Parts, edges: Edges, with_weights: bool | None, score: Score, **operands: Any
    ) -> Any:
        """Computes the layer's output from the operands of `ops.attention`.

        The operand `edge` holds the edge features before their linear map. Where there is a
        `value`, the further operand `own` holds the targets' mapped features, which only a
        subclass's step reads.
        """
        own = operands.pop("own", None)
        if edges.reduction == "sum":
            edge = operands.pop("edge")
            out, weights = ops.attention(
                edges.graph,
                **operands,
                edge=None if edge is None else self.edge_term(m, edge),
                score=score,
                negative_slope=self.negative_slope,
                self_loops=self.add_self_loops,
                dropout=self.dropout,
                random=m.random if m.training else None,
                return_weights=bool(with_weights),
            )
        else:
            out, weights = self._by_steps(edges, bool(with_weights), own, **operands)
        att = m.att if score == "dynamic" else m.att_src
        out = plus(
            with_root(ops.promoted(self.join_heads(out), att), m.res, edges.x.target), m.bias
        )
        if not with_weights or weights is None:
            return out
        return out, self.shown(edges, weights[0], ops.promoted(weights[1], att))

    def _by_steps(
        self,
        edges: Edges,
        with_weights: bool,
        own: Array | None,
        query: Array,
        key: Array,
        edge: Array | None,
        **operands: Array,
    ) -> ops.Attended:
        edges, edge = edges.with_self_loops(edge) if self.add_self_loops else (edges, edge)
        own = None if own is None else self.split_heads(own)
        x = (operands["value"], own) if "value" in operands else (key, query)
        alpha = edges.edge_updater(x=x, alpha=(key, query), edge_attr=edge)
        out = edges.propagate(x=x, alpha=alpha)
        if not with_weights:
            return ops.Attended(out, None)
        listed = ops.edge_index_of(edges.graph)
        if self.add_self_loops and (real := ops.real_rows(edges.graph)) is not None:
            listed, alpha = listed[:, real], alpha[real]
        return ops.Attended(out, (listed, alpha))


class AdditiveAttention(GraphAttention):
    """The score of `GATConv` as an `edge_update` step, for calls that the kernel cannot serve."""

    def edge_term(self, m: Parts, edge: Array) -> Array:
        return mapped_dots(m.att_edge, m.lin_edge, edge)

    def edge_update(
        self,
        m: Parts,
        alpha_j: Array,
        alpha_i: Array | None,
        edge_attr: Array | None,
        index: Array,
        ptr: Array | None,
        dim_size: Size | None,
        graph: Graph | None = None,
    ) -> Array:
        scores = alpha_j if alpha_i is None else alpha_j + alpha_i
        scores = scores if edge_attr is None else scores + self.edge_term(m, edge_attr)
        return self.weights(
            m,
            ops.leaky_relu(scores, self.negative_slope),
            index if graph is None else graph,
            dim_size,
        )
