"""The base of every layer spec, and what the hosts share in turning one into a module."""

import copy
import dataclasses
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from xgnn.graph import Graph
from xgnn.ops.sparse import native
from xgnn.primitives.namespace import Namespace
from xgnn.spec.parts import Buffer, Parameter, Random, Tied


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Layer:
    """A layer or a whole model, written once for torch, Flax NNX and Flax Linen.

    A subclass is a frozen dataclass of options. `parts` declares what the layer holds, and
    `forward(m, ...)` computes with `m`, which holds the live parts under the same names, and
    `m.training`.
    """

    # Whether `forward` takes `batch` and `batch_size`, which its owner should then pass down.
    takes_batch: ClassVar[bool] = False
    # Whether `forward` only passes arrays among its parts, so that `to_hetero` may type each part.
    composite: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        # Hosts hash a spec as static data, and an option may be a list.
        cls.__hash__ = lambda self: hash(type(self))  # type: ignore[method-assign]

    def parts(self) -> Mapping[str, Any]:
        """Each part by name. docs/layers.md lists the kinds."""
        return {}

    def all_parts(self) -> Mapping[str, Any]:
        """`parts`, with any that a base class adds."""
        return self.parts()

    def with_width(self, width: int) -> Self:
        """The spec once `forward` has found the width that was given as -1."""
        return dataclasses.replace(self, in_channels=width)  # type: ignore[type-var]

    def forward(self, m: Any, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")


class Function(Layer):
    """A plain function as a part."""

    function: Callable[..., Any]

    def forward(self, m: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def checked_spec(spec: Any) -> Layer:
    if not isinstance(spec, Layer):
        raise TypeError(f"spec is {spec!r}; expected an instance of a subclass of xgnn.Layer")
    return spec


def spec_of(part: Any) -> Any:
    """A spec itself, that of a generated module or a live part, or None for anything else."""
    if isinstance(part, Layer):
        return part
    return part.spec if hasattr(type(part), "runs_a_spec") else None


def takes(part: Any, name: str) -> bool:
    """Whether a spec, a torch module or a function has an argument of that name."""
    try:
        return name in inspect.signature(getattr(spec_of(part) or part, "forward", part)).parameters
    except (TypeError, ValueError):  # no function, or a built-in one
        return False


def host_of(part: Any) -> str | None:
    """The library whose module it is, if it is one."""
    for name in ("torch.nn", "flax.nnx", "flax.linen"):
        if name in sys.modules and isinstance(part, sys.modules[name].Module):
            return name
    return None


def is_generated(part: Any) -> bool:
    """Whether it is a module that only runs its spec, which a user's subclass may not."""
    return "runs_only_a_spec" in vars(type(part))


def copy_of(part: Any) -> Any:
    """A part or an option that shares no weights. A spec has none yet, nor has a Linen module."""
    if isinstance(part, Layer) or is_generated(part):
        spec = spec_of(part)
        copied = copy.copy(spec)
        vars(copied).update(
            {name: copy_of(getattr(spec, name)) for name in option_names(type(spec))}
        )
        return copied
    if type(part) in (list, tuple):
        return type(part)(map(copy_of, part))
    if isinstance(part, Mapping) and not host_of(part):
        return {key: copy_of(member) for key, member in part.items()}
    if host_of(part) not in ("torch.nn", "flax.nnx"):
        return part
    copied = copy.deepcopy(part)
    if host_of(part) == "torch.nn":
        reset(copied)
    return copied


def reset(module: Any) -> None:
    """Resets a torch module as it says, or else its children."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    else:
        for child in module.children():
            reset(child)


def unknown_shapes(spec: Layer) -> dict[str, tuple[int, ...]]:
    """The spec's own parameters that wait for a width."""
    parts = spec.all_parts().items()
    return {name: p.shape for name, p in parts if isinstance(p, Parameter) and -1 in p.shape}


def stored_width(spec: Layer, stored: Mapping[str, Any], prefix: str = "") -> int | None:
    """The width that the spec waits for, if saved arrays show it."""
    for name, shape in unknown_shapes(spec).items():
        array = stored.get(prefix + name)
        if array is not None and array.ndim == len(shape):
            return int(array.shape[shape.index(-1)])
    return None


def unresolved(spec: Layer, purpose: str) -> ValueError:
    return ValueError(
        f"a {type(spec).__name__} was given a width of -1 and has not run yet; "
        f"call the model once, eagerly, before {purpose}"
    )


_RESERVED = ("spec", "training", "deterministic", "resolve_width", "store_buffer")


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


_BASES = ("Aggregation", "MessagePassing")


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


def option_names(spec_type: type[Layer]) -> list[str]:
    return [field.name for field in dataclasses.fields(spec_type)]  # type: ignore[arg-type]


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
    if type(value) is dict:
        return {key: adopt(xp, member, like) for key, member in value.items()}
    return native(xp, value, like)
