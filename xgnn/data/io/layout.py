"""Finds a table's lines and comments; and from the first lines, its delimiter and its header."""

import csv
import io
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xgnn.data.io.numerals import is_number

Line = tuple[int, str]  # its number, from 1, and its text
Row = tuple[int, list[str]]  # its line's number, and its fields
IsHeader = Callable[[Sequence[str]], bool]  # knows the usual names of columns
BLANKS = " "  # as a delimiter, any run of spaces and tabs
CELL_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")  # not comments
_HASH = b"(?!%b)#" % "|".join(map(re.escape, CELL_ERRORS)).encode()
COMMENT = re.compile(rb'^[ \t"]*(?:%b|%%|//).*$' % _HASH, re.MULTILINE)
_AFTER_NUMBERS = re.compile(rb"^([-+.,;\deE \t]*\d)[ \t]+%b.*$" % _HASH, re.MULTILINE)
_ROW = re.compile(rb'(?:(?<![^\s,;|])"(?:[^"]|"")*+"|[^\n])*+\n?')


class Layout(NamedTuple):
    titles: list[Row]
    header: list[str] | None
    first_line: int
    width: int
    widest: int  # with empty fields at the end


def without_comments(content: bytes) -> bytes:
    """Blanks the comments, keeping line numbers. pandas' `comment=` would cut "C#" and "#N/A"."""
    marks = [content.rfind(mark) for mark in (b"#", b"%", b"//") if mark[:1] in content]
    if max(marks, default=-1) < 0:
        return content
    cut = content.find(b"\n", max(marks)) + 1 or len(content)  # mostly, they are all at the top
    return _AFTER_NUMBERS.sub(rb"\1", COMMENT.sub(b"", content[:cut])) + content[cut:]


def lines_of(content: bytes) -> Iterator[Line]:
    """The lines that are not blank. A line break inside quotes does not end a line."""
    stream, number = io.BytesIO(content), 1
    for line in stream:
        if line.count(b'"') % 2 and (row := _ROW.match(content, stream.tell() - len(line))):
            line = row[0]
            stream.seek(row.end())
        if line.strip():
            yield number, line.decode().rstrip("\n")
        number += line.count(b"\n")


def fields_of(text: str, delimiter: str) -> list[str]:
    text = text.replace("\t", " ").strip() if delimiter == BLANKS else text
    try:
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a field of absurd length
        return [text]
    return [field.strip() for field in fields]


def _width(fields: Sequence[str]) -> int:
    return max((place + 1 for place, field in enumerate(fields) if field), default=0)


def is_counted(fields: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2..., as pandas calls columns that have no names."""
    return list(fields) == [str(place) for place in range(len(fields))]


def find_delimiter(lines: Sequence[Line]) -> str:
    """The first delimiter that splits most lines, unless blanks alone make a table of numbers.

    The sniffers of csv, CleverCSV and DuckDB are not used, since all split "0 1 0,5" at its decimal
    comma.
    """
    texts = [text for _, text in lines[len(lines) // 2 :]]  # past any title
    words = [word for text in texts for word in text.split()]
    commas_are_decimal = all(len(text.split()) > 1 for text in texts) and all(
        is_number(word) and word[-1] != "," for word in words if "," in word
    )
    has_spaces = any(len(field.split()) > 1 for text in texts for field in text.split("\t"))
    if has_spaces and commas_are_decimal and all(map(is_number, words)):
        return BLANKS
    for delimiter in "\t;|" if commas_are_decimal else "\t;|,":
        if 2 * sum(len(fields_of(text, delimiter)) > 1 for text in texts) > len(texts):
            return delimiter
    return BLANKS


def _first_row(rows: Sequence[list[str]], width: int, is_header: IsHeader) -> int:
    """The index of the first row of data. A faulty row counts, so it is not skipped as a title."""
    later = rows[len(rows) // 2 :]
    numeric = [
        i
        for i in range(width)
        if 2 * sum(is_number("".join(f[i : i + 1])) for f in later) > len(later)
    ]
    start = None
    for place, fields in enumerate(rows):
        values = [i < len(fields) and is_number(fields[i]) for i in numeric]
        if all(is_number(field) for field in fields if field):
            is_of_pandas = not fields[0] and is_counted(fields[1:])  # the index has no name
            return place + is_of_pandas if start is None else start
        if is_header(fields):
            # A title may look like a row of names, and a faulty row like a header. The first usual
            # header shows where the table starts.
            fits = _width(fields) >= width if start is None else not (values and all(values))
            if fits and place < min(10, len(rows) // 2 + 2):
                return place + 1
        elif start is None and _width(fields) >= width - (not numeric and width > 2):
            start = place if not numeric or any(values) else None
    return len(rows) if start is None else start


def find_layout(rows: list[Row], header: bool | None, is_header: IsHeader) -> Layout:
    """Finds the titles and the header in a table's first `rows`. A `header` of None is guessed."""
    rows = [row for row in rows if any(row[1])]
    if not rows:
        return Layout([], None, 1, 0, 0)
    numbers, cells = [number for number, _ in rows], [fields for _, fields in rows]
    width = statistics.mode(map(_width, reversed(cells[len(cells) // 2 :])))
    start = _first_row(cells, width, is_header)
    names = cells[start - 1][: _width(cells[start - 1])] if start else None
    if names and not is_header(names) and len(names) not in (width - (width > 2), width):
        names = None  # a title
    if header and names is None and start < len(rows):
        names, start = cells[start][: _width(cells[start])], start + 1
    elif header is False and names and len(names) == width:
        names, start = None, start - 1
    if names:
        counts = [fields[0] for fields in cells[start : start + 3]]
        if len(names) == width - 1 and counts in (["1", "2"], ["1", "2", "3"]):
            names = ["", *names]  # R gives its row numbers no name
        width = len(names)
    first_line, widest = [*numbers, numbers[-1] + 1][start], max([width, *map(len, cells[start:])])
    return Layout(rows[: start - bool(names)], names, first_line, width, widest)
