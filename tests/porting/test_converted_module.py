"""The module that `from_torch` gives: its arrays, its modes, its inputs and JAX's transforms."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support.porting import (
    EXAMPLE,
    OTHER,
    WIDTH as F,
    Calling,
    Sizes,
    arguments,
    assert_agrees,
    assert_call_converts,
    assert_close,
    by_name,
    fields,
    padded,
)
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData

import xgnn
import xgnn.torch
from xgnn.flax import ConversionError, from_torch

call = nnx.jit(lambda model, *args, **kwargs: model(*args, **kwargs))


class Own(pyg.MessagePassing):
    def __init__(self):
        super().__init__("mean")
        self.net = nn.Sequential(nn.Linear(2 * F + 1, F), nn.SiLU())

    def forward(self, x, pos, edge_index):
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i, x_j, pos_i, pos_j):
        square = (pos_i - pos_j).square().sum(-1, keepdim=True)
        return self.net(torch.cat([x_i, x_j, square], -1))


class Mixed(nn.Module):
    """One of xgnn's layers, one of PyG's and a user's, with ties, and arrays of every kind."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.convs = nn.ModuleList([xgnn.torch.SGConv(F, F), pyg.GATConv(F, F // 2, 2)])
        self.own, self.norm, self.drop = Own(), nn.BatchNorm1d(F), nn.Dropout(dropout)
        self.head, self.tied = nn.Linear(F, F), nn.Linear(F, F)
        self.tied.weight, self.again = self.head.weight, self.head
        self.scale = nn.Parameter(torch.rand(F), requires_grad=False)
        self.register_buffer("shift", torch.rand(F), persistent=False)
        self.plain = torch.rand(F)

    def forward(self, x, pos, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index).tanh()
        x = self.drop(self.norm(self.own(x, pos, edge_index)))
        x = self.again(self.tied(x)) * self.scale + self.shift + self.plain
        return pyg.global_add_pool(x, batch)


@pytest.fixture(scope="module")
def pair():
    torch.manual_seed(0)
    return (model := Mixed()), from_torch(model, **arguments(model, EXAMPLE))


@pytest.fixture
def model(pair):
    return copy.deepcopy(pair[0])


@pytest.fixture
def twin(pair):
    return nnx.clone(pair[1])


def in_numpy(given):
    return {name: x.numpy() for name, x in given.items()}


@pytest.mark.parametrize("training", [True, False])
def test_each_mode_agrees_on_a_padded_batch(model, twin, training):
    twin.train() if training else twin.eval()
    given = arguments(model, OTHER, 1)
    assert_agrees(twin, model.train(training), given, padded(given))


def test_the_arrays_have_the_names_and_the_kinds_of_torchs(model, twin):
    for name, tensor in model.state_dict().items():
        held = twin
        for part in name.split("."):
            held = held[part]
        np.testing.assert_array_equal(held[...], tensor)
    assert twin.tied.weight is twin.head.weight and twin.again is twin.head
    assert twin.convs[-1] is twin.convs[1] and len(list(twin.convs)) == 2
    trained = [x for x in model.parameters() if x.requires_grad]
    assert len(by_name(nnx.state(twin, nnx.Param))) == len(trained)
    assert list(by_name(nnx.state(twin, xgnn.flax.Frozen))) == ["scale"]
    assert len(by_name(nnx.state(twin, nnx.BatchStat))) == 3


def test_the_torch_model_is_not_changed():
    model = pyg.GCN(F, F, 2, norm="batch_norm", dropout=0.5, cached=True)
    model.norms[0].eval()
    model(**arguments(model, OTHER, names=["x", "edge_index"]))
    given, before = arguments(model, EXAMPLE), pickle.dumps(model.state_dict())
    attributes = [dict(vars(module)) for module in model.modules()]
    versions, state = [x._version for x in model.parameters()], torch.get_rng_state()
    twin = from_torch(model, **given)
    for module, old in zip(model.modules(), attributes, strict=True):
        assert vars(module).keys() == old.keys()
        assert all(x is old[name] for name, x in vars(module).items())
    twin.convs[0].bias[...] += 1
    torch.testing.assert_close(model.state_dict(), pickle.loads(before), rtol=0, atol=0)
    assert versions == [x._version for x in model.parameters()]
    assert torch.get_rng_state().equal(state) and all(x.grad is None for x in model.parameters())
    assert "int" not in vars(pyg.conv.gcn_conv) and "isinstance" not in vars(pyg.conv.gcn_conv)


def test_a_closure_trains_the_weights_that_it_holds():
    lin = nn.Linear(F, 2)
    weight = lin.weight
    twin = from_torch(Calling(lambda _, x: x @ weight.t(), lin), x=torch.randn(5, F))
    gradient = nnx.grad(lambda twin: twin(x=np.ones((3, F), "f")).sum())(twin)
    assert_close(by_name(gradient)["parts.0.weight"], np.full((2, F), 3.0))


def test_dropout_draws_anew_in_training_alone():
    model = Calling(
        lambda drop, x: drop(x) + nn.functional.dropout(x, 0.25, drop.training), nn.Dropout()
    )
    twin, ones = from_torch(model, x=torch.ones(5, 3), rngs=nnx.Rngs(1)), np.ones((2000, 3), "f")
    first, second = call(twin, x=ones), call(twin, x=ones)
    values, counts = np.unique(first, return_counts=True)
    assert_close(values, np.array([0, 4 / 3, 2, 10 / 3]))
    np.testing.assert_allclose(counts / first.size, [1 / 8, 3 / 8, 1 / 8, 3 / 8], atol=0.03)
    assert (first != second).any()
    twin.eval()
    assert_close(twin(x=ones), 2 * ones)


def test_other_random_numbers_have_torchs_distributions():
    def draws(x):
        bounded = torch.empty_like(x).uniform_(2, 4), torch.randint(3, 6, x.shape)
        coins = torch.bernoulli(x * 0.2), torch.empty_like(x).bernoulli_(0.7)
        return *bounded, *coins, torch.randn_like(x), torch.normal(x, 2.0), torch.randperm(len(x))

    *found, order = call(from_torch(Calling(draws), x=torch.ones(5)), x=np.ones(5000, "f"))
    for x, like in zip(found, draws(torch.ones(5000)), strict=False):
        np.testing.assert_allclose(
            [x.mean(), x.std()], [like.float().mean(), like.float().std()], atol=0.12
        )
    assert sorted(order.tolist()) == list(range(5000)) != order.tolist()


def test_attention_dropout_is_that_of_the_built_in_layer():
    given = arguments(conv := pyg.GATConv(F, F, dropout=0.5), EXAMPLE, names=["x", "edge_index"])
    twin = from_torch(nn.ModuleList([conv])[0], **given)
    outputs = np.stack([call(twin, **in_numpy(given)) for _ in range(300)])
    assert outputs.std(0).mean() > 0.1
    assert np.abs(outputs.mean(0) - conv.eval()(**given).detach().numpy()).mean() < 0.05


def test_a_norm_that_is_held_in_evaluation_stays_so():
    model = nn.Sequential(nn.BatchNorm1d(3), nn.BatchNorm1d(3, momentum=None))
    model[0].eval()
    twin, x = from_torch(model, torch.randn(5, 3)), torch.randn(9, 3) * 3
    for _ in range(2):
        assert_agrees(twin, model, {"input": x})
        twin(x.numpy()), model(x)
    twin.train(), twin[1].eval()
    with pytest.raises(
        ConversionError, match="only some modules are in evaluation mode, such as 1"
    ):
        twin(x.numpy())


def test_the_number_of_graphs_has_a_capacity_under_jit_alone(model, twin):
    model.eval(), twin.eval()
    fewer, more = (arguments(model, Sizes(graphs, 40), 2) for graphs in ((6, 9), (5, 4, 3, 4, 3)))
    assert twin.capacities == {"global_add_pool": 3}
    assert_close(twin(**in_numpy(more)), model(**more))
    assert_close(call(twin, **in_numpy(fewer)), torch.cat([model(**fewer), torch.zeros(1, F)]))
    message = (
        r"glob.py:\d+ in global_add_pool|_scatter.py:\d+.* is 5.*set_capacities\(global_add_pool="
    )
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        call(nnx.clone(twin), **in_numpy(more)).block_until_ready()
    with xgnn.portable():  # where nothing can raise
        assert np.isnan(call(twin, **in_numpy(more))).all()
    twin.set_capacities(global_add_pool=5)
    assert_close(call(twin, **in_numpy(more)), model(**more))
    with pytest.raises(ValueError, match="no size graphs; it has global_add_pool"):
        twin.set_capacities(graphs=5)


def test_a_number_of_nodes_that_is_read_from_the_edges_needs_no_capacity():
    def unsized(x, edge_index):
        weights = pyg.conv.gcn_conv.gcn_norm(edge_index, add_self_loops=False)[1]
        weights = weights * pyg.aggr.basic.softmax(x[edge_index[0], 0], edge_index[1])
        return x.index_add(0, edge_index[1], x[edge_index[0]] * weights[:, None])

    twin = assert_call_converts(unsized)
    large = arguments(None, Sizes((90, 80), 500), names=["x", "edge_index"])
    assert_close(call(twin, **in_numpy(large)), unsized(**large))


def test_every_transform_takes_it(model, twin):
    model.eval().double(), twin.eval()
    members = [arguments(model, OTHER, seed) for seed in range(2)]
    stacked = jax.tree.map(lambda *x: np.stack(x), *map(padded, members))
    expected = [
        model(**{n: x.double() if x.is_floating_point() else x for n, x in m.items()})
        for m in members
    ]
    expected = torch.stack(expected)
    assert_close(jax.jit(jax.vmap(lambda given: twin(**given)))(stacked), expected)
    assert_close(jax.lax.scan(lambda _, given: (None, twin(**given)), None, stacked)[1], expected)
    assert "callback" not in str(jax.make_jaxpr(lambda given: twin(**given))(padded(members[0])))

    definition, weights, rest = nnx.split(twin, nnx.Param, ...)

    def loss(weights, given):
        one = jax.tree.map(lambda x: x[0], given)
        return jax.lax.psum(jnp.sin(nnx.merge(definition, weights, rest)(**one)).sum(), "graphs")

    mesh = jax.sharding.Mesh(jax.devices()[:2], ("graphs",))
    spread = jax.shard_map(loss, mesh=mesh, in_specs=(jax.P(), jax.P("graphs")), out_specs=jax.P())
    found = by_name(jax.jit(jax.grad(spread))(weights, stacked))["own.net.0.weight"]
    assert_close(found, torch.autograd.grad(expected.sin().sum(), model.own.net[0].weight)[0])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["always", "never"])
def test_derivatives_of_higher_order(mode):
    model = Own().double()
    given = {
        n: x.double() if x.is_floating_point() else x for n, x in arguments(model, EXAMPLE).items()
    }
    twin, inputs = from_torch(model, **given), padded(given)

    def along(energy):
        return lambda scale: energy(scale).sum()

    scale = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    expected = model(**given | {"pos": given["pos"] * scale}).sum()
    for _ in range(3):
        (expected,) = torch.autograd.grad(expected, scale, create_graph=True)
    energy = along(lambda scale: twin(**inputs | {"pos": inputs["pos"] * scale}))
    with xgnn.fusion(mode):
        assert_close(jax.jit(jax.jacfwd(jax.grad(jax.grad(energy))))(0.7), expected)


def by_hand(net, x, edge_index):
    source, target = edge_index
    return torch.zeros_like(x).index_add_(0, target, net(x[source] * x[target]).relu())


class Attending(xgnn.torch.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j, index, size_i):
        return xgnn.ops.softmax((x_i * x_j).sum(-1, keepdim=True), index, None, size_i) * x_j


FUSED = {
    "a user's": Own,
    "by hand": lambda: Calling(by_hand, nn.Linear(F, F)),
    "on xgnn's base": Attending,
    "edge features": lambda: pyg.GINEConv(nn.Linear(F, F), edge_dim=4),
    "built in": lambda: xgnn.torch.ResGatedGraphConv(F, F),
    "accelerated": lambda: xgnn.torch.accelerate(Own()),
    "softmax": lambda: pyg.GENConv(F, F, norm=None),
    "masked edges": pyg.AGNNConv,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FUSED)
def test_messages_are_fused_on_one_sort(name):
    model = FUSED[name]()
    names = getattr(
        model, "names", ["x", "edge_index"] if name in ("softmax", "built in") else None
    )
    twin, given = (
        from_torch(model, **arguments(model, EXAMPLE, 0, names)),
        arguments(model, OTHER, 1, names),
    )
    with xgnn.fusion("always"):
        assert_agrees(twin, model, given, inputs := padded(given))
        step = jax.jit(jax.grad(lambda x, inputs: twin(**inputs | {"x": x}).sum()))
        text = step.lower(inputs["x"], inputs).as_text()
    rows = OTHER.edges + 5 + sum(OTHER.graphs) * (name == "masked edges")
    assert f"tensor<{rows}x{F}x" not in text and f"tensor<{rows}xi32>" in text
    assert text.count("@xgnn_group_both") == 1 and "stablehlo.scatter" not in text


def test_a_gather_and_a_sum_by_one_index_run_at_any_size():
    with xgnn.fusion("always"):
        assert_call_converts(lambda norm, x, batch: norm(x, batch), pyg.GraphNorm(F))


class OnData(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = pyg.GINConv(nn.Linear(F, F)), nn.BatchNorm1d(F)
        self.last = nn.BatchNorm1d(F)

    def forward(self, data):
        x = self.norm(self.conv(data.x, data.edge_index))
        x = x if data.edge_weight is None else x * data.edge_weight.sum()
        return self.last(pyg.global_mean_pool(x, data.batch, data.num_graphs))


def graphs(*counts):
    torch.manual_seed(len(counts))
    made = [(torch.randn(n, F), torch.randint(n, (2, 2 * n))) for n in counts]
    return [Data(x, edge_index, y=torch.tensor([1]), name=str(len(x))) for x, edge_index in made]


def test_a_data_in_torch_is_a_padded_batch_of_the_loaders_in_jax():
    twin = from_torch(model := OnData(), Batch.from_data_list(graphs(4, 5)))
    others = graphs(6, 3, 7, 4)
    expected = model(Batch.from_data_list(others))
    assert_close(nnx.clone(twin)(Batch.from_data_list(others)), expected)
    for as_graph in (False, True):
        (batch,) = xgnn.data.DataLoader(
            others, 6, framework="jax", kinds={"name": None}, as_graph=as_graph
        )
        assert_close(call(nnx.clone(twin), batch), torch.cat([expected, torch.zeros(2, F)]))
    batch.edge_weight = np.ones(3, "f")
    with pytest.raises(ConversionError, match=r"data\['edge_weight'\], which the example lacked"):
        twin(batch)


def test_a_sampled_batch_has_its_padded_nodes_left_out():
    class Sampled(nn.BatchNorm1d):
        def forward(self, data):
            return super().forward(data.x)[: data.batch_size]

    whole = xgnn.data.Data(**in_numpy(arguments(None, OTHER, names=["x", "edge_index"])))
    example, plain, filled = (
        next(iter(xgnn.data.NeighborLoader(whole, [2], batch_size=size, seed=0, **options)))
        for size, options in ((2, {}), (4, {"framework": "torch"}), (4, {"framework": "jax"}))
    )
    assert len(filled.x) > len(plain.x)
    assert_close(call(from_torch(model := Sampled(F), example), filled), model(plain))


def test_types_of_nodes_as_dicts_and_as_a_data():
    def typed(sizes):
        given, data = fields(sizes), HeteroData()
        data["a"].x, data["b"].x = given["x"], given["x_0"].repeat(2, 1)
        data["a", "b"].edge_index = data["b", "a"].edge_index = given["edge_index"]
        return data

    example, other = typed(EXAMPLE), typed(OTHER)
    model = pyg.to_hetero(pyg.GraphSAGE(F, F, 2), example.metadata())
    expected = model(other.x_dict, other.edge_index_dict)
    twin = from_torch(model, example.x_dict, example.edge_index_dict)
    whole = from_torch(
        Calling(lambda m, data: m(data.x_dict, data.edge_index_dict), model), data=example
    )
    data = xgnn.data.from_pyg(other)
    for found in (call(twin, data.x, data.edge_index), call(whole, data=data)):
        assert found.keys() == expected.keys()
        for kind, x in found.items():
            assert_close(x, expected[kind])


def test_a_graph_and_a_data_may_go_in_and_come_out():
    def doubled(graph, x):
        return Data(x=xgnn.ops.spmm(graph, x), note="text", count=len(x))

    def given(sizes):
        own = fields(sizes)
        return {
            "graph": xgnn.Graph.from_edge_index(own["edge_index"], len(own["x"])),
            "x": own["x"],
        }

    twin, other = from_torch(Calling(doubled), **given(EXAMPLE)), given(OTHER)
    found = twin(**other)
    assert_close(found.x, doubled(**other).x)
    assert (found.note, found.count) == ("text", len(other["x"]))


def test_integers_are_free_and_other_options_are_checked():
    model = Calling(lambda x, rows, scale: x[:rows] * scale + rows)
    twin, x = from_torch(model, x=torch.randn(5), rows=3, scale=0.5), np.arange(9, dtype="f")
    assert_close(twin(x=x, rows=7, scale=0.5), x[:7] * 0.5 + 7)
    traced = jax.jit(lambda rows: twin(x=x, rows=rows, scale=0.5))
    assert_close(traced(2), np.array([2, 2.5, 0], "f"))
    with pytest.raises(
        ConversionError, match=r"'scale'\] is 2.0, but the model was converted for 0.5"
    ):
        twin(x=x, rows=7, scale=2.0)


@pytest.mark.parametrize(
    "sizes", [Sizes((2,), 0), Sizes((3, 1, 1), 1), Sizes((5, 4, 4), 13)], ids=str
)
def test_an_example_fixes_nothing_by_chance(sizes):
    """With no edge or one, with one graph, and with as many edges as nodes."""
    model = Calling(
        lambda conv, x, edge_index, batch: pyg.global_max_pool(conv(x, edge_index), batch),
        pyg.SGConv(F, 2),
    )
    example, other = (arguments(model, own, names=model.names) for own in (sizes, OTHER))
    for first, second in ((example, other), (other, example)):
        twin = from_torch(model, **first)
        twin.set_capacities(global_max_pool=3)
        assert_agrees(twin, model, second, padded(second, edges=min(sizes.edges, 1)))


BAD_CALLS = [
    ({"x": np.ones((17, 3), "f")}, r"x has length 3 along axis 1; expected 8, as in the example"),
    ({"pos": np.ones((9, 3), "f")}, "pos has length 9 along axis 0; expected 17, like x"),
    ({"x": np.ones(17, "f")}, r"x has shape \[17\].*expected 2 axes of floats"),
    ({"batch": np.zeros(17, "f")}, "expected 1 axes of integers"),
    ({"batch": None}, "the call lacks batch"),
    ({"batch": np.array([0, -1, *[0] * 15])}, "batch marks padding at 1, before a real row"),
    ({"edge_index": np.array([[0], [17]])}, r"17 at position 0 is outside \[0, 17\)"),
    ({"x": "text"}, "x has type str; expected a dense array"),
    ({"more": 1}, "unexpected keyword argument 'more'"),
]


@pytest.mark.parametrize("change, message", BAD_CALLS)
def test_a_bad_call_is_named(model, twin, change, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        twin(**in_numpy(arguments(model, OTHER)) | change)
    assert int(twin.norm.num_batches_tracked[...]) == 0


def test_half_precision():
    model = pyg.GIN(F, F, 2, norm="layer_norm").bfloat16()
    given = arguments(model, EXAMPLE, names=["x", "edge_index"])
    given["x"] = given["x"].bfloat16()
    found = call(from_torch(model, **given), *xgnn.spec.jax_host.in_jax([*given.values()]))
    assert found.dtype == jnp.bfloat16
    np.testing.assert_allclose(found.astype("f"), model(**given).float().detach(), atol=0.05)
