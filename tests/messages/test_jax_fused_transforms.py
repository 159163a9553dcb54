"""A fused message under each transform of JAX's, in the kernel alone and in blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support.backends import slow_among
from support.jax_messages import (
    EDGE_ATTR,
    EDGE_INDEX,
    EDGES,
    NODES,
    WEIGHT,
    X,
    assert_same,
    both,
    edge_arrays,
    lowered,
    quick_among,
    send,
    sweeps,
    with_gradient,
)

import xgnn
from xgnn import ops
from xgnn.messages import execution
from xgnn.xla_ffi.lowering import targets

P = jax.P


def layer(kind):
    def run(x, w, edges=EDGE_INDEX):
        def message(x_i, x_j, index, size_i):
            h = jnp.tanh(jnp.tanh(x_i @ w - x_j) @ w)
            return ops.softmax(h * x_j, index, num_nodes=size_i) * h if kind == "softmax" else h

        return send(message, x, edges, "sum" if kind == "softmax" else kind)

    return run


def loss(f):
    return lambda *args: jnp.sin(f(*args)).sum()


def steeper(f):
    """A loss on the gradient, as in training on forces."""
    return lambda *args: sum(jnp.sin(g).sum() for g in jax.grad(f, (0, 1))(*args))


def of_two(function):
    return jax.grad(function, (0, 1))


def on_a_line(f, x, w):
    return lambda t: loss(f)(x, w * t[0] + t[1])


def pair(x):
    return jnp.stack([x, x / 2])


GRAPHS = np.stack([EDGE_INDEX, EDGE_INDEX[::-1]])
TRANSFORMS = {
    "grad": lambda f, x, w: of_two(loss(f))(x, w),
    "grad of jit": lambda f, x, w: of_two(jax.jit(loss(f)))(x, w),
    "second": lambda f, x, w: of_two(steeper(loss(f)))(x, w),
    "third": lambda f, x, w: of_two(steeper(steeper(loss(f))))(x, w),
    "jvp": lambda f, x, w: jax.jvp(f, (x, w), (x, w.T)),
    "jvp of jvp": lambda f, x, w: jax.jvp(lambda w: jax.jvp(f, (x, w), (x, w)), (w,), (w.T,)),
    "linearize": lambda f, x, w: jax.linearize(f, x, w)[1](x, w.T),
    "transpose": lambda f, x, w: jax.linear_transpose(jax.linearize(f, x, w)[1], x, w)(f(x, w)),
    "jacfwd": lambda f, x, w: jax.jacfwd(f, 1)(x, w),
    "jacrev": lambda f, x, w: jax.jacrev(f, 1)(x, w),
    "hessian": lambda f, x, w: jax.hessian(on_a_line(f, x, w))(jnp.array([1.0, 0.1])),
    "vmap of features": lambda f, x, w: jax.vmap(of_two(loss(f)), (0, None))(pair(x), w),
    "vmap of weights": lambda f, x, w: jax.vmap(f, (None, 2))(x, jnp.stack([w, w.T], 2)),
    "vmap of graphs": lambda f, x, w: jax.vmap(of_two(loss(f)), (None, None, 0))(x, w, GRAPHS),
    "grad of vmap": lambda f, x, w: of_two(loss(jax.vmap(f, (0, None, 0))))(pair(x), w, GRAPHS),
    "scan": lambda f, x, w: of_two(
        loss(lambda x, ws: lax.scan(lambda x, w: (f(x, w), None), x, ws)[0])
    )(x, pair(w)),
    "cond": lambda f, x, w: of_two(
        loss(lambda x, w: lax.cond(w[0, 0] > 0, f, lambda x, w: f(x, -w), x, w))
    )(x, w),
    "checkpoint": lambda f, x, w: of_two(loss(jax.checkpoint(f)))(x, w),
}
QUICK = ("grad", "second", "jvp", "vmap of graphs", "checkpoint")


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setitem(execution.LARGEST_MATRIX, "cpu", 8)
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", 1)
    jax.clear_caches()
    yield
    jax.clear_caches()


def transformed(name, kind):
    return lambda x, w: TRANSFORMS[name](layer(kind), x, w)


@pytest.mark.parametrize("name", quick_among(TRANSFORMS, *QUICK))
@pytest.mark.parametrize(
    "kind", slow_among(["sum", "mean", "max", "softmax"], "mean", "max", "softmax")
)
def test_transforms(name, kind):
    assert_same(*both(transformed(name, kind), X, WEIGHT))


@pytest.mark.parametrize("name", slow_among(QUICK, *QUICK[1:]))
@pytest.mark.parametrize("kind", ["sum", "max", "softmax"])
def test_transforms_in_blocks(name, kind, in_blocks):
    assert "stablehlo.while" in lowered(layer(kind), X, WEIGHT).as_text()
    assert_same(*both(transformed(name, kind), X, WEIGHT))


def test_a_program_does_not_grow_with_its_blocks(in_blocks):
    run = of_two(loss(layer("sum")))
    texts = [lowered(run, X, WEIGHT, np.tile(EDGE_INDEX, n)).as_text() for n in (2, 50)]
    assert "stablehlo.while" in texts[0]
    assert len(texts[0].splitlines()) == len(texts[1].splitlines())


def with_edge_attr(x, edge_attr, w):
    def message(x_j, edge_attr):
        return x_j * jnp.tanh(edge_attr @ w) / jnp.linalg.norm(edge_attr, axis=1, keepdims=True)

    return send(message, x, edge_attr=edge_attr)


def test_only_the_gradient_of_an_edge_array_is_stored():
    assert_same(*both(with_edge_attr, X, EDGE_ATTR, WEIGHT))
    assert_same(*both(with_gradient(with_edge_attr), X, EDGE_ATTR, WEIGHT, stored=1))


@pytest.mark.slow
def test_an_edge_array_in_blocks(in_blocks):
    assert_same(*both(with_gradient(with_edge_attr), X, EDGE_ATTR, WEIGHT, stored=None))


def test_a_graph_that_is_a_constant_of_the_trace():
    graph = xgnn.Graph.from_edge_index(jnp.asarray(EDGE_INDEX), (NODES, NODES))
    run = with_gradient(lambda x: ops.propagate(graph, lambda x_i, x_j: jnp.sin(x_i * x_j), x=x))
    assert_same(*both(run, X))


def test_only_padding():
    assert_same(*both(of_two(loss(layer("max"))), X, WEIGHT, np.full_like(EDGE_INDEX, -1)))


def mesh_of(kind):
    if jax.device_count() < 2:
        pytest.skip("needs two devices")
    return jax.make_mesh((2,), ("i",), (kind,), devices=jax.devices()[:2])


@pytest.mark.parametrize("split", quick_among(["x", "weights", "graphs", "x graphs"], "x"))
@pytest.mark.parametrize("check_vma", slow_among([True, False], False))
def test_shard_map_sums_the_gradients_of_what_is_replicated(split, check_vma):
    names = ("x", "weights", "graphs")
    given = pair(X), pair(WEIGHT), GRAPHS
    args = [x if name in split else x[:1] for name, x in zip(names, given, strict=True)]
    run = jax.shard_map(
        lambda x, w, edges: layer("sum")(x[0], w[0], edges[0])[None],
        mesh=mesh_of(jax.sharding.AxisType.Auto),
        in_specs=tuple(P("i") if name in split else P() for name in names),
        out_specs=P("i"),
        check_vma=check_vma,
    )
    assert_same(*both(lambda *args: of_two(loss(lambda *a: run(*a)))(*args), *args))


@pytest.mark.slow
def test_shard_map_in_blocks(in_blocks):
    test_shard_map_sums_the_gradients_of_what_is_replicated("x graphs", True)


def test_an_explicit_mesh():
    with jax.set_mesh(mesh_of(jax.sharding.AxisType.Explicit)):
        args = [jax.device_put(x, P()) for x in (X, WEIGHT, EDGE_INDEX)]
        assert_same(*both(of_two(loss(layer("sum"))), *args))
        run = jax.vmap(layer("sum"), (0, None, 0))
        args = jax.device_put((pair(X), WEIGHT, GRAPHS), (P("i"), P(), P("i")))
        assert_same(*both(of_two(loss(run)), *args))


def exported(function, *specs):
    checks = [jax.export.DisabledSafetyCheck.custom_call(name) for name in targets()]
    with xgnn.fusion("always"):
        return jax.export.export(jax.jit(function), disabled_checks=checks)(*specs)


def test_export():
    run, args = of_two(loss(layer("sum"))), (X, WEIGHT, EDGE_INDEX)
    expected = run(*args)
    fixed = exported(run, *args)
    assert sweeps(fixed.mlir_module()) and not edge_arrays(fixed.mlir_module())
    assert_same(fixed.call(*args), expected)
    with xgnn.portable():
        portable = exported(run, *args)
    assert "@xgnn_" not in portable.mlir_module()
    assert_same(portable.call(*args), expected)


@pytest.mark.parametrize("shapes", [("n, _", "_, _", "_, e"), ("_, w", "w, w", "_, _")])
def test_export_with_symbolic_sizes(shapes):
    run, args = layer("sum"), (X, WEIGHT, EDGE_INDEX)
    specs = jax.export.symbolic_args_specs(args, shapes)
    assert_same(exported(run, *specs).call(*args), run(*args))


@pytest.mark.parametrize("kind", quick_among(["sum", "max", "softmax"], "softmax"))
def test_lowering_for_other_platforms(kind):
    run = of_two(loss(layer(kind)))
    cuda, tpu = [
        lowered(run, X, WEIGHT, lowering_platforms=(x,)).as_text() for x in ("cuda", "tpu")
    ]
    assert "@xgnn_" not in tpu and "_cpu(" not in cuda
    if xgnn.kernels.cuda.build().runtime:
        assert sweeps(cuda) and not edge_arrays(cuda)


@pytest.mark.parametrize("kind", slow_among(["sum", "max", "softmax"], "max", "softmax"))
def test_a_fused_trace_on_each_device(kind, jax_backend):
    run = of_two(loss(layer(kind)))
    assert_same(*both(run, X, WEIGHT, stored=None if jax_backend.device == "portable" else 0))


def test_a_traced_program_runs_eagerly_and_without_jit():
    run = layer("sum")
    with xgnn.fusion("always"):
        jaxpr = jax.make_jaxpr(lambda *args: run(*args))(X, WEIGHT)
        with jax.disable_jit():
            found = jax.extend.core.jaxpr_as_fun(jaxpr)(X, WEIGHT)[0], jax.jit(run)(X, WEIGHT)
    assert "xgnn_message" in str(jaxpr)
    assert_same(found, [run(X, WEIGHT)] * 2)


@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize("node", slow_among([NODES, -2], -2))
def test_a_bad_index_does_what_it_does_unfused(row, node):
    edges, outcomes = EDGE_INDEX.copy(), []
    edges[row, EDGES // 2] = node
    for mode in ("always", "never"):
        run = lowered(layer("sum"), X, WEIGHT, edges, mode=mode).compile()
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="is outside") as raised:
            run(X, WEIGHT, edges).block_until_ready()
        outcomes.append(str(raised.value).partition("xgnn: ")[2])
    assert outcomes[0] == outcomes[1]
