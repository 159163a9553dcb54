"""Batches that are sampled around pairs of nodes."""

from collections.abc import Collection, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations, Rule, check_free
from xgnn.data.fields.labels import with_room_for_negatives
from xgnn.data.fields.stores import EDGE, NODE, Stores, Type
from xgnn.data.fields.values import as_numpy, has_gradient, held, padded, taken
from xgnn.data.loaders.attributes import exact_times
from xgnn.data.loaders.epochs import Options, Shares
from xgnn.data.loaders.joining import with_rows
from xgnn.data.loaders.negatives import Negatives, NegativeSampling, negative_sampling_of
from xgnn.data.loaders.reverses import matches
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampled import Capacity, SamplingLoader, Selection, indices
from xgnn.data.loaders.sampling import Fanouts
from xgnn.data.loaders.subgraphs import WholeGraph

_OF_TRIPLETS = ("src_index", "dst_pos_index", "dst_neg_index", "seed_time", "seed_mask")


class LinkNeighborLoader(SamplingLoader):
    """Samples a subgraph around each batch of node pairs, for link prediction.

    A batch has its pairs as `edge_label_index`, numbered as the batch's own nodes are. It also has
    their `edge_label` and `edge_label_time` where there are any, and `input_id`, which gives each
    pair's place among all the pairs. In a padded batch, `edge_label_mask` marks the real pairs.

    With triplet negatives, a batch has `src_index`, `dst_pos_index` and `dst_neg_index` in place of
    the pairs, with `seed_time` and `seed_mask` for their times and their mask.

    Without times, a pair that is an edge of `data` may also carry messages. Hold out the validation
    and test links first, with [`RandomLinkSplit`][xgnn.transforms.RandomLinkSplit].

    ```python
    import xgnn

    data = xgnn.data.karate_club()
    loader = xgnn.data.LinkNeighborLoader(data, [5, 5], neg_sampling="binary", batch_size=4)
    batch = next(iter(loader))
    assert batch.edge_label.tolist() == [1, 1, 1, 1, 0, 0, 0, 0]
    ```

    Args:
        data: The graph, which may be xgnn's or PyG's, and may be heterogeneous. Its features may be
            memory-mapped.
        num_neighbors: For each hop, the number of edges to draw into each node, such as `[10, 5]`.
            A count of -1 takes all edges. It may be a dict of such lists by edge type.
        edge_label_index: The pairs, of shape `[2, pairs]`. By default they are all the edges. In a
            heterogeneous graph, pass an edge type or `(edge_type, pairs)`.
        edge_label: A label for each pair. If the pairs are the graph's own, the default is its
            `edge_label`.
        edge_label_time: The time of each pair, with the same default. Edges up to and including
            that time can be sampled. But if a positive pair is an edge at its own time, and there
            are negative pairs, sampling ends just before that time, so that the pair does not see
            its own edge.
        neg_sampling: How to draw negative pairs: `"binary"`, `"triplet"`, a
            [`NegativeSampling`][xgnn.data.NegativeSampling], or a dict of its arguments. In binary
            mode, negative pairs get the label 0, and the given pairs get 1 or their own label.
            Classes that count from 0 are raised by 1, and labels that are only 0 and 1 are refused.
        neg_sampling_ratio: Short for `neg_sampling={"mode": "binary", "amount": ratio}`.
        batch_size: The number of given pairs in a batch.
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
        edge_label_index: Selection = None,
        edge_label: ArrayLike | None = None,
        edge_label_time: ArrayLike | None = None,
        *,
        neg_sampling: NegativeSampling | Mapping[str, object] | str | None = None,
        neg_sampling_ratio: float = 0.0,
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
        self._type, pairs = self._of_type("edge_label_index", edge_label_index, EDGE)
        self._pairs = np.asarray(self._sampler.edges[self._type] if pairs is None else pairs)
        if self._pairs.ndim != 2 or len(self._pairs) != 2:
            raise ValueError(
                f"edge_label_index has shape {list(self._pairs.shape)}; expected [2, pairs]"
            )
        for end, nodes in zip(self._type[::2], self._pairs, strict=True):
            indices("edge_label_index", nodes, whole.sizes[end])
        self._of_pairs = self._own_fields(whole, edge_label_index is not None)
        self._times = self._pair_times(edge_label_time)
        self._keep_times(time_attr, self._times)
        how = negative_sampling_of(neg_sampling, neg_sampling_ratio)
        self._negatives = how and Negatives(
            how, self._sampler, self._type, self._pairs, self._times
        )
        self._is_triplet = how is not None and how.mode == "triplet"
        self._label(edge_label)
        self._looks_back = self._must_look_back()

        self._start(self._pairs.shape[1], batch_size, shuffle, options)
        self._most = batch_size + (self._negatives.count(batch_size) if self._negatives else 0)
        seeds: dict[Type, int] = dict.fromkeys(self._type[::2], 0)
        seeds[self._type[0]] += batch_size if self._is_triplet else self._most
        seeds[self._type[2]] += self._most
        if not self._sampler.disjoint:
            seeds = {end: min(count, whole.sizes[end]) for end, count in seeds.items()}
        self._pad_to(capacity, self._sampler.bound(seeds))
        self._is_live = any(map(has_gradient, self._of_pairs.values()))
        self._keep_fields(whole, *_OF_TRIPLETS * self._is_triplet)
        others = {
            k: s.keys() - {n for at, n in self._withheld if at == k}
            for k, s in whole.stores.items()
        }
        made = "edge_label", *["edge_label_mask"] * self.pad, *["edge_label_time"] * bool(time_attr)
        check_free(others, self._type, *made)

    def _own_fields(self, whole: WholeGraph, are_given: bool) -> dict[str, Any]:
        """Keeps the graph's own pairs out of batches, and returns their fields if they are used."""
        home = NODE if self._type == EDGE else self._type
        store, kinds = (
            whole.stores[home],
            {n: x.kind for (k, n), x in whole.rules.items() if k == home},
        )
        if "edge_label_index" not in store:
            are_own = np.array_equal(self._pairs, self._sampler.edges[self._type])
            names = [
                x for x in ("edge_label", "edge_label_time") if are_own and kinds.get(x) == "edge"
            ]
        elif are_given:
            are_own = np.array_equal(store["edge_label_index"], self._pairs)
            names = [name for name in store if kinds[name] == "edge_label_index"]
        else:
            raise ValueError(
                "data has an edge_label_index, and none was passed; pass that one as "
                "edge_label_index, or data.edge_index to take all the edges"
            )
        if not are_own and (others := {*names} - {"edge_label", "edge_label_time"}):
            raise ValueError(
                f"{min(others)} has a row for each of the graph's own pairs, but others were "
                f"passed as edge_label_index; leave it out with kinds={{{min(others)!r}: None}}"
            )
        self._fixed |= {*names, "edge_label_index"}
        self._withheld |= {(home, name) for name in (*names, "edge_label_index")}
        return {name: store[name] for name in names if are_own}

    def _pair_times(self, given: ArrayLike | None) -> Integers | None:
        if not self._sampler.times:
            if given is not None:
                raise ValueError("edge_label_time needs a time_attr, which names the graph's times")
            return None
        own = self._of_pairs.pop("edge_label_time", None)
        if given is None and own is None:
            raise ValueError("time_attr needs each pair's time; pass edge_label_time")
        return exact_times("edge_label_time", own if given is None else given, self._pairs.shape[1])

    def _must_look_back(self) -> NDArray[np.bool_]:
        """For each pair, whether sampling must end just before the pair's time.

        A positive pair may be an edge at its own time, and a subgraph with that edge would show
        the label. A drawn negative takes the time of its positive pair, so the two stay alike. A
        given negative has no such partner, so then all pairs look back, or else an edge at the
        pair's time would mark the negatives. If all pairs are edges and no negatives are drawn,
        the edges themselves are being classified.
        """
        none = np.zeros(self._pairs.shape[1], bool)
        if self._times is None or (times := self._sampler.times.get(self._type)) is None:
            return none
        is_positive = ~none
        if not self._negatives:
            is_positive = np.ravel(as_numpy(self._of_pairs.get("edge_label", 1))) != 0
            if is_positive.all() or is_positive.shape != none.shape:
                return none
        if not np.isin(self._times[is_positive], times).any():
            return none
        edges = np.vstack([self._sampler.edges[self._type].astype(np.int64), times])
        pairs = np.vstack([self._pairs.astype(np.int64), self._times])
        distinct, places = np.unique(pairs, axis=1, return_inverse=True)
        is_edge: NDArray[np.bool_] = matches(distinct, edges)[places.ravel()] >= 0
        if self._negatives:
            return is_edge
        return ~none if is_edge[is_positive].any() and not is_edge.all() else none

    def _label(self, given: ArrayLike | None) -> None:
        count = self._pairs.shape[1]
        if given is not None:
            if self._is_triplet:
                raise ValueError("triplets take no edge_label, since each given pair is positive")
            labels = held(given)
            labels = labels if hasattr(labels, "shape") else np.asarray(labels)
            if tuple(labels.shape[:1]) != (count,):
                raise ValueError(f"edge_label has shape {list(labels.shape)}, for {count} pairs")
            self._of_pairs["edge_label"] = labels
            self._withheld.add((NODE if self._type == EDGE else self._type, "edge_label"))
        if self._negatives:
            # With triplets too it refuses the graph's own pairs if some of those are negative.
            labels = with_room_for_negatives(self._of_pairs.get("edge_label"), count)
            self._of_pairs |= {} if self._is_triplet else {"edge_label": labels}

    def _around(
        self,
        ends: list[Integers],
        owners: list[Integers],
        times: Integers | None,
        rng: np.random.Generator,
    ) -> tuple[Stores, list[Integers]]:
        """Samples around the sources and the targets in `ends`, and returns their places too.

        `owners` has the given pair that each end belongs to, whose time the end takes.
        """
        types = self._type[::2]
        given = (
            {types[0]: np.concatenate(ends)}
            if types[0] == types[1]
            else dict(zip(types, ends, strict=True))
        )
        if not self._sampler.disjoint:
            seeds = {key: np.unique(nodes) for key, nodes in given.items()}
            places = [seeds[key].searchsorted(x) for key, x in zip(types, ends, strict=True)]
            return self._sampled(seeds, rng), places
        of_seeds = np.concatenate(owners)
        batch = self._sampled(given, rng, None if times is None else times[of_seeds])
        for key, store in batch.items():
            if isinstance(key, str):
                store["batch"] = np.append(of_seeds, -1)[store["batch"]]
        first = len(ends[0]) * (types[0] == types[1])
        return batch, [np.arange(len(ends[0])), first + np.arange(len(ends[1]))]

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        items, (first, _, second) = shares[self.rank], self._type
        count, pairs = len(items), self._pairs[:, items].astype(np.int64)
        times = None if self._times is None else self._times[items]
        owners = np.arange(count + (self._negatives.count(count) if self._negatives else 0)) % count
        if self._negatives and count:
            own = owners[count:]
            drawn = self._negatives.draw(pairs[0, own], None if times is None else times[own], rng)
            pairs = np.hstack([pairs, drawn])
        kept = slice(count if self._is_triplet else None)
        latest = None if times is None else times - self._looks_back[items]
        batch, (sources, targets) = self._around(
            [pairs[0, kept], pairs[1]], [owners[kept], owners], latest, rng
        )
        size = self.batch_size if self.pad else count
        rows = size if self._is_triplet else self._most if self.pad else len(owners)
        batch[None]["input_id"], store = padded(items, size), batch[self._type]
        for name, value in self._of_pairs.items():
            store[name] = with_rows(name, Rule("edge_label_index"), taken(value, items), rows)
        if self._is_triplet:
            negatives = targets[count:].reshape(self._most // self.batch_size - 1, count).T
            negatives = negatives[:, 0] if negatives.shape[1] == 1 else negatives.copy()
            batch[first]["src_index"] = padded(sources, size)
            batch[second]["dst_pos_index"] = padded(targets[:count], size)
            batch[second]["dst_neg_index"] = padded(negatives, size)
            if times is not None:
                batch[first]["seed_time"] = batch[second]["seed_time"] = padded(times, size)
            if self.pad:
                batch[None]["seed_mask"] = np.arange(size) < count
        else:
            store["edge_label_index"] = padded(np.stack([sources, targets]), rows, 1)
            if times is not None:
                store["edge_label_time"] = padded(times[owners], rows)
            if self.pad:
                store["edge_label_mask"] = np.arange(rows) < len(owners)
        return self._finished(batch, "n_id")
