"""A custom interatomic potential, written once and trained on forces in torch and in JAX.

    python examples/forces.py

Forces are the gradient of the energy, so training takes the gradient of a gradient. The molecules
are generated: random clusters, labelled by a Morse potential. potential.py fits real data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops
from xgnn.data import Data
from xgnn.potentials import predict

CUTOFF, WIDTH, BASIS, LEARNING_RATE = 2.4, 16, 8, 0.01


class Interaction(layers.MessagePassing):
    """The continuous-filter convolution of SchNet (Schütt et al. 2017)."""

    def parts(self) -> dict[str, Any]:
        return {
            "basis": layers.GaussianSmearing(0.0, CUTOFF, BASIS),
            "filter": layers.MLP([BASIS, WIDTH, WIDTH], act="silu", norm=None),
            "envelope": layers.CosineCutoff(CUTOFF),
            "mix": layers.MLP([WIDTH, WIDTH, WIDTH], act="silu", norm=None),
        }

    def message(self, m: Any, edges: Any) -> Any:
        """The envelope comes last, so that an edge past the cutoff sends exactly 0."""
        return edges.x_j * m.filter(m.basis(edges.attr[:, 0])) * m.envelope(edges.attr)

    def update(self, m: Any, aggregated: Any, x: Any) -> Any:
        return x + m.mix(aggregated)


class Potential(Layer):
    cutoff = CUTOFF  # `Calculator` builds its neighbour list from this attribute

    def parts(self) -> dict[str, Any]:
        return {
            "embedding": layers.Embedding(2, WIDTH),
            "blocks": [Interaction(), Interaction()],
            "energy": layers.Linear(WIDTH, 1),
        }

    def forward(
        self,
        m: Any,
        z: Any,
        pos: Any,
        batch: Any,
        edge_index: Any,
        shifts: Any,
        cell: Any = None,
        pbc: Any = True,
        batch_size: int | None = None,
    ) -> Any:
        """Each structure's energy. The list already reflects `pbc`. The pool skips padded atoms."""
        distance = ops.norm(ops.edge_vectors(pos, edge_index, shifts, cell, batch))
        x = m.embedding(z)
        for block in m.blocks:
            x = block(x, edge_index, distance[:, None], batch=batch)
        return layers.global_add_pool(m.energy(x), batch, batch_size)


def molecules(count: int = 12, padding: int = 0, skin: float = 0.0) -> Data:
    """A batch with `padding` padded atoms and edges, and with edges out to `CUTOFF + skin`."""
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])
    pos = np.float32(1.4 * corners + rng.normal(0, 0.15, (count, 5, 3)))
    offsets = pos[:, :, None] - pos[:, None]
    distance = np.linalg.norm(offsets, axis=-1, keepdims=True)
    decay = np.exp(1.5 - distance)
    forces = (2 * decay * (decay - 1) * offsets / np.maximum(distance, 1e-9)).sum(2)

    def padded(rows: Any, value: int) -> Any:
        return np.concatenate([rows, np.full((padding, *rows.shape[1:]), value, rows.dtype)])

    pos, batch = padded(pos.reshape(-1, 3), 0), padded(np.arange(5 * count) // 5, -1)
    edge_index, shifts = ops.neighbor_list(pos, CUTOFF + skin, batch=batch)
    return Data(
        z=padded(rng.integers(2, size=5 * count), -1),
        pos=pos,
        forces=padded(forces.reshape(-1, 3), 0),
        edge_index=np.pad(edge_index, [(0, 0), (0, padding)], constant_values=-1),
        shifts=padded(shifts, 0),
        batch=batch,
        num_graphs=count,
    )


def loss_of(forces: Any, data: Data) -> Any:
    return ((forces - data.forces) ** 2).sum() / (data.batch >= 0).sum()


def train_in_torch(
    model: Any, data: Data, steps: int, predict: Callable[..., Any] = predict
) -> list[float]:
    """Returns each step's loss. You may pass `torch.compile(predict)` as `predict`."""
    optimizer, losses = torch.optim.Adam(model.parameters(), LEARNING_RATE), []
    data = data.to("cpu")
    for _ in range(steps):
        loss = loss_of(predict(model, data).forces, data)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def train_in_jax(model: Any, data: Data, steps: int) -> list[float]:
    @nnx.jit
    def step(model: Any, optimizer: Any, data: Data) -> Any:
        def loss(model: Any) -> Any:
            return loss_of(predict(model, data).forces, data)

        value, gradients = nnx.value_and_grad(loss)(model)
        optimizer.update(model, gradients)
        return value

    optimizer = nnx.Optimizer(model, optax.adam(LEARNING_RATE), wrt=nnx.Param)
    return [float(step(model, optimizer, data)) for _ in range(steps)]


def losses(steps: int = 30) -> tuple[list[float], list[float]]:
    """Trains in both frameworks from the same weights. Only JAX's data has padding and a skin."""
    torch.manual_seed(0)
    in_torch = xgnn.torch.module(Potential())
    in_jax = xgnn.checkpoint.transfer(in_torch, xgnn.flax.module(Potential(), rngs=nnx.Rngs(0)))
    padded = molecules(padding=20, skin=1.0)
    return train_in_torch(in_torch, molecules(), steps), train_in_jax(in_jax, padded, steps)


if __name__ == "__main__":
    for step, pair in enumerate(zip(*losses(), strict=True)):
        print(f"Step {step:2}: loss {pair[0]:.6f} in torch, {pair[1]:.6f} in JAX")
