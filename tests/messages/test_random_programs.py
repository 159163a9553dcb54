"""A random message gives the same values and derivatives, fused or not."""

import functools
from unittest import mock

import jax
import numpy as np
import pytest
import torch
from support.message_programs import STEPS, TORCH_STEPS, Program, fused_and_not, sweeps
from torch.autograd import forward_ad, grad
from torch.testing import assert_close

import xgnn
from xgnn.messages import execution, passes

# The last two keep a value on a padded graph.
PROGRAMS = [Program(seed, TORCH_STEPS) for seed in (*range(66), 115, 1183)]
PORTABLE = [Program(seed, STEPS) for seed in range(200, 206)]


def loss(outputs):
    """An empty node's logsumexp is -inf."""
    return sum(torch.where(y.isinf(), 0, y).add(0.3).sin().sum() for y in outputs)


def prepared(program):
    inputs = [torch.tensor(x, requires_grad=True) for x in program.arrays]
    return functools.partial(program, torch.tensor(program.edge_index)), inputs


def derivatives(program, orders):
    function, inputs = prepared(program)
    found = [function(*inputs)]
    for order in range(orders):
        total = loss(found[0]) if order == 0 else sum(y.asinh().sum() for y in found[-1])
        found.append(grad(total, inputs, create_graph=order < orders - 1, materialize_grads=True))
    return found


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setitem(execution.LARGEST_MATRIX, "cpu", 0)
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", 1)


@pytest.mark.parametrize("program", PROGRAMS, ids=repr)
def test_outputs_and_derivatives(program):
    orders = 3 if program.seed % 7 == 0 else 2
    assert_close(*fused_and_not(lambda: derivatives(program, orders)))


@pytest.mark.parametrize("program", PROGRAMS[:18], ids=repr)
def test_in_blocks(program, in_blocks):
    assert_close(*fused_and_not(lambda: derivatives(program, 2 - program.seed // 6 % 2)))


@pytest.mark.parametrize("program", PROGRAMS[30:36], ids=repr)
def test_on_the_emulator(program, in_torch):
    with mock.patch.object(passes, "Sweep", wraps=passes.Sweep) as sweep:
        assert_close(*fused_and_not(lambda: derivatives(program, 1), fuses=None))
    assert sweep.called  # the emulator's kernels are not among `library.runs()`


def batched(out, x, cotangents):
    return grad(out, x, cotangents, is_grads_batched=True)


def second_batched(out, x, cotangents):
    (first,) = grad(loss([out]), x, create_graph=True)
    return batched(first, x, torch.randn(2, *x.shape, dtype=x.dtype))


def mapped(out, x, cotangents):
    return torch.vmap(lambda cotangent: grad(out, x, cotangent))(cotangents)


def with_a_tangent(out, x, cotangents):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(*grad(out, x, forward_ad.make_dual(*cotangents))))


@pytest.mark.parametrize("transform", [batched, second_batched, mapped, with_a_tangent])
@pytest.mark.parametrize("program", [PROGRAMS[i] for i in (36, 38, 39, 40, 43, 44)], ids=repr)
def test_a_transform_of_the_backward_pass(program, transform):
    def work():
        function, inputs = prepared(program)
        out = function(*inputs)[0]
        return transform(out, inputs[0], torch.randn(2, *out.shape, dtype=out.dtype))

    assert_close(*fused_and_not(work))


@pytest.mark.parametrize("program", PORTABLE, ids=repr)
def test_forward_mode_and_vmap_agree_with_the_fused_gradient(program):
    function, inputs = prepared(program)
    values, tangents = [x.detach() for x in inputs], [torch.randn_like(x) for x in inputs]
    gradients = fused_and_not(lambda: derivatives(program, 1)[1])[0]
    with xgnn.fusion("always"):
        with forward_ad.dual_level():
            out = loss(function(*map(forward_ad.make_dual, values, tangents)))
            change = forward_ad.unpack_dual(out).tangent
        of_weight = torch.func.grad(lambda weight: loss(function(*values[:-1], weight)))
        batch = torch.vmap(of_weight)(torch.stack([values[-1], -values[-1]]))
    assert_close(change, sum((g * t).sum() for g, t in zip(gradients, tangents, strict=True)))
    assert_close(batch[0], gradients[-1])


@pytest.mark.parametrize("program", PROGRAMS[48:54], ids=repr)
def test_the_bits_repeat(program, set_threads):
    def work(threads):
        set_threads(threads)
        return fused_and_not(lambda: derivatives(program, 1))[0]

    assert_close(work(2), work(2), rtol=0, atol=0)


@pytest.mark.parametrize("program", PORTABLE, ids=repr)
def test_jax_gives_what_torch_does(program):
    def total(*arrays):
        outputs = program(*arrays)
        return sum(
            jax.numpy.sin(jax.numpy.where(abs(y) == np.inf, 0, y) + 0.3).sum() for y in outputs
        )

    def work():
        function = jax.jit(jax.value_and_grad(lambda *given: total(*given), range(1, 6)))
        return jax.tree.map(np.array, function(program.edge_index, *program.arrays))

    with xgnn.fusion("never"):
        outputs, gradients = derivatives(program, 1)
    expected = jax.tree.map(lambda x: x.numpy(force=True), (loss(outputs), gradients))
    before = sweeps()
    with xgnn.fusion("always"):
        assert_close(work(), expected)
    assert sweeps() > before
