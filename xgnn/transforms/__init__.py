"""Edge features from the nodes' positions, named as in `torch_geometric.transforms`."""

from xgnn.files.names import publish
from xgnn.transforms.geometry import Cartesian, Distance

__all__ = ["Cartesian", "Distance"]
publish(__name__)
