"""Turns a spec into a `flax.nnx.Module`."""

import inspect
from typing import Any, ClassVar

from flax import nnx

from xgnn.spec import Layer, Parameter, Random, Tied
from xgnn.spec.jax_host import Draws, Live, LiveRandom
from xgnn.spec.layer import build_parts, checked_spec, frozen_option, option_names


def _no_stream() -> Any:
    raise ValueError(
        "dropout needs random numbers: make the module with nnx.Rngs(seed) or with "
        "nnx.Rngs(params=..., dropout=...), or call model.eval()"
    )


class Stream(nnx.Module):
    """The dropout stream of a `Random` part."""

    def __init__(self, rngs: nnx.Rngs | None) -> None:
        available = rngs is not None and ("dropout" in rngs or "default" in rngs)
        self.rngs = nnx.data(rngs["dropout"].fork() if rngs is not None and available else None)


def _live(part: Any) -> Any:
    if isinstance(part, nnx.Variable):
        return part[...]
    if isinstance(part, Stream):
        return LiveRandom(_no_stream if part.rngs is None else part.rngs)
    if isinstance(part, nnx.List):
        return [_live(member) for member in part]
    # A user's replacement or subclass is called as it is.
    return _view(part) if "spec_type" in vars(type(part)) else part


def _view(module: "SpecModule") -> Live:
    parts: dict[str, Any] = {}
    for name, keys in module.part_layout:
        part = getattr(module, name)
        # NNX sorts a dict's keys, and a spec may depend on their order.
        parts[name] = _live(part) if keys is None else {key: _live(part[key]) for key in keys}
    return Live(module.spec, parts, not module.deterministic)


class SpecModule(nnx.Module):
    """Its parts are its attributes, and so are the spec's options where no part has their name.

    It starts in training mode, and follows `train()`, `eval()` and `nnx.view`.
    """

    spec_type: ClassVar[type[Layer]]

    def __init__(self, *args: Any, rngs: nnx.Rngs | None = None, **kwargs: Any) -> None:
        spec = kwargs["_spec"] if "_spec" in kwargs else self.spec_type(*args, **kwargs)
        if rngs is not None and not isinstance(rngs, nnx.Rngs):
            raise TypeError(f"rngs has type {type(rngs).__name__}; expected nnx.Rngs")

        def make(path: tuple[str, ...], part: Any) -> Any:
            if isinstance(part, Random):
                return Stream(rngs)
            if not isinstance(part, Parameter):
                return module(part, rngs=rngs)
            if rngs is None:
                raise TypeError(f"{type(spec).__name__} has parameters; pass rngs=nnx.Rngs(seed)")
            return nnx.Param(part.sample(Draws(lambda: rngs.params())))

        parts = build_parts(spec, make)
        # A tied part is stored once, under its first name, as it is in Linen.
        self.ties = tuple((n, p.name) for n, p in spec.parts().items() if isinstance(p, Tied))
        self.part_layout = tuple(
            (n, tuple(p) if isinstance(p, dict) else None) for n, p in parts.items()
        )
        self.deterministic = False
        for name, part in parts.items():
            if hasattr(type(self), name) or name in vars(self):
                raise ValueError(f"part {name!r} of {type(spec).__name__} has a name that NNX uses")
            if isinstance(part, list | dict):
                part = nnx.List(part) if isinstance(part, list) else nnx.Dict(part)
            if name not in dict(self.ties):
                setattr(self, name, nnx.data(part))
        self.spec: Layer = spec

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _view(self)(*args, **kwargs)

    def set_view(self, deterministic: bool | None = None, **others: Any) -> dict[str, Any]:
        if deterministic is not None:
            self.deterministic = deterministic
        return others

    def __getattr__(self, name: str) -> Any:
        if name in (ties := dict(vars(self).get("ties", ()))):
            return getattr(self, ties[name])
        if "spec" in vars(self) and name in option_names(self.spec_type):
            return getattr(self.spec, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _check_settable(self, name: str) -> None:
        is_option = "spec" in vars(self) and name in option_names(self.spec_type)
        if is_option and name not in self.spec.parts():
            raise frozen_option(self.spec, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_settable(name)
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is not module_class(self.spec_type):  # a user's subclass has a name
            return super().__reduce_ex__(protocol)
        return _blank, (self.spec_type,), self.__getstate__()  # type: ignore[no-untyped-call]


_classes: dict[type[Layer], type[SpecModule]] = {}


def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options and `rngs`."""
    if spec_type in _classes:
        return _classes[spec_type]
    signature = inspect.signature(spec_type)
    rngs = inspect.Parameter("rngs", inspect.Parameter.KEYWORD_ONLY, default=None)
    members = {
        "spec_type": spec_type,
        "__doc__": spec_type.__doc__,
        "__module__": "xgnn.flax",
        "__signature__": signature.replace(parameters=[*signature.parameters.values(), rngs]),
    }
    return _classes.setdefault(spec_type, type(spec_type.__name__, (SpecModule,), members))


def _blank(spec_type: type[Layer]) -> SpecModule:
    return object.__new__(module_class(spec_type))


def module(spec: Layer, *, rngs: nnx.Rngs | None = None) -> SpecModule:
    """A freshly initialised `flax.nnx.Module` for any spec, a whole model too."""
    return module_class(type(checked_spec(spec)))(_spec=spec, rngs=rngs)
