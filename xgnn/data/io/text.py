"""Turns a text file, however it was saved, into UTF-8 with plain line ends."""

import bz2
import codecs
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

READ_BYTES = 1 << 24
_PACKERS = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma} | {b"BZh%d1A" % n: bz2 for n in range(1, 10)}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_MATRIX_MARKET = "a Matrix Market file; use xgnn.data.from_scipy(scipy.io.mmread(path))"
_OTHERS = {
    b"pk\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"par1": "a Parquet file; read it with pandas",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    b"<!doctype": "a web page; download the file itself",
    b"<html": "a web page; download the file itself",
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


def read_text(path: Path, encoding: str | None) -> bytes:
    content = _unpacked(path)
    for mark, kind in _OTHERS.items():
        if content[:64].lower().startswith(mark):
            raise ValueError(f"{path} is {kind}")
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    if marked or encoding or not content.isascii():
        try:
            text = content.decode(marked or str(encoding or "utf-8"))
        except LookupError:
            raise ValueError(f"encoding is {encoding!r}; expected one such as 'cp1252'") from None
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{path}, line {line}: it is not {error.encoding}; name its encoding, as in "
                "encoding='cp1252'"
            ) from None
        text = text.replace("\ufeff", "")  # files that were joined have a mark each
        content = unicodedata.normalize("NFC", text).encode()  # macOS saves accents apart
    if b"\0" in content:
        raise ValueError(
            f"{path} is not text, or is UTF-16 with no mark; for that pass encoding='utf-16-le'"
        )
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removesuffix(b"\x1a")  # the end mark of DOS
