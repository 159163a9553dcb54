"""Clusters, GraphSAINT's samplers and random walks."""

import pickle
from collections import Counter

import numpy as np
import pytest
import scipy.stats
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from support.backends import optional

import xgnn.data as xd
from xgnn.data import ClusterData, ClusterLoader, Data, RandomWalkLoader

A = np.array
CLUB = xd.karate_club()
CLUB.edge_attr = np.arange(156.0)
SAINTS = {
    "nodes": lambda data, **options: xd.GraphSAINTNodeSampler(data, 30, **options),
    "edges": lambda data, **options: xd.GraphSAINTEdgeSampler(data, 12, **options),
    "walks": lambda data, **options: xd.GraphSAINTRandomWalkSampler(data, 8, 2, **options),
}


def clusters(data=CLUB, **options):
    optional("pymetis")
    return ClusterData(data, 5, log=False, **options)


LOADERS = {
    name: lambda make=make, **x: make(CLUB, num_steps=3, **x) for name, make in SAINTS.items()
}
LOADERS["clusters"] = lambda **options: ClusterLoader(clusters(), 2, True, **options)


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("name", LOADERS)
def test_a_batch_is_the_subgraph_of_its_nodes(name, pad):
    loader = LOADERS[name](pad=pad, seed=0)
    copy, batches = pickle.loads(stored := pickle.dumps(loader)), list(loader)
    assert b"xgnn.data." not in stored
    assert_equal(list(map(vars, copy)), list(map(vars, batches)))
    for batch in batches:
        nodes, edges = batch.n_id[batch.n_id >= 0], batch.e_id[batch.e_id >= 0]
        assert sorted(edges) == np.flatnonzero(np.isin(CLUB.edge_index, nodes).all(0)).tolist()
        assert_array_equal(nodes[batch.edge_index[:, : len(edges)]], CLUB.edge_index[:, edges])
        assert_equal((batch.x[: len(nodes)], batch.edge_attr[: len(edges)]), (CLUB.x[nodes], edges))
    assert len(batches) == 3 and (len({(x.x.shape, x.e_id.shape) for x in batches}) == 1) == pad


def test_clusters_cover_the_graph_and_cut_few_edges():
    parts = clusters(CLUB.to("cpu"))
    assert sorted(torch.cat([part.n_id for part in parts]).tolist()) == list(range(34))
    assert sum(part.num_edges for part in parts) > 156 * 0.4  # a fifth, by chance
    assert_array_equal(parts[-1].n_id, np.flatnonzero(parts.owners == 4))


def test_kept_parts_are_read_only_for_their_own_graph(tmp_path, monkeypatch):
    first = clusters(save_dir=tmp_path)
    (file,) = tmp_path.iterdir()
    with monkeypatch.context() as patch:
        patch.delattr(optional("pymetis"), "part_graph")
        assert_array_equal(clusters(save_dir=tmp_path).owners, first.owners)
    file.write_bytes(file.read_bytes()[:99])
    assert_array_equal(clusters(save_dir=tmp_path).owners, first.owners)
    other = Data(edge_index=33 - CLUB.edge_index)
    assert_array_equal(clusters(other, save_dir=tmp_path).owners, clusters(other).owners)


@pytest.mark.parametrize("name", SAINTS)
def test_saints_weights_undo_its_bias(name):
    """Each node weighs 1/34 in the mean batch, and each edge 1 in those that have its target."""
    loader = SAINTS[name](
        CLUB, num_steps=600, sample_coverage=600, log=False, seed=1, num_workers=0
    )
    nodes, edges, times_drawn = np.zeros(34), np.zeros(156), np.zeros(34)
    for batch in loader:
        nodes[batch.n_id] += batch.node_norm * 34 / 600
        edges[batch.e_id] += batch.edge_norm
        times_drawn[batch.n_id] += 1
    assert_allclose(nodes, 1, 0.3)
    degrees = np.bincount(CLUB.edge_index[1])
    assert_allclose(np.bincount(CLUB.edge_index[1], edges) / times_drawn, degrees, 0.2)
    (batch,) = SAINTS[name](CLUB, sample_coverage=1, log=False, pad=True)
    assert_equal((batch.node_norm > 0, batch.edge_norm > 0), (batch.node_mask, batch.edge_mask))


def test_saint_prefers_edges_between_nodes_of_low_degree():
    data = Data(edge_index=A([[0, 0, 0, 4], [1, 2, 3, 5]]))
    loader = xd.GraphSAINTEdgeSampler(data, 1, 900, seed=0, num_workers=0)
    counts = np.bincount([batch.e_id[0] for batch in loader])
    assert scipy.stats.chisquare(counts, [200, 200, 200, 300]).pvalue > 1e-4


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 3), (40, 0.5), (1e9, 1e9), (2, 50)])
@pytest.mark.parametrize("weight_attr", [None, "w"])
def test_walks_follow_node2vec(p, q, weight_attr):
    """From 0 to 1, and then back to 0, to 0's neighbour 2, or away to 3 or 4."""
    data = Data(edge_index=A([[1, 0, 1, 1, 0, 1], [3, 2, 2, 0, 1, 4]]), w=A([1, 1, 2, 3, 9, 4]))
    options = {"input_nodes": [0], "weight_attr": weight_attr, "seed": 0}
    (batch,) = RandomWalkLoader(data, 4, None, 20_000, p, q, **options)
    walks = batch.pos_rw[batch.pos_rw[:, 1] == 1]
    chances = A([1 / p, 1, 1 / q, 1 / q]) * (A([3, 2, 1, 4]) if weight_attr else 1)
    counts = Counter(walks[:, 2].tolist())
    expected = len(walks) * chances / chances.sum()
    assert scipy.stats.chisquare([counts[x] for x in (0, 2, 3, 4)], expected).pvalue > 1e-4
    assert_allclose(len(walks) / 20_000, 0.9 if weight_attr else 0.5, atol=0.02)
    assert_array_equal(*walks[walks[:, 2] > 1, 2:].T)  # a dead end


def test_windows_of_walks():
    ring = Data(edge_index=A([np.arange(9), np.roll(np.arange(9), -1)]))
    loader = RandomWalkLoader(ring, 4, 3, 2, num_negative_samples=5, batch_size=6, pad=True, seed=0)
    full, last = pickle.loads(pickle.dumps(loader))
    assert full.pos_rw.shape == last.pos_rw.shape == (24, 3) and last.neg_rw.shape == (120, 3)
    assert last.pos_rw[last.pos_mask].tolist() == [
        [(start + step + x) % 9 for x in range(3)] for step in (0, 1) for start in [6, 7, 8] * 2
    ]
    assert last.neg_rw[:30, 0].tolist() == [6, 7, 8] * 10 and last.neg_mask.sum() == 60
    assert set(full.neg_rw[:, 2]) == set(range(9))


TYPED = Data(edge_index={("a", "to", "a"): CLUB.edge_index})
MISUSES = [
    (lambda: ClusterData(CLUB, 35), "num_parts is 35, but the graph has 34 nodes"),
    (lambda: ClusterData(TYPED, 2), "ClusterData takes a graph with one type"),
    (lambda: ClusterLoader(CLUB), "expected xgnn's ClusterData"),
    (lambda: SAINTS["nodes"](Data(x=CLUB.x, edge_index=CLUB.edge_index[:, :0])), "has no edges"),
    (lambda: SAINTS["nodes"](Data(**vars(CLUB), node_norm=CLUB.y), sample_coverage=1), "node_norm"),
    (lambda: RandomWalkLoader(CLUB, 3, 4), "walk_length is 3; expected at least 4"),
    (lambda: RandomWalkLoader(CLUB, 3, q=0), "q is 0"),
    (lambda: RandomWalkLoader(CLUB, 3, weight_attr="w"), "data has no such field"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
