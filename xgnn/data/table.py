"""A delimited text file, parsed by pandas. Each fault is reported with its line."""

import decimal as decimals
import io
import itertools
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.layout import NUMBER, WHITESPACE, Layout, Line, fields_of, find_layout, plain
from xgnn.data.text import read_text

Location = str | os.PathLike[str]
Column = int | str | None
_COMMENT = re.compile(rb"^[ \t\"]*(?:#|%|//).*$", re.MULTILINE)
_AFTER_NUMBERS = re.compile(rb"^([-+.,;\deE \t]*\d)[ \t]+#.*$", re.MULTILINE)
_NETWORKX = re.compile(rb"[ \t,]\{\}$|\{'weight': ([^,}]*)\}$", re.MULTILINE)
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"
_SAMPLE = 200


def _lines(content: bytes) -> Iterator[Line]:
    for number, line in enumerate(io.BytesIO(content), 1):
        if line.strip():
            yield number, line.decode().rstrip("\n")


class Table:
    """`header` is the columns' names or None, and `width` their number."""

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
        if delimiter is not None and len(delimiter) != 1:
            raise ValueError(f"delimiter is {delimiter!r}; expected one character")
        self.path, self.decimal = Path(path).expanduser(), decimal
        content = read_text(self.path, encoding)
        if content[:4096].count(b"}\n"):  # NetworkX writes each edge's attributes as a dict
            content = _NETWORKX.sub(rb"\1", content)
        self._original, notes = content, self._blank_comments(content, comments)
        lines = list(itertools.islice(_lines(self._content), _SAMPLE))
        layout = (
            find_layout(lines, delimiter, header, is_header)
            if lines
            else Layout(",", None, 1, 0, 0)
        )
        self.header, self.width, self.layout = layout.header, layout.width, layout
        # NumPy and SNAP put the header in a comment.
        above = [text for number, text in notes if number < layout.first_line][-1:]
        for names in (fields_of(text.lstrip(" \t#%/"), layout.delimiter) for text in above):
            if (
                self.header is None
                and header is None
                and len(names) == self.width
                and is_header(names)
            ):
                self.header = names
        self._doubtful = comments is None and bool(notes)
        self._frame, self._texts = self._parsed(None), None
        for column in range(self.width, layout.widest):
            if (found := self.texts(column) != "").any():
                advice = "; a decimal comma needs quotes" * (layout.delimiter == ",")
                raise self.fault(found, f"it has more than {self.width} fields{advice}")

    def _blank_comments(self, content: bytes, comments: bool | None) -> list[Line]:
        """Lines keep their numbers. The body is searched only if it can hold a comment."""
        head = content[: content.rfind(b"\n", 0, 1 << 16) + 1]
        body, self._content = content[len(head) :], content
        if comments is False or not any(mark in content for mark in (b"#", b"%", b"/")):
            return []
        pieces = [
            _AFTER_NUMBERS.sub(rb"\1", _COMMENT.sub(b"", piece))
            if any(mark in piece for mark in (b"#", b"%", b"//"))
            else piece
            for piece in (head, body)
        ]
        self._content = b"".join(pieces)
        notes = [line for line in _lines(head) if _COMMENT.match(line[1].encode())]
        return notes or [(self._content.count(b"\n") + 2, "")] * (self._content != content)

    def _parsed(self, dtype: Any) -> Any:
        import pandas

        delimiter, mark = self.layout.delimiter, self.layout.delimiter.encode()
        if delimiter != WHITESPACE and any(b"\n" + x in self._content for x in (mark, b'""')):
            empty = rb'^[ "' + re.escape(mark) + rb"]+$"  # as a spreadsheet saves an empty row
            self._content = re.sub(empty, b"", self._content, flags=re.MULTILINE)
        stream = io.BytesIO(self._content)
        for _ in range(self.layout.first_line - 1):
            stream.readline()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
                return pandas.read_csv(
                    stream,
                    sep=r"\s+" if delimiter == WHITESPACE else delimiter,
                    names=range(max(self.layout.widest, 1)),
                    dtype=dtype,
                    index_col=False,
                    na_filter=False,
                    skipinitialspace=True,
                )
        except pandas.errors.ParserError as error:
            found = re.search(r"(?:line|row) (\d+)", str(error))
            is_quote = "string" in str(error)
            line = self.layout.first_line - 1 + (int(found[1]) + is_quote if found else 1)
            cause = (
                "a quote is never closed" if is_quote else f"it has more than {self.width} fields"
            )
            raise ValueError(f"{self.path}, line {line}: {cause}") from None

    def __len__(self) -> int:
        return len(self._frame)

    def fault(self, rows: Any, cause: str, column: int | None = None) -> ValueError:
        """The error for a row, or the first in a mask. With a column, `cause` follows its value."""
        row = int(np.argmax(rows)) if np.ndim(rows) else rows
        body = (number for number, _ in _lines(self._content) if number >= self.layout.first_line)
        line = next(itertools.islice(body, row, None), self.layout.first_line)
        if column is not None:
            name, value = (
                self.header[column] if self.header else f"column {column}",
                self.texts(column)[row],
            )
            cause = f"{name} is {value[:60]!r}, {cause}" if value else f"{name} is missing"
        return ValueError(f"{self.path}, line {line}: {cause}")

    def find(self, argument: str, given: Column, usual: Collection[str]) -> int | None:
        """The column that the user names, or else the one that has a usual name."""
        if isinstance(given, int):
            if not -self.width <= given < self.width:
                raise ValueError(f"{argument} is {given}, but {self.path} has {self.width} columns")
            return given % self.width
        wanted = usual if given is None else {plain(given)}
        found = [i for i, name in enumerate(self.header or ()) if plain(name) in wanted]
        if len(found) > 1 or (given is not None and not found):
            problem = "several could be" if found else f"none is {given!r},"
            raise ValueError(
                f"{self.path} has the columns {self.header}; {problem} the {argument}. "
                f"Pass {argument}= with a name or a position"
            )
        return found[0] if found else None

    def counters(self) -> list[int]:
        """The columns that pandas or R adds to number the rows."""
        names = enumerate(self.header or ())
        return [i for i, name in names if re.fullmatch(r"(unnamed\d+|index|level0)?", plain(name))]

    def texts(self, column: int) -> NDArray[Any]:
        if self._texts is None:
            self._texts = self._parsed(str)
        return np.asarray(self._texts[column].fillna("").str.strip(), object)

    def numbers(self, column: int) -> NDArray[Any]:
        """Integers, or else finite floats."""
        import pandas

        values = self._frame[column].to_numpy()
        if values.dtype.kind not in "iuf" or (values.dtype.kind == "f" and self.decimal == ","):
            texts = pandas.Series(self.texts(column), dtype=object).str.replace("\u2212", "-")
            commas, mark = texts.str.contains(",", regex=False), self.decimal
            if mark is None and commas.any():
                if (
                    texts[commas].str.fullmatch(_THOUSANDS).all()
                    or texts.str.contains(".", regex=False).any()
                ):
                    cause = (
                        "where a comma could mark decimals or thousands; pass decimal=',' or '.'"
                    )
                    raise self.fault(commas.to_numpy(), cause, column)
                mark = ","
            group = "." if mark == "," else ","
            texts = texts.str.replace(rf"(?<=\d)[{group}](?=\d{{3}}(?!\d))", "", regex=True)
            if mark == ",":
                texts = texts.str.replace(".", "?").str.replace(",", ".")
            values = pandas.to_numeric(texts, errors="coerce").to_numpy(float)
        if (
            not (fine := abs(values) <= np.finfo(np.float32).max).all()
            if values.dtype.kind == "f"
            else False
        ):
            raise self.fault(~fine, "which is not a finite number", column)
        return np.asarray(values)

    def ids(self, column: int, as_names: bool | None = None) -> NDArray[Any]:
        """Whole numbers, however they are written; or else names."""
        import pandas

        values = self._frame[column].to_numpy()
        if not as_names and values.dtype.kind == "i":
            return np.asarray(values)
        if not as_names and values.dtype.kind == "f" and (abs(values) < 1e11).all():
            if (broken := values % 1 != 0).any():
                raise self.fault(broken, "which is not a whole number", column)
            return np.asarray(values, np.int64)
        texts = self.texts(column)
        if (missing := texts == "").any():
            raise self.fault(missing, "", column)
        codes, distinct = pandas.factorize(texts)
        is_number = np.array(
            [bool(NUMBER.fullmatch(x)) and x[-1].isdigit() for x in distinct], bool
        )
        if as_names or 2 * is_number[codes].sum() < len(codes):
            self._check_comments()
            return texts
        if not is_number.all():
            raise self.fault(
                ~is_number[codes],
                "among ids that are numbers. If all are names, pass names=True",
                column,
            )
        whole: list[Any] = [_whole(text) for text in distinct]
        if None in whole:
            cause = (
                "which is not plainly a whole number; a spreadsheet may have rounded or grouped it"
            )
            raise self.fault(codes == whole.index(None), cause, column)
        fits = max(map(abs, whole), default=0) < 2**63
        return np.asarray(np.array(whole, "int64" if fits else "object")[codes])

    def _check_comments(self) -> None:
        """A name may start as a comment does, as a hashtag would."""
        for number, text in _lines(self._original) if self._doubtful else ():
            is_row = len(fields_of(text, self.layout.delimiter)) == self.width
            if (
                is_row
                and re.match(r"[#%][^\s#%]", text)
                and fields_of(text[1:], self.layout.delimiter) != self.header
            ):
                raise ValueError(
                    f"{self.path}, line {number}: {text[:60]!r} could be a comment or a row; pass "
                    "comments=True or False"
                )
        self._doubtful = False


def _whole(text: str) -> int | None:
    """None if digits may have been lost, or if a mark may group thousands."""
    if len(text) > 100 or re.fullmatch(_THOUSANDS, text.replace(".", ",")):
        return None
    try:
        value = decimals.Decimal(text.replace(",", ".").replace("\u2212", "-"))
    except decimals.InvalidOperation:
        return None
    is_exact = value.as_tuple().exponent <= 0 or value.adjusted() < 11  # type: ignore[operator]
    is_float = not text.lstrip("+-").isdigit() and value.copy_abs() >= 2**53
    return int(value) if is_exact and not is_float and value == value.to_integral_value() else None
