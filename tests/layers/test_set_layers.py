"""What the table cannot show of GPSConv and of the aggregations that sort, read or attend."""

import copy

import equinox as eqx
import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from numpy.testing import assert_allclose
from support.twins import EDGES, X, assert_near
from torch_geometric.nn.attention import PerformerAttention
from torch_geometric.nn.resolver import aggregation_resolver

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, layers
from xgnn.spec import Shard

SORTED = EDGES[:, EDGES[1].argsort(stable=True)]
BATCH = torch.tensor([0, 0, 0, 0, 0, 0, 1, 1, 2])


def twins(name, *args, **options):
    theirs = getattr(pyg, name)(*args, **options).eval()
    return checkpoint.transfer(theirs, getattr(gnn, name)(*args, **options)).eval(), theirs


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("median", {}),
        ("QuantileAggregation", {"q": [0.2, 0.9]}),
        ("sort", {"k": 2}),
        ("mlp", {"in_channels": 5, "out_channels": 2, "max_num_elements": 9, "num_layers": 1}),
        ("deep_sets", {"local_nn": torch.nn.Linear(5, 2)}),
        ("set_transformer", {"channels": 5, "num_seed_points": 2}),
        ("graph_multiset_transformer", {"channels": 5, "k": 2}),
        ("variance_preserving", {}),
    ],
)
def test_as_a_convolutions_aggr_with_edges_in_any_order(name, options):
    theirs, conv = (
        aggregation_resolver(name, **options),
        gnn.SAGEConv(5, 3, name, aggr_kwargs=options),
    )
    conv.aggr_module.load_state_dict(theirs.state_dict())
    expected = conv.lin_l(theirs(X[SORTED[0]], SORTED[1], dim_size=9)) + conv.lin_r(X)
    assert_near(conv(X, EDGES), expected)
    by_instance = gnn.SAGEConv(5, 3, conv.aggr_module)
    by_instance.load_state_dict(conv.state_dict())
    assert_near(by_instance(X, torch.cat([EDGES, torch.tensor([[-1], [2]])], 1)), expected)


@pytest.mark.parametrize("name", ["LSTMAggregation", "GRUAggregation"])
@pytest.mark.parametrize("num_layers", [1, 2])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_recurrent_aggregation_stops_at_the_end_of_each_group(name, num_layers, bidirectional):
    """PyG reads zeros up to the size of the largest group, so it is right for one group alone."""
    ours, theirs = twins(name, 5, 3, num_layers=num_layers, bidirectional=bidirectional)
    x = X.clone().requires_grad_()
    alone = torch.cat([theirs(x[group == BATCH]) for group in range(3)])
    for bound in (None, 8):
        out = ours(x, BATCH, dim_size=4, max_num_elements=bound)
        assert_near(out, torch.cat([alone, 0 * alone[:1]]))
        assert_near(
            *(torch.autograd.grad(y.sin().sum(), x, retain_graph=True) for y in (out, alone))
        )


@pytest.mark.parametrize("rule", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_are_numpys_wherever_a_group_starts(rule):
    """PyG's "nearest" rounds a tie by the group's place in the whole batch."""
    levels, index = (
        [0, 0.25, 0.5, 1],
        np.random.default_rng(0).permutation(np.repeat(range(7), range(1, 8))),
    )
    x = torch.randn(len(index), 2)
    found = gnn.QuantileAggregation(levels, rule)(x, index)
    expected = [
        np.quantile(x[index == g].numpy(), levels, 0, method=rule).ravel() for g in range(7)
    ]
    assert_allclose(found, expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("shape", "dim"), [((9,), 0), ((9, 2, 3), 0), ((2, 9, 3), -2), ((2, 9), 1)]
)
@pytest.mark.parametrize("q", [0.3, [0.3, 0.8]])
def test_quantiles_along_any_axis(shape, dim, q):
    (ours, theirs), x = twins("QuantileAggregation", q), torch.randn(shape)
    assert_near(ours(x, BATCH, dim=dim), theirs(x, BATCH, dim=dim))


def test_values_that_are_not_finite_or_large():
    x = torch.tensor([1, np.nan, 2, 3, 4, 5, np.inf, np.inf, -1e30])[:, None]
    for aggr in (gnn.MedianAggregation(), gnn.QuantileAggregation(0.5)):
        assert_allclose(aggr(x, BATCH)[:, 0], np.float32([np.nan, np.inf, -1e30]))
    expected = np.float32([[np.nan, 5], [np.inf, np.inf], [-1e30, 0]])
    assert_allclose(gnn.SortAggregation(2)(x, BATCH, max_num_elements=1), expected)


def test_a_sort_keeps_the_order_of_ties():
    x = torch.tensor([[0.0, 1], [1, 2], [2, 1], [3, 1]])
    assert gnn.SortAggregation(3)(x).tolist() == [[1, 2, 0, 1, 2, 1]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: gnn.MLPAggregation(5, 3, 6, num_layers=2, hidden_channels=4, norm="layer_norm"),
        lambda: gnn.DeepSetsAggregation(None, layers.MLP([5, 4, 3], norm="layer_norm")),
    ],
)
def test_a_norm_after_the_aggregation_sees_each_group_alone(make):
    aggr = make()
    assert_near(aggr(X, BATCH)[1:2], aggr(X[6:8]))


@pytest.mark.parametrize(
    "make",
    [
        lambda norm: gnn.MLPAggregation(5, 3, 6, num_layers=2, hidden_channels=4, norm=norm),
        lambda norm: gnn.DeepSetsAggregation(None, layers.MLP([5, 4, 3], norm=norm)),
    ],
)
def test_a_batch_norm_counts_no_empty_group(make):
    aggr = make("batch_norm")
    padded = copy.deepcopy(aggr)
    # The fourth group has one row of zeros, which gives the network an empty group's input.
    x, index = torch.cat([X, torch.zeros(1, 5)]), torch.cat([BATCH, torch.tensor([3])])
    expected, out = aggr(x, index), padded(x, index, dim_size=7)
    assert_near(out, expected[[0, 1, 2, 3, 3, 3, 3]])
    assert_near(padded.state_dict(), aggr.state_dict())
    assert make(pyg.LayerNorm(4))(X, BATCH, dim_size=5).isfinite().all()


def test_gps_passes_keywords_to_its_conv_and_takes_a_batch_in_any_order():
    theirs = pyg.GPSConv(5, pyg.GINEConv(torch.nn.Linear(5, 5)))
    ours = gnn.GPSConv(5, gnn.GINEConv(torch.nn.Linear(5, 5)))
    ours.load_state_dict(theirs.state_dict())
    attr, order = torch.randn(30, 5), torch.randperm(9)
    expected = theirs(X, EDGES, BATCH, edge_attr=attr)
    assert_near(
        ours(X[order], order.argsort()[EDGES], BATCH[order], edge_attr=attr), expected[order]
    )
    assert_near(ours(X, EDGES, edge_attr=attr), theirs(X, EDGES, edge_attr=attr))
    ours.conv = theirs.conv
    assert_near(ours(X, EDGES, BATCH, edge_attr=attr, max_num_nodes=6), expected)


def test_gps_with_no_conv():
    ours, theirs = twins("GPSConv", 5, None, norm="graph_norm")
    assert_near(ours(X, None, BATCH), theirs(X, None, BATCH))


def test_the_performer_counts_no_padding():
    theirs = PerformerAttention(5, 1, 8, qkv_bias=True)
    ours = checkpoint.transfer(theirs, gnn.PerformerAttention(5, 1, 8, qkv_bias=True))
    alone = torch.cat([theirs(X[graph == BATCH][None])[0] for graph in range(3)])
    dense, mask = xgnn.ops.to_dense_batch(X, BATCH)
    assert_near(ours(dense, mask)[mask], alone)
    assert_near(ours(X, batch=BATCH), alone)
    assert not torch.allclose(theirs(dense, mask)[mask], alone, atol=1e-3)


def assert_redrawn(old, new):
    assert new.shape == (16, 8) and not np.allclose(old, new, atol=0.1)
    for matrix in (old, new):
        for block in np.split(np.asarray(matrix), 2):
            assert_allclose(block @ block.T, np.eye(8), atol=1e-5)


def test_projections_are_redrawn_as_in_pygs_example():
    model = gnn.GPSConv(5, None, attn_type="performer", attn_kwargs={"head_channels": 8})
    old = copy.deepcopy(model)
    for module in model.modules():
        if isinstance(module, gnn.PerformerAttention):
            module.redraw_projection_matrix()
    assert_redrawn(*[x.attn.fast_attn.projection_matrix for x in (old, model)])


def test_projections_are_redrawn_in_jax():
    spec, key, name = layers.PerformerAttention(5, 1, 8), jax.random.key(1), "projection_matrix"
    model = xgnn.flax.module(spec, rngs=nnx.Rngs(0))
    old = model.fast_attn.projection_matrix[...]
    nnx.jit(lambda model: model.redraw_projection_matrix())(model)
    assert_redrawn(old, model.fast_attn.projection_matrix[...])

    model, state = eqx.nn.make_with_state(xgnn.equinox.module)(spec, key=jax.random.key(0))
    old = state.get(index := model.fast_attn.projection_matrix)
    _, state = model.redraw_projection_matrix(state=state, key=key)
    assert_redrawn(old, state.get(index))

    model = xgnn.linen.module(spec)
    old = jax.jit(model.init)(jax.random.key(0), X.numpy())
    options = {"rngs": {"dropout": key}, "mutable": ["batch_stats"]}
    _, new = model.apply(old, method="redraw_projection_matrix", **options)
    assert_redrawn(*[x["batch_stats"]["fast_attn"][name] for x in (old, new)])


def test_no_nodes():
    none = torch.zeros(0, dtype=torch.int64)
    for kind in ("multihead", "performer"):
        conv = gnn.GPSConv(5, gnn.GCNConv(5, 5), attn_type=kind).eval()
        assert conv(X[:0], EDGES[:, :0]).shape == conv(X[:0], EDGES[:, :0], none).shape == (0, 5)
    aggrs = gnn.SetTransformerAggregation(5), gnn.GraphMultisetTransformer(5, 2)
    for aggr in (*aggrs, gnn.MedianAggregation(), gnn.SortAggregation(1), gnn.GRUAggregation(5, 5)):
        assert aggr(X[:0], none).shape == (0, 5)


def test_options_may_be_changed():
    aggr = gnn.QuantileAggregation(0.5)
    aggr.interpolation, aggr.fill_value = "lower", 2.0
    assert_near(aggr(X, BATCH, dim_size=4), pyg.MedianAggregation(2.0)(X, BATCH, dim_size=4))
    aggr = gnn.SortAggregation(2)
    aggr.k = 3
    assert_near(aggr(X, BATCH), pyg.SortAggregation(3)(X, BATCH))
    conv = gnn.GPSConv(5, None, norm=None)
    conv.attn.dropout = 0.5
    assert not torch.allclose(conv(X, EDGES), conv(X, EDGES))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gnn.QuantileAggregation([]), "q is empty"),
        (lambda: gnn.QuantileAggregation([0.5, 1.5]), "q is 1.5"),
        (lambda: gnn.QuantileAggregation(0.5, "cubic"), "interpolation is 'cubic'"),
        (lambda: gnn.LSTMAggregation(5, 3, proj_size=3), "proj_size is 3; expected less than 3"),
        (lambda: gnn.MLPAggregation(5, 3, 5, num_layers=1)(X, BATCH), "is 5, but a group has 6"),
        (lambda: gnn.SetTransformerAggregation(5, heads=2), "heads=2 does not divide"),
        (lambda: gnn.GPSConv(5, None, attn_type="bigbird"), "attn_type is 'bigbird'"),
        (lambda: gnn.GPSConv(5, None)(X, EDGES, BATCH, max_num_nodes=5), "max_num_nodes is 5, but"),
        (lambda: gnn.GPSConv(5, None)(X, EDGES, edge_attr=X), "edge_attr was given, but"),
        (lambda: gnn.GPSConv(5, None)(X, Shard(EDGES, None, None)), "needs the whole graph"),
        (lambda: gnn.GPSConv(5, gnn.GCNConv(5, 1))(X, EDGES), r"output of conv has shape \[9, 1\]"),
        (lambda: gnn.PerformerAttention(5, 1)(X, BATCH >= 0), r"x has shape \[9, 5\]; expected"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_gps_takes_a_new_dropout_and_refuses_a_foreign_attention():
    ours, theirs = (conv.train() for conv in twins("GPSConv", 5, None, norm=None))
    ours.dropout = theirs.dropout = 1.0
    assert_near(ours(X, None), theirs(X, None))
    ours.attn = theirs.attn
    with pytest.raises(TypeError, match="attn was replaced by a MultiheadAttention"):
        ours(X, None)
