from xgnn import ops
from xgnn.layers.pool.assignments import Assignment, frobenius, quotient
from xgnn.spec import Array, fx_leaf


@fx_leaf
def dense_diff_pool(
    x: Array, adj: Array, s: Array, mask: Array | None = None, normalize: bool = True
) -> tuple[Array, Array, Array, Array]:
    """DiffPool: X' = S^T X and A' = S^T A S, for S = softmax(s) over the clusters.

    Ying et al. 2018, "Hierarchical Graph Representation Learning with Differentiable Pooling".

    Returns X' [graphs, clusters, features], A' [graphs, clusters, clusters], the link loss
    |A - S S^T| over the whole batch, and the entropy loss, which is the mean entropy of the rows
    of S. Padding is in neither.

    Args:
        x, adj, mask: as in `DenseGCNConv`.
        s: [graphs, nodes, clusters].
        normalize: whether the link loss is divided by the number of entries of `adj`.
    """
    graphs = ops.DenseGraphs(x, adj, mask)
    pooled = Assignment(graphs, graphs.of_nodes("s", s))
    adj, shares = graphs.adj, ops.widen(pooled.s)
    if graphs.mask is not None:
        is_real = ops.astype(graphs.mask, adj.dtype)
        adj = adj * is_real * ops.moveaxis(is_real, 1, 2)
    errors = frobenius(ops.widen(adj - pooled.s @ pooled.transposed))
    link = ops.norm(errors)
    entropies = -(shares * ops.log(ops.clip(shares, Assignment.EPSILON))).sum(-1)
    entropy = quotient(entropies.sum(), pooled.sizes().sum())
    if normalize:
        # Each graph of the batch counts, also where the graphs share `adj`, `s` or `mask`.
        sizes = ops.broadcast_to(pooled.sizes(), errors.shape)
        link = quotient(link, (sizes * sizes).sum())
    return pooled.x, pooled.adj, pooled.loss(link), pooled.loss(entropy)
