from xgnn import ops
from xgnn.layers.aggr import aggregation
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution, is_generated
from xgnn.spec.options import Aggr, Channels, Network, channel_pair


class SAGEConv(Propagating):
    r"""GraphSAGE's convolution: one linear map for a node, and another for its neighbours' mean.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    x'_i = W_r x_i + W_l \operatorname{aggr}_{j \to i} x_j + b
    $$

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns
    `[targets, out_channels]`.

    As in PyG, the values of a sparse matrix weigh the $x_j$ in a `"mean"`, `"sum"`, `"max"` or
    `"min"`, but the values of a `SparseTensor` do not.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        normalize: Whether to scale each row of the output to length 1.
        root_weight: Whether to add $W_r x_i$. None leaves the term out but keeps its weights, as
            `DirGNNConv` needs.
        project: Whether each $x_j$ first goes through an affine map and a ReLU.
        bias: Whether to add $b$.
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
