"""A user's classes, as the docs of release 0.1.0 had them written. Stored pickles name them."""

import numpy as np
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops
from xgnn.spec import Buffer, Constant, Normal, Parameter, Random, Tied, Uniform, glorot


class Relative(layers.MessagePassing):
    nn: object
    aggr: object = "max"

    def parts(self):
        return {"nn": self.nn}

    def message(self, m, edges):
        return edges.apply(m.nn, ops.concat([edges.x_i, edges.x_j - edges.x_i]))

    def update(self, m, aggregated, x):
        return x + aggregated


class EveryPart(Layer):
    """Its options hold a part of each kind, so its pickles do too."""

    held: dict

    def parts(self):
        return self.held

    def forward(self, m, x, edge_index):
        graph, weight = ops.as_graph(edge_index, x)
        x = m.act(m.again(m.lin(ops.spmm(graph, x, weight, "mean")))) @ m.weight
        x = m.by_name["b"](m.steps[1](m.steps[0](x))) * m.gate + m.shift + m.noise + m.mean
        return x * m.random.uniform(x) if m.training else x


def every_part(width):
    return EveryPart(
        {
            "lin": layers.Linear(width, width),
            "again": Tied("lin"),
            "act": ops.relu,
            "weight": Parameter((width, width), glorot(width, width)),
            "gate": Parameter((), Constant(0.5)),
            "shift": Parameter((width,), Uniform(0.5)),
            "noise": Parameter((width,), Normal(0.1)),
            "mean": Buffer((width,), 0.25),
            "steps": [layers.Linear(width, width), ops.tanh],
            "by_name": {"b": layers.Dropout(0.5), "a": layers.Linear(width, 1)},
            "random": Random(),
            "nothing": None,
        }
    )


class DoubledInTorch(xgnn.torch.GCNConv):
    def forward(self, x, edge_index):
        return 2 * super().forward(x, edge_index)


class DoubledInNnx(xgnn.flax.GCNConv):
    def __call__(self, x, edge_index):
        return 2 * super().__call__(x, edge_index)


class TorchNet(torch.nn.Module):
    """Native modules inside xgnn's and around them, and functions that fx records by name."""

    def __init__(self):
        super().__init__()
        self.first = DoubledInTorch(5, 4)
        self.attention = xgnn.torch.GATConv(4, 2, heads=2, dropout=0.5)
        self.gin = xgnn.torch.GINConv(torch.nn.Linear(4, 4))
        self.pna = xgnn.torch.SAGEConv(4, 4, aggr=["max", "softmax"])

    def forward(self, x, edge_index, batch):
        x = ops.relu(self.attention(self.first(x, edge_index), edge_index))
        x = self.pna(self.gin(x, edge_index), ops.add_self_loops(edge_index)[0])
        return xgnn.torch.global_mean_pool(x, batch) + ops.scatter(x, batch, reduce="max")


class NnxNet(nnx.Module):
    def __init__(self, rngs):
        self.first = DoubledInNnx(5, 4, rngs=rngs)
        self.attention = xgnn.flax.GATConv(4, 2, heads=2, dropout=0.5, rngs=rngs)
        self.gin = xgnn.flax.GINConv(nnx.Linear(4, 4, rngs=rngs), rngs=rngs)

    def __call__(self, x, edge_index, batch):
        x = self.gin(self.attention(self.first(x, edge_index), edge_index), edge_index)
        return xgnn.flax.global_max_pool(x, batch, 3)


class OnRecords(torch.nn.Module):
    """An export of it names the types of its arguments."""

    def __init__(self):
        super().__init__()
        self.conv = xgnn.torch.GCNConv(5, 3)

    def forward(self, graph, data):
        return self.conv(data.x, graph)


def arrays(result):
    """The arrays in a result, as NumPy's."""
    if isinstance(result, xgnn.data.Data):
        result = vars(result)
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, tuple | list):
        return [array for member in result for array in arrays(member)]
    if isinstance(result, torch.Tensor):
        result = result.detach()
    return [] if result is None else [np.asarray(result)]
