"""Edge features from the nodes' positions."""

import copy
from dataclasses import dataclass
from typing import Any, TypeVar

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, widen
from xgnn.data.transforms.parts import is_periodic, largest_in_own_graph, side_by_side
from xgnn.ops.build import as_graph
from xgnn.ops.checks import check_floats
from xgnn.ops.frameworks import converted, namespace
from xgnn.ops.messages import gather
from xgnn.ops.periodic import as_cells
from xgnn.ops.reductions import reduce_edges, safe_sqrt

Record = TypeVar("Record")


def _cell_offsets(xp: Namespace, graph: Graph, data: Any, pos: Array) -> Array:
    """`shifts @ cell` for each edge, as `ops.edge_vectors` adds it. Padded edges get zeros."""
    shifts, batch = converted(xp, "shifts", data.shifts, pos), getattr(data, "batch", None)
    if "int" not in xp.dtype_name(shifts):
        raise TypeError(
            f"shifts has dtype {xp.dtype_name(shifts)}; expected integers, which count the cell's "
            "vectors, as ops.neighbor_list gives them"
        )
    cells = as_cells(xp, data.cell, pos, batch is not None)
    if cells.ndim == 3:
        cells = gather(xp, graph, cells[converted(xp, "batch", batch, pos)], "dst")
    offsets: Array = (xp.cast(shifts, pos.dtype)[:, :, None] * cells).sum(1)
    return xp.where(graph.by_target.index[:, None] == -1, 0, offsets)


@dataclass(frozen=True)
class _EdgeFeatures:
    norm: bool = True
    max_value: float | None = None
    cat: bool = True
    interval: tuple[float, float] = (0.0, 1.0)

    def _measure(self, xp: Namespace, offsets: Array) -> Array:
        raise NotImplementedError

    def _share(self, relative: Array) -> Array:
        """The place in the interval, from 0 to 1, of a feature divided by the largest."""
        raise NotImplementedError

    def _largest(self, xp: Namespace, features: Array, graph: Graph, data: object) -> Array | float:
        """Each edge's scale: the largest feature in its own graph of the batch."""
        if self.max_value is not None:
            return self.max_value
        values, batch = abs(xp.stop_gradient(features)), getattr(data, "batch", None)
        if batch is None:
            values = values.reshape(-1)
            largest = xp.amax(xp.concatenate([values, xp.full(values, (1,), 0, values.dtype)]), 0)
        else:
            of_nodes = xp.amax(reduce_edges(xp, graph, values, "max"), 1)[:, None]
            of_nodes = largest_in_own_graph(xp, of_nodes, batch, getattr(data, "num_graphs", None))
            largest = gather(xp, graph, of_nodes, "dst")
        return xp.where(largest == 0, 1, largest)

    def __call__(self, data: Record) -> Record:
        pos, edges, old = (getattr(data, name, None) for name in ("pos", "edge_index", "edge_attr"))
        if pos is None or edges is None:
            raise ValueError(f"{type(self).__name__} needs data with both pos and edge_index")
        xp, like = namespace(pos=pos, edge_index=edges, edge_attr=old, numpy_is_enough=True)
        pos = converted(xp, "pos", pos, like)
        check_floats(xp, "pos", pos, type(self).__name__)
        graph, wide = as_graph(edges, pos)[0], widen(xp, pos if pos.ndim > 1 else pos[:, None])
        offsets = gather(xp, graph, wide, "src") - gather(xp, graph, wide, "dst")
        if is_periodic(data):
            offsets = offsets + _cell_offsets(xp, graph, data, wide)
        features = self._measure(xp, offsets)
        if self.norm:
            low, high = self.interval
            share = self._share(features / self._largest(xp, features, graph, data))
            features = xp.where(graph.by_target.index[:, None] == -1, 0, low + (high - low) * share)
        features = xp.cast(features, pos.dtype)
        if old is not None and self.cat:
            # `wide` is at least float32. Half precision would round integers from a few hundred on.
            features = side_by_side(xp, converted(xp, "edge_attr", old, like), features, wide.dtype)
        data = copy.copy(data)
        data.edge_attr = features  # type: ignore[attr-defined]
        return data


class Cartesian(_EdgeFeatures):
    """Stores each edge's vector, `pos[source] - pos[target]`, in `edge_attr`.

    The graph needs `pos` and `edge_index`, and the vectors have shape `[edges, axes]`. If the graph
    has `shifts` and a `cell`, the vectors cross the cell's walls, as in
    [`ops.edge_vectors`][xgnn.ops.edge_vectors]. Padded edges get zeros.

    Args:
        norm: Whether to map the range from `-max_value` to `max_value` onto `interval`.
        max_value: The coordinate that maps to the end of `interval`. By default it is the largest
            magnitude over the edges of each graph.
        cat: Whether to append the vectors to an existing `edge_attr`. If False, they replace it.
        interval: The range of the result, if `norm` is true.
    """

    def _measure(self, xp: Namespace, offsets: Array) -> Array:
        return offsets

    def _share(self, relative: Array) -> Array:
        return (relative + 1) / 2


class Distance(_EdgeFeatures):
    """Stores each edge's length in `edge_attr`.

    The graph needs `pos` and `edge_index`, and the lengths have shape `[edges, 1]`. If the graph
    has `shifts` and a `cell`, the edges cross the cell's walls, as in
    [`ops.edge_vectors`][xgnn.ops.edge_vectors]. Padded edges get zeros.

    Args:
        norm: Whether to map the range from 0 to `max_value` onto `interval`.
        max_value: The length that maps to the end of `interval`. By default it is that of the
            longest edge of each graph.
        cat: Whether to append the lengths to an existing `edge_attr`. If False, they replace it.
        interval: The range of the result, if `norm` is true.
    """

    def _measure(self, xp: Namespace, offsets: Array) -> Array:
        return safe_sqrt(xp, (offsets * offsets).sum(1))[:, None]

    def _share(self, relative: Array) -> Array:
        return relative
