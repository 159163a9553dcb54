"""What JAX has by itself: `jax.ops.segment_*`, and a step's dense layers."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array
from jax.ops import segment_max, segment_sum

from benchmarks.contenders.in_jax import Formula, kernel, put, step
from benchmarks.networks import Conv
from benchmarks.problem import Problem, Tasks, Trial


def _over(p: Problem, reduce: Callable[..., Array]) -> Callable[..., Array]:
    return partial(reduce, num_segments=p.num_nodes, indices_are_sorted=not p.shuffled)


def _spmm(p: Problem, reduce: Callable[..., Array]) -> Trial:
    def spmm(x: Array, source: Array, target: Array) -> Array:
        return _over(p, reduce)(x[source], target)

    return kernel(spmm, put(p.x()), *map(put, p.edge_index()))


def _sddmm(p: Problem) -> Trial:
    def dots(x: Array, y: Array, source: Array, target: Array) -> Array:
        return (x[source] * y[target]).sum(-1)

    return kernel(dots, put(p.x()), put(p.x_target()), *map(put, p.edge_index()))


def _aggregate(p: Problem) -> Trial:
    return kernel(_over(p, segment_sum), put(p.messages()), put(p.edge_index()[1]))


def _softmax(p: Problem) -> Trial:
    def softmax(scores: Array, target: Array) -> Array:
        powers = jnp.exp(scores - _over(p, segment_max)(scores, target)[target])
        return powers / _over(p, segment_sum)(powers, target)[target]

    return kernel(softmax, put(p.scores()), put(p.edge_index()[1]))


SEGMENTS: Tasks = {
    "spmm sum": lambda p: _spmm(p, segment_sum),
    "spmm max": lambda p: _spmm(p, segment_max),
    "sddmm": _sddmm,
    "aggregate": _aggregate,
    "edge softmax": _softmax,
    "scatter": _aggregate,
}


def _dense(conv: Conv) -> Formula:
    """A layer's linear maps, summed, with its biases."""

    def forward(m: Formula, x: Array, graph: None) -> Array:
        out = sum(m.linear(name, x) for name in conv.kind.linears)
        return out + m["bias"] if "bias" in conv.weights else out

    return Formula(conv, forward)


DENSE: Tasks = {"step": lambda p: step(p, [_dense(conv) for conv in p.convs()], None)}
