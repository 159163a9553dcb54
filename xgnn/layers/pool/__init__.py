"""Pools: one row for each graph, or a smaller graph. docs/pooling.md explains `capacity`."""

from xgnn.layers.pool.asa_pooling import ASAPooling as ASAPooling
from xgnn.layers.pool.assignments import (
    Assignment as Assignment,
    frobenius as frobenius,
    quotient as quotient,
)
from xgnn.layers.pool.diff_pool import dense_diff_pool as dense_diff_pool
from xgnn.layers.pool.dmon_pooling import DMoNPooling as DMoNPooling
from xgnn.layers.pool.edge_pooling import (
    EdgePooling as EdgePooling,
    EdgeScore as EdgeScore,
    UnpoolInfo as UnpoolInfo,
)
from xgnn.layers.pool.mincut_pool import dense_mincut_pool as dense_mincut_pool
from xgnn.layers.pool.pan_pooling import PANPooling as PANPooling
from xgnn.layers.pool.sag_pooling import SAGPooling as SAGPooling
from xgnn.layers.pool.topk_pooling import (
    Selecting as Selecting,
    SelectTopK as SelectTopK,
    TopKPooling as TopKPooling,
)
