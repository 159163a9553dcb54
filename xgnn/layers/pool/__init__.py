"""Pools: one row for each graph, or a smaller graph. docs/pooling.md explains `capacity`."""

from xgnn.layers.pool.sag_pooling import SAGPooling as SAGPooling
from xgnn.layers.pool.topk_pooling import (
    Selecting as Selecting,
    SelectTopK as SelectTopK,
    TopKPooling as TopKPooling,
)
