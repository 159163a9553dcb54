"""The dense vocabulary of layers, in both frameworks, against NumPy and SciPy."""

import pickle
import types

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats
from support.backends import Jax, Torch, to_numpy
from support.cases import random_edges

from xgnn import ops

X = np.array([[-1.5, 0.5, 7.0], [3.0, 2.25, 0.25]])
SELU = 1.0507009873554805, 1.6732632423543772
ROWS = np.array([1, -1, 0])

# With one function, that is the oracle of the function of that name.
FUNCTIONS = {
    "abs": np.abs,
    "atan2": (lambda x: ops.atan2(x, 1 - x), lambda x: np.arctan2(x, 1 - x)),
    "argsort": (
        lambda x: ops.take_along_axis(x, ops.argsort(x, 0, descending=True), 0),
        lambda x: np.sort(x, 0)[::-1],
    ),
    "cos": np.cos,
    "sin": np.sin,
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softplus": special.softplus,
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "leaky_relu": lambda x: np.maximum(x, x / 100),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "selu": lambda x: SELU[0] * np.where(x > 0, x, SELU[1] * np.expm1(x)),
    "gelu": lambda x: x * special.ndtr(x),
    "silu": lambda x: x * special.expit(x),
    "mish": lambda x: x * np.tanh(special.softplus(x)),
    "max": np.max,
    "log_softmax": lambda x: special.log_softmax(x, -1),
    "log": (lambda x: ops.log(x + 2), lambda x: np.log(x + 2)),
    "log1p": (lambda x: ops.log1p(x * 1e-20), lambda x: x * 1e-20),
    "sqrt": (lambda x: ops.sqrt(x + 2), lambda x: np.sqrt(x + 2)),
    "isfinite": (
        lambda x: ops.where(ops.isfinite(ops.log(x * x * x)), 1, x),
        lambda x: x ** (x < 0),
    ),
    "max along": (lambda x: ops.max(x, 1, True), lambda x: x.max(1, keepdims=True)),
    "min": (lambda x: ops.min(x, keepdims=True), lambda x: x.min(keepdims=True)),
    "min along": (lambda x: ops.min(x, -2), lambda x: x.min(0)),
    "maximum": (lambda x: ops.maximum(x, -x[:1]), lambda x: np.maximum(x, -x[:1])),
    "minimum": (lambda x: ops.minimum(1, x), lambda x: np.minimum(1, x)),
    "clip": (lambda x: ops.clip(x, 0, 2.5), lambda x: x.clip(0, 2.5)),
    "where": (lambda x: ops.where(x > 1, x, -2), lambda x: np.where(x > 1, x, -2)),
    "cumulative_sum": (lambda x: ops.cumulative_sum(x, -1), lambda x: x.cumsum(-1)),
    "einsum": (lambda x: ops.einsum("ij,kj->ki", x, x * x), lambda x: (x * x) @ x.T),
    "concat": (lambda x: ops.concat([x, -x]), lambda x: np.hstack([x, -x])),
    "concat by axis": (lambda x: ops.concat([x, -x], axis=0), lambda x: np.vstack([x, -x])),
    "stack": (lambda x: ops.stack([x, -x], 1), lambda x: np.stack([x, -x], 1)),
    "split": (lambda x: ops.split(x, [1, 2])[1], lambda x: x[:, 1:]),
    "split evenly": (lambda x: ops.split(x, 2, 0)[1], lambda x: x[1:]),
    "moveaxis": (lambda x: ops.moveaxis(x[None], 0, 2), lambda x: x[..., None]),
    "broadcast_to": (lambda x: ops.broadcast_to(x, (2, 2, 3)), lambda x: np.stack([x, x])),
    "softmax": (lambda x: ops.softmax(x, dim=0), lambda x: special.softmax(x, 0)),
    "arange": (lambda x: x * ops.arange(3, like=x), lambda x: x * [0, 1, 2]),
    "full_like": (lambda x: x * ops.full_like(x, 2.5, shape=(3,)), lambda x: x * 2.5),
    "zeros_like": (lambda x: x * ops.ones_like(x) + ops.zeros_like(x, "int32"), lambda x: x),
    "lookup": (lambda x: ops.lookup(x, ROWS), lambda x: x[ROWS] * (ROWS >= 0)[:, None]),
}


@pytest.fixture(params=[Torch("cpu"), Jax("cpu")], ids=repr)
def framework(request):
    return request.param


def pair_of(name):
    entry = FUNCTIONS[name]
    return entry if isinstance(entry, tuple) else (getattr(ops, name), entry)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(framework, name):
    function, oracle = pair_of(name)
    expected = np.asarray(oracle(X))
    found = framework.run(function, X)
    assert found.shape == expected.shape and found.dtype == np.float64
    assert_allclose(found, expected, 1e-12)
    cotangent, steps = np.asarray(np.cos(expected)), np.eye(X.size).reshape(-1, *X.shape) * 1e-6
    slopes = [((oracle(X + h) - oracle(X - h)) * cotangent).sum() / 2e-6 for h in steps]
    if name != "floor":  # X has whole numbers, where it jumps
        assert_allclose(framework.vjp(function, [X], cotangent)[0].ravel(), slopes, 1e-6, 1e-6)


def test_the_slope_at_a_kink_is_zero(framework):
    for function in (ops.abs, lambda x: ops.atan2(x, -x)):
        assert not framework.run(function, 0 * X).any()
        assert not framework.vjp(function, [0 * X], X)[0].any()


@pytest.mark.parametrize("descending", [False, True])
def test_a_sort_keeps_ties_in_order_and_nan_last(framework, descending):
    for x in (np.array([1, np.nan, 0, 1, -np.inf]), np.array([1, -(2**63), 1, 2**63 - 1])):
        expected = np.argsort(-x.astype(float) if descending else x, kind="stable")
        assert ops.argsort(framework.array(x), 0, descending).tolist() == expected.tolist()


def test_random_numbers_have_their_distributions(framework):
    rng = np.random.default_rng(0)
    random = types.SimpleNamespace(uniform=lambda x: framework.array(rng.random(x.shape, "f")))
    found = framework.run(lambda x: ops.standard_normal(random, x), np.zeros(20_000))
    assert found.dtype == np.float64 and stats.kstest(found, "norm").pvalue > 0.01
    found = framework.run(lambda x: ops.random_integers(random, x, 2**30), np.zeros(20_000))
    assert stats.kstest(found / 2**30, "uniform").pvalue > 0.01 and len(set(found % 256)) == 256


def test_stop_gradient_and_casts(framework):
    assert_allclose(framework.vjp(lambda x: x * ops.stop_gradient(x), [X], X)[0], X * X)
    half = ops.astype(framework.array(X), "bfloat16")
    assert to_numpy(ops.widen(half)).dtype == np.float32
    assert ops.rounded_like(ops.widen(half), half).dtype == half.dtype
    assert to_numpy(ops.astype(half, "int32")).tolist() == X.astype(int).tolist()


@pytest.mark.parametrize("name", ["relu", "log1p", "where", "einsum", "max along", "stack"])
def test_tracers_take_them(name):
    function, oracle = pair_of(name)
    traced = torch.fx.symbolic_trace(lambda x: function(x))
    compiled = torch.compile(function, fullgraph=True, backend="eager")
    for model in (pickle.loads(pickle.dumps(traced)), compiled):
        assert_allclose(model(torch.tensor(X)), oracle(X), 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.sqrt(X), "expected a torch tensor or a JAX array, but x is ndarray"),
        (lambda x: ops.where(x, 0, 1), "condition has dtype float64; expected bool"),
        (lambda x: ops.stack(x), "expected a list of one or more"),
        (lambda x: ops.split(x, 2), "does not share out an axis of length 3"),
        (lambda x: ops.split(x, [1, 1]), "does not share out an axis of length 3"),
        (lambda x: ops.max(x, 2), "x has 2 axes"),
        (lambda x: ops.take_along_axis(x, np.zeros((1, 1), int)), "indices has shape"),
        (lambda x: ops.cumulative_sum(x), "axis must say which"),
        (lambda x: ops.lookup(x, np.array([2]), "ids"), "ids: "),
        (lambda x: ops.maximum(torch.ones(3), jax.numpy.ones(3)), "belongs to torch"),
    ],
)
def test_misuse(framework, call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call(framework.array(X))


def test_attention_is_its_formula(framework):
    edges, rng = random_edges(), np.random.default_rng(0)
    query, key, value = (rng.normal(size=(rows, 2, 4)) for rows in (5, 7, 7))
    scores = (edges.gather_dst(query) * edges.gather_src(key)).sum(-1) / 2
    expected, graph = edges.attention(scores, edges.gather_src(value)), framework.graph(edges)
    assert_allclose(
        framework.run(lambda *x: ops.attention(graph, *x).out, query, key, value), expected
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": "cosine"}, "score is 'cosine'"),
        ({"value": None}, "value is None, but score='dot' needs it"),
        ({"att": torch.ones(1, 2, 4)}, "att was given, but score='dot' takes none"),
        ({"value": torch.ones(7, 8)}, r"expected \[sources, heads, width\]"),
        ({"value": torch.ones(5, 2, 4)}, "the graph has 7 sources"),
        ({"query": torch.ones(5, 2, 3)}, r"query has shape \[5, 2, 3\]; expected \[5, 2, 4\]"),
        ({"score": "additive"}, r"key has shape \[7, 2, 4\]; expected \[7, 2\]"),
        ({"edge": torch.ones(27, 2, 4), "self_loops": True}, r"expected \[32, 2, 4\]"),
        ({"dropout": 2}, "expected a probability"),
    ],
)
def test_attention_checks_its_operands(change, message):
    given = {"query": torch.ones(5, 2, 4), "key": torch.ones(7, 2, 4), "value": torch.ones(7, 2, 4)}
    with pytest.raises((TypeError, ValueError), match=message):
        ops.attention(Torch("cpu").graph(random_edges()), **given | change)


def test_a_descending_argsort_orders_the_upper_half_of_uint32():
    x = jax.numpy.asarray(np.array([1, 2**31 + 5, 7], np.uint32))
    with jax.enable_x64(False):
        assert ops.argsort(x, descending=True).tolist() == [1, 2, 0]


@pytest.mark.parametrize("position", [-1, 3])
def test_a_bad_position_along_an_axis_gives_no_value_in_jax(position):
    x, indices = jax.numpy.arange(3.0), jax.numpy.array([0, position])
    with pytest.raises(IndexError, match=rf"indices has {position}, which is outside \[0, 3\)"):
        ops.take_along_axis(x, indices)
    assert np.isnan(jax.jit(ops.take_along_axis)(x, indices)).all()


def test_dropout_refuses_a_rate_that_is_no_probability():
    with pytest.raises(ValueError, match=r"p is -0\.5"):
        ops.dropout(torch.ones(3), -0.5, None)
