"""The kernels that run on teams, at sizes that need several warps and blocks, against the CPU."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from support import cost
from support.backends import TORCH_GPUS, to_numpy

from xgnn import Graph, layers, ops
from xgnn.cli import reference
from xgnn.core.graph import Grouping
from xgnn.core.primitives import Farthest, Match, Neighbors, ProductRows, ProductValues
from xgnn.ops.frameworks import namespace

RNG = np.random.default_rng(0)


@pytest.fixture(params=TORCH_GPUS, ids=repr)
def gpu(request):
    return request.param


def on_gpu(gpu, function, *arrays):
    with gpu.active():
        return gpu.run(function, *arrays)


def same_on_both(gpu, function, *arrays):
    """The function's results, which must have the same bits on the CPU."""
    expected = to_numpy(function(*[x if x is None else torch.tensor(x) for x in arrays]))
    found = on_gpu(gpu, function, *arrays)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)
    return found


def run(primitive):
    return namespace(x=torch.empty(0))[0].run(primitive)


def table(name, rows):
    return pytest.mark.parametrize(name, rows.values(), ids=rows)


def lattice(count, side, axes=3):
    """Whole coordinates give ties."""
    return RNG.integers(side, size=(count, axes)).astype(np.float32)


def with_graphs(x, *sizes):
    return x, RNG.permutation(np.repeat(np.arange(-1, len(sizes) - 1), sizes))


SAMPLED = {
    "block": (lattice(700, 4), None),
    "blocks": with_graphs(RNG.normal(size=(900, 2)), 0, 300, 300, 300),
    "warps-and-a-block": with_graphs(lattice(9000, 9), 7, 3, 0, 8000, 40, 1, 31, *[9] * 102),
}


@table(("x", "batch"), SAMPLED)
def test_fps(gpu, x, batch):
    ratio = 10 / (len(x) if batch is None else np.bincount(batch + 1).max())
    same_on_both(gpu, lambda x, batch: [layers.fps(x, batch, ratio, False)], x, batch)


def test_fps_stays_within_corrupt_offsets(gpu):
    def sample(x, rowptr, picks, first):
        return [run(Farthest(x, rowptr, picks, first, x.new_empty((9, 0))))]

    offsets = np.array([[-5, 200, 900, 100], [-1, 4, 8, 99], [-3, 999, 0, 0]], np.int32)
    (taken,) = same_on_both(gpu, sample, lattice(400, 9), *offsets[:2], offsets[2, :3])
    assert taken[0] == 0 and taken[4] == 399 and taken[8] == -1


SEARCHED = {
    "subtree": (lattice(250, 4), None),
    "levels": with_graphs(RNG.normal(size=(1100, 2)), 30, 800, 270),
    "shared-root": with_graphs(lattice(8300, 30, 2), 100, 8000, 200),
    "no-axes": (np.zeros((40, 0), np.float32), None),
}


@table(("x", "batch"), SEARCHED)
def test_knn(gpu, x, batch):
    chosen = RNG.choice(len(x), 40)
    y, batch_y = x[chosen], None if batch is None else batch[chosen]
    search = lambda x, y, *batches: [layers.knn(x, y, 5, *batches)]  # noqa: E731
    (pairs,) = same_on_both(gpu, search, x, y, batch, batch_y)
    distances = ((y[:, None] - x) ** 2).sum(-1)
    if batch is not None:
        distances = np.where(batch_y[:, None] == batch, distances, np.inf)[batch_y >= 0]
    assert_array_equal(pairs[1], distances.argsort(1, kind="stable")[:, :5].ravel())


def against_the_sample(count, shift):
    """0 .. count - 1, in an order that gives `ChooseBand` at the root only one end of them."""
    samples = int(np.cbrt(2 ** (count - 1).bit_length())) ** 2
    i, keys = np.arange(samples), RNG.random(count)
    keys[i * count // samples + (i * 0x9E3779B9 % 2**32 * (count // samples) >> 32)] += shift
    return keys.argsort().argsort()


def test_the_tree_is_split_at_its_medians(emulator):
    """No result shows a bad split. On a line, though, every order must give the same search."""
    count, steps = 8300, set()
    y = torch.arange(0.0, count, 50)[:, None]
    for order in np.arange(count), *[against_the_sample(count, shift) for shift in (-1, 0, 1)]:
        x = torch.tensor(order, dtype=y.dtype)[:, None]
        calls = [Neighbors(x, x[:0, :0], y=queries, radius=1.5) for queries in (y, y[:0])]
        with emulator.in_torch():
            whole, building = (cost.of(partial(run, call)).warp_steps for call in calls)
        steps.add(whole - building)
    assert len(steps) == 1


def hubs(count, *degrees):
    """Edges of each of the first nodes with that many others, and one of every node."""
    own = np.concatenate([np.repeat(np.arange(len(degrees)), degrees), np.arange(count)])
    return np.stack([own, RNG.integers(count, size=len(own))])


def both_ways(index):
    return np.concatenate([index, index[::-1]], 1)


def chains(count, length):
    """Each is matched from its heavy end, a pair at a time, which outlasts the rounds."""
    nodes = RNG.permutation(count * length).reshape(count, length)
    index = np.stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()])
    return index, np.tile(np.arange(length - 1.0), count)


def chain_with_hubs(length, count):
    """Each hub loses its favourite at every step of the chain, and some edges weigh the same."""
    chain, weight = chains(1, length)
    hub = np.repeat(np.arange(count) + length, length - 1)
    spokes = np.stack([hub, np.tile(chain[0], count)])
    spokes[:, ::3] = spokes[::-1, ::3]
    lighter = np.tile(weight, count) // 2 - RNG.integers(1, 60, count).repeat(length - 1)
    return np.concatenate([chain, spokes], 1), np.concatenate(
        [weight + (weight > 80) * 99, lighter + 60]
    )


HUBS = hubs(3000, 130_000, 700, 200, 100, 40)
MATCHED = {
    "warps": (hubs(200, 500, 90, 33), None),
    "blocks": (HUBS, RNG.integers(3, size=HUBS.shape[1]).astype(np.float32)),
    "chains": chains(9, 120),
    "tournaments": chain_with_hubs(301, 5),
    "clique": (np.stack(np.triu_indices(90)), None),
}


@table(("index", "weight"), MATCHED)
def test_graclus(gpu, index, weight):
    count = int(index.max()) + 1
    graph = Graph.from_edge_index(torch.tensor(index), count)

    def match(weight, *arrays):
        return [run(Match(Graph(Grouping(*arrays[:4]), Grouping(*arrays[4:])), weight))]

    (cluster,) = same_on_both(gpu, match, weight, *to_numpy([*graph.by_source, *graph.by_target]))
    weight = np.zeros(index.shape[1]) if weight is None else weight
    edges = reference.Edges(index, count, count)
    assert_array_equal(cluster, reference.greedy_matching(edges, weight, count))


def test_graclus_needs_no_tournaments(gpu, monkeypatch):
    """Stored exports have scratch for the links alone."""
    monkeypatch.setattr(Match, "scratch_bytes", lambda call: 4 * call.graph.num_targets + 128)
    test_graclus(gpu, *MATCHED["tournaments"])


def test_graclus_does_not_read_a_hub_at_every_step(emulator):
    def steps(length):
        nodes = torch.arange(1, length)
        index = torch.cat(
            [torch.stack([nodes[:-1], nodes[1:]]), torch.stack([nodes * 0, nodes])], 1
        )
        weight = torch.cat([nodes[:-1] + length, nodes]).float()
        with emulator.in_torch():
            return cost.of(partial(run, Match(Graph.from_edge_index(index), weight))).warp_steps

    assert steps(4000) < 5 * steps(1000)


def test_graclus_paths_that_meet_change_nothing(set_threads):
    """The emulator runs one block after another. The CPU's threads do run at once."""
    index, weight = chains(40, 3000)
    expected = np.empty(index.max() + 1, int)
    ends = index[:, weight % 2 == 0]
    expected[ends] = ends.min(0)
    set_threads(4)
    assert_array_equal(layers.graclus(torch.tensor(index), torch.tensor(weight)), expected)


def test_graclus_ends_on_a_corrupt_graph(gpu):
    """Each node sees only the next, in a circle; and some columns and ids are out of range."""
    count = 70
    rowptr, ids = np.arange(count + 1, dtype=np.int32), np.arange(count, dtype=np.int32)
    following, beyond = np.roll(ids, -1), ids + count

    def match(*arrays):
        return run(Match(Graph(Grouping(*arrays[:4]), Grouping(*arrays[4:]))))

    cluster = on_gpu(gpu, match, ids, rowptr, following, beyond, ids, rowptr, beyond, ids)
    assert ((cluster >= 0) & (cluster <= ids)).all()


def spread_out(index, factor):
    return index * np.array([[1], [factor]])


SQUARE = both_ways(hubs(150, 140, 40))
MULTIPLIED = {
    "hubs": (SQUARE, SQUARE),
    "one-column": (hubs(4, 60), spread_out(hubs(4, 200, 200, 200, 200), 0)),
    "blocks": (hubs(3, 300), spread_out(hubs(90, 300, 200), 97)),
    "three-levels": (hubs(30, 40), spread_out(hubs(30, 60, 9), 400_003)),
    "tiles": (hubs(8200, 50)[:, ::9], hubs(8200)[:, ::3]),
}


@table(("a", "b"), MULTIPLIED)
def test_spspmm(gpu, a, b):
    (m, k), n = (a.max(1) + 1).tolist(), int(b[1].max()) + 1
    k = max(k, int(b[0].max()) + 1)
    # Dense sums of millions of columns would be slow to emulate.
    values = [RNG.normal(size=x.shape[1]).astype(np.float32) if n < 10**5 else None for x in (a, b)]

    def multiply(*arrays):
        return [x for x in ops.spspmm(*arrays, m, k, n) if x is not None]

    same_on_both(gpu, multiply, a, values[0], b, values[1])


def test_spspmm_needs_only_one_table(gpu, monkeypatch):
    monkeypatch.setattr("xgnn.core.primitives.product.TABLE_BUDGET", 0)
    test_spspmm(gpu, *MULTIPLIED["blocks"])


def test_a_product_at_any_pattern_ignores_bad_columns(gpu):
    """Row 0 is long and row 1 is short. Columns repeat, and the last entry is padding."""

    def multiply(*arrays):
        factors = *arrays[:4], arrays[0].new_empty((3, 0))
        return run(ProductRows(*factors)), run(ProductValues(*factors, *arrays[4:]))

    left, right = ([0, 200, 202], [0, 7] * 100 + [-9, 0]), ([0, 4], [2, 3, 0, 2])
    at = [0, 4, 7], [2, 5, 2, 1, 0, -1, 2, 0]
    arrays = [np.array(x, np.int32) for x in (*left, *right, *at)]
    rowptr, values = on_gpu(gpu, multiply, *arrays, np.ones(202), np.arange(1.0, 5))
    assert rowptr.tolist() == [0, 2, 4]
    assert values.tolist() == [500, 0, 500, 0, 3, 0, 5, 0]
