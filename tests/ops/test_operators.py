"""Every operator against the dense float64 oracle, on every framework and device."""

import jax
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import Jax
from support.cases import ATTENTION, CASES, DIFFERENTIABLE, cases, random_edges
from support.pairs import covering

from xgnn import Graph, ops
from xgnn.cli.reference import Edges, slope

# Half an ulp for the 16-bit types, which are rounded once.
TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 2**-11, "bfloat16": 2**-8}


def as_dtype(name):
    return ml_dtypes.bfloat16 if name == "bfloat16" else np.dtype(name)


@covering
def all_in_torch(backend, case, dtype):
    """A case takes torch milliseconds, and each dtype has a kernel of its own."""
    return [(backend, case, dtype)] if backend.framework == "torch" else [case, (backend, dtype)]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("case", CASES, ids=repr)
@all_in_torch
def test_values(backend, case, dtype):
    edges = random_edges()
    inputs = [x.astype(as_dtype(dtype)) for x in case.sample(edges, (2, 9))]
    result = backend.run(case.on(backend, edges), *inputs)
    assert result.dtype == (as_dtype(dtype) if case.differentiable else np.int32)
    expected = case.expect(edges, *[x.astype(np.float64) for x in inputs])
    slack = 1e-12 if dtype == "float64" else 5e-6
    assert_allclose(result.astype(np.float64), expected, TOLERANCE[dtype] + slack, slack)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("case", [case for case in CASES if case.takes_integers], ids=repr)
@all_in_torch
def test_integer_values(backend, case, dtype):
    edges = random_edges()
    inputs = [(50 * x).astype(dtype) for x in case.sample(edges, (2, 5))]
    result = backend.run(case.on(backend, edges), *inputs)
    assert result.dtype == (dtype if case.differentiable else np.int32)
    assert_array_equal(result, case.expect(edges, *inputs))


def test_int64_values_are_exact_past_float64(backend):
    values, index = np.array([2**62 + 1, -(2**63), 2]), np.array([0, 1, 0])
    for reduce, expected in [("sum", [2**62 + 3, -(2**63)]), ("max", [2**62 + 1, -(2**63)])]:
        result = backend.run(lambda x, i, r=reduce: ops.scatter(x, i, 0, 2, r), values, index)
        assert result.tolist() == expected


def check_gradients(backend, case, edges, inputs, tolerance):
    """Each input's gradient, along a random direction, against the oracle's slope."""
    rng = np.random.default_rng(2)
    points = [x.astype(np.float64) for x in inputs]
    cotangent = rng.normal(size=case.expect(edges, *points).shape).astype(inputs[0].dtype)
    gradients = backend.vjp(case.on(backend, edges), inputs, cotangent)
    for i, gradient in enumerate(gradients):
        assert gradient.dtype == inputs[i].dtype
        directions = [rng.normal(size=x.shape) * (i == j) for j, x in enumerate(points)]
        expected = slope(lambda *x: case.expect(edges, *x), points, directions) * cotangent
        terms = gradient * directions[i]
        assert abs(terms.sum() - expected.sum()) <= tolerance * np.linalg.norm(terms) + 1e-7


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=repr)
def test_gradients(backend, case):
    edges = random_edges()
    check_gradients(backend, case, edges, case.sample(edges), 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "case", cases("spmm-mean-weighted", "spmm-max-weighted", "sddmm", "edge_softmax"), ids=repr
)
@all_in_torch
def test_half_gradients(backend, case, dtype):
    edges = random_edges()
    inputs = [x.astype(as_dtype(dtype)) for x in case.sample(edges)]
    check_gradients(backend, case, edges, inputs, 3 * TOLERANCE[dtype])


@pytest.mark.jax_defaults
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_as_users_run_jax(case):
    """With XLA's optimisations, and without 64-bit types."""
    assert not jax.config.jax_enable_x64 and not jax.config.read("jax_disable_most_optimizations")
    backend, edges = Jax("cpu"), random_edges()
    inputs = [x.astype(np.float32) for x in case.sample(edges, (2, 9))]
    expected = case.expect(edges, *[x.astype(np.float64) for x in inputs])
    assert_allclose(backend.run(case.on(backend, edges), *inputs), expected, 2.5e-5, 5e-6)
    if case.differentiable:
        check_gradients(backend, case, edges, inputs, TOLERANCE["float32"])


KERNEL_PATHS = cases(
    "spmm-sum-heads", "spmm-max-heads", "aggregate-argmax", "sddmm", "gather_src", "edge_softmax"
)


@pytest.mark.parametrize("case", KERNEL_PATHS + ATTENTION[1::2], ids=repr)
def test_rows_longer_than_a_chunk(backend, case):
    edges = random_edges(hub=2300)
    inputs = case.sample(edges)
    result = backend.run(case.on(backend, edges), *inputs)
    assert_allclose(result, case.expect(edges, *inputs), 1e-11, 1e-11)
    if case.differentiable:
        check_gradients(backend, case, edges, inputs, 1e-6)


@pytest.mark.parametrize("index_dtype", ["int32", "int64", "int16"])
@pytest.mark.parametrize("targets", [5, 256, 70_000], ids=lambda n: f"{n}-rows")
@pytest.mark.parametrize("presorted", [False, True], ids=["shuffled", "sorted"])
def test_grouping_is_a_stable_sort(backend, index_dtype, targets, presorted):
    targets = min(targets, np.iinfo(index_dtype).max)
    edges = random_edges(300, targets, count=2500, padding=40)
    if presorted:
        order = np.argsort(np.where(edges.live, edges.target, targets), kind="stable")
        edges = Edges(edges.edge_index[:, order], 300, targets)
    edges.edge_index = edges.edge_index.astype(index_dtype)
    graph = backend.graph(edges)
    sides = [(graph.by_target, edges.target, edges.source, targets)]
    sides.append((graph.by_source, edges.source, edges.target, 300))
    for grouping, own, other, rows in sides:
        index, rowptr, col, perm = backend.run(tuple, grouping)
        order = np.argsort(np.where(edges.live, own, rows), kind="stable")
        assert_array_equal(index, own)
        assert_array_equal(perm, order)
        assert_array_equal(col, other[order])
        assert_array_equal(np.diff(rowptr), np.bincount(own[edges.live], minlength=rows))


def test_graph_from_csr(backend):
    rowptr, col, x = np.array([0, 2, 2, 5]), np.array([3, 0, 1, -1, 1, 2]), np.eye(4)
    result = backend.run(lambda r, c, x: ops.spmm(Graph.from_csr(r, c, 4), x), rowptr, col, x)
    assert_array_equal(result, [[1, 0, 0, 1], [0, 0, 0, 0], [0, 2, 0, 0]])


@pytest.mark.parametrize("dim", [0, 1, 2, -1, -2])
def test_any_dim(backend, dim):
    edges = random_edges()
    (x,) = cases("softmax")[0].sample(edges)
    moved = np.ascontiguousarray(np.moveaxis(x, 0, dim))
    mean = backend.run(lambda x, i: ops.scatter(x, i, dim, 5, "mean"), moved, edges.target)
    assert_allclose(np.moveaxis(mean, dim, 0), edges.aggregate(x, "mean"))
    weights = backend.run(lambda x, i: ops.softmax(x, i, None, 5, dim), moved, edges.target)
    assert_allclose(np.moveaxis(weights, dim, 0), edges.edge_softmax(x))


def test_offsets_may_leave_entries_out(backend):
    x, ptr = np.arange(7.0), np.array([1, 3, 3, 6])
    assert_array_equal(backend.run(ops.segment, x, ptr), [3, 0, 12])
    weights = backend.run(lambda x, ptr: ops.softmax(x, ptr=ptr), 0 * x, ptr)
    assert_allclose(weights, [0, 1 / 2, 1 / 2, 1 / 3, 1 / 3, 1 / 3, 0])


def test_degree(backend):
    edges = random_edges()
    expected = np.bincount(edges.target[edges.live], minlength=5)
    counted = backend.run(lambda index: ops.degree(index, 5), edges.target)
    assert counted.dtype.kind == "f"
    assert_array_equal(counted, expected)
    assert_array_equal(backend.run(ops.degree, backend.graph(edges)), expected)


def test_sizes_default_to_the_largest_index(backend):
    index = backend.array(np.array([[0, 4, -1], [2, 2, -1]]))
    assert Graph.from_edge_index(index).num_targets == 5
    assert ops.scatter(backend.array(np.ones(3)), index[1]).tolist() == [0, 0, 2]
    assert ops.degree(index[0][:0]).shape == (0,)


def test_aliases_and_promotion(backend):
    edges = random_edges()
    graph = backend.graph(edges)
    x, weight = np.arange(14, dtype=np.int8).reshape(7, 2), np.full((27, 1), 0.5, np.float32)
    for alias, reduce in [("add", "sum"), ("amax", "max"), ("amin", "min"), ("prod", "mul")]:
        result = backend.run(lambda *given, r=alias: ops.spmm(graph, *given, r), x, weight)
        assert result.dtype == np.float32
        assert_allclose(result, edges.spmm(x, weight, reduce), 1e-6)
    mask = backend.run(lambda x: ops.gather_src(graph, x), x > 4)
    assert mask.dtype == bool
    assert_array_equal(mask, edges.gather_src(x > 4))
