"""The record that holds a graph, or a batch of them."""

from xgnn.core.record.data import Data, HeteroData, flatten, unflatten
from xgnn.core.record.store import Store
from xgnn.core.record.values import is_numeric

__all__ = ["Data", "HeteroData", "Store", "flatten", "is_numeric", "unflatten"]
