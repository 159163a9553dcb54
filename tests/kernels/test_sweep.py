"""The kernel that runs a `Program`, against `formula.evaluate` in float64."""

import contextlib

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import scipy.special
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import emulation
from support.backends import JAX, TORCH, TORCH_GPUS, Jax, Torch, to_numpy
from torch.utils._python_dispatch import TorchDispatchMode

from xgnn import Graph
from xgnn.cli.reference import Edges
from xgnn.core.graph import UNGROUPED, map_arrays
from xgnn.core.primitives import Sweep, encoding, formula
from xgnn.core.program import (
    BINARY,
    EDGE,
    PLACES,
    SHARED,
    SOURCE,
    TARGET,
    UNARY,
    Precision,
    Program,
    Run,
    Sink,
    Term,
    apply,
    load,
    number,
    where,
)
from xgnn.kernels import _numpy, library
from xgnn.torch_bridge import arrays as torch_xp
from xgnn.xla_ffi import arrays as jax_xp, lowering

CPU = Torch("cpu")
WIDTHS = (1, 2, 3, 8, 13, 50, 64)


@pytest.fixture(params=[*library.cpu_levels(), *TORCH_GPUS], ids=str)
def target(request):
    """torch on each SIMD level, and on the GPU or its emulator."""
    before, is_level = library.cpu_level(), isinstance(request.param, str)
    library.set_cpu_level(request.param if is_level else before)
    with (CPU if is_level else request.param).active() as active:
        yield active
    library.set_cpu_level(before)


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


def every_sink(x, y, dtype, end=TARGET):
    sinks = [(end, x), (EDGE, x), (SHARED, x), ("outer", x, y)]
    sinks += [("max", x), ("softmax", x, x * x)] * (end == TARGET)
    return [Sink(kind, tuple(args), dtype) for kind, *args in sinks]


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


def doubling():
    """The sum of 2 * x over each target's sources, and the program that finds it."""
    x = np.arange(2.0 * SMALL.num_sources).reshape(-1, 2)
    program, _ = Program.of([Sink(TARGET, (load(SOURCE, x, 2) * 2,), "float64")], "float64")
    return x, program, 2 * SMALL.spmm(x)


def test_jax_eagerly_and_in_its_transforms():
    (x, program, expected), graph = doubling(), Jax("cpu").graph(SMALL)

    def function(x):
        (result,) = jax_xp.run(Sweep(graph, [x], program))
        return result

    both = jnp.stack([x, x])
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], "d")
    sharded = jax.shard_map(function, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d"))
    assert_array_equal(function(jnp.asarray(x)), expected)
    assert_array_equal(jax.lax.map(function, both)[1], expected)
    assert_array_equal(jax.vmap(function)(both)[1], expected)
    assert_array_equal(jax.jit(sharded)(both.reshape(-1, 2)), np.tile(expected, (2, 1)))


def test_a_jax_export_with_free_sizes():
    (x, program, expected), graph = doubling(), Jax("cpu").graph(SMALL)
    sources, targets, edges = jax.export.symbolic_shape("s, t, e")
    function = jax.jit(lambda graph, x: jax_xp.run(Sweep(graph, [x], program)))
    sizes = {SMALL.num_sources + 1: sources + 1, SMALL.num_targets + 1: targets + 1}
    shapes = map_arrays(lambda a: jax.ShapeDtypeStruct((sizes.get(len(a), edges),), a.dtype), graph)
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in lowering.targets()]
    exported = jax.export.export(function, platforms=["cpu", "cuda"], disabled_checks=allowed)(
        shapes, jax.ShapeDtypeStruct((sources, 2), x.dtype)
    )
    assert_array_equal(exported.call(graph, x)[0], expected)


def test_torch_while_something_watches():
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return function(*args, **kwargs or {})

    (x, program, expected), graph = doubling(), CPU.graph(SMALL)
    strided = torch.tensor(x.T.copy(), requires_grad=True).T
    for mode in (Watch(), torch.device("cpu"), torch.profiler.profile()):
        for given in (strided, torch._neg_view(torch.tensor(-x))):
            with mode:
                (result,) = torch_xp.run(Sweep(graph, [given], program))
            assert_array_equal(result, expected)


def test_the_graph_of_a_scatter(target):
    graph = target.graph(SMALL)
    graph = Graph(UNGROUPED, graph.by_target._replace(col=None))
    x = Terms(SMALL).load(EDGE, 2)
    program, (values,) = Program.of([Sink(TARGET, (x,), "float64")], "float64")
    (found,) = target.run(lambda x: torch_xp.run(Sweep(graph, [x], program)), values)
    assert_allclose(found, SMALL.aggregate(values))


def full_call(backend):
    terms = Terms(SMALL)
    x = terms.load(SOURCE, 3) + terms.load(EDGE, 3)
    program, arrays = Program.of(every_sink(x, terms.load(TARGET, 2), "float64"), "float64")
    return Sweep(backend.graph(SMALL), [backend.array(x) for x in arrays], program)


@pytest.mark.parametrize("field", ["index", "rowptr", "col", "perm"])
@pytest.mark.parametrize("value", [-7, 2**31 - 1])
def test_a_bad_index_raises_or_is_skipped(target, field, value):
    call = full_call(target)
    getattr(call.graph.by_target, field)[-1 if field == "rowptr" else 5] = value
    if target.device == "cpu":
        with pytest.raises(IndexError, match=f"by_target.{field}"):
            torch_xp.run(call)
        return
    try:
        torch_xp.run(call)
    except emulation.EmulatorFault as fault:  # an edge that is never reached may stay unwritten
        if not str(fault).startswith("unwritten output"):
            raise


@pytest.mark.parametrize("gpu", TORCH_GPUS, ids=repr)
def test_a_spoiled_graph_gives_nan(gpu):
    with gpu.active():
        call = full_call(gpu)
        for side in call.graph:
            side.rowptr.fill_(-1), side.index.fill_(-2)
        assert all(np.isnan(x).all() for x in to_numpy(torch_xp.run(call)))


def test_arrays_that_do_not_fit_are_refused(target):
    call = full_call(target)
    for at, x in enumerate(call.arrays):
        for bad in (x[1:], x[:, 1:], x.reshape(-1), x.long()):
            with pytest.raises(ValueError, match=f"array {at} has"):
                torch_xp.run(call.but(arrays=[*call.arrays[:at], bad, *call.arrays[at + 1 :]]))
    with pytest.raises(ValueError, match="array that is missing"):
        torch_xp.run(call.but(arrays=call.arrays[:-1]))


def test_no_encoding_makes_the_kernel_stray():
    """The sanitizers see a stray access that does not crash."""
    rng, outcomes = np.random.default_rng(0), {True: 0, False: 0}
    graph = map_arrays(to_numpy, CPU.graph(SMALL))
    for seed in range(6):
        program, arrays = Program.of(Terms(SMALL, seed=seed).sinks(TARGET), "float64")
        call = Sweep(graph, arrays, program)
        outputs = [np.empty(*output) for output in call.outputs()]
        for _ in range(500):
            words = call.options()[: -1 if rng.random() < 0.02 else None]
            at = rng.integers(len(words))
            near = words[at] + rng.integers(-9, 10)
            words[at] = rng.choice([near, near, rng.integers(-5, 70), 2**31 - 1, -(2**31), np.nan])
            accepted = False
            with contextlib.suppress(ValueError):
                _numpy.run("sweep", call.operands(), outputs, words)
                accepted = True
            outcomes[accepted] += 1
    assert min(outcomes.values()) > 300


def test_arbitrary_operands_never_crash():
    rng, call = np.random.default_rng(0), full_call(CPU)
    others = [None, torch.ones(()), torch.ones(0), *call.operands()]
    others += [torch.tensor(rng.integers(-9, 99, n), dtype=torch.int32) for n in (9, 10, 66, 66)]
    for _ in range(3000):
        operands = call.operands()
        for at in rng.integers(len(operands), size=rng.integers(1, 3)):
            operands[at] = others[rng.integers(len(others))]
        with contextlib.suppress(ValueError, IndexError):
            torch_xp.run(call.assemble([*operands, call.program]))


def test_saved_opcodes_keep_their_numbers():
    x = load(SOURCE, None, 4)
    program, _ = Program.of([Sink(TARGET, (where(x <= 0, 0, x),), "float32")], "float32")
    assert encoding.encode(program).words == (
        *(0, 0, 5, 1, 4),
        *(24, 1, 0, 0, 0, 0, 0, 0),
        *(25, 4, 1, 0, 0, 0, 0, 0),
        *(22, 4, 1, 1, -1, -1, 1, 0),
        *(36, 4, 0, 1, 1, 4, 0, 0),
    )
