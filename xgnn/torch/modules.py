"""Turns a spec into a `torch.nn.Module`, which is itself the `m` of the spec's `forward`."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import optree
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.record import Data
from xgnn.ops.frameworks import find_proxy, torch_namespace
from xgnn.spec import Buffer, Layer, Parameter, Random
from xgnn.spec.arrays import adopt
from xgnn.spec.buffers import COUNTER, check_storable, dtype_for
from xgnn.spec.hosting import (
    MutableModule,
    Path,
    build_parts,
    forward_signature,
    fresh_arrays,
    generated_class,
)
from xgnn.spec.layer import checked_spec
from xgnn.spec.modules import is_generated
from xgnn.spec.signatures import written_out
from xgnn.spec.widths import stored_width, unresolved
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


class Stream:
    """A module's `Random` part, which draws from torch's global generator."""

    def uniform(self, like: Tensor) -> Tensor:
        return torch.rand_like(like, dtype=torch.float32)


def _filled(buffer: Buffer) -> Tensor:
    name = dtype_for(buffer.value, buffer.dtype)
    dtype = torch.get_default_dtype() if name is None else getattr(torch, name)
    return torch.tensor(buffer.value, dtype=dtype).expand(buffer.shape).clone()


def reset(module: Any) -> None:
    """Resets a module as it says, or else its children."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    else:
        for child in module.children():
            reset(child)


def _make(path: Path, part: object) -> object:
    if isinstance(part, Parameter):
        if -1 in part.shape:
            return nn.UninitializedParameter()
        return nn.Parameter(cast(Tensor, part.sample(Draws())))
    if isinstance(part, Buffer):
        return nn.Buffer(_filled(part))
    if isinstance(part, Random):
        return Stream()
    return module(part) if isinstance(part, Layer) else part


class SpecModule(MutableModule, nn.Module):
    """Its parts are its attributes, and so are the spec's options where no part has their name."""

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if (steps := [name for name in _PYG_STEPS if name in vars(cls)]) and _takes_edges(cls):
            warnings.warn(
                f"{cls.__name__}.{steps[0]} is never called by xgnn's {cls.spec_type.__name__}. "
                "For steps of your own, subclass xgnn.layers.MessagePassing",
                stacklevel=2,
            )

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._build(self.spec_type(*args, **kwargs))

    def _build(self, spec: Layer) -> None:
        super().__init__()
        for name, part in build_parts(spec, "torch", _make, dir(self)).items():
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

    def store_buffer(self, name: str, value: Array) -> None:
        buffer = getattr(self, name)
        new = value.detach() if isinstance(value, Tensor) else torch.as_tensor(value)
        check_storable(_xp, name, new, _xp.dtype_name(buffer), torch._assert_async)
        buffer.copy_(new)

    def resolve_width(self, width: int) -> None:
        """The parameters take their shapes in place, since an optimizer may hold them already."""
        if is_recording():
            raise unresolved(self.spec, "tracing or transforming it")
        self.spec = self.spec.with_width(width)
        with torch.inference_mode(False):
            for name, part in self.spec.all_parts().items():
                if isinstance(part, Parameter) and is_lazy(getattr(self, name)):
                    getattr(self, name).materialize(part.shape)
            self._reset_own()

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
        # As in torch's own norms, since states from before it counted batches lack the counter.
        if (counter := self._buffers.get(COUNTER)) is not None:
            state_dict.setdefault(prefix + COUNTER, counter)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    # fx cannot trace through a spec, whose checks branch and which reads `training`. So it records
    # one call of the module, before any hook runs; the hooks run when the traced model does.
    def __call__(self, *args: object, **kwargs: object) -> Any:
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

    def _run(self, *args: object, **kwargs: object) -> Any:
        if (tracer := _fx_tracer(args, kwargs)) is not None:
            # fx is already inside this module, the root or a subclass, so the graph calls a twin.
            path = f"{tracer.path_of_module(self)}.{_TWIN}".lstrip(".")
            return tracer.create_proxy("call_module", path, args, kwargs)
        if any([_is_foreign(value) for value in (*args, *kwargs.values())]):  # noqa: C419
            first = args[0] if args and isinstance(args[0], Tensor) else None
            like = next(self.parameters(), first)  # for its device
            args, kwargs = adopt(_xp, (args, kwargs), like)
        return self.spec.forward(self, *args, **kwargs)

    def is_untouched(self) -> bool:
        """Whether calling it only runs its spec, so that its owner may use its parts directly."""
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
            if "spec" in self.__dict__ and name in self._option_names:
                return getattr(self.spec, name)
            if name == _TWIN:
                return self._twin()
            raise

    def extra_repr(self) -> str:
        """The options that are not defaults. torch prints the parts."""
        shown = []
        for field in dataclasses.fields(self.spec):  # type: ignore[arg-type]
            value = getattr(self.spec, field.name)
            if repr(value) != repr(field.default) and not _holds_layers(value):
                shown.append(f"{field.name}={value!r}")
        return ", ".join(shown)


_TWIN = "traced_layer"
_PYG_STEPS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update")


def _takes_edges(cls: type[SpecModule]) -> bool:
    spec_type = getattr(cls, "spec_type", None)
    return spec_type is not None and "edge_index" in forward_signature(spec_type).parameters


def _is_pygs(tracer: object) -> bool:
    return type(tracer).__module__ == "torch_geometric.nn.fx"


def _fx_tracer(args: tuple[object, ...], kwargs: Mapping[str, object]) -> Any:
    """A call may have no proxy among its arguments: fx leaves buffers as they are."""
    proxy = find_proxy((*args, *kwargs.values()))
    return symbolic_tracer() if proxy is None else proxy.tracer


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


def _forward_method(spec_type: type[Layer]) -> Callable[..., Any]:
    """`_run` under the spec's own argument names. fx would write annotations into its pickles."""
    bare = [p.replace(annotation=p.empty) for p in forward_signature(spec_type).parameters.values()]
    own, *passed = (
        f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else str(p.replace(default=p.empty))
        for p in bare
    )
    body = f"return {own}._run({', '.join(passed)})"
    return written_out(spec_type.forward, inspect.Signature(bare), body)


@functools.cache
def module_class(spec_type: type[Layer]) -> type[SpecModule]:
    """The module class whose constructor takes the spec's options."""
    forward, signature = _forward_method(spec_type), inspect.signature(spec_type)
    return generated_class(spec_type, "torch", SpecModule, forward=forward, __signature__=signature)


def blank(spec_type: type[Layer]) -> SpecModule:
    """A module with nothing in it yet. A pickle calls this, and then fills the module."""
    return object.__new__(module_class(spec_type))  # type: ignore[arg-type]


def module(spec: Layer) -> nn.Module:
    """A freshly initialised `torch.nn.Module` for any spec, a whole model too."""
    made = blank(type(checked_spec(spec)))
    made._build(spec)
    return made
