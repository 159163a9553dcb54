"""Reads the nodes' features, labels and split from tables. docs/reading.md has the rules."""

import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.edge_list import as_names, numbered
from xgnn.data.fields import rows_of
from xgnn.data.layout import plain
from xgnn.data.numerals import NUMBER, as_floats
from xgnn.data.table import Column, Location, Table, is_named
from xgnn.record import Data

_IDS = {"id", "node", "nodeid", "vertex", "vertexid", "nid"}
_LABELS = {"label", "labels", "class", "target", "category"}
_GRAPHS = {"graph", "graphid", "batch"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "": None}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_UNLABELLED = ("", "NA", "NaN", "nan", "N/A", "#N/A", "null", "?", "NULL", "n/a", "<NA>")
_TOTALS = {"total", "totals", "grandtotal", "sum"}


def _is_header(fields: Sequence[str]) -> bool:
    return any(plain(field) in _IDS | _LABELS for field in fields)


def _ids_of(data: Data) -> NDArray[Any]:
    return np.arange(data.num_nodes) if data.node_ids is None else np.asarray(data.node_ids)


def _id_column(table: Table, data: Data, given: Column) -> int | None:
    found = table.find("id", given, _IDS)
    if found is not None or given is False or table.width < 2:
        return found
    known = _ids_of(data)
    used = set(known[np.unique(data.edge_index)].tolist())

    def holds_ids(column: int, may_lack: bool) -> bool:
        """Whether it has each id once, and those of all the edges among them."""
        try:
            ids = set(table.ids(column, is_named(known) or None).tolist())
        except ValueError:
            return False
        return len(ids) == len(table) and (used <= ids or may_lack)

    # The table's own first column goes before the row numbers that pandas or R put in front of it.
    first = next((i for i in range(table.width) if i not in table.counters()), 0)
    if first and holds_ids(first, False):
        return first
    column = max(first - 1, 0)
    return column if holds_ids(column, len(table) != data.num_nodes) else None


def _check_ends(table: Table, column: int | None, data: Data, header: bool | None) -> None:
    """A header or a row of totals must not pass for an isolated node."""
    ids = None if column is None else table.ids(column, is_named(_ids_of(data)) or None)
    if ids is not None and not is_named(ids):
        return
    known = set() if ids is None else set(as_names(_ids_of(data)))
    if header is None and table.header is None:
        names = [name for i, name in enumerate(table.first_row()) if i != column]
        is_counted = names == [str(i) for i in range(len(names))]  # as pandas names columns
        if ids is None:
            is_doubtful = is_counted and len(table) > data.num_nodes
        else:
            is_doubtful = ids[0] not in known and (
                is_counted or not any(map(NUMBER.fullmatch, names))
            )
        if is_doubtful:
            raise table.fault(0, "it could be a header or a node; pass header=True or False")
    if ids is not None and plain(ids[-1]) in _TOTALS and ids[-1] not in known:
        raise table.fault(len(table) - 1, "which is on no edge; delete a row of totals", column)


def _rows(table: Table, column: int | None, data: Data) -> tuple[Data, NDArray[Any]]:
    """The graph with any further nodes, and each row's node."""
    import pandas

    is_bare = not any(
        rows_of(value) == data.num_nodes and not name.startswith("edge_")
        for name, value in vars(data).items()
        if name not in ("node_ids", "class_names")
    )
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
    import pandas

    texts = table.texts(column)
    given = ~np.isin(texts, _UNLABELLED)
    codes, values = pandas.factorize(texts[given])
    if all(map(NUMBER.fullmatch, values)):
        values = as_floats(values, table.mark_in(column))
        if not np.isfinite(values).all() or (values % 1).any():
            return table.numbers(column).astype(np.float32), None
        values = values.astype(np.int64)
        # -1 is a class beside 1 alone, or beside other negative ones.
        if set(values.tolist()) != {-1, 1} and values.min(initial=0) == -1:
            given[given] = is_class = values[codes] != -1
            codes = codes[is_class]
    else:
        _warn_of_twins(table, values)
    labels = np.full(len(table), -1)
    labels[given], names = numbered(values[codes])
    return labels, names


def _warn_of_twins(table: Table, names: NDArray[Any]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        twin = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            warnings.warn(f"{table.path} has {twin!r} and {name!r} as two classes", stacklevel=4)
            return


def read_node_table(
    path: Location,
    data: Data,
    *,
    id: Column = None,
    label: Column = None,
    features: Sequence[int | str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: bool | None = None,
) -> Data:
    """Reads a text file with a node a row, and returns a copy of `data` with what it adds.

    A column called label, class, target or category gives `y` and `class_names`; `split` gives the
    masks, and `graph` gives `batch`. The other columns give `x`, after any that `data` has. The
    options from `header` on are those of `read_edge_list`.

    Args:
        path: the file, which may be packed with gzip, bzip2 or xz.
        data: the graph, as from `read_edge_list`.
        id: the name or position of the column of the ids that the edges use; False if the rows are
            in the nodes' order.
        label: that of the labels; False if there are none.
        features: the columns of `x`, if not all the rest.
    """
    table = Table(path, _is_header, delimiter, header, decimal, encoding, comments)
    if not len(table):
        raise ValueError(f"{table.path} holds no rows")
    ids, labels = _id_column(table, data, id), table.find("label", label, _LABELS)
    split, graph = table.find("split", None, {"split"}), table.find("graph", None, _GRAPHS)
    rest = [
        i for i in range(table.width) if i not in (ids, labels, split, graph, *table.counters())
    ]
    features = [features] if isinstance(features, str | int) else features
    columns = rest if features is None else [table.find("features", name, ()) for name in features]
    _check_ends(table, ids, data, header)
    data, nodes = _rows(table, ids, data)

    def by_node(values: NDArray[Any], fill: Any, purpose: str = "") -> NDArray[Any]:
        if purpose and len(nodes) < data.num_nodes:
            absent = _ids_of(data)[np.setdiff1d(np.arange(data.num_nodes), nodes)[0]]
            raise ValueError(f"{table.path} has no row for node {absent}, which needs {purpose}")
        result = np.full((data.num_nodes, *values.shape[1:]), fill, values.dtype)
        result[nodes] = values
        return result

    if columns:
        advice = "; label= or features= says which columns are not features"
        x = np.stack([table.numbers(c, advice) for c in columns if c is not None], 1, dtype="f4")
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
