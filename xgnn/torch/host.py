"""Turns a spec into a `torch.nn.Module`, which is itself the `m` of the spec's `forward`."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from xgnn import layers
from xgnn.core.frameworks import find_proxy, torch_namespace
from xgnn.core.graph import Graph
from xgnn.core.record import Data
from xgnn.spec import Buffer, Layer, Parameter, Random
from xgnn.spec.buffers import all_fit, dtype_for, may_overflow, overflow
from xgnn.spec.hosting import (
    adopt,
    build_parts,
    class_members,
    forward_signature,
    fresh_arrays,
    frozen_option,
)
from xgnn.spec.layer import checked_spec, option_names
from xgnn.spec.modules import is_generated, reset
from xgnn.spec.widths import stored_width, unknown_shapes, unresolved
from xgnn.torch_bridge.internals import has_hooks, is_recording, symbolic_tracer

_xp = torch_namespace()


class Draws:
    """The `Sampler`: torch's global generator, default dtype and default device."""

    def uniform(self, shape: tuple[int, ...]) -> Tensor:
        return torch.rand(shape)

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape)

    def full(self, shape: tuple[int, ...], value: float) -> Tensor:
        return torch.full(shape, float(value))


class LiveRandom:
    def uniform(self, like: Tensor) -> Tensor:
        return torch.rand_like(like, dtype=torch.float32)


def _filled(buffer: Buffer) -> Tensor:
    name = dtype_for(buffer.value, buffer.dtype)
    dtype = torch.get_default_dtype() if name is None else getattr(torch, name)
    return torch.tensor(buffer.value, dtype=dtype).expand(buffer.shape).clone()


def _make(path: tuple[str, ...], part: Any) -> Any:
    if isinstance(part, Parameter):
        unknown = -1 in part.shape
        return nn.UninitializedParameter() if unknown else nn.Parameter(part.sample(Draws()))
    if isinstance(part, Buffer):
        return nn.Buffer(_filled(part))
    if isinstance(part, Random):
        return LiveRandom()
    return module(part) if isinstance(part, Layer) else part


class SpecModule(nn.Module):
    """Its parts are its attributes, and so are the spec's options where no part has their name."""

    spec_type: ClassVar[type[Layer]]
    _option_names: ClassVar[tuple[str, ...]]
    runs_a_spec: ClassVar[bool] = True
    spec: Layer

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (steps := [name for name in _PYG_STEPS if name in vars(cls)]) and _takes_edges(cls):
            warnings.warn(
                f"{cls.__name__}.{steps[0]} is never called by xgnn's {cls.spec_type.__name__}. "
                "For steps of your own, subclass xgnn.layers.MessagePassing",
                stacklevel=2,
            )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._build(self.spec_type(*args, **kwargs))

    def _build(self, spec: Layer) -> None:
        super().__init__()
        for name, part in build_parts(spec, "torch.nn", _make).items():
            if hasattr(self, name):
                raise ValueError(
                    f"part {name!r} of {type(spec).__name__} has a name that torch uses"
                )
            if isinstance(part, list | dict):
                part = nn.ModuleList(part) if isinstance(part, list) else nn.ModuleDict(part)
            setattr(self, name, part)
        self._part_names = tuple(spec.all_parts())
        self.spec = spec

    def reset_parameters(self) -> None:
        """Draws every parameter afresh and resets the buffers, those of nested layers too."""
        self._reset_own()
        for child in self.children():
            reset(child)

    def _reset_own(self) -> None:
        for name, value in fresh_arrays(self.spec, Draws(), _filled):
            getattr(self, name).detach().copy_(value)

    def store_buffer(self, name: str, value: Tensor) -> None:
        buffer = getattr(self, name)
        value = value.detach() if isinstance(value, Tensor) else torch.as_tensor(value)
        held = _xp.dtype_name(buffer)
        if may_overflow(name, _xp.dtype_name(value), held):
            fits = all_fit(_xp, value, held)
            if not _xp.can_read(fits):
                torch._assert_async(fits, overflow(name, held))
            elif not fits:
                raise ValueError(overflow(name, held))
        buffer.copy_(value)

    def resolve_width(self, width: int) -> None:
        """The parameters take their shapes in place, since an optimizer may hold them already."""
        if is_recording():
            raise unresolved(self.spec, "tracing or transforming it")
        waiting, self.spec = unknown_shapes(self.spec), self.spec.with_width(width)
        with torch.inference_mode(False):
            for name in waiting:
                getattr(self, name).materialize(self.spec.all_parts()[name].shape)
            self._reset_own()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        waits = any(map(is_lazy, self.parameters(recurse=False)))  # those cannot be detached
        super()._save_to_state_dict(destination, prefix, keep_vars or waits)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any, **named: Any) -> None:
        if any(map(is_lazy, self.parameters(recurse=False))):
            known = {k: v for k, v in state_dict.items() if not is_lazy(v)}
            if (width := stored_width(self.spec, known, prefix)) is not None:
                self.resolve_width(width)
            elif len(known) < len(state_dict):
                return  # from a model that has not run either
        # As in torch's own norms, since states from before it counted batches lack the counter.
        if (counter := self._buffers.get(_COUNTER)) is not None:
            state_dict.setdefault(prefix + _COUNTER, counter)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    # fx cannot trace through a spec, whose checks branch and which reads `training`. So it records
    # one call of the module, before any hook runs; the hooks run when the traced model does.
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tracer = _fx_tracer(args, kwargs)
        if tracer is not None and _is_pygs(tracer) and _takes_edges(type(self)):
            raise TypeError(
                f"PyG's to_hetero would not take xgnn's {type(self).__name__} for a convolution; "
                "use HeteroConv, or xgnn.torch.to_hetero on a spec"
            )
        # A subclass's own forward is traced as any module's is.
        if tracer is not None and is_generated(self):
            return tracer.create_proxy("call_module", tracer.path_of_module(self), args, kwargs)
        return super().__call__(*args, **kwargs)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        if (tracer := _fx_tracer(args, kwargs)) is not None:
            # fx is already inside this module, the root or a subclass, so the graph calls a twin.
            path = f"{tracer.path_of_module(self)}.{_TWIN}".lstrip(".")
            return tracer.create_proxy("call_module", path, args, kwargs)
        if any([_is_foreign(value) for value in (*args, *kwargs.values())]):  # noqa: C419
            first = args[0] if args and isinstance(args[0], Tensor) else None
            like = next(self.parameters(), first)  # for its device
            args = adopt(_xp, args, like)
            kwargs = {name: adopt(_xp, value, like) for name, value in kwargs.items()}
        return self.spec.forward(self, *args, **kwargs)

    def is_untouched(self) -> bool:
        """Whether calling it only runs its spec, so that its owner may use its parts directly."""
        return is_generated(self) and not has_hooks(self) and "forward" not in self.__dict__

    def _twin(self) -> nn.Module:
        """A module of the generated class that shares the parts, but not the hooks."""
        twin = _blank(self.spec_type)
        nn.Module.__init__(twin)
        for name in (*self._part_names, "_part_names", "training", "spec"):
            setattr(twin, name, getattr(self, name))
        return twin

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if "spec" in self.__dict__ and name in self._option_names:
                return getattr(self.spec, name)
            if name == _TWIN:
                return self._twin()
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        if "spec" in self.__dict__ and name not in self._part_names and name in self._option_names:
            raise frozen_option(self.spec, name)
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is not module_class(self.spec_type):  # a user's subclass has a name
            return super().__reduce_ex__(protocol)
        return _blank, (self.spec_type,), self.__getstate__()  # type: ignore[no-untyped-call]

    def extra_repr(self) -> str:
        """The options that are not defaults. torch prints the parts."""
        shown = []
        for field in dataclasses.fields(self.spec):  # type: ignore[arg-type]
            value = getattr(self.spec, field.name)
            if repr(value) != repr(field.default) and not _holds_layers(value):
                shown.append(f"{field.name}={value!r}")
        return ", ".join(shown)


_TWIN = "traced_layer"
_COUNTER = "num_batches_tracked"
_PYG_STEPS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update")


def _takes_edges(cls: type[SpecModule]) -> bool:
    spec_type = getattr(cls, "spec_type", None)
    return spec_type is not None and "edge_index" in forward_signature(spec_type).parameters


def _is_pygs(tracer: Any) -> bool:
    return type(tracer).__module__ == "torch_geometric.nn.fx"


def _fx_tracer(args: Any, kwargs: Any) -> Any:
    """A call may have no proxy among its arguments: fx leaves buffers as they are."""
    proxy = find_proxy((*args, *kwargs.values()))
    return symbolic_tracer() if proxy is None else proxy.tracer


def _holds_layers(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(_holds_layers, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Layer | nn.Module | Parameter)


def _is_foreign(value: Any) -> bool:
    if value is None or isinstance(value, (Tensor, Graph, int, float, str)):
        return False
    if isinstance(value, Data):
        return _is_foreign(vars(value))
    if isinstance(value, (tuple, list)) or type(value) is dict:
        members = value.values() if isinstance(value, dict) else value
        return any([_is_foreign(member) for member in members])  # noqa: C419
    return type(value).__module__.startswith(("numpy", "scipy"))


def _forward_method(spec_type: type[Layer]) -> Callable[..., Any]:
    """`_run` under the spec's own argument names.

    fx and `torch.export` read those from the code object, and `torch.compile` counts recompilations
    by it, so a wrapper will not do. The function is written out, as `dataclasses` does.
    """
    signature = forward_signature(spec_type)
    bare, passed, scope = [], [], {"__name__": __name__}
    for parameter in signature.parameters.values():
        name, kind = parameter.name, parameter.kind
        default = parameter.default if parameter.default is parameter.empty else None
        bare.append(inspect.Parameter(name, kind, default=default))
        stars = {kind.VAR_POSITIONAL: "*", kind.VAR_KEYWORD: "**", kind.KEYWORD_ONLY: f"{name}="}
        passed.append(stars.get(kind, "") + name)
    source = (
        f"def forward{inspect.Signature(bare)}: return {passed[0]}._run({', '.join(passed[1:])})"
    )
    exec(compile(source, f"<{spec_type.__qualname__}.forward>", "exec"), scope)
    forward: Any = scope["forward"]
    for attribute in ("__defaults__", "__kwdefaults__", "__doc__"):
        setattr(forward, attribute, getattr(inspect.unwrap(spec_type.forward), attribute))
    return forward  # type: ignore[no-any-return]


_classes: dict[type[Layer], type[SpecModule]] = {}


def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options."""
    if spec_type in _classes:
        return _classes[spec_type]
    members = {
        **class_members(spec_type, "xgnn.torch"),
        "spec_type": spec_type,
        "_option_names": tuple(option_names(spec_type)),
        "forward": _forward_method(spec_type),
        "__signature__": inspect.signature(spec_type),
    }
    return _classes.setdefault(spec_type, type(spec_type.__name__, (SpecModule,), members))


def _blank(spec_type: type[Layer]) -> SpecModule:
    cls = module_class(spec_type)
    return cls.__new__(cls)


def module(spec: Layer) -> nn.Module:
    """A freshly initialised `torch.nn.Module` for any spec, a whole model too."""
    made = _blank(type(checked_spec(spec)))
    made._build(spec)
    return made


def to_hetero(module: Any, metadata: Any, aggr: str = "sum") -> nn.Module:
    """A new module for `xgnn.layers.to_hetero` of a generated module or a spec."""
    return _module(layers.to_hetero(module, metadata, aggr))


_module = module  # PyG's name for the argument above hides it
