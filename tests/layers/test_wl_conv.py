"""`WLConv` gives integers and keeps a table, so it has no row in the layer table."""

import copy
import functools
import inspect
import pickle

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from support import layer_inputs as given
from support.hosts import HOSTS

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of

_, _, LINEN, *_ = HOSTS
SIZES = given.Sizes(12, False)
COLORS, BATCH = np.arange(9) % 2, given.batch(SIZES)
GRAPHS = [given.edge_index(seed=seed)(SIZES) for seed in range(2)]
X, EDGES = torch.tensor(COLORS), torch.tensor(GRAPHS[0])


@pytest.mark.parametrize("host", HOSTS, ids=repr)
def test_colours_and_histograms_are_pygs_over_calls_and_graphs(host):
    theirs, ours = pyg.WLConv(), host.build(layers.WLConv(), COLORS, GRAPHS[0])
    if host is LINEN:  # each call is an `apply` of its own
        variables, apply = ours, xgnn.linen.WLConv().apply
        ours, bound = functools.partial(apply, variables), xgnn.linen.WLConv().bind(variables)
    else:
        bound = ours
    for edge_index in (*GRAPHS, GRAPHS[0]):
        found, expected = np.eye(2, dtype=np.float32)[COLORS], X
        for _ in range(2):
            found, expected = ours(found, edge_index), theirs(expected, torch.tensor(edge_index))
            assert_array_equal(found, expected, strict=True)
    assert_array_equal(bound.histogram(found), theirs.histogram(expected), strict=True)
    normalised = theirs.histogram(expected, torch.tensor(BATCH), norm=True)
    assert_allclose(bound.histogram(found, BATCH, norm=True), normalised, 1e-6)
    assert not weights_of(bound)


def test_signatures_are_pygs():
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    for name in ("forward", "histogram"):
        assert described(getattr(gnn.WLConv, name)) == described(getattr(pyg.WLConv, name))


def test_colours_with_one_hash_stay_apart():
    """Python gives -1 and -2 one hash, and 0 and 2**61 - 1, so PyG merges each pair."""
    x, no_edges = torch.tensor([-1, -2, 0, 2**61 - 1]), EDGES[:, :0]
    assert gnn.WLConv()(x, no_edges).tolist() == [0, 1, 2, 3]


def test_every_form_of_the_inputs_gives_the_same_colours():
    conv, one_hot = gnn.WLConv(), torch.eye(2)[X]
    expected = conv(X, EDGES)
    for x, edges in [
        (X.int(), EDGES.flip(1)),
        (one_hot.bool(), xgnn.Graph.from_edge_index(EDGES, 9)),
        (one_hot.to_sparse_csr(), ops.to_adj_t(EDGES, num_nodes=9)),
    ]:
        assert torch.equal(conv(x, edges), expected)
    assert conv(X[:0], EDGES[:, :0]).shape == (0,)
    assert gnn.WLConv().histogram(X[:0]).shape == (1, 0)


def test_padding_is_in_no_colour_and_no_count():
    plain, padded, sizes = gnn.WLConv(), gnn.WLConv(), SIZES._replace(padded=True)
    x, batch = np.pad(np.eye(2)[COLORS], [(0, 2), (0, 0)]), given.batch(sizes)
    found, expected = padded(x, given.edge_index()(sizes), batch=batch), plain(X, EDGES)
    assert found.tolist() == [*expected.tolist(), -1, -1] and padded.hashmap == plain.hashmap
    counts = padded.histogram(found, batch, True, batch_size=4)
    assert torch.equal(counts[:3], plain.histogram(expected, BATCH, True)) and not counts[3].any()


def test_each_module_has_its_own_table_until_it_is_reset(tmp_path):
    model = gnn.Sequential("x, edge_index", [(layers.WLConv(), "x, edge_index -> x")] * 2)
    first = model(X, EDGES)
    assert len(model[1].hashmap) == len(first.unique())
    for copied in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert copied(X, GRAPHS[1]).max() > first.max() == len(model[1].hashmap) - 1
    checkpoint.save(model, tmp_path / "model")
    assert checkpoint.rebuild(tmp_path / "model", "torch")[0].hashmap == {}
    model.reset_parameters()
    assert model[0].hashmap == model[1].hashmap == {}
    conv = xgnn.flax.WLConv()
    conv(COLORS, GRAPHS[0])
    assert nnx.clone(conv).hashmap == conv.hashmap != {}
    conv.reset_parameters(nnx.Rngs(0))
    assert conv.hashmap == {}


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda conv: conv(X.float(), EDGES), "expected integers"),
        (lambda conv: conv(torch.full((9, 2), 0.5), EDGES), "row 0 of x is not one-hot"),
        (lambda conv: conv.histogram(X), "x: "),
        (lambda _: jax.jit(xgnn.flax.WLConv().__call__)(COLORS, GRAPHS[0]), "cannot be traced"),
    ],
)
def test_errors(run, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        run(gnn.WLConv())
