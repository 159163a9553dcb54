"""Traces a model with `torch.fx.symbolic_trace`, including custom convolutions and aggregations.

    python examples/fx_trace.py

Each xgnn layer becomes one node of the fx graph. So the layer still checks its arguments whenever
the traced model runs.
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
    """The maximum minus the minimum. fx does not trace into a spec, so a spec may branch."""

    def reduce(self, m: Any, groups: Graph, x: Any) -> Any:
        if x.shape[0] == 0:
            raise ValueError("x has no rows, and so no spread")
        return ops.aggregate(groups, x, "max") - ops.aggregate(groups, x, "min")


class ScaledSum(xgnn.torch.SumAggregation):
    """fx traces this subclass's `forward`, and records `super().forward` as one node."""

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
