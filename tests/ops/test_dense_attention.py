"""Each route of attention within groups, against the formula for one group at a time."""

import sys

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import to_numpy

from xgnn import ops
from xgnn.ops import batches
from xgnn.spec.jax_host import LiveRandom
from xgnn.torch.modules import Stream

RNG = np.random.default_rng(0)
INDEX = RNG.permutation(np.repeat([0, 1, 3, 4, -1], [13, 2, 1, 5, 2]))
ARRAYS = RNG.normal(size=(3, len(INDEX), 2, 3))
SHARED = RNG.normal(size=(2, 1, 2, 3))
ARRAYS[:, INDEX < 0] = np.nan
every_kernel = pytest.mark.parametrize(
    "feature_map", [None, ops.softplus], ids=["softmax", "linear"]
)


@pytest.fixture
def little_room(monkeypatch):
    """These few rows then go by the sizes of their groups, and in blocks."""
    monkeypatch.setattr(sys.modules["xgnn.ops.dense_attention"], "_MOST_WEIGHTS", 200)
    monkeypatch.setattr(batches, "_FEW_PAIRS", 0)


def attended(arrays, max_size=None, shared=None, **options):
    groups, _ = ops.group_rows(arrays[0], INDEX, dim_size=5)
    return ops.group_attention(groups, *arrays, max_size, shared=shared, **options)


def formula(arrays, feature_map, shared=None):
    out = torch.zeros_like(arrays[0])
    for group in (0, 1, 3, 4):
        q, k, v = arrays[:, group == INDEX]
        k, v = (k, v) if shared is None else (torch.cat([k, shared[0]]), torch.cat([v, shared[1]]))
        if feature_map is None:
            weights = (torch.einsum("qhc,khc->qhk", q, k) / 3**0.5).exp()
        else:
            weights = torch.einsum("qhc,khc->qhk", feature_map(q), feature_map(k))
        out[group == INDEX] = torch.einsum("qhk,khc->qhc", weights / weights.sum(2, True), v)
    return out


def two_derivatives(function):
    arrays = torch.tensor(ARRAYS, requires_grad=True)
    total = (out := function(arrays)).sin().sum()
    (first,) = torch.autograd.grad(total, arrays, retain_graph=True)
    (recorded,) = torch.autograd.grad(total, arrays, create_graph=True)
    return to_numpy([out, first, *torch.autograd.grad(recorded.square().sum(), arrays)])


def assert_all_close(found, expected):
    for ours, theirs in zip(found, expected, strict=False):
        assert_allclose(ours, theirs, 1e-9, 1e-9, equal_nan=False)


@every_kernel
def test_two_derivatives_and_forward_mode_in_torch(little_room, feature_map):
    options = {"feature_map": feature_map, "shared": torch.tensor(SHARED)}
    pair = (lambda x: attended(x, **options)), (lambda x: formula(x, **options))
    assert_all_close(*map(two_derivatives, pair))
    x = (torch.tensor(ARRAYS),)
    assert_all_close(*[torch.func.jvp(function, x, x) for function in pair])


@every_kernel
@pytest.mark.parametrize("max_size", [None, 14])
def test_under_jit(little_room, feature_map, max_size):
    def total(arrays, index):
        groups, _ = ops.group_rows(arrays[0], index, dim_size=5)
        out = ops.group_attention(groups, *arrays, max_size, feature_map=feature_map, shared=shared)
        return ops.sin(out).sum(), out

    shared, run = jax.numpy.asarray(SHARED), jax.jit(jax.grad(total, has_aux=True))
    expected = two_derivatives(lambda x: formula(x, feature_map, torch.tensor(SHARED)))
    assert_all_close(run(ARRAYS, INDEX)[::-1], expected)
    arrays = ARRAYS.copy()
    arrays[2, np.argmax(INDEX == 1)] = np.nan
    assert_allclose(np.isnan(run(arrays, INDEX)[1]).any((1, 2)), INDEX == 1)
    if max_size is not None:
        assert np.isnan(run(ARRAYS, np.where(INDEX == 1, 0, INDEX))[1]).all()


def test_blocks_drop_the_same_weights_in_both_passes(little_room):
    """The output is linear in the values, so with one mask the sum of x * dx is the output's."""
    query, key, value = ARRAYS[:, None, INDEX >= 0] * np.reshape([0, 1, 1], (3, 1, 1, 1, 1))

    def total(value, convert, random):
        out = ops.dense_attention(convert(query), convert(key), value, dropout=0.5, random=random)
        return out.sum(), out

    tensor = torch.tensor(value, requires_grad=True)
    (in_torch := total(tensor, torch.tensor, Stream()))[0].backward()
    random = LiveRandom(lambda: jax.random.key(0))
    run = jax.jit(jax.grad(lambda value: total(value, jax.numpy.asarray, random), has_aux=True))
    for gradient, out in (to_numpy([tensor.grad, in_torch[1]]), run(value)):
        assert_allclose((gradient * value).sum(), out.sum())
        assert len(np.unique(out[0, :, 0, 0])) == out.shape[1]  # equal queries, each with its mask


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_no_matrix_of_weights_is_kept(dropout):
    x, kept = torch.randn(1, 3000, 1, 2, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()), lambda x: x):
        ops.dense_attention(x, x, x, dropout=dropout, random=Stream())
    assert 0 < max(kept) <= x.numel()


@every_kernel
def test_a_set_with_no_keys_gives_zeros(feature_map):
    x = torch.full((2, 3, 1, 2), np.nan)
    mask = torch.zeros(2, 3, dtype=torch.bool)
    assert not ops.dense_attention(torch.ones_like(x), x, x, mask, feature_map=feature_map).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ops.dense_attention(x[0], x, x),
            r"query has shape \[3, 2, 4\]; expected \[sets",
        ),
        (lambda x: ops.dense_attention(x, x, x[:, :2]), "and a value for each key"),
        (lambda x: ops.dense_attention(x, x, x, x[:, :, 0, 0]), r"expected \[1, 3\] and bool"),
        (
            lambda x: ops.dense_attention(x, x, x, feature_map=abs, dropout=0.5),
            "no weights to drop",
        ),
        (lambda x: attended(torch.tensor(ARRAYS), 12), "max_size is 12, but a group has 13 rows"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.ones(1, 3, 2, 4))
