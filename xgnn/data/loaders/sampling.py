"""Samples the neighbourhood of some nodes, hop by hop (Hamilton, Ying and Leskovec 2017)."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.primitives import Group
from xgnn.data._sampler import Numbering, Rows
from xgnn.data.fields.stores import Sizes, Stores, Type
from xgnn.ops.checks import as_index
from xgnn.ops.frameworks import numpy_namespace

Fanouts = Sequence[int] | Mapping[Any, Sequence[int]]


def _fanouts(given: Fanouts, keys: Sequence[Type]) -> dict[Any, list[int]]:
    table = given if isinstance(given, Mapping) else dict.fromkeys(keys, given)
    shapes = {np.shape(counts) for counts in table.values()}
    if set(table) != set(keys) or len(shapes) > 1 or () in shapes:
        raise ValueError(
            f"num_neighbors is {given}; expected a list with a count for each hop, "
            "or one as long for each type of edge"
        )
    for count in (count for counts in table.values() for count in counts):
        check_count("num_neighbors", count, -1)
    return {key: [int(count) for count in table[key]] for key in keys}


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Sampler:
    """Holds the edges by target, in 8 bytes each. Several threads may call `sample` at once."""

    def __init__(
        self,
        stores: Stores,
        sizes: Sizes,
        num_neighbors: Fanouts,
        replace: bool,
        threads: int | None,
    ) -> None:
        self.sizes, self.replace = sizes, replace
        self.threads = min(_cores(), 8) if threads is None else threads
        check_count("num_threads", self.threads, 1)
        self.edges = {k: s["edge_index"] for k, s in stores.items() if isinstance(k, tuple)}
        self.fanouts = _fanouts(num_neighbors, list(self.edges))
        self.hops = max(map(len, self.fanouts.values()), default=0)
        self._sort()

    def _sort(self) -> None:
        xp: Any = numpy_namespace()  # whose arrays are NumPy's
        self.rows: dict[Any, Rows] = {}
        self._most: Sizes = {}
        for key, index in self.edges.items():
            source, target = as_index(xp, "edge_index", index, index, ndim=2)
            sources, targets = (xp.rows(None, self.sizes[end]) for end in key[::2])
            _, rowptr, col, perm = xp.run(Group(target, targets, source, sources, False))
            self.rows[key] = Rows(rowptr, col, perm, len(sources))
            self._most[key] = int(np.diff(rowptr).max(initial=0))
        self._own = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        """Without the native parts, which the copy builds for itself."""
        return {name: x for name, x in vars(self).items() if name not in ("rows", "_own")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._sort()

    def _numberings(self) -> dict[Type, Numbering]:
        if not vars(self._own):
            nodes = {key: size for key, size in self.sizes.items() if isinstance(key, str)}
            self._own.found = {key: Numbering(size) for key, size in nodes.items()}
        return self._own.found  # type: ignore[no-any-return]

    def bound(self, seeds: Mapping[Type, int], repeats: int = 0) -> Sizes:
        """The most nodes and edges of each type that so many seeds can reach."""
        sizes: Sizes = dict.fromkeys(self.sizes, 0) | dict(seeds)
        frontier = dict(seeds)
        for hop in range(self.hops):
            reached: Sizes = {}
            for key, fanouts in self.fanouts.items():
                each, most = fanouts[hop], self._most[key]
                each = most if each < 0 else each if self.replace else min(each, most)
                count = frontier.get(key[2], 0) * each
                sizes[key] += count
                if not self.replace:
                    sizes[key] = min(sizes[key], self.sizes[key] + repeats * most)
                reached[key[0]] = min(reached.get(key[0], 0) + count, self.sizes[key[0]])
            for end, count in (frontier := reached).items():
                sizes[end] = min(sizes[end] + count, self.sizes[end] + repeats)
        return sizes

    def sample(self, seeds: Mapping[Type, NDArray[np.int64]], rng: np.random.Generator) -> Stores:
        """`n_id`, `edge_index` and `e_id` for each type, and how many each hop added."""
        numberings = self._numberings()
        for key, numbering in numberings.items():
            numbering.start(np.ascontiguousarray(seeds.get(key, ()), np.int64))
        ends = {key: [0, len(numbering)] for key, numbering in numberings.items()}
        drawn: dict[Any, list[NDArray[Any]]] = {key: [] for key in self.rows}
        for hop in range(self.hops):
            for key, rows in self.rows.items():
                sources, targets = numberings[key[0]], numberings[key[2]]
                begin, stop = ends[key[2]][hop : hop + 2]
                how = self.fanouts[key][hop], self.replace, int(rng.integers(2**63)), self.threads
                drawn[key].append(sources.expand(rows, targets, begin, stop, *how).reshape(3, -1))
            for end, numbering in numberings.items():
                ends[end].append(len(numbering))
        batch: Stores = {
            key: {"n_id": numbering.nodes(), "num_sampled_nodes": np.diff(ends[key]).tolist()}
            for key, numbering in numberings.items()
        }
        for key, hops in drawn.items():
            edges = np.hstack([np.zeros((3, 0), np.int64), *hops])
            counts = [x.shape[1] for x in hops]
            batch[key] = {"edge_index": edges[:2], "e_id": edges[2], "num_sampled_edges": counts}
        return batch
