"""Stock `torch.fx.symbolic_trace` on convolutions and aggregations, a user's own among them.

Each layer becomes one node of the graph, so its checks run whenever the traced model does.
"""

from typing import Any

import torch
from torch import Tensor, nn

import xgnn
from xgnn import Graph, layers, ops


class Difference(layers.MessagePassing):
    """x'_i = x_i + mean_j (x_j - x_i)"""

    aggr: str = "mean"

    def message(self, m: Any, edges: Any) -> Any:
        return edges.x_j - edges.x_i

    def update(self, m: Any, aggregated: Any, x: Any) -> Any:
        return x + aggregated


class Spread(layers.Aggregation):
    """The maximum less the minimum. fx never enters a spec, so it may branch on its inputs."""

    def reduce(self, m: Any, groups: Graph, x: Any) -> Any:
        if x.shape[0] == 0:
            raise ValueError("x has no rows, and so no spread")
        return ops.aggregate(groups, x, "max") - ops.aggregate(groups, x, "min")


class ScaledSum(xgnn.torch.SumAggregation):
    """A module's subclass. fx traces its `forward`, and records the inherited one as a node."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(0.1))

    def forward(self, x: Tensor, index: Tensor, dim_size: int | None = None) -> Tensor:
        return self.scale * super().forward(x, index, dim_size=dim_size)


class Classifier(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.gcn = xgnn.torch.GCNConv(features, 16)
        self.gat = xgnn.torch.GATConv(16, 4, heads=4, dropout=0.5)
        self.sage = xgnn.torch.SAGEConv(16, 16, aggr=Spread())
        self.difference = xgnn.torch.module(Difference())
        self.readouts = nn.ModuleList(
            [
                xgnn.torch.MeanAggregation(),
                xgnn.torch.SoftmaxAggregation(learn=True),
                xgnn.torch.module(Spread()),
                ScaledSum(),
            ]
        )
        self.head = nn.Linear(16 * len(self.readouts), classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, size: int) -> Tensor:
        graph = Graph.from_edge_index(edge_index, x.shape[0])
        for conv in (self.gcn, self.gat, self.sage, self.difference):
            x = conv(x, graph).tanh()
        return self.head(torch.cat([read(x, batch, dim_size=size) for read in self.readouts], 1))


def rings(count: int, length: int, features: int = 8) -> tuple[Tensor, Tensor, Tensor, int]:
    """A batch of rings with random features."""
    node = torch.arange(count * length)
    batch = node // length
    edge_index = ops.to_undirected(torch.stack([node, batch * length + (node + 1) % length]))
    return torch.randn(len(node), features), edge_index, batch, count


if __name__ == "__main__":
    model = Classifier(8, 3).eval()
    traced = torch.fx.symbolic_trace(model)
    print(traced.code)
    for inputs in (rings(2, 5), rings(7, 12)):
        torch.testing.assert_close(traced(*inputs), model(*inputs))
    print("The traced model equals the eager one.")
    try:
        traced(*rings(2, 5, features=6))
    except ValueError as error:
        print(f"It still checks its arguments: {error}")
