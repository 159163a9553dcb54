"""The training step in JAX."""

from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

import xgnn.flax
from xgnn.cli.train import recipe
from xgnn.core.arrays import Array
from xgnn.core.frameworks import jax_namespace


@nnx.jit
def _step(model: Any, optimizer: Any, problem: recipe.Problem) -> Array:
    def objective(model: Any) -> Array:
        layers = [getattr(model, name) for name in model.spec.recipe.decayed]
        decayed = jax.tree.leaves([nnx.state(layer, nnx.Param) for layer in layers])
        return recipe.loss(problem.logits(model), problem.targets, decayed)

    loss, gradients = nnx.value_and_grad(objective)(model)
    optimizer.update(model, gradients)
    return loss


@nnx.jit
def _predict(model: Any, problem: recipe.Problem) -> Array:
    return problem.logits(model)


class Trainer:
    def __init__(self, spec: recipe.Classifier, seed: int) -> None:
        self.device = jax.default_backend()
        self.version = jax.__version__
        self.model: Any = xgnn.flax.module(spec, rngs=nnx.Rngs(seed))
        self.optimizer = nnx.Optimizer(
            self.model, optax.adam(spec.recipe.learning_rate), wrt=nnx.Param
        )

    def reseed(self, seed: int) -> None:
        nnx.reseed(self.model, default=seed)

    def adopted(self, problem: recipe.Problem) -> recipe.Problem:
        return problem.adopted(jax_namespace(), None)

    def step(self, problem: recipe.Problem) -> float:
        self.model.train()
        return float(_step(self.model, self.optimizer, problem))

    def logits(self, problem: recipe.Problem) -> Array:
        self.model.eval()
        return np.asarray(_predict(self.model, problem))
