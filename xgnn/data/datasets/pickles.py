"""Reads pickled arrays, CSR matrices and dicts without running anything that the pickle names.

A list of allowed names is not enough: NumPy's `__setstate__` methods and SciPy's `toarray` trust
what they are given, so a damaged file can crash the process through them. Here each allowed name
maps to a stand-in, and an array is only ever a numeric view of plain bytes.
"""

import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.io.sizes import check_memory
from xgnn.files.pickled_numpy import STAND_INS, PickledArray
from xgnn.files.placeholders import placeholder
from xgnn.files.unpickling import Stream, Unpickler


class _Csr:
    """A pickled `csr_matrix` or `csr_array`. It only keeps the state that it is given."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state

    def dense(self) -> NDArray[np.float32]:
        """Duplicate entries add up, as in SciPy."""
        height, width = self.state["_shape"]
        rowptr, columns = (self.state[key].array("iu") for key in ("indptr", "indices"))
        data = self.state["data"].array("biuf")
        if rowptr.shape != (height + 1,) or data.ndim != 1 or columns.shape != data.shape:
            raise ValueError(
                f"its sparse matrix of {height} rows has indptr, indices and data of shapes "
                f"{rowptr.shape}, {columns.shape} and {data.shape}, which do not fit"
            )
        if rowptr[0] != 0 or rowptr[-1] != len(data) or (rowptr[1:] < rowptr[:-1]).any():
            raise ValueError(f"its sparse matrix's indptr does not rise from 0 to {len(data)}")
        if (stray := columns[(columns < 0) | (columns >= width)]).size:
            raise ValueError(f"its sparse matrix has column index {stray[0]}, outside [0, {width})")
        check_memory(f"its sparse matrix of {width} columns", 4 * height * int(width))
        dense, rows = np.zeros((height, width), np.float32), np.diff(rowptr).astype(np.intp)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
            np.add.at(dense, (np.repeat(np.arange(height), rows), columns), data.astype(np.float32))
        return dense


def _scalar(dtype: object, buffer: bytes) -> object:
    return PickledArray(buffer, dtype, (), "C").array("biuf").item()


def _marker() -> None:
    raise ValueError("it calls a type that these files only pass as an argument")


_STAND_INS: dict[str, Callable[..., object]] = {
    **STAND_INS,
    **{name: _scalar for name in STAND_INS if name.endswith(".scalar")},
    **dict.fromkeys(("numpy.ndarray", "__builtin__.list", "__builtin__.object"), _marker),
    "collections.defaultdict": lambda factory=None: {},
    "copy_reg._reconstructor": lambda cls, base, state: (
        cls()
    ),  # protocols 0 and 1 make instances so
}
_CSR_NAMES = re.compile(r"scipy\.sparse(\._?csr|\._arrays)?\.csr_(matrix|array)")
_IN_PYTHON_2 = {"builtins": "__builtin__", "copyreg": "copy_reg"}


class _Unpickler(Unpickler):
    deepest_tuple = 2

    def find_class(self, module: str, name: str) -> object:
        qualified = f"{_IN_PYTHON_2.get(module, module)}.{name}"
        if _CSR_NAMES.fullmatch(qualified):
            return _Csr
        if qualified not in _STAND_INS:
            raise ValueError(
                f"it refers to {qualified[:100]!r}, which is not allowed; expected only NumPy "
                "arrays, SciPy CSR matrices, dicts and lists"
            )
        # A pickle can set attributes on what it is handed, so it gets a throwaway function.
        return lambda *args: _STAND_INS[qualified](*args)


def check_is_there(content: bytes) -> None:
    if cause := placeholder(content) if content.strip() else "empty":
        raise ValueError(f"it is {cause}")


def unpickle(content: bytes) -> object:
    """A dense array, or builtin values, such as a dict of lists. Any fault is a ValueError."""
    check_is_there(content)
    try:
        found = _Unpickler(Stream(content), encoding="latin1").load()
        if isinstance(found, PickledArray):
            return found.array("biuf")
        return found.dense() if isinstance(found, _Csr) else found
    except (EOFError, struct.error) as error:
        raise ValueError(f"it is truncated: it breaks off at {len(content)} bytes") from error
    except Exception as error:  # damaged opcodes raise nearly anything
        detail = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"it is not a valid pickle of this data set: {detail[:300]}") from error
