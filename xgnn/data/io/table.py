"""A delimited text file, parsed by pandas. Each fault is reported with its line."""

import functools
import io
import itertools
import numbers
import os
import re
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.names import plain
from xgnn.data.io import layout, text
from xgnn.data.io.layout import BLANKS, IsHeader, Line, fields_of, lines_of
from xgnn.data.io.numerals import as_floats, decimal_mark

Location = str | os.PathLike[str]
Texts = NDArray[np.object_]
Mask = NDArray[np.bool_]
Column = int | str | None
_NETWORKX = re.compile(rb"[ \t,]\{\}$|\{'weight': ([^,}]*)\}$", re.MULTILINE)
_PLAIN_FRACTION = re.compile(rb"\b0\.\d|\.(?:\d\d?|\d{4,})\b")
_NUMERAL = re.compile(r"\W*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?\W*")
_INDEX_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_SAMPLE, _MOST_FILL = 200, 20
_NARROW = 256  # columns. A wider file is parsed whole, since pandas pays per column and piece
LARGE_BYTES = 1 << 20


def check_switches(**options: object) -> None:
    """Requires True, False or None. pandas' `header=0` and `names=[...]` mean other things."""
    for name, value in options.items():
        if not isinstance(value, bool | None):
            raise ValueError(f"{name} is {value!r}; expected True or False")


class Table:
    """A parsed file, with the columns' names as `header`, or None, and their number as `width`.

    Each of `columns` holds numbers if pandas could read the whole column as numbers, and text
    otherwise.
    """

    def __init__(
        self,
        path: Location,
        is_header: IsHeader,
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
        check_switches(header=header, comments=comments)
        self.path, self.decimal, self.guesses_header = (
            Path(path).expanduser(),
            decimal,
            header is None,
        )
        whole = text.as_text(self.path, saved := text.unpacked(self.path), encoding)
        if b"}\n" in whole[:4096]:  # NetworkX writes each edge's attributes as a dict
            whole = _NETWORKX.sub(rb"\1", whole)
        self.content = whole if comments is False else layout.without_comments(whole)
        self._commented = whole if comments is None and whole != self.content else b""
        lines = list(itertools.islice(lines_of(self.content), _SAMPLE))
        self.delimiter = delimiter or layout.find_delimiter(lines)
        rows = [(number, fields_of(line, self.delimiter)) for number, line in lines]
        self.layout = layout.find_layout(rows, header, is_header)
        self.header, self.width = self.layout.header, self.layout.width
        if self.header is None and self.guesses_header:
            # NumPy and SNAP put the header in the last comment above the rows.
            above = itertools.takewhile(lambda x: x[0] < self.layout.first_line, lines_of(whole))
            for _, line in [x for x in above if comments is not False and _is_comment(x[1])][-1:]:
                names = fields_of(line.lstrip(" \t#%/"), self.delimiter) or [""]
                names[0] = names[0] or line.strip()[0]  # a column called %
                self.header = names if len(names) == self.width and is_header(names) else None
        # In a file with semicolons, 1.234 often means 1234.
        has_fractions = _PLAIN_FRACTION.search(self.content, 0, 1 << 16)
        self._points_may_group = self.delimiter == ";" and not (decimal or has_fractions)
        self._saved = saved if LARGE_BYTES < len(saved) == self.path.stat().st_size else None
        self._parse()

    def _parse(self) -> None:
        # The parser fills every row up to the widest, so one long line could cost far more than
        # the file's size. A cell that is really there takes a byte.
        widest = self.layout.widest
        if widest > _MOST_FILL and sum(1 for _ in self._body()) * widest > _MOST_FILL * len(
            self.content
        ):
            raise ValueError(
                f"{self.path} has a line of {widest:,} fields, and most have far fewer; "
                "expected as many in each"
            )
        self.columns: list[NDArray[Any]] = [
            values.to_numpy() for _, values in self._frame(None).items()
        ]
        self._unparsed, self._distinct = None, dict[int, tuple[NDArray[np.intp], Texts]]()
        if self.delimiter != BLANKS and not any(map(self.is_numeric, range(self.width))):
            # A spreadsheet saves an empty row as its delimiters.
            empty = rb'^ *(?:""|(?:"")?(?:%b *(?:"")?)+)$' % re.escape(self.delimiter.encode())
            self.content, count = re.subn(empty, b"", self.content, flags=re.MULTILINE)
            if count:
                return self._parse()
        for column in range(self.width, widest):
            if (found := self.texts(column) != "").any():
                advice = "; a decimal comma needs quotes" * (self.delimiter == ",")
                raise self.fault(found, f"it has more than {self.width} fields{advice}")

    def _frame(self, dtype: type[str] | None) -> Any:
        import pandas

        stream, skipped = io.BytesIO(self.content), self.layout.first_line - 1
        for _ in range(skipped):
            stream.readline()
        # From 3.1 pandas parses on several threads, but only a file that it opens itself. And it
        # reads every digit, where it stopped at 17 unless `float_precision` was given.
        opens = self.content is self._saved and skipped < 2
        is_exact = tuple(map(int, pandas.__version__.split(".")[:2])) >= (3, 1)
        try:
            with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
                return pandas.read_csv(
                    self.path.absolute() if opens else stream,
                    skiprows=skipped * opens,
                    compression=None,
                    sep=r"\s+" if self.delimiter == BLANKS else self.delimiter,
                    names=range(max(self.layout.widest, 1)),
                    dtype=dtype,
                    index_col=False,
                    na_filter=False,
                    skipinitialspace=b" " in self.content,  # which is slower
                    low_memory=self.layout.widest <= _NARROW,
                    **({} if is_exact else {"float_precision": "round_trip"}),
                )
        except pandas.errors.ParserError as error:
            found, is_quote = re.search(r"(?:line|row) (\d+)", str(error)), "string" in str(error)
            line = skipped * (not opens) + (int(found[1]) + is_quote if found else 1)
            cause = (
                "a quote is never closed" if is_quote else f"it has more than {self.width} fields"
            )
            raise ValueError(f"{self.path}, line {line}: {cause}") from None

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def may_start_with_header(self) -> bool:
        """Whether its first row is taken for data only because it has no usual names."""
        return self.guesses_header and self.header is None

    def _body(self) -> Iterator[Line]:
        return (line for line in lines_of(self.content) if line[0] >= self.layout.first_line)

    def first_row(self) -> list[str]:
        return fields_of(next(self._body())[1], self.delimiter)[: self.width]

    def drop(self, rows: Mask) -> None:
        """Parses the table again without these rows, whose words may have made a column text."""
        if rows.any():
            lines = self.content.split(b"\n")
            for number, line in itertools.compress(self._body(), rows):
                count = line.count("\n") + 1
                lines[number - 1 : number - 1 + count] = [b""] * count
            self.content = b"\n".join(lines)
            self._parse()

    def fault(self, rows: int | Mask, cause: str, column: int | None = None) -> ValueError:
        """The error for a row, or the first in a mask. With a column, `cause` follows its value."""
        row = int(np.argmax(rows) if np.ndim(rows) else rows)
        line, _ = next(itertools.islice(self._body(), row, None), (self.layout.first_line, ""))
        if column is not None:
            name, value = self.name(column), self.texts(column)[row]
            cause = f"{name} is {value[:60]!r}, {cause}" if value else f"{name} is missing"
        return ValueError(f"{self.path}, line {line}: {cause}")

    def name(self, column: int) -> str:
        return (self.header and self.header[column]) or f"column {column}"

    def option_for(self, column: int) -> str | int:
        """The column as the user would pass it."""
        return (self.header and self.header[column]) or column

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
        usual: Collection[str] = (),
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
        names, wanted = self.header or [], usual if given is None else [plain(given) or given]
        found = [i for name in wanted for i in self._by_name.get(name, ())] if names else []
        if given is None:  # a sign makes a measurement of a name, as in "Target %"
            found = [i for i in found if "%" not in names[i] and (within is None or i in within)]
        found = [i for i in found if names[i] == given] or found
        if len(found) > 1 or (given is not None and not found):
            problem = "several could be" if found else f"none is {given!r},"
            raise ValueError(
                f"{self.path} has {f'the columns {names}' if names else 'no header'}; {problem} "
                f"the {argument}. Pass {argument}= with a name or a position"
            )
        return found[0] if found else None

    def is_numeric(self, column: int) -> bool:
        return self.columns[column].dtype.kind in "biuf"

    def has_numbers(self, column: int) -> bool:
        """Whether most cells are numbers, in any notation. A stray word is reported later."""
        if self.is_numeric(column):
            return True
        texts = [text for text in self.texts(column)[:_SAMPLE] if text]
        return 2 * sum(bool(_NUMERAL.fullmatch(text)) for text in texts) >= len(texts) > 0

    def counts_rows(self, column: int) -> bool:
        values = self.columns[column]
        is_start = values.dtype.kind == "i" and len(values) > 0 and values[0] in (0, 1)
        return is_start and bool((np.diff(values) == 1).all())

    def counters(self) -> set[int]:
        """The columns that only number the rows, as pandas and R add. Their values must show it."""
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

    def distinct(self, column: int) -> tuple[NDArray[np.intp], Texts]:
        """Each row's place among the column's distinct texts, and those texts."""
        import pandas

        if self._unparsed is None:
            self._unparsed = self._frame(str)
        if column not in self._distinct:
            codes, found = pandas.factorize(self._unparsed[column].fillna(""))
            cleaned = np.array([x.strip().replace("\xa0", " ") for x in found.tolist()], object)
            places, texts = pandas.factorize(cleaned)
            self._distinct[column] = places[codes], texts
        return self._distinct[column]

    def texts(self, column: int) -> Texts:
        codes, texts = self.distinct(column)
        return texts[codes]

    def mark_in(self, column: int) -> str:
        """The column's decimal mark."""
        codes, texts = self.distinct(column)
        has_comma = np.array(["," in text for text in texts], bool)
        if self.decimal or not (self._points_may_group or has_comma.any()):
            return self.decimal or "."
        if (mark := decimal_mark(texts)) is None:
            marked = has_comma if has_comma.any() else np.array(["." in text for text in texts])
            cause = "where a mark could be for decimals or thousands; pass decimal=',' or '.'"
            raise self.fault(marked[codes], cause, column)
        return mark

    def numbers(self, column: int, advice: str = "") -> NDArray[Any]:
        """A column as integers, or else as finite floats. True and False are 1 and 0."""
        values = self.columns[column]
        if values.dtype.kind in "biu":
            return np.asarray(values, np.int64 if values.dtype == bool else None)
        if values.dtype.kind != "f" or self.decimal == "," or self._points_may_group:
            codes, texts = self.distinct(column)
            values = as_floats(texts, self.mark_in(column))[codes]
        if not (fine := abs(values) <= np.finfo(np.float32).max).all():
            raise self.fault(~fine, f"which is not a finite number{advice}", column)
        return np.asarray(values)

    def check_comments(self) -> None:
        """Refuses a skipped comment that could be a row, such as one that starts with a hashtag."""
        for number, line in lines_of(self._commented):
            if (
                re.match(r'[ \t"]*(#|%|//)[^\s#%/]', line)
                and _is_comment(line)
                and len(fields_of(line, self.delimiter)) == self.width
                and fields_of(line[1:], self.delimiter) != self.header
            ):
                raise ValueError(
                    f"{self.path}, line {number}: {line[:60]!r} could be a comment or a row; pass "
                    "comments=True or False"
                )
        self._commented = b""


def _is_comment(line: str) -> bool:
    return bool(layout.COMMENT.match(line.encode()))
