import math
from collections.abc import Sequence

from xgnn import ops
from xgnn.layers.dense import MLP, dropped
from xgnn.layers.pool.assignments import Assignment, quotient
from xgnn.spec import Array, Layer, Parts, Random
from xgnn.spec.options import check_counts, check_probability


class DMoNPooling(Layer):
    r"""Coarsens dense graphs into soft clusters that are trained for high modularity.

    Tsitsulin et al. 2023, "Graph Clustering with Graph Neural Networks".

    With $S = \operatorname{softmax}(\operatorname{MLP}(X))$ over the $k$ clusters, for a graph of
    $n$ nodes whose degrees $d$ sum to $2m$,

    $$
    \begin{aligned}
    X' &= \operatorname{SELU}(S^\top X) \\
    A' &= S^\top A S \\
    L_{\text{spectral}} &= -\frac{1}{2m} \operatorname{tr}\left(S^\top \left(A - \frac{d
      d^\top}{2m}\right) S\right) \\
    L_{\text{ortho}} &= \left\| \frac{S^\top S}{\|S^\top S\|_F} - \frac{I}{\sqrt{k}} \right\|_F \\
    L_{\text{cluster}} &= \frac{\sqrt{k}}{n} \left\| \sum_i S_i \right\| - 1
    \end{aligned}
    $$

    $A'$ then loses its diagonal, and is normalised as in `GCNConv`. Each loss is a mean over the
    graphs that have a node. A graph with no edges has a spectral loss of 0.

    Call it with `x` of shape `[graphs, nodes, channels]`, `adj` of shape `[graphs, nodes, nodes]`,
    and optionally `mask` of shape `[graphs, nodes]`, which is false for padding. It returns
    `(s, x, adj, spectral_loss, ortho_loss, cluster_loss)`, where `s` is `[graphs, nodes, k]`, `x`
    is `[graphs, k, channels]`, and `adj` is `[graphs, k, k]`.

    Args:
        channels: The width of the input, or a list of that width and the MLP's hidden widths. The
            MLP has no activation.
        k: The number of clusters.
        dropout: The probability that training drops an output of the MLP.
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
