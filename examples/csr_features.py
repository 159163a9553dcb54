"""Trains GCN, SAGE, GIN and GAT on Cora, with the node features as a sparse CSR matrix.

    python examples/csr_features.py FOLDER

FOLDER holds Cora, or is where it is downloaded to. The features stay sparse through the dropout
and into the first convolution.
"""

import sys
from typing import Any

import jax
import numpy as np
import optax
import torch
from flax import nnx
from jax.experimental.sparse import BCSR

import xgnn
from xgnn import Graph, Layer, layers, ops

EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 100, 0.01, 5e-4
CONVS = {
    "GCN": layers.GCNConv,
    "SAGE": layers.SAGEConv,
    "GIN": lambda fan_in, out: layers.GINConv(layers.MLP([fan_in, 16, out], norm=None)),
    "GAT": lambda fan_in, out: layers.GATConv(fan_in, out, heads=2, concat=False, dropout=0.5),
}


class Network(Layer):
    conv: str
    features: int
    classes: int

    def parts(self) -> dict[str, Any]:
        return {
            "dropout": layers.Dropout(0.5),  # unlike torch's and Flax's, it takes a CSR matrix
            "conv1": CONVS[self.conv](self.features, 16),
            "conv2": CONVS[self.conv](16, self.classes),
        }

    def forward(self, m: Any, x: Any, graph: Graph) -> Any:
        x = ops.relu(m.conv1(m.dropout(x), graph))
        return m.conv2(m.dropout(x), graph)


def in_torch(spec: Network, data: Any, graph: Graph, epochs: int) -> Any:
    torch.manual_seed(0)
    model = xgnn.torch.module(spec)
    inputs = torch.tensor(data.x).to_sparse_csr(), xgnn.to_torch(graph)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    labels = torch.tensor(data.y[data.train_mask]).long()
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(*inputs)[data.train_mask], labels).backward()
        optimizer.step()
    return model.eval()(*inputs).detach().numpy()


def in_jax(spec: Network, data: Any, graph: Graph, epochs: int) -> Any:
    model = xgnn.flax.module(spec, rngs=nnx.Rngs(0))
    inputs = BCSR.fromdense(data.x), jax.device_put(graph)
    adam = optax.chain(optax.add_decayed_weights(WEIGHT_DECAY), optax.adam(LEARNING_RATE))
    optimizer, labels = nnx.Optimizer(model, adam, wrt=nnx.Param), data.y[data.train_mask]

    def loss(model: Any, inputs: Any) -> Any:
        logits = model(*inputs)[data.train_mask]
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @nnx.jit
    def step(model: Any, optimizer: Any, inputs: Any) -> None:
        optimizer.update(model, nnx.grad(loss)(model, inputs))

    for _ in range(epochs):
        step(model, optimizer, inputs)
    model.eval()
    return np.asarray(nnx.jit(lambda model, inputs: model(*inputs))(model, inputs))


def logits(data: Any, conv: str, train: Any, epochs: int = EPOCHS) -> Any:
    spec = Network(conv, data.x.shape[1], int(data.y.max()) + 1)
    return train(spec, data, Graph.from_edge_index(data.edge_index, len(data.x)), epochs)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cora = xgnn.data.planetoid(sys.argv[1], "Cora")
    for conv in CONVS:
        for train in (in_torch, in_jax):
            score = (logits(cora, conv, train).argmax(1) == cora.y)[cora.test_mask].mean()
            print(f"Test accuracy of {conv} {train.__name__.replace('_', ' ')}: {score:.1%}")
