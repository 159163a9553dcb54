"""What people do with torch's and PyG's modules has the same effect on the built-in layers."""

import copy
import pickle

import jax
import pytest
import torch
import torch_geometric.nn as pyg
from support import layer_inputs as given
from support.layer_table import CONVS, ROWS
from support.matrices import TORCH_FORMATS, random_pattern
from support.twins import (
    EDGES,
    SENDING,
    STEP,
    X,
    assert_near,
    call,
    twins,
)
from torch import nn
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close

import xgnn
import xgnn.torch as gnn
from xgnn import Graph, checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", ["GCNConv", "Linear", "LayerNorm"])
def test_a_subclass_reset_parameters_gives_the_first_weights(name):
    def reset_parameters(self):
        for weight in self.parameters():
            nn.init.constant_(weight, 3)

    layer = type("Mine", (getattr(gnn, name),), {"reset_parameters": reset_parameters})(5, 3)
    assert all((weight == 3).all() for weight in layer.parameters())


def test_a_subclass_init_conv_gets_the_keywords_and_the_edge_inputs():
    def mine(library):
        def init_conv(self, in_channels, out_channels, **kwargs):
            return library.GraphConv(in_channels, out_channels, **kwargs)

        members = {"init_conv": init_conv, "supports_edge_weight": True}
        return type("Mine", (library.GIN,), members)(5, 4, 2, 3, aggr="max", bias=False)

    ours, weight, batch = mine(gnn), torch.rand(30), torch.zeros(9, dtype=torch.long)
    ours.load_state_dict((theirs := mine(pyg)).state_dict())
    assert_near(ours(X, EDGES, weight, batch=batch), theirs(X, EDGES, weight))

    class Same(gnn.GAT):
        def init_conv(self, *widths, **kwargs):
            return super().init_conv(*widths, **kwargs)

    assert repr(Same(5, 4, 2, 3, heads=2).convs) == repr(gnn.GAT(5, 4, 2, 3, heads=2).convs)


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "EdgeConv", "GENConv"])
def test_an_assigned_aggregation_takes_effect(name):
    row = next(row for row in CONVS if row.name == name)
    for make in (gnn.MinAggregation, pyg.aggr.MedianAggregation):
        ours, theirs = twins(row)
        ours.aggr_module = make()
        theirs.aggr_module = getattr(pyg.aggr, make.__name__)()
        assert_near(ours(X, EDGES), theirs(X, EDGES))


def test_a_checkpoint_does_not_describe_an_edited_layer_by_its_old_options(tmp_path):
    conv = gnn.SAGEConv(5, 3)
    conv.aggr_module = gnn.MaxAggregation()
    checkpoint.save(conv, tmp_path / "conv")
    with pytest.raises(ValueError, match="does not describe its model"):
        checkpoint.rebuild(tmp_path / "conv", "torch")


def test_options_that_are_set_later():
    model = gnn.GAT(5, 4, 2, dropout=0.5)
    model.dropout.p = 0.0
    for conv in model.convs:
        conv.dropout = 0.0
    assert_close(model(X, EDGES), model.eval()(X, EDGES))
    assert (model.out_channels, gnn.GCNConv(5, 3).add_self_loops) == (4, True)
    with pytest.raises(AttributeError, match="heads is an option of GAT that its convs was made"):
        model.heads = 2
    with pytest.raises(AttributeError, match="RGCNConv has no aggr_module"):
        gnn.RGCNConv(5, 3, 2).aggr_module = gnn.MaxAggregation()


def test_sync_batch_norm_replaces_each_and_still_leaves_out_padding():
    model = gnn.GIN(5, 4, 2, norm="batch_norm")
    converted = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(model))
    assert sum(isinstance(module, nn.SyncBatchNorm) for module in converted.modules()) == 3
    padded = CONVS[0].tensors(padded=True)
    batch = torch.tensor(given.batch(given.Sizes(30, True)))
    assert_near(converted(**padded, batch=batch)[:9], model(X, EDGES))
    assert_near(converted.state_dict(), model.state_dict())


def test_update_bn_gives_pygs_statistics():
    ours, theirs = gnn.MLP([5, 4, 3]), pyg.MLP([5, 4, 3])
    theirs(X), ours.load_state_dict(theirs.state_dict())
    for model in (ours, theirs):
        torch.optim.swa_utils.update_bn([X, 3 * X + 1], model)
    assert_near(ours.state_dict(), theirs.state_dict())
    assert ours.norms[0].module.momentum == 0.1


def test_batch_norm_takes_a_length():
    ours, theirs, x = gnn.BatchNorm(5), pyg.BatchNorm(5), torch.randn(4, 5, 3)
    assert_near(ours(torch.cat([x, x + 9]), torch.tensor([0] * 4 + [-1] * 4))[:4], theirs(x))
    assert_near(ours.state_dict(), theirs.state_dict())


def test_dropout_is_found_for_monte_carlo_sampling():
    for model in (gnn.GCN(5, 32, 2, dropout=0.5), gnn.APPNP(2, 0.1, 0.5)):
        expected = model.eval()(X, EDGES)
        for module in model.modules():
            module.train(isinstance(module, nn.Dropout))
        assert not torch.allclose(model(X, EDGES), expected)


def test_device_and_dtype():
    for layer in (
        gnn.BatchNorm(5, device="meta"),
        gnn.GCNConv(5, 3, device="meta"),
        gnn.MLP([5, 4, 3], norm="layer", norm_kwargs={"device": "meta"}).norms,
    ):
        assert {x.device.type for x in layer.state_dict().values()} == {"meta"}
    assert gnn.GAT(5, 4, 2, dtype=torch.float64)(X.double(), EDGES).dtype == torch.float64


class Native(nn.Module):
    def forward(self, x, edge_index):
        source, target = edge_index
        return x.index_add(0, target, x[source])


@pytest.mark.parametrize(
    "make", [lambda: pyg.GCNConv(5, 5), lambda: pyg.GINConv(nn.Tanh()), Native]
)
@pytest.mark.parametrize("edges", [EDGES, Graph.from_edge_index(EDGES, 9)], ids=["index", "Graph"])
def test_another_librarys_layer_gets_inputs_that_it_understands(make, edges):
    conv, model, loop = make(), gnn.GIN(5, 5, 2), ("a", "to", "a")
    model.convs[0], expected = conv, conv(X, EDGES)
    assert_near(
        model(X, edges, batch=torch.zeros(9, dtype=torch.long)),
        model.convs[1](expected.relu(), EDGES),
    )
    assert_near(gnn.Sequential("x, edge_index", [(conv, STEP)])(X, edges), expected)
    assert_near(gnn.HeteroConv({loop: conv})({"a": X}, {loop: edges})["a"], expected)


def test_containers_take_an_index():
    model = gnn.Sequential("x, edge_index", [(conv := gnn.GCNConv(5, 3), STEP), torch.relu])
    assert (len(model), model[0], model[-1], list(model)) == (
        2,
        conv,
        torch.relu,
        [conv, torch.relu],
    )
    model[1] = nn.Tanh()
    assert_near(model(X, EDGES), conv(X, EDGES).tanh())
    hetero = pickle.loads(pickle.dumps(gnn.HeteroConv({("a", "to", "a"): conv})))
    assert ("a", "to", "a") in hetero.convs and hetero.convs["a", "to", "a"].out_channels == 3


def takes_a_batch_of_signals(row):
    names = (
        "GCN",
        "SAGE",
        "GraphConv",
        "GIN",
        "Cheb",
        "SG",
        "TAG",
        "APPNP",
        "ARMA",
        "LG",
        "ResGated",
        "CG",
        "Edge",
        "GEN",
        "Simple",
        "SSG",
        "LE",
        "ClusterGCN",
        "MixHop",
        "MF",
        "Signed",
        "AntiSymmetric",
        "DirGNN",
        "WLConvContinuous",
    )
    has_norm = "batch_norm" in repr(row) or (
        row.name == "GENConv" and row.spec.norm not in (None, "layer")
    )
    is_kept = "cached=True" in repr(row)  # PyG's would give its first result again
    return row.name.startswith(names) and not (has_norm or is_kept or "batch" in row.given)


@pytest.mark.parametrize("row", [r for r in SENDING if takes_a_batch_of_signals(r)], ids=repr)
def test_each_signal_of_a_batch_gets_its_own_output(row):
    (ours, theirs), named = twins(row), row.tensors()

    def on(change):
        return {n: jax.tree.map(change, x) if n in ("x", "x_0") else x for n, x in named.items()}

    expected = torch.stack([call(theirs, on(lambda x, k=k: x * k)) for k in (1, -2)])
    assert_near(call(ours, on(lambda x: torch.stack([x, -2 * x]))), expected)


def test_node_dim_and_batches_in_a_model():
    ours, x = gnn.GCNConv(5, 3, node_dim=0), torch.randn(9, 2, 5)
    theirs = checkpoint.transfer(ours, pyg.GCNConv(5, 3))
    assert_near(ours(x, EDGES), theirs(x.transpose(0, 1), EDGES).transpose(0, 1))
    ours = checkpoint.transfer(
        theirs := pyg.GraphSAGE(5, 4, 2, flow="target_to_source"),
        gnn.GraphSAGE(5, 4, 2, flow="target_to_source"),
    )
    assert_near(ours(x.transpose(0, 1), EDGES), theirs(x.transpose(0, 1), EDGES))
    with pytest.raises(ValueError, match=r"expected \[nodes, features\]"):
        gnn.GATConv(5, 3)(x, EDGES)
    with pytest.raises(ValueError, match="node_dim is -1, which is the axis of the features"):
        gnn.LGConv(node_dim=-1)(X, EDGES)


def test_lstm_needs_no_sorted_edges_and_drops_none():
    ours = gnn.SAGEConv(5, 3, "lstm", aggr_kwargs={"fill_with_zeros": True})
    ours = checkpoint.transfer(theirs := pyg.SAGEConv(5, 3, "lstm"), ours)
    assert_near(ours(X, EDGES), theirs(X, EDGES[:, EDGES[1].argsort(stable=True)]))
    with pytest.raises(ValueError, match=r"max_num_elements is 2, but a group has \d rows"):
        gnn.SAGEConv(5, 3, "lstm", aggr_kwargs={"max_num_elements": 2})(X, EDGES)
    with pytest.raises(ValueError, match="max_num_elements is required in a trace"):
        torch.export.export(ours, (X, EDGES))


@pytest.mark.parametrize(
    ("name", "options"), [("GCN", {}), ("GAT", {"edge_dim": 1}), ("GraphSAGE", {})]
)
def test_trimming_by_hop_is_pygs(name, options):
    whole = xgnn.data.Data(x=torch.randn(200, 5), edge_index=torch.randint(200, (2, 900)))
    batch = next(iter(xgnn.data.NeighborLoader(whole, [3, 3, 2], batch_size=4, framework="torch")))
    hops = {
        f"num_sampled_{n}_per_hop": getattr(batch, f"num_sampled_{n}") for n in ("nodes", "edges")
    }
    values = {"GCN": "edge_weight", "GAT": "edge_attr"}.get(name)
    named = hops | ({values: torch.rand(batch.num_edges)} if values else {})
    ours = checkpoint.transfer(
        theirs := getattr(pyg, name)(5, 4, 3, **options), getattr(gnn, name)(5, 4, 3, **options)
    )
    out = ours(batch.x, batch.edge_index, **named)
    assert len(out) == sum(batch.num_sampled_nodes[:2]) < batch.num_nodes
    assert_near(out, theirs(batch.x, batch.edge_index, **named))
    with pytest.raises(ValueError, match="num_sampled_edges_per_hop is missing"):
        ours(batch.x, batch.edge_index, num_sampled_nodes_per_hop=[4])
    with pytest.raises(ValueError, match="nodes_per_hop adds up to 999, but there are only"):
        ours(batch.x, batch.edge_index, **hops | {"num_sampled_nodes_per_hop": [999]})


def with_features(pattern, values, form):
    matrix = torch.sparse_coo_tensor(torch.tensor([*pattern[:2]]), values, (9, 9, values.shape[1]))
    return (
        matrix
        if form == "coo"
        else matrix.to_dense().to_sparse(layout=torch.sparse_csr, dense_dim=1)
    )


@pytest.mark.parametrize("form", ["coo", "csr"])
@pytest.mark.parametrize(
    "make",
    [lambda: gnn.GINEConv(gnn.Linear(5, 3), edge_dim=2), lambda: gnn.GATConv(5, 3, edge_dim=2)],
)
def test_a_sparse_matrix_may_hold_edge_features(make, form):
    pattern, values, conv = (
        random_pattern((9, 9), 25),
        torch.randn(25, 2, requires_grad=True),
        make(),
    )
    edge_index = torch.tensor([pattern.cols, pattern.rows])
    outputs = conv(X, with_features(pattern, values, form)), conv(X, edge_index, values)
    assert_near(*outputs)
    if form == "coo":
        assert_near(*[torch.autograd.grad(out.sin().sum(), values) for out in outputs])
    with pytest.raises(ValueError, match="expected one for each edge"):
        gnn.GCNConv(5, 3)(X, with_features(pattern, values, form))


@pytest.mark.parametrize("form", TORCH_FORMATS)
@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
def test_attention_weights_come_in_the_adjacencys_form(name, form):
    pattern, conv = random_pattern((9, 9), 25), getattr(gnn, name)(5, 3, heads=2)
    edge_index, given = (
        torch.tensor([pattern.cols, pattern.rows]),
        getattr(pattern, form)(torch.ones(25)),
    )
    out, (listed, weights) = conv(X, edge_index, return_attention_weights=True)
    found, (matrix, values) = conv(X, given, return_attention_weights=True)
    expected = torch.zeros(9, 9, 2).index_put((listed[1], listed[0]), weights)
    assert matrix.layout == given.layout
    assert_near([found, matrix.to_dense(), values], [out, expected, expected[expected[..., 0] > 0]])
    if form == "csr" and name != "TransformerConv":  # PyG's gives no matrix
        theirs = checkpoint.transfer(conv, getattr(pyg, name)(5, 3, heads=2))
        assert_near((matrix, values), theirs(X, given, return_attention_weights=True)[1])


def has_a_twin_under_autocast(row):
    """torch's LSTM and sparse product lack bfloat16 on some CPUs, as does the oracle's knn."""
    return "lstm" not in repr(row).lower() and row.name not in (
        "Set2Set",
        "GraphUNet",
        "DynamicEdgeConv",
    )


@pytest.mark.parametrize("row", [r for r in ROWS if has_a_twin_under_autocast(r)], ids=repr)
def test_autocast_gives_pygs_dtypes(row):
    pair = twins(row)
    for dtype in (torch.float32, torch.bfloat16):
        named = row.tensors()
        for name in {"x", "x_0", "x_dict", "xs"} & set(named):
            named[name] = jax.tree.map(
                lambda x, to=dtype: x.to(to) if x.is_floating_point() else x, named[name]
            )
        with torch.autocast("cpu", torch.bfloat16):
            ours, theirs = ([y.dtype for y in jax.tree.leaves(call(m, named))] for m in pair)
        assert ours == theirs


def test_a_subclass_keeps_its_own_modules_to_itself():
    class Mine(gnn.SAGEConv):
        def __init__(self):
            super().__init__(5, 5)
            self.lin = nn.Linear(5, 5)
            nn.init.zeros_(self.lin.weight)
            self.reset_parameters()

    conv, plain = Mine(), gnn.SAGEConv(5, 5)
    plain.load_state_dict(conv.state_dict(), strict=False)
    assert not conv.lin.weight.any()
    assert_near(conv(X, EDGES), plain(X, EDGES))
    Mine.message = lambda self, x_j: 0 * x_j
    assert_near(conv(X, EDGES), plain(X, EDGES[:, :0]))


def test_a_matrix_of_features_is_never_ignored():
    pattern, values = random_pattern((9, 9), 25), torch.randn(25, 5)
    conv, matrix = gnn.GENConv(5, 5, norm=None), with_features(pattern, values, "coo")
    assert_near(conv(X, matrix), conv(X, torch.tensor([pattern.cols, pattern.rows]), values))
    with pytest.raises(ValueError, match="has no edge_dim"):
        gnn.GATConv(5, 3)(X, matrix)


def test_a_hetero_conv_follows_its_dict():
    first, second = ("a", "to", "a"), ("a", "x.y", "a")
    model, edges = gnn.HeteroConv({first: gnn.SAGEConv(5, 3)}), {first: EDGES, second: EDGES}
    model.convs[second] = conv = gnn.GraphConv(5, 3)
    del model.convs[first]
    assert list(model.convs) == [second]
    assert_near(model({"a": X}, edges), {"a": conv(X, EDGES)})


def test_a_bias_can_be_parametrized_pruned_and_removed():
    conv = gnn.GCNConv(5, 3)
    before = conv(X, EDGES)
    parametrize.register_parametrization(conv, "bias", nn.Sigmoid())
    assert_near(conv(X, EDGES), before + 0.5)
    parametrize.remove_parametrizations(conv, "bias")
    prune.remove(prune.l1_unstructured(conv, "bias", 1.0), "bias")
    assert_near(conv(X, EDGES), before)
    conv.bias = None
    conv.reset_parameters()


def test_more_assignments_that_take_effect():
    conv = gnn.GATConv(5, 8)
    conv.dropout = 0.5
    assert not torch.allclose(conv(X, EDGES), conv.eval()(X, EDGES))

    ours, theirs = gnn.MLP([5, 4, 3]), pyg.MLP([5, 4, 3], act=torch.relu)
    ours.load_state_dict(theirs.state_dict())
    for model in (ours, theirs):
        model.norms[0].module.track_running_stats, model.act = False, torch.tanh
    assert_near([ours(X), ours.eval()(X)], [theirs(X), theirs.eval()(X)])
    ours.act = theirs.act = None
    assert_near(ours(X), theirs(X))

    (conv := gnn.SAGEConv(5, 3)).aggr_module = gnn.MinAggregation()
    for layer, name, value in [(conv, "aggr", "max"), (gnn.GCN2Conv(5, 0.1), "beta", 0.5)]:
        with pytest.raises(AttributeError, match=name):
            setattr(layer, name, value)
