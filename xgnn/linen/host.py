"""Turns a spec into a `flax.linen.Module`."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax
from flax import linen
from flax.core import Scope

from xgnn.spec import Layer, Parameter, Random
from xgnn.spec.jax_host import Draws, Live, LiveRandom
from xgnn.spec.layer import build_parts, checked_spec, option_names


def _initial(key: jax.Array, parameter: Parameter) -> Any:
    return parameter.sample(Draws(lambda: key))


def _live(spec: Layer, scope: Scope, training: bool) -> Live:
    """Declares every part, called or not, so that all hosts hold the same parameters."""

    def make(path: tuple[str, ...], part: Any) -> Any:
        if isinstance(part, Parameter):
            return scope.param(path[0], functools.partial(_initial, parameter=part))
        if isinstance(part, Random):
            return LiveRandom(lambda: scope.make_rng("dropout"))
        inner = functools.reduce(lambda outer, name: outer.push(name, reuse=True), path, scope)
        return _live(part, inner, training)

    return Live(spec, build_parts(spec, make), training)


class SpecModule(linen.Module):
    """A call takes the spec's arguments and `deterministic`.

    If that is not given, the module trains when it is applied with a "dropout" key.
    """

    def _spec(self) -> Layer:
        raise NotImplementedError

    @linen.compact
    def __call__(self, *args: Any, deterministic: bool | None = None, **kwargs: Any) -> Any:
        training = self.has_rng("dropout") if deterministic is None else not deterministic
        assert self.scope is not None  # a compact method runs only when bound
        return _live(self._spec(), self.scope, training)(*args, **kwargs)


class Module(SpecModule):
    """The module of one spec."""

    spec: Layer

    @linen.nowrap
    def _spec(self) -> Layer:
        return self.spec


class OptionsModule(SpecModule):
    """A module whose fields are a spec's options."""

    spec_type: ClassVar[type[Layer]]

    def __post_init__(self) -> None:
        self._spec()  # bad options raise here, as in the other hosts
        super().__post_init__()

    @linen.nowrap
    def _spec(self) -> Layer:
        return self.spec_type(
            **{name: getattr(self, name) for name in option_names(self.spec_type)}
        )


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options."""
    fields = dataclasses.fields(spec_type)  # type: ignore[arg-type]
    members = {
        "__annotations__": {field.name: field.type for field in fields},
        **{f.name: f.default for f in fields if f.default is not dataclasses.MISSING},
        "__doc__": spec_type.__doc__,
        "__module__": "xgnn.linen",
    }
    cls: type[OptionsModule] = type(spec_type.__name__, (OptionsModule,), members)
    cls.spec_type = spec_type
    return cls


def module(spec: Layer, *, name: str | None = None) -> linen.Module:
    """A `flax.linen.Module` for any spec, a whole model too."""
    return Module(checked_spec(spec), name=name)
