"""Each rule gives JAX's own value and gradient, and leaves no array with a row for each edge."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn
from support.backends import slow_among
from support.jax_messages import (
    EDGES,
    WEIGHT,
    WIDTH,
    X,
    assert_same,
    both,
    edge_arrays,
    lowered,
    quick_among,
    send,
    with_gradient,
)

import xgnn
from xgnn.messages.jax_rules import CUSTOM_RULES, RULES

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -3.0, 6.0, 30.0, -30.0, np.inf, -np.inf, np.nan]

OF_ONE = {
    **{name: getattr(jnp, name) for name in ("negative", "exp", "expm1", "log", "log1p", "sqrt")},
    **{name: getattr(jnp, name) for name in ("sin", "cos", "tanh", "abs", "sign", "square")},
    **{name: getattr(lax, name) for name in ("erf", "rsqrt", "logistic")},
    **{name: getattr(nn, name) for name in ("relu", "relu6", "softplus", "silu", "gelu", "elu")},
    **{name: getattr(nn, name) for name in ("leaky_relu", "celu", "selu", "mish")},
    **{name: getattr(nn, name) for name in ("hard_tanh", "hard_swish", "log_sigmoid")},
    **{f"power {n}": lambda x, n=n: x**n for n in (0, 1, 2, 3, 5, -1, -2, 2.0, 1.5)},
    "inverse abs": lambda x: 1 / abs(x),
    "clip": lambda x: jnp.clip(x, -1, 2),
    "stop_gradient": lambda x: x * lax.stop_gradient(x),
    "copy": jnp.copy,
    "nan_to_num": jnp.nan_to_num,
    "is_finite": lambda x: jnp.where(lax.is_finite(x), x, 7),
    "as flags": lambda x: jnp.where(x.astype(bool), x, 7),
}
OF_TWO = {
    **{name: getattr(jnp, name) for name in ("add", "subtract", "multiply", "divide", "power")},
    **{name: getattr(jnp, name) for name in ("maximum", "minimum")},
    **{
        name: lambda a, b, name=name: jnp.where(getattr(lax, name)(a, b), a, -b)
        for name in ("lt", "le", "gt", "ge", "eq", "ne")
    },
    "flags": lambda a, b: jnp.where(~(a > 0) & (b > 0) | (a == b), a, 2 * b),
    "max": lambda a, b: jnp.stack([a, b, a], -1).max(-1),
    "min": lambda a, b: jnp.stack([a, b, b], -1).min(-1),
}
ELEMENTWISE = {name: lambda a, b, f=f: f(a * b) for name, f in OF_ONE.items()} | OF_TWO

KINKED = ("inverse abs", "relu", "relu6", "softplus", "clip", "power", "maximum", "min", "flags")


def on_pairs(function, dtype, capsys):
    """Each edge joins two nodes of its own, so that no special value hides another."""
    loops = np.tile(np.arange(EDGES, dtype=np.int32), (2, 1))
    pairs = np.array(list(itertools.product(SPECIAL, SPECIAL)), dtype)
    a, b = [np.resize(column, (EDGES, 4)) for column in pairs.T]
    run = with_gradient(lambda a, b: send(lambda x_j, x_i: function(x_j, x_i), (a, b), loops))
    with xgnn.fusion("always"):
        xgnn.plan(run, jnp.asarray(a), jnp.asarray(b))
    assert "fused" in (plan := capsys.readouterr().out) and "stored" not in plan
    return both(run, a, b, stored=None)


@pytest.mark.parametrize("dtype", slow_among(["float64", "float32"], "float32"))
@pytest.mark.parametrize("name", quick_among(ELEMENTWISE, *KINKED))
def test_at_kinks_ties_zeros_infinities_and_nan(name, dtype, capsys):
    (out, gradients), (expected, plain) = on_pairs(ELEMENTWISE[name], dtype, capsys)
    _, exact = (None, plain) if dtype == "float64" else on_pairs(ELEMENTWISE[name], "f8", capsys)[1]
    rtol, atol = (1e-12, 1e-13) if dtype == "float64" else (1e-5, 1e-5)
    np.testing.assert_allclose(out, expected, rtol, atol)
    for ours, theirs, truth in zip(gradients, plain, exact, strict=True):
        # In float32 the error of JAX's own gradient of tanh is above the tolerance.
        is_exact = np.isclose(ours, truth, rtol, atol)
        is_checked = np.isfinite(expected) & ~np.isnan(theirs) & ~is_exact
        np.testing.assert_allclose(ours[is_checked], theirs[is_checked], rtol, atol)


def heads(h):
    return h.reshape(len(h), 2, 3)


# Functions of rows that depend on both ends, and of a matrix.
ON_ROWS = {
    "softmax": lambda h, w: nn.softmax(heads(h)),
    "log_softmax": lambda h, w: nn.log_softmax(h),
    "glu": lambda h, w: nn.glu(h),
    "standardize": lambda h, w: nn.standardize(h),
    "norm": lambda h, w: h / jnp.linalg.norm(h + 1, axis=-1, keepdims=True),
    "mean and var": lambda h, w: h.mean(1) * h.var(-1),
    "sum of a middle axis": lambda h, w: heads(h).sum(1),
    "column": lambda h, w: h[:, 0] * h[..., -1],
    "slices": lambda h, w: h[:, 1::2] * h[:, :3],
    "new axes": lambda h, w: h[:, None, :3] * h[:, 3:, None],
    "reversed": lambda h, w: h[:, ::-1] * h,
    "tile": lambda h, w: jnp.tile(h, (1, 2)),
    "repeat": lambda h, w: jnp.repeat(h, 2, axis=1),
    "split": lambda h, w: jnp.multiply(*jnp.split(h, 2, -1)),
    "unstack": lambda h, w: jnp.multiply(*jnp.unstack(heads(h), axis=1)),
    "stack": lambda h, w: jnp.stack([h, h * h], 1),
    "stack in front": lambda h, w: jnp.stack([h, h * h]).sum(0),
    "concatenate": lambda h, w: jnp.concatenate([h, jnp.ones((len(h), 1)), h * h], -1),
    "swapaxes": lambda h, w: heads(h).swapaxes(1, 2),
    "transposed twice": lambda h, w: (jnp.sin(h.T) * w[0][:, None]).T,
    "matrix": lambda h, w: jnp.sin(h @ w + w[0]),
    "transposed matrix": lambda h, w: jnp.sin(h @ w[:4].T),
    "matrix on the left": lambda h, w: jnp.sin(w[:4] @ h.T).T,
    "vector": lambda h, w: jnp.sin(h @ w[0]),
    "matrix for each head": lambda h, w: jnp.sin(heads(h) @ w[:3]),
    "einsum to heads": lambda h, w: jnp.sin(jnp.einsum("ei,ihd->ehd", h, heads(w))),
    "einsum from heads": lambda h, w: jnp.sin(jnp.einsum("ehd,ohd->eo", heads(h), heads(w))),
    "einsum by heads": lambda h, w: jnp.sin(jnp.einsum("ehd,hd->eh", heads(h), w[:2, :3])),
    "einsum of two rows": lambda h, w: jnp.einsum("ei,ei->e", h, jnp.sin(h)),
    "einsum outer": lambda h, w: jnp.einsum("ei,ej->eij", h[:, :2], jnp.sin(h)),
    "each edge's matrix": lambda h, w: heads(h) @ jnp.sin(h[:, :3, None]),
    "vmap": lambda h, w: jax.vmap(lambda row: w[:4] @ nn.gelu(w @ row + w[0]))(h) ** 2,
    "vmap of slices": lambda h, w: jax.vmap(lambda r: jnp.concatenate([(w @ r)[:2], r]) ** 2)(h),
    "vmap of a softmax": lambda h, w: jax.vmap(lambda row: nn.softmax(w @ row))(h),
    "vmap of where": lambda h, w: jax.vmap(lambda r: jnp.where(w @ r > 0, w @ r, 0.5))(h),
    "jit": lambda h, w: jax.jit(lambda h: nn.relu(h @ w))(h),
    "weak types": lambda h, w: 2 * h + jnp.asarray(0.5) * jnp.sin(h) + True,
    "integer weights": lambda h, w: jnp.sin(h * jnp.arange(WIDTH)),
    "NumPy's weights": lambda h, w: jnp.sin(h * WEIGHT[0].astype(h.dtype)),
    "flags as factors": lambda h, w: h * (h > 0),
}
# Those that mix edges, or whose numbers a program could not hold.
STORED = {
    "minus the mean": lambda h, w: h - h.mean(0),
    "edges reversed": lambda h, w: h[::-1] * h,
    "edges rolled": lambda h, w: jnp.concatenate([h[1:], h[:1]]),
    "edges merged": lambda h, w: h.reshape(WIDTH, -1).T,
    "Gram matrix": lambda h, w: h @ (h.T @ h),
    "cumsum": lambda h, w: h.cumsum(1),
    "argmax": lambda h, w: h * h.argmax(1)[:, None],
    "through integers": lambda h, w: h * (3 * h).astype(int),
    "large integers": lambda h, w: h * (2**60 + jnp.arange(len(h)) == 2**60)[:, None],
    "complex": lambda h, w: jnp.exp(1j * h).real,
    "far tail of erfc": lambda h, w: jnp.log(lax.erfc(6 + jnp.sin(h))),
    "logaddexp": lambda h, w: jnp.logaddexp(h, 1.0),
    "three cases": lambda h, w: lax.select_n((h > 0).astype(int) + (h > 1), h, -h, h * h),
}


def on_rows(function):
    return with_gradient(lambda x, w: send(lambda x_i, x_j: function(x_i * x_j, w), x))


QUICK = ("softmax", "slices", "stack in front", "einsum by heads", "matrix on the left", "vmap")


@pytest.mark.parametrize("name", quick_among(ON_ROWS, *QUICK))
def test_functions_of_each_row_fuse(name):
    assert_same(*both(on_rows(ON_ROWS[name]), X, WEIGHT))


@pytest.mark.parametrize("name", quick_among(STORED, "edges reversed", "large integers"))
def test_other_functions_run_as_they_were_written(name):
    assert_same(*both(on_rows(STORED[name]), X, WEIGHT, stored=None))


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_ROWS)
def test_without_x64(name):
    with jax.enable_x64(False):
        assert_same(*both(on_rows(ON_ROWS[name]), X, WEIGHT), tolerance=1e-5)


@pytest.mark.parametrize("name", quick_among([*ON_ROWS, *STORED], "vmap", "Gram matrix"))
def test_as_many_edges_as_nodes_and_columns(name):
    edges = np.array([[0, 1, 2, 3, 4, 4], [1, 1, 0, 5, 2, 3]], np.int32)
    function = (ON_ROWS | STORED)[name]
    run = with_gradient(lambda x, w: send(lambda x_i, x_j: function(x_i * x_j, w), x, edges))
    assert_same(*both(run, X[:WIDTH], WEIGHT, stored=None))


def test_softmax_with_its_custom_derivative():
    with jax.softmax_custom_jvp(True):
        assert_same(*both(on_rows(ON_ROWS["softmax"]), X, WEIGHT))
        assert_same(*both(on_rows(lambda h, w: nn.softmax(h, where=h > 0)), X, WEIGHT, stored=None))


def test_the_tables_reach_every_rule():
    def names(jaxpr):
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            for value in equation.params.values():
                yield from names(value) if hasattr(value, "eqns") else ()

    h = jnp.ones((EDGES, WIDTH))
    jaxprs = [jax.make_jaxpr(f)(h, h) for f in ELEMENTWISE.values()]
    jaxprs += [jax.make_jaxpr(f)(h, WEIGHT) for f in ON_ROWS.values()]
    reached = {name for jaxpr in jaxprs for name in names(jaxpr)}
    elsewhere = {"add_any", "pvary"}  # under the transforms
    newer = {"stack", "unstack", "tile"}  # which older releases of JAX write with other primitives
    assert set(RULES) - reached <= elsewhere | newer
    assert set(CUSTOM_RULES) == {"relu", "relu6", "logaddexp"}


@pytest.mark.parametrize("x64", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [("bfloat16", 2**-7), ("float16", 2**-10)])
def test_half_precision_keeps_its_dtype_and_is_within_a_few_roundings(dtype, tolerance, x64):
    run = on_rows(lambda h, w: nn.silu(h @ w) * 0.1)
    x, w = jnp.asarray(X, dtype), jnp.asarray(WEIGHT, dtype)
    with jax.enable_x64(x64):
        found, plain = both(run, x, w)
    exact = run(x.astype(float), w.astype(float))
    expected = jax.tree.map(lambda x, like: x.astype(like.dtype), exact, plain)
    assert_same(found, expected, 2 * tolerance)


def test_a_number_is_rounded_to_the_dtype_that_it_meets():
    def run(x, scale):
        return send(lambda x_i, x_j: (x_i * x_j > 0.1) * scale, (x, jnp.ones_like(x)))

    assert_same(*both(run, np.full(X.shape, 0.1, np.float32), np.float64(2)))


@pytest.mark.parametrize(
    ("given", "preferred", "tolerance"),
    [("bfloat16", "float32", 1e-6), ("float32", "float64", 1e-12)],
)
def test_preferred_element_type_widens_a_product(given, preferred, tolerance):
    def run(x, w):
        def message(x_i, x_j):
            return jnp.sin(jnp.matmul(jnp.maximum(x_i, x_j), w, preferred_element_type=preferred))

        return send(message, x)

    assert_same(*both(run, jnp.asarray(X, given), jnp.asarray(WEIGHT, given)), tolerance)


@pytest.mark.parametrize("platform", ["cpu", "tpu"])
@pytest.mark.parametrize(("inside", "outside"), [("highest", "default"), ("high", "highest")])
def test_each_product_has_the_precision_that_was_set_for_it(inside, outside, platform):
    def run(x, w):
        def message(x_i, x_j):
            with jax.default_matmul_precision(inside):
                return jnp.sin(jnp.sin(x_i * (x_j @ w)) @ w) @ w

        return send(message, x)

    with jax.default_matmul_precision(outside):
        text = lowered(with_gradient(run), X, WEIGHT, lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all(f"[{inside.upper()}, {inside.upper()}]" in line for line in products)
    assert platform == "tpu" or not edge_arrays(text)


def test_a_product_with_an_algorithm_is_left_to_xla():
    run = on_rows(lambda h, w: jnp.sin(jnp.matmul(h, w, precision="BF16_BF16_F32")))
    text = lowered(run, X.astype("float32"), WEIGHT.astype("float32")).as_text()
    assert any("algorithm" in line and f"<{EDGES}x" in line for line in text.splitlines())
