"""Tells a user how each message of a layer runs."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xgnn.messages.report import plan_lines

_NOTHING = (
    "No message is recorded. Most built-in layers go straight to a kernel, and need no plan.\n"
    "A layer of PyG's has a plan only after xgnn.torch.accelerate(model)."
)


def _in_torch(layer: Any, inputs: Sequence[object], options: Mapping[str, object]) -> None:
    """Calls the layer on copies of its buffers, and then restores the random state."""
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
    """Traces a copy of the layer, and computes nothing."""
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
    """Prints how each message of a layer or a model runs, and what kept a step from fusing.

    It calls `layer(*inputs, **options)` once, and leaves the layer's state as it was. In JAX it
    shows the plan that applies under `jax.jit`. Each line of the plan starts with one of these
    words:

    | Word | The steps on that line run |
    |---|---|
    | hoisted | On the nodes, not on the edges |
    | matched | In the kernel of `ops.spmm` or `ops.aggregate` |
    | fused | In one kernel, from the gather to the reduction |
    | blocked | As matrix products over one block of edges at a time |
    | stored | As in PyG, with a row in memory for each edge |

    ```python
    import torch
    import xgnn

    x, edge_index = torch.randn(1000, 64), torch.randint(1000, (2, 16000))
    xgnn.plan(xgnn.torch.EdgeConv(xgnn.torch.MLP([128, 64, 64], norm=None)), x, edge_index)
    ```

    Args:
        layer: A layer, a whole model or any function. For Linen, pass `module.apply`, with the
            variables as the first input.
        *inputs: The arguments of the call.
        **options: The keywords of the call.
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
