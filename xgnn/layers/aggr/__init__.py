"""Aggregations, which reduce each group of rows to one."""

from xgnn.layers.aggr.attentional import AttentionalAggregation as AttentionalAggregation
from xgnn.layers.aggr.base import (
    Aggregation as Aggregation,
    mapped_width as mapped_width,
    name_for as name_for,
    per_group as per_group,
    width_after as width_after,
)
from xgnn.layers.aggr.basic import (
    MaxAggregation as MaxAggregation,
    MeanAggregation as MeanAggregation,
    MinAggregation as MinAggregation,
    MulAggregation as MulAggregation,
    StdAggregation as StdAggregation,
    SumAggregation as SumAggregation,
    VarAggregation as VarAggregation,
)
from xgnn.layers.aggr.deep_sets import DeepSetsAggregation as DeepSetsAggregation
from xgnn.layers.aggr.generalized import (
    PowerMeanAggregation as PowerMeanAggregation,
    SoftmaxAggregation as SoftmaxAggregation,
)
from xgnn.layers.aggr.gmt import GraphMultisetTransformer as GraphMultisetTransformer
from xgnn.layers.aggr.gru import GRUAggregation as GRUAggregation
from xgnn.layers.aggr.lstm import LSTMAggregation as LSTMAggregation
from xgnn.layers.aggr.mlp import MLPAggregation as MLPAggregation
from xgnn.layers.aggr.multi import (
    DegreeScalerAggregation as DegreeScalerAggregation,
    MultiAggregation as MultiAggregation,
    aggregation as aggregation,
    aggregator_for as aggregator_for,
    as_histogram as as_histogram,
)
from xgnn.layers.aggr.quantile import (
    MedianAggregation as MedianAggregation,
    QuantileAggregation as QuantileAggregation,
)
from xgnn.layers.aggr.recurrent import RecurrentAggregation as RecurrentAggregation
from xgnn.layers.aggr.set2set import Set2Set as Set2Set
from xgnn.layers.aggr.set_blocks import (
    MultiheadAttentionBlock as MultiheadAttentionBlock,
    PoolingByMultiheadAttention as PoolingByMultiheadAttention,
    SetAttentionBlock as SetAttentionBlock,
)
from xgnn.layers.aggr.set_transformer import SetTransformerAggregation as SetTransformerAggregation
from xgnn.layers.aggr.sort import SortAggregation as SortAggregation
from xgnn.layers.aggr.variance_preserving import (
    VariancePreservingAggregation as VariancePreservingAggregation,
)
