from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import beside
from xgnn.layers.dense import Linear
from xgnn.layers.norm import BatchNorm1d
from xgnn.spec import Array, Edges, Pair, Parts, convolution, with_batch
from xgnn.spec.options import Aggr, Channels, channel_pair, check_count


class CGConv(Propagating):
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
