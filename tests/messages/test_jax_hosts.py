"""The layers of NNX, Linen and Equinox inside a fused message."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx
from support.jax_messages import EDGE_INDEX, WIDTH, X, assert_same, both, quick_among, with_gradient

import xgnn
import xgnn.equinox
import xgnn.flax
import xgnn.linen

KEY = jax.random.key(0)
DOUBLE = {"param_dtype": jnp.float64}


class InNnx(xgnn.flax.MessagePassing):
    def __init__(self, net):
        super().__init__(node_dim=0)
        self.net = net

    def __call__(self, x):
        return self.propagate(EDGE_INDEX, x=x)

    def message(self, x_i, x_j):
        return jnp.sin(self.net(x_i * x_j))


class InLinen(xgnn.linen.MessagePassing):
    make: object

    @linen.compact
    def __call__(self, x):
        return self.propagate(EDGE_INDEX, x=x)

    def message(self, x_i, x_j):
        return jnp.sin(self.net(x_i * x_j))

    def setup(self):
        self.net = self.make()


class InEquinox(xgnn.equinox.MessagePassing):
    net: eqx.Module

    def __call__(self, x, key):
        return self.propagate(EDGE_INDEX, x=x, key=key)

    def message(self, x_i, x_j, key):
        keys = jax.random.split(key, len(x_j))
        return jnp.sin(jax.vmap(lambda row, key: self.net(row, key=key))(x_i * x_j, keys))


class Counting(nnx.Module):
    def __init__(self, rngs):
        self.calls = nnx.Variable(jnp.zeros(()))

    def __call__(self, h):
        self.calls[...] += 1
        self.rows = nnx.Intermediate(jnp.sin(h))
        return h * self.calls[...]


class Sowing(linen.Module):
    @linen.compact
    def __call__(self, h):
        calls = self.variable("state", "calls", jnp.zeros, ())
        calls.value += 1
        self.sow("intermediates", "rows", h := linen.Dense(WIDTH, **DOUBLE)(h))
        return h * calls.value


# With each, how many float arrays of the edges may remain: those that draw a mask for dropout.
NNX = {
    "Linear": (lambda rngs: nnx.Linear(WIDTH, 4, rngs=rngs, **DOUBLE), 0),
    "LinearGeneral": (lambda rngs: nnx.LinearGeneral(WIDTH, (2, 3), rngs=rngs, **DOUBLE), 0),
    "LayerNorm": (lambda rngs: nnx.LayerNorm(WIDTH, rngs=rngs, **DOUBLE), 0),
    "RMSNorm": (lambda rngs: nnx.RMSNorm(WIDTH, rngs=rngs, **DOUBLE), 0),
    "BatchNorm in evaluation": (
        lambda rngs: nnx.BatchNorm(WIDTH, use_running_average=True, rngs=rngs, **DOUBLE),
        0,
    ),
    "Dropout": (lambda rngs: nnx.Dropout(0.4, rngs=rngs), "mask"),
    "state": (Counting, None),
}
LINEN = {
    "Dense": (lambda: linen.Dense(4, **DOUBLE), 0),
    "LayerNorm": (lambda: linen.LayerNorm(**DOUBLE), 0),
    "RMSNorm": (lambda: linen.RMSNorm(**DOUBLE), 0),
    "Dropout": (lambda: linen.Dropout(0.4, deterministic=False), "mask"),
    "state": (Sowing, None),
}
EQUINOX = {
    "Linear": (lambda: eqx.nn.Linear(WIDTH, 4, key=KEY), 0),
    "scalar Linear": (lambda: eqx.nn.Linear(WIDTH, "scalar", key=KEY), 0),
    "MLP": (lambda: eqx.nn.MLP(WIDTH, 4, 7, 2, key=KEY), 0),
    "MLP with silu": (lambda: eqx.nn.MLP(WIDTH, 4, 7, 1, jax.nn.silu, jax.nn.gelu, key=KEY), 0),
    "LayerNorm": (lambda: after_a_linear(eqx.nn.LayerNorm(WIDTH)), 0),
    "RMSNorm": (lambda: after_a_linear(eqx.nn.RMSNorm(WIDTH)), 0),
    "Dropout": (lambda: after_a_linear(eqx.nn.Dropout(0.4)), "mask"),
}


def after_a_linear(layer):
    """The edges then lie along the last axis."""
    return eqx.nn.Sequential([eqx.nn.Linear(WIDTH, WIDTH, key=KEY), layer])


def check(call, weights, stored, capsys):
    """`call(weights, x)` gives the output and the new state."""

    def loss(weights, x):
        out, state = call(weights, x)
        return jnp.sin(out).sum(), state

    run = jax.value_and_grad(loss, (0, 1), has_aux=True)
    assert_same(*both(run, weights, X, stored=0 if stored == 0 else None))
    with xgnn.fusion("always"):
        xgnn.plan(call, weights, jnp.asarray(X))
    steps = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert "fused" in steps and "stored" not in steps


@pytest.mark.parametrize("name", quick_among(NNX, "LayerNorm", "Dropout", "state"))
def test_nnx(name, capsys):
    make, stored = NNX[name]
    layout, weights, rest = nnx.split(InNnx(make(nnx.Rngs(0))), nnx.Param, ...)

    def call(weights, x):
        layer = nnx.merge(layout, weights, rest, copy=True)
        return layer(x), nnx.state(layer, nnx.Not(nnx.RngKey))

    check(call, weights, stored, capsys)


@pytest.mark.parametrize("name", quick_among(LINEN, "state"))
def test_linen(name, capsys):
    make, stored = LINEN[name]
    layer, rngs = InLinen(make), {"params": KEY, "dropout": KEY}
    fused, variables = both(lambda x: layer.init(rngs, x), X, stored=None)
    assert_same(fused, variables)

    def call(weights, x):
        return layer.apply({**variables, "params": weights}, x, rngs=rngs, mutable=True)

    check(call, variables.get("params", {}), stored, capsys)


@pytest.mark.parametrize("name", quick_among(EQUINOX, "MLP", "LayerNorm"))
def test_equinox(name, capsys):
    make, stored = EQUINOX[name]
    weights, rest = eqx.partition(InEquinox(net=make(), node_dim=0), eqx.is_array)
    check(lambda weights, x: (eqx.combine(weights, rest)(x, KEY), ()), weights, stored, capsys)


def test_nnx_jit_carries_the_state_out():
    layer = InNnx(Counting(None))
    with xgnn.fusion("always"):
        nnx.jit(lambda layer, x: layer(x))(layer, X)
    rows = X[EDGE_INDEX[0, :3]] * X[EDGE_INDEX[1, :3]]
    assert layer.net.calls[...] == 1
    assert_same(layer.net.rows[:3], np.sin(rows))


def test_a_built_in_layer_fuses_its_network(capsys):
    rngs = nnx.Rngs(0)
    net = nnx.Sequential(nnx.Linear(2 * WIDTH, 4, rngs=rngs), nnx.Dropout(0.4, rngs=rngs))
    with xgnn.fusion("always"):
        xgnn.plan(xgnn.flax.EdgeConv(net, rngs=rngs), jnp.asarray(X), jnp.asarray(EDGE_INDEX))
    assert "fused" in (plan := capsys.readouterr().out) and "stored" not in plan


def test_edge_updater_returns_its_rows_in_their_container():
    class Scores(xgnn.flax.MessagePassing):
        def edge_update(self, x_i, x_j):
            return {"z": jnp.sin(x_i * x_j).sum(1), "a": (x_i * x_j).sum(1)}

    def run(x):
        return list(Scores().edge_updater(EDGE_INDEX, x=x).values())

    assert_same(*both(run, X))


def test_an_aggregate_that_knows_no_padding_gets_zeros_for_it():
    class Added(InNnx):
        def aggregate(self, inputs, index, dim_size):
            return jnp.zeros((dim_size, WIDTH)).at[index].add(inputs)  # -1 is the last node

    assert_same(*both(with_gradient(lambda x: Added(jnp.cos)(x)), X, stored=None))
