"""Splits the edges for link prediction, so that no held-out link shows among the messages."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.pair_keys import Integers, is_symmetric, keys_of, places_among
from xgnn.core.record.store import EdgeType, full_edge_type
from xgnn.core.seeds import generator
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.labels import with_room_for_negatives
from xgnn.data.fields.mirrors import mirrors_of
from xgnn.data.fields.stores import EDGE
from xgnn.data.fields.values import held, map_dicts, padded, taken
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.data.transforms.node_split import amount
from xgnn.ops.negatives import free_pairs, free_unordered_pairs

# The roles of a link. Each graph's labels have one role, and its messages have the earlier ones.
_MESSAGE, _TRAIN, _VAL, _TEST, _PADDING = range(5)


class _Links:
    """One type's edges as links. Duplicates are one link, as are reverses if they are joined."""

    def __init__(self, edges: Integers, width: int, joins_reverses: bool) -> None:
        self.width, self.joins_reverses = width, joins_reverses
        self.keys = keys_of(np.sort(edges, 0) if joins_reverses else edges, width)

    def roles_of(self, edges: Integers, roles: Integers) -> Integers:
        """Each edge's role, from its link's. An edge that is no link only carries messages."""
        source, target = np.sort(edges, 0) if self.joins_reverses else edges
        places = places_among(source * self.width + target, self.keys)
        return np.where((edges < 0).any(0), _PADDING, np.append(roles, _MESSAGE)[places])


class _Edges(NamedTuple):
    """One type's edges, and what becomes of each."""

    key: EdgeType
    ends: Integers
    roles: Integers
    lacks_reverse: NDArray[np.bool_] | None  # None if the graph is directed


def _lacks_reverse(edges: Integers, width: int) -> NDArray[np.bool_]:
    return places_among(edges[1] * width + edges[0], keys_of(edges, width)) < 0


@dataclass
class RandomLinkSplit(BaseTransform):
    """Splits the edges into a training, a validation and a test graph, for link prediction.

    Each graph has the pairs to predict as `edge_label_index`, with their labels as `edge_label`.
    Its `edge_index` has the edges that carry messages: the training links, and in the test graph
    the validation links too. An edge's duplicates and its reverse are held out with it, so no
    held-out link shows among the messages. The negative pairs are distinct, and none is an edge of
    the whole graph.

    ```python
    import xgnn

    split = xgnn.transforms.RandomLinkSplit(num_val=0.1, num_test=0.2, seed=0)
    train, val, test = split(xgnn.data.karate_club())
    assert test.edge_label_index.shape == (2, 30)  # 15 links and 15 negative pairs
    ```

    Args:
        num_val: The number of validation links, or as a float their share of all links.
        num_test: The number of test links, or as a float their share of all links.
        is_undirected: Whether each link is labelled once and carries messages both ways. By default
            that is so if every edge has its reverse. An edge and its reverse land in different
            graphs only if you pass False.
        key: The field that holds the edges' labels. Without that field, every link has the label 1.
            Negative pairs get 0, and classes that count from 0 are raised by 1 to make room.
        split_labels: Whether to give the positive and the negative pairs apart, as
            `pos_edge_label_index` and `neg_edge_label_index`, each with its labels.
        add_negative_train_samples: Whether the training graph gets negative pairs too.
        neg_sampling_ratio: The number of negative pairs for each labelled link.
        disjoint_train_ratio: The number, or the share, of training links that are only labels and
            carry no messages. With 0, every training link is both.
        edge_types: In a heterogeneous graph, the edge type or the list of edge types to split.
        rev_edge_types: For each of `edge_types`, the type that holds its reverses. By default that
            is the type with `rev_` before the relation's name, and any type whose edges are mostly
            those reverses.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
        seed: A seed with which every call gives the same result. Without one, each call draws anew,
            and follows `torch.manual_seed` if torch is imported.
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
            labelled, *others = self._dealt(data, key, reverses, rng)
            for graph, last in zip(graphs, (_MESSAGE, _TRAIN, _VAL), strict=True):
                for edges in (labelled, *others):
                    self._keep_messages(data, graph, edges, fields[edges.key], last)
            self._label(data, graphs, labelled, rng)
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
        if self.rev_edge_types is None:
            edges = {key: parts.edges_on_host(data, key) for key in known}
            reverses = [mirrors_of(full("edge_types", key), edges) for key in keys]
        elif len(given) == len(keys):
            reverses = [[full("rev_edge_types", key)] if key else [] for key in given]
        else:
            raise ValueError(f"rev_edge_types has {len(given)} types, for {len(keys)} edge_types")
        types = {}
        for key, own in zip([full("edge_types", x) for x in keys], reverses, strict=True):
            if own and own[0][::2] != key[::-2]:
                raise ValueError(f"{own[0]} cannot hold the reverses of {key}")
            types[key] = [other for other in own if other != key]
        changed = [x for key, own in types.items() for x in (key, *own)]
        if twice := [x for x in changed if changed.count(x) > 1]:
            raise ValueError(
                f"{twice[0]} holds the reverses of another of edge_types; list only one, or if "
                "they are unrelated, pass None for each in rev_edge_types"
            )
        return types

    def _dealt(
        self, data: Any, key: EdgeType, reverses: list[EdgeType], rng: np.random.Generator
    ) -> list[_Edges]:
        """The edges of a type and of its reverses, with roles that are drawn for their links."""
        ends, width = parts.edges_on_host(data, key), parts.count_of(data, key[2])
        links = _Links(ends, width, key[0] == key[2] and self.is_undirected is not False)
        is_undirected = links.joins_reverses and (self.is_undirected or is_symmetric(ends))
        roles, dealt = rng.permutation(self._roles(len(links.keys))), []
        for own in (key, *reverses):
            ends = parts.edges_on_host(data, own)
            own_roles = links.roles_of(ends if own == key else ends[::-1], roles)
            dealt.append(
                _Edges(own, ends, own_roles, _lacks_reverse(ends, width) if is_undirected else None)
            )
        return dealt

    def _roles(self, count: int) -> Integers:
        val = amount("num_val", self.num_val, count, int)
        test = amount("num_test", self.num_test, count, int)
        apart = amount("disjoint_train_ratio", self.disjoint_train_ratio, count - val - test, int)
        if val + test + max(apart, 0) >= count:
            raise ValueError(f"of {count} links, none is left to carry messages in training")
        return np.repeat(np.arange(4), [count - val - test - apart, apart, val, test])

    def _keep_messages(
        self, data: Any, graph: Any, edges: _Edges, names: list[str], last: int
    ) -> None:
        old, new = parts.store_of(data, edges.key), parts.store_of(graph, edges.key)
        rows = np.flatnonzero(edges.roles <= last)
        mirrored = rows[:0] if edges.lacks_reverse is None else rows[edges.lacks_reverse[rows]]
        new.edge_index = parts.beside(
            data, np.hstack([edges.ends[:, rows], edges.ends[::-1, mirrored]])
        )
        rows = np.append(rows, mirrored)
        for name in names:
            # The labels of the edges that carry messages would give the training labels away.
            new[name] = (
                None if name == self.key else map_dicts(partial(taken, rows=rows), old[name])
            )

    def _label(
        self, data: Any, graphs: Sequence[Any], labelled: _Edges, rng: np.random.Generator
    ) -> None:
        key, edges, roles, lacks_reverse = labelled
        store = parts.store_of(data, key)
        if f"{self.key}_index" in store:
            raise ValueError(
                f"data has an {self.key}_index already; delete it, or pass another key"
            )
        if lacks_reverse is not None:  # label each link once, from its lower node to its higher
            roles = np.where((edges[0] > edges[1]) & ~lacks_reverse, _PADDING, roles)
        first = _TRAIN if (roles == _TRAIN).any() else _MESSAGE
        chosen = [rng.permutation(np.flatnonzero(roles == x)) for x in (first, _VAL, _TEST)]
        counts = [int(len(rows) * self.neg_sampling_ratio) for rows in chosen]
        counts[0] *= self.add_negative_train_samples
        labels = held(store[self.key]) if self.key in store else None
        if labels is not None and tuple(np.shape(labels)[:1]) != (len(roles),):
            raise ValueError(f"{self.key} must have a row for each of the {len(roles)} edges")
        if labels is None or any(counts):
            labels = with_room_for_negatives(labels, len(roles), self.key)
        negatives = _negatives(data, labelled, counts, rng)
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


def _negatives(
    data: Any, edges: _Edges, counts: list[int], rng: np.random.Generator
) -> list[Integers]:
    wanted, key = sum(counts), edges.key
    # Padded nodes come last.
    sources, targets = (
        int(parts.real_nodes(parts.store_of(data, end), parts.count_of(data, end)).sum())
        for end in key[::2]
    )
    if edges.lacks_reverse is not None:
        pairs = free_unordered_pairs(edges.ends, targets, wanted, rng)
    else:
        pairs = free_pairs(
            edges.ends, targets if key[0] == key[2] else (sources, targets), wanted, rng
        )
    if (found := pairs.shape[1]) < wanted:
        warnings.warn(f"the graph has only {found} of {wanted} negative pairs", stacklevel=5)
    return np.split(pairs, np.cumsum(counts[:2]) * found // max(wanted, 1), 1)
