from xgnn import ops
from xgnn.layers.aggr import aggregation
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Activation, Chain, Linear
from xgnn.layers.norm import BatchNorm1d, LayerNorm, MessageNorm
from xgnn.spec import Array, Edges, Layer, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, Network, channel_pair, check_choice, check_counts


class GENConv(Propagating):
    """x'_i = MLP(x_i + aggr_j (relu(x_j + e_ji) + eps)), over the sources j of i.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_attr e and size (sources, targets). Returns [targets, out_channels]. An input of another
    width first goes through a linear map. `batch` marks padded targets with -1.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name, a list or an aggregation; "softmax_sg" is "softmax" with `semi_grad`.
        t, learn_t: `t` and `learn` of `SoftmaxAggregation`.
        p, learn_p: `p` and `learn` of `PowerMeanAggregation`.
        msg_norm: whether the aggregate is scaled to the length of x_i.
        learn_msg_scale: whether a factor of that length is trained.
        norm: that of the MLP: "batch", "layer", "instance" or None.
        num_layers: the depth of the MLP.
        expansion: its hidden width over `out_channels`.
        eps: what is added to each message.
        bias: whether the linear maps have biases.
        edge_dim: the width of the edge features, if it is not `out_channels`.
    """

    takes_batch = True

    in_channels: Channels
    out_channels: int
    aggr: Aggr = "softmax"
    t: float = 1.0
    learn_t: bool = False
    p: float = 1.0
    learn_p: bool = False
    msg_norm: bool = False
    learn_msg_scale: bool = False
    norm: str | None = "batch"
    num_layers: int = 2
    expansion: int = 2
    eps: float = 1e-7
    bias: bool = False
    edge_dim: int | None = None

    def aggregator(self) -> Network | None:
        aggr, options = self.aggr, dict[str, object]()
        if aggr in ("softmax", "softmax_sg"):
            semi_grad = aggr == "softmax_sg"
            aggr, options = "softmax", {"t": self.t, "learn": self.learn_t, "semi_grad": semi_grad}
        elif aggr in ("powermean", "power"):
            aggr, options = "powermean", {"p": self.p, "learn": self.learn_p}
        else:
            return super().aggregator()
        return aggregation(aggr, options if self.aggr_kwargs is None else self.aggr_kwargs)

    def _mlp(self) -> Chain:
        check_choice("norm", self.norm, ("batch", "layer", "instance", None))
        width, hidden = self.out_channels, self.out_channels * self.expansion
        steps: list[Layer | None] = []
        # PyG's "instance" treats each node as an instance, so it is a layer norm without weights.
        by_node = LayerNorm(hidden, affine=self.norm == "layer", mode="node")
        norms = [BatchNorm1d(hidden) if self.norm == "batch" else by_node] * bool(self.norm)
        for _ in range(self.num_layers - 1):
            # None holds the place of PyG's dropout, which never drops anything.
            steps += [Linear(width, hidden, self.bias), *norms, Activation("relu"), None]
            width = hidden
        return Chain([*steps, Linear(width, self.out_channels, self.bias)])

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "num_layers", "expansion")
        (source, target), out = channel_pair(self.in_channels), self.out_channels

        def to_width(width: int | None) -> Linear | None:
            return None if width is None or width == out else Linear(width, out, self.bias)

        return {
            "lin_src": to_width(source),
            "lin_edge": to_width(self.edge_dim),
            "lin_aggr_out": to_width(self.aggregated_width(out)),
            "lin_dst": to_width(target),
            "mlp": self._mlp(),
            "msg_norm": MessageNorm(self.learn_msg_scale) if self.msg_norm else None,
        }

    def message(self, m: Parts, x_j: Array, edge_attr: Array | None) -> Array:
        if edge_attr is not None:
            x_j = x_j + (edge_attr if m.lin_edge is None else m.lin_edge(edge_attr))
        return ops.relu(x_j) + self.eps

    @convolution(
        "edge_attr", "size", "batch", needs_target=False, width="in_channels", batched=True
    )
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        width = self.edge_dim or (self.out_channels if edges.has_features else None)
        edge = edges.any_features(width)
        source = x.source if m.lin_src is None else m.lin_src(x.source)
        out = edges.propagate(x=(source, x.target), edge_attr=edge)
        out = out if m.lin_aggr_out is None else m.lin_aggr_out(out)
        if m.msg_norm is not None:
            out = m.msg_norm(source if x.target is None else x.target, out)
        if x.target is not None:
            out = out + (x.target if m.lin_dst is None else m.lin_dst(x.target))
        return edges.per_target(m.mlp, out)
