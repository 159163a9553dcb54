"""One call of a model: its key, its state and its mode, and how Equinox's own layers get those."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax

from xgnn.equinox.trees import nodes
from xgnn.spec.methods import methods_of
from xgnn.spec.modules import spec_of


def keys_from(key: jax.Array | None, purpose: str) -> Callable[[], jax.Array]:
    """A function that gives a new key at each call. Without a key, it raises `purpose`."""
    count = itertools.count()

    def next_key() -> jax.Array:
        if key is None:
            raise TypeError(purpose)
        return jax.random.fold_in(key, next(count))

    return next_key


def _takes_one_example(module: object) -> bool:
    """Whether it is one of the layers of `eqx.nn`."""
    classes = set(type(module).__mro__) - {eqx.nn.StatefulLayer}
    return any(cls.__module__.startswith("equinox.nn") for cls in classes)


def _holds_a_spec(module: object) -> bool:
    return any(map(spec_of, jax.tree.leaves(module, lambda x: spec_of(x) is not None)))


class Call:
    """One call of a model, with its key and its state, which is updated as the layers run.

    `inference`, unless it is None, overrides the flag of every layer.
    """

    def __init__(
        self, key: jax.Array | None, state: eqx.nn.State | None, inference: bool | None
    ) -> None:
        self.has_key, self.state, self.inference = key is not None, state, inference
        self.has_stored = False
        self.next_key = keys_from(
            key,
            "dropout needs random numbers in training: call the model with key=, or put it in "
            "eqx.nn.inference_mode. Drawing negatives needs a key in inference too",
        )

    def read(self, index: eqx.nn.StateIndex[jax.Array]) -> jax.Array:
        assert self.state is not None  # a module that has an index starts no call without one
        try:
            return jax.lax.stop_gradient(self.state.get(index))
        except KeyError:
            raise ValueError(
                "state belongs to another model; pass the one that eqx.nn.make_with_state returned "
                "with this model"
            ) from None

    def write(self, index: eqx.nn.StateIndex[jax.Array], value: jax.Array) -> None:
        assert self.state is not None
        self.state, self.has_stored = self.state.set(index, value), True

    def recomputed(self, run: Callable[["Call", jax.Array], Any], x: jax.Array) -> Any:
        """`run(call, x)` under `jax.checkpoint`, which the key and the state pass through."""

        def pure(x: jax.Array, key: jax.Array | None, state: eqx.nn.State | None) -> Any:
            out = run(call := Call(key, state, self.inference), x)
            self.has_stored |= call.has_stored
            return out, call.state

        key = self.next_key() if self.has_key else None
        out, self.state = jax.checkpoint(pure)(x, key, self.state)
        return out

    def bound(self, module: object, name: str) -> Callable[..., Any]:
        """A method of a user's subclass of a generated module, as a part of this call."""
        return lambda *args, **kwargs: self.run(module, args, kwargs, name)

    def run(
        self, module: Any, args: Sequence[Any], kwargs: Mapping[str, object], name: str = "__call__"
    ) -> Any:
        """Calls a native module, with the key and the state if it names them as arguments.

        A layer of `eqx.nn` is mapped over the rows, since it is written for one example.
        """
        if self.inference is not None:
            module = eqx.nn.inference_mode(module, self.inference)
        if isinstance(module, eqx.nn.Sequential) and _holds_a_spec(module):
            (x,) = args  # xgnn's layers need all the rows at once
            for step in module.layers:
                x = self.run(step, (x,), {}) if isinstance(step, eqx.Module) else step(x)
            return x
        names = inspect.signature(getattr(type(module), name)).parameters
        is_stateful = "state" in names and bool(nodes(eqx.nn.StateIndex, module))

        def apply(args: Sequence[object], key: jax.Array | None) -> tuple[object, Any]:
            given = {**kwargs, "key": key} if "key" in names else kwargs
            function = module if name == "__call__" else getattr(module, name)
            if is_stateful:
                return function(*args, **given, state=self.state)  # type: ignore[no-any-return]
            return function(*args, **given), None

        key = self.next_key() if self.has_key and "key" in names else None
        if _takes_one_example(module):
            key = None if key is None else jax.random.split(key, args[0].shape[0])
            axis = next((norm.axis_name for norm in nodes(eqx.nn.BatchNorm, module)), None)
            out, state = jax.vmap(apply, out_axes=(0, None), axis_name=axis)(args, key)
        else:
            out, state = apply(args, key)
        self.state = state if is_stateful else self.state
        return out


class NativePart:
    """A module that is not xgnn's, as a part of a spec's `m`. It has the module's attributes."""

    runs_a_spec = True  # a user's subclass of a generated module does, and else `spec` is None

    def __init__(self, module: Any, call: Call) -> None:
        self._module, self._call, self.spec = module, call, spec_of(module)

    def _members(self) -> Iterator[object]:
        """As `Live._members`, by which a layer finds the batch norms among its parts."""
        yield self._module

    def __getattr__(self, name: str) -> Any:
        if self.spec is not None and name in methods_of(type(self.spec)):
            return self._call.bound(self._module, name)
        return getattr(self._module, "__call__" if name == "forward" else name)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self._call.run(self._module, args, kwargs)
