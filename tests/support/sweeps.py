"""Graphs and random programs for the tests of the sweep kernel."""

import numpy as np

from support.backends import Torch
from xgnn.cli.reference import Edges
from xgnn.core.program import (
    EDGE,
    PLACES,
    SHARED,
    SOURCE,
    TARGET,
    Precision,
    Run,
    Sink,
    Term,
    apply,
    load,
    number,
    where,
)

CPU = Torch("cpu")
WIDTHS = (1, 2, 3, 8, 13, 50, 64)


def edges_of(lengths, sources=9, padded=3, seed=0):
    """Unsorted edges, so many of them into each target. Source 1 sends about half."""
    rng = np.random.default_rng(seed)
    target = np.repeat(np.arange(len(lengths)), lengths)
    source = np.where(rng.random(len(target)) < 0.5, 1, rng.integers(sources - 1, size=len(target)))
    padding = np.array([[-1, 0, -1], [0, -1, -1]])[:, :padded]
    index = np.concatenate([np.stack([source, target]), padding], 1)
    return Edges(rng.permutation(index, axis=1), sources, len(lengths))


SMALL = edges_of([0, 1, 17, 0, 0, 40, 5, 0])
HUBS = edges_of([3, 0, 255, 256, 257, 1, 0, 800, 16, 512])


class Terms:
    """Makes terms over random arrays, whose padded edges hold NaN."""

    def __init__(self, edges, dtype="float64", seed=0):
        self.edges, self.dtype, self.rng = edges, dtype, np.random.default_rng(seed)

    def load(self, place, width, dtype=None):
        edges = self.edges
        rows = {SOURCE: edges.num_sources, TARGET: edges.num_targets, EDGE: edges.live.size}
        values = self.rng.normal(size=(rows.get(place, 1), width))
        if place == EDGE:
            values[~edges.live] = np.nan
        values = values > 0 if dtype == "bool" else values.astype(dtype or self.dtype)
        return load(place, values, width)

    def product(self, x, width, dtype=None):
        matrix = self.rng.normal(size=(x.width, width)) / max(x.width, 1) ** 0.5
        return Term("product", [x], width, Precision("float64"), matrix.astype(dtype or self.dtype))

    def pick(self, values):
        return values[self.rng.integers(len(values))]

    def step(self, pool):
        """One more term. Values stay moderate, and only loads are compared."""
        x, kind = self.pick(pool), self.rng.integers(10)
        y = self.pick([term for term in pool if term.width == x.width])
        if kind == 0:
            return self.load(self.pick(PLACES), self.pick([x.width, *WIDTHS]))
        if kind == 1:
            return apply(self.pick(["neg", "sin", "cos", "tanh", "sigmoid", "erf", "stop"]), x)
        if kind == 2:
            return self.pick([x + y, x - y, 1 - x, x * 0.5, x * apply("tanh", y), x / (y * y + 1)])
        if kind == 3:
            test = self.load(self.pick(PLACES), x.width)
            return where(self.pick([test < 0, test >= 0.5, (test < 0) * 2]), self.pick([x, 0]), y)
        if kind == 4:
            return self.product(x, self.pick(WIDTHS))
        if kind == 5 and x.width < 20:
            return Term("spread", [x], x.width * self.pick([1, 2, 3, 9]))
        if kind == 6:
            width = self.pick([n for n in range(1, x.width + 1) if x.width % n == 0])
            return Term(self.pick(["total", "peak"]), [apply("tanh", x)], width)
        if kind == 7 and x.width < 60:
            runs = Run(0, 0, 0, x.width), Run(1, 0, x.width, x.width)
            return Term("mix", [x, self.pick([y, number(2, x.width)])], 2 * x.width, runs)
        if kind == 8:
            runs = Run(0, x.width // 2, 1, x.width - x.width // 2), Run(1, 0, 0, x.width)
            return Term("mix", [x, y], x.width + 2, runs)
        return x + self.load(self.pick(PLACES), x.width)

    def sinks(self, end, steps=30):
        pool = [self.load(place, self.pick(WIDTHS)) for place in PLACES]
        for _ in range(steps):
            pool.append(self.step(pool))
        sinks = [(kind, (self.pick(pool[-12:]),)) for kind in (end, end, EDGE, SHARED)]
        sinks.append(("outer", (pool[-1], self.pick(pool))))
        if end == TARGET:
            x = self.pick(pool)
            sinks.append(("softmax", (x, x * self.load(EDGE, x.width))))
            sinks.append(("max", (self.load(SOURCE, self.pick(WIDTHS)),)))
        return [Sink(kind, args, self.dtype) for kind, args in sinks]


def every_sink(x, y, dtype, end=TARGET):
    sinks = [(end, x), (EDGE, x), (SHARED, x), ("outer", x, y)]
    sinks += [("max", x), ("softmax", x, x * x)] * (end == TARGET)
    return [Sink(kind, tuple(args), dtype) for kind, *args in sinks]
