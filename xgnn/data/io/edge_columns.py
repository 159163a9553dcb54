"""Decides which columns of a parsed table hold the edges' ends and weights."""

from collections.abc import Sequence

import numpy as np

from xgnn.data.fields.names import plain
from xgnn.data.io.ids import among, unique
from xgnn.data.io.layout import is_counted
from xgnn.data.io.table import Column, Table


def _spellings(words: str, number: str, letter: str) -> set[str]:
    ends = ("", "id", "node", "nodeid", "name", "index", "idx")
    stems = ("node", "id", "nodeid", "vertex", "v", "n", "user", "protein", "gene")
    found = {word + end for word in words.split() for end in ends}
    return found | {stem + number for stem in stems} | {f"node{letter}"}


SOURCES = _spellings("source src from sender senders head start origin u", "1", "a")
TARGETS = _spellings(
    "target dst dest destination tgt trg to receiver receivers tail end v", "2", "b"
)
_WEIGHTS = {"weight", "weights", "edgeweight", "edgeweights", "w", "value", "strength", "score"}
_SAMPLE = 100_000  # rows, which are enough to tell relations from nodes


def is_edge_header(fields: Sequence[str]) -> bool:
    """Whether a row surely names an edge list's columns. u, end or node1 could also be nodes."""
    names = [plain(field) for field in fields]
    if names[:2] == ["u", "v"] and _WEIGHTS.intersection(names):
        return True
    sure = set(names) - {"u", "v", "v1", "v2", "n1", "n2", "start", "end"}
    return bool(sure & SOURCES and sure & TARGETS) and not any(x[-1:].isdigit() for x in sure)


def edge_columns(
    table: Table, source: Column, target: Column, weight: Column
) -> tuple[list[int], int | None, list[int]]:
    """The columns of the two ends, the column of the weights if any, and the unread columns."""
    first, second = table.find("source", source, SOURCES), table.find("target", target, TARGETS)
    third = table.find("weight", weight, _WEIGHTS)
    taken = {first, second, third, *table.counters()}
    free = [column for column in range(table.width) if column not in taken]
    missing, triple = [first, second].count(None), _unnamed_triple(table)
    if triple and third is None and triple[2] in free and len(free) == missing + 1:
        third = free.pop()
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
    if weight is None and triple and third is not None and not table.has_numbers(third):
        return [first, second], None, [third]  # names, such as those of relations
    return [first, second], None if weight is False else third, free


def _unnamed_triple(table: Table) -> list[int]:
    """The three columns, less row numbers, of a table with no header or with pandas' 0, 1, 2."""
    start = int(table.header is not None and table.header[0] == "")
    is_unnamed = table.header is None or is_counted(table.header[start:])
    return list(range(start, table.width)) if is_unnamed and table.width == start + 3 else []


def check_triple(table: Table) -> None:
    """Three columns with no names are source, target and weight, unless another reading fits."""
    if not (triple := _unnamed_triple(table)):
        return
    a, b, c = triple
    first, middle, last = table.columns[a : c + 1]
    if table.header is None and len(table) > 3 and table.counts_rows(a) and table.is_numeric(c):
        is_path = (middle[:-1] == first[1:]).all()
        if not is_path and not (last % 1).any():
            raise table.fault(0, "the first column may number the rows; pass source= and target=")
    if not table.has_numbers(c) or _could_be_relations(table, triple):
        raise table.fault(
            0,
            f"the columns could be head, relation and tail; pass source={a} and target={c}, "
            f"or else source={a} and target={b}",
        )


def check_times(table: Table, column: int) -> None:
    """Refuses an unnamed third column of large integers, which may be times and not weights."""
    values = table.columns[column]
    if _unnamed_triple(table) and values.dtype.kind == "i" and values.min() > 2**24:
        cause = f"which could be a time or a weight; pass weight={column} or weight=False"
        raise table.fault(0, cause, column)


def _could_be_relations(table: Table, triple: list[int]) -> bool:
    """Whether the last column is more like the first, a column of nodes, than the middle one is."""
    if not table.is_numeric(triple[0]) or not table.is_numeric(triple[2]):
        return False
    rows = [table.columns[column][:: 1 + len(table) // _SAMPLE] for column in triple]
    heads, relations, tails = map(unique, rows)
    if (tails != np.floor(tails)).any() or 2 * len(relations) > len(rows[0]):
        return False
    shared = [int(among(heads, ids).sum()) for ids in (relations, tails)]
    likeness = np.divide(shared, len(heads) + np.array([len(relations), len(tails)]) - shared)
    are_few = 2 * len(relations) <= min(len(heads), len(tails)) and len(tails) > 3
    are_alike = likeness[1] > 0.5 and len(tails) > 10
    return bool(likeness[1] > 2 * likeness[0] and (are_few or are_alike))
