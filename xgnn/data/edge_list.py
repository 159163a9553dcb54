"""Reads a graph from a list of its edges. docs/reading.md has the rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.layout import plain
from xgnn.data.numerals import NUMBER
from xgnn.data.table import Column, Location, Table, check_switch, is_named
from xgnn.primitives.bounds import check_size
from xgnn.record import Data


def _spellings(words: str, number: str, letter: str) -> set[str]:
    ends = ("", "id", "node", "nodeid", "name", "index", "idx")
    stems = ("node", "id", "nodeid", "vertex", "v", "n", "user", "protein", "gene")
    found = {word + end for word in words.split() for end in ends}
    return found | {stem + number for stem in stems} | {f"node{letter}"}


_SOURCES = _spellings("source src from sender senders head start origin u", "1", "a")
_TARGETS = _spellings(
    "target dst dest destination tgt trg to receiver receivers tail end v", "2", "b"
)
_WEIGHTS = {"weight", "weights", "edgeweight", "w", "value", "strength", "score"}


def _is_header(fields: Sequence[str]) -> bool:
    names = {plain(field) for field in fields} - {"u", "v", "v1", "v2", "n1", "n2", "start", "end"}
    is_short = [plain(field) for field in fields[:2]] == ["u", "v"] and len(fields) > 2
    numbered = any(name[-1:].isdigit() for name in names)  # these are also the names of nodes
    return bool(names & _SOURCES and names & _TARGETS and not numbered) or (
        is_short and bool(names & _WEIGHTS)
    )


def _columns(
    table: Table, source: Column, target: Column, weight: Column
) -> tuple[int, int, int | None]:
    first, second = table.find("source", source, _SOURCES), table.find("target", target, _TARGETS)
    third = table.find("weight", weight, _WEIGHTS)
    free = [i for i in range(table.width) if i not in (first, second, third, *table.counters())]
    missing = [first, second].count(None)
    if table.header == ["", "0", "1", "2"] and missing == 2 and third is None:  # pandas' own names
        third = free.pop()
    if table.header is None and missing == 2 and table.width == 3 and third is None:
        third, count = free.pop(), len(table)
        if count > 3 and (counter := table.ids(0)).dtype.kind == "i" and counter[0] in (0, 1):
            is_counter = (counter == counter[0] + np.arange(count)).all()
            is_path = is_counter and (table.ids(1)[:-1] == counter[1:]).all()
            if is_counter and not is_path and not (table.numbers(2) % 1).any():
                raise table.fault(
                    0, "the first column may number the rows; pass source= and target="
                )
    if missing and len(free) != missing:
        found = (
            f"the columns {table.header}"
            if table.header
            else f"{table.width} columns and no header"
        )
        advice = (
            "pass source= and target=" if free[1:] else "an edge needs two; is delimiter= needed?"
        )
        raise table.fault(0, f"it has {found}; {advice}")
    first, second = (free.pop(0) if end is None else end for end in (first, second))
    if first == second:
        raise ValueError(f"source and target are both column {first} of {table.path}")
    return first, second, None if weight is False else third


def _check_counts(table: Table, ids: NDArray[Any]) -> None:
    """Many programs write the numbers of nodes and of edges above the edges."""
    count = len(table) - 1
    if table.header is not None or ids.dtype == object or count < 4:
        return
    if table.first_row()[-1] == str(count) and ids[0, 0] - ids[:, 1:].max() in (0, 1):
        raise table.fault(
            0, "it could count the nodes and the edges, or be an edge; pass header=True or False"
        )


def as_names(ids: NDArray[Any]) -> NDArray[Any]:
    return np.array([str(value) for value in ids.tolist()], object)


def numbered(ids: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each id's rank among the distinct ones, and those in order."""
    import pandas

    ranks, distinct = pandas.factorize(ids.ravel(), sort=True)
    return ranks.reshape(ids.shape).astype(np.int64, copy=False), distinct


def read_edge_list(
    path: Location,
    *,
    source: Column = None,
    target: Column = None,
    weight: Column = None,
    relabel: bool | None = None,
    names: bool | None = None,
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
        names: whether ids are text even where they look like numbers.
        header: whether a row of column names comes first.
        delimiter: one character; a space stands for any run of spaces and tabs.
        decimal: "." or ",".
        encoding: that of a file with no byte-order mark; by default UTF-8.
        comments: whether a line that starts with #, % or // is skipped.
    """
    check_switch("relabel", relabel)
    check_switch("names", names)
    table = Table(path, _is_header, delimiter, header, decimal, encoding, comments)
    if not len(table):
        if table.header is None or not _is_header(table.header):
            raise ValueError(f"{table.path} holds no edges")
        return Data(edge_index=np.zeros((2, 0), np.int64), num_nodes=0)
    if header is None and table.header is None and _starts_with_a_header(table, names):
        table = Table(path, _is_header, delimiter, True, decimal, encoding, comments)
    *columns, third = _columns(table, source, target, weight)
    ids, data = table.ends(columns, names), Data()
    if header is None:
        _check_counts(table, ids)
    if third is not None:
        data.edge_weight = table.numbers(third, "; weight=False leaves it out").astype(np.float32)

    if ids.dtype == object and relabel is False:
        raise ValueError(f"{table.path} has ids that cannot be indices, so relabel cannot be False")
    if ids.dtype != object and not relabel and ids.min() < 0:
        column = columns[int(ids[0].min() >= 0)]
        raise table.fault(table.ids(column) < 0, "which is negative; pass relabel=True", column)
    count = 0 if ids.dtype == object else int(ids.max()) + 1
    if relabel is None:
        relabel = ids.dtype == object or count > max(1_000_000, 20 * len(table))
    if relabel:
        ids, data.node_ids = numbered(ids)
        count = len(data.node_ids)
    check_size("nodes", count)
    data.edge_index, data.num_nodes = ids, count
    return data


def _starts_with_a_header(table: Table, names: bool | None) -> bool:
    """Where every column holds names, only their values can tell a header from an edge."""
    if names and NUMBER.fullmatch(table.texts(0)[0]):
        return False
    if (
        table.width != 2
        or len(table) < 2
        or not all(is_named(table.ids(column, names)) for column in (0, 1))
    ):
        return False
    texts = np.stack([table.texts(0), table.texts(1)])
    if any((texts[:, 1:] == name).any() for name in texts[:, 0]):
        return False
    first, second = texts[:, 0]
    is_usual = plain(first) in _SOURCES | _TARGETS and plain(second) in _SOURCES | _TARGETS
    stem = plain(first).rstrip("0123456789")
    if is_usual and not any(plain(name).rstrip("0123456789") == stem for name in texts[0, 1:9]):
        return True
    raise table.fault(
        0, f"{first!r} and {second!r} could be a header or an edge; pass header=True or False"
    )
