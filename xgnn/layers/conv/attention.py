"""Convolutions that weigh each target's edges by a softmax of learnt scores."""

import math
import numbers
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.options import Channels, channel_pair, check_count, check_probability, set_option
from xgnn.core.primitives.attention import ADDITIVE, DOT, DYNAMIC, Attention
from xgnn.layers.basic import Linear, is_matrix
from xgnn.layers.conv.projection import bias_part
from xgnn.layers.conv.sharded import on_shards
from xgnn.layers.inputs import edges_and_features, feature_pair
from xgnn.ops.attention import attend, per_head_dot
from xgnn.ops.reductions import reduction_named
from xgnn.spec import Layer, Parameter, Random, Tied, glorot


def _check(layer: Any) -> None:
    check_count("out_channels", layer.out_channels, 1)
    check_count("heads", layer.heads, 1)
    check_probability("dropout", layer.dropout)
    if layer.edge_dim not in (None, -1):
        check_count("edge_dim", layer.edge_dim, 1)
    layer.parts()


def _check_fill(layer: Any) -> None:
    """Leaves `fill_value` as a reduction's name, a number or a tuple: data that any host holds."""
    fill = layer.fill_value.tolist() if hasattr(layer.fill_value, "tolist") else layer.fill_value
    if isinstance(fill, str):
        reduction_named(fill, "fill_value", ("sum", "mean", "max", "min", "mul"))
    elif isinstance(fill, list | tuple) and len(fill) in (1, layer.edge_dim):
        fill = float(fill[0]) if len(fill) == 1 else tuple(map(float, fill))
    elif not isinstance(fill, numbers.Real):
        raise ValueError(
            f"fill_value is {fill!r}; expected a reduction, a number or edge_dim numbers"
        )
    set_option(layer, "fill_value", fill)


def _width(layer: Any) -> int:
    return int(layer.heads * layer.out_channels if layer.concat else layer.out_channels)


def _heads(layer: Any, x: Array) -> Array:
    return None if x is None else x.reshape(x.shape[0], layer.heads, layer.out_channels)


def _joined(layer: Any, out: Array) -> Array:
    joins = layer.concat or layer.heads == 1
    return out.reshape(out.shape[0], _width(layer)) if joins else out.mean(1)


def _gat_edges(
    layer: Any, edge_index: Any, x: Any, edge_attr: Array, size: Any, dtype: Any
) -> tuple[Graph, Array]:
    fill = layer.fill_value if layer.add_self_loops else None
    return edges_and_features(layer, edge_index, x, edge_attr, layer.edge_dim, size, dtype, fill)


def _gat_options(layer: Any) -> tuple[float, float, bool]:
    return float(layer.negative_slope), float(layer.dropout), bool(layer.add_self_loops)


def _gat_output(layer: Any, m: Any, call: Attention, target: Array, with_weights: Any) -> Any:
    out, weights = attend(call, m.random if m.training else None, bool(with_weights))
    out = _joined(layer, out)
    if layer.residual and target is not None:
        out = out + m.res(target)
    out = out if m.bias is None else out + m.bias
    return (out, weights) if with_weights else out


def _gat_parts(layer: Any) -> dict[str, Any]:
    """What GATConv and GATv2Conv hold after their own parts."""
    inner, target = layer.heads * layer.out_channels, channel_pair(layer.in_channels)[1]
    return {
        "bias": bias_part(_width(layer), layer.bias),
        "lin_edge": Linear(layer.edge_dim, inner, False, "glorot") if layer.edge_dim else None,
        "res": Linear(target, _width(layer), False, "glorot") if layer.residual else None,
        "random": Random() if layer.dropout else None,
    }


class GATConv(Layer):
    """x'_i = sum_j a_ij W x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j leaky_relu(<att_src, W x_j> + <att_dst, W x_i> + <att_edge, W_e e_ji>).

    Veličković et al. 2018, "Graph Attention Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, heads * out_channels], or
    [targets, out_channels] without `concat`. With `return_attention_weights=True` it returns that
    and (edge_index, weights [edges, heads]), by a slower route that stores per-edge values.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        edge_dim: the width of the edge features, if there are any.
        fill_value: the features of those loops: a number, edge_dim numbers, or "mean", "add",
            "min", "max" or "mul" of the features of the node's other edges.
        bias: whether to add b.
        residual: whether to add a linear map of x_i.
    """

    in_channels: Channels
    out_channels: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    add_self_loops: bool = True
    edge_dim: int | None = None
    fill_value: Any = "mean"
    bias: bool = True
    residual: bool = False

    def __post_init__(self) -> None:
        _check(self)
        _check_fill(self)

    def parts(self) -> dict[str, Any]:
        source, target = channel_pair(self.in_channels)
        inner = self.heads * self.out_channels
        shared = not isinstance(self.in_channels, tuple | list)
        att = Parameter((1, self.heads, self.out_channels), glorot(self.heads, self.out_channels))
        return {
            "att_src": att,
            "att_dst": att,
            "att_edge": att if self.edge_dim else None,
            "lin": Linear(source, inner, False, "glorot") if shared else None,
            "lin_src": None if shared else Linear(source, inner, False, "glorot"),
            "lin_dst": None if shared else Linear(target, inner, False, "glorot"),
            **_gat_parts(self),
        }

    @on_shards
    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = feature_pair(x)
        graph, edge = _gat_edges(
            self, edge_index, (source, target), edge_attr, size, m.att_src.dtype
        )
        lin_src, lin_dst = (m.lin_src, m.lin_dst) if m.lin is None else (m.lin, m.lin)
        value = lin_src(source)
        if m.lin is not None and not isinstance(x, (tuple, list)):
            both = ops.linear(
                value, ops.concat([per_head_dot(m.att_src), per_head_dot(m.att_dst)], 0)
            )
            key, query = namespace(x=both)[0].split(both, self.heads)
        else:
            key = ops.linear(value, per_head_dot(m.att_src))
            query = None if target is None else ops.linear(lin_dst(target), per_head_dot(m.att_dst))
        if edge is not None and not is_matrix(m.lin_edge):
            edge = ops.linear(m.lin_edge(edge), per_head_dot(m.att_edge))
        elif edge is not None:  # the two maps are joined first, so an edge never gets every feature
            edge = ops.linear(edge, per_head_dot(m.att_edge) @ m.lin_edge.weight)
        options = ADDITIVE, *_gat_options(self)
        call = Attention(graph, key, query, _heads(self, value), edge, None, None, *options)
        return _gat_output(self, m, call, target, return_attention_weights)


class GATv2Conv(Layer):
    """x'_i = sum_j a_ij W_l x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j <att, leaky_relu(W_l x_j + W_r x_i + W_e e_ji)>.

    Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?". Called as `GATConv`
    is, and the options that are not listed here are the same.

    Args:
        share_weights: whether W_r is W_l.
        bias: whether to add b, and to give W_l and W_r biases.
    """

    in_channels: Channels
    out_channels: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    add_self_loops: bool = True
    edge_dim: int | None = None
    fill_value: Any = "mean"
    bias: bool = True
    share_weights: bool = False
    residual: bool = False

    def __post_init__(self) -> None:
        _check(self)
        _check_fill(self)

    def parts(self) -> dict[str, Any]:
        inner = self.heads * self.out_channels
        left, right = (
            Linear(n, inner, self.bias, "glorot") for n in channel_pair(self.in_channels)
        )
        return {
            "att": Parameter(
                (1, self.heads, self.out_channels), glorot(self.heads, self.out_channels)
            ),
            "lin_l": left,
            "lin_r": Tied("lin_l") if self.share_weights else right,
            **_gat_parts(self),
        }

    @on_shards
    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = feature_pair(x, needs_target=True)
        graph, edge = _gat_edges(self, edge_index, (source, target), edge_attr, None, m.att.dtype)
        key = _heads(self, m.lin_l(source))
        same = self.share_weights and not isinstance(x, (tuple, list))
        query = key if same else _heads(self, m.lin_r(target))
        edge = None if edge is None else _heads(self, m.lin_edge(edge))
        options = DYNAMIC, *_gat_options(self)
        call = Attention(graph, key, query, None, edge, m.att, None, *options)
        return _gat_output(self, m, call, target, return_attention_weights)


class TransformerConv(Layer):
    """x'_i = W_skip x_i + m_i, where m_i = sum_j a_ij (W_v x_j + W_e e_ji) and, for each head,

        a_ij = softmax_j <W_q x_i, W_k x_j + W_e e_ji> / sqrt(out_channels).

    Shi et al. 2021, "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
    Classification". Called as `GATConv` is.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        beta: whether a learnt gate g mixes the two terms, as g W_skip x_i + (1 - g) m_i.
        dropout: the probability that training drops an a_ij.
        edge_dim: the width of the edge features, which are then required.
        bias: whether the maps of the nodes have biases.
        root_weight: whether to add W_skip x_i.
    """

    in_channels: Channels
    out_channels: int
    heads: int = 1
    concat: bool = True
    beta: bool = False
    dropout: float = 0.0
    edge_dim: int | None = None
    bias: bool = True
    root_weight: bool = True

    def __post_init__(self) -> None:
        _check(self)

    def parts(self) -> dict[str, Any]:
        (source, target), inner = channel_pair(self.in_channels), self.heads * self.out_channels
        return {
            "lin_key": Linear(source, inner, self.bias),
            "lin_query": Linear(target, inner, self.bias),
            "lin_value": Linear(source, inner, self.bias),
            "lin_edge": Linear(self.edge_dim, inner, False) if self.edge_dim else None,
            "lin_skip": Linear(target, _width(self), self.bias),  # PyG holds it even when unused
            "lin_beta": Linear(3 * _width(self), 1, False)
            if self.beta and self.root_weight
            else None,
            "random": Random() if self.dropout else None,
        }

    @on_shards
    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = feature_pair(x, needs_target=True)
        key, query = _heads(self, m.lin_key(source)), _heads(self, m.lin_query(target))
        graph, edge = edges_and_features(
            self, edge_index, (source, target), edge_attr, self.edge_dim, dtype=key.dtype
        )
        if self.edge_dim and edge is None:
            raise ValueError(
                f"edge_attr is missing; this TransformerConv has edge_dim={self.edge_dim}"
            )
        edge = None if edge is None else _heads(self, m.lin_edge(edge))
        options = DOT, 1 / math.sqrt(self.out_channels), float(self.dropout), False
        call = Attention(
            graph, key, query, _heads(self, m.lin_value(source)), edge, None, None, *options
        )
        out, weights = attend(
            call, m.random if m.training else None, bool(return_attention_weights)
        )
        out = _joined(self, out)
        if m.lin_beta is not None:
            skip = m.lin_skip(target)
            gate = ops.sigmoid(m.lin_beta(ops.concat([out, skip, out - skip])))
            out = gate * skip + (1 - gate) * out
        elif self.root_weight:
            out = out + m.lin_skip(target)
        return (out, weights) if return_attention_weights else out
