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
from support.backends import Jax, to_numpy

from xgnn import layers, transforms
from xgnn.cli import reference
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


def test_a_row_of_zeros_has_a_cosine_of_zero(backend):
    """It ranks between the rows that point with a query and those that point against it."""
    x = np.array([[1e-30, 0], [0, 0], [1e30, 3e30], [-1, 3]], np.float32)
    found = backend.run(lambda x: layers.knn(x, x[:1], 4, cosine=True), x)
    assert found[1].tolist() == [0, 2, 1, 3]


CROWD = RNG.integers(12, size=(330, 2)).astype(np.float32), RNG.choice([-1, 0, 0, 0, 0, 2], 330)


@pytest.mark.parametrize(
    ("r", "most"), [(9.0, None), (9.0, 65), (math.inf, 100), (math.inf, 10**12)]
)
def test_long_lists_of_neighbours(backend, r, most):
    x, batch = CROWD
    expected = brute_force(x, x, most, batch, batch, r, loop=False)[::-1]
    assert np.bincount(expected[1]).max() > 64

    def search(x, batch, **room):
        return layers.radius_graph(x, r, batch, max_num_neighbors=most, **room)

    assert_array_equal(to_numpy(search(*map(backend.array, CROWD))), expected, strict=True)
    size = expected.shape[1]
    padded, needed = backend.run(lambda *given: search(*given, capacity=size + 2), *CROWD)
    assert_array_equal(padded, np.pad(expected, [(0, 0), (0, 2)], constant_values=-1))
    assert needed == size


@clouds
def test_radius_finds_every_pair(backend, x, batch):
    expected = brute_force(x, x[:7], None, batch, batch, 1.5)

    def search(x, batch):
        return layers.radius(x, x[:7], 1.5, batch, None if batch is None else batch[:7])

    check(backend, search, expected, x, batch)


def test_jit_with_no_size_never_cuts_a_search_short():
    x = np.zeros((40, 3), np.float32)
    with pytest.raises(
        jax.errors.JaxRuntimeError, match="1560 edges do not fit a capacity of 1280"
    ):
        jax.jit(lambda x: layers.radius_graph(x, 1.0))(x).block_until_ready()
    with Jax("portable").active() as host:
        assert (host.run(lambda x: layers.radius_graph(x, 1.0), x) == -2).all()
    assert (jax.jit(lambda x: layers.knn_graph(x, 10**9))(x) >= 0).sum() == 2 * 1560


def test_more_pairs_than_the_limit_are_refused():
    with pytest.raises(ValueError, match="more than 2,000,000,000 edges"):
        layers.radius_graph(torch.rand(70_000, 3), 2.0)


CHOICES = {
    "knn": lambda x, batch: layers.knn(x[:1], x, 2, batch[:1], batch),
    "knn_graph": lambda x, batch: layers.knn_graph(x, 2, batch, cosine=True),
    "radius_graph": lambda x, batch: layers.radius_graph(x, 1.0, batch),
    "fps": lambda x, batch: layers.fps(x, batch, 0.5, False, 1),
    "voxel_grid": lambda x, batch: layers.voxel_grid(x, 1.0, batch),
}


@pytest.mark.parametrize("call", CHOICES.values(), ids=CHOICES)
def test_only_padding_may_be_not_finite(backend, call):
    x, batch = np.array([[0, 1], [1, 1], [0, 0.5], [np.nan, 0], [0, np.inf]]), np.zeros(5, int)
    with pytest.raises(ValueError, match="2 of the points have a coordinate that is not finite"):
        call(backend.array(x), backend.array(batch))
    if backend.framework == "jax" and backend.device != "cpu":
        assert (backend.run(call, x, batch) == -2).all()
    padded = backend.array(np.array([0, 0, 0, -1, -1]))
    found, expected = (
        call(backend.array(points), padded) for points in (x, np.nan_to_num(x, posinf=0))
    )
    assert_array_equal(*to_numpy([found, expected]))


def test_large_clouds_match_scipy():
    """An outlier, or no limit on the neighbours, may cost neither quadratic time nor memory."""
    x = np.concatenate([RNG.random((200_000, 3)), [[1e12, 0, 0]]])
    tree = cKDTree(x)
    found = layers.knn_graph(torch.tensor(x), 5, loop=True).numpy()
    assert_array_equal(found[0].reshape(-1, 5)[:-1], tree.query(x, 5)[1][:-1])
    found = layers.radius_graph(torch.tensor(x), 0.01).numpy()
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


def test_fps_takes_a_ratio_for_each_graph(backend):
    x, batch, ratio = CLOUDS["random"][0][:24], np.arange(24) // 8, np.array([0.5, 1, 0.2])
    parts = zip(np.split(x, 3), (4, 8, 2), (0, 8, 16), strict=True)
    expected = np.concatenate(
        [np.add(reference.farthest(own, n), first) for own, n, first in parts]
    )
    check(backend, lambda *given: layers.fps(*given, False, 3), expected, x, batch, ratio)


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
    batch = np.array([0, 0, 0, 1, 1, -1, -1])
    found = backend.run(lambda *x: layers.voxel_grid(x[0], 5, x[1]), pos, batch)
    assert found.tolist() == [0, 5, 3, 6, 7, -1, -1]
    found = backend.run(lambda pos: layers.voxel_grid(pos, [5, 10], None, -1, [18, 14]), pos[:6])
    assert found.tolist() == [0, 6, 0, 0, 1, 7]
    assert backend.run(lambda pos: layers.voxel_grid(pos, 1.0), pos[:0]).shape == (0,)


def test_a_graphs_voxels_do_not_depend_on_its_batch_mates(backend):
    pos, batch = np.array([[0.6], [1.5], [1.7], [0.0], [0.9]]), np.array([900, 900, 900, 3, 3])
    found = backend.run(lambda *x: layers.voxel_grid(x[0], 1, x[1]), pos, batch)
    assert (found - 2 * batch).tolist() == [0, 0, 1, 0, 0]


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
    (lambda x: layers.fps(x, ratio=torch.tensor([0.0])), "at most 1, for 1 of the graphs"),
    (lambda x: layers.fps(x, ratio=torch.ones(2)), "one for each of the 1 graphs"),
    (lambda x: layers.knn_graph(x.sign() * 2e19, 2), "4 of the points .* too large to square"),
    (lambda x: layers.knn_graph(x, None), "k is None"),
    (lambda x: layers.voxel_grid(x, 0), "size is 0"),
    (lambda x: layers.voxel_grid(x, torch.tensor(-1.0)), "size is not positive"),
    (lambda x: layers.voxel_grid(x, 1, start=x[0] * np.nan), "start or end holds NaN"),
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
