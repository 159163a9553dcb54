"""Converts from and to SciPy's sparse matrices."""

from typing import TYPE_CHECKING

import numpy as np

from xgnn.core.record import Data
from xgnn.data.converters.shared import dense_values, real_edges
from xgnn.data.fields.values import is_scipy

if TYPE_CHECKING:
    from scipy.sparse import coo_array, sparray, spmatrix


def from_scipy(matrix: "sparray | spmatrix") -> Data:
    """Converts a SciPy sparse matrix to a graph, whose `edge_weight` holds the matrix's values.

    Each stored entry `[i, j]` is an edge from node `i` to node `j`, as in PyG. The `adj_t` that a
    layer takes is the transpose of this matrix.

    Args:
        matrix: A square sparse matrix or array, in any of SciPy's formats.
    """
    if not is_scipy(matrix) or matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        found = f"{type(matrix).__name__} of shape {list(np.shape(matrix))}"
        raise ValueError(f"matrix is a {found}; expected a square sparse matrix")
    entries = matrix.tocoo()
    index = np.stack([entries.row, entries.col]).astype(np.int64)
    return Data(edge_index=index, edge_weight=entries.data, num_nodes=matrix.shape[0])


def to_scipy(data: Data) -> "coo_array":
    """Converts a graph's edges to a SciPy COO array of shape `[nodes, nodes]`.

    An edge from node `i` to node `j` becomes the entry `[i, j]`, with its `edge_weight` or else 1.
    Duplicate edges stay duplicate entries. No other field is converted.

    Args:
        data: A graph with one type of nodes and one type of edges.
    """
    import scipy.sparse

    index, real = real_edges(data)
    values = (
        np.ones(len(real), np.float32)
        if data.edge_weight is None
        else dense_values("edge_weight", data.edge_weight)
    )
    return scipy.sparse.coo_array((values[real], tuple(index)), (data.num_nodes,) * 2)
