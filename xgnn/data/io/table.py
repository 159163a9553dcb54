"""A delimited text file, parsed by pandas. Each fault is reported with its line."""

import functools
import itertools
import numbers
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.names import plain
from xgnn.data.io.frames import any_frame, numeric_columns
from xgnn.data.io.layout import WHITESPACE, commented_header, fields_of, find_layout
from xgnn.data.io.lines import Line, is_comment, lines_of, without_comments
from xgnn.data.io.numerals import as_floats, decimal_mark, has_leading_zero
from xgnn.data.io.text import read_text

Location = str | os.PathLike[str]
Texts = NDArray[np.object_]
Column = int | str | None
_NETWORKX = re.compile(rb"[ \t,]\{\}$|\{'weight': ([^,}]*)\}$", re.MULTILINE)
_PLAIN_FRACTION = re.compile(rb"\b0\.\d|\.(?:\d\d?|\d{4,})\b")
_NUMERAL = re.compile(r"\W*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?\W*")
_INDEX_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_SAMPLE, _MOST_FILL = 200, 20


def check_switch(name: str, value: object) -> None:
    """pandas' `header=0` and `names=[...]` mean something else, so truth is not enough."""
    if value is not None and not isinstance(value, bool):
        raise ValueError(f"{name} is {value!r}; expected True or False")


class Table:
    """`header` is the columns' names or None, and `width` their number.

    `columns` are as the parser left them: numbers, where it could read a whole column as such.
    """

    def __init__(
        self,
        path: Location,
        is_header: Callable[[Sequence[str]], bool],
        delimiter: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        comments: bool | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {decimal!r}; expected '.' or ','")
        if delimiter is not None and not re.fullmatch(r'[^\w"\r\n\x80-\U0010ffff]', str(delimiter)):
            raise ValueError(f"delimiter is {delimiter!r}; expected one character, such as ';'")
        check_switch("header", header)
        check_switch("comments", comments)
        self.path, self.decimal = Path(path).expanduser(), decimal
        self.guesses_header = header is None
        content = read_text(self.path, encoding)
        if content[:4096].count(b"}\n"):  # NetworkX writes each edge's attributes as a dict
            content = _NETWORKX.sub(rb"\1", content)
        self._content = content if comments is False else without_comments(content)
        lines = list(itertools.islice(lines_of(self._content), _SAMPLE))
        self.layout = layout = find_layout(lines, delimiter, header, is_header)
        self.header, self.width = layout.header, layout.width
        if self.header is None and self.guesses_header and comments is not False:
            self.header = commented_header(lines_of(content), layout, is_header)
        # Those who save with semicolons mostly mean 1234 by 1.234.
        self._points_may_group = (
            decimal is None
            and layout.delimiter == ";"
            and not _PLAIN_FRACTION.search(self._content, 0, 1 << 16)
        )
        self._with_comments = content if comments is None and content != self._content else b""
        self._parse()

    def _parse(self) -> None:
        layout = self.layout
        # The parser fills every row up to the widest, so one long line could cost far more than
        # the file's size. A cell that is really there takes a byte.
        rows = sum(1 for _ in self._body()) if layout.widest > _MOST_FILL else 0
        if rows * layout.widest > _MOST_FILL * len(self._content):
            raise ValueError(
                f"{self.path} has a line of {layout.widest:,} fields, and most have far fewer; "
                "expected as many in each"
            )
        columns = numeric_columns(self._content, layout)
        if columns is None:
            columns = [values.to_numpy() for _, values in self._parsed(None).items()]
        self.columns, self._unparsed = columns, None
        self._texts: dict[int, Texts] = {}
        self._distinct: dict[int, tuple[NDArray[np.intp], Texts]] = {}
        for column in range(self.width, layout.widest):
            if (found := self.texts(column) != "").any():
                advice = "; a decimal comma needs quotes" * (layout.delimiter == ",")
                raise self.fault(found, f"it has more than {self.width} fields{advice}")

    def _parsed(self, dtype: type[str] | None) -> Any:
        import pandas

        delimiter, mark = self.layout.delimiter, self.layout.delimiter.encode()
        if delimiter != WHITESPACE and any(b"\n" + x in self._content for x in (mark, b'""')):
            empty = rb'^[ "' + re.escape(mark) + rb"]+$"  # as a spreadsheet saves an empty row
            self._content = re.sub(empty, b"", self._content, flags=re.MULTILINE)
        try:
            return any_frame(self._content, self.layout, dtype)
        except pandas.errors.ParserError as error:
            found = re.search(r"(?:line|row) (\d+)", str(error))
            is_quote = "string" in str(error)
            line = self.layout.first_line - 1 + (int(found[1]) + is_quote if found else 1)
            cause = (
                "a quote is never closed" if is_quote else f"it has more than {self.width} fields"
            )
            raise ValueError(f"{self.path}, line {line}: {cause}") from None

    def __len__(self) -> int:
        return len(self.columns[0])

    @functools.cached_property
    def _has_no_break_spaces(self) -> bool:
        return "\xa0".encode() in self._content

    def _body(self) -> Iterator[Line]:
        return (line for line in lines_of(self._content) if line[0] >= self.layout.first_line)

    def fault(
        self, rows: int | NDArray[np.bool_], cause: str, column: int | None = None
    ) -> ValueError:
        """The error for a row, or the first in a mask. With a column, `cause` follows its value."""
        row = int(np.argmax(rows)) if np.ndim(rows) else int(rows)
        line, _ = next(itertools.islice(self._body(), row, None), (self.layout.first_line, ""))
        if column is not None:
            name, value = self.name(column), self.texts(column)[row]
            cause = f"{name} is {value[:60]!r}, {cause}" if value else f"{name} is missing"
        return ValueError(f"{self.path}, line {line}: {cause}")

    def name(self, column: int) -> str:
        return (self.header and self.header[column]) or f"column {column}"

    def option_for(self, column: int) -> str:
        """The column as a message tells the user to pass it."""
        return repr((self.header and self.header[column]) or column)

    def drop(self, rows: NDArray[np.bool_]) -> None:
        """Parses the table again without these rows, whose words made text of their columns."""
        if not rows.any():
            return
        lines = self._content.split(b"\n")
        for number, text in itertools.compress(self._body(), rows):
            count = text.count("\n") + 1
            lines[number - 1 : number - 1 + count] = [b""] * count
        self._content = b"\n".join(lines)
        self._parse()

    def take_header(self) -> None:
        """Makes the first row the header."""
        self.header = self.first_row()
        self.drop(np.arange(len(self)) == 0)

    def titles(self) -> list[tuple[int, list[str]]]:
        """The lines above the header that are as wide as a row, with their fields."""
        above = itertools.takewhile(
            lambda x: x[0] < self.layout.first_line, lines_of(self._content)
        )
        rows = [(number, fields_of(text, self.layout.delimiter)) for number, text in above]
        rows = [(number, fields) for number, fields in rows if any(fields)]
        rows = rows if self.layout.header is None else rows[:-1]
        return [row for row in rows if len(row[1]) == self.width and all(row[1])]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.header or ()):
            found.setdefault(plain(name) or name, []).append(column)
        return found

    def find(
        self,
        argument: str,
        given: Column,
        usual: Collection[str],
        within: Collection[int] | None = None,
    ) -> int | None:
        """The column that the user names, or else the one `within` that has a usual name."""
        if given is False:
            return None
        if given is True or not isinstance(given, numbers.Integral | str | None):
            raise ValueError(f"{argument} is {given!r}; expected a column's name or position")
        if not isinstance(given, str | None):
            if not -self.width <= given < self.width:
                raise ValueError(f"{argument} is {given}, but {self.path} has {self.width} columns")
            return int(given) % self.width
        wanted = usual if given is None else [plain(given) or given]
        found = [i for name in wanted for i in self._by_name.get(name, ())] if self.header else []
        if given is None:  # a sign makes a measurement of a name, as in "Target %"
            found = [
                i for i in found if "%" not in self.name(i) and (within is None or i in within)
            ]
        found = [i for i in found if self.header and self.header[i] == given] or found
        if len(found) > 1 or (given is not None and not found):
            problem = "several could be" if found else f"none is {given!r},"
            columns = f"the columns {self.header}" if self.header else "no header"
            raise ValueError(
                f"{self.path} has {columns}; {problem} the {argument}. "
                f"Pass {argument}= with a name or a position"
            )
        return found[0] if found else None

    def first_row(self) -> list[str]:
        return fields_of(next(self._body())[1], self.layout.delimiter)[: self.width]

    def is_numeric(self, column: int) -> bool:
        return self.columns[column].dtype.kind in "biuf"

    def has_numbers(self, column: int) -> bool:
        """Mostly, and however they are written. A stray word among them is a fault to report."""
        if self.is_numeric(column):
            return True
        texts = [text for text in self.texts(column)[:_SAMPLE] if text]
        return 2 * sum(bool(_NUMERAL.fullmatch(text)) for text in texts) >= len(texts) > 0

    def counts_rows(self, column: int) -> bool:
        values = self.columns[column]
        is_start = values.dtype.kind == "i" and len(values) > 0 and values[0] in (0, 1)
        return is_start and bool((np.diff(values) == 1).all())

    def counters(self) -> set[int]:
        """The columns that pandas, R or a person adds to number the rows. A name is not enough."""
        found: set[int] = set()
        for column, name in enumerate(self.header or ()):
            values, is_index = self.columns[column], bool(_INDEX_NAME.fullmatch(name))
            if is_index and column == len(found):  # in front, where it may be in any order
                is_counter = values.dtype.kind != "f" or not (values % 1).any()
            else:
                is_called = is_index or name == "#" or plain(name) in ("index", "level0")
                is_counter = is_called and self.counts_rows(column)
            if is_counter:
                found.add(column)
        return found

    def pads_numbers(self) -> bool:
        """Whether any number has a zero in front."""
        return has_leading_zero(self._content)

    def texts(self, column: int) -> Texts:
        if self._unparsed is None:
            self._unparsed = self._parsed(str)
        if column not in self._texts:
            texts = self._unparsed[column].fillna("").str.strip()
            if self._has_no_break_spaces:
                texts = texts.str.replace("\xa0", " ")
            self._texts[column] = np.asarray(texts, object)
        return self._texts[column]

    def distinct(self, column: int) -> tuple[NDArray[np.intp], Texts]:
        """Each row's place among the column's distinct texts, and those texts."""
        import pandas

        if column not in self._distinct:
            self._distinct[column] = pandas.factorize(self.texts(column))
        return self._distinct[column]

    def mark_in(self, column: int) -> str:
        """The column's decimal mark."""
        texts = self.texts(column)
        if self.decimal or not (self._points_may_group or any("," in text for text in texts)):
            return self.decimal or "."
        if (mark := decimal_mark(texts)) is None:
            rows = np.array([[sign in text for text in texts] for sign in ",."])
            cause = "where a mark could be for decimals or thousands; pass decimal=',' or '.'"
            raise self.fault(rows[0] if rows[0].any() else rows[1], cause, column)
        return mark

    def numbers(self, column: int, advice: str = "") -> NDArray[Any]:
        """Integers, or else finite floats. True and False are 1 and 0."""
        values = self.columns[column]
        if values.dtype.kind in "biu":
            return np.asarray(values, np.int64 if values.dtype == bool else None)
        if values.dtype.kind != "f" or self.decimal == "," or self._points_may_group:
            values = as_floats(self.texts(column), self.mark_in(column))
        if not (fine := abs(values) <= np.finfo(np.float32).max).all():
            raise self.fault(~fine, f"which is not a finite number{advice}", column)
        return np.asarray(values)

    def check_comments(self) -> None:
        """A name may start as a comment does, as a hashtag would."""
        for number, text in lines_of(self._with_comments):
            if (
                is_comment(text)
                and re.match(r'[ \t"]*(#|%|//)[^\s#%/]', text)
                and len(fields_of(text, self.layout.delimiter)) == self.width
                and fields_of(text[1:], self.layout.delimiter) != self.header
            ):
                raise ValueError(
                    f"{self.path}, line {number}: {text[:60]!r} could be a comment or a row; pass "
                    "comments=True or False"
                )
        self._with_comments = b""
