"""Runs the model on the example in torch, for what JAX must match and what must be refused."""

import contextlib
import inspect
import math
import pickle
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from xgnn.porting.program import Path, leaves, mapped
from xgnn.porting.tracing import lines
from xgnn.porting.tracing.borrowing import borrowed, call_model, swap
from xgnn.porting.tracing.example import Example, plain_result
from xgnn.porting.tracing.lines import Line, Refusal
from xgnn.porting.tracing.randomness import Calm
from xgnn.porting.tracing.shadows import called_in

_SCATTERS = Tensor.scatter_reduce, Tensor.scatter_reduce_, torch.scatter_reduce


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _extremes(func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """A maximum without the old values. In torch's, they get a share of a tie's gradient."""
    named = dict(zip(("dim", "index", "src", "reduce"), args, strict=False)) | kwargs
    if named.get("include_self", True) or named["reduce"][0] != "a" or not x.is_floating_point():
        return func(x, *args, **kwargs)
    is_set = torch.zeros_like(x, dtype=torch.bool).scatter(named["dim"], named["index"], True)
    worst = -math.inf if named["reduce"] == "amax" else math.inf
    out = x.masked_fill(is_set, worst).scatter_reduce(**named)
    return x.copy_(out) if func is Tensor.scatter_reduce_ else out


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


def floats_in(result: object) -> list[Tensor]:
    return [x for x in leaves(result) if isinstance(x, Tensor) and x.is_floating_point()]


def _check_derivatives(outputs: list[Tensor]) -> None:
    """A trace sees only the `forward` of a function that has a `backward` of its own."""
    waiting, seen = [x.grad_fn for x in outputs], set()
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        cls = getattr(node, "_forward_cls", None)
        if cls is not None and not cls.__module__.startswith("xgnn."):
            code = inspect.unwrap(cls.backward).__code__
            raise Refusal(
                f"{cls.__name__} has a backward pass of its own",
                "Write it with torch's operations and detach(), such as x + (y - x).detach(); "
                "remove backward hooks, and give checkpoint use_reentrant=False, or PyG's"
                " DeepGCNLayer ckpt_grad=False.",
                [Line(code.co_filename, code.co_firstlineno, "backward", cls.__module__)],
            )


def _attributes(model: nn.Module) -> dict[str, object]:
    return {
        f"{path}.{name}".lstrip("."): value
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, int | float | str) and value == value
    }


@contextlib.contextmanager
def _keeping_parameters(model: nn.Module) -> Iterator[None]:
    kept = {name: (x, x.detach().clone()) for name, x in model.named_parameters()}
    try:
        yield
    finally:
        changed = [n for n, (x, old) in kept.items() if not torch.allclose(x, old, 0, 0, True)]
        for name in changed:
            kept[name][0].data = kept[name][1]
    if changed:
        raise Refusal(
            f"it changes the parameter {changed[0]} when it is called",
            "Make that change in the training loop, or make it a buffer.",
            [],
        )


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
        before = _attributes(self.model)
        for name, x in self.model.named_buffers():
            x.data = self.buffers.get(name, x).detach().clone()
        again = self.call(Rehearsal())[0]
        changed = [
            f" ({n} changes)" for n, x in _attributes(self.model).items() if before.get(n) != x
        ]
        pairs = zip(floats_in(first), floats_in(again), strict=False)
        if changed or not all(a.shape == b.shape and is_like(a, b) for a, b in pairs):
            raise Refusal(
                f"it keeps a state between calls that is no buffer{''.join(changed[:1])}",
                "Keep that with register_buffer, or pass it in and return it.",
                [],
            )


def is_like(a: Tensor, b: Tensor) -> bool:
    """But for the order of a sum, which threads may change."""
    scale = float(a.detach().nan_to_num(0, 0, 0).abs().max()) if a.numel() else 0
    return torch.allclose(a, b, 0, scale * torch.finfo(a.dtype).eps ** 0.5, True)


def rehearse(model: nn.Module, example: Example, noise: float = 0) -> Rehearsal:
    """With `noise`, the parameters move by that share, which shows how much rounding matters."""
    found, state, generator = Rehearsal(), _random_state(), torch.Generator().manual_seed(0)
    with borrowed(model), _keeping_parameters(model):
        stage = _Stage(model, example, noise)
        parameters = {n: x for n, x in model.named_parameters() if x.requires_grad}
        result, sources = stage.call(found)
        if _random_state() != state:
            raise Refusal(
                "it draws random numbers from Python's or NumPy's generator",
                "Draw them with torch; or, if only training does, convert it after eval().",
                [],
            )
        found.cotangents = [_normal(x, generator) for x in floats_in(result)]
        pairs = [
            p for p in zip(floats_in(result), found.cotangents, strict=True) if p[0].requires_grad
        ]
        _check_derivatives([x for x, _ in pairs])
        wanted: dict[str | Path, Tensor] = {**parameters, **sources}  # type: ignore[dict-item]
        gradients = tuple(map(torch.zeros_like, wanted.values()))
        if pairs and wanted:
            outputs, cotangents = zip(*pairs, strict=True)
            gradients = torch.autograd.grad(
                outputs, list(wanted.values()), cotangents, materialize_grads=True
            )
        found.gradients = dict(zip(wanted, gradients, strict=True))
        found.result = mapped(lambda x: x.detach().clone() if isinstance(x, Tensor) else x, result)
        found.buffers = {name: x.detach().clone() for name, x in model.named_buffers()}
        stage.check_repeats(found.result)
    return found
