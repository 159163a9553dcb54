"""Negative pairs, from `LinkNeighborLoader` and from the functions of `ops`."""

import itertools
import sys
import threading
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
import torch
import torch_geometric.sampler
from numpy.testing import assert_array_equal

from xgnn import ops
from xgnn.data import Data, HeteroData, LinkNeighborLoader, NegativeSampling, _sampler

A = np.array
BUYS = "user", "buys", "item"
EDGES = A([[0, 0, 1, 3, 3, 2, -1], [1, 2, 0, 3, 1, 0, 2]])


def pairs_of(index):
    return [*map(tuple, np.asarray(index).T.tolist())]


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize("amount", [1, 3])
@pytest.mark.parametrize("is_typed", [False, True])
def test_triplets(is_typed, amount, disjoint, pad):
    edges = np.random.default_rng(0).integers(9, size=(2, 22))
    data = HeteroData({BUYS: {"edge_index": edges}}) if is_typed else Data(edge_index=edges)
    how = {"mode": "triplet", "amount": amount}
    options = {"batch_size": 8, "shuffle": True, "disjoint": disjoint, "pad": pad}
    shapes = set()
    for batch in LinkNeighborLoader(
        data, [2], BUYS if is_typed else None, neg_sampling=how, **options
    ):
        users, items = (batch["user"], batch["item"]) if is_typed else (batch, batch)
        real = batch.input_id >= 0
        assert items.dst_neg_index.shape == (len(real), amount)[: 1 + (amount > 1)]
        sources, others = users.n_id[users.src_index[real]], items.dst_neg_index[real]
        found = sources, items.n_id[items.dst_pos_index[real]]
        assert_array_equal(found, edges[:, batch.input_id[real]])
        drawn = sources.repeat(amount), items.n_id[others].ravel()
        assert not set(pairs_of(drawn)) & set(pairs_of(edges))
        if disjoint:
            assert_array_equal(items.batch[others].ravel(), np.arange(real.sum()).repeat(amount))
        if pad:
            assert_array_equal(batch.seed_mask, real)
        shapes.add((items.n_id.shape, items.dst_neg_index.shape))
    assert (len(shapes) == 1) == pad


def test_negatives_follow_their_weights_among_the_pairs_that_are_free():
    sources, targets = A([1.0, 0, 2, 1]), A([1.0, 2, 3, 0])
    how = torch_geometric.sampler.NegativeSampling(
        "binary", 3000, *map(torch.tensor, (sources, targets))
    )
    (batch,) = LinkNeighborLoader(
        Data(edge_index=EDGES[:, :6]), [0], neg_sampling=how, batch_size=6, seed=0
    )
    seen = Counter(pairs_of(batch.n_id[batch.edge_label_index[:, batch.edge_label == 0]]))
    chances = np.outer(sources, targets)
    chances[tuple(EDGES[:, :6])] = 0
    counts = [seen[pair] for pair in pairs_of(chances.nonzero())]
    assert sum(counts) == 18_000
    assert (
        scipy.stats.chisquare(counts, 18_000 * chances[chances > 0] / chances.sum()).pvalue > 1e-4
    )


def test_a_negative_has_its_pairs_time_and_no_node_from_after_it():
    data = Data(edge_index=A([[0], [1]]), time=np.arange(30), num_nodes=30)
    options = {"time_attr": "time", "neg_sampling": ("binary", 99.5), "batch_size": 2, "seed": 0}
    (batch,) = LinkNeighborLoader(data, [1], [[0, 1], [2, 2]], edge_label_time=[3, 20], **options)
    assert batch.edge_label.tolist() == [1] * 2 + [0] * 199
    assert_array_equal(
        batch.edge_label_time[batch.batch[batch.edge_label_index]], [batch.edge_label_time] * 2
    )
    latest = batch.time[batch.edge_label_index].max(0)
    assert [latest[batch.edge_label_time == x].max() for x in (3, 20)] == [3, 20]


TIMED = Data(edge_index=A([[0, 1, 2, 3], [1, 2, 3, 0]]), time=A([1, 2, 3, 4]), num_nodes=9)


@pytest.mark.parametrize(
    ("mode", "earlier", "least_age"),
    [("binary", 0, 1), ("triplet", 0, 1), ("binary", 1, 0), (None, 0, 0)],
)
def test_against_negatives_a_pair_never_sees_its_own_edge(mode, earlier, least_age):
    times = TIMED.time - earlier
    options = {"time_attr": "time", "neg_sampling": mode, "batch_size": 4, "seed": 0}
    (batch,) = LinkNeighborLoader(TIMED, [-1], edge_label_time=times, **options)
    ages = times[batch.batch[batch.edge_index[1]]] - batch.time
    assert ages.min() == least_age
    assert_array_equal((batch.seed_time if mode == "triplet" else batch.edge_label_time)[:4], times)


@pytest.mark.parametrize(("other", "seen"), [(5, [0]), (3, [0, 1])], ids=["links", "classes"])
def test_given_negatives_hide_a_pairs_own_edge_and_classes_of_edges_do_not(other, seen):
    pairs = [[1, 2], [2, other]]
    (batch,) = LinkNeighborLoader(
        TIMED, [-1], pairs, [1, 0], [2, 3], time_attr="time", batch_size=2
    )
    assert sorted(batch.e_id[batch.batch[batch.edge_index[1]] == 0]) == seen


def test_later_edges_do_not_shape_the_negatives():
    past = Data(edge_index=TIMED.edge_index[:, :2], time=TIMED.time[:2], num_nodes=9)
    options = {"time_attr": "time", "neg_sampling": ("binary", 300), "batch_size": 2, "seed": 0}
    drawn = []
    for data in (past, TIMED):
        (batch,) = LinkNeighborLoader(data, [1], past.edge_index, None, past.time, **options)
        drawn.append(pairs_of(batch.n_id[batch.edge_label_index[:, 2:]]))
    assert drawn[0] == drawn[1] and not set(drawn[1]) & set(pairs_of(past.edge_index))


def test_other_threads_run_while_negatives_are_drawn():
    """Python hands the GIL over only when it is released, once the interval is long enough."""
    pool = _sampler.Pool(np.arange(9), np.full(400_000, 9), None)
    has_started, steps, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: has_started.wait() and steps.append("other"))
    other.start()
    sys.setswitchinterval(100)
    try:
        barred = np.arange(40)
        has_started.set()
        for _ in range(200):
            steps or _sampler.negatives(pool, pool, barred, 9, 0)
        assert steps == ["other"]
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize(
    "convert", [np.asarray, torch.tensor, jnp.asarray], ids=["numpy", "torch", "jax"]
)
@pytest.mark.parametrize(("sizes", "undirected"), [(5, False), (5, True), ((4, 6), False)])
def test_negative_sampling_can_give_every_free_pair(sizes, undirected, convert):
    edges = convert(EDGES.astype(np.int32))
    found = ops.negative_sampling(edges, sizes, 99, force_undirected=undirected)
    free = set(itertools.product(*map(range, np.broadcast_to(sizes, 2)))) - set(pairs_of(EDGES))
    free -= {(x, x) for x in range(5) if sizes == 5} | set(pairs_of(EDGES[::-1]) * undirected)
    assert sorted(pairs_of(found)) == sorted(free)
    assert (type(found), found.dtype) == (type(edges), edges.dtype)


def test_negative_sampling_is_uniform_and_follows_its_seed():
    seen = Counter(
        x for seed in range(500) for x in pairs_of(ops.negative_sampling(EDGES, 5, 3, seed=seed))
    )
    assert len(seen) == 15 and scipy.stats.chisquare([*seen.values()]).pvalue > 1e-4
    runs = [torch.manual_seed(x) and ops.negative_sampling(EDGES, 99).tolist() for x in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2] and np.shape(runs[0]) == (2, 6)
    assert ops.negative_sampling(EDGES, (2 * 10**9,) * 2, 0.5).shape == (2, 3)
    assert ops.negative_sampling(EDGES.astype(np.int8), 1000, 99).max() > 127


@pytest.mark.parametrize("loops", [False, True])
def test_structured_negative_sampling(loops):
    edges = torch.tensor(EDGES).repeat(1, 60)
    source, target, other = ops.structured_negative_sampling(edges, 4, loops, seed=0)
    assert torch.equal(torch.stack([source, target]), edges)
    free = set(itertools.product(range(4), repeat=2)) - set(pairs_of(EDGES))
    free = {pair for pair in free if loops or pair[0] != pair[1]}
    assert set(pairs_of([source, other])) == free | {(-1, -1)}


def linked(**options):
    return list(LinkNeighborLoader(Data(edge_index=A([[0, 0], [0, 1]])), [1], **options))


MISUSES = [
    (lambda: NegativeSampling("pairs"), "mode is 'pairs'"),
    (lambda: NegativeSampling("triplet", 0.5), "a whole one for triplets"),
    (lambda: NegativeSampling("triplet", src_weight=[1]), "no src_weight"),
    (lambda: linked(neg_sampling="triplet"), "no negative pair can be drawn for the source 0"),
    (lambda: linked(neg_sampling="triplet", edge_label=[1, 1]), "triplets take no edge_label"),
    (lambda: linked(neg_sampling="binary", neg_sampling_ratio=1), "and no neg_sampling"),
    (lambda: linked(neg_sampling=("binary", 1, [1, 1, 1])), r"src_weight has shape \[3\]"),
    (lambda: linked(neg_sampling=("binary", 1, [0, 0])), "exist and have a weight"),
    (lambda: ops.negative_sampling(EDGES, 3), r"edge_index has 3, which is outside \[0, 3\)"),
    (lambda: ops.negative_sampling(EDGES, 5, -1), "num_neg_samples is -1"),
    (lambda: jax.jit(lambda x: ops.negative_sampling(x, 5))(EDGES), "outside jit"),
    (lambda: ops.structured_negative_sampling(A([[0, 0], [0, 1]])), "node 0 has an edge to every"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        make()


@pytest.mark.parametrize(
    ("how", "seen"),
    [
        ({"neg_sampling": "triplet"}, [[], [1], [1]]),
        ({"edge_label": np.array([1, 1, 0])}, [[], [], []]),
    ],
)
def test_no_pair_sees_its_own_edge_if_only_some_are_edges(how, seen):
    edges, pairs = np.array([[0, 2], [1, 3]]), np.array([[0, 4, 5], [1, 3, 3]])
    graph = Data(edge_index=edges, time=np.array([5, 5]), num_nodes=6)
    loader = LinkNeighborLoader(
        graph, [-1], pairs, edge_label_time=[5, 5, 5], time_attr="time", seed=0, **how
    )
    found = [batch.e_id.tolist() for batch in loader]
    assert found[0] == []
    assert [[x for x in ids if x == 1] for ids in found] == seen
