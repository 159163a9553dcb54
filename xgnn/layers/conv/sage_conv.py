from xgnn import ops
from xgnn.layers.aggr import aggregation
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution, is_generated
from xgnn.spec.options import Aggr, Channels, Network, channel_pair


class SAGEConv(Propagating):
    """x'_i = W_l aggr_j x_j + b + W_r x_i, over the sources j of i.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). As in PyG, a sparse matrix's values weigh the x_j of a "mean", "sum",
    "max" or "min", but those of a `SparseTensor` do not. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        normalize: whether to scale each output to unit length.
        root_weight: whether to add W_r x_i. None leaves it out but holds W_r, as in `DirGNNConv`.
        project: whether x_j first goes through a linear map and a ReLU.
        bias: whether to add b.
    """

    switches = ("root_weight",)

    in_channels: Channels
    out_channels: int
    aggr: Aggr = "mean"
    normalize: bool = False
    root_weight: bool | None = True
    project: bool = False
    bias: bool = True

    def aggregator(self) -> Network | None:
        if self.aggr != "lstm":
            return super().aggregator()
        widths = dict.fromkeys(("in_channels", "out_channels"), channel_pair(self.in_channels)[0])
        return aggregation("lstm", widths | dict(self.aggr_kwargs or {}))

    def parts(self) -> dict[str, object]:
        source, target = channel_pair(self.in_channels)
        if self.project and source == -1:
            raise ValueError("project=True needs the width of the input, and not -1")
        return {
            "lin": Linear(source, source) if self.project else None,
            "lin_l": Linear(self.aggregated_width(source), self.out_channels, self.bias),
            "lin_r": None
            if self.root_weight is False
            else Linear(target, self.out_channels, False),
        }

    @convolution("size", features="sparse", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        # A subclass may have a `lin` of its own, as in PyG.
        if self.project or (m.lin is not None and is_generated(m)):
            x = Pair(ops.relu(m.lin(x.source)), x.target)
        out = self.mapped(edges, x, m.lin_l, None if self.root_weight is None else m.lin_r)
        return ops.normalize(out) if self.normalize else out
