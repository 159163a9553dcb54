"""With `as_graph`, a loader's batch has a `Graph` in place of each `edge_index`."""

import pickle
import threading

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_array_equal

import xgnn
from xgnn import Graph, ops
from xgnn.data import Data, DataLoader, LinkNeighborLoader, NeighborLoader
from xgnn.data.loaders import joining
from xgnn.kernels import library

WRITES, CITES, UNUSED = [
    ("author", "writes", "paper"),
    ("paper", "cites", "paper"),
    ("paper", "by", "author"),
]


def plain(size):
    """Its last node has no edges."""
    rng = np.random.default_rng(size)
    edges = rng.integers(size - 1, size=(2, 3 * size))
    return Data(x=rng.random((size, 4), np.float32), edge_index=edges)


def typed(size):
    rng, counts = np.random.default_rng(size), {"author": size, "paper": size + 3}
    edges = {
        kind: rng.integers([[counts[end] - 1] for end in kind[::2]], size=(2, count))
        for kind, count in ((WRITES, 2 * size), (CITES, 3 * size), (UNUSED, 0))
    }
    return Data(x={k: rng.random((n, 4), np.float32) for k, n in counts.items()}, edge_index=edges)


LOADERS = {
    "graphs": lambda **more: DataLoader([*map(plain, range(3, 8))], 2, True, **more),
    "typed graphs": lambda **more: DataLoader([*map(typed, range(4, 9))], 2, True, **more),
    "nodes": lambda **more: NeighborLoader(plain(20), [2, 2], batch_size=8, **more),
    "typed nodes": lambda **more: NeighborLoader(typed(9), [2, 2], "paper", batch_size=8, **more),
    "pairs": lambda **more: LinkNeighborLoader(plain(6), [2], batch_size=8, **more),
    "typed pairs": lambda **more: LinkNeighborLoader(typed(6), [2], WRITES, batch_size=8, **more),
}
every_loader = pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)


def sorted_here(batch):
    if not isinstance(batch.edge_index, dict):
        return Graph.from_edge_index(batch.edge_index, len(batch.x))
    return {
        kind: Graph.from_edge_index(index, (len(batch.x[kind[0]]), len(batch.x[kind[2]])))
        for kind, index in batch.edge_index.items()
    }


def assert_same(found, expected):
    (ours, shape), (theirs, expected_shape) = map(jax.tree.flatten, (found, expected))
    assert shape == expected_shape
    for a, b in zip(ours, theirs, strict=True):
        assert type(a) is type(b)
        assert_array_equal(np.asarray(a), np.asarray(b), strict=True)


def sorts():
    return sum(runs.get("group_both", 0) for runs in library.runs().values())


@every_loader
@pytest.mark.parametrize("framework", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("pad", [False, True])
def test_only_the_edges_change_and_they_are_the_batchs_graph(make, framework, pad):
    loaders = [make(framework=framework, pad=pad, seed=0, as_graph=on) for on in (True, False)]
    for found, expected in zip(*loaders, strict=True):
        expected.edge_index = sorted_here(expected)
        assert_same(vars(found), vars(expected))


@every_loader
def test_the_graph_moves_with_the_batch(make):
    batch = next(iter(make(as_graph=True)))
    assert_same(batch.to("cpu").edge_index, jax.tree.map(torch.from_numpy, batch.edge_index))
    assert all(array.is_meta for array in jax.tree.leaves(batch.to("meta").edge_index))


@every_loader
def test_the_loaders_threads_sort(make, monkeypatch):
    threads, sort = set(), joining.from_edge_index
    monkeypatch.setattr(
        joining,
        "from_edge_index",
        lambda *given: threads.add(threading.get_ident()) or sort(*given),
    )
    list(make(as_graph=True, num_workers=2))
    assert threads and threading.get_ident() not in threads


@pytest.mark.parametrize("name", ["graphs", "nodes"])
@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_torch_model_sorts_nothing_and_sees_replaced_edges(name, framework):
    model, options = xgnn.torch.GraphSAGE(4, 8, 2), {"framework": framework, "seed": 0}
    batch, raw = (next(iter([*LOADERS[name](as_graph=on, **options)])) for on in (True, False))
    before = sorts()
    (out := model(batch.x, batch.edge_index)).sum().backward()
    assert sorts() == before
    torch.testing.assert_close(out, model(raw.x, raw.edge_index))

    batch.edge_index = ops.edge_index_of(batch.to("cpu").edge_index)[:, ::2]
    torch.testing.assert_close(
        model(batch.x, batch.edge_index), model(raw.x, raw.edge_index[:, ::2])
    )


def test_a_jitted_step_takes_the_batch_and_sorts_nothing():
    model, traces = xgnn.flax.GCN(4, 8, 2, rngs=nnx.Rngs(0)), []
    step = jax.jit(lambda batch: traces.append(0) or model(batch.x, batch.edge_index))
    ready, raw = ([*LOADERS["nodes"](framework="jax", seed=0, as_graph=on)] for on in (True, False))
    before = sorts()
    outs = jax.block_until_ready([*map(step, ready)])
    assert sorts() == before and len(traces) == 1
    np.testing.assert_allclose(outs, [*map(step, raw)], 1e-6, 1e-6)


def test_a_typed_model_takes_the_graphs():
    convs = {kind: xgnn.torch.SAGEConv(4, 3) for kind in (WRITES, CITES, UNUSED)}
    conv, make = xgnn.torch.HeteroConv(convs), LOADERS["typed graphs"]
    pair = (next(iter(make(framework="torch", seed=0, as_graph=on))) for on in (True, False))
    torch.testing.assert_close(*(conv(batch.x, batch.edge_index) for batch in pair))


@every_loader
def test_a_pickle_keeps_the_option_and_an_older_one_has_it_off(make):
    loader = make(as_graph=True, seed=0)
    assert_same(*(next(iter(x)).edge_index for x in (pickle.loads(pickle.dumps(loader)), loader)))
    del loader.as_graph
    edges = next(iter(pickle.loads(pickle.dumps(loader)))).edge_index
    assert all(index.ndim == 2 for index in jax.tree.leaves(edges))


def test_graphs_without_edges_and_with_padded_ones():
    graphs = [
        Data(x=np.ones((2, 1))),
        Data(x=np.ones((3, 1)), edge_index=np.array([[0, -1], [2, 1]])),
    ]
    empty, padded = DataLoader(graphs, as_graph=True)
    assert (empty.edge_index.num_edges, empty.edge_index.num_targets) == (0, 2)
    assert padded.edge_index.by_target.index.tolist() == [2, -1]


@pytest.mark.parametrize("bad", [-2, 3])
@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_bad_index_is_refused(bad, num_workers):
    graph = Data(x=np.ones((3, 1)), edge_index=np.array([[0, bad], [1, 2]]))
    with pytest.raises(IndexError, match=str(bad)):
        list(DataLoader([graph], as_graph=True, num_workers=num_workers))


@pytest.mark.parametrize("name", LOADERS)
def test_a_batch_counts_the_edges_of_its_graphs(name):
    counts = [next(iter(LOADERS[name](seed=0, as_graph=flag))).num_edges for flag in (True, False)]
    assert counts[0] == counts[1] > 0


def test_a_record_counts_the_nodes_of_its_graph():
    assert Data(edge_index=Graph.from_edge_index(np.array([[0], [1]]), 5)).num_nodes == 5
