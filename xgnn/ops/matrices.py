"""Makes the framework's sparse matrix from a list of edges."""

from collections.abc import Callable
from typing import Any

from xgnn.core.arrays import Array, Size, Sizes
from xgnn.core.graph import Graph
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import from_edge_index
from xgnn.ops.checks import as_index, check_one_each, check_rows, prepared
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.sparse import is_sparse_tensor


@fx_leaf
def to_adj_t(
    edge_index: Array, edge_attr: Array | None = None, num_nodes: Sizes | None = None
) -> Any:
    """Converts a list of edges to a sparse matrix `[targets, sources]`.

    The result is a torch COO tensor or a JAX BCOO, with one entry for each edge. Duplicates stay
    apart and zeros stay stored, so the values may be relation types. Do not coalesce such a matrix
    or convert it to CSR, since that adds up the entries between the same two nodes.

    Args:
        edge_index: The edges, as integers `[2, edges]`. A padded edge is left out. Under `jax.jit`
            it stays as padding.
        edge_attr: The values to store, `[edges]`. By default they are 1.
        num_nodes: The number of nodes, or a pair `(sources, targets)`. By default it is the largest
            index plus 1. `jax.jit` requires it.
    """
    xp, like = namespace(edge_index=edge_index, edge_attr=edge_attr)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    graph = from_edge_index(edge_index, num_nodes)
    rows, cols = graph.by_target.index, graph.by_source.index
    if edge_attr is None:
        edge_attr = xp.full(rows, rows.shape, 1, xp.default_float())
    values = converted(xp, "edge_attr", edge_attr, like)
    check_rows(xp, "edge_attr", values, graph, "edges")
    check_one_each("edge_attr", values)
    shape, live = _shape(graph), rows != -1
    values = voided(xp, spoilage(xp, graph), values, -1)
    if not xp.has_fixed_shapes(live):
        return xp.sparse(rows[live], cols[live], values[live], shape)
    # A BCOO marks its padding with an index past the end.
    return xp.sparse(xp.where(live, rows, shape[0]), xp.where(live, cols, shape[1]), values, shape)


def matrix_like(matrix: Any, graph: Graph, values: Array) -> tuple[Any, Array]:
    """Builds a sparse adjacency matrix in the format of another one.

    Returns the new matrix, and the values sorted by row and then by column. Padded edges are left
    out. Under `jax.jit` they stay as padding.

    Args:
        matrix: The matrix whose format to use. For a `SparseTensor`, its own class builds the
            result.
        graph: The edges, as a [`Graph`][xgnn.Graph].
        values: The values to store, `[edges, ...]`.
    """
    xp, graph, values = prepared(graph, values=values)
    rows, cols, (height, width) = graph.by_target.index, graph.by_source.index, _shape(graph)
    rows, cols = xp.where(rows < 0, height, rows), xp.where(rows < 0, width, cols)
    order = xp.stable_argsort(cols)
    order = xp.take(order, xp.stable_argsort(xp.take(rows, order)))
    if not xp.has_fixed_shapes(rows):
        order = order[xp.take(rows, order) < height]
    rows, cols, values = xp.take(rows, order), xp.take(cols, order), xp.take(values, order)
    if not is_sparse_tensor(matrix):
        return xp.sparse_like(matrix, rows, cols, values), values
    row, col = xp.cast(rows, "int64"), xp.cast(cols, "int64")
    made: Callable[..., object] = type(matrix)
    return made(row=row, col=col, value=values, sparse_sizes=(height, width)), values


def _shape(graph: Graph) -> tuple[Size, Size]:
    return graph.num_targets, graph.num_sources
