"""What the layer table cannot show of the typed layers and of the less common norms."""

import math

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support.layer_inputs import METADATA
from support.layer_table import ROWS
from support.twins import EDGES, X, assert_near, twins

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, ops

TYPES = torch.tensor([2, 0, 0, 2, 1, 0, 2, 2, 1])


def first(name):
    return next(row for row in ROWS if row.name == name)


def beside(name, *args, **options):
    """A layer and PyG's, with the same weights, none of which is a zero or a one."""
    ours, theirs = (getattr(library, name)(*args, **options) for library in (gnn, pyg))
    for weight in theirs.parameters():
        weight.data.normal_()
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def test_han_returns_its_semantic_weights_in_the_order_of_the_metadata():
    ours, theirs = twins(row := first("HANConv"))
    x, edges = row.tensors()["x_dict"], row.tensors()["edge_index_dict"]
    assert_near(ours(x, dict(reversed(edges.items())), True), theirs(x, edges, True))
    del edges["user", "rates", "item"]
    out, weights = ours(x, edges, True)
    assert out["item"] is None and weights["item"] is None
    batch = {"user": torch.arange(9) // 5}
    assert ours(x, edges, True, batch=batch)[1]["user"].shape == (2, 2)
    with pytest.raises(ValueError, match="batch lacks the node type 'user'"):
        ours(x, edges, batch={})


def test_han_runs_a_hook_and_takes_new_options_and_matrices():
    pair, named = twins(first("HANConv")), first("HANConv").tensors()
    x, edges = named["x_dict"], named["edge_index_dict"]
    matrices = {
        kind: ops.to_adj_t(index, None, (len(x[kind[0]]), len(x[kind[2]])))
        for kind, index in edges.items()
    }
    assert_near(pair[0](x, matrices), pair[1](x, edges))
    for layer in pair:
        layer.negative_slope = 0.7
    assert_near(*[layer(x, edges) for layer in pair])
    for layer in pair:
        layer.register_message_forward_hook(lambda layer, inputs, out: out.sin())
    assert_near(*[layer(x, edges) for layer in pair])


@pytest.mark.parametrize("hooked", [False, True])
def test_heat_gives_no_attention_to_an_edge_of_no_type(hooked):
    conv, attr = gnn.HEATConv(5, 3, 3, 2, 2, 2, 2, heads=2), torch.randn(30, 2)
    if hooked:
        conv.att.register_forward_hook(lambda *_: None)
    kinds = torch.arange(30) % 3 - 1
    real = kinds >= 0
    expected = conv(X, EDGES[:, real], TYPES, kinds[real], attr[real])
    assert_near(conv(X, EDGES, TYPES, kinds, attr), expected)


def test_heat_with_another_aggregation():
    inputs = X, EDGES, TYPES, EDGES[0] % 2, torch.randn(30, 2)
    assert_near(*[layer(*inputs) for layer in beside("HEATConv", 5, 3, 3, 2, 2, 2, 2, aggr="max")])


@pytest.mark.parametrize("shape", [(0,), (1,), (3000,), (7, 5)])
def test_hetero_linear_takes_any_number_of_rows_and_axes(shape):
    lin = gnn.HeteroLinear(5, 3, 6, is_sorted=True)
    x, kinds = torch.randn(*shape, 5), torch.randint(-1, 5, shape)
    expected = (x[..., None] * lin.weight[kinds]).sum(-2) + lin.bias[kinds]
    assert_near(lin(x, kinds), expected * (kinds >= 0)[..., None])


def test_hetero_dict_linear_finds_each_width_when_its_type_first_comes():
    lin = gnn.HeteroDictLinear(-1, 3, {"a": 0, "b": 0}.keys())
    assert lin.types == ["a", "b"] and list(lin({"b": X})) == ["b"]
    assert lin({"a": X[:, :2]})["a"].shape == (9, 3)


def test_hetero_batch_norm_has_the_gradient_of_a_batch_norm():
    norm, x = gnn.HeteroBatchNorm(5, 3, track_running_stats=False).eval(), X.clone()
    assert_near(norm(x, TYPES), pyg.HeteroBatchNorm(5, 3, track_running_stats=False)(x, TYPES))
    assert torch.autograd.gradcheck(norm.double(), (x.double().requires_grad_(), TYPES))


def test_hetero_batch_norm_averages_batches_and_starts_afresh():
    pair = beside("HeteroBatchNorm", 5, 3, momentum=None)
    pair[0](X, torch.full((9,), -1))
    for norm in pair:
        norm(X, TYPES), norm(2 * X, TYPES % 2)
    assert_near(*[norm.state_dict() for norm in pair])
    for norm in pair:
        norm.reset_running_stats()
    assert_near(*[norm.state_dict() for norm in pair])


@pytest.mark.parametrize("affine", [False, True])
def test_hetero_layer_norm_takes_offsets(affine):
    ours, theirs = beside("HeteroLayerNorm", 5, 3, affine=affine)
    expected = theirs(X, type_ptr=[0, 4, 4, 9])
    for offsets in ([0, 4, 4, 9], torch.tensor([0, 4, 4, 9])):
        assert_near(ours(X, type_ptr=offsets), expected)
    twin = checkpoint.transfer(ours, xgnn.flax.module(ours.spec, rngs=nnx.Rngs(0)))
    found = jax.jit(lambda x: twin(x, None, [0, 4, 4, 9]))(X.numpy())
    np.testing.assert_allclose(found, expected.detach(), 1e-5, 1e-5)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3.0, math.inf])
def test_message_norm_takes_any_norm_and_a_node_with_no_message(p):
    ours, theirs = beside("MessageNorm")
    msg = torch.cat([X[1:, :3], torch.zeros(1, 3)]).requires_grad_()
    found, expected = ours(X, msg, p), theirs(X, msg, p)
    assert_near(found, expected)
    gradients = [torch.autograd.grad(out[:-1].sin().sum(), msg)[0] for out in (found, expected)]
    assert_near(gradients[0], gradients[1].nan_to_num())


def test_mean_subtraction_takes_more_axes_and_dim_size():
    x, batch = torch.randn(9, 2, 3), TYPES.sort().values
    assert_near(*[norm(x, batch, dim_size=4) for norm in beside("MeanSubtractionNorm")])
    assert_near(*[norm(x) for norm in beside("MeanSubtractionNorm")])


def test_the_group_distance_ratio_leaves_out_what_has_no_class():
    expected = pytest.approx(pyg.DiffGroupNorm.group_distance_ratio(X, TYPES), rel=1e-3)
    x, y = torch.cat([X, X[:1] * 99]) + 100, torch.cat([2 * TYPES, torch.tensor([-1])])
    assert gnn.DiffGroupNorm.group_distance_ratio(x, y) == expected
    assert xgnn.flax.DiffGroupNorm.group_distance_ratio(*map(jax.numpy.array, (x, y))) == expected


@pytest.mark.parametrize(
    ("name", "options"),
    [("graph_size", {}), ("MeanSubtractionNorm", {}), ("diff_group_norm", {"groups": 2})],
)
def test_a_model_takes_a_norm_by_name_and_tells_it_of_padding(name, options):
    model, batch = gnn.GCN(5, 4, 2, norm=name, norm_kwargs=options), torch.tensor([0] * 9 + [-1])
    assert_near(model(torch.cat([X, X[:1] + 9]), EDGES, batch=batch)[:9], model(X, EDGES))


def test_the_norms_with_a_second_argument_have_names_too():
    for name in ("HeteroBatchNorm", "HeteroLayerNorm", "MessageNorm"):
        options = {"num_types": 2} if "Hetero" in name else {}
        norm = gnn.MLP([5, 4, 3], norm=name, norm_kwargs=options).norms[0]
        assert type(norm) is getattr(gnn, name)


HEAT = gnn.HEATConv(5, 3, 3, 2, 2, 2, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gnn.HANConv(4, 5, METADATA, 2), ValueError, "heads does not divide"),
        (lambda: gnn.HANConv(5, 4, METADATA)({"shop": X}, {}), ValueError, "has the type 'shop'"),
        (lambda: HEAT(X, EDGES, TYPES, EDGES[0] % 2), ValueError, "edge_attr is missing"),
        (lambda: HEAT(X, EDGES, TYPES, EDGES[0], EDGES.T), IndexError, "edge_type: index"),
        (lambda: HEAT(X, EDGES, TYPES, TYPES, EDGES.T), ValueError, r"edge_type has shape \[9\]"),
        (lambda: gnn.HeteroLinear(5, 3, 2)(X, TYPES), IndexError, "type_vec: index 2"),
        (lambda: gnn.HeteroLinear(5, 3, 3)(X, TYPES[1:]), ValueError, "a type for each row"),
        (lambda: gnn.HeteroDictLinear(5, 3), ValueError, "types is None"),
        (lambda: gnn.HeteroDictLinear({"a": 5}, 3, ["b"]), ValueError, r"types is \['b'\]"),
        (lambda: gnn.HeteroDictLinear({"a": 5}, 3)({"b": X}), ValueError, "has the type 'b'"),
        (lambda: gnn.HeteroBatchNorm(5, 3)(X, TYPES[1:]), ValueError, "type_vec has 8 entries"),
        (lambda: gnn.HeteroLayerNorm(5, 3)(X), ValueError, "give one of them"),
        (lambda: gnn.HeteroLayerNorm(5, 3, mode="graph"), ValueError, "mode is 'graph'"),
        (lambda: gnn.MessageNorm()(X, X, 0), ValueError, "p is 0"),
        (lambda: gnn.DiffGroupNorm.group_distance_ratio(X, TYPES * 0), ValueError, "at least 2"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
