"""Runs a row of the layer table in any host, and its oracle in PyG."""

import copy
import functools
import inspect
import itertools
import types
import zlib

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn
from numpy.testing import assert_allclose

import xgnn
from support import pyg_extensions
from support.backends import slow_among, to_numpy, torch_gradients
from support.hosts import HOSTS
from support.layer_inputs import by_position
from support.layer_table import ROWS
from support.pairs import covering
from xgnn import checkpoint
from xgnn.checkpoint.models import weights_of

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
every_row = pytest.mark.parametrize("row", ROWS, ids=repr)
ONE_OF_EACH = list({row.name: row for row in reversed(ROWS)}.values())
TORCH, NNX, LINEN, *_ = HOSTS
PYG = types.SimpleNamespace(**vars(torch_geometric.nn), Embedding=torch.nn.Embedding)
# The JAX hosts compile for each row, so they take turns.
every_host_slowly = pytest.mark.parametrize("host", slow_among(HOSTS, *HOSTS[1:]), ids=repr)
each_row_in_jax = covering(lambda host, row: [host, (row, host is TORCH)])
some_rows_in_jax = covering(
    lambda host, row: [host, row if host is TORCH else ROWS.index(row) // 8]
)
pyg_extensions.install()


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def split(named):
    """The float inputs as a list, and the function that puts such a list back among the rest."""
    leaves, structure = jax.tree.flatten(named)

    def joined(floats, convert=lambda x: x):
        floats = iter(floats)
        rest = (convert(x) if isinstance(x, np.ndarray) else x for x in leaves)
        return structure.unflatten(
            [next(floats) if is_float(x) else other for x, other in zip(leaves, rest, strict=True)]
        )

    return [x for x in leaves if is_float(x)], joined


def called(model, named):
    dicts, rest = by_position(named)
    return model(*dicts, **rest)


def called_in_pyg(model, named):
    """Where xgnn's `batch` only marks padding, PyG has no such argument."""
    taken = inspect.signature(model.forward).parameters
    if "x_dict" in named:
        return model(*by_position(named)[0])
    if "args" in taken:
        return model(named["x"], named["edge_index"])
    named = {name: value for name, value in named.items() if name in taken}
    leading = itertools.takewhile(lambda n: n in ("x", "edge_index") and n in named, taken)
    first = [named.pop(name) for name in leading]
    # Its lazy layers look for x among the positional arguments.
    return model(*first, **named)


def score(out, like, sin):
    """A scalar that depends on each real row of each output."""
    pairs = zip(jax.tree.leaves(out), like, strict=True)
    return sum(sin(y[: len(real)] + 0.3).sum() for y, real in pairs)


def in_torch(row, model, named, training, like=None, call=called, place="cpu"):
    """The outputs, the weights afterwards, and the gradients of the weights and of the inputs."""
    floats, joined = split(named)
    floats = [torch.tensor(x, requires_grad=True, device=place) for x in floats]
    out = call(model.train(training), joined(floats, lambda x: torch.tensor(x, device=place)))
    out = row.comparable(out)
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    total, wanted = (
        score(out, like or jax.tree.leaves(out), torch.sin),
        [*weights.values(), *floats],
    )
    gradients = to_numpy(torch_gradients(total, wanted))
    by_name = dict(zip(weights, gradients, strict=False))
    return to_numpy(jax.tree.leaves(out)), weights_of(model), by_name, gradients[len(weights) :]


def in_jax(host, row, model, named, training, like):
    """The same, under `jit`."""
    floats, joined = split(named)
    params, rest, bind = host.pure(row.spec, model, training)

    def objective(params, floats, rest, indices):
        indices = iter(indices)
        call, buffers = bind(params, rest)
        out = called(call, joined(floats, lambda x: x if is_float(x) else next(indices)))
        out = row.comparable(out)
        return score(out, like, jax.numpy.sin), (out, buffers())

    indices = [x for x in jax.tree.leaves(named) if isinstance(x, np.ndarray) and not is_float(x)]
    gradient = jax.jit(jax.grad(objective, (0, 1), has_aux=True))
    (of_params, of_inputs), (out, buffers) = gradient(params, floats, rest, indices)
    buffers, of_params = host.named(buffers), host.named(of_params)
    return to_numpy(jax.tree.leaves(out)), buffers, of_params, to_numpy(of_inputs)


def linen_init(row, seed=0):
    """The function that gives Linen's first variables, and its argument."""
    floats, joined = split(row.named())
    init = functools.partial(xgnn.linen.module(row.spec).init, jax.random.key(seed))
    return jax.jit(lambda floats: called(init, joined(floats))), floats


def fresh(host, row, seed=0):
    """A new model, which a host other than Linen has not called yet."""
    if host is not LINEN:
        return host.build(row.spec, seed=seed)
    init, floats = linen_init(row, seed)
    return init(floats)


def result(host, row, weights, named, training, like):
    if host is TORCH:
        model = fresh(host, row)
        model.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
        return in_torch(row, model, named, training, like)
    model = checkpoint.transfer(weights, variables_of(row) if host is LINEN else fresh(host, row))
    return in_jax(host, row, model, named, training, like)


@functools.cache
def variables_of(row):
    """To load into. Their shapes are enough, and need no compilation."""
    return jax.eval_shape(*linen_init(row))


def untrained_oracle(row, seed=0):
    torch.manual_seed(seed)
    oracle = row.oracle.build(PYG)
    if row.name == "GMMConv" and not oracle.root_weight:
        oracle.root = None  # PyG forgets to
    with torch.no_grad():
        called_in_pyg(oracle.eval(), row.tensors())  # gives it its widths
    for module in oracle.modules():
        vars(module).update({name: None for name in vars(module) if name.startswith("_cached_")})
    return oracle


def oracle_of(row):
    """PyG's layer, with every weight moved so that none hides behind a zero or a one."""
    oracle = untrained_oracle(row)
    for name, weight in oracle.state_dict().items():
        if weight.is_floating_point():
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            away_from_zero = name.endswith("sigma")
            shift = torch.tensor(rng.uniform(-0.3, 0.3, weight.shape))
            weight.copy_(weight * (not away_from_zero) + shift + away_from_zero)
    return oracle


@functools.cache
def expected_of(row, training, edges=30):
    oracle = oracle_of(row)
    weights = copy.deepcopy(weights_of(oracle))
    return weights, in_torch(row, oracle, row.named(edges), training, call=called_in_pyg)


def assert_same(found, expected):
    """Padded rows of the outputs are free, and those of the inputs get no gradient."""
    for ours, theirs in zip(found[0], expected[0], strict=True):
        assert ours.shape[1:] == theirs.shape[1:] and ours.dtype == theirs.dtype
        assert_allclose(ours[: len(theirs)], theirs, 1e-5, 1e-5, equal_nan=False)
    for name, weight in found[1].items():
        assert_allclose(weight, expected[1][name], 1e-5, 1e-5, err_msg=name)
    for name, gradient in expected[2].items():
        assert_allclose(found[2][name], gradient, 1e-5, 1e-5, err_msg=name)
    for ours, theirs in zip(found[3], expected[3], strict=True):
        assert_allclose(ours[: len(theirs)], theirs, 1e-5, 1e-5)
        assert not ours[len(theirs) :].any()
