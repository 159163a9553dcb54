"""Reads a graph from a list of its edges."""

import numpy as np

from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.record import Data
from xgnn.data.io import stray_rows
from xgnn.data.io.edge_columns import (
    SOURCES,
    TARGETS,
    EdgeColumns,
    check_times,
    check_unnamed,
    edge_columns,
    is_edge_header,
)
from xgnn.data.io.ids import Ids, ends_in, find_twins, ids_in, is_named, numbered
from xgnn.data.io.table import Column, Location, Table, check_switch


def _check_counts(table: Table, ids: Ids) -> None:
    """Many programs write the numbers of nodes and of edges above the edges."""
    count = len(table) - 1
    if table.header is not None or ids.dtype == object or count < 4:
        return
    if table.first_row()[-1] == str(count) and ids[0, 0] - ids[:, 1:].max() in (0, 1):
        raise table.fault(
            0, "it could count the nodes and the edges, or be an edge; pass header=True or False"
        )


def _check_padding(table: Table, ends: list[int], ids: Ids) -> None:
    """007 and 7 are one number, but may be two nodes."""
    import pandas

    if ids.dtype == object or not table.pads_numbers():
        return
    texts = np.concatenate([table.texts(end) for end in ends])
    spellings = pandas.Series(ids.ravel(), texts)
    spellings = spellings[~spellings.index.duplicated() & spellings.index.str.isdigit()]
    if (twins := spellings[spellings.duplicated(keep=False)].sort_values().index).size:
        raise table.fault(
            int(np.argmax(texts == twins[0])) % len(table),
            f"{twins[0]!r} and {twins[1]!r} could be one node or two; pass names=True or False",
        )


def _check_spellings(table: Table, ends: list[int], node_ids: Ids) -> None:
    """Codes of a letter or two use both cases on purpose."""
    if is_named(node_ids) and (twins := find_twins(x for x in node_ids if len(x) > 2)):
        raise table.fault(
            np.logical_or(*(table.texts(end) == twins[1] for end in ends)),
            f"{twins[0]!r} and {twins[1]!r} could be one node or two; spell them alike, or pass "
            "names=True",
        )


def read_edge_list(
    path: Location,
    *,
    source: Column = None,
    target: Column = None,
    weight: Column = None,
    relabel: bool | None = None,
    names: bool | None = None,
    totals: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: bool | None = None,
) -> Data:
    """Reads a text file with an edge a row, as `edge_index`, `num_nodes` and any `edge_weight`.

    Edges keep their order and direction, and duplicates stay. Names and sparse numbers become 0, 1,
    2... in sorted order, and then `node_ids[i]` is the id that node i has in the file. The layout
    is found from the content. Where that is ambiguous, the error names the option to pass.

    Args:
        path: the file, which may be packed with gzip, bzip2 or xz.
        source: the name or position of the column of the nodes that send.
        target: that of the nodes that receive.
        weight: that of the weights; False reads none.
        relabel: whether to number the ids afresh. By default only names are, and numbers that reach
            both a million and 20 times the number of edges.
        names: whether ids are text, taken as they are written even where they look like numbers or
            differ only in case.
        totals: whether rows that look like totals are skipped, or are edges.
        header: whether a row of column names comes first.
        delimiter: one character; a space stands for any run of spaces and tabs.
        decimal: "." or ",".
        encoding: that of a file with no byte-order mark; by default UTF-8.
        comments: whether a line that starts with #, % or // is skipped.
    """
    table = Table(path, is_edge_header, delimiter, header, decimal, encoding, comments)
    return edges_in(table, source, target, weight, relabel, names, totals)[0]


def _settled(
    table: Table, source: Column, target: Column, weight: Column, totals: bool | None
) -> EdgeColumns:
    """The columns, once the table has no rows left but edges."""
    columns = edge_columns(table, source, target, weight)
    if stray_rows.starts_with_a_header(table, columns[:2], SOURCES | TARGETS):
        table.take_header()
        stray_rows.drop_repeated_headers(table)
        columns = edge_columns(table, source, target, weight)
    stray_rows.settle_counted_header(table, columns[:2])
    stray_rows.check_later_headers(table, columns[:2], is_edge_header)
    stray_rows.check_titles(table, columns[:2])
    stray_rows.settle_edge_totals(table, columns[:2], columns.weight, totals)
    if source is None and target is None and (weight is None or weight is False):
        check_unnamed(table)
    if weight is None and columns.weight is not None:
        check_times(table, columns.weight)
    return columns


def edges_in(
    table: Table,
    source: Column = None,
    target: Column = None,
    weight: Column = None,
    relabel: bool | None = None,
    names: bool | None = None,
    totals: bool | None = None,
) -> tuple[Data, list[int]]:
    """The graph as `read_edge_list` gives it, and the columns that were not read."""
    for name, value in [("relabel", relabel), ("names", names), ("totals", totals)]:
        check_switch(name, value)
    stray_rows.drop_repeated_headers(table)
    if not len(table):
        if table.header is None or not is_edge_header(table.header):
            raise ValueError(f"{table.path} holds no edges")
        return Data(edge_index=np.zeros((2, 0), np.int64), num_nodes=0), []
    columns = _settled(table, source, target, weight, totals)
    ends = [columns.source, columns.target]
    ids, data = ends_in(table, ends, names), Data()
    if table.guesses_header:
        _check_counts(table, ids)
    if names is None:
        _check_padding(table, ends, ids)
    if columns.weight is not None:
        weights = table.numbers(columns.weight, "; weight=False leaves it out")
        data.edge_weight = weights.astype(np.float32)

    if ids.dtype == object and relabel is False:
        raise ValueError(f"{table.path} has ids that cannot be indices, so relabel cannot be False")
    if ids.dtype != object and not relabel and ids.min() < 0:
        column = ends[int(ids[0].min() >= 0)]
        raise table.fault(
            np.less(ids_in(table, column), 0), "which is negative; pass relabel=True", column
        )
    count = 0 if ids.dtype == object else int(ids.max()) + 1
    if relabel is None:
        relabel = ids.dtype == object or count > max(1_000_000, 20 * len(table))
    if relabel:
        ids, data.node_ids = numbered(ids)
        count = len(data.node_ids)
        if names is None:
            _check_spellings(table, ends, data.node_ids)
    elif count > MAX_SIZE:
        end, row = divmod(int(ids.argmax()), len(table))
        cause = f"which makes too many nodes; the limit is {MAX_SIZE:,}. Pass relabel=True"
        raise table.fault(row, cause, ends[end])
    data.edge_index, data.num_nodes = ids, count
    return data, columns.unread
