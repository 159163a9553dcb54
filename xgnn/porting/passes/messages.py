"""Finds the messages of a program: gathers at two indices, and a reduction by one of them.

Their steps then share one sorted graph, and lie in a region that the engine records and fuses.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from xgnn.core.graph import graph_of
from xgnn.porting.formulas import Formula, symbols_in
from xgnn.porting.passes.products import with_products
from xgnn.porting.passes.rewriting import ancestors, builder_of, gives, needs
from xgnn.porting.program import Length, Program, Ref, Region, Step, refs_in

_ENDS = ("reduce", "softmax")
_ANY_SIZE = ""


class End(NamedTuple):
    """An index, and the number of rows that it points into."""

    index: Ref  # type: ignore[assignment]  # it hides tuple.index
    size: Formula


class Pair(NamedTuple):
    source: End | None
    target: End


class _Finder:
    def __init__(self, program: Program) -> None:
        self.steps, self.builder = program.steps, builder_of(program)
        self.places = {x: place for place, step in enumerate(self.steps) for x in gives(step)}
        self._plain = {x.args["index"] for x in self.steps if x.op in ("gather", *_ENDS)}

    def _first_form(self, index: Ref) -> Ref:
        """The index before casts, xgnn's grouping, and a wrap that it cannot need."""
        if (step := self.builder.producer(index, "wrap")) and step.args["x"] in self._plain:
            index = step.args["x"]
        while step := self.builder.producer(index, "_to_copy", "xgnn.group"):
            inner = step.args["x" if step.op == "_to_copy" else "index"]
            is_same = step.outputs[0].ref == index and step.args.get("other") is None
            if not is_same or not self.builder.outputs[inner].dtype.startswith("int"):
                break
            index = inner
        return index

    def end(self, step: Step) -> End | None:
        if step.op not in ("gather", "stand_ins", *_ENDS):
            return None
        x = self.builder.outputs[step.args["x"]]
        if step.op == "gather" and "float" not in x.dtype:
            return None
        sizes = {"gather": x.shape[0], "reduce": step.outputs[0].shape[0], "stand_ins": _ANY_SIZE}
        size = step.args["size"].formula if step.op == "softmax" else sizes[step.op]
        return End(self._first_form(step.args["index"]), size)

    def on_edges(self, step: Step, stop: int = 0) -> Iterator[int]:
        """The places of the steps that compute its rows, back to the gathers or to `stop`."""
        edges = self.builder.outputs[step.args["index"]].shape[0]
        waiting, seen = [step.args["x"]], set()
        while waiting:
            place = self.places.get(ref := waiting.pop())
            if place is None or place in seen or edges not in self.builder.outputs[ref].shape:
                continue
            seen.add(place)
            yield place
            if place >= stop and self.steps[place].op != "gather":
                waiting += refs_in(self.steps[place].args)

    def pair_of(self, step: Step, target: End, known: list[Pair]) -> Pair:
        """A reduction's two ends. The source comes from a known graph, or the latest gather."""
        gathers = [self.steps[p] for p in sorted(self.on_edges(step), reverse=True)]
        ends = [self.end(x) for x in gathers if x.op == "gather"]
        others = [end for end in ends if end is not None and end.index != target.index]
        seen = [end for end in others if Pair(end, target) in known or Pair(target, end) in known]
        return Pair(next(iter(seen or others), None), target)


class _Linker(_Finder):
    """Gives each gather and reduction its graph."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.graphs: dict[Pair, Step] = {}
        self.chosen: dict[int, tuple[Pair, str]] = {}
        self._inputs: dict[Pair, set[Ref | str]] = {}

    def _given(self, pair: Pair) -> Step | None:
        """The graph that one of xgnn's layers has built of these ends."""
        for step in self.steps:
            if step.op == "given_links":
                sides: Any = graph_of(step.args["arrays"])
                source, target = (side.index and self._first_form(side.index) for side in sides)
                is_fit = (target, self._targets(step)) == pair.target
                if is_fit and (pair.source is None or source == pair.source.index):
                    return step
        return None

    def _targets(self, step: Step) -> Formula | None:
        """The number of targets of a given graph, if xgnn's sort made that graph."""
        offsets: Any = graph_of(step.args["arrays"]).by_target.rowptr
        if (sort := self.builder.producer(offsets, "xgnn.group", "xgnn.group_both")) is None:
            return None
        is_first = offsets == sort.outputs[1].ref
        name = "rows" if sort.op == "xgnn.group" else "sources" if is_first else "targets"
        return self.builder.outputs[sort.args[name]].shape[0]

    def _graph(self, pair: Pair, where: str) -> Step:
        source, target = pair
        args: dict[str, object]
        if source and (other := self.graphs.get(Pair(target, source))):
            op, args = "reversed_links", {"graph": other.outputs[0].ref}
        elif given := self._given(pair):
            return given
        else:
            op, args = "links", {"source": source and source.index, "target": target.index}
            args |= {
                "sources": Length(source.size if source else 0),
                "targets": Length(target.size),
            }
        return Step(op, args, (self.builder.new((), ""),), where)

    def _choose(self, place: int, pair: Pair) -> None:
        """Gives a step the graph of this pair, unless the graph needs the step's result."""
        step = self.steps[place]
        if (end := self.end(step)) is None or place in self.chosen:
            return
        if pair not in self._inputs:
            ends = [end for end in pair if end]
            sizes = [name for end in ends for name in symbols_in(end.size)]
            self._inputs[pair] = ancestors(self.steps, [*sizes, *[end.index for end in ends]])
        is_target = end.index == pair.target.index and end.size in (pair.target.size, _ANY_SIZE)
        is_fit = is_target or (step.op == "gather" and end == pair.source)
        if is_fit and step.outputs[0].ref not in self._inputs[pair]:
            self.chosen[place] = pair, "dst" if is_target else "src"
            if pair not in self.graphs:
                self.graphs[pair] = self._graph(pair, step.where)

    def linked(self) -> list[Step]:
        for place, step in enumerate(self.steps):
            target = self.end(step) if step.op in _ENDS else None
            if target and (pair := self.pair_of(step, target, list(self.graphs))).source:
                for own in (place, *self.on_edges(step)):
                    self._choose(own, pair)
        # What is left takes any graph that has its index, and otherwise one of its own.
        for place, step in enumerate(self.steps):
            for pair in list(self.graphs):
                self._choose(place, pair)
            if (end := self.end(step)) and step.op != "stand_ins":
                self._choose(place, Pair(None, end))
        steps = list(self.steps)
        for place, (pair, side) in self.chosen.items():
            args = steps[place].args | {"graph": self.graphs[pair].outputs[0].ref}
            args |= {"end": side} if steps[place].op == "gather" else {}
            steps[place] = steps[place]._replace(args=args)
        return steps + [x for x in self.graphs.values() if x.op != "given_links"]


def _in_order(steps: list[Step]) -> list[Step]:
    """The steps, each after those that it needs, and otherwise in their given order."""
    givers = {x: place for place, step in enumerate(steps) for x in gives(step)}
    done: dict[int, None] = {}
    waiting = list(reversed(range(len(steps))))
    while waiting:
        earlier = {givers[x] for x in needs(steps[waiting[-1]]) if x in givers} - done.keys()
        if earlier:
            waiting += sorted(earlier, reverse=True)
        else:
            done[waiting.pop()] = None
    return [steps[place] for place in done]


def _regions(program: Program) -> list[Region]:
    """The messages. One that reads the last one's edge values joins it, unless it has a network."""
    finder, regions = _Finder(program), list[Region]()
    for place, step in enumerate(program.steps):
        if step.op not in _ENDS or (graph := step.args.get("graph")) is None:
            continue
        done = regions[-1].stop if regions else 0
        own = {p: program.steps[p] for p in finder.on_edges(step, done)}
        gathers = [p for p, x in own.items() if x.op == "gather" and x.args.get("graph") == graph]
        has_network = any(p >= done and x.op == "matmul" for p, x in own.items())
        last = regions[-1] if regions else Region(0, 0, graph)
        goes_on = last.graph == graph and any(last.start <= p < last.stop for p in own)
        new = [p for p in gathers if p >= done]
        if goes_on and not (new and has_network):
            free = [p for p in gathers if len(regions) == 1 or p >= regions[-2].stop]
            regions[-1] = Region(min([last.start, *free]), place + 1, graph)
        elif new:
            regions.append(Region(min(new), place + 1, graph))
    return regions


def with_messages(program: Program) -> Program:
    linked = dataclasses.replace(program, steps=_in_order(_Linker(program).linked()))
    program = with_products(linked)
    return dataclasses.replace(program, regions=_regions(program))
