"""Checks the weights and the features of a call's edges."""

from typing import TypeAlias

from xgnn import ops
from xgnn.core.arrays import Array, DType
from xgnn.core.graph import Graph
from xgnn.ops.build import derived_index
from xgnn.ops.checks import check_one_each, check_rows, prepared
from xgnn.ops.padding import may_be_padded
from xgnn.ops.reductions import with_padding

# A number, a number for each feature, or a reduction of the features of the node's other edges.
Fill: TypeAlias = float | tuple[float, ...] | str
_LARGE = 1 << 19  # values, whose copy costs more than a wait to see whether any edge is padded


def one_each(weight: Array | None) -> Array | None:
    if weight is not None and weight.ndim == 2 and ops.static_shape(weight)[1] == 1:
        return weight[:, 0]
    check_one_each("edge_weight", weight)
    return weight


def features_of(graph: Graph, attr: Array, width: int, dtype: DType) -> Array:
    """[edges, width], in this dtype."""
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
    return rows


def zero_padded(graph: Graph, rows: Array) -> Array:
    xp, graph, *_ = prepared(graph, edge_attr=rows)
    is_whole = xp.known_size(rows) >= _LARGE and not may_be_padded(xp, graph.by_target.index)
    return rows if is_whole else with_padding(xp, graph, rows, 0)


def with_loop_rows(graph: Graph, rows: Array, fill: Fill) -> Array:
    """The features, followed by a row for each target's loop."""
    xp, graph, *_ = prepared(graph, edge_attr=rows)
    width, dtype = ops.width(rows), rows.dtype
    source, target, count = graph.by_source.index, graph.by_target.index, graph.num_targets
    if isinstance(fill, str):
        others = derived_index(xp, xp.where(source == target, -1, target), count)
        loops = ops.aggregate(others, rows, fill)
    elif isinstance(fill, tuple):
        loops = xp.concatenate([xp.full(source, (count, 1), value, dtype) for value in fill], 1)
    else:
        loops = xp.full(source, (count, width), fill, dtype)
    return xp.concatenate([rows, loops])
