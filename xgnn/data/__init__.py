"""Graphs as NumPy arrays, for either framework: data sets, files, other libraries, and loaders."""

from xgnn.core.record import Data

from .citation import planetoid
from .convert import from_pyg, from_scipy, to_pyg, to_scipy
from .edge_list import read_edge_list
from .jraph_graphs import from_jraph, to_jraph
from .karate import karate_club
from .loader import DataLoader
from .neighbors import LinkNeighborLoader, NeighborLoader
from .networkx_graphs import from_networkx, to_networkx
from .node_table import read_node_table
from .npz import read_npz
from .tu_format import tu

__all__ = [
    "Data",
    "DataLoader",
    "LinkNeighborLoader",
    "NeighborLoader",
    "from_jraph",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "karate_club",
    "planetoid",
    "read_edge_list",
    "read_node_table",
    "read_npz",
    "to_jraph",
    "to_networkx",
    "to_pyg",
    "to_scipy",
    "tu",
]
