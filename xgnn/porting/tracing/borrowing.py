"""Lends a model to a run, and gives it back as it was.

A copy would not do: a closure or a hook in it would still use the original's weights.
"""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

# The compiled extensions that PyG uses where they are installed, and does without otherwise.
_PYG_EXTENSIONS = ("TORCH_SCATTER", "SEGMM", "GMM", "SOFTMAX", "INDEX_SORT", "SAMPLED_OP")


def _kept(values: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each attribute, and for a plain container what it holds."""
    containers = dict, list, set
    return {n: (x, copy.copy(x) if isinstance(x, containers) else None) for n, x in values.items()}


def _restore(values: dict[str, Any], kept: dict[str, tuple[Any, Any]]) -> None:
    values.clear()
    for name, (value, members) in kept.items():
        values[name] = value
        if members is not None:
            value.clear()
            value.extend(members) if isinstance(value, list) else value.update(members)


@contextlib.contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Its attributes, its hooks and torch's random state are restored; not a tensor's values."""
    with contextlib.ExitStack() as stack:
        for module in model.modules():
            stack.callback(_restore, vars(module), _kept(vars(module)))
            # A cache of PyG's would make the model ignore the edges that it is given.
            vars(module).update({n: None for n in vars(module) if n.startswith("_cached")})
            if "_compiled_call_impl" in vars(module):
                del vars(module)["_compiled_call_impl"]
        gpus = {x.device for x in model.parameters() if x.is_cuda}
        stack.enter_context(torch.random.fork_rng(gpus))
        # These choose among kernels, of which only the plainest is made of other operations.
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        switches: list[tuple[object, str]] = [
            (torch.backends.mkldnn, "enabled"),
            (torch.backends.cudnn, "enabled"),
        ]
        switches += [
            (sys.modules.get("torch_geometric.typing"), f"WITH_{x}") for x in _PYG_EXTENSIONS
        ]
        for owner, name in switches:
            if getattr(owner, name, False):
                stack.callback(setattr, owner, name, True)
                setattr(owner, name, False)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        yield


def swap(model: nn.Module, change: Callable[[Tensor], Tensor]) -> None:
    """Replaces each parameter, buffer and other tensor that a borrowed model's modules hold."""
    for module in model.modules():
        tables: list[dict[str, Any]] = [module._parameters, module._buffers, vars(module)]
        for table in tables:
            table.update({n: change(x) for n, x in table.items() if isinstance(x, Tensor)})


def call_model(model: nn.Module, args: Any, kwargs: Any) -> Any:
    """The lines of the model are those above this function."""
    return model(*args, **kwargs)
