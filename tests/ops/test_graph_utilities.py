"""The utilities that change edges or batches: against PyG, and padded under `jax.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch_geometric
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import to_numpy, torchscript
from support.pairs import covering
from torch_geometric.nn.conv.gcn_conv import gcn_norm

import xgnn.flax
import xgnn.torch
from xgnn import layers, ops

RNG = np.random.default_rng(0)
EDGES = np.concatenate([RNG.integers(6, size=(2, 25)), [[2, 2, 4], [2, 2, 4]]], 1)
WEIGHT, ATTR = RNG.uniform(0.5, 2, 28), RNG.normal(size=(28, 2))
BATCH, X = np.array([0, 0, 0, 1, 1, 3, 3, 3]), RNG.normal(size=(8, 3))
WITHIN = np.array([[0, 1, 1, 2, 3, 7, 5], [1, 2, 2, 2, 4, 5, 6]])

# name, arrays, options
EDITS = [
    ("remove_self_loops", [EDGES], {}),
    ("remove_self_loops", [EDGES, ATTR], {}),
    ("add_self_loops", [EDGES], {"num_nodes": 8}),
    ("add_self_loops", [EDGES, WEIGHT], {"num_nodes": (7, 9)}),
    ("add_self_loops", [EDGES, ATTR], {"fill_value": "mean", "num_nodes": 8}),
    ("add_self_loops", [EDGES, ATTR, np.array([3.0, 4])], {"num_nodes": 8}),
    ("add_remaining_self_loops", [EDGES, ATTR], {"fill_value": 2.0, "num_nodes": 8}),
    ("gcn_norm", [EDGES], {"num_nodes": 8}),
    ("gcn_norm", [EDGES, WEIGHT], {"num_nodes": 8, "improved": True}),
    ("gcn_norm", [EDGES, WEIGHT], {"num_nodes": 8, "flow": "target_to_source"}),
    ("gcn_norm", [EDGES, WEIGHT], {"num_nodes": 8, "add_self_loops": False}),
    ("coalesce", [EDGES], {"num_nodes": 6}),
    ("coalesce", [EDGES, None], {"num_nodes": 6}),
    ("coalesce", [EDGES, ATTR], {"num_nodes": 6, "reduce": "mean", "sort_by_row": False}),
    ("coalesce", [EDGES[:, :0], ATTR[:0]], {"num_nodes": 6}),
    ("coalesce", [EDGES, [WEIGHT > 1.7, (WEIGHT * 9).astype(int)]], {"num_nodes": 6}),
    ("coalesce", [EDGES, (WEIGHT * 9).astype(int)], {"num_nodes": 6, "reduce": "mean"}),
    ("to_undirected", [EDGES], {"num_nodes": 6}),
    ("to_undirected", [EDGES, [WEIGHT, ATTR]], {"num_nodes": 6, "reduce": "max"}),
]
SIZES = {"max_num_nodes": 4, "batch_size": 5}
DENSE = [
    ("to_dense_batch", [X], {}),
    ("to_dense_batch", [X, BATCH], SIZES),
    ("to_dense_batch", [X, BATCH], {"fill_value": -1.0, "max_num_nodes": 2, "batch_size": 4}),
    ("to_dense_batch", [BATCH + 5, BATCH], SIZES),
    ("to_dense_adj", [EDGES], {"max_num_nodes": 7}),
    ("to_dense_adj", [WITHIN, BATCH], SIZES),
    ("to_dense_adj", [WITHIN, BATCH, ATTR[:7]], {"max_num_nodes": 2, "batch_size": 4}),
    *((f"global_{kind}_pool", [X, BATCH], {"size": 5}) for kind in ("add", "mean", "max")),
    ("global_mean_pool", [X, None], {}),
    ("global_max_pool", [X[:, 0], BATCH], {"size": 4}),
    ("global_add_pool", [np.stack([X, 2 * X]), BATCH], {"size": 4}),
    ("global_add_pool", [np.stack([X, 2 * X]), None], {}),
]
REQUIRED_BY_JIT = ("num_nodes", "size", "batch_size")


def ids(value):
    return value if isinstance(value, str) else ""


def ours(name):
    return getattr(layers if name.startswith("global") else ops, name)


def pyg(name, arrays, options):
    library = torch_geometric.nn if name.startswith("global") else torch_geometric.utils
    function = gcn_norm if name == "gcn_norm" else getattr(library, name)
    return function(*jax.tree.map(torch.tensor, arrays), **options)


def assert_equal_trees(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        a, b = to_numpy(a), to_numpy(b)
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        assert_allclose(a, b, 1e-6, 1e-6)


@pytest.mark.parametrize("array", [torch.tensor, jnp.asarray], ids=["torch", "jax"])
@pytest.mark.parametrize(("name", "arrays", "options"), EDITS + DENSE, ids=ids)
@covering(lambda array, name, options: [(name, id(options)) if array is torch.tensor else name])
def test_eager_results_are_pygs(array, name, arrays, options):
    inferred = {key: value for key, value in options.items() if key not in REQUIRED_BY_JIT}
    for given in (options, inferred)[: 1 + (array is torch.tensor)]:
        found = ours(name)(*jax.tree.map(array, arrays), **given)
        assert_equal_trees(found, pyg(name, arrays, given))


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize(("name", "arrays", "options"), EDITS + DENSE, ids=ids)
def test_a_trace_takes_one_more_node_and_edge(name, arrays, options):
    def longer(x):
        return np.pad(x, [(0, int(size > 3)) for size in x.shape], "edge")

    inferred = {key: value for key, value in options.items() if key not in REQUIRED_BY_JIT}
    leaves, structure = jax.tree.flatten(arrays)

    def run(*tensors):
        return jax.tree.leaves(ours(name)(*structure.unflatten(tensors), **inferred))

    traced = torchscript().trace(run, [torch.tensor(x) for x in leaves], strict=False)
    others = [torch.tensor(longer(x)) for x in leaves]
    assert_equal_trees(traced(*others), run(*others))


@pytest.mark.parametrize(("name", "arrays", "options"), DENSE, ids=ids)
def test_dense_results_under_jit(name, arrays, options):
    found = jax.jit(lambda *x: ours(name)(*x, **options))(*arrays)
    assert_equal_trees(found, pyg(name, arrays, options))


@pytest.mark.parametrize(("name", "arrays", "options"), EDITS, ids=ids)
def test_under_jit_removed_edges_are_padding(name, arrays, options):
    def padded(x):
        if x.ndim == 2 and x.dtype.kind == "i":
            return np.concatenate([x, [[-1, 3], [-1, -1]]], 1)
        return np.concatenate([x, np.zeros_like(x, shape=(2, *x.shape[1:]))]) if len(x) != 2 else x

    found = jax.jit(lambda *x: ours(name)(*x, **options))(*jax.tree.map(padded, arrays))
    (index, *values), structure = jax.tree.flatten(found)
    live = (index >= 0).all(0)
    assert not any(x[~live].any() for x in values)
    real = structure.unflatten([index[:, live], *(x[live] for x in values)])
    assert_equal_trees(real, pyg(name, arrays, options))


@pytest.mark.parametrize("name", ["gcn_norm", "coalesce", "to_undirected", "add_self_loops"])
def test_gradients_reach_the_weights(name):
    index, weight = torch.tensor(EDGES), torch.tensor(WEIGHT, requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: ours(name)(index, w)[1], weight)


def test_a_batch_may_be_unsorted_and_padded():
    order, batch = np.array([7, 3, 0, 5, 1, 4, 2, 6]), np.append(BATCH, -1)
    x = torch.tensor(np.concatenate([X[order], [[np.nan] * 3]]))
    dense, mask = ops.to_dense_batch(x, torch.tensor(batch[[*order, 8]]))
    assert mask.sum(1).tolist() == [3, 2, 0, 3]
    assert_array_equal(dense[mask], X[[0, 1, 2, 3, 4, 7, 5, 6]])


@pytest.mark.parametrize("framework", ["torch", "jax", "jit"])
@pytest.mark.parametrize("undirected", [False, True])
def test_dropout_edge(framework, undirected):
    index = np.random.default_rng(0).integers(500, size=(2, 4000))

    def dropped(seed, **options):
        def run(index, key):
            return ops.dropout_edge(index, 0.3, undirected, key=key, **options)

        if framework == "torch":
            torch.manual_seed(seed)
            return to_numpy(run(torch.tensor(index), None))
        run = jax.jit(run) if framework == "jit" else run
        return to_numpy(run(jnp.asarray(index), jax.random.key(seed)))

    kept, which = dropped(0)
    kept = kept[:, kept[0] >= 0]
    if undirected:
        half = which[which >= 0][: kept.shape[1] // 2]
        assert_array_equal(kept, np.concatenate([index[:, half], index[::-1, half]], 1))
    else:
        assert_array_equal(kept, index[:, which])
    assert abs(kept.shape[1] / 4000 - 0.7) < 0.04
    assert not np.array_equal(dropped(1)[1], which)
    assert_array_equal(dropped(0, training=False)[0], index)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda e: ops.coalesce(e, e[0, :3]), ValueError, r"edge_attr has shape \[3\]"),
        (lambda e: ops.add_self_loops(e, num_nodes=3), IndexError, r"outside \[0, 3\)"),
        (lambda e: ops.gcn_norm(e, flow="up"), ValueError, "flow is 'up'"),
        (lambda e: ops.dropout_edge(e, 2), ValueError, "p is 2"),
        (lambda e: ops.dropout_edge(e), ValueError, "pass key="),
        (lambda e: jax.jit(ops.coalesce)(e), ValueError, "num_nodes is required"),
        (lambda e: ops.to_dense_batch(e[0], e[0], batch_size=2), IndexError, "batch: index"),
        (lambda e: jax.jit(xgnn.flax.global_add_pool)(e[0], e[0]), ValueError, "size is required"),
        (lambda e: xgnn.torch.global_add_pool(e.T, e[0, :3]), ValueError, "batch has 3 entries"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(jnp.asarray(EDGES))


def test_to_dense_batch_keeps_a_batch_size_that_comes_without_a_batch():
    x, sizes = torch.randn(3, 2), {"max_num_nodes": 4, "batch_size": 2}
    expected = torch_geometric.utils.to_dense_batch(x, **sizes)
    torch.testing.assert_close(ops.to_dense_batch(x, **sizes), expected)


@pytest.mark.parametrize("function", [ops.norm, ops.normalize])
def test_a_norm_of_integers_is_refused_and_not_truncated(function):
    with pytest.raises(TypeError, match="x has dtype int64; a norm needs float32"):
        function(torch.tensor([[1, 1]]))


def test_an_edge_between_graphs_has_no_dense_cell(backend):
    edges, batch = backend.array(np.array([[0, 2], [1, 3]])), backend.array(BATCH)
    with pytest.raises(ValueError, match="edge 1 joins two graphs"):
        ops.to_dense_adj(edges, batch)
