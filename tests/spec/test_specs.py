"""What a spec may hold, and how its modules behave in each host."""

import copy
import importlib
import pickle

import jax
import numpy as np
import pytest
import torch
from flax import linen, nnx
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import pyg, to_numpy
from support.hosts import HOSTS
from support.layer_table import ROWS, SIMPLE_CONVS

import xgnn
from xgnn import Graph, Layer, checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of
from xgnn.spec import Buffer, Constant, Normal, Parameter, Tied

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)


def tensors(inputs):
    return jax.tree.map(torch.tensor, inputs)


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


@pytest.mark.parametrize("host", HOSTS[:2] + HOSTS[3:], ids=repr)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_modules_copy_and_pickle(host, clone):
    model = host.build(NETWORK)
    assert_array_equal(
        host.call(NETWORK, clone(model), *INPUTS), host.call(NETWORK, model, *INPUTS)
    )


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
def test_a_new_option_takes_effect_unless_a_part_was_made_from_it(host):
    model = host.build(layers.SAGEConv(5, 3, bias=False))
    assert (model.in_channels, model.aggr, model.lin_l.bias) == (5, "mean", None)
    model.aggr = "max"
    expected = host.build(layers.SAGEConv(5, 3, "max", bias=False))
    assert_array_equal(host.call(None, model, *INPUTS), host.call(None, expected, *INPUTS))
    with pytest.raises(
        AttributeError, match="out_channels is an option of SAGEConv that its lin_l"
    ):
        model.out_channels = 4
    with pytest.raises(ValueError, match="flow is 'up'"):
        model.flow = "up"


@pytest.mark.parametrize("width", [3, 8])
def test_hooks_and_replaced_parts_are_honoured(width):
    """A layer may reorder its linear maps only while they are its own."""
    conv, inputs = xgnn.torch.SAGEConv(5, width), tensors(INPUTS)
    oracle = checkpoint.transfer(conv, pyg().nn.SAGEConv(5, width))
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
    conv, oracle = xgnn.torch.GCNConv(5, 8), pyg().nn.GCNConv(5, 8)
    conv.lin = oracle.lin = xgnn.torch.Linear(5, 8)
    torch.testing.assert_close(conv(*tensors(INPUTS)), oracle(*tensors(INPUTS)))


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


@pytest.mark.parametrize(
    "name",
    [
        "",
        ".ops",
        ".layers",
        ".spec",
        ".transforms",
        ".torch",
        ".torch.scatter",
        *(f".{h}" for h in HOSTS[1:]),
    ],
)
def test_every_public_name_has_a_docstring(name):
    package = importlib.import_module(f"xgnn{name}")
    for member in package.__all__:
        text = getattr(package, member).__doc__
        assert text and not text.startswith(f"{member}("), member  # which a dataclass makes up


class Remembers(Layer):
    last: Buffer

    def parts(self):
        return {"last": self.last}

    def forward(self, m, x):
        if m.training:
            m.store_buffer("last", x)
        return x


def remembered(host, buffer, x, compiled=False):
    """The buffer, after `x` was stored in it."""
    model = host.build(spec := Remembers(buffer), x)
    if host.name == "linen":

        def step(variables, x):
            return xgnn.linen.module(spec).apply(variables, x, mutable=["batch_stats"])[1]

        model = (jax.jit(step) if compiled else step)(model, x)
    elif host.name == "equinox":
        import equinox as eqx

        call = eqx.filter_jit(model) if compiled else model
        model = model, call(x, state=eqx.nn.State(model))[1]
    elif host.name == "flax":
        (nnx.jit(type(model).__call__) if compiled else type(model).__call__)(model, x)
    else:
        run = torch.compile(model, fullgraph=True, backend="eager") if compiled else model
        run(torch.tensor(x))
    return weights_of(model)["last"]


@every_host
@pytest.mark.parametrize(
    ("buffer", "x", "dtype"),
    [
        (Buffer((), 0), np.array(-7), "int32"),
        (Buffer((), 2**40), np.array(2**41), "int64"),
        (Buffer((2,), 0.0), np.array(-4.5), "float32"),
        (Buffer((), np.float64(1)), np.array(3), "float32"),
        (Buffer((2,), (True, False)), np.array([False, True]), "bool"),
        (Buffer((), 1.0, "uint8"), np.array(255), "uint8"),
        (Buffer((), 0), np.array(7, np.uint64), "int32"),
    ],
)
def test_a_buffer_has_one_dtype_in_every_host(host, buffer, x, dtype):
    found = remembered(host, buffer, x)
    assert_array_equal(found, np.broadcast_to(x, buffer.shape).astype(dtype), strict=True)


@every_host
def test_a_buffer_truncates_nothing(host):
    for buffer, x, error, message in [
        (Buffer((), 0), np.array(-4.5), TypeError, "'last' has dtype float64.*int32"),
        (Buffer((), False), np.array(2), TypeError, "'last' has dtype int64.*bool"),
        (Buffer((), 0), np.array(2**31), ValueError, "'last' is outside the range of its int32"),
        (Buffer((), 0, "uint8"), np.array(-1, np.int8), ValueError, "range of its uint8"),
        (Buffer((), 0, "uint64"), np.array(-1), ValueError, "range of its uint64"),
        (Buffer((), 0, "int64"), np.array(2**63, np.uint64), ValueError, "range of its int64"),
    ]:
        with pytest.raises(error, match=message):
            remembered(host, buffer, x)
    assert remembered(host, Buffer((), 0), np.array(5), compiled=True) == 5
    with pytest.raises((RuntimeError, ValueError), match="outside the range of its int32"):
        remembered(host, Buffer((), 0), np.array(2**31), compiled=True)


def test_a_diagonal_buffer_is_square():
    with pytest.raises(
        ValueError, match=r"shape is \(2, 3\), but a diagonal Buffer must be square"
    ):
        Buffer((2, 3), 1.0, diagonal=True)


def test_a_buffer_on_the_meta_device_is_not_read():
    model = xgnn.torch.module(Remembers(Buffer((), 0))).to("meta")
    assert model(torch.tensor(5, device="meta")).is_meta


def test_a_buffer_starts_at_its_value():
    for arguments, message in [((0.5, "int32"), "cannot hold"), ((0, "long"), "dtype is 'long'")]:
        with pytest.raises(ValueError, match=message):
            Buffer((), *arguments)
    for buffer in (Buffer((), 2**40), Buffer((), 0.1, "float64")):
        with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
            xgnn.flax.module(Remembers(buffer))


def test_a_norm_takes_a_state_without_its_counter():
    theirs, x = pyg().nn.BatchNorm(5), torch.randn(8, 5)
    theirs(x)
    state = {name: x for name, x in theirs.state_dict().items() if "tracked" not in name}
    for ours in (xgnn.torch.BatchNorm(5), checkpoint.transfer(state, xgnn.torch.BatchNorm(5))):
        ours.load_state_dict(state)
        torch.testing.assert_close(ours.eval()(x), theirs.eval()(x))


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
        ("GCNConv", (4, 2), {"flow": "backwards"}, ValueError, "flow is 'backwards'"),
        ("GCNConv", (-2, 2), {}, ValueError, "in_channels is -2"),
        ("SAGEConv", (-1, 2), {"project": True}, ValueError, "project=True needs the width"),
        ("SAGEConv", (4, 2, "softmax"), {"aggr_kwargs": {"tt": 1}}, TypeError, "'tt'"),
        ("RGCNConv", (4, 2, 3, 2, 2), {}, ValueError, "num_bases and num_blocks"),
        ("RGCNConv", (4, 2, 3), {"num_blocks": 3}, ValueError, "num_blocks is 3"),
        ("ChebConv", (4, 2, 3, "left"), {}, ValueError, "normalization is 'left'"),
        ("PNAConv", (4, 2, ["sum"], ["log"], [1, 2]), {}, ValueError, "scaler is 'log'"),
        ("GENConv", (4, 2), {"norm": "group"}, ValueError, "norm is 'group'"),
        ("LayerNorm", (4,), {"mode": "edge"}, ValueError, "mode is 'edge'"),
        ("GCNConv", (4, 2), {"decomposed_layers": 0}, ValueError, "decomposed_layers is 0"),
        ("MLP", ([4, 2],), {"act": "rleu"}, ValueError, "act is 'rleu'"),
        ("MLP", ([4, 2],), {"dropout": [0.1, 0.2]}, ValueError, "dropout has 2 entries"),
        ("GCN", (4, 2, 2), {"heads": 2}, TypeError, "heads"),
        ("GAT", (4, 6, 2), {"heads": 4}, ValueError, "heads=4 does not divide"),
        ("Sequential", ("x", [(abs, "y -> x")]), {}, ValueError, "module_0 takes y"),
        ("HeteroConv", ({("a", "to", "b"): layers.GATConv(4, 2)},), {}, ValueError, "self_loops"),
        ("GCNConv", (4, 2.5), {}, TypeError, "out_channels is 2.5"),
        ("GCNConv", (4, 2), {"normalize": False, "add_self_loops": True}, ValueError, "normalize"),
        ("SAGEConv", (4, 2), {"aggr": "medoid"}, ValueError, "aggr is 'medoid'"),
        ("GraphConv", ((4, 3, 2), 2), {}, ValueError, "in_channels"),
        ("Dropout", (1.5,), {}, ValueError, "p is 1.5"),
    ],
)
def test_bad_options(host, name, arguments, options, error, message):
    with pytest.raises(error, match=message):
        host.layer(name)(*arguments, **options)


@every_host
@pytest.mark.parametrize("name", SIMPLE_CONVS)
def test_bad_inputs(host, name):
    spec, (x, index) = getattr(layers, name)(5, 3), INPUTS
    model = host.build(spec, x, index)
    for inputs, error, message in [
        ((x[:, :4], index), ValueError, r"shape \[9, 4\], but the layer takes 5"),
        ((x[0], index), ValueError, r"expected \[nodes, features\]"),
        ((x, index.T), ValueError, r"edge_index has shape \[30, 2\]"),
        ((x, index * 1.0), TypeError, "edge_index has dtype float64"),
        ((x, index.tolist()), TypeError, "edge_index has type list"),
        ((x, index + 1), IndexError, r"source 9 at position \d+ is outside \[0, 9\)"),
        ((x, Graph.from_edge_index(index, 12)), ValueError, "the graph has 12 sources"),
    ]:
        with pytest.raises(error, match=message):
            host.call(spec, model, *inputs)
