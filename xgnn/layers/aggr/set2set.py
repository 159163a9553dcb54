from collections.abc import Callable
from typing import cast

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.dense import LSTMCell
from xgnn.spec import Array, Graph, Parts, single
from xgnn.spec.options import check_counts


class Set2Set(Aggregation):
    """Repeats q = LSTM([q, r]) and r = sum_i softmax_i(<x_i, q>) x_i, and returns [q, r].

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets". Called as any
    `Aggregation` is. It maps x [rows, in_channels] to [groups, 2 * in_channels].
    """

    in_channels: int
    processing_steps: int

    is_finite_on_padding = True

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "processing_steps")

    def parts(self) -> dict[str, object]:
        return {"lstm": LSTMCell(2 * self.in_channels, self.in_channels)}

    def out_width(self, width: int) -> int:
        return 2 * self.in_channels

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        x = ops.fill_padding(groups, ops.dense_features(single(self, x), self.in_channels), 0)
        lstm = cast(Callable[..., tuple[Array, Array]], m.lstm)
        query = memory = read = ops.zeros_like(x, shape=(groups.num_targets, self.in_channels))
        for _ in range(self.processing_steps):
            query, memory = lstm(ops.concat([query, read]), (query, memory))
            weights = ops.edge_softmax(groups, (x * ops.gather_dst(groups, query)).sum(-1))
            read = ops.aggregate(groups, weights[:, None] * x)
        return ops.concat([query, read])
