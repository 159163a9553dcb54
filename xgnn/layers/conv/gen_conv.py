from xgnn import ops
from xgnn.layers.aggr import aggregation
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Activation, Chain, Linear
from xgnn.layers.norm import BatchNorm1d, LayerNorm, MessageNorm
from xgnn.spec import Array, Edges, Layer, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, Network, channel_pair, check_choice, check_counts


class GENConv(Propagating):
    r"""The convolution of DeeperGCN, whose aggregation ranges from the mean to the maximum.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    x'_i = \operatorname{MLP}\left(x_i + \operatorname{aggr}_{j \to i} \left(\operatorname{ReLU}(x_j
      + e_{ji}) + \epsilon\right)\right)
    $$

    An input that is not `out_channels` wide first goes through a linear map.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` marks padded targets with -1. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"softmax"` or `"powermean"`, a list of
            names, or an aggregation. `"softmax_sg"` is `"softmax"` with `semi_grad=True`.
        t: The inverse temperature of `SoftmaxAggregation`.
        learn_t: Whether to train `t`.
        p: The power of `PowerMeanAggregation`.
        learn_p: Whether to train `p`.
        msg_norm: Whether a `MessageNorm` scales the aggregate to the length of $x_i$.
        learn_msg_scale: Whether to train the scale of that `MessageNorm`.
        norm: The norm inside the MLP: `"batch"`, `"layer"`, `"instance"` or None.
        num_layers: The number of linear maps in the MLP.
        expansion: The hidden width of the MLP, as a multiple of `out_channels`.
        eps: The $\epsilon$ that is added to each message.
        bias: Whether the linear maps have biases.
        edge_dim: The width of the edge features, if it is not `out_channels`.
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
