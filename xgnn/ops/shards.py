"""One device's part of a graph, and the exchange of its boundary. See docs/scaling.md."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, Grouping, map_arrays
from xgnn.core.primitives.portable import rows_at
from xgnn.ops.frameworks import converted, namespace

_devices: ContextVar[object] = ContextVar("devices", default=None)


class Shard(NamedTuple):
    """One device's part of a partitioned graph.

    Pass it to a layer in place of `edge_index`, with the features of the device's own nodes as `x`.
    The *boundary* is the nodes of other devices that send to this device's nodes.

    Attributes:
        graph: The edges into the device's own nodes. It numbers the own nodes first, and then the
            boundary nodes from each device.
        sent: The own nodes that each device needs, `[devices, boundary]`, padded with -1.
        nodes: The index of each own node in the whole graph, padded with -1.
    """

    graph: Graph
    sent: Array
    nodes: Array

    def check_rows(self, x: Array | None) -> None:
        """Raises unless this is one device's shard, and `x` has a row for each of its own nodes."""
        if self.sent.ndim != 2:
            raise ValueError("this holds the shards of several devices; take shard.local()")
        if x is None:
            return
        xp, _ = namespace(x=x)
        if xp.differ(xp.shape(x)[0], self.nodes.shape[0]):
            found = f"x has {xp.shape(x)[0]} rows, but the shard has {self.nodes.shape[0]} nodes"
            raise ValueError(f"{found}; use partition.split(x)")

    def exchange(self, x: Array) -> Array:
        """Appends the boundary's rows to `x`, which has a row for each own node.

        The rows come from the other devices, so every device must call it.
        """
        xp, like = namespace(x=x)
        self.check_rows(x)
        sent = rows_at(xp, converted(xp, "x", x, like), xp.asarray(self.sent, like).reshape(-1))
        return xp.concatenate([x, xp.all_to_all(sent, self.sent.shape[0], _devices.get())])

    def own(self, x: Array) -> Array:
        """Undoes `exchange`: keeps only the rows of the device's own nodes."""
        return x[: self.nodes.shape[0]]

    def total(self, x: Array) -> Array:
        """Sums `x` over all devices. Every device must call it."""
        return namespace(x=x)[0].all_sum(x, self.sent.shape[0], _devices.get())

    def from_all(self, x: Array) -> Array:
        """Joins the `x` of all devices along the first axis. Every device must call it."""
        xp, count = namespace(x=x)[0], self.sent.shape[0]
        return xp.all_to_all(xp.concatenate([x] * count), count, _devices.get())

    def local(self) -> "Shard":
        """Inside `shard_map`, returns the device's own shard, without the axis of the devices."""
        return Shard(map_arrays(lambda x: x[0], self.graph), self.sent[0], self.nodes[0])


@contextlib.contextmanager
def over(devices: object) -> Iterator[None]:
    """A context that names the devices which hold the parts of a graph.

    `devices` is a torch process group, or the name of an axis of a JAX mesh. Outside the context,
    shards use torch's default group, or the axis `"parts"`.
    """
    token = _devices.set(devices)
    try:
        yield
    finally:
        _devices.reset(token)


def into_own(shard: Shard) -> Graph:
    """The shard's edges as a bipartite graph, whose targets are only the device's own nodes."""
    index, rowptr, col, perm = shard.graph.by_target
    by_target = Grouping(index, rowptr[: shard.nodes.shape[0] + 1], col, perm)
    return Graph(shard.graph.by_source, by_target)
