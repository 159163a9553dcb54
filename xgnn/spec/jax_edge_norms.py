"""What the JAX hosts share to keep padded edges out of their libraries' batch norms."""

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.closures import held_by
from xgnn.ops.route import Route
from xgnn.spec.edge_norms import Step, check_padding_is_known, on_edges, real_edges
from xgnn.spec.hosts import host_named, host_names, host_of, library_of


def require_later(flag: jax.Array, message: str) -> None:
    """Raises if the flag is false: at once, or for a traced flag when the program runs."""

    def check(flag: jax.Array) -> None:
        if not np.all(flag):
            raise ValueError(message)

    if isinstance(flag, jax.core.Tracer):
        jax.debug.callback(check, flag)
    else:
        check(flag)


def _require(x: jax.Array, flag: jax.Array, message: str) -> jax.Array:
    require_later(flag, message)
    return x


def masked(step: Step, parts: Sequence[object], index: Array | None) -> Step:
    """The step, in which no batch norm counts the rows that have -1 in `index`.

    That covers the norms in these parts, which are modules or functions, and in the step's
    arguments. None means no padding.
    """

    def aware(**given: object) -> Any:
        functions = [x for x in parts if callable(x) and not host_of(x)]
        held = [x for function in functions for x in held_by(function, host_of).values]
        found = [(host, x) for x in (*parts, *held, *given.values()) if (host := host_of(x))]
        hosts = [host for host, _ in found]
        if functions:  # in Linen a function may make its norm as it runs
            hosts += [host_named(name) for name in host_names() if library_of(name) in sys.modules]
        with contextlib.ExitStack() as stack:
            for host in dict.fromkeys(hosts):
                stack.enter_context(host.masking([x for own, x in found if own is host]))
            return step(**given)

    return on_edges(step if index is None else aware, index, _require)


def with_norms(step: Step, parts: Sequence[object], route: Route) -> Step:
    """`masked` for the padded edges of a route."""
    return masked(step, parts, route.graph.by_target.index if route.is_padded() else None)


def flax_mask(x: Any, features: int | Sequence[int], mask: Any) -> Any:
    """The `mask` of a Flax batch norm with these axes of features, without the padded edges."""
    check_padding_is_known()
    kept = np.atleast_1d(features) % x.ndim
    _, is_real = real_edges(x, [axis for axis in range(x.ndim) if axis not in kept])
    if is_real is None:
        return mask
    is_real |= ~is_real.any()  # the mean of no rows would leave NaN in the running statistics
    return jnp.broadcast_to(is_real if mask is None else jnp.logical_and(is_real, mask), x.shape)


@functools.cache
def _with_base(own: Any, base: type) -> Any:
    """A user's subclass comes first, so that its call of `super()` reaches the base."""
    if issubclass(own, base):
        return own
    return base if issubclass(base, own) else type(own)(own.__name__, (own, base), {})


@contextlib.contextmanager
def acting_as(base: type, modules: Iterable[Any]) -> Iterator[None]:
    """Inside it the modules have this base class, for a library that has no hook on a call."""
    with contextlib.ExitStack() as stack:
        for module in modules:
            stack.callback(object.__setattr__, module, "__class__", type(module))
            object.__setattr__(module, "__class__", _with_base(module.__class__, base))
        yield
