"""Gives each node to a device, and finds the rows that the devices must exchange."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, Grouping
from xgnn.core.options import check_choice, check_count
from xgnn.ops.frameworks import to_numpy
from xgnn.ops.metis import by_metis
from xgnn.ops.shards import Shard

Index: TypeAlias = NDArray[np.int64]


def _table(groups: Index, count: int) -> tuple[Index, Index]:
    """Each group's members as a row, padded with -1; and each member's place in its row."""
    sizes, order = np.bincount(groups, minlength=count), np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    table = np.full((count, max(sizes.max(), 1)), -1)
    table[groups, places] = np.arange(len(groups))
    return table, places


def _rows(values: np.ndarray, index: Index, fill: int = 0) -> np.ndarray:
    rows = np.full((*index.shape, *values.shape[1:]), fill, values.dtype)
    rows[index >= 0] = values[index[index >= 0]]
    return rows


class Partition:
    """Gives each node, together with the edges into it, to one of several devices.

    All parts are padded to the same shapes. The same arguments give the same partition in every
    process.

    ```python
    import xgnn
    from xgnn.distributed import Partition

    data = xgnn.data.karate_club()
    partition = Partition(data.edge_index, data.num_nodes, parts=2)
    x, shard = partition.split(data.x, 0), partition.shard(0)  # device 0 calls model(x, shard)
    assert (partition.join(partition.split(data.x)) == data.x).all()
    ```

    Args:
        edge_index: The edges of the whole graph, of shape `[2, edges]`.
        num_nodes: The number of nodes in the whole graph.
        parts: The number of devices.
        method: How to assign the nodes. `"contiguous"` gives each device an equal run of indices.
            `"metis"` cuts few edges (Karypis and Kumar 1998), and needs `xgnn[metis]`. An array
            gives each node's part.

    Attributes:
        owners: The part of each node, of shape `[nodes]`.
        boundary: The number of rows that all devices together receive in one exchange, not counting
            padding.
    """

    def __init__(
        self,
        edge_index: Array | Graph,
        num_nodes: int,
        parts: int,
        method: str | Array | Sequence[int] = "contiguous",
    ) -> None:
        check_count("parts", parts, 1)
        index = to_numpy(Graph.from_edge_index(to_numpy(edge_index), num_nodes)).astype(np.int64)
        if isinstance(method, str):
            check_choice("method", method, ("contiguous", "metis"))
            even = np.arange(num_nodes) * parts // max(num_nodes, 1)
            method = by_metis(index, num_nodes, parts) if method == "metis" else even
        self.parts, self.owners = parts, (owners := np.asarray(to_numpy(method)))
        if (
            owners.shape != (num_nodes,)
            or owners.dtype.kind not in "iu"
            or ((owners < 0) | (owners >= parts)).any()
        ):
            raise ValueError(f"method must give each of {num_nodes} nodes a part in [0, {parts})")
        owners = owners.astype(np.int64)
        self._nodes, self._places = _table(owners, parts)
        live, self._num_edges = np.flatnonzero(index[0] >= 0), index.shape[1]
        source, target = index[:, live]
        by_part = _table(owners[target], parts)[0]
        self._edges = _rows(live, by_part, -1)

        # A node is sent once to each other device that one of its edges reaches.
        crosses = owners[source] != owners[target]
        keys, which = np.unique(
            source[crosses] * parts + owners[target[crosses]], return_inverse=True
        )
        nodes, receivers = np.divmod(keys, parts)
        table, slots = _table(owners[nodes] * parts + receivers, parts * parts)
        self._sent = _rows(self._places[nodes], table, -1).reshape(parts, parts, -1)
        self.boundary, own, width = len(keys), self._nodes.shape[1], table.shape[1]
        local = self._places[source]
        local[crosses] = (own + owners[nodes] * width + slots)[which]
        self._index = np.stack(
            [_rows(end, by_part, -1) for end in (local, self._places[target])], 1
        )
        self._size = own + parts * width

    def shard(self, part: int | None = None) -> Shard:
        """Returns the `Shard` that a layer takes in place of the edges, as NumPy arrays.

        Args:
            part: The part. By default the shards of all parts are stacked along a new first axis,
                for `jax.shard_map`.
        """
        if part is not None:
            self._check(part)
            graph = Graph.from_edge_index(self._index[part], self._size)
            return Shard(
                graph, self._sent[part].astype(np.int32), self._nodes[part].astype(np.int32)
            )
        graphs, sent, nodes = zip(*map(self.shard, range(self.parts)), strict=True)
        sides = (
            Grouping(*map(np.stack, zip(*side, strict=True))) for side in zip(*graphs, strict=True)
        )
        return Shard(Graph(*sides), np.stack(sent), np.stack(nodes))

    def _check(self, part: int) -> None:
        if not 0 <= part < self.parts:
            raise IndexError(f"part is {part}, which is outside [0, {self.parts})")

    def _split(self, values: Array, index: Index, count: int, part: int | None) -> np.ndarray:
        self._check(part or 0)
        if getattr(values, "requires_grad", False):
            raise ValueError(
                "values has requires_grad, and the parts are NumPy arrays, which would lose the "
                "gradient; detach it, or pick the rows yourself, as in values[shard.nodes]"
            )
        if len(rows := np.asarray(to_numpy(values))) != count:
            raise ValueError(f"values has {len(rows)} rows; expected {count}")
        return _rows(rows, index if part is None else index[part])

    def split(self, values: Array, part: int | None = None) -> np.ndarray:
        """Returns the rows of one part's nodes as a NumPy array, padded with zeros.

        Args:
            values: An array with a row for each node of the whole graph.
            part: The part. By default all parts are returned, with shape `[parts, nodes, ...]`.
        """
        return self._split(values, self._nodes, len(self.owners), part)

    def split_edges(self, values: Array, part: int | None = None) -> np.ndarray:
        """Returns the rows of one part's edges as a NumPy array, padded with zeros.

        Args:
            values: An array with a row for each edge of the whole graph.
            part: The part. By default all parts are returned, with shape `[parts, edges, ...]`.
        """
        return self._split(values, self._edges, self._num_edges, part)

    def join(self, values: Array | Sequence[Array]) -> np.ndarray:
        """Undoes `split`: returns a NumPy array with a row for each node, in the graph's order.

        Args:
            values: An array of shape `[parts, nodes, ...]`, or a list with each part's array.
        """
        parts = (
            list(map(to_numpy, values)) if isinstance(values, list | tuple) else to_numpy(values)
        )
        rows = np.asarray(parts)
        if rows.shape[:2] != self._nodes.shape:
            raise ValueError(
                f"values has shape {list(rows.shape)}; expected one that starts with "
                f"{list(self._nodes.shape)}, for the parts and their nodes"
            )
        return np.asarray(rows[self.owners, self._places])
