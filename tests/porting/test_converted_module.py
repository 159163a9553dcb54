"""The module that `from_torch` gives: its arrays, its modes, its errors and JAX's transforms."""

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
    call,
    in_numpy,
    padded,
)
from support.porting_layers import Own
from torch import nn

import xgnn
import xgnn.torch
from xgnn.flax import ConversionError, from_torch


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
