from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.aggr.set_blocks import PoolingByMultiheadAttention, SetAttentionBlock
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_count


class GraphMultisetTransformer(Aggregation):
    """k trained seeds attend to each group's rows and then to each other, and a last seed to them.

    Baek, Kang and Hwang 2021, "Accurate Learning of Graph Representations with Graph Multiset
    Pooling". Called as any `Aggregation` is, with an index that need not be sorted. Every row takes
    part, so the call's `max_num_elements` has no effect.

    Args:
        channels: the width of the rows, and of the result.
        k: the number of seeds.
        num_encoder_blocks: the number of blocks of attention among the seeds.
        heads: the number of heads, which share out the channels.
        layer_norm: whether each block has layer norms.
        dropout: the probability that an attention weight is dropped.
    """

    is_finite_on_padding = True

    channels: int
    k: int
    num_encoder_blocks: int = 1
    heads: int = 1
    layer_norm: bool = False
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_count("k", self.k, 1)
        check_count("num_encoder_blocks", self.num_encoder_blocks)
        self.parts()

    def parts(self) -> dict[str, object]:
        options = self.channels, self.heads, self.layer_norm, self.dropout
        return {
            "pma1": PoolingByMultiheadAttention(*options, self.k),
            "encoders": [SetAttentionBlock(*options)] * self.num_encoder_blocks,
            "pma2": PoolingByMultiheadAttention(*options),
        }

    def out_width(self, width: int) -> int:
        return self.channels

    def forward(
        self,
        m: Parts,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: Size | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array:
        return super().forward(m, single(self, x), index, ptr, dim_size, dim)

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        x = m.pma1(ops.fill_padding(groups, ops.dense_features(x, self.channels), 0), groups)
        for encoder in m.encoders:
            x = encoder(x)
        return m.pma2(x)[:, 0]
