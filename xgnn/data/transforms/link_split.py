"""Splits the edges for link prediction, so that no held-out link shows among the messages."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from xgnn.core.record.store import EdgeType, full_edge_type
from xgnn.core.seeds import generator
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.labels import with_room_for_negatives
from xgnn.data.fields.stores import EDGE
from xgnn.data.fields.values import held, map_dicts, padded, taken
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.data.transforms.node_split import amount
from xgnn.ops.negatives import Integers, free_pairs, free_unordered_pairs, is_among, keys_of

# What becomes of a link. A split's messages are the links up to some role, and its labels are one.
_MESSAGE, _TRAIN, _VAL, _TEST, _PADDING = range(5)


class _Links:
    """One type's edges as links. Duplicates are one link, as are reverses if it is undirected."""

    def __init__(self, edges: Integers, width: int, is_undirected: bool) -> None:
        self.width, self.is_undirected = width, is_undirected
        self.keys = keys_of(np.sort(edges, 0) if is_undirected else edges, width)
        self.roles = np.zeros(len(self.keys), int)

    def roles_of(self, edges: Integers) -> Integers:
        """An edge that is none of the links only carries messages."""
        source, target = np.sort(edges, 0) if self.is_undirected else edges
        keys = source * self.width + target
        roles = np.append(self.roles, _MESSAGE)[self.keys.searchsorted(keys)]
        return np.where((edges < 0).any(0), _PADDING, roles * is_among(keys, self.keys))


@dataclass
class RandomLinkSplit(BaseTransform):
    """Gives a training, a validation and a test graph, with `edge_label_index` and `edge_label`.

    The first two pass messages along the training links, and the third along the validation links
    too. An edge's duplicates and its reverse are held out with it. The negative pairs are distinct,
    and are no edges of the whole graph.

    Args:
        num_val: the number of validation links, or as a float their share.
        num_test: the same for the test links.
        is_undirected: whether an edge and its reverse are one link, which is labelled once and
            sends both ways. By default they are if every edge has its reverse.
        key: the field of the labels, which are 1 if there is none. Negative pairs get 0, as in
            `LinkNeighborLoader`.
        split_labels: whether to give `pos_edge_label_index`, `neg_edge_label_index` and their
            labels in place of the two.
        add_negative_train_samples: whether the training graph has negative pairs too.
        neg_sampling_ratio: the number of negative pairs for each labelled edge.
        disjoint_train_ratio: the number or the share of training links that are only labels. With
            0, all of them are both labels and messages.
        edge_types: in a heterogeneous graph, the type or the list of types to split.
        rev_edge_types: for each of those, the type that has its reverses. By default that is any
            type with just those edges, or with "rev_" before its name.
        kinds: what fields are of, as in `DataLoader`.
        seed: by default it follows `torch.manual_seed` if torch is imported, and else is fresh.
    """

    num_val: int | float = 0.1
    num_test: int | float = 0.2
    is_undirected: bool | None = None
    key: str = "edge_label"
    split_labels: bool = False
    add_negative_train_samples: bool = True
    neg_sampling_ratio: float = 1.0
    disjoint_train_ratio: int | float = 0.0
    edge_types: EdgeType | list[EdgeType] | None = None
    rev_edge_types: EdgeType | Sequence[EdgeType | None] | None = None
    _: KW_ONLY
    kinds: Declarations | None = None
    seed: int | None = None

    def forward(self, data: Any) -> tuple[Any, Any, Any]:
        if not 0 <= self.neg_sampling_ratio < np.inf:
            raise ValueError(f"neg_sampling_ratio is {self.neg_sampling_ratio}; expected 0 or more")
        graphs = copy.copy(data), copy.copy(data), copy.copy(data)
        fields, rng = parts.edge_fields(data, self.kinds), generator(self.seed)
        for key, reverses in self._types(data).items():
            edges, width = parts.edges_on_host(data, key), parts.count_of(data, key[2])
            links = _Links(edges, width, self._is_undirected(key, edges, width, reverses))
            links.roles = rng.permutation(self._roles(len(links.keys)))
            for graph, last in zip(graphs, (_MESSAGE, _TRAIN, _VAL), strict=True):
                for own in (key, *reverses):
                    self._keep_messages(data, graph, own, own != key, fields[own], links, last)
            self._label(data, graphs, key, edges, links, rng)
        for graph in graphs:  # the last nodes may have lost their edges
            for end in parts.node_types(data):
                if parts.count_of(graph, end) != (count := parts.count_of(data, end)):
                    parts.store_of(graph, end).num_nodes = count
        return graphs

    def _types(self, data: Any) -> dict[EdgeType, list[EdgeType]]:
        """Each type to split, with those that hold its reverses."""
        if not parts.is_typed(data):
            parts.require(self, data, "edge_index")
            return {EDGE: []}
        known = parts.edge_types(data)

        def full(name: str, key: Any) -> EdgeType:
            if (found := key and full_edge_type(key, known)) not in known:
                raise ValueError(f"{name} has {key!r}; expected some of {known}")
            return found

        keys, given = (
            x if isinstance(x, list) else [x] for x in (self.edge_types, self.rev_edge_types)
        )
        given = given * len(keys) if given == [None] else given
        if len(given) != len(keys):
            raise ValueError(f"rev_edge_types has {len(given)} types, for {len(keys)} edge_types")
        types = {}
        for key, reverse in zip([full("edge_types", x) for x in keys], given, strict=True):
            named = reverse and full("rev_edge_types", reverse)
            types[key] = [x for x in known if x != key and (x == named or _mirrors(data, x, key))]
            if named and named[::2] != key[::-2]:
                raise ValueError(f"{named} cannot hold the reverses of {key}")
        changed = [x for key, reverses in types.items() for x in (key, *reverses)]
        if twice := [x for x in changed if changed.count(x) > 1]:
            raise ValueError(
                f"{twice[0]} holds the reverses of another of edge_types; list only one"
            )
        return types

    def _is_undirected(
        self, key: EdgeType, edges: Integers, width: int, reverses: list[EdgeType]
    ) -> bool:
        if key[0] != key[2] or self.is_undirected is not None:
            return key[0] == key[2] and bool(self.is_undirected) and not reverses
        return np.array_equal(keys_of(edges, width), keys_of(edges[::-1], width))

    def _roles(self, count: int) -> Integers:
        val = amount("num_val", self.num_val, count, int)
        test = amount("num_test", self.num_test, count, int)
        apart = amount("disjoint_train_ratio", self.disjoint_train_ratio, count - val - test, int)
        if val + test + max(apart, 0) >= count:
            raise ValueError(f"of {count} links, none is left to carry messages in training")
        return np.repeat(np.arange(4), [count - val - test - apart, apart, val, test])

    def _keep_messages(
        self,
        data: Any,
        graph: Any,
        key: EdgeType,
        is_reverse: bool,
        names: list[str],
        links: _Links,
        last: int,
    ) -> None:
        edges, old, new = (
            parts.edges_on_host(data, key),
            *(parts.store_of(x, key) for x in (data, graph)),
        )
        rows = np.flatnonzero(links.roles_of(edges[::-1] if is_reverse else edges) <= last)
        kept = edges[:, rows]
        if links.is_undirected:
            is_one_way = ~is_among(kept[1] * links.width + kept[0], keys_of(kept, links.width))
            rows, kept = (
                np.append(rows, rows[is_one_way]),
                np.hstack([kept, kept[::-1, is_one_way]]),
            )
        new.edge_index = parts.beside(data, kept)
        for name in names:
            # The labels of the edges that carry messages would give the training labels away.
            new[name] = (
                None if name == self.key else map_dicts(partial(taken, rows=rows), old[name])
            )

    def _label(
        self,
        data: Any,
        graphs: Sequence[Any],
        key: EdgeType,
        edges: Integers,
        links: _Links,
        rng: np.random.Generator,
    ) -> None:
        store, roles = parts.store_of(data, key), links.roles_of(edges)
        if f"{self.key}_index" in store:
            raise ValueError(
                f"data has an {self.key}_index already; delete it, or pass another key"
            )
        if links.is_undirected:  # of an edge and its reverse, the one that goes up
            has_reverse = is_among(edges[1] * links.width + edges[0], keys_of(edges, links.width))
            roles[(edges[0] > edges[1]) & has_reverse] = _PADDING
        first = _TRAIN if (links.roles == _TRAIN).any() else _MESSAGE
        chosen = [rng.permutation(np.flatnonzero(roles == x)) for x in (first, _VAL, _TEST)]
        counts = [int(len(rows) * self.neg_sampling_ratio) for rows in chosen]
        counts[0] *= self.add_negative_train_samples
        labels = held(store[self.key]) if self.key in store else None
        if labels is not None and tuple(np.shape(labels)[:1]) != (len(roles),):
            raise ValueError(f"{self.key} must have a row for each of the {len(roles)} edges")
        if labels is None or any(counts):
            labels = with_room_for_negatives(labels, len(roles), self.key)
        negatives = _negatives(data, key, edges, links, counts, rng)
        for graph, rows, absent in zip(graphs, chosen, negatives, strict=True):
            pairs, new = np.hstack([edges[:, rows], absent]), parts.store_of(graph, key)
            values = padded(taken(labels, rows), pairs.shape[1], with_zeros=True)
            sets = {"": slice(None)}
            if self.split_labels:
                sets = {"pos_": slice(len(rows))} | (
                    {"neg_": slice(len(rows), None)} if absent.size else {}
                )
            for prefix, part in sets.items():
                new[prefix + self.key] = parts.beside(data, values[part])
                new[f"{prefix}{self.key}_index"] = parts.beside(data, pairs[:, part].copy())


def _mirrors(data: Any, other: EdgeType, key: EdgeType) -> bool:
    if other[::2] != key[::-2]:
        return False
    if f"rev_{key[1]}" == other[1] or f"rev_{other[1]}" == key[1]:
        return True
    width = parts.count_of(data, key[2])
    own, others = parts.edges_on_host(data, key), parts.edges_on_host(data, other)
    return np.array_equal(keys_of(own, width), keys_of(others[::-1], width))


def _negatives(
    data: Any,
    key: EdgeType,
    edges: Integers,
    links: _Links,
    counts: list[int],
    rng: np.random.Generator,
) -> list[Integers]:
    wanted, sizes = sum(counts), (parts.count_of(data, key[0]), links.width)
    if links.is_undirected:
        pairs = free_unordered_pairs(edges, links.width, wanted, rng)
    else:
        pairs = free_pairs(edges, links.width if key[0] == key[2] else sizes, wanted, rng)
    if (found := pairs.shape[1]) < wanted:
        warnings.warn(f"the graph has only {found} of {wanted} negative pairs", stacklevel=5)
    return np.split(pairs, np.cumsum(counts[:2]) * found // max(wanted, 1), 1)
