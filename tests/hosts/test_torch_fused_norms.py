"""Eager norms run torch's fused ones where no row is padding, to the effect of their formulas.

A call of `forward` itself always runs the formula.
"""

import copy
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

import xgnn.torch as gnn

BATCHES = {
    "none": None,
    "real": torch.tensor([0, 0, 0, 1, 1, 2]),
    "padded": torch.tensor([0, 0, 0, 1, -1, -1]),
}
OPTIONS = [{}, {"affine": False}, {"track_running_stats": False}, {"momentum": 0.7, "eps": 0.1}]


def randomised(norm):
    for array in norm.state_dict().values():
        array.copy_(torch.rand(array.shape) + 0.5)
    return norm


def results(norm, call, x, batch):
    out = call(x, batch)
    return out, torch.autograd.grad(out.sin().sum(), [x, *norm.parameters()]), norm.state_dict()


def check(norm, batch, function):
    """Returns whether the torch function of this name ran."""
    twin, x = copy.deepcopy(norm), torch.randn(6, 4, requires_grad=True)
    expected = results(twin, twin.forward, x, batch)
    with mock.patch.object(torch, function, wraps=getattr(torch, function)) as fused:
        assert_close(results(norm, norm, x, batch), expected)
    return fused.called


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("options", [*OPTIONS, {"momentum": None}], ids=str)
def test_batch_norm(options, batch, training):
    norm = randomised(gnn.BatchNorm(4, **options).module).train(training)
    is_fused = check(norm, BATCHES[batch], "batch_norm")
    assert is_fused == (batch != "padded" and options in OPTIONS)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("mode", ["node", "graph"])
def test_layer_norm(mode, batch):
    is_fused = check(randomised(gnn.LayerNorm(4, mode=mode)), BATCHES[batch], "layer_norm")
    assert is_fused == (batch != "padded" and mode == "node")


def test_statistics_that_are_frozen_later_stay():
    norm = randomised(gnn.BatchNorm(4).module)
    norm.track_running_stats = False
    assert check(norm, None, "batch_norm")


def test_padding_written_through_numpy_is_seen():
    norm, batch = gnn.BatchNorm(4).module, BATCHES["real"].clone()
    assert check(norm, batch, "batch_norm")
    batch.numpy()[-1] = -1
    assert not check(norm, batch, "batch_norm")


@pytest.mark.parametrize("first_trains", [True, False])
@pytest.mark.parametrize("batch", ["none", "padded"])
def test_a_later_update_leaves_an_earlier_gradient_right(first_trains, batch):
    norm, x = randomised(gnn.BatchNorm(4)).train(first_trains), torch.randn(6, 4).requires_grad_()
    expected = torch.autograd.grad(copy.deepcopy(norm)(x).sin().sum(), x)
    loss = norm(x).sin().sum()
    norm.train()(10 * torch.randn(6, 4), BATCHES[batch])
    assert_close(torch.autograd.grad(loss, x), expected)


def test_many_rows_lose_no_digits():
    x = torch.randn(400_000, 8)
    assert_close(
        gnn.BatchNorm(8)(x).double(), gnn.BatchNorm(8).double()(x.double()), rtol=0, atol=3e-6
    )


@pytest.mark.parametrize(("value", "rows"), [(37.3, 1000), (5.3, 30_000), (1234.567, 1000)])
def test_a_constant_column_becomes_zero(value, rows):
    norm = gnn.BatchNorm(2)
    assert not norm(torch.full((rows, 2), value)).any()
    assert_close(norm.module.running_mean, torch.full((2,), 0.1 * value))


def test_narrow_values_far_from_zero_keep_their_digits():
    x, norm = 1234.5 + torch.randn(50, 64) / 100, gnn.BatchNorm(64, momentum=1.0).module
    norm(x)
    assert_close(norm.eval()(x), norm.forward(x))
    by_node = gnn.LayerNorm(64, mode="node")
    exact = copy.deepcopy(by_node).double()(x.double())
    errors = [(call(x) - exact).abs().max() for call in (by_node, by_node.forward)]
    assert errors[0] < 2 * errors[1]
