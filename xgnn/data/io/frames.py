"""The calls of pandas' parser."""

import io
import itertools
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.io.layout import WHITESPACE, Layout, fields_of

PIECE_BYTES = 1 << 20
_NARROW = 256  # columns. Each costs pandas as much in a short piece as in a long one


def _read(stream: io.BytesIO, layout: Layout, dtype: type[str] | None, has_spaces: bool) -> Any:
    import pandas

    # Before 3.1 the default parser stops at 17 digits, zeros included. From 3.1 the option warns.
    is_exact = tuple(map(int, pandas.__version__.split(".")[:2])) >= (3, 1)
    return pandas.read_csv(
        stream,
        sep=r"\s+" if layout.delimiter == WHITESPACE else layout.delimiter,
        names=range(max(layout.widest, 1)),
        dtype=dtype,
        index_col=False,
        na_filter=False,
        skipinitialspace=has_spaces,  # which is slower
        low_memory=layout.widest <= _NARROW,
        **({} if is_exact else {"float_precision": "round_trip"}),
    )


def _at_first_row(content: bytes, layout: Layout) -> io.BytesIO:
    stream = io.BytesIO(content)
    for _ in range(layout.first_line - 1):
        stream.readline()
    return stream


def any_frame(content: bytes, layout: Layout, dtype: type[str] | None) -> Any:
    import pandas

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
        return _read(_at_first_row(content, layout), layout, dtype, b" " in content)


def _numbers_in(text: bytes, layout: Layout) -> list[NDArray[Any]]:
    # The parser lets a first row with too many fields pass.
    first = io.BytesIO(text.lstrip()).readline().decode()
    if len(fields_of(first, layout.delimiter)) != layout.widest:
        raise ValueError("the piece starts with an odd row")
    columns = [x.to_numpy() for _, x in _read(io.BytesIO(text), layout, None, b" " in text).items()]
    if any(column.dtype.kind not in "if" for column in columns):
        raise ValueError("the piece holds more than numbers")
    return columns


def numeric_columns(content: bytes, layout: Layout) -> Sequence[NDArray[Any]] | None:
    """Those of a large table of numbers alone, parsed in pieces on several threads; or None.

    Fresh memory costs as much as parsing, so the pieces go straight into one array, which is the
    result if all are integers.
    """
    import pandas

    step = PIECE_BYTES * (1 + layout.widest // _NARROW)
    if len(content) < 2 * step or b'"' in content:  # a quote may hold a line break
        return None
    start = _at_first_row(content, layout).tell()
    cuts = {content.find(b"\n", at) + 1 for at in range(start, len(content), step)}
    spans = [*itertools.pairwise(sorted(at for at in {start, *cuts, len(content)} if at >= start))]
    codes = np.frombuffer(content, np.uint8)  # NumPy counts several times as fast as bytes does
    lines = sum(int(np.count_nonzero(codes[a:b] == ord("\n"))) for a, b in spans)
    lines += not content.endswith(b"\n")
    if 2 * lines * layout.widest > len(content) + 1:  # too few bytes for so many numbers
        return None
    block, count = np.empty((layout.widest, lines), np.int64), 0
    columns: list[NDArray[Any]] = list(block)
    with warnings.catch_warnings(), ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
        try:
            for piece in threads.map(lambda at: _numbers_in(content[slice(*at)], layout), spans):
                for place, values in enumerate(piece):
                    if values.dtype.kind == "f" and columns[place].dtype.kind == "i":
                        columns[place] = block[place].view(np.float64)
                        columns[place][:count] = block[place, :count]
                    columns[place][count : count + len(values)] = values
                count += len(piece[0])
        except ValueError:  # `any_frame` reads it, or finds the fault
            return None
    if all(column.dtype.kind == "i" for column in columns):
        return block[:, :count]  # type: ignore[return-value]
    return [column[:count] for column in columns]
