"""Joins graphs into one with a `batch` index, and takes such a graph apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.data.fields import Kind, Stores, is_numeric, is_scipy, node_counts, padded, rows_of
from xgnn.record import Data

Sizes = dict[Kind, int]  # of each type of nodes and of edges
Field = tuple[Kind, str]


def is_index(name: str) -> bool:
    """Whether its last axis lists nodes, which PyG also tells by the name."""
    return "index" in name or name == "face"


def sizes_of(stores: Stores) -> Sizes:
    edges = {k: s["edge_index"].shape[1] for k, s in stores.items() if isinstance(k, tuple)}
    return node_counts(stores) | edges


def length_of(name: str, value: Any) -> int:
    return int(np.shape(value)[-1 if is_index(name) else 0]) if np.ndim(value) else 1


def _joined(kind: Kind, name: str, values: list[Any], starts: Mapping[Kind, Any]) -> Any:
    if is_scipy(values[0]):
        values = [x.toarray() for x in values]
    if not all(is_numeric(x) or isinstance(x, int | float | np.number) for x in values):
        return values
    arrays = [
        np.array([x], np.float32) if isinstance(x, float) else np.atleast_1d(x) for x in values
    ]
    if is_index(name) and kind is not None:
        # Each row has its own type of node, or all have one. A negative index stays as it is.
        ends = dict.fromkeys(kind[::2] if isinstance(kind, tuple) else [kind])
        shifts = np.stack([starts[end][:-1] for end in ends], 1)
        arrays = [
            np.where(x < 0, x, x + (s[:, None] if len(s) > 1 else s[0]))
            for x, s in zip(arrays, shifts, strict=True)
        ]
    elif "batch" in name and all(x.dtype.kind == "i" for x in arrays):
        # As in PyG, it numbers groups, and each graph's come after those before it.
        shifts = np.cumsum([0, *(x.max(initial=-1) + 1 for x in arrays[:-1])])
        arrays = [np.where(x < 0, x, x + s) for x, s in zip(arrays, shifts.tolist(), strict=True)]
    try:
        return np.concatenate(arrays, -1 if is_index(name) else 0)
    except ValueError:
        shapes = sorted({x.shape for x in arrays})
        raise ValueError(
            f"the graphs' {name} cannot be joined: its shapes include {shapes[:4]}"
        ) from None


def joined(graphs: Sequence[Stores]) -> Stores:
    """Each field end to end, with `batch` and `ptr` for each type of node."""
    fields = [{(k, n) for k, s in graph.items() for n in s if n != "num_nodes"} for graph in graphs]
    if odd := set.union(*fields) - set.intersection(*fields):
        raise ValueError(f"only some of the graphs have {min(name for _, name in odd)}")
    counts = [node_counts(graph) for graph in graphs]
    starts = {kind: np.cumsum([0, *(count.get(kind, 0) for count in counts)]) for kind in counts[0]}
    batch: Stores = {
        kind: {
            n: _joined(kind, n, [g[kind][n] for g in graphs], starts)
            for n in store
            if n != "num_nodes"
        }
        for kind, store in graphs[0].items()
    }
    for kind, ptr in starts.items():
        batch.setdefault(kind, {}).update(
            batch=np.repeat(np.arange(len(graphs)), np.diff(ptr)), ptr=ptr
        )
    batch.setdefault(None, {})["num_graphs"] = len(graphs)
    return batch


def add_mask(store: dict[str, Any], kind: Kind, count: int, size: int) -> None:
    name = "edge_mask" if isinstance(kind, tuple) else "node_mask"
    if name in store:
        raise ValueError(
            f"the graph has a field {name}, which padding needs for its own; rename it"
        )
    store[name] = np.arange(size) < count


def with_padding(batch: Stores, sizes: Sizes, graphs: int, rows: Mapping[Field, Any]) -> Stores:
    """`rows` gives each field a type of nodes or edges, or a number of rows for each graph."""
    real, result = sizes_of(batch), {kind: dict(store) for kind, store in batch.items()}
    for (kind, name), rule in rows.items():
        if is_numeric(value := batch[kind].get(name)):
            length = rule * graphs if isinstance(rule, int) else sizes[rule]
            result[kind][name] = padded(value, length, name, -1 if is_index(name) else 0)
    for kind, size in sizes.items():
        store = result[kind]
        add_mask(store, kind, real[kind], size)
        if "ptr" in store:
            store["batch"] = padded(batch[kind]["batch"], size, "batch")
            store["ptr"] = np.pad(store["ptr"], (0, graphs + 1 - len(store["ptr"])), "edge")
    result[None] |= {
        "graph_mask": np.arange(graphs) < batch[None]["num_graphs"],
        "num_graphs": graphs,
    }
    return result


def separated(data: Data) -> list[Data]:
    """The graphs of one whose `batch` is in any order. `y` may be of the nodes or of the graphs."""
    batch, index = data.batch, data.edge_index
    if (batch < 0).any() or (batch[index[0]] != batch[index[1]]).any():
        raise ValueError("a node belongs to no graph, or an edge joins two graphs")
    count = int(batch.max()) + 1

    def members(owners: Any) -> list[Any]:
        return np.split(
            np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=count))[:-1]
        )

    graphs, ranks = [], np.empty(len(batch), np.int64)
    for place, (nodes, edges) in enumerate(
        zip(members(batch), members(batch[index[0]]), strict=True)
    ):
        ranks[nodes] = np.arange(len(nodes))
        fields = {"edge_index": ranks[index[:, edges]], "num_nodes": len(nodes)}
        for name, value in vars(data).items():
            if name in (*fields, "batch", "ptr", "class_names", "num_graphs") or value is None:
                continue
            choices: dict[Any, Any] = {count: slice(place, place + 1), len(batch): nodes}
            if name.startswith("edge_"):
                choices = {index.shape[1]: edges}
            chosen = choices.get(rows_of(value))
            fields[name] = value if chosen is None else value[chosen]
        graphs.append(Data(**fields))
    return graphs
