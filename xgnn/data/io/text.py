"""Turns a text file, however it was saved, into UTF-8 with plain line ends."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import unicodedata
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xgnn.data.io import sizes
from xgnn.files.placeholders import placeholder

READ_BYTES = 1 << 24
_PACKERS = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma} | {b"BZh%d1A" % n: bz2 for n in range(1, 10)}
_MATRIX_MARKET = "a Matrix Market file; use xgnn.data.from_scipy(scipy.io.mmread(path))"
_OTHERS = {
    b"pk\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"par1": "a Parquet file; read it with pandas",
    b"<?xml": "XML; read it with NetworkX, and use xgnn.data.from_networkx",
    b"%%matrixmarket": _MATRIX_MARKET,
    b"%matrixmarket": _MATRIX_MARKET,
}


def _whole(file: io.BufferedReader, size: int) -> bytes:
    """Most of a large read is page faults, which threads share."""
    starts = range(0, size, READ_BYTES)
    if len(starts) > 1:
        content = io.BytesIO(bytes(size))  # neither this nor `getvalue` makes a copy
        with content.getbuffer() as view, ThreadPoolExecutor(4) as threads:
            counts = threads.map(
                lambda at: os.preadv(file.fileno(), [view[at : at + READ_BYTES]], at), starts
            )
            is_whole = sum(counts) == size
        if is_whole:
            return content.getvalue()
    return file.read()


def _unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.peek(8)
        packer = next((module for mark, module in _PACKERS.items() if start.startswith(mark)), None)
        size = os.fstat(file.fileno()).st_size
        sizes.check_memory(path, size)
        if packer is None and file.seekable():
            return _whole(file, size)
        content = io.BytesIO()
        try:
            with contextlib.nullcontext(file) if packer is None else packer.open(file) as stream:
                while content.write(stream.read(READ_BYTES)):
                    _check_growth(path, content.tell(), file, size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}") from None
    return content.getvalue()


def _check_growth(path: Path, unpacked: int, file: io.BufferedReader, size: int) -> None:
    """The rate so far tells what the whole would take, long before the memory is full."""
    if unpacked > sizes.SMALL_TEXT and file.seekable():
        sizes.check_ratio(path, unpacked, file.tell(), sizes.SMALL_TEXT)
        unpacked = unpacked * size // file.tell()
    sizes.check_memory(path, unpacked)


def decoded(content: bytes, encoding: str | None = None) -> str:
    """`encoding` is for a file with no byte-order mark.

    Only Unicode is detected. A table has too little prose to tell one code page from another.
    """
    import charset_normalizer

    unicode = ["utf_8", "utf_16", "utf_32", *["utf_16_le", "utf_16_be"] * (b"\0" in content[:64])]
    found = charset_normalizer.from_bytes(content, cp_isolation=unicode).best()
    if found is not None and (found.bom or encoding is None):
        encoding = found.encoding
    try:
        text = content.decode(str(encoding or "utf-8"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: it is not {error.encoding}") from None
    # Files that were joined have a mark each, and macOS saves accents apart.
    return unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def read_text(path: Path, encoding: str | None) -> bytes:
    content = _unpacked(path)
    for mark, kind in _OTHERS.items():
        if content[:64].lower().startswith(mark):
            raise ValueError(f"{path} is {kind}")
    if cause := placeholder(content):
        raise ValueError(f"{path} is {cause}")
    try:
        if encoding or not content.isascii() or b"\0" in content[:64]:
            content = decoded(content, encoding).encode()
    except LookupError:
        raise ValueError(f"encoding is {encoding!r}; expected one such as 'cp1252'") from None
    except ValueError as error:
        raise ValueError(f"{path}, {error}; name its encoding, as in encoding='cp1252'") from None
    if b"\0" in content:
        raise ValueError(f"{path} is not text, or needs an encoding such as encoding='utf-32-le'")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removesuffix(b"\x1a")  # the end mark of DOS
