"""Neighbour search, sampling and voxels, against brute force and SciPy."""

import math

import jax
import numpy as np
import pytest
import torch
import torch_geometric.data
import torch_geometric.transforms
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from support.backends import to_numpy

from xgnn import layers, reference, transforms
from xgnn.data import Data

RNG = np.random.default_rng(0)
# Points, and their graphs. Whole coordinates give ties, and are exact in every dtype.
CLOUDS = {
    "random": (RNG.normal(size=(70, 3)), None),
    "ties": (RNG.integers(3, size=(50, 2)).astype(np.float32), None),
    "batch": (RNG.integers(9, size=(90, 3)).astype(np.float16), RNG.choice([-1, 0, 2, 2, 3], 90)),
    "few": (RNG.normal(size=(5, 20)), np.array([0, 0, 1, 2, 2])),
    "empty": (np.zeros((0, 3)), np.zeros(0, int)),
}
clouds = pytest.mark.parametrize(("x", "batch"), CLOUDS.values(), ids=CLOUDS)


def brute_force(x, y, k, batch_x, batch_y, r=math.inf, loop=True):
    distances, pairs = reference.squared_distances(y, x), []
    for i, row in enumerate(distances):
        near = (row < r * r) & (loop | (np.arange(len(x)) != i))
        if batch_x is not None:
            near &= (batch_x == batch_y[i]) & (batch_x >= 0)
        pairs += [(i, j) for j in row.argsort(kind="stable") if near[j]][:k]
    return np.array(pairs, int).reshape(-1, 2).T


def check(backend, function, expected, *arrays):
    """Exact when it is called eagerly, and padded at the end under jit."""
    given = [None if x is None else backend.array(x) for x in arrays]
    assert_array_equal(to_numpy(function(*given)), expected, strict=True)
    found, size = backend.run(function, *arrays), expected.shape[-1]
    assert_array_equal(found[..., :size], expected)
    assert (found[..., size:] == -1).all()


@clouds
def test_knn_graph(backend, x, batch):
    expected = brute_force(x, x, 4, batch, batch, loop=False)[::-1]
    check(backend, lambda x, batch: layers.knn_graph(x, 4, batch), expected, x, batch)


@clouds
def test_radius_graph(backend, x, batch):
    def search(x, batch):
        return layers.radius_graph(x, 2.0, batch, True, 6, "target_to_source")

    check(backend, search, brute_force(x, x, 6, batch, batch, 2.0), x, batch)


def test_queries_of_their_own(backend):
    (x, batch), y, batch_y = CLOUDS["batch"], RNG.normal(4, 3, (9, 3)), np.arange(-1, 8) % 5 - 1
    expected = brute_force(x, y, 3, batch, batch_y)
    check(backend, lambda x, y, *b: layers.knn(x, y, 3, *b), expected, x, y, batch, batch_y)
    expected = brute_force(x, y, 99, None, None, 4.5)
    check(backend, lambda x, y: layers.radius(x, y, 4.5, max_num_neighbors=99), expected, x, y)
    check(backend, lambda x, y: layers.knn(x, y, 2), np.zeros((2, 0), int), x[:0], y)


def test_cosine(backend):
    x = CLOUDS["random"][0]
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    expected = brute_force(unit, unit, 2, None, None, loop=False)[::-1]
    check(backend, lambda x: layers.knn_graph(x, 2, cosine=True), expected, x)


def test_points_that_are_not_finite_have_no_edges(backend):
    x = CLOUDS["random"][0].copy()
    x[3, 1], x[40, 0] = np.nan, np.inf
    batch = np.where(np.isfinite(x).all(1), 0, -1)
    expected = brute_force(np.nan_to_num(x, posinf=0), np.nan_to_num(x, posinf=0), 2, batch, batch)
    check(backend, lambda x: layers.knn(x, x, 2), expected, x)


def test_large_clouds_match_scipy():
    """An outlier, or no limit on the neighbours, may cost neither quadratic time nor memory."""
    x = np.concatenate([RNG.random((200_000, 3)), [[1e12, 0, 0]]])
    tree = cKDTree(x)
    found = layers.knn_graph(torch.tensor(x), 5, loop=True).numpy()
    assert_array_equal(found[0].reshape(-1, 5)[:-1], tree.query(x, 5)[1][:-1])
    found = layers.radius_graph(torch.tensor(x), 0.01, max_num_neighbors=10**9).numpy()
    assert set(map(tuple, found.T[found[0] < found[1]].tolist())) == tree.query_pairs(0.01)
    same = layers.knn_graph(torch.zeros(300_000, 3), 2).numpy()
    assert_array_equal(same[0, 4:], np.tile([0, 1], 299_998))


@clouds
def test_fps(backend, x, batch):
    graphs, expected = np.zeros(len(x), int) if batch is None else batch, []
    for own in (np.flatnonzero(graphs == graph) for graph in range(4)):
        if len(own):
            expected += own[reference.farthest(x[own], math.ceil(len(own) / 4))].tolist()
    sample = lambda x, batch: layers.fps(x, batch, 0.25, False, 4)  # noqa: E731
    check(backend, sample, np.array(expected, int), x, batch)


def test_fps_starts_anywhere_and_repeats_with_its_key():
    x, batch = torch.randn(8, 2), torch.tensor([0, 1] * 4)
    starts = {tuple(layers.fps(x, batch, 0.25).tolist()) for _ in range(400)}
    assert starts == {(a, b) for a in range(0, 8, 2) for b in range(1, 8, 2)}
    x = jax.numpy.asarray(CLOUDS["random"][0])
    taken = layers.fps(x, key=jax.random.key(1)).tolist()
    assert taken == reference.farthest(np.asarray(x), 35, taken[0])
    assert taken == layers.fps(x, key=jax.random.key(1)).tolist()
    with pytest.raises(ValueError, match="pass key="):
        layers.fps(x)


def test_voxel_grid(backend):
    pos = np.array([[0, 0], [11, 9], [2, 8], [2, 2], [8, 3], [99, 99], [np.nan, 0]], np.float32)
    batch = np.array([0, 0, 0, 1, 1, -1, 1])
    found = backend.run(lambda *x: layers.voxel_grid(x[0], 5, x[1]), pos, batch)
    assert found.tolist() == [0, 5, 3, 6, 7, -1, -1]
    found = backend.run(lambda pos: layers.voxel_grid(pos, [5, 10], None, -1, [18, 14]), pos)
    assert found.tolist() == [0, 6, 0, 0, 1, 7, -1]
    assert backend.run(lambda pos: layers.voxel_grid(pos, 1.0), pos[:0]).shape == (0,)


def test_voxel_numbers_never_wrap_round():
    with jax.enable_x64(False), pytest.raises(ValueError, match="more voxels than an index"):
        layers.voxel_grid(jax.numpy.eye(3), 1e-4)
    assert layers.voxel_grid(torch.eye(3), 2**-13).tolist() == [8192 * 8193**i for i in range(3)]


@pytest.mark.parametrize("name", ["Cartesian", "Distance"])
@pytest.mark.parametrize(
    "options", [{}, {"norm": False, "cat": False}, {"max_value": 9.0, "interval": (-1.0, 3.0)}]
)
def test_edge_features_match_pyg(backend, name, options):
    arrays = {"pos": RNG.normal(size=(6, 3)), "edge_index": RNG.integers(6, size=(2, 11))}
    arrays["edge_attr"] = RNG.normal(size=11)
    theirs = torch_geometric.data.Data(**{k: torch.tensor(x) for k, x in arrays.items()})
    expected = getattr(torch_geometric.transforms, name)(**options)(theirs).edge_attr
    transform = getattr(transforms, name)(**options)
    assert_allclose(transform(Data(**arrays)).edge_attr, expected, 1e-12, 1e-12)
    assert theirs.edge_attr.ndim == 1 and transform(theirs).edge_attr.shape == expected.shape

    def run(pos, edge_index, edge_attr):
        return transform(Data(pos=pos, edge_index=edge_index, edge_attr=edge_attr)).edge_attr

    padded = np.append(arrays["edge_index"], [[2], [-1]], 1), np.append(arrays["edge_attr"], 0)
    found = backend.run(run, arrays["pos"], *padded)
    assert_allclose(found, np.pad(expected, [(0, 1), (0, 0)]), 1e-12, 1e-12)


MISUSES = [
    (lambda x: layers.knn_graph(x, -1), "k is -1"),
    (lambda x: layers.knn_graph(x.long(), 2), "x has dtype int64"),
    (lambda x: layers.knn_graph(x, 2, torch.zeros(3).long()), "batch has 3 entries, but x has 4"),
    (lambda x: layers.knn_graph(x, 2, flow="up"), "flow is 'up'"),
    (lambda x: layers.knn(x, x[:, :2], 2), "x has 3 axes, but y has 2"),
    (lambda x: layers.knn(x, x, 2, torch.zeros(4).long()), "only one of batch_x and batch_y"),
    (lambda x: layers.radius_graph(x, math.nan), "r is nan"),
    (lambda x: layers.fps(x, ratio=1.5), "ratio is 1.5"),
    (lambda x: layers.voxel_grid(x, 0), "size is 0"),
    (lambda x: layers.voxel_grid(x, torch.tensor(-1.0)), "size is not positive"),
    (lambda x: layers.voxel_grid(x, [1] * 4), "size has 4 values, but pos has 3 axes"),
    (lambda x: transforms.Distance()(Data(pos=x)), "needs data with both pos and edge_index"),
]


@pytest.mark.parametrize(("misuse", "message"), MISUSES, ids=[m for _, m in MISUSES])
def test_bad_input(misuse, message):
    with pytest.raises((TypeError, ValueError), match=message):
        misuse(torch.randn(4, 3))


@pytest.mark.parametrize("bad", [-2, 2**32])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, batch: layers.knn_graph(x, 2, batch),
        lambda x, batch: layers.radius(x, x, 1.0, batch * 0, batch),
        lambda x, batch: layers.voxel_grid(x, 1.0, batch),
        lambda x, batch: layers.max_pool_x(batch * 0, x, batch),
    ],
    ids=["knn_graph", "radius", "voxel_grid", "max_pool_x"],
)
def test_a_bad_batch_is_named(backend, call, bad):
    with pytest.raises(IndexError, match=f"batch {bad} at position 2 is outside"):
        call(backend.array(np.ones((4, 3))), backend.array(np.array([0, -1, bad, 1])))
