from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Pair, Parts, convolution, scalar
from xgnn.spec.options import Network


class GINConv(Summing):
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

    nn: Network
    eps: float = 0.0
    train_eps: bool = False

    def parts(self) -> dict[str, object]:
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn}

    @convolution("size", "batch", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        out = self.aggregate_sources(edges, x)
        if x.target is not None:
            out = out + (1 + m.eps) * ops.dense_features(x.target, ops.width(out), "the targets' x")
        return edges.per_target(m.nn, out)
