"""A small padded graph, and the ways in which a test sees whether JAX fused a message on it."""

import re

import jax
import jax.numpy as jnp
import numpy as np

import xgnn
from support.backends import slow_among
from xgnn import ops

# No other length in a program equals the number of edges, so its arrays are easy to find.
NODES, EDGES, PADDED, WIDTH = 11, 53, 5, 6
ISOLATED = 2  # the last nodes

_rng = np.random.default_rng(0)
EDGE_INDEX = _rng.integers(0, NODES - ISOLATED, (2, EDGES)).astype(np.int32)
EDGE_INDEX[:, : NODES - ISOLATED] = np.arange(NODES - ISOLATED), np.arange(NODES - ISOLATED)[::-1]
EDGE_INDEX[:, -PADDED:] = -1
X = _rng.normal(size=(NODES, WIDTH))
X[-ISOLATED:] = np.nan
EDGE_ATTR = _rng.normal(size=(EDGES, WIDTH))
EDGE_ATTR[-PADDED:] = np.nan
WEIGHT = _rng.normal(size=(WIDTH, WIDTH)) / 2


def quick_among(values, *quick):
    """Parameters of a test, of which all but some are left to `make test-slow`."""
    assert set(quick) <= set(values)
    return slow_among(values, *[x for x in values if x not in quick])


def send(message, x, edge_index=EDGE_INDEX, reduce="sum", **arrays):
    return ops.propagate(jnp.asarray(edge_index), message, reduce, x=x, **arrays)


def lowered(function, *args, mode="always", **options):
    """A new function each time, so that nothing is found in a cache."""
    with xgnn.fusion(mode):
        return jax.jit(lambda *given: function(*given)).trace(*args).lower(**options)


def edge_arrays(text):
    """The shapes of the float arrays with a row for each edge that a lowered program computes."""
    results = [line.rpartition("->")[2] for line in text.splitlines() if re.match(r"\s*%", line)]
    found = re.findall(r"tensor<([\dx]+)x(?:f16|bf16|f32|f64)>", "\n".join(results))
    shapes = [tuple(map(int, shape.split("x"))) for shape in found]
    return [shape for shape in shapes if EDGES in shape and np.prod(shape) > EDGES]


def sweeps(text):
    return text.count("@xgnn_sweep_")


def both(function, *args, stored=0):
    """The results fused and unfused. Fused, at most `stored` arrays have rows for the edges.

    With None it need not fuse at all.
    """
    fused, plain = [lowered(function, *args, mode=mode) for mode in ("always", "never")]
    if stored is not None:
        text, plain_text = fused.as_text(), plain.as_text()
        assert len(edge_arrays(text)) <= stored < len(edge_arrays(plain_text)), edge_arrays(text)
        assert not sweeps(plain_text)
    return fused.compile()(*args), plain.compile()(*args)


def assert_same(found, expected, tolerance=1e-10):
    """Of trees of finite arrays."""
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert ours.dtype == theirs.dtype
        ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
        assert np.isfinite(theirs).all()
        scale = tolerance * max(np.abs(theirs).max(initial=0), 1e-3)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=scale)


def with_gradient(function):
    """The function's result, and the gradients of a loss on it for all of its arguments."""

    def run(*args):
        out, back = jax.vjp(function, *args)
        return out, back(jnp.cos(jnp.arange(out.size, dtype=out.dtype)).reshape(out.shape))

    return run
