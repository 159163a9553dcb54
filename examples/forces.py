"""An interatomic potential of your own, written once, trained on forces in torch and in JAX.

Forces are the gradient of the energy, so training takes the gradient of a gradient. The molecules
are random clusters under a Morse potential. examples/potential.py fits real data.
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
    def parts(self) -> dict[str, Any]:
        return {
            "embedding": layers.Embedding(2, WIDTH),
            "blocks": [Interaction(), Interaction()],
            "energy": layers.Linear(WIDTH, 1),
        }

    def forward(
        self, m: Any, z: Any, pos: Any, batch: Any, edge_index: Any, shifts: Any, batch_size: int
    ) -> Any:
        """Each molecule's energy. The pool leaves out the padded atoms."""
        distance = ops.norm(ops.edge_vectors(pos, edge_index, shifts, batch=batch))
        x = m.embedding(z)
        for block in m.blocks:
            x = block(x, edge_index, distance[:, None], batch=batch)
        return layers.global_add_pool(m.energy(x), batch, batch_size)


def molecules(count: int = 12, padding: int = 0, skin: float = 0.0) -> Data:
    """With so many padded atoms and edges, and with the edges out to `CUTOFF + skin`."""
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
    """`predict` may be compiled: the forces then are an output with an ordinary backward pass."""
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
        loss, gradients = nnx.value_and_grad(lambda m: loss_of(predict(m, data).forces, data))(
            model
        )
        optimizer.update(model, gradients)
        return loss

    optimizer = nnx.Optimizer(model, optax.adam(LEARNING_RATE), wrt=nnx.Param)
    return [float(step(model, optimizer, data)) for _ in range(steps)]


def losses(steps: int = 30) -> tuple[list[float], list[float]]:
    """From the same weights. Only JAX gets padding and a skin."""
    torch.manual_seed(0)
    in_torch = xgnn.torch.module(Potential())
    in_jax = xgnn.checkpoint.transfer(in_torch, xgnn.flax.module(Potential(), rngs=nnx.Rngs(0)))
    padded = molecules(padding=20, skin=1.0)
    return train_in_torch(in_torch, molecules(), steps), train_in_jax(in_jax, padded, steps)


if __name__ == "__main__":
    for step, pair in enumerate(zip(*losses(), strict=True)):
        print(f"Step {step:2}: loss {pair[0]:.6f} in torch, {pair[1]:.6f} in JAX")
