"""Reads the sparse matrices that users hold, as adjacency or as node features."""

import sys
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array, Size, SparseMatrix
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import Bounds
from xgnn.ops.checks import as_index
from xgnn.ops.frameworks import framework_of, namespace

if TYPE_CHECKING:
    from scipy.sparse import sparray
    from torch import Tensor


class SparseTensor(Protocol):
    """What is read of torch_sparse's class, which need not be installed."""

    def coo(self) -> tuple[Array, Array, Array | None]: ...
    def sparse_sizes(self) -> tuple[Size, Size]: ...


class Entries(NamedTuple):
    """A matrix's stored entries, in their stored order, with duplicates kept."""

    rows: Array
    cols: Array
    values: Array | None  # None if the matrix stores none
    shape: tuple[Size, Size]


def is_scipy(value: object) -> bool:
    return "scipy.sparse" in sys.modules and type(value).__module__.startswith("scipy.sparse")


def is_sparse_tensor(value: object) -> TypeGuard[SparseTensor]:
    if isinstance(value, Graph):  # torch 2.11 cannot compile hasattr on a named tuple's class
        return False
    return hasattr(type(value), "coo") and hasattr(type(value), "sparse_sizes")


def is_matrix(value: object) -> bool:
    """Whether it is a sparse matrix of any library."""
    if isinstance(value, Graph):
        return False
    if framework_of(value) is None:
        return is_sparse_tensor(value) or is_scipy(value)
    return namespace(value=value)[0].is_sparse(value)


def holds_tensors(value: object) -> object:
    """Something from which the framework of an adjacency can be told."""
    return value.coo()[0] if is_sparse_tensor(value) else value


def _check_offsets(matrix: "sparray") -> None:
    """SciPy's conversions write where the offsets say, and its own check misses some bad ones."""
    offsets, stored = matrix.indptr, min(len(matrix.indices), len(matrix.data))
    previous: NDArray[np.int64] = np.concatenate([[0], offsets[:-1]])
    Bounds("offset", offsets, previous, stored + 1).check()
    matrix.check_format(full_check=False)


def _scipy_entries(
    xp: Namespace, matrix: "sparray", like: Array | None
) -> tuple[Array, Array, Array, tuple[Size, Size]]:
    if matrix.ndim != 2:
        raise ValueError(f"a sparse matrix has shape {list(matrix.shape)}; expected 2 sparse axes")
    if matrix.format in ("csr", "csc", "bsr"):
        _check_offsets(matrix)
    coo = matrix.tocoo()
    # In a BCOO, an index past the end would become padding.
    Bounds("row", coo.row, 0, coo.shape[0]).check()
    Bounds("column", coo.col, 0, coo.shape[1]).check()
    rows, cols, values = (xp.asarray(array, like) for array in (coo.row, coo.col, coo.data))
    return rows, cols, values, coo.shape


def _entries(xp: Namespace, matrix: object, like: Array) -> Entries | None:
    if xp.is_sparse(matrix):
        own = cast(SparseMatrix, matrix)
        return Entries(*xp.sparse_parts(own), (own.shape[0], own.shape[1]))
    if is_sparse_tensor(matrix):
        rows, cols, values = matrix.coo()
        rows, cols = as_index(xp, "row", rows, like), as_index(xp, "col", cols, like)
        height, width = matrix.sparse_sizes()
        return Entries(rows, cols, values, (height, width))
    return Entries(*_scipy_entries(xp, matrix, like)) if is_scipy(matrix) else None


def entries_of(xp: Namespace, matrix: object, like: Array) -> Entries | None:
    """None for anything but a sparse matrix."""
    entries = _entries(xp, matrix, like)
    if entries is not None and entries.values is not None and entries.values.ndim != 1:
        shape = [*entries.shape, *xp.shape(entries.values)[1:]]
        raise ValueError(f"a sparse matrix has shape {shape}; expected 2 sparse axes and no others")
    return entries


def edges_of(xp: Namespace, matrix: object, like: Array) -> Entries | None:
    """The same for an adjacency, whose entries may be rows, and whose duplicates stay apart."""
    entries = _entries(xp, matrix, like)
    if entries is not None and framework_of(matrix) == "torch":
        from xgnn.torch_bridge.sparse import check_duplicates_kept

        check_duplicates_kept(cast("Tensor", matrix), entries.rows.shape[0])
    return entries


def native(xp: Namespace, value: object, like: Array | None) -> Any:
    """A SciPy matrix as one of the framework's; anything else as it is."""
    return xp.sparse(*_scipy_entries(xp, value, like)) if is_scipy(value) else value
