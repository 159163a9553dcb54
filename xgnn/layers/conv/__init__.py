"""The convolutions, and the bases and the products that they are written with."""

from xgnn.layers.conv.aggregating import Aggregating
from xgnn.layers.conv.appnp import APPNP
from xgnn.layers.conv.arma_conv import ARMAConv
from xgnn.layers.conv.cg_conv import CGConv
from xgnn.layers.conv.cheb_conv import ChebConv
from xgnn.layers.conv.edge_conv import DynamicEdgeConv, EdgeConv
from xgnn.layers.conv.gat_conv import GATConv
from xgnn.layers.conv.gated_graph_conv import GatedGraphConv
from xgnn.layers.conv.gatv2_conv import GATv2Conv
from xgnn.layers.conv.gcn2_conv import GCN2Conv
from xgnn.layers.conv.gcn_conv import GCNConv
from xgnn.layers.conv.gen_conv import GENConv, MessageNorm
from xgnn.layers.conv.gin_conv import GINConv
from xgnn.layers.conv.gine_conv import GINEConv
from xgnn.layers.conv.gmm_conv import GMMConv
from xgnn.layers.conv.graph_conv import GraphConv
from xgnn.layers.conv.heads import GraphAttention, MultiHead
from xgnn.layers.conv.hetero_conv import HeteroConv, PerEdgeType
from xgnn.layers.conv.hgt_conv import HGTConv
from xgnn.layers.conv.lg_conv import LGConv
from xgnn.layers.conv.message_passing import MessagePassing
from xgnn.layers.conv.nn_conv import NNConv
from xgnn.layers.conv.pna_conv import PNAConv
from xgnn.layers.conv.point_net_conv import PointNetConv
from xgnn.layers.conv.products import (
    map_then_propagate,
    on_edges,
    polynomial,
    propagate_then_map,
    with_root,
)
from xgnn.layers.conv.res_gated_graph_conv import ResGatedGraphConv
from xgnn.layers.conv.rgcn_conv import FastRGCNConv, RGCNConv
from xgnn.layers.conv.sage_conv import SAGEConv
from xgnn.layers.conv.sg_conv import SGConv
from xgnn.layers.conv.spline_conv import SplineConv
from xgnn.layers.conv.tag_conv import TAGConv
from xgnn.layers.conv.transformer_conv import TransformerConv
from xgnn.layers.conv.types import (
    EdgeType,
    Metadata,
    check_types,
    checked_edge_type,
    checked_metadata,
    key_of,
)

__all__ = [
    "APPNP",
    "ARMAConv",
    "Aggregating",
    "CGConv",
    "ChebConv",
    "DynamicEdgeConv",
    "EdgeConv",
    "EdgeType",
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
    "GraphAttention",
    "GraphConv",
    "HGTConv",
    "HeteroConv",
    "LGConv",
    "MessageNorm",
    "MessagePassing",
    "Metadata",
    "MultiHead",
    "NNConv",
    "PNAConv",
    "PerEdgeType",
    "PointNetConv",
    "RGCNConv",
    "ResGatedGraphConv",
    "SAGEConv",
    "SGConv",
    "SplineConv",
    "TAGConv",
    "TransformerConv",
    "check_types",
    "checked_edge_type",
    "checked_metadata",
    "key_of",
    "map_then_propagate",
    "on_edges",
    "polynomial",
    "propagate_then_map",
    "with_root",
]
