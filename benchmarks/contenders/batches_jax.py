"""How every JAX contender is trained on padded mini-batches, in which -1 marks the padding."""

from collections.abc import Callable
from typing import Any

from flax import nnx
from jax import Array

from benchmarks import batches
from benchmarks.contenders.in_jax import Network, cross_entropy, put, train
from benchmarks.problem import Problem, Trial


def molecule_step(p: Problem, model: nnx.Module) -> Trial:
    def loss_of(model: Any, x: Array, edge_index: Array, batch: Array, y: Array) -> Array:
        return cross_entropy(model(x, edge_index, batch), y)

    made = batches.molecules(p, pad=True)
    return train(model, loss_of, [[*map(put, (b.x, b.edge_index, b.batch, b.y))] for b in made])


def sampled_step(
    p: Problem,
    layers: list[nnx.Module],
    graph_of: Callable[[Array, int], Any] = lambda edge_index, num_nodes: edge_index,
) -> Trial:
    """`graph_of` makes what the layers take, on the clock."""
    made = batches.sampled(p, pad=True)
    seeds = made[0].batch_size

    def loss_of(model: Network, x: Array, edge_index: Array, y: Array) -> Array:
        return cross_entropy(model(x, graph_of(edge_index, len(x)))[:seeds], y[:seeds])

    return train(Network(layers), loss_of, [[*map(put, (b.x, b.edge_index, b.y))] for b in made])
