"""Where nothing can raise, a bad index gives NaN in the floats that it feeds.

That is under `jax.jit` and in a captured CUDA graph, with the CUDA kernels or the portable form.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from jax.experimental.sparse import BCOO, BCSR
from support import emulation
from support.backends import Jax, Torch, slow_among, to_numpy
from support.cases import CASES, DISTINCT, random_edges
from support.layer_inputs import by_position
from support.layer_table import ROWS

import xgnn
from xgnn import Graph, layers, ops
from xgnn.core.primitives import Attention
from xgnn.data import Data
from xgnn.kernels import switches
from xgnn.ops.attention import attend
from xgnn.ops.dense import densified, lookup
from xgnn.ops.frameworks import namespace
from xgnn.torch import scatter as torch_scatter
from xgnn.torch_bridge import arrays as torch_arrays
from xgnn.transforms import Cartesian


class Captured(Torch):
    """A capture on a GPU, with or without the kernels. As under `jax.jit`, no shape may vary."""

    def enter(self, stack):
        if emulation.library is None:
            pytest.skip("the CUDA emulator is not loaded")
        stack.enter_context(emulation.in_torch())
        stack.enter_context(emulation.capturing())
        stack.enter_context(mock.patch.object(torch_arrays, "has_fixed_shapes", lambda mask: True))


CAPTURED = [Captured("emulated"), Captured("portable")]
JITTED = [Jax("emulated"), Jax("portable")]


def _rows(backends):
    @pytest.fixture(params=backends, ids=repr)
    def fixture(request):
        with request.param.active() as active:
            yield active

    return fixture


# torch's rows run the same formulas, and compile nothing.
silent = _rows(slow_among(CAPTURED + JITTED, *JITTED))
captured, jitted = _rows(CAPTURED), _rows(JITTED)


def assert_void(results):
    """Floats are NaN, and no integer could be taken for a result or for an index in range."""
    results = jax.tree.leaves(to_numpy(results))
    assert results and all(x.size for x in results)
    for x in results:
        assert (np.isnan(x) if x.dtype.kind == "f" else ~x if x.dtype == bool else x < 0).all()


def damaged(index, value=99, at=4):
    index = index.copy()
    index.reshape(-1)[at] = value
    return index


@pytest.mark.parametrize("bad", [5, -2, 2**32])
@pytest.mark.parametrize("end", [0, 1])
def test_both_groupings_are_marked(silent, end, bad):
    edges = random_edges(5, 5, padding=0).edge_index
    edges[end, 7] = bad
    for index, rowptr, _, _ in silent.run(lambda e: Graph.from_edge_index(e, 5), edges):
        assert (index == -2).all() and (rowptr == -1).all()


def test_padding_is_not_bad_whatever_its_other_end(silent):
    edges, x = np.array([[0, -1, 99], [1, 99, -1]]), np.ones(2)
    assert silent.run(lambda e, x: ops.spmm(Graph.from_edge_index(e, 2), x), edges, x)[1] == 1


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_operators_over_a_graph(captured, case):
    _check_case(captured, case)


@pytest.mark.parametrize("case", slow_among(DISTINCT, *DISTINCT[1:]), ids=repr)
def test_operators_over_a_graph_under_jit(jitted, case):
    _check_case(jitted, case)


def _check_case(backend, case):
    edges = random_edges(padding=0)
    inputs, index = case.sample(edges), damaged(edges.edge_index, at=-1)

    def run(*inputs):
        given = backend.array(index) + 0  # under jit, a constant would be checked
        return case.run(Graph.from_edge_index(given, (7, 5)), given[1], *inputs)

    result = backend.run(run, *inputs)
    assert_void(result)
    if case.differentiable:
        assert_void(backend.vjp(run, inputs, np.ones_like(result)))


NODES = 6
GIVEN = {
    "edges": np.array([[0, 1, 2, 3, 3, 4, 5, -1], [1, 0, 3, 2, 3, 5, 4, 2]]),
    "batch": np.array([0, 0, 1, 1, 1, -1]),
    "nodes": np.array([1, 0, 3, 2, 5]),
    "ptr": np.array([0, 2, 2, 3, 5, 6, 6]),
    "x": np.random.default_rng(0).normal(size=(NODES, 2)),
    "attr": np.linspace(1, 2, 8),
}


class Use(NamedTuple):
    """A call on some of `GIVEN`, of which the first is damaged."""

    name: str
    arguments: str
    run: Callable
    bad: int = 99
    has_gradient: bool = True

    def __repr__(self):
        return f"{self.name}-{self.arguments.split()[0]}"


def _weights(edges, x):
    call = Attention(Graph.from_edge_index(edges, NODES), x, x, x[..., None], loops=True)
    attended = attend(call, None, True)
    return attended.out, attended.weights


def _pooled(cluster, edges, x, attr):
    data = layers.avg_pool(cluster, Data(x=x, edge_index=edges, edge_attr=attr))
    return data.edge_index, data.edge_attr


def _square(edges, attr):
    good = namespace(attr=attr)[0].asarray(GIVEN["edges"])
    return ops.spspmm(good, attr, edges, attr, NODES, NODES, NODES, capacity=20)[:2]


def _subgraph(nodes, edges, attr):
    return ops.subgraph(nodes, edges, attr, num_nodes=NODES, return_edge_mask=True)


def _hops(nodes, edges):
    return ops.k_hop_subgraph(nodes, 1, edges, num_nodes=NODES)


def _through(edit):
    """The edges that come out of `edit`, in the next operator."""
    return lambda edges, x: ops.spmm(Graph.from_edge_index(edit(edges), NODES), x)


USES = [
    Use("degree", "batch", lambda b: (ops.degree(b, 2), ops.degree(b, 2, b.dtype))),
    Use("integer sum", "batch", lambda b: ops.scatter(b * 0 + 1, b, 0, 2)),
    Use("lookup", "nodes x", lambda i, x: lookup(x, i, "ids")),
    Use("segment", "ptr x", lambda p, x: ops.segment(x, p, "mean")),
    Use("segment, decreasing", "ptr x", lambda p, x: ops.segment(x, p, "max"), 1),
    Use("softmax", "ptr x", lambda p, x: ops.softmax(x, ptr=p)),
    Use("from_csr", "ptr batch x", lambda p, c, x: ops.spmm(Graph.from_csr(p, c), x)),
    Use("from_csr", "batch ptr x", lambda c, p, x: ops.spmm(Graph.from_csr(p, c), x)),
    Use("attention weights", "edges x", _weights),
    Use("global_max_pool", "batch x", lambda b, x: layers.global_max_pool(x, b, 2)),
    Use("to_dense_batch", "batch x", lambda b, x: ops.to_dense_batch(x, b, 0.0, 4, 2)),
    Use("to_dense_adj", "edges batch", lambda e, b: ops.to_dense_adj(e, b, None, 4, 2)),
    Use("to_dense_adj", "batch edges attr", lambda b, e, a: ops.to_dense_adj(e, b, a, 4, 2)),
    Use("coalesce", "edges attr", lambda e, a: ops.coalesce(e, a, NODES)),
    Use("to_undirected", "edges x", _through(lambda e: ops.to_undirected(e, num_nodes=NODES))),
    Use("add_self_loops", "edges x", _through(lambda e: ops.add_self_loops(e, None, 1, NODES)[0])),
    Use("add_remaining", "edges", lambda e: ops.add_remaining_self_loops(e, None, 1, NODES)[0]),
    Use("gcn_norm", "edges attr", lambda e, a: ops.gcn_norm(e, a, NODES, add_self_loops=False)),
    Use("normalized_cut", "edges attr", lambda e, a: ops.normalized_cut(e, a, NODES)),
    Use("Cartesian", "edges x", lambda e, x: Cartesian()(Data(pos=x, edge_index=e)).edge_attr),
    Use("subgraph", "nodes edges attr", _subgraph),
    Use("subgraph", "edges nodes attr", lambda e, n, a: _subgraph(n, e, a)),
    Use("filter_adj", "nodes edges attr", lambda n, e, a: ops.filter_adj(e, a, n, None, NODES)),
    Use("k_hop_subgraph", "nodes edges", _hops),
    Use("k_hop_subgraph", "edges nodes", lambda e, n: _hops(n, e)),
    Use("spspmm", "edges attr", _square),
    Use("graclus", "edges", lambda e: layers.graclus(e, None, NODES)),
    Use("topk", "batch x", lambda b, x: layers.topk(x[:, 0], 0.5, b, batch_size=2)),
    Use("topk above", "batch x", lambda b, x: layers.topk(x[:, 0], None, b, 0.1, batch_size=2)),
    Use("fps", "batch x", lambda b, x: layers.fps(x, b, 0.5, False, 2)),
    Use("knn_graph", "batch x", lambda b, x: layers.knn_graph(x, 2, b), -2),
    Use("radius", "batch x", lambda b, x: layers.radius(x, x, 9.0, b * 0, b, 2), 2**32),
    Use("voxel_grid", "batch x", lambda b, x: layers.voxel_grid(x, 1.0, b), -7),
    Use("max_pool_x", "batch x", lambda b, x: layers.max_pool_x(b * 0, x, b), -7),
    Use("avg_pool", "batch edges x attr", _pooled, -7, has_gradient=False),
    Use("avg_pool", "edges batch x attr", lambda e, c, *x: _pooled(c, e, *x), has_gradient=False),
]
TORCH_USES = [
    Use(
        "scatter_max",
        "batch x",
        lambda b, x: torch_scatter.scatter_max(x, b, 0, None, 2)[0],
        9,
        False,
    ),
    Use("scatter_std", "batch x", lambda b, x: torch_scatter.scatter_std(x, b, 0, None, 2)),
    Use("by element", "edges", lambda e: torch_scatter.scatter_sum(e * 0.0, e, 1, None, NODES)),
    Use("gather_coo", "nodes x", lambda i, x: torch_scatter.gather_coo(x, i, x[:5].detach() * 0)),
    Use(
        "rows of offsets",
        "ptr x",
        lambda p, x: torch_scatter.segment_csr(x.T, torch.stack([p * 0, p])),
    ),
]


def _bcsr(ptr, col, x):
    return BCSR((x[:, 0], col, ptr), shape=(NODES, 2))


def _bcoo(edges, attr):
    return BCOO((attr, edges.T), shape=(NODES, NODES))


JAX_USES = [
    Use("BCSR", "ptr batch x", lambda p, c, x: ops.linear(_bcsr(p, c, x), x)),
    Use("BCOO", "edges attr", lambda e, a: densified(namespace(x=a)[0], _bcoo(e, a), a), -5),
    Use("to_adj_t", "edges x", lambda e, x: ops.linear(ops.to_adj_t(e, None, NODES), x.T)),
]


def _check_use(backend, use):
    first, *rest = (GIVEN[name] for name in use.arguments.split())
    floats = [x for x in rest if x.dtype.kind == "f"]

    def run(*arrays):
        return tuple(jax.tree.leaves(use.run(*arrays)))

    for result in backend.run(run, first, *rest):
        assert not np.isnan(result).any() and (result.dtype.kind == "f" or result.min() >= -1)
    bad = damaged(first, use.bad)
    results = backend.run(run, bad, *rest)
    assert_void(results)
    at = next((i for i, x in enumerate(results) if x.dtype.kind == "f"), None)
    if floats and at is not None and use.has_gradient:
        indices = [backend.array(x) for x in (bad, *rest) if x.dtype.kind != "f"]
        gradients = backend.call(_gradient(backend, run, at), indices, *floats)
        assert np.isnan(to_numpy(gradients)).any()


def _gradient(backend, run, at):
    """For the first of the floats, which follow the indices."""

    def gradient(indices, *floats):
        def total(x):
            return run(*indices, x, *floats[1:])[at].sum()

        if backend.framework == "jax":
            return jax.grad(total)(floats[0])
        return torch.autograd.grad(total(floats[0].requires_grad_()), floats[0])[0]

    return gradient


@pytest.mark.parametrize("use", USES, ids=repr)
def test_functions(silent, use):
    _check_use(silent, use)


@pytest.mark.parametrize("use", TORCH_USES, ids=repr)
def test_torch_scatter(captured, use):
    _check_use(captured, use)


@pytest.mark.parametrize("use", JAX_USES, ids=repr)
def test_jax_matrices(jitted, use):
    _check_use(jitted, use)


def _damages(row):
    """The row's inputs, with each index damaged in turn."""
    leaves, structure = jax.tree.flatten_with_path(row.named())
    for at, (path, leaf) in enumerate(leaves):
        name = path[0].key
        if not isinstance(leaf, np.ndarray) or leaf.dtype.kind != "i":
            continue
        if name == "batch" and not _groups_its_batch(row):
            continue
        values = [x for _, x in leaves]
        values[at] = damaged(leaf, -7)
        yield name, structure.unflatten(values)


def _groups_its_batch(row):
    """Otherwise any negative entry only marks padding."""
    named = row.named()
    with torch.no_grad(), contextlib.suppress(IndexError):
        named["batch"] = jax.tree.map(lambda x: damaged(x, -7), named["batch"])
        _called(xgnn.torch.module(row.spec).eval(), jax.tree.map(_tensor, named))
        return False
    return True


def _tensor(x):
    return torch.tensor(x) if isinstance(x, np.ndarray) else x


def _called(model, named):
    dicts, rest = by_position(named)
    return model(*dicts, **rest)


def _has_nan(out):
    return any(np.isnan(x).any() for x in to_numpy(jax.tree.leaves(out)))


@pytest.mark.parametrize("backend_", CAPTURED, ids=repr)
@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_layers(backend_, row):
    model, damages = xgnn.torch.module(row.spec).eval(), list(_damages(row))
    _called(model, row.tensors())  # a lazy width
    with backend_.active(), torch.no_grad():
        for name, named in damages:
            assert _has_nan(_called(model, jax.tree.map(_tensor, named))), name


@pytest.mark.parametrize(
    ("name", "capacity"),
    [
        ("PANConv", 5),
        *((name, c) for name in ("ASAPooling", "EdgePooling") for c in [(9, 5), (2, 99)]),
    ],
)
def test_a_layers_new_graph_that_does_not_fit(name, capacity):
    row = next(row for row in ROWS if row.name == name)
    with CAPTURED[0].active():
        x, edges, *_ = xgnn.torch.module(row.spec)(**row.tensors() | {"capacity": capacity})
    assert x.isnan().all() and (edges[0] == -2).all()


@pytest.mark.parametrize("name", ["GCNConv", "GATConv"])
def test_a_training_step_under_jit(jitted, name):
    model = getattr(xgnn.flax, name)(2, 3, rngs=nnx.Rngs(0))
    step = nnx.jit(nnx.value_and_grad(lambda model, x, edges: (model(x, edges) ** 2).sum()))
    assert not _has_nan(step(model, GIVEN["x"], GIVEN["edges"]))
    assert_void(jax.tree.leaves(step(model, GIVEN["x"], damaged(GIVEN["edges"]))))


@pytest.mark.parametrize(
    "use",
    [
        lambda graph, x: ops.spmm(graph, x),
        lambda graph, x: ops.gather_src(graph, x),
        lambda graph, x: attend(Attention(graph, x, x, x[..., None], loops=True), None, True),
        lambda graph, x: layers.graclus(graph),
    ],
    ids=["rows", "edges", "rebuilt", "graclus"],
)
def test_a_spoiled_graph_is_refused_where_something_can_raise(use):
    with CAPTURED[0].active():
        graph = Graph.from_edge_index(torch.tensor(damaged(GIVEN["edges"])), NODES)
    cause = "built from an index or offset that is out of range"
    with pytest.raises(IndexError, match=cause):
        use(graph, torch.tensor(GIVEN["x"]))
    with (
        Torch("emulated").active(),
        mock.patch.object(switches, "check_indices", True),
        pytest.raises(IndexError, match=cause),
    ):
        use(graph, torch.tensor(GIVEN["x"]))
