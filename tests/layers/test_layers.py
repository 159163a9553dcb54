"""The outputs and gradients of each row of the layer table, in each host, against PyG."""

import inspect

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import ON_A_CARD, to_numpy
from support.hosts import HOSTS
from support.layer_inputs import batched, without_batch
from support.layer_runs import (
    NNX,
    ONE_OF_EACH,
    TORCH,
    assert_same,
    called,
    each_row_in_jax,
    every_host,
    every_host_slowly,
    every_row,
    expected_of,
    fresh,
    in_torch,
    result,
    some_rows_in_jax,
)
from support.layer_table import BY_GRAPH, ROWS, SINGULAR
from support.pairs import covering

import xgnn
from xgnn import checkpoint, layers
from xgnn.checkpoint.models import weights_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def has_modes(row):
    return any("running" in name for name in expected_of(row, False)[0])


@every_host
@every_row
@covering(lambda host, row: [row if host is TORCH else host, *((host, x) for x in row.traits)])
def test_matches_pyg(host, row):
    """In training too, where that is not random, with the running statistics that it leaves.

    The next test has every row in JAX.
    """
    for training in (False, True)[: 1 + (not row.random and (host is TORCH or has_modes(row)))]:
        weights, expected = expected_of(row, training)
        assert_same(result(host, row, weights, row.named(), training, expected[0]), expected)


@every_host_slowly
@every_row
@each_row_in_jax
def test_padded_inputs_match_pyg(host, row):
    weights, expected = expected_of(row, not row.random)
    found = result(host, row, weights, row.named(padded=True), not row.random, expected[0])
    assert_same(found, expected)


@pytest.mark.jax_defaults
@pytest.mark.parametrize("host", HOSTS[1:], ids=repr)
@every_row
@covering(lambda host, row: [host, ROWS.index(row) // 20])
def test_as_users_run_jax(host, row):
    """With XLA's optimisations, and without 64-bit types."""
    test_padded_inputs_match_pyg(host, row)


@every_host
@pytest.mark.parametrize("row", SINGULAR, ids=repr)
@each_row_in_jax
def test_padding_reaches_no_gradient_through_a_singular_function(host, row):
    """The function is 0 / 0 on a row of zeros, which is what a gather gives a padded edge."""
    weights = weights_of(fresh(TORCH, row))
    expected = result(TORCH, row, weights, row.named(), True, None)
    assert all(np.isfinite(gradient).all() for gradient in expected[2].values())
    assert_same(result(host, row, weights, row.named(padded=True), True, expected[0]), expected)
    gradients = result(TORCH, row, weights, row.named(0, padded=True), True, None)[2]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def mixes_graphs_by_definition(row):
    """By the statistics of its input; by nodes' positions as ids; or by loops between two sets."""
    spec, x = row.spec, row.named().get("x", ())
    has_loops = isinstance(x, tuple) and getattr(spec, "add_self_loops", False)
    has_ids = x is None and "RGCN" in row.name
    return has_loops or has_ids or (row.name == "BatchNorm" and not spec.track_running_stats)


@pytest.mark.parametrize(
    "row", [r for r in ROWS + BY_GRAPH if not mixes_graphs_by_definition(r)], ids=repr
)
def test_a_graph_gets_the_same_output_alone_and_in_a_batch(row):
    spec = row.oracle.build(layers) if row.name == "GraphUNet" else row.spec  # with no capacity
    model, alone = xgnn.torch.module(spec).eval(), without_batch(row.named())
    arguments = inspect.signature(model.forward).parameters
    both = batched(row.named(70, False, 4), alone, spec.takes_batch or "batch" in arguments)
    if "batch" in arguments and arguments["batch"].default is inspect.Parameter.empty:
        alone["batch"] = None
    outputs = called(model, alone), called(model, both)
    if row.is_pool:
        expected, found = [y[0][row.comparable(y)[0][:, -1] == n] for n, y in enumerate(outputs)]
    else:
        expected, found = map(row.comparable, outputs)
    for ours, own in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_allclose(to_numpy(ours[-len(own) :]), to_numpy(own), 1e-5, 1e-5, equal_nan=False)


def normalises_weights(row):
    kinds = ("GCN", "LGConv", "SGConv", "TAGConv", "ChebConv", "APPNP", "ARMAConv", "GraphUNet")
    normalises = getattr(row.spec, "normalize", getattr(row.spec, "normalization", True))
    return row.name.startswith(kinds) and normalises


@pytest.mark.parametrize("row", [r for r in ROWS if normalises_weights(r)], ids=repr)
def test_a_degree_that_cannot_be_normalised_is_refused(row):
    """Node 0 sends and receives 3 and -3, and any loop of its own is 0."""
    model, named = fresh(TORCH, row), row.named()
    named["edge_index"] = np.array([[1, 2, 0, 0, 0, 1, 2], [0, 0, 1, 2, 0, 1, 2]])
    for loss in (0, 0.5)[: 1 + (getattr(row.spec, "normalization", None) != "rw")]:
        named["edge_weight"] = np.float32([3, -3 - loss, 3, -3 - loss, 0, 9, 9])
        with pytest.raises(ValueError, match=f"give node 0 a degree of {-loss or 0}, but"):
            called(model, named)


@every_host_slowly
@pytest.mark.parametrize("row", [r for r in ROWS if "index" in "".join(r.given)], ids=repr)
@some_rows_in_jax
def test_no_edges(host, row):
    """As with edges that are all padding. PyG fails on this in several layers."""
    weights, _ = expected_of(row, False)
    expected = result(TORCH, row, weights, row.named(0, padded=True), False, None)[0]
    out, _, gradients, _ = result(host, row, weights, row.named(0), False, expected)
    if row.is_pool:
        out[0] = out[0][out[0][:, -1] != -1]  # less its padding
    for ours, padded in zip(out, expected, strict=True):
        assert_allclose(ours, padded[: len(ours)], 1e-5, 1e-5, equal_nan=False)
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


@every_host
@pytest.mark.parametrize("row", [row for row in ROWS if row.random], ids=repr)
@some_rows_in_jax
def test_training_drops_values(host, row):
    weights, expected = expected_of(row, False)
    found = result(host, row, weights, row.named(), True, expected[0])[0]
    rows = min(len(found[0]), len(expected[0][0]))  # a pool may keep other nodes
    assert np.isfinite(found[0]).all()
    assert not np.allclose(found[0][:rows], expected[0][0][:rows], atol=1e-3)


@every_row
def test_on_every_device(torch_backend, row):
    weights, expected = expected_of(row, False)
    model = checkpoint.transfer(weights, fresh(TORCH, row)).to(torch_backend.place)
    assert_same(in_torch(row, model, row.named(), False, place=torch_backend.place), expected)


@every_row
def test_a_new_model_trains_on_every_device(torch_backend, row):
    """It is moved before it knows its widths, and then draws its weights and masks there."""
    model = fresh(TORCH, row).to(place := torch_backend.place)
    gradients = in_torch(row, model, row.named(padded=True), True, place=place)[2]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    assert {x.device for x in model.state_dict().values()} <= {torch.ones(1, device=place).device}


def for_jax_devices():
    """A row of each class on a GPU. Elsewhere the padded test has compiled every row already."""
    return [row for row in ONE_OF_EACH if ON_A_CARD or row.name in ("GCNConv", "GATConv")]


@pytest.mark.parametrize("row", for_jax_devices(), ids=repr)
def test_on_every_device_in_jax(jax_backend, row):
    weights, expected = expected_of(row, False)
    assert_same(result(NNX, row, weights, row.named(), False, expected[0]), expected)


def frozen(row):
    model = checkpoint.transfer(expected_of(row, False)[0], fresh(TORCH, row))
    return model.eval().requires_grad_(False)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@every_row
def test_a_trace_freezes_no_size(row):
    model = frozen(row)
    leaves, structure = jax.tree.flatten(row.tensors(12, padded=True))

    def run(*tensors):
        tensors = iter(tensors)
        named = structure.unflatten([next(tensors) if torch.is_tensor(x) else x for x in leaves])
        return jax.tree.leaves(row.comparable(called(model, named)))

    example, other = (
        [x for x in found if torch.is_tensor(x)]
        for found in (leaves, jax.tree.leaves(row.tensors()))
    )
    torch.testing.assert_close(torch.jit.trace(run, example, strict=False)(*other), run(*other))


@every_row
@pytest.mark.full  # the table of tracers compiles a row of each class
def test_it_compiles_as_one_graph(row):
    torch.compiler.reset()
    compiled = torch.compile(frozen(row), fullgraph=True, dynamic=True, backend="eager")
    found = to_numpy(jax.tree.leaves(row.comparable(called(compiled, row.tensors()))))
    assert_allclose(found[0], expected_of(row, False)[1][0][0], 1e-5, 1e-5)
