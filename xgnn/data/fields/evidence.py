"""What a field's name and values say about its kind."""

import functools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.kinds import (
    has_numbers,
    length_of,
    numbers_groups,
    targets_of,
)
from xgnn.data.fields.stores import Sizes, Type, types_beside
from xgnn.data.fields.values import is_single, is_sparse

_PAIRS = re.compile(r"(^|_)edge_(label_)?index(_|\d|$)")


@functools.cache
def words_in(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall("[a-z]+", name.lower()))


def is_adjacency(name: str, value: object) -> bool:
    return "adj" in name and is_sparse(value) and value.shape[0] == value.shape[-1]


class Evidence:
    """What the graphs that were read so far show about one field.

    `sure` is the kind, if a declaration or the name settles it. `proposed` has the kinds that the
    name suggests and that renumber values, and `possible` those that no value has ruled out.
    """

    def __init__(
        self, key: Type, name: str, first: Any, declared: str | None, is_followed: bool
    ) -> None:
        self.key, self.name, self.first = key, name, first
        self.own = own = str(getattr(name, "path", [name])[-1])  # of a dict's member, the key
        self.rows, self.columns = list[int](), list[int]()
        self.has_floats, self.is_single, self.is_scalar = False, True, True
        self.sure, self.proposed = declared, set[str]()  # of the kinds whose values change
        is_open = not (declared or is_followed) and has_numbers(first) and not is_sparse(first)
        if not declared and key is not None and is_adjacency(name, first):
            self.sure = "adjacency"
        elif is_open and key is not None and ("index" in own or own == "face"):
            self.proposed = {"node_index", *["edge_index"] * ("edge" in types_beside(key))}
            is_pairs = np.shape(first)[:1] == (2,) and _PAIRS.search(own)
            if (own == "face" or is_pairs) and np.ndim(first) == 2 and _is_whole(first):
                self.sure, self.proposed = "node_index", set()
        elif is_open and "batch" in own and name not in ("batch", "batch_size"):
            self.proposed = {"group", "from 0"}
        self.possible = set(self.proposed)  # those that no value has ruled out

    def add(self, value: object, sizes: Sizes) -> None:
        self.rows.append(length_of(value))
        self.columns.append(length_of(value, -1))
        self.is_scalar &= not getattr(value, "ndim", isinstance(value, list | tuple))
        self.has_floats |= type(value) is float
        self.is_single = self.is_single and type(value) in (int, float) and is_single(value)
        if self.possible and not _is_whole(value):
            self.proposed, self.possible = set(), set()
        elif self.possible and (array := np.asarray(value)).size:
            self.possible = {x for x in self.possible if _allows(x, self.key, array, sizes)}

    def guess(self, fitting: list[str], joins: bool) -> str | None:
        """The field's kind if a batch must renumber it, or else None. It raises if that is unclear.

        `fitting` has "node" or "edge" if the field has as many rows as there are of those.
        """
        is_one, words = set(self.rows) == {1}, words_in(self.own)
        plain = [*fitting, *["graph"] * is_one]
        if "node_index" in self.proposed:
            # A hypergraph's second row numbers its hyperedges, and not its nodes.
            is_table = np.ndim(self.first) == 2 and not plain and "hyperedge" not in self.own
            if is_table and "node_index" in self.possible:
                return "node_index"
            if "edge" not in plain and "edge" not in words:
                self.possible.discard("edge_index")
            if joins and not (plain and (not self.possible or (is_one and "graph" in words))):
                kinds = sorted(self.possible, reverse=True)
                raise ambiguous(self.name, kinds + (plain or ["graph"]))
        elif self.proposed and joins and not self.is_scalar:
            is_named_so = self.own.endswith("_batch")
            if is_named_so and "group" in self.possible and max(self.rows) > 1:
                return "group"
            if self.possible or (is_named_so and not is_one):
                raise ambiguous(self.name, ["group", *(plain or ["graph"])])
        return None


def _is_whole(value: object) -> bool:
    """Whether the value holds integers. An empty array counts, whatever its dtype."""
    if isinstance(value, np.ndarray):
        return not value.size or value.dtype.kind in "iu"
    return type(value) is int or isinstance(value, np.integer)


def _allows(kind: str, key: Type, value: NDArray[np.integer], sizes: Sizes) -> bool:
    if kind == "group":
        return numbers_groups(value)
    if kind == "from 0":
        return bool(value.min() <= 0)
    counts = [sizes[target] for target in targets_of(kind, key)]
    if len(counts) > 1 and value.shape[:1] != (len(counts),):
        return False
    return bool(value.min() >= -1 and (value.reshape(len(counts), -1).max(1) < counts).all())


_MEANINGS = {
    "node": "it has a row for each node",
    "edge": "it has a row for each edge",
    "graph": "it belongs to the whole graph",
    "node_index": "it lists nodes, which a batch renumbers",
    "edge_index": "it lists edges, which a batch renumbers",
    "group": "it numbers groups, which count on from graph to graph",
}


def ambiguous(name: str, kinds: list[str]) -> ValueError:
    ways = (
        f"kinds={{{name!r}: {kind!r}}} if "
        + _MEANINGS.get(kind, f"it has a row for each entry of {kind}")
        for kind in kinds
    )
    return ValueError(
        f"the name and the shape of {name} do not tell its kind; pass " + "; or ".join(ways)
    )
