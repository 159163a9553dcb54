"""The layer specs. `xgnn.torch`, `xgnn.flax` and `xgnn.linen` have a module class for each."""

from xgnn.layers.attention import GATConv, GATv2Conv, TransformerConv
from xgnn.layers.basic import Dropout, Linear
from xgnn.layers.conv import GCNConv, GraphConv, SAGEConv

__all__ = [
    "Dropout",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GraphConv",
    "Linear",
    "SAGEConv",
    "TransformerConv",
]
