"""The training step in JAX."""

from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

import xgnn.flax
from xgnn import Graph
from xgnn.cli import recipe
from xgnn.graph import Array
from xgnn.ops.frameworks import jax_namespace
from xgnn.spec.hosting import adopt


@nnx.jit
def _step(model: Any, optimizer: Any, x: Array, graph: Graph, targets: Array) -> Array:
    def objective(model: Any) -> Array:
        layers = [getattr(model, name) for name in model.spec.recipe.decayed]
        decayed = jax.tree.leaves([nnx.state(layer, nnx.Param) for layer in layers])
        return recipe.loss(model(x, graph), targets, decayed)

    loss, gradients = nnx.value_and_grad(objective)(model)
    optimizer.update(model, gradients)
    return loss


@nnx.jit
def _predict(model: Any, x: Array, graph: Graph) -> Array:
    return model(x, graph)


class Trainer:
    def __init__(self, spec: recipe.Classifier, problem: recipe.Problem, seed: int) -> None:
        self.device = jax.default_backend()
        self.version = jax.__version__
        self.model: Any = xgnn.flax.module(spec, rngs=nnx.Rngs(seed))
        self.x, edge_index, self.targets = (adopt(jax_namespace(), a, None) for a in problem)
        self.graph = Graph.from_edge_index(edge_index, self.x.shape[0])
        self.optimizer = nnx.Optimizer(
            self.model, optax.adam(spec.recipe.learning_rate), wrt=nnx.Param
        )

    def step(self) -> float:
        self.model.train()
        return float(_step(self.model, self.optimizer, self.x, self.graph, self.targets))

    def logits(self) -> Array:
        self.model.eval()
        return np.asarray(_predict(self.model, self.x, self.graph))
