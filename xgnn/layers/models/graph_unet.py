from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, cast

from xgnn import ops
from xgnn.layers.conv import GCNConv
from xgnn.layers.dense import activation
from xgnn.layers.pool import TopKPooling
from xgnn.spec import Adj, Array, Layer, Parts, Size, called, single, spec_of
from xgnn.spec.options import Act, check_counts, repeated


class GraphUNet(Layer):
    """A U-Net on graphs, which pools a graph several times and then restores it.

    Gao and Ji 2019, "Graph U-Nets".

    On the way down, each level is a `TopKPooling` and a `GCNConv`. Each pool keeps the edges of
    $(A + I)^2$ between its nodes, so that they stay connected. On the way up, each level puts the
    nodes back in their places, joins them with the features from the way down, and runs a
    `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `batch` and
    `edge_weight`. It returns `[nodes, out_channels]`. Under `jax.jit` it needs the option
    `capacity`, and `batch_size` with `batch`. With `return_needed=True`, a second result of shape
    `[depth]` has the capacity that each level needed.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width at every level.
        out_channels: The width of the output.
        depth: The number of pools.
        pool_ratios: The `ratio` of the pools: one number, or a list whose last entry repeats.
        sum_res: Whether to add the skip connections. Otherwise they are concatenated.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        capacity: The most edges after each pool, counting one self-loop for each node: one number,
            or a list whose last entry repeats. If it is given, no shape depends on values, in any
            framework.
    """

    takes_batch = True
    missing_steps = ("augment_adj",)

    in_channels: int
    hidden_channels: int
    out_channels: int
    depth: int
    pool_ratios: float | Sequence[float] = 0.5
    sum_res: bool = True
    act: Act = "relu"
    _: KW_ONLY
    capacity: int | Sequence[int] | None = None

    def __post_init__(self) -> None:
        check_counts(self, "hidden_channels", "out_channels", "depth")
        repeated("capacity", self.capacity, self.depth)
        self.parts()

    def parts(self) -> dict[str, object]:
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
        m: Parts,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        edge_weight: Array | None = None,
        *,
        batch_size: Size | None = None,
        return_needed: bool = False,
    ) -> Any:
        graph, weight = ops.as_graph(edge_index, single(self, x), edge_weight)
        if weight is None:
            weight = ops.ones_like(ops.targets(graph), ops.default_float(x))
        batch_size = 1 if batch is None else batch_size
        x = m.act(called(m.down_convs[0], x, graph, weight))
        weight = weight.reshape(-1)

        levels, needed = [], []
        for level, capacity in enumerate(repeated("capacity", self.capacity, self.depth)):
            pool, most = m.pools[level], None
            if spec_of(pool) is None:
                raise TypeError(
                    f"pools[{level}] must be one of xgnn's TopKPoolings, which give a Selection"
                )
            if capacity is not None:
                if batch_size is None:
                    raise ValueError("with a capacity, a batch needs batch_size")
                most = ops.most_selected(x.shape[0], batch_size, cast(float, pool.ratio))
            kept = cast(ops.Selection, pool.select(x, batch, batch_size, most))
            finer = x, graph, weight
            graph, weight, count, kept = kept.two_hop(graph, weight, capacity)
            x, batch = (
                m.act(called(m.down_convs[level + 1], kept.features(x), graph, weight)),
                kept.batch,
            )
            levels.append((*finer, kept))
            needed.append(count)

        for step, (skip, graph, weight, kept) in enumerate(levels[::-1]):
            x = kept.restored(x)
            x = called(
                m.up_convs[step], skip + x if self.sum_res else ops.concat([skip, x]), graph, weight
            )
            x = m.act(x) if step < self.depth - 1 else x
        for *_, kept in levels:
            x = kept.guarded(x)
        return (x, ops.stack(needed)) if return_needed else x
