"""Keeps padded edges out of the statistics of a batch norm that a user's step calls."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from xgnn import ops
from xgnn.core.graph import Graph
from xgnn.spec import spec_of

Step = Callable[..., Any]


def training_norms(layer: nn.Module) -> list[nn.Module]:
    kinds = nn.BatchNorm1d, nn.SyncBatchNorm
    return [x for x in layer.modules() if isinstance(x, kinds) and x.training]


def _hooks(norm: nn.Module, graph: Graph, real: Tensor) -> list[Any]:
    """They give the norm the real rows, and put its output back among the padded ones."""
    is_cut = False

    def cut(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        nonlocal is_cut
        has_batch = any(x is not None for x in (*args[1:], *kwargs.values()))
        is_cut = not has_batch and len(args[0]) == graph.num_edges
        return ((args[0][real],), kwargs) if is_cut else None

    def spread(_: nn.Module, args: object, out: Tensor) -> Tensor:
        if not is_cut:
            return out
        return ops.with_stand_ins(ops.scatter(out, real, 0, graph.num_edges), graph)

    return [
        norm.register_forward_pre_hook(cut, with_kwargs=True),
        norm.register_forward_hook(spread),
    ]


def on_real_rows(step: Step, norms: list[nn.Module], graph: Graph) -> Step:
    """The step, in which these norms see no padded edge. A trace cannot cut rows, so it checks."""

    def eager(**given: object) -> Any:
        with contextlib.ExitStack() as stack:
            for norm in norms:
                for handle in _hooks(norm, graph, real):
                    stack.enter_context(handle)
            return step(**given)

    def traced(**given: object) -> Any:
        native: list[Any] = [x for x in norms if spec_of(x) is None]
        counts = [x.num_batches_tracked for x in native if x.num_batches_tracked is not None]
        earlier, out = [count.clone() for count in counts], step(**given)
        for count, old in zip(counts, earlier, strict=True):
            torch._assert_async(
                (count == old) | (ops.targets(graph) != -1).all(),
                "a torch batch norm in a traced message would count the padded edges; use "
                "xgnn.torch.BatchNorm, with batch=ops.where(index < 0, -1, 0)",
            )
        return out

    real: Any = ops.real_rows(graph)
    return traced if real is None else eager
