"""Decides, once for a whole data set, what each field is of. docs/loaders.md has the rules.

A declaration settles a field. Otherwise its name proposes kinds, the graphs' shapes and values rule
some out, and a field for which several remain is refused.
"""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.names import MASKS
from xgnn.data.fields.stores import NODE, Field, Sizes, Stores, Type, field_of, typed, types_beside
from xgnn.data.fields.values import has_gradient, is_array, is_single, is_sparse, rows_of

Declarations = Mapping[str, str | Mapping[Type, str | None] | None]
INDICES = ("node_index", "edge_index")

# PyG's names that leave no choice, and those that are of the nodes wherever their rows allow it.
_FIXED = {
    **dict.fromkeys(("x", "pos"), "node"),
    **dict.fromkeys(("edge_attr", "edge_weight", "edge_type"), "edge"),
    **dict.fromkeys(("class_names", "ptr"), "graph"),
}
_OF_NODES = (*MASKS, "batch", "node_type", "node_ids", "n_id", "feat")
_USUALLY_OF_NODES = (*_OF_NODES, "y", "z", "normal", "forces")
# One row of these is the graph's, even if every graph has one node or one edge.
_USUALLY_OF_GRAPHS = ("y", "u", "cell", "pbc", "cutoff", "energy", "stress")
_PAIRS = re.compile(r"(^|_)edge_(label_)?index(_|\d|$)")


@functools.cache
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall("[a-z]+", name.lower()))


def _is_adjacency(name: str, value: object) -> bool:
    return "adj" in name and is_sparse(value) and value.shape[0] == value.shape[-1]


def has_numbers(value: object) -> bool:
    return is_array(value) or isinstance(value, int | float | complex | np.number | np.bool_)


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


class Rule(NamedTuple):
    """What was decided about a field."""

    kind: str  # as in `kinds=`, where an index field's name means a row for each of its entries
    owner: Type = None  # the nodes or edges that it has a row for, if that is known
    longest: int = 1  # its most rows in any graph
    is_guess: bool = False  # it rests on values, which later graphs have to bear out
    is_single: bool = False  # Python's floats, which have no dtype, and all fit float32

    @property
    def axis(self) -> int:
        return -1 if self.kind in INDICES else 0


class _Evidence:
    """What the graphs so far show of one field."""

    def __init__(self, key: Type, name: str, first: Any, declared: str | None) -> None:
        self.key, self.name, self.first = key, name, first
        self.own = own = str(getattr(name, "path", [name])[-1])  # of a dict's member, the key
        self.rows, self.columns = list[int](), list[int]()
        self.has_floats, self.is_single, self.is_scalar = False, True, True
        self.sure, self.proposed = declared, set[str]()  # of the kinds whose values change
        is_open = not declared and has_numbers(first) and not is_sparse(first)
        if not declared and key is not None and _is_adjacency(name, first):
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
        """Any kind whose values change in a batch. `fitting` are those that it has the rows of."""
        is_one, words = set(self.rows) == {1}, _words(self.own)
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
                raise _ambiguous(self.name, kinds + (plain or ["graph"]))
        elif self.proposed and joins and not self.is_scalar:
            is_named_so = self.own.endswith("_batch")
            if is_named_so and "group" in self.possible and max(self.rows) > 1:
                return "group"
            if self.possible or (is_named_so and not is_one):
                raise _ambiguous(self.name, ["group", *(plain or ["graph"])])
        return None


def _is_whole(value: object) -> bool:
    """Whether NumPy holds it as integers. An empty array is float64 only by accident."""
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


class Survey:
    """Reads the graphs of a data set. After some have been added, it gives a rule for each field.

    Args:
        kinds: the user's declarations.
        joins: whether the graphs will be joined. Otherwise there is one, and rows are picked.
        pads: whether joined graphs will be padded. Unpadded, all rows are joined alike.
    """

    def __init__(self, kinds: Declarations | None, joins: bool = False, pads: bool = False) -> None:
        if not isinstance(kinds, Mapping | None):
            raise TypeError(f"kinds is {kinds!r}; expected a dict, such as {{'charge': 'node'}}")
        self.kinds, self.joins, self.needs_owners = dict(kinds or {}), joins, pads or not joins
        if fixed := self.kinds.keys() & {"edge_index", "num_nodes"}:
            raise ValueError(f"kinds has {min(fixed)}, whose meaning is fixed; leave it out")
        self.sizes: dict[Type, list[int]] = {}
        self._seen: dict[Field, _Evidence] = {}

    def declared(self, key: Type, name: str) -> str | None:
        """The field's kind; None, if it is to be left out; or else ""."""
        kind = self.kinds.get(name, self.kinds.get(field_of(name), ""))
        return kind.get(key, "") if isinstance(kind, Mapping) else kind

    def read(self, graph: object) -> tuple[Stores, Sizes]:
        """The fields that are not left out, and the number of nodes and edges of each type."""
        nodes: Sizes = {}
        edges: Sizes = {}
        for key, store in (stores := typed(graph)).items():
            for name in list(store) if self.kinds else ():
                if self.declared(key, name) is None:
                    del store[name]
            if isinstance(key, tuple):
                edges[key] = store["edge_index"].shape[1]
                lasts = store["edge_index"].max(1).tolist() if edges[key] else (-1, -1)
                for end, last in zip(key[::2], lasts, strict=True):
                    nodes[end] = max(nodes.get(end, 0), int(last) + 1)
        for key, store in stores.items():
            if isinstance(key, str):
                reached, count = nodes.get(key, 0), store.pop("num_nodes", None)
                nodes[key] = (
                    self._node_count(key, store, reached, edges) if count is None else int(count)
                )
                if nodes[key] < reached:
                    raise IndexError(f"an edge has the end {reached - 1}, among {nodes[key]} nodes")
        return stores, nodes | edges

    def _node_count(self, key: str, store: Mapping[str, Any], reached: int, edges: Sizes) -> int:
        """As the fields say, or else as many as the edges reach."""
        rows = {name: count for name, x in store.items() if (count := rows_of(x)) is not None}
        for name, count in rows.items():
            if (self.declared(key, name) or _FIXED.get(field_of(name))) == "node":
                return count
        undeclared = {name: count for name, count in rows.items() if not self.declared(key, name)}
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

    def add(self, stores: Stores, sizes: Sizes) -> None:
        fields = {(key, name): x for key, store in stores.items() for name, x in store.items()}
        for (key, name), value in () if self.sizes else fields.items():
            kind = (
                "node_index"
                if name == "edge_index" and key is not None
                else self.declared(key, name)
            )
            self._seen[key, name] = _Evidence(key, name, value, kind)
        check_same_fields(fields.keys() ^ self._seen.keys())
        for key in self.sizes or sizes:
            self.sizes.setdefault(key, []).append(sizes.get(key, 0))
        for at, value in fields.items():
            self._seen[at].add(value, sizes)

    @property
    def is_in_doubt(self) -> bool:
        """Whether more graphs could change what happens to a field's values."""
        return any(x.possible or (x.has_floats and x.is_single) for x in self._seen.values())

    @property
    def has_gradient(self) -> bool:
        return any(has_gradient(seen.first) for seen in self._seen.values())

    def rules(self) -> dict[Field, Rule]:
        names = {spelling for _, name in self._seen for spelling in (name, field_of(name))}
        for name, kind in self.kinds.items():
            if name not in names and kind is not None:
                raise ValueError(f"kinds has {name!r}, but the fields are {sorted(names)}")
        # The indices go first, since other fields may have a row for each of their entries.
        rules = {at: rule for at, seen in self._seen.items() if (rule := self._renumbered(seen))}
        indices = {at: rule for at, rule in rules.items() if rule.kind in INDICES}
        return {at: rules.get(at) or self._plain(seen, indices) for at, seen in self._seen.items()}

    def _fitting(self, key: Type, lengths: list[int]) -> list[str]:
        """Which of "node" and "edge" there are as many of, in every graph."""
        return [kind for kind, owner in types_beside(key).items() if self.sizes[owner] == lengths]

    def _renumbered(self, seen: _Evidence) -> Rule | None:
        """The rule of a field whose values change in a batch."""
        key, beside = seen.key, types_beside(seen.key)
        kind = seen.sure or seen.guess(self._fitting(key, seen.rows), self.joins)
        if kind not in (*INDICES, "group", "adjacency"):
            return None
        is_placed = "edge" in beside if kind == "edge_index" else key is not None or kind == "group"
        if not is_placed or (kind == "adjacency" and len(targets_of(kind, key)) > 1):
            raise ValueError(f"{seen.name} of {key or 'the graph'} cannot have the kind {kind!r}")
        lengths = seen.columns if kind in INDICES else seen.rows
        fitting = self._fitting(key, lengths) if self.needs_owners else []
        owner = beside[fitting[-1 if np.ndim(seen.first) > 1 else 0]] if fitting else None
        return Rule(kind, owner, max(lengths), is_guess=bool(seen.possible))

    def _plain(self, seen: _Evidence, indices: Mapping[Field, Rule]) -> Rule:
        """The rule of a field whose values stay as they are."""
        key, name, beside = seen.key, seen.name, types_beside(seen.key)
        leaders = {n: rule for (k, n), rule in indices.items() if k == key and n != "edge_index"}
        expected = {kind: self.sizes[owner] for kind, owner in beside.items()}
        expected |= {"graph": seen.rows} | {n: self._seen[key, n].columns for n in leaders}
        following = [n for n in leaders if expected[n] == seen.rows]
        if (kind := seen.sure or self._kind_of_rows(seen, following)) not in expected:
            known = [*expected, *INDICES, "group", "adjacency"]
            raise ValueError(f"kinds has {kind!r} for {name}; expected one of {known}, or None")
        for found, count in zip(seen.rows, expected[kind], strict=True):
            check_rows(name, found, count, f"entries of {kind}" if kind in leaders else f"{kind}s")
        owner = leaders[kind].owner if kind in leaders else beside.get(kind)
        return Rule(kind, owner, max(seen.rows), is_single=seen.has_floats and seen.is_single)

    def _kind_of_rows(self, seen: _Evidence, following: list[str]) -> str:
        """`following` are the index fields that have as many entries as it has rows."""
        name, family, words = seen.name, field_of(seen.name), _words(seen.name)
        if seen.is_scalar or (self.joins and not is_array(seen.first)):
            return "graph"
        if (fixed := _FIXED.get(family)) in (*types_beside(seen.key), "graph"):
            return str(fixed)
        if not self.needs_owners:
            return "graph"
        if named := [n for n in following if name.startswith(n.removesuffix("_index"))]:
            return max(named, key=len)
        fitting, is_one = self._fitting(seen.key, seen.rows), set(seen.rows) == {1}
        if is_one and (not fitting or family in _USUALLY_OF_GRAPHS or "graph" in words):
            return "graph"
        if not fitting and not self.joins:
            fitting = following
        may_be_whole = is_one or ("graph" in words and len(set(seen.rows)) == 1)
        choices = [*fitting, *["graph"] * (may_be_whole or not fitting)]
        hints = words & {"node", "edge"} | ({"node"} if family in _USUALLY_OF_NODES else set())
        hints |= {"edge"} if family == "shifts" else set()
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


def check_free(stores: Stores, key: Type, *names: str) -> None:
    """Refuses to write over a field of the user's. Under None, all types are searched."""
    homes = stores if key is None else [key, None, *[NODE] * (len(types_beside(key)) > 1)]
    if taken := {field_of(own) for home in homes for own in stores.get(home, ())} & {*names}:
        name = min(taken)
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
