"""Gives a sampled subgraph its share of each of the whole graph's fields."""

import mmap
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgnn.data.fields.kinds import (
    INDICES,
    Declarations,
    Rule,
    check_free,
    check_rows,
    targets_of,
)
from xgnn.data.fields.names import MASKS
from xgnn.data.fields.stores import EDGE, NODE, Field, Sizes, Stores, Type, field_of
from xgnn.data.fields.subclasses import habits_of, moved
from xgnn.data.fields.survey import Survey
from xgnn.data.fields.values import as_scipy, is_sparse, padded, sparse_like, taken
from xgnn.data.loaders.joining import add_mask, check_square, checked_index, with_rows

Ids = Mapping[Type, NDArray[np.int64]]  # the sampled nodes or edges of each type


class WholeGraph(NamedTuple):
    stores: Stores
    sizes: Sizes
    rules: dict[Field, Rule]
    axes: Mapping[Field, int | None]  # where a subclass has a field's rows; `stores` has them first


def plain_edges(
    loader: str, data: object, kinds: Declarations | None
) -> tuple[NDArray[np.int64], int]:
    """The edges and the number of nodes, for a loader that takes only one type of each."""
    stores, sizes = (survey := Survey(kinds)).read(data, survey.habits(data))
    if EDGE not in sizes:
        raise TypeError(f"{loader} takes a graph with one type of nodes and one of edges")
    _check_edges(data)
    return checked_index(
        "edge_index", "node_index", stores[EDGE]["edge_index"], sizes[NODE]
    ), sizes[NODE]


def _check_edges(data: object) -> None:
    if getattr(data, "edge_index", None) is None:
        raise ValueError("data has no edge_index; from_scipy makes one of an adjacency matrix")


def surveyed(data: object, kinds: Declarations | None) -> WholeGraph:
    stores, sizes = (survey := Survey(kinds)).read(data, survey.habits(data))
    if EDGE in sizes:
        _check_edges(data)
    for key, store in stores.items():
        for name, owner in (("n_id", key), ("e_id", EDGE if key == NODE else key)):
            # PyG's programs number the nodes in this way, which the loader does as well.
            if name in store and np.array_equal(store[name], np.arange(sizes.get(owner, 0))):
                del store[name]
    check_free(stores, None, "n_id", "e_id", "input_id", "num_sampled_nodes", "num_sampled_edges")
    survey.add(stores, sizes)
    steps = {at: habit.step for at, habit in habits_of(data, joins=True).items()}
    for (key, name), rule in (rules := survey.rules()).items():
        # Labels that were passed on whole would be mistaken for those of the batch's first nodes.
        is_whole = rule.kind == "graph" and rule.longest > 1 and not survey.declared(key, name)
        if is_whole and key is not None and field_of(name) in ("y", *MASKS):
            check_rows(name, rule.longest, sizes[key], "nodes" if isinstance(key, str) else "edges")
        # A field that counts on by the graph's nodes or edges lists them.
        is_index = np.isin(steps.get((key, name), ()), [x for x in sizes.values() if x]).any()
        if is_index and rule.kind not in (*INDICES, "group") and not survey.declared(key, name):
            raise ValueError(
                f"__inc__ says that {name} lists nodes or edges, which a batch numbers anew; pass "
                f"kinds={{{name!r}: 'node_index'}} or 'edge_index' to renumber it, or "
                f"{rule.kind!r} to keep the whole graph's numbers"
            )
    return WholeGraph(stores, sizes, rules, survey.axes)


class Entries:
    """An index field, such as `face`, sorted so that a batch reads only the entries near it."""

    def __init__(self, key: Type, name: str, kind: str, index: ArrayLike, sizes: Sizes) -> None:
        targets = targets_of(kind, key)
        bounds = [[sizes[x]] for x in targets] if len(targets) > 1 else sizes[targets[0]]
        index = checked_index(name, kind, np.atleast_1d(index), bounds)
        self.shape = index.shape[:-1]
        self.index = index.reshape(int(np.prod(self.shape)), -1)
        self.targets = targets * (len(self.index) // len(targets))
        self.order = np.argsort(self.index[0], kind="stable")
        self.firsts = self.index[0, self.order]
        self.most = int(np.unique(self.firsts, return_counts=True)[1].max(initial=0))

    def bound(self, sizes: Sizes) -> int:
        return min(len(self.order), sizes[self.targets[0]] * self.most)

    def within(self, ids: Ids) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The places of the entries that lie wholly in a batch, and their renumbered values."""
        known = {key: np.unique(ids[key], return_index=True) for key in set(self.targets)}
        sampled = known[self.targets[0]][0]
        starts = self.firsts.searchsorted(sampled)
        counts = self.firsts.searchsorted(sampled, "right") - starts
        near = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        places = np.sort(self.order[near])
        for target, row in zip(self.targets, self.index, strict=True):
            places = places[np.isin(row[places], known[target][0])]
        local = [
            known[target][1][known[target][0].searchsorted(row[places])]
            for target, row in zip(self.targets, self.index, strict=True)
        ]
        return places, np.reshape(local, (*self.shape, len(places)))


class _Reopened(NamedTuple):
    """Pickles a memory map as its path and layout, so that unpickling maps the file again."""

    array: np.memmap

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        x, order = self.array, "C" if self.array.flags.c_contiguous else "F"
        return np.memmap, (x.filename, x.dtype, "r", x.offset, x.shape, order)


def _is_whole_file(value: object) -> bool:
    """Whether it is a whole memory map, not a view or a private copy, of a file that exists."""
    if not isinstance(value, np.memmap) or not isinstance(value.base, mmap.mmap):
        return False
    return value.mode != "c" and os.path.exists(value.filename or "")


class Fields:
    """The fields of the whole graph, each with its rule."""

    def __init__(self, whole: WholeGraph) -> None:
        stores, sizes, rules, self._axes = whole
        self.rules = {
            (k, n): x for (k, n), x in rules.items() if n in stores[k] and n != "edge_index"
        }
        self.values = {(key, name): stores[key][name] for key, name in self.rules}
        self._entries: dict[Field, Entries] = {}
        self._sparse: dict[Field, Any] = {}  # in the form whose rows are quick to pick
        for (key, name), rule in self.rules.items():
            value = self.values[key, name]
            if rule.kind in INDICES:
                self._entries[key, name] = Entries(key, name, rule.kind, value, sizes)
            elif rule.kind == "adjacency":
                check_square(name, value, sizes[targets_of(rule.kind, key)[0]])
            if is_sparse(value) and rule.kind != "graph":
                self._sparse[key, name] = as_scipy(name, value)

    def __getstate__(self) -> dict[str, Any]:
        values = {at: _Reopened(x) if _is_whole_file(x) else x for at, x in self.values.items()}
        return vars(self) | {"values": values}

    def added_to(self, batch: Stores, sizes: Sizes | None) -> Stores:
        """What the sampler drew, with the fields; padded, if there are `sizes`."""
        ids = {key: x["e_id" if isinstance(key, tuple) else "n_id"] for key, x in batch.items()}
        for key, found in ids.items():
            store, what = batch[key], "edge" if isinstance(key, tuple) else "node"
            if sizes is not None:
                if len(found) > sizes[key]:
                    raise ValueError(f"{len(found)} {what}s do not fit a capacity of {sizes[key]}")
                store.pop(f"num_sampled_{what}s", None)
                store.update({name: padded(x, sizes[key], -1) for name, x in store.items()})
            if what == "node" and (key == NODE or sizes is None):
                store["num_nodes"] = len(store["n_id"])
        inside = {at: entries.within(ids) for at, entries in self._entries.items()}
        for (key, name), rule in self.rules.items():
            value = whole = self.values[key, name]
            matrix = self._sparse.get((key, name))
            leader = key, name if rule.kind in INDICES else rule.kind
            owner = targets_of(rule.kind, key)[0] if rule.kind == "adjacency" else rule.owner
            if leader in inside or owner is not None:
                rows = inside[leader][0] if leader in inside else ids[owner]
                if rule.kind in INDICES:
                    value = inside[leader][1]
                elif matrix is None:
                    value = taken(whole, rows)
                else:
                    part = matrix[rows][:, rows] if rule.kind == "adjacency" else matrix[rows]
                    value = sparse_like(part, whole)
                if sizes is not None:
                    size = self._entries[leader].bound(sizes) if leader in inside else sizes[owner]
                    value = with_rows(name, rule, value, size)
            axis = self._axes.get((key, name), 0)
            if axis is None:
                value = value[0] if hasattr(value, "ndim") else value
            batch.setdefault(key, {})[name] = moved(value, 0, axis or 0)
        for key, size in (sizes or {}).items():
            add_mask(batch, key, len(ids[key]), size)
        return batch
