"""Each row of the layer table, in each host, against PyG."""

import copy
import inspect
import pickle

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn
from flax import linen, nnx
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import to_numpy
from support.hosts import HOSTS, TorchHost, randomised
from support.layer_table import ROWS

import xgnn
from xgnn import Graph, Layer, checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of
from xgnn.spec import Constant, Normal, Parameter, Tied

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
every_row = pytest.mark.parametrize("row", ROWS, ids=repr)


def tensors(inputs):
    return jax.tree.map(torch.tensor, inputs)


def pyg_layer(row):
    return randomised(getattr(torch_geometric.nn, row.name)(*row.channels, **row.options)).eval()


@every_host
@every_row
def test_matches_pyg(host, row):
    x, *rest = inputs = row.inputs()
    oracle = pyg_layer(row)
    expected = to_numpy(oracle(*tensors(inputs)))
    model = checkpoint.transfer(oracle.state_dict(), host.build(row.spec, *inputs))
    assert_allclose(host.call(row.spec, model, *inputs), expected, 1e-5, 1e-5)

    cotangent = np.random.default_rng(1).normal(size=expected.shape).astype(np.float32)
    named, of_x = host.gradients(row.spec, model, cotangent, x, *rest)
    oracle_named, oracle_of_x = TorchHost().gradients(None, oracle, cotangent, x, *tensors(rest))
    for name, gradient in oracle_named.items():
        assert_allclose(named[name], gradient, 1e-5, 1e-5, err_msg=name)
    for gradient, oracle_gradient in zip(of_x, oracle_of_x, strict=True):
        assert_allclose(gradient, oracle_gradient, 1e-5, 1e-5)


@pytest.mark.parametrize("row", [r for r in ROWS if r.edge_shape is not None], ids=repr)
def test_edge_value_gradients_match_pyg(row):
    x, index, values = tensors(row.inputs())
    oracle = pyg_layer(row)
    model = checkpoint.transfer(oracle, xgnn.torch.module(row.spec)).eval()
    values.requires_grad_()
    ours, theirs = (
        torch.autograd.grad(m(x, index, values).sin().sum(), values) for m in (model, oracle)
    )
    # PyG also gives a gradient to stored loops that a later one of the same node overwrites.
    overwritten = [
        a == b and [a, b] in index.T[e + 1 :].tolist() for e, (a, b) in enumerate(index.T.tolist())
    ]
    kept = ~torch.tensor(overwritten)
    assert_allclose(ours[0][kept], theirs[0][kept], 1e-5, 1e-5)


@every_row
def test_a_pyg_state_dict_loads_as_it_is(row):
    oracle = pyg_layer(row)
    model = getattr(xgnn.torch, row.name)(*row.channels, **row.options)
    model.load_state_dict(oracle.state_dict())
    assert list(model.state_dict()) == list(oracle.state_dict())


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS} | {"Linear"}))
def test_signatures_are_pygs(name):
    def described(function, skip):
        parameters = list(inspect.signature(function).parameters.values())[skip:]
        return [(p.name, p.default) for p in parameters if p.kind != p.VAR_KEYWORD]

    ours, theirs = getattr(xgnn.torch, name), getattr(torch_geometric.nn, name)
    assert described(ours, 0) == described(theirs.__init__, 1)
    assert described(ours.forward, 1) == described(theirs.forward, 1)


@every_host
@every_row
def test_padding_and_no_edges(host, row):
    x, index, *values = inputs = row.inputs()
    model = randomised(host.build(row.spec, *inputs))
    padded_index = np.concatenate([[[-1, 2], [1, -1]], index], 1)
    padded_values = [np.concatenate([np.ones_like(v[:2]) * 7, v]) for v in values]
    padded = host.call(row.spec, model, x, padded_index, *padded_values)
    assert_allclose(padded, host.call(row.spec, model, *inputs), 1e-6, 1e-6)

    bare = row.inputs(edges=0)
    expected = checkpoint.transfer(model, pyg_layer(row))(*tensors(bare))
    assert_allclose(host.call(row.spec, model, *bare), to_numpy(expected), 1e-5, 1e-5)


@every_row
def test_on_every_device(torch_backend, row):
    inputs = row.inputs()
    oracle = pyg_layer(row)
    model = checkpoint.transfer(oracle, xgnn.torch.module(row.spec)).to(torch_backend.place).eval()
    out = model(*inputs)
    expected = oracle(*tensors(inputs))
    assert_allclose(to_numpy(out), to_numpy(expected), 1e-5, 1e-5)
    (out.sin().sum().cpu() + expected.sin().sum()).backward()
    for ours, theirs in zip(model.parameters(), oracle.parameters(), strict=True):
        if theirs.grad is not None:
            assert_allclose(to_numpy(ours.grad), theirs.grad, 1e-5, 1e-5)


@every_host
@pytest.mark.parametrize("name", sorted({row.name for row in ROWS}))
def test_initial_weights_are_distributed_as_pygs(host, name):
    inputs = np.zeros((2, 60), np.float32), np.zeros((2, 0), int)
    ours = weights_of(host.build(getattr(layers, name)(60, 500), *inputs))
    torch.manual_seed(1)
    for key, theirs in weights_of(getattr(torch_geometric.nn, name)(60, 500)).items():
        assert ours[key].dtype == np.float32
        assert_allclose(ours[key].std(), theirs.std(), 0.1, err_msg=key)
        assert_allclose([ours[key].min(), ours[key].max()], [theirs.min(), theirs.max()], 0.05)


class Network(Layer):
    """A user's own model, with each kind of part."""

    widths: list
    p: float = 0.5

    def parts(self):
        pairs = zip(self.widths, self.widths[1:], strict=False)
        return {
            "convs": [layers.SAGEConv(a, b) for a, b in pairs],
            "heads": {"used": layers.Linear(self.widths[-1], 2), "idle": layers.Linear(1, 1)},
            "gain": Parameter((), Constant(1.5)),
            "shift": Parameter((2,), Normal(0.1)),
            "dropout": layers.Dropout(self.p),
        }

    def forward(self, m, x, edge_index, *, squash=True):
        graph, _ = ops.as_graph(edge_index, x)
        for conv in m.convs:
            x = m.dropout(ops.elu(conv(x, graph)))
        out = m.gain * m.heads["used"](x) + m.shift
        return ops.tanh(out) if squash else out


NETWORK, INPUTS = Network([5, 8, 8]), ROWS[0].inputs()


@every_host
def test_a_users_model_is_the_same_in_every_host(host):
    source = xgnn.torch.module(NETWORK).eval()
    model = checkpoint.transfer(source, host.build(NETWORK, *INPUTS))
    assert {"convs.1.lin_l.bias", "heads.idle.weight", "gain"} < set(weights_of(model))
    expected = to_numpy(source(*INPUTS))
    assert_allclose(host.call(NETWORK, model, *INPUTS), expected, 1e-6, 1e-6)
    # A graph made from NumPy serves every host.
    graph = Graph.from_edge_index(INPUTS[1], len(INPUTS[0]))
    assert_allclose(host.call(NETWORK, model, INPUTS[0], graph), expected, 1e-6, 1e-6)


@every_host
def test_dropout_follows_the_hosts_mode(host):
    spec, x = layers.Dropout(0.25), np.ones((200, 100), np.float32)
    model = host.build(spec, x)
    first, second = (host.call(spec, model, x, training=True) for _ in range(2))
    assert_allclose(np.unique(first), [0, 4 / 3])
    assert abs((first == 0).mean() - 0.25) < 0.02
    assert abs((first != second).mean() - 2 * 0.25 * 0.75) < 0.02
    assert_array_equal(host.call(spec, model, x), x)
    assert not host.call(
        layers.Dropout(1), host.build(layers.Dropout(1), x), x, training=True
    ).any()

    network = host.build(NETWORK, *INPUTS)
    trained, evaluated = (host.call(NETWORK, network, *INPUTS, training=t) for t in (True, False))
    assert not np.allclose(trained, evaluated)


def test_nnx_draws_new_masks_under_jit_and_follows_views():
    model, x = xgnn.flax.Dropout(0.5, rngs=nnx.Rngs(0)), np.ones(500, np.float32)
    step = nnx.jit(lambda model: model(x))
    assert (step(model) != step(model)).any()
    if hasattr(nnx, "view"):
        assert_array_equal(nnx.view(model, deterministic=True)(x), x)
    with pytest.raises(ValueError, match="dropout needs random numbers"):
        xgnn.flax.Dropout(0.5, rngs=nnx.Rngs(params=0))(x)


def test_linen_layers_nest_in_a_users_module():
    class Model(linen.Module):
        @linen.compact
        def __call__(self, x, edge_index, train):
            conv = xgnn.linen.GraphConv(5, 5, aggr="mean", name="conv")
            x = conv(conv(x, edge_index), edge_index)
            return xgnn.linen.Dropout()(xgnn.linen.Linear(5, 50)(x), deterministic=not train)

    key = jax.random.key(0)
    variables = Model().init(key, *INPUTS, False)
    assert set(variables["params"]) == {"conv", "Linear_0"}
    assert Model().apply(variables, *INPUTS, False, rngs={"dropout": key}).all()
    assert not Model().apply(variables, *INPUTS, True, rngs={"dropout": key}).all()


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_modules_copy_and_pickle(host, clone):
    model = host.build(NETWORK)
    assert_array_equal(
        host.call(NETWORK, clone(model), *INPUTS), host.call(NETWORK, model, *INPUTS)
    )


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
def test_options_can_be_read_but_not_changed(host):
    model = host.build(layers.SAGEConv(5, 3, bias=False))
    assert (model.in_channels, model.aggr, model.lin_l.bias) == (5, "mean", None)
    with pytest.raises(AttributeError, match="aggr is an option of SAGEConv"):
        model.aggr = "max"


@pytest.mark.parametrize("width", [3, 8])
def test_hooks_and_replaced_parts_are_honoured(width):
    """A layer may reorder its linear maps only while they are its own."""
    conv, inputs = xgnn.torch.SAGEConv(5, width), tensors(INPUTS)
    oracle = checkpoint.transfer(conv, torch_geometric.nn.SAGEConv(5, width))
    replacement = torch.nn.Sequential(torch.nn.Linear(5, width), torch.nn.Tanh())
    biased = xgnn.torch.Linear(5, width)
    for change in (
        lambda m: m.lin_r.register_forward_hook(lambda module, args, out: out.sin()),
        lambda m: setattr(m, "lin_r", biased),
        lambda m: setattr(m.lin_l, "forward", replacement.forward),
        lambda m: setattr(m, "lin_l", replacement),
    ):
        change(conv), change(oracle)
        torch.testing.assert_close(conv(*inputs), oracle(*inputs))


def test_a_replaced_gcn_map_comes_before_the_propagation():
    conv, oracle = xgnn.torch.GCNConv(5, 8), torch_geometric.nn.GCNConv(5, 8)
    conv.lin = oracle.lin = xgnn.torch.Linear(5, 8)
    torch.testing.assert_close(conv(*tensors(INPUTS)), oracle(*tensors(INPUTS)))


@every_row
def test_the_output_may_be_changed_in_place(row):
    model, inputs = xgnn.torch.module(row.spec).eval(), tensors(row.inputs())
    first = next(model.parameters())
    ways = torch.Tensor.relu_, torch.Tensor.relu
    torch.testing.assert_close(*(torch.autograd.grad(f(model(*inputs)).sum(), first) for f in ways))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16])
@pytest.mark.parametrize("spec", [layers.GCNConv(5, 8), layers.GraphConv(5, 8, "mul")], ids=repr)
def test_jax_promotes_features_before_it_propagates_them(spec, dtype):
    x, weight = np.full((9, 5), 201, dtype), np.full(30, 0.3, np.float32)
    model = HOSTS[1].build(spec)
    assert_allclose(model(x, INPUTS[1], weight), model(x.astype(np.float32), INPUTS[1], weight))


class Chain(Layer):
    """Its parts are not in alphabetical order."""

    scale: float = 2.0

    def parts(self):
        steps = {"up": layers.Linear(5, 5), "down": layers.Linear(5, 5)}
        return {"steps": steps, "encoder": layers.Linear(5, 5), "decoder": Tied("encoder")}

    def forward(self, m, x):
        for step in (m.encoder, *m.steps.values(), m.decoder):
            x = ops.tanh(step(x))
        return m.scale * x


def test_order_ties_and_options_survive_nnx_jit():
    x, in_torch = INPUTS[0], xgnn.torch.module(Chain())
    in_nnx = checkpoint.transfer(in_torch, HOSTS[1].build(Chain()))
    in_linen = checkpoint.transfer(in_nnx, HOSTS[2].build(Chain(), x))
    for out in (nnx.jit(lambda m: m(x))(in_nnx), in_nnx(x), HOSTS[2].call(Chain(), in_linen, x)):
        assert_allclose(out, to_numpy(in_torch(x)), 1e-6, 1e-6)


def test_reset_parameters_draws_again():
    model = xgnn.torch.module(NETWORK)
    before = copy.deepcopy(model.state_dict())
    model.gain.data.zero_()
    model.reset_parameters()
    changed = {
        name for name, weight in model.state_dict().items() if (weight != before[name]).all()
    }
    assert changed == set(before) - {"gain"}


@every_host
@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "message"),
    [
        ("GCNConv", (4, 2), {"flow": "target_to_source"}, TypeError, "flow"),
        ("GCNConv", (4, 2), {"cached": True}, NotImplementedError, "cached=True"),
        ("GCNConv", (-1, 2), {}, NotImplementedError, "in_channels is -1"),
        ("GCNConv", (4, 2.5), {}, TypeError, "out_channels is 2.5"),
        ("GCNConv", (4, 2), {"normalize": False, "add_self_loops": True}, ValueError, "normalize"),
        ("SAGEConv", (4, 2), {"aggr": "lstm"}, ValueError, "aggr is 'lstm'"),
        ("GraphConv", ((4, 3, 2), 2), {}, ValueError, "in_channels"),
        ("Dropout", (1.5,), {}, ValueError, "p is 1.5"),
    ],
)
def test_bad_options(host, name, arguments, options, error, message):
    with pytest.raises(error, match=message):
        host.layer(name)(*arguments, **options)


@every_host
@pytest.mark.parametrize("name", sorted({row.name for row in ROWS}))
def test_bad_inputs(host, name):
    spec, (x, index) = getattr(layers, name)(5, 3), INPUTS
    model = host.build(spec, x, index)
    for inputs, error, message in [
        ((x[:, :4], index), ValueError, r"shape \[9, 4\], but the layer takes 5"),
        ((x[None], index), ValueError, r"expected \[nodes, features\]"),
        ((x, index.T), ValueError, r"edge_index has shape \[30, 2\]"),
        ((x, index * 1.0), TypeError, "edge_index has dtype float64"),
        ((x, index.tolist()), TypeError, "edge_index has type list"),
        ((x, index + 1), IndexError, r"source 9 at position \d+ is outside \[0, 9\)"),
        ((x, Graph.from_edge_index(index, 12)), ValueError, "the graph has 12 sources"),
    ]:
        with pytest.raises(error, match=message):
            host.call(spec, model, *inputs)
