"""Decides, once for a whole data set, what each field is of. docs/loaders.md has the rules.

A declaration settles a field. Otherwise its name proposes kinds, the graphs' shapes and values rule
some out, and a field for which several remain is refused.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.names import MASKS
from xgnn.data.fields.stores import (
    NODE,
    Field,
    Member,
    Sizes,
    Stores,
    Type,
    field_of,
    typed,
    types_beside,
)
from xgnn.data.fields.values import has_gradient, is_array, is_single, is_sparse, rows_of

Declarations = Mapping[str, str | Mapping[Type, str | None] | None]
KINDS = ("node", "edge", "graph", "node_index", "edge_index", "group", "adjacency")
INDICES = ("node_index", "edge_index")

# PyG's names that leave no choice, and those that are of the nodes wherever their rows allow it.
_FIXED = {
    **dict.fromkeys(("x", "pos"), "node"),
    **dict.fromkeys(("edge_attr", "edge_weight", "edge_type"), "edge"),
    **dict.fromkeys(("class_names", "ptr"), "graph"),
}
_OF_NODES = (*MASKS, "batch", "node_type", "node_ids", "n_id", "feat")
_USUALLY_OF_NODES = (*_OF_NODES, "y", "z", "normal")
_PAIRS = re.compile(r"(^|_)edge_(label_)?index(_|\d|$)")


def _own_name(name: str) -> str:
    """Of a dict's member, the key."""
    return str(name.path[-1]) if isinstance(name, Member) else name


@functools.cache
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall("[a-z]+", name.lower()))


def _is_adjacency(name: str, value: object) -> bool:
    return "adj" in name and is_sparse(value) and value.shape[0] == value.shape[-1]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_)


def has_numbers(value: object) -> bool:
    return is_array(value) or _is_number(value)


def length_of(value: object, axis: int = 0) -> int:
    """The rows that it adds to a batch: one, for a number."""
    if isinstance(value, list | tuple):
        return len(value)
    return int(shape[axis]) if (shape := getattr(value, "shape", ())) else 1


def targets_of(kind: str, key: Type) -> tuple[Type, ...]:
    """The types that an index refers to: one for each of its rows, or one for all."""
    if kind == "edge_index":
        return (types_beside(key)["edge"],)
    return tuple(dict.fromkeys(key[::2])) if isinstance(key, tuple) else (key,)


def numbers_groups(value: NDArray[np.integer]) -> bool:
    """Whether it counts up from 0 in steps of 0 or 1, as `batch` does."""
    values = np.ravel(value)
    return not values[:1].any() and bool(np.isin(np.diff(values), (0, 1)).all())


class Kinds:
    """The user's declarations, by which it reads graphs."""

    def __init__(self, given: Declarations | None) -> None:
        if not isinstance(given, Mapping | None):
            raise TypeError(f"kinds is {given!r}; expected a dict, such as {{'charge': 'node'}}")
        self.given = dict(given or {})
        if fixed := self.given.keys() & {"edge_index", "num_nodes"}:
            raise ValueError(f"kinds has {min(fixed)}, whose meaning is fixed; leave it out")

    def of(self, key: Type, name: str) -> str | None:
        """The declared kind; None, for a field to leave out; or else ""."""
        kind = self.given.get(name, self.given.get(field_of(name), ""))
        return kind.get(key, "") if isinstance(kind, Mapping) else kind

    def read(self, graph: object) -> tuple[Stores, Sizes]:
        """The fields that are not left out, and the number of nodes and edges of each type."""
        stores = typed(graph)
        if self.given:
            stores = {
                key: {name: x for name, x in store.items() if self.of(key, name) is not None}
                for key, store in stores.items()
            }
        nodes: Sizes = {}
        edges: Sizes = {}
        for key, store in stores.items():
            if isinstance(key, tuple):
                edges[key] = store["edge_index"].shape[1]
                lasts = store["edge_index"].max(1).tolist() if edges[key] else (-1, -1)
                for end, last in zip(key[::2], lasts, strict=True):
                    nodes[end] = max(nodes.get(end, 0), int(last) + 1)
        for key, store in stores.items():
            if isinstance(key, str):
                reached = nodes.get(key, 0)
                nodes[key] = self._node_count(key, store, reached, edges)
                store.pop("num_nodes", None)
                if nodes[key] < reached:
                    raise IndexError(f"an edge has the end {reached - 1}, among {nodes[key]} nodes")
        return stores, nodes | edges

    def _node_count(self, key: str, store: Mapping[str, Any], reached: int, edges: Sizes) -> int:
        """As the fields say, or else as many as the edges reach."""
        if "num_nodes" in store:
            return int(store["num_nodes"])
        rows = {name: count for name, x in store.items() if (count := rows_of(x)) is not None}
        for name, count in rows.items():
            if (self.of(key, name) or _FIXED.get(field_of(name))) == "node":
                return count
        undeclared = {name: count for name, count in rows.items() if not self.of(key, name)}
        for name, count in undeclared.items():
            if _is_adjacency(name, store[name]) or (name in _OF_NODES and count >= reached):
                return count
        for name, count in undeclared.items():
            # The last nodes may have no edges, and then only such a field shows that they exist.
            is_other = name in _FIXED or _words(name) & {"edge", "graph", "index", "face"}
            if 0 < reached < count and count not in edges.values() and not is_other:
                raise ValueError(
                    f"{name} has {count} rows, and not one for each of {reached} nodes that the "
                    f"edges reach; set num_nodes, or pass kinds={{{name!r}: 'node'}} or 'graph'"
                )
        return reached


class Rule(NamedTuple):
    """What was decided about a field."""

    kind: str  # one of KINDS; or the name of an index field, with a row for each of its entries
    owner: Type = None  # the nodes or edges that it has a row for, if that is known
    longest: int = 1  # its most rows in any graph
    is_guess: bool = False  # it rests on values, which later graphs have to bear out
    is_single: bool = False  # Python's floats, which have no dtype, and all fit float32

    @property
    def axis(self) -> int:
        return -1 if self.kind in INDICES else 0


@dataclass
class _Evidence:
    """What the graphs so far show of one field."""

    first: Any
    possible: set[str]  # the kinds that its name proposes, and no value has ruled out
    is_single: bool = True
    has_floats: bool = False
    is_integer: bool = True
    is_scalar: bool = True
    rows: list[int] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)


def _proposed(key: Type, name: str, value: object) -> set[str]:
    """The kinds whose values change in a batch, as far as the name suggests one."""
    own = _own_name(name)
    if not has_numbers(value) or is_sparse(value) or name in ("batch", "batch_size"):
        return set()
    if key is not None and ("index" in own or own == "face"):
        return {"node_index", *(["edge_index"] if "edge" in types_beside(key) else [])}
    return {"group", "from 0"} if "batch" in own else set()


def _allows(kind: str, key: Type, value: NDArray[np.integer], sizes: Sizes) -> bool:
    if kind == "group":
        return numbers_groups(value)
    if kind == "from 0":
        return bool(value.min() <= 0)
    counts = [sizes[target] for target in targets_of(kind, key)]
    if len(counts) > 1 and value.shape[:1] != (len(counts),):
        return False
    return bool(value.min() >= -1 and (value.reshape(len(counts), -1).max(1) < counts).all())


class Survey:
    """Is shown the graphs of a data set, and then gives a rule for each field.

    Args:
        kinds: the declarations.
        joins: whether the graphs will be joined. Otherwise there is one, and rows are picked.
        pads: whether joined graphs will be padded. Unpadded, all rows are joined alike.
    """

    def __init__(self, kinds: Kinds, *, joins: bool, pads: bool = False) -> None:
        self.kinds, self.joins, self.needs_owners = kinds, joins, pads or not joins
        self.sizes: dict[Type, list[int]] = {}
        self._seen: dict[Field, _Evidence] = {}

    def add(self, stores: Stores, sizes: Sizes) -> None:
        fields = {(key, name): x for key, store in stores.items() for name, x in store.items()}
        if not self.sizes:
            for (key, name), value in fields.items():
                possible = set() if self.kinds.of(key, name) else _proposed(key, name, value)
                is_known = self._is_known_index(name, value)
                self._seen[key, name] = _Evidence(value, set() if is_known else possible)
        check_same_fields(fields.keys() ^ self._seen.keys())
        for key in self.sizes or sizes:
            self.sizes.setdefault(key, []).append(sizes.get(key, 0))
        for (key, name), value in fields.items():
            seen = self._seen[key, name]
            seen.rows.append(length_of(value))
            seen.columns.append(length_of(value, -1))
            seen.is_scalar &= not getattr(value, "ndim", isinstance(value, list | tuple))
            seen.has_floats |= type(value) is float
            seen.is_single = seen.is_single and type(value) in (int, float) and is_single(value)
            if seen.possible:
                array = np.asarray(value) if _is_number(value) else value
                if not isinstance(array, np.ndarray) or (
                    array.size and array.dtype.kind not in "iu"
                ):
                    seen.possible, seen.is_integer = set(), False
                elif array.size:
                    seen.possible = {k for k in seen.possible if _allows(k, key, array, sizes)}

    @property
    def is_in_doubt(self) -> bool:
        """Whether more graphs could change what happens to a field's values."""
        return any(x.possible or (x.has_floats and x.is_single) for x in self._seen.values())

    @property
    def has_gradient(self) -> bool:
        return any(has_gradient(seen.first) for seen in self._seen.values())

    def rules(self) -> dict[Field, Rule]:
        names = {spelling for _, name in self._seen for spelling in (name, field_of(name))}
        for name, kind in self.kinds.given.items():
            if name not in names and kind is not None:
                raise ValueError(f"kinds has {name!r}, but the fields are {sorted(names)}")
        # The indices go first, since other fields may have a row for each of their entries.
        rules = {at: rule for at in self._seen if (rule := self._renumbered(*at))}
        indices = {at: rule for at, rule in rules.items() if rule.kind in INDICES}
        return {at: rules.get(at) or self._plain(*at, indices) for at in self._seen}

    @staticmethod
    def _is_known_index(name: str, value: object) -> bool:
        if not isinstance(value, np.ndarray) or (value.size and value.dtype.kind not in "iu"):
            return name == "edge_index"
        own = _own_name(name)
        return value.ndim == 2 and (own == "face" or (len(value) == 2 and bool(_PAIRS.search(own))))

    def _fitting(self, key: Type, lengths: list[int]) -> list[str]:
        """Which of "node" and "edge" there are as many of, in every graph."""
        return [kind for kind, owner in types_beside(key).items() if self.sizes[owner] == lengths]

    def _renumbered(self, key: Type, name: str) -> Rule | None:
        """The rule of a field whose values change in a batch."""
        seen, declared = self._seen[key, name], self.kinds.of(key, name)
        kind = declared or self._guessed(key, name)
        if kind not in (*INDICES, "group", "adjacency"):
            return None
        beside = types_beside(key)
        is_placed = "edge" in beside if kind == "edge_index" else key is not None or kind == "group"
        if not is_placed or (kind == "adjacency" and len(targets_of(kind, key)) > 1):
            raise ValueError(f"{name} of {key or 'the whole graph'} cannot have the kind {kind!r}")
        lengths = seen.columns if kind in INDICES else seen.rows
        fitting = self._fitting(key, lengths) if self.needs_owners else []
        owner = beside[fitting[-1 if np.ndim(seen.first) > 1 else 0]] if fitting else None
        return Rule(kind, owner, max(lengths), is_guess=bool(seen.possible))

    def _guessed(self, key: Type, name: str) -> str | None:
        seen, own = self._seen[key, name], _own_name(name)
        if key is not None and self._is_known_index(name, seen.first):
            return "node_index"
        if key is not None and _is_adjacency(name, seen.first):
            return "adjacency"
        proposed = _proposed(key, name, seen.first) if seen.is_integer else set()
        is_one = set(seen.rows) == {1}
        plain = [*self._fitting(key, seen.rows), *["graph"] * is_one]
        if "node_index" in proposed:
            # A hypergraph's second row numbers its hyperedges, and not its nodes.
            is_table = np.ndim(seen.first) == 2 and not plain and "hyperedge" not in own
            if is_table and "node_index" in seen.possible:
                return "node_index"
            if "edge" not in plain and "edge" not in _words(own):
                seen.possible.discard("edge_index")
            is_plain = not seen.possible or (is_one and "graph" in _words(own))
            if self.joins and not (plain and is_plain):
                raise _ambiguous(
                    name, [*sorted(seen.possible, reverse=True), *(plain or ["graph"])]
                )
        elif proposed and self.joins and not seen.is_scalar:
            is_named_so = own.endswith("_batch")
            if is_named_so and "group" in seen.possible and max(seen.rows) > 1:
                return "group"
            if seen.possible or (is_named_so and not is_one):
                raise _ambiguous(name, ["group", *(plain or ["graph"])])
        return None

    def _plain(self, key: Type, name: str, indices: Mapping[Field, Rule]) -> Rule:
        """The rule of a field whose values stay as they are."""
        seen, beside = self._seen[key, name], types_beside(key)
        leaders = {n: rule for (k, n), rule in indices.items() if k == key and n != "edge_index"}
        kind = self.kinds.of(key, name) or self._kind_of_rows(key, name, leaders)
        if kind in leaders:
            lengths, what = self._seen[key, kind].columns, f"entries of {kind}"
        elif kind in beside:
            lengths, what = self.sizes[beside[kind]], f"{kind}s"
        elif kind == "graph":
            lengths, what = seen.rows, ""
        else:
            known = [*(k for k in KINDS if k in beside or k not in ("node", "edge")), *leaders]
            raise ValueError(f"kinds has {kind!r} for {name}; expected one of {known}, or None")
        for found, expected in zip(seen.rows, lengths, strict=True):
            check_rows(name, found, expected, what)
        owner = leaders[kind].owner if kind in leaders else beside.get(kind)
        return Rule(kind, owner, max(lengths), is_single=seen.has_floats and seen.is_single)

    def _kind_of_rows(self, key: Type, name: str, leaders: Mapping[str, Rule]) -> str:
        seen, family = self._seen[key, name], field_of(name)
        if seen.is_scalar or (self.joins and not is_array(seen.first)):
            return "graph"
        if (fixed := _FIXED.get(family)) in (*types_beside(key), "graph"):
            return str(fixed)
        if not self.needs_owners:
            return "graph"
        following = [n for n in leaders if self._seen[key, n].columns == seen.rows]
        if named := [n for n in following if name.startswith(n.removesuffix("_index"))]:
            return max(named, key=len)
        fitting, words = self._fitting(key, seen.rows), _words(name)
        is_one = set(seen.rows) == {1}
        if is_one and (not fitting or family in ("y", "u") or "graph" in words):
            return "graph"
        if not fitting and not self.joins:
            fitting = following
        may_be_whole = is_one or ("graph" in words and len(set(seen.rows)) == 1)
        choices = [*fitting, *["graph"] * (may_be_whole or not fitting)]
        hints = words & {"node", "edge"} | ({"node"} if family in _USUALLY_OF_NODES else set())
        choices = [kind for kind in choices if kind in hints] or choices
        if len(choices) > 1:
            raise _ambiguous(name, choices)
        return choices[0]


def check_same_fields(odd: set[Field]) -> None:
    if odd:
        name = min(name for _, name in odd)
        raise ValueError(
            f"only some of the graphs have {name}; give it to all, or pass kinds={{{name!r}: None}}"
        )


def check_rows(name: str, found: int, expected: int, what: str) -> None:
    if found != expected:
        raise ValueError(
            f"{name} has {found} rows; expected a row for each of {expected} {what}. If it is of "
            f"something else, say so, as in kinds={{{name!r}: 'graph'}}"
        )


def check_free(stores: Stores, key: Type, name: str) -> None:
    """Refuses to write over a field of the user's. Under None, all types are searched."""
    homes = stores if key is None else [key, None, *[NODE] * (len(types_beside(key)) > 1)]
    if any(field_of(own) == name for home in homes for own in stores.get(home, ())):
        raise ValueError(
            f"the graph has a field {name}, and the loader makes one of that name; rename it, or "
            f"leave it out with kinds={{{name!r}: None}}"
        )


_MEANINGS = {
    "node": "it has a row for each node",
    "edge": "it has a row for each edge",
    "graph": "it belongs to the whole graph",
    "node_index": "it lists nodes, which a batch renumbers",
    "edge_index": "it lists edges, which a batch renumbers",
    "group": "it numbers groups, which count on from graph to graph",
}


def _ambiguous(name: str, kinds: list[str]) -> ValueError:
    ways = (
        f"kinds={{{name!r}: {kind!r}}} if "
        + _MEANINGS.get(kind, f"it has a row for each entry of {kind}")
        for kind in kinds
    )
    return ValueError(
        f"the name and the shape of {name} do not tell its kind; pass " + "; or ".join(ways)
    )
