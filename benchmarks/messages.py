"""Layers written for PyG, as PyG runs them and under `accelerate`: a forward and a backward pass.

Usage: python -m benchmarks.messages [POINTS]
"""

import copy
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

import xgnn
from benchmarks import memory

WIDTH, NEIGHBORS, ROUNDS = 64, 16, 31


def network(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))


class EGNN(pyg.MessagePassing):
    def __init__(self) -> None:
        super().__init__()
        self.net = network(2 * WIDTH + 1)

    def forward(self, x: Tensor, edge_index: Tensor, pos: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i: Tensor, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        return self.net(torch.cat([x_i, x_j, (pos_i - pos_j).square().sum(1, keepdim=True)], 1))


class Filter(pyg.MessagePassing):
    def __init__(self) -> None:
        super().__init__()
        self.net = network(WIDTH)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        return x_j * self.net(edge_attr)


# Each with the name of its third input, if it has one.
LAYERS: dict[str, tuple[Callable[[], nn.Module], str | None]] = {
    "A user's EGNN": (EGNN, "pos"),
    "A user's SchNet filter": (Filter, "edge_attr"),
    "`GCNConv`": (lambda: pyg.GCNConv(WIDTH, WIDTH), None),
    "`SAGEConv`, max": (lambda: pyg.SAGEConv(WIDTH, WIDTH, "max"), None),
    "`GATConv`": (lambda: pyg.GATConv(WIDTH, WIDTH // 8, 8), None),
    "`GINEConv`": (lambda: pyg.GINEConv(network(WIDTH)), "edge_attr"),
}


def measured(layer: nn.Module, x: Tensor, edge_index: Tensor, *more: Tensor) -> tuple[float, float]:
    """Milliseconds, and the peak in MB. The edges are a new tensor, so xgnn sorts them."""
    x, edge_index = x.clone().requires_grad_(), edge_index.clone()
    baseline, start = memory.reset_peak(), time.perf_counter()
    layer(x, edge_index, *more).square().sum().backward()
    return 1e3 * (time.perf_counter() - start), (memory.peak_above(baseline) or 0) / 1e6


def main(points: str = "20000") -> None:
    torch.manual_seed(0)
    pos, x = torch.rand(int(points), 3), torch.randn(int(points), WIDTH)
    edge_index = xgnn.torch.knn_graph(pos, NEIGHBORS)
    inputs: dict[Any, list[Tensor]] = {None: [], "pos": [pos]}
    inputs["edge_attr"] = [torch.randn(edge_index.shape[1], WIDTH)]
    print("| Layer | PyG: ms, MB | Accelerated: ms, MB | Faster | Smaller |\n|---|---|---|---|---|")
    for name, (make, third) in LAYERS.items():
        given = x, edge_index, *inputs[third]
        both = (theirs := make()), xgnn.torch.accelerate(copy.deepcopy(theirs))
        torch.testing.assert_close(both[1](*given), both[0](*given), rtol=1e-4, atol=1e-4)
        rounds = [[measured(layer, *given) for layer in both] for _ in range(ROUNDS)]  # in turns
        (ms, mb), (our_ms, our_mb) = (
            map(statistics.median, zip(*samples, strict=True))
            for samples in zip(*rounds, strict=True)
        )
        figures = f"{ms:.0f}, {mb:.0f} | {our_ms:.0f}, {our_mb:.0f}"
        print(f"| {name} | {figures} | {ms / our_ms:.1f}x | {mb / max(our_mb, 1):.1f}x |")


if __name__ == "__main__":
    main(*sys.argv[1:])
