"""Writes the operations that are formulas of others, with the derivatives that torch gives them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from xgnn.porting.tracing.internals import decomposition_table
from xgnn.porting.tracing.recorder import Lowering, Recorder, lowerings_of
from xgnn.torch_bridge.internals import clamp_keeps_ties

aten = torch.ops.aten
Dims = Sequence[int] | None

# torch's own decompositions of these have the operation's derivative too. Those of others, such
# as softplus, may give NaN for it.
_DECOMPOSED = """
    addr addcmul addcdiv stack masked_fill tril triu linspace glu lerp
    logit sgn frac deg2rad rad2deg isposinf isneginf count_nonzero linalg_cross trace isin
    native_layer_norm native_batch_norm _native_batch_norm_legit_functional _native_batch_norm_legit
    _native_batch_norm_legit_no_training mse_loss l1_loss smooth_l1_loss huber_loss nll_loss_forward
    binary_cross_entropy_with_logits _weight_norm_interface threshold hardshrink softshrink
    sigmoid_backward tanh_backward silu_backward softplus_backward threshold_backward gelu_backward
    leaky_relu_backward elu_backward select_backward slice_backward
    _softmax_backward_data _log_softmax_backward_data native_layer_norm_backward
"""


def _matmul(rec: Recorder, out: Tensor, x: Tensor, mat2: Tensor, **_: object) -> Any:
    return rec.emit("matmul", out, x=x, other=mat2)


def _dot(rec: Recorder, out: Tensor, x: Tensor, **other: Tensor) -> Tensor:
    (vector,) = other.values()
    return (x * vector).sum(-1)


def _addmm(rec: Recorder, out: Tensor, x: Tensor, beta: Any, alpha: Any, **factors: Tensor) -> Any:
    product = torch.matmul(*factors.values())
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (x if beta == 1 else x * beta)


def _extreme(name: str) -> Callable[..., Any]:
    """Lowers `max` or `min`. Along a `dim`, the first of equal values gets all the gradient."""

    def lower(rec: Recorder, out: Any, x: Tensor, dim: int | None = None, **more: Any) -> Any:
        if "other" in more:
            return getattr(torch, f"{name}imum")(x, more["other"])
        if dim is None or not x.ndim:
            found = getattr(x, f"a{name}")()
            return found if dim is None else (found, torch.zeros_like(out[1]))
        arg = getattr(x, f"arg{name}")(dim, keepdim=True)
        places = torch.arange(x.shape[dim], device=x.device)
        wins = places.reshape(-1, *[1] * (x.ndim - 1 - dim % x.ndim)) == arg
        return torch.where(wins, x, 0).sum(dim, more["keepdim"]), arg.reshape(out[1].shape)

    return lower


def _clamp(rec: Recorder, out: Tensor, x: Tensor, min: Any = None, max: Any = None) -> Any:
    """A newer torch gives a value at a limit no gradient, or half if the limit is a tensor."""
    if clamp_keeps_ties() or not out.is_floating_point():
        return rec.emit("clamp", out, x=x, min=min, max=max)
    if isinstance(min, Tensor) or isinstance(max, Tensor):
        x = x if min is None else torch.maximum(x, min)
        return x if max is None else torch.minimum(x, max)
    limits = {"low": -math.inf if min is None else min, "high": math.inf if max is None else max}
    return rec.emit("hardtanh", out, x=x, **limits)


def _without_nan(name: str) -> Callable[..., Tensor]:
    def lower(rec: Recorder, out: Tensor, x: Tensor, other: Tensor) -> Tensor:
        found = torch.clamp(x, **{name: other})  # whose ties go as those of fmax and fmin do
        return torch.where(x.isnan(), other, torch.where(other.isnan(), x, found))

    return lower


def _arg(name: str) -> Callable[..., Any]:
    def lower(rec: Recorder, out: Tensor, x: Tensor, dim: int | None, keepdim: bool) -> Any:
        if dim is not None and x.ndim:
            return rec.emit(name, out, x=x, dim=dim, keepdim=keepdim)
        found = rec.emit(name, rec.empty([], out), x=x.flatten(), dim=0, keepdim=False)
        return found.reshape(out.shape)

    return lower


def _sort(rec: Recorder, out: Any, x: Tensor, dim: int, descending: bool, **_: object) -> Any:
    if not x.ndim:
        return x, torch.zeros_like(out[1])
    order = rec.empty(x.shape, out[1])
    rec.emit("argsort", order, x=x, dim=dim % x.ndim, descending=descending)
    return x.gather(dim, order), order


def _topk(rec: Recorder, out: Any, x: Tensor, k: Any, dim: int, largest: bool, **_: object) -> Any:
    order = _sort(rec, out, x, dim, largest)[1].narrow(dim, 0, k)
    return x.gather(dim, order), order


def _searchsorted(rec: Recorder, out: Tensor, x: Any, right: bool, **more: Any) -> Any:
    boundaries = more["boundaries" if "boundaries" in more else "sorted_sequence"]
    if boundaries.ndim != 1 or more.get("sorter") is not None:
        raise NotImplementedError("searchsorted with a sorter, or among several sequences")
    x = x if isinstance(x, Tensor) else torch.full((), x, device=out.device)
    right = right or more.get("side") == "right"
    return rec.emit("searchsorted", out, boundaries=boundaries, x=x, right=right)


def _offsets(rec: Recorder, out: Tensor, x: Tensor, size: Any, out_int32: bool) -> Tensor:
    return torch.searchsorted(x, torch.arange(size + 1, device=x.device))


def _root(x: Tensor, power: float = 2) -> Tensor:
    """The root of this degree, with gradient 0 at 0."""
    return torch.where(x == 0, 0, torch.where(x == 0, 1, x) ** (1 / power))


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _moments(x: Tensor, dim: Dims, correction: Any, keepdim: bool) -> tuple[Tensor, Tensor]:
    x, dims = _wide(x), list(dim or range(x.ndim))
    count = math.prod([x.shape[d] for d in dims]) - (1 if correction is None else correction)
    squares = (x - x.mean(dims, True)).square().sum(dims, keepdim)
    return squares / torch.sym_max(count, 0), x.mean(dims, keepdim)


def _spread(root: bool) -> Callable[..., Any]:
    def lower(rec: Recorder, out: Any, x: Tensor, dim: Dims, correction: Any, keepdim: bool) -> Any:
        variance, mean = _moments(x, dim, correction, keepdim)
        return _root(variance) if root else variance, mean

    return lower


def _norm(rec: Recorder, out: Tensor, x: Tensor, ord: Any, dim: Dims, keepdim: bool) -> Tensor:
    x, dims, ord = _wide(x), list(dim or range(x.ndim)), 2 if ord is None else ord
    if ord in (math.inf, -math.inf):
        return (torch.amax if ord > 0 else torch.amin)(x.abs(), dims, keepdim)
    if ord in (0, 1):
        return (x.abs() if ord else x != 0).sum(dims, keepdim)
    powers = x * x if ord == 2 else _root(x.abs(), 1 / ord)
    return _root(powers.sum(dims, keepdim), ord)


def _cdist(rec: Recorder, out: Tensor, x1: Tensor, x2: Tensor, p: float = 2, **_: object) -> Tensor:
    return _norm(rec, out, x1.unsqueeze(-2) - x2.unsqueeze(-3), p, [-1], False)


def _group_norm(
    rec: Recorder, out: Any, x: Tensor, weight: Any, bias: Any, group: int, eps: float, **_: object
) -> Any:
    groups = _wide(x).reshape(x.shape[0], group, x.shape[1] // group, *x.shape[2:])
    variance, mean = _moments(groups, range(2, groups.ndim), 0, True)
    found = ((groups - mean) * (scale := (variance + eps).rsqrt())).reshape(x.shape)
    shape = [-1, *[1] * (x.ndim - 2)]
    found = found if weight is None else found * weight.reshape(shape)
    found = found if bias is None else found + bias.reshape(shape)
    return found, mean.reshape(out[1].shape), scale.reshape(out[2].shape)


def _log_sigmoid(rec: Recorder, out: Any, x: Tensor) -> Any:
    return -torch.nn.functional.softplus(-x, 1, 50), torch.zeros_like(out[1])


def _convolution(
    rec: Recorder, out: Tensor, x: Tensor, bias: Any, transposed: bool, **window: Any
) -> Tensor:
    if transposed:
        raise NotImplementedError("a transposed convolution")
    lengths = {n: list(window[n]) * (x.ndim - 2) for n in ("stride", "padding", "dilation")}
    options = {name: values[: x.ndim - 2] for name, values in lengths.items()}
    found: Tensor = rec.empty(out.shape, out)
    rec.emit("convolution", found, x=x, weight=window["weight"], groups=window["groups"], **options)
    return found if bias is None else found + bias.reshape(-1, *[1] * (x.ndim - 2))


def _max_pool(rec: Recorder, out: Any, x: Tensor, kernel_size: Any, **window: Any) -> Any:
    """Each window becomes an axis. The places that torch also returns are left out."""
    for dim in (-1, -2):  # so that the first of equal values by rows wins
        size, stride, padding, gap = (
            (list(values or kernel_size) * 2)[dim]
            for values in (kernel_size, window["stride"], window["padding"], window["dilation"])
        )
        starts = torch.arange(out[0].shape[dim], device=x.device) * stride - padding
        places = starts[:, None] + torch.arange(size, device=x.device) * gap
        rows = x.movedim(dim, -1)[..., places.clamp(0, x.shape[dim] - 1)]
        rows = torch.where((places >= 0) & (places < x.shape[dim]), rows, -math.inf)
        x = rows.max(-1).values.movedim(-1, dim)
    return [x]


def _decomposed(op: Any) -> Lowering:
    def lower(rec: Recorder, out: Any, **_: object) -> Any:
        args, kwargs = rec.call
        return decomposition_table[op](*args, **kwargs)

    return Lowering(lower)


_TABLE: dict[str, Callable[..., Any]] = {
    "mm bmm": _matmul,
    "dot vdot mv": _dot,
    "addmm addmv baddbmm": _addmm,
    "max": _extreme("max"),
    "min": _extreme("min"),
    "clamp clamp_min clamp_max": _clamp,
    "fmax": _without_nan("min"),
    "fmin": _without_nan("max"),
    "argmax": _arg("argmax"),
    "argmin": _arg("argmin"),
    "sort": _sort,
    "topk": _topk,
    "searchsorted bucketize": _searchsorted,
    "_convert_indices_from_coo_to_csr": _offsets,
    "var.correction var_mean.correction": _spread(False),
    "std.correction std_mean.correction": _spread(True),
    "linalg_vector_norm": _norm,
    "norm": lambda rec, out, x, p, dim=None, keepdim=False: _norm(rec, out, x, p, dim, keepdim),
    "_cdist_forward _euclidean_dist": _cdist,
    "native_group_norm": _group_norm,
    "log_sigmoid_forward": _log_sigmoid,
    "convolution": _convolution,
    "max_pool2d_with_indices": _max_pool,
}
LOWERINGS = lowerings_of(_TABLE)
LOWERINGS |= {
    f"{name}.{overload}": _decomposed(op)
    for name in _DECOMPOSED.split()
    for overload in getattr(aten, name).overloads()
    if (op := getattr(getattr(aten, name), overload)) in decomposition_table
}
