"""The numerics contract of docs/numerics.md, row by row, with the values written out."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import TORCH
from support.cases import CASES, DIFFERENTIABLE, random_edges
from support.pairs import covering

from xgnn import Graph, ops
from xgnn.cli.reference import Edges


def scatter(backend, values, index, size, reduce):
    return backend.run(
        lambda x, i: ops.scatter(x, i, 0, size, reduce), np.asarray(values), np.array(index)
    )


def scatter_gradient(backend, values, index, size, reduce):
    index = backend.array(np.array(index))
    return backend.vjp(
        lambda x: ops.scatter(x, index, 0, size, reduce), [np.array(values)], np.ones(size)
    )[0]


def test_direction_duplicates_and_order(backend):
    graph = backend.graph(Edges(np.array([[2, 0, 0], [0, 1, 1]]), 3, 3))
    x = np.array([1.0, 10, 100])
    assert backend.run(lambda x: ops.spmm(graph, x), x).tolist() == [100, 2, 0]
    assert backend.run(lambda x: ops.gather_src(graph, x), x).tolist() == [100, 1, 1]


EMPTY = {"mul": 1, "logsumexp": -inf, "argmax": -1, "argmin": -1}
EMPTY |= dict.fromkeys(["sum", "mean", "max", "min", "var", "std"], 0)


@pytest.mark.parametrize("reduce", EMPTY)
def test_empty_segment(backend, reduce):
    assert scatter(backend, [-3.0], [1], 3, reduce)[[0, 2]].tolist() == [EMPTY[reduce]] * 2


def test_ties(backend):
    values, index = [2.0, 5, 5, 2, 5, 0, -1], [0, 0, 0, 0, 0, 1, 1]
    assert_allclose(
        scatter_gradient(backend, values, index, 2, "max"), [0, 1 / 3, 1 / 3, 0, 1 / 3, 1, 0]
    )
    assert_allclose(scatter_gradient(backend, values, index, 2, "min"), [0.5, 0, 0, 0.5, 0, 0, 1])
    assert scatter(backend, values, index, 2, "argmax").tolist() == [1, 5]
    assert scatter(backend, values, index, 2, "argmin").tolist() == [0, 6]
    assert scatter(backend, np.ones(3000), [0] * 3000, 1, "argmax").tolist() == [0]


@pytest.mark.parametrize("reduce", [name for name in EMPTY if not name.startswith("arg")])
@pytest.mark.parametrize("place", [0, 1, 2])
@covering(
    lambda backend, reduce, place: (
        [(backend, reduce, place)] if backend in TORCH else [backend, reduce]
    )
)
def test_nan_stays_in_its_segment(backend, reduce, place):
    values, index = np.array([1.0, 2, 3, 4, 5]), [0, 0, 0, 1, 1]
    clean = (
        scatter(backend, values, index, 2, reduce),
        scatter_gradient(backend, values, index, 2, reduce),
    )
    values[place] = nan
    assert_array_equal(scatter(backend, values, index, 2, reduce), [nan, clean[0][1]])
    assert_array_equal(scatter_gradient(backend, values, index, 2, reduce)[3:], clean[1][3:])


def test_infinite_extremes(backend):
    values, index = [-inf, -inf, inf, 1], [0, 0, 1, 1]
    assert scatter(backend, values, index, 2, "max").tolist() == [-inf, inf]
    assert scatter(backend, values, index, 2, "argmax").tolist() == [0, 2]
    assert scatter(backend, values, index, 2, "logsumexp").tolist() == [-inf, inf]
    assert scatter_gradient(backend, values, index, 2, "max").tolist() == [0.5, 0.5, 1, 0]
    assert scatter_gradient(backend, values, index, 2, "logsumexp")[:2].tolist() == [0, 0]
    assert scatter(backend, [1, nan, nan], [0, 0, 0], 1, "argmin").tolist() == [1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax(backend, dtype):
    huge = np.finfo(dtype).max
    scores = np.array([huge, -huge, huge, -huge, -huge, -inf, 0, -inf, -inf], dtype)
    index = backend.array(np.array([0, 0, 0, 1, 1, 2, 2, 3, 3]))

    def softmax(scores):
        return ops.softmax(scores, index, num_nodes=4)

    assert backend.run(softmax, scores).tolist() == [0.5, 0, 0.5, 0.5, 0.5, 0, 1, 0, 0]
    (gradient,) = backend.vjp(softmax, [scores], np.arange(9, dtype=dtype))
    assert gradient.tolist() == [-0.5, 0, 0.5, -0.25, 0.25, 0, 0, 0, 0]


def test_the_exponential_is_accurate(backend):
    scores = np.stack([np.linspace(-80, 0, 2000), np.zeros(2000)]).astype(np.float32)
    weights = backend.run(lambda x, i: ops.softmax(x, i, num_nodes=1), scores, np.array([0, 0]))
    assert_allclose(weights[0], 1 / (1 + np.exp(-scores[0].astype(np.float64))), 5e-7)


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=repr)
def test_padding_is_ignored_whatever_it_holds(backend, case):
    edges = random_edges()
    edges.edge_index[:, np.flatnonzero(~edges.live)[0]] = -1, 10**12
    operator, inputs = case.on(backend, edges), case.sample(edges)
    out = backend.run(operator, *inputs)
    cotangent = np.random.default_rng(0).normal(size=out.shape)
    gradients = backend.vjp(operator, inputs, cotangent)

    per_edge = [x for x in (*inputs, cotangent) if len(x) == len(edges.live)]
    for x in per_edge:
        x[~edges.live] = np.resize([nan, inf, -inf], x[~edges.live].shape)
    results = [backend.run(operator, *inputs), *backend.vjp(operator, inputs, cotangent)]
    for result, clean in zip(results, [out, *gradients], strict=True):
        assert_array_equal(result, clean)
        assert not np.isnan(result).any()
        assert len(result) != len(edges.live) or not result[~edges.live].any()


def test_filled_padding_keeps_a_division_by_zero_out_of_gradients(backend):
    graph = backend.graph(Edges(np.array([[0, -1], [1, -1]]), 2, 2))

    def sinc(x, frequency):
        length = ops.fill_padding(graph, ops.gather_src(graph, x), 1.0)
        return ops.aggregate(graph, ops.sin(frequency * length) / length)

    gradients = backend.vjp(sinc, [np.array([2.0, 5]), np.array([3.0])], np.ones(2))
    assert_allclose(gradients[1], [math.cos(6)])


@pytest.mark.parametrize("bad", [5, -2, 2**32, 2**32 + 1, -(2**32) - 1])
def test_a_bad_index_is_named_with_its_bound(backend, bad):
    index = backend.array(np.array([[0, 1, 2], [1, bad, 0]]))
    message = rf"{bad} at position 1 is outside \[0, 5\)"
    with pytest.raises(IndexError, match="target " + message):
        Graph.from_edge_index(index, (3, 5))
    with pytest.raises(IndexError, match="index " + message):
        ops.scatter(backend.array(np.ones(3)), index[1], dim_size=5)


@pytest.mark.parametrize("ptr", [[0, 3, 2], [0, 1, 9], [-1, 1, 2], [0, 1, 2**32 + 2]])
def test_bad_offsets_are_named(backend, ptr):
    with pytest.raises(IndexError, match=r"offset -?\d+ at position \d is outside"):
        ops.segment(backend.array(np.ones(4)), backend.array(np.array(ptr)))


def test_sizes_past_the_limit_are_refused(backend):
    x, index = backend.array(np.ones(2)), backend.array(np.array([[0, 1], [1, 10**12]]))
    for call in [
        lambda: ops.scatter(x, index[0], dim_size=2_000_000_001),
        lambda: ops.scatter(x, index[1]),
        lambda: Graph.from_edge_index(index[:, :1], 10**15),
    ]:
        with pytest.raises(ValueError, match="the limit is 2,000,000,000"):
            call()


@pytest.mark.parametrize(("dtype", "total"), [(np.float16, 5000), (ml_dtypes.bfloat16, 4992)])
def test_half_floats_round_once(backend, dtype, total):
    ones, index = np.ones(5000, dtype), [0] * 5000
    assert scatter(backend, ones, index, 1, "sum").tolist() == [total]
    assert scatter(backend, ones * dtype(49152), index, 1, "mean").tolist() == [49152]
    assert scatter(backend, ones * dtype(0), index, 1, "logsumexp") == dtype(math.log(5000))
    rows = backend.array(np.array(index))
    (share,) = backend.vjp(lambda x: ops.scatter(x, rows, 0, 1, "max"), [ones], ones[:1])
    assert (share == dtype(1 / 5000)).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("width", [1, 32])
def test_half_floats_round_to_nearest_even(backend, dtype, width):
    """Sums of pairs from all over the range, with subnormals, overflow, infinities and NaN."""
    bits = np.random.default_rng(0).integers(2**16, size=(2, 2048), dtype=np.uint16)
    bits[1, :1024] = bits[0, :1024] ^ bits[1, :1024] % 2048  # of similar size, so that ties occur
    pairs = bits.view(dtype)
    if backend.device != "cpu" and dtype != np.float16:
        pairs = np.where(bits & 0x7F80 < 0x0800, dtype(0), pairs)  # XLA flushes float32 subnormals
    with np.errstate(all="ignore"):
        expected = pairs.astype(np.float32).sum(0).astype(dtype)
    rows = 2048 // width
    result = scatter(backend, pairs.reshape(2 * rows, width), np.tile(range(rows), 2), rows, "sum")
    assert_array_equal(result.ravel().astype(np.float32), expected.astype(np.float32))


def test_variance_is_centred(backend):
    values = np.float32([10_000, 10_001, 10_002, 7, 7])
    assert_allclose(scatter(backend, values, [0, 0, 0, 1, 1], 2, "var"), [2 / 3, 0], 1e-6)
    assert scatter_gradient(backend, [7.0, 7.0], [0, 0], 1, "std").tolist() == [0, 0]


def test_the_gradient_of_a_product_with_zeros(backend):
    values, index = [2.0, 0, 3, 0, 0, 5], [0, 0, 0, 1, 1, 1]
    assert scatter_gradient(backend, values, index, 2, "mul").tolist() == [0, 6, 0, 0, 0, 0]


def test_the_gradient_of_a_product_that_is_out_of_range(backend):
    values = np.float32([1e-30, -1e-30, 1e10, -1e30, 1e30, 2, 3, np.nan])
    index = backend.array(np.array([0, 0, 0, 1, 1, 2, 2, -1]))
    (gradient,) = backend.vjp(
        lambda x: ops.scatter(x, index, 0, 3, "mul"), [values], np.ones(3, np.float32)
    )
    assert_allclose(gradient, [-1e-20, 1e-20, -0.0, 1e30, -1e30, 3, 2, 0], 2e-5)


@pytest.mark.parametrize("zeros", [1, 2, 3, 4])
def test_higher_derivatives_of_a_product_with_zeros(zeros):
    """The product is 5 t^zeros, along a line through the zeros."""
    import torch

    t = torch.zeros((), dtype=torch.float64, requires_grad=True)
    y = ops.segment(torch.stack([t] * zeros + [t * 0 + 5]), torch.tensor([0, zeros + 1]), "mul")[0]
    for order in range(1, 5):
        (y,) = torch.autograd.grad(y, t, create_graph=True)
        assert y.item() == pytest.approx(5 * math.factorial(zeros) * (order == zeros))


def test_dense_functions_follow_torch(backend):
    zeros = np.zeros((1, 2))
    assert backend.vjp(lambda x: ops.leaky_relu(x, 0.2), [zeros], zeros + 1)[0].tolist() == [
        [0.2, 0.2]
    ]
    assert backend.vjp(ops.relu, [zeros], zeros + 1)[0].tolist() == [[0, 0]]
    assert backend.vjp(lambda x: ops.normalize(x, 0.5), [zeros], zeros + 1)[0].tolist() == [[2, 2]]
    x = np.array([[-1.5, 2.0]])
    for function, expected in [
        (ops.elu, [math.expm1(-1.5), 2]),
        (ops.sigmoid, 1 / (1 + np.exp(-x[0]))),
        (ops.tanh, np.tanh(x[0])),
        (ops.normalize, [-0.6, 0.8]),
        (ops.log_softmax, x[0] - np.logaddexp(-1.5, 2)),
        (lambda x: ops.concat([x, -x]), [-1.5, 2, 1.5, -2]),
    ]:
        assert_allclose(backend.run(function, x)[0], expected)


@pytest.mark.parametrize("case", CASES, ids=repr)
@pytest.mark.parametrize("sizes", [(0, 0, (2, 3)), (3, 2, (2, 3)), (3, 2, (2, 0))], ids=str)
@covering(
    lambda backend, case, sizes: (
        [(backend, case, sizes)] if backend in TORCH else [case, (backend, sizes)]
    )
)
def test_nothing_to_compute(backend, case, sizes):
    """No nodes; no edges; no features."""
    sources, targets, features = sizes
    features = (0, 3) if case.reduce == "attention" and not all(features) else features
    edges = Edges(np.zeros((2, 0 if all(features) else 4), int), sources, targets)
    inputs = case.sample(edges, features)
    assert_array_equal(backend.run(case.on(backend, edges), *inputs), case.expect(edges, *inputs))
