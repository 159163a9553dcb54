"""The kernels' references in float64, and how results are compared."""

from typing import Any

import numpy as np
from scipy import sparse, spatial

from benchmarks.graphs import Values
from benchmarks.problem import NEIGHBOURS, Problem

TOLERANCE = 2e-3  # room for a peer that sums a million float32 values one by one


def _probe(width: int) -> Values:
    return np.random.default_rng(0).uniform(1, 2, width)


def row_digest(values: Values) -> Values:
    """One random combination of each row: small to hand on, and every value counts in it."""
    values = values.reshape(len(values), -1)
    digest = np.einsum("ij,j->i", values, _probe(values.shape[1]))
    return np.where(np.isneginf(digest), 0, digest)  # some peers leave -inf for an empty maximum


def step_digest(result: tuple[Any, list[Values]]) -> Values:
    """The loss, then all first gradients, sorted since each library lays out its own weights."""
    loss, gradients = result
    return np.append(loss, np.sort(np.concatenate([g.ravel() for g in gradients]))).astype(float)


def row_error(found: Values, expected: Values) -> float:
    """The worst row's error, relative to that row plus a typical one."""
    return float(np.max(abs(found - expected) / (abs(expected) + np.mean(expected**2) ** 0.5)))


def step_error(found: Values, expected: Values) -> float:
    """Gradients are compared in norm, since rounding can flip a ReLU and so move a few of them."""
    gradients = np.linalg.norm(found[1:] - expected[1:]) / np.linalg.norm(expected[1:])
    return float(np.maximum(abs(found[0] / expected[0] - 1), gradients))


def spmm_sum(p: Problem) -> Values:
    ones, size = np.ones(p.edges.num_edges), (p.num_nodes, p.num_nodes)
    return sparse.csr_array((ones, p.edges.index[0], p.edges.rowptr), size) @ row_digest(p.x())


def spmm_max(p: Problem) -> Values:
    out, filled = np.zeros((p.width, p.num_nodes), np.float32), p.edges.degree > 0
    for result, column in zip(out, p.x().T.copy(), strict=True):
        result[filled] = np.maximum.reduceat(column[p.edges.index[0]], p.edges.rowptr[:-1][filled])
    return row_digest(out.T)


def sddmm(p: Problem) -> Values:
    x, y = p.x(), p.x_target()
    parts = np.array_split(p.edges.index, p.edges.num_edges // 2**14 + 1, axis=1)
    dots = [np.einsum("ij,ij->i", x[j], y[i], dtype=float) for j, i in parts]
    return row_digest(np.concatenate(dots))


def aggregate(p: Problem) -> Values:
    return np.bincount(p.edge_index()[1], row_digest(p.messages()), p.num_nodes)


def edge_softmax(p: Problem) -> Values:
    target, powers = p.edges.index[1], np.exp(p.scores().T, dtype=float, order="C")
    for head in powers:
        head /= np.bincount(target, head)[target]
    return row_digest(powers.T)


def entry_digest(p: Problem, entries: tuple[Values, Values]) -> Values:
    """A combination of each row's entries, in which a duplicate or an explicit zero counts too."""
    (row, col), values = entries
    return np.bincount(row, (values + 1) * _probe(p.num_nodes)[col], p.num_nodes)


def square(p: Problem) -> Values:
    index, values = p.matrix()
    matrix = sparse.csr_array((values.astype(float), tuple(index)), (p.num_nodes, p.num_nodes))
    product = (matrix @ matrix).tocoo()
    return entry_digest(p, (product.coords, product.data))


def neighbour_digest(p: Problem, edge_index: Values) -> Values:
    """A hash of the lengths of each target's edges, which does not depend on how ties break."""
    points, (source, target) = p.points().astype(np.int64), edge_index
    squares = ((points[source] - points[target]) ** 2).sum(1)
    return np.bincount(target, _probe(1009)[squares % 1009], p.num_nodes)


def _nearest(p: Problem, count: int, radius: float = np.inf) -> Values:
    points = p.points()
    found = spatial.KDTree(points).query(points, count + 1, distance_upper_bound=radius)[1][:, 1:]
    target, rank = np.nonzero(found < p.num_nodes)
    return neighbour_digest(p, (found[target, rank], target))


def knn(p: Problem) -> Values:
    return _nearest(p, NEIGHBOURS)


def within_radius(p: Problem) -> Values:
    return _nearest(p, 64, p.radius())
