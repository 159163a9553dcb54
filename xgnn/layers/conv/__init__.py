"""The convolutions, and the bases and the products that they are written with."""

from xgnn.layers.conv.aggregating import (
    Aggregating as Aggregating,
    Propagating as Propagating,
    Summing as Summing,
)
from xgnn.layers.conv.agnn_conv import AGNNConv as AGNNConv
from xgnn.layers.conv.anti_symmetric_conv import AntiSymmetricConv as AntiSymmetricConv
from xgnn.layers.conv.appnp import APPNP as APPNP
from xgnn.layers.conv.arma_conv import ARMAConv as ARMAConv
from xgnn.layers.conv.cg_conv import CGConv as CGConv
from xgnn.layers.conv.cheb_conv import ChebConv as ChebConv
from xgnn.layers.conv.cluster_gcn_conv import ClusterGCNConv as ClusterGCNConv
from xgnn.layers.conv.dense_gat_conv import DenseGATConv as DenseGATConv
from xgnn.layers.conv.dense_gcn_conv import DenseGCNConv as DenseGCNConv
from xgnn.layers.conv.dense_gin_conv import DenseGINConv as DenseGINConv
from xgnn.layers.conv.dense_graph_conv import DenseGraphConv as DenseGraphConv
from xgnn.layers.conv.dense_sage_conv import DenseSAGEConv as DenseSAGEConv
from xgnn.layers.conv.dir_gnn_conv import DirGNNConv as DirGNNConv
from xgnn.layers.conv.dna_conv import (
    DNAConv as DNAConv,
    GroupedLinear as GroupedLinear,
    LayerAttention as LayerAttention,
)
from xgnn.layers.conv.edge_conv import DynamicEdgeConv as DynamicEdgeConv, EdgeConv as EdgeConv
from xgnn.layers.conv.eg_conv import EGConv as EGConv
from xgnn.layers.conv.fa_conv import FAConv as FAConv
from xgnn.layers.conv.feast_conv import FeaStConv as FeaStConv
from xgnn.layers.conv.film_conv import FiLMConv as FiLMConv
from xgnn.layers.conv.gat_conv import GATConv as GATConv
from xgnn.layers.conv.gated_graph_conv import GatedGraphConv as GatedGraphConv
from xgnn.layers.conv.gatv2_conv import GATv2Conv as GATv2Conv
from xgnn.layers.conv.gcn2_conv import GCN2Conv as GCN2Conv
from xgnn.layers.conv.gcn_conv import GCNConv as GCNConv
from xgnn.layers.conv.gen_conv import GENConv as GENConv
from xgnn.layers.conv.general_conv import GeneralConv as GeneralConv
from xgnn.layers.conv.gin_conv import GINConv as GINConv
from xgnn.layers.conv.gine_conv import GINEConv as GINEConv
from xgnn.layers.conv.gmm_conv import GMMConv as GMMConv
from xgnn.layers.conv.gps_conv import GPSConv as GPSConv
from xgnn.layers.conv.graph_conv import GraphConv as GraphConv
from xgnn.layers.conv.gravnet_conv import GravNetConv as GravNetConv
from xgnn.layers.conv.han_conv import HANConv as HANConv
from xgnn.layers.conv.heads import (
    AdditiveAttention as AdditiveAttention,
    GraphAttention as GraphAttention,
    MultiHead as MultiHead,
    end_dots as end_dots,
    head_dots as head_dots,
    mapped_dots as mapped_dots,
)
from xgnn.layers.conv.heat_conv import HEATConv as HEATConv
from xgnn.layers.conv.hetero_conv import HeteroConv as HeteroConv, PerEdgeType as PerEdgeType
from xgnn.layers.conv.hgt_conv import HGTConv as HGTConv
from xgnn.layers.conv.hypergraph_conv import HypergraphConv as HypergraphConv
from xgnn.layers.conv.inner import edges_for as edges_for
from xgnn.layers.conv.le_conv import LEConv as LEConv
from xgnn.layers.conv.lg_conv import LGConv as LGConv
from xgnn.layers.conv.meshcnn_conv import MeshCNNConv as MeshCNNConv
from xgnn.layers.conv.message_passing import MessagePassing as MessagePassing
from xgnn.layers.conv.mf_conv import MFConv as MFConv
from xgnn.layers.conv.mix_hop_conv import MixHopConv as MixHopConv
from xgnn.layers.conv.nn_conv import NNConv as NNConv
from xgnn.layers.conv.pan_conv import PANConv as PANConv, TransitionMatrix as TransitionMatrix
from xgnn.layers.conv.pdn_conv import PDNConv as PDNConv
from xgnn.layers.conv.pna_conv import PNAConv as PNAConv
from xgnn.layers.conv.point_gnn_conv import PointGNNConv as PointGNNConv
from xgnn.layers.conv.point_net_conv import PointNetConv as PointNetConv
from xgnn.layers.conv.point_transformer_conv import PointTransformerConv as PointTransformerConv
from xgnn.layers.conv.positions import at_both_ends as at_both_ends
from xgnn.layers.conv.ppf_conv import PPFConv as PPFConv
from xgnn.layers.conv.products import (
    beside as beside,
    map_then_propagate as map_then_propagate,
    on_each_edge as on_each_edge,
    polynomial as polynomial,
    propagate_then_map as propagate_then_map,
    scaled as scaled,
    with_root as with_root,
)
from xgnn.layers.conv.res_gated_graph_conv import ResGatedGraphConv as ResGatedGraphConv
from xgnn.layers.conv.rgat_conv import RGATConv as RGATConv
from xgnn.layers.conv.rgcn_conv import FastRGCNConv as FastRGCNConv, RGCNConv as RGCNConv
from xgnn.layers.conv.sage_conv import SAGEConv as SAGEConv
from xgnn.layers.conv.sg_conv import SGConv as SGConv
from xgnn.layers.conv.signed_conv import SignedConv as SignedConv
from xgnn.layers.conv.simple_conv import SimpleConv as SimpleConv
from xgnn.layers.conv.spline_conv import SplineConv as SplineConv
from xgnn.layers.conv.ssg_conv import SSGConv as SSGConv
from xgnn.layers.conv.supergat_conv import SuperGATConv as SuperGATConv
from xgnn.layers.conv.tag_conv import TAGConv as TAGConv
from xgnn.layers.conv.transformer_conv import TransformerConv as TransformerConv
from xgnn.layers.conv.types import (
    EdgeType as EdgeType,
    Metadata as Metadata,
    check_ends as check_ends,
    check_typed_heads as check_typed_heads,
    check_types as check_types,
    checked_edge_type as checked_edge_type,
    checked_metadata as checked_metadata,
    key_of as key_of,
)
from xgnn.layers.conv.wl_conv import WLConv as WLConv
from xgnn.layers.conv.wl_conv_continuous import WLConvContinuous as WLConvContinuous
from xgnn.layers.conv.x_conv import Depthwise as Depthwise, XConv as XConv
