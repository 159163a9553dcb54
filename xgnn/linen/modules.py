"""Turns a spec into a `flax.linen.Module`."""

import dataclasses
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax
from flax import linen
from flax.core import Scope, lift

from xgnn.spec import Buffer, Layer, Parameter, Random, Table
from xgnn.spec.hosting import Path, build_parts, generated_class
from xgnn.spec.jax_host import Draws, Live, LiveRandom, call_mode, filled, jax_methods, setting
from xgnn.spec.layer import checked_spec, option_names
from xgnn.spec.methods import check_methods, methods_of
from xgnn.spec.modules import is_generated, spec_of
from xgnn.spec.widths import stored_width, unknown_shapes

_BUFFERS = "batch_stats"


def _initial(key: jax.Array, parameter: Parameter) -> Any:
    return parameter.sample(Draws(lambda: key))


def _is_key_withheld(owner: linen.Module) -> bool:
    """Whether `apply` got a dropout key that a lifted transform around `owner` does not pass on.

    The root scope inside such a transform lacks the key, but still has the key's counter.
    """
    scopes = [x.scope for x in (owner, *linen.module._context.module_stack) if x is not None]
    roots = [scope.root for scope in scopes if scope is not None]
    return any("dropout" in root.rng_counters and not root.has_rng("dropout") for root in roots)


def _dropout_key(owner: linen.Module, scope: Scope) -> jax.Array:
    # Linen falls back on the key "params".
    if not (scope.has_rng("dropout") or scope.has_rng("params")) and _is_key_withheld(owner):
        raise ValueError(
            "the model was applied with a 'dropout' key, but a lifted transform such as linen.scan "
            "does not pass it on; add 'dropout': True to its split_rngs, or call the layer with "
            "deterministic=True"
        )
    return scope.make_rng("dropout")


def _adopted(part: object, owner: linen.Module) -> bool:
    """Whether Linen bound it as an option of `owner`, or as an option of such an option."""
    return isinstance(part, linen.Module) and (part.parent is owner or _adopted(part.parent, owner))


def _below(scope: Scope, path: Path) -> Scope:
    return functools.reduce(lambda outer, name: outer.push(name, reuse=True), path, scope)


def _live(
    owner: linen.Module, spec: Layer, scope: Scope, training: bool, seen: dict[int, object]
) -> Live:
    """The `m` that the spec's `forward` gets.

    It declares every part, called or not, so that Linen holds the same parameters as the other
    hosts. `seen` has each module's live form by the module's id, so that one which is used twice is
    tied.
    """
    if unknown_shapes(spec):
        width = stored_width(spec, scope.variables().get("params", {}))
        spec = spec if width is None else spec.with_width(width)
    waits = bool(unknown_shapes(spec))

    def make(path: Path, part: Any) -> object:
        if isinstance(part, Parameter | Buffer) and waits:
            return None
        if isinstance(part, Parameter):
            return scope.param(path[0], functools.partial(_initial, parameter=part))
        if isinstance(part, Buffer):
            draws = Draws(lambda: scope.make_rng("params"))
            return scope.variable(_BUFFERS, path[0], part.first, draws, filled).value
        if isinstance(part, Table):
            return scope.variable("tables", path[0], lambda: part).value
        if isinstance(part, Random):
            return LiveRandom(lambda: _dropout_key(owner, scope))
        if isinstance(part, linen.Module) and part.scope is not None and not _adopted(part, owner):
            return part
        if id(part) in seen:
            return seen[id(part)]
        # Any other module goes under its part's name, and not under that of the option.
        inner = _below(scope, path)
        if isinstance(part, Layer):
            return _live(owner, part, inner, training, seen)
        if is_generated(part):
            return seen.setdefault(id(part), _live(owner, spec_of(part), inner, training, seen))
        return seen.setdefault(id(part), part.clone(parent=inner, name=None))

    def resolve(width: int) -> Live:
        return _live(owner, spec.with_width(width), scope, training, seen)

    def store(name: str, value: jax.Array) -> None:
        if owner.is_initializing():
            return
        if not scope.is_mutable_collection(_BUFFERS):
            raise ValueError(
                f"{type(spec).__name__} updates its statistics in training; apply the model with "
                f"mutable=[{_BUFFERS!r}], or with deterministic=True"
            )
        scope.put_variable(_BUFFERS, name, value)

    def recompute(run: Callable[[Any, Any], Any], part: Any, x: jax.Array) -> Any:
        if owner.is_initializing():
            return run(part, x)
        if not isinstance(part, Live):
            return linen.remat(run)(part, x)
        inner = _below(scope.root, part._origin[len(scope.root.path) :])
        again = lift.checkpoint(lambda own, x: run(_live(owner, part.spec, own, training, {}), x))
        return again(inner, x)

    parts = build_parts(spec, "linen", make)
    return Live(spec, parts, training, resolve, store, scope.path, recompute)


def _run(
    owner: linen.Module,
    scope: Scope,
    name: str,
    deterministic: bool | None,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Any:
    """Runs the spec's method `name`, such as "forward"."""
    with setting(call_mode, deterministic) as mode:
        if mode is None:
            # `mutable=True` asks for everything back, and says nothing about the mode.
            asked = scope.mutable is not True and owner.is_mutable_collection(_BUFFERS)
            mode = not owner.has_rng("dropout") and (
                owner.is_initializing() or not (asked or _is_key_withheld(owner))
            )
        live = _live(owner, spec_of(owner), scope, not mode, {})
        return live._overridden_by(owner)._run(name, args, kwargs)


def _method(name: str) -> Callable[..., Any]:
    def run(
        self: linen.Module, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any:
        if self.scope is None:
            raise ValueError(
                f"a Linen module holds no weights; call module.apply(variables, ..., "
                f"method={name!r}), or module.bind(variables).{name}(...)"
            )
        # Each method declares all the parts again, which a scope allows once it is rewound.
        return _run(self, self.scope.rewound(), name, deterministic, args, kwargs)

    return run


class SpecModule(linen.Module):
    """The base of every Linen module that is made from a spec.

    A call takes the spec's arguments and `deterministic`. Without `deterministic`, the module
    trains if it is applied with a `"dropout"` key or with `"batch_stats"` mutable.
    """

    runs_a_spec: ClassVar[bool] = True

    @linen.compact
    def __call__(self, *args: object, deterministic: bool | None = None, **kwargs: object) -> Any:
        assert self.scope is not None  # a compact method runs only when bound
        return _run(self, self.scope, "forward", deterministic, args, kwargs)


class Module(SpecModule):
    """The module of one spec, which `module` makes."""

    runs_only_a_spec: ClassVar[bool] = True
    spec: Layer

    @linen.nowrap
    def __getattr__(self, name: str) -> Any:
        if "spec" in vars(self) and name in methods_of(spec_type := type(self.spec)):
            return types.MethodType(jax_methods(spec_type, _method)[name], self)
        return super().__getattr__(name)


class OptionsModule(SpecModule):
    """A module whose fields are a spec's options."""

    spec_type: ClassVar[type[Layer]]

    def __post_init__(self) -> None:
        spec_of(self)  # bad options raise here, as in the other hosts
        super().__post_init__()

    @property
    def spec(self) -> Layer:
        options = {name: getattr(self, name) for name in option_names(self.spec_type)}
        return self.spec_type(**options)


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options."""
    fields = sorted(dataclasses.fields(spec_type), key=lambda field: bool(field.kw_only))  # type: ignore[arg-type]
    members: dict[str, object] = {
        "__annotations__": {field.name: field.type for field in fields},
        **{f.name: f.default for f in fields if f.default is not dataclasses.MISSING},
        "__hash__": lambda self: hash(spec_type),  # an option may be a list
        **jax_methods(spec_type, _method),
    }
    return generated_class(spec_type, "linen", OptionsModule, **members)


def module(spec: Layer, *, name: str | None = None) -> linen.Module:
    """Makes a `flax.linen.Module` from a spec. Its `init` then draws the weights.

    ```python
    import jax
    import jax.numpy as jnp
    import xgnn

    model = xgnn.linen.module(xgnn.layers.GCNConv(16, 32))
    variables = model.init(jax.random.key(0), jnp.ones((2, 16)), jnp.array([[0], [1]]))
    ```

    Args:
        spec: The layer or model to build: one of `xgnn.layers`, or your own `xgnn.Layer`.
        name: The module's name inside its parent, as for any Linen module.
    """
    check_methods(type(checked_spec(spec)), Module)
    return Module(spec, name=name)
