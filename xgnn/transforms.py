"""Functions from a graph to a changed copy, named as in `torch_geometric.transforms`.

Each takes xgnn's `Data` or PyG's, with NumPy's, torch's or JAX's arrays, and gives the same back.
"""

from xgnn.data.transforms.base import BaseTransform, Compose, ToDevice
from xgnn.data.transforms.edges import AddSelfLoops, KNNGraph, RadiusGraph, ToUndirected
from xgnn.data.transforms.encodings import AddLaplacianEigenvectorPE, AddRandomWalkPE
from xgnn.data.transforms.features import Constant, NormalizeFeatures, OneHotDegree
from xgnn.data.transforms.geometry import Cartesian, Distance
from xgnn.data.transforms.link_split import RandomLinkSplit
from xgnn.data.transforms.node_split import RandomNodeSplit
from xgnn.files.names import publish

__all__ = [
    "AddLaplacianEigenvectorPE",
    "AddRandomWalkPE",
    "AddSelfLoops",
    "BaseTransform",
    "Cartesian",
    "Compose",
    "Constant",
    "Distance",
    "KNNGraph",
    "NormalizeFeatures",
    "OneHotDegree",
    "RadiusGraph",
    "RandomLinkSplit",
    "RandomNodeSplit",
    "ToDevice",
    "ToUndirected",
]
publish(__name__)
