"""Normalisations of node features. Padded nodes are in no statistic."""

from xgnn.layers.norm.base import Norm, affine_parts, running_parts, track
from xgnn.layers.norm.batch_norm import BatchNorm, BatchNorm1d
from xgnn.layers.norm.graph_norm import GraphNorm
from xgnn.layers.norm.instance_norm import InstanceNorm
from xgnn.layers.norm.layer_norm import LayerNorm
from xgnn.layers.norm.pair_norm import PairNorm

__all__ = [
    "BatchNorm",
    "BatchNorm1d",
    "GraphNorm",
    "InstanceNorm",
    "LayerNorm",
    "Norm",
    "PairNorm",
    "affine_parts",
    "running_parts",
    "track",
]
