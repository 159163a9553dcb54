"""Linen's lifted transforms do not turn dropout off."""

import jax
import jax.numpy as jnp
import pytest
from flax import linen

import xgnn

X, KEYS = jnp.ones(64), {"dropout": jax.random.key(0)}


def scanned(cls, **split):
    return linen.scan(cls, length=1, variable_broadcast="params", split_rngs=split)


class Step(linen.Module):
    p: float = 0.5
    deterministic: bool | None = None

    @linen.compact
    def __call__(self, x, _):
        return xgnn.linen.Dropout(self.p)(x, deterministic=self.deterministic), None


class Nested(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        return scanned(Step, dropout=True)()(x, None)


@pytest.mark.parametrize("cls", [Step, Nested])
def test_a_key_that_scan_leaves_out_is_an_error(cls):
    model = scanned(cls, params=False)()
    model.init({"params": jax.random.key(1), **KEYS}, X, None)
    assert (model.apply({}, X, None)[0] == 1).all()
    with pytest.raises(ValueError, match="add 'dropout': True to its split_rngs"):
        model.apply({}, X, None, rngs=KEYS)
    assert (scanned(cls, dropout=True)().apply({}, X, None, rngs=KEYS)[0] == 0).any()


@pytest.mark.parametrize("options", [{"p": 0.0}, {"deterministic": True}])
def test_a_layer_that_draws_nothing_needs_no_key(options):
    assert (scanned(Step)(**options).apply({}, X, None, rngs=KEYS)[0] == 1).all()
