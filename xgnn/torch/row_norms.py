"""Finds torch's norms over rows, and keeps padded rows out of them in eager and traced code."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.namespace import lift
from xgnn.ops.frameworks import fx_leaf, namespace
from xgnn.ops.members import Batch, Members
from xgnn.ops.padding import may_be_padded, real_rows
from xgnn.ops.route import Route
from xgnn.spec.edge_norms import (
    Step,
    check_padding_is_known,
    is_on_edges,
    is_padding_unknown,
    on_edges,
    real_edges,
)
from xgnn.spec.modules import spec_of

BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm
# The norms that take statistics over each graph. xgnn and PyG have them under the same names.
_BY_GRAPH = {"LayerNorm", "GraphNorm", "InstanceNorm", "PairNorm"}
_BY_GRAPH |= {"GraphSizeNorm", "MeanSubtractionNorm"}


def _mixes_rows(module: nn.Module) -> bool:
    if isinstance(module, BATCH_NORMS):
        return module.training or module.running_mean is None
    cls = type(module if (spec := spec_of(module)) is None else spec)
    is_known = cls.__name__ in _BY_GRAPH and cls.__module__.startswith(("xgnn", "torch_geometric"))
    return is_known and getattr(module, "mode", "graph") == "graph"


def norms_over_rows(layer: nn.Module) -> list[nn.Module]:
    """The norms in a layer that would now take statistics over the rows that they are given."""
    return [x for x in layer.modules() if _mixes_rows(x)]


def is_synced(norm: nn.Module) -> bool:
    """Whether it is a `SyncBatchNorm` that takes its statistics over several processes."""
    if not isinstance(norm, nn.SyncBatchNorm):
        return False
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def takes_no_mask(norm: nn.Module) -> bool:
    """Whether `masked` cannot keep the padded rows out of one of `norms_over_rows`."""
    is_pygs = not isinstance(norm, BATCH_NORMS) and spec_of(norm) is None
    return is_pygs or is_synced(norm)


def batch_axes(x: Tensor) -> list[int]:
    """The axes that a batch norm takes its statistics over."""
    return [0, *range(2, x.ndim)]


def require(x: Tensor, flag: Tensor, message: str) -> Tensor:
    """Returns `x`, and raises `message` when it runs with a false flag, in a trace too."""
    if not torch.jit.is_tracing():
        torch._assert_async(flag, message)
        return x
    # TorchScript drops a check whose result is unused. The check with a result needs a CPU.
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
    if training:
        check_padding_is_known()
    axes = batch_axes(input)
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


class Masking(TorchFunctionMode):
    """Inside it, torch's batch norms take their statistics from the real edges."""

    changes_no_value = True  # of xgnn's own operators, which may keep their eager shortcuts

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.unflatten:  # `torch.compile` cannot read that method under a mode
            func = torch.unflatten
        return (_batch_norm if func is functional.batch_norm else func)(*args, **(kwargs or {}))


def masked(step: Step, index: Any) -> Step:
    """The step, in which no batch norm counts the edges that have -1 in `index`."""

    def run(**given: object) -> Any:
        with Masking():
            return step(**given)

    return on_edges(run, index, require)


def on_real_rows(part: Any, x: Array, batch: Batch) -> Array:
    """`part(x)`, in which no norm counts the rows that `batch` marks as padding."""
    # The norms come first, since finding out whether a batch is padded waits for a GPU.
    norms = norms_over_rows(part) if hasattr(part, "named_modules") else []
    if is_padding_unknown() and any([isinstance(x, BATCH_NORMS) for x in norms]):  # noqa: C419
        check_padding_is_known()
    index: Any = Members(x, batch).index if norms else None
    if index is None or not may_be_padded(namespace(x=x)[0], index):
        return cast(Array, part(x))
    unmasked = [norm for norm in norms if takes_no_mask(norm)]
    if (unmasked or hasattr(part, "running_mean")) and (real := real_rows(index)) is not None:
        return cast(Array, ops.scatter(part(x[real]), real, 0, x.shape[0]))
    if unmasked:
        problem = (
            f"in a trace, {type(unmasked[0]).__name__} would count the padded rows; run the layer "
            "eagerly, leave out the padding, or use a norm of xgnn's in place of PyG's"
        )
        x = require(cast(Any, x), (index != -1).all(), problem)
    return cast(Array, part(x) if is_on_edges() else masked(lambda: part(x), index)())


@fx_leaf
def refuse_padding(out: object, route: Route, part: Any) -> object:
    """A node of an fx graph: `out`, or an error if a norm in `part` has counted padded edges."""
    if norms_over_rows(part) and route.is_padded():
        raise ValueError(
            f"under torch.fx, {type(part).__name__} in a function of the edges would count the "
            "padded edges; put it in the message of a MessagePassing, or leave out the padding"
        )
    return out


def checked_in_fx(step: Step, route: Any) -> Step:
    """fx records each norm as a node of its own, which nothing can tell of the padding."""
    tracer = route.tracer

    def run(**given: object) -> Any:
        start, out = len(tracer.graph.nodes), step(**given)
        for node in list(tracer.graph.nodes)[start:]:
            has_batch = len(node.all_input_nodes) > 1
            if node.op != "call_module" or has_batch:
                continue
            part = tracer.root.get_submodule(node.target)
            if norms_over_rows(part) or any(isinstance(x, BATCH_NORMS) for x in part.modules()):
                out = refuse_padding(out, route, part)
        return out

    return run
