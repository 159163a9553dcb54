"""Whole networks, and the ways to put one together."""

from xgnn.layers.models.arga import ARGA as ARGA, ARGVA as ARGVA
from xgnn.layers.models.attentive_fp import AttentiveFP as AttentiveFP, GATEConv as GATEConv
from xgnn.layers.models.complex import ComplEx as ComplEx
from xgnn.layers.models.correct_and_smooth import CorrectAndSmooth as CorrectAndSmooth
from xgnn.layers.models.deep_gcn_layer import DeepGCNLayer as DeepGCNLayer
from xgnn.layers.models.deep_graph_infomax import DeepGraphInfomax as DeepGraphInfomax
from xgnn.layers.models.distmult import DistMult as DistMult
from xgnn.layers.models.edge_cnn import EdgeCNN as EdgeCNN
from xgnn.layers.models.gae import (
    GAE as GAE,
    VGAE as VGAE,
    Autoencoder as Autoencoder,
    InnerProductDecoder as InnerProductDecoder,
    Variational as Variational,
)
from xgnn.layers.models.gat import GAT as GAT
from xgnn.layers.models.gcn import GCN as GCN
from xgnn.layers.models.gin import GIN as GIN
from xgnn.layers.models.graph_network import (
    GraphNetwork as GraphNetwork,
    GraphsTuple as GraphsTuple,
)
from xgnn.layers.models.graph_sage import GraphSAGE as GraphSAGE
from xgnn.layers.models.graph_unet import GraphUNet as GraphUNet
from xgnn.layers.models.hetero import (
    Hetero as Hetero,
    PerNodeType as PerNodeType,
    check_merge as check_merge,
    to_hetero as to_hetero,
)
from xgnn.layers.models.jumping_knowledge import JumpingKnowledge as JumpingKnowledge
from xgnn.layers.models.kge import (
    KGEModel as KGEModel,
    KnowledgeEmbedding as KnowledgeEmbedding,
    cross_entropy as cross_entropy,
    margin_loss as margin_loss,
)
from xgnn.layers.models.label_propagation import (
    LabelPropagation as LabelPropagation,
    label_rows as label_rows,
)
from xgnn.layers.models.light_gcn import BPRLoss as BPRLoss, LightGCN as LightGCN
from xgnn.layers.models.losses import (
    logistic_loss as logistic_loss,
    real_count as real_count,
    real_mean as real_mean,
    real_nodes as real_nodes,
    real_only as real_only,
)
from xgnn.layers.models.meta_layer import MetaLayer as MetaLayer
from xgnn.layers.models.node2vec import Node2Vec as Node2Vec
from xgnn.layers.models.painn import (
    PaiNN as PaiNN,
    PaiNNMessage as PaiNNMessage,
    PaiNNUpdate as PaiNNUpdate,
)
from xgnn.layers.models.pna import PNA as PNA
from xgnn.layers.models.potential import (
    Atoms as Atoms,
    Potential as Potential,
    References as References,
    by_element as by_element,
    dense_layer as dense_layer,
    element_embedding as element_embedding,
    reference_parts as reference_parts,
)
from xgnn.layers.models.probing import linear_probe as linear_probe
from xgnn.layers.models.rotate import AngleEmbedding as AngleEmbedding, RotatE as RotatE
from xgnn.layers.models.schnet import (
    CFConv as CFConv,
    InteractionBlock as InteractionBlock,
    SchNet as SchNet,
)
from xgnn.layers.models.sequential import Sequential as Sequential, Step as Step
from xgnn.layers.models.stack import Stack as Stack
from xgnn.layers.models.transe import TransE as TransE, TransEEmbedding as TransEEmbedding
from xgnn.layers.models.trimming import Hops as Hops, trimmed as trimmed
