"""The metrics beside PyG's, and the search beside a dense one."""

import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch_geometric.metrics
from numpy.testing import assert_allclose, assert_array_equal

from xgnn import metrics

RNG = np.random.default_rng(0)
METRICS = [(f"LinkPred{name}", {}) for name in ("Precision", "Recall", "MAP", "NDCG")]
METRICS += [(f"LinkPred{name}", {"weighted": True}) for name in ("Recall", "NDCG")]
every_metric = pytest.mark.parametrize(("name", "options"), METRICS, ids=str)


def batch(users=20):
    lists = RNG.permuted(np.tile(np.arange(15), (users, 1)), axis=1)[:, :8]
    pairs = np.stack(np.divmod(RNG.choice(15 * (users - 2), 4 * users, replace=False), 15))
    return lists, pairs, RNG.uniform(0.5, 3, 4 * users).astype(np.float32)


@every_metric
@pytest.mark.parametrize("k", [1, 5, 8])
def test_metrics_are_pygs(name, options, k):
    ours, theirs = (getattr(x, name)(k, **options) for x in (metrics, torch_geometric.metrics))
    for convert, users in [(np.asarray, 20), (torch.tensor, 7), (jnp.asarray, 20)]:
        given = batch(users)
        ours.to("cpu").update(*map(convert, given))
        theirs.update(*map(torch.tensor, given[: 2 + len(options)]))
        assert_allclose(ours.compute().item(), theirs.compute(), 1e-5)
    ours.reset()
    assert ours.compute() == 0


@every_metric
def test_repeats_and_padding_change_nothing(name, options):
    (lists, pairs, weights), metric = batch(), getattr(metrics, name)(9, **options)
    expected = metric(lists, pairs, weights)
    pairs, weights = (
        np.hstack([pairs, pairs, [[-1, 19], [3, -1]]]),
        np.r_[weights / 2, weights, 1, 1],
    )
    for last in (lists[:, :1], lists[:, :1] * 0 - 1):
        assert_allclose(metric(np.hstack([lists, last]), tuple(pairs), weights), expected)
    assert_allclose(metric.compute(), expected)


@pytest.mark.parametrize(
    "convert", [np.asarray, torch.tensor, jnp.asarray], ids=["numpy", "torch", "jax"]
)
@pytest.mark.parametrize("k", [3, 12])
def test_the_search_is_a_dense_one(convert, k, monkeypatch):
    monkeypatch.setattr(metrics.retrieval, "_MOST_SCORES", 40)
    users, items = (RNG.integers(-2, 3, (count, 2)).astype(np.float32) for count in (9, 10))
    barred, index = RNG.integers(9, size=(2, 30)), metrics.MIPSKNNIndex(convert(items[:4]))
    index.add(convert(items[4:]))
    score, found = index.search(convert(users), k, convert(barred))
    dense = np.pad(users @ items.T, [(0, 0), (0, 2)], constant_values=-np.inf)
    dense[tuple(barred)] = -np.inf
    best = np.argsort(-dense, 1, kind="stable")[:, :k]
    assert_array_equal(score, np.take_along_axis(dense, best, 1))
    assert_array_equal(found, np.where(np.isinf(np.asarray(score)), -1, best))
    assert type(found) is type(convert(barred))


def test_no_array_is_users_by_items():
    users, items = RNG.random((1000, 2), np.float32), RNG.random((40_000, 2), np.float32)
    tracemalloc.start()
    try:
        lists = metrics.MIPSKNNIndex(items).search(users, 5).index
        found = metrics.LinkPredRecall(5)(lists + 10**9, [np.arange(1000), lists[:, 2] + 10**9])
        assert found == 1 and tracemalloc.get_traced_memory()[1] < 1000 * 40_000 * 4 / 2
    finally:
        tracemalloc.stop()


ONE = np.ones((1, 2))
MISUSES = [
    (lambda: metrics.LinkPredMAP(0), "k is 0"),
    (lambda: metrics.LinkPredMAP(1)([[0.5]], [[0], [0]]), "pred_index_mat has dtype float64"),
    (lambda: metrics.LinkPredMAP(1)([[0]], [[1], [0]]), r"has 1, which is outside \[0, 1\)"),
    (lambda: metrics.LinkPredMAP(1)([[0]], [[0, 0, 0]]), r"the shape \[2, pairs\]"),
    (lambda: metrics.LinkPredNDCG(1, True)([[0]], [[0], [0]]), "needs a finite edge_label_weight"),
    (lambda: metrics.MIPSKNNIndex().search(ONE, 1), "the index has no items"),
    (lambda: metrics.MIPSKNNIndex(ONE).search(ONE.T, 1), r"expected \[rows, 2\]"),
    (lambda: metrics.MIPSKNNIndex(ONE * np.nan), "not finite"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        make()
