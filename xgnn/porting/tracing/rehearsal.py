"""Runs the model on the example in torch, for the results that JAX must match."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from xgnn.core.namespace import lift
from xgnn.porting.program import Path, leaves, mapped
from xgnn.porting.tracing import lines, obstacles
from xgnn.porting.tracing.borrowing import borrowed, call_model, swap
from xgnn.porting.tracing.example import Example, plain_result
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.randomness import Calm
from xgnn.porting.tracing.shadows import called_in

_SCATTERS = Tensor.scatter_reduce, Tensor.scatter_reduce_, torch.scatter_reduce


def _extremes(func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """`scatter_reduce` with xgnn's ties. In torch, excluded old values share a tie's gradient."""
    named = dict(zip(("dim", "index", "src", "reduce"), args, strict=False)) | kwargs
    if named.get("include_self", True) or named["reduce"][0] != "a" or not x.is_floating_point():
        return func(x, *args, **kwargs)
    is_set = torch.zeros_like(x, dtype=torch.bool).scatter(named["dim"], named["index"], True)
    worst = -math.inf if named["reduce"] == "amax" else math.inf
    out = x.masked_fill(is_set, worst).scatter_reduce(**named)
    return x.copy_(out) if func is Tensor.scatter_reduce_ else out


def _last_writes(x: Tensor, key: object, value: Any) -> None:
    """`x[key] = value`. In torch's, a row that a later one overwrites gets a gradient too."""
    is_rows = isinstance(key, Tensor) and key.dtype == torch.int64 and key.ndim == 1
    if is_rows and getattr(value, "shape", ()) == (len(index := cast(Tensor, key)), *x.shape[1:]):
        places = torch.arange(len(index), device=index.device)
        last = index.new_zeros(len(x)).scatter_reduce(0, index % len(x), places, "amax")
        value = torch.where(lift(last[index] == places, x.ndim), value, value.detach())
    x[key] = value  # type: ignore[index]


class Watcher(TorchFunctionMode):
    """Sees each of torch's functions that the model calls.

    Attributes:
        uses: each module that computes with tensors, with a built-in that it calls.
        differentiates: whether the model calls autograd itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.uses: dict[tuple[int, str], tuple[dict[str, Any], str]] = {}
        self.differentiates = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for frame in lines.frames():
            line = lines.line_of(frame)
            if lines.is_models(line) and line.package != "xgnn":
                for name in called_in(frame.f_code):
                    self.uses[id(frame.f_globals), name] = frame.f_globals, name
        self.differentiates |= func is torch.autograd.grad
        if func in (Tensor.register_hook, Tensor.backward):
            raise Refusal(
                f"it calls Tensor.{func.__name__}", "Use jax.grad on the converted model."
            )
        if func is Tensor.__setitem__:
            return _last_writes(*args)
        if func in _SCATTERS:
            return _extremes(func, *args, **kwargs or {})
        return func(*args, **kwargs or {})


@dataclass
class Rehearsal:
    """What a run in torch has shown.

    Attributes:
        cotangents: one for each tensor of floats in the result.
        gradients: by the name of a parameter, or the path of an input.
        buffers: their values after the call.
        read: the fields of a `Data` that the model asked for.
    """

    watcher: Watcher = field(default_factory=Watcher)
    read: set[Path] = field(default_factory=set)
    result: Any = None
    cotangents: list[Tensor] = field(default_factory=list)
    gradients: dict[str | Path, Tensor] = field(default_factory=dict)
    buffers: dict[str, Tensor] = field(default_factory=dict)


def _floats_in(result: object) -> list[Tensor]:
    return [x for x in leaves(result) if isinstance(x, Tensor) and x.is_floating_point()]


def _normal(like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randn(like.shape, generator=generator).to(like)


class _Stage:
    """A borrowed model, whose buffers are copies."""

    def __init__(self, model: nn.Module, example: Example, noise: float) -> None:
        self.model, self.example = model, example
        generator, copies = torch.Generator().manual_seed(1), dict[int, Tensor]()

        def copied(x: Tensor) -> Tensor:
            if not isinstance(x, nn.Parameter):
                return copies.setdefault(id(x), x.detach().clone())
            if not noise or not x.is_floating_point():
                return x
            moved = x.detach() * (1 + noise * _normal(x, generator))
            return copies.setdefault(id(x), nn.Parameter(moved, x.requires_grad))

        swap(model, copied)
        self.buffers = {name: x.clone() for name, x in model.named_buffers()}

    def call(self, found: Rehearsal) -> tuple[Any, dict[Path, Tensor]]:
        """The result, and the inputs that it has gradients for."""
        values, sources = dict(self.example.values), {}
        for path, x in values.items():
            if isinstance(x, Tensor) and x.is_floating_point():
                sources[path] = x = x.detach().requires_grad_()
            values[path] = x.clone() if isinstance(x, Tensor) else x
        with Calm(), found.watcher:  # type: ignore[no-untyped-call]
            result = call_model(self.model, *self.example.call(values, found.read))
        return plain_result(result), sources

    def check_repeats(self, first: Any) -> None:
        before = obstacles.attributes_of(self.model)
        for name, x in self.model.named_buffers():
            x.data = self.buffers.get(name, x).detach().clone()
        again = self.call(Rehearsal())[0]
        obstacles.check_repeats(self.model, before, _floats_in(first), _floats_in(again))


def _gradients(
    outputs: list[Tensor], cotangents: list[Tensor], sources: Mapping[Any, Tensor]
) -> dict[str | Path, Tensor]:
    terms = [(x * y).sum() for x, y in zip(outputs, cotangents, strict=True) if x.requires_grad]
    found = tuple(map(torch.zeros_like, sources.values()))
    if terms and sources:
        found = torch.autograd.grad(terms, list(sources.values()), materialize_grads=True)
    return dict(zip(sources, found, strict=True))


def rehearse(model: nn.Module, example: Example, noise: float = 0) -> Rehearsal:
    """Runs the model in torch. `noise` moves each parameter by that share, to gauge rounding."""
    found, generator = Rehearsal(), torch.Generator().manual_seed(0)
    with borrowed(model), obstacles.keeping_parameters(model):
        stage = _Stage(model, example, noise)
        parameters = {name: x for name, x in model.named_parameters() if x.requires_grad}
        with obstacles.drawing_only_in_torch():
            result, inputs = stage.call(found)
        obstacles.check_derivatives(outputs := _floats_in(result))
        found.cotangents = [_normal(x, generator) for x in outputs]
        found.gradients = _gradients(outputs, found.cotangents, parameters | inputs)
        found.result = mapped(lambda x: x.detach().clone() if isinstance(x, Tensor) else x, result)
        found.buffers = {name: x.detach().clone() for name, x in model.named_buffers()}
        stage.check_repeats(found.result)
    return found
