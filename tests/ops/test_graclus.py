"""The greedy matching, and the normalised cut that weights it."""

import numpy as np
import pytest
import torch
import torch_geometric.utils
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import random_edges

from xgnn import layers, ops
from xgnn.cli import reference

RNG = np.random.default_rng(0)
NODES = 12
EDGES = RNG.integers(NODES - 1, size=(2, 22))
ATTR, X = RNG.normal(size=(22, 2)), RNG.normal(size=(NODES, 3))


def test_normalized_cut(backend):
    index = np.concatenate([EDGES, EDGES[::-1]], 1)
    weight = ATTR.ravel()
    expected = torch_geometric.utils.normalized_cut(
        torch.tensor(index), torch.tensor(weight), NODES
    )
    padded = np.append(index, [[-1], [0]], 1), np.append(weight, np.nan)
    found = backend.run(lambda *x: ops.normalized_cut(*x, NODES), *padded)
    assert_allclose(found, np.append(expected, 0), 1e-12)


PATH = np.stack([np.arange(99), np.arange(1, 100)])
MATCHINGS = {
    "weights": (random_edges(40, 40, 120, hub=30).edge_index, 40, RNG.normal(size=183)),
    "ties": (random_edges(40, 40, 90).edge_index, 40, RNG.integers(2, size=93).astype(np.float32)),
    "unweighted": (np.stack(np.nonzero(np.ones((33, 33)))), 33, None),
    "long-chain": (PATH, 100, np.arange(99.0)),
    "infinite": (PATH[:, :5], 6, np.array([-np.inf, -np.inf, -3, -np.inf, np.inf])),
    "no-edges": (PATH[:, :0], 3, None),
    "no-nodes": (PATH[:, :0], 0, None),
}


@pytest.mark.parametrize(("index", "count", "weight"), MATCHINGS.values(), ids=MATCHINGS)
def test_graclus_is_the_greedy_maximal_matching(backend, index, count, weight):
    cluster = backend.run(lambda *x: layers.graclus(*x, count), index, weight)
    edges, sizes = reference.Edges(index, count, count), np.bincount(cluster, minlength=count)
    source, target = index[:, edges.live & (index[0] != index[1])]
    assert sizes.max(initial=0) <= 2
    assert set(np.flatnonzero(sizes == 2)) == set(
        cluster[source[cluster[source] == cluster[target]]]
    )
    assert not ((sizes[cluster[source]] == 1) & (sizes[cluster[target]] == 1)).any()
    weight = np.zeros(index.shape[1]) if weight is None else weight
    assert_array_equal(cluster, reference.greedy_matching(edges, weight, count))
