"""The values of the kernel that runs a `Program`, against `formula.evaluate` in float64."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import JAX, TORCH, Jax, to_numpy
from support.sweeps import CPU, HUBS, SMALL, Terms, edges_of, every_sink

from xgnn import Graph
from xgnn.cli.reference import Edges
from xgnn.core.primitives import Sweep, encoding, formula
from xgnn.core.program import (
    BINARY,
    EDGE,
    PLACES,
    SHARED,
    SOURCE,
    TARGET,
    UNARY,
    Program,
    Sink,
    Term,
    apply,
    load,
    number,
)
from xgnn.torch_bridge import arrays as torch_xp
from xgnn.xla_ffi import arrays as jax_xp


def run(backend, edges, sinks, dtype):
    program, arrays = Program.of(sinks, dtype)
    xp, graph = torch_xp if backend.framework == "torch" else jax_xp, backend.graph(edges)
    return backend.run(lambda *given: xp.run(Sweep(graph, given, program)), *arrays)


def check(backend, edges, sinks, dtype, tolerance=None):
    tolerance = tolerance or (1e-11 if dtype == "float64" else 3e-5)
    program, arrays = Program.of([sink._replace(dtype="float64") for sink in sinks], "float64")
    found = run(backend, edges, sinks, dtype)
    tensors = [torch.tensor(x.astype(np.float64)) for x in arrays]
    graph = Graph.from_edge_index(edges.edge_index, (edges.num_sources, edges.num_targets))
    expected = to_numpy(formula.evaluate(torch_xp, graph.to("cpu"), program, tensors))
    kinds = [sink for sink in sinks for _ in range(sink.num_outputs)]
    for sink, result, wanted in zip(kinds, found, expected, strict=True):
        assert (result.shape, result.dtype.name) == (wanted.shape, sink.dtype)
        is_lowest = wanted == formula.LOWEST["float64"]
        scale = abs(wanted[np.isfinite(wanted) & ~is_lowest]).max(initial=1)
        wanted = np.where(is_lowest, formula.LOWEST[dtype], wanted)
        assert_allclose(result.astype(np.float64), wanted, 0, tolerance * scale, err_msg=sink.kind)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_programs(target, dtype):
    for seed in range(12 if target.device == "cpu" else 3):
        edges = HUBS if seed % 3 == 0 and target.device == "cpu" else SMALL
        check(target, edges, Terms(edges, dtype, seed).sinks(PLACES[seed % 2]), dtype)


@pytest.mark.parametrize("row", TORCH + JAX, ids=repr)
def test_every_framework_and_device(row):
    with row.active():
        terms = Terms(SMALL, "float32")
        flags = Sink(EDGE, (terms.load(EDGE, 3, "bool"),), "float32")
        check(row, SMALL, [*terms.sinks(TARGET, 8), flags], "float32")


@pytest.mark.parametrize("end", [SOURCE, TARGET])
def test_rows_that_end_beside_every_cut(target, end):
    terms = Terms(HUBS)
    x = terms.load(SOURCE, 5) + (terms.load(EDGE, 5) < 0)  # with ties
    check(target, HUBS, every_sink(x, terms.load(TARGET, 2), "float64", end), "float64")


@pytest.mark.parametrize(
    "edges",
    [
        Edges(np.zeros((2, 0), int), 0, 0),
        Edges(np.zeros((2, 0), int), 2, 3),
        Edges(np.full((2, 4), -1), 0, 0),
        Edges(np.full((2, 4), -1), 2, 3),
    ],
    ids=["nothing", "no-edges", "no-nodes", "only-padding"],
)
def test_graphs_without_edges(target, edges):
    terms = Terms(edges)
    x = terms.load(SOURCE, 3) + terms.load(EDGE, 3)
    check(target, edges, every_sink(x, terms.load(TARGET, 2), "float64"), "float64")


def test_products_of_any_size(target):
    sizes = [(1, 1), (3, 50), (50, 3), (0, 4), (129, 33)]
    sizes += [(64, 64), (7, 129), (16, 40), (256, 256)] * (target.device == "cpu")
    for dtype in ("float32", "float64"):
        for inputs, outputs in sizes:
            terms = Terms(SMALL, dtype)
            y = terms.product(x := terms.load(EDGE, inputs), outputs)
            check(target, SMALL, [Sink(EDGE, (y,), dtype), Sink("outer", (x, y), dtype)], dtype)


def test_wide_rows_and_long_programs(target):
    edges = edges_of([2, 0, 9])
    terms = Terms(edges, "float32")
    x = terms.load(SOURCE, 2500) * terms.load(SHARED, 2500)
    check(target, edges, every_sink(x, Term("total", [x], 2), "float32"), "float32")
    y = x = terms.load(EDGE, 3)
    for i in range(400):
        y = apply("sin", y) * 0.5 + x * (i / 400)
    check(target, edges, [Sink(TARGET, (y,), "float32")], "float32")
    assert encoding.encode(Program.of([Sink(TARGET, (y,), "float32")], "float32")[0]).columns < 420


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_stored_type(target, dtype):
    floats = ["float32", "float64", "float16", "bfloat16"]
    for width in (3, 19):
        terms = Terms(SMALL, dtype)
        loads = [
            terms.load(place, width, stored) for place in PLACES for stored in [*floats, "bool"]
        ]
        x = sum(terms.product(x, width, floats[i % 4]) for i, x in enumerate(loads))
        for stored in floats:
            sinks = [Sink(kind, (x,), stored) for kind in (TARGET, EDGE, SHARED)]
            check(target, SMALL, sinks, dtype, max(float(ml_dtypes.finfo(stored).eps), 1e-5))


def test_scores_that_are_not_finite(target):
    odd = [-np.inf, np.inf, np.nan, 0.0, 1.0, -1e30]
    rows = [[a, b, c] for a in odd for b in odd for c in odd[:4]] + [[-np.inf] * 300 + odd[2:]]
    edges = Edges(
        np.stack(
            [np.zeros(sum(map(len, rows)), int), np.repeat(range(len(rows)), [*map(len, rows)])]
        ),
        1,
        len(rows),
    )
    x = load(EDGE, np.concatenate(rows)[:, None].repeat(9, 1).astype(np.float32), 9)
    sinks = [("max", (x,)), ("softmax", (x, number(2, 9))), (EDGE, (Term("peak", [x], 1),))]
    for dtype in ("float32", "float64"):
        for sink in sinks:
            check(target, edges, [Sink(*sink, dtype)], dtype)


FUNCTIONS = {
    "neg": np.negative,
    "sigmoid": lambda x: np.where(x < -40, np.exp(x), scipy.special.expit(x)),  # SciPy ends early
    "softplus": lambda x: np.logaddexp(x, 0),
    "erf": scipy.special.erf,
    "stop": lambda x: x,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
}
SPECIAL = [0, 1, 2, 0.5, 3, np.inf, np.nan, 1e-45, 1e-39, 1e-20, 88.72, 88.73, 103.9, 104.1, 3e38]


def each_edge(backend, op, *values):
    edges = edges_of([len(values[0])], padded=0)
    term, dtype = apply(op, *[load(EDGE, x, x.shape[1]) for x in values]), values[0].dtype.name
    return run(backend, edges, [Sink(EDGE, (term,), dtype)], dtype)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_to_a_few_ulp(target, dtype):
    rng, count = np.random.default_rng(0), 4000 if target.device == "cpu" else 100
    sizes = [SPECIAL, 2 ** rng.uniform(-150, 128, count), 2 ** rng.uniform(-8, 7, 4 * count)]
    sizes += [2 ** rng.uniform(0, np.finfo(dtype).maxexp - 1, count)]
    sizes += [np.arange(1, count) * 7 * np.pi / 2, 1 + rng.normal(size=count) / 100]
    sizes = np.concatenate(sizes).astype(dtype)
    pairs = np.meshgrid(*[np.array([*SPECIAL, *np.negative(SPECIAL)], dtype)] * 2)
    for op in (*UNARY, *BINARY):
        values = [np.resize([sizes, -sizes], (len(sizes) // 32 + 1, 64))] if op in UNARY else pairs
        found = each_edge(target, op, *values)
        with np.errstate(all="ignore"):
            function = FUNCTIONS.get(op) or getattr(np, op)
            exact = function(*[x.astype(np.float64) for x in values]).astype(np.float64)
            rounded = exact.astype(dtype)
        is_finite = np.isfinite(rounded)
        assert_array_equal(found[~is_finite], rounded[~is_finite], op)
        assert_array_equal(np.signbit(found[exact == 0]), np.signbit(exact[exact == 0]), op)
        errors = abs(found[is_finite] - exact[is_finite]) / np.spacing(abs(rounded[is_finite]))
        assert errors.max() <= 4, (op, [x[is_finite][errors.argmax()] for x in values])


def test_an_edges_value_is_the_same_in_every_program(target):
    """So the maximum is among the values that a walk by source computes again."""
    terms = Terms(SMALL, "float32")
    x = terms.product(terms.load(SOURCE, 13) * terms.load(EDGE, 13) + terms.load(SHARED, 13), 21)
    x = apply("exp", x) * Term("spread", [terms.product(Term("total", [x], 1), 3)], 21) + x
    best, count = run(target, SMALL, [Sink("max", (x,), "float32")], "float32")
    wins = apply("equal", x, load(TARGET, best, 21))
    others = [Sink(SOURCE, (terms.load(SOURCE, 300),), "float32")]
    found = run(target, SMALL, [Sink(SHARED, (wins,), "float32"), *others], "float32")[0]
    assert_array_equal(found[0], count.sum(0))


def test_a_row_depends_on_nothing_else(target):
    values = np.random.default_rng(0).normal(size=(700, 3)).astype(np.float32)

    def last_row(before, width):
        index = np.stack([np.zeros(before + 700, int), np.repeat([0, 1], [before, 700])])
        x = load(EDGE, np.concatenate([values[:before], values]), 3)
        sinks = [Sink(TARGET, (x,), "float32"), Sink("softmax", (x, x), "float32")]
        sinks.append(Sink(TARGET, (Term("spread", [x], width),), "float32"))  # for another tile
        return [y[1] for y in run(target, Edges(index, 1, 2), sinks, "float32")[:4]]

    assert_array_equal(last_row(0, 3), last_row(333, 90))


def test_threads_and_padding_change_no_bit(set_threads):
    edges = edges_of([5000, *range(200)], 300, padded=0)
    padded = Edges(np.pad(edges.edge_index, [(0, 0), (0, 9000)], constant_values=-1), 300, 201)
    terms = Terms(edges, "float32")
    x = terms.product(terms.load(SOURCE, 40) + terms.load(TARGET, 40), 24)
    results = []
    for threads, graph in [(1, edges), (2, edges), (5, edges), (2, padded)]:
        set_threads(threads)
        found = run(CPU, graph, every_sink(x, x, "float32"), "float32")
        results.append([y[: edges.live.size].tobytes() for y in found])
    assert results[1:] == results[:-1]


def test_sums_over_millions_of_edges_stay_accurate():
    count = 4_000_000
    graph = Graph.from_csr(torch.tensor([0, count]), torch.zeros(count, dtype=torch.int32))
    x = load(SOURCE, torch.full((1, 1), 0.1), 1)
    program, arrays = Program.of(
        [Sink(SHARED, (x,), "float32"), Sink("outer", (x, x), "float32")], "float32"
    )
    found = to_numpy(torch_xp.run(Sweep(graph, arrays, program)))
    assert_allclose(np.ravel(found), [count / 10, count / 100], 3e-6)


def test_more_arrays_than_the_mask_has_bits():
    terms = Terms(SMALL)
    loads = [terms.load(PLACES[i % 4], 2) for i in range(70)]
    check(Jax("cpu"), SMALL, [Sink(TARGET, (x,), "float64") for x in loads], "float64")
