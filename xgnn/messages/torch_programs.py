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
from xgnn.core.primitives.base import GRAPH_OPERANDS
from xgnn.core.program import EDGE, SHARED, Precision, Program, Run, Sink, Step
from xgnn.messages import derivatives, execution
from xgnn.messages.torch_checksums import READ_AGAIN, check_equal, checksums, edge_data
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

    def add_rows(self, total: Any, start: int, rows: Array) -> Any:
        total[start : start + rows.shape[0]].add_(rows)
        return total

    def at_most(self, start: int, limit: int) -> int:
        return min(start, limit)


def device_kind(graph: Graph) -> str:
    return "cpu" if gpu_of(cast(Tensor, graph.by_target.index).device) is None else "cuda"


def _executed(graph: Graph, program: Program, arrays: Sequence[Array]) -> list[Array]:
    views = [subclassing.for_reading(cast(Tensor, x)) for x in arrays]
    return execution.execute(xp, _Loops(), graph, program, views, device_kind(graph))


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


def _checksums(program: Program, arrays: Sequence[Tensor]) -> list[Tensor]:
    """Eagerly. Under `torch.compile`, `torch_checksums.watched` takes them."""
    return [] if internals.is_intercepted() else checksums(edge_data(program, arrays))


class _Message(torch.autograd.Function):
    """A program as a node of autograd's graph.

    No message is recorded under `vmap` or forward mode, but its backward pass may run under them.
    It must still use the kernel there, since a maximum finds its winners by computing the same bits
    again.
    """

    @staticmethod
    def forward(program: Program, *operands: Any) -> tuple[Array, ...]:
        return tuple(_outputs(graph_of(operands), program, operands[_GRAPH:]))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        program, *operands = inputs
        kept = output if derivatives.reads_outputs(program) else ()
        ctx.program, ctx.count, ctx.rounding = program, len(operands), kept and _rounding()
        ctx.checksums = _checksums(program, operands[_GRAPH:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*operands, *kept)
        if internals.in_dual_level():
            ctx.save_for_forward(*operands, *output)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Array, ...]:
        saved, program = ctx.saved_tensors, ctx.program
        arrays, outputs = saved[_GRAPH : ctx.count], saved[ctx.count :]
        runner = derivatives.runner(run, graph_of(saved), program)
        found = derivatives.jvp(xp, runner, program, arrays, outputs, tangents[_GRAPH:])
        pairs = zip(found, outputs, strict=True)
        return tuple([torch.zeros_like(y) if x is None else x for x, y in pairs])

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], program: Program, *operands: Any) -> Any:
        given = list(zip(operands, axes[1:], strict=True))[_GRAPH:]
        results = [
            run(graph_of(operands), program, [x if d is None else x.select(d, i) for x, d in given])
            for i in range(info.batch_size)
        ]
        return tuple([torch.stack(x) for x in zip(*results, strict=True)]), 0

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Array | None, ...]:
        try:
            saved, program = ctx.saved_tensors, ctx.program
        except RuntimeError as error:
            if "inplace" in str(error):
                error.add_note(READ_AGAIN)
            raise
        graph, arrays, outputs = graph_of(saved), saved[_GRAPH : ctx.count], saved[ctx.count :]
        if ctx.checksums and (now := _checksums(program, arrays)):  # a transform may be on by now
            check_equal(ctx.checksums, now)
        if outputs and ctx.rounding != _rounding():  # a maximum would equal none of the messages
            with torch.no_grad():
                outputs = _outputs(graph, program, arrays)
        needed = zip(arrays, ctx.needs_input_grad[1 + _GRAPH :], strict=True)
        wanted = [xp.dtype_name(x) if is_needed else None for x, is_needed in needed]
        runner = derivatives.runner(run, graph, program)
        gradients = derivatives.vjp(xp, runner, program, arrays, outputs, cotangents, wanted)
        return *[None] * (1 + _GRAPH), *gradients


def run(graph: Graph, program: Program, arrays: Sequence[Any]) -> Sequence[Any]:
    if any(map(subclassing.is_batched, arrays)):
        return subclassing.over_batch(lambda member: run(graph, program, member), arrays)
    needs_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in arrays)
    if not (needs_gradient or internals.is_transformed()):
        return _outputs(graph, program, arrays)
    operands = *sum(graph, ()), *arrays
    outputs: Sequence[Tensor] = _Message.apply(program, *operands)  # type: ignore[no-untyped-call]
    return outputs


def _kept_from_writes(x: Tensor, step: Step, stored: int) -> Tensor:
    """`x`, or a copy that a later write cannot reach.

    `stored` is the width of the rows that the program stores, or 0.
    """
    if x.is_inference() or step.op in (SHARED, "product"):
        return x.clone()
    if step.op != EDGE:  # a recording has copied it, or made it
        return x
    if not subclassing.is_input(x):
        return subclassing.copy_on_write(x)
    # A leaf with a gradient may not be written to. Data is copied only if the result is as large.
    return x.clone() if step.width <= stored and not x.requires_grad else x


def run_on_copies(graph: Graph, program: Program, arrays: Sequence[Any]) -> Sequence[Any]:
    """`run`, on copies where they are cheap, since the backward pass reads every array again.

    The caller may then change the arrays in place, as it may after an unfused sum or `cat`.
    """
    if torch.is_grad_enabled() and any(x.requires_grad for x in arrays):
        widths = [program.steps[s.args[0]].width for s in program.sinks if s.kind == EDGE]
        pairs = zip(arrays, program.array_steps(), strict=True)
        arrays = [_kept_from_writes(x, step, max(widths, default=0)) for x, step in pairs]
    return run(graph, program, arrays)
