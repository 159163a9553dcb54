"""The training step in JAX."""

import functools
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax.experimental.sparse import BCOO
from numpy.typing import NDArray

import xgnn.flax
from xgnn.cli.train import recipe

_adam = functools.cache(optax.adam)  # with another instance, the step would compile again
_predict = nnx.jit(lambda model, problem: model(problem))


@nnx.jit
def _step(model: Any, optimizer: "nnx.Optimizer[Any]", problem: recipe.Problem) -> Any:
    def objective(model: Any) -> object:
        layers = [getattr(model, name) for name in model.spec.recipe.decayed]
        decayed = jax.tree.leaves([nnx.state(layer, nnx.Param) for layer in layers])
        return recipe.loss(model(problem), problem.targets, decayed)

    loss, gradients = nnx.value_and_grad(objective)(model)
    optimizer.update(model, gradients)
    return loss


class Trainer:
    def __init__(self, spec: recipe.Classifier, seed: int) -> None:
        self.device = jax.default_backend()
        self.version = jax.__version__
        self.model: Any = xgnn.flax.module(spec, rngs=nnx.Rngs(seed))
        self.optimizer = nnx.Optimizer(self.model, _adam(spec.recipe.learning_rate), wrt=nnx.Param)

    def reseed(self, seed: int) -> None:
        nnx.reseed(self.model, default=seed)

    def put(self, array: Any) -> object:
        is_dense = isinstance(array, np.ndarray)
        return xgnn.to_jax(array) if is_dense else BCOO.from_scipy_sparse(array)

    def step(self, problem: recipe.Problem) -> float:
        self.model.train()
        return float(_step(self.model, self.optimizer, problem))

    def logits(self, problem: recipe.Problem) -> NDArray[np.float32]:
        self.model.eval()
        return np.asarray(_predict(self.model, problem))
