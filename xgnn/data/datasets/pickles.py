"""Read pickled arrays, CSR matrices and dicts without running anything that the pickle names.

A list of allowed names is not enough: NumPy's `__setstate__` methods and SciPy's `toarray` trust
what they are given, so a damaged file can crash the process through them. Here each allowed name
maps to a stand-in that checks its state, and an array is only ever a numeric view of plain bytes.
"""

import re
import struct
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from xgnn.files.unpickling import Stream, Unpickler

Shape = tuple[int, ...]
Order = Literal["C", "F"]


class _Dtype:
    dtype: np.dtype[Any]

    def __init__(self, code: str, align: bool = False, copy: bool = True) -> None:
        if not re.fullmatch(r"b1|[iu][1248]|f[248]", code):
            raise ValueError(f"it holds an array of dtype {code!r}; expected plain real numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[int, Literal["<", ">", "|"]]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    array: NDArray[Any]

    def __setstate__(self, state: tuple[int, Shape, _Dtype, bool, bytes | str]) -> None:
        _version, shape, dtype, fortran, buffer = state
        self.array = _view(buffer, dtype, shape, "F" if fortran else "C")


class Csr:
    """A pickled `csr_matrix` or `csr_array` whose indices are known to be in range."""

    shape: tuple[int, int]
    data: NDArray[Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        num_rows, num_columns = shape = state["_shape"]
        if not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError("its sparse matrix has a shape that is not two sizes")
        rowptr, columns, data = (state[key].array for key in ("indptr", "indices", "data"))
        if rowptr.dtype.kind not in "iu" or columns.dtype.kind not in "iu":
            raise ValueError("its sparse matrix has indices that are not integers")
        if rowptr.shape != (num_rows + 1,) or data.ndim != 1 or columns.shape != data.shape:
            raise ValueError(
                f"its sparse matrix of {num_rows} rows has indptr, indices and data of shapes "
                f"{rowptr.shape}, {columns.shape} and {data.shape}, which do not fit"
            )
        if rowptr[0] != 0 or rowptr[-1] != len(data) or (rowptr[1:] < rowptr[:-1]).any():
            raise ValueError(f"its sparse matrix's indptr does not rise from 0 to {len(data)}")
        stray = columns[(columns < 0) | (columns >= num_columns)]
        if stray.size:
            raise ValueError(
                f"its sparse matrix has column index {stray[0]}, outside [0, {num_columns})"
            )
        self.shape = (num_rows, num_columns)
        self.data = data
        self._entries = (np.repeat(np.arange(num_rows), np.diff(rowptr).astype(np.intp)), columns)

    def toarray(self) -> NDArray[np.float32]:
        """The dense matrix. Duplicate entries add up, as in SciPy."""
        dense = np.zeros(self.shape, dtype=np.float32)
        np.add.at(dense, self._entries, self.data.astype(np.float32))
        return dense


def _view(buffer: bytes | str, dtype: _Dtype, shape: Shape, order: Order) -> NDArray[Any]:
    # Python 2's byte strings arrive as Latin-1 text.
    raw = buffer.encode("latin1") if isinstance(buffer, str) else buffer
    return np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)


def _frombuffer(buffer: bytes, dtype: _Dtype, shape: Shape, order: Order) -> _Array:
    result = _Array()
    result.array = _view(buffer, dtype, shape, order)
    return result


def _reconstructor(cls: type, base: type, state: None) -> Csr:
    if cls is not Csr:
        raise ValueError("it holds an object that is not a CSR matrix")
    return Csr()


def _marker() -> None:
    raise ValueError("it calls a type that these files only pass as an argument")


_STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _marker,
    "numpy.core.multiarray._reconstruct": lambda cls, shape, code: _Array(),
    "numpy.core.multiarray.scalar": lambda dtype, buffer: _view(buffer, dtype, (), "C").item(),
    "numpy.core.numeric._frombuffer": _frombuffer,
    "collections.defaultdict": lambda factory=None: {},
    "builtins.list": _marker,
    # Protocols 0 to 2 spell bytes, and 0 and 1 instances, as calls.
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "builtins.object": _marker,
    "copyreg._reconstructor": _reconstructor,
}
_CSR_NAMES = re.compile(r"scipy\.sparse(\._?csr|\._arrays)?\.csr_(matrix|array)")
_MODULE_ALIASES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
}


class _Unpickler(Unpickler):
    deepest_tuple = 2

    def find_class(self, module: str, name: str) -> Any:
        qualified = f"{_MODULE_ALIASES.get(module, module)}.{name}"
        if _CSR_NAMES.fullmatch(qualified):
            return Csr
        if qualified not in _STAND_INS:
            raise ValueError(
                f"it refers to {qualified[:100]!r}, which is not allowed; expected only NumPy "
                "arrays, SciPy CSR matrices, dicts and lists"
            )
        # A pickle can set attributes on what it is handed, so it gets a throwaway function.
        return lambda *args: _STAND_INS[qualified](*args)


def unpickle(content: bytes) -> object:
    """Return a read-only array, a `Csr` or builtin values; any fault is a ValueError."""
    try:
        value = _Unpickler(Stream(content), encoding="latin1").load()
        if isinstance(value, Csr) and not hasattr(value, "data"):
            raise ValueError("its sparse matrix has no contents")
        return value.array if isinstance(value, _Array) else value
    except (EOFError, struct.error) as error:
        raise ValueError(
            f"it is truncated: the pickle breaks off at {len(content)} bytes"
        ) from error
    except Exception as error:
        # Damaged opcodes raise nearly anything, from KeyError to MemoryError.
        detail = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"it is not a valid pickle of this data set: {detail[:300]}") from error
