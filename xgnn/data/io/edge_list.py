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
    r"""Reads a graph from a text file that has one edge in each row.

    The delimiter, the header and the columns are found from the file's content. Where a file can be
    read in two ways, a `ValueError` names the line and the option that settles it. Edges keep their
    order and their direction, and duplicates stay.

    Ids that are whole numbers are used as the nodes' indices. Names, and numbers with very large
    gaps, are numbered from 0 in sorted order. `node_ids[i]` is then the id that node `i` has in the
    file.

    ```python
    from pathlib import Path

    import xgnn

    Path("edges.csv").write_text("source,target,weight\nann,bo,0.5\nbo,cy,2\n")
    data = xgnn.data.read_edge_list("edges.csv")
    assert data.edge_index.tolist() == [[0, 1], [1, 2]]
    assert data.node_ids.tolist() == ["ann", "bo", "cy"]
    ```

    Args:
        path: The file, which may be compressed with gzip, bzip2, xz or Zstandard.
        source: The name or the position of the column with the edges' sources.
        target: The name or the position of the column with the edges' targets.
        weight: The name or the position of the column with the weights. False reads no weights.
        relabel: Whether to number the ids from 0. By default names are renumbered, and so are
            numbers whose largest reaches both a million and 20 times the number of edges.
        names: Whether ids are text to be taken exactly as written, even where they look like
            numbers or differ only in case.
        totals: Whether rows that look like a spreadsheet's totals are skipped. If False, they are
            edges.
        header: Whether the first row holds the columns' names.
        delimiter: The character between columns. A space stands for any run of spaces and tabs.
        decimal: The decimal mark, `"."` or `","`.
        encoding: The encoding of a file that has no byte-order mark. By default it is UTF-8.
        comments: Whether lines that start with `#`, `%` or `//` are skipped.

    Returns:
        A graph with `edge_index` and `num_nodes`, and with `edge_weight` if the file has weights.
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
