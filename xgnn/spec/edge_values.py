"""Checks the weights and the features of a call's edges."""

from typing import TypeAlias

from xgnn import ops
from xgnn.core.arrays import Array, DType
from xgnn.core.graph import Graph
from xgnn.core.primitives.contract import fill_padding
from xgnn.ops.build import derived_index
from xgnn.ops.checks import check_rows, prepared

# A number, a number for each feature, or a reduction of the features of the node's other edges.
Fill: TypeAlias = float | tuple[float, ...] | str


def one_each(weight: Array | None) -> Array | None:
    if weight is not None and weight.ndim == 2 and ops.static_shape(weight)[1] == 1:
        return weight[:, 0]
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"edge_weight has shape {list(weight.shape)}; expected one for each edge")
    return weight


def features_of(graph: Graph, attr: Array, width: int, dtype: DType, fill: Fill | None) -> Array:
    """[edges, width] with zeros for padding; and with a `fill`, a row for each target's loop."""
    xp, graph, attr = prepared(graph, edge_attr=attr)
    check_rows(xp, "edge_attr", attr, graph, "edges")
    found = (*xp.shape(attr), 1)[1]
    width = found if width == -1 else width
    if attr.ndim > 2 or xp.differ(found, width):
        raise ValueError(
            f"edge_attr has shape {list(xp.shape(attr))}, but the layer takes {width} edge features"
        )
    dtype = attr.dtype if dtype is None else dtype
    rows: Array = xp.cast(attr[:, None] if attr.ndim == 1 else attr, dtype)
    rows = fill_padding(xp, graph, rows, 0)  # they reach the gradient of a linear map
    if fill is None:
        return rows
    source, target, count = graph.by_source.index, graph.by_target.index, graph.num_targets
    if isinstance(fill, str):
        others = derived_index(xp, xp.where(source == target, -1, target), count)
        loops = ops.aggregate(others, rows, fill)
    elif isinstance(fill, tuple):
        loops = xp.concatenate([xp.full(source, (count, 1), value, dtype) for value in fill], 1)
    else:
        loops = xp.full(source, (count, width), fill, dtype)
    return xp.concatenate([rows, loops])
