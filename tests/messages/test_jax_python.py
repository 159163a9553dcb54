"""A recorded message is still ordinary Python: its effects, and the JAX that it calls, are kept."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn
from support.jax_messages import (
    EDGE_INDEX,
    NODES,
    WEIGHT,
    X,
    assert_same,
    both,
    lowered,
    quick_among,
    send,
    sweeps,
    with_gradient,
)

import xgnn
from xgnn import ops


@jax.custom_jvp
def relu(x):
    return jnp.maximum(x, 0) + 1


relu.defjvps(lambda d, out, x: 3 * d)

# Its name and its file are JAX's.
straight_through = jax.custom_jvp(nn.relu)
straight_through.defjvps(lambda d, out, x: d)
surrogate = jax.custom_jvp(nn.relu.fun)
surrogate.defjvp(lambda primals, tangents: (nn.relu(*primals), tangents[0] * nn.sigmoid(*primals)))


@jax.custom_vjp
def clipped(x):
    return jnp.sin(x)


clipped.defvjp(lambda x: (jnp.sin(x), None), lambda _, d: (jnp.clip(d, -0.1, 0.1),))


def on_the_host(h):
    like = jax.ShapeDtypeStruct(h.shape, h.dtype)
    return h * jax.pure_callback(np.cos, like, lax.stop_gradient(h))


def at_compile_time(h):
    with jax.ensure_compile_time_eval():
        count = int(jnp.arange(3).sum())
    return h * count


def nested(h):
    """On another graph, whose nodes are these edges."""
    edges = np.stack([np.arange(20), np.arange(20)[::-1]]).astype(np.int32)
    return h + send(lambda x_i, x_j: jnp.sin(x_i * x_j), h, edges)


def with_a_reference(h):
    reference = jax.new_ref(lax.stop_gradient(h))
    reference[...] += 1
    return h * reference[...]


INSIDE = {
    "a custom_jvp named relu": relu,
    "the same, jitted": jax.jit(relu),
    "JAX's relu with another derivative": straight_through,
    "that one jitted": jax.jit(straight_through),
    "its function with another derivative": surrogate,
    "this one jitted": jax.jit(surrogate),
    "custom_vjp": clipped,
    "custom_vjp, jitted": jax.jit(clipped),
    "checkpoint": jax.checkpoint(jnp.sin),
    "a closure in a checkpoint": lambda h: jax.checkpoint(lambda: jnp.sin(h))(),
    "scan": lambda h: lax.scan(lambda x, k: (jnp.sin(x * k) + h, None), h, jnp.arange(3.0))[0],
    "map over the edges": lambda h: lax.map(jnp.sin, h),
    "cond": lambda h: lax.cond(h[0, 0] > 0, jnp.sin, jnp.cos, h),
    "pure_callback": on_the_host,
    "propagate": nested,
    "a reference": with_a_reference,
}
FUSED_INSIDE = {
    "grad": jax.grad(lambda h: jnp.sum(jnp.sin(h @ WEIGHT) * h)),
    "vmap of grad": jax.vmap(jax.grad(lambda row: jnp.sin(WEIGHT @ row) @ row)),
    "jvp": lambda h: jax.jvp(jnp.sin, (h,), (h * h,))[1],
    "a value that Python reads": at_compile_time,
}


def around(function):
    """There is something to fuse before the function, and after it."""
    return with_gradient(lambda x: send(lambda x_i, x_j: function(jnp.sin(x_i * x_j)) * x_j, x))


@pytest.mark.parametrize("name", quick_among(INSIDE, *list(INSIDE)[:4], "custom_vjp", "scan"))
def test_what_no_program_holds_runs_between_two_sweeps(name):
    assert sweeps(lowered(around(INSIDE[name]), X).as_text()) >= 2
    assert_same(*both(around(INSIDE[name]), X, stored=None))


@pytest.mark.parametrize("name", FUSED_INSIDE)
def test_transforms_inside_a_message_fuse(name):
    assert_same(*both(around(FUSED_INSIDE[name]), X))


def test_a_propagation_over_the_same_graph_inside_a_message():
    def run(x):
        def message(x_j, graph):
            inner = ops.propagate(graph, lambda x_i, x_j: jnp.sin(x_i * x_j), x=x)
            return jnp.sin(x_j * ops.gather_dst(graph, inner))

        return send(message, x)

    assert_same(*both(with_gradient(run), X))


def test_the_message_runs_once():
    calls = []

    def message(x_i, x_j):
        calls.append(None)
        return jnp.sin(x_i * x_j)

    gradient = jax.grad(lambda x: send(message, x, reduce="max").sum())
    assert sweeps(lowered(jax.grad(lambda x: (gradient(x) ** 2).sum()), X).as_text())
    assert len(calls) == 1


def test_effects_run_once_and_see_the_real_rows(capsys):
    seen = []

    def message(x_i, x_j):
        h = jnp.sin(x_i * x_j)
        jax.debug.callback(seen.append, h)
        jax.debug.print("the last is {:.6f}", h[-1, 0])
        return h

    assert_same(*both(with_gradient(lambda x: send(message, x)), X, stored=None))
    jax.effects_barrier()
    fused, plain = seen
    assert_same(fused, plain)
    assert capsys.readouterr().out.splitlines() == [f"the last is {plain[-1, 0]:.6f}"] * 2


def test_a_value_that_is_kept_for_later():
    def run(x):
        kept = []
        out = send(lambda x_i, x_j: kept.append(h := jnp.sin(x_i * x_j)) or h, x)
        return out * kept[0].sum()

    assert_same(*both(with_gradient(run), X, stored=None))


@pytest.mark.parametrize("read", [bool, float, np.asarray])
def test_reading_a_traced_value_raises_jaxs_error_and_leaves_no_recording(read):
    with pytest.raises(jax.errors.JAXTypeError):
        lowered(around(lambda h: h * read(h[0, 0])), X)
    assert_same(*both(around(jnp.sin), X))


def test_no_tracer_leaks():
    with jax.checking_leaks():
        assert sweeps(lowered(around(nn.softplus), X).as_text())


def test_eager_jax_reads_values_and_is_not_fused():
    def message(x_i, x_j):
        return x_j * float(x_i[0, 0])

    with xgnn.fusion("always"):
        found = send(message, jnp.asarray(X))
    assert_same(found, send(lambda x_j: x_j * X[EDGE_INDEX[1, 0], 0], jnp.asarray(X)))
    assert len(found) == NODES


def test_the_plan_names_the_line_that_stored_rows(capsys):
    def message(x_i, x_j):
        return (x_i * x_j).cumsum(1)

    xgnn.plan(lambda x: send(message, x), jnp.asarray(X))
    assert "because cumsum needs a row for each edge, at " in (plan := capsys.readouterr().out)
    assert "return (x_i * x_j).cumsum(1)" in plan
