"""The rules that draw random numbers. Without a key, each gives what torch's `Calm` mode does."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from xgnn import ops
from xgnn.porting.running.padded import Padded, broadcasting
from xgnn.porting.running.state import Site
from xgnn.spec.jax_host import LiveRandom

CALM = 0.75  # in place of any uniform or normal number


def _draw(function: Callable[..., Array]) -> Callable[[Site], Array]:
    def rule(at: Site) -> Array:
        if at.state.next_key is None:
            return jnp.full(at.shape, CALM, at.dtype)
        return function(at.state.next_key(), at.shape, at.dtype)

    return rule


def randint(at: Site, count: Any) -> Array:
    if at.state.next_key is None:
        return jnp.zeros(at.shape, at.dtype)
    return jax.random.randint(at.state.next_key(), at.shape, 0, count, at.dtype)


def bernoulli(at: Site, p: Padded | float) -> Array:
    chance = jax.lax.stop_gradient(broadcasting(p, at.axes) if isinstance(p, Padded) else p)
    if at.state.next_key is None:
        return jnp.broadcast_to(chance, at.shape)
    return jax.random.uniform(at.state.next_key(), at.shape) < chance


def dropout(at: Site, x: Padded, p: float) -> Array:
    if at.state.next_key is None:
        return x.array
    return ops.dropout(x.array, p, LiveRandom(at.state.next_key))


RULES: dict[str, Callable[..., Any]] = {
    "rand": _draw(jax.random.uniform),
    "randn": _draw(jax.random.normal),
    "randint": randint,
    "bernoulli": bernoulli,
    "dropout": dropout,
}
