"""Convolutions with a learnt gate on each message, or on each node's update."""

from dataclasses import KW_ONLY
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.options import Channels, channel_pair, check_count, check_counts, total
from xgnn.layers.activations import activation
from xgnn.layers.basic import Linear
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.conv.projection import bias_part, on_edges, plus, with_root
from xgnn.layers.inputs import dense, dense_pair, featured_edges, single, width_of
from xgnn.layers.norm import BatchNorm1d
from xgnn.layers.recurrent import GRUCell
from xgnn.ops.build import as_pair
from xgnn.spec import Parameter, Uniform


class CGConv(Aggregating):
    """x'_i = x_i + aggr_j sigmoid(W_f z + b_f) softplus(W_s z + b_s), with z = [x_i, x_j, e_ji].

    Xie and Grossman 2018, "Crystal Graph Convolutional Neural Networks".

    Called with x [nodes, channels] or a pair for sources and targets, the edges, and edge_attr
    [edges, dim] unless `dim` is 0. Returns the shape of the targets' x. `batch` marks padded
    targets with -1.

    Args:
        channels: the width of the input, or of the sources and the targets.
        dim: the width of the edge features.
        aggr: a name, a list or an aggregation.
        batch_norm: whether the aggregate goes through one.
        bias: whether to add b_f and b_s.
    """

    takes_batch = True

    channels: Channels
    dim: int = 0
    aggr: Any = "add"
    batch_norm: bool = False
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        check_count("dim", self.dim)
        source, target = channel_pair(self.channels, 0)
        lin = Linear(source + target + self.dim, target, self.bias)
        return {"lin_f": lin, "lin_s": lin, "bn": BatchNorm1d(target) if self.batch_norm else None}

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_attr: Array = None,
        *,
        batch: Array = None,
        batch_size: Size = None,
    ) -> Array:
        x = source, target = dense_pair(x, as_pair(self.channels), needs_target=True)
        graph, edge = featured_edges(self, edge_index, x, edge_attr, self.dim or None)
        gate, value = [on_edges(lin, graph, target, source, edge) for lin in (m.lin_f, m.lin_s)]
        out = self.aggregate(m, graph, ops.sigmoid(gate) * ops.softplus(value))
        return target + (out if m.bn is None else m.bn(out, batch, batch_size))


class GatedGraphConv(Aggregating):
    """Repeats h_i = GRU(aggr_j e_ji h_j W_l, h_i) for each layer l, from h = x filled with zeros.

    Li et al. 2016, "Gated Graph Sequence Neural Networks".

    Called with x [nodes, at most out_channels], the edges, and optionally edge_weight e [edges].
    Returns [nodes, out_channels]. `bias` is that of the GRU.
    """

    out_channels: int
    num_layers: int
    aggr: Any = "add"
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        check_counts(self, "out_channels", "num_layers")
        width = self.out_channels
        weight = Parameter((self.num_layers, width, width), Uniform(width**-0.5))
        return {"weight": weight, "rnn": GRUCell(width, self.bias)}

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        x = dense(single(self, x))
        graph, weight = ops.as_graph(edge_index, x, edge_weight)
        if (spare := self.out_channels - width_of(x)) < 0:
            raise ValueError(
                f"x has {width_of(x)} channels, but the layer takes at most {self.out_channels}"
            )
        x = ops.concat([x, namespace(x=x)[0].full(x, (x.shape[0], spare), 0, x.dtype)])
        for layer in range(self.num_layers):
            x = m.rnn(self.propagate(m, graph, x @ m.weight[layer], weight), x)
        return x


class ResGatedGraphConv(Aggregating):
    """x'_i = W_skip x_i + sum_j act(W_k x_i + W_q x_j) W_v x_j + b, over the sources j of i.

    Bresson and Laurent 2017, "Residual Gated Graph ConvNets".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        act: a name, a function or a module.
        edge_dim: the width of the edge features, which join the input of W_k, W_q and W_v.
        root_weight: whether to add W_skip x_i.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    act: Any = "sigmoid"
    edge_dim: int | None = None
    root_weight: bool = True
    bias: bool = True
    _: KW_ONLY
    aggr: Any = "add"

    def parts(self) -> dict[str, Any]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        return {
            "bias": bias_part(out, self.bias),
            "act": activation(self.act),
            "lin_key": Linear(total(target, self.edge_dim or 0), out),
            "lin_query": Linear(total(source, self.edge_dim or 0), out),
            "lin_value": Linear(total(source, self.edge_dim or 0), out),
            "lin_skip": Linear(target, out, False) if self.root_weight else None,
        }

    def forward(self, m: Any, x: Any, edge_index: Any, edge_attr: Array = None) -> Array:
        x = source, target = dense_pair(x, as_pair(self.in_channels), needs_target=True)
        graph, edge = featured_edges(self, edge_index, x, edge_attr, self.edge_dim)
        key = on_edges(m.lin_key, graph, target, None, edge)
        query, value = [on_edges(f, graph, None, source, edge) for f in (m.lin_query, m.lin_value)]
        out = self.aggregate(m, graph, m.act(key + query) * value)
        return plus(with_root(out, m.lin_skip, target), m.bias)
