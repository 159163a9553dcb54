"""A trace that sees each primitive, and has no tracers of its own. It needs private names of JAX's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax.extend import core

Bind = Callable[[Sequence[Any]], Any]


class Follower(Protocol):
    """Each method runs under the parent trace, and gives the result of the call."""

    def process(self, primitive: core.Primitive, args: Any, params: dict[str, Any], /) -> Any: ...
    def process_call(self, name: str, is_jaxs: bool, bind: Bind, args: Any, /) -> Any: ...


def current_trace() -> Any:
    with core.take_current_trace() as trace:
        return trace


class Following(jax.core.Trace):  # type: ignore[type-arg]
    def __init__(self, parent: Any, follower: Follower) -> None:
        super().__init__()
        self.parent_trace, self.follower, self.requires_low = parent, follower, parent.requires_low
        # Flax compares this to tell a transform, inside which a module's state may not change.
        self._weakref = parent._weakref

    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        with core.set_current_trace(self.parent_trace):
            return self.follower.process(primitive, args, params)

    def _passed_on(self, method: str, function: Any, args: Any, bind: Bind) -> Any:
        about = getattr(function, "debug_info", None)
        file = getattr(about, "func_filename", None) or ""
        is_jaxs = method == "custom_jvp" and file.startswith(tuple(jax.__path__))
        with core.set_current_trace(self.parent_trace):
            return self.follower.process_call(
                getattr(about, "func_name", method), is_jaxs, bind, args
            )

    def process_custom_jvp_call(
        self, primitive: Any, fun: Any, jvp: Any, args: Any, /, **params: Any
    ) -> Any:
        process = self.parent_trace.process_custom_jvp_call
        return self._passed_on(
            "custom_jvp", fun, args, lambda args: process(primitive, fun, jvp, args, **params)
        )

    def process_custom_vjp_call(
        self, primitive: Any, fun: Any, fwd: Any, bwd: Any, args: Any, /, **params: Any
    ) -> Any:
        process = self.parent_trace.process_custom_vjp_call
        return self._passed_on(
            "custom_vjp", fun, args, lambda args: process(primitive, fun, fwd, bwd, args, **params)
        )

    def process_call(self, primitive: Any, fun: Any, args: Any, params: Any, /) -> Any:
        process = self.parent_trace.process_call
        return self._passed_on(
            "call", fun, args, lambda args: process(primitive, fun, args, params)
        )

    def stage_value(self, value: Any) -> Any:
        return self.parent_trace.stage_value(value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parent_trace, name)


def is_following(follower: Follower) -> bool:
    return isinstance(trace := current_trace(), Following) and trace.follower is follower


def inlined(primitive: core.Primitive, params: Mapping[str, Any]) -> core.ClosedJaxpr | None:
    """The body of a call of `jit` that says nothing but to run it."""
    if primitive is not core.primitives.jit_p:
        return None
    shardings = (*params["in_shardings"], *params["out_shardings"])
    is_bare = not any(isinstance(x, jax.sharding.Sharding) for x in shardings)
    return params["jaxpr"] if is_bare else None


def is_plain(x: Any) -> bool:
    """Whether it holds real numbers or flags, with fixed sizes, and is not split over a mesh."""
    aval = jax.typeof(x)
    if not isinstance(aval, jax.core.ShapedArray) or any(aval.sharding.spec):
        return False
    is_real = any(jnp.issubdtype(aval.dtype, kind) for kind in (jnp.floating, jnp.integer, bool))
    return is_real and all(type(length) is int for length in aval.shape)
