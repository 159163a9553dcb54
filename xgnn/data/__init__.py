"""Graphs as NumPy arrays for either framework: data sets, readers, converters and loaders.

Importing this package imports neither torch nor JAX. `xgnn.data.torch` has the same data sets and
loaders with torch tensors as their default.

```python
import xgnn

data = xgnn.data.karate_club()
for batch in xgnn.data.NeighborLoader(data, [5, 5], batch_size=8, shuffle=True):
    seeds = batch.x[: batch.batch_size]
```
"""

from xgnn.core.record import Data, HeteroData, Store
from xgnn.data.converters.ase import from_ase
from xgnn.data.converters.jraph import from_jraph, to_jraph
from xgnn.data.converters.networkx import from_networkx, to_networkx
from xgnn.data.converters.pyg import from_pyg, to_pyg
from xgnn.data.converters.scipy import from_scipy, to_scipy
from xgnn.data.datasets.collection import Dataset
from xgnn.data.datasets.karate import karate_club
from xgnn.data.datasets.named import Planetoid, TUDataset
from xgnn.data.datasets.planetoid import planetoid
from xgnn.data.datasets.tu import tu
from xgnn.data.fields.kinds import Rule
from xgnn.data.fields.stores import Member
from xgnn.data.io.edge_list import read_edge_list
from xgnn.data.io.node_table import read_node_table
from xgnn.data.io.npz import read_npz
from xgnn.data.loaders.batch import Batch
from xgnn.data.loaders.clusters import ClusterData, ClusterLoader
from xgnn.data.loaders.delivery import OnHost
from xgnn.data.loaders.graphs import DataLoader
from xgnn.data.loaders.links import LinkNeighborLoader
from xgnn.data.loaders.negatives import Candidates, Negatives, NegativeSampling
from xgnn.data.loaders.neighbors import NeighborLoader
from xgnn.data.loaders.saint import (
    GraphSAINTEdgeSampler,
    GraphSAINTNodeSampler,
    GraphSAINTRandomWalkSampler,
    GraphSAINTSampler,
)
from xgnn.data.loaders.sampling import Sampler
from xgnn.data.loaders.subgraphs import Entries, Fields
from xgnn.data.loaders.walks import RandomWalkLoader, Walker
from xgnn.files.names import publish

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
    "GraphSAINTSampler",
    "HeteroData",
    "LinkNeighborLoader",
    "NegativeSampling",
    "NeighborLoader",
    "Planetoid",
    "RandomWalkLoader",
    "Store",
    "TUDataset",
    "from_ase",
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
publish(
    __name__,
    Candidates,
    Entries,
    Fields,
    Member,
    Negatives,
    OnHost,
    Rule,
    Sampler,
    Walker,
)
