"""SciPy's sparse product and its k-d tree, each by the fastest route that was found."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, spatial

from benchmarks.graphs import Values
from benchmarks.problem import NEIGHBOURS, Problem, Tasks, Trial, Unsupported


def _trial(p: Problem, call: Callable[[], Any], read: Callable[[Any], Any]) -> Trial:
    if p.device != "cpu":
        raise Unsupported("runs only on a CPU")
    return Trial(call, read)


def _square(p: Problem, in_order: bool) -> Trial:
    """It starts and ends in CSR, whereas xgnn pays for reading and writing a list of entries."""
    index, values = p.matrix()
    matrix = sparse.csr_array((values, tuple(index.astype(np.int32))), (p.num_nodes, p.num_nodes))

    def call() -> Any:
        product = matrix @ matrix
        if in_order:
            product.sort_indices()
        return product

    return _trial(p, call, lambda product: (product.tocoo().coords, product.data))


def _tree(points: Values) -> spatial.cKDTree:
    return spatial.cKDTree(points, balanced_tree=False)  # midpoints are faster than medians here


def _knn(p: Problem) -> Trial:
    points, workers = p.points(), int(os.environ["OMP_NUM_THREADS"])  # the run's threads

    def read(found: Values) -> tuple[Values, Values]:
        return found[:, 1:].ravel(), np.arange(p.num_nodes).repeat(NEIGHBOURS)

    return _trial(p, lambda: _tree(points).query(points, NEIGHBOURS + 1, workers=workers)[1], read)


def _radius(p: Problem) -> Trial:
    """`query_pairs` has one thread, but on two cores it beats the queries that take `workers`."""
    points, radius = p.points(), p.radius()

    def call() -> Values:
        pairs = _tree(points).query_pairs(radius, output_type="ndarray").T
        return np.hstack([pairs, pairs[::-1]])

    return _trial(p, call, lambda edge_index: edge_index)


TASKS: Tasks = {"spspmm": partial(_square, in_order=True), "knn": _knn, "radius": _radius}
UNSORTED: Tasks = {"spspmm": partial(_square, in_order=False)}
