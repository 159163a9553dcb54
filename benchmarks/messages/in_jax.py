"""The contenders in JAX, both under `jax.jit`: the plain formula, and the layer on xgnn."""

import math
from collections.abc import Callable
from functools import cached_property
from time import perf_counter

import jax
import numpy as np
from flax import nnx
from jax import Array

from benchmarks import memory
from benchmarks.messages import flax_layers
from benchmarks.messages.cloud import Cloud
from benchmarks.messages.measuring import PEER, Contender, Framework, Results
from benchmarks.messages.plain_jax import FORMULAS
from benchmarks.messages.works import Work

Arrays = dict[str, Array]


class Pass:
    """A forward and a backward pass of `layer(weights, x, edge_index, ...)`.

    The edges are an argument of the compiled function, so xgnn sorts them in every call.
    """

    def __init__(
        self, work: Work, layer: Callable[..., Array], weights: Arrays, inputs: Arrays
    ) -> None:
        self.work, self.layer = work, layer
        self.leaves = weights | {name: inputs[name] for name in work.differentiated}
        self.fixed = {name: array for name, array in inputs.items() if name not in self.leaves}

    def _energy(self, leaves: Arrays, fixed: Arrays) -> tuple[Array, Array]:
        given = leaves | fixed
        inputs = [given.pop(name) for name in ("x", "edge_index", self.work.third) if name]
        out = self.layer(given, *inputs)
        return (out**2).sum(), out

    def _loss(self, leaves: Arrays, fixed: Arrays) -> tuple[Array, Array]:
        if not self.work.on_forces:
            return self._energy(leaves, fixed)
        energy = jax.grad(lambda pos: self._energy(leaves | {"pos": pos}, fixed), has_aux=True)
        slope, out = energy(leaves["pos"])
        return (slope**2).sum(), out

    @cached_property
    def _compiled(self) -> jax.stages.Compiled:
        return jax.jit(jax.grad(self._loss, has_aux=True)).lower(self.leaves, self.fixed).compile()

    def _run(self) -> tuple[Arrays, Array]:
        return jax.block_until_ready(self._compiled(self.leaves, self.fixed))

    def results(self) -> Results:
        gradients, out = self._run()
        return {name: np.asarray(array) for name, array in ({"out": out} | gradients).items()}

    def seconds(self) -> float:
        start = perf_counter()
        self._run()
        return perf_counter() - start

    def peak_bytes(self) -> int:
        """XLA's own account, since a GPU allocator's peak cannot be reset.

        On a CPU the resident size counts too: it sees what a kernel allocates for itself.
        """
        plan = self._compiled.memory_analysis()
        planned = plan.temp_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
        if jax.default_backend() != "cpu":
            return planned
        baseline = memory.reset_peak()
        self._run()
        return max(planned, memory.peak_above(baseline) or 0)


def _as_function(layer: nnx.Module) -> tuple[Callable[..., Array], Arrays]:
    """The layer as a function of its weights, and those weights by their paths."""
    definition, params, others = nnx.split(layer, nnx.Param, ...)
    names = [".".join(map(str, path)) for path, _ in nnx.to_flat_state(params)]
    arrays, structure = jax.tree.flatten(params)

    def call(weights: Arrays, *inputs: Array) -> Array:
        params = structure.unflatten([weights[name] for name in names])
        return nnx.merge(definition, params, others, copy=True)(*inputs)

    return call, dict(zip(names, arrays, strict=True))


def _contenders(work: Work, cloud: Cloud) -> dict[str, Contender]:
    if work.name in flax_layers.USERS:
        layer = flax_layers.USERS[work.name](nnx.Rngs(0))
    else:
        deg = cloud.degree_histogram().tolist()
        layer = flax_layers.BUILT_IN[work.name](nnx.Rngs(0), deg)
    ours, weights = _as_function(layer)
    edge_index = cloud.edge_index.astype(np.int32)
    inputs = jax.device_put({"edge_index": edge_index, **cloud.features(work)})
    functions = {PEER: FORMULAS[work.name], "xgnn": ours}
    return {name: Pass(work, function, weights, inputs) for name, function in functions.items()}


def _free_bytes() -> float:
    if card := jax.devices()[0].memory_stats():
        return card["bytes_limit"] - card["bytes_in_use"]
    return memory.available() or math.inf


def framework(device: str) -> Framework:
    jax.config.update("jax_platforms", "cuda,cpu" if device == "cuda" else "cpu")
    # float32 on a GPU too, as in torch
    jax.config.update("jax_default_matmul_precision", "highest")
    return Framework("JAX", "`jax.ops`", _contenders, _free_bytes)
