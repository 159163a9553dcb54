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
from torch_geometric.utils.num_nodes import maybe_num_nodes

import xgnn.flax
import xgnn.torch
from xgnn import layers, ops

RNG = np.random.default_rng(0)
EDGES = np.concatenate([RNG.integers(6, size=(2, 25)), [[2, 2, 4], [2, 2, 4]]], 1)
WEIGHT, ATTR = RNG.uniform(0.5, 2, 28), RNG.normal(size=(28, 2))
BATCH, X = np.array([0, 0, 0, 1, 1, 3, 3, 3]), RNG.normal(size=(8, 3))
WITHIN = np.array([[0, 1, 1, 2, 3, 7, 5], [1, 2, 2, 2, 4, 5, 6]])
SIMPLE = np.array([[4, 0, 5, 1, 0, 2, 3, 4, 1], [0, 3, 5, 2, 1, 4, 1, 3, 5]])  # no parallel edges
BOTH_WAYS = np.concatenate([SIMPLE, SIMPLE[::-1]], 1)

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
    ("sort_edge_index", [EDGES], {"num_nodes": 6}),
    (
        "sort_edge_index",
        [SIMPLE, [ATTR[:9], WEIGHT[:9] > 1]],
        {"num_nodes": 6, "sort_by_row": False},
    ),
    ("get_laplacian", [EDGES], {"num_nodes": 8, "normalization": "sym"}),
    ("get_laplacian", [EDGES, WEIGHT], {"num_nodes": 8, "normalization": "rw"}),
    ("get_laplacian", [EDGES, WEIGHT], {"num_nodes": 8}),
    ("get_laplacian", [EDGES, (WEIGHT * 9).astype(int)], {"num_nodes": 8}),
]
ADJ = RNG.normal(size=(3, 4, 4)) * (RNG.random((3, 4, 4)) < 0.5)
MASK = np.arange(4) < np.array([2, 0, 4])[:, None]
MATRICES = [
    ("dense_to_sparse", [ADJ[0, :3]], {}),
    ("dense_to_sparse", [(ADJ[:, :3] * 3).astype(int)], {}),
    ("dense_to_sparse", [ADJ * MASK[:, None], MASK], {}),
]
# Their results are a bool, a number, or a piece for each graph.
OTHERS = [
    ("is_undirected", [EDGES], {"num_nodes": 6}),
    ("is_undirected", [BOTH_WAYS, [np.tile(ATTR[:9], (2, 1))]], {"num_nodes": 6}),
    ("is_undirected", [BOTH_WAYS, WEIGHT[:18]], {"num_nodes": 6}),
    ("is_undirected", [EDGES[:, :0]], {"num_nodes": 6}),
    ("maybe_num_nodes", [EDGES], {"num_nodes": 8}),
    ("maybe_num_nodes", [(WITHIN[0, :3], WITHIN[1, :5])], {}),
    ("maybe_num_nodes", [EDGES[:, :0]], {}),
    ("unbatch", [X, BATCH], {"batch_size": 5}),
    ("unbatch", [X.T, BATCH], {"dim": -1, "batch_size": 4}),
    ("unbatch_edge_index", [WITHIN, BATCH], {"batch_size": 5}),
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
ELSEWHERE = {"gcn_norm": gcn_norm, "maybe_num_nodes": maybe_num_nodes}
REQUIRED_BY_JIT = ("num_nodes", "size", "batch_size")


def ids(value):
    return value if isinstance(value, str) else ""


def ours(name):
    return getattr(layers if name.startswith("global") else ops, name)


def pyg(name, arrays, options):
    library = torch_geometric.nn if name.startswith("global") else torch_geometric.utils
    function = ELSEWHERE.get(name) or getattr(library, name)
    return function(*jax.tree.map(torch.tensor, arrays), **options)


def assert_equal_trees(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        a, b = np.asarray(to_numpy(a)), np.asarray(to_numpy(b))
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        assert_allclose(a, b, 1e-6, 1e-6)


@pytest.mark.parametrize("array", [torch.tensor, jnp.asarray], ids=["torch", "jax"])
@pytest.mark.parametrize(("name", "arrays", "options"), EDITS + DENSE + MATRICES + OTHERS, ids=ids)
@covering(lambda array, name, options: [(name, id(options)) if array is torch.tensor else name])
def test_eager_results_are_pygs(array, name, arrays, options):
    inferred = {key: value for key, value in options.items() if key not in REQUIRED_BY_JIT}
    for given in (options, inferred)[: 1 + (array is torch.tensor)]:
        found = ours(name)(*jax.tree.map(array, arrays), **given)
        assert_equal_trees(found, pyg(name, arrays, given))


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize(("name", "arrays", "options"), EDITS + DENSE + MATRICES, ids=ids)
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


@pytest.mark.parametrize(
    "name",
    ["gcn_norm", "coalesce", "to_undirected", "add_self_loops", "sort_edge_index", "get_laplacian"],
)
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


@pytest.mark.parametrize("framework", ["torch", "jit"])
@pytest.mark.parametrize("relabel", [False, True])
def test_dropout_node(framework, relabel):
    index = np.random.default_rng(0).integers(-1, 2000, size=(2, 4000))

    def dropped(training):
        def run(index, key):
            return ops.dropout_node(index, 0.3, 2000, training, relabel, key=key)

        if framework == "torch":
            return to_numpy(run(torch.tensor(index), torch.Generator().manual_seed(0)))
        return to_numpy(jax.jit(run)(index, jax.random.key(0)))

    rest, edges, nodes = dropped(True)
    assert abs(nodes.mean() - 0.7) < 0.04
    assert_array_equal(edges, (nodes[index] & (index >= 0)).all(0))
    expected = (nodes.cumsum() - 1)[index] if relabel else index
    assert_array_equal(
        rest, np.where(edges, expected, -1) if framework == "jit" else expected[:, edges]
    )
    rest, edges, nodes = dropped(False)
    assert (rest == index).all() and edges.all() and nodes.all() and nodes.shape == (2000,)


@pytest.mark.parametrize(("name", "arrays", "options"), MATRICES, ids=ids)
def test_under_jit_a_matrix_gives_its_edges_and_then_padding(name, arrays, options):
    expected = pyg(name, arrays, options)
    count = len(expected[1])
    both = jax.jit(lambda *x: (ours(name)(*x), ours(name)(*x, capacity=count + 2)))(*arrays)
    assert [len(found[1]) for found in both] == [arrays[0].size, count + 2] and both[1][2] == count
    for index, values, *_ in both:
        assert_equal_trees((index[:, :count], values[:count]), expected)
        assert (index[:, count:] == -1).all() and not values[count:].any()


def test_a_masked_node_has_no_edge_wherever_it_is():
    adj = torch.arange(1.0, 19).reshape(2, 3, 3).requires_grad_()
    mask = torch.tensor([[True, False, True], [False, True, False]])
    index, values = ops.dense_to_sparse(adj, mask)
    assert index.tolist() == [[0, 0, 1, 1, 2], [0, 1, 0, 1, 2]]
    assert values.tolist() == [1, 3, 7, 9, 14]
    assert torch.autograd.grad(values.sum(), adj)[0].sum() == 5
    assert ops.dense_to_sparse(adj[:, :0, :0])[0].shape == (2, 0)


@pytest.mark.parametrize("framework", ["torch", "jit"])
def test_is_undirected_matches_parallel_edges_in_any_order(framework):
    index = np.array([[0, 0, 1, 1, -1], [1, 1, 0, 0, 2]])
    run = jax.jit(lambda *x: ops.is_undirected(*x, 3))
    run = run if framework == "jit" else lambda *x: ops.is_undirected(*map(torch.tensor, x))
    assert run(index, np.array([[1, 2], [3, 4], [3, 4], [1, 2], [np.nan, 0]]))
    assert not run(index, np.array([[1.0, 2], [3, 4], [3, 2], [1, 4], [0, 0]]))
    assert not run(np.array([[0, 0, 0, 1, -1], [1, 1, 1, 0, 2]]), np.ones((5, 2)))


def test_sorting_is_stable_and_takes_large_ids():
    ends = torch.tensor([10**9, -1, 5, 10**9]), torch.tensor([7, 3, 9, 7])
    (source, target), order = ops.sort_edge_index(ends, torch.arange(1, 5))
    assert [source.tolist(), target.tolist()] == [[5, 10**9, 10**9, -1], [9, 7, 7, -1]]
    assert order.tolist() == [3, 1, 4, 0]


def test_a_laplacian_keeps_a_last_node_that_has_only_a_loop():
    index, weights = ops.get_laplacian(torch.tensor([[0, 2], [1, 2]]), dtype=torch.float16)
    assert index.tolist() == [[0, 0, 1, 2], [1, 0, 1, 2]]
    torch.testing.assert_close(weights, torch.tensor([-1, 1, 0, 0]).half())


def test_the_number_of_nodes_of_any_form():
    index = torch.tensor(EDGES)
    forms = [
        xgnn.Graph.from_edge_index(index, (7, 9)),
        torch_geometric.EdgeIndex(index, sparse_size=(9, 7)),
        torch.eye(9)[:7].to_sparse_csr(),
        EDGES + 3,
    ]
    assert [ops.maybe_num_nodes(form) for form in forms] == [9] * 4


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("framework", ["torch", "trace", "jit"])
def test_unbatch_takes_any_order_and_padding(framework):
    batch, x = np.array([2, 0, -1, 2, 0, 2]), np.arange(1.0, 7)
    index = np.array([[5, 4, -1, 2, 0], [3, 1, 0, 2, 5]])
    room = {"capacity": 3} if framework == "jit" else {}

    def run(x, index, batch):
        return ops.unbatch(x, batch, 0, 4, **room), ops.unbatch_edge_index(index, batch, 4, **room)

    nodes = [[2, 5], [], [1, 4, 6], []]
    edges = [[[1], [0]], [[], []], [[2, 0], [1, 2]], [[], []]]
    if framework == "jit":
        (rows, most_nodes), (ends, most_edges) = jax.jit(run)(x, index, batch)
        assert (most_nodes, most_edges) == (3, 2)
        nodes = [(own + [0] * 3)[:3] for own in nodes]
        edges = [[(end + [-1] * 3)[:3] for end in own] for own in edges]
    else:
        example = [torch.tensor(array) for array in (X[:, 0], WITHIN, BATCH)]
        run = torchscript().trace(run, example) if framework == "trace" else run
        rows, ends = run(*map(torch.tensor, (x, index, batch)))
    assert ([y.tolist() for y in rows], [y.tolist() for y in ends]) == (nodes, edges)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda e: ops.coalesce(e, e[0, :3]), ValueError, r"edge_attr has shape \[3\]"),
        (lambda e: ops.add_self_loops(e, num_nodes=3), IndexError, r"outside \[0, 3\)"),
        (lambda e: ops.gcn_norm(e, flow="up"), ValueError, "flow is 'up'"),
        (lambda e: ops.dropout_edge(e, 2), ValueError, "p is 2"),
        (lambda e: ops.dropout_node(e, -1), ValueError, "p is -1"),
        (lambda e: ops.sort_edge_index(e, num_nodes=3), IndexError, r"outside \[0, 3\)"),
        (lambda e: ops.get_laplacian(e, None, "up"), ValueError, "normalization is 'up'"),
        (lambda e: jax.jit(ops.maybe_num_nodes)(e), ValueError, "num_nodes is required"),
        (lambda e: ops.dense_to_sparse(e, e > 0), ValueError, "a mask needs"),
        (lambda e: ops.dense_to_sparse(e, capacity=3), ValueError, "capacity"),
        (lambda e: ops.unbatch(e, e[0]), ValueError, "batch has 28 entries"),
        (lambda e: ops.unbatch(e[0], e[0], capacity=2), ValueError, "capacity"),
        (lambda e: jax.jit(ops.unbatch)(e[0], e[0]), ValueError, "batch_size is required"),
        (lambda e: jax.jit(lambda b: ops.unbatch(b, b, 0, 6))(e[0]), ValueError, "capacity is req"),
        (lambda e: ops.unbatch_edge_index(e, BATCH), ValueError, "joins two graphs"),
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


@pytest.mark.parametrize("shape", [(1,), (2, 1)])
def test_a_laplacian_needs_one_weight_for_each_edge(shape):
    graph = ops.as_graph(torch.tensor([[0, 1], [1, 0]]))[0]
    with pytest.raises(ValueError, match="weight has shape"):
        ops.laplacian(graph, torch.ones(shape), like=torch.ones(2))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("relabel", [False, True])
def test_node_dropout_gives_the_same_edges_with_and_without_padding(relabel, dtype):
    def dropped(edges):
        key = torch.Generator().manual_seed(0)
        return ops.dropout_node(edges, 0.3, 20, relabel_nodes=relabel, key=key)

    edges = torch.randint(20, (2, 60), generator=torch.Generator().manual_seed(1), dtype=dtype)
    rest, is_kept, nodes = dropped(torch.nn.functional.pad(edges, (0, 1), value=-1))
    assert 0 < is_kept.sum() < 60
    torch.testing.assert_close(dropped(edges), (rest, is_kept[:-1], nodes))
