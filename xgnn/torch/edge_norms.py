"""Keeps padded edges out of the statistics of a batch norm that a user's step calls."""

import contextlib
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xgnn import ops
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift
from xgnn.ops.route import Route
from xgnn.spec import spec_of
from xgnn.spec.edge_norms import Step, on_edges, real_edges, without_padding


def training_norms(layer: nn.Module) -> list[nn.Module]:
    """Those that take statistics, as one without running ones does in evaluation too."""
    kinds = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm
    norms = [x for x in layer.modules() if isinstance(x, kinds)]
    return [x for x in norms if x.training or x.running_mean is None]


def _axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.ndim)]


def _hooks(norm: nn.Module, graph: Graph, real: Tensor) -> list[Any]:
    """They give the norm the real rows, and put its output back among the padded ones."""
    is_cut = False

    def cut(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        nonlocal is_cut
        has_batch = any(x is not None for x in (*args[1:], *kwargs.values()))
        is_cut = not has_batch and len(args[0]) == graph.num_edges
        if not (is_cut or has_batch) and real_edges(args[0], _axes(args[0]))[1] is not None:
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


def _require(x: Tensor, flag: Tensor, message: str) -> Tensor:
    if not torch.jit.is_tracing():
        torch._assert_async(flag, message)
        return x
    # TorchScript drops a check that has no result in use, and this one runs only on a CPU.
    check = torch.ops.aten._functional_assert_async.msg
    token: Tensor = check(flag.cpu(), message, torch.ones(()))
    return x * token.to(x.dtype)


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`functional.batch_norm`, with the statistics of the real edges."""
    axes = _axes(input)
    input, is_real = real_edges(input, axes) if training else (input, None)
    if is_real is None:
        options = weight, bias, training, momentum, eps
        return functional.batch_norm(input, running_mean, running_var, *options)
    x = torch.where(is_real, ops.widen(input), 0)
    count = is_real.expand_as(x[:, :1]).sum()
    mean = x.sum(axes, keepdim=True) / count.clamp(min=1)
    squares = torch.where(is_real, x - mean, 0).square().sum(axes, keepdim=True)
    for running, new in ((running_mean, mean), (running_var, squares / (count - 1))):
        if running is not None:
            moved = running + momentum * (new.detach().flatten() - running)
            running.copy_(torch.where(count > 1, moved, running))
    out: Tensor = (x - mean) * torch.rsqrt(squares / count.clamp(min=1) + eps)
    out = out if weight is None else out * lift(weight, x.ndim - 1)
    return (out if bias is None else out + lift(bias, x.ndim - 1)).to(input.dtype)


class _Masking(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.unflatten:  # `torch.compile` cannot read that method under a mode
            func = torch.unflatten
        return (_batch_norm if func is functional.batch_norm else func)(*args, **(kwargs or {}))


def _across_devices(step: Step, norms: list[Any], given: dict[str, object], index: Any) -> Any:
    """These norms take no mask. One that counts its batches shows whether the step called it."""
    counts = [norm.num_batches_tracked for norm in norms]
    earlier, out = [None if x is None else x.clone() for x in counts], step(**given)
    for count, old in zip(counts, earlier, strict=True):
        is_right = (index != -1).all()
        torch._assert_async(
            is_right if count is None else is_right | (count == old),
            "SyncBatchNorm in a traced message would count the padded edges; run the layer eagerly",
        )
    return out


def on_real_rows(step: Step, norms: list[nn.Module], graph: Graph) -> Step:
    """The step, in which these norms see no padded edge. A trace cannot cut rows, so it masks."""

    def eager(**given: object) -> Any:
        with contextlib.ExitStack() as stack:
            for norm in norms:
                for handle in _hooks(norm, graph, real):
                    stack.enter_context(handle)
            return step(**given)

    def traced(**given: object) -> Any:
        native = [x for x in norms if spec_of(x) is None]
        if not native:
            return step(**given)
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        synced = [x for x in native if is_distributed and isinstance(x, nn.SyncBatchNorm)]
        with _Masking():
            return _across_devices(step, synced, given, index)

    real: Any = ops.real_rows(graph)
    index = graph.by_target.index
    if real is None:
        return on_edges(traced, index, _require)
    return on_edges(eager, index, _require_now)


def without_padded_edges(module: nn.Module, step: Step, route: Route) -> Step:
    """`on_real_rows` for the norms that are training inside a module, if an edge is padded."""
    norms = training_norms(module) if route.is_padded() else []
    return on_real_rows(step, norms, route.graph) if norms else step
