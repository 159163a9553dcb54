"""The layers that do not look at edges, and the blocks that other layers are made of."""

from xgnn.layers.dense.activations import ELU, Activation, Identity, LeakyReLU, PReLU, activation
from xgnn.layers.dense.containers import Chain, Named
from xgnn.layers.dense.dropout import Dropout
from xgnn.layers.dense.embedding import Embedding
from xgnn.layers.dense.linear import Linear, bias_part, is_matrix, is_plain, plus
from xgnn.layers.dense.merging import combine
from xgnn.layers.dense.mlp import MLP, activated, normalisation
from xgnn.layers.dense.recurrent import GRUCell, LSTMCell
from xgnn.layers.dense.self_attention import SelfAttention

__all__ = [
    "ELU",
    "MLP",
    "Activation",
    "Chain",
    "Dropout",
    "Embedding",
    "GRUCell",
    "Identity",
    "LSTMCell",
    "LeakyReLU",
    "Linear",
    "Named",
    "PReLU",
    "SelfAttention",
    "activated",
    "activation",
    "bias_part",
    "combine",
    "is_matrix",
    "is_plain",
    "normalisation",
    "plus",
]
