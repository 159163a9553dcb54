"""Tells a user how each message of a layer runs."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xgnn.messages.report import plan_lines

_NOTHING = "No message is recorded: each layer goes straight to a kernel, or passes no messages."


def _in_torch(layer: Any, inputs: Sequence[object], options: Mapping[str, object]) -> None:
    """It runs on copies of the buffers, and puts the random state back."""
    torch = sys.modules["torch"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        for module in layer.modules() if isinstance(layer, torch.nn.Module) else ():
            for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
                if not torch.nn.parameter.is_lazy(buffer):
                    stack.callback(setattr, module, name, buffer)
                    setattr(module, name, buffer.clone())
        layer(*inputs, **options)


def _in_jax(layer: Any, inputs: Sequence[object], options: Mapping[str, object]) -> None:
    """It traces a copy, and computes nothing."""
    import jax

    from xgnn.xla_ffi.lowering import fusion_context

    def traced() -> None:
        jax.tree.map(lambda leaf: leaf, layer)(*inputs, **options)

    with fusion_context(object()):  # so that no function inside is found in a cache
        jax.eval_shape(traced)


def _has_tensor(value: object) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_has_tensor, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, sys.modules["torch"].Tensor | sys.modules["torch"].nn.Module)


def plan(layer: Callable[..., object], *inputs: object, **options: object) -> None:
    """Prints how each message of `layer(*inputs, **options)` runs, and what kept it from fusing.

    The layer may be a whole model, or any function: for Linen, pass `module.apply` and then the
    variables. It is called once, and keeps its state. In JAX the plan is the one under `jax.jit`.
    """
    if not callable(layer):
        raise TypeError(f"layer has type {type(layer).__name__}; expected a module or a function")
    is_torch = sys.modules.get("torch") is not None and _has_tensor((layer, inputs, options))
    token = plan_lines.set(lines := list[str]())
    try:
        (_in_torch if is_torch or "jax" not in sys.modules else _in_jax)(layer, inputs, options)
    finally:
        plan_lines.reset(token)
    print("\n".join(lines) or _NOTHING)
