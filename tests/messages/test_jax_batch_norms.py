"""A batch norm inside a user's step gives with padding what it gives without, or raises."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx
from support.jax_messages import EDGE_INDEX, NODES, PADDED, WIDTH, X, assert_same, quick_among

import xgnn
import xgnn.equinox
import xgnn.flax
import xgnn.linen

REAL = EDGE_INDEX[:, :-PADDED]
FINITE = np.nan_to_num(X)
KEY = jax.random.key(0)
ERRORS = ValueError, jax.errors.JaxRuntimeError
DOUBLE = {"param_dtype": jnp.float64}

USES = {
    "rows": lambda norm, h, x: norm(h),
    "heads": lambda norm, h, x: norm(jnp.stack([h, h * h], 1)).sum(1),
    "edges second": lambda norm, h, x: norm(jnp.stack([h, h * h])).sum(0),
    "own mask": lambda norm, h, x: norm(h, mask=h > -1),
    "nodes": lambda norm, h, x: h * norm(x)[0],
    "merged": lambda norm, h, x: norm(jnp.concatenate([h, h * h]))[: len(h)],
}


class Steps:
    def run(self, x, edges, step):
        if step == "message":
            return self.propagate(edges, x=x, nodes=x)
        return self.edge_updater(edges, x=x, nodes=x)[: REAL.shape[1]]

    def message(self, x_i, x_j, nodes):
        return jnp.sin(USES[self.use](self.norm, x_i * x_j, nodes))

    def edge_update(self, x_i, x_j, nodes):
        return self.message(x_i, x_j, nodes)


class InNnx(Steps, xgnn.flax.MessagePassing):
    def __init__(self, norm, use):
        super().__init__()
        self.norm, self.use = norm, use


class InLinen(Steps, xgnn.linen.MessagePassing):
    norm: linen.Module
    use: str

    def __call__(self, *args):
        return self.run(*args)


class InEquinox(xgnn.equinox.MessagePassing):
    norm: eqx.Module

    def __call__(self, x, edges, state):
        return self.propagate(edges, x=x, states=(states := {"state": state})), states["state"]

    def message(self, x_i, x_j, states):
        norm = self.norm
        if isinstance(norm, eqx.nn.BatchNorm):
            norm = jax.vmap(norm, (0, None), (0, None), axis_name="edges")
        return norm(x_i * x_j, states["state"])[0]


class OwnNnx(nnx.BatchNorm):
    def __call__(self, x):
        return super().__call__(2 * x)


class OwnLinen(linen.BatchNorm):
    def __call__(self, x):
        return super().__call__(2 * x)


def in_nnx(make, use, step):
    def call(x, edges):
        layer = InNnx(norm := make(), use)
        kind, out = type(norm), layer.run(x, edges, step)
        assert type(norm) is kind
        return out, nnx.state(layer)

    return call


def in_linen(make, use, step):
    def call(x, edges):
        layer = InLinen(make(), use)
        return layer.apply(layer.init(KEY, x, edges, step), x, edges, step, mutable=True)

    return call


def in_equinox(make, use="rows", step="message"):
    def call(x, edges):
        layer = InEquinox(norm=make())
        return layer(x, edges, eqx.nn.State(layer))[0], ()

    return call


NORMS = {
    "nnx": (in_nnx, lambda: nnx.BatchNorm(WIDTH, rngs=nnx.Rngs(0), **DOUBLE)),
    "linen": (in_linen, lambda: linen.BatchNorm(use_running_average=False, **DOUBLE)),
    "nnx subclass": (in_nnx, lambda: OwnNnx(WIDTH, rngs=nnx.Rngs(0), **DOUBLE)),
    "linen subclass": (in_linen, lambda: OwnLinen(use_running_average=False, **DOUBLE)),
    "xgnn.flax": (in_nnx, lambda: xgnn.flax.BatchNorm(WIDTH, rngs=nnx.Rngs(0))),
    "xgnn.linen": (in_linen, lambda: xgnn.linen.BatchNorm(WIDTH)),
    "xgnn.equinox": (in_equinox, lambda: xgnn.equinox.BatchNorm(WIDTH, key=KEY)),
}
CASES = [(norm, "rows", "message") for norm in NORMS]
CASES += [(norm, "rows", "edge_update") for norm in ("nnx", "linen", "xgnn.flax")]
CASES += [(norm, use, "message") for norm in ("nnx", "linen") for use in list(USES)[1:-1]]


def results(call, edges, mode):
    def loss(x, edges):
        out, state = call(x, edges)
        return jnp.sin(out).sum(), state

    run = jax.value_and_grad(loss, has_aux=True)
    with xgnn.fusion("never" if mode == "eager" else mode):
        found = (run if mode == "eager" else jax.jit(run))(jnp.asarray(FINITE), jnp.asarray(edges))
    jax.effects_barrier()
    return jax.block_until_ready(found)


@pytest.mark.parametrize("mode", quick_among(["always", "never", "eager"], "always"))
@pytest.mark.parametrize("case", quick_among(CASES, *CASES[:2], CASES[4]), ids="-".join)
def test_padding_changes_no_output_gradient_or_statistic(case, mode):
    norm, use, step = case
    host, make = NORMS[norm]
    call = host(make, use, step)
    found, expected = results(call, EDGE_INDEX, mode), results(call, REAL, "never")
    assert_same((found[0][0], found[1]), (expected[0][0], expected[1]))
    assert_same(found[0][1], expected[0][1], 1e-6)  # Flax keeps its statistics in float32


class NormedSpec(xgnn.layers.MessagePassing):
    def parts(self):
        return {"norm": xgnn.layers.BatchNorm(WIDTH)}

    def message(self, m, edges):
        return m.norm(edges.x_i * edges.x_j)


def nnx_network():
    return nnx.Sequential(nnx.BatchNorm(2 * WIDTH, rngs=nnx.Rngs(0), **DOUBLE), jnp.sin)


def edge_conv_in_linen(x, edges):
    layer = xgnn.linen.EdgeConv(linen.BatchNorm(use_running_average=False, **DOUBLE))
    return layer.apply(layer.init(KEY, x, edges), x, edges, mutable=True)[0]


SPECS = {
    "nnx": lambda *args: xgnn.flax.EdgeConv(nnx_network(), rngs=nnx.Rngs(0))(*args),
    "linen": edge_conv_in_linen,
    "a user's spec": lambda *args: xgnn.flax.module(NormedSpec(), rngs=nnx.Rngs(0))(*args),
}


@pytest.mark.parametrize("mode", quick_among(["always", "eager"], "always"))
@pytest.mark.parametrize("name", SPECS)
def test_a_norm_in_a_spec_leaves_padding_out_too(name, mode):
    def call(x, edges):
        return SPECS[name](x, edges), ()

    assert_same(results(call, EDGE_INDEX, mode), results(call, REAL, "never"))


@pytest.mark.parametrize("norm", quick_among(["nnx", "linen", "xgnn.flax"], "nnx"))
def test_statistics_stay_finite_if_every_edge_is_padded(norm):
    host, make = NORMS[norm]
    found = results(host(make, "rows", "message"), np.full_like(EDGE_INDEX, -1), "always")
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(found))


def equinoxs(**options):
    return lambda: eqx.nn.BatchNorm(WIDTH, "edges", mode="batch", **options)


REFUSED = {
    **{norm: NORMS[norm][0](NORMS[norm][1], "merged", "message") for norm in ("nnx", "linen")},
    "xgnn.flax": in_nnx(NORMS["xgnn.flax"][1], "merged", "message"),
    "equinox": in_equinox(equinoxs()),
}


@pytest.mark.parametrize("mode", quick_among(["always", "eager"], "always"))
@pytest.mark.parametrize("name", quick_among(REFUSED, "nnx", "equinox"))
def test_a_norm_that_cannot_leave_padding_out_raises_only_if_there_is_some(name, mode):
    assert results(REFUSED[name], REAL, mode)[1].shape == (NODES, WIDTH)
    with pytest.raises(ERRORS, match="would count the padded edges"):
        results(REFUSED[name], EDGE_INDEX, mode)
    jax._src.dispatch.runtime_tokens.clear()  # or the next barrier would raise the error again


def test_equinoxs_norm_takes_padding_in_inference():
    call = in_equinox(equinoxs(inference=True))
    assert_same(results(call, EDGE_INDEX, "always"), results(call, REAL, "never"))


def through(norm, x, edges):
    return xgnn.ops.propagate(edges, lambda x_i, x_j: jnp.sin(norm(x_i * x_j)), x=x)


class Compact(linen.Module):
    @linen.compact
    def __call__(self, x, edges):
        return through(lambda h: NORMS["linen"][1]()(h), x, edges)


FUNCTIONS = {
    "nnx": lambda *args: through(NORMS["nnx"][1](), *args),
    "nnx, partial": lambda *args: through(functools.partial(NORMS["nnx"][1](), mask=None), *args),
    "xgnn.flax": lambda *args: through(NORMS["xgnn.flax"][1](), *args),
    "GraphNorm": lambda *args: through(xgnn.flax.GraphNorm(WIDTH, rngs=nnx.Rngs(0)), *args),
    "linen": lambda *args: Compact().init_with_output(KEY, *args)[0],
}


@pytest.mark.parametrize("mode", quick_among(["always", "eager"], "always"))
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_norm_in_a_function_of_ops_propagate_leaves_padding_out_too(name, mode):
    def call(x, edges):
        return FUNCTIONS[name](x, edges), ()

    assert_same(results(call, EDGE_INDEX, mode), results(call, REAL, "never"))


def test_equinoxs_norm_in_a_built_in_layer_refuses_padding():
    def call(x, edges):
        layer = xgnn.equinox.EdgeConv(eqx.nn.BatchNorm(2 * WIDTH, "edges", mode="batch"), key=KEY)
        return layer(x, edges, state=eqx.nn.State(layer))[0], ()

    assert results(call, REAL, "eager")[1].shape == (NODES, WIDTH)
    with pytest.raises(ERRORS, match="would count the padded edges"):
        results(call, EDGE_INDEX, "eager")
