"""Finds the rows of a parsed table that are no edge and no node: headers and totals.

What can only be a header is dropped. Where a row reads either way, the error names the option.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from xgnn.data.fields.names import plain
from xgnn.data.io.ids import Ids, among, as_names
from xgnn.data.io.layout import IsHeader, is_counted
from xgnn.data.io.numerals import is_number
from xgnn.data.io.table import Mask, Table

HEADER_OPTION = "pass header=True or False"
_TOTALS = re.compile(r"\W*(grand|sub)?\W?totals?\W*", re.IGNORECASE)
_MARGINS = re.compile(r"\W*(all|sum)\W*|.+ total", re.IGNORECASE)  # as pivot tables call theirs
# These may well name a node, so they count only at the foot of a table.
_SUMMARIES = re.compile(
    r"\W*(sum|all|mean|average|avg|median|count|overall|summe|gesamt\w*|somme|suma|totale|totaal"
    r"|итого|合计|合計|总计|grandtotals?)\W*|totals?\b.*|.*\b(sub)?totals?\W*",
    re.IGNORECASE,
)
_FOOT = 4  # rows
_FAR = 5  # a graph whose other ids start here does not count from 0 or from 1


def _rows_where(table: Table, column: int, test: Callable[[str], object]) -> Mask:
    """The rows whose text passes `test`, which runs once for each distinct text."""
    if table.is_numeric(column):
        return np.zeros(len(table), bool)
    codes, distinct = table.distinct(column)
    return np.array([bool(test(text)) for text in distinct], bool)[codes]


def _only(table: Table, row: int) -> Mask:
    rows = np.zeros(len(table), bool)
    rows[row] = True
    return rows


def _cells(table: Table, columns: Iterable[int], rows: Mask) -> Ids:
    return np.stack([table.texts(column)[rows] for column in columns])


def _stand_apart(table: Table, columns: Sequence[int], rows: Mask) -> bool:
    """Whether no other row has any of the ids that these rows have."""
    return not among(_cells(table, columns, ~rows), _cells(table, columns, rows)).any()


def drop_repeated_headers(table: Table) -> None:
    """Drops later copies of the header, which files that were concatenated have."""
    texts = [column for column in range(table.width) if not table.is_numeric(column)]
    if table.header is None or not texts:
        return
    names = [name.casefold() for name in table.header]
    rows = _rows_where(table, texts[0], lambda text: text.casefold() == names[texts[0]])
    if not rows.any():
        return
    for column, name in enumerate(names):
        rows[rows] = [text.casefold() == name for text in table.texts(column)[rows]]
    # Only an edge between two names can be the same as its table's header.
    if table.width > 2 or _stand_apart(table, texts, rows):
        table.drop(rows)
    elif table.guesses_header:
        raise table.fault(rows, "it could repeat the header; delete it, or pass header=True")


def take_header_of_names(table: Table, ends: Sequence[int], usual: Collection[str]) -> bool:
    """Makes the first row the header if it is one, and returns whether it did.

    Where both ends are names, only the other rows can tell a header from an edge.
    """
    if not table.may_start_with_header or len(table) < 2 or any(map(table.is_numeric, ends)):
        return False
    fields = table.first_row()
    if any(map(is_number, fields)) and not is_counted(fields):
        return False
    # In files that were joined, the header comes again.
    copies = np.all([table.texts(end) == fields[end] for end in ends], 0)
    if copies.all() or not _stand_apart(table, ends, copies):
        return False
    first, second = (fields[end] for end in ends)
    stems = [plain(x).rstrip("0123456789") for x in (first, *table.texts(ends[0])[~copies][:8])]
    if stems[0] in stems[1:] or plain(first) not in usual or plain(second) not in usual:
        cause = f"{first!r} and {second!r} could be a header or an edge; {HEADER_OPTION}"
        raise table.fault(0, cause)
    table.header = fields
    table.drop(_only(table, 0))
    drop_repeated_headers(table)
    return True


def settle_counted_header(table: Table, ends: Sequence[int]) -> None:
    """Decides whether a row 0,1 is pandas' header. It is an edge, unless other rows raise doubt."""
    if len(table) < 2 or not is_counted(table.header or table.first_row()):
        return
    rows = np.all([table.columns[end] == end for end in ends], 0)
    is_far = all(table.is_numeric(x) and (rows | (table.columns[x] >= _FAR)).all() for x in ends)
    rows &= is_far and not rows.all()
    if table.header is not None:
        return table.drop(rows)
    # Above numbers that are all written with a fraction, as 3.0 is, a bare one stands out.
    later = (table.texts(i)[1:] for i in range(table.width) if table.columns[i].dtype.kind != "i")
    stands_out = (len(texts) > 2 and not any(map(str.isdigit, texts)) for texts in later)
    if table.guesses_header and (rows.any() or any(stands_out)):
        raise table.fault(0, f"it could be pandas' header or an edge; {HEADER_OPTION}")


def check_sizes(table: Table, ids: Ids) -> None:
    """Refuses a first row that may be the numbers of nodes and of edges."""
    counts_edges = len(table) > 4 and table.first_row()[-1] == str(len(table) - 1)
    if table.may_start_with_header and counts_edges and ids[0, 0] - ids[:, 1:].max() in (0, 1):
        cause = f"it could count the nodes and the edges, or be an edge; {HEADER_OPTION}"
        raise table.fault(0, cause)


def check_other_headers(table: Table, ends: Sequence[int], is_header: IsHeader) -> None:
    """Refuses edges above the header, and a second header, which may reorder the columns."""
    for line, fields in table.layout.titles:
        if len(fields) == table.width and all(fields):
            names = np.array([fields[end] for end in ends], object)
            if any(among(table.texts(end), names).any() for end in ends):
                raise ValueError(
                    f"{table.path}, line {line}: it could be a title or an edge above the header; "
                    "delete it, or move the header to the top"
                )
    if table.guesses_header and not any(map(table.is_numeric, ends)):
        # A name that is on several rows is a node's.
        is_lone = np.all([np.bincount(x)[x] == 1 for x, _ in map(table.distinct, ends)], 0)
        for row, names in zip(np.flatnonzero(is_lone), _cells(table, ends, is_lone).T, strict=True):
            if is_header(list(names)) and _stand_apart(table, ends, rows := _only(table, int(row))):
                option = f"header={table.header is not None}"
                raise table.fault(rows, f"it could be another header; delete it, or pass {option}")


def _foot(table: Table, columns: Iterable[int]) -> Mask:
    """The last rows, as far up as each starts with a word such as Total or Mean."""
    rows = np.zeros(len(table), bool)
    texts = [table.texts(i) for i in sorted({0, *columns}) if not table.is_numeric(i)]
    for row in range(len(table) - 1, 0, -1)[:_FOOT]:
        if not _SUMMARIES.fullmatch(next((cells[row] for cells in texts if cells[row]), "")):
            break
        rows[row] = True
    return rows


def _adds_up(table: Table, columns: Iterable[int], sums: Mask, terms: Mask) -> bool:
    """Whether the rows `sums` come to as much as the rows `terms`, wherever they have numbers."""
    is_shown, row = False, int(sums.argmax())
    for column in columns:
        if not is_number(str(table.columns[column][row]).replace(" ", "")):
            continue
        try:
            values = table.numbers(column)
        except ValueError:  # it is reported when the column is read
            continue
        stated, found = values[sums].sum(dtype=float), values.sum(dtype=float, where=terms)
        if not np.isclose(stated, found, 1e-6, 0):
            return False
        is_shown = is_shown or int(np.count_nonzero(values[terms])) > 2
    return is_shown


def _last_of_sums(table: Table) -> Mask:
    """The last row if it holds the columns' sums, whatever it is called; or else none."""
    last, columns = _only(table, -1), set(range(table.width)) - table.counters()
    return last & _adds_up(table, columns, last, ~last)


def settle_edge_totals(
    table: Table, ends: Sequence[int], weight: int | None, totals: bool | None
) -> None:
    """Drops or refuses rows of totals. A node may be called Total, so the word is not enough."""
    if totals is False or len(table) < 2:
        return
    if (rows := _foot(table, ends)).any():
        words = [x for x in map(str, _cells(table, ends, rows).flat) if _SUMMARIES.fullmatch(x)]
        rows &= not among(_cells(table, ends, ~rows), np.array(words, object)).any()
    for word in (_TOTALS, _MARGINS):
        source, target = (_rows_where(table, end, word.fullmatch) for end in ends)
        if (named := source | target).all() or not named.any():
            continue
        # A pivot table has the sums by source, by target or of all edges.
        groups = source & ~target & ~rows, target & ~source & ~rows, source & target
        are_sums = weight is not None and any(
            x.any() and _adds_up(table, [weight], x, ~named & ~rows) for x in groups
        )
        rows |= named & (are_sums or (word is _TOTALS and _stand_apart(table, ends, named)))
    if not rows.any() and (rows := _last_of_sums(table)).any():
        rows &= _stand_apart(table, ends, rows)
    if rows.any() and not totals:
        raise table.fault(rows, "it could be a row of totals or an edge; pass totals=True or False")
    table.drop(rows)


def settle_node_totals(table: Table, key: int, known: Ids, totals: bool | None) -> None:
    """Drops or refuses rows of totals. `key` is the column of ids, and `known` the graph's ids."""
    if totals is False or len(table) < 2:
        return
    rows = _foot(table, [key]) | _rows_where(table, key, _TOTALS.fullmatch) | _last_of_sums(table)
    if rows.any() and (not table.is_numeric(key) or len(table) <= len(known)):
        rows[rows] = ~among(table.texts(key)[rows], as_names(known))
    if rows.any() and not totals:
        cause = "it could be a row of totals or a node; pass totals=True or False"
        if not table.is_numeric(key) and table.texts(key)[rows.argmax()]:
            raise table.fault(rows, f"which is on no edge, so {cause}", key)
        raise table.fault(rows, cause)
    table.drop(rows)
