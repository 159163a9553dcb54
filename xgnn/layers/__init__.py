"""The layer specs. `xgnn.torch`, `xgnn.flax` and `xgnn.linen` have a module class for each."""

from xgnn.layers.aggr import (
    Aggregation,
    AttentionalAggregation,
    MaxAggregation,
    MeanAggregation,
    MinAggregation,
    MulAggregation,
    PowerMeanAggregation,
    Set2Set,
    SoftmaxAggregation,
    StdAggregation,
    SumAggregation,
    VarAggregation,
)
from xgnn.layers.basic import Dropout, Embedding, Linear
from xgnn.layers.coarsen import avg_pool, avg_pool_x, max_pool, max_pool_x
from xgnn.layers.conv.attention import GATConv, GATv2Conv, TransformerConv
from xgnn.layers.conv.diffusion import APPNP, ARMAConv, ChebConv, GCN2Conv, LGConv, SGConv, TAGConv
from xgnn.layers.conv.dynamic import DynamicEdgeConv
from xgnn.layers.conv.gated import CGConv, GatedGraphConv, ResGatedGraphConv
from xgnn.layers.conv.gen import GENConv
from xgnn.layers.conv.gmm import GMMConv
from xgnn.layers.conv.hgt import HGTConv
from xgnn.layers.conv.linear import GCNConv, GraphConv, SAGEConv
from xgnn.layers.conv.networks import EdgeConv, GINConv, GINEConv, NNConv, PointNetConv
from xgnn.layers.conv.passing import MessagePassing
from xgnn.layers.conv.pna import PNAConv
from xgnn.layers.conv.relational import FastRGCNConv, RGCNConv
from xgnn.layers.conv.spline import SplineConv
from xgnn.layers.hetero import HeteroConv, to_hetero
from xgnn.layers.models.graph_network import GraphNetwork, GraphsTuple
from xgnn.layers.models.jumping import JumpingKnowledge
from xgnn.layers.models.mlp import MLP
from xgnn.layers.models.sequential import Sequential
from xgnn.layers.models.stacks import GAT, GCN, GIN, GraphSAGE
from xgnn.layers.models.unet import GraphUNet
from xgnn.layers.multi import DegreeScalerAggregation, MultiAggregation
from xgnn.layers.norm import BatchNorm, GraphNorm, InstanceNorm, LayerNorm, PairNorm
from xgnn.layers.pool import global_add_pool, global_max_pool, global_mean_pool
from xgnn.layers.select import SAGPooling, TopKPooling, topk
from xgnn.ops.clusters import graclus, voxel_grid
from xgnn.ops.points import fps, knn, knn_graph, radius, radius_graph

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GIN",
    "MLP",
    "ARMAConv",
    "Aggregation",
    "AttentionalAggregation",
    "BatchNorm",
    "CGConv",
    "ChebConv",
    "DegreeScalerAggregation",
    "Dropout",
    "DynamicEdgeConv",
    "EdgeConv",
    "Embedding",
    "FastRGCNConv",
    "GATConv",
    "GATv2Conv",
    "GCN2Conv",
    "GCNConv",
    "GENConv",
    "GINConv",
    "GINEConv",
    "GMMConv",
    "GatedGraphConv",
    "GraphConv",
    "GraphNetwork",
    "GraphNorm",
    "GraphSAGE",
    "GraphUNet",
    "GraphsTuple",
    "HGTConv",
    "HeteroConv",
    "InstanceNorm",
    "JumpingKnowledge",
    "LGConv",
    "LayerNorm",
    "Linear",
    "MaxAggregation",
    "MeanAggregation",
    "MessagePassing",
    "MinAggregation",
    "MulAggregation",
    "MultiAggregation",
    "NNConv",
    "PNAConv",
    "PairNorm",
    "PointNetConv",
    "PowerMeanAggregation",
    "RGCNConv",
    "ResGatedGraphConv",
    "SAGEConv",
    "SAGPooling",
    "SGConv",
    "Sequential",
    "Set2Set",
    "SoftmaxAggregation",
    "SplineConv",
    "StdAggregation",
    "SumAggregation",
    "TAGConv",
    "TopKPooling",
    "TransformerConv",
    "VarAggregation",
    "avg_pool",
    "avg_pool_x",
    "fps",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
    "graclus",
    "knn",
    "knn_graph",
    "max_pool",
    "max_pool_x",
    "radius",
    "radius_graph",
    "to_hetero",
    "topk",
    "voxel_grid",
]
