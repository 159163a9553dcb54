from xgnn import ops
from xgnn.layers.pool.assignments import Assignment, quotient
from xgnn.spec import Array, fx_leaf


@fx_leaf
def dense_mincut_pool(
    x: Array, adj: Array, s: Array, mask: Array | None = None, temp: Array | float = 1.0
) -> tuple[Array, Array, Array, Array]:
    r"""MinCutPool: coarsens dense graphs into soft clusters that few edges run between.

    Bianchi, Grattarola and Alippi 2020, "Spectral Clustering with Graph Neural Networks for Graph
    Pooling".

    With $S = \operatorname{softmax}(s / T)$ over the $k$ clusters, and $D$ the degrees, the new
    graphs and the two losses are

    $$
    \begin{aligned}
    X' &= S^\top X \\
    A' &= S^\top A S \\
    L_{\text{cut}} &= -\frac{\operatorname{tr}(S^\top A S)}{\operatorname{tr}(S^\top D S)} \\
    L_{\text{ortho}} &= \left\| \frac{S^\top S}{\|S^\top S\|_F} - \frac{I}{\sqrt{k}} \right\|_F
    \end{aligned}
    $$

    $A'$ then loses its diagonal, and is normalised as in `GCNConv`. Each loss is a mean over the
    graphs that have a node. A graph with no edges has a cut loss of 0.

    It returns `(x, adj, cut_loss, ortho_loss)`, where `x` is `[graphs, clusters, features]` and
    `adj` is `[graphs, clusters, clusters]`.

    Args:
        x: The features, `[graphs, nodes, features]`.
        adj: The adjacency matrices, `[graphs, nodes, nodes]`.
        s: The scores of the assignment, `[graphs, nodes, clusters]`.
        mask: Booleans `[graphs, nodes]` that are false for padding, or None.
        temp: The temperature $T$ of the softmax.
    """
    if isinstance(temp, (int, float)) and not temp > 0:
        raise ValueError(f"temp is {temp}; expected a positive number")
    graphs = ops.DenseGraphs(x, adj, mask)
    pooled = Assignment(graphs, graphs.of_nodes("s", s) / temp)
    volume = (graphs.degrees() * ops.widen(pooled.s) ** 2).sum(-1).sum(-1)
    cut = graphs.mean(-quotient(pooled.inner_weight(), volume))
    return pooled.x, pooled.normalized_adj(), pooled.loss(cut), pooled.orthogonality_loss()
