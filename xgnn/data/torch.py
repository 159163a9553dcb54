"""The data sets and loaders of `xgnn.data`, with `framework="torch"` as their default.

In a program written for PyG, import from here what came from `torch_geometric.data`,
`torch_geometric.datasets`, `torch_geometric.loader` and `torch_geometric.sampler`. `Data`,
`HeteroData`, `Batch`, `Dataset`, `ClusterData` and `NegativeSampling` are here too, unchanged.
"""

from typing import Any

from xgnn import data
from xgnn.data import Batch, ClusterData, Data, Dataset, HeteroData, NegativeSampling
from xgnn.files.names import publish


class _InTorch:
    def __init__(self, *arguments: Any, framework: str = "torch", **options: Any) -> None:
        super().__init__(*arguments, **options | {"framework": framework})


class Planetoid(_InTorch, data.Planetoid):
    """[`Planetoid`][xgnn.data.Planetoid] with torch tensors."""


class TUDataset(_InTorch, data.TUDataset):
    """[`TUDataset`][xgnn.data.TUDataset] with torch tensors."""


class DataLoader(_InTorch, data.DataLoader):
    """[`DataLoader`][xgnn.data.DataLoader] with torch tensors."""


class NeighborLoader(_InTorch, data.NeighborLoader):
    """[`NeighborLoader`][xgnn.data.NeighborLoader] with torch tensors."""


class LinkNeighborLoader(_InTorch, data.LinkNeighborLoader):
    """[`LinkNeighborLoader`][xgnn.data.LinkNeighborLoader] with torch tensors."""


class ClusterLoader(_InTorch, data.ClusterLoader):
    """[`ClusterLoader`][xgnn.data.ClusterLoader] with torch tensors."""


class GraphSAINTNodeSampler(_InTorch, data.GraphSAINTNodeSampler):
    """[`GraphSAINTNodeSampler`][xgnn.data.GraphSAINTNodeSampler] with torch tensors."""


class GraphSAINTEdgeSampler(_InTorch, data.GraphSAINTEdgeSampler):
    """[`GraphSAINTEdgeSampler`][xgnn.data.GraphSAINTEdgeSampler] with torch tensors."""


class GraphSAINTRandomWalkSampler(_InTorch, data.GraphSAINTRandomWalkSampler):
    """[`GraphSAINTRandomWalkSampler`][xgnn.data.GraphSAINTRandomWalkSampler] with torch tensors."""


class RandomWalkLoader(_InTorch, data.RandomWalkLoader):
    """[`RandomWalkLoader`][xgnn.data.RandomWalkLoader] with torch tensors."""


__all__ = [
    "Batch",
    "ClusterData",
    "ClusterLoader",
    "Data",
    "DataLoader",
    "Dataset",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "HeteroData",
    "LinkNeighborLoader",
    "NegativeSampling",
    "NeighborLoader",
    "Planetoid",
    "RandomWalkLoader",
    "TUDataset",
]
publish(__name__)
