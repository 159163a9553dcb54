"""Whole networks, and the ways to put one together."""

from xgnn.layers.models.gat import GAT
from xgnn.layers.models.gcn import GCN
from xgnn.layers.models.gin import GIN
from xgnn.layers.models.graph_network import GraphNetwork, GraphsTuple
from xgnn.layers.models.graph_sage import GraphSAGE
from xgnn.layers.models.graph_unet import GraphUNet
from xgnn.layers.models.hetero import Hetero, PerNodeType, to_hetero
from xgnn.layers.models.jumping_knowledge import JumpingKnowledge
from xgnn.layers.models.sequential import Sequential, Step
from xgnn.layers.models.stack import Stack

__all__ = [
    "GAT",
    "GCN",
    "GIN",
    "GraphNetwork",
    "GraphSAGE",
    "GraphUNet",
    "GraphsTuple",
    "Hetero",
    "JumpingKnowledge",
    "PerNodeType",
    "Sequential",
    "Stack",
    "Step",
    "to_hetero",
]
