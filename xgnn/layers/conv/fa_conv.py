from typing import Any

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Linear, dropped
from xgnn.spec import Array, Edges, Parts, Random, convolution
from xgnn.spec.options import check_probability


class FAConv(Summing):
    r"""Frequency adaptive convolution, whose attention weights may be negative.

    Bo et al. 2021, "Beyond Low-frequency Information in Graph Convolutional Networks".

    $$
    \begin{aligned}
    \alpha_{ij} &= \tanh\left(\langle a_l, x_j \rangle + \langle a_r, x_i \rangle\right) \\
    x'_i &= \epsilon x^{(0)}_i + \sum_j \alpha_{ij} S_{ij} x_j
    \end{aligned}
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` and the network's first features `x_0`, both `[nodes, channels]`, then the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, channels]`. With
    `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the weights
    are `[edges]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output, or -1 to take it from the first input.
        eps: The factor $\epsilon$ of the first features.
        dropout: The probability that training drops an attention weight.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
    """

    channels: int
    eps: float = 0.1
    dropout: float = 0.0
    cached: bool = False
    add_self_loops: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_probability("dropout", self.dropout)
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        att = Linear(self.channels, 1, False)
        return {"att_l": att, "att_r": att, "random": Random() if self.dropout else None}

    def _entries(self, m: Parts, attention: Array, weight: Array | None) -> Array:
        attention = dropped(m, attention, self.dropout)
        return attention if weight is None else attention * weight

    def message(
        self, m: Parts, x_j: Array, alpha_j: Array, alpha_i: Array, edge_weight: Array | None
    ) -> Array:
        return self._entries(m, ops.tanh(alpha_j + alpha_i)[:, 0], edge_weight)[:, None] * x_j

    @convolution("edge_weight", pairs=False, width="channels")
    def forward(
        self,
        m: Parts,
        x: Array,
        x_0: Array,
        edges: Edges,
        return_attention_weights: bool | None = None,
    ) -> Any:
        edges, weight = edges.entries(x, self.normalize, self.add_self_loops)
        graph, sources = edges.graph, edges.as_sources(x)
        left, right = m.att_l(sources), m.att_r(x)
        attention = ops.tanh(ops.gather_src(graph, left) + ops.gather_dst(graph, right))[:, 0]
        if edges.reduction is None:
            out = edges.propagate(x=(sources, x), alpha=(left, right), edge_weight=weight)
        else:
            out = edges.product(sources, self._entries(m, attention, weight))
        out = ops.promoted(out, edges.weight)
        if self.eps != 0:
            out = out + self.eps * _first_features(x_0, x)
        if not return_attention_weights:
            return out
        listed = ops.edge_index_of(graph)
        if self.normalize and self.add_self_loops and (real := ops.real_rows(graph)) is not None:
            listed, attention = listed[:, real], attention[real]
        return out, edges.shown(listed, attention)


def _first_features(x_0: Array, x: Array) -> Array:
    x_0 = ops.dense_features(x_0, ops.width(x), "x_0")
    if x_0.ndim != 2 or not ops.may_have_rows(x_0, ops.static_shape(x)[0]):
        shapes = [list(ops.static_shape(features)) for features in (x_0, x)]
        raise ValueError(f"x_0 has shape {shapes[0]}; expected that of x, {shapes[1]}")
    return x_0
