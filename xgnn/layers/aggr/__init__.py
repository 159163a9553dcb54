"""Aggregations, which reduce each group of rows to one."""

from xgnn.layers.aggr.attentional import AttentionalAggregation
from xgnn.layers.aggr.base import Aggregation, aggregate_with, width_after
from xgnn.layers.aggr.basic import (
    MaxAggregation,
    MeanAggregation,
    MinAggregation,
    MulAggregation,
    StdAggregation,
    SumAggregation,
    VarAggregation,
)
from xgnn.layers.aggr.generalized import PowerMeanAggregation, SoftmaxAggregation
from xgnn.layers.aggr.multi import (
    DegreeScalerAggregation,
    MultiAggregation,
    aggregation,
    as_histogram,
)
from xgnn.layers.aggr.set2set import Set2Set

__all__ = [
    "Aggregation",
    "AttentionalAggregation",
    "DegreeScalerAggregation",
    "MaxAggregation",
    "MeanAggregation",
    "MinAggregation",
    "MulAggregation",
    "MultiAggregation",
    "PowerMeanAggregation",
    "Set2Set",
    "SoftmaxAggregation",
    "StdAggregation",
    "SumAggregation",
    "VarAggregation",
    "aggregate_with",
    "aggregation",
    "as_histogram",
    "width_after",
]
