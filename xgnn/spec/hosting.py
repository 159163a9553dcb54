"""What the hosts share in turning a spec into a module."""

import dataclasses
import functools
import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from types import ModuleType
from typing import Any, ClassVar, SupportsIndex, TypeVar

from xgnn.core.arrays import Array
from xgnn.spec.hidden_weights import check_function
from xgnn.spec.hosts import host_of, library_of
from xgnn.spec.layer import Function, Layer, option_names
from xgnn.spec.methods import check_methods, methods_of
from xgnn.spec.modules import is_as_built, is_generated, room_for_batch
from xgnn.spec.parts import Buffer, Parameter, Random, Sampler, Table, Tied
from xgnn.spec.passing import STEPS

Module = TypeVar("Module")
Path = tuple[str, ...]

_RESERVED: tuple[str, ...] = ("spec", "training", "deterministic", "resolve_width", "store_buffer")
_RESERVED += ("keep_value", "kept_value", "recomputed")


def _members(parts: Mapping[str, object]) -> Iterator[object]:
    for part in parts.values():
        if isinstance(part, list | tuple | dict):
            yield from part.values() if isinstance(part, dict) else part
        else:
            yield part


def build_parts(
    spec: Layer,
    host: str,
    make: Callable[[Path, object], object],
    taken: Collection[str] = (),
    parts: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """The spec's parts with each leaf replaced by `make(path, leaf)`.

    A leaf is a `Parameter`, a `Buffer`, `Random()`, a `Table`, a spec or a module of the host.
    `taken` has the names that the host's module uses itself. `parts` stands for the spec's, if it
    is given.
    """

    def build(path: Path, part: object) -> object:
        where = f"part {'.'.join(map(str, path))!r} of {type(spec).__name__}"
        if not isinstance(path[-1], str) or not path[-1] or "." in path[-1]:
            raise ValueError(f"{where} needs a name that is a string without dots")
        if len(path) == 1 and path[0] in _RESERVED:
            raise ValueError(f"{where} has a reserved name")
        if len(path) == 1 and path[0] in methods_of(type(spec)):
            raise ValueError(f"{where} has the name of one of its methods")
        if len(path) == 1 and path[0] in taken:
            raise ValueError(f"{where} has a name that {library_of(host)} uses")
        if (owner := host_of(part)) and owner.name != host:
            raise TypeError(
                f"{where} is a {library_of(owner.name)} module, but the layer is made for "
                f"{library_of(host)}; a spec such as xgnn.layers.MLP serves every host"
            )
        if isinstance(part, Layer | Table) or owner:
            return make(path, part)
        if isinstance(part, type):
            raise TypeError(f"{where} is the class {part.__name__}; expected an instance")
        if callable(part):
            made = make(path, Function(part))
            check_function(part, host, where, _members(declared))
            return made
        if isinstance(part, Tied):
            first, *inner = part.name.split(".")
            if first not in built:
                raise ValueError(f"{where} is tied to {part.name!r}, which is not an earlier part")
            return functools.reduce(getattr, inner, built[first])
        if len(path) > 1:
            raise TypeError(f"{where} is {part!r}; a list or dict of parts may hold only layers")
        if isinstance(part, list | tuple):
            return [build((*path, str(i)), member) for i, member in enumerate(part)]
        if isinstance(part, Mapping):
            return {key: build((*path, key), member) for key, member in part.items()}
        if isinstance(part, Parameter | Buffer | Random):
            return make(path, part)
        if part is not None:
            raise TypeError(
                f"{where} has type {type(part).__name__}; expected a Parameter, a Buffer, a layer "
                "spec, a module, a function, a list or dict of layers, Random() or None"
            )
        return None

    built: dict[str, object] = {}
    declared = spec.all_parts() if parts is None else parts
    for name, part in declared.items():
        built[name] = build((name,), part)
    return built


def fresh_arrays(
    spec: Layer, sampler: Sampler, filled: Callable[[Buffer], Array]
) -> Iterator[tuple[str, Array]]:
    """The name and a first value of each of the spec's own arrays whose shape is known."""
    for name, part in spec.all_parts().items():
        if isinstance(part, Parameter) and -1 not in part.shape:
            yield name, part.sample(sampler)
        elif isinstance(part, Buffer):
            yield name, part.first(sampler, filled)


def forward_signature(spec_type: type[Layer], name: str = "forward") -> inspect.Signature:
    """The signature of a generated module's call, or of a method: the spec's, without `m`."""
    signature = inspect.signature(getattr(spec_type, name))
    own, _, *rest = signature.parameters.values()
    return signature.replace(parameters=[own, *rest])


def with_keywords(signature: inspect.Signature, source: Callable[..., object]) -> inspect.Signature:
    """The signature, with the keyword-only arguments of `source` too."""
    more = [p for p in inspect.signature(source).parameters.values() if p.kind is p.KEYWORD_ONLY]
    parameters = sorted([*signature.parameters.values(), *more], key=lambda p: p.kind)
    return signature.replace(parameters=parameters)


def own_methods(cls: type) -> set[str]:
    """What a user's classes define, between `cls` and the generated class that it comes from."""
    own = itertools.takewhile(lambda base: "runs_only_a_spec" not in vars(base), cls.__mro__)
    return (
        {name for base in own for name in vars(base)} if hasattr(cls, "runs_only_a_spec") else set()
    )


def _check_steps(cls: Any, host: str) -> None:
    """Refuses a subclass that defines a step of PyG's which nothing would call."""
    own, name = own_methods(cls), cls.spec_type.__name__
    steps: tuple[str, ...]
    steps = (*STEPS, "__norm__") if cls.spec_type.is_convolution else ("init_conv",)
    steps += cls.spec_type.missing_steps
    called = cls._called_steps() if hasattr(cls, "_called_steps") else ()
    ignored = [step for step in steps if step in own and step not in called]
    if ignored and own.isdisjoint(("forward", "__call__")):
        other = "conv" if ignored[0] == "init_conv" else ignored[0]
        way = f"subclass xgnn.{host}.MessagePassing, or write a forward of your own"
        if hasattr(cls.spec_type, other):
            way = f"define {other} in a subclass of xgnn.layers.{name}, and use xgnn.{host}.module"
        raise TypeError(f"{cls.__name__}.{ignored[0]} would never be called by {name}; {way}")


def generated_class(
    spec_type: type[Layer], host: str, base: type[Module], **members: object
) -> type[Module]:
    """A subclass of `base` with the spec's name, its docstring and its static methods."""
    room_for_batch(spec_type)
    check_methods(spec_type, base)
    declared = inspect.getmembers_static(spec_type, lambda x: isinstance(x, staticmethod))
    members |= {name: method for name, method in declared if not name.startswith("_")}
    for attribute, option in spec_type.option_attributes:
        members[attribute] = property(operator.attrgetter(f"spec.{option}"))

    def __init_subclass__(subclass: type, **kwargs: object) -> None:
        super(cls, subclass).__init_subclass__(**kwargs)
        _check_steps(subclass, host)

    members.update(__init_subclass__=__init_subclass__)
    members.update(runs_only_a_spec=True, __doc__=spec_type.__doc__, __module__=f"xgnn.{host}")
    cls: Any = type(spec_type.__name__, (base,), members)
    cls.spec_type, cls._option_names = spec_type, tuple(option_names(spec_type))
    return cls  # type: ignore[no-any-return]


class MutableModule:
    """For a library whose modules can be changed: it lets options be set, and pickles."""

    runs_a_spec: ClassVar[bool] = True
    spec_type: ClassVar[type[Layer]]
    _option_names: ClassVar[tuple[str, ...]]
    spec: Layer

    def __setattr__(self, name: str, value: object) -> None:
        own = self.__dict__
        name = dict(own["spec"].option_attributes).get(name, name) if "spec" in own else name
        if (
            "spec" in own
            and not name.startswith("_")
            and name not in (*own, *own.get("_modules", ()))
        ):
            if hasattr(inner := self.spec.stands_for(), name) and inner is not None:
                raise AttributeError(f"set {name} before to_hetero, or on the copy for each type")
            if name in self._option_names and name not in self.spec.all_parts():
                name, value = "spec", self._spec_with(name, value)
        super().__setattr__(name, value)

    def _spec_with(self, name: str, value: object) -> Layer:
        """The spec with another option, if the parts that the module has will serve it."""
        if value is False and name in self.spec.switches and getattr(self.spec, name) is not False:
            value = None
        spec: Layer = dataclasses.replace(self.spec, **{name: value})  # type: ignore[type-var]
        if name in spec.settable:
            return spec
        old, new = self.spec.all_parts(), spec.all_parts()
        changed = [part for part in {**old, **new} if repr(old.get(part)) != repr(new.get(part))]
        for part in [*changed, *["aggr_module"] * (name == "aggr" and "aggr_module" in new)]:
            held, wanted = getattr(self, part, None), new.get(part)
            if held is None:
                serves = wanted is None or (isinstance(wanted, Random) and self._make_random(part))
            else:  # random numbers and statistics may lie idle
                is_idle = wanted is None and isinstance(old.get(part), Random | Buffer)
                serves = is_idle or (old.get(part) is None and isinstance(wanted, Random | Buffer))
            if not serves:
                raise AttributeError(
                    f"{name} is an option of {self.spec_type.__name__} that its {part} was made "
                    "from; make a new module, and use xgnn.checkpoint.transfer"
                )
        return spec

    def _make_random(self, part: str) -> bool:
        """Gives the module a `Random` part, if its library needs no seed for that."""
        return False

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        if not is_generated(self):  # a user's subclass can be found by its name
            return super().__reduce_ex__(protocol)
        return sys.modules[self.__module__].blank, (self.spec_type,), self.__getstate__()


def _to_hetero(layers: ModuleType, make: Callable[..., object]) -> Callable[..., object]:
    def to_hetero(module: object, metadata: object, aggr: str = "sum", **options: object) -> object:
        """A new module for `xgnn.layers.to_hetero` of a generated module or a spec."""
        if (
            (host := host_of(module))
            and is_generated(module)
            and not is_as_built(host.modules(module))
        ):
            raise ValueError(
                f"a part of this {type(module).__name__} was replaced or changed, which to_hetero "
                "would lose; put that part in the spec"
            )
        return make(layers.to_hetero(module, metadata, aggr), **options)

    signature = with_keywords(inspect.signature(layers.to_hetero), make)
    returned = inspect.signature(make).return_annotation
    vars(to_hetero)["__signature__"] = signature.replace(return_annotation=returned)
    to_hetero.__qualname__ = "to_hetero"
    return to_hetero


def add_layers(
    package: str, layers: ModuleType, module_class: Callable[[type[Layer]], type]
) -> list[str]:
    """Gives a host's package the public names of `layers`, with a module class for each spec.

    The package has `module` already, and may have its own `MessagePassing` and `to_hetero`. The
    bases of users' specs are left out, since a subclass of a module is no spec.
    """
    scope, bases = vars(sys.modules[package]), ("Aggregation", "MessagePassing")

    def missing(name: str) -> object:
        hint = f"; subclass xgnn.layers.{name}, and use {package}.module" if name in bases else ""
        raise AttributeError(f"module {package!r} has no attribute {name!r}{hint}")

    names, own = [name for name in layers.__all__ if name not in bases], scope.get("to_hetero")
    for name in names:
        found = getattr(layers, name)
        is_spec = isinstance(found, type) and issubclass(found, Layer)
        scope[name] = module_class(found) if is_spec else found
    scope.update(to_hetero=own or _to_hetero(layers, scope["module"]), __getattr__=missing)
    return names
