"""Reads the sparse matrices that users hold, as adjacency or as node features."""

import sys
from collections.abc import Callable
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
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and isinstance(value, (scipy.sparray, scipy.spmatrix))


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


def is_matrix_in(xp: Namespace, value: object) -> bool:
    """`is_matrix`, for a value whose framework is known."""
    return xp.is_sparse(value) or is_sparse_tensor(value) or is_scipy(value)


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


def entries_of(xp: Namespace, matrix: object, like: Array) -> Entries:
    """The entries of a sparse matrix of any library."""
    if xp.is_sparse(matrix):
        return Entries(*xp.sparse_parts(cast(SparseMatrix, matrix)), shape_of(matrix))
    if is_sparse_tensor(matrix):
        rows, cols, values = matrix.coo()
        rows, cols = as_index(xp, "row", rows, like), as_index(xp, "col", cols, like)
        return Entries(rows, cols, values, shape_of(matrix))
    return Entries(*_scipy_entries(xp, cast("sparray", matrix), like))


def shape_of(matrix: object) -> tuple[Size, Size]:
    """The lengths of a sparse matrix's first two axes."""
    shape = matrix.sparse_sizes() if is_sparse_tensor(matrix) else cast(SparseMatrix, matrix).shape
    return shape[0], shape[1]


def check_flat(xp: Namespace, matrix: object, values: Array | None) -> None:
    """An adjacency may store a row for each entry, but features may not."""
    if values is not None and values.ndim != 1:
        shape = [*shape_of(matrix), *xp.shape(values)[1:]]
        raise ValueError(f"a sparse matrix has shape {shape}; expected 2 sparse axes and no others")


def check_duplicates_kept(matrix: object, count: Size) -> None:
    """An adjacency's duplicates stay apart, as `count` edges."""
    if framework_of(matrix) == "torch":
        from xgnn.torch_bridge import sparse

        sparse.check_duplicates_kept(cast("Tensor", matrix), count)


class Patterns(Protocol):
    """What an adapter's `sparse` module offers, so that a matrix's pattern is read only once."""

    def stored_values(self, matrix: Any, /) -> Array | None:
        """The values of `Namespace.sparse_parts`; or None if it takes the indices to find them."""

    def shared_pattern(self, matrix: Any, build: Callable[[], Graph], /) -> Graph:
        """`build()`, or the graph of an earlier matrix that has the same arrays of indices."""


def patterns_of(matrix: object) -> Patterns:
    """For a sparse matrix of torch's or JAX's."""
    if framework_of(matrix) == "torch":
        from xgnn.torch_bridge import sparse as in_torch

        return in_torch
    from xgnn.xla_ffi import sparse as in_jax

    return in_jax


def values_of(xp: Namespace, matrix: SparseMatrix) -> Array:
    """The stored values of the framework's sparse matrix."""
    values = patterns_of(matrix).stored_values(matrix)
    return xp.sparse_parts(matrix)[2] if values is None else values


def native(xp: Namespace, value: object, like: Array | None) -> Any:
    """A SciPy matrix as one of the framework's; anything else as it is."""
    return xp.sparse(*_scipy_entries(xp, value, like)) if is_scipy(value) else value
