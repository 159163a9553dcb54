"""What NNX and Linen share: JAX's random numbers, and the `m` that a spec's `forward` gets."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xgnn.core.frameworks import jax_namespace
from xgnn.spec.buffers import all_fit, dtype_for, may_overflow, overflow
from xgnn.spec.hosting import adopt
from xgnn.spec.layer import Layer
from xgnn.spec.parts import Buffer

_xp = jax_namespace()

# The mode that a call has set for all generated modules inside it, through native ones too.
_deterministic: ContextVar[bool | None] = ContextVar("deterministic", default=None)


@contextlib.contextmanager
def in_mode(deterministic: bool | None) -> Iterator[bool | None]:
    """Sets that mode, or with None leaves it, and gives it."""
    token = _deterministic.set(_deterministic.get() if deterministic is None else deterministic)
    try:
        yield _deterministic.get()
    finally:
        _deterministic.reset(token)


# Told of each layer that returns: its NNX module or its Linen path, and its result.
_observer: ContextVar[Callable[[Any, Any], None] | None] = ContextVar("observer", default=None)


@contextlib.contextmanager
def observed(observer: Callable[[Any, Any], None]) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


class Draws:
    """A `Sampler` that takes a new key for each draw."""

    def __init__(self, next_key: Callable[[], jax.Array]) -> None:
        self.next_key = next_key

    def uniform(self, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.uniform(self.next_key(), shape, jnp.float32)

    def normal(self, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.normal(self.next_key(), shape, jnp.float32)

    def full(self, shape: tuple[int, ...], value: float) -> jax.Array:
        return jnp.full(shape, value, jnp.float32)


class LiveRandom:
    def __init__(self, next_key: Callable[[], jax.Array]) -> None:
        self._draws = Draws(next_key)

    def uniform(self, like: jax.Array) -> jax.Array:
        return self._draws.uniform(like.shape)


def filled(buffer: Buffer) -> jax.Array:
    """Without `jax_enable_x64` an int64 buffer is int32, as every integer in JAX then is."""
    declared, value = dtype_for(buffer.value, buffer.dtype) or "float32", np.asarray(buffer.value)
    dtype = jax.dtypes.canonicalize_dtype(declared)
    if dtype != declared and ("int" not in declared or (value.astype(dtype) != value).any()):
        raise ValueError(f"{buffer} needs {declared}, which JAX has only with jax_enable_x64")
    return jnp.full(buffer.shape, value, dtype)


def _as_stored(name: str, value: jax.Array, buffer: jax.Array) -> jax.Array:
    value = jax.lax.stop_gradient(jnp.asarray(value))

    def check(fits: jax.Array) -> None:
        if not fits.all():
            raise ValueError(overflow(name, buffer.dtype.name))

    if may_overflow(name, value.dtype.name, buffer.dtype.name):
        fits = all_fit(_xp, value, buffer.dtype.name)
        jax.debug.callback(check, fits) if isinstance(fits, jax.core.Tracer) else check(fits)
    return jnp.broadcast_to(value.astype(buffer.dtype), buffer.shape)


class Live:
    """A spec's parts as plain arrays and callables. Calling it runs the spec."""

    runs_a_spec = True

    def __init__(
        self,
        spec: Layer,
        parts: dict[str, Any],
        training: bool,
        resolve: Callable[[int], "Live"],
        store: Callable[[str, jax.Array], None],
        origin: Any,
    ) -> None:
        vars(self).update(parts, spec=spec, training=training)
        vars(self).update(_resolve=resolve, _store=store, _origin=origin)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["spec"], name)  # an option, as on a module

    def resolve_width(self, width: int) -> None:
        vars(self).update(vars(self._resolve(width)))

    def store_buffer(self, name: str, value: jax.Array) -> None:
        vars(self)[name] = _as_stored(name, value, vars(self)[name])
        self._store(name, vars(self)[name])

    def is_untouched(self) -> bool:
        return True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        options = {name: adopt(_xp, value, None) for name, value in kwargs.items()}
        out = vars(self)["spec"].forward(self, *adopt(_xp, args, None), **options)
        if (observer := _observer.get()) is not None:
            observer(self._origin, out)
        return out
