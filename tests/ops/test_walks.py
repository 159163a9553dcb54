"""`random_walk`, against the distribution that defines node2vec."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
import torch
from numpy.testing import assert_array_equal

from xgnn import ops
from xgnn.ops import walks

# In no order, with a duplicate, a loop and padding. No edge leaves node 4, and 5 and 6 have none.
ROW = np.array([1, 0, 1, -1, 1, 2, 1, 0, 3, 1, 2, 2, 3])
COL = np.array([3, 1, 0, 2, 2, 1, 4, 2, 1, 3, 2, -1, 0])
START = np.array([0, 1, 2, 3, 4, 5, 6, -1] * 8)


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, jnp.asarray])
@pytest.mark.parametrize("q", [1, 0.5])
def test_walks_follow_the_edges_and_stay_at_a_dead_end(convert, q):
    given = [convert(x) for x in (ROW, COL, START)]
    found = ops.random_walk(*given, 5, q=q, return_edge_indices=True, seed=0)
    assert all(type(x) is type(given[2]) and x.dtype == given[2].dtype for x in found)
    nodes, edges = map(np.asarray, found)
    here, there, moves = nodes[:, :-1], nodes[:, 1:], edges >= 0
    assert nodes.shape == (len(START), 6)
    assert_array_equal(nodes[:, 0], START)
    assert_array_equal(moves, np.isin(here, [0, 1, 2, 3]))
    assert_array_equal(np.where(moves, ROW[edges], here), here)
    assert_array_equal(np.where(moves, COL[edges], here), there)
    assert set(edges[moves]) == set(np.flatnonzero((ROW >= 0) & (COL >= 0)))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 3), (4, 0.5), (1e-9, 1), (300, 200)])
def test_steps_have_the_weights_of_node2vec(p, q, monkeypatch):
    monkeypatch.setattr(walks, "_MOST_EDGES", 1000)
    start = np.repeat([0, 3], 10_000)
    nodes, edges = ops.random_walk(ROW, COL, start, 2, p, q, return_edge_indices=True, seed=1)
    for before, node in [(0, 1), (0, 2), (3, 1), (3, 0)]:
        leaving = np.flatnonzero((node == ROW) & (COL >= 0))
        is_near = np.isin(COL[leaving], COL[before == ROW])
        weights = np.where(COL[leaving] == before, 1 / p, np.where(is_near, 1, 1 / q))
        taken = edges[(nodes[:, 0] == before) & (nodes[:, 1] == node), 1]
        counts = np.bincount(taken, minlength=len(ROW))[leaving]
        assert scipy.stats.binomtest(len(taken), 10_000, 0.5).pvalue > 1e-4
        assert scipy.stats.chisquare(counts, weights / weights.sum() * len(taken)).pvalue > 1e-4


def test_walks_follow_torchs_seed_or_a_generator():
    def walk(seed, own=False):
        key = torch.Generator().manual_seed(seed) if own else None
        torch.manual_seed(0 if own else seed)
        return ops.random_walk(*map(torch.tensor, (ROW, COL, START)), 5, key=key)

    for own in (False, True):
        assert walk(1, own).equal(walk(1, own)) and not walk(1, own).equal(walk(2, own))


def test_a_jax_key_gives_the_same_walks_under_jit():
    def walk(row, key):
        return ops.random_walk(row, jnp.asarray(COL), START, 5, 2, 0.5, key=key)

    row, first, second = jnp.asarray(ROW), *jax.random.split(jax.random.key(0))
    assert_array_equal(jax.jit(walk)(row, first), walk(row, first))
    both = jax.vmap(walk, (None, 0))(row, jnp.stack([first, second]))
    assert_array_equal(both[0], walk(row, first))
    assert (both[0] != both[1]).any()
    with pytest.raises(ValueError, match="pass key="):
        walk(row, None)


def test_edges_that_change_in_place_are_sorted_again():
    row, col, start = torch.tensor([0]), torch.tensor([1]), torch.tensor([0])
    assert ops.random_walk(row, col, start, 1).tolist() == [[0, 1]]
    assert ops.random_walk(row, col.add_(1), start, 1).tolist() == [[0, 2]]


def test_no_edges_no_starts_and_no_steps():
    assert ops.random_walk(ROW[:0], COL[:0], START[6:8], 2, 2).tolist() == [[6] * 3, [-1] * 3]
    assert ops.random_walk(ROW, COL, START[:0], 2, 2).shape == (0, 3)
    assert_array_equal(ops.random_walk(ROW, COL, START, 0), START[:, None])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"num_nodes": 4}, IndexError, r"col has 4, which is outside \[0, 4\)"),
        ({"num_nodes": 6}, IndexError, "start has 6"),
        ({"start": np.array([-2])}, IndexError, "start has -2"),
        ({"col": COL[1:]}, ValueError, "row has 13 edges, but col has 12"),
        ({"walk_length": -1}, ValueError, "walk_length is -1"),
        ({"q": 0}, ValueError, "q is 0"),
        ({"key": torch.Generator()}, TypeError, "with NumPy's, pass seed"),
        ({"key": torch.Generator(), "seed": 0}, ValueError, "both key and seed"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        ops.random_walk(**{"row": ROW, "col": COL, "start": START, "walk_length": 2} | options)


def test_a_torch_trace_does_not_freeze_a_walk():
    given = tuple(map(torch.tensor, (ROW, COL, START)))
    with pytest.raises(TypeError, match="random_walk runs on the host"):
        torch.jit.trace(lambda *given: ops.random_walk(*given, 2), given)


def test_edges_that_were_changed_through_numpy_are_sorted_again():
    row, col, start = torch.tensor([0]), torch.tensor([1]), torch.tensor([0])
    assert ops.random_walk(row, col, start, 1).tolist() == [[0, 1]]
    col.numpy()[0] = 2
    assert ops.random_walk(row, col, start, 1).tolist() == [[0, 2]]
