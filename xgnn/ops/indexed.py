"""The operators over an index or offsets, named as in `torch_geometric.utils`.

Each call groups its index. To reuse a grouping, build a `Graph`.
"""

from typing import Any, cast

from xgnn import messages
from xgnn.core.arrays import Array, ArrayT, DType, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.spoiled import is_spoiled, voided
from xgnn.ops import reductions
from xgnn.ops.build import from_index, from_offsets
from xgnn.ops.checks import as_axis, as_index, check_floats, check_rows, graph_in, prepared
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import reduce_named


def grouped(
    src: ArrayT,
    dim: int,
    index: Array | Graph | None,
    ptr: Array | None,
    size: Size | None,
    argument: str,
) -> tuple[Namespace, Graph, ArrayT]:
    """The graph of `ptr` or else `index`, which may be one already; and `src` with `dim` first."""
    xp, like = namespace(src=src, index=index, ptr=ptr)
    src = converted(xp, "src", src, like)
    axis, index = as_axis("src", src, dim), messages.graph_behind(index, size) or index
    if ptr is not None:
        graph = from_offsets(xp, as_index(xp, "ptr", ptr, like), src.shape[axis])
    elif isinstance(index, Graph):
        graph = graph_in(xp, index, like)
    else:
        index = as_index(xp, "index", cast(Array, index), like)
        if xp.differ(xp.shape(index)[0], xp.shape(src)[axis]):
            raise ValueError(
                f"index has {xp.shape(index)[0]} entries, but src has shape {list(xp.shape(src))}, "
                f"with {xp.shape(src)[axis]} along dim {dim}"
            )
        graph = from_index(xp, index, size, argument)
    src = xp.moveaxis(src, axis, 0) if axis else src
    if isinstance(index, Graph):
        check_rows(xp, "src", src, graph, "edges")
    return xp, graph, src


@fx_leaf
def scatter(
    src: ArrayT, index: Array, dim: int = 0, dim_size: Size | None = None, reduce: str = "sum"
) -> ArrayT:
    """Reduces the slices of `src` that have the same index.

    For a sum along axis 0, `out[i]` is the sum of the rows `src[k]` with `index[k] == i`. The
    result has the shape of `src`, with `dim_size` slices along `dim`.

    Args:
        src: The values.
        index: One integer for each slice of `src` along `dim`. -1 leaves the slice out.
        dim: The axis to reduce.
        dim_size: The length of the result along `dim`. By default it is the largest index plus 1.
            `jax.jit` requires it.
        reduce: The reduction, as in [`aggregate`][xgnn.ops.aggregate].
    """
    xp, graph, src = grouped(src, dim, index, None, dim_size, "dim_size")
    result = reduce_named(xp, graph, "src", src, reduce)
    return xp.moveaxis(result, 0, dim) if dim else result


@fx_leaf
def segment(src: ArrayT, ptr: Array, reduce: str = "sum") -> ArrayT:
    """Reduces runs of consecutive rows, and returns `[segments, ...]`.

    Args:
        src: The values, `[rows, ...]`.
        ptr: Ascending offsets, `[segments + 1]`. Segment `i` is `src[ptr[i] : ptr[i + 1]]`.
        reduce: The reduction, as in [`aggregate`][xgnn.ops.aggregate].
    """
    xp, graph, src = grouped(src, 0, None, ptr, None, "ptr")
    return reduce_named(xp, graph, "src", src, reduce)


@fx_leaf
def softmax(
    src: ArrayT,
    index: Array | Graph | None = None,
    ptr: Array | None = None,
    num_nodes: Size | None = None,
    dim: int | None = None,
) -> ArrayT:
    """Computes a softmax within each group of slices, or along a whole axis.

    The result has the shape of `src`. With neither `index` nor `ptr`, it is the ordinary dense
    softmax along `dim`.

    Args:
        src: The scores.
        index: The group of each slice along `dim`, with -1 for padding. A `Graph` groups its edges
            by their targets.
        ptr: The offsets of consecutive groups, `[groups + 1]`. If given, they replace `index`.
        num_nodes: The number of groups. With integers as `index`, `jax.jit` requires it.
        dim: The axis of the softmax. With groups it is 0 by default, and without them it is
            required.
    """
    if index is None and ptr is None:
        if dim is None:
            raise ValueError("softmax needs index or ptr, or a dim for a dense softmax")
        xp, like = namespace(src=src)
        src = converted(xp, "src", src, like)
        check_floats(xp, "src", src, "softmax")
        return xp.softmax(src, as_axis("src", src, dim))
    dim = dim or 0
    xp, graph, src = grouped(src, dim, index, ptr, num_nodes, "num_nodes")
    result = reductions.softmax_edges(xp, graph, "src", src)
    return xp.moveaxis(result, 0, dim) if dim else result


@fx_leaf
def degree(index: Array | Graph, num_nodes: Size | None = None, dtype: DType = None) -> Any:
    """Counts how often each node occurs in an index, and returns `[nodes]`.

    Args:
        index: Integers `[edges]`, such as one row of an `edge_index`, with -1 for padding. For a
            `Graph`, the incoming edges of each target are counted.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it. A `Graph` has its own number, so omit it then.
        dtype: The dtype of the result. By default it is the framework's default float.
    """
    if isinstance(index, Graph):
        if num_nodes is not None:
            raise ValueError("num_nodes cannot be given with a Graph, which has its own")
        xp, graph = prepared(index)
    else:
        xp, like = namespace(index=index)
        graph = from_index(xp, as_index(xp, "index", index, like), num_nodes, "num_nodes")
    counts = xp.cast(reductions.in_degree(graph), xp.default_float() if dtype is None else dtype)
    return voided(xp, is_spoiled(graph), counts, -1)
