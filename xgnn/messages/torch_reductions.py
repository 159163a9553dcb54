"""Follows torch's own gathers and scatters by a recording's edges.

PyG builds its softmax and its aggregations from these.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from xgnn.core.namespace import lift
from xgnn.core.program import TARGET
from xgnn.messages.recording import Recording
from xgnn.messages.rows import Rows, Unfusable
from xgnn.torch_bridge import subclassing

GATHERS = ("index_select", "__getitem__")
SCATTERS = ("scatter_add", "index_add", "scatter_reduce")


def _end(on: Recording, given: object, nodes: Tensor) -> str:
    """Which end of the edges `given` indexes, perhaps broadcast. `nodes` has that end's rows."""
    if not isinstance(given, Tensor):
        raise Unfusable
    for end, index in cast(list[tuple[str, Tensor]], on.indices):
        if not (subclassing.is_alias(given, index) and on.has_edge_rows(given.shape)):
            continue
        steps = zip(given.shape[1:], given.stride()[1:], strict=True)
        is_broadcast = given.stride(0) == 1 and all(n == 1 or step == 0 for n, step in steps)
        count = on.graph.num_targets if end == TARGET else on.graph.num_sources
        fits = nodes.ndim > 0 and on.xp.coincide(nodes.shape[0], count)
        is_same = given.dtype == index.dtype and given.storage_offset() == index.storage_offset()
        if is_broadcast and fits and is_same:
            return end
    raise Unfusable


def gathered(on: Recording, name: str, args: Sequence[Any]) -> Rows:
    x, index = args[0], args[-1]
    dim = args[1] if name == "index_select" and len(args) == 3 else 0
    end = _end(on, index, x)
    if index.ndim != 1 or dim not in (0, -x.ndim):
        raise Unfusable
    return on.gathered(end, x)


def scattered(
    on: Recording, name: str, formula: Callable[[Any], Rows | None], *args: Any, **options: Any
) -> Tensor:
    """The value that the scatter gives its first argument."""
    if len(args) not in (4, 5) or set(options) - {"reduce", "include_self"}:
        raise Unfusable
    start, dim, index, values = args[:4]
    reduce = args[4] if len(args) == 5 else options.get("reduce", "sum")
    end, rows = _end(on, index, start), formula(values)
    if rows is None or formula(start) or dim not in (0, -start.ndim) or start.dtype != values.dtype:
        raise Unfusable
    expected = () if name == "index_add" else rows.shape
    if tuple(start.shape[1:]) != rows.shape or tuple(index.shape[1:]) != expected:
        raise Unfusable
    if reduce == "sum" and options.get("include_self", True) and rows.dtype != "bool":
        total: Tensor = start + on.reduced(rows, "sum", end)
        return total
    if reduce not in ("amax", "amin") or options.get("include_self", True) or end != TARGET:
        raise Unfusable
    best: Any = on.reduced(rows, reduce[1:])
    rowptr: Any = on.graph.by_target.rowptr
    return torch.where(lift(rowptr[1:] > rowptr[:-1], start.ndim), best, start)
