"""Refuses what a run in torch shows and no trace can: a state in Python, or a backward pass."""

import contextlib
import inspect
import pickle
import random
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from xgnn.porting.tracing.lines import Line, Refusal


def check_derivatives(outputs: list[Tensor]) -> None:
    """Refuses a function with a `backward` of its own, since a trace sees only its `forward`."""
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


def attributes_of(model: nn.Module) -> dict[str, object]:
    return {
        f"{path}.{name}".lstrip("."): value
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, int | float | str) and value == value
    }


@contextlib.contextmanager
def keeping_parameters(model: nn.Module) -> Iterator[None]:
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


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


@contextlib.contextmanager
def drawing_only_in_torch() -> Iterator[None]:
    before = _random_state()
    yield
    if _random_state() != before:
        raise Refusal(
            "it draws random numbers from Python's or NumPy's generator",
            "Draw them with torch; or, if only training does, convert it after eval().",
            [],
        )


def _is_like(a: Tensor, b: Tensor) -> bool:
    """Whether two results are equal, apart from the order of sums, which threads may change."""
    scale = float(a.detach().nan_to_num(0, 0, 0).abs().max()) if a.numel() else 0
    tolerance = scale * torch.finfo(a.dtype).eps ** 0.5
    return a.shape == b.shape and torch.allclose(a, b, 0, tolerance, True)


def check_repeats(
    model: nn.Module, before: Mapping[str, object], first: Sequence[Tensor], again: Sequence[Tensor]
) -> None:
    """Refuses a model whose second call changed an attribute, or gave another output."""
    changed = [f" ({n} changes)" for n, x in attributes_of(model).items() if before.get(n) != x]
    if changed or not all(map(_is_like, first, again)):
        raise Refusal(
            f"it keeps a state between calls that is no buffer{''.join(changed[:1])}",
            "Keep that with register_buffer, or pass it in and return it.",
            [],
        )
