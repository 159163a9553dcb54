"""Writes the operations that make tensors, or move their values, as the few that have rules."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from xgnn.porting.tracing.internals import check
from xgnn.porting.tracing.recorder import Recorder, lowerings_of

aten = torch.ops.aten
_NO_END = 2**62  # torch gives the largest int64 for a slice that has none


def is_one(size: Any) -> bool:
    return statically_known_true(size == 1)


def _same(rec: Recorder, out: Tensor, x: Tensor, **_: object) -> Tensor:
    return x


def _detach(rec: Recorder, out: Tensor, x: Tensor) -> Any:
    return rec.emit("stop_gradient", out, x=x) if rec.detaches and x.is_floating_point() else x


def _as(op: str) -> Callable[..., Any]:
    """Lowers an operation that the sizes of its result describe completely."""
    return lambda rec, out, x, **_: rec.emit(op, out, x=x)


def _view(rec: Recorder, _: None, x: Tensor, size: Sequence[Any]) -> Any:
    """After a write, torch replays views on tensors whose strides may not allow them."""
    try:
        out = rec.sizes_of(aten.view.default, x, size)
    except (RuntimeError, ValueError):
        out = rec.sizes_of(aten.view.default, rec.empty(x.shape, x), size)
    return rec.emit("view", out, x=x)


def _filled(default: float) -> Callable[..., Any]:
    def lower(rec: Recorder, out: Tensor, **args: Any) -> Any:
        value = next((args[name] for name in ("fill_value", "value", "s") if name in args), default)
        if isinstance(value, Tensor):
            return value.to(out.dtype).expand(out.shape)
        return rec.emit("full", out, fill_value=value)

    return lower


def _arange(rec: Recorder, out: Tensor, end: Any, start: Any = 0, step: Any = 1) -> Any:
    return rec.emit("arange", out, start=start, step=step)


def _copy(rec: Recorder, out: Tensor, x: Tensor, src: Tensor) -> Tensor:
    return src.to(x.dtype).expand(x.shape)


def _permute(rec: Recorder, out: Tensor, x: Tensor, dims: Sequence[int]) -> Any:
    order = [dim % x.ndim for dim in dims]
    if inner := rec.producer(x, "permute"):
        x, order = rec.first_tensors[inner.args["x"]], [inner.args["dims"][dim] for dim in order]
    return x if order == sorted(order) else rec.emit("permute", out, x=x, dims=order)


def _transpose(rec: Recorder, out: Tensor, x: Tensor, dim0: int = 0, dim1: int = -1) -> Any:
    order = list(range(x.ndim))
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return _permute(rec, out, x, order)


def _cat(rec: Recorder, out: Tensor, tensors: Sequence[Tensor], dim: int) -> Any:
    parts = [x for x in tensors if x.ndim == out.ndim]  # torch passes over one of shape [0]
    return parts[0] if len(parts) == 1 else rec.emit("cat", out, tensors=parts, dim=dim % out.ndim)


def _span(rec: Recorder, size: Any, start: Any, end: Any, step: int) -> tuple[Any, Any]:
    """A slice's start and length. A bound that is in range in the example must stay so.

    Only a number at the end, as in `x[:10]`, may always lie past it.
    """
    holds = rec.symbols.in_example
    if end is None or statically_known_true(end >= _NO_END):
        end = size
    start, end = [n + size if n < 0 else n for n in (0 if start is None else start, end)]
    if type(end) is int and not (holds(end - start) == 1 and holds(end <= size)):
        end = torch.sym_min(end, size)
    start, end = [0 if n < 0 else size if n > size else n for n in (start, end)]
    length = end - start if end >= start else 0
    return start, length if step == 1 else (length + step - 1) // step


def _part(rec: Recorder, x: Tensor, dim: int, start: Any, length: Any, step: int = 1) -> Any:
    shape, strides = list(x.shape), list(x.stride())
    is_whole = statically_known_true(length == shape[dim])
    shape[dim], strides[dim] = length, strides[dim] * step
    out = rec.empty(shape, x, strides=strides)
    if is_whole:
        return rec.bind(out, rec.ref(x))
    return rec.emit("slice", out, x=x, dim=dim % x.ndim, start=start, step=step)


def _slice(rec: Recorder, _: None, x: Tensor, dim: int, start: Any, end: Any, step: Any) -> Any:
    return _part(rec, x, dim, *_span(rec, x.shape[dim], start, end, int(step)), int(step))


def _row(x: Tensor, dim: int, index: Any) -> Any:
    index = index if index >= 0 else index + x.shape[dim]
    check((index >= 0) & (index < x.shape[dim]))
    return index


def _select(rec: Recorder, _: None, x: Tensor, dim: int, index: Any) -> Any:
    shape, strides = (
        [n for i, n in enumerate(own) if i != dim % x.ndim] for own in (x.shape, x.stride())
    )
    row = _part(rec, x, dim, _row(x, dim, index), 1)
    return rec.emit("view", rec.empty(shape, x, strides=strides), x=row)


def _written(rec: Recorder, x: Tensor, src: Tensor, dim: int, start: Any, step: int = 1) -> Any:
    out = rec.empty(x.shape, x, strides=x.stride())
    if statically_known_true(src.shape[dim] == x.shape[dim]):
        return rec.emit("_to_copy", out, x=src)
    return rec.emit("slice_scatter", out, x=x, src=src, dim=dim % x.ndim, start=start, step=step)


def _slice_scatter(
    rec: Recorder, _: None, x: Tensor, src: Tensor, dim: int, start: Any, end: Any, step: Any
) -> Any:
    start, length = _span(rec, x.shape[dim], start, end, int(step))
    check(length == src.shape[dim])
    return _written(rec, x, src, dim, start, int(step))


def _select_scatter(rec: Recorder, _: None, x: Tensor, src: Tensor, dim: int, index: Any) -> Any:
    return _written(rec, x, src.unsqueeze(dim), dim, _row(x, dim, index))


def _split(rec: Recorder, out: Sequence[Tensor], x: Tensor, dim: int, **_: object) -> list[Any]:
    lengths = [part.shape[dim] for part in out]
    starts = itertools.accumulate(lengths, initial=0)
    return [_part(rec, x, dim, *span) for span in zip(starts, lengths, strict=False)]


def _unbind(rec: Recorder, out: Sequence[Tensor], x: Tensor, dim: int) -> list[Any]:
    return [_select(rec, None, x, dim, index) for index in range(len(out))]


def _repeat(rec: Recorder, out: Tensor, x: Tensor, repeats: Sequence[Any]) -> Tensor:
    sizes = [1] * (len(repeats) - x.ndim) + list(x.shape)
    pairs = list(zip(repeats, sizes, strict=True))
    if all(is_one(times) or is_one(size) for times, size in pairs):
        return x.expand(out.shape)
    spread = x.reshape([n for size in sizes for n in (1, size)])
    return spread.expand([n for pair in pairs for n in pair]).reshape(out.shape)


def _pad(rec: Recorder, out: Tensor, x: Tensor, pad: Sequence[Any], value: Any) -> Tensor:
    for place in range(len(pad) // 2):
        dim, parts = x.ndim - 1 - place, []
        before, after = pad[2 * place], pad[2 * place + 1]
        for count in (before, after):
            shape = [torch.sym_max(count, 0) if i == dim else n for i, n in enumerate(x.shape)]
            parts.append(x.new_full(shape, value))
        x = aten.slice(x, dim, -before if before < 0 else None, after if after < 0 else None)
        x = torch.cat([parts[0], x, parts[1]], dim)
    return x


def _diagonal_places(x: Tensor, offset: int, length: Any) -> Tensor:
    """The positions of a diagonal in the last two axes of `x`, once those are flattened."""
    places = torch.arange(length, device=x.device)
    return (places + max(-offset, 0)) * x.shape[-1] + places + max(offset, 0)


def _diagonal(rec: Recorder, out: Tensor, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    x = x.movedim((dim1, dim2), (-2, -1))
    return x.flatten(-2).index_select(-1, _diagonal_places(x, offset, out.shape[-1]))


def _diagonal_scatter(
    rec: Recorder, out: Tensor, x: Tensor, src: Tensor, offset: int, dim1: int, dim2: int
) -> Tensor:
    x = x.movedim((dim1, dim2), (-2, -1))
    flat = x.flatten(-2).index_copy(-1, _diagonal_places(x, offset, src.shape[-1]), src)
    return flat.reshape(x.shape).movedim((-2, -1), (dim1, dim2))


def _diag_embed(rec: Recorder, out: Tensor, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return _diagonal_scatter(rec, out, torch.zeros_like(out), x, offset, dim1, dim2)


def _eye(rec: Recorder, out: Tensor, **_: object) -> Tensor:
    rows, columns = (torch.arange(n, device=out.device) for n in out.shape)
    return rows[:, None] == columns


def _roll(rec: Recorder, out: Tensor, x: Tensor, shifts: Sequence[Any], dims: Sequence[int]) -> Any:
    if not dims:
        return _roll(rec, out, x.flatten(), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        x = x.index_select(
            dim, (torch.arange(x.shape[dim], device=x.device) - shift) % x.shape[dim]
        )
    return x


_TABLE: dict[str, Callable[..., Any]] = {
    "alias clone lift_fresh lift_fresh_copy": _same,
    "detach": _detach,
    "_reshape_alias squeeze unsqueeze": _as("view"),
    "expand": _as("expand"),
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided": _filled(0),
    "zeros zeros_like new_zeros zero full full_like new_full fill scalar_tensor": _filled(0),
    "ones ones_like new_ones": _filled(1),
    "arange": _arange,
    "eye": _eye,
    "copy": _copy,
    "permute": _permute,
    "t transpose": _transpose,
    "cat": _cat,
    "split split_with_sizes unsafe_split unsafe_split_with_sizes": _split,
    "unbind": _unbind,
    "repeat": _repeat,
    "constant_pad_nd": _pad,
    "diagonal": _diagonal,
    "diagonal_scatter": _diagonal_scatter,
    "diag_embed": _diag_embed,
    "roll": _roll,
}
# torch's own sizes for a slice would be new unknowns, where a bound is read from values.
_SIZED_HERE: dict[str, Callable[..., Any]] = {
    "view.default view_copy.default _unsafe_view": _view,
    "slice": _slice,
    "select": _select,
    "slice_scatter": _slice_scatter,
    "select_scatter": _select_scatter,
}
LOWERINGS = lowerings_of(_TABLE) | lowerings_of(_SIZED_HERE, finds_sizes=True)
