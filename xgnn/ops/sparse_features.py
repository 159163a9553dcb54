"""What is computed from a sparse matrix of features: its product, and its dense form."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph, Grouping
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Group
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.contract import to_targets
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.build import derived_index, from_matrix, from_offsets
from xgnn.ops.checks import check_rows
from xgnn.ops.frameworks import framework_of
from xgnn.ops.messages import spmm
from xgnn.ops.sparse import check_flat, is_sparse_tensor, shape_of


def check_width(xp: Namespace, shape: tuple[Size, ...], weight: Array) -> None:
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {list(xp.shape(weight))}; expected [out, in]")
    if not shape or xp.differ(shape[-1], xp.shape(weight)[1]):
        raise ValueError(
            f"x has shape {list(shape)}, but the layer takes {xp.shape(weight)[1]} input channels"
        )


def _traced_csr(xp: Namespace, x: object) -> tuple[Array, Array, Array] | None:
    """The offsets, columns and values of a JAX BCSR whose `Graph` cannot be kept; or None."""
    if framework_of(x) != "jax":
        return None
    from xgnn.xla_ffi.sparse import csr_parts

    parts = csr_parts(x)
    return None if parts is None or xp.can_read(parts[1]) else parts


def _csr_product(
    xp: Namespace, offsets: Array, cols: Array, values: Array, table: ArrayT
) -> ArrayT:
    """The offsets serve as the grouping by row, so that only the columns are sorted.

    No row of a grouping may hold padding, so a padded entry is a 0 in a spare column.
    """
    width, rows = table.shape[0], from_offsets(xp, offsets, cols.shape[0]).by_target
    is_padding = (cols == -1) | (cols >= width)
    sizes = xp.rows(cols, width + 1), xp.rows(cols, offsets.shape[0] - 1)
    cols = xp.where(is_padding, width, xp.cast(cols, xp.default_int()))
    ends = xp.cast(rows.index, cols.dtype)
    by_source = Grouping(*xp.run(Group(cols, sizes[0], ends, sizes[1], by_source=True)))
    is_bad = by_source.rowptr[0] < 0
    index, rowptr = voided(xp, is_bad, rows.index), voided(xp, is_bad, rows.rowptr, -1)
    graph = Graph(by_source, Grouping(index, rowptr, by_source.index, None))
    table = xp.concatenate([table, xp.full(table, (1, table.shape[1]), 0, table.dtype)])
    return spmm(graph, table, xp.where(is_padding, 0, xp.cast(values, table.dtype)))


def _grouped(xp: Namespace, x: object, like: Array) -> tuple[Graph, Array | None]:
    graph, values = from_matrix(xp, x, like)
    check_flat(xp, x, values)
    if values is not None:
        check_rows(xp, "the array of a sparse matrix's values", values, graph, "edges")
    return graph, values


def sparse_linear(xp: Namespace, x: object, weight: ArrayT) -> ArrayT:
    """`x @ weight.T`, in the dtype of `weight`."""
    shape = x.sparse_sizes() if is_sparse_tensor(x) else xp.shape(cast(Array, x))
    if (parts := _traced_csr(xp, x)) is not None:
        check_width(xp, shape, weight)
        return _csr_product(xp, *parts, weight.T)
    graph, values = _grouped(xp, x, weight)
    check_width(xp, tuple(shape), weight)
    return spmm(graph, weight.T, None if values is None else xp.cast(values, weight.dtype))


def _are_distinct(xp: Namespace, cells: Array) -> bool:
    """Whether no cell comes twice, and none is the -1 of padding."""

    def rise(cells: Array) -> bool:
        return bool((cells[:1] >= 0).all() & (cells[1:] > cells[:-1]).all())

    return rise(cells) or rise(xp.take(cells, xp.stable_argsort(cells)))


def dense_form(xp: Namespace, x: object, like: ArrayT) -> ArrayT:
    """The frameworks' own conversions sum duplicates in no fixed order, and check no index."""
    graph, stored = _grouped(xp, x, like)
    height, width = shape_of(x)
    check_size("elements of sparse features to make dense", count := height * width)
    rows, cols = graph.by_target.index, graph.by_source.index
    cells = xp.where(rows < 0, rows, rows * width + cols)
    values = xp.cast(cast(ArrayT, stored), like.dtype)
    if xp.can_read(cells) and xp.checked_once([rows], "distinct", lambda: _are_distinct(xp, cells)):
        return xp.scatter(values, cells, count, "sum").reshape(height, width)
    return to_targets(xp, derived_index(xp, cells, count), values).reshape(height, width)
