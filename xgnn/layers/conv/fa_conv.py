from typing import Any

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Linear, dropped
from xgnn.spec import Array, Edges, Parts, Random, convolution
from xgnn.spec.options import check_probability


class FAConv(Summing):
    """x'_i = eps x0_i + sum_j a_ij S_ij x_j, where a_ij = tanh(<att_l, x_j> + <att_r, x_i>).

    Bo et al. 2021, "Beyond Low-frequency Information in Graph Convolutional Networks". S is the
    matrix of `GCNConv`, whose options `cached` and `add_self_loops` this shares.

    Called with x and x_0 [nodes, channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, channels]; with `return_attention_weights=True`, that and (edge_index, a [edges]).

    Args:
        channels: the width of the input and the output, or -1 to take it from the first input.
        eps: the factor of x0.
        dropout: the probability that training drops an a_ij.
        normalize: whether S is normalised. Otherwise it holds the weights, and gets no self-loops.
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
