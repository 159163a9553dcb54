"""Turns a spec into a `torch.nn.Module`, which is itself the `m` of the spec's `forward`."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import optree
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.record import Data
from xgnn.ops.frameworks import torch_namespace
from xgnn.spec import Buffer, Layer, Parameter, Random, Table
from xgnn.spec.arrays import adopt
from xgnn.spec.buffers import COUNTER, check_storable, dtype_for
from xgnn.spec.hidden_weights import check_function
from xgnn.spec.hosting import (
    MutableModule,
    Path,
    build_parts,
    forward_signature,
    fresh_arrays,
    generated_class,
    own_methods,
)
from xgnn.spec.layer import Function, checked_spec
from xgnn.spec.methods import KEPT, methods_of, nothing_kept
from xgnn.spec.modules import is_generated
from xgnn.spec.signatures import written_out
from xgnn.spec.widths import stored_width, unresolved
from xgnn.torch.edge_norms import without_padded_edges
from xgnn.torch.recomputing import recomputed
from xgnn.torch.tracing import TRACED, Method, fx_tracer, recorded
from xgnn.torch_bridge.internals import has_hooks, is_bare_call, is_exporting, is_recording

Base = TypeVar("Base", bound=type["SpecModule"])

_xp = torch_namespace()
_USUAL = frozenset([Tensor, nn.Parameter, Graph, int, bool, float, type(None)])  # as arguments
_BASES: list[tuple[Callable[[type[Layer]], bool], type["SpecModule"]]] = []  # see habits.py


class Draws:
    """The `Sampler`: torch's global generator, default dtype and default device."""

    def uniform(self, shape: tuple[int, ...]) -> Tensor:
        return torch.rand(shape)

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape)

    def full(self, shape: tuple[int, ...], value: float) -> Tensor:
        return torch.full(shape, float(value))


class Stream:
    """A module's `Random` part, which draws from torch's global generator."""

    def uniform(self, like: Tensor) -> Tensor:
        return torch.rand_like(like, dtype=torch.float32)


def _filled(buffer: Buffer) -> Tensor:
    name = dtype_for(buffer.value, buffer.dtype)
    dtype = torch.get_default_dtype() if name is None else getattr(torch, name)
    return torch.tensor(buffer.numbers(), dtype=dtype).expand(buffer.shape).clone()


def reset(module: object) -> None:
    """Calls the module's `reset_parameters`; or, if it has none, those of its children."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    elif isinstance(module, nn.Module):
        for child in module.children():
            reset(child)


def redrawn(module: nn.Module) -> nn.Module:
    """A copy with fresh weights.

    Frozen parameters keep their values, and so do the buffers of a module whose parameters are all
    frozen.
    """
    reset(copied := copy.deepcopy(module))
    for old, new in zip(module.modules(), copied.modules(), strict=True):
        own = dict(old.named_parameters(recurse=False))
        kept: dict[str, Tensor] = {name: x for name, x in own.items() if not x.requires_grad}
        if own and len(kept) == len(own):
            kept |= dict(old.named_buffers(recurse=False))
        for name, value in kept.items():
            if not is_lazy(value):
                getattr(new, name).detach().copy_(value)
    return copied


def _make(path: Path, part: object) -> object:
    if isinstance(part, Parameter):
        if -1 in part.shape:
            return nn.UninitializedParameter()
        return nn.Parameter(cast(Tensor, part.sample(Draws())))
    if isinstance(part, Buffer):
        return nn.Buffer(cast(Tensor, part.first(Draws(), _filled)))
    if isinstance(part, Random):
        return Stream()
    return module(part) if isinstance(part, Layer) else part


class SpecModule(MutableModule, nn.Module):
    """The base of every module that is made from a spec.

    The spec's parts (weights, buffers and inner layers) are its attributes. So is each option of
    the spec, unless a part has the same name.
    """

    _resets_when_made: ClassVar[bool] = True
    # A static method that an eager call runs in place of the spec's `forward`, to the same effect.
    _eager_forward: ClassVar[Callable[..., Any] | None] = None

    def __init__(self, *args: object, **kwargs: Any) -> None:
        place = {n: kwargs.pop(n, None) for n in ("device", "dtype") if n not in self._option_names}
        self._build(self.spec_type(*args, **kwargs))
        if any(value is not None for value in place.values()):
            self.to(**place)
        self._reset_as_subclass()

    @classmethod
    def _methods(cls, spec_type: type[Layer]) -> dict[str, Callable[..., object]]:
        """The methods that the generated class for this spec gets."""
        forward = spec_method(spec_type, "forward", "_run")
        names = methods_of(spec_type)
        methods = {name: spec_method(spec_type, name, "_run_method", repr(name)) for name in names}
        return {"forward": forward, "_generated_forward": forward, **methods}

    def _reset_as_subclass(self) -> None:
        if self._resets_when_made and "reset_parameters" in own_methods(type(self)):
            self.reset_parameters()

    def _build(self, spec: Layer) -> None:
        self._assemble(spec, spec.all_parts())

    def _assemble(self, spec: Layer, parts: Mapping[str, object]) -> None:
        nn.Module.__init__(self)  # not that of a base such as `nn.Dropout`, which would make parts
        taken = [n for n in parts if hasattr(type(self), n) or n in vars(self)]
        for name, part in build_parts(spec, "torch", _make, taken, parts).items():
            if isinstance(part, list | dict):
                part = nn.ModuleList(part) if isinstance(part, list) else nn.ModuleDict(part)
            setattr(self, name, part)
        self._part_names = tuple(parts)
        self.spec = spec

    def reset_parameters(self) -> None:
        """Draws every parameter afresh and resets every buffer, in the inner layers too."""
        self._reset_own()
        parts = self.spec.all_parts()
        for name, part in parts.items():
            if isinstance(part, Table):
                setattr(self, name, part)
        for name, child in self.named_children():
            # As in PyG, a subclass resets the modules that it adds itself.
            if is_generated(self) or parts.get(name) is not None:
                reset(child)

    def _make_random(self, part: str) -> bool:
        setattr(self, part, Stream())
        return True

    def _reset_own(self) -> None:
        for name, value in fresh_arrays(self.spec, Draws(), _filled):
            if (held := getattr(self, name)) is not None:
                held.detach().copy_(value)

    def recomputed(self, run: Callable[[Any, Any], Any], part: Any, x: Any) -> Tensor:
        return recomputed(run, part, x)

    _on_edges = without_padded_edges

    def store_buffer(self, name: str, value: Array) -> None:
        buffer = getattr(self, name)
        new = value.detach() if isinstance(value, Tensor) else torch.as_tensor(value)
        check_storable(_xp, name, new, _xp.dtype_name(buffer), torch._assert_async)
        buffer.copy_(new)

    def keep_value(self, name: str, value: object) -> None:
        if not is_exporting():  # its tensors are fake, and would stay behind
            object.__setattr__(self, KEPT + name, value)

    def kept_value(self, name: str, instead: str) -> Any:
        if is_exporting():
            raise nothing_kept(self.spec, name, "An exported module keeps nothing", instead)
        if (value := getattr(self, KEPT + name, None)) is None:
            raise nothing_kept(self.spec, name, "None has left one", instead)
        return value

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the values that a call kept, which belong to that call's autograd graph."""
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return {name: x for name, x in state.items() if not name.startswith(KEPT)}

    def resolve_width(self, width: int) -> None:
        """Gives the lazy parameters their shapes in place, since an optimizer may hold them."""
        if is_recording():
            raise unresolved(self.spec, "tracing or transforming it")
        self.spec = self.spec.with_width(width)
        with torch.inference_mode(False):
            for name, part in self.spec.all_parts().items():
                if isinstance(part, Parameter) and is_lazy(getattr(self, name)):
                    getattr(self, name).materialize(part.shape)
            self._reset_own()
            if not any(map(is_lazy, self.parameters())):
                self._reset_as_subclass()

    def _save_to_state_dict(
        self, destination: dict[str, Tensor], prefix: str, keep_vars: bool
    ) -> None:
        waits = any(map(is_lazy, self.parameters(recurse=False)))  # those cannot be detached
        super()._save_to_state_dict(destination, prefix, keep_vars or waits)

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *rest: Any, **named: Any
    ) -> None:
        if any(map(is_lazy, self.parameters(recurse=False))):
            known = {k: v for k, v in state_dict.items() if not is_lazy(v)}
            if (width := stored_width(self.spec, known, prefix)) is not None:
                self.resolve_width(width)
            elif len(known) < len(state_dict):
                return  # from a model that has not run either
        # Old checkpoints lack a norm's count of batches. torch's own norms allow that too.
        if (counter := self._buffers.get(COUNTER)) is not None:
            state_dict.setdefault(prefix + COUNTER, counter)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    # fx records one call of the module, before any hook runs. They run when the traced model does.
    def __call__(self, *args: object, **kwargs: object) -> Any:
        if is_bare_call(self) and "forward" not in self.__dict__:
            members, kinds = vars(type(self)), map(type, (*args, *kwargs.values()))
            # False for a subclass, which defines neither name, and for a patched `forward`.
            is_own = members.get("_generated_forward", False) is members.get("forward")
            if is_own and _USUAL.issuperset(kinds):  # so nothing is a proxy, or needs converting
                return (self._eager_forward or self.spec.forward)(self, *args, **kwargs)
        tracer = fx_tracer(args, kwargs)
        if tracer is not None and _is_pygs(tracer) and _holds_convolutions(self.spec_type):
            raise TypeError(
                f"PyG's to_hetero cannot see the convolutions inside xgnn's {type(self).__name__}; "
                "use xgnn.torch.to_hetero"
            )
        # A subclass's own forward is traced as any module's is.
        if tracer is not None and is_generated(self):
            return recorded(tracer, self, args, kwargs)
        return super().__call__(*args, **kwargs)

    def _run(self, *args: object, **kwargs: object) -> Any:
        if (tracer := fx_tracer(args, kwargs)) is not None:
            # fx is already inside this module, the root or a subclass, so the graph calls a twin.
            if _is_pygs(tracer) and "edge_index" in forward_signature(self.spec_type).parameters:
                raise TypeError(
                    f"PyG's to_hetero cannot look into xgnn's {type(self).__name__}; "
                    "use xgnn.torch.to_hetero"
                )
            return recorded(tracer, self, args, kwargs, "layer")
        args, kwargs = self._adopted(args, kwargs)
        return self.spec.forward(self, *args, **kwargs)

    def _run_method(self, name: str, /, *args: object, **kwargs: object) -> Any:
        if (tracer := fx_tracer(args, kwargs)) is not None:
            return recorded(tracer, self, (name, *args), kwargs, "method")
        args, kwargs = self._adopted(args, kwargs)
        return getattr(self.spec, name)(self, *args, **kwargs)

    def _adopted(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments, with NumPy's arrays and SciPy's matrices turned into tensors."""
        if not any([_is_foreign(value) for value in (*args, *kwargs.values())]):  # noqa: C419
            return args, kwargs
        first = args[0] if args and isinstance(args[0], Tensor) else None
        like = next(self.parameters(), first)  # for its device
        return adopt(_xp, (args, kwargs), like)

    def is_untouched(self) -> bool:
        """Whether a call only runs the spec, so that an outer layer may use the parts directly."""
        return is_generated(self) and not has_hooks(self) and "forward" not in self.__dict__

    def _twin(self) -> nn.Module:
        """A module of the generated class that shares the parts, but not the hooks."""
        twin = blank(self.spec_type)
        nn.Module.__init__(twin)
        for name in (*self._part_names, "_part_names", "training", "spec"):
            setattr(twin, name, getattr(self, name))
        return twin

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if "spec" not in self.__dict__ or name in self._part_names:  # torch's tools delete some
                raise
            if name in self._option_names:
                return self.spec.option(name)
            inner = None if name.startswith("_") else self.spec.stands_for()
            if isinstance(found := getattr(inner, name, None), int | float | str | tuple):
                return found
            if name == f"{TRACED}layer":
                return self._twin()
            if name == f"{TRACED}method":
                return Method(self, "_run_method")
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        is_function = callable(value) and not isinstance(value, nn.Module | type)
        if is_function and name in self.__dict__.get("_modules", ()):  # such as an activation
            check_function(value, "torch", f"part {name!r} of {type(self).__name__}", ())
            value = module(Function(value))
        super().__setattr__(name, value)

    def extra_repr(self) -> str:
        """The options that are not defaults. torch prints the parts."""
        shown = []
        for field in dataclasses.fields(self.spec):  # type: ignore[arg-type]
            value = getattr(self.spec, field.name)
            if repr(value) != repr(field.default) and not _holds_layers(value):
                shown.append(f"{field.name}={value!r}")
        return ", ".join(shown)


def _holds_convolutions(spec_type: type[Layer]) -> bool:
    return not spec_type.is_convolution and "edge_index" in forward_signature(spec_type).parameters


def _is_pygs(tracer: object) -> bool:
    return type(tracer).__module__ == "torch_geometric.nn.fx"


def _holds_layers(option: Any) -> bool:
    return any(isinstance(x, Layer | nn.Module | Parameter) for x in optree.tree_iter(option))


def _is_foreign(value: object) -> bool:
    if value is None or isinstance(value, (Tensor, Graph, int, float, str)):
        return False
    if isinstance(value, Data):
        return _is_foreign(vars(value))
    if isinstance(value, (tuple, list)) or type(value) is dict:
        members = value.values() if isinstance(value, dict) else value
        return any([_is_foreign(member) for member in members])  # noqa: C419
    return isinstance(value, np.ndarray) or type(value).__module__.startswith("scipy")


def spec_method(spec_type: type[Layer], name: str, target: str, *first: str) -> Callable[..., Any]:
    """Makes a module's method with the signature of the spec's method `name`, without `m`.

    It calls the module's member `target` with the expressions `first`, and then its own arguments.
    It has no annotations, because fx would write them into its pickles.
    """
    function = getattr(spec_type, name)
    _, _, *rest = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in rest]
    passed = [
        f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else str(p.replace(default=p.empty))
        for p in bare
    ]
    own = inspect.Parameter(
        "self", next(iter(inspect.signature(function).parameters.values())).kind
    )
    body = f"return self.{target}({', '.join([*first, *passed])})"
    return written_out(function, inspect.Signature([own, *bare]), body)


def base_of(applies: Callable[[type[Layer]], bool]) -> Callable[[Base], Base]:
    """Registers a base class for the modules of the specs for which `applies` is true.

    Where several apply, the one that was registered last is used.
    """

    def register(base: Base) -> Base:
        _BASES.insert(0, (applies, base))
        return base

    return register


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options, and `device` and `dtype`."""
    base = next((base for applies, base in _BASES if applies(spec_type)), SpecModule)
    members = base._methods(spec_type) | {"__signature__": inspect.signature(spec_type)}
    return generated_class(spec_type, "torch", base, **members)


def blank(spec_type: type[Layer]) -> SpecModule:
    """A module with nothing in it yet. A pickle calls this, and then fills the module."""
    return object.__new__(module_class(spec_type))  # type: ignore[arg-type]


def module(spec: Layer) -> nn.Module:
    """Makes a `torch.nn.Module` from a spec, with freshly initialised weights.

    A spec describes a layer or a whole model without any framework. The classes in `xgnn.layers`
    are specs, and so are your own subclasses of `xgnn.Layer`.

    ```python
    import xgnn

    spec = xgnn.layers.GCN(16, 32, num_layers=2)
    model = xgnn.torch.module(spec)
    assert model.spec == spec
    ```

    Args:
        spec: The layer or model to build.
    """
    made = blank(type(checked_spec(spec)))
    made._build(spec)
    return made
