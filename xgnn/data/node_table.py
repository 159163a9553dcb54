"""Reads the nodes' features, labels and split from tables. docs/reading.md has the rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.edge_list import as_names, is_named, numbered
from xgnn.data.layout import NUMBER, plain
from xgnn.data.table import Column, Location, Table
from xgnn.record import Data

_IDS = {"id", "node", "nodeid", "vertex", "vertexid", "nid"}
_LABELS = {"label", "labels", "class", "target", "category"}
_GRAPHS = {"graph", "graphid", "batch"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "": None}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_UNLABELLED = ("", "NA", "NaN", "nan", "N/A", "#N/A", "null", "?", "-1")


def _is_header(fields: Sequence[str]) -> bool:
    return any(plain(field) in _IDS | _LABELS for field in fields)


def _ids_of(data: Data) -> NDArray[Any]:
    return np.arange(data.num_nodes) if data.node_ids is None else np.asarray(data.node_ids)


def _id_column(table: Table, data: Data, given: Column | bool) -> int | None:
    if given is False:
        return None
    found = table.find("id", given, _IDS)
    if found is not None or table.width < 2:
        return found
    # Otherwise the first column holds ids if it has each once, those of all the edges among them.
    column = 0
    while column in table.counters() and column + 1 in table.counters():
        column += 1
    try:
        ids = table.ids(column, is_named(_ids_of(data)) or None)
    except ValueError:
        return None
    used = _ids_of(data)[np.unique(data.edge_index)]
    is_distinct = len(set(ids.tolist())) == len(ids)
    is_whole = set(used.tolist()) <= set(ids.tolist())
    return column if is_distinct and (is_whole or len(ids) != data.num_nodes) else None


def _rows(table: Table, column: int | None, data: Data) -> tuple[Data, NDArray[Any]]:
    """The graph with any further nodes, and each row's node."""
    import pandas

    is_bare = all(value is None for value in (data.x, data.y, data.batch, data.train_mask))
    if column is None:
        if (
            data.node_ids is not None
            or len(table) < data.num_nodes
            or (len(table) > data.num_nodes and not is_bare)
        ):
            raise ValueError(
                f"{table.path} has {len(table)} rows and no ids, for {data.num_nodes} nodes"
                f"{' with ids of their own' * (data.node_ids is not None)}; pass id= with a column"
            )
        return Data(**vars(data) | {"num_nodes": len(table)}), np.arange(len(table))
    known = _ids_of(data)
    ids = table.ids(column, is_named(known) or None)
    known = as_names(known) if is_named(ids) else known
    if (twice := pandas.Series(ids).duplicated().to_numpy()).any():
        raise table.fault(twice, "which an earlier row has too", column)
    if is_bare:  # the nodes are those that the edges or this table name
        ends = known[data.edge_index]
        ranks, known = numbered(np.concatenate([ends.ravel(), ids]))
        is_plain = known.dtype != object and (known == np.arange(len(known))).all()
        changes = {"edge_index": ranks[: ends.size].reshape(2, -1), "num_nodes": len(known)}
        data = Data(**vars(data) | changes | {"node_ids": None if is_plain else known})
    nodes = pandas.Index(known).get_indexer(ids)
    if (nodes < 0).any():
        raise table.fault(nodes < 0, "which is no node of the graph", column)
    return Data(**vars(data)), nodes


def _labels(table: Table, column: int) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Classes from 0, with -1 for none, and their names; or else real numbers."""
    texts = table.texts(column)
    given = ~np.isin(texts, _UNLABELLED)
    if set(texts.tolist()) == {"-1", "1"}:
        given[:] = True
    values = texts[given]
    if all(NUMBER.fullmatch(text) for text in set(values.tolist())):
        try:
            values = np.array([float(text.replace(",", ".")) for text in values])
        except ValueError:
            values = table.numbers(column)[given]  # which names the line
        if (values % 1).any():
            return table.numbers(column).astype(np.float32), None
        values = values.astype(np.int64)
    labels = np.full(len(table), -1)
    labels[given], names = numbered(values)
    return labels, names


def read_node_table(
    path: Location,
    data: Data,
    *,
    id: Column | bool = None,
    label: Column = None,
    features: Sequence[int | str] | None = None,
    **options: Any,
) -> Data:
    """`data` with what a table of one row for each node adds to it.

    A column called label, class, target or category gives `y` and `class_names`; `split` gives the
    masks, and `graph` gives `batch`. The other columns give `x`.

    Args:
        id: the column of the ids that the edge list uses; False if rows are in the nodes' order.
        label: the column of the labels.
        features: the columns of `x`, if not all the rest.
        options: header, delimiter, decimal, encoding and comments, as in `read_edge_list`.
    """
    table = Table(path, _is_header, **options)
    if not len(table):
        raise ValueError(f"{table.path} holds no rows")
    ids, labels = _id_column(table, data, id), table.find("label", label, _LABELS)
    split, graph = table.find("split", None, {"split"}), table.find("graph", None, _GRAPHS)
    rest = [
        i for i in range(table.width) if i not in (ids, labels, split, graph, *table.counters())
    ]
    columns = rest if features is None else [table.find("features", name, ()) for name in features]
    data, nodes = _rows(table, ids, data)

    def by_node(values: NDArray[Any], fill: Any, purpose: str = "") -> NDArray[Any]:
        if purpose and len(nodes) < data.num_nodes:
            absent = _ids_of(data)[np.setdiff1d(np.arange(data.num_nodes), nodes)[0]]
            raise ValueError(f"{table.path} has no row for node {absent}, which needs {purpose}")
        result = np.full((data.num_nodes, *values.shape[1:]), fill, values.dtype)
        result[nodes] = values
        return result

    if columns:
        x = np.stack([table.numbers(c).astype(np.float32) for c in columns if c is not None], 1)
        data.x = np.hstack([*([] if data.x is None else [data.x]), by_node(x, 0, "features")])
    if labels is not None:
        y, names = _labels(table, labels)
        data.y, data.class_names = by_node(y, -1, "a value" * (names is None)), names
    if graph is not None:
        data.batch = by_node(numbered(table.ids(graph))[0], -1, "a graph")
    if split is not None:
        parts = np.array([_SPLITS.get(text.lower(), "other") for text in table.texts(split)])
        if (parts == "other").any():
            raise table.fault(parts == "other", "and not train, val or test", split)
        for part in ("train", "val", "test"):
            setattr(data, f"{part}_mask", by_node(parts == part, False))
    return Data(**vars(data))
