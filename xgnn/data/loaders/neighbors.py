"""Batches that are sampled around nodes."""

from collections.abc import Collection
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import NODE
from xgnn.data.fields.values import padded
from xgnn.data.loaders.attributes import exact_times
from xgnn.data.loaders.epochs import Options, Shares
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampled import Capacity, SamplingLoader, Selection, seeds_of
from xgnn.data.loaders.sampling import Fanouts


class NeighborLoader(SamplingLoader):
    """Samples a few hops of neighbours around each batch of seed nodes.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    A batch is a `Data` whose first `batch_size` nodes are the seeds, so take a model's first
    `batch.batch_size` outputs. `n_id` and `e_id` give the index of each node and edge in the whole
    graph, and `input_id` gives each seed's place in `input_nodes`. Padded batches all have the same
    shapes, and `node_mask`, `edge_mask` and `seed_mask` are false for their padding.

    ```python
    import xgnn

    data = xgnn.data.karate_club()
    loader = xgnn.data.NeighborLoader(data, [10, 5], data.val_mask, batch_size=8, shuffle=True)
    for batch in loader:
        seeds = batch.n_id[: batch.batch_size]
        assert data.val_mask[seeds].all()
    ```

    Args:
        data: The graph, which may be xgnn's or PyG's, and may be heterogeneous. Its features may be
            memory-mapped.
        num_neighbors: For each hop, the number of edges to draw into each node, such as `[10, 5]`.
            A count of -1 takes all edges. It may be a dict of such lists by edge type.
        input_nodes: The seeds, as indices or a mask. By default every node is a seed. In a
            heterogeneous graph, pass a node type or `(node_type, seeds)`.
        input_time: The time of each seed, which a batch has as `seed_time`. By default it is the
            node's own time.
        batch_size: The number of seeds in a batch.
        shuffle: Whether each epoch has a new random order.
        replace: Whether an edge may be drawn more than once.
        subgraph_type: Which edges a batch has. `"directional"` gives those that were drawn,
            `"bidirectional"` adds their reverses, and `"induced"` gives all edges among the nodes
            that were reached.
        disjoint: Whether each seed gets a subgraph of its own. `batch` then says which seed, or
            which pair of seeds, each node belongs to. Sampling by time is always disjoint.
        temporal_strategy: `"uniform"` draws among all the edges up to the seed's time, and `"last"`
            takes the latest of them.
        time_attr: The name of the field with the times of the nodes, of the edges or of both, as
            integers. No node or edge that is later than its seed is sampled.
        weight_attr: The name of a field with a weight for each edge. An edge is drawn in proportion
            to its weight, and never if its weight is 0.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
        exclude_keys: The names of fields to leave out of the batches. Excluded times and weights
            still steer the sampling.
        capacity: The size to pad to, as `(nodes, edges)` or as a dict by type. A larger batch is an
            error. By default padded batches have the largest size that can occur.
        num_threads: The number of threads that sample one batch. No result depends on it.
        is_sorted: Accepted for PyG's programs. It has no effect.
        filter_per_worker: Accepted for PyG's programs. It has no effect.
        **options: The options `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`,
            `num_workers`, `as_graph`, `transform`, `pin_memory` and `persistent_workers` of
            [`DataLoader`][xgnn.data.DataLoader]. Here `num_workers` is 1 by default.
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
        **options: Unpack[Options],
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
