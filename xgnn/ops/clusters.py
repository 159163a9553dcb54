"""Assigns nodes to clusters, named as in PyG."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Adj
from xgnn.core.namespace import FLOATS, Namespace, lift, widen
from xgnn.core.primitives import Match
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.batches import graph_numbers
from xgnn.ops.build import derived_index
from xgnn.ops.capacity import Room, refused
from xgnn.ops.checks import INTEGERS, as_index, check_floats, check_one_each
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.gcn import check_square
from xgnn.ops.labels import ranks
from xgnn.ops.messages import aggregate, gather_dst, gather_src
from xgnn.ops.points import as_points, refuse_lost
from xgnn.ops.reductions import as_norm, in_degree, weighted
from xgnn.ops.subgraphs import read_edges

# One number for all axes, or one for each.
Lengths: TypeAlias = float | Sequence[float] | Array


@fx_leaf
def normalized_cut(edge_index: Adj, edge_attr: ArrayT, num_nodes: Size | None = None) -> ArrayT:
    r"""Weights each edge by the inverse degrees of its two ends, as for graclus clustering.

    $$
    w_{ij} \left( \frac{1}{\deg(i)} + \frac{1}{\deg(j)} \right)
    $$

    The degrees count incoming edges. The result has the shape of `edge_attr`.

    Args:
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        edge_attr: The weights $w_{ij}$, as floats `[edges, ...]`.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
    """
    xp, graph, weight, _ = read_edges(edge_index, edge_attr, num_nodes)
    if weight is None:
        raise ValueError("edge_attr is missing; pass the edges' weights")
    check_floats(xp, "edge_attr", weight, "normalized_cut")
    inverse = 1 / as_norm(xp, in_degree(graph), weight)
    scale = gather_src(graph, inverse) + gather_dst(graph, inverse)
    cut = weighted(xp, graph, lift(scale, weight.ndim), weight)
    return cast(ArrayT, xp.cast(cut, weight.dtype))


def _as_weights(xp: Namespace, weight: Array) -> Array:
    check_one_each("weight", weight)
    weight = xp.stop_gradient(weight)
    return widen(xp, weight if xp.dtype_name(weight) in FLOATS else xp.cast(weight, "float32"))


@fx_leaf
def graclus(edge_index: Adj, weight: Array | None = None, num_nodes: Size | None = None) -> Any:
    """Clusters the nodes into pairs of neighbours, by a greedy matching.

    Dhillon, Guan and Kulis 2007, "Weighted Graph Cuts without Eigenvectors".

    It takes the heaviest edge first, and goes on until no edge joins two unpaired nodes. Direction
    is ignored, and a hash of the indices breaks ties. Returns each node's cluster as integers
    `[nodes]`: the lower index of its pair, or its own index if it has no partner.

    Args:
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        weight: The weights of the edges, `[edges]`. NaN is an error.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
    """
    xp, graph, weight, dtype = read_edges(edge_index, weight, num_nodes)
    check_square(xp, graph, "graclus")
    has_nan = None
    if weight is not None:
        weight = _as_weights(xp, weight)
        has_nan = refused(xp, (weight != weight) & (graph.by_target.index >= 0), "weights")
        weight = xp.where(weight != weight, -math.inf, weight)  # where nothing could raise
    cluster = xp.cast(xp.run(Match(graph, weight)), dtype)
    return voided(xp, spoilage(xp, graph), voided(xp, has_nan, cluster))


@fx_leaf
def graclus_cluster(
    row: Array, col: Array, weight: Array | None = None, num_nodes: Size | None = None
) -> Any:
    """Runs [`graclus`][xgnn.layers.graclus] on edges that are given as in torch_cluster.

    Args:
        row: The source of each edge, as integers `[edges]`.
        col: The target of each edge, as integers `[edges]`.
        weight: The weights of the edges, `[edges]`.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
    """
    xp, like = namespace(row=row, col=col, weight=weight)
    row, col = as_ends(xp, row, col, like)
    dtype = xp.promote_types(row.dtype, col.dtype)
    return graclus(xp.stack([xp.cast(row, dtype), xp.cast(col, dtype)], 0), weight, num_nodes)


def as_ends(xp: Namespace, row: Array, col: Array, like: Array) -> tuple[Array, Array]:
    """The two rows of an `edge_index` that came apart, checked to be integers of one length."""
    row, col = as_index(xp, "row", row, like), as_index(xp, "col", col, like)
    if xp.differ(xp.shape(row)[0], xp.shape(col)[0]):
        raise ValueError(f"row has {xp.shape(row)[0]} edges, but col has {xp.shape(col)[0]}")
    return row, col


def _per_axis(xp: Namespace, name: str, value: Lengths, pos: Array) -> Array:
    """As in PyG, a list that is too short repeats its last value."""
    axes = xp.shape(pos)[1]
    if hasattr(value, "shape") and not isinstance(value, np.generic):
        given = xp.cast(converted(xp, name, value, pos), pos.dtype).reshape(-1)
        values = [given[i] for i in range(xp.shape(given)[0])]
    else:
        numbers: list[Any] = list(value) if isinstance(value, (tuple, list)) else [value]
        if name == "size" and not all([number > 0 for number in numbers]):  # noqa: C419
            raise ValueError(f"size is {value}; expected positive lengths")
        values = [xp.full(pos, (), number, pos.dtype) for number in numbers]
    if not 0 < len(values) <= axes:
        raise ValueError(f"{name} has {len(values)} values, but pos has {axes} axes")
    return xp.stack(values + values[-1:] * (axes - len(values)), 0)


def _highest(xp: Namespace, x: Array, live: Array) -> Array:
    lowest = xp.full(x, (1, x.shape[1]), -math.inf, x.dtype)
    return xp.amax(xp.concatenate([xp.where(live[:, None], x, lowest), lowest]), 0)


@fx_leaf
def voxel_grid(
    pos: ArrayT,
    size: Lengths,
    batch: Array | None = None,
    start: Lengths | None = None,
    end: Lengths | None = None,
) -> ArrayT:
    """Clusters points by the cell of a regular grid that they lie in.

    Returns the number of each point's cell, as integers `[points]`, with -1 for padding. The first
    axis counts fastest, and the graph slowest. A point outside the grid goes to the nearest cell.

    Args:
        pos: The positions, `[points, axes]`. Each point must be finite, or be padding.
        size: The edge length of a cell: one number, or one for each axis.
        batch: The graph of each point, as integers `[points]`, with -1 for padding.
        start: Where the grid starts: one number, or one for each axis. By default each graph's grid
            starts at that graph's lowest coordinates.
        end: Where the grid ends, in the same form. By default it covers all points.
    """
    xp, like = namespace(pos=pos, batch=batch)
    pos, dtype = as_points(xp, "pos", pos, like), xp.default_int()
    numbers = graph_numbers(xp, pos, batch)
    graph = xp.full(pos, pos.shape[:1], 0, dtype) if numbers is None else xp.cast(numbers, dtype)
    lost = refuse_lost(xp, (pos * 0, graph))  # no distance is taken here
    live = (graph >= 0) & xp.isfinite((pos * 0).sum(1))
    size = _per_axis(xp, "size", size, pos)
    if start is not None:
        low = _per_axis(xp, "start", start, pos)
    elif batch is None:
        low = -_highest(xp, -pos, live)
    else:  # by rank, since a trace does not know the number of graphs
        graphs = derived_index(xp, ranks(xp, xp.where(live, graph, -1)), pos.shape[0])
        low = gather_dst(graphs, aggregate(graphs, pos, "min"))
    high = pos if end is None else _per_axis(xp, "end", end, pos)
    has_nan = (live[:, None] & ((low != low) | (high != high))).any()
    if xp.raises_at_once(has_nan) and has_nan:
        raise ValueError("start or end holds NaN; expected coordinates, as of the real points only")
    last = xp.broadcast_to(xp.where(high > low, xp.floor((high - low) / size), 0), pos.shape)
    place: Array = xp.floor(xp.where(live[:, None], (pos - low) / size, 0))
    place = xp.where(place > last, last, xp.where(place < 0, 0, place))
    last = _highest(xp, last, live)
    last = xp.where(last > 0, last, 0)

    cell, cells = graph, _highest(xp, xp.cast(graph[:, None], pos.dtype), live) + 1
    for axis in reversed(range(xp.shape(pos)[1])):
        cell = cell * (xp.cast(last[axis], dtype) + 1) + xp.cast(place[:, axis], dtype)
        cells = cells * (last[axis] + 1)
    most = 9e18 if xp.dtype_name(cell) == "int64" else MAX_SIZE
    is_too_fine = (cells > most) | ~(size > 0).all()
    # A flag, since XLA takes minutes over a capacity of billions.
    room = Room.checked(xp, is_too_fine, 0, "voxels")
    cell = room.guarded(xp, xp.where(live, cell, -1))
    for flag in (lost, has_nan, spoilage(xp, graph)):
        cell = voided(xp, flag, cell)
    return cast(ArrayT, cell)


@fx_leaf
def grid_cluster(
    pos: ArrayT, size: Lengths, start: Lengths | None = None, end: Lengths | None = None
) -> ArrayT:
    """Runs `voxel_grid` on one graph, with the arguments of torch_cluster.

    `pos` is `[points, ...]`, and may hold integers.
    """
    xp, like = namespace(pos=pos)
    pos = converted(xp, "pos", pos, like)
    if (dtype := xp.dtype_name(pos)) in INTEGERS:
        pos = xp.cast(pos, "float64" if dtype == "int64" else "float32")
    pos = pos.reshape(pos.shape[0], math.prod(pos.shape[1:])) if pos.ndim > 2 else pos
    return voxel_grid(pos, size, None, start, end)
