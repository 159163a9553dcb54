"""Converts from and to PyG and SciPy, and holds what all the converters share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.frameworks import to_torch
from xgnn.core.record import Data, is_numeric
from xgnn.data.batches import OF_A_BATCH
from xgnn.data.fields import as_numpy, check_detached, dense, held, is_scipy, is_tensor
from xgnn.data.stores import by_type, merged, of_pyg

# What other libraries' graphs say in their own way.
STRUCTURE = ("edge_index", "num_nodes", *OF_A_BATCH)


def mapped(function: Callable[[Array], Array], store: Mapping[str, Array]) -> dict[str, Array]:
    return {name: function(value) for name, value in store.items() if value is not None}


def dense_values(name: str, value: Array) -> Array:
    """As dense NumPy, for a library that has no use for a gradient."""
    check_detached(name, value)
    return as_numpy(dense(name, value))


def from_pyg(data: Any) -> Data:
    """Converts PyG's `Data`, `Batch` or `HeteroData`. Of the last, each field is a dict by type.

    Tensors become NumPy arrays, except those that NumPy cannot stand for: sparse ones, bfloat16,
    and those with a gradient.
    """
    result = merged({key: mapped(held, store) for key, store in of_pyg(data).items()})
    if hasattr(data, "node_types") and result.edge_index is None:
        result.edge_index = {}  # which is what marks it as heterogeneous
    if hasattr(type(data), "num_graphs"):
        result.num_graphs = data.num_graphs
    return result


def to_pyg(data: Data) -> Any:
    """Converts to PyG's `Data`, or to `HeteroData` if the edges are a dict by type.

    Tensors stay as they are, and the others share the arrays' memory where they can.
    """
    import torch_geometric.data

    def tensor(value: Array) -> Array:
        if type(value) is dict:
            return {key: tensor(member) for key, member in value.items()}
        value = value if is_tensor(value) else held(value)
        return to_torch(value) if is_numeric(value) else value

    if not isinstance(data.edge_index, dict):
        return torch_geometric.data.Data(**mapped(tensor, vars(data)))
    result = torch_geometric.data.HeteroData()
    for key, store in by_type(data).items():
        for name, value in mapped(tensor, store).items():
            setattr(result if key is None else result[key], name, value)
    return result


def from_scipy(matrix: Any) -> Data:
    """Converts a square sparse matrix, whose values become `edge_weight`.

    Each stored entry [i, j] is an edge from i to j, as in PyG. A layer's `adj_t` is the transpose.
    """
    if not is_scipy(matrix) or matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        found = f"{type(matrix).__name__} of shape {list(np.shape(matrix))}"
        raise ValueError(f"matrix is a {found}; expected a square sparse matrix")
    entries = matrix.tocoo()
    index = np.stack([entries.row, entries.col]).astype(np.int64)
    return Data(edge_index=index, edge_weight=entries.data, num_nodes=matrix.shape[0])


def real_edges(data: Data) -> tuple[Any, Any]:
    """The edges that are not padding, and their mask."""
    if isinstance(data.edge_index, dict):
        raise ValueError("data has several types of edges, which this library cannot hold")
    index = np.zeros((2, 0), np.int64) if data.edge_index is None else as_numpy(data.edge_index)
    real = (index >= 0).all(0)
    return index[:, real], real


def to_scipy(data: Data) -> Any:
    """Converts to a COO array [sources, targets] of `edge_weight`, or of ones. Duplicates stay."""
    import scipy.sparse

    index, real = real_edges(data)
    values = (
        np.ones(len(real), np.float32)
        if data.edge_weight is None
        else dense_values("edge_weight", data.edge_weight)
    )
    return scipy.sparse.coo_array((values[real], tuple(index)), (data.num_nodes,) * 2)
