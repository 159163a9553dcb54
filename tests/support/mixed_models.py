"""One model as a user of each library writes it: xgnn's convolutions among native layers.

Every width is 4 where it can be, so that no shape gives a layout away.
"""

import jax
import numpy as np
import torch
from flax import linen, nnx
from torch import nn

import xgnn

RNG = np.random.default_rng(0)
INPUTS = RNG.integers(4, size=9), RNG.integers(9, size=(2, 30))
TARGET = RNG.normal(size=(9, 4)).astype(np.float32)


class InTorch(nn.Module):
    def __init__(self, library=xgnn.torch):
        super().__init__()
        self.embed, self.gru = nn.Embedding(4, 4), nn.GRUCell(4, 4)
        self.convs = nn.ModuleList(
            [library.GCNConv(4, 4), library.GATv2Conv(4, 4, share_weights=True)]
        )
        self.norms = nn.ModuleDict({"batch": nn.BatchNorm1d(4), "layer": nn.LayerNorm(4)})
        self.window = nn.Conv1d(4, 4, 3, padding=1)
        self.head = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
        self.again = self.tied = nn.Linear(4, 4)

    def forward(self, ids, edge_index):
        x = self.norms["batch"](self.convs[0](self.embed(ids), edge_index))
        x = self.gru(self.norms["layer"](self.convs[1](x, edge_index)), x)
        return self.tied(self.again(self.head(self.window(x.T[None])[0].T)))


class InNnx(nnx.Module):
    def __init__(self, epsilon=1e-5, momentum=0.9):
        made = {"rngs": nnx.Rngs(0)}
        self.embed, self.gru = nnx.Embed(4, 4, **made), nnx.GRUCell(4, 4, **made)
        self.gru.dense_h = nnx.Linear(4, 12, **made)
        first, second = xgnn.flax.GCNConv, xgnn.flax.GATv2Conv
        self.convs = nnx.List([first(4, 4, **made), second(4, 4, share_weights=True, **made)])
        self.norms = nnx.Dict(
            batch=nnx.BatchNorm(4, momentum=momentum, **made),
            layer=nnx.LayerNorm(4, epsilon=epsilon, **made),
        )
        self.window = nnx.Conv(4, 4, 3, **made)
        self.head = nnx.Sequential(nnx.Linear(4, 4, **made), nnx.tanh, nnx.Linear(4, 4, **made))
        self.again = self.tied = nnx.Linear(4, 4, **made)

    def __call__(self, ids, edge_index):
        x = self.norms["batch"](self.convs[0](self.embed(ids), edge_index))
        x = self.gru(x, self.norms["layer"](self.convs[1](x, edge_index)))[0]
        return self.tied(self.again(self.head(self.window(x[None])[0])))


class InLinen(linen.Module):
    def setup(self):
        self.embed, self.gru = linen.Embed(4, 4), linen.GRUCell(4)
        self.convs = [xgnn.linen.GCNConv(4, 4), xgnn.linen.GATv2Conv(4, 4, share_weights=True)]
        self.norms = {"batch": linen.BatchNorm(True, momentum=0.9), "layer": linen.LayerNorm(1e-5)}
        self.window = linen.Conv(4, 3)
        self.head = linen.Sequential([linen.Dense(4), linen.tanh, linen.Dense(4)])
        self.again = linen.Dense(4)

    def __call__(self, ids, edge_index):
        x = self.norms["batch"](self.convs[0](self.embed(ids), edge_index))
        x = self.gru(x, self.norms["layer"](self.convs[1](x, edge_index)))[0]
        return self.again(self.again(self.head(self.window(x[None])[0])))


def in_linen():
    shapes = jax.eval_shape(InLinen().init, jax.random.key(0), *INPUTS)
    return InLinen().bind(jax.tree.map(lambda x: jax.device_put(np.zeros(x.shape, "f4")), shapes))


def trained(library=xgnn.torch):
    """With running statistics that have moved."""
    torch.manual_seed(0)
    model = InTorch(library)
    model(*map(torch.tensor, INPUTS))
    for parameter in model.parameters():
        parameter.data += torch.rand_like(parameter) / 4
    return model


MAKERS = {"torch": InTorch, "nnx": InNnx, "linen": in_linen}
