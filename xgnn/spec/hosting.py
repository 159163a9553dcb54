"""What the hosts share in turning a spec into a module."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.record import Data
from xgnn.ops.sparse import native
from xgnn.spec.layer import Function, Layer
from xgnn.spec.modules import host_of
from xgnn.spec.parts import Buffer, Parameter, Random, Sampler, Tied

_RESERVED = ("spec", "training", "deterministic", "resolve_width", "store_buffer")


_BASES = ("Aggregation", "MessagePassing")


def build_parts(
    spec: Layer, host: str, make: Callable[[tuple[str, ...], Any], Any]
) -> dict[str, Any]:
    """The spec's parts with each leaf replaced by `make(path, leaf)`."""

    def build(path: tuple[str, ...], part: Any) -> Any:
        where = f"part {'.'.join(map(str, path))!r} of {type(spec).__name__}"
        if not isinstance(path[-1], str) or not path[-1] or "." in path[-1]:
            raise ValueError(f"{where} needs a name that is a string without dots")
        if len(path) == 1 and path[0] in _RESERVED:
            raise ValueError(f"{where} has a reserved name")
        if host_of(part) not in (None, host):
            raise TypeError(
                f"{where} is a {host_of(part)} module, but the layer is made for {host}; "
                "a spec such as xgnn.layers.MLP serves every host"
            )
        if isinstance(part, Layer) or host_of(part):
            return make(path, part)
        if isinstance(part, type):
            raise TypeError(f"{where} is the class {part.__name__}; expected an instance")
        if callable(part):
            return make(path, Function(part))
        if len(path) > 1:
            raise TypeError(f"{where} is {part!r}; a list or dict of parts may hold only layers")
        if isinstance(part, list | tuple):
            return [build((*path, str(i)), member) for i, member in enumerate(part)]
        if isinstance(part, Mapping):
            return {key: build((*path, key), member) for key, member in part.items()}
        if isinstance(part, Tied):
            if part.name not in built:
                raise ValueError(f"{where} is tied to {part.name!r}, which is not an earlier part")
            return built[part.name]
        if isinstance(part, Parameter | Buffer | Random):
            return make(path, part)
        if part is not None:
            raise TypeError(
                f"{where} has type {type(part).__name__}; expected a Parameter, a Buffer, a layer "
                "spec, a module, a function, a list or dict of layers, Random() or None"
            )
        return None

    built: dict[str, Any] = {}
    for name, part in spec.all_parts().items():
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
            yield name, filled(part)


def class_members(spec_type: type[Layer], package: str) -> dict[str, Any]:
    """What a generated class has in every host, the spec's static methods included."""
    declared = inspect.getmembers_static(spec_type, lambda x: isinstance(x, staticmethod))
    return {
        **{name: method for name, method in declared if not name.startswith("_")},
        "runs_only_a_spec": True,
        "__doc__": spec_type.__doc__,
        "__module__": package,
    }


def exported(library: Any, module_class: Callable[[Any], Any]) -> dict[str, Any]:
    """The library's public names, with each spec class turned into a host's module class.

    The bases of users' specs are left out, since a subclass of a module is no spec.
    """
    names = [name for name in library.__all__ if name not in _BASES]
    found = {name: getattr(library, name) for name in names}
    specs = {n: x for n, x in found.items() if isinstance(x, type) and issubclass(x, Layer)}
    return found | {name: module_class(spec_type) for name, spec_type in specs.items()}


def missing_name(package: str, name: str) -> AttributeError:
    hint = f"; subclass xgnn.layers.{name}, and use {package}.module" if name in _BASES else ""
    return AttributeError(f"module {package!r} has no attribute {name!r}{hint}")


def frozen_option(spec: Layer, name: str) -> AttributeError:
    return AttributeError(
        f"{name} is an option of {type(spec).__name__}, fixed when the module is made; "
        "make a new module and use xgnn.checkpoint.transfer"
    )


def forward_signature(spec_type: type[Layer]) -> inspect.Signature:
    """The signature of a generated module's call: the spec's, without `m`."""
    signature = inspect.signature(spec_type.forward)
    own, _, *rest = signature.parameters.values()
    return signature.replace(parameters=[own, *rest])


def adopt(xp: Namespace, value: Any, like: Any) -> Any:
    """A module's argument, with NumPy arrays and SciPy matrices in the host's framework."""
    if isinstance(value, np.ndarray):
        return xp.asarray(value, like)
    if type(value) in (tuple, list):
        return type(value)([adopt(xp, member, like) for member in value])
    if isinstance(value, tuple) and hasattr(value, "_fields") and not isinstance(value, Graph):
        return type(value)(*[adopt(xp, member, like) for member in value])
    if isinstance(value, Data):
        return Data(**adopt(xp, dict(vars(value)), like))
    if type(value) is dict:
        return {key: adopt(xp, member, like) for key, member in value.items()}
    return native(xp, value, like)
