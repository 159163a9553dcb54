"""What the layer table cannot show of the convolutions on points and meshes."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support import pyg_extensions
from support.layer_table import CONVS
from support.twins import EDGES, X, assert_near
from torch import nn

import xgnn
import xgnn.torch as gnn

pyg_extensions.install()
POS = X[:, 1:4].flip(0)
MESH = next(row for row in CONVS if row.name == "MeshCNNConv").tensors()["edge_index"]


def pair(name, *args, **options):
    ours, theirs = (getattr(library, name)(*args, **options) for library in (gnn, pyg))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def test_gravnet_takes_two_sets_of_points():
    ours, theirs = pair("GravNetConv", 5, 3, 2, 4, 3)
    x, batch = (X / 4, X[:4].flip(1) / 4), (torch.arange(9) // 5, torch.tensor([0, 1, 1, 1]))
    assert_near([ours(x), ours(x, batch)], [theirs(x), theirs(x, batch)])


def test_feast_keeps_the_digits_of_a_difference_far_from_the_origin():
    ours, theirs = pair("FeaStConv", 5, 3, 4)
    x = X + 1e5
    torch.testing.assert_close(ours(x, EDGES) / 1e5, theirs(x, EDGES) / 1e5, rtol=0, atol=1e-6)


def test_a_reversed_point_transformer_is_that_of_the_reversed_edges():
    conv = gnn.PointTransformerConv(5, 3)
    expected = conv(X, POS, EDGES.flip(0))
    conv.flow = "target_to_source"
    assert_near(conv(X, POS, EDGES), expected)


def test_point_gnn_takes_a_batch_of_signals():
    ours, theirs = pair("PointGNNConv", nn.Linear(5, 3), nn.Linear(8, 4), nn.Linear(4, 5))
    given = torch.stack([X, -X]), torch.stack([POS, POS * 2]), EDGES
    assert_near(ours(*given), theirs(*given))


def test_pdn_reads_a_matrix_as_weights_or_as_features():
    conv, edges = gnn.PDNConv(5, 3, 2, 4, normalize=False), xgnn.ops.coalesce(EDGES)
    weight, attr = torch.rand(edges.shape[1]), torch.rand(edges.shape[1], 2)
    weights = torch.sparse_coo_tensor(edges.flip(0), weight, (9, 9), check_invariants=True)
    features = torch.sparse_coo_tensor(edges.flip(0), attr, (9, 9, 2), check_invariants=True)
    assert_near(conv(X, weights), weights @ conv.lin(X))
    assert_near(conv(X, features), conv(X, edges, attr))


def test_xconv_takes_one_axis_and_one_feature_without_their_axes():
    ours, theirs = pair("XConv", 1, 3, 1, 3, 2)
    assert_near(ours.eval()(X[:, 0], X[:, 1]), theirs.eval()(X[:, 0], X[:, 1]))
    assert gnn.XConv(9, 3, 3, 2).hidden_channels == 2


@pytest.mark.parametrize("dilation", [1, 40])
def test_in_xconv_a_point_stands_for_the_neighbours_that_it_lacks(dilation):
    conv = gnn.XConv(5, 3, 3, 3, dilation=dilation).eval()
    copies = [0] * (2 * dilation + 1)
    assert_near(conv(X[:1], POS[:1]), conv(X[copies], POS[copies])[:1])
    assert conv(X[:0], POS[:0]).shape == (0, 3)


def test_xconv_does_not_hide_a_point_that_is_not_finite():
    pos = POS.index_fill(0, torch.tensor(2), torch.nan)
    is_lost = gnn.XConv(5, 3, 3, 3).eval()(X, pos).isnan().any(1)
    assert is_lost.nonzero().tolist() == [[2]]


def test_meshcnn_takes_kernels_of_ones_own():
    ours, theirs = pair("MeshCNNConv", 5, 3, nn.ModuleList(nn.Linear(5, 3) for _ in range(5)))
    assert_near(ours(X, MESH), theirs(X, MESH))


def test_meshcnn_takes_the_columns_from_each_node_only_with_a_reversed_flow():
    conv = gnn.MeshCNNConv(5, 3)
    expected = conv(X, MESH)
    for edges in (MESH.flip(0), MESH[:, 1:], MESH.roll(1, 1)):
        with pytest.raises(ValueError, match="four columns"):
            conv(X, edges)
    conv.flow = "target_to_source"
    assert_near(conv(X, MESH.flip(0)), expected)


def test_under_jit_a_mesh_in_another_order_gives_nan():
    conv = xgnn.flax.MeshCNNConv(5, 3, rngs=nnx.Rngs(0))
    assert np.isnan(jax.jit(conv.__call__)(X.numpy(), MESH.roll(1, 1).numpy())).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gnn.PointTransformerConv(5, 3)(X, None, EDGES), ValueError, "pos is None"),
        (lambda: gnn.PointTransformerConv(5, 3)(X, POS[1:], EDGES), ValueError, "pos has shape"),
        (lambda: gnn.PPFConv()(X, POS[:, :2], POS, EDGES), ValueError, "pos has shape"),
        (lambda: gnn.PPFConv()(X, POS, X, EDGES), ValueError, "normal has shape"),
        (lambda: gnn.PDNConv(5, 3, 2, 4)(X, EDGES, EDGES[0] / 2), ValueError, "takes 2 edge"),
        (lambda: gnn.GravNetConv(5, 3, 2, 4, 0), ValueError, "k is 0"),
        (lambda: gnn.XConv(3, 3, 3, 2), ValueError, "pass hidden_channels"),
        (lambda: gnn.XConv(5, 3, 3, 2)(None, POS), ValueError, "x is None"),
        (lambda: gnn.XConv(5, 3, 3, 2)(X, POS[1:]), ValueError, "pos has 8 points"),
        (lambda: gnn.MeshCNNConv(5, 3, [nn.Linear(5, 3)]), ValueError, "expected a list of 5"),
        (lambda: gnn.MeshCNNConv(5, 3, [nn.Linear(5, 1)] * 5)(X, MESH), ValueError, "kernels"),
        (lambda: gnn.MeshCNNConv(5, 3)(X, torch.eye(9).to_sparse()), TypeError, "sparse matrix"),
    ],
)
def test_errors_name_the_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
