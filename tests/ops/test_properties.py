"""Seeded random graphs, widths and values against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from support.cases import CASES, each_kind_in_jax

from xgnn.cli.reference import Edges

SPECIALS = [np.nan, 0.0, np.inf, -np.inf]


@st.composite
def graphs(draw):
    """From no nodes and no edges to one hub, with isolated nodes, duplicates, loops and padding."""
    sources, targets = (draw(st.sampled_from([6, 1, 0, 19])) for _ in range(2))
    count = draw(st.sampled_from([17, 1, 0, 150]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    if sources == 0 or targets == 0:
        return Edges(np.full((2, count), -1), sources, targets)
    index = np.stack([rng.integers(sources, size=count), rng.integers(targets, size=count)])
    shape = draw(st.sampled_from(["random", "hub", "loops"]))
    if shape == "hub":
        index[1] = targets // 2
    elif shape == "loops":
        index[:] = index.min(0)
    index[rng.random(index.shape) < draw(st.sampled_from([0, 0.1]))] = -1
    return Edges(index, sources, targets)


@pytest.mark.parametrize("case", CASES, ids=repr)
@each_kind_in_jax
def test_against_the_oracle(backend, case):
    # An infinite message times a weight is infinite or NaN as the weight happens to underflow.
    attends = case.reduce == "attention"
    # Infinities and an empty sum meet a matrix in the order that the kernel chooses.
    specials = SPECIALS[1:2] if case.reduce == "map" else SPECIALS[: 2 if attends else 4]

    # JAX compiles for every new shape, and reaches the same kernels.
    @settings(max_examples=30 if backend.framework == "torch" else 5)
    @given(
        graphs(),
        st.sampled_from([1, 3, 8]),
        st.integers(0, 300) | st.sampled_from([1, 4, 8, 16]),
        st.sampled_from([np.float32, np.float64]),
        st.sampled_from([0, 0.02]),
    )
    def check(edges, heads, width, dtype, special_rate):
        rng = np.random.default_rng(width)
        inputs = [x.astype(dtype) for x in case.sample(edges, (heads, max(width, int(attends))))]
        for x in inputs:
            if case.reduce == "mul":
                x[:] = 1 + x / 8  # so that a hub's product stays in range
            special = rng.random(x.shape) < special_rate
            x[special] = rng.choice(specials, special.sum())
        result = backend.run(case.on(backend, edges), *inputs)
        tolerance = 1e-4 if dtype == np.float32 else 1e-11
        assert_allclose(result, case.expect(edges, *inputs), tolerance, tolerance)

    check()
