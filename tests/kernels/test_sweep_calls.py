"""How the sweep kernel is called: through each framework's transforms, and with bad arguments."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import emulation
from support.backends import TORCH_GPUS, Jax, to_numpy
from support.sweeps import CPU, SMALL, Terms, every_sink
from torch.utils._python_dispatch import TorchDispatchMode

from xgnn import Graph
from xgnn.core.graph import UNGROUPED, map_arrays
from xgnn.core.primitives import Sweep, encoding
from xgnn.core.program import (
    EDGE,
    SOURCE,
    TARGET,
    Program,
    Sink,
    load,
    where,
)
from xgnn.kernels import _numpy
from xgnn.torch_bridge import arrays as torch_xp
from xgnn.xla_ffi import arrays as jax_xp, lowering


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
