"""Writes every way to index as a gather of rows, or a reduction of rows by an index."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from xgnn.core.namespace import lift
from xgnn.core.primitives.spoiled import BAD_INDEX
from xgnn.porting.tracing.internals import check
from xgnn.porting.tracing.recorder import Lowering, Recorder
from xgnn.porting.tracing.shaping import is_one

_REDUCTIONS = {"sum": "sum", "add": "sum", "prod": "mul", "multiply": "mul", "mean": "mean"}
_REDUCTIONS |= {"amax": "max", "amin": "min"}


def gather(rec: Recorder, x: Tensor, index: Tensor) -> Tensor:
    out: Tensor = rec.empty([index.shape[0], *x.shape[1:]], x)
    rec.emit("gather", out, x=x, index=index)
    return out


def reduce(rec: Recorder, x: Tensor, index: Tensor, size: Any, how: str) -> Tensor:
    check(x.shape[0] == index.shape[0])
    out: Tensor = rec.empty([size, *x.shape[1:]], x)
    rec.emit("reduce", out, x=x, index=index, how=how)
    return out


def _is_zero(rec: Recorder, x: Tensor) -> bool:
    ref = rec.ref(x)
    while step := rec.builder.producer(ref, "view", "expand", "permute", "stop_gradient"):
        ref = step.args["x"]
    return bool((step := rec.builder.producer(ref, "full")) and step.args["fill_value"] == 0)


def _places(x: Tensor, count: Any) -> Tensor:
    return torch.arange(count, device=x.device)


def _scattered(
    rec: Recorder, x: Tensor, index: Tensor, src: Tensor, how: str | None, include_self: bool = True
) -> Tensor:
    """`x`, with the rows of `src` reduced into it; or, with no reduction, the last that is sent."""
    size, src = x.shape[0], src.to(x.dtype)
    if how is None:
        last = reduce(rec, _places(x, index.shape[0]) + 1, index, size, "max")
        return torch.where(lift(last > 0, x.ndim), gather(rec, src, last - 1), x)
    if how == "sum" and include_self:
        total = reduce(rec, src, index, size, how)
        return total if _is_zero(rec, x) else x + total
    if include_self:
        src, index = torch.cat([x, src]), torch.cat([_places(x, size), index])
    counts = lift(reduce(rec, torch.ones_like(index), index, size, "sum"), x.ndim)
    if how == "mean" and not x.is_floating_point():
        found = reduce(rec, src, index, size, "sum") // counts.clamp(min=1)
    else:
        found = reduce(rec, src, index, size, how)
    is_whole = include_self or (how != "mul" and _is_zero(rec, x))
    return found if is_whole else torch.where(counts > 0, found, x)


def _line(rec: Recorder, index: Tensor, dim: int) -> Tensor | None:
    """The index of one axis that this one repeats along all other axes, if it does."""
    size, dim = index.shape[dim], dim % index.ndim - index.ndim
    while step := rec.producer(index, "expand"):
        index = rec.first_tensors[step.args["x"]]
    if index.ndim < -dim or not statically_known_true(index.shape[dim] == size):
        return None
    others = [n for axis, n in enumerate(index.shape, -index.ndim) if axis != dim]
    return index.reshape(size) if all(map(is_one, others)) else None


def _cut(rec: Recorder, x: Tensor, like: Tensor, but: int | None = None) -> Tensor:
    """`x`, cut to the sizes of a smaller index.

    Sizes that are equal in the example must stay so.
    """
    for axis, (own, wanted) in enumerate(zip(x.shape, like.shape, strict=True)):
        if axis != but and rec.symbols.in_example(own == wanted):
            check(own == wanted)
        elif axis != but:
            x = x.narrow(axis, 0, wanted)
    return x


def _flat_index(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """Where each entry points in `x`, once that is flat with `dim` first."""
    index, shape = index.movedim(dim, 0), x.movedim(dim, 0).shape
    flat = torch.where(index < 0, BAD_INDEX, index)
    for axis in range(1, index.ndim):
        places = _places(x, index.shape[axis]).reshape(-1, *[1] * (index.ndim - 1 - axis))
        flat = flat * shape[axis] + places
    return flat.flatten()


def _index_select(rec: Recorder, out: Tensor, x: Tensor, dim: int, index: Tensor) -> Tensor:
    rows = gather(rec, torch.atleast_1d(x).movedim(dim, 0), index.flatten())
    return rows.movedim(0, dim).reshape(out.shape)


def _gather(rec: Recorder, out: Tensor, x: Tensor, dim: int, index: Tensor, **_: object) -> Tensor:
    x, index = torch.atleast_1d(x, index)
    if (line := _line(rec, index, dim)) is not None:
        return _index_select(rec, out, _cut(rec, x, index, dim % x.ndim), dim, line)
    found = gather(rec, x.movedim(dim, 0).flatten(), _flat_index(x, dim, index))
    return found.reshape(index.movedim(dim, 0).shape).movedim(0, dim).reshape(out.shape)


def _embedding(
    rec: Recorder, out: Tensor, weight: Tensor, indices: Tensor, padding_idx: int, **more: bool
) -> Tensor:
    if more["scale_grad_by_freq"]:
        raise NotImplementedError("an embedding with scale_grad_by_freq")
    rows = gather(rec, weight, flat := indices.flatten())
    if padding_idx >= 0:
        constant = rec.emit("stop_gradient", rec.empty(rows.shape, rows), x=rows)
        rows = torch.where(lift(flat == padding_idx, rows.ndim), constant, rows)
    return rows.reshape(out.shape)


def _embedding_gradient(
    rec: Recorder, out: Tensor, grad_output: Tensor, indices: Tensor, padding_idx: int, **_: object
) -> Tensor:
    index = torch.where(indices == padding_idx, -1, indices).flatten()
    return reduce(
        rec, grad_output.reshape(index.shape[0], out.shape[1]), index, out.shape[0], "sum"
    )


def _scatter(default: str | None) -> Callable[..., Tensor]:
    def lower(
        rec: Recorder, out: Tensor, x: Tensor, dim: int, index: Tensor, **more: Any
    ) -> Tensor:
        x, index = torch.atleast_1d(x, index)
        src = more["src"] if "src" in more else x.new_full(index.shape, more["value"])
        src, dim = _cut(rec, torch.atleast_1d(src), index), dim % x.ndim
        how = _REDUCTIONS.get(more.get("reduce", ""), default), more.get("include_self", True)
        line, rows, sent = _line(rec, index, dim), x.movedim(dim, 0), src.movedim(dim, 0)
        if line is not None and _cut(rec, x, index, dim) is x:
            rows = _scattered(rec, rows, line, sent, *how)
        else:
            flat = _scattered(rec, rows.flatten(), _flat_index(x, dim, index), sent.flatten(), *how)
            rows = flat.reshape(rows.shape)
        return rows.movedim(0, dim).reshape(out.shape)

    return lower


def _by_rows(default: str | None) -> Callable[..., Tensor]:
    def lower(
        rec: Recorder, out: Tensor, x: Tensor, dim: int, index: Tensor, **more: Any
    ) -> Tensor:
        rows, index = torch.atleast_1d(x).movedim(dim, 0), index.flatten()
        if "value" in more:
            sent = torch.fill(rows.new_empty(index.shape[0], *rows.shape[1:]), more["value"])
            index = _wrapped(rec, index, rows.shape[0])
        else:
            sent = torch.atleast_1d(more["source"]).movedim(dim, 0)
        sent = sent if more.get("alpha", 1) == 1 else sent * more["alpha"]
        how = _REDUCTIONS.get(more.get("reduce", ""), default), more.get("include_self", True)
        return _scattered(rec, rows, index, sent, *how).movedim(0, dim).reshape(out.shape)

    return lower


def _wrapped(rec: Recorder, index: Tensor, size: Any) -> Tensor:
    """A negative index counts from the end."""
    out: Tensor = rec.emit("wrap", rec.empty(index.shape, index), x=index, size=size)
    return out


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


class _Key:
    """NumPy's indexing by tensors, as one index of the rows of a tensor with those axes merged."""

    def __init__(self, rec: Recorder, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        self.dims: list[int] = []
        parts, dim = [], 0
        for index in indices:
            count = index.ndim if index is not None and _is_mask(index) else 1
            sizes = x.shape[dim : dim + count]
            if index is not None and _is_mask(index):
                for own, wanted in zip(index.shape, sizes, strict=True):
                    check(own == wanted)
                parts.append((index.flatten().nonzero().flatten(), math.prod(sizes)))
            elif index is not None:
                parts.append((_wrapped(rec, index, sizes[0]), sizes[0]))
            self.dims += range(dim, dim + count) if index is not None else ()
            dim += count
        flat = parts[0][0]
        for index, size in parts[1:]:
            flat = torch.where((index < 0) | (index >= size), BAD_INDEX, flat * size + index)
        self.shape, self.index = flat.shape, flat.flatten()
        self.moved = x.movedim(self.dims, list(range(len(self.dims))))
        self.rows = self.moved.flatten(0, len(self.dims) - 1)
        # The index's axes stand where the indexed ones did, unless others lay between those.
        start = self.dims[0] if self.dims[-1] - self.dims[0] < len(self.dims) else 0
        self.front, self.own = list(range(flat.ndim)), list(range(start, start + flat.ndim))


def _index(rec: Recorder, _: None, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    key = _Key(rec, x, indices)
    rows = gather(rec, key.rows, key.index).reshape([*key.shape, *key.rows.shape[1:]])
    found = rows.movedim(key.front, key.own)
    return rec.bind(rec.empty(found.shape, found), rec.ref(found))


def _index_put(
    rec: Recorder, _: None, x: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool
) -> Tensor:
    masks = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(masks) == 1 and _is_mask(masks[0][1]) and all(map(is_one, values.shape)):
        ((dim, mask),), value = masks, values.reshape(()).to(x.dtype)
        mask = mask.bool().reshape([*mask.shape, *[1] * (x.ndim - dim - mask.ndim)])
        return torch.where(mask, x + value if accumulate else value, x)
    key = _Key(rec, x, indices)
    shape = list(key.rows.shape[1:])
    shape[(start := key.own[0] if key.own else 0) : start] = key.shape
    values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :]).expand(shape)
    sent = values.movedim(key.own, key.front).reshape([key.index.shape[0], *key.rows.shape[1:]])
    rows = _scattered(rec, key.rows, key.index, sent, "sum" if accumulate else None)
    found = rows.reshape(key.moved.shape).movedim(list(range(len(key.dims))), key.dims)
    return rec.bind(rec.empty(x.shape, x), rec.ref(found))


def _masked_select(rec: Recorder, _: None, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return _index(rec, None, x.flatten(), [mask.flatten()])


def _masked_scatter(rec: Recorder, out: Tensor, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    flags = mask.expand(x.shape).flatten()
    rows = gather(rec, source.flatten(), torch.where(flags, flags.cumsum(0), 0) - 1)
    return torch.where(flags, rows, x.flatten()).reshape(x.shape)


def _segments(rec: Recorder, _: None, data: Tensor, reduce: str, axis: int, **more: Any) -> Tensor:
    ends = more["lengths"].cumsum(0) if more["offsets"] is None else more["offsets"][1:]
    if ends.ndim != 1 or axis:
        raise NotImplementedError("segment_reduce along another axis than the first")
    places, size = _places(data, data.shape[0]), ends.shape[0]
    is_inside = (places < ends[-1]) & (more["offsets"] is None or places >= more["offsets"][0])
    index = torch.where(is_inside, torch.searchsorted(ends, places, right=True), -1)
    how, is_seeded = _REDUCTIONS.get(reduce, reduce), more["initial"] is not None
    empty = {"sum": 0, "mul": 1, "max": -math.inf, "min": math.inf, "mean": math.nan}[how]
    start = data.new_full(
        (size, *data.shape[1:]), empty if more["initial"] is None else more["initial"]
    )
    if reduce == "mean" and more["initial"]:
        raise NotImplementedError("a mean of segments with an initial value")
    return _scattered(rec, start, index, data, how, is_seeded and reduce != "mean")


def _take(rec: Recorder, out: Tensor, x: Tensor, index: Tensor) -> Tensor:
    return _index(rec, None, x.flatten(), [index])


LOWERINGS = {
    "index_select": Lowering(_index_select),
    "gather": Lowering(_gather),
    "embedding": Lowering(_embedding),
    "embedding_dense_backward": Lowering(_embedding_gradient),
    "take": Lowering(_take),
    "scatter": Lowering(_scatter(None)),
    "scatter_add": Lowering(_scatter("sum")),
    "scatter_reduce": Lowering(_scatter(None)),
    "index_add": Lowering(_by_rows("sum")),
    "index_copy": Lowering(_by_rows(None)),
    "index_fill": Lowering(_by_rows(None)),
    "index_reduce": Lowering(_by_rows(None)),
    "masked_scatter": Lowering(_masked_scatter),
    "index": Lowering(_index, finds_sizes=True),
    "index_put": Lowering(_index_put, finds_sizes=True),
    "segment_reduce": Lowering(_segments, finds_sizes=True),
    "masked_select": Lowering(_masked_select, finds_sizes=True),
}
