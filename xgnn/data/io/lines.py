"""The lines of a table, and the comments among them."""

import io
import re
from collections.abc import Iterator

Line = tuple[int, str]  # its number, from 1, and its text
CELL_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")  # not comments
_HASH = b"(?!%b)#" % "|".join(map(re.escape, CELL_ERRORS)).encode()
_COMMENT = re.compile(rb'^[ \t"]*(?:%b|%%|//).*$' % _HASH, re.MULTILINE)
_AFTER_NUMBERS = re.compile(rb"^([-+.,;\deE \t]*\d)[ \t]+%b.*$" % _HASH, re.MULTILINE)
_ROW = re.compile(rb'(?:(?<![^\s,;|])"(?:[^"]|"")*+"|[^\n])*+\n?')


def lines_of(content: bytes) -> Iterator[Line]:
    """Those that are not blank. A line break within quotes does not end one."""
    stream, number = io.BytesIO(content), 1
    for line in stream:
        if line.count(b'"') % 2 and (row := _ROW.match(content, stream.tell() - len(line))):
            line = row[0]
            stream.seek(row.end())
        if line.strip():
            yield number, line.decode().rstrip("\n")
        number += line.count(b"\n")


def is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text.encode()))


def without_comments(content: bytes) -> bytes:
    """Lines keep their numbers. Most files have comments only at the top, if at all."""
    if not any(mark in content for mark in (b"#", b"%", b"/")):
        return content
    cut = content.rfind(b"\n", 0, 1 << 16) + 1
    return b"".join(
        _AFTER_NUMBERS.sub(rb"\1", _COMMENT.sub(b"", piece))
        if any(mark in piece for mark in (b"#", b"%", b"//"))
        else piece
        for piece in (content[:cut], content[cut:])
    )
