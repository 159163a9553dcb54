"""Turns a spec into a `flax.nnx.Module`."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import jax
from flax import errors, nnx

from xgnn.spec import Buffer, Layer, Parameter, Random, Table, Tied
from xgnn.spec.arrays import is_waiting
from xgnn.spec.hosting import (
    MutableModule,
    Path,
    build_parts,
    fresh_arrays,
    generated_class,
    own_methods,
    with_keywords,
)
from xgnn.spec.jax_host import Draws, Live, LiveRandom, call_mode, filled, jax_methods, setting
from xgnn.spec.layer import checked_spec
from xgnn.spec.methods import KEPT
from xgnn.spec.modules import is_generated, parts_in, set_member
from xgnn.spec.widths import Unshaped, unresolved


def _no_stream() -> NoReturn:
    raise ValueError(
        "dropout needs random numbers: make the module with nnx.Rngs(seed) or with "
        "nnx.Rngs(params=..., dropout=...), or call model.eval(). Drawing negatives needs them in "
        "evaluation too"
    )


def check_rngs(rngs: object) -> None:
    if rngs is not None and not isinstance(rngs, nnx.Rngs):
        raise TypeError(f"rngs has type {type(rngs).__name__}; expected nnx.Rngs")


class WithMode(nnx.Module):
    """A module whose flag `deterministic` follows `train()`, `eval()` and `nnx.view`."""

    deterministic: bool

    def set_view(self, deterministic: bool | None = None, **others: object) -> dict[str, object]:
        """Sets the mode, and returns the flags that it does not know. `nnx.view` calls it."""
        if deterministic is not None:
            self.deterministic = deterministic
        return others


class Stream(nnx.Module):
    """The dropout stream of a `Random` part."""

    def __init__(self, rngs: nnx.Rngs | None) -> None:
        available = rngs is not None and ("dropout" in rngs or "default" in rngs)
        self.rngs = nnx.data(rngs["dropout"].fork() if rngs is not None and available else None)


def next_key_of(stream: Stream) -> Callable[[], jax.Array]:
    return _no_stream if stream.rngs is None else stream.rngs


class UnknownWidth(Unshaped):
    """Stands in for a parameter until the first call, and refuses to pass for an array."""

    def __init__(self, spec: Layer) -> None:
        self.spec = spec

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise unresolved(self.spec, "making an optimizer or tracing it")

    __jax_array__ = property(__array__)  # JAX only asks whether it is there

    def __repr__(self) -> str:
        return "UnknownWidth(call the model once, eagerly, before making an optimizer or tracing)"


class _Keeping(Live):
    """Keeps a value as an `nnx.Intermediate` of the module, which NNX's transforms carry out."""

    _why_nothing_is_kept = (
        "None has left one, as a call cannot inside a transform that does not get the module as an "
        "argument"
    )

    def keep_value(self, name: str, value: object) -> None:
        super().keep_value(name, value)
        held = vars(self._origin)
        try:
            if KEPT + name in held:
                held[KEPT + name].set_value(value)
            elif value is not None:
                setattr(self._origin, KEPT + name, nnx.Intermediate(value))
        except errors.TraceContextError:  # a tracer would leak, and the old value is out of date
            held.pop(KEPT + name, None)

    def kept_value(self, name: str, instead: str) -> Any:
        if (variable := vars(self._origin).get(KEPT + name)) is not None:
            super().keep_value(name, variable.get_value())
        return super().kept_value(name, instead)


def _live(part: Any, training: bool | None) -> object:
    if isinstance(part, nnx.Variable):
        return part.get_value()
    if isinstance(part, Stream):
        return LiveRandom(next_key_of(part))
    if isinstance(part, nnx.List):
        return [_live(member, training) for member in part]
    # A user's replacement or subclass is called as it is.
    return _view(part, training) if is_generated(part) else part


def _view(module: "SpecModule", training: bool | None) -> Live:
    """The `m` that the spec's `forward` gets: the module's parts as plain arrays and callables."""
    parts: dict[str, Any] = {}
    for name, keys in module.part_layout:
        part = getattr(module, name)
        if keys is None:
            parts[name] = _live(part, training)
        else:  # NNX sorts a dict's keys, and a spec may depend on their order
            parts[name] = {key: _live(part[key], training) for key in keys}
    for name, first in module.ties:
        if "." in name:
            set_member(parts, name, _live(operator.attrgetter(first)(module), training))

    def resolve(width: int) -> Live:
        module.resolve_width(width)
        return _view(module, training)

    def store(name: str, value: jax.Array) -> None:
        getattr(module, name)[...] = value

    def recompute(run: Callable[[object, Any], Any], part: object, x: jax.Array) -> Any:
        inner = part._origin if isinstance(part, Live) else part
        if any(map(is_waiting, jax.tree.leaves(inner))):  # it finds its widths only eagerly
            return run(part, x)
        return nnx.remat(lambda inner, x: run(_live(inner, training), x))(inner, x)

    is_training = not module.deterministic if training is None else training
    return _Keeping(module.spec, parts, is_training, resolve, store, module, recompute)


def _method(name: str) -> Callable[..., Any]:
    """Makes the module's method that runs the spec's method `name`, such as "forward"."""

    def run(
        self: "SpecModule", *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any:
        with setting(call_mode, deterministic) as mode:
            live = _view(self, None if mode is None else not mode)
            return live._overridden_by(self)._run(name, args, kwargs)

    return run


class SpecModule(MutableModule, WithMode):
    """The base of every NNX module that is made from a spec.

    The spec's parts (weights, buffers and inner layers) are its attributes. So is each option of
    the spec, unless a part has the same name. It starts in training mode, and follows `train()`,
    `eval()` and `nnx.view`. A call's `deterministic` overrides that mode.
    """

    def __init__(self, *args: object, rngs: nnx.Rngs | None = None, **kwargs: Any) -> None:
        spec = kwargs["_spec"] if "_spec" in kwargs else self.spec_type(*args, **kwargs)
        check_rngs(rngs)

        def make(path: Path, part: object) -> object:
            if isinstance(part, Random):
                return Stream(rngs)
            if isinstance(part, Buffer) and part.init is None:
                return nnx.BatchStat(filled(part))
            if not isinstance(part, Parameter | Buffer):
                return module(part, rngs=rngs) if isinstance(part, Layer) else part
            if rngs is None:
                raise TypeError(f"{type(spec).__name__} has parameters; pass rngs=nnx.Rngs(seed)")
            if isinstance(part, Buffer):
                return nnx.BatchStat(part.first(Draws(lambda: rngs.params()), filled))
            if -1 in part.shape:
                self.later_rngs = nnx.data(rngs.params.fork())
                return nnx.Param(UnknownWidth(spec))
            return nnx.Param(part.sample(Draws(lambda: rngs.params())))

        parts = build_parts(spec, "flax", make, [*dir(self), "ties", "part_layout", "later_rngs"])
        # A tied part is stored once, under its first name, as it is in Linen.
        self.ties = tuple((n, p.name) for n, p in parts_in(spec, "") if isinstance(p, Tied))
        for name, _ in self.ties:
            set_member(parts, name, None)
        self.part_layout = tuple(
            (n, tuple(p) if isinstance(p, dict) else None) for n, p in parts.items()
        )
        self.deterministic = False
        for name, part in parts.items():
            if isinstance(part, list | dict):
                part = nnx.List(part) if isinstance(part, list) else nnx.Dict(part)
            if name not in dict(self.ties):
                setattr(self, name, part if isinstance(part, Table) else nnx.data(part))
        self.spec = spec
        if "reset_parameters" in own_methods(type(self)) and rngs is not None:
            self.reset_parameters(rngs)

    def __call__(self, *args: object, deterministic: bool | None = None, **kwargs: object) -> Any:
        return _method("forward")(self, *args, deterministic=deterministic, **kwargs)

    def reset_parameters(self, rngs: nnx.Rngs) -> None:
        """Draws every parameter afresh and resets every buffer, except in NNX's own modules."""
        draws = Draws(lambda: rngs.params())
        for _, layer in nnx.iter_graph(self):
            if isinstance(layer, SpecModule):
                for name, value in fresh_arrays(layer.spec, draws, filled):
                    getattr(layer, name)[...] = value
                for name, part in layer.spec.all_parts().items():
                    if isinstance(part, Table):
                        setattr(layer, name, part)

    def resolve_width(self, width: int) -> None:
        if isinstance(jax.numpy.zeros(()) + 0, jax.core.Tracer):
            raise unresolved(self.spec, "tracing it")
        self.spec = self.spec.with_width(width)
        for name, part in self.spec.all_parts().items():
            if isinstance(part, Parameter):
                setattr(self, name, nnx.Param(part.sample(Draws(self.later_rngs))))
        del self.later_rngs

    def __getattr__(self, name: str) -> Any:
        if name in (ties := dict(vars(self).get("ties", ()))):
            return functools.reduce(getattr, ties[name].split("."), self)
        if "spec" in vars(self) and name in self._option_names:
            return self.spec.option(name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options and `rngs`."""
    signature = with_keywords(inspect.signature(spec_type), module)
    methods = jax_methods(spec_type, _method)
    return generated_class(spec_type, "flax", SpecModule, __signature__=signature, **methods)


def blank(spec_type: type[Layer]) -> SpecModule:
    """A module with nothing in it yet. A pickle calls this, and then fills the module."""
    return object.__new__(module_class(spec_type))  # type: ignore[arg-type]


def module(spec: Layer, *, rngs: nnx.Rngs | None = None) -> SpecModule:
    """Makes a `flax.nnx.Module` from a spec, with freshly initialised weights.

    ```python
    import xgnn
    from flax import nnx

    model = xgnn.flax.module(xgnn.layers.GCN(16, 32, num_layers=2), rngs=nnx.Rngs(0))
    ```

    Args:
        spec: The layer or model to build: one of `xgnn.layers`, or your own `xgnn.Layer`.
        rngs: The random numbers for the weights and for dropout. Only a spec with neither can do
            without.
    """
    return module_class(type(checked_spec(spec)))(_spec=spec, rngs=rngs)  # type: ignore[arg-type]
