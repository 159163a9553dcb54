"""A user's layer to convert. It needs PyG, which `support.porting` does not."""

import torch
import torch_geometric.nn as pyg
from torch import nn

from support.porting import WIDTH as F


class Own(pyg.MessagePassing):
    def __init__(self):
        super().__init__("mean")
        self.net = nn.Sequential(nn.Linear(2 * F + 1, F), nn.SiLU())

    def forward(self, x, pos, edge_index):
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i, x_j, pos_i, pos_j):
        square = (pos_i - pos_j).square().sum(-1, keepdim=True)
        return self.net(torch.cat([x_i, x_j, square], -1))
