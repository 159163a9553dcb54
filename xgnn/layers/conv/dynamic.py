"""The convolution that finds its own edges."""

from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.options import check_counts
from xgnn.layers.conv.networks import edge_messages
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.inputs import dense_pair
from xgnn.ops.build import as_pair, from_ends
from xgnn.ops.points import nearest_pairs


class DynamicEdgeConv(Aggregating):
    """`EdgeConv` over each node's k nearest in the space of the features, itself among them.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] and optionally batch, or a pair of each for sources and targets.
    Under `jax.jit` it needs batch_size only if a norm in `nn` takes statistics for each graph.
    `num_workers` changes nothing.
    """

    takes_batch = True

    nn: Any
    k: int
    aggr: Any = "max"
    num_workers: int = 1

    def parts(self) -> dict[str, Any]:
        check_counts(self, "k")
        return {"nn": self.nn}

    def forward(self, m: Any, x: Any, batch: Any = None, *, batch_size: Size = None) -> Array:
        source, target = dense_pair(x, needs_target=True)
        xp, (batch_source, batch_target) = namespace(x=source)[0], as_pair(batch)
        others = isinstance(x, (tuple, list)) or batch_source is not batch_target
        query, neighbor = nearest_pairs(
            source,
            target if others else None,
            self.k,
            batch_source,
            batch_target if others else None,
        )
        graph = from_ends(xp, neighbor, query, source.shape[0], target.shape[0], derived=True)
        out = self.aggregate(
            m, graph, edge_messages(m.nn, graph, source, target, batch_target, batch_size)
        )
        # A node that is not finite has no neighbours, which must not hide it.
        return out + xp.cast(xp.stop_gradient(target * 0).sum(1), out.dtype)[:, None]
