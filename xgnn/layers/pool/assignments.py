"""What the dense pools share: a soft assignment of each node to the clusters."""

import math

from xgnn import ops
from xgnn.spec import Array


def quotient(a: Array, b: Array) -> Array:
    """a / b, or 0 where b is 0."""
    return ops.where(b == 0, 0, a / ops.where(b == 0, 1, b))


def frobenius(matrices: Array) -> Array:
    """The norm of each of a batch of matrices."""
    return ops.norm(ops.norm(matrices))


class Assignment:
    r"""A soft assignment of the nodes of dense graphs to clusters: the softmax of some scores.

    Attributes:
        s: The assignment $S$, of shape `[graphs, nodes, clusters]`, with zeros for padding.
        x: The clusters' features $S^\top X$.
        adj: The clusters' adjacency matrices $S^\top A S$.
    """

    EPSILON = 1e-15  # PyG's, in logarithms and divisors

    def __init__(self, graphs: ops.DenseGraphs, scores: Array) -> None:
        self.graphs = graphs
        self.s = graphs.masked(ops.softmax(scores, dim=-1))
        self.transposed = ops.moveaxis(self.s, 1, 2)
        self.x, self.adj = self.transposed @ graphs.x, self.transposed @ graphs.adj @ self.s

    def sizes(self) -> Array:
        """The number of real nodes in each graph, as floats [graphs]."""
        return self.graphs.masked(ops.ones_like(ops.widen(self.s[..., :1]))).sum(1)[:, 0]

    def inner_weight(self) -> Array:
        r"""The weight of the edges within clusters, $\operatorname{tr}(S^\top A S)$, by graph."""
        return ops.where(self.graphs.diagonal(self.adj), ops.widen(self.adj), 0).sum(-1).sum(-1)

    def orthogonality_loss(self) -> Array:
        """The loss that is 0 if the clusters are disjoint and of equal size, as in MinCutPool."""
        overlap = ops.widen(self.transposed @ self.s)
        identity = ops.astype(self.graphs.diagonal(overlap), overlap.dtype)
        overlap = quotient(overlap, frobenius(overlap)[:, None, None])
        distances = frobenius(overlap - identity / math.sqrt(ops.width(overlap)))
        return ops.rounded_like(self.graphs.mean(distances), self.x)

    def normalized_adj(self) -> Array:
        """The clusters' adjacency matrices without their diagonals, normalised as in `GCNConv`."""
        adj = ops.where(self.graphs.diagonal(self.adj), 0, ops.widen(self.adj))
        degree = adj.sum(-1)
        root = ops.sqrt(ops.where(degree == 0, 1, degree)) + self.EPSILON
        root = ops.where(degree == 0, math.inf, root)
        return ops.rounded_like(adj / root[:, None] / root[..., None], self.adj)

    def loss(self, value: Array) -> Array:
        """A loss that was computed in at least float32, in the dtype of the inputs."""
        return ops.promoted(ops.rounded_like(value, self.x), self.graphs.adj)
