"""Transforms: functions from a graph to a changed copy, named as in `torch_geometric.transforms`.

Each takes xgnn's `Data` or PyG's, with NumPy, torch or JAX arrays. It returns the same kind of
graph with the same kind of arrays, and leaves its input as it was. Call a transform yourself, or
pass it as `transform` to a data set or a loader.

```python
import xgnn
import xgnn.transforms as T

transform = T.Compose([T.NormalizeFeatures(), T.AddSelfLoops()])
data = transform(xgnn.data.karate_club())
assert data.num_edges == 156 + 34
```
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
