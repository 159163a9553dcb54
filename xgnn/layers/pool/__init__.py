"""Pools: one row for each graph, or a smaller graph. docs/pooling.md explains `capacity`."""

from xgnn.layers.pool.sag_pooling import SAGPooling
from xgnn.layers.pool.topk_pooling import Selecting, SelectTopK, TopKPooling

__all__ = ["SAGPooling", "SelectTopK", "Selecting", "TopKPooling"]
