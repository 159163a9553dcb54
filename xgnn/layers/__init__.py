"""The layer specs. `xgnn.torch`, `xgnn.flax` and `xgnn.linen` have a module class for each."""

from xgnn.layers.basic import Dropout, Linear
from xgnn.layers.conv import GCNConv, GraphConv, SAGEConv

__all__ = ["Dropout", "GCNConv", "GraphConv", "Linear", "SAGEConv"]
