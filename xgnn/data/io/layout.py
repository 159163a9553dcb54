"""Finds the delimiter, the header and the first row of a table, from its first lines."""

import csv
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from xgnn.data.io.lines import Line, is_comment
from xgnn.data.io.numerals import NUMBER

WHITESPACE = " "


class Layout(NamedTuple):
    delimiter: str
    header: list[str] | None
    first_line: int
    width: int
    widest: int  # with empty fields at the end


def fields_of(text: str, delimiter: str) -> list[str]:
    text = text.replace("\t", " ").strip() if delimiter == WHITESPACE else text
    try:
        return [
            x.strip() for x in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error:  # a field of absurd length
        return [text]


def _width(fields: Sequence[str]) -> int:
    return max((place + 1 for place, field in enumerate(fields) if field), default=0)


def _is_number(field: str) -> bool:
    return bool(NUMBER.fullmatch(field))


def _delimiter(texts: Sequence[str]) -> str:
    """The first that splits most of the lines, unless blanks alone make a table of numbers.

    `csv.Sniffer` would split at decimal commas, and so make other edges of "0 1 0,5".
    """
    lines = [text.split() for text in texts]
    words = [word for line in lines for word in line]
    is_split = min(map(len, lines)) > 1
    has_spaces = any(len(field.split()) > 1 for text in texts for field in text.split("\t"))
    commas_are_decimal = all(_is_number(w) and w[-1] != "," for w in words if "," in w)
    if is_split and has_spaces and commas_are_decimal and all(map(_is_number, words)):
        return WHITESPACE
    for delimiter in "\t;|" + "," * (not (is_split and commas_are_decimal)):
        if 2 * sum(len(fields_of(text, delimiter)) > 1 for text in texts) > len(texts):
            return delimiter
    return WHITESPACE


def find_layout(
    lines: Sequence[Line],
    delimiter: str | None,
    header: bool | None,
    is_header: Callable[[Sequence[str]], bool],
) -> Layout:
    """`lines` are neither empty nor comments. `is_header` knows the usual names of columns."""
    if not lines:
        return Layout(",", None, 1, 0, 0)
    later = [text for _, text in lines[len(lines) // 2 :]]  # past any title
    delimiter = delimiter or _delimiter(later)
    rows = [(number, fields_of(text, delimiter)) for number, text in lines]
    rows = [(number, fields) for number, fields in rows if any(fields)] or rows
    sample = [fields for _, fields in rows[len(rows) // 2 :]]
    width = Counter(map(_width, sample[::-1])).most_common(1)[0][0]
    numeric = [
        i
        for i in range(width)
        if 2 * sum(_is_number(x) for f in sample for x in f[i : i + 1]) > len(sample)
    ]

    def is_row(fields: Sequence[str]) -> bool:
        """Whether it is data, perhaps faulty, which must never pass for a title or a header."""
        if any(map(_is_number, fields)) and all(_is_number(x) or not x for x in fields):
            # pandas names unnamed columns 0, 1, 2..., after an empty name for its index.
            return list(fields) != ["", *map(str, range(len(fields) - 1))]
        if is_header(fields) or _width(fields) < width - (not numeric and width > 2):
            return False
        return not numeric or any(_is_number(fields[i]) for i in numeric)

    start = next((place for place, (_, fields) in enumerate(rows) if is_row(fields)), len(rows))
    # A title may look like a row of names, and a faulty row like a header. The first usual header
    # shows where the table starts.
    for place, (_, fields) in enumerate(rows[: min(10, len(rows) // 2 + 2)]):
        if all(_is_number(x) for x in fields if x):
            break
        has_values = bool(numeric) and all(_is_number("".join(fields[i : i + 1])) for i in numeric)
        if is_header(fields) and (_width(fields) >= width if place < start else not has_values):
            start = place + 1
            break
    names = rows[start - 1][1] if start else None
    if (
        names is not None
        and not is_header(names)
        and _width(names) not in (width - (width > 2), width)
    ):
        names = None  # a title
    if header and names is None and start < len(rows):
        names, start = rows[start][1], start + 1
    elif header is False and names is not None and _width(names) == width:
        names, start = None, start - 1
    if names is not None:
        names = names[: _width(names)]
        counts = [fields[0] for _, fields in rows[start : start + 3]]
        if len(names) == width - 1 and counts == ["1", "2", "3"][: len(counts)] and len(counts) > 1:
            names = ["", *names]  # R gives its row numbers no name
        width = len(names)
    widest = max([width, *(len(fields) for _, fields in rows[start:])])
    return Layout(
        delimiter, names, rows[start][0] if start < len(rows) else lines[-1][0] + 1, width, widest
    )


def commented_header(
    lines: Iterable[Line], layout: Layout, is_header: Callable[[Sequence[str]], bool]
) -> list[str] | None:
    """NumPy and SNAP put the header in the last comment above the rows."""
    above = itertools.takewhile(lambda line: line[0] < layout.first_line, lines)
    text = ["", *(text for _, text in above if is_comment(text))][-1]
    names = fields_of(text.lstrip(" \t#%/"), layout.delimiter)
    names[:1] = [names[0] or text.strip()[0]] if names else []  # a column called %
    return names if names and len(names) == layout.width and is_header(names) else None
