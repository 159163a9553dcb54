"""A trace that sees each primitive, and has no tracers of its own. It uses JAX's private names."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax._src.core import set_current_trace as set_current_trace, take_current_trace
from jax.extend import core

Bind = Callable[[Sequence[Any]], Any]


class Follower(Protocol):
    """Each method runs under the parent trace, and gives the result of the call."""

    def process(self, primitive: core.Primitive, args: Any, params: dict[str, Any], /) -> Any: ...
    def process_call(self, name: str, is_jaxs: bool, bind: Bind, args: Any, /) -> Any: ...
    def process_constant(self, value: Any, staged: Any, /) -> None: ...


class _Finished:
    def process(self, primitive: core.Primitive, args: Any, params: dict[str, Any]) -> Any:
        return primitive.bind(*args, **params)

    def process_call(self, name: str, is_jaxs: bool, bind: Bind, args: Any) -> Any:
        return bind(args)

    def process_constant(self, value: Any, staged: Any) -> None:
        pass


def current_trace() -> Any:
    with take_current_trace() as trace:
        return trace


class Following(jax.core.Trace):
    def __init__(self, parent: Any, follower: Follower) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.parent_trace, self.follower, self.requires_low = parent, follower, parent.requires_low
        # Flax compares this to tell a transform, inside which a module's state may not change.
        self._weakref = parent._weakref

    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        with set_current_trace(self.parent_trace):
            return self.follower.process(primitive, args, params)

    def _passed_on(self, function: Any, args: Any, bind: Bind, is_jaxs: bool = False) -> Any:
        name = getattr(getattr(function, "debug_info", None), "func_name", "a call")
        with set_current_trace(self.parent_trace):
            return self.follower.process_call(name, is_jaxs, bind, args)

    def process_custom_jvp_call(
        self, primitive: Any, fun: Any, jvp: Any, args: Any, /, **params: Any
    ) -> Any:
        def bind(args: Sequence[Any]) -> Any:
            return self.parent_trace.process_custom_jvp_call(primitive, fun, jvp, args, **params)

        # A user's wrapper that gives `jax.nn.relu` another derivative has the same name and file.
        is_jaxs = _is_in_jax(fun) and _is_in_jax(jvp) and not isinstance(fun.f, jax.custom_jvp)
        is_softmax = is_jaxs and fun.debug_info.func_name == "_softmax"
        if is_softmax and not any(jax.typeof(x).dtype == bool for x in args):  # which is a mask
            with set_current_trace(self):  # its steps have the same derivative, and can be followed
                return fun.call_wrapped(*args)
        return self._passed_on(fun, args, bind, is_jaxs)

    def process_custom_vjp_call(
        self, primitive: Any, fun: Any, fwd: Any, bwd: Any, args: Any, /, **params: Any
    ) -> Any:
        process = self.parent_trace.process_custom_vjp_call
        return self._passed_on(fun, args, lambda x: process(primitive, fun, fwd, bwd, x, **params))

    def process_call(self, primitive: Any, fun: Any, args: Any, params: Any, /) -> Any:
        process = self.parent_trace.process_call
        return self._passed_on(fun, args, lambda x: process(primitive, fun, x, params))

    def stage_value(self, value: Any) -> Any:
        self.follower.process_constant(value, staged := self.parent_trace.stage_value(value))
        return staged

    # The other ways into a trace, such as `shard_map`'s, take the values as they were written.

    def process_map(self, *args: Any, **params: Any) -> Any:
        return self.parent_trace.process_map(*args, **params)

    def process_custom_transpose(self, *args: Any, **params: Any) -> Any:
        return self.parent_trace.process_custom_transpose(*args, **params)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parent_trace, name)


def _is_in_jax(function: Any) -> bool:
    file = getattr(getattr(function, "debug_info", None), "func_filename", None) or ""
    return file.startswith(tuple([folder + os.sep for folder in jax.__path__]))


def _custom_bodies(jaxpr: core.ClosedJaxpr) -> list[core.ClosedJaxpr]:
    calls = [x for x in jaxpr.eqns if x.primitive is core.primitives.custom_jvp_call_p]
    return [x.params["call_jaxpr"] for x in calls]


@contextlib.contextmanager
def following(parent: Any, follower: Follower) -> Iterator[None]:
    trace = Following(parent, follower)
    try:
        with set_current_trace(trace):
            yield
    finally:
        trace.follower = _Finished()  # a cached jaxpr may keep the trace, but must keep no values


def is_following(follower: Follower) -> bool:
    return isinstance(trace := current_trace(), Following) and trace.follower is follower


def inlined(primitive: core.Primitive, params: Mapping[str, Any]) -> core.ClosedJaxpr | None:
    """The body of a call of `jit` that says nothing but to run it."""
    if primitive is not core.primitives.jit_p:
        return None
    shardings = (*params["in_shardings"], *params["out_shardings"])
    is_bare = not any(isinstance(x, jax.sharding.Sharding) for x in shardings)
    jaxpr: core.ClosedJaxpr = params["jaxpr"]
    # In a jaxpr, a custom derivative around one of JAX's could not be told from JAX's own.
    is_wrapped = any(map(_custom_bodies, _custom_bodies(jaxpr)))
    return jaxpr if is_bare and not is_wrapped and not jaxpr.effects else None


def is_plain(x: Any) -> bool:
    """Whether `x` holds real numbers or flags, has fixed sizes, and is not split over a mesh."""
    aval = jax.typeof(x)
    if not isinstance(aval, jax.core.ShapedArray) or any(aval.sharding.spec):
        return False
    is_real = any(jnp.issubdtype(aval.dtype, kind) for kind in (jnp.floating, jnp.integer, bool))
    return is_real and all(type(length) is int for length in aval.shape)
