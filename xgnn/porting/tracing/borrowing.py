"""Lends a model to a run, and gives it back as it was.

A copy would not do: a closure or a hook in it would still use the original's weights.
"""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

# The compiled extensions that PyG uses where they are installed, and does without otherwise.
_PYG_EXTENSIONS = ("TORCH_SCATTER", "SEGMM", "GMM", "SOFTMAX", "INDEX_SORT", "SAMPLED_OP")
_PYG_CACHES = ("_cached_edge_index", "_cached_adj_t", "_cached_x", "_cached_h")


def _contents(container: Any, found: dict[int, tuple[Any, Any]]) -> dict[int, tuple[Any, Any]]:
    """Each plain container in it, at any depth, with what it holds now."""
    if isinstance(container, dict | list | set | tuple) and id(container) not in found:
        members = list(container.items() if isinstance(container, dict) else container)
        found[id(container)] = container, members
        for member in container.values() if isinstance(container, dict) else members:
            _contents(member, found)
    return found


def _restore(contents: Iterable[tuple[Any, Any]]) -> None:
    for container, members in contents:
        if isinstance(container, list):
            container[:] = members
        elif not isinstance(container, tuple):
            container.clear()
            container.update(dict(members) if isinstance(container, dict) else members)


@contextlib.contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Restores the model's attributes and hooks, and the random state, but no tensor's values."""
    with contextlib.ExitStack() as stack:
        stack.callback(_restore, _contents([vars(x) for x in model.modules()], {}).values())
        for module in model.modules():
            if getattr(module, "cached", False):  # it would ignore the edges that it is given
                vars(module).update({name: None for name in _PYG_CACHES if name in vars(module)})
            if "_compiled_call_impl" in vars(module):
                del vars(module)["_compiled_call_impl"]
        gpus = {x.device for x in model.parameters() if x.is_cuda}
        stack.enter_context(torch.random.fork_rng(gpus))
        # These choose among kernels, of which only the plainest is made of other operations.
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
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
    """Calls the model. On a stack, the frames inside this function are the model's."""
    return model(*args, **kwargs)
