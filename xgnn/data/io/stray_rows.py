"""Finds the rows of a parsed table that are no edge and no node: headers and totals.

What can only be a header is dropped. Where a row reads either way, the error names the option.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.names import plain
from xgnn.data.io.ids import (
    Ids,
    among,
)
from xgnn.data.io.numerals import NUMBER
from xgnn.data.io.table import Table

Mask = NDArray[np.bool_]
HEADER_OPTION = "pass header=True or False"
_TOTALS_OPTION = "pass totals=True or False"
_TOTALS = re.compile(r"\W*(grand|sub)?\W?totals?\W*", re.IGNORECASE)
_MARGINS = re.compile(r"\W*(all|sum)\W*|.+ total", re.IGNORECASE)  # as pivot tables call theirs
# These may well name a node, so they count only at the foot of a table.
_SUMMARIES = re.compile(
    r"\W*(sum|all|mean|average|avg|median|count|overall|summe|gesamt\w*|somme|suma|totale|totaal"
    r"|итого|合计|合計|总计)\W*|totals?\b.*|.*\b(sub)?totals?\W*",
    re.IGNORECASE,
)
_FOOT = 4  # rows
_FAR = 5  # a graph whose other ids start here does not count from 0 or from 1


def _rows_where(table: Table, column: int, test: Callable[[str], object]) -> Mask:
    """Text is tested once for each distinct value, and a column of numbers not at all."""
    if table.is_numeric(column):
        return np.zeros(len(table), bool)
    codes, distinct = table.distinct(column)
    return np.array([bool(test(text)) for text in distinct], bool)[codes]


def _cells(table: Table, columns: Iterable[int], rows: Mask) -> Ids:
    return np.stack([table.texts(column)[rows] for column in columns])


def _stand_apart(table: Table, columns: Sequence[int], rows: Mask) -> bool:
    """Whether no other row has any of the ids that these rows have."""
    return not among(_cells(table, columns, ~rows), _cells(table, columns, rows)).any()


def is_counted(fields: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2..., as pandas calls columns that have no names."""
    return list(fields) == [str(place) for place in range(len(fields))]


def drop_repeated_headers(table: Table) -> None:
    """Files that were joined end to end have a header each."""
    texts = [column for column in range(table.width) if not table.is_numeric(column)]
    if table.header is None or not texts:
        return
    names = [name.casefold() for name in table.header]
    rows = _rows_where(table, texts[0], lambda text: text.casefold() == names[texts[0]])
    for column, name in enumerate(names if rows.any() else ()):
        rows[rows] = [text.casefold() == name for text in table.texts(column)[rows]]
    if not rows.any():
        return
    # Only an edge between two names can be the same as its table's header.
    if table.width > 2 or _stand_apart(table, texts, rows):
        table.drop(rows)
    elif table.guesses_header:
        raise table.fault(rows, "it could repeat the header; delete it, or pass header=True")


def check_later_headers(
    table: Table, columns: Sequence[int], is_header: Callable[[Sequence[str]], bool]
) -> None:
    """Below a second header with other names, the columns may be in another order."""
    if not table.guesses_header or any(map(table.is_numeric, columns)):
        return
    # A name that is on several rows is a node's.
    codes = [table.distinct(column)[0] for column in columns]
    is_lone = np.logical_and.reduce([np.bincount(own)[own] == 1 for own in codes])
    for row, fields in zip(np.flatnonzero(is_lone), _cells(table, columns, is_lone).T, strict=True):
        if is_header(fields) and _stand_apart(table, columns, np.arange(len(table)) == row):
            option = f"header={table.header is not None}"
            raise table.fault(int(row), f"it could be another header; delete it, or pass {option}")


def check_titles(table: Table, ends: Sequence[int]) -> None:
    """What stands above a header is skipped, which must not happen to edges."""
    for line, fields in table.titles():
        names = np.array([fields[end] for end in ends], object)
        if any(among(table.texts(end), names).any() for end in ends):
            raise ValueError(
                f"{table.path}, line {line}: it could be a title or an edge above the header; "
                "delete it, or move the header to the top"
            )


def starts_with_a_header(table: Table, ends: Sequence[int], usual: Collection[str]) -> bool:
    """Where every column holds names, only their values can tell a header from an edge."""
    if table.header is not None or not table.guesses_header or len(table) < 2:
        return False
    if any(map(table.is_numeric, ends)):
        return False
    fields = table.first_row()
    if any(map(NUMBER.fullmatch, fields)) and not is_counted(fields):
        return False
    # In files that were joined, the header comes again.
    copies = np.logical_and.reduce([table.texts(end) == fields[end] for end in ends])
    if copies.all() or not _stand_apart(table, ends, copies):
        return False
    first, second = (fields[end] for end in ends)
    stem = plain(first).rstrip("0123456789")
    later = table.texts(ends[0])[~copies][:8]
    is_like_nodes = any(plain(x).rstrip("0123456789") == stem for x in later)
    if is_like_nodes or plain(first) not in usual or plain(second) not in usual:
        cause = f"{first!r} and {second!r} could be a header or an edge; {HEADER_OPTION}"
        raise table.fault(0, cause)
    return True


def settle_counted_header(table: Table, ends: Sequence[int]) -> None:
    """The header 0,1 is also the usual first edge, so it takes the other rows to raise a doubt."""
    if table.header is None and not table.guesses_header:
        return
    if not is_counted(table.header or table.first_row()) or len(table) < 2:
        return
    columns = [table.columns[column] for column in range(table.width)]
    if all(map(table.is_numeric, ends)):
        rows = np.logical_and.reduce([columns[end] == end for end in ends])
        is_far = all((rows | (columns[end] >= _FAR)).all() for end in ends)
        if is_far and rows.any() and not rows.all():
            if table.header is None:
                raise table.fault(0, f"it could be pandas' header or an edge; {HEADER_OPTION}")
            table.drop(rows)
    if table.header is None and len(table) > 3:
        # Above numbers that are all written with a fraction, as 3.0 is, a bare one stands out.
        for column, values in enumerate(columns):
            if values.dtype.kind != "i" and not any(map(str.isdigit, table.texts(column)[1:])):
                raise table.fault(0, f"it could be pandas' header or an edge; {HEADER_OPTION}")


def _foot(table: Table, columns: Sequence[int]) -> Mask:
    """The last rows, as far up as each starts with a word such as Total or Mean."""
    rows = np.zeros(len(table), bool)
    texts = [table.texts(column) for column in columns if not table.is_numeric(column)]
    for row in range(len(table) - 1, max(len(table) - 1 - _FOOT, 0), -1):
        first = next((cells[row] for cells in texts if cells[row]), "")
        if not (_SUMMARIES.fullmatch(first) or _TOTALS.fullmatch(first)):
            break
        rows[row] = True
    return rows


def _adds_up(table: Table, columns: Iterable[int], sums: Mask, terms: Mask) -> bool:
    """Whether the rows `sums` come to as much as the rows `terms`, wherever they have numbers."""
    is_shown, row = False, int(sums.argmax())
    for column in columns:
        if not NUMBER.fullmatch(str(table.columns[column][row]).replace(" ", "")):
            continue
        try:
            values = table.numbers(column)
        except ValueError:  # it is reported when the column is read
            continue
        stated, found = (values.sum(dtype=float, where=rows) for rows in (sums, terms))
        if not np.isclose(stated, found, 1e-6, 0):
            return False
        is_shown = is_shown or int(np.count_nonzero(values[terms])) > 2
    return is_shown


def _ends_with_sums(table: Table) -> bool:
    counters = table.counters()
    columns = (column for column in range(table.width) if column not in counters)
    return _adds_up(table, columns, last := _last_row(table), ~last)


def _last_row(table: Table) -> Mask:
    rows = np.zeros(len(table), bool)
    rows[-1] = True
    return rows


def _margins(
    table: Table, ends: Sequence[int], weight: int, word: re.Pattern[str], foot: Mask
) -> Mask:
    """The rows with such a word, if they hold the sums by source, by target or of all edges."""
    source, target = (_rows_where(table, end, word.fullmatch) for end in ends)
    named: Mask = source | target
    groups = source & ~target & ~foot, target & ~source & ~foot, source & target
    are_sums = any(x.any() and _adds_up(table, [weight], x, ~named & ~foot) for x in groups)
    return named & are_sums


def settle_edge_totals(
    table: Table, ends: Sequence[int], weight: int | None, totals: bool | None
) -> None:
    """A node may be called Total, so the word alone is not enough."""
    if totals is False or len(table) < 2:
        return
    rows = _foot(table, sorted({0, *ends}))
    if rows.any():
        words = [x for x in map(str, _cells(table, ends, rows).flat) if _SUMMARIES.fullmatch(x)]
        rows &= not among(_cells(table, ends, ~rows), np.array(words, object)).any()
    if weight is not None:
        for word in (_TOTALS, _MARGINS):
            rows |= _margins(table, ends, weight, word, rows)
    named = np.logical_or.reduce([_rows_where(table, end, _TOTALS.fullmatch) for end in ends])
    if named.any() and not named.all() and _stand_apart(table, ends, named):
        rows |= named
    if not rows.any() and _ends_with_sums(table) and _stand_apart(table, ends, _last_row(table)):
        rows = _last_row(table)
    if rows.any() and not totals:
        raise table.fault(rows, f"it could be a row of totals or an edge; {_TOTALS_OPTION}")
    table.drop(rows)


def settle_node_totals(table: Table, key: int, known: Ids, totals: bool | None) -> None:
    """`key` is the column that would hold the ids, and `known` has the graph's."""
    if totals is False or len(table) < 2:
        return
    rows = _foot(table, sorted({0, key})) | _rows_where(table, key, _TOTALS.fullmatch)
    rows[-1] |= _ends_with_sums(table)
    if rows.any() and (not table.is_numeric(key) or len(table) <= len(known)):
        rows[rows] = ~among(table.texts(key)[rows], known.astype(str).astype(object))
    if rows.any() and not totals:
        cause = f"it could be a row of totals or a node; {_TOTALS_OPTION}"
        if not table.is_numeric(key) and table.texts(key)[rows.argmax()]:
            raise table.fault(rows, f"which is on no edge, so {cause}", key)
        raise table.fault(rows, cause)
    table.drop(rows)
