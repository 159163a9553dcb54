"""Reads a graph from a list of its edges."""

import numpy as np

from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.record import Data
from xgnn.data.io import edge_columns as columns, stray_rows
from xgnn.data.io.ids import find_twins, ids_in, is_named, numbered
from xgnn.data.io.numerals import has_leading_zero
from xgnn.data.io.table import Column, Location, Table, check_switches


def _check_twins(table: Table, ends: list[int], twins: tuple[str, str] | None, way: str) -> None:
    if twins:
        rows = np.logical_or(*(table.texts(end) == twins[1] for end in ends))
        raise table.fault(rows, f"{twins[0]!r} and {twins[1]!r} could be one node or two; {way}")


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
        path: the file, which may be packed with gzip, bzip2, xz or Zstandard.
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
    table = Table(path, columns.is_edge_header, delimiter, header, decimal, encoding, comments)
    return edges_in(table, source, target, weight, relabel, names, totals)[0]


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
    check_switches(relabel=relabel, names=names, totals=totals)
    stray_rows.drop_repeated_headers(table)
    if not len(table):
        if table.header is None or not columns.is_edge_header(table.header):
            raise ValueError(f"{table.path} holds no edges")
        return Data(edge_index=np.zeros((2, 0), np.int64), num_nodes=0), []
    ends, weighed, unread = columns.edge_columns(table, source, target, weight)
    if stray_rows.take_header_of_names(table, ends, columns.SOURCES | columns.TARGETS):
        ends, weighed, unread = columns.edge_columns(table, source, target, weight)
    stray_rows.settle_counted_header(table, ends)
    stray_rows.check_other_headers(table, ends, columns.is_edge_header)
    stray_rows.settle_edge_totals(table, ends, weighed, totals)
    if source is None and target is None and (weight is None or weight is False):
        columns.check_triple(table)
    if weight is None and weighed is not None:
        columns.check_times(table, weighed)
    found = [ids_in(table, end, names) for end in ends]
    if any(map(is_named, found)):  # if one end has names, both do
        found = [ids_in(table, end, True) for end in ends]
    ids, data = np.stack(found), Data()
    if ids.dtype != object:
        stray_rows.check_sizes(table, ids)
    if ids.dtype != object and names is None and has_leading_zero(table.content):
        texts = (text for end in ends for text in table.distinct(end)[1] if text.isdecimal())
        _check_twins(table, ends, find_twins(texts, int), "pass names=True or False")
    if weighed is not None:
        data.edge_weight = table.numbers(weighed, "; weight=False leaves it out").astype(np.float32)

    if ids.dtype == object and relabel is False:
        raise ValueError(f"{table.path} has ids that cannot be indices, so relabel cannot be False")
    if ids.dtype != object and not relabel and ids.min() < 0:
        end = int(ids[0].min() >= 0)
        raise table.fault(ids[end] < 0, "which is negative; pass relabel=True", ends[end])
    count = 0 if ids.dtype == object else int(ids.max()) + 1
    if relabel is None:
        relabel = ids.dtype == object or count > max(1_000_000, 20 * len(table))
    if relabel:
        ids, data.node_ids = numbered(ids)
        count = len(data.node_ids)
        if names is None and is_named(data.node_ids):  # short codes use both cases on purpose
            twins = find_twins(name for name in data.node_ids if len(name) > 2)
            _check_twins(table, ends, twins, "spell them alike, or pass names=True")
    elif count > MAX_SIZE:
        end, row = divmod(int(ids.argmax()), len(table))
        cause = f"which makes too many nodes; the limit is {MAX_SIZE:,}. Pass relabel=True"
        raise table.fault(row, cause, ends[end])
    data.edge_index, data.num_nodes = ids, count
    return data, unread
