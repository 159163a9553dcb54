import math
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import dropped, plus
from xgnn.spec import (
    Array,
    Edges,
    Layer,
    Parameter,
    Part,
    Parts,
    Random,
    Uniform,
    convolution,
    is_untouched,
    spec_of,
)
from xgnn.spec.options import check_counts, check_probability


class GroupedLinear(Layer):
    """A linear map that splits the channels into `groups`, and maps each group by itself."""

    channels: int
    groups: int = 1
    bias: bool = True

    def parts(self) -> dict[str, object]:
        width = self.channels // self.groups
        uniform = Uniform(1 / math.sqrt(width))
        return {
            "weight": Parameter((self.groups, width, width), uniform),
            "bias": Parameter((self.channels,), uniform) if self.bias else None,
        }

    def forward(self, m: Parts, x: Array) -> Array:
        grouped = x.reshape(*x.shape[:-1], self.groups, self.channels // self.groups)
        out = ops.einsum("...gi,gio->...go", grouped, m.weight).reshape(x.shape)
        return ops.rounded_like(plus(out, m.bias), out)


class LayerAttention(Layer):
    """The attention inside `DNAConv`.

    Queries of shape `[rows, queries, channels]` attend to keys of shape `[rows, keys, channels]`.
    """

    channels: int
    heads: int = 1
    groups: int = 1
    dropout: float = 0.0
    bias: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "channels", "heads", "groups")
        check_probability("dropout", self.dropout)
        for name, count in (("heads", self.heads), ("groups", self.groups)):
            if self.channels % count:
                raise ValueError(f"{name} is {count}; it must divide channels, {self.channels}")

    def parts(self) -> dict[str, object]:
        lin = GroupedLinear(self.channels, self.groups, self.bias)
        random = Random() if self.dropout else None
        return {"lin_q": lin, "lin_k": lin, "lin_v": lin, "random": random}

    def mapped(self, m: Parts | Part, query: Array, key: Array, value: Array) -> list[Array]:
        """The mapped query, key and value, each as `[rows, entries, heads, channels / heads]`."""
        found = m.lin_q(query), m.lin_k(key), m.lin_v(value)
        return [x.reshape(*x.shape[:-1], self.heads, self.channels // self.heads) for x in found]

    def weights(self, m: Parts | Part, dots: Array) -> Array:
        """The softmax of `dots` [rows, keys, ...] over the keys and one extra score of 0."""
        scores = ops.widen(dots) / math.sqrt(self.channels // self.heads)
        peak = ops.stop_gradient(ops.maximum(ops.max(scores, 1, keepdims=True), 0))
        powers = ops.exp(scores - peak)
        weights = ops.rounded_like(powers / (powers.sum(1)[:, None] + ops.exp(-peak)), dots)
        return dropped(m, weights, self.dropout)

    def forward(self, m: Parts, query: Array, key: Array, value: Array) -> Array:
        queries, keys, values = self.mapped(m, query, key, value)
        weights = self.weights(m, ops.einsum("nqhc,nkhc->nkqh", queries, keys))
        return ops.einsum("nkqh,nkhc->nqhc", weights, values).reshape(query.shape)


class DNAConv(Summing):
    r"""Attention over the outputs that each neighbour had in all earlier layers.

    Fey 2019, "Just Jump: Dynamic Neighborhood Aggregation in Graph Neural Networks".

    With $x_{jl}$ the features of node $j$ in layer $l$, and $L$ the last layer, each head computes

    $$
    \begin{aligned}
    s_{ijl} &= \langle Q x_{iL}, K x_{jl} \rangle / \sqrt{d} \\
    \alpha_{ijl} &= \frac{\exp(s_{ijl})}{1 + \sum_k \exp(s_{ijk})} \\
    x'_i &= \sum_j S_{ij} \sum_l \alpha_{ijl} V x_{jl}
    \end{aligned}
    $$

    where $d$ is `channels / heads`, and $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency
    matrix of `GCNConv`. The 1 in the denominator lets a node ignore a neighbour altogether.

    Call it with `x` of shape `[nodes, layers, channels]`, the edges, and optionally `edge_weight`
    of shape `[edges]`. It returns `[nodes, channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output.
        heads: The number of attention heads.
        groups: The number of blocks on the diagonals of $Q$, $K$ and $V$.
        dropout: The probability that training drops an attention weight.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether $Q$, $K$ and $V$ have biases.
    """

    channels: int
    heads: int = 1
    groups: int = 1
    dropout: float = 0.0
    cached: bool = False
    normalize: bool = True
    add_self_loops: bool = True
    bias: bool = True
    _: KW_ONLY
    node_dim: int = 0

    def parts(self) -> dict[str, object]:
        options = self.channels, self.heads, self.groups, self.dropout, self.bias
        return {"multi_head": LayerAttention(*options)}

    def message(self, m: Parts, x_i: Array, x_j: Array, edge_weight: Array | None) -> Array:
        rows = m.multi_head(x_i[:, -1:], x_j, x_j)[:, 0]
        return rows if edge_weight is None else ops.astype(edge_weight, rows.dtype)[:, None] * rows

    @convolution("edge_weight", features="any", pairs=False)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        if x.ndim != 3:
            raise ValueError(f"x has shape {list(x.shape)}; expected [nodes, layers, channels]")
        x, given = ops.dense_features(x, self.channels), edges.weight
        edges, weight = edges.entries(x, self.normalize, self.add_self_loops)
        sources = edges.as_sources(x)
        if edges.is_linear and is_untouched(m.multi_head):
            out = self._fused(m.multi_head, edges, sources, x, weight)
        else:
            out = edges.propagate(x=(sources, x), edge_weight=weight)
        return ops.promoted(out, x if given is None else given)

    def _fused(
        self, live: Part, edges: Edges, sources: Array, x: Array, weight: Array | None
    ) -> Array:
        """The aggregated messages, with Q, K and V run on the nodes and only weights on edges."""
        attention: LayerAttention = spec_of(live)
        query, key, value = attention.mapped(live, x[:, -1:], sources, sources)
        query = ops.broadcast_to(query, (x.shape[0], *key.shape[1:]))
        weights = attention.weights(live, ops.sddmm(edges.graph, key, query))
        weights = weights if weight is None else weights * weight[:, None, None]
        out = ops.spmm(edges.graph, value, weights, str(edges.reduction)).sum(1)
        return ops.rounded_like(out, value).reshape(x.shape[0], self.channels)
