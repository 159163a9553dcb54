"""The Graph U-Net."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, widen
from xgnn.core.options import check_counts, repeated
from xgnn.core.primitives.portable import rows_at
from xgnn.layers.activations import activation
from xgnn.layers.conv.linear import GCNConv
from xgnn.layers.inputs import edge_weights, single
from xgnn.layers.select import Selected, TopKPooling, most_kept
from xgnn.ops.build import from_ends
from xgnn.ops.capacity import Room
from xgnn.ops.product import by_rows, product
from xgnn.spec import Layer


def _squared(
    xp: Namespace, graph: Graph, weight: Array, numbers: Array, count: Size, capacity: Size
) -> tuple[Graph, Array, Room]:
    """(A + I)^2 among the `count` nodes that have numbers, without A's diagonal or its own.

    Only those rows of the left factor and those columns of the right one are multiplied.
    """
    nodes, size = xp.arange(weight, graph.num_targets), graph.num_targets
    source, target = graph.by_source.index, graph.by_target.index
    source = xp.concatenate([xp.where(source == target, -1, source), nodes])
    target = xp.concatenate([target, nodes])
    values = widen(xp, xp.concatenate([weight, xp.full(weight, nodes.shape, 1, weight.dtype)]))
    left = by_rows(xp, rows_at(xp, numbers, source, -1), target, values, count, size, derived=True)
    right = by_rows(xp, source, rows_at(xp, numbers, target, -1), values, size, count, derived=True)
    index, values, room = product(xp, left, right, "int32", capacity)
    source = xp.where(index[0] == index[1], -1, index[0])
    squared = from_ends(xp, source, index[1], count, count, graph, derived=True)
    return squared, xp.cast(values, weight.dtype), room


class GraphUNet(Layer):
    """GCN layers on the way down through `TopKPooling`, and up again with skip connections.

    Gao and Ji 2019, "Graph U-Nets". Each pool's edges are those of (A + I)^2.

    Called with x [nodes, in_channels], the edges, and optionally batch and edge_weight. Returns
    [nodes, out_channels]. Under `jax.jit` it needs a capacity, and batch_size with a batch. With
    return_needed, a second result has the capacity that each level needed, [depth].

    Args:
        in_channels: the width of the input.
        hidden_channels: the width at every level.
        out_channels: the width of the output.
        depth: the number of pools.
        pool_ratios: the `ratio` of each pool. The last one repeats.
        sum_res: whether a skip connection is added; otherwise it is concatenated.
        act: a name, a module or a function.
        capacity: the most edges after each pool, with one self-loop for each node. The last one
            repeats. If it is given, no shape depends on values, in any framework.
    """

    takes_batch = True

    in_channels: int
    hidden_channels: int
    out_channels: int
    depth: int
    pool_ratios: float | Sequence[float] = 0.5
    sum_res: bool = True
    act: Any = "relu"
    _: KW_ONLY
    capacity: int | Sequence[int] | None = None

    def __post_init__(self) -> None:
        check_counts(self, "hidden_channels", "out_channels", "depth")
        repeated("capacity", self.capacity, self.depth)
        self.parts()

    def parts(self) -> dict[str, Any]:
        width, ratios = self.hidden_channels, repeated("pool_ratios", self.pool_ratios, self.depth)
        down, up = [self.in_channels, *[width] * self.depth], [width] * (self.depth - 1)
        joined = width if self.sum_res else 2 * width
        return {
            "act": activation(self.act),
            "down_convs": [GCNConv(channels, width, improved=True) for channels in down],
            "pools": [TopKPooling(width, ratio) for ratio in ratios],
            "up_convs": [GCNConv(joined, out, improved=True) for out in (*up, self.out_channels)],
        }

    def forward(
        self,
        m: Any,
        x: Array,
        edge_index: Any,
        batch: Array = None,
        edge_weight: Array = None,
        *,
        batch_size: Size = None,
        return_needed: bool = False,
    ) -> Any:
        xp, _ = namespace(x=single(self, x))
        graph, weight = ops.as_graph(edge_index, x, edge_weight)
        if weight is None:
            weight = xp.full(graph.by_target.index, (graph.num_edges,), 1, xp.default_float())
        weight, batch_size = edge_weights(weight), 1 if batch is None else batch_size
        x = m.act(m.down_convs[0](x, graph, weight))

        levels, rooms, needed = [], [], []
        for level, capacity in enumerate(repeated("capacity", self.capacity, self.depth)):
            pool, most = m.pools[level], None
            if capacity is not None:
                if batch_size is None:
                    raise ValueError("with a capacity, a batch needs batch_size")
                most = most_kept(x.shape[0], batch_size, pool.ratio)
            chosen: Selected = pool.select(x, batch, batch_size, most)
            numbers, batch = chosen.numbers(xp, x.shape[0]), chosen.batch
            levels.append((x, graph, weight, numbers))
            x = chosen.features(xp, x)
            graph, weight, room = _squared(xp, graph, weight, numbers, x.shape[0], capacity)
            x = m.act(m.down_convs[level + 1](x, graph, weight))
            rooms.append(room)
            if return_needed:
                exact = xp.cast((graph.by_target.index * 0 + 1).sum(), "int32")
                needed.append(exact if capacity is None else room.needed)

        for step, (skip, graph, weight, numbers) in enumerate(levels[::-1]):
            x = rows_at(xp, x, numbers)
            x = m.up_convs[step](skip + x if self.sum_res else ops.concat([skip, x]), graph, weight)
            x = m.act(x) if step < self.depth - 1 else x
        for room in rooms:
            x = room.guarded(xp, x)
        return (x, xp.stack(needed, 0)) if return_needed else x
