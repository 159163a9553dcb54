"""Takes apart a graph that holds several."""

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data


def members_of(owners: NDArray[np.integer], count: int) -> list[NDArray[np.intp]]:
    """For each of `count` groups, the ascending indices at which `owners` names that group."""
    ends = np.bincount(owners, minlength=count).cumsum()
    return np.split(np.argsort(owners, kind="stable"), ends[:-1])


def separated(data: Data) -> list[Data]:
    """Splits a graph by its `batch`, which may be unsorted. `y` has a row for each graph."""
    batch, index = data.batch, data.edge_index
    if (batch[index[0]] != batch[index[1]]).any():
        raise ValueError("an edge joins two graphs")

    count = int(batch.max()) + 1
    members = zip(members_of(batch, count), members_of(batch[index[0]], count), strict=True)
    graphs, ranks = [], np.empty(len(batch), np.int64)
    for place, (nodes, edges) in enumerate(members):
        ranks[nodes] = np.arange(len(nodes))
        rows = {"x": nodes, "y": [place], "edge_attr": edges, "edge_weight": edges}
        fields = {name: x[rows[name]] for name in rows if (x := getattr(data, name)) is not None}
        graphs.append(Data(**fields, edge_index=ranks[index[:, edges]], num_nodes=len(nodes)))
    return graphs
