"""A program as a primitive of JAX's, whose tangent and whose transpose are programs too."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.core import ShapedArray
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import formula
from xgnn.core.program import Program
from xgnn.messages import derivatives, execution
from xgnn.xla_ffi import arrays as jax_arrays
from xgnn.xla_ffi.primitives import batch_in_turn, result_like, vary_together, zero_tangent

xp = cast(Namespace, jax_arrays)
_message = core.Primitive("xgnn_message")
_message.multiple_results = True
Present = tuple[bool, ...]  # which of a graph's arrays it has


def _split(operands: Sequence[Any], present: Present) -> tuple[Graph, list[Any]]:
    given = iter(operands)
    return graph_of([next(given) if is_there else None for is_there in present]), list(given)


def run(graph: Graph, program: Program, arrays: Sequence[Array]) -> Sequence[Array]:
    given: list[Any] = [*sum(graph, ()), *arrays]
    present = tuple(x is not None for x in sum(graph, ()))
    return run_flat(vary_together([x for x in given if x is not None]), program, present)


def _abstract_eval(*avals: ShapedArray, program: Program, present: Present) -> list[ShapedArray]:
    graph, _ = _split(avals, present)
    shapes = program.shapes(graph.num_sources, graph.num_targets, graph.num_edges)
    return [result_like(avals[0], shape, dtype) for shape, dtype in shapes]


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, program: Program, present: Present
) -> Any:
    (graph, arrays), outputs = _split(primals, present), run_flat(primals, program, present)
    given = [None if isinstance(x, ad.Zero) else x for x in _split(tangents, present)[1]]
    runner = derivatives.runner(run, graph, program)
    found = derivatives.jvp(xp, runner, program, arrays, outputs, given)
    return outputs, [
        zero_tangent(y) if x is None else x for x, y in zip(found, outputs, strict=True)
    ]


def run_flat(operands: Sequence[Any], program: Program, present: Present) -> list[Any]:
    outputs: list[Any] = _message.bind(*operands, program=program, present=present)
    return outputs


def _transpose(
    cotangents: Sequence[Any], *operands: Any, program: Program, present: Present
) -> Any:
    graph, arrays = _split(operands, present)
    wanted = [x.aval.dtype.name if ad.is_undefined_primal(x) else None for x in arrays]
    given = [None if isinstance(x, ad.Zero) else x for x in cotangents]
    runner = derivatives.runner(run, graph, program)
    found = derivatives.vjp(xp, runner, program, arrays, (), given, wanted)
    return [None] * sum(present) + found


def _batch(batch: Any, operands: Sequence[Any], axes: Sequence[int | None], **params: Any) -> Any:
    bind = functools.partial(_message.bind, **params)
    if all(axis is None for axis in axes):
        outputs = bind(*operands)
        return outputs, [None] * len(outputs)

    outputs = batch_in_turn(batch, operands, axes, bind)
    return outputs, [0] * len(outputs)


class _Loops:
    def __init__(self, like: Any) -> None:
        self.like = like

    def repeat(
        self, count: int, body: Callable[[int, list[Array]], list[Array]], state: list[Any]
    ) -> list[Array]:
        found: list[Array] = lax.fori_loop(0, count, body, vary_together([self.like, *state])[1:])
        return found

    def rows(self, x: Any, start: int, count: int) -> Array:
        return lax.dynamic_slice_in_dim(x, start, count)

    def add_rows(self, total: Any, start: int, rows: Any) -> Array:
        added = self.rows(total, start, rows.shape[0]) + rows
        return lax.dynamic_update_slice_in_dim(total, added, start, 0)

    def at_most(self, start: int, limit: int) -> int:
        return cast(int, jnp.minimum(start, limit))


def _computed(device: str | None, *operands: Any, program: Program, present: Present) -> Any:
    graph, arrays = _split(operands, present)
    if device is None:
        return formula.evaluate(xp, graph, program, arrays)
    return execution.execute(xp, _Loops(operands[0]), graph, program, arrays, device)


@functools.partial(jax.jit, static_argnames=("program", "present"))
def _compiled(*operands: Any, program: Program, present: Present) -> Any:
    return run_flat(operands, program, present)


def _eager(*operands: Any, program: Program, present: Present) -> Any:
    with jax.disable_jit(False):  # or this would call itself
        return _compiled(*operands, program=program, present=present)


_message.def_impl(_eager)
_message.def_abstract_eval(_abstract_eval)
ad.primitive_jvps[_message] = _jvp
ad.primitive_transposes[_message] = _transpose
batching.fancy_primitive_batchers[_message] = _batch
for _device in (None, "cpu", "cuda"):
    _rule = mlir.lower_fun(functools.partial(_computed, _device), multiple_results=True)
    mlir.register_lowering(_message, _rule, platform=_device)
