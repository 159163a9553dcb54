"""Every JAX transform of the operators, compared by value with the oracle."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from numpy.testing import assert_allclose
from support.backends import slow_among
from support.cases import CASES, DISTINCT, cases, random_edges
from support.derivatives import Surface, batch_axes, shuffled_copies
from support.pairs import covering

from xgnn import Graph, ops


def in_scan(f):
    return lambda z: jax.lax.scan(
        lambda total, z: (total + f(z) / 2, None), 0.0, jnp.stack([z, z])
    )[0]


# Each with the order of the derivative that it gives.
TRANSFORMS = {
    "jit": (0, lambda f: f),
    "grad": (1, jax.grad),
    "jvp": (1, jax.jacfwd),
    "grad of scan": (1, lambda f: jax.grad(in_scan(f))),
    "grad of checkpoint": (1, lambda f: jax.grad(jax.checkpoint(f))),
    "grad of vmap": (1, lambda f: jax.grad(lambda z: jax.vmap(f)(jnp.stack([z, z])).mean())),
    "hessian": (2, jax.hessian),
    "reverse of forward": (2, lambda f: jax.jacrev(jax.jacfwd(f))),
    "third order": (3, lambda f: jax.jacfwd(jax.jacrev(jax.grad(f)))),
}


def family(case):
    """The operators of one family go through the same rules of the adapter."""
    if "attention" in case.name or "softmax" in case.name:
        return "fused"
    return "fold" if any(word in case.name for word in ("max", "min", "mul")) else "linear"


def derivative_facts(case, name, jax_backend):
    """Each transform of each family; and the first two derivatives of each operator."""
    order = TRANSFORMS[name][0]
    own = [(case.name, order)] if order in (1, 2) else []
    return [(family(case), name), (family(case), jax_backend), *own]


@covering(derivative_facts)
@pytest.mark.parametrize("name", slow_among(TRANSFORMS, "reverse of forward", "third order"))
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_derivatives(jax_backend, case, name):
    order, transform = TRANSFORMS[name]
    surface = Surface(case, jax_backend)
    surface.check(jax.jit(transform(surface.function))(surface.origin), order)


@covering(lambda case, jax_backend: [case.name, jax_backend])
@pytest.mark.parametrize("case", cases("spmm-max-weighted", "edge_softmax"), ids=repr)
def test_without_jit(jax_backend, case):
    surface = Surface(case, jax_backend)
    with jax.disable_jit():
        surface.check(jax.grad(surface.function)(surface.origin), 1)
        surface.check(jax.jvp(surface.function, [surface.origin], [jnp.ones(2)])[0], 0)


# The batching rules are the primitives' own, and torch's test runs them for every case.
@covering(lambda case, jax_backend: [case.name, jax_backend] if case in DISTINCT else [])
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_vmap_over_values(jax_backend, case):
    edges = random_edges()
    operator = case.on(jax_backend, edges)
    members = [case.sample(edges, seed=seed) for seed in range(3)]
    for axes in batch_axes(len(case.inputs)):
        batch = [[m[i] if axis else members[0][i] for i, axis in enumerate(axes)] for m in members]
        inputs = [np.stack(x, 1) if axis else x[0] for *x, axis in zip(*batch, axes, strict=True)]
        result = jax_backend.run(jax.vmap(operator, axes), *inputs)
        assert_allclose(result, [case.expect(edges, *member) for member in batch], 1e-11, 1e-11)


def with_indices(case, edges):
    """The operator as a function of edge_index too."""

    def operator(edge_index, *inputs):
        graph = Graph.from_edge_index(edge_index, (edges.num_sources, edges.num_targets))
        return case.run(graph, graph.by_target.index, *inputs)

    return operator


def gradients_of(operator):
    """Of the output's finite squares, for every float input."""

    def loss(inputs, *fixed):
        y = operator(*fixed, *inputs)
        return (jnp.where(jnp.isfinite(y), y, 0) ** 2).sum()

    return jax.grad(loss)


@covering(lambda case, jax_backend: [family(case), jax_backend])
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_vmap_over_indices(jax_backend, case):
    graphs = shuffled_copies(random_edges())
    inputs, indices = case.sample(graphs[0]), np.stack([edges.edge_index for edges in graphs])
    operator = with_indices(case, graphs[0])
    batched = jax.vmap(operator, (0, *[None] * len(inputs)))
    expected = [case.expect(edges, *inputs) for edges in graphs]
    assert_allclose(jax_backend.run(batched, indices, *inputs), expected, 1e-11, 1e-11)

    single = jax.jit(gradients_of(operator))
    totals = jax.tree.map(lambda *x: sum(x), *[single(inputs, index) for index in indices])
    for gradient, total in zip(
        jax.jit(gradients_of(batched))(inputs, indices), totals, strict=True
    ):
        assert_allclose(gradient, total, 1e-10, 1e-10)


@covering(lambda case, sharded, jax_backend: [(family(case), sharded), (sharded, jax_backend)])
@pytest.mark.parametrize("sharded", slow_among(["graph", "last input"], "last input"))
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_shard_map(jax_backend, case, sharded):
    """The other operands are replicated, so their gradients need a sum over the devices."""
    devices = jax.devices("cuda" if jax_backend.device == "cuda" else "cpu")[:4]
    mesh = jax.sharding.Mesh(devices, "d")
    graphs = shuffled_copies(random_edges(), len(devices))
    arguments = [graphs[0].edge_index, *case.sample(graphs[0])]
    at = 0 if sharded == "graph" else len(arguments) - 1
    members = [case.sample(e, seed=i)[-1] if at else e.edge_index for i, e in enumerate(graphs)]
    arguments[at] = np.stack(members)
    operator = with_indices(case, graphs[0])

    def member(arguments, i):
        return [x[i] if place == at else x for place, x in enumerate(arguments)]

    specs = tuple(P("d") if place == at else P() for place in range(len(arguments)))
    spread = jax.shard_map(
        lambda *x: operator(*member(x, 0))[None], mesh=mesh, in_specs=specs, out_specs=P("d")
    )
    expected = [
        case.expect(edges if at == 0 else graphs[0], *member(arguments, i)[1:])
        for i, edges in enumerate(graphs)
    ]
    assert_allclose(jax.jit(spread)(*arguments), expected, 1e-11, 1e-11)

    def looped(*x):
        return jax.lax.map(lambda i: operator(*member(x, i)), jnp.arange(len(devices)))

    found, wanted = (
        jax.jit(gradients_of(f))(arguments[1:], arguments[0]) for f in (spread, looped)
    )
    for gradient, total in zip(found, wanted, strict=True):
        assert_allclose(gradient, total, 1e-10, 1e-10)


@pytest.mark.parametrize("sharded", ["graph", "first input"])
@pytest.mark.parametrize("case", cases("spmm-max-weighted", "attention-dot"), ids=repr)
def test_vmap_over_a_sharded_batch(case, sharded):
    """Each device runs its own members, so none gathers the batch."""
    graphs, at = shuffled_copies(random_edges(), 4), int(sharded != "graph")
    arguments = [graphs[0].edge_index, *case.sample(graphs[0])]
    arguments[at] = np.stack(
        [case.sample(e, seed=i)[0] if at else e.edge_index for i, e in enumerate(graphs)]
    )
    axes = [0 if place == at else None for place in range(len(arguments))]
    gradients = jax.jit(gradients_of(jax.vmap(with_indices(case, graphs[0]), axes)))
    wanted = gradients(arguments[1:], arguments[0])
    explicit = (jax.sharding.AxisType.Explicit,) * 2
    with jax.set_mesh(jax.make_mesh((2, 2), ("d", "other"), explicit, devices=jax.devices("cpu"))):
        arguments[at] = jax.device_put(arguments[at], P("d"))
        compiled = gradients.lower(arguments[1:], arguments[0]).compile()
        found = compiled(arguments[1:], arguments[0])
    assert "all-gather" not in compiled.as_text()
    for gradient, total in zip(found, wanted, strict=True):
        assert_allclose(gradient, total, 1e-10, 1e-10)


def test_four_devices_at_once_share_the_thread_pool():
    """Large enough that each device's kernel asks the busy pool for help."""
    edges = random_edges(3000, 3000, count=60_000)
    graph = Graph.from_edge_index(edges.edge_index, 3000)
    x = np.random.default_rng(0).normal(size=(4, 3000, 32))
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "d")
    spread = jax.shard_map(
        lambda x: ops.spmm(graph, x[0])[None], mesh=mesh, in_specs=P("d"), out_specs=P("d")
    )
    step = jax.jit(spread)
    expected = [ops.spmm(graph, jnp.asarray(member)) for member in x]
    for _ in range(10):
        assert np.array_equal(step(x), expected)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_no_array_of_edges_by_features(reduce):
    graph = Graph.from_edge_index(random_edges(count=98).edge_index, (7, 5))
    gradient = jax.grad(lambda *x: (ops.spmm(graph, *x, reduce) ** 2).sum(), (0, 1))
    text = (
        jax.jit(gradient)
        .trace(np.ones((7, 13)), np.ones(101))
        .lower(lowering_platforms=("cpu",))
        .as_text()
    )
    assert "tensor<101xf64>" in text
    assert "tensor<101x13x" not in text
