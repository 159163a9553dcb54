"""The primitive that pairs nodes."""

from __future__ import annotations

import math

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.portable import Edges, rows_at

SALT = 0x61C88647  # as in xgnn/kernels/match.cu. It is odd, so no two nodes' salts are equal


class Match(Primitive):
    """For each node, the lesser of its own index and its partner's in the greedy matching.

    That takes the edges in order, heaviest first, and whichever way they point. Among equal
    weights, the order is that of the larger and then the smaller `node * SALT mod 2^31` of the
    ends. No weight is NaN.
    """

    name = "match"

    graph: Graph
    weight: Array | None = None

    def outputs(self) -> list[Output]:
        return [Output((self.graph.num_targets,), "int32")]

    def scratch_bytes(self) -> Size:
        """A link for each node, and a match of a tournament for every two edges."""
        return 4 * self.graph.num_targets + 2 * self.graph.num_edges + scratch.ALIGNMENT

    def portable(self, xp: Namespace) -> Array:
        edges, count = Edges(xp, self.graph, without_loops=True), self.graph.num_targets
        source, target = (xp.where(edges.live, end, -1) for end in (edges.source, edges.target))
        own, other = xp.concatenate([source, target]), xp.concatenate([target, source])
        weight = xp.full(source, source.shape, 0, "int32") if self.weight is None else self.weight
        nodes, salt = xp.arange(own, count), (other * SALT) & 0x7FFFFFFF

        def highest(values: Array, among: Array) -> Array:
            return xp.scatter(values, xp.where(among, own, count), count + 1, "max")[:-1]

        def step(cluster: Array) -> tuple[Array]:
            best = (rows_at(xp, cluster, own) < 0) & (rows_at(xp, cluster, other) < 0)
            for key in (xp.concatenate([weight, weight]), salt):
                best = best & (key == rows_at(xp, highest(key, best), own))
            choice = highest(other + 1, best) - 1
            mutual = rows_at(xp, choice, choice, -1) == nodes
            paired = xp.where(mutual, xp.where(choice < nodes, choice, nodes), -1)
            return (xp.where(cluster < 0, xp.where(choice < 0, nodes, paired), cluster),)

        if self.weight is not None:  # or a NaN would keep the loop from ending
            weight = xp.where(weight != weight, -math.inf, weight)
        start = (xp.full(own, (count,), -1, "int32"),)
        return xp.while_loop(lambda cluster: (cluster < 0).any(), step, start)[0]
