"""Takes apart a graph that holds several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.fields.values import rows_of


def separated(data: Data) -> list[Data]:
    """The graphs of one whose `batch` is in any order. `y` may be of the nodes or of the graphs."""
    batch, index = data.batch, data.edge_index
    if (batch < 0).any() or (batch[index[0]] != batch[index[1]]).any():
        raise ValueError("a node belongs to no graph, or an edge joins two graphs")
    count = int(batch.max()) + 1

    def members(owners: NDArray[np.int64]) -> list[NDArray[np.intp]]:
        return np.split(
            np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=count))[:-1]
        )

    graphs, ranks = [], np.empty(len(batch), np.int64)
    for place, (nodes, edges) in enumerate(
        zip(members(batch), members(batch[index[0]]), strict=True)
    ):
        ranks[nodes] = np.arange(len(nodes))
        fields = {"edge_index": ranks[index[:, edges]], "num_nodes": len(nodes)}
        for name, value in vars(data).items():
            if name in (*fields, "batch", "ptr", "class_names", "num_graphs") or value is None:
                continue
            choices: dict[Any, Any] = {count: slice(place, place + 1), len(batch): nodes}
            if name.startswith("edge_"):
                choices = {index.shape[1]: edges}
            chosen = choices.get(rows_of(value))
            fields[name] = value if chosen is None else value[chosen]
        graphs.append(Data(**fields))
    return graphs
