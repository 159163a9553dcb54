from xgnn import ops
from xgnn.layers.pool.assignments import Assignment, frobenius, quotient
from xgnn.spec import Array, fx_leaf


@fx_leaf
def dense_diff_pool(
    x: Array, adj: Array, s: Array, mask: Array | None = None, normalize: bool = True
) -> tuple[Array, Array, Array, Array]:
    r"""DiffPool: coarsens dense graphs by a soft assignment of their nodes to clusters.

    Ying et al. 2018, "Hierarchical Graph Representation Learning with Differentiable Pooling".

    With $S = \operatorname{softmax}(s)$ over the clusters, the new graphs and the two losses are

    $$
    \begin{aligned}
    X' &= S^\top X \\
    A' &= S^\top A S \\
    L_{\text{link}} &= \|A - S S^\top\|_F \\
    L_{\text{entropy}} &= -\operatorname{mean}_i \sum_k S_{ik} \log S_{ik}
    \end{aligned}
    $$

    The norm and the mean each cover the whole batch. Padding changes neither loss.

    It returns `(x, adj, link_loss, entropy_loss)`, where `x` is `[graphs, clusters, features]` and
    `adj` is `[graphs, clusters, clusters]`.

    Args:
        x: The features, `[graphs, nodes, features]`.
        adj: The adjacency matrices, `[graphs, nodes, nodes]`.
        s: The scores of the assignment, `[graphs, nodes, clusters]`.
        mask: Booleans `[graphs, nodes]` that are false for padding, or None.
        normalize: Whether to divide the link loss by the number of entries of `adj` between real
            nodes.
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
