"""Between an `edge_index` and the matrices that it stands for, as in `torch_geometric.utils`."""

from typing import Any, cast

from xgnn.core.arrays import Array, ArrayT, DType, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import from_edge_index
from xgnn.ops.capacity import kept
from xgnn.ops.checks import as_index, check_one_each
from xgnn.ops.edits import read_index, with_loops, without_loops
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.gcn import laplacian
from xgnn.ops.messages import aggregate
from xgnn.ops.sparse import is_matrix, shape_of
from xgnn.ops.structure import reverse


@fx_leaf
def maybe_num_nodes(edge_index: Adj | tuple[Array, Array], num_nodes: Size | None = None) -> Size:
    """Returns `num_nodes` if it is given, and otherwise the fewest nodes that the edges allow.

    For an `edge_index`, or a tuple of its two rows, that is the largest index plus 1, which
    `jax.jit` cannot know. For a `Graph`, an `EdgeIndex` or a sparse matrix, it is the larger of the
    numbers of sources and targets.
    """
    if num_nodes is not None:
        return num_nodes
    if isinstance(edge_index, Graph):
        return max(edge_index.num_sources, edge_index.num_targets)
    if is_matrix(edge_index):
        return max(shape_of(edge_index))
    if (stated := getattr(edge_index, "get_sparse_size", None)) is not None:
        return cast(Size, max(stated()))
    if isinstance(edge_index, tuple):
        xp, _ = namespace(edge_index=edge_index[0], numpy_is_enough=True)
        return xp.extent(xp.concatenate(edge_index), "num_nodes")
    xp, like = namespace(edge_index=edge_index, numpy_is_enough=True)
    ends = as_index(xp, "edge_index", cast(Array, edge_index), like, ndim=2)
    return xp.extent(ends, "num_nodes")


@fx_leaf
def get_laplacian(
    edge_index: ArrayT,
    edge_weight: ArrayT | None = None,
    normalization: str | None = None,
    dtype: DType = None,
    num_nodes: Size | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Computes a graph Laplacian, as an `edge_index` and its weights.

    The result lists the given edges without their self-loops, and then one loop for each node. The
    matrix $A$ holds the weights of those edges, and the diagonal matrix $D$ sums them at the
    sources. Under `jax.jit` a removed self-loop stays as padding, with a weight of 0.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_weight: The weights of the edges, `[edges]`. By default they are 1.
        normalization: None for $D - A$, `"sym"` for $I - D^{-1/2} A D^{-1/2}$, or `"rw"` for
            $I - D^{-1} A$.
        dtype: The dtype of the result if there is no `edge_weight`. Normalised weights are always
            floats.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
    """
    xp, edge_index, weight = read_index(edge_index, edge_weight)
    check_one_each("edge_weight", weight)
    dtype = xp.default_float() if dtype is None else dtype
    graph = from_edge_index(edge_index, num_nodes)
    like = xp.full(edge_index, (), 0, dtype if weight is None else weight.dtype)
    entries: Array
    diagonal: Array
    if normalization is None and xp.dtype_name(like).startswith("int"):  # which stay exact
        is_loop = graph.by_source.index == graph.by_target.index
        counts = xp.cast(xp.where(is_loop, 0, 1 if weight is None else weight), like.dtype)
        entries, diagonal = -counts, aggregate(reverse(graph), counts)
    else:
        entries, diagonal = laplacian(graph, weight, normalization, like=like)
    others, entries = without_loops(xp, edge_index, entries)
    values, spoiled = xp.concatenate([entries, diagonal]), spoilage(xp, graph)
    values = xp.cast(values, like.dtype) if "float" in xp.dtype_name(like) else values
    edge_index = voided(xp, spoiled, with_loops(xp, others, graph.num_targets))
    return edge_index, cast(ArrayT, voided(xp, spoiled, values, -1))


def _checked_mask(xp: Namespace, mask: Array, adj: Array) -> Array:
    mask, shape = converted(xp, "mask", mask, adj), xp.shape(adj)
    if adj.ndim != 3 or xp.differ(shape[1], shape[2]):
        raise ValueError(f"adj has shape {list(shape)}; a mask needs [graphs, nodes, nodes]")
    if xp.dtype_name(mask) != "bool":
        raise TypeError(f"mask has dtype {xp.dtype_name(mask)}; expected bool")
    found = xp.shape(mask)
    if mask.ndim != 2 or xp.differ(found[0], shape[0]) or xp.differ(found[1], shape[1]):
        raise ValueError(f"mask has shape {list(found)}; expected {list(shape[:2])}")
    return mask


@fx_leaf
def dense_to_sparse(adj: Array, mask: Array | None = None, *, capacity: Size | None = None) -> Any:
    """Converts a dense adjacency matrix to an `edge_index` and the values of its edges.

    Each entry that is not 0 becomes an edge, row by row.

    Args:
        adj: One matrix `[sources, targets]`, or a batch `[graphs, sources, targets]`. The nodes of
            a batch are numbered one graph after another.
        mask: Booleans `[graphs, nodes]` that are true for the nodes that exist. The other nodes get
            no number and no edge.
        capacity: A number of edges. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error. Without a
            capacity, `jax.jit` pads to the number of entries in `adj`.
    """
    xp, like = namespace(adj=adj, mask=mask)
    adj = converted(xp, "adj", adj, like)
    if adj.ndim not in (2, 3):
        raise ValueError(f"adj has shape {list(xp.shape(adj))}; expected two axes or three")
    is_edge = adj != 0
    if mask is not None:
        mask = _checked_mask(xp, mask, adj)
        is_edge = is_edge & mask[:, :, None] & mask[:, None, :]
    edges = kept(xp, is_edge.reshape(-1), capacity, "edges")
    place, (height, width) = edges.positions, adj.shape[-2:]
    source = place // width
    target = source // height * width + place % width
    ends = [xp.where(place < 0, -1, end) for end in (source, target)]
    if mask is not None:
        numbers = xp.cumsum(xp.cast(mask.reshape(-1), "int32")) - 1
        ends = [rows_at(xp, numbers, end, -1) for end in ends]
    edge_index = edges.room.guarded(xp, xp.cast(xp.stack(ends, 0), xp.default_int()))
    return edges.room.after(edge_index, edges.rows(xp, adj.reshape(-1)))
