"""JAX's sparse matrices as rows, columns and values."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from xgnn.core.arrays import Size, SparseMatrix
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Expand
from xgnn.xla_ffi.eager import shared
from xgnn.xla_ffi.primitives import is_concrete


def _signed(index: Array) -> Array:
    """An index as int32 or int64, which the kernels take and which can hold -1."""
    return index if index.dtype.name in ("int32", "int64") else index.astype(int)


def is_sparse(value: object) -> bool:
    formats = sys.modules.get("jax.experimental.sparse")
    return formats is not None and isinstance(value, formats.JAXSparse)


def parts_of(xp: Namespace, matrix: SparseMatrix) -> tuple[Array, Array, Array]:
    from jax.experimental import sparse as formats

    if not isinstance(matrix, formats.BCOO | formats.BCSR):
        raise TypeError(f"a sparse matrix is a {type(matrix).__name__}; expected BCOO or BCSR")
    if matrix.n_batch or matrix.n_sparse != 2:
        raise ValueError(
            f"a sparse matrix has shape {list(matrix.shape)}, with {matrix.n_batch} batch and "
            f"{matrix.n_dense} dense axes; expected 2 sparse axes and no batch axis"
        )
    indices = _signed(matrix.indices)
    if isinstance(matrix, formats.BCOO):
        row, col = indices[:, 0], indices[:, 1]
    else:
        row, col = cast(Array, xp.run(Expand(_signed(matrix.indptr), indices))[0]), indices
    # These formats mark their padding with an index past the end.
    return jnp.where((row >= matrix.shape[0]) | (col >= matrix.shape[1]), -1, row), col, matrix.data


def stored_values(matrix: Any) -> Array | None:
    """The values of `parts_of`; or None for a matrix that it refuses."""
    from jax.experimental.sparse import BCOO, BCSR

    is_known = isinstance(matrix, BCOO | BCSR) and not matrix.n_batch and matrix.n_sparse == 2
    return matrix.data if is_known else None


def csr_parts(matrix: Any) -> tuple[Array, Array, Array] | None:
    """The offsets, columns and values of a BCSR of numbers; or None for anything else."""
    from jax.experimental.sparse import BCSR

    if not isinstance(matrix, BCSR) or matrix.n_batch or matrix.n_dense:
        return None
    return _signed(matrix.indptr), _signed(matrix.indices), matrix.data


def shared_pattern(matrix: Any, build: Callable[[], Graph]) -> Graph:
    """`build()`, or the graph that an eager call built from these very arrays of indices."""
    indices, offsets = matrix.indices, getattr(matrix, "indptr", None)
    if not (isinstance(offsets, Array | None) and is_concrete(offsets)):
        return build()  # under jit, XLA merges equal calls; and NumPy's arrays can change
    label = matrix.shape[:2], id(offsets)  # the entry holds them, so no other array gets that id
    return shared(indices, label, lambda: (build(), offsets), lambda _: True)[0]


def sparse(rows: Array, cols: Array, values: Array, shape: Sequence[Size]) -> SparseMatrix:
    from jax.experimental.sparse import BCOO

    return BCOO((values, jnp.stack([rows, cols], 1)), shape=shape)


def sparse_like(matrix: SparseMatrix, rows: Array, cols: Array, values: Array) -> SparseMatrix:
    from jax.experimental.sparse import BCSR

    shape = *matrix.shape[:2], *values.shape[1:]
    if not isinstance(matrix, BCSR):
        return sparse(rows, cols, values, shape)
    offsets = jnp.searchsorted(rows, jnp.arange(shape[0] + 1)).astype(cols.dtype)
    return BCSR((values, cols, offsets), shape=shape)


def with_values(matrix: SparseMatrix, values: Array) -> Any:
    (_, *indices), structure = jax.tree.flatten(matrix)
    return jax.tree.unflatten(structure, [values, *indices])
