"""Subgraphs, top-k and cluster pools, against PyG and their defining properties."""

import jax
import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric.data
import torch_geometric.nn
import torch_geometric.utils
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import Jax, Torch, slow_among, to_numpy
from support.pairs import covering
from torch_geometric.nn.pool.connect.filter_edges import filter_adj
from torch_geometric.nn.pool.select.topk import topk

import xgnn
from xgnn import Graph, layers, ops
from xgnn.data import Data

RNG = np.random.default_rng(0)
NODES = 12
EDGES = RNG.integers(NODES - 1, size=(2, 22))
ATTR, X = RNG.normal(size=(22, 2)), RNG.normal(size=(NODES, 3))
BATCH = np.repeat([0, 1, 3], [5, 1, 6])
CLUSTER = np.array([7, 7, 2, 9, 2, 30, 10**9, 40, 40, 41, 10**9, 40])
SUBSET = np.array([9, 2, 3, 7, 0, 11, 5])
SCORES = np.array([1.0, 3, 3, 0, 2, -5, 4, 4, 4, 1, -0.0, 0])
ON_THE_CPU = Torch("cpu"), Jax("cpu")
on_the_cpu = pytest.mark.parametrize("host", slow_among(ON_THE_CPU, ON_THE_CPU[1]), ids=repr)


class PYG:
    filter_adj, topk = filter_adj, topk
    subgraph, k_hop_subgraph = torch_geometric.utils.subgraph, torch_geometric.utils.k_hop_subgraph
    normalized_cut = torch_geometric.utils.normalized_cut
    max_pool, max_pool_x = torch_geometric.nn.max_pool, torch_geometric.nn.max_pool_x
    avg_pool, avg_pool_x = torch_geometric.nn.avg_pool, torch_geometric.nn.avg_pool_x
    Data = torch_geometric.data.Data


class OURS:
    filter_adj, topk = ops.filter_adj, lambda *a, **k: layers.topk(*a, batch_size=4, **k)
    subgraph, k_hop_subgraph, normalized_cut = ops.subgraph, ops.k_hop_subgraph, ops.normalized_cut
    max_pool, max_pool_x = layers.max_pool, layers.max_pool_x
    avg_pool, avg_pool_x = layers.avg_pool, layers.avg_pool_x
    Data = Data


def pooled(name):
    def call(lib, cluster, x, index, attr, batch, **options):
        data = lib.Data(x=x, edge_index=index, edge_attr=attr, pos=x * x, batch=batch)
        out = getattr(lib, name)(cluster, data, **options)
        data, *needed = out if options else [out]
        return data.x, data.edge_index, data.edge_attr, data.pos, data.batch, *needed

    return call, (CLUSTER, X, EDGES, ATTR, BATCH), True


# Each is a call in either library, its arrays, and whether its capacity is a pair.
CALLS = {
    "filter_adj": (
        lambda lib, *x, **k: lib.filter_adj(*x, num_nodes=NODES, **k),
        (EDGES, ATTR, SUBSET),
        False,
    ),
    "filter_adj-clusters": (
        lambda lib, *x, **k: lib.filter_adj(*x, NODES, **k),
        (EDGES, ATTR, SUBSET, SUBSET // 2),
        False,
    ),
    "subgraph": (
        lambda lib, *x, **k: lib.subgraph(*x, False, NODES, return_edge_mask=True, **k),
        (SUBSET, EDGES, ATTR),
        False,
    ),
    "subgraph-relabelled": (
        lambda lib, *x, **k: lib.subgraph(*x, True, NODES, **k),
        (SUBSET, EDGES, ATTR),
        False,
    ),
    "subgraph-mask": (
        lambda lib, *x, **k: lib.subgraph(*x, True, **k),
        (SCORES > 0, EDGES, ATTR),
        False,
    ),
    "k_hop": (
        lambda lib, nodes, index, **k: lib.k_hop_subgraph(nodes, 2, index, True, NODES, **k),
        (np.array([11, 3, 3]), EDGES),
        True,
    ),
    "k_hop-directed": (
        lambda lib, index, **k: lib.k_hop_subgraph(
            6, 2, index, False, NODES, "target_to_source", True, **k
        ),
        (EDGES,),
        True,
    ),
    "topk": (lambda lib, x, b, **k: lib.topk(x, 0.5, b, **k), (SCORES, BATCH), False),
    "topk-count": (lambda lib, x, b, **k: lib.topk(x, 2, b, **k), (SCORES, BATCH[::-1] + 0), False),
    "topk-least": (lambda lib, x, b, **k: lib.topk(x, None, b, 2.5, **k), (SCORES, BATCH), False),
    "max_pool": pooled("max_pool"),
    "avg_pool": pooled("avg_pool"),
    "max_pool_x": (lambda lib, *x, **k: lib.max_pool_x(*x, **k), (CLUSTER, X, BATCH), False),
    "avg_pool_x": (lambda lib, *x, **k: lib.avg_pool_x(*x, **k), (CLUSTER, X, BATCH), False),
}
calls = pytest.mark.parametrize("name", CALLS)


def function_of(name):
    """Without the variant, and with the pools as one: they differ only in their reduction."""
    return name.split("-")[0].removeprefix("max_").removeprefix("avg_")


@covering
def each_function_in_jax(backend, name):
    return [backend, (backend, name) if backend.framework == "torch" else function_of(name)]


def listed(results):
    return to_numpy(list(results) if isinstance(results, tuple | list) else [results])


def in_pyg(name):
    call, arrays, _ = CALLS[name]
    return listed(call(PYG, *map(torch.tensor, arrays)))


def assert_padded(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        axis = -1 if theirs.dtype.kind == "i" else 0
        real, padding = np.split(ours, [theirs.shape[axis]], axis)
        assert_allclose(real, theirs, 1e-12, 1e-12, strict=True)
        assert (padding == (-1 if theirs.dtype.kind == "i" else 0)).all()


@calls
def test_matches_pyg(backend, name):
    (call, arrays, _), expected = CALLS[name], in_pyg(name)
    exact = listed(call(OURS, *map(backend.array, arrays)))
    assert [x.shape for x in exact] == [x.shape for x in expected]
    assert_padded(exact, expected)
    assert_padded(listed(backend.call(lambda *x: call(OURS, *x), *arrays)), expected)


def sized(name):
    """The call as a function of a capacity and its arrays; the arrays; and the size it needs."""
    if name in CALLS:
        (call, arrays, is_pair), results = CALLS[name], in_pyg(name)
        sizes = [x.shape[-1 if x.dtype.kind == "i" else 0] for x in results]
        needed = np.array(sizes[:2] if is_pair else sizes[0])
        return lambda c, *x: call(OURS, *x, capacity=c.tolist()), arrays, needed
    call, arrays = {
        "spspmm": (
            lambda i, v, **k: ops.spspmm(i, v, i, v, *[NODES] * 3, **k),
            (EDGES, ATTR[:, 0]),
        ),
        "knn_graph": (lambda x, b, **k: layers.knn_graph(x, 3, b, **k), (X, BATCH)),
        "radius_graph": (lambda x, **k: layers.radius_graph(x, 1.5, **k), (X,)),
        "knn_graph-wide": (lambda x, b, **k: layers.knn_graph(x, 99, b, **k), (X, BATCH)),
        "fps": (lambda x, b, **k: layers.fps(x, b, 0.5, False, 4, **k), (X, BATCH)),
    }[name]
    needed = np.array(listed(call(*map(torch.tensor, arrays)))[0].shape[-1])
    return lambda c, *x: call(*x, capacity=c.tolist()), arrays, needed


with_capacity = pytest.mark.parametrize(
    "name", [*CALLS, "spspmm", "knn_graph", "knn_graph-wide", "radius_graph", "fps"]
)


@with_capacity
@on_the_cpu
@covering(lambda host, name: [(host, name if host.framework == "torch" else function_of(name))])
def test_a_capacity_pads_and_never_cuts(host, name):
    call, arrays, needed = sized(name)
    *full, size = listed(host.call(lambda *x: call(needed, *x), *arrays))
    *padded, same = listed(host.call(lambda *x: call(needed + 30, *x), *arrays))
    assert size.tolist() == same.tolist() == needed.tolist()
    assert_padded(full, in_pyg(name) if name in CALLS else full)
    assert_padded(padded, full)
    assert padded[0].size > full[0].size
    for side, count in enumerate(needed.reshape(-1)):
        less = needed - (np.arange(needed.size) == side).reshape(needed.shape)
        message = f"{count} (nodes|edges) do not fit a capacity of {count - 1}"
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
            host.run(lambda *x: call(less, *x), *arrays)  # noqa: B023
        with pytest.raises(ValueError, match=message):
            call(less, *map(host.array, arrays))


@with_capacity
@pytest.mark.parametrize("device", ["emulated", "portable"])
@covering(lambda device, name: [device, function_of(name)])
@pytest.mark.slow
def test_where_nothing_can_raise_floats_are_nan(name, device):
    call, arrays, needed = sized(name)
    less = needed - (np.arange(needed.size) == needed.size - 1).reshape(needed.shape)
    with Jax(device).active() as host:
        *results, size = listed(host.call(lambda *x: call(less, *x), *arrays))
    assert size.tolist() == needed.tolist()
    for x in results:
        assert x.dtype == bool or (np.isnan(x) if x.dtype.kind == "f" else x == -2).all()


@calls
@each_function_in_jax
def test_empty_graphs(backend, name):
    call, arrays, _ = CALLS[name]
    no_edges = [x[:, :0] if x is EDGES else x[:0] if x is ATTR else x for x in arrays]
    nothing = [x[:0] if x.ndim == 1 or x is X else x for x in no_edges]
    for given in (no_edges, nothing):
        found = listed(call(OURS, *map(backend.array, given)))
        assert all(x.size == 0 for x in found if x.ndim == 2 and x.dtype.kind == "i")
    assert found[0].size == (name == "k_hop-directed")


@pytest.mark.parametrize("name", ["max_pool", "avg_pool_x"])
def test_padded_nodes_and_edges_are_left_out(backend, name):
    call, arrays, _ = CALLS[name]
    more = {id(CLUSTER): [7], id(X): [[np.nan] * 3], id(BATCH): [-1], id(ATTR): [[np.nan] * 2] * 2}
    padded = [
        np.append(x, [[-1, NODES], [0, 3]], 1) if x is EDGES else np.append(x, more[id(x)], 0)
        for x in arrays
    ]
    assert_padded(listed(backend.call(lambda *x: call(OURS, *x), *padded)), in_pyg(name))


def test_pool_gradients_match_pyg(backend):
    call, (cluster, _, index, _, batch), _ = CALLS["max_pool"]

    def total(lib, array):
        def function(x, attr):
            out = call(lib, array(cluster), x, array(index), attr, array(batch))
            return sum((y * y).sum() for y in (out[0], out[2], out[3]))

        return function

    expected = Torch("cpu").vjp(total(PYG, torch.tensor), [X, ATTR], np.array(1.0))
    found = backend.vjp(total(OURS, backend.array), [X, ATTR], np.array(1.0))
    assert_padded(found, expected)


def test_pools_of_a_fixed_size_and_of_pygs_data():
    cluster, x, batch = torch.tensor(BATCH * 2 + (SCORES > 2)), torch.tensor(X), torch.tensor(BATCH)
    ours, theirs = (lib.max_pool_x(cluster, x, batch, size=2) for lib in (OURS, PYG))
    assert torch.equal(ours[0], theirs[0]) and ours[1] is None
    data = PYG.Data(pos=x, edge_index=torch.tensor(EDGES))
    transform = torch_geometric.transforms.Cartesian()
    ours, theirs = (lib.max_pool(cluster, data, transform) for lib in (OURS, PYG))
    assert type(ours).__name__ == type(theirs).__name__
    torch.testing.assert_close(ours.to_dict(), theirs.to_dict())


def test_topk_rounds_as_pyg_does_and_keeps_nan():
    for count, ratio in [(2708, 2000 / 2708), (10, 0.3), (50, 0.14), (100, 0.07)]:
        # The scores are distinct, since PyG leaves the order of ties to an unstable sort.
        x, batch = torch.randperm(count) / count - 0.5, torch.zeros(count, dtype=torch.long)
        assert torch.equal(layers.topk(x, ratio, batch), topk(x, ratio, batch))
        padded = jax.jit(layers.topk, static_argnums=1)(xgnn.to_jax(x), ratio, None)
        assert padded[padded >= 0].tolist() == topk(x, ratio, batch).tolist()
    assert layers.topk(torch.tensor([1, torch.nan, 2]), 2, None).tolist() == [1, 2]


def test_topk_gives_ties_to_the_lower_index(backend):
    x, batch = RNG.integers(4, size=300).astype(np.float32), np.arange(300) // 100
    expected = np.lexsort((-x, batch)).reshape(3, 100)[:, :40].ravel()
    found = backend.run(lambda x, batch: layers.topk(x, 40, batch, batch_size=3), x, batch)
    assert found[found >= 0].tolist() == expected.tolist()


@pytest.mark.parametrize("undirected", [False, True])
def test_dropout_adj_keeps_values_with_their_edges(undirected):
    index = np.stack(np.nonzero(np.ones((20, 20))))
    values = (index.sum(0) + 1.0) * (index.prod(0) + 1)

    def drop(index, values, **key):
        return ops.dropout_adj(index, values, 0.25, undirected, **key)

    in_jax = jax.jit(drop)(index, values, key=jax.random.key(0))
    for kept, found in map(to_numpy, (drop(torch.tensor(index), torch.tensor(values)), in_jax)):
        live = kept[0] >= 0
        assert_array_equal(found, (kept.sum(0) + 1) * (kept.prod(0) + 1) * live)
        assert 240 < live.sum() < 370
        assert undirected == ({*zip(*kept, strict=True)} == {*zip(*kept[::-1], strict=True)})


def test_any_form_of_edges():
    index, subset, weight = torch.tensor(EDGES), SUBSET.tolist(), torch.tensor(ATTR[:, 0])
    expected = PYG.subgraph(subset, index, weight, True, NODES)
    adj_t = torch.sparse_coo_tensor(index.flip(0), weight, (NODES, NODES), check_invariants=True)
    for given in ((index, weight), (Graph.from_edge_index(EDGES, NODES), weight), (adj_t, None)):
        torch.testing.assert_close(ops.subgraph(subset, *given, True, NODES), expected)


def test_sag_pooling_takes_a_hosts_class():
    theirs = torch_geometric.nn.SAGPooling(3, GNN=torch_geometric.nn.GATConv, negative_slope=0.5)
    ours = xgnn.torch.SAGPooling(3, GNN=xgnn.torch.GATConv, gnn_kwargs={"negative_slope": 0.5})
    ours.load_state_dict(theirs.state_dict())
    inputs = torch.tensor(X).float(), torch.tensor(EDGES)
    torch.testing.assert_close(ours(*inputs), theirs(*inputs))


def test_dynamic_edge_conv_hides_no_nan():
    x = torch.tensor(X).float().index_fill(0, torch.tensor([4]), torch.nan)
    out = xgnn.torch.DynamicEdgeConv(layers.MLP([6, 2]), 3)(x)
    assert out.isnan().any(1).nonzero().tolist() == [[4]]


MISUSES = [
    (
        lambda a: ops.subgraph([0, 12], a(EDGES), None, True, NODES),
        r"subset: index 12 at position 1",
    ),
    (
        lambda a: ops.subgraph(a(SCORES[:5] > 0), a(EDGES), None, True, NODES),
        r"subset has shape \[5\]",
    ),
    (lambda a: ops.subgraph(a(SCORES), a(EDGES)), "subset has dtype float64"),
    (lambda a: ops.subgraph([0], a(EDGES), a(X)), r"edge_attr has shape \[12, 3\]"),
    (lambda a: ops.k_hop_subgraph(0, -1, a(EDGES)), "num_hops is -1"),
    (lambda a: ops.k_hop_subgraph(0, 1, a(EDGES), capacity=5), "expected a pair of sizes"),
    (lambda a: layers.topk(a(SCORES), 0, None), "ratio is 0"),
    (lambda a: layers.max_pool_x(a(BATCH - 2), a(X), None), "cluster: index -2 at position 0"),
    (lambda a: layers.max_pool_x(a(BATCH), a(ATTR), None), "but cluster has 12 entries"),
    (lambda a: layers.max_pool(a(BATCH), Data(x=a(X))), "data has no edge_index"),
    (lambda a: layers.graclus(a(EDGES), a(ATTR)), r"weight has shape \[22, 2\]"),
    (lambda a: layers.graclus(a(EDGES), a(ATTR[:, 0] * np.nan)), "weight is NaN for 22 of"),
    (lambda a: ops.coalesce(a(EDGES * 10**8), num_nodes=10**9), r"outside \[-1, 1000000000\)"),
    (lambda a: ops.subgraph([-2], a(EDGES * 10**8)), "node -2 at position 0"),
]


@pytest.mark.parametrize("array", [torch.tensor, jax.numpy.asarray], ids=["torch", "jax"])
@pytest.mark.parametrize(("misuse", "message"), MISUSES, ids=[m for _, m in MISUSES])
def test_bad_input(array, misuse, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        misuse(array)


def test_the_values_of_a_scipy_matrix_join_the_framework_of_the_subset():
    adj_t = scipy.sparse.coo_array((ATTR[:, 0], tuple(EDGES[::-1])), (NODES, NODES))
    subset, edges, values = map(torch.tensor, (SUBSET, EDGES, ATTR[:, 0]))
    expected = PYG.subgraph(subset, edges, values, num_nodes=NODES)
    torch.testing.assert_close(ops.subgraph(subset, adj_t), expected)
