"""The primitive that runs a `Program` over the edges, and stores no value for each of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import formula, scratch
from xgnn.core.primitives.base import GRAPH_OPERANDS, Output, Primitive
from xgnn.core.primitives.encoding import encode
from xgnn.core.program import SHARED, SOURCE, TARGET, Program

# `Limits` in xgnn/kernels/cuda/tile.h
LEAST_EDGES, SHARED_BYTES, LEAST_TILE, TEAMS_BYTES = 64, 28 << 10, 4, 64 << 20


class Sweep(Primitive):
    """The tuple of the program's outputs. `arrays` are those of its steps `WITH_ARRAY`, in turn.

    All sinks with a row for each node lie at one end of the edges. It has no derivative.
    """

    name = "sweep"
    is_variadic = True

    graph: Graph
    arrays: Sequence[Array]
    program: Program

    def operands(self) -> list[Any]:
        return [*self.graph.by_source, *self.graph.by_target, *self.arrays]

    def names(self) -> tuple[str, ...]:
        return (*GRAPH_OPERANDS, *[f"array {i}" for i in range(len(self.arrays))])

    def options(self) -> list[float]:
        return list(encode(self.program).words)

    def settings(self) -> dict[str, Hashable]:
        return {"program": self.program}

    @classmethod
    def assemble(cls, values: Sequence[Any]) -> Self:
        return cls(graph_of(values), values[len(GRAPH_OPERANDS) : -1], values[-1])

    def outputs(self) -> list[Output]:
        graph = self.graph
        has_sources = any(sink.kind == SOURCE for sink in self.program.sinks)
        sources = graph.num_sources if has_sources else 0  # a scatter's graph has none
        shapes = self.program.shapes(sources, graph.num_targets, graph.num_edges)
        return [Output(*output) for output in shapes]

    def scratch_bytes(self) -> Size:
        program, edges = self.program, self.graph.num_edges
        (words, columns), steps = encode(program), program.steps
        size = 8 if program.dtype == "float64" else 4
        row_values = total_values = 0
        for sink in program.sinks:
            first, last = steps[sink.args[0]].width, steps[sink.args[-1]].width
            row_values += (sink.place in (SOURCE, TARGET)) * sink.num_outputs * last
            total_values += (sink.place == SHARED) * (first if sink.kind == "outer" else 1) * last
        states = row_values + total_values
        fits = size * (LEAST_TILE * max(columns, 1) + states) <= SHARED_BYTES
        each = 8 * total_values + (0 if fits else size * (2 * LEAST_TILE * columns + states))
        items = min(max(TEAMS_BYTES // max(each, 1), 16), 1024)
        if type(edges) is int:
            items = min(items, edges // LEAST_EDGES + 1)
        matrices = [
            size * steps[s.args[0]].width * s.width + 16 for s in steps if s.op == "product"
        ]
        # A sink's instruction is there twice, and an array or an output takes 16 bytes.
        code = 4 * len(words) + 80 * len(program.sinks) + 16 * len(self.arrays)
        chunks = 2 * (edges // scratch.CHUNK + 1) * row_values * size
        return chunks + items * each + sum(matrices) + code + scratch.ALIGNMENT

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        return tuple(formula.evaluate(xp, self.graph, self.program, self.arrays))
