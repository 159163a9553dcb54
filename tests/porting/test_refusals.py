"""What cannot be converted is refused with its cause and its line; what is fixed is checked."""

import math
import random
from collections import OrderedDict

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from support.porting import Calling, assert_close
from torch import nn

from xgnn.flax import ConversionError, from_torch
from xgnn.porting.running import elementwise

X = torch.linspace(-1, 2, 12).reshape(4, 3)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient.clamp(-99, 99)


def branching(x):
    if x.sum() > 0:
        return x
    return -x


def looping(x):
    while x.norm() > 1:
        x = x / 2
    return x


def straight_through(x):
    x = x * 1
    with torch.no_grad():
        x.round_()
    return x


def counting(state, x):
    state.calls = getattr(state, "calls", 0) + 1
    return x * (state.calls > 100)


def remembering(state, x):
    state.last = x.detach() + getattr(state, "last", 0)
    return state.last


def growing(norm, x):
    norm.running_mean = torch.cat([norm.running_mean, x[0].detach()])
    return x


# A function, the modules that it gets, and what the message says.
REFUSED = {
    "a branch": (
        branching,
        r"(?s)branches on the value.*line \d+, in branching.*x.sum\(\) > 0.*torch.where",
    ),
    "a loop": (looping, r"(?s)branches on the value.*while x.norm"),
    "a float's branch": (lambda x: x if x.max().item() > 0 else -x, "branches on the value"),
    "an unknown operation": (
        lambda x: torch.linalg.svdvals(x),
        r"(?s)aten._linalg_svd.*svdvals.*Write",
    ),
    "an unknown result": (
        lambda x: nn.functional.max_pool1d_with_indices(x, 2)[1],
        "a further result",
    ),
    "NumPy": (lambda x: torch.tensor(x.detach().numpy()), r"(?s)NumPy array.*test_refusals.py"),
    "a Python float": (lambda x: x * math.exp(x.detach().sum()), "needs a Python number"),
    "a backward pass": (
        lambda x: Reversed.apply(x),
        r"(?s)Reversed has a backward.*test_refusals.py",
    ),
    "a tensor's hook": (lambda x: x.register_hook(torch.neg) and x, "Tensor.register_hook"),
    "a hidden write": (straight_through, r"gradient of given\['x'\] differs from torch's"),
    "Python's generator": (lambda x: x * random.random(), "Python's or NumPy's generator"),
    "a sparse tensor": (lambda x: x.to_sparse().to_dense(), "sparse"),
    "a complex tensor": (lambda x: (x * 1j).abs(), "complex"),
    "an object": (lambda x: object(), "it returns a object"),
    "an error": (
        lambda x: x @ x,
        r"(?s)fails on the example in torch.*cannot be multiplied.*x @ x",
    ),
    "a counter": (counting, nn.Module, r"no buffer \(parts.0.calls changes\)"),
    "a kept tensor": (remembering, nn.Module, "a state between calls"),
    "a buffer's shape": (
        growing,
        lambda: nn.BatchNorm1d(3),
        "shape of the buffer parts.0.running_mean",
    ),
    "a lazy layer": (lambda lin, x: lin(x), lambda: pyg.Linear(-1, 2), "weight has no values yet"),
    "a changed weight": (
        lambda table, x: table(x.long().abs()),
        lambda: nn.Embedding(3, 9, max_norm=0.1),
        "changes the parameter parts.0.weight",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_changes_nothing(name):
    function, *makers, message = REFUSED[name]
    model = Calling(function, *[make() for make in makers])
    before = repr(model.state_dict()), [set(vars(module)) for module in model.modules()]
    with pytest.raises(ConversionError, match=message):
        from_torch(model, x=X)
    assert (repr(model.state_dict()), [set(vars(module)) for module in model.modules()]) == before
    assert (X + 1).sum().item() == pytest.approx(18)  # no mode is left on


def test_a_wrong_rule_is_caught_on_the_example(monkeypatch):
    monkeypatch.setitem(elementwise.ARITHMETIC, "tanh", lambda x: jax.numpy.tanh(x) * 1.01)
    with pytest.raises(ConversionError, match="output 0 differs from torch's"):
        from_torch(nn.Tanh(), X)


def test_a_tie_that_rounding_breaks_is_no_disagreement(monkeypatch):
    def rounded_by_row(x):
        return jax.numpy.tanh(x) * (1 + 2e-7 * np.arange(len(x))[:, None])

    monkeypatch.setitem(elementwise.ARITHMETIC, "tanh", rounded_by_row)
    alike = torch.ones(3, 2)
    twin = from_torch(Calling(lambda x: x.tanh().amax(0)), x=alike)
    np.testing.assert_allclose(twin(x=alike), alike[0].tanh(), rtol=1e-5)


def test_the_arguments_are_checked():
    with pytest.raises(TypeError, match=r"type function; expected a torch\.nn\.Module"):
        from_torch(branching, X)
    with pytest.raises(TypeError, match="the example does not fit Tanh: too many"):
        from_torch(nn.Tanh(), X, X)
    with pytest.raises(TypeError, match="'input2'; pass the arguments one by one"):
        from_torch(nn.Bilinear(2, 2, 2), (X, X))
    with pytest.raises(ConversionError, match="edge_index holds -1 in the example"):
        from_torch(pyg.SimpleConv(), X, torch.tensor([[0, -1], [1, -1]]))
    with pytest.raises(ConversionError, match="perturb has a name that an NNX module uses"):
        from_torch(nn.Sequential(OrderedDict(perturb=nn.Tanh())), X)


def asserting(x):
    assert (x > -5).all()
    if not torch.equal(x, x.nan_to_num(0, 0, 0)):
        raise ValueError("x is not finite")
    return x


def by_size(x):
    return x.sum() if len(x) > 3 else x.mean()


def row_by_row(x):
    return sum(x[i] * i for i in range(x.size(0)))


# A function, an input that it was not converted for, and what the error says.
CHECKED = {
    "an assertion": (
        asserting,
        X - 9,
        r"test_refusals.py:\d+ in asserting, a check of the model's own",
    ),
    "a raise": (asserting, X.abs() * math.inf, "a check of the model's own"),
    "a branch on a size": (by_size, X[:3], r"\d+ in by_size, the model branches on a size"),
    "no rows": (lambda x: x.sum() if x.numel() else x.new_ones(()), X[:0], "branches on a size"),
    "a loop over rows": (row_by_row, X[:3], r"length 3 .*expected 4.*because of .* in row_by_row"),
    "a loop over a value": (
        lambda x: sum(x for _ in range(int(x.max()))),
        X + 1,
        "reads 3 from a tensor",
    ),
    "an empty maximum": (lambda x: x[x > 1].max(), X / 9, "amax has no value|do not fit"),
    "a zero divisor": (lambda x: 7 // (x.long() + 3), X - 2, "divides by 0"),
    "an index": (lambda x: x.long()[x[:, 0].long()], X * 9, "the index 13 is out of range"),
    "uneven parts": (lambda x: x.tensor_split(2)[0], X[:3], "do not fit an operation"),
    "a part past the end": (lambda x: x.narrow(0, 1, 3), X[:3], "do not fit an operation"),
    "a result of sizes alone": (lambda x: len(asserting(x)), X - 9, "a check of the model's own"),
    "a row": (lambda x: x[3], X[:3], "do not fit an operation"),
}


@pytest.mark.filterwarnings("ignore:the converted model takes only")
@pytest.mark.parametrize("name", CHECKED)
def test_what_the_example_decided_is_checked_at_each_call(name):
    function, other, message = CHECKED[name]
    twin = from_torch(Calling(function), x=X)
    for run in (lambda x: twin(x=x), jax.jit(lambda x: twin(x=x))):
        assert_close(run(X.numpy() * 1.01), function(X * 1.01))
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
            jax.block_until_ready(run(other.numpy()))


def test_a_fixed_number_of_rows_is_announced_and_takes_no_padding():
    with pytest.warns(UserWarning, match=r"must have the length 4, because of .* in row_by_row"):
        model = Calling(lambda x, batch: row_by_row(x + batch[:, None]))
        twin = from_torch(model, x=X, batch=torch.zeros(4).long())
    with pytest.raises(ConversionError, match=r"marks padding, but .* has a fixed size"):
        twin(x=X, batch=np.array([0, 0, 0, -1]))


def test_a_mode_that_cannot_be_converted_says_so_when_it_is_used():
    model = Calling(lambda drop, x: branching(x) if drop.training else x, nn.Dropout()).eval()
    with pytest.warns(UserWarning, match=r"not converted for train\(\): it branches"):
        twin = from_torch(model, x=X)
    assert_close(twin(x=X), X)
    twin.train()
    with pytest.raises(ConversionError, match=r"at test_refusals.py:\d+ in branching"):
        twin(x=X)


def test_a_rounded_number_is_that_of_each_call():
    def rounded(x, k):
        return x * math.ceil(k / 2) + int(0.1 * int(x.max() * 15))

    twin = from_torch(Calling(rounded), x=X, k=9)
    assert_close(jax.jit(lambda x, k: twin(x=x, k=k))(X.numpy() * 2, 7), rounded(X * 2, 7))


def test_a_models_own_cache_and_its_containers_are_left_alone():
    def centred(state, x):
        state.log["inputs"].append(x)
        return x - state._cached_mean

    model = Calling(centred, state := nn.Module())
    state._cached_mean, state.log = torch.ones(3), {"inputs": []}
    assert_close(from_torch(model, x=X)(x=X), X - 1)
    assert state.log == {"inputs": []}


def test_without_64_bits_an_integer_never_wraps_round():
    with jax.enable_x64(False):
        twin = from_torch(
            Calling(lambda ids: (ids * len(ids) + ids).argsort()), ids=torch.arange(4)
        )
        assert twin(ids=np.arange(40_000)).tolist() == list(range(40_000))
        with pytest.raises(jax.errors.JaxRuntimeError, match="gives an integer that needs 64 bits"):
            jax.jit(lambda ids: twin(ids=ids))(np.arange(50_000)).block_until_ready()
        pairs = Calling(lambda batch: (batch >= 0).sum() / (len(batch) * (len(batch) - 1)))
        twin = from_torch(pairs, batch=torch.zeros(3).long())
        with pytest.raises(jax.errors.JaxRuntimeError, match="a product of the model's sizes"):
            jax.jit(lambda batch: twin(batch=batch))(np.zeros(70_000, int)).block_until_ready()
        with pytest.raises(ConversionError, match="do not fit int8"):
            from_torch(nn.Identity(), torch.ones(2, dtype=torch.int8))(np.array([1, 300]))
        with pytest.raises(ConversionError, match=r"float64, which JAX has only after.*x64"):
            from_torch(Calling(lambda x: x.double().sum().float()), x=X)
