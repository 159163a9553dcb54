"""Collects the steps of a program. A step that repeats an earlier one reuses its values."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from xgnn.porting.program import Output, Ref, Step

RANDOM = ("rand", "randn", "randint", "bernoulli", "dropout")


def _key(x: Any) -> Hashable:
    if isinstance(x, Mapping):
        return tuple((name, _key(member)) for name, member in x.items())
    if isinstance(x, list | tuple):
        return tuple(map(_key, x))
    return repr(x) if isinstance(x, int | float) else x  # or 1, 1.0 and True would be one


class Builder:
    def __init__(self, given: Iterable[Output] = ()) -> None:
        self.steps: list[Step] = []
        self.outputs = {output.ref: output for output in given}
        self.producers: dict[Ref, Step] = {}
        self._numbers = itertools.count(max([x.number + 1 for x in self.outputs], default=0))
        self._known: dict[Hashable, Step] = {}

    def new(self, shape: Sequence[Any], dtype: str) -> Output:
        ref = Ref(next(self._numbers))
        return self.outputs.setdefault(ref, Output(ref, tuple(shape), dtype))

    def producer(self, ref: object, *ops: str) -> Step | None:
        """The step that gives this value, if its operation is one of `ops`."""
        step = self.producers.get(ref) if isinstance(ref, Ref) else None
        return step if step is not None and step.op in ops else None

    def add(
        self, op: str, args: dict[str, Any], types: Sequence[tuple[Sequence[Any], str]], where: str
    ) -> list[Ref]:
        """Adds a step whose outputs have these shapes and dtypes, and returns those outputs."""
        if op == "view" and (inner := self.producer(args["x"], "view")):
            args = inner.args
        if op in ("view", "expand", "_to_copy"):
            _, shape, dtype = self.outputs[args["x"]]
            if (shape, dtype) == (tuple(types[0][0]), types[0][1]):
                return [args["x"]]
        key = op, _key(args), _key(types)
        if op in RANDOM or args.get("training") or key not in self._known:
            outputs = tuple(self.new(shape, dtype) for shape, dtype in types)
            self._known[key] = step = Step(op, args, outputs, where)
            self.steps.append(step)
            self.producers |= {output.ref: step for output in outputs}
        return [output.ref for output in self._known[key].outputs]
