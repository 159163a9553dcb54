"""Reads the nodes' features, labels and split from tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.primitives.bounds import check_size
from xgnn.core.record import Data
from xgnn.data.fields.names import PARTS, parts_of
from xgnn.data.io import stray_rows
from xgnn.data.io.ids import ids_in, numbered
from xgnn.data.io.labels import labels_in
from xgnn.data.io.node_columns import IDS, NodeColumns, Wishes, is_node_header, node_columns
from xgnn.data.io.node_ids import check_first_node, ids_on_edges, nodes_of_rows
from xgnn.data.io.table import Column, Location, Mask, Table, check_switches


def read_node_table(
    path: Location,
    data: Data,
    *,
    id: Column = None,
    label: Column = None,
    features: Sequence[int | str] | None = None,
    split: Column = None,
    graph: Column = None,
    classes: Sequence[int | str] | None = None,
    isolated: bool | None = None,
    totals: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: bool | None = None,
) -> Data:
    r"""Reads node features, labels and a split from a text file that has one node in each row.

    Each column's meaning is found from its name and its values:

    | Column | Gives |
    |---|---|
    | `id` or `node` | The row's node, under the id that the edge list uses |
    | `label`, `class`, `target` or `category` | `y`, with the original labels in `class_names` |
    | `split`, or masks such as `train_mask` | `train_mask`, `val_mask` and `test_mask` |
    | `graph` or `batch` | `batch`, for a file of many graphs |
    | Any other | A column of `x`, after those that `data` already has |

    Where a file can be read in two ways, a `ValueError` names the option that settles it.

    ```python
    from pathlib import Path

    import xgnn

    Path("edges.csv").write_text("source,target\nann,bo\nbo,cy\n")
    Path("nodes.csv").write_text("id,age,label\ncy,31,b\nann,25,a\nbo,40,\n")
    data = xgnn.data.read_node_table("nodes.csv", xgnn.data.read_edge_list("edges.csv"))
    assert data.y.tolist() == [0, -1, 1]  # -1 means no label
    ```

    Args:
        path: The file, which may be compressed with gzip, bzip2, xz or Zstandard.
        data: The graph that the nodes belong to, such as `read_edge_list` returns.
        id: The name or the position of the column with the nodes' ids. False means that the rows
            are in the nodes' order.
        label: The name or the position of the column with the labels. False reads no labels.
        features: The columns of `x`, in order. By default they are all that have no other meaning.
        split: The column that says `train`, `val` or `test`. False reads no split.
        graph: The column that says which graph each node is in. False means that there is one
            graph.
        classes: The labels that are classes, in the order in which to number them.
        isolated: Whether an id that is on no edge adds a node. By default it does, unless the two
            files seem to spell their ids differently.
        totals: Whether rows that look like a spreadsheet's totals are skipped. If False, they are
            nodes.
        header: Whether the first row holds the columns' names.
        delimiter: The character between columns. A space stands for any run of spaces and tabs.
        decimal: The decimal mark, `"."` or `","`.
        encoding: The encoding of a file that has no byte-order mark. By default it is UTF-8.
        comments: Whether lines that start with `#`, `%` or `//` are skipped.

    Returns:
        A copy of `data` with the table's fields.
    """
    table = Table(path, is_node_header, delimiter, header, decimal, encoding, comments)
    wishes = Wishes(id, label, split, graph, features, classes, isolated, totals)
    return nodes_in(table, data, wishes)[0]


def nodes_in(table: Table, data: Data, wishes: Wishes) -> tuple[Data, NodeColumns]:
    """The graph as `read_node_table` gives it, and what each column was taken for."""
    check_switches(isolated=wishes.isolated, totals=wishes.totals)
    check_size("nodes", data.num_nodes)
    stray_rows.drop_repeated_headers(table)
    if not len(table):
        raise ValueError(f"{table.path} holds no rows")
    used = ids_on_edges(data)
    key = table.find("id", wishes.id, IDS)
    if key is None:
        key = min(set(range(table.width)) - table.counters(), default=0)
    known = used if data.node_ids is None else np.asarray(data.node_ids)
    stray_rows.settle_node_totals(table, key, known, wishes.totals)
    columns = node_columns(table, data, used, wishes)
    check_first_node(table, columns.id, data, used)
    data, nodes = nodes_of_rows(table, columns.id, data, used, wishes.isolated)

    def by_node(values: NDArray[Any], fill: int, purpose: str = "") -> NDArray[Any]:
        if purpose and len(nodes) < data.num_nodes:
            absent = np.setdiff1d(np.arange(len(nodes) + 1), nodes)[0]
            absent = absent if data.node_ids is None else data.node_ids[absent]
            raise ValueError(f"{table.path} has no row for node {absent}, which needs {purpose}")
        result = np.full((data.num_nodes, *values.shape[1:]), fill, values.dtype)
        result[nodes] = values
        return result

    def put(field: str, values: NDArray[Any], option: str, column: int) -> None:
        """Only a column that the caller names replaces what the graph has."""
        held, is_named = vars(data).get(field), getattr(wishes, option) is not None
        is_asked = is_named or (option == "label" and wishes.needs_label)
        if not (held is None or is_asked or np.array_equal(held, values)):
            raise ValueError(
                f"{table.path}: {table.name(column)} would replace the graph's {field}; "
                f"pass {option}={table.option_for(column)!r} for that, or {option}=False"
            )
        setattr(data, field, values)

    if columns.features:
        advice = "; label= or features= says which columns are not features"
        x = np.array([table.numbers(column, advice) for column in columns.features], np.float32).T
        x = by_node(x, 0, "features")
        data.x = x if data.x is None else np.column_stack([data.x, x])
    if columns.label is not None:
        y, names = labels_in(table, columns.label, wishes.classes)
        put("y", by_node(y, -1, "a value" * (names is None)), "label", columns.label)
        data.class_names = names
    elif wishes.classes is not None:
        raise ValueError(f"classes is given, but {table.path} has no labels; pass label= too")
    if columns.graph is not None:
        batch = by_node(numbered(ids_in(table, columns.graph))[0], -1, "a graph")
        is_guessed = wishes.graph is None and data.num_edges
        if is_guessed and np.not_equal(*batch[data.edge_index]).any():
            raise ValueError(
                f"{table.path}: {table.name(columns.graph)} cannot tell graphs apart, since edges "
                "join them; pass graph=False to have it as a feature"
            )
        put("batch", batch, "graph", columns.graph)
    for part, mask in _masks(table, columns).items():
        column = min(columns.masks) if columns.split is None else columns.split
        put(f"{part}_mask", by_node(mask, False), "split", column)
    return Data(**vars(data)), columns


def _masks(table: Table, columns: NodeColumns) -> dict[str, Mask]:
    """By part of the split: [rows], or [rows, splits] where a part has several columns."""
    if columns.split is not None:
        parts = parts_of(table.texts(columns.split))
        if (parts == "other").any():
            cause = "and not train, val or test; split=False has the column as a feature"
            raise table.fault(parts == "other", cause, columns.split)
        return {part: parts == part for part in PARTS}
    found: dict[str, list[Mask]] = {}
    for column, part in columns.masks.items():
        found.setdefault(part, []).append(table.columns[column] == 1)
    return {part: np.stack(masks, 1) if masks[1:] else masks[0] for part, masks in found.items()}
