"""How every JAX contender is called and trained."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax.experimental.sparse import BCSR

from benchmarks.graphs import Values
from benchmarks.networks import LEARNING_RATE, Conv
from benchmarks.problem import Problem, Trial

_FIRST_MOMENT_DECAY = 0.9


def put(values: Values) -> jax.Array:
    return jax.device_put(values).block_until_ready()


def _planned_bytes(jitted: Any, *inputs: Any) -> int:
    """XLA's own account of a call, since a GPU allocator's peak cannot be reset between cells."""
    plan = jitted.lower(*inputs).compile().memory_analysis()
    return plan.temp_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes


def kernel(
    function: Callable[..., Any], *inputs: Any, read: Callable[[Any], Any] = lambda result: result
) -> Trial:
    jitted = jax.jit(function)
    return Trial(
        lambda: jax.block_until_ready(jitted(*inputs)),
        lambda result: jax.tree.map(np.asarray, read(result)),
        lambda: _planned_bytes(jitted, *inputs),
    )


class Formula(nnx.Module):
    """A layer given as `function(layer, x, graph)`, with weights under PyG's names."""

    def __init__(self, conv: Conv, function: Callable[..., jax.Array]) -> None:
        self.function, self.heads = function, conv.heads
        # A kernel is stored in-first, as Flax does.
        stored = {k: v.T.copy() if k.endswith(".weight") else v for k, v in conv.weights.items()}
        self.weights = nnx.data({key: nnx.Param(put(value)) for key, value in stored.items()})
        self.dropout = nnx.Dropout(conv.dropout, rngs=nnx.Rngs(0) if conv.dropout else None)

    def __getitem__(self, key: str) -> jax.Array:
        return self.weights[key][...]

    def linear(self, name: str, x: jax.Array) -> jax.Array:
        out = x @ self[f"{name}.weight"]
        return out + self[f"{name}.bias"] if f"{name}.bias" in self.weights else out

    def __call__(self, x: jax.Array, graph: Any) -> jax.Array:
        return self.function(self, x, graph)


class Network(nnx.Module):
    def __init__(self, layers: list[nnx.Module]) -> None:
        self.first, self.second = layers

    def __call__(self, x: Any, graph: Any) -> jax.Array:
        return self.second(jax.nn.relu(self.first(x, graph)), graph)


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def step(p: Problem, layers: list[nnx.Module], graph: Any) -> Trial:
    def loss_of(model: Network, x: Any, graph: Any, labels: jax.Array) -> jax.Array:
        return cross_entropy(model(x, graph), labels)

    x = BCSR.fromdense(put(p.x())) if p.features == "csr" else put(p.x())
    return train(Network(layers), loss_of, [(x, graph, put(p.labels()))])


def train(model: nnx.Module, loss_of: Callable[..., jax.Array], batches: list[Any]) -> Trial:
    """Steps on `loss_of(model, *batch)`, for each batch in turn."""
    definition, params, others = nnx.split(model, nnx.Param, ...)
    optimizer = optax.adam(LEARNING_RATE, _FIRST_MOMENT_DECAY)
    # The state crosses the jit boundary as a flat list, which is cheaper to dispatch.
    state, structure = jax.tree.flatten((params, others, optimizer.init(params)))
    state = [array.copy() for array in state]  # it is donated, and a cache may share the graph

    def objective(params: Any, others: Any, *inputs: Any) -> Any:
        model = nnx.merge(definition, params, others, copy=True)
        return loss_of(model, *inputs), nnx.state(model, nnx.Not(nnx.Param))

    def update(state: list[jax.Array], *inputs: Any) -> tuple[jax.Array, list[jax.Array]]:
        params, others, moments = structure.unflatten(state)
        (loss, others), grads = jax.value_and_grad(objective, has_aux=True)(params, others, *inputs)
        updates, moments = optimizer.update(grads, moments)
        return loss, jax.tree.leaves((optax.apply_updates(params, updates), others, moments))

    jitted, turns = jax.jit(update, donate_argnums=0), cycle(batches)
    by_shapes = {tuple(map(np.shape, jax.tree.leaves(batch))): batch for batch in batches}
    for batch in list(by_shapes.values())[1:]:  # only the first call may compile on the clock
        jitted([array.copy() for array in state], *batch)

    def call() -> jax.Array:
        loss, state[:] = jitted(state, *next(turns))
        return loss.block_until_ready()  # all outputs of one executable become ready together

    def read(loss: jax.Array) -> tuple[float, list[Values]]:
        # After one step, Adam's first moment is (1 - decay) * gradient.
        moments = jax.tree.leaves(structure.unflatten(state)[2][0].mu)
        return float(loss), [np.array(m) / (1 - _FIRST_MOMENT_DECAY) for m in moments]

    return Trial(call, read, lambda: _planned_bytes(jitted, state, *batches[0]))
