"""Turns a spec into an `equinox.Module`."""

import functools
import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar, SupportsIndex

import equinox as eqx
import jax

from xgnn.equinox.calls import Call, NativePart, keys_from
from xgnn.equinox.trees import (
    FixedArray,
    Tree,
    UnknownWidth,
    changed,
    each,
    first_state,
    fixed,
    nodes,
)
from xgnn.spec import Buffer, Layer, Parameter, Random, Tied
from xgnn.spec.hosting import Path, build_parts, generated_class, with_keywords
from xgnn.spec.jax_host import Draws, Live, LiveRandom, filled, in_jax, jax_methods, setting
from xgnn.spec.layer import Function, checked_spec
from xgnn.spec.modules import is_generated, parts_in, set_member, with_modules
from xgnn.spec.widths import unresolved

# While `with_widths` runs a model: the width that each layer has found, by its stand-in.
_found: ContextVar[dict[UnknownWidth | None, int] | None] = ContextVar("found", default=None)


def _outline(native: eqx.Module) -> eqx.Module:
    """The module with shapes in place of arrays, so that equal specs give equal tree structures."""
    shape: Callable[..., object] = jax.ShapeDtypeStruct
    native = each(eqx.nn.StateIndex, lambda _: shape((), bool), native)
    found: eqx.Module = jax.tree.map(
        lambda x: shape(x.shape, x.dtype) if eqx.is_array(x) else x, native
    )
    return found


def _check_has_weights(part: object, where: str) -> None:
    if isinstance(part, Function) and nodes(jax.Array, inspect.unwrap(part.function)):
        raise TypeError(
            f"{where} is a function around a module, whose weights would not be trained; pass the "
            "module itself, or wrap it in eqx.filter_vmap"
        )
    if nodes(jax.ShapeDtypeStruct, part):
        raise TypeError(
            f"{where} is a native module without weights, as in the spec of an Equinox module; "
            "make the spec anew, from xgnn.layers"
        )


class SpecModule(eqx.nn.StatefulLayer):
    """The base of every Equinox module that is made from a spec.

    The spec's parts (weights, buffers and inner layers) are its fields. Each option of the spec is
    an attribute, unless a part has the same name. It starts in training mode, and follows
    `eqx.nn.inference_mode`. A call's `inference` overrides that mode.
    """

    runs_a_spec: ClassVar[bool] = True
    spec_type: ClassVar[type[Layer]]
    _option_names: ClassVar[tuple[str, ...]]
    _part_names: ClassVar[tuple[str, ...]] = ()

    spec: Layer = eqx.field(static=True)
    # A pytree holds nothing twice, so a tied part is only under the second path of its pair.
    _ties: tuple[tuple[Path, Path], ...] = eqx.field(static=True, repr=False)
    _streams: tuple[str, ...] = eqx.field(static=True, repr=False)  # the `Random` parts
    inference: bool

    def __init__(self, *args: object, key: jax.Array | None = None, **kwargs: Any) -> None:
        spec = kwargs["_spec"] if "_spec" in kwargs else self.spec_type(*args, **kwargs)
        title, declared = type(spec).__name__, spec.all_parts().items()
        next_key = keys_from(key, f"{title} has parameters; pass key=jax.random.key(seed)")
        tied = {name: part.name for name, part in parts_in(spec, "") if isinstance(part, Tied)}
        ties: dict[Path, Path] = {tuple(name.split(".")): (first,) for name, first in tied.items()}
        streams = tuple(name for name, part in declared if isinstance(part, Random))
        places: dict[int, Path] = {}

        def make(path: Path, part: object) -> object:
            if isinstance(part, Parameter):
                return UnknownWidth() if -1 in part.shape else part.sample(Draws(next_key))
            if isinstance(part, Buffer) and part.constant:
                return fixed(part)
            if isinstance(part, Buffer):
                return eqx.nn.StateIndex(part.first(Draws(next_key), filled))
            _check_has_weights(part, f"part {'.'.join(path)!r} of {title}")
            if isinstance(part, Layer):
                return module(part, key=None if key is None else next_key())
            if nodes(jax.Array, part) and (first := places.setdefault(id(part), path)) != path:
                ties[path] = first
                return None
            return part

        parts = build_parts(spec, "equinox", make, [*dir(SpecModule), *SpecModule.__annotations__])
        for name in tied:
            set_member(parts, name, None)
        names = tuple(name for name in parts if (name,) not in ties and name not in streams)
        object.__setattr__(self, "__class__", _with_fields(_declared(type(self)), names))
        self.spec = with_modules(spec, lambda _, native: _outline(native))
        self._ties = tuple(tie for name in parts for tie in ties.items() if tie[0][0] == name)
        self._streams, self.inference = streams, False
        for name in names:  # JAX sorts a dict's keys, and a spec may depend on their order
            setattr(self, name, OrderedDict(x) if isinstance(x := parts[name], dict) else x)

    def is_stateful(self) -> bool:
        return bool(nodes(eqx.nn.StateIndex, self))

    def __call__(
        self,
        *args: object,
        state: eqx.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
        **kwargs: object,
    ) -> Any:
        """Runs the layer. Given a `state`, it returns `(output, new state)`.

        The state may also be the last positional argument, as for Equinox's own layers.
        """
        return _method("forward")(self, *args, state=state, key=key, inference=inference, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if tie := dict(vars(self).get("_ties", ())).get((name,)):
            return _at(self, tie)
        if "spec" in vars(self) and name in self._option_names:
            return self.spec.option(name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        named = self.spec_type if is_generated(self) else _declared(type(self))
        return blank, (named, self._part_names), vars(self)


def _method(name: str) -> Callable[..., Any]:
    """Makes the module's method that runs the spec's method `name`, such as "forward"."""

    def run(
        self: SpecModule,
        *args: object,
        state: eqx.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
        **kwargs: object,
    ) -> Any:
        if state is None and args and isinstance(last := args[-1], eqx.nn.State):
            args, state = args[:-1], last
        if state is not None and not isinstance(state, eqx.nn.State):
            raise TypeError(f"state has type {type(state).__name__}; expected an eqx.nn.State")
        call = Call(key, state, inference)
        # In inference, a module made without `make_with_state` uses the state that it holds.
        if state is None and self.is_stateful():
            call.state = first_state(self)
            if call.state is None or not (self.inference if inference is None else inference):
                raise _needs_state(self)
        out = _view(self, call)._overridden_by(self, call.bound)._run(name, args, kwargs)
        if state is None and call.has_stored:
            raise _needs_state(self)
        return out if state is None else (out, call.state)

    return run


def _needs_state(module: SpecModule) -> ValueError:
    return ValueError(
        f"{type(module).__name__} has buffers that may change. Make the model with "
        "eqx.nn.make_with_state, and call it as `out, state = model(..., state=state)`. For a "
        "Buffer of your own that never changes, declare constant=True instead"
    )


@functools.cache
def _with_fields(cls: type[SpecModule], names: tuple[str, ...]) -> type[SpecModule]:
    """A subclass with these parts as fields.

    Equinox fixes the fields for each class, but a layer's parts depend on its options.
    """
    kept = ("__module__", "__qualname__", "__doc__", "runs_only_a_spec")
    members = {name: vars(cls)[name] for name in kept if name in vars(cls)}
    members.update(__annotations__=dict.fromkeys(names, object), _part_names=names)
    return type(cls.__name__, (cls,), members)


def _declared(cls: type[SpecModule]) -> type[SpecModule]:
    """The class that `_with_fields` was given."""
    return cls.__mro__[1] if "_part_names" in vars(cls) else cls


def _at(parts: object, path: Path) -> object:
    """The part, or the member of a list or dict of parts."""
    first, *inner = path[0].split(".")
    part = parts[first] if isinstance(parts, dict) else getattr(parts, first)
    part = functools.reduce(getattr, inner, part)
    return part if len(path) == 1 else part[int(path[1]) if isinstance(part, list) else path[1]]


def _live(part: object, call: Call) -> object:
    if isinstance(part, eqx.nn.StateIndex):
        return call.read(part)
    if isinstance(part, FixedArray):
        return part.array()
    if isinstance(part, list):
        return [_live(member, call) for member in part]
    if isinstance(part, dict):
        return {key: _live(member, call) for key, member in part.items()}
    if isinstance(part, SpecModule) and is_generated(part):
        return _view(part, call)
    return NativePart(part, call) if isinstance(part, eqx.Module) else part


def _view(module: SpecModule, call: Call) -> Live:
    """The `m` that the spec's `forward` gets: the module's parts as plain arrays and callables."""
    parts: dict[str, Any] = {n: _live(getattr(module, n), call) for n in module._part_names}
    parts |= dict.fromkeys(module._streams, LiveRandom(call.next_key))
    for (name, *member), first in module._ties:  # in the order of the parts
        holder: Any = parts[name] if member else parts
        place = member[0] if member else name
        holder[int(place) if isinstance(holder, list) else place] = _at(parts, first)

    def resolve(width: int) -> Live:
        if (unknown := stand_in(module)) is None:
            return _view(changed(module, spec=module.spec.with_width(width)), call)
        if (found := _found.get()) is None:
            raise unresolved(module.spec, "calling it", unknown)
        width = found.setdefault(unknown, width)
        return _view(_with_width(module, width, lambda: jax.random.key(0)), call)

    def store(name: str, value: jax.Array) -> None:
        if not isinstance(index := getattr(module, name), eqx.nn.StateIndex):
            raise TypeError(f"buffer {name!r} of {type(module).__name__} has constant=True")
        call.write(index, value)

    def recompute(run: Callable[[object, Any], Any], part: Any, x: jax.Array) -> Any:
        if _found.get() is not None:  # `with_widths` is running
            return run(part, x)
        inner = part._origin if isinstance(part, Live) else part._module
        return call.recomputed(lambda own, x: run(_live(inner, own), x), x)

    inference = module.inference if call.inference is None else call.inference
    # Plain `jax.jit` traces the flag. `^` takes a tracer, so only a layer that tests it fails.
    return Live(module.spec, parts, inference ^ True, resolve, store, module, recompute)


def stand_in(module: object) -> UnknownWidth | None:
    """The placeholder among the module's own parameters, if it still waits for a width."""
    own = vars(module).values() if isinstance(module, SpecModule) else ()
    return next((part for part in own if isinstance(part, UnknownWidth)), None)


def _with_width(module: SpecModule, width: int, next_key: Callable[[], jax.Array]) -> SpecModule:
    spec = module.spec.with_width(width)
    parameters = {n: part for n, part in spec.all_parts().items() if isinstance(part, Parameter)}
    drawn = {name: part.sample(Draws(next_key)) for name, part in parameters.items()}
    return changed(module, spec=spec, **drawn)


def resolved(
    tree: Tree, widths: Mapping[UnknownWidth | None, int], next_key: Callable[[], jax.Array]
) -> Tree:
    """The tree, with a width for each layer whose stand-in has one in `widths`."""

    def visit(module: SpecModule) -> SpecModule:
        module = changed(module, **resolved(dict(vars(module)), widths, next_key))
        width = widths.get(stand_in(module))
        return module if width is None else _with_width(module, width, next_key)

    return each(SpecModule, visit, tree)


def with_widths(model: Tree, /, *inputs: object, key: jax.Array, **kwargs: object) -> Tree:
    """Returns the model with weights for each layer that was given a width of -1.

    In the other libraries, such a layer takes its width from its first input. An Equinox module
    cannot change when it is called. So this function calls the model once, in inference mode, and
    returns a new one. Use it before you make the optimizer.

    ```python
    import jax
    import jax.numpy as jnp
    import xgnn

    key, x, edge_index = jax.random.key(0), jnp.ones((2, 3)), jnp.array([[0], [1]])
    lazy = xgnn.equinox.SAGEConv(-1, 8, key=key)
    conv = xgnn.equinox.with_widths(lazy, x, edge_index, key=key)
    assert conv.lin_l.weight.shape == (8, 3)
    ```

    Args:
        model: One of xgnn's modules, or a module of your own that holds some.
        *inputs: The arguments of a call of the model.
        key: The random key for the new weights.
        **kwargs: The keywords of the call, including `state` if the model has one.
    """
    state: Any = kwargs.pop("state", None)
    found: dict[UnknownWidth | None, int] = {}
    with setting(_found, found):
        Call(key, state or first_state(model), True).run(model, in_jax(inputs), in_jax(kwargs))
    return resolved(model, found, keys_from(key, "with_widths needs key=jax.random.key(seed)"))


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options and `key`."""

    def __init__(self: SpecModule, *args: object, **kwargs: Any) -> None:
        SpecModule.__init__(self, *args, **kwargs)

    # Equinox reads a class's signature from its `__init__`.
    vars(__init__)["__signature__"] = with_keywords(inspect.signature(spec_type.__init__), module)
    methods = jax_methods(spec_type, _method)
    return generated_class(spec_type, "equinox", SpecModule, __init__=__init__, **methods)


def blank(named: type[Layer] | type[SpecModule], parts: tuple[str, ...]) -> SpecModule:
    """A module with nothing in it yet. A pickle calls this, and then fills the module."""
    cls = module_class(named) if issubclass(named, Layer) else named  # type: ignore[arg-type]
    return object.__new__(_with_fields(cls, parts))


def module(spec: Layer, *, key: jax.Array | None = None) -> SpecModule:
    """Makes an `equinox.Module` from a spec, with freshly initialised weights.

    ```python
    import jax
    import xgnn

    model = xgnn.equinox.module(xgnn.layers.GCN(16, 32, num_layers=2), key=jax.random.key(0))
    ```

    Args:
        spec: The layer or model to build: one of `xgnn.layers`, or your own `xgnn.Layer`.
        key: The random key for the weights. Only a spec without random weights can do without.
    """
    return module_class(type(checked_spec(spec)))(_spec=spec, key=key)  # type: ignore[arg-type]
