"""An interatomic potential, written once, trained on forces in torch and in JAX.

Forces are the gradient of the energy, so training takes the gradient of a gradient. The molecules
are random clusters under a Morse potential, and their edges are padded to one length.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops
from xgnn.spec import Parameter, Uniform

CUTOFF, WIDTH, BASIS, LEARNING_RATE = 3.0, 16, 8, 0.01


class Interaction(layers.MessagePassing):
    """The continuous-filter convolution of SchNet (Schütt et al. 2017)."""

    def parts(self) -> dict[str, Any]:
        return {
            "filter": layers.MLP([BASIS, WIDTH, WIDTH], act="silu", norm=None, bias=False),
            "mix": layers.MLP([WIDTH, WIDTH, WIDTH], act="silu", norm=None),
        }

    def message(self, m: Any, edges: Any) -> Any:
        return edges.x_j * m.filter(edges.attr)

    def update(self, m: Any, aggregated: Any, x: Any) -> Any:
        return x + m.mix(aggregated)


class Potential(Layer):
    def parts(self) -> dict[str, Any]:
        return {
            "frequencies": Parameter((BASIS,), Uniform(3.0)),
            "embedding": layers.Embedding(2, WIDTH),
            "blocks": [Interaction(), Interaction()],
            "energy": layers.Linear(WIDTH, 1),
        }

    def forward(self, m: Any, elements: Any, positions: Any, edge_index: Any) -> Any:
        """The energy of all the molecules together."""
        graph, _ = ops.as_graph(edge_index, positions)
        distance = ops.norm(ops.gather_dst(graph, positions) - ops.gather_src(graph, positions))
        envelope = 1 + ops.cos(distance * (np.pi / CUTOFF))
        basis = envelope[:, None] * ops.cos(distance[:, None] * m.frequencies)
        x = m.embedding(elements)
        for block in m.blocks:
            x = block(x, graph, basis)
        return m.energy(x).sum()


class Molecules(NamedTuple):
    elements: Any
    positions: Any
    edge_index: Any
    forces: Any


def molecules(num_edges: int, count: int = 12, atoms: int = 5) -> Molecules:
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])[:atoms]
    positions = (1.4 * corners + rng.normal(0, 0.15, (count, atoms, 3))).reshape(-1, 3)
    offsets = positions[:, None] - positions
    distance, owner = np.linalg.norm(offsets, axis=-1), np.arange(count * atoms) // atoms
    bonded = (owner[:, None] == owner) & (distance > 0) & (distance < CUTOFF)
    decay = np.exp(1.5 - distance)
    push = np.where(bonded, 2 * decay * (decay - 1) / np.where(bonded, distance, 1), 0)
    index = np.stack(bonded.nonzero())
    index = np.pad(index, ((0, 0), (0, num_edges - index.shape[1])), constant_values=-1)
    forces = (push[..., None] * offsets).sum(1)
    elements = rng.integers(2, size=count * atoms)
    return Molecules(elements, positions.astype(np.float32), index, forces.astype(np.float32))


def compiled_forces(model: Any, **options: Any) -> Any:
    """`torch.compile` has no double backward, but it does trace through `torch.func.grad`.

    The forces then are an ordinary output, and training needs one ordinary backward pass.
    """

    def forces(elements: Any, positions: Any, edge_index: Any) -> Any:
        return -torch.func.grad(lambda at: model(elements, at, edge_index))(positions)

    return torch.compile(forces, fullgraph=True, dynamic=True, **options)


def train_in_torch(model: Any, data: Molecules, steps: int, compiled: Any = None) -> list[float]:
    elements, positions, edge_index, forces = map(torch.tensor, data)
    optimizer, losses = torch.optim.Adam(model.parameters(), LEARNING_RATE), []
    for _ in range(steps):
        if compiled is None:
            energy = model(elements, positions.requires_grad_(), edge_index)
            found = -torch.autograd.grad(energy, positions, create_graph=True)[0]
        else:
            found = compiled(elements, positions, edge_index)
        loss = ((found - forces) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def train_in_jax(model: Any, data: Molecules, steps: int) -> list[float]:
    @nnx.jit
    def step(model: Any, optimizer: Any, data: Molecules) -> Any:
        def objective(model: Any) -> Any:
            gradient = jax.grad(lambda at: model(data.elements, at, data.edge_index))
            return ((gradient(data.positions) + data.forces) ** 2).mean()

        loss, gradients = nnx.value_and_grad(objective)(model)
        optimizer.update(model, gradients)
        return loss

    optimizer = nnx.Optimizer(model, optax.adam(LEARNING_RATE), wrt=nnx.Param)
    return [float(step(model, optimizer, data)) for _ in range(steps)]


def losses(steps: int = 30) -> tuple[list[float], list[float]]:
    """From the same weights, but with different amounts of padding."""
    torch.manual_seed(0)
    in_torch = xgnn.torch.module(Potential())
    in_jax = xgnn.checkpoint.transfer(in_torch, xgnn.flax.module(Potential(), rngs=nnx.Rngs(0)))
    return train_in_torch(in_torch, molecules(256), steps), train_in_jax(
        in_jax, molecules(512), steps
    )


if __name__ == "__main__":
    for step, pair in enumerate(zip(*losses(), strict=True)):
        print(f"Step {step:2}: loss {pair[0]:.6f} in torch, {pair[1]:.6f} in JAX")
