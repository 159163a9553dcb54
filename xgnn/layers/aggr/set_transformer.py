from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.aggr.set_blocks import PoolingByMultiheadAttention, SetAttentionBlock
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_count, check_counts


class SetTransformerAggregation(Aggregation):
    r"""Pools each group with a set transformer.

    Lee et al. 2019, "Set Transformer: A Framework for Attention-based Permutation-Invariant Neural
    Networks"; Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    Y = \operatorname{SAB}\left(\operatorname{PMA}_k\left(\operatorname{SAB}(X)\right)\right)
    $$

    In $\operatorname{SAB}$, the rows attend to each other. In $\operatorname{PMA}_k$, $k$ learnt
    seeds attend to the rows.

    Call it with `x` of shape `[rows, channels]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, num_seed_points * channels]`, or `[groups, channels]`
    with `concat=False`.

    Args:
        channels: The width of the rows, and of each seed's result.
        num_seed_points: The number of seeds $k$.
        num_encoder_blocks: The number of blocks of attention among the rows.
        num_decoder_blocks: The number of blocks of attention among the seeds.
        heads: The number of attention heads, which must divide `channels`.
        concat: Whether to concatenate the seeds' results. Otherwise they are averaged.
        layer_norm: Whether each block has layer norms.
        dropout: The probability that training drops an attention weight.
        max_num_elements: A bound on the size of a group, which the call may give instead. It
            changes no result, but without it the encoder scores every pair of rows under `jax.jit`.
            A larger group is an error, or gives NaN where compiled code cannot raise.
    """

    is_finite_on_padding = True

    channels: int
    num_seed_points: int = 1
    num_encoder_blocks: int = 1
    num_decoder_blocks: int = 1
    heads: int = 1
    concat: bool = True
    layer_norm: bool = False
    dropout: float = 0.0
    _: KW_ONLY
    max_num_elements: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "num_seed_points", "max_num_elements")
        check_count("num_encoder_blocks", self.num_encoder_blocks)
        check_count("num_decoder_blocks", self.num_decoder_blocks)
        self.parts()

    def parts(self) -> dict[str, object]:
        options = self.channels, self.heads, self.layer_norm, self.dropout
        return {
            "encoders": [SetAttentionBlock(*options)] * self.num_encoder_blocks,
            "pma": PoolingByMultiheadAttention(*options, self.num_seed_points),
            "decoders": [SetAttentionBlock(*options)] * self.num_decoder_blocks,
        }

    def out_width(self, width: int) -> int:
        return self.channels * (self.num_seed_points if self.concat else 1)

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
        groups, x = ops.group_rows(single(self, x), index, ptr, dim_size, dim)
        x = ops.fill_padding(groups, ops.dense_features(x, self.channels), 0)
        bound = self.max_num_elements if max_num_elements is None else max_num_elements
        for encoder in m.encoders:
            x = encoder(x, groups, bound)
        x = m.pma(x, groups)
        for decoder in m.decoders:
            x = decoder(x)
        out = x.reshape(x.shape[0], self.out_width(self.channels)) if self.concat else x.mean(1)
        return ops.moveaxis(out, 0, dim % 2)
