"""Each row of the layer table as a module: first weights, copies, checkpoints and signatures."""

import copy
import functools
import inspect
import itertools
import pickle

import jax
import numpy as np
import pytest
import scipy.stats
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import slow_among
from support.hosts import HOSTS
from support.layer_inputs import by_position
from support.layer_runs import (
    LINEN,
    ONE_OF_EACH,
    PYG,
    TORCH,
    assert_same,
    called,
    every_host,
    every_row,
    expected_of,
    fresh,
    in_torch,
    oracle_of,
    some_rows_in_jax,
    untrained_oracle,
    variables_of,
)
from support.layer_table import ROWS
from support.pairs import covering
from support.potentials import POTENTIALS

import xgnn
from xgnn import checkpoint, layers
from xgnn.checkpoint.models import weights_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def initial_values(make, count):
    draws = [make(seed) for seed in range(count)]
    return {name: np.stack([weights[name] for weights in draws]) for name in draws[0]}


def initialised(host, row, seed=0):
    model = fresh(host, row, seed)
    if host.name == "equinox":
        dicts, rest = by_position(row.named())
        return host.with_widths(model, *dicts, **rest)
    if host is not LINEN and "-1" in repr(row):
        model.eval()
        called(model, row.named())
    return model


@functools.cache
def pygs_initial_values(row):
    theirs = initial_values(lambda seed: weights_of(untrained_oracle(row, seed)), 20)
    if getattr(row.spec.parts().get("select"), "takes_scores", False):
        # PyG's has a random sign, so half its pools keep the worst nodes.
        theirs["select.weight"] = np.ones_like(theirs["select.weight"])
    return theirs


@every_host
@every_row
@covering(lambda host, row: [host, row.name if host is TORCH else ROWS.index(row) // 8])
@pytest.mark.slow
def test_initial_weights_are_distributed_as_pygs(host, row):
    """A two-sample Kolmogorov-Smirnov test, at a level that allows for the number of weights."""
    theirs, model = pygs_initial_values(row), initialised(host, row)

    def redrawn(seed):
        torch.manual_seed(seed + 100)
        model.reset_parameters()
        return copy.deepcopy(weights_of(model))

    if host is TORCH:
        assert list(model.state_dict()) == list(untrained_oracle(row).state_dict())
    ours = initial_values(redrawn, 20) if host is TORCH else weights_of(model)
    for name, values in ours.items():
        if np.ptp(theirs[name]) == 0:
            assert_allclose(values, theirs[name].flat[0], 1e-6, err_msg=name)
        else:
            assert scipy.stats.ks_2samp(values.ravel(), theirs[name].ravel()).pvalue > 1e-6, name
        assert values.dtype == theirs[name].dtype or values.dtype.kind == "i"


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("host", [host for host in HOSTS if host is not LINEN], ids=repr)
@every_row
@some_rows_in_jax
def test_modules_copy_pickle_and_print(host, row):
    (weights, expected), waiting = expected_of(row, False), fresh(host, row)
    assert type(row.spec).__name__ in repr(waiting)
    model = checkpoint.transfer(weights, copy.deepcopy(waiting))
    jax.tree.map(assert_array_equal, weights_of(model), weights_of(through_pickle(model)))
    if host is TORCH:
        model = through_pickle(checkpoint.transfer(weights, through_pickle(waiting)))
        assert_same(in_torch(row, model, row.named(), False), expected)


@pytest.mark.parametrize("row", slow_among(ROWS, *set(ROWS) - set(ONE_OF_EACH)), ids=repr)
@covering(lambda row: [row if row in ONE_OF_EACH else ROWS.index(row) // 8])
def test_checkpoints_go_round(row, tmp_path):
    """PyG, each host, and torch, with each format in turn; and from the configuration alone."""
    weights, expected = expected_of(row, False)
    torch.save(oracle_of(row).state_dict(), path := tmp_path / "pyg.pt")
    formats = itertools.cycle(np.roll(["safetensors", "msgpack", "npz", "torch"], ROWS.index(row)))
    for host in (*HOSTS, TORCH):
        if host is LINEN:
            model = checkpoint.load(xgnn.linen.module(row.spec).bind(variables_of(row)), path)
        else:
            model = checkpoint.load(fresh(host, row), path)
        checkpoint.save(model, path := tmp_path / host.name, format=str(next(formats)))
    ends = model, checkpoint.rebuild(tmp_path / "linen", "torch")
    for model in ends:
        found = weights_of(model)
        assert found.keys() == weights.keys()
        for name, weight in weights.items():
            assert (found[name].dtype, found[name].tobytes()) == (weight.dtype, weight.tobytes())
        assert_same(in_torch(row, model, row.named(), False), expected)


def ends_in_a_learnt_power(row):
    """As in PyG, the backward pass of torch's own `pow` reads the output."""
    return row.name == "PowerMeanAggregation" and row.options.get("learn")


@pytest.mark.parametrize("row", [r for r in ROWS if not ends_in_a_learnt_power(r)], ids=repr)
def test_the_output_may_be_changed_in_place(row):
    def in_place(model, named):
        out = called(model, named)
        jax.tree.map(lambda y: y.add_(1).sub_(1), out[0] if row.view else out)
        return out

    weights, expected = expected_of(row, False)
    model = checkpoint.transfer(weights, fresh(TORCH, row))
    assert_same(in_torch(row, model, row.named(), False, call=in_place), expected)


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS} - {"to_hetero", "Embedding"}))
def test_signatures_are_pygs(name):
    """What PyG takes through **kwargs is keyword-only here, and an activation is given by name."""

    def described(function, skip):
        parameters = list(inspect.signature(function).parameters.values())[skip:]
        return [
            (
                p.name,
                type(p.default).__name__.lower()
                if callable(p.default) and p.default is not p.empty
                else p.default,
            )
            for p in parameters
            if p.kind == p.POSITIONAL_OR_KEYWORD
            for p in [p.replace(default=None) if p.name == "GNN" else p]  # None is GraphConv
        ]

    ours, theirs = getattr(xgnn.torch, name), getattr(PYG, name)
    assert described(ours, 0) == described(theirs.__init__, 1)
    if name != "Sequential":  # the arguments are its user's
        expected, for_padding = (
            described(theirs.forward, 1),
            [("batch", None), ("batch_size", None)],
        )
        assert described(ours.forward, 1) in (expected, expected + for_padding)


def test_every_layer_has_a_row():
    elsewhere = {"Aggregation", "MessagePassing", "Dropout", "GraphNetwork", "GraphsTuple"}
    elsewhere |= {"KGEModel"}  # a base, with no score
    elsewhere |= {
        "BPRLoss",
        *POTENTIALS,
        "BesselBasis",
        "GaussianSmearing",
        "CosineCutoff",
        "PolynomialCutoff",
        "WLConv",
    }
    classes = {name for name in layers.__all__ if name[0].isupper()}
    assert classes - {row.name for row in ROWS} == elsewhere
