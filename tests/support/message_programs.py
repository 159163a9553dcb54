"""Random messages, to be run fused and unfused. A seed gives the graph, the arrays and the steps.

A program with `STEPS` uses only `xgnn.ops` and operators, so it runs in JAX as it does in torch.
"""

import random

import numpy as np
import torch
import torch.nn.functional as F

import xgnn
from xgnn import Graph, ops
from xgnn.kernels import library

WIDTHS = (1, 2, 4, 6)
WIDEST = 18
GRAPHS = ("plain", "padded", "bipartite", "hub", "reversed", "square")
REDUCTIONS = ("sum", "mean", "max", "min", "var", "std", "logsumexp", "attention", "several")


def sweeps():
    """How often the fused kernel has run."""
    return sum(counts.get("sweep", 0) for counts in library.runs().values())


def fused_and_not(work, fuses=True):
    """The two results of `work()`. It checks that the first came from the fused kernel."""
    results = []
    for mode in ("always", "never"):
        torch.default_generator.manual_seed(0)
        before = sweeps()
        with xgnn.fusion(mode):
            results.append(work())
        assert fuses is None or (sweeps() > before) == (fuses and mode == "always")
    return results


class Pool:
    """The values [edges, width] that a message has so far, and what a step may draw."""

    def __init__(self, seed, values, graph, weight):
        self.random, self.values = random.Random(seed), values
        self.graph, self.weight, self.kept = graph, weight, []

    def any(self):
        return self.random.choice(self.values)

    def matrix(self, inputs, outputs):
        row, column = [self.random.randrange(WIDEST - n + 1) for n in (inputs, outputs)]
        return self.weight[row : row + inputs, column : column + outputs]

    def vector(self, x):
        return self.matrix(1, x.shape[1])[0]

    def mapped(self, x, width=None):
        return x @ self.matrix(x.shape[1], width or self.random.choice(WIDTHS))

    def like(self, x):
        """Another value, which broadcasts to `x`."""
        y = self.any()
        return y if y.shape[1] in (1, x.shape[1]) else self.mapped(y, x.shape[1])


def heads(x):
    return x.reshape(x.shape[0], 2 - x.shape[1] % 2, -1)


def flat(x):
    return x.reshape(x.shape[0], -1)


def joined(p, x):
    parts = [x, p.any(), p.any()]
    return p.mapped(ops.concat(parts[: p.random.randint(2, 3)], -1))


def columns(p, x):
    length = p.random.choice([n for n in WIDTHS if n <= x.shape[1]])
    start = p.random.randrange(x.shape[1] - length + 1)
    return x[:, start : start + length]


def by_head(p, x):
    scores = (heads(x) * heads(x + p.like(x))).sum(-1)
    return flat(heads(x) * ops.edge_softmax(p.graph, scores)[:, :, None])


def sent_back(p, x):
    return x - ops.gather_dst(p.graph, ops.aggregate(p.graph, x, "mean"))


STEPS = [
    *[lambda p, x, f=f: f(x) for f in (ops.tanh, ops.sigmoid, ops.sin, ops.silu, ops.softplus)],
    *[lambda p, x, f=f: f(x) for f in (ops.relu, ops.elu, ops.gelu, ops.leaky_relu)],
    lambda p, x: ops.exp(-x * x),
    lambda p, x: ops.log1p(x**2),
    lambda p, x: x + p.like(x),
    lambda p, x: x - p.like(x),
    lambda p, x: x * p.like(x),
    lambda p, x: x / (1 + p.like(x) ** 2),
    lambda p, x: 0.5 - 2 * x,
    lambda p, x: x * p.vector(x) + p.vector(x),
    lambda p, x: ops.maximum(x, p.like(x) + 0.1),
    lambda p, x: ops.where(p.like(x) > 0.1, x, -0.5 * x),
    lambda p, x: ops.clip(x, -0.7, 0.9),
    lambda p, x: x * ops.stop_gradient(p.like(x)),
    lambda p, x: p.mapped(x),
    lambda p, x: (y := p.mapped(x + p.like(x))) + p.vector(y),
    *[joined] * 3,
    columns,
    lambda p, x: x.sum(-1)[:, None],
    lambda p, x: x / ops.sqrt((x * x).sum(-1)[:, None] + 1),
    lambda p, x: flat(heads(x) * heads(x).mean(1)[:, None]),
    lambda p, x: flat(heads(x) @ p.matrix(heads(x).shape[2], 2)),
    lambda p, x: flat(ops.stack([y := p.mapped(x, 2), y * y], -1)),
    lambda p, x: x * ops.softmax(x, dim=-1),
    lambda p, x: x * ops.edge_softmax(p.graph, p.like(x)),
    by_head,
    sent_back,
    lambda p, x: x + 0.1 * ops.cumulative_sum(x, 1),  # no program holds it
]


def view_written(p, x):
    y = x + p.like(x)
    early, view = y.cos(), y[:, :1]
    view.mul_(0.5)
    return y + early.detach() * view


def base_written(p, x):
    y = x + 1
    view = heads(y)
    y -= p.like(x).tanh()
    return flat(view)


def assigned(p, x):
    y = x.clone()
    y[:, -1] = p.any()[:, 0]
    return y


def kept(p, x):
    p.kept.append(y := x.tanh() * p.like(x))
    return y


def without_gradient(p, x):
    with torch.no_grad():
        scale = x.cos()
    return x * scale


def read(p, x):
    return x if x[0, 0].item() < 1e9 else -x


TORCH_STEPS = [
    *STEPS,
    *[view_written, base_written, assigned, kept, without_gradient, read],
    lambda p, x: (x * 1.5).mul_(0.5).add_(p.like(x)).relu_(),
    lambda p, x: F.layer_norm(y := p.mapped(x, 6), [6], p.vector(y), p.vector(y)),
    lambda p, x: F.linear(x, p.matrix(4, x.shape[1]), p.matrix(1, 4)[0]),
    lambda p, x: x * (x + 3).norm(dim=-1, keepdim=True).reciprocal(),
    lambda p, x: x - heads(x).amax(1).amin(-1, keepdim=True),
    lambda p, x: flat(heads(x).transpose(1, 2)).flip(1),
    lambda p, x: x.sort(1).values,
    lambda p, x: F.leaky_relu(x + p.like(x), 0.2, inplace=True),
]


def _edges(rng, kind, sources, targets, count):
    """The last node of each side has none."""
    index = np.stack([rng.integers(0, n - 1, count) for n in (sources, targets)])
    if kind == "hub":
        index[1, count // 8 :] = 0
    if kind == "padded":
        index[:, rng.random(count) < 0.3] = -1
    return index


class Program:
    """Called on its `edge_index` and `arrays`, it gives the reductions and the kept values."""

    def __init__(self, seed, steps=STEPS, dtype=np.float64):
        self.seed, self.steps, rng = seed, steps, np.random.default_rng(seed)
        self.kind, self.reduce = GRAPHS[seed % len(GRAPHS)], rng.choice(REDUCTIONS).item()
        # In a square graph the edges are as many as the nodes, and as a row is wide.
        sizes = {"bipartite": (7, 11, 40), "hub": (9, 9, 300), "square": (6, 6, 6)}
        sources, targets, count = sizes.get(self.kind, (9, 9, 40))
        self.size = sources, targets
        self.edge_index = _edges(rng, self.kind, sources, targets, count)
        shapes = (sources, 4), (targets, 6), (count, 2), (count,), (WIDEST, WIDEST)
        x, y, e, w, weight = [rng.normal(size=shape).astype(dtype) for shape in shapes]
        x[-1], y[-1] = np.nan, (np.inf, 1e30)[seed % 2]
        e[self.edge_index[0] < 0], w[self.edge_index[0] < 0] = np.nan, np.inf
        self.arrays = [x, y, e, w, weight * 0.4]

    def __repr__(self):
        return f"{self.seed}-{self.kind}-{self.reduce}"

    def _message(self, pool):
        x = pool.values[0]
        for _ in range(pool.random.randint(2, 8)):
            x = pool.random.choice(self.steps)(
                pool, x if pool.random.random() < 0.7 else pool.any()
            )
            pool.values.append(x)
        # Both ends meet in a step that nothing can hoist, so the fused kernel has to run.
        first, second = pool.values[:2]
        return x + ops.tanh(first[:, :1] * second[:, :1]) * pool.like(x)

    def _reduced(self, graph, rows):
        if self.reduce == "attention":
            return [ops.aggregate(graph, ops.edge_softmax(graph, rows[:, :1]) * rows)]
        names = ("mean", "max", "min", "var") if self.reduce == "several" else (self.reduce,)
        return [ops.aggregate(graph, rows, name) for name in names]

    def __call__(self, edge_index, x, y, e, w, weight):
        if self.kind == "reversed":
            graph = ops.reverse(Graph.from_edge_index(ops.stack([*edge_index][::-1], 0), self.size))
        else:
            graph = Graph.from_edge_index(edge_index, self.size)
        kept = []

        def message(x_j, y_i, edge_attr, edge_weight):
            pool = Pool(self.seed, [x_j, y_i, edge_attr, edge_weight[:, None]], graph, weight)
            pool.kept = kept
            return self._message(pool)

        arrays = {"x": (x, None), "y": (None, y), "edge_attr": e, "edge_weight": w}
        route = ops.route_of(
            graph, asked := ["x_j", "y_i", "edge_attr", "edge_weight"], None, **arrays
        )
        return [*route.fused(lambda: self._reduced(graph, route.messages(message, asked))), *kept]
