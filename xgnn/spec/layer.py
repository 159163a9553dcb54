"""The base of every layer spec, and what the hosts share in turning one into a module."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, dataclass_transform

import numpy as np

from xgnn.ops.sparse import native
from xgnn.primitives.namespace import Namespace
from xgnn.spec.parts import Parameter, Random, Tied


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Layer:
    """A layer or a whole model, written once for torch, Flax NNX and Flax Linen.

    A subclass is a frozen dataclass of options. `parts` declares what the layer holds, and
    `forward(m, ...)` computes with `m`, which holds the live parts under the same names, and
    `m.training`.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        # Hosts hash a spec as static data, and an option may be a list.
        cls.__hash__ = lambda self: hash(type(self))  # type: ignore[method-assign]

    def parts(self) -> Mapping[str, Any]:
        """Each part: a `Parameter`, a `Layer`, a list or dict of them, `Tied`, `Random` or None."""
        return {}

    def forward(self, m: Any, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")


def checked_spec(spec: Any) -> Layer:
    if not isinstance(spec, Layer):
        raise TypeError(f"spec is {spec!r}; expected an instance of a subclass of xgnn.Layer")
    return spec


def build_parts(spec: Layer, make: Callable[[tuple[str, ...], Any], Any]) -> dict[str, Any]:
    """The spec's parts with each leaf replaced by `make(path, leaf)`."""

    def build(path: tuple[str, ...], part: Any) -> Any:
        where = f"part {'.'.join(map(str, path))!r} of {type(spec).__name__}"
        if not isinstance(path[-1], str) or not path[-1] or "." in path[-1]:
            raise ValueError(f"{where} needs a name that is a string without dots")
        if isinstance(part, Layer):
            return make(path, part)
        if len(path) > 1:
            raise TypeError(f"{where} is {part!r}; a list or dict of parts may hold only layers")
        if path[0] in ("spec", "training", "deterministic"):
            raise ValueError(f"{where} has a reserved name")
        if isinstance(part, list | tuple):
            return [build((*path, str(i)), member) for i, member in enumerate(part)]
        if isinstance(part, Mapping):
            return {key: build((*path, key), member) for key, member in part.items()}
        if isinstance(part, Tied):
            if part.name not in built:
                raise ValueError(f"{where} is tied to {part.name!r}, which is not an earlier part")
            return built[part.name]
        if isinstance(part, Parameter | Random):
            return make(path, part)
        if part is not None:
            raise TypeError(
                f"{where} has type {type(part).__name__}; expected a Parameter, a layer spec such "
                "as xgnn.layers.Linear, a list or dict of specs, Random() or None"
            )
        return None

    built: dict[str, Any] = {}
    for name, part in spec.parts().items():
        built[name] = build((name,), part)
    return built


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
    return native(xp, value, like)
