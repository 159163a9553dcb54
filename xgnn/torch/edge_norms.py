"""Keeps padded edges out of the statistics of a norm that a user's step calls."""

import contextlib
from typing import Any

import torch
from torch import Tensor, nn

from xgnn import ops
from xgnn.core.graph import Graph
from xgnn.ops.route import Route
from xgnn.spec import spec_of
from xgnn.spec.edge_norms import Step, on_edges, real_edges, without_padding
from xgnn.torch.row_norms import (
    BATCH_NORMS,
    Masking,
    batch_axes,
    is_synced,
    norms_over_rows,
    require,
)


def _hooks(norm: nn.Module, graph: Graph, real: Tensor) -> list[Any]:
    """Hooks that give the norm only the real rows, and spread its output back over all rows."""
    is_cut = False

    def cut(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        nonlocal is_cut
        if not args:  # the rows came as a keyword
            kwargs = dict(kwargs)
            args = (kwargs.pop("input" if "input" in kwargs else "x"),)
        has_batch = any(x is not None for x in (*args[1:], *kwargs.values()))
        is_cut = not has_batch and len(args[0]) == graph.num_edges
        if not (is_cut or has_batch) and real_edges(args[0], batch_axes(args[0]))[1] is not None:
            without_padding(
                args[0], "a batch norm would count the padded edges; put them on axis 0"
            )
        return ((args[0][real],), kwargs) if is_cut else None

    def spread(_: nn.Module, args: object, out: Tensor) -> Tensor:
        if not is_cut:
            return out
        return ops.with_stand_ins(ops.scatter(out, real, 0, graph.num_edges), graph)

    return [
        norm.register_forward_pre_hook(cut, with_kwargs=True),
        norm.register_forward_hook(spread),
    ]


def _require_now(x: Tensor, flag: Tensor, message: str) -> Tensor:
    if not flag:
        raise ValueError(message)
    return x


def _across_devices(step: Step, norms: list[Any], given: dict[str, object], index: Any) -> Any:
    """Runs a step, and fails if it called a `SyncBatchNorm` while an edge was padded.

    Such a norm takes no mask. Its count of batches, if it has one, shows whether it was called.
    """
    counts = [norm.num_batches_tracked for norm in norms]
    earlier, out = [None if x is None else x.clone() for x in counts], step(**given)
    for count, old in zip(counts, earlier, strict=True):
        is_right = (index != -1).all()
        torch._assert_async(
            is_right if count is None else is_right | (count == old),
            "SyncBatchNorm in a traced message would count the padded edges; run the layer eagerly",
        )
    return out


def _on_real_edges(step: Step, norms: list[nn.Module], graph: Graph) -> Step:
    """The step, in which these norms see no padded edge. A trace cannot cut rows, so it masks."""

    def eager(**given: object) -> Any:
        with contextlib.ExitStack() as stack:
            for norm in norms:
                for handle in _hooks(norm, graph, real):
                    stack.enter_context(handle)
            return step(**given)

    def traced(**given: object) -> Any:
        native = [x for x in norms if isinstance(x, BATCH_NORMS) and spec_of(x) is None]
        if not native:
            return step(**given)
        synced = [x for x in native if is_synced(x)]
        with Masking():
            return _across_devices(step, synced, given, index)

    real: Any = ops.real_rows(graph)
    index = graph.by_target.index
    if real is None:
        return on_edges(traced, index, require)
    return on_edges(eager, index, _require_now)


def without_padded_edges(module: nn.Module, step: Step, route: Route) -> Step:
    """The step, in which no norm inside the module sees a padded edge."""
    norms = norms_over_rows(module) if route.is_padded() else []
    return _on_real_edges(step, norms, route.graph) if norms else step
