"""Aggregations, which reduce each group of rows to one."""

from xgnn.layers.aggr.attentional import AttentionalAggregation as AttentionalAggregation
from xgnn.layers.aggr.base import (
    Aggregation as Aggregation,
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
from xgnn.layers.aggr.generalized import (
    PowerMeanAggregation as PowerMeanAggregation,
    SoftmaxAggregation as SoftmaxAggregation,
)
from xgnn.layers.aggr.lstm import LSTMAggregation as LSTMAggregation
from xgnn.layers.aggr.multi import (
    DegreeScalerAggregation as DegreeScalerAggregation,
    MultiAggregation as MultiAggregation,
    aggregation as aggregation,
    aggregator_for as aggregator_for,
    as_histogram as as_histogram,
)
from xgnn.layers.aggr.set2set import Set2Set as Set2Set
