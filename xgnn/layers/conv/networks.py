"""Convolutions around a network that the user gives: a spec, a native module or a function."""

from dataclasses import KW_ONLY
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.options import Channels, channel_pair, check_counts
from xgnn.core.primitives.attention import with_loops
from xgnn.layers.basic import Linear
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.conv.projection import bias_part, plus, with_root
from xgnn.layers.inputs import (
    dense,
    dense_pair,
    featured_edges,
    matrix_edges,
    per_edge,
    per_row,
    width_of,
)
from xgnn.ops.build import as_pair
from xgnn.spec.parts import scalar


def _with_own(m: Any, out: Array, target: Array, batch: Array, batch_size: Size) -> Array:
    """nn(out + (1 + eps) x_i)"""
    if target is not None:
        out = out + (1 + m.eps) * dense(target, width_of(out), "the targets' x")
    return per_row(m.nn, out, batch, batch_size)


def _input_width(nn: Any) -> int:
    while not hasattr(nn, "in_channels") and not hasattr(nn, "in_features"):
        steps = getattr(nn, "layers", nn)  # a Sequential of Flax's, or of torch's
        if not hasattr(steps, "__getitem__"):
            raise ValueError(
                "edge_dim needs an nn that has in_channels or in_features, as MLP does"
            )
        nn = steps[0]
    width: int = nn.in_features if hasattr(nn, "in_features") else nn.in_channels
    if width == -1:
        raise ValueError("edge_dim needs an nn whose input width is known, and not -1")
    return width


class GINConv(Aggregating):
    """x'_i = nn((1 + eps) x_i + sum_j x_j), over the sources j of i.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). batch gives each target's graph, or -1 for padding. It and batch_size
    go to the norms of an `nn` that is a spec.

    Args:
        nn: a spec such as `MLP`, a module of the host, or a function.
        eps: its value, or its first value.
        train_eps: whether eps is trained.
        aggr: a name, a list or an aggregation, in place of the sum.
    """

    takes_batch = True

    nn: Any
    eps: float = 0.0
    train_eps: bool = False
    _: KW_ONLY
    aggr: Any = "add"

    def parts(self) -> dict[str, Any]:
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn}

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        size: Any = None,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        source, target = dense_pair(x)
        graph, weight = matrix_edges(self, edge_index, (source, target), size)
        return _with_own(m, self.propagate(m, graph, source, weight), target, batch, batch_size)


class GINEConv(Aggregating):
    """x'_i = nn((1 + eps) x_i + sum_j relu(x_j + e_ji)), over the sources j of i.

    Hu et al. 2020, "Strategies for Pre-training Graph Neural Networks". Called as `GINConv` is,
    with edge_attr e [edges, features] after the edges, and has its options. With an `edge_dim`,
    e_ji goes through a linear map to the width of x_j.
    """

    takes_batch = True

    nn: Any
    eps: float = 0.0
    train_eps: bool = False
    edge_dim: int | None = None
    _: KW_ONLY
    aggr: Any = "add"

    def parts(self) -> dict[str, Any]:
        lin = None if self.edge_dim is None else Linear(self.edge_dim, _input_width(self.nn))
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn, "lin": lin}

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        size: Any = None,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        x = source, target = dense_pair(x)
        width = width_of(source) if self.edge_dim is None else self.edge_dim
        graph, edge = featured_edges(self, edge_index, x, edge_attr, width, size)
        edge = edge if m.lin is None else m.lin(edge)
        messages = ops.relu(ops.gather_src(graph, dense(source, width_of(edge))) + edge)
        return _with_own(m, self.aggregate(m, graph, messages), target, batch, batch_size)


class NNConv(Aggregating):
    """x'_i = W x_i + aggr_j x_j nn(e_ji) + b, where nn(e_ji) is read as a matrix [in, out].

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr e
    [edges, features], and optionally size (sources, targets). Returns [targets, out_channels].
    batch and batch_size are as in `GINConv`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        nn: maps edge_attr to [edges, in_channels * out_channels].
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    takes_batch = True

    in_channels: Channels
    out_channels: int
    nn: Any
    aggr: Any = "add"
    root_weight: bool = True
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        check_counts(self, "out_channels")
        target = channel_pair(self.in_channels)[1]
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "nn": self.nn,
            "lin": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        size: Any = None,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        x = source, target = dense_pair(x, (as_pair(self.in_channels)[0], -1))
        graph, edge = featured_edges(self, edge_index, x, edge_attr, -1, size)
        matrices = per_edge(m.nn, graph, edge, batch, batch_size)
        shape = width_of(source), self.out_channels
        if width_of(matrices) != shape[0] * shape[1]:
            raise ValueError(
                f"nn gives {width_of(matrices)} values an edge; expected {shape[0]} * {shape[1]}"
            )
        matrices = matrices.reshape(graph.num_edges, *shape)
        messages = namespace(x=source)[0].einsum(
            "ei,eio->eo", ops.gather_src(graph, source), matrices
        )
        out = self.aggregate(m, graph, messages)
        return plus(with_root(out, m.lin, target), m.bias)


def edge_messages(
    nn: Any, graph: Graph, source: Array, target: Array, batch: Array, batch_size: Size
) -> Array:
    """nn([x_i, x_j - x_i]) for each edge from j to i."""
    own = ops.gather_dst(graph, dense(target, width_of(source), "the targets' x"))
    joined = ops.concat([own, ops.gather_src(graph, source) - own])
    return per_edge(nn, graph, joined, batch, batch_size)


class EdgeConv(Aggregating):
    """x'_i = aggr_j nn([x_i, x_j - x_i]), over the sources j of i.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] or a pair for sources and targets, and the edges. `nn` is a spec
    such as `MLP`, a module of the host, or a function. batch and batch_size are as in `GINConv`.
    """

    takes_batch = True

    nn: Any
    aggr: Any = "max"

    def parts(self) -> dict[str, Any]:
        return {"nn": self.nn}

    def forward(
        self, m: Any, x: Any, edge_index: Any, *, batch: Array = None, batch_size: Size = None
    ) -> Array:
        source, target = dense_pair(x, needs_target=True)
        graph, _ = ops.as_graph(edge_index, (source, target))
        messages = edge_messages(m.nn, graph, source, target, batch, batch_size)
        return self.aggregate(m, graph, messages)


class PointNetConv(Aggregating):
    """x'_i = global_nn(max_j local_nn([x_j, pos_j - pos_i])), over the sources j of i.

    Qi et al. 2017, "PointNet++".

    Called with x [nodes, features] or None, pos [nodes, axes] or a pair for sources and targets,
    and the edges. batch and batch_size are as in `GINConv`.

    Args:
        local_nn: maps each edge, if it is given.
        global_nn: maps each target, if it is given.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
    """

    takes_batch = True

    local_nn: Any = None
    global_nn: Any = None
    add_self_loops: bool = True
    _: KW_ONLY
    aggr: Any = "max"

    def parts(self) -> dict[str, Any]:
        return {"local_nn": self.local_nn, "global_nn": self.global_nn}

    def forward(
        self,
        m: Any,
        x: Any,
        pos: Any,
        edge_index: Any,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        x, (source, target) = as_pair(x)[0], dense_pair(pos, needs_target=True)
        graph, _ = ops.as_graph(edge_index, (source, target))
        xp, _ = namespace(pos=source)
        graph = with_loops(xp, graph) if self.add_self_loops else graph
        target = dense(target, width_of(source), "the targets' pos")
        messages = ops.gather_src(graph, source) - ops.gather_dst(graph, target)
        if x is not None:
            messages = ops.concat([ops.gather_src(graph, dense_pair(x)[0]), messages])
        if m.local_nn is not None:
            messages = per_edge(m.local_nn, graph, messages, batch, batch_size)
        out = self.aggregate(m, graph, messages)
        return out if m.global_nn is None else per_row(m.global_nn, out, batch, batch_size)
