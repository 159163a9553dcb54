"""Reads the sparse matrices that users hold, as adjacency or as node features."""

import sys
from typing import Any, NamedTuple

from xgnn.graph import Array, Size
from xgnn.primitives.namespace import Namespace


class Entries(NamedTuple):
    """A matrix's stored entries, in their stored order, with duplicates kept."""

    rows: Array
    cols: Array
    values: Array  # None if the matrix stores none
    shape: tuple[Size, Size]


def is_scipy(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and type(value).__module__.startswith("scipy.sparse")


def is_sparse_tensor(value: Any) -> bool:
    """Whether it is like torch_sparse's `SparseTensor`."""
    return hasattr(type(value), "coo") and hasattr(type(value), "sparse_sizes")


def holds_tensors(value: Any) -> Any:
    """Something from which the framework of an adjacency can be told."""
    return value.coo()[0] if is_sparse_tensor(value) else value


def entries_of(xp: Namespace, matrix: Any, like: Array) -> Entries | None:
    """None for anything but a sparse matrix."""
    if xp.is_sparse(matrix):
        return Entries(*xp.sparse_parts(matrix), (matrix.shape[0], matrix.shape[1]))
    if is_sparse_tensor(matrix):
        rows, cols, values = matrix.coo()
        return Entries(rows, cols, values, tuple(matrix.sparse_sizes()))
    if not is_scipy(matrix):
        return None
    if matrix.ndim != 2:
        raise ValueError(f"a sparse matrix has shape {list(matrix.shape)}; expected 2 sparse axes")
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format()  # SciPy's own conversion trusts the offsets
    coo = matrix.tocoo()
    rows, cols, values = (xp.asarray(array, like) for array in (coo.row, coo.col, coo.data))
    return Entries(rows, cols, values, coo.shape)


def native(xp: Namespace, value: Any, like: Array) -> Any:
    """A SciPy matrix as one of the framework's; anything else as it is."""
    entries = entries_of(xp, value, like) if is_scipy(value) else None
    return value if entries is None else xp.sparse(*entries)
