from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.aggr.set_blocks import PoolingByMultiheadAttention, SetAttentionBlock
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_count, check_counts


class SetTransformerAggregation(Aggregation):
    """Attention among each group's rows, then from trained seeds to them, then among the seeds.

    Lee et al. 2019, "Set Transformer: A Framework for Attention-based Permutation-Invariant Neural
    Networks"; Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any
    `Aggregation` is, with an index that need not be sorted.

    Args:
        channels: the width of the rows, and of each seed's result.
        num_seed_points: the number of seeds.
        num_encoder_blocks: the number of blocks of attention among the rows.
        num_decoder_blocks: the same among the seeds.
        heads: the number of heads, which share out the channels.
        concat: whether the seeds' results are joined, or else averaged.
        layer_norm: whether each block has layer norms.
        dropout: the probability that an attention weight is dropped.
        max_num_elements: a bound on the size of a group, which the call may give too. It changes no
            result, but without it the encoder under `jax.jit` scores every pair of rows. A larger
            group is an error, or where nothing can raise gives NaN.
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
