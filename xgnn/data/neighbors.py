"""Batches that are sampled from one large graph. docs/loaders.md has the rules."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.batches import Sizes
from xgnn.data.epochs import Loader
from xgnn.data.fields import EDGE, NODE, Kind, Stores, as_data, as_numpy, merged, padded, typed
from xgnn.data.sampling import Fanouts, Sampler
from xgnn.record import Data

_PREFETCHING: dict[str, Any] = {"num_workers": 1}
_REDRAWS = 1000


def _stores(data: Any) -> Stores:
    if (graph := as_data(data)).edge_index is None:
        raise ValueError("data has no edge_index; from_scipy makes one of an adjacency matrix")
    return typed(graph)


def _of_type(name: str, given: Any, sampler: Sampler, only: Kind) -> tuple[Any, Any]:
    """The type that an argument names, as in ("paper", mask), and the rest of it."""
    if only in sampler.sizes:
        return only, as_numpy(given)
    known = [kind for kind in sampler.sizes if type(kind) is type(only)]
    is_pair = isinstance(given, tuple) and len(given) == 2
    kind, value = given if is_pair else (given, None)
    if not isinstance(kind, str | tuple) or kind not in known:
        raise ValueError(f"{name} must be one of the types {known}, or a pair that starts with one")
    return kind, as_numpy(value)


def _indices(name: str, values: Any, count: int) -> NDArray[Any]:
    values = np.asarray(values)
    if values.size and values.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {values.dtype}; expected integers")
    if (outside := (values < 0) | (values >= count)).any():
        raise IndexError(f"{name} has {values[outside][0]}, which is outside [0, {count})")
    return np.asarray(values, np.int64)


def _capacity(given: Any, bound: Sizes) -> Sizes:
    sizes = (
        dict(zip((NODE, EDGE), given, strict=True)) if isinstance(given, tuple | list) else given
    )
    if sizes is not None and (not isinstance(sizes, dict) or sizes.keys() - bound.keys()):
        raise ValueError(f"capacity is {given}; expected (nodes, edges), or a dict by type")
    return bound | (sizes or {})


class NeighborLoader(Loader):
    """For each batch of seed nodes, the subgraph that a few hops of uniform sampling reach.

    A batch is a `Data` whose first `batch_size` nodes are the seeds. `n_id` and `e_id` give each
    node's and edge's index in the whole graph, and `input_id` each seed's place in `input_nodes`.
    A padded one always has the same shapes, and `node_mask`, `edge_mask` and `seed_mask`.

    Args:
        data: xgnn's or PyG's graph, heterogeneous too. Its features may be memory-mapped.
        num_neighbors: how many edges to draw into each node, at each hop; -1 takes all. It may be a
            dict by edge type.
        input_nodes: the seeds, as indices or a mask; by default all. With several types, a node
            type or (type, seeds).
        batch_size: the number of seeds in a batch.
        shuffle: whether each epoch has a new order.
        replace: whether an edge may be drawn twice.
        capacity: the (nodes, edges) to pad to, or a dict by type. A batch past it is an error. By
            default it is the most that the fan-outs allow.
        num_threads: those that sample one batch. No result depends on it.
        options: `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size` and `num_workers`,
            as in `DataLoader`. Here `num_workers` is 1 by default.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        replace: bool = False,
        capacity: Any = None,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        self._sampler = sampler = Sampler(_stores(data), num_neighbors, replace, num_threads)
        self._kind, seeds = _of_type("input_nodes", input_nodes, sampler, NODE)
        count = sampler.sizes[self._kind]
        seeds = np.arange(count) if seeds is None else np.asarray(seeds)
        if seeds.ndim != 1 or (seeds.dtype == bool and len(seeds) != count):
            raise ValueError(
                f"input_nodes has shape {list(seeds.shape)}; expected indices, or a mask of {count}"
            )
        self._places = np.flatnonzero(seeds) if seeds.dtype == bool else np.arange(len(seeds))
        self._seeds = self._places if seeds.dtype == bool else _indices("input_nodes", seeds, count)
        super().__init__(len(self._seeds), batch_size, shuffle, **_PREFETCHING | options)
        self.pad = self.pad or capacity is not None
        repeats = min(len(self._seeds) - len(np.unique(self._seeds)), batch_size)
        self._sizes = _capacity(
            capacity,
            sampler.bound({self._kind: batch_size}, repeats + batch_size * (batch_size > count)),
        )

    def _batch(self, shares: list[NDArray[Any]], rng: np.random.Generator) -> Data:
        items, sampler = shares[self.rank], self._sampler
        batch = sampler.sample({self._kind: self._seeds[items]}, rng)
        batch = sampler.with_fields(batch, self._sizes if self.pad else None)
        size = self.batch_size if self.pad else len(items)
        own = {"batch_size": size, "input_id": padded(self._places[items], size, "input_id")}
        batch.setdefault(None, {}).update(
            own | ({"seed_mask": np.arange(size) < len(items)} if self.pad else {})
        )
        return merged(batch)


class LinkNeighborLoader(Loader):
    """For each batch of node pairs, the subgraph that is sampled round their ends.

    A batch has the pairs as `edge_label_index`, in its own numbering, with `edge_label` and
    `input_id`; and if it is padded, `edge_label_mask`. As in PyG, a pair that is an edge of `data`
    may also carry messages. The arguments that are not listed here are those of `NeighborLoader`.

    Args:
        edge_label_index: the pairs [2, count]; by default all edges. With several types, an edge
            type or (type, pairs).
        edge_label: a value for each pair.
        neg_sampling_ratio: the number of random pairs to add for each one. None of them is an edge
            of `data`. Their label is 0, and the others' is 1, or their own. If their own include 0,
            those are all raised by 1.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Any = None,
        *,
        neg_sampling_ratio: float = 0.0,
        batch_size: int = 1,
        shuffle: bool = False,
        replace: bool = False,
        capacity: Any = None,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        self._sampler = sampler = Sampler(_stores(data), num_neighbors, replace, num_threads)
        self._kind, pairs = _of_type("edge_label_index", edge_label_index, sampler, EDGE)
        self._pairs = np.asarray(
            sampler.stores[self._kind]["edge_index"] if pairs is None else pairs
        )
        if self._pairs.ndim != 2 or len(self._pairs) != 2:
            raise ValueError(
                f"edge_label_index has shape {list(self._pairs.shape)}; expected [2, pairs]"
            )
        for end, nodes in zip(self._kind[::2], self._pairs, strict=True):
            _indices("edge_label_index", nodes, sampler.sizes[end])
        count, self._ratio = self._pairs.shape[1], neg_sampling_ratio
        if not 0 <= self._ratio < math.inf:
            raise ValueError(f"neg_sampling_ratio is {self._ratio}; expected a number from 0")
        self._labels = None if edge_label is None else np.asarray(as_numpy(edge_label))
        if self._labels is not None and self._labels.shape[:1] != (count,):
            raise ValueError(f"edge_label has shape {list(self._labels.shape)}, for {count} pairs")
        if self._ratio and self._labels is None:
            self._labels = np.broadcast_to(np.float32(1), count)
        elif self._ratio and self._labels is not None and count and self._labels.min() == 0:
            self._labels = self._labels + 1
        super().__init__(count, batch_size, shuffle, **_PREFETCHING | options)
        self.pad, self._most = (
            self.pad or capacity is not None,
            batch_size + math.ceil(batch_size * self._ratio),
        )
        ends = self._kind[::2]
        seeds = {end: min(self._most * ends.count(end), sampler.sizes[end]) for end in ends}
        self._sizes = _capacity(capacity, sampler.bound(seeds))

    def _negatives(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        bounds = [[self._sampler.sizes[end]] for end in self._kind[::2]]
        pairs, wanted = np.empty((2, count), np.int64), np.arange(count)
        for _ in range(_REDRAWS):
            pairs[:, wanted] = drawn = rng.integers(bounds, size=(2, len(wanted)))
            if not len(wanted := wanted[self._sampler.rows[self._kind].contains(*drawn)]):
                return pairs
        raise ValueError("nearly every pair of nodes is an edge, so no negative one can be drawn")

    def _batch(self, shares: list[NDArray[Any]], rng: np.random.Generator) -> Data:
        items, sampler, (first, _, second) = shares[self.rank], self._sampler, self._kind
        negatives = self._negatives(math.ceil(len(items) * self._ratio), rng)
        pairs = np.hstack([self._pairs[:, items].astype(np.int64), negatives])
        ends = {first: pairs.ravel()} if first == second else {first: pairs[0], second: pairs[1]}
        seeds = {kind: np.unique(nodes) for kind, nodes in ends.items()}
        batch = sampler.with_fields(sampler.sample(seeds, rng), self._sizes if self.pad else None)
        count = pairs.shape[1]
        size = self._most if self.pad else count
        index = np.stack(
            [seeds[first].searchsorted(pairs[0]), seeds[second].searchsorted(pairs[1])]
        )
        store = batch[self._kind]
        store["edge_label_index"] = padded(index, size, "edge_label_index", 1)
        if self._labels is not None:
            store["edge_label"] = padded(self._labels[items], size, "edge_label")
        if self.pad:
            store["edge_label_mask"] = np.arange(size) < count
        batch.setdefault(None, {})["input_id"] = padded(
            items, self.batch_size if self.pad else len(items), "input_id"
        )
        return merged(batch)
