from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import beside
from xgnn.layers.dense import Linear
from xgnn.layers.norm import BatchNorm1d
from xgnn.spec import Array, Edges, Pair, Parts, convolution, with_batch
from xgnn.spec.options import Aggr, Channels, channel_pair, check_count


class CGConv(Propagating):
    r"""Gated convolution for the graphs of crystals.

    Xie and Grossman 2018, "Crystal Graph Convolutional Neural Networks".

    $$
    \begin{aligned}
    z_{ij} &= [x_i, x_j, e_{ji}] \\
    x'_i &= x_i + \operatorname{aggr}_{j \to i} \sigma(W_f z_{ij} + b_f) \odot
      \operatorname{softplus}(W_s z_{ij} + b_s)
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]` unless `dim` is 0. For a bipartite graph, `x` is a pair for the sources and the
    targets. The keyword `batch` marks padded targets with -1. It returns `[targets, channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output, or a pair of widths for the sources and
            the targets.
        dim: The width of the edge features.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        batch_norm: Whether the aggregate goes through a batch norm before it is added to $x_i$.
        bias: Whether to add $b_f$ and $b_s$.
    """

    takes_batch = True

    channels: Channels
    dim: int = 0
    aggr: Aggr = "add"
    batch_norm: bool = False
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_count("dim", self.dim)
        source, target = channel_pair(self.channels, 0)
        lin = Linear(source + target + self.dim, target, self.bias)
        return {"lin_f": lin, "lin_s": lin, "bn": BatchNorm1d(target) if self.batch_norm else None}

    def message(self, m: Parts, x_i: Array, x_j: Array, edge_attr: Array | None) -> Array:
        z = ops.concat([x_i, x_j, *beside(edge_attr, x_j)])
        return ops.sigmoid(m.lin_f(z)) * ops.softplus(m.lin_s(z))

    @convolution("edge_attr", "batch", width="channels", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        out = edges.propagate(x=x, edge_attr=edges.features_if(self.dim or None))
        return x.target + (out if m.bn is None else with_batch(m.bn, out, edges.batch, None))
