"""What people do with torch's and PyG's modules has the same effect on the built-in layers."""

import copy
import inspect
import pickle

import jax
import pytest
import torch
import torch_geometric.nn as pyg
from support import layer_inputs as given, pyg_extensions
from support.layer_table import COARSENING, CONVS, ROWS
from support.matrices import TORCH_FORMATS, random_pattern
from support.pairs import covering
from torch import nn
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import get_num_hops, softmax

import xgnn
import xgnn.torch as gnn
from xgnn import Graph, Layer, checkpoint, layers, ops
from xgnn.spec import convolution

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
pyg_extensions.install()
X, EDGES = map(torch.tensor, CONVS[0].inputs())
STEP = "x, edge_index -> x"
SENDING = [
    r for r in CONVS + COARSENING if r.name.endswith(("Conv", "APPNP")) and "-1" not in repr(r)
]
WITH_MESSAGE = [row for row in SENDING if "RGCN" not in row.name]
# For a subclass, PyG's own reading of a pair in a reversed flow depends on what ran before.
OVERRIDABLE = [row for row in WITH_MESSAGE if not (row.name == "GATConv" and "flow" in row.options)]


def assert_near(ours, theirs):
    assert_close(ours, theirs, rtol=1e-5, atol=1e-5)


def call(model, named):
    if "x_dict" in named:
        return model(named["x_dict"], named["edge_index_dict"])
    taken = inspect.signature(model.forward).parameters
    if "args" in taken and "edge_index" in named:
        return model(named["x"], named["edge_index"])
    first = [named[name] for name in list(taken)[:1]]  # where PyG's lazy layers look for x
    return model(*first, **{n: x for n, x in named.items() if n in list(taken)[1:]})


def twins(row, steps=None):
    """The row's layer and PyG's, with the same weights. `steps` makes a subclass's methods."""
    made = []
    for library, maker in ((gnn, row), (pyg, row.oracle)):
        names = (
            dict(vars(library), Embedding=nn.Embedding) if library is pyg else dict(vars(library))
        )
        if steps is not None:
            base = names[row.name]
            names[row.name] = type("Mine", (base,), steps(base, getattr(pyg, row.name)))
        made.append(maker.build(type("Library", (), names)).eval())
    ours, theirs = made
    if row.name == "GMMConv" and not theirs.root_weight:
        theirs.root = None  # PyG forgets to
    call(theirs, row.tensors())
    vars(theirs).update({name: None for name in vars(theirs) if name.startswith("_cached_")})
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def bent(name):
    """A step with PyG's own arguments, which changes the result of the one that it overrides."""

    def steps(base, theirs):
        def step(self, *first, **arguments):
            return getattr(base, name)(self, *first, **arguments).sin()

        step.__name__, step.__wrapped__ = name, getattr(theirs, name)
        return {name: step}

    return steps


@pytest.mark.parametrize("row", OVERRIDABLE, ids=repr)
@pytest.mark.parametrize("name", ["message", "aggregate", "update"])
@covering(lambda row, name: [row if name == "message" else (row.name, name)])
def test_a_subclass_step_is_called_with_pygs_arguments(row, name):
    ours, theirs = twins(row, bent(name))
    assert_near(call(ours, row.tensors()), call(theirs, row.tensors()))


@pytest.mark.parametrize("row", [r for r in OVERRIDABLE if r.name.startswith("GAT")], ids=repr)
def test_a_subclass_edge_update_is_called(row):
    ours, theirs = twins(row, bent("edge_update"))
    assert_near(call(ours, row.tensors()), call(theirs, row.tensors()))


def test_a_step_may_use_pygs_softmax_where_loops_were_replaced():
    def steps(base, theirs):
        def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
            return softmax(alpha_j * alpha_i, index, ptr, dim_size)

        return {"edge_update": edge_update}

    row = next(row for row in CONVS if row.name == "GATConv")
    ours, theirs = twins(row, steps)
    assert_near(
        ours(X, EDGES, return_attention_weights=True),
        theirs(X, EDGES, return_attention_weights=True),
    )


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_subclass_message_and_aggregate_gets_a_sparse_matrix(name):
    def steps(base, theirs):
        def message_and_aggregate(self, adj_t, x):
            return (adj_t @ xgnn.spec.Pair.of(x).source).sin()

        return {"message_and_aggregate": message_and_aggregate}

    ours, theirs = twins(next(row for row in CONVS if row.name == name), steps)
    for edges in (random_pattern((9, 9), 25).csr(torch.rand(25)), EDGES):
        assert_near(ours(X, edges), theirs(X, edges))


class Doubled(gnn.GraphConv):
    def message(self, x_j):
        return 2 * x_j


class Rewritten(gnn.SAGEConv):
    def forward(self, x, edge_index):
        return self.lin_l(self.propagate(edge_index, x=x, power=3))

    def message(self, x_j, power):
        return x_j**power


def compiled(model):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="eager")


@pytest.mark.parametrize(
    "through",
    [
        lambda m: pickle.loads(pickle.dumps(torch.fx.symbolic_trace(m))),
        pytest.param(compiled, marks=pytest.mark.slow),
    ],
)
def test_a_subclass_keeps_its_steps_in_a_trace(through):
    doubled, rewritten = Doubled(5, 3), Rewritten(5, 3)
    plain = checkpoint.transfer(doubled, gnn.GraphConv(5, 3))
    assert_near(through(doubled)(X, EDGES), plain(X, EDGES, torch.full((30,), 2.0)))
    mean = ops.spmm(Graph.from_edge_index(EDGES, 9), X**3, reduce="mean")
    assert_near(through(rewritten)(X, EDGES), rewritten.lin_l(mean))


@pytest.mark.parametrize(
    ("base", "step"),
    [
        ("RGCNConv", "message"),
        ("HGTConv", "update"),
        ("GCNConv", "edge_update"),
        ("MLP", "init_conv"),
    ],
)
def test_a_step_that_cannot_be_called_is_refused(base, step):
    with pytest.raises(TypeError, match=f"Mine.{step} would never be called by {base}"):
        type("Mine", (getattr(gnn, base),), {step: print})


def test_so_is_a_hook_that_would_never_run():
    conv = gnn.RGCNConv(5, 3, 1)
    with (
        conv.register_message_forward_hook(print),
        pytest.raises(NotImplementedError, match="never run"),
    ):
        conv(X, EDGES, EDGES[0] * 0)
    assert conv(X, EDGES, EDGES[0] * 0).shape == (9, 3)


@pytest.mark.parametrize("row", WITH_MESSAGE, ids=repr)
def test_a_hook_that_only_looks_changes_nothing(row):
    """With padding too."""
    ours, theirs = twins(row)
    ours.register_message_forward_hook(lambda layer, inputs, out: seen.append(layer))
    expected, seen = call(theirs, row.tensors()), []
    assert_near(call(ours, row.tensors(padded=True))[: len(expected)], expected)
    assert set(seen) == {ours}


def takes_a_mask_in_pyg(row):
    """Its RGCNConv sends each relation by itself, and DynamicEdgeConv is given no edges."""
    return row.name not in ("RGCNConv", "DynamicEdgeConv")


@pytest.mark.parametrize("row", [r for r in SENDING if takes_a_mask_in_pyg(r)], ids=repr)
def test_an_edge_mask_and_its_gradient_are_pygs(row):
    mask, named, found = nn.Parameter(torch.randn(30)), row.tensors(), []
    for layer in twins(row):
        set_masks(layer, mask, named["edge_index"])
        out = call(layer, named)
        clear_masks(layer)
        found.append([out, torch.autograd.grad(out.sin().sum(), mask)])
    assert_near(*found)


def test_a_mask_stays_with_its_edges_where_each_node_has_a_loop():
    """PyG takes the mask of so many messages to be in their order, though it moved the loops."""
    loops = torch.arange(9).expand(2, 9)
    others, mask = EDGES[:, EDGES[0] != EDGES[1]], torch.rand(30)
    mask, conv, found = mask[: others.shape[1]], gnn.GCNConv(5, 3), []
    for edges, factors in [
        (others, mask),
        (torch.cat([loops, others], 1), torch.cat([torch.zeros(9), mask])),
    ]:
        set_masks(conv, factors, edges, apply_sigmoid=False)
        found.append(conv(X, edges))
    assert_near(*found)


class Named(layers.MessagePassing):
    """Its parts and options have names that PyG's class uses."""

    node_dim: int

    def parts(self):
        return {"message": layers.Linear(self.node_dim, 3), "update": layers.Linear(3, 2)}

    def message(self, m, sent):
        return m.message(sent.x_j)

    def update(self, m, aggregated, x):
        return m.update(aggregated)


class Formula(Layer):
    @convolution()
    def forward(self, m, x, edges):
        return ops.spmm(edges.graph, x.source)


@pytest.mark.parametrize("through", [lambda m: m, pytest.param(compiled, marks=pytest.mark.slow)])
def test_a_users_spec_takes_a_mask(through):
    conv, mask = gnn.module(Named(5)), torch.rand(30)
    expected = conv.update(ops.spmm(Graph.from_edge_index(EDGES, 9), conv.message(X), mask))
    assert get_num_hops(conv) == 1 and through(conv)(X, EDGES).shape == (9, 2)
    set_masks(conv, mask, EDGES, apply_sigmoid=False)
    assert_near(through(conv)(X, EDGES), expected)


def test_a_formula_that_would_pass_a_mask_by_says_so():
    set_masks(conv := gnn.module(Formula()), torch.rand(30), EDGES)
    with pytest.raises(NotImplementedError, match="mask would have no effect"):
        conv(X, EDGES)


@pytest.mark.parametrize("row", list({row.name: row for row in ROWS}.values()), ids=repr)
def test_pyg_counts_the_hops_of_each_layer_as_its_own(row):
    theirs = row.oracle.build(type("Library", (), dict(vars(pyg), Embedding=nn.Embedding)))
    ours = gnn.module(row.spec)
    assert get_num_hops(ours) == get_num_hops(theirs)
    assert isinstance(ours, gnn.MessagePassing) == isinstance(theirs, pyg.MessagePassing)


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
    ours = checkpoint.transfer(theirs := pyg.SAGEConv(5, 3, "lstm"), gnn.SAGEConv(5, 3, "lstm"))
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


def test_a_gat_subclass_may_ask_for_the_targets():
    def steps(base, theirs):
        def message(self, x_i, x_j, alpha):
            return alpha[..., None] * (x_j - x_i)

        if base is theirs:  # the code that PyG wrote for the base does not gather `x_i`
            return {"message": message, "propagate": pyg.MessagePassing.propagate}
        return {"message": message}

    ours, theirs = twins(next(row for row in CONVS if row.name == "GATConv"), steps)
    assert_near(ours(X, EDGES), theirs(X, EDGES))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_hook_on_message_and_aggregate_runs_for_a_sparse_matrix(name):
    ours, theirs = twins(next(row for row in CONVS if row.name == name))
    for layer in (ours, theirs):
        layer.register_message_and_aggregate_forward_hook(lambda layer, inputs, out: out.sin())
    for edges in (random_pattern((9, 9), 25).csr(torch.rand(25)), EDGES):
        assert_near(ours(X, edges), theirs(X, edges))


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
