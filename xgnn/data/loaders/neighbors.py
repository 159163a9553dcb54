"""Batches that are sampled round nodes."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import NODE
from xgnn.data.fields.values import padded
from xgnn.data.loaders.attributes import exact_times
from xgnn.data.loaders.epochs import Shares
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampled import Capacity, SamplingLoader, Selection, seeds_of
from xgnn.data.loaders.sampling import Fanouts


class NeighborLoader(SamplingLoader):
    """For each batch of seed nodes, the subgraph that a few hops of sampling reach.

    A batch is a `Data` whose first `batch_size` nodes are the seeds. `n_id` and `e_id` give each
    node's and edge's index in the whole graph, and `input_id` each seed's place in `input_nodes`.
    A padded one always has the same shapes, and `node_mask`, `edge_mask` and `seed_mask`.

    Args:
        data: xgnn's or PyG's graph, heterogeneous too. Its features may be memory-mapped.
        num_neighbors: how many edges to draw into each node, at each hop; -1 takes all. It may be a
            dict by edge type.
        input_nodes: the seeds, as indices or a mask; by default all. With several types, a node
            type or (type, seeds).
        input_time: each seed's time, which a batch has as `seed_time`; by default the node's own.
        batch_size: the number of seeds in a batch.
        shuffle: whether each epoch has a new order.
        replace: whether an edge may be drawn twice.
        subgraph_type: "directional" for the edges that were drawn; "bidirectional" for their
            reverses too; or "induced" for all edges among the nodes that were reached.
        disjoint: whether each seed has a subgraph of its own. `batch` then gives each node's seed.
            Sampling by time implies it.
        temporal_strategy: "uniform" draws among the edges up to the seed's time, and "last" takes
            the latest of them.
        time_attr: the field that has the times of nodes, of edges or of both, as integers. No node
            or edge that is later than its seed is sampled.
        weight_attr: the field that has the edges' weights. An edge is drawn in proportion to its
            weight, and never if that is 0.
        kinds: what fields are of, as in `DataLoader`.
        exclude_keys: fields to leave out of the batches. Times and weights are still followed.
        capacity: the (nodes, edges) to pad to, or a dict by type. A batch past it is an error. By
            default it is the most that the fan-outs allow.
        num_threads: those that sample one batch. No result depends on it.
        is_sorted: a hint of PyG's that is not needed, and cannot make the result wrong.
        filter_per_worker: another such hint.
        options: `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`, `num_workers`,
            `as_graph`, `transform`, `pin_memory` and `persistent_workers`, as in `DataLoader`. Here
            `num_workers` is 1 by default.
    """

    def __init__(
        self,
        data: object,
        num_neighbors: Fanouts,
        input_nodes: Selection = None,
        input_time: ArrayLike | None = None,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        kinds: Declarations | None = None,
        exclude_keys: Collection[str] | None = None,
        capacity: Capacity = None,
        num_threads: int | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        **options: Any,
    ) -> None:
        whole = self._read(
            data,
            num_neighbors,
            kinds,
            exclude_keys,
            time_attr,
            weight_attr,
            replace=replace,
            subgraph_type=subgraph_type,
            disjoint=disjoint,
            temporal_strategy=temporal_strategy,
            num_threads=num_threads,
        )
        self._type, seeds = self._of_type("input_nodes", input_nodes, NODE)
        count = whole.sizes[self._type]
        self._seeds, self._places = seeds_of(seeds, count)
        self._times = self._seed_times(input_time, np.asarray(seeds).dtype == bool)
        self._keep_times(time_attr, self._times)
        self._start(len(self._seeds), batch_size, shuffle, options)
        repeats = min(len(self._seeds) - len(np.unique(self._seeds)), batch_size)
        repeats += batch_size * (batch_size > count)
        self._pad_to(capacity, self._sampler.bound({self._type: batch_size}, repeats))
        made = "batch_size", *["seed_mask"] * self.pad, *["seed_time"] * (time_attr is not None)
        self._keep_fields(whole, *made)

    def _seed_times(self, given: ArrayLike | None, is_mask: bool) -> Integers | None:
        times = self._sampler.times
        if given is None:
            if times and self._type not in times:
                raise ValueError("the seeds have no time in time_attr; pass one as input_time")
            return times[self._type][self._seeds] if times else None
        if not times:
            raise ValueError("input_time needs a time_attr, which names the graph's times")
        found = exact_times("input_time", given)
        if is_mask and len(found) == self._sampler.sizes[self._type]:
            return found[self._seeds]
        return exact_times("input_time", found, len(self._seeds))

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        items = shares[self.rank]
        times = None if self._times is None else self._times[items]
        batch = self._sampled({self._type: self._seeds[items]}, rng, times)
        size = self.batch_size if self.pad else len(items)
        batch[None] |= {"input_id": padded(self._places[items], size), "batch_size": size}
        if times is not None:
            batch[self._type]["seed_time"] = padded(times, size)
        if self.pad:
            batch[None]["seed_mask"] = np.arange(size) < len(items)
        return self._finished(batch, "n_id")
