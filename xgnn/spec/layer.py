"""The base of every layer spec."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Protocol, Self, dataclass_transform

from xgnn.core.arrays import Array
from xgnn.ops.dense import LiveRandom


class Part(Array, LiveRandom, Protocol):
    """The type of an attribute of `m` in `forward`: an array, a callable, or a list or dict.

    A type checker cannot know which of these a part is, so this type allows the uses of all.
    """

    def __call__(self, *args: object, **kwargs: object) -> Array: ...
    def __getattr__(self, name: str) -> "Part": ...
    def __iter__(self) -> Iterator["Part"]: ...
    def __len__(self) -> int: ...


class Parts(Protocol):
    """The type of `m` in `forward`, which holds a layer's live parts and its options by name.

    Attributes:
        training: Whether the module is in training mode.
    """

    training: bool

    def __getattr__(self, name: str) -> Part: ...

    def __call__(self, *args: object, **kwargs: object) -> Array:
        """Calls the module itself, for a `method` that builds on `forward`."""

    def keep_value(self, name: str, value: Array | tuple[Array | None, ...] | None) -> None:
        """Keeps a value for a later call of `kept_value`. None drops the value.

        In torch and NNX the value stays until it is replaced. In Linen and Equinox it lasts only
        until the outermost xgnn module returns. No checkpoint holds it.
        """

    def kept_value(self, name: str, instead: str) -> Any:
        """Returns the value that `keep_value` kept under `name`.

        If there is none, it raises an error that ends with the advice `instead`.
        """

    def recomputed(self, run: Callable[[Part, Array], Array], part: Part, x: Array) -> Array:
        """Returns `run(part, x)`, and runs it again in the backward pass to save memory.

        `part` is one of the layers in `m`. Its intermediate results are not stored, and its buffers
        are updated only once.
        """

    def store_buffer(self, name: str, value: Array) -> None:
        """Replaces the value of the `Buffer` called `name`."""

    def resolve_width(self, width: int) -> None:
        """Creates the parameters whose shapes hold a -1, now that the input's `width` is known."""


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Layer:
    """The base class of a *spec*: a layer or a model that is written once for every framework.

    ```python
    class Scale(xgnn.Layer):
        width: int

        def parts(self):
            return {"weight": Parameter((self.width,), Constant(1.0))}

        def forward(self, m, x):
            return x * m.weight


    module = xgnn.torch.module(Scale(16))
    ```

    A subclass is a frozen dataclass, whose fields are the layer's options. `parts` declares what
    the layer holds. `forward` computes with `m`, which has the real arrays and modules under the
    same names, and `m.training`.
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
        """Declares what the layer holds, as a dict by name.

        A part is one of these:

        - a [`Parameter`][xgnn.spec.Parameter] or a [`Buffer`][xgnn.spec.Buffer];
        - a layer: another spec, a module of the host's library, a function, or
          [`Tied`][xgnn.spec.Tied];
        - a list or a dict of layers;
        - [`Random`][xgnn.spec.Random] or [`Table`][xgnn.spec.Table];
        - None, for a part that an option turns off.
        """
        return {}

    def all_parts(self) -> Mapping[str, object]:
        """Returns `parts()`, together with any parts that a base class adds."""
        return self.parts()

    def option(self, name: str) -> object:
        """Returns an option as a module's attribute shows it.

        Override it if an option's None stands for the value of another option.
        """
        return getattr(self, name)

    def stands_for(self) -> object:
        """Returns the layer that `to_hetero` made this spec from, or None.

        A module refuses to set the options of that layer, since the change would have no effect.
        """
        return None

    def with_width(self, width: int) -> Self:
        """Returns the spec with a width of -1 replaced by `width`, by default in `in_channels`."""
        return dataclasses.replace(self, in_channels=width)  # type: ignore[type-var]

    def forward(self, m: Parts, /, *args: Any, **kwargs: Any) -> Any:
        """Computes the output from the live parts `m` and the arguments of the module's call."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")


def _is_a_librarys(function: object) -> bool:
    """Whether it is an activation or the like, which can hold no module of a user's."""
    home = getattr(function, "__module__", None) or ""
    is_bare = inspect.isbuiltin(function) or getattr(function, "__closure__", ()) is None
    is_torchs = home.partition(".")[0] == "torch" and is_bare and not inspect.ismethod(function)
    return is_torchs or home.startswith(("xgnn.ops", "xgnn.layers"))


class Function(Layer):
    """A plain function as a part, without weights of its own.

    A layer wraps any function that it is given in one of these. It refuses a function that uses a
    module with weights, since those would not be trained or saved. Wrap such a function yourself
    if the weights are frozen, or are trained and saved elsewhere.

    Args:
        function: The function to call.
    """

    function: Callable[..., object]

    may_call_norms = True

    def __post_init__(self) -> None:
        if _is_a_librarys(self.function):  # decided here, where `torch.compile` does not look
            object.__setattr__(self, "may_call_norms", False)

    def forward(self, m: Parts, /, *args: object, **kwargs: object) -> object:
        return self.function(*args, **kwargs)


def checked_spec(spec: object) -> Layer:
    if not isinstance(spec, Layer):
        raise TypeError(f"spec is {spec!r}; expected an instance of a subclass of xgnn.Layer")
    return spec


def option_names(spec_type: type[Layer]) -> list[str]:
    return [field.name for field in dataclasses.fields(spec_type)]  # type: ignore[arg-type]
