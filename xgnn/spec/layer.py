"""The base of every layer spec."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Protocol, Self, dataclass_transform

from xgnn.core.arrays import Array
from xgnn.ops.dense import LiveRandom


class Part(Array, LiveRandom, Protocol):
    """A live part: an array, a callable, or a list or dict of those. Only `parts` knows which."""

    def __call__(self, *args: object, **kwargs: object) -> Array: ...
    def __getattr__(self, name: str) -> "Part": ...
    def __iter__(self) -> Iterator["Part"]: ...
    def __len__(self) -> int: ...


class Parts(Protocol):
    """The `m` of `forward`: a layer's live parts and its options, each under its own name."""

    training: bool

    def __getattr__(self, name: str) -> Part: ...

    def __call__(self, *args: object, **kwargs: object) -> Array:
        """The module's own call, for a `method` that builds on `forward`."""

    def keep_value(self, name: str, value: Array | tuple[Array | None, ...] | None) -> None:
        """Leaves a value for `kept_value`, or with None drops it. No checkpoint holds it.

        In torch and NNX it stays until it is replaced. In Linen and Equinox it lasts only until
        the outermost generated module returns.
        """

    def kept_value(self, name: str, instead: str) -> Any:
        """What `keep_value` left. If there is nothing, the error ends with the advice `instead`."""

    def recomputed(self, run: Callable[[Part, Array], Array], part: Part, x: Array) -> Array:
        """`run(part, x)` for one of the layers in `m`, which the backward pass runs again.

        What it computes on the way is then not stored. Its buffers change only once.
        """

    def store_buffer(self, name: str, value: Array) -> None:
        """Replaces the value of a `Buffer`."""

    def resolve_width(self, width: int) -> None:
        """Gives the parameters that wait for a width of -1 their shapes and first values."""


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Layer:
    """A layer or a whole model, written once for every host.

    A subclass is a frozen dataclass of options. `parts` declares what the layer holds, and
    `forward(m, ...)` computes with `m`, which holds the live parts under the same names, and
    `m.training`.
    """

    # Whether `forward` takes `batch` and `batch_size`, which its owner should then pass down.
    takes_batch: ClassVar[bool] = False
    # The flags for which None turns a term off but keeps its weights. So does False on a module.
    switches: ClassVar[tuple[str, ...]] = ()
    # The options that may be set on a module although a part was made from them, and keeps its own.
    settable: ClassVar[tuple[str, ...]] = ()
    # (attribute, option), for each option that PyG keeps in an attribute of another name.
    option_attributes: ClassVar[tuple[tuple[str, str], ...]] = ()
    # The methods of PyG's class that nothing calls here. A subclass that defines one is refused.
    missing_steps: ClassVar[tuple[str, ...]] = ()
    # Whether `forward` only passes arrays among its parts, so that `to_hetero` may type each part.
    composite: ClassVar[bool] = False
    # Whether it keeps padded rows out of its gradients by itself, and so needs no stand-ins there.
    is_finite_on_padding: ClassVar[bool] = False
    # Whether PyG's tools should count it as a hop, and mask it. `convolution` sets it.
    is_convolution: ClassVar[bool] = False
    _method_names: ClassVar[tuple[str, ...]] = ()  # those marked with `method`, here or in a base

    def __init_subclass__(cls) -> None:
        members = [member for base in reversed(cls.__mro__) for member in vars(base).items()]
        cls._method_names = tuple({n: None for n, x in members if hasattr(x, "is_module_method")})
        cls.is_convolution |= hasattr(cls.forward, "is_convolution")
        dataclasses.dataclass(frozen=True)(cls)
        # Hosts hash a spec as static data, and an option may be a list.
        cls.__hash__ = lambda self: hash(type(self))  # type: ignore[method-assign]

    def parts(self) -> Mapping[str, object]:
        """Each part by name.

        A part is a `Parameter`, a `Buffer`, a spec, a module of the host, a function,
        `Tied(name)`, a list or dict of those last four, `Random()`, `Table()` or None.
        """
        return {}

    def all_parts(self) -> Mapping[str, object]:
        """`parts`, with any that a base class adds."""
        return self.parts()

    def option(self, name: str) -> object:
        """An option as a module shows it: where None stands for another option, that one."""
        return getattr(self, name)

    def stands_for(self) -> object:
        """The layer that `to_hetero` made this one of, whose options it cannot change; or None."""
        return None

    def with_width(self, width: int) -> Self:
        """The spec once `forward` has found the width that was given as -1."""
        return dataclasses.replace(self, in_channels=width)  # type: ignore[type-var]

    def forward(self, m: Parts, /, *args: Any, **kwargs: Any) -> Any:
        """The output, from the live parts `m` and the arguments of a call of the module."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")


class Function(Layer):
    """A plain function as a part."""

    function: Callable[..., object]

    def forward(self, m: Parts, /, *args: object, **kwargs: object) -> object:
        return self.function(*args, **kwargs)


def checked_spec(spec: object) -> Layer:
    if not isinstance(spec, Layer):
        raise TypeError(f"spec is {spec!r}; expected an instance of a subclass of xgnn.Layer")
    return spec


def option_names(spec_type: type[Layer]) -> list[str]:
    return [field.name for field in dataclasses.fields(spec_type)]  # type: ignore[arg-type]
