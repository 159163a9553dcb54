"""Classifies scikit-learn's digits as graphs of pixels, with NNConv and graclus pooling.

    python examples/digits.py

Each pixel is a node, joined to its 8 neighbours. One model serves both frameworks. For JAX, the
batches are padded by hand, and the first pool gets a capacity.
"""

from typing import Any

import jax
import numpy as np
import optax
import torch
from flax import nnx
from sklearn.datasets import load_digits

import xgnn
from xgnn import Layer, layers, ops
from xgnn.data import Data
from xgnn.transforms import Cartesian

EPOCHS, GRAPHS, TRAINING = 10, 32, 1408
NODES, EDGES = 64 * GRAPHS, 420 * GRAPHS  # what JAX pads each batch to


def clusters(data: Data) -> Any:
    """Pairs up neighbouring nodes, and returns each node's cluster."""
    source, target = data.edge_index
    lengths = ops.norm(data.pos[source] - data.pos[target])
    weight = ops.normalized_cut(data.edge_index, lengths, data.num_nodes)
    return layers.graclus(data.edge_index, weight, data.num_nodes)


class Net(Layer):
    # The most nodes and edges after the first pool. By default jax.jit keeps its input's size.
    capacity: tuple[int, int] | None = None

    def parts(self) -> dict[str, Any]:
        def conv(width: int, out: int) -> Layer:
            return layers.NNConv(width, out, layers.MLP([2, 25, width * out], norm=None), "add")

        return {
            "conv1": conv(1, 16),
            "conv2": conv(16, 32),
            "lin1": layers.Linear(32, 128),
            "lin2": layers.Linear(128, 10),
        }

    def forward(self, m: Any, data: Data) -> Any:
        data = Cartesian(max_value=1)(data)
        data.x, data.edge_attr = ops.elu(m.conv1(data.x, data.edge_index, data.edge_attr)), None
        pooled = layers.max_pool(
            clusters(data), data, Cartesian(max_value=3), capacity=self.capacity
        )
        data = pooled if self.capacity is None else pooled[0]
        x = ops.elu(m.conv2(data.x, data.edge_index, data.edge_attr))
        x, batch = layers.max_pool_x(clusters(data), x, data.batch)
        return m.lin2(ops.elu(m.lin1(layers.global_mean_pool(x, batch, GRAPHS))))


def batch_of(images: Any, padded: bool) -> Data:
    batch, *place = np.indices(images.shape).reshape(3, -1)
    pos = np.stack(place, 1).astype(np.float32)
    edge_index = layers.radius_graph(torch.tensor(pos), 1.5, torch.tensor(batch)).numpy()
    x = (images.reshape(-1, 1) / 4 - 1).astype(np.float32)
    if padded:
        x, pos = (np.pad(rows, [(0, NODES - len(rows)), (0, 0)]) for rows in (x, pos))
        batch = np.pad(batch, (0, NODES - len(batch)), constant_values=-1)
        edge_index = np.pad(
            edge_index, [(0, 0), (0, EDGES - edge_index.shape[1])], constant_values=-1
        )
    return Data(x=x, pos=pos, edge_index=edge_index, batch=batch)


def in_torch(seed: int, steps: int) -> tuple[Any, Any]:
    """Returns two functions: one trains on a batch of images, and one gives a batch's logits."""
    torch.manual_seed(seed)
    model = xgnn.torch.module(Net())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    def train(images: Any, y: Any) -> None:
        optimizer.zero_grad()
        logits = model(batch_of(images, False))
        torch.nn.functional.cross_entropy(logits, torch.tensor(y)).backward()
        optimizer.step()
        schedule.step()

    return train, lambda images: model(batch_of(images, False)).detach().numpy()


def in_jax(seed: int, steps: int) -> tuple[Any, Any]:
    model = xgnn.flax.module(Net(capacity=(NODES * 2 // 3, EDGES * 2 // 3)), rngs=nnx.Rngs(seed))
    adam = optax.adam(optax.cosine_decay_schedule(0.01, steps))
    optimizer, predict = nnx.Optimizer(model, adam, wrt=nnx.Param), nnx.jit(lambda m, data: m(data))

    @nnx.jit
    def step(model: Any, optimizer: Any, data: Data, y: jax.Array) -> None:
        def loss(model: Any) -> jax.Array:
            return optax.softmax_cross_entropy_with_integer_labels(model(data), y).mean()

        optimizer.update(model, nnx.grad(loss)(model))

    def train(images: Any, y: Any) -> None:
        step(model, optimizer, batch_of(images, True), y)

    return train, lambda images: predict(model, batch_of(images, True))


def accuracy(framework: Any, seed: int = 0) -> float:
    digits, rng = load_digits(), np.random.default_rng(seed)
    seen, unseen = np.split(rng.permutation(len(digits.images)), [TRAINING])
    train, predict = framework(seed, EPOCHS * TRAINING // GRAPHS)
    for _ in range(EPOCHS):
        for batch in rng.permutation(seen).reshape(-1, GRAPHS):
            train(digits.images[batch], digits.target[batch])
    batches = np.split(unseen, range(GRAPHS, len(unseen), GRAPHS))
    found = [predict(digits.images[batch])[: len(batch)].argmax(1) for batch in batches]
    return float((np.concatenate(found) == digits.target[unseen]).mean())


if __name__ == "__main__":
    for framework in (in_torch, in_jax):
        print(f"Test accuracy {framework.__name__.replace('_', ' ')}: {accuracy(framework):.1%}")
