"""Finds what one kernel computes: a reduction of the sources' rows, and a linear map after it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from xgnn.porting.builder import Builder
from xgnn.porting.passes.rewriting import builder_of, pruned
from xgnn.porting.program import Program, Ref, Step, refs_in


def _both_ways(step: Step | None) -> Iterator[tuple[Any, Any]]:
    """The operands of a sum or a product, in either order."""
    if step is not None and step.args.get("alpha", 1) == 1:
        yield step.args["x"], step.args["other"]
        yield step.args["other"], step.args["x"]


class _Matcher:
    def __init__(self, program: Program) -> None:
        self.builder: Builder = builder_of(program)
        read = [[step.args for step in program.steps], program.result, program.updates]
        self.uses = Counter(refs_in(read))

    def _only(self, ref: Any, op: str) -> Step | None:
        """The step that gives a value which nothing else reads."""
        return self.builder.producer(ref, op) if self.uses[ref] == 1 else None

    def _type(self, ref: object) -> tuple[Any, ...]:
        return tuple(self.builder.outputs[ref][1:]) if isinstance(ref, Ref) else ((), None)

    def _sent(self, ref: object, graph: Ref) -> Ref | None:
        found = self.builder.producer(ref, "gather")
        is_fit = found and (found.args.get("graph"), found.args.get("end")) == (graph, "src")
        return found.args["x"] if found and is_fit else None

    def as_spmm(self, step: Step) -> Step:
        """Turns a reduction of gathered rows into an spmm.

        With a weight it only notes the factors, since the spmm is then for graphs too small to
        fuse.
        """
        if step.op != "reduce" or step.args["how"] == "mul" or "graph" not in step.args:
            return step
        messages, graph, how = (step.args[name] for name in ("x", "graph", "how"))
        if (x := self._sent(messages, graph)) is not None:
            return step._replace(op="spmm", args={"graph": graph, "x": x, "how": how})
        shape, dtype = self._type(messages)
        leading = [(*shape[:n], *[1] * (len(shape) - n)) for n in range(1, len(shape) + 1)]
        for rows, weight in _both_ways(self.builder.producer(messages, "mul")):
            is_fit = self._type(rows) == (shape, dtype) and self._type(weight)[1] == dtype
            if is_fit and self._type(weight)[0] in leading and (x := self._sent(rows, graph)):
                return step._replace(args=step.args | {"factors": (x, weight)})
        return step

    def _summed(self, ref: Ref) -> dict[str, Any] | None:
        """The arguments of an spmm, to which the node's own row may be added with a scale."""
        if (spmm := self._only(ref, "spmm")) is not None:
            return spmm.args | {"scale": None}
        for total, own in _both_ways(self._only(ref, "add")):
            if (spmm := self._only(total, "spmm")) and self._type(total) == self._type(own):
                for x, scale in [(own, 1), *_both_ways(self._only(own, "mul"))]:
                    if x == spmm.args["x"] and self._type(scale)[0] in ((), (1,)):
                        return spmm.args | {"scale": scale}
        return None

    def as_mapped_sum(self, step: Step) -> Step:
        ((_, shape, dtype),) = step.outputs if step.op in ("add", "matmul") else [(None, (), "")]
        found = [(step, None)] if step.op == "matmul" else []
        if step.op == "add":
            found = [(self._only(x, "matmul"), bias) for x, bias in _both_ways(step)]  # type: ignore[misc]
        for product, bias in found if len(shape) == 2 else ():
            if product is None or not (bias is None or self._type(bias) == (shape[1:], dtype)):
                continue
            turned = self.builder.producer(product.args["other"], "permute")
            summed = self._summed(product.args["x"])
            if turned and summed and summed["how"] in ("sum", "mean"):
                args = summed | {"weight": turned.args["x"], "bias": bias}
                return step._replace(op="mapped_sum", args=args)
        return step


def _changed(program: Program, change: Callable[[_Matcher, Step], Step]) -> Program:
    matcher = _Matcher(program)
    return pruned(dataclasses.replace(program, steps=[change(matcher, x) for x in program.steps]))


def with_products(program: Program) -> Program:
    return _changed(_changed(pruned(program), _Matcher.as_spmm), _Matcher.as_mapped_sum)
