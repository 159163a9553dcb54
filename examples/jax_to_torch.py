"""Trains a GCN in JAX, and shows that torch gives the same predictions from its checkpoint.

Usage: python examples/jax_to_torch.py [a Planetoid folder, such as data/Cora]
"""

import sys
import tempfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Graph, Layer, layers, ops


class GCN(Layer):
    """The model, written once for both frameworks."""

    in_channels: int
    classes: int

    def parts(self):
        return {
            "conv1": layers.GCNConv(self.in_channels, 16),
            "conv2": layers.GCNConv(16, self.classes),
            "dropout": layers.Dropout(0.5),
        }

    def forward(self, m, x, edge_index):
        x = m.dropout(ops.relu(m.conv1(x, edge_index)))
        return m.conv2(x, edge_index)


@nnx.jit
def step(model, optimizer, x, graph, y, mask):
    def loss(model):
        losses = optax.softmax_cross_entropy_with_integer_labels(model(x, graph), y)
        return losses.mean(where=mask)

    value, gradients = nnx.value_and_grad(loss)(model)
    optimizer.update(model, gradients)
    return value


if len(sys.argv) > 1:
    folder = Path(sys.argv[1]).resolve()
    data = xgnn.data.planetoid(folder.parent, folder.name)
else:
    data = xgnn.data.karate_club()
spec = GCN(data.num_features, data.num_classes)
graph = Graph.from_edge_index(data.edge_index, data.num_nodes)

print(f"Training in JAX on {graph}")
in_jax, x = xgnn.flax.module(spec, rngs=nnx.Rngs(0)), jnp.asarray(data.x)
optimizer = nnx.Optimizer(in_jax, optax.adam(0.01), wrt=nnx.Param)
for epoch in range(1, 101):
    loss = step(in_jax, optimizer, x, graph, data.y, data.train_mask)
    if epoch % 25 == 0:
        print(f"  epoch {epoch:3}: loss {loss:.4f}")
in_jax.eval()

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch) / "gcn.safetensors"
    xgnn.checkpoint.save(in_jax, path)
    in_torch = xgnn.checkpoint.load(xgnn.torch.module(spec), path).eval()
print("Saved a checkpoint in JAX, and loaded it in torch")

with torch.no_grad():
    logits = {"JAX": np.asarray(in_jax(x, graph)), "torch": in_torch(data.x, graph).numpy()}
for name, values in logits.items():
    print(f"  {name:5} test accuracy: {(values.argmax(1) == data.y)[data.test_mask].mean():.1%}")
agree = logits["JAX"].argmax(1) == logits["torch"].argmax(1)
difference = abs(logits["JAX"] - logits["torch"]).max()
print(f"{agree.sum()} of {agree.size} predictions agree; logits differ by at most {difference:.1e}")
sys.exit(0 if agree.all() else 1)
