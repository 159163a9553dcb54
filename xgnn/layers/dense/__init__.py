"""The layers that do not look at edges, and the blocks that other layers are made of."""

from xgnn.layers.dense.activations import (
    ELU as ELU,
    Activation as Activation,
    Identity as Identity,
    LeakyReLU as LeakyReLU,
    PReLU as PReLU,
    ShiftedSoftplus as ShiftedSoftplus,
    activation as activation,
)
from xgnn.layers.dense.by_type import (
    EdgeType as EdgeType,
    check_types as check_types,
    key_of as key_of,
)
from xgnn.layers.dense.containers import Chain as Chain, Named as Named
from xgnn.layers.dense.diff_group_norm import DiffGroupNorm as DiffGroupNorm
from xgnn.layers.dense.dropout import Dropout as Dropout, dropped as dropped
from xgnn.layers.dense.embedding import Embedding as Embedding
from xgnn.layers.dense.hetero_linear import (
    HeteroDictLinear as HeteroDictLinear,
    HeteroLinear as HeteroLinear,
)
from xgnn.layers.dense.linear import (
    Linear as Linear,
    bias_part as bias_part,
    is_matrix as is_matrix,
    is_plain as is_plain,
    of_nodes as of_nodes,
    plus as plus,
)
from xgnn.layers.dense.merging import combine as combine
from xgnn.layers.dense.mlp import (
    MLP as MLP,
    activated as activated,
    after_first_map as after_first_map,
    normalisation as normalisation,
)
from xgnn.layers.dense.performer import (
    PerformerAttention as PerformerAttention,
    PerformerProjection as PerformerProjection,
)
from xgnn.layers.dense.radial import (
    BesselBasis as BesselBasis,
    CosineCutoff as CosineCutoff,
    GaussianSmearing as GaussianSmearing,
    PolynomialCutoff as PolynomialCutoff,
    check_cutoff as check_cutoff,
)
from xgnn.layers.dense.recurrent import (
    GRU as GRU,
    GRUCell as GRUCell,
    LSTMCell as LSTMCell,
    Recurrent as Recurrent,
    all_outputs as all_outputs,
    last_output as last_output,
    stepped as stepped,
)
from xgnn.layers.dense.self_attention import (
    SelfAttention as SelfAttention,
    SetAttention as SetAttention,
)
