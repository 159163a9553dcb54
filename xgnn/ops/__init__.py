"""Operators on either framework's arrays. docs/numerics.md states what they promise."""

from xgnn.ops.build import as_graph
from xgnn.ops.dense import (
    concat,
    elu,
    leaky_relu,
    linear,
    log_softmax,
    normalize,
    relu,
    sigmoid,
    tanh,
)
from xgnn.ops.indexed import degree, scatter, segment, softmax
from xgnn.ops.messages import aggregate, edge_softmax, gather_dst, gather_src, sddmm, spmm

__all__ = [
    "aggregate",
    "as_graph",
    "concat",
    "degree",
    "edge_softmax",
    "elu",
    "gather_dst",
    "gather_src",
    "leaky_relu",
    "linear",
    "log_softmax",
    "normalize",
    "relu",
    "scatter",
    "sddmm",
    "segment",
    "sigmoid",
    "softmax",
    "spmm",
    "tanh",
]
