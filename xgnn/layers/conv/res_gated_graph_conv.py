from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import beside, with_root
from xgnn.layers.dense import Linear, activation, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Act, Channels, channel_pair, joined_width


class ResGatedGraphConv(Summing):
    """x'_i = W_skip x_i + sum_j act(W_k x_i + W_q x_j) W_v x_j + b, over the sources j of i.

    Bresson and Laurent 2017, "Residual Gated Graph ConvNets".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        act: a name, a function or a module.
        edge_dim: the width of the edge features, which join the input of W_k, W_q and W_v.
        root_weight: whether to add W_skip x_i. None leaves it out but holds W_skip.
        bias: whether to add b.
    """

    switches = ("root_weight",)

    in_channels: Channels
    out_channels: int
    act: Act = "sigmoid"
    edge_dim: int | None = None
    root_weight: bool | None = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        return {
            "bias": bias_part(out, self.bias),
            "act": activation(self.act),
            "lin_key": Linear(joined_width(target, self.edge_dim or 0), out),
            "lin_query": Linear(joined_width(source, self.edge_dim or 0), out),
            "lin_value": Linear(joined_width(source, self.edge_dim or 0), out),
            "lin_skip": None if self.root_weight is False else Linear(target, out, False),
        }

    def message(
        self, m: Parts, k_i: Array, q_j: Array, v_j: Array, edge_attr: Array | None
    ) -> Array:
        if edge_attr is not None:
            k_i = m.lin_key(ops.concat([k_i, *beside(edge_attr, k_i)]))
            q_j = m.lin_query(ops.concat([q_j, *beside(edge_attr, q_j)]))
            v_j = m.lin_value(ops.concat([v_j, *beside(edge_attr, v_j)]))
        return m.act(k_i + q_j) * v_j

    @convolution("edge_attr", width="in_channels", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        edge = edges.features_if(self.edge_dim)
        if edge is None:
            k, q, v = m.lin_key(x.target), m.lin_query(x.source), m.lin_value(x.source)
            out = edges.propagate(k=k, q=q, v=v, edge_attr=None)
        else:
            out = edges.propagate(k=x.target, q=x.source, v=x.source, edge_attr=edge)
        skip = None if self.root_weight is None else m.lin_skip
        return plus(with_root(out, skip, x.target), m.bias)
