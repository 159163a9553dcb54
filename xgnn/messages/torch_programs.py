"""A program as an operation of torch's, with derivatives of every order."""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import formula
from xgnn.core.primitives.base import GRAPH_OPERANDS
from xgnn.core.program import Precision, Program, Run, Sink, Step
from xgnn.messages import derivatives, execution
from xgnn.torch_bridge import arrays as torch_arrays, internals, subclassing
from xgnn.torch_bridge.launch import dtype_of, gpu_of

xp = cast(Namespace, torch_arrays)
_GRAPH = len(GRAPH_OPERANDS)


class _Loops:
    def repeat(
        self, count: int, body: Callable[[int, list[Array]], list[Array]], state: list[Array]
    ) -> list[Array]:
        for number in range(count):
            state = body(number, state)
        return state

    def rows(self, x: Array, start: int, count: int) -> Array:
        rows: Array = x[start : start + count]
        return rows

    def add_rows(self, total: Array, start: int, rows: Array) -> Array:
        total[start : start + rows.shape[0]].add_(rows)
        return total

    def at_most(self, start: int, limit: int) -> int:
        return min(start, limit)


def device_kind(graph: Graph) -> str:
    return "cpu" if gpu_of(cast(Tensor, graph.by_target.index).device) is None else "cuda"


def _executed(graph: Graph, program: Program, arrays: Sequence[Array]) -> list[Array]:
    return execution.execute(xp, _Loops(), graph, program, arrays, device_kind(graph))


def _as_text(value: object) -> str:
    """A program as nested tuples, which is how a compiled graph holds it."""
    if not isinstance(value, tuple):
        return repr(value)
    return f"({''.join(_as_text(member) + ',' for member in value)})"


@functools.lru_cache(maxsize=1024)
def _from_text(text: str) -> Program:
    def step(op: str, args: tuple[int, ...], width: int, detail: Any) -> Step:
        detail = tuple([Run(*run) for run in detail]) if op == "mix" else detail
        return Step(op, args, width, Precision(*detail) if op == "product" else detail)

    steps, sinks, dtype = ast.literal_eval(text)
    fed = [Sink(kind, args, own, how and Precision(*how)) for kind, args, own, how in sinks]
    return Program(tuple([step(*x) for x in steps]), tuple(fed), dtype)


def _real(*values: Any) -> list[Array]:
    return _executed(graph_of(values), _from_text(values[-1]), values[-2])


def _fake(*values: Any) -> list[Tensor]:
    graph = graph_of(values)
    shapes = _from_text(values[-1]).shapes(graph.num_sources, graph.num_targets, graph.num_edges)
    return [values[4].new_empty(shape, dtype=dtype_of(dtype)) for shape, dtype in shapes]


_library = torch.library.Library("xgnn", "FRAGMENT")
_library.define(
    f"message({''.join(f'Tensor? {name}, ' for name in GRAPH_OPERANDS)}"
    "Tensor[] arrays, str program) -> Tensor[]",
    tags=torch.Tag.pt2_compliant_tag,
)
_library.impl("message", internals.hidden_from_dynamo(_real), "CompositeExplicitAutograd")
torch.library.register_fake("xgnn::message", _fake, lib=_library)


def _outputs(graph: Graph, program: Program, arrays: Sequence[Array]) -> Sequence[Array]:
    if not internals.is_intercepted():
        return _executed(graph, program, arrays)
    found: list[Array] = torch.ops.xgnn.message(*sum(graph, ()), list(arrays), _as_text(program))
    return found


def _rounding() -> object:
    """The settings on which the last bits of a matrix product depend."""
    return torch.get_num_threads(), subclassing.matmul_precisions()


class _Message(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, program: Program, *operands: Tensor) -> tuple[Array, ...]:
        outputs = _outputs(graph_of(operands), program, operands[_GRAPH:])
        kept: Any = outputs if derivatives.reads_outputs(program) else ()
        ctx.program, ctx.count, ctx.rounding = program, len(operands), kept and _rounding()
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*operands, *kept)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Array | None, ...]:
        saved, program = ctx.saved_tensors, ctx.program
        graph, arrays, outputs = graph_of(saved), saved[_GRAPH : ctx.count], saved[ctx.count :]
        if outputs and ctx.rounding != _rounding():  # a maximum would equal none of the messages
            with torch.no_grad():
                outputs = _outputs(graph, program, arrays)
        needed = zip(arrays, ctx.needs_input_grad[1 + _GRAPH :], strict=True)
        wanted = [xp.dtype_name(x) if is_needed else None for x, is_needed in needed]

        def runner(sinks: Sequence[Sink]) -> Sequence[Array]:
            return run(graph, *Program.of(sinks, program.dtype))

        gradients = derivatives.vjp(xp, runner, program, arrays, outputs, cotangents, wanted)
        return *[None] * (1 + _GRAPH), *gradients


def run(graph: Graph, program: Program, arrays: Sequence[Any]) -> Sequence[Array]:
    # No message is recorded under these transforms, but its backward pass may meet one.
    is_transformed = internals.transforms_active() or internals.in_dual_level()
    if is_transformed or any(map(subclassing.is_batched, arrays)):
        return formula.evaluate(xp, graph, program, arrays)
    if not (torch.is_grad_enabled() and any(x.requires_grad for x in arrays)):
        return _outputs(graph, program, arrays)
    outputs: Sequence[Array] = _Message.apply(program, *sum(graph, ()), *arrays)
    return outputs
