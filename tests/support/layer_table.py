"""The table of layers. A row gets every check in test_layers.py."""

from typing import NamedTuple

import numpy as np
import torch

from xgnn import layers

NODES, TARGETS, EDGES = 9, 6, 30


class Row(NamedTuple):
    name: str
    channels: tuple
    options: dict
    edge_shape: tuple | None = None  # of the per-edge input after the first axis, if there is one
    lone_source: bool = False  # x is (x_source, None)

    def __repr__(self):
        options = [f"{key}={value}" for key, value in self.options.items()]
        extras = ["edge values"] * (self.edge_shape is not None) + [
            "no x_target"
        ] * self.lone_source
        return f"{self.name}({', '.join([*map(str, self.channels), *options, *extras])})"

    @property
    def spec(self):
        return getattr(layers, self.name)(*self.channels, **self.options)

    def inputs(self, edges=EDGES, seed=0):
        """Edges with duplicates and self-loops, in which the last target receives none."""
        rng = np.random.default_rng(seed)
        width = self.channels[0]
        targets = TARGETS if isinstance(width, tuple) else NODES
        if isinstance(width, tuple):
            x = tuple(_normal(rng, n, w) for n, w in zip((NODES, TARGETS), width, strict=True))
        else:
            x = _normal(rng, NODES, width)
        index = np.stack([rng.integers(NODES, size=edges), rng.integers(targets - 1, size=edges)])
        index[:, :3] = np.array([[1, 2, 0], [1, 2, 3]])[:, :edges]
        values = []
        if self.edge_shape is not None:
            values = [rng.uniform(0.2, 1.5, (edges, *self.edge_shape)).astype(np.float32)]
        return (x, None) if self.lone_source else x, index, *values


def _normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


WEIGHTED = ()

ROWS = [
    Row("GCNConv", (5, 3), {}),
    Row("GCNConv", (3, 5), {"bias": False}),
    Row("GCNConv", (5, 3), {}, WEIGHTED),
    Row("GCNConv", (4, 4), {"improved": True}),
    Row("GCNConv", (4, 4), {"improved": True}, WEIGHTED),
    Row("GCNConv", (5, 3), {"add_self_loops": False}),
    Row("GCNConv", (3, 5), {"add_self_loops": False}, WEIGHTED),
    Row("GCNConv", (5, 3), {"normalize": False}, WEIGHTED),
    Row("SAGEConv", (5, 3), {}),
    Row("SAGEConv", (3, 5), {"aggr": "sum", "bias": False}),
    Row("SAGEConv", (5, 3), {"aggr": "max", "normalize": True}),
    Row("SAGEConv", (5, 3), {"project": True, "root_weight": False}),
    Row("SAGEConv", ((5, 4), 3), {"aggr": "var"}),
    Row("SAGEConv", (5, 3), {}, lone_source=True),
    Row("GraphConv", (5, 3), {}),
    Row("GraphConv", (3, 5), {"aggr": "mean"}, WEIGHTED),
    Row("GraphConv", (5, 3), {"aggr": "mul"}),
    Row("GraphConv", ((5, 4), 3), {"aggr": "min", "bias": False}, WEIGHTED),
    Row("GATConv", (5, 3), {}),
    Row("GATConv", (5, 8), {"heads": 4, "concat": False, "residual": True, "dropout": 0.5}),
    Row("GATConv", ((5, 4), 3), {"heads": 2, "edge_dim": 2, "residual": True}, (2,)),
    Row("GATConv", (5, 3), {"edge_dim": 1, "fill_value": 0.5, "bias": False}, WEIGHTED),
    Row("GATConv", (5, 3), {"heads": 2, "add_self_loops": False, "negative_slope": 0.5}),
    Row("GATConv", (5, 3), {"heads": 2}, lone_source=True),
    Row("GATv2Conv", (5, 3), {"heads": 2}),
    Row("GATv2Conv", (5, 3), {"heads": 2, "share_weights": True, "residual": True}),
    Row(
        "GATv2Conv",
        ((5, 4), 3),
        {"heads": 2, "concat": False, "edge_dim": 2, "fill_value": "max"},
        (2,),
    ),
    Row("GATv2Conv", (5, 3), {"edge_dim": 2, "add_self_loops": False, "bias": False}, (2,)),
    Row("GATv2Conv", (5, 3), {"edge_dim": 2, "fill_value": torch.tensor([1.0, -2.0])}, (2,)),
    Row("TransformerConv", (5, 3), {"heads": 2}),
    Row("TransformerConv", ((5, 4), 3), {"heads": 2, "beta": True, "edge_dim": 2}, (2,)),
    Row(
        "TransformerConv",
        (5, 3),
        {"heads": 3, "concat": False, "root_weight": False, "bias": False},
    ),
]
