"""Converts from and to PyG's graphs."""

from typing import Any

from xgnn.core.record import Data, is_numeric
from xgnn.data.converters.shared import given
from xgnn.data.fields.stores import by_type, merged, of_pyg
from xgnn.data.fields.values import held, is_tensor, map_dicts
from xgnn.ops.frameworks import to_torch


def from_pyg(data: Any) -> Data:
    """Converts PyG's `Data`, `Batch` or `HeteroData` to xgnn's `Data`.

    Tensors become NumPy arrays, unless they are sparse, are bfloat16 or require a gradient. From a
    `HeteroData`, each field becomes a dict by node or edge type.

    Args:
        data: PyG's graph.
    """
    result = merged({key: held(given(store)) for key, store in of_pyg(data).items()})
    if hasattr(data, "node_types") and result.edge_index is None:
        result.edge_index = {}  # which is what marks it as heterogeneous
    if hasattr(type(data), "num_graphs"):
        result.num_graphs = data.num_graphs
    return result


def to_pyg(data: Data) -> Any:
    """Converts a graph to PyG's `Data`, or to `HeteroData` if it has several types.

    Tensors stay as they are. Other arrays become tensors that share their memory where they can.

    Args:
        data: xgnn's graph.
    """
    import torch_geometric.data

    def tensor(value: object) -> object:
        array = value if is_tensor(value) else held(value)
        return to_torch(array) if is_numeric(array) else array

    if not isinstance(data.edge_index, dict):
        return torch_geometric.data.Data(**map_dicts(tensor, given(vars(data))))
    result = torch_geometric.data.HeteroData()
    for key, store in by_type(data).items():
        for name, value in map_dicts(tensor, given(store)).items():
            setattr(result if key is None else result[key], name, value)
    return result
