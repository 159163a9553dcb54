"""Fills the padded rows of an argument of `message` that seems to belong to the edges.

An array with one row for each edge may also be a table, or node features, of the same length.
"""

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS, Namespace, lift
from xgnn.ops.checks import count_of
from xgnn.ops.frameworks import is_dense
from xgnn.ops.padding import with_stand_ins

# PyG's names, which always have a row for each edge. A sparse matrix's values stand in for them.
EDGE_VALUES = ("edge_weight", "edge_attr", "edge_type")


def edge_axis(xp: Namespace, graph: Graph, x: object, node_dim: int) -> int | None:
    """The axis `node_dim`, or else the first, if `x` is an array with one that is long enough."""
    if not is_dense(x) or not (shape := xp.shape(x)):
        return None
    own = node_dim % len(shape) if -len(shape) <= node_dim < len(shape) else 0
    for axis in (own, 0):
        if not xp.differ(shape[axis], count_of(xp, graph, "edges")):
            return axis
    return None


def may_be_table(xp: Namespace, graph: Graph, name: str, x: Array, axis: int) -> bool:
    """Whether its length is also a number of nodes, or that of another of its axes."""
    shape, nodes = xp.shape(x), [count_of(xp, graph, side) for side in ("sources", "targets")]
    others = *nodes, *shape[:axis], *shape[axis + 1 :]
    return name not in EDGE_VALUES and any([xp.coincide(shape[axis], n) for n in others])  # noqa: C419


def filled(xp: Namespace, graph: Graph, name: str, x: Array, axis: int) -> Array:
    """`x` with a copy of a real row in its padded rows.

    Unless `name` is one of `EDGE_VALUES`, only values that could spoil a gradient are replaced.
    """
    is_known, dtype = name in EDGE_VALUES, xp.dtype_name(x)
    if "complex" in dtype or not (is_known or dtype in FLOATS):
        return x
    rows = xp.moveaxis(x, axis, 0) if axis else x
    out = with_stand_ins(rows, graph)
    if not is_known:
        is_bad = ~xp.isfinite(rows)
        if not may_be_table(xp, graph, name, x, axis):
            is_zero = rows == 0
            for _ in range(rows.ndim - 1):
                is_zero = is_zero.all(-1)
            is_bad = is_bad | lift(is_zero, rows.ndim)
        out = xp.where(is_bad, out, rows)
    return xp.moveaxis(out, 0, axis) if axis else out
