"""Samples the neighbourhood of some nodes, hop by hop (Hamilton, Ying and Leskovec 2017)."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.core.options import check_choice, check_count
from xgnn.core.record.store import EdgeType, full_edge_type
from xgnn.data._sampler import Numbering
from xgnn.data.fields.mirrors import mirrors_of
from xgnn.data.fields.stores import Sizes, Stores, Type
from xgnn.data.loaders.reverses import both_ways, reverses_of
from xgnn.data.loaders.rows import Floats, Integers, SortedEdges, by_target, thread_count

Fanouts = Sequence[int] | Mapping[Any, Sequence[int]]
_NONE = np.zeros(0, np.int64)


def _fanouts(given: Fanouts, keys: Sequence[EdgeType]) -> dict[EdgeType, list[int]]:
    table = given if isinstance(given, Mapping) else dict.fromkeys(keys, given)
    table = {full_edge_type(key, keys): counts for key, counts in table.items()}
    shapes = {np.shape(counts) for counts in table.values()}
    if set(table) != set(keys) or len(shapes) > 1 or () in shapes:
        raise ValueError(
            f"num_neighbors is {given}; expected a list with a count for each hop, "
            "or one as long for each type of edge"
        )
    for count in (count for counts in table.values() for count in counts):
        check_count("num_neighbors", count, -1)
    return {key: [int(count) for count in table[key]] for key in keys}


class Sampler:
    """Holds the edges by target, in 8 bytes each; a time adds 8, and a weight 16.

    Several threads may call `sample` at once. `NeighborLoader` describes the options, and `times`
    and `weights` are by the type of nodes or edges.
    """

    def __init__(
        self,
        stores: Stores,
        sizes: Sizes,
        num_neighbors: Fanouts,
        *,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        times: Mapping[Type, Integers] = {},
        weights: Mapping[Type, Floats] = {},
        num_threads: int | None = None,
    ) -> None:
        check_choice("subgraph_type", subgraph_type, ("directional", "bidirectional", "induced"))
        check_choice("temporal_strategy", temporal_strategy, ("uniform", "last"))
        self.latest = temporal_strategy == "last"
        if self.latest and (weights or not times):
            raise ValueError('temporal_strategy="last" needs a time_attr, and takes no weight_attr')
        self.sizes, self.replace, self.subgraph_type = sizes, replace, subgraph_type
        self.times, self.weights, self.disjoint = times, weights, disjoint or bool(times)
        self.threads = thread_count(num_threads)
        self.edges = {k: s["edge_index"] for k, s in stores.items() if isinstance(k, tuple)}
        self.fanouts = _fanouts(num_neighbors, list(self.edges))
        self.hops = max(map(len, self.fanouts.values()), default=0)
        for key in (key for key in self.edges if key in times):
            untimed = {x: index for x, index in self.edges.items() if x == key or x not in times}
            if mirrors := mirrors_of(key, untimed):
                raise ValueError(
                    f"{mirrors[0]} holds the reverses of {key} without their times, so it would "
                    "show the future; give it times too"
                )
        self._sort()

    def _times_of(self, key: EdgeType) -> Integers | None:
        """An edge can be drawn once both it and its source exist."""
        own, of_sources = self.times.get(key), self.times.get(key[0])
        if of_sources is None or not len(of_sources):
            return own
        times: Integers = of_sources[self.edges[key][0].clip(0)]
        return times if own is None else np.maximum(own, times)

    def _sort(self) -> None:
        self._drawn_from: dict[EdgeType, SortedEdges] = {}
        self._all: dict[EdgeType, SortedEdges] = {}  # with the edges that weigh nothing
        for key, index in self.edges.items():
            sizes, times = (self.sizes[key[0]], self.sizes[key[2]]), self._times_of(key)
            self._all[key] = self._drawn_from[key] = by_target(
                index, sizes, times, self.weights.get(key)
            )
            if key in self.weights and self.subgraph_type == "induced":
                self._all[key] = by_target(index, sizes, times)
        is_two_way = self.subgraph_type == "bidirectional"
        self._reverses = reverses_of(self.edges, self.times) if is_two_way else {}
        self._own = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the sorted edges, which the copy builds for itself."""
        return {name: x for name, x in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._sort()

    def _numberings(self) -> dict[Type, Numbering]:
        if not vars(self._own):
            nodes = {key: size for key, size in self.sizes.items() if isinstance(key, str)}
            self._own.found = {key: Numbering(size) for key, size in nodes.items()}
        return self._own.found  # type: ignore[no-any-return]

    def bound(self, seeds: Mapping[Type, int], repeats: int = 0) -> Sizes:
        """The most nodes and edges of each type that these numbers of seeds can reach.

        `repeats` is how many of the seeds may be duplicates.
        """
        if not self.disjoint:
            return self._reach(seeds, repeats)
        total = Counter[Type]()
        for root, count in seeds.items():
            total.update({key: count * size for key, size in self._reach({root: 1}, 0).items()})
        return dict(total)

    def _reach(self, seeds: Mapping[Type, int], repeats: int) -> Sizes:
        sizes: Sizes = dict.fromkeys(self.sizes, 0) | dict(seeds)
        frontier = dict(seeds)
        for hop in range(self.hops):
            reached: Sizes = {}
            for key, fanouts in self.fanouts.items():
                each, most = fanouts[hop], int(self._drawn_from[key].degrees.max(initial=0))
                each = most if each < 0 else each if self.replace else min(each, most)
                count = frontier.get(key[2], 0) * each
                sizes[key] += count
                if not self.replace:
                    sizes[key] = min(sizes[key], self.sizes[key] + repeats * most)
                reached[key[0]] = min(reached.get(key[0], 0) + count, self.sizes[key[0]])
            for end, count in (frontier := reached).items():
                sizes[end] = min(sizes[end] + count, self.sizes[end] + repeats)
        for key, (_, degrees) in self._all.items() if self.subgraph_type == "induced" else ():
            largest = np.sort(degrees)[::-1]
            sizes[key] = int(largest[: sizes[key[2]]].sum() + repeats * largest[:1].sum(dtype=int))
        one_way = dict(sizes)
        for key, reverse in self._reverses.items():
            sizes[reverse.key] += one_way[key]
        return sizes

    def sample(
        self,
        seeds: Mapping[Type, Integers],
        rng: np.random.Generator,
        times: Integers | None = None,
    ) -> Stores:
        """`n_id`, `edge_index` and `e_id` for each type, and how many each hop added.

        `times` has one for each seed, type after type. In a disjoint sample, `batch` gives each
        node's seed in that order.
        """
        numberings, times = self._numberings(), _NONE if times is None else times
        firsts = np.cumsum([0, *map(len, seeds.values())]).tolist()
        first_of, trees = dict(zip(seeds, firsts, strict=False)), firsts[-1] * self.disjoint
        for key, numbering in numberings.items():
            own = np.ascontiguousarray(seeds.get(key, ()), np.int64)
            numbering.start(own, first_of.get(key, 0), trees)
        ends = {key: [0, len(numbering)] for key, numbering in numberings.items()}
        drawn: dict[EdgeType, list[Integers]] = {key: [] for key in self.edges}
        for hop in range(self.hops):
            for key, (rows, _) in self._drawn_from.items():
                begin, stop = ends[key[2]][hop : hop + 2]
                latest = self.latest and (key in self.times or key[0] in self.times)
                how = self.fanouts[key][hop], self.replace, latest, times
                found = numberings[key[0]].expand(
                    rows,
                    numberings[key[2]],
                    begin,
                    stop,
                    *how,
                    int(rng.integers(2**63)),
                    self.threads,
                )
                drawn[key].append(found.reshape(3, -1))
            for end, numbering in numberings.items():
                ends[end].append(len(numbering))
        batch: Stores = {
            key: {"n_id": numbering.nodes(), "num_sampled_nodes": np.diff(ends[key]).tolist()}
            | ({"batch": numbering.trees()} if self.disjoint else {})
            for key, numbering in numberings.items()
        }
        for key, edges in self._edges(drawn, times).items():
            batch[key] = {"edge_index": edges[:2], "e_id": edges[2]}
            if self.subgraph_type == "directional":
                batch[key]["num_sampled_edges"] = [x.shape[1] for x in drawn[key]]
        return batch

    def _edges(
        self, drawn: Mapping[EdgeType, list[Integers]], times: Integers
    ) -> dict[EdgeType, Integers]:
        """The batch's edges, as columns of (source, target, id)."""
        if self.subgraph_type == "induced":
            nodes = self._numberings()
            return {
                key: nodes[key[0]].induce(rows, nodes[key[2]], times).reshape(-1, 3).T.copy()
                for key, (rows, _) in self._all.items()
            }
        edges = {key: np.hstack([_NONE.reshape(3, 0), *hops]) for key, hops in drawn.items()}
        return both_ways(edges, self._reverses) if self._reverses else edges
