"""The works' layers on `xgnn.flax`: the twins of those in torch_layers.py."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from flax import nnx
from jax import Array

import xgnn.flax
from benchmarks.messages.works import AGGREGATORS, CUTOFF, GAUSSIANS, SCALERS, WIDTH


class Network(nnx.Module):
    def __init__(self, inputs: int, activation: Callable[[Array], Array], rngs: nnx.Rngs) -> None:
        self.first = nnx.Linear(inputs, WIDTH, rngs=rngs)
        self.second = nnx.Linear(WIDTH, WIDTH, rngs=rngs)
        self.activation = activation

    def __call__(self, x: Array) -> Array:
        return self.second(self.activation(self.first(x)))


def shifted_softplus(x: Array) -> Array:
    return nnx.softplus(x) - math.log(2)


def gaussians(distance: Array) -> Array:
    gamma = 0.5 * ((GAUSSIANS - 1) / CUTOFF) ** 2
    return jnp.exp(-gamma * (distance - jnp.linspace(0, CUTOFF, GAUSSIANS)) ** 2)


class EGNN(xgnn.flax.MessagePassing):
    def __init__(self, rngs: nnx.Rngs) -> None:
        super().__init__(aggr="add")
        self.net = Network(2 * WIDTH + 1, nnx.silu, rngs)

    def __call__(self, x: Array, edge_index: Array, pos: Array) -> Array:
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i: Array, x_j: Array, pos_i: Array, pos_j: Array) -> Array:
        squared_distance = ((pos_i - pos_j) ** 2).sum(axis=-1, keepdims=True)
        return nnx.silu(self.net(jnp.concat([x_i, x_j, squared_distance], axis=-1)))


class MeshGraphNet(xgnn.flax.MessagePassing):
    def __init__(self, rngs: nnx.Rngs) -> None:
        super().__init__(aggr="add")
        self.net = Network(3 * WIDTH, nnx.relu, rngs)
        self.norm = nnx.LayerNorm(WIDTH, epsilon=1e-5, rngs=rngs)

    def __call__(self, x: Array, edge_index: Array, edge_attr: Array) -> Array:
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_i: Array, x_j: Array, edge_attr: Array) -> Array:
        return edge_attr + self.norm(self.net(jnp.concat([edge_attr, x_i, x_j], axis=-1)))


class SchNetFilter(xgnn.flax.MessagePassing):
    def __init__(self, rngs: nnx.Rngs) -> None:
        super().__init__(aggr="add")
        self.net = Network(GAUSSIANS, shifted_softplus, rngs)

    def __call__(self, x: Array, edge_index: Array, pos: Array) -> Array:
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_j: Array, pos_i: Array, pos_j: Array) -> Array:
        return x_j * self.net(gaussians(jnp.linalg.norm(pos_i - pos_j, axis=-1, keepdims=True)))


USERS: dict[str, Callable[[nnx.Rngs], nnx.Module]] = {
    "egnn": EGNN,
    "meshgraphnet": MeshGraphNet,
    "schnet": SchNetFilter,
    "forces": SchNetFilter,
}

# From the random keys and the histogram of the degrees.
BUILT_IN: dict[str, Callable[[nnx.Rngs, list[int]], nnx.Module]] = {
    "gine": lambda rngs, deg: xgnn.flax.GINEConv(Network(WIDTH, nnx.relu, rngs), rngs=rngs),
    "resgated": lambda rngs, deg: xgnn.flax.ResGatedGraphConv(WIDTH, WIDTH, rngs=rngs),
    "edgeconv": lambda rngs, deg: xgnn.flax.EdgeConv(Network(2 * WIDTH, nnx.relu, rngs), rngs=rngs),
    "cg": lambda rngs, deg: xgnn.flax.CGConv(WIDTH, dim=WIDTH, rngs=rngs),
    "pna": lambda rngs, deg: xgnn.flax.PNAConv(WIDTH, WIDTH, AGGREGATORS, SCALERS, deg, rngs=rngs),
    "gen": lambda rngs, deg: xgnn.flax.GENConv(WIDTH, WIDTH, rngs=rngs),
}
