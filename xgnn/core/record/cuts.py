"""Takes a batch apart again, along the cuts that its loader noted."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.graph import Graph, Operators
from xgnn.core.record.values import integers, is_jax_array, is_tensor

Path = tuple[Hashable, ...]  # a field's name, and then the keys into its dicts


class Cut(NamedTuple):
    """Where each graph lies in one field of a batch."""

    lengths: Sequence[int] | None  # None if each graph is one entry, which has no axis of its own
    total: int  # with the padding
    axes: tuple[int, ...] = (0,)
    steps: Sequence[Any] | None = None  # what each graph adds to the values of those after it
    is_index: bool = False  # whether a graph's own values are below its step


class Cuts(NamedTuple):
    """How a batch was joined. It holds this and each `Cut` as plain tuples, for `torch.load`."""

    fields: Mapping[Path, tuple[Any, ...] | None]  # None for those that the loader added
    counts: Mapping[Any, Sequence[int]]  # of each type of nodes and edges, in each graph
    totals: Mapping[Any, int]  # the same with the padding
    num_graphs: int
    subclass: type | None  # of the graphs, if it has its own way to join them


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if type(value) is dict and value:
        for key, member in value.items():
            yield from leaves(member, (*path, key))
    elif value is not None:
        yield path, value


def length_along(value: Any, axis: int) -> int | None:
    if isinstance(value, Graph):
        return int(value.num_edges)
    if shape := getattr(value, "shape", None):
        return int(shape[axis])
    return len(value) if isinstance(value, list | tuple) or hasattr(value, "value") else None


def sliced(value: Any, axis: int, start: int, stop: int) -> Any:
    if is_tensor(value) and (value.is_sparse or value.is_sparse_csr):
        part = value.to_sparse_coo().narrow_copy(axis, start, stop - start)
        return part.to_sparse(layout=value.layout)
    before = (slice(None),) * (axis % getattr(value, "ndim", 1))
    return value[(*before, slice(start, stop))] if before else value[start:stop]


def _like(values: NDArray[Any], original: Any) -> Any:
    if is_tensor(original):
        return Operators.to_torch(values).to(original.device)
    return sys.modules["jax"].numpy.asarray(values) if is_jax_array(original) else values


def _shifted_back(name: Hashable, part: Any, shift: Any, bound: Any) -> Any:
    values = np.asarray(part.cpu() if is_tensor(part) else part)
    is_padding = (values < 0) & (values.dtype.kind == "i")
    own = np.where(is_padding, values, values - shift).astype(values.dtype)
    if bound is not None and (~is_padding & ((own < 0) | (own >= bound))).any():
        raise _changed(name)
    return _like(own, part)


def _changed(name: Hashable) -> ValueError:
    return ValueError(
        f"{name} is not laid out as when the batch was joined, so its graphs cannot be told apart; "
        "take the batch apart before you change it"
    )


def _cut_of_new(path: Path, value: Any, cuts: Cuts) -> Cut:
    """A field that was added to the batch goes by its rows."""
    rows = length_along(value, 0)
    keys = [key for key in cuts.counts if key in path[1:2] or not any(key)]
    found = {tuple(cuts.counts[key]) for key in keys if cuts.totals[key] == rows}
    if rows == cuts.totals[None]:
        found.add((1,) * cuts.num_graphs)
    if rows is None or len(found) != 1:
        raise ValueError(
            f"{path[0]} was added to the batch, and its shape does not tell whether it is of the "
            "nodes, the edges or the graphs; delete it first"
        )
    return Cut(found.pop(), rows)


def graphs_of(fields: dict[str, Any], cuts: Cuts, wanted: Sequence[int]) -> list[dict[str, Any]]:
    """The fields of each of the wanted graphs."""
    graphs: list[dict[Any, Any]] = [{} for _ in wanted]
    for path, value in leaves(fields):
        noted = cuts.fields[path] if path in cuts.fields else _cut_of_new(path, value, cuts)
        if noted is None:
            continue
        cut = Cut(*noted)
        if length_along(value, cut.axes[0]) != cut.total:
            raise _changed(path[0])
        if isinstance(value, Graph):
            value = _like(integers(value), value.by_target.index)
        ends, steps = np.cumsum([0, *(cut.lengths or ())]).tolist(), np.array(cut.steps or [0])
        shifts = steps.cumsum(0) - steps
        for owner, graph in zip(graphs, wanted, strict=True):
            part = value[graph] if cut.lengths is None else value
            for axis in () if cut.lengths is None else cut.axes:
                part = sliced(part, axis, ends[graph], ends[graph + 1])
            if cut.steps is not None:
                bound = steps[graph] if cut.is_index else None
                part = _shifted_back(path[0], part, shifts[graph], bound)
            for key in path[:-1]:
                owner = owner.setdefault(key, {})
            owner[path[-1]] = part
    return graphs
