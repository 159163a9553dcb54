"""Lowers the operations that give Python a value, or a tensor whose size depends on values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xgnn.porting.tracing import lines
from xgnn.porting.tracing.indexing import gather, reduce
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.recorder import Branch, Recorder, lowerings_of
from xgnn.porting.tracing.symbols import expression

# Where PyG branches only to take a shortcut, the side that is right for all values.
_GENERAL_SIDES = {
    ("torch_geometric.backend", "use_segment_matmul_heuristic"): False,
    ("torch_geometric.nn.dense.linear", "forward"): True,  # whether the types need a sort
    ("torch_geometric.utils._coalesce", "coalesce"): False,  # whether no edge is repeated
}


def _branch(rec: Recorder, flag: Tensor) -> bool:
    """Takes the example's side of a branch on a flag, and adds a check that each call does too.

    The conversion later refuses any such branch that is not an assertion.
    """
    for line in lines.telling(rec.lines)[:1]:
        if (line.module, line.function) in _GENERAL_SIDES:
            return _GENERAL_SIDES[line.module, line.function]
    taken, number = bool(rec.values.number(flag)), len(rec.branches)
    rec.branches.append(Branch(number, rec.lines))
    problem = "a check of the model's own fails, as it would in torch"
    rec.add("check", [], holds=flag if taken else flag.logical_not(), problem=problem)
    return taken != (number == rec.flipped)


def size_in(rec: Recorder, x: Tensor, is_length: bool = True) -> Any:
    """The integer in a tensor, as a symbol."""
    ref = rec.ref(x.reshape(()))
    if ref not in rec.items:
        rec.items[ref] = size = rec.symbols.fresh(int(rec.values.number(x)), is_length)
        rec.add("item", [], x=ref, size=expression(size), name=lines.callee(rec.lines))
    return rec.items[ref]


def _item(rec: Recorder, _: None, x: Tensor) -> Any:
    if x.is_floating_point():
        raise Refusal(
            "it passes a float in a tensor to code that needs a Python number",
            "Keep the value in a tensor, and use torch's functions on it.",
            rec.lines,
        )
    return _branch(rec, x) if x.dtype == torch.bool else size_in(rec, x, False)


def _equal(rec: Recorder, _: None, x: Tensor, other: Tensor) -> bool:
    return x.shape == other.shape and _branch(rec, (x == other).all())


def _allclose(rec: Recorder, _: None, x: Tensor, other: Tensor, **tolerances: Any) -> bool:
    return _branch(rec, torch.isclose(x, other, **tolerances).all())


def _assert(rec: Recorder, _: None, x: Tensor, assert_msg: str = "an assertion fails") -> None:
    rec.add("check", [], holds=x.bool(), problem=assert_msg)


def _places(rec: Recorder, flags: Tensor) -> Tensor:
    places = rec.empty([size_in(rec, flags.sum())], flags, torch.int64)
    rec.values.note_call(
        rec.emit("nonzero", places, x=flags), lambda x: x.nonzero()[:, 0], (flags,), {}
    )
    return places


def _nonzero(rec: Recorder, _: None, x: Tensor) -> Tensor:
    places, columns = _places(rec, x.flatten().bool()), list[Tensor]()
    for size in x.shape[:0:-1]:
        columns.insert(0, places % size)
        places = places // size
    return torch.stack([places, *columns], 1)[:, : x.ndim]


def _repeat_interleave(rec: Recorder, _: None, repeats: Tensor, output_size: Any) -> Tensor:
    size = size_in(rec, repeats.sum()) if output_size is None else output_size
    places = torch.arange(size, device=repeats.device)
    return torch.searchsorted(repeats.cumsum(0), places, right=True).to(repeats.dtype)


def _extent(rec: Recorder, index: Tensor) -> Any:
    """One more than the largest index, and 0 for none."""
    return size_in(rec, torch.cat([index.flatten(), index.new_full((1,), -1)]).max() + 1)


def _xgnn_extent(rec: Recorder, _: None, index: Tensor) -> Tensor:
    return index.new_empty((_extent(rec, index), 0))


def _bincount(rec: Recorder, _: None, x: Tensor, weights: Tensor | None, minlength: Any) -> Tensor:
    size = _extent(rec, x)
    if rec.symbols.in_example(minlength):  # which says how many there can be
        size = minlength if size <= minlength else size
    if weights is None:
        return reduce(rec, torch.ones_like(x, dtype=torch.int64), x, size, "sum")
    return reduce(
        rec, weights if weights.dtype == torch.float32 else weights.double(), x, size, "sum"
    )


def _unique_consecutive(
    rec: Recorder, _: None, x: Tensor, dim: int | None = None, **__: bool
) -> Any:
    if dim is not None:
        raise NotImplementedError("unique along a dim")
    flat = x.flatten()
    is_first = (flat != flat.roll(1)) | (torch.arange(flat.shape[0], device=x.device) == 0)
    firsts, runs = _places(rec, is_first), is_first.cumsum(0) - 1
    counts = reduce(rec, torch.ones_like(runs), runs, firsts.shape[0], "sum")
    return gather(rec, flat, firsts), runs.reshape(x.shape), counts


def _unique(rec: Recorder, _: None, x: Tensor, **__: bool) -> Any:
    ordered, order = x.flatten().sort(stable=True)
    values, runs, counts = _unique_consecutive(rec, None, ordered)
    return values, reduce(rec, runs, order, runs.shape[0], "sum").reshape(x.shape), counts


_TABLE: dict[str, Callable[..., Any]] = {
    "_local_scalar_dense": _item,
    "equal": _equal,
    "allclose": _allclose,
    "_assert_async": _assert,
    "_assert_tensor_metadata": lambda rec, _, **__: None,
    "nonzero": _nonzero,
    "repeat_interleave.Tensor": _repeat_interleave,
    "bincount": _bincount,
    "unique_consecutive": _unique_consecutive,
    "_unique2": _unique,
    "xgnn.extent": _xgnn_extent,
}
LOWERINGS = lowerings_of(_TABLE, finds_sizes=True)
