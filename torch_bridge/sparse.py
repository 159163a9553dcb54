"""torch's sparse matrices as rows, columns and values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xgnn.graph import Size
from xgnn.torch_bridge import internals


def _expand(offsets: Tensor, entries: Tensor) -> Tensor:
    index: Tensor = torch.ops.xgnn.expand.default(offsets, entries)[0]
    return index.to(entries.dtype)


def _coo_parts(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if matrix.is_coalesced():
        rows, cols = matrix.indices()
        return rows, cols, matrix.values()
    (rows, cols), values = internals.stored_entries(matrix)
    if matrix.requires_grad and torch.is_grad_enabled():
        # Only a coalesced tensor's values have a gradient; put them back in the stored order.
        merged = matrix.coalesce().values()
        if len(merged) != len(values):
            raise ValueError(
                "torch has no gradient for the values of a COO tensor with duplicate entries; "
                "coalesce() it, or pass edge_index and edge_weight"
            )
        values = merged[(rows * matrix.shape[1] + cols).argsort().argsort()]
    return rows, cols, values


def is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout != torch.strided


def sparse_parts(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if matrix.ndim != 2 or matrix.dense_dim():
        raise ValueError(f"a sparse matrix has shape {list(matrix.shape)}; expected 2 sparse axes")
    if matrix.layout == torch.sparse_csr:
        cols = matrix.col_indices()
        return _expand(matrix.crow_indices(), cols), cols, matrix.values()
    if matrix.layout == torch.sparse_csc:
        rows = matrix.row_indices()
        return rows, _expand(matrix.ccol_indices(), rows), matrix.values()
    if matrix.layout == torch.sparse_coo:
        return _coo_parts(matrix)
    raise TypeError(f"a sparse matrix has layout {matrix.layout}; expected COO, CSR or CSC")


def sparse(rows: Tensor, cols: Tensor, values: Tensor, shape: Sequence[Size]) -> Tensor:
    indices = torch.stack([rows, cols]).long()
    return torch.sparse_coo_tensor(indices, values, tuple(shape), check_invariants=False)


def with_values(matrix: Tensor, values: Tensor) -> Tensor:
    options: dict[str, Any] = {"size": matrix.shape, "check_invariants": False}
    if matrix.layout == torch.sparse_csr:
        return torch.sparse_csr_tensor(
            matrix.crow_indices(), matrix.col_indices(), values, **options
        )
    if matrix.layout == torch.sparse_csc:
        return torch.sparse_csc_tensor(
            matrix.ccol_indices(), matrix.row_indices(), values, **options
        )
    indices = internals.stored_entries(matrix)[0]
    return torch.sparse_coo_tensor(indices, values, is_coalesced=matrix.is_coalesced(), **options)
