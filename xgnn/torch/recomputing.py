"""Runs a module again in the backward pass, in place of storing what it computes on the way."""

import contextlib
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils.checkpoint import checkpoint

from xgnn.torch_bridge.internals import is_exporting, is_recording


class _KeptBuffers:
    """Restores the buffers after a repeated run, so that a norm counts each batch once."""

    def __init__(self, part: nn.Module) -> None:
        self._buffers = [
            x for layer in part.modules() if layer.training for x in layer.buffers(False)
        ]

    def __enter__(self) -> None:
        self._values = [x.clone() for x in self._buffers]

    def __exit__(self, *_: object) -> None:
        for buffer, value in zip(self._buffers, self._values, strict=True):
            buffer.data.copy_(value)


def _will_fill_a_cache(layer: nn.Module) -> bool:
    """Whether it is a layer of PyG's with `cached=True` that has not run yet."""
    caches = [x for name, x in vars(layer).items() if name.startswith("_cached_")]
    return bool(caches and getattr(layer, "cached", False)) and all(x is None for x in caches)


def recomputed(run: Callable[[nn.Module, Tensor], Tensor], part: nn.Module, x: Tensor) -> Tensor:
    """`run(part, x)`, whose intermediate values the backward pass computes again.

    An export, `jit.trace` and `torch.func` cannot recompute, and only call it. torch restores the
    random state and the autocast setting of the device of `x`.
    """
    out: Tensor
    if not torch.is_grad_enabled():
        out = run(part, x)
    elif torch.compiler.is_compiling() and not is_exporting():
        out = checkpoint(run, part, x, use_reentrant=False)
    elif is_recording() or any(map(is_lazy, part.parameters())):
        out = run(part, x)  # a first call draws weights too, so a second would drop other values
    elif any(map(_will_fill_a_cache, part.modules())):
        out = run(part, x)  # a second call would skip the steps whose results are then cached
    else:
        contexts = contextlib.nullcontext(), _KeptBuffers(part)
        out = checkpoint(run, part, x, use_reentrant=False, context_fn=lambda: contexts)
    return out
