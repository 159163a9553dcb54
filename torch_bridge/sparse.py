"""torch's sparse matrices as rows, columns and values."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from xgnn.core.arrays import Size
from xgnn.core.graph import Graph
from xgnn.core.primitives.bounds import Bounds
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.eager import cached
from xgnn.torch_bridge.launch import may_wait

_LAYOUTS = (torch.sparse_csr, torch.sparse_csc, torch.sparse_coo)


def _is_readable(x: Tensor) -> bool:
    """Whether a check may wait for the values. Where it may not, the kernels still check."""
    return not (torch.jit.is_tracing() or x.is_meta) and may_wait(x.device)


def _check_range(name: str, index: Tensor, size: int) -> None:
    """Checks a matrix's indices. torch does not, and its conversions write where they say."""
    if _is_readable(index) and index.numel():
        low, high = torch.stack(index.aminmax()).tolist()
        if low < 0 or high >= size:
            Bounds(name, index, 0, size).check()


def _expand(name: str, offsets: Tensor, entries: Tensor, size: int) -> Tensor:
    if _is_readable(offsets):
        ends = offsets[:1].tolist() + offsets[-1:].tolist()
        if len(offsets) != size + 1 or ends != [0, len(entries)]:
            raise ValueError(
                f"{name} has {len(offsets)} offsets with the ends {ends}; "
                f"expected {size + 1} from 0 to {len(entries)}"
            )
    index: Tensor = torch.ops.xgnn.expand.default(offsets, entries)[0]
    return index.to(entries.dtype)


def _positions(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The checked row and column of each stored entry."""
    if matrix.ndim - matrix.dense_dim() != 2:
        raise ValueError(f"a sparse matrix has shape {list(matrix.shape)}; expected 2 sparse axes")
    if matrix.layout == torch.sparse_csr:
        cols = matrix.col_indices()
        _check_range("column", cols, matrix.shape[1])
        return _expand("crow_indices", matrix.crow_indices(), cols, matrix.shape[0]), cols
    if matrix.layout == torch.sparse_csc:
        rows = matrix.row_indices()
        _check_range("row", rows, matrix.shape[0])
        return rows, _expand("ccol_indices", matrix.ccol_indices(), rows, matrix.shape[1])
    if matrix.layout != torch.sparse_coo:
        raise TypeError(f"a sparse matrix has layout {matrix.layout}; expected COO, CSR or CSC")
    indices = internals.stored_entries(matrix)[0]
    _check_range("row", indices[0], matrix.shape[0])
    _check_range("column", indices[1], matrix.shape[1])
    return indices[0], indices[1]


def _needs_grad(x: Tensor) -> bool:
    return x.requires_grad and torch.is_grad_enabled()


class _CscValues(torch.autograd.Function):
    """`values()` with a COO gradient. torch cannot add two CSC gradients, or keep one in a leaf."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        ctx.save_for_backward(rows, cols)
        ctx.shape = matrix.shape
        return matrix.values().clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows, cols = ctx.saved_tensors
        return sparse(rows, cols, gradient, ctx.shape), None, None


def is_sparse(value: object) -> bool:
    return isinstance(value, Tensor) and value.layout != torch.strided


def _entries(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows, cols = _positions(matrix)
    if matrix.layout == torch.sparse_csc and _needs_grad(matrix):
        return rows, cols, _CscValues.apply(matrix, rows, cols)  # type: ignore[no-untyped-call]
    if matrix.layout != torch.sparse_coo or matrix.is_coalesced():
        return rows, cols, matrix.values()
    if not _needs_grad(matrix):
        return rows, cols, internals.stored_entries(matrix)[1]
    merged = matrix.coalesce()  # only a coalesced tensor's values have a gradient
    if len(merged.values()) != len(rows):
        return merged.indices()[0], merged.indices()[1], merged.values()
    return rows, cols, merged.values()[(rows * matrix.shape[1] + cols).argsort().argsort()]


@internals.hidden_from_dynamo
def sparse_parts(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The entries as they are stored, except that duplicates which need a gradient are summed.

    They are copies, since `torch.compile` fails on a view of a sparse tensor.
    """
    with internals.outside_transforms(matrix):
        rows, cols, values = _entries(matrix)
        return rows.clone(), cols.clone(), values.clone()


def stored_values(matrix: Tensor) -> Tensor | None:
    """The values of `sparse_parts`, if an eager call can have them without reading the indices."""
    if internals.is_intercepted() or type(matrix) not in (Tensor, torch.nn.Parameter):
        return None
    return _stored_values(matrix)


@internals.hidden_from_dynamo
def _stored_values(matrix: Tensor) -> Tensor | None:
    layout = matrix.layout
    if layout not in _LAYOUTS or matrix.ndim - matrix.dense_dim() != 2 or not _is_readable(matrix):
        return None
    if layout == torch.sparse_csr or (layout == torch.sparse_coo and matrix.is_coalesced()):
        return matrix.values().clone()
    if _needs_grad(matrix):
        return None
    is_coo = layout == torch.sparse_coo
    return (internals.stored_entries(matrix)[1] if is_coo else matrix.values()).clone()


@internals.hidden_from_dynamo
def shared_pattern(matrix: Tensor, build: Callable[[], Graph]) -> Graph:
    """`build()`, or the graph that was built from the same indices.

    A graph is kept while the memory of the indices lives, which `with_values` passes on. The
    indices are compared at each call, since torch counts no write through `.data` or NumPy.
    """
    layout = matrix.layout
    if layout == torch.sparse_csr:
        rows, cols = matrix.crow_indices(), matrix.col_indices()
    elif layout == torch.sparse_csc:
        rows, cols = matrix.row_indices(), matrix.ccol_indices()
    else:
        rows, cols = internals.stored_entries(matrix)[0]

    def fits(graph: Graph) -> bool:
        by_col, by_row = graph
        own_rows = by_row.rowptr if layout == torch.sparse_csr else by_row.index
        own_cols = by_col.rowptr if layout == torch.sparse_csc else by_col.index
        return _is_same(own_rows, rows) and _is_same(own_cols, cols)

    label = layout, matrix.shape[:2], cols.data_ptr()
    return cached(cols.untyped_storage(), matrix, label, build, fits)


def _is_same(own: Any, given: Tensor) -> bool:
    return torch.equal(own.to(given.dtype), given)


def check_duplicates_kept(matrix: Tensor, count: Size) -> None:
    """Refuses an adjacency whose edges `sparse_parts` had to merge, so that `count` are left."""
    is_coo = matrix.layout == torch.sparse_coo
    if is_coo and _needs_grad(matrix) and len(internals.stored_entries(matrix)[1]) != count:
        raise ValueError(
            "torch has no gradient for each of a COO tensor's duplicate entries; "
            "coalesce() it, or pass edge_index and edge_weight"
        )


def sparse(rows: Tensor, cols: Tensor, values: Tensor, shape: Sequence[Size]) -> Tensor:
    indices = torch.stack([rows, cols]).long()
    return torch.sparse_coo_tensor(indices, values, tuple(shape), check_invariants=False)


@internals.hidden_from_dynamo
def with_values(matrix: Tensor, values: Tensor) -> Tensor:
    options: dict[str, Any] = {"size": matrix.shape, "check_invariants": False}
    if matrix.layout == torch.sparse_coo:
        indices = internals.stored_entries(matrix)[0]
        if _needs_grad(matrix) and indices.shape[1] != len(values):
            matrix = matrix.detach().coalesce()  # as `sparse_parts` did
            indices = matrix.indices()
        coalesced = matrix.is_coalesced()
        return torch.sparse_coo_tensor(indices, values, is_coalesced=coalesced, **options)
    if internals.transforms_active():  # under which torch can make no CSR or CSC matrix
        rows, cols, _ = sparse_parts(matrix)
        return sparse(rows, cols, values, matrix.shape)
    if _needs_grad(values):
        # The backward pass of torch's CSR and CSC constructors makes the matrix dense.
        coo = sparse(*_positions(matrix), values, matrix.shape).coalesce()
        return coo.to_sparse(layout=matrix.layout)
    if matrix.layout == torch.sparse_csr:
        return torch.sparse_csr_tensor(
            matrix.crow_indices(), matrix.col_indices(), values, **options
        )
    return torch.sparse_csc_tensor(matrix.ccol_indices(), matrix.row_indices(), values, **options)


@internals.hidden_from_dynamo
def sparse_like(matrix: Tensor, rows: Tensor, cols: Tensor, values: Tensor) -> Tensor:
    (height, width), rows, cols = matrix.shape[:2], rows.long(), cols.long()
    shape = height, width, *values.shape[1:]
    if matrix.layout == torch.sparse_coo:
        is_coalesced = matrix.is_coalesced()
        indices = torch.stack([rows, cols])
        return torch.sparse_coo_tensor(
            indices, values, shape, is_coalesced=is_coalesced, check_invariants=False
        )
    if matrix.layout == torch.sparse_csc:
        order = cols.argsort(stable=True)
        rows, cols, values, height = cols[order], rows[order], values[order], width
    offsets = torch.searchsorted(rows, torch.arange(height + 1, device=rows.device))
    return torch.sparse_compressed_tensor(
        offsets, cols, values, shape, layout=matrix.layout, check_invariants=False
    )
