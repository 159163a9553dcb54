"""Batches that are sampled from one large graph."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations, Rule, check_free
from xgnn.data.fields.stores import EDGE, NODE, Field, Sizes, Stores, Type
from xgnn.data.fields.values import as_numpy, check_detached, has_gradient, held, padded, taken
from xgnn.data.loaders.batches import with_rows
from xgnn.data.loaders.epochs import Loader, Shares
from xgnn.data.loaders.sampling import Fanouts, Sampler
from xgnn.data.loaders.subgraphs import Fields, surveyed

Capacity = tuple[int, int] | list[int] | dict[Any, int] | None
Selection = ArrayLike | Type | tuple[Type, ArrayLike | None]  # of nodes or pairs, with any type
_PREFETCHING: dict[str, Any] = {"num_workers": 1}
_REDRAWS = 1000
_PROBED_EDGES = 256  # if each of so many has its reverse, the graph is taken to be undirected


def _indices(name: str, values: ArrayLike, count: int) -> NDArray[Any]:
    values = np.asarray(values)
    if values.size and values.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {values.dtype}; expected integers")
    if (outside := (values < 0) | (values >= count)).any():
        raise IndexError(f"{name} has {values[outside][0]}, which is outside [0, {count})")
    return np.asarray(values, np.int64)


class _SamplingLoader(Loader):
    """What the loaders of nodes and of pairs share."""

    _fields: Fields
    _sampler: Sampler

    def _of_type(self, name: str, given: object, only: Type) -> tuple[Any, Any]:
        """The type that an argument names, as in ("paper", mask), and the rest of it."""
        if only in self._sampler.sizes:
            return only, as_numpy(given)
        known = [key for key in self._sampler.sizes if type(key) is type(only)]
        key, value = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        if not isinstance(key, str | tuple) or key not in known:
            raise ValueError(
                f"{name} must be one of the types {known}, or a pair that starts with one"
            )
        return key, as_numpy(value)

    def _pad_to(self, capacity: Capacity, bound: Sizes) -> None:
        """`bound` is the most that the fan-outs allow."""
        sizes = {} if capacity is None else capacity
        if isinstance(sizes, tuple | list) and len(sizes) == 2:
            sizes = {NODE: sizes[0], EDGE: sizes[1]}
        if not isinstance(sizes, dict) or sizes.keys() - bound.keys():
            raise ValueError(f"capacity is {capacity}; expected (nodes, edges), or a dict by type")
        self.pad = self.pad or capacity is not None
        self._sizes: Sizes | None = bound | sizes if self.pad else None

    def _sampled(
        self,
        seeds: dict[Type, NDArray[np.int64]],
        places: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> Stores:
        """The subgraph round `seeds`, for the items at these places of the input."""
        batch = self._fields.added_to(self._sampler.sample(seeds, rng), self._sizes)
        size = self.batch_size if self.pad else len(places)
        batch.setdefault(None, {})["input_id"] = padded(places, size)
        return batch


class NeighborLoader(_SamplingLoader):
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
        kinds: what fields are of, as in `DataLoader`.
        capacity: the (nodes, edges) to pad to, or a dict by type. A batch past it is an error. By
            default it is the most that the fan-outs allow.
        num_threads: those that sample one batch. No result depends on it.
        options: `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`, `num_workers` and
            `as_graph`, as in `DataLoader`. Here `num_workers` is 1 by default.
    """

    def __init__(
        self,
        data: object,
        num_neighbors: Fanouts,
        input_nodes: Selection = None,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        replace: bool = False,
        kinds: Declarations | None = None,
        capacity: Capacity = None,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        stores, sizes, rules = surveyed(data, kinds)
        self._sampler = Sampler(stores, sizes, num_neighbors, replace, num_threads)
        self._type, seeds = self._of_type("input_nodes", input_nodes, NODE)
        count = sizes[self._type]
        seeds = np.arange(count) if seeds is None else np.asarray(seeds)
        if seeds.ndim != 1 or (seeds.dtype == bool and len(seeds) != count):
            raise ValueError(
                f"input_nodes has shape {list(seeds.shape)}; expected indices, or a mask of {count}"
            )
        self._places = np.flatnonzero(seeds) if seeds.dtype == bool else np.arange(len(seeds))
        self._seeds = self._places if seeds.dtype == bool else _indices("input_nodes", seeds, count)
        super().__init__(len(self._seeds), batch_size, shuffle, True, **_PREFETCHING | options)
        repeats = min(len(self._seeds) - len(np.unique(self._seeds)), batch_size)
        repeats += batch_size * (batch_size > count)
        self._pad_to(capacity, self._sampler.bound({self._type: batch_size}, repeats))
        check_free(stores, None, "batch_size", *["seed_mask"] * self.pad)
        self._fields = Fields(stores, sizes, rules)
        self._is_live = any(map(has_gradient, self._fields.values.values()))

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        items = shares[self.rank]
        batch = self._sampled({self._type: self._seeds[items]}, self._places[items], rng)
        batch[None]["batch_size"] = len(places := batch[None]["input_id"])
        if self.pad:
            batch[None]["seed_mask"] = places >= 0
        return self._finished(batch, "n_id")


def _with_room_for_negatives(labels: Any, count: int) -> object:
    """The labels of the given pairs, none of which is the 0 that a negative pair gets."""
    if labels is None:
        return np.broadcast_to(np.float32(1), count)
    check_detached("edge_label", labels)
    if labels.ndim > 1 or not (labels == 0).any():
        return labels
    if labels.min() < 0 or np.isin(as_numpy(labels), (0, 1)).all():
        raise ValueError(
            "edge_label has 0, which is also the label of the pairs that neg_sampling_ratio adds. "
            "If 0 means that there is no link, pass only the other pairs, or no "
            "neg_sampling_ratio; if it is a class or a rating, pass labels that are all above 0"
        )
    is_small = isinstance(labels, np.ndarray) and labels.dtype.kind in "iu"
    return (labels.astype(np.int64) if is_small else labels) + 1


class LinkNeighborLoader(_SamplingLoader):
    """For each batch of node pairs, the subgraph that is sampled round their ends.

    A batch has the pairs as `edge_label_index`, in its own numbering, with `edge_label` and
    `input_id`; and if it is padded, `edge_label_mask`. As in PyG, a pair that is an edge of `data`
    may also carry messages. The arguments that are not listed here are those of `NeighborLoader`.

    Args:
        edge_label_index: the pairs [2, count]; by default all edges. With several types, an edge
            type or (type, pairs).
        edge_label: a value for each pair; by default that of `data`, if the pairs are its own.
        neg_sampling_ratio: the number of random pairs to add for each one. None of them is an edge
            of `data` or a given pair. Their label is 0, and the others' is 1, or their own. Classes
            from 0 are all raised by 1. Labels that are only 0 and 1 are refused.
    """

    def __init__(
        self,
        data: object,
        num_neighbors: Fanouts,
        edge_label_index: Selection = None,
        edge_label: ArrayLike | None = None,
        *,
        neg_sampling_ratio: float = 0.0,
        batch_size: int = 1,
        shuffle: bool = False,
        replace: bool = False,
        kinds: Declarations | None = None,
        capacity: Capacity = None,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        stores, sizes, rules = surveyed(data, kinds)
        self._sampler = sampler = Sampler(stores, sizes, num_neighbors, replace, num_threads)
        self._type, pairs = self._of_type("edge_label_index", edge_label_index, EDGE)
        self._pairs = np.asarray(sampler.edges[self._type] if pairs is None else pairs)
        if self._pairs.ndim != 2 or len(self._pairs) != 2:
            raise ValueError(
                f"edge_label_index has shape {list(self._pairs.shape)}; expected [2, pairs]"
            )
        for end, nodes in zip(self._type[::2], self._pairs, strict=True):
            _indices("edge_label_index", nodes, sampler.sizes[end])
        count, self._ratio = self._pairs.shape[1], neg_sampling_ratio
        if not 0 <= self._ratio < math.inf:
            raise ValueError(f"neg_sampling_ratio is {self._ratio}; expected a number from 0")
        self._of_pairs = self._own_fields(stores, rules, pairs is not None)
        if edge_label is not None:
            labels = held(edge_label)
            labels = labels if hasattr(labels, "shape") else np.asarray(labels)
            if tuple(labels.shape[:1]) != (count,):
                raise ValueError(f"edge_label has shape {list(labels.shape)}, for {count} pairs")
            self._of_pairs["edge_label"] = labels
        if self._ratio:
            labels = self._of_pairs.get("edge_label")
            self._of_pairs["edge_label"] = _with_room_for_negatives(labels, count)
        self._given = self._given_keys() if self._ratio and pairs is not None else None
        super().__init__(count, batch_size, shuffle, True, **_PREFETCHING | options)
        self._most, ends = batch_size + math.ceil(batch_size * self._ratio), self._type[::2]
        seeds = {end: min(self._most * ends.count(end), sizes[end]) for end in ends}
        self._pad_to(capacity, sampler.bound(seeds))
        check_free(stores, self._type, "edge_label", *["edge_label_mask"] * self.pad)
        self._fields = Fields(stores, sizes, rules)
        values = *self._fields.values.values(), *self._of_pairs.values()
        self._is_live = any(map(has_gradient, values))

    def _own_fields(
        self, stores: Stores, rules: dict[Field, Rule], are_given: bool
    ) -> dict[str, object]:
        """Takes the graph's own pairs out of `stores`. Their fields stay, if these are they."""
        home = NODE if self._type == EDGE else self._type
        store = stores[home]
        if "edge_label_index" not in store:
            is_of_edges = "edge_label" in store and rules[home, "edge_label"].kind == "edge"
            if is_of_edges and np.array_equal(self._pairs, self._sampler.edges[self._type]):
                return {"edge_label": store.pop("edge_label")}
            return {}
        if not are_given:
            raise ValueError(
                "data has an edge_label_index, and none was passed; pass that one as "
                "edge_label_index, or data.edge_index to take all the edges"
            )
        are_own = np.array_equal(store.pop("edge_label_index"), self._pairs)
        names = [name for name in store if rules[home, name].kind == "edge_label_index"]
        fields = {name: store.pop(name) for name in names}
        if not are_own and (others := fields.keys() - {"edge_label"}):
            raise ValueError(
                f"{min(others)} has a row for each of the graph's own pairs, but others were "
                f"passed as edge_label_index; leave it out with kinds={{{min(others)!r}: None}}"
            )
        return fields if are_own else {}

    def _keys(self, pairs: NDArray[np.integer]) -> NDArray[np.int64]:
        sources, targets = pairs.astype(np.int64)
        keys: NDArray[np.int64] = sources * self._sampler.sizes[self._type[2]] + targets
        return keys

    def _given_keys(self) -> NDArray[np.int64]:
        """A sorted number for each given pair; in an undirected graph, for its reverse too."""
        pairs, edges = self._pairs, self._sampler.edges[self._type]
        if self._type[0] == self._type[2] and edges.size:
            probed = edges[:, :: -(-edges.shape[1] // _PROBED_EDGES)]
            reverses = np.array(probed[::-1, (probed >= 0).all(0)], np.int64, order="C")
            if self._sampler.rows[self._type].contains(*reverses).all():
                pairs = np.hstack([pairs, pairs[::-1]])
        return np.sort(self._keys(pairs))

    def _is_positive(self, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._sampler.rows[self._type].contains(*pairs)
        if self._given is not None:
            keys = self._keys(pairs)
            found |= self._given.searchsorted(keys) < self._given.searchsorted(keys, "right")
        return found

    def _negatives(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        bounds = [[self._sampler.sizes[end]] for end in self._type[::2]]
        pairs, wanted = np.empty((2, count), np.int64), np.arange(count)
        for _ in range(_REDRAWS):
            pairs[:, wanted] = drawn = rng.integers(bounds, size=(2, len(wanted)))
            if not len(wanted := wanted[self._is_positive(drawn)]):
                return pairs
        raise ValueError("nearly every pair of nodes is an edge, so no negative one can be drawn")

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        items, (first, _, second) = shares[self.rank], self._type
        negatives = self._negatives(math.ceil(len(items) * self._ratio), rng)
        pairs = np.hstack([self._pairs[:, items].astype(np.int64), negatives])
        ends = {first: pairs.ravel()} if first == second else {first: pairs[0], second: pairs[1]}
        seeds = {key: np.unique(nodes) for key, nodes in ends.items()}
        batch, size = self._sampled(seeds, items, rng), self._most if self.pad else pairs.shape[1]
        index = [seeds[first].searchsorted(pairs[0]), seeds[second].searchsorted(pairs[1])]
        store = batch[self._type]
        store["edge_label_index"] = padded(np.stack(index), size, 1)
        for name, value in self._of_pairs.items():
            store[name] = with_rows(name, Rule("edge_label_index"), taken(value, items), size)
        if self.pad:
            store["edge_label_mask"] = np.arange(size) < pairs.shape[1]
        return self._finished(batch, "n_id")
