"""Turns a text file, however it was saved, into UTF-8 with plain line ends."""

import io
import unicodedata
from pathlib import Path

from xgnn.data.io import sizes
from xgnn.files.placeholders import placeholder

READ_BYTES = 1 << 24
_MATRIX_MARKET = "a Matrix Market file; use xgnn.data.from_scipy(scipy.io.mmread(path))"
_OTHERS = {
    b"pk\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"par1": "a Parquet file; read it with pandas",
    b"<?xml": "XML; read it with NetworkX, and use xgnn.data.from_networkx",
    b"%%matrixmarket": _MATRIX_MARKET,
    b"%matrixmarket": _MATRIX_MARKET,
}


def unpacked(path: Path) -> bytes:
    from xopen import xopen

    sizes.check_memory(path, size := path.stat().st_size)  # 0 for a pipe
    # xopen would trust the file's name, but a browser may unpack a file and leave it called .gz.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        stream, content = xopen(file, "rb", threads=0), io.BytesIO()
        if stream is file and size:
            return path.read_bytes()  # `file` would copy it all again, to join what xopen peeked at
        while True:
            try:
                if not content.write(stream.read(READ_BYTES)):
                    return content.getvalue()
            except Exception as error:  # each format has errors of its own
                raise ValueError(f"{path} is truncated or damaged: {error}") from None
            whole = content.tell()
            if size and whole > sizes.SMALL_TEXT:
                # The rate so far tells what the whole would take, long before the memory is full.
                sizes.check_ratio(path, whole, file.tell(), sizes.SMALL_TEXT)
                whole = whole * size // file.tell()
            sizes.check_memory(path, whole)


def decoded(content: bytes, encoding: str | None = None) -> bytes:
    """The content as UTF-8 with plain line ends. `encoding` is for a file with no byte-order mark.

    Only Unicode is detected, since a table has too little prose to tell one code page from another.
    """
    is_wide = b"\0" in content[:64]
    if encoding or is_wide or not content.isascii():
        import charset_normalizer

        unicode = ["utf_8", "utf_16", "utf_32", *["utf_16_le", "utf_16_be"] * is_wide]
        found = charset_normalizer.from_bytes(content, cp_isolation=unicode).best()
        if found is not None and (found.bom or encoding is None):
            encoding = found.encoding
        try:
            text = content.decode(str(encoding or "utf-8"))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(f"line {line}: it is not {error.encoding}") from None
        # Files that were joined have a mark each, and macOS saves accents apart.
        content = unicodedata.normalize("NFC", text.replace("\ufeff", "")).encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removesuffix(b"\x1a")  # the end mark of DOS


def as_text(path: Path, content: bytes, encoding: str | None) -> bytes:
    """`decoded`, for a table that `path` holds. Another kind of file is refused."""
    others = (kind for mark, kind in _OTHERS.items() if content[:64].lower().startswith(mark))
    if kind := next(others, None) or placeholder(content):
        raise ValueError(f"{path} is {kind}")
    try:
        content = decoded(content, encoding)
    except LookupError:
        raise ValueError(f"encoding is {encoding!r}; expected one such as 'cp1252'") from None
    except ValueError as error:
        raise ValueError(f"{path}, {error}; name its encoding, as in encoding='cp1252'") from None
    if b"\0" in content:
        raise ValueError(f"{path} is not text, or needs an encoding such as encoding='utf-32-le'")
    return content
