"""Normalisations of node features. Padded nodes are in no statistic."""

from xgnn.layers.norm.base import (
    Norm as Norm,
    affine_parts as affine_parts,
    running_parts as running_parts,
    track as track,
)
from xgnn.layers.norm.batch_norm import BatchNorm as BatchNorm, BatchNorm1d as BatchNorm1d
from xgnn.layers.norm.graph_norm import GraphNorm as GraphNorm
from xgnn.layers.norm.graph_size_norm import GraphSizeNorm as GraphSizeNorm
from xgnn.layers.norm.hetero_batch_norm import HeteroBatchNorm as HeteroBatchNorm
from xgnn.layers.norm.hetero_layer_norm import HeteroLayerNorm as HeteroLayerNorm
from xgnn.layers.norm.instance_norm import InstanceNorm as InstanceNorm
from xgnn.layers.norm.layer_norm import LayerNorm as LayerNorm
from xgnn.layers.norm.lengths import p_norm as p_norm
from xgnn.layers.norm.mean_subtraction_norm import MeanSubtractionNorm as MeanSubtractionNorm
from xgnn.layers.norm.message_norm import MessageNorm as MessageNorm
from xgnn.layers.norm.pair_norm import PairNorm as PairNorm
