"""What the hosts on JAX share: its random numbers, and the `m` that a spec's `forward` gets."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from xgnn.ops.frameworks import jax_namespace
from xgnn.ops.route import Route
from xgnn.spec.arrays import Tree, adopt, in_framework
from xgnn.spec.buffers import check_storable, dtype_for
from xgnn.spec.edge_norms import Step
from xgnn.spec.hosting import own_methods
from xgnn.spec.hosts import Note
from xgnn.spec.jax_edge_norms import require_later, with_norms
from xgnn.spec.layer import Layer
from xgnn.spec.methods import KEPT, methods_of, nothing_kept
from xgnn.spec.modules import is_generated
from xgnn.spec.parts import Buffer

T = TypeVar("T")
_xp = jax_namespace()

# The mode that a call has set for all generated modules inside it, through native ones too.
call_mode: ContextVar[bool | None] = ContextVar("deterministic", default=None)
# Told of each live layer that returns: the `origin` that its host gave it, and its result.
observer: ContextVar[Callable[..., None] | None] = ContextVar("observer", default=None)


@contextlib.contextmanager
def setting(variable: ContextVar[T | None], value: T | None) -> Iterator[T | None]:
    """Sets the variable for a block, or with None leaves it, and gives its value."""
    token = variable.set(variable.get() if value is None else value)
    try:
        yield variable.get()
    finally:
        variable.reset(token)


def in_jax(arguments: Tree) -> Tree:
    return in_framework("jax", _xp, arguments, None)


def _watch(module: object, path: str, note: Note) -> None:
    cls: Any = type(module)

    @functools.wraps(cls.__call__)
    def call(self: object, *args: object, **kwargs: object) -> object:
        note(path, out := super(watched, self).__call__(*args, **kwargs))
        return out

    watched: Any = type(cls.__name__, (cls,), {"__call__": call})
    object.__setattr__(module, "__class__", watched)


def watching(
    modules: Mapping[str, object], note: Note
) -> contextlib.AbstractContextManager[object]:
    """For a library without hooks. Each native module gets a subclass, so pass a copy's."""
    paths = {id(module): path for path, module in modules.items() if is_generated(module)}
    for path, module in modules.items():
        if callable(module) and not is_generated(module):
            _watch(module, path, note)
    return setting(observer, lambda x, out: note(paths[id(x)], out) if id(x) in paths else None)


@dataclass
class Draws:
    """A `Sampler` that takes a new key for each draw."""

    next_key: Callable[[], jax.Array]

    def uniform(self, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.uniform(self.next_key(), shape, jnp.float32)

    def normal(self, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.normal(self.next_key(), shape, jnp.float32)

    def full(self, shape: tuple[int, ...], value: float) -> jax.Array:
        return jnp.full(shape, value, jnp.float32)


@dataclass
class LiveRandom:
    next_key: Callable[[], jax.Array]

    def uniform(self, like: Any) -> jax.Array:
        return Draws(self.next_key).uniform(like.shape)


def first_value(buffer: Buffer) -> np.ndarray:
    """Without `jax_enable_x64` an int64 buffer is int32, as every integer in JAX then is."""
    declared, value = dtype_for(buffer.value, buffer.dtype) or "float32", buffer.numbers()
    dtype = jax.dtypes.canonicalize_dtype(declared)
    if dtype != declared and ("int" not in declared or (value.astype(dtype) != value).any()):
        raise ValueError(f"{buffer} needs {declared}, which JAX has only with jax_enable_x64")
    return np.full(buffer.shape, value, dtype)


def filled(buffer: Buffer) -> jax.Array:
    return jnp.asarray(first_value(buffer))


def jax_methods(
    spec_type: type[Layer], make: Callable[[str], Callable[..., object]]
) -> dict[str, Callable[..., object]]:
    """`make(name)` for each method of the spec, under its name and with its docstring."""
    made = {name: make(name) for name in methods_of(spec_type)}
    for name, function in made.items():
        function.__name__, function.__qualname__ = name, f"{spec_type.__name__}.{name}"
        function.__doc__ = inspect.getdoc(getattr(spec_type, name))
    return made


# A host's `m.recomputed`. It carries the part's buffers and random numbers through the transform.
Recompute: TypeAlias = Callable[[Callable[[Any, Any], Any], Any, Any], Any]


def _without_state(run: Callable[[Any, Any], Any], part: object, x: jax.Array) -> Any:
    return jax.checkpoint(lambda x: run(part, x))(x)


class Live:
    """A spec's parts as plain arrays and callables. Calling it runs the spec."""

    runs_a_spec = True
    _why_nothing_is_kept = "A module of Linen or Equinox keeps nothing between calls"

    def __init__(
        self,
        spec: Layer,
        parts: Mapping[str, object],
        training: bool,
        resolve: Callable[[int], "Live"],
        store: Callable[[str, jax.Array], None],
        origin: object,
        recompute: Recompute = _without_state,
    ) -> None:
        # Weights that a library restored may be NumPy's.
        parts = {n: jnp.asarray(x) if isinstance(x, np.ndarray) else x for n, x in parts.items()}
        vars(self).update(parts, spec=spec, training=training)
        vars(self).update(_resolve=resolve, _store=store, _origin=origin, _names=tuple(parts))
        vars(self).update(recomputed=recompute)

    def __getattr__(self, name: str) -> Any:
        if name in methods_of(type(spec := vars(self)["spec"])):
            return lambda *args, **kwargs: self._run(name, args, kwargs)
        return getattr(spec, name)  # an option, as on a module

    def keep_value(self, name: str, value: object) -> None:
        vars(self)[KEPT + name] = value

    def kept_value(self, name: str, instead: str) -> Any:
        if (value := vars(self).get(KEPT + name)) is None:
            raise nothing_kept(self.spec, name, self._why_nothing_is_kept, instead)
        return value

    def _overridden_by(
        self, module: object, bind: Callable[[Any, str], object] = getattr
    ) -> "Live":
        """Itself, with the methods and the call that a user's subclass of the module defines."""
        if not is_generated(module):
            names = own_methods(type(module)) & {"__call__", *methods_of(type(self.spec))}
            vars(self).update({name: bind(module, name) for name in names})
        return self

    def resolve_width(self, width: int) -> None:
        vars(self).update(vars(self._resolve(width)))

    def store_buffer(self, name: str, value: jax.Array) -> None:
        value, old = jax.lax.stop_gradient(jnp.asarray(value)), vars(self)[name]
        check_storable(_xp, name, value, old.dtype.name, require_later)
        vars(self)[name] = jnp.broadcast_to(value.astype(old.dtype), old.shape)
        self._store(name, vars(self)[name])

    def _members(self) -> Iterator[object]:
        """All that it holds, at any depth."""
        if getattr(spec := vars(self)["spec"], "may_call_norms", False):
            yield spec.function
        stack, seen = [vars(self)[name] for name in vars(self)["_names"]], set()
        while stack:
            if isinstance(part := stack.pop(), list | tuple | dict):
                stack += part.values() if isinstance(part, dict) else part
            elif id(part) not in seen:
                seen.add(id(part))
                yield from part._members() if hasattr(type(part), "_members") else [part]

    def _on_edges(self, step: Step, route: Route) -> Step:
        return with_norms(step, list(self._members()), route)

    def is_untouched(self) -> bool:
        return True

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if "__call__" in vars(self):  # a subclass's, from `_overridden_by`
            return vars(self)["__call__"](*args, **kwargs)
        return self._run("forward", args, kwargs)

    def _run(self, name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
        """The spec's own `forward` or method, whatever a subclass of the module defines."""
        args, kwargs = adopt(_xp, (args, kwargs), None)
        out = getattr(vars(self)["spec"], name)(self, *args, **kwargs)
        if name == "forward" and (tell := observer.get()) is not None:
            tell(self._origin, out)
        return out
