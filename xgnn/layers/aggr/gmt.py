from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.aggr.set_blocks import PoolingByMultiheadAttention, SetAttentionBlock
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_count


class GraphMultisetTransformer(Aggregation):
    r"""Pools each group by attention, first to $k$ learnt seeds and then to one.

    Baek, Kang and Hwang 2021, "Accurate Learning of Graph Representations with Graph Multiset
    Pooling".

    $$
    y = \operatorname{PMA}_1\left(\operatorname{SAB}\left(\operatorname{PMA}_k(X)\right)\right)
    $$

    In $\operatorname{PMA}_k$, $k$ learnt seeds attend to the rows of their input. In
    $\operatorname{SAB}$, the rows attend to each other.

    Call it with `x` of shape `[rows, channels]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, channels]`. Every row takes part, so the call's
    `max_num_elements` has no effect.

    Args:
        channels: The width of the rows and of the result.
        k: The number of seeds.
        num_encoder_blocks: The number of blocks of attention among the seeds.
        heads: The number of attention heads, which must divide `channels`.
        layer_norm: Whether each block has layer norms.
        dropout: The probability that training drops an attention weight.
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
