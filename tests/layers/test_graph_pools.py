"""ASAP, edge contraction, PAN and the pools over neighbours, beyond their rows in the table."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.data
import torch_geometric.nn as pyg
from flax import nnx
from support import layer_inputs as given
from support.hosts import HOSTS
from support.layer_table.dense import transition_matrix
from support.porting import assert_call_converts
from support.twins import EDGES, X, assert_near

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, layers, ops
from xgnn.data import Data

SIZES = given.Sizes(30, False)
BATCH, WEIGHT = torch.tensor(given.batch(SIZES)), torch.tensor(given.edges()(SIZES))


def pair(name, *args, **options):
    torch.manual_seed(0)
    theirs = getattr(pyg, name)(*args, **options)
    return checkpoint.transfer(theirs, getattr(gnn, name)(*args, **options)), theirs


@pytest.mark.parametrize("loops", [False, True])
def test_asap_without_a_capacity_has_exact_sizes(loops):
    ours, theirs = (
        pool(X, EDGES, WEIGHT, BATCH) for pool in pair("ASAPooling", 5, 0.5, None, 0, 0.2, loops)
    )
    assert_near([ours[0], *ours[3:]], [theirs[0], *theirs[3:]])
    assert_near(ops.coalesce(*ours[1:3]), ops.coalesce(*theirs[1:3]))
    assert (ours[1][0] == ours[1][1]).tolist() == (theirs[1][0] == theirs[1][1]).tolist()


def test_asap_takes_a_matrix_a_native_convolution_and_one_feature():
    pool = gnn.ASAPooling(1, GNN=pyg.GCNConv, gnn_kwargs={"improved": True})
    matrix = ops.to_adj_t(EDGES, WEIGHT, 9)
    assert pool.gnn_intra_cluster.improved
    assert_near(pool(X[:, 0], matrix), pool(X[:, :1], EDGES, WEIGHT))


def test_a_hook_on_a_scoring_map_changes_nothing_else():
    for pool, name in (gnn.ASAPooling(5), "att"), (gnn.EdgePooling(5), "lin"):
        expected, widths = pool(X, EDGES, batch=BATCH), []
        getattr(pool, name).register_forward_pre_hook(
            lambda _, x, to=widths: to.append(x[0].shape[1])
        )
        assert_near(pool(X, EDGES, batch=BATCH), expected)
        assert widths == [10]


@pytest.mark.parametrize("name", ["ASAPooling", "EdgePooling", "PANConv"])
def test_the_size_needed_fits_and_one_less_does_not(name):
    layer = gnn.PANConv(5, 3, 2) if name == "PANConv" else getattr(gnn, name)(5)

    def run(edges, nodes=9):
        if name == "PANConv":
            return layer(X, EDGES, capacity=edges)
        return layer(X, EDGES, batch=BATCH, capacity=(nodes, edges))

    first, *_, needed = run(99)
    edges = int(needed.reshape(-1)[-1])
    assert_near(run(edges)[0], first)
    with pytest.raises(ValueError, match=f"{edges} edges do not fit a capacity of {edges - 1}"):
        run(edges - 1)
    if name != "PANConv":
        with pytest.raises(ValueError, match=f"{needed[0]} nodes do not fit a capacity of 2"):
            run(99, 2)


@pytest.mark.parametrize("name", ["ASAPooling", "EdgePooling", "PANConv"])
def test_no_nodes(name):
    layer = gnn.PANConv(5, 5, 2) if name == "PANConv" else getattr(gnn, name)(5)
    batch = {} if name == "PANConv" else {"batch": BATCH[:0]}
    assert layer(X[:0], EDGES[:, :0], **batch)[0].shape == (0, 5)


@pytest.mark.parametrize("seed", range(3))
def test_contraction_is_pygs_with_ties_loops_and_duplicates(seed):
    rng = np.random.default_rng(seed)
    edge_index, x = torch.tensor(rng.integers(25, size=(2, 60))), torch.randn(30, 5)
    scores, batch = torch.tensor(rng.integers(1, 4, 60)).float(), torch.zeros(30, dtype=torch.long)
    ours = gnn.EdgePooling(5, lambda *_: scores)
    # torch promises no order among ties, so PyG gets scores that put the earlier edge first.
    theirs = pyg.EdgePooling(5, lambda *_: scores - torch.arange(60) * 5e-7)
    found, expected = ours(x, edge_index, batch), theirs(x, edge_index, batch)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert found[3]._fields == expected[3]._fields


def test_unpool_is_pygs():
    ours, theirs = pair("EdgePooling", 5, pyg.EdgePooling.compute_edge_score_sigmoid)
    results = []
    for pool in (ours, theirs):
        x, _, _, info = pool(X, EDGES, BATCH)
        out = pool.unpool(x.sin(), info)
        results.append([out, torch.autograd.grad(out[0].sum(), pool.lin.weight)])
    assert_near(*results)
    with pytest.raises(ValueError, match=r"x has 9 rows, but the pool made \d nodes"):
        ours.unpool(X, info)


def test_the_static_scores_are_pygs():
    for name in ("softmax", "tanh", "sigmoid"):
        ours, theirs = (getattr(x.EdgePooling, f"compute_edge_score_{name}") for x in (gnn, pyg))
        assert_near(ours(WEIGHT, EDGES, 9), theirs(WEIGHT, EDGES, 9))
        assert layers.EdgePooling(5, ours) == layers.EdgePooling(5, name)
    with pytest.raises(ValueError, match="edge_score_method is 'relu'"):
        gnn.EdgePooling(5, "relu")


@pytest.mark.parametrize("size", [0, 1, 3])
def test_pans_matrix_is_its_definition(size):
    conv = gnn.PANConv(5, 3, size)
    torch.nn.init.uniform_(conv.weight, 0.2, 1)
    out, matrix = conv(X, EDGES)
    expected = transition_matrix(conv.weight, EDGES, 9)
    assert_near(out, conv.lin(expected @ X))
    assert_near(matrix.to_dense(), expected)
    assert_near(torch.stack(matrix.coo()[:2]), expected.nonzero().T)
    assert_near(conv(X, EDGES, capacity=99)[1].to_dense(), expected)
    assert_near(
        *(torch.autograd.grad(y.sin().sum(), conv.weight) for y in (matrix.value, expected))
    )


def test_pan_weighs_by_a_torch_matrix_but_not_by_a_sparse_tensor():
    class SparseTensor:
        def __init__(self, row, col, value, sparse_sizes):
            self.entries, self.sizes = (row, col, value), sparse_sizes

        def coo(self):
            return self.entries

        def sparse_sizes(self):
            return self.sizes

        set_value = None

    conv, twos = gnn.PANConv(5, 3, 2), torch.full((30,), 2.0)
    assert_near(conv(X, ops.to_adj_t(EDGES, twos, 9))[0], conv(X, EDGES.repeat(1, 2))[0])
    (out, matrix), expected = conv(X, SparseTensor(*EDGES.flip(0), twos, (9, 9))), conv(X, EDGES)
    assert type(matrix) is SparseTensor
    assert_near((out, matrix.coo()), (expected[0], expected[1].coo()))
    with pytest.raises(ValueError, match="M must store one value for each entry"):
        gnn.PANPooling(5)(X, EDGES)


def test_pans_matrix_passes_between_jitted_functions():
    specs = layers.PANConv(5, 3, 2), layers.PANPooling(3)
    conv, pool = map(gnn.module, specs)
    twins = [checkpoint.transfer(x, HOSTS[1].build(x.spec)) for x in (conv, pool)]
    out, matrix, _ = nnx.jit(lambda conv: conv(X.numpy(), EDGES.numpy(), capacity=99))(twins[0])
    found = nnx.jit(lambda pool, *given: pool(*given))(twins[1], out, matrix)
    for ours, theirs in zip(found, pool(*conv(X, EDGES)), strict=True):
        np.testing.assert_allclose(
            ours[tuple(map(slice, theirs.shape))], theirs.detach(), 1e-5, 1e-5
        )
    with pytest.raises(ValueError, match="capacity"):
        jax.jit(twins[0])(X.numpy(), EDGES.numpy())


@pytest.mark.slow
def test_a_model_of_pan_converts():
    def model(conv, pool, x, edge_index, batch):
        x, _, _, batch, *_ = pool(*conv(x, edge_index, capacity=200)[:2], batch, batch_size=3)
        return gnn.global_add_pool(x, batch, 3)

    assert_call_converts(model, gnn.PANConv(8, 3, 2), gnn.PANPooling(3))


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("name", ["max_pool_neighbor_x", "avg_pool_neighbor_x"])
def test_pools_over_neighbors(name, flow):
    expected = getattr(pyg, name)(torch_geometric.data.Data(X, EDGES), flow).x
    padded = torch.tensor(given.edge_index()(SIZES._replace(padded=True)))
    for data in Data(x=X, edge_index=padded), torch_geometric.data.Data(X, EDGES):
        assert getattr(xgnn.layers, name)(data, flow) is data
        assert_near(data.x, expected)
