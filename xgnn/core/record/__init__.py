"""The record that holds a graph, or a batch of them."""

from xgnn.core.record.data import Data
from xgnn.core.record.hetero import HeteroData
from xgnn.core.record.store import Store
from xgnn.core.record.values import is_numeric

__all__ = ["Data", "HeteroData", "Store", "is_numeric"]
