"""Splits a batch into its graphs, as in `torch_geometric.utils`."""

from typing import Any, cast

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.spoiled import BAD_INDEX, spoilage, voided
from xgnn.ops.batches import members, ranks_in, to_dense_batch
from xgnn.ops.build import from_edge_index, from_index
from xgnn.ops.capacity import Room
from xgnn.ops.checks import as_axis, as_index
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import gather_dst, gather_src
from xgnn.ops.reductions import in_degree


def _count(xp: Namespace, batch: Array, batch_size: int | None) -> int:
    """The number of results, which no trace can leave free."""
    if batch_size is None and not xp.can_read(batch):
        raise ValueError("batch_size is required in a trace, which cannot count the graphs")
    return int(xp.extent(batch, "batch_size") if batch_size is None else batch_size)


def _pieces(
    xp: Namespace, graphs: Graph, count: int, x: Array, capacity: Size | None, subject: str
) -> tuple[list[Array], Room]:
    """Each graph's rows of `x`, in their order. Padding is -1 for "edges", and 0 for "nodes"."""
    index, sizes = graphs.by_target.index, in_degree(graphs)
    if capacity is not None:
        needed = xp.amax(xp.concatenate([sizes, xp.full(sizes, (1,), 0, sizes.dtype)]), 0)
        room = Room.checked(xp, needed.reshape(1), capacity, subject)
        dense, _ = to_dense_batch(x, index, -1 if subject == "edges" else 0, capacity, count)
        dense = room.guarded(xp, voided(xp, spoilage(xp, graphs), dense))
        return [dense[graph] for graph in range(count)], room
    if xp.has_fixed_shapes(sizes):
        raise ValueError(f"capacity is required under jax.jit; pass the most {subject} of a graph")
    if not xp.can_read(sizes):  # a trace of torch's, in which a length may come from values
        return [xp.take(x, xp.nonzero(index == graph)) for graph in range(count)], Room()
    lengths, perm = sizes.tolist(), cast(Array, graphs.by_target.perm)
    return list(xp.split(xp.take(x, perm[: sum(lengths)]), lengths, 0)) if count else [], Room()


@fx_leaf
def unbatch(
    src: Array,
    batch: Array,
    dim: int = 0,
    batch_size: int | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Splits an array of a batch into a tuple with one array for each graph.

    The slices of each graph keep their order.

    Args:
        src: The values, with a slice for each node along `dim`.
        batch: The graph of each slice, in any order. -1 leaves the slice out.
        dim: The axis of the nodes.
        batch_size: The number of graphs. Any trace requires it.
        capacity: A number of slices, which `jax.jit` requires. Each graph is padded with zeros to
            this size, and the result is a pair of the tuple and the size that was needed.
            `degree(batch)` gives the true sizes.
    """
    xp, like = namespace(src=src, batch=batch)
    src, batch = converted(xp, "src", src, like), as_index(xp, "batch", batch, like)
    axis, count = as_axis("src", src, dim), _count(xp, batch, batch_size)
    if xp.differ(found := xp.shape(batch)[0], xp.shape(src)[axis]):
        raise ValueError(f"batch has {found} entries, but src has shape {list(xp.shape(src))}")
    graphs = members(xp, batch, batch, count, "batch_size")
    pieces, room = _pieces(xp, graphs, count, xp.moveaxis(src, axis, 0), capacity, "nodes")
    results = tuple([xp.moveaxis(piece, 0, axis) for piece in pieces])
    return results if capacity is None else (results, room.needed)


@fx_leaf
def unbatch_edge_index(
    edge_index: Array, batch: Array, batch_size: int | None = None, *, capacity: Size | None = None
) -> Any:
    """Splits the edges of a batch into a tuple with one `edge_index` for each graph.

    The edges of each graph keep their order. Its nodes are numbered from 0, in the order that
    [`unbatch`][xgnn.ops.unbatch] gives them.

    Args:
        edge_index: The edges, as integers `[2, edges]` in any order. Padded edges are left out.
        batch: The graph of each node, in any order. -1 leaves out the node and its edges.
        batch_size: The number of graphs. Any trace requires it.
        capacity: A number of edges, which `jax.jit` requires. Each graph is padded with -1 to this
            size, and the result is a pair of the tuple and the size that was needed.
    """
    xp, like = namespace(edge_index=edge_index, batch=batch)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    batch = as_index(xp, "batch", batch, like)
    graph, count = from_edge_index(edge_index, batch.shape[0]), _count(xp, batch, batch_size)
    nodes = members(xp, batch, batch, count, "batch_size")
    known = xp.stack([nodes.by_target.index, ranks_in(xp, nodes, MAX_SIZE)[0]], 1) + 1
    source, target = gather_src(graph, known) - 1, gather_dst(graph, known) - 1
    owner = xp.where(source[:, 0] == target[:, 0], source[:, 0], BAD_INDEX)
    owner = xp.where((source[:, 0] < 0) | (target[:, 0] < 0), -1, owner)
    try:
        graphs = from_index(xp, voided(xp, spoilage(xp, graph, nodes), owner), count, "batch_size")
    except IndexError:
        at = int(xp.cast(owner == BAD_INDEX, "int32").argmax())
        raise ValueError(f"edge {at} joins two graphs of batch; remove it") from None
    ends = xp.cast(xp.stack([source[:, 1], target[:, 1]], 1), edge_index.dtype)
    pieces, room = _pieces(xp, graphs, count, ends, capacity, "edges")
    results = tuple([xp.stack([piece[:, 0], piece[:, 1]], 0) for piece in pieces])
    return results if capacity is None else (results, room.needed)
