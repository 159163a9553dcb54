"""The layer specs. Each host, such as `xgnn.torch`, has a module class for each.

The packages inside also export the bases and the blocks that these are written with.
"""

from xgnn.files.names import publish
from xgnn.layers.aggr import (
    Aggregation as Aggregation,
    AttentionalAggregation as AttentionalAggregation,
    DegreeScalerAggregation as DegreeScalerAggregation,
    LSTMAggregation as LSTMAggregation,
    MaxAggregation as MaxAggregation,
    MeanAggregation as MeanAggregation,
    MinAggregation as MinAggregation,
    MulAggregation as MulAggregation,
    MultiAggregation as MultiAggregation,
    PowerMeanAggregation as PowerMeanAggregation,
    Set2Set as Set2Set,
    SoftmaxAggregation as SoftmaxAggregation,
    StdAggregation as StdAggregation,
    SumAggregation as SumAggregation,
    VarAggregation as VarAggregation,
)
from xgnn.layers.conv import (
    APPNP as APPNP,
    ARMAConv as ARMAConv,
    CGConv as CGConv,
    ChebConv as ChebConv,
    DynamicEdgeConv as DynamicEdgeConv,
    EdgeConv as EdgeConv,
    FastRGCNConv as FastRGCNConv,
    GATConv as GATConv,
    GatedGraphConv as GatedGraphConv,
    GATv2Conv as GATv2Conv,
    GCN2Conv as GCN2Conv,
    GCNConv as GCNConv,
    GENConv as GENConv,
    GINConv as GINConv,
    GINEConv as GINEConv,
    GMMConv as GMMConv,
    GraphConv as GraphConv,
    HANConv as HANConv,
    HEATConv as HEATConv,
    HeteroConv as HeteroConv,
    HGTConv as HGTConv,
    LGConv as LGConv,
    MessagePassing as MessagePassing,
    NNConv as NNConv,
    PerEdgeType,
    PNAConv as PNAConv,
    PointNetConv as PointNetConv,
    ResGatedGraphConv as ResGatedGraphConv,
    RGCNConv as RGCNConv,
    SAGEConv as SAGEConv,
    SGConv as SGConv,
    SplineConv as SplineConv,
    TAGConv as TAGConv,
    TransformerConv as TransformerConv,
)
from xgnn.layers.dense import (
    ELU,
    MLP as MLP,
    Activation,
    BesselBasis as BesselBasis,
    Chain,
    CosineCutoff as CosineCutoff,
    DiffGroupNorm as DiffGroupNorm,
    Dropout as Dropout,
    Embedding as Embedding,
    GaussianSmearing as GaussianSmearing,
    GRUCell,
    HeteroDictLinear as HeteroDictLinear,
    HeteroLinear as HeteroLinear,
    Identity,
    LeakyReLU,
    Linear as Linear,
    LSTMCell,
    Named,
    PolynomialCutoff as PolynomialCutoff,
    PReLU,
    SelfAttention,
    ShiftedSoftplus,
)
from xgnn.layers.models import (
    GAT as GAT,
    GCN as GCN,
    GIN as GIN,
    PNA as PNA,
    AttentiveFP as AttentiveFP,
    BPRLoss as BPRLoss,
    CFConv,
    CorrectAndSmooth as CorrectAndSmooth,
    DeepGCNLayer as DeepGCNLayer,
    EdgeCNN as EdgeCNN,
    GATEConv,
    GraphNetwork as GraphNetwork,
    GraphSAGE as GraphSAGE,
    GraphsTuple as GraphsTuple,
    GraphUNet as GraphUNet,
    Hetero,
    InteractionBlock,
    JumpingKnowledge as JumpingKnowledge,
    LabelPropagation as LabelPropagation,
    LightGCN as LightGCN,
    MetaLayer as MetaLayer,
    Node2Vec as Node2Vec,
    PaiNN as PaiNN,
    PaiNNMessage,
    PaiNNUpdate,
    PerNodeType,
    SchNet as SchNet,
    Sequential as Sequential,
    Step,
    to_hetero as to_hetero,
)
from xgnn.layers.norm import (
    BatchNorm as BatchNorm,
    BatchNorm1d,
    GraphNorm as GraphNorm,
    GraphSizeNorm as GraphSizeNorm,
    HeteroBatchNorm as HeteroBatchNorm,
    HeteroLayerNorm as HeteroLayerNorm,
    InstanceNorm as InstanceNorm,
    LayerNorm as LayerNorm,
    MeanSubtractionNorm as MeanSubtractionNorm,
    MessageNorm as MessageNorm,
    PairNorm as PairNorm,
)
from xgnn.layers.pool import SAGPooling as SAGPooling, SelectTopK, TopKPooling as TopKPooling
from xgnn.ops.clusters import graclus as graclus, voxel_grid as voxel_grid
from xgnn.ops.coarsen import (
    avg_pool as avg_pool,
    avg_pool_x as avg_pool_x,
    max_pool as max_pool,
    max_pool_x as max_pool_x,
)
from xgnn.ops.points import (
    fps as fps,
    knn as knn,
    knn_graph as knn_graph,
    radius as radius,
    radius_graph as radius_graph,
)
from xgnn.ops.pools import (
    global_add_pool as global_add_pool,
    global_max_pool as global_max_pool,
    global_mean_pool as global_mean_pool,
)
from xgnn.ops.selection import topk as topk
from xgnn.ops.walks import random_walk as random_walk

# The parts of those layers, which their pickles hold.
_DENSE = Activation, Chain, ELU, GRUCell, Identity, LeakyReLU, LSTMCell, Named, PReLU, SelfAttention
_OTHERS = BatchNorm1d, Hetero, PerEdgeType, PerNodeType, SelectTopK, Step
_OF_POTENTIALS = CFConv, InteractionBlock, PaiNNMessage, PaiNNUpdate, ShiftedSoftplus
publish(__name__, GATEConv, *_DENSE, *_OTHERS, *_OF_POTENTIALS)
