"""Samples the neighbourhood of some nodes, hop by hop (Hamilton, Ying and Leskovec 2017)."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data import _sampler
from xgnn.data.batches import Field, Sizes, add_mask, is_index, sizes_of
from xgnn.data.fields import EDGE, NODE, Kind, Stores, is_numeric, is_scipy, padded, rows_of
from xgnn.layers.options import check_count
from xgnn.ops.checks import as_index
from xgnn.ops.frameworks import numpy_namespace
from xgnn.primitives import Group

Fanouts = Sequence[int] | Mapping[Any, Sequence[int]]
# A seed's fields, such as its label, belong to the loader that draws it.
_NOT_SAMPLED = ("edge_index", "num_nodes", "edge_label", "edge_label_index", "class_names")
_BY_ROW = ("x", "y", "pos", "train_mask", "val_mask", "test_mask", "edge_attr", "edge_weight")


def _fanouts(given: Fanouts, kinds: Sequence[Any]) -> dict[Any, list[int]]:
    table = given if isinstance(given, Mapping) else dict.fromkeys(kinds, given)
    if (
        set(table) != set(kinds)
        or not all(map(np.ndim, table.values()))
        or len({len(x) for x in table.values()}) > 1
    ):
        raise ValueError(
            f"num_neighbors is {given}; expected a list with a count for each hop, "
            "or one as long for each type of edge"
        )
    for count in (count for counts in table.values() for count in counts):
        check_count("num_neighbors", count, -1)
    return {kind: [int(count) for count in table[kind]] for kind in kinds}


def _owners(stores: Stores, sizes: Sizes) -> dict[Field, Kind]:
    """For each field, the nodes or edges that it has a row for; or None, if it is passed whole."""
    owners = {}
    for kind, store in stores.items():
        for name, value in store.items():
            if name in _NOT_SAMPLED or is_index(name):
                continue
            rows, kinds = rows_of(value), [kind, EDGE] if kind == NODE else [kind]
            owners[kind, name] = next((k for k in kinds if k in sizes and rows == sizes[k]), None)
            is_of_graph = kind is None or (name == "y" and np.shape(value)[:1] in ((), (1,)))
            if name in _BY_ROW and owners[kind, name] is None and not is_of_graph:
                what = (
                    "edges"
                    if isinstance(kind, tuple)
                    else "nodes (as num_nodes, x or the edges say)"
                )
                raise ValueError(
                    f"{name} is {type(value).__name__} {list(np.shape(value))}; "
                    f"expected an array with a row for each of {sizes[kind]} {what}"
                )
    return owners


def _taken(name: str, value: Any, rows: NDArray[Any], size: int | None) -> Any:
    """From a memory map too. A SciPy matrix stays one unless it is padded."""
    if is_scipy(value):
        value = value.tocsr()[rows] if size is None else value.tocsr()[rows].toarray()
    else:
        value = np.asarray(value.take(rows, 0)) if is_numeric(value) else value[rows]
    return padded(value, size, name) if size is not None and is_numeric(value) else value


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Sampler:
    """Holds the edges by target, in 8 bytes each. Several threads may call `sample` at once."""

    def __init__(
        self, stores: Stores, num_neighbors: Fanouts, replace: bool, threads: int | None
    ) -> None:
        self.stores, self.replace = stores, replace
        self.threads = min(_cores(), 8) if threads is None else threads
        check_count("num_threads", self.threads, 1)
        xp, edges = numpy_namespace(), [k for k, s in stores.items() if isinstance(k, tuple)]
        index = {
            k: as_index(xp, "edge_index", stores[k]["edge_index"], None, ndim=2) for k in edges
        }
        self.sizes, self.fanouts = sizes_of(stores), _fanouts(num_neighbors, edges)
        self._owners = _owners(stores, self.sizes)
        self.hops = max(map(len, self.fanouts.values()), default=0)
        self.rows, self._most = {}, {}
        for kind, (source, target) in index.items():
            sources, targets = (xp.rows(None, self.sizes[end]) for end in kind[::2])
            _, rowptr, col, perm = xp.run(Group(target, targets, source, sources, False))
            self.rows[kind] = _sampler.Rows(rowptr, col, perm, len(sources))
            self._most[kind] = int(np.diff(rowptr).max(initial=0))
        self._own = threading.local()

    def _numberings(self) -> dict[Kind, _sampler.Numbering]:
        if not vars(self._own):
            nodes = {kind: size for kind, size in self.sizes.items() if isinstance(kind, str)}
            self._own.found = {kind: _sampler.Numbering(size) for kind, size in nodes.items()}
        return self._own.found  # type: ignore[no-any-return]

    def bound(self, seeds: Mapping[Kind, int], repeats: int = 0) -> Sizes:
        """The most nodes and edges of each type that so many seeds can reach."""
        sizes: Sizes = dict.fromkeys(self.sizes, 0) | dict(seeds)
        frontier = dict(seeds)
        for hop in range(self.hops):
            reached: Sizes = {}
            for kind, fanouts in self.fanouts.items():
                is_fixed = self.replace and fanouts[hop] >= 0
                each = (
                    fanouts[hop]
                    if is_fixed or 0 <= fanouts[hop] < self._most[kind]
                    else self._most[kind]
                )
                count = frontier.get(kind[2], 0) * each
                sizes[kind] += count
                if not self.replace:
                    sizes[kind] = min(sizes[kind], self.sizes[kind] + repeats * self._most[kind])
                reached[kind[0]] = min(reached.get(kind[0], 0) + count, self.sizes[kind[0]])
            for end, count in (frontier := reached).items():
                sizes[end] = min(sizes[end] + count, self.sizes[end] + repeats)
        return sizes

    def sample(self, seeds: Mapping[Kind, NDArray[Any]], rng: np.random.Generator) -> Stores:
        """`n_id`, `edge_index` and `e_id` for each type, and how many each hop added."""
        numberings = self._numberings()
        for kind, numbering in numberings.items():
            numbering.start(np.ascontiguousarray(seeds.get(kind, ()), np.int64))
        ends = {kind: [0, len(numbering)] for kind, numbering in numberings.items()}
        drawn: dict[Any, list[NDArray[Any]]] = {kind: [] for kind in self.rows}
        for hop in range(self.hops):
            for kind, rows in self.rows.items():
                frontier = numberings[kind[2]], ends[kind[2]][hop], ends[kind[2]][hop + 1]
                how: Any = (
                    self.fanouts[kind][hop],
                    self.replace,
                    int(rng.integers(2**63)),
                    self.threads,
                )
                drawn[kind].append(numberings[kind[0]].expand(rows, *frontier, *how).reshape(3, -1))
            for end, numbering in numberings.items():
                ends[end].append(len(numbering))
        batch: Stores = {
            kind: {"n_id": numbering.nodes(), "num_sampled_nodes": np.diff(ends[kind]).tolist()}
            for kind, numbering in numberings.items()
        }
        for kind, hops in drawn.items():
            edges = np.hstack([np.zeros((3, 0), np.int64), *hops])
            batch[kind] = {
                "edge_index": edges[:2],
                "e_id": edges[2],
                "num_sampled_edges": [x.shape[1] for x in hops],
            }
        return batch

    def with_fields(self, batch: Stores, sizes: Sizes | None) -> Stores:
        """With the rows of each field of the nodes and the edges; padded, if there are `sizes`."""
        ids = {
            kind: store["e_id" if isinstance(kind, tuple) else "n_id"]
            for kind, store in batch.items()
        }
        for kind, found in ids.items():
            store, what = batch[kind], "edge" if isinstance(kind, tuple) else "node"
            if sizes is not None:
                if len(found) > sizes[kind]:
                    raise ValueError(f"{len(found)} {what}s do not fit a capacity of {sizes[kind]}")
                del store[f"num_sampled_{what}s"]
                store.update({name: padded(x, sizes[kind], name, -1) for name, x in store.items()})
            if what == "node" and (kind == NODE or sizes is None):
                store["num_nodes"] = len(store["n_id"])
        for (kind, name), owner in self._owners.items():
            if name in batch.get(kind, ()):
                continue
            value = self.stores[kind][name]
            if owner is not None:
                value = _taken(name, value, ids[owner], None if sizes is None else sizes[owner])
            batch.setdefault(kind, {})[name] = value
        for kind, size in (sizes or {}).items():
            add_mask(batch[kind], kind, len(ids[kind]), size)
        return batch
