"""The works' layers in torch. The users' are written on PyG, and know nothing of xgnn."""

import math
from collections.abc import Callable
from types import ModuleType

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from benchmarks.messages.works import AGGREGATORS, CUTOFF, GAUSSIANS, HEADS, SCALERS, WIDTH


def network(inputs: int, activation: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, WIDTH), activation, nn.Linear(WIDTH, WIDTH))


class EGNN(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.net = network(2 * WIDTH + 1, nn.SiLU()).append(nn.SiLU())

    def forward(self, x: Tensor, edge_index: Tensor, pos: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i: Tensor, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        squared_distance = ((pos_i - pos_j) ** 2).sum(dim=-1, keepdim=True)
        return self.net(torch.cat([x_i, x_j, squared_distance], dim=-1))


class MeshGraphNet(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.net = network(3 * WIDTH, nn.ReLU())
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_i: Tensor, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        return edge_attr + self.norm(self.net(torch.cat([edge_attr, x_i, x_j], dim=-1)))


class ShiftedSoftplus(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.softplus(x) - math.log(2)


class SchNetFilter(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.net = network(GAUSSIANS, ShiftedSoftplus())
        self.register_buffer("centres", torch.linspace(0, CUTOFF, GAUSSIANS), persistent=False)
        self.gamma = 0.5 * ((GAUSSIANS - 1) / CUTOFF) ** 2

    def forward(self, x: Tensor, edge_index: Tensor, pos: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        distance = (pos_i - pos_j).norm(dim=-1, keepdim=True)
        basis = torch.exp(-self.gamma * (distance - self.centres) ** 2)
        return x_j * self.net(basis)


USERS: dict[str, Callable[[], nn.Module]] = {
    "egnn": EGNN,
    "meshgraphnet": MeshGraphNet,
    "schnet": SchNetFilter,
    "forces": SchNetFilter,
}

# From `torch_geometric.nn` or `xgnn.torch`, and the histogram of the degrees.
BUILT_IN: dict[str, Callable[[ModuleType, Tensor], nn.Module]] = {
    "gine": lambda library, deg: library.GINEConv(network(WIDTH, nn.ReLU())),
    "resgated": lambda library, deg: library.ResGatedGraphConv(WIDTH, WIDTH),
    "edgeconv": lambda library, deg: library.EdgeConv(network(2 * WIDTH, nn.ReLU())),
    "cg": lambda library, deg: library.CGConv(WIDTH, dim=WIDTH),
    "pna": lambda library, deg: library.PNAConv(WIDTH, WIDTH, AGGREGATORS, SCALERS, deg),
    "gen": lambda library, deg: library.GENConv(WIDTH, WIDTH),
    "gcn": lambda library, deg: library.GCNConv(WIDTH, WIDTH),
    "gat": lambda library, deg: library.GATConv(WIDTH, WIDTH // HEADS, HEADS),
}
