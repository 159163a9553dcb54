from xgnn import ops
from xgnn.layers.pool.assignments import Assignment, quotient
from xgnn.spec import Array, fx_leaf


@fx_leaf
def dense_mincut_pool(
    x: Array, adj: Array, s: Array, mask: Array | None = None, temp: Array | float = 1.0
) -> tuple[Array, Array, Array, Array]:
    """MinCutPool: X' = S^T X and A' = S^T A S, for S = softmax(s / temp) over the clusters.

    Bianchi, Grattarola and Alippi 2020, "Spectral Clustering with Graph Neural Networks for Graph
    Pooling".

    Returns X' [graphs, clusters, features]; A' [graphs, clusters, clusters], without its diagonal
    and normalised as in `GCNConv`; the cut loss -tr(S^T A S) / tr(S^T D S), for the degrees D; and
    the orthogonality loss |S^T S / |S^T S| - I / sqrt(clusters)|. The losses are means over the
    graphs that have a node. A graph with no edges has a cut loss of 0.

    Args:
        x, adj, mask: as in `DenseGCNConv`.
        s: [graphs, nodes, clusters].
        temp: the temperature of the softmax.
    """
    if isinstance(temp, (int, float)) and not temp > 0:
        raise ValueError(f"temp is {temp}; expected a positive number")
    graphs = ops.DenseGraphs(x, adj, mask)
    pooled = Assignment(graphs, graphs.of_nodes("s", s) / temp)
    volume = (graphs.degrees() * ops.widen(pooled.s) ** 2).sum(-1).sum(-1)
    cut = graphs.mean(-quotient(pooled.inner_weight(), volume))
    return pooled.x, pooled.normalized_adj(), pooled.loss(cut), pooled.orthogonality_loss()
