"""Stand-ins for node ids that are far larger than their number.

A `Graph` has an offset for every node up to the largest id, so three edges with an id of 10^8 would
take gigabytes. The utilities that return only edges work on the ids' ranks instead.
"""

from typing import Any, NamedTuple

from xgnn.core.arrays import Array, Sizes
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Narrow
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.narrow import SUBJECTS
from xgnn.core.primitives.portable import rows_at, run_starts
from xgnn.ops.build import derived_index
from xgnn.ops.checks import as_rows
from xgnn.ops.pairs import shared_index

# Sorting an id costs about as much as the offsets of this many nodes.
_NODES_PER_ID = 16
_FEW_NODES = 1 << 16


class Labelled(NamedTuple):
    """Edges and nodes under labels that are in the order of their ids."""

    edge_index: Any  # in the form in which it was given
    nodes: Array
    num_nodes: Any
    ids: Array | None = None  # of each label; None if the labels are the ids themselves

    def restored(self, xp: Namespace, labels: Array) -> Array:
        if self.ids is None:
            return labels
        ids = rows_at(xp, self.ids, labels.reshape(-1), -1)
        return xp.cast(ids.reshape(labels.shape), labels.dtype)


def ranks(xp: Namespace, ids: Array) -> Array:
    """Each id's place among the distinct ones, which is less than their number. Negatives stay."""
    order = xp.stable_argsort(ids)
    ordered = xp.take(ids, order)
    rank = xp.cumsum(xp.cast(run_starts(xp, ordered) & (ordered >= 0), "int32")) - 1
    return xp.where(ids < 0, ids, xp.scatter(rank, order, ids.shape[0], "sum"))


def labelled(
    xp: Namespace, edge_index: Array, num_nodes: Sizes | None, nodes: Array | None = None
) -> Labelled:
    """`num_nodes` is as in `Graph.from_edge_index`. A trace whose sizes are free keeps the ids."""
    listed = edge_index[0, :0] if nodes is None else nodes
    if num_nodes is None:
        everything = (
            edge_index if nodes is None else xp.concatenate([edge_index.reshape(-1), nodes])
        )
        num_nodes = xp.extent(everything, "num_nodes")
    bounds: list[Any] = [*num_nodes] if isinstance(num_nodes, (tuple, list)) else [num_nodes] * 2
    edges = edge_index.shape[1]
    count = 2 * edges + listed.shape[0]
    is_known = xp.can_read(edge_index) or xp.has_fixed_shapes(edge_index)  # not in torch's traces
    if is_known:  # a size may be NumPy's integer, or an array such as `edge_index.max() + 1`
        bounds = [
            as_rows(xp, "num_nodes", edge_index, size).shape[0] if hasattr(size, "dtype") else size
            for size in bounds
        ]
    is_known = is_known and [type(size) for size in (*bounds, count)] == [int] * 3
    if not is_known or max(bounds) <= _NODES_PER_ID * count + _FEW_NODES:
        return Labelled(edge_index, listed, num_nodes)

    check_size("nodes", max(bounds))
    ends = xp.where((edge_index[0] == -1) | (edge_index[1] == -1), -1, edge_index)
    parts = zip((ends[0], ends[1], listed), (*bounds, bounds[1]), SUBJECTS[1:], strict=True)
    ids = xp.concatenate(
        [xp.run(Narrow(x, bound, SUBJECTS.index(name))) for x, bound, name in parts]
    )
    labels = xp.cast(ranks(xp, ids), edge_index.dtype)
    edge_index, nodes = labels[: 2 * edges].reshape(2, edges), labels[2 * edges :]
    return Labelled(edge_index, nodes, count, shared_index(derived_index(xp, labels, count), ids))
