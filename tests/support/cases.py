"""The table of operators, and the graphs that tests run them on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from support.pairs import covering
from xgnn import ops
from xgnn.cli.reference import REDUCTIONS, Edges
from xgnn.core.primitives import Affine, Convolve
from xgnn.core.primitives.attention import ADDITIVE, DOT, DYNAMIC, Attention
from xgnn.ops.attention import attend
from xgnn.ops.frameworks import namespace


def random_edges(sources=7, targets=5, count=24, padding=3, hub=0, seed=0):
    """Unsorted edges with duplicates, self-loops, padding, and a last target that gets none."""
    rng = np.random.default_rng(seed)
    index = np.stack([rng.integers(sources, size=count), rng.integers(targets - 1, size=count)])
    # One target that many edges reach, and one source that many leave.
    to_hub = np.stack([rng.integers(sources, size=hub), np.ones(hub, int)])
    from_hub = np.stack([np.ones(hub, int), rng.integers(targets - 1, size=hub)])
    padded = np.array([[-1, -1], [0, -1], [-1, 0]] * padding, int).reshape(-1, 2)[:padding].T
    index = np.concatenate([index, to_hub, from_hub, padded], 1)
    return Edges(rng.permutation(index, axis=1), sources, targets)


class Case(NamedTuple):
    """`run(graph, target, *inputs)` must equal `expect(edges, *inputs)`.

    `target` is each edge's target, with -1 for padding. An input is described by its rows (s for
    sources, t for targets, e for edges, l for edges and loops, or 1) and by how many of the
    feature axes it has, None for all.
    """

    name: str
    inputs: tuple[tuple[str, int | None], ...]
    run: Callable
    expect: Callable
    reduce: str = ""

    def __repr__(self):
        return self.name

    @property
    def differentiable(self):
        return not self.reduce.startswith("arg")

    @property
    def takes_integers(self):
        return (
            self.reduce in ("", "sum", "max", "min", "argmax", "argmin")
            and "softmax" not in self.name
        )

    def sample(self, edges, features=(2, 3), seed=1):
        rng = np.random.default_rng(seed)
        rows = {"s": edges.num_sources, "t": edges.num_targets, "e": len(edges.live)}
        rows |= {"l": rows["e"] + rows["t"], "1": 1}
        return [rng.normal(size=(rows[kind], *features[:axes])) for kind, axes in self.inputs]

    def on(self, backend, edges):
        """The operator as a function of its float inputs."""
        graph, target = backend.graph(edges), backend.array(edges.target)
        return lambda *inputs: self.run(graph, target, *inputs)


SOURCE, TARGET, EDGE = ("s", None), ("t", None), ("e", None)


def _spmm(reduce, name, *weight):
    return Case(
        f"spmm-{reduce}{name}",
        (SOURCE, *weight),
        lambda graph, _, *inputs: ops.spmm(graph, *inputs, reduce=reduce),
        lambda edges, *inputs: edges.spmm(*inputs, reduce=reduce),
        reduce,
    )


def _aggregate(reduce):
    return Case(
        f"aggregate-{reduce}",
        (EDGE,),
        lambda graph, _, x: ops.aggregate(graph, x, reduce),
        lambda edges, x: edges.aggregate(x, reduce),
        reduce,
    )


def _scatter(reduce):
    return _aggregate(reduce)._replace(
        name=f"scatter-{reduce}",
        run=lambda graph, target, x: ops.scatter(x, target, 0, graph.num_targets, reduce),
    )


def _segment(reduce):
    """On the edges in sorted order, which puts the padding past the last offset."""
    return _aggregate(reduce)._replace(
        name=f"segment-{reduce}",
        run=lambda g, _, x: ops.segment(x[g.by_target.perm], g.by_target.rowptr, reduce),
    )


def _named(name, *inputs):
    return Case(name, inputs, lambda g, _, *x: getattr(ops, name)(g, *x), getattr(Edges, name))


def _attention(name, kind, loops=False, **inputs):
    def run(graph, _, *arrays):
        named = dict(zip(inputs, arrays, strict=True))
        return attend(Attention(graph, **named, kind=kind, slope=0.2, loops=loops), None, False).out

    @np.errstate(all="ignore")
    def expect(edges, *arrays):
        named = {n: x.astype(np.float64) for n, x in zip(inputs, arrays, strict=True)}
        edges, edge = edges.with_loops() if loops else edges, named.get("edge", 0)
        key = edges.gather_src(named["key"]) + edge
        query = edges.gather_dst(named["query"]) if "query" in named else 0
        messages = edges.gather_src(named.get("value", named["key"]))
        if kind == DOT:
            return edges.attention(0.2 * (key * query).sum(-1), messages + edge)
        leaky = np.maximum(key + query, 0.2 * (key + query))
        return edges.attention(
            leaky if kind == ADDITIVE else (leaky * named["att"]).sum(-1), messages
        )

    return Case(f"attention-{name}", tuple(inputs.values()), run, expect, "attention")


def _mapped(name, inputs, call, expect):
    """For a primitive that takes no 16-bit floats, and whose matrices are [heads, features]."""

    def run(graph, _, *arrays):
        primitive = call(graph, *map(ops.widen, arrays))
        out = namespace(x=arrays[0])[0].run(primitive)
        return ops.rounded_like(out[0] if primitive.num_outputs > 1 else out, arrays[0])

    return Case(name, inputs, run, np.errstate(all="ignore")(expect), "map")


MATRIX = ("1", None)
MAPS = [
    _mapped(
        "convolve-narrowing",
        (SOURCE, MATRIX),
        lambda graph, x, w: Convolve(graph, x.sum(1), w[0]),
        lambda edges, x, w: edges.spmm(x.sum(1)) @ w[0].T,
    ),
    _mapped(
        "convolve-widening",
        (("s", 1), MATRIX),
        lambda graph, x, w: Convolve(graph, x, w[0].T),
        lambda edges, x, w: edges.spmm(x) @ w[0],
    ),
    _mapped(
        "affine",
        (SOURCE, MATRIX),
        lambda graph, x, w: Affine(ops.spmm(graph, x.sum(1)), w[0]),
        lambda edges, x, w: edges.spmm(x.sum(1)) @ w[0].T,
    ),
]
ATTENTION = [
    _attention("additive", ADDITIVE, key=("s", 1), value=SOURCE),
    _attention(
        "additive-loops", ADDITIVE, True, key=("s", 1), query=("t", 1), value=SOURCE, edge=("l", 1)
    ),
    _attention("dynamic-loops", DYNAMIC, True, key=SOURCE, query=TARGET, att=("1", None)),
    _attention("dynamic-edges", DYNAMIC, key=SOURCE, query=TARGET, edge=EDGE, att=("1", None)),
    _attention("dot", DOT, key=SOURCE, query=TARGET, value=SOURCE),
    _attention("dot-edges", DOT, key=SOURCE, query=TARGET, value=SOURCE, edge=EDGE),
]

CASES = [
    *ATTENTION,
    *MAPS,
    *[_spmm(reduce, "") for reduce in ("sum", "mean", "max", "argmin")],
    *[_spmm(reduce, "-weighted", ("e", 0)) for reduce in REDUCTIONS],
    *[_spmm(reduce, "-heads", ("e", 1)) for reduce in ("sum", "max")],
    *[_spmm(reduce, "-features", EDGE) for reduce in ("sum", "min")],
    *[_aggregate(reduce) for reduce in REDUCTIONS],
    *[_scatter(reduce) for reduce in ("sum", "max")],
    *[_segment(reduce) for reduce in ("mean", "min")],
    _named("sddmm", SOURCE, TARGET),
    _named("gather_src", SOURCE),
    _named("gather_dst", TARGET),
    _named("edge_softmax", EDGE),
    Case(
        "softmax",
        (EDGE,),
        lambda graph, target, x: ops.softmax(x, target, num_nodes=graph.num_targets),
        Edges.edge_softmax,
    ),
]
DIFFERENTIABLE = [case for case in CASES if case.differentiable]


@covering
def each_kind_in_jax(backend, case):
    """Every case on torch's rows. JAX compiles for each case, and runs the same kernels."""
    return [backend, (backend, case) if backend.framework == "torch" else case.name.split("-")[0]]


def cases(*names):
    by_name = {case.name: case for case in CASES}
    return [by_name[name] for name in names]


# One operator for each distinct set of derivative rules, for the costly transforms.
DISTINCT = cases(
    "spmm-mean-weighted",
    "spmm-sum-heads",
    "spmm-max-weighted",
    "aggregate-mul",
    "aggregate-std",
    "aggregate-logsumexp",
    "scatter-sum",
    "segment-min",
    "sddmm",
    "gather_src",
    "gather_dst",
    "edge_softmax",
    "attention-dynamic-loops",
    "convolve-narrowing",
    "affine",
)
