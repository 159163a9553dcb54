import math
from collections.abc import Sequence

from xgnn import ops
from xgnn.layers.dense import MLP, dropped
from xgnn.layers.pool.assignments import Assignment, quotient
from xgnn.spec import Array, Layer, Parts, Random
from xgnn.spec.options import check_counts, check_probability


class DMoNPooling(Layer):
    """X' = selu(S^T X) and A' = S^T A S, for S = softmax(mlp(X)) over the clusters.

    Tsitsulin et al. 2023, "Graph Clustering with Graph Neural Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. Returns S [graphs, nodes, k]; X'
    and A' as in `dense_mincut_pool`; and three losses, each a mean over the graphs that have a
    node. For a graph of n nodes whose degrees d sum to 2m, they are:

        spectral        -tr(S^T (A - d d^T / 2m) S) / 2m, or 0 without edges
        orthogonality   |S^T S / |S^T S| - I / sqrt(k)|
        cluster         sqrt(k) |sum_i S_i| / n - 1

    Args:
        channels: the width of the input; or that and the hidden widths of mlp, which is linear.
        k: the number of clusters.
        dropout: the probability that training drops an output of mlp.
    """

    channels: int | Sequence[int]
    k: int
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_counts(self, "k")
        check_probability("dropout", self.dropout)
        self.parts()

    def parts(self) -> dict[str, object]:
        widths = self.channels if isinstance(self.channels, Sequence) else [self.channels]
        return {"mlp": MLP([*widths, self.k], act=None, norm=None), "random": Random()}

    def forward(
        self, m: Parts, x: Array, adj: Array, mask: Array | None = None
    ) -> tuple[Array, Array, Array, Array, Array, Array]:
        graphs = ops.DenseGraphs(x, adj, mask)
        scores = m.mlp(graphs.x)
        scores = dropped(m, scores, self.dropout)
        pooled = Assignment(graphs, scores)

        s, degrees = ops.widen(pooled.s), graphs.masked(ops.widen(graphs.degrees()))
        total = degrees.sum(1)[:, 0]
        expected = quotient(((s * degrees).sum(1) ** 2).sum(-1), total)
        spectral = graphs.mean(quotient(expected - pooled.inner_weight(), total))
        cluster = graphs.mean(quotient(ops.norm(s.sum(1)), pooled.sizes()) * math.sqrt(self.k) - 1)
        cluster = ops.promoted(ops.rounded_like(cluster, pooled.x), graphs.x)
        # A copy of S, which the backward pass needs unchanged.
        results = ops.promoted(pooled.s, graphs.x) * 1, ops.selu(pooled.x), pooled.normalized_adj()
        return *results, pooled.loss(spectral), pooled.orthogonality_loss(), cluster
