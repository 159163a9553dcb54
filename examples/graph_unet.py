"""Traces a Graph U-Net with `torch.jit.trace`, and trains it on Cora in torch and in JAX.

    python examples/graph_unet.py FOLDER [SEEDS]

FOLDER holds Cora, or is where it is downloaded to. SEEDS is the number of runs, 5 by default. The
settings are those of Gao and Ji 2019.
"""

import sys
from typing import Any

import jax
import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops
from xgnn.spec import Random

EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 200, 0.01, 0.001


class Net(Layer):
    capacity: tuple[int, ...] | None = None  # the most edges at each level; only jax.jit needs it

    def parts(self) -> dict[str, Any]:
        unet = layers.GraphUNet(1433, 32, 7, 3, [2000 / 2708, 0.5], capacity=self.capacity)
        return {"random": Random(), "dropout": layers.Dropout(0.92), "unet": unet}

    def forward(self, m: Any, x: Any, edge_index: Any) -> Any:
        edge_index, _ = ops.dropout_edge(edge_index, 0.2, True, m.training, key=m.random)
        return m.unet(m.dropout(x), edge_index)


def in_torch(data: Any, seed: int, epochs: int) -> Any:
    """Yields the predictions after each epoch."""
    torch.manual_seed(seed)
    model = xgnn.torch.module(Net())
    x, edge_index = torch.tensor(data.x).to_sparse_csr(), torch.tensor(data.edge_index)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for _ in range(epochs):
        optimizer.zero_grad()
        out = model.train()(x, edge_index)[data.train_mask]
        torch.nn.functional.cross_entropy(out, torch.tensor(data.y[data.train_mask])).backward()
        optimizer.step()
        with torch.no_grad():
            predictions = model.eval()(x, edge_index).argmax(1).numpy()
        yield predictions


@nnx.jit
def _step(model: Any, optimizer: Any, inputs: Any, y: Any, mask: Any) -> Any:
    def loss(model: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(model(*inputs), y).mean(where=mask)

    optimizer.update(model, nnx.grad(loss)(model))
    return model(*inputs, deterministic=True).argmax(1)


_ADAM = optax.chain(optax.add_decayed_weights(WEIGHT_DECAY), optax.adam(LEARNING_RATE))


def in_jax(data: Any, seed: int, epochs: int) -> Any:
    from jax.experimental.sparse import BCSR

    # Too small a capacity is an error that names the size needed.
    model = xgnn.flax.module(Net(capacity=(100_000, 500_000, 260_000)), rngs=nnx.Rngs(seed))
    optimizer = nnx.Optimizer(model, _ADAM, wrt=nnx.Param)
    inputs = BCSR.fromdense(data.x), jax.device_put(data.edge_index)
    for _ in range(epochs):
        yield np.asarray(_step(model, optimizer, inputs, data.y, data.train_mask))


def accuracy(data: Any, train: Any, seed: int, epochs: int = EPOCHS) -> float:
    """The test accuracy at the epoch with the best validation accuracy."""
    right = np.stack(list(train(data, seed, epochs))) == data.y
    return float(right[right[:, data.val_mask].mean(1).argmax(), data.test_mask].mean())


def random_graph(nodes: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.rand(nodes, 1433), ops.to_undirected(torch.randint(nodes, (2, 2 * nodes)))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    net = xgnn.torch.module(Net()).eval()
    traced = torch.jit.trace(net, random_graph(30))
    for graph in map(random_graph, (12, 20, 50, 100)):
        torch.testing.assert_close(traced(*graph), net(*graph))
    print("Traced on 30 nodes, it equals eager on 12, 20, 50 and 100.")

    cora = xgnn.data.planetoid(sys.argv[1], "Cora")
    seeds = int(sys.argv[2]) if len(sys.argv) == 3 else 5
    for train in (in_torch, in_jax):
        scores = [accuracy(cora, train, seed) for seed in range(seeds)]
        print(f"Test accuracy {train.__name__.replace('_', ' ')}: {np.mean(scores):.1%} {scores}")
