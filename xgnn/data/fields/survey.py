"""Decides, once for a whole data set, the kind of each field: of nodes, of edges, and so on.

A declaration in `kinds=` settles a field. Otherwise its name proposes kinds, the graphs' shapes and
values rule some out, and a field for which several remain is refused.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from xgnn.data.fields.evidence import Evidence, ambiguous, is_adjacency, words_in
from xgnn.data.fields.kinds import (
    INDICES,
    OWN_EDGES,
    Declarations,
    Rule,
    check_rows,
    check_same_fields,
    targets_of,
    without,
)
from xgnn.data.fields.names import MASKS
from xgnn.data.fields.stores import NODE, Field, Sizes, Stores, Type, field_of, typed, types_beside
from xgnn.data.fields.subclasses import Habit, habits_of, put_rows_first
from xgnn.data.fields.values import has_gradient, is_array, rows_of

# PyG's names that always have one kind. The two lists below are of the nodes if their rows fit.
_FIXED = {
    **dict.fromkeys(("x", "pos"), "node"),
    **dict.fromkeys(("edge_attr", "edge_weight", "edge_type"), "edge"),
    **dict.fromkeys(("class_names", "ptr"), "graph"),
}
_OF_NODES = (*MASKS, "batch", "node_type", "node_ids", "n_id", "feat")
_USUALLY_OF_NODES = (*_OF_NODES, "y", "z", "normal", "forces")
# One row of these is the graph's, even if every graph has one node or one edge.
_USUALLY_OF_GRAPHS = ("y", "u", "cell", "pbc", "cutoff", "energy", "stress")


class Survey:
    """Reads the graphs of a data set. After some have been added, it gives a rule for each field.

    Args:
        kinds: the user's declarations.
        joins: whether the graphs will be joined. Otherwise there is one, and rows are picked.
        pads: whether joined graphs will be padded. Unpadded, all rows are joined alike.
    """

    def __init__(self, kinds: Declarations | None, joins: bool = False, pads: bool = False) -> None:
        self.kinds, self.joins, self.needs_owners = without(kinds, None), joins, pads or not joins
        if fixed := self.kinds.keys() & {"edge_index", "num_nodes"}:
            raise ValueError(f"kinds has {min(fixed)}, whose meaning is fixed; leave it out")
        self.sizes: dict[Type, list[int]] = {}
        self.axes: dict[Field, int | None] = {}  # of the fields that a subclass joins
        self._seen: dict[Field, Evidence] = {}

    def declared(self, key: Type, name: str) -> str | None:
        """The kind that the user gave the field: None to leave it out, or "" if none was given."""
        kind = self.kinds.get(name, self.kinds.get(field_of(name), ""))
        kind = kind.get(key, "") if isinstance(kind, Mapping) else kind
        return "graph" if kind == "" and self.axes.get((key, name), 0) is None else kind

    def habits(self, graph: object) -> dict[Field, Habit]:
        """The fields that the graph's class joins in its own way, unless `kinds` renumbers them."""
        found = {
            at: habit
            for at, habit in habits_of(graph, self.joins).items()
            if self.declared(*at) not in (None, "group", *INDICES)
        }
        axes = {at: habit.axis for at, habit in found.items()}
        if not self.sizes:
            self.axes = axes
        elif odd := axes.items() ^ self.axes.items():
            name = min(name for (_, name), _ in odd)
            raise ValueError(
                f"__inc__ or __cat_dim__ treats {name} in its own way in only some graphs"
            )
        return found

    def read(self, graph: object, habits: Mapping[Field, Habit] = {}) -> tuple[Stores, Sizes]:
        """The fields that are not left out, and the number of nodes and edges of each type."""
        nodes: Sizes = {}
        edges: Sizes = {}
        put_rows_first(stores := typed(graph), habits)
        for key, store in stores.items():
            for name in list(store) if self.kinds else ():
                if self.declared(key, name) is None:
                    del store[name]
            if isinstance(key, tuple):
                edges[key] = store["edge_index"].shape[1]
                are_nodes = edges[key] and (key, "edge_index") not in habits
                lasts = store["edge_index"].max(1).tolist() if are_nodes else (-1, -1)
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
        """The number of nodes that the fields show, or else the number that the edges reach."""
        rows = {name: count for name, x in store.items() if (count := rows_of(x)) is not None}
        for name, count in rows.items():
            if (self.declared(key, name) or _FIXED.get(field_of(name))) == "node":
                return count
        undeclared = {name: count for name, count in rows.items() if not self.declared(key, name)}
        for name, count in undeclared.items():
            if is_adjacency(name, store[name]) or (name in _OF_NODES and count >= reached):
                return count
        for name, count in undeclared.items():
            # The last nodes may have no edges, and then only such a field shows that they exist.
            is_other = name in _FIXED or words_in(name) & {"edge", "graph", "index", "face"}
            if 0 < reached < count and count not in edges.values() and not is_other:
                raise ValueError(
                    f"{name} has {count} rows, and not one for each of {reached} nodes that the "
                    f"edges reach; set num_nodes, or pass kinds={{{name!r}: 'node'}} or 'graph'"
                )
        return reached

    def add(self, stores: Stores, sizes: Sizes) -> None:
        fields = {(key, name): x for key, store in stores.items() for name, x in store.items()}
        for (key, name), value in () if self.sizes else fields.items():
            kind, is_followed = self.declared(key, name), (key, name) in self.axes
            if name == "edge_index" and key is not None:
                kind = OWN_EDGES if is_followed else "node_index"
            self._seen[key, name] = Evidence(key, name, value, kind, is_followed)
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
        """Which of "node" and "edge" have the counts `lengths`, graph by graph."""
        return [kind for kind, owner in types_beside(key).items() if self.sizes[owner] == lengths]

    def _renumbered(self, seen: Evidence) -> Rule | None:
        """The rule of a field whose values change in a batch."""
        key, beside = seen.key, types_beside(seen.key)
        kind = seen.sure or seen.guess(self._fitting(key, seen.rows), self.joins)
        if kind == OWN_EDGES:
            return Rule(kind, None, max(seen.columns))
        if kind not in (*INDICES, "group", "adjacency"):
            return None
        is_placed = "edge" in beside if kind == "edge_index" else key is not None or kind == "group"
        if not is_placed or (kind == "adjacency" and len(targets_of(kind, key)) > 1):
            raise ValueError(f"{seen.name} of {key or 'the graph'} cannot have the kind {kind!r}")
        lengths = seen.columns if kind in INDICES else seen.rows
        fitting = self._fitting(key, lengths) if self.needs_owners else []
        owner = beside[fitting[-1 if np.ndim(seen.first) > 1 else 0]] if fitting else None
        return Rule(kind, owner, max(lengths), is_guess=bool(seen.possible))

    def _plain(self, seen: Evidence, indices: Mapping[Field, Rule]) -> Rule:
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

    def _kind_of_rows(self, seen: Evidence, following: list[str]) -> str:
        """What a field has a row for. `following` has the index fields with as many entries."""
        name, family, words = seen.name, field_of(seen.name), words_in(seen.name)
        if seen.is_scalar or (self.joins and not is_array(seen.first)):
            return "graph"
        if (fixed := _FIXED.get(family)) in (*types_beside(seen.key), "graph"):
            return str(fixed)
        if not self.needs_owners:
            return "graph"
        if named := [n for n in following if name.startswith(n.removesuffix("_index"))]:
            return max(named, key=len)
        fitting, is_one = self._fitting(seen.key, seen.rows), set(seen.rows) == {1}
        if fitting and seen.key != NODE and not self.joins:  # it is stored under its type
            return fitting[0]
        if is_one and (not fitting or family in _USUALLY_OF_GRAPHS or "graph" in words):
            return "graph"
        if not fitting and not self.joins:
            fitting = following
        may_be_whole = is_one or ("graph" in words and len(set(seen.rows)) == 1)
        choices = [*fitting, *["graph"] * (may_be_whole or not fitting)]
        hints = words & {"node", "edge"} | ({"node"} if family in _USUALLY_OF_NODES else set())
        hints |= {"edge"} if family in ("shifts", "e_id") else set()
        choices = [kind for kind in choices if kind in hints] or choices
        if len(choices) > 1:
            raise ambiguous(name, choices)
        return choices[0]
