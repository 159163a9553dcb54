"""Classifies the entities of the AIFB knowledge graph with two RGCN layers and no features.

    python examples/aifb.py aifb.npz

The file has the arrays `edge_index`, `edge_type`, `num_nodes`, `train_idx`, `train_y`, `test_idx`
and `test_y`. The settings are those of Schlichtkrull et al. 2018, with 30 bases.
"""

import sys
from typing import Any

import jax
import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Graph, Layer, layers, ops

EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 50, 0.01, 5e-4


class RGCN(Layer):
    nodes: int
    relations: int
    classes: int

    def parts(self) -> dict[str, Any]:
        return {
            "conv1": layers.RGCNConv(self.nodes, 16, self.relations, num_bases=30),
            "conv2": layers.RGCNConv(16, self.classes, self.relations, num_bases=30),
        }

    def forward(self, m: Any, graph: Graph, edge_type: Any) -> Any:
        x = m.conv1(None, graph, edge_type)  # without features, it learns a vector for each node
        return m.conv2(ops.relu(x), graph, edge_type)


def in_torch(spec: RGCN, data: Any, graph: Graph, seed: int) -> Any:
    torch.manual_seed(seed)
    model, inputs = xgnn.torch.module(spec), (xgnn.to_torch(graph), torch.tensor(data["edge_type"]))
    optimizer = torch.optim.Adam(
        model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    labels = torch.tensor(data["train_y"]).long()
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(*inputs)[data["train_idx"]], labels).backward()
        optimizer.step()
    return model(*inputs).detach().numpy()


@nnx.jit
def _step(model: Any, optimizer: Any, inputs: Any, nodes: Any, labels: Any) -> None:
    def loss(model: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(model(*inputs)[nodes], labels).mean()

    optimizer.update(model, nnx.grad(loss)(model))


_ADAM = optax.chain(optax.add_decayed_weights(WEIGHT_DECAY), optax.adam(LEARNING_RATE))


def in_jax(spec: RGCN, data: Any, graph: Graph, seed: int) -> Any:
    model = xgnn.flax.module(spec, rngs=nnx.Rngs(seed))
    inputs = jax.device_put((graph, data["edge_type"]))
    optimizer = nnx.Optimizer(model, _ADAM, wrt=nnx.Param)
    for _ in range(EPOCHS):
        _step(model, optimizer, inputs, data["train_idx"], data["train_y"])
    return np.asarray(model(*inputs))


def accuracies(path: Any, train: Any, seeds: int = 5) -> list[float]:
    """The test accuracy for each seed. `train` is `in_torch` or `in_jax`."""
    data = dict(np.load(path))
    nodes = int(data["num_nodes"])
    spec = RGCN(nodes, int(data["edge_type"].max()) + 1, int(data["train_y"].max()) + 1)
    graph = Graph.from_edge_index(data["edge_index"], nodes)
    predictions = [
        train(spec, data, graph, seed)[data["test_idx"]].argmax(1) for seed in range(seeds)
    ]
    return [float((found == data["test_y"]).mean()) for found in predictions]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for train in (in_torch, in_jax):
        score = np.mean(accuracies(sys.argv[1], train))
        print(f"Test accuracy {train.__name__.replace('_', ' ')}: {score:.1%}")
