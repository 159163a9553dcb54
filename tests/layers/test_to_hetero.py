"""`to_hetero` on specs in every host, and on any module in torch."""

import copy
import pickle

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose
from support import layer_inputs
from support.backends import to_numpy
from support.hosts import HOSTS
from support.layer_inputs import METADATA, Sizes
from support.layer_table import ROWS
from torch import nn
from torch.testing import assert_close

import xgnn
import xgnn.torch as gnn
from xgnn import Layer, checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of
from xgnn.spec import Constant, Parameter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
X, EDGES = INPUTS = ROWS[0].inputs()
NODES, TYPED_EDGES = (make(Sizes(30, False)) for make in layer_inputs.TYPED_GRAPH.values())
ATTR = {kind: layer_inputs.edges(2)(Sizes(30, False)) * n for n, kind in enumerate(TYPED_EDGES, 1)}
TENSORS = [
    {kind: torch.tensor(x) for kind, x in given.items()} for given in (NODES, TYPED_EDGES, ATTR)
]


@every_host
@pytest.mark.parametrize(
    "spec", [layers.MLP([-1, 4, 3]), layers.GIN(-1, 4, 1), layers.SAGEConv(-1, 3)], ids=repr
)
def test_to_hetero_runs_each_type_as_the_model_would(host, spec):
    x, loop = {"user": X}, ("user", "follows", "user")
    inputs = (x,) if isinstance(spec, layers.MLP) else (x, {loop: EDGES})
    typed = layers.to_hetero(spec, (["user"], [loop]))
    model = host.build(typed, *inputs)
    out = jax.tree.map(to_numpy, host.apply(typed, model, *inputs))
    weights = {
        k.replace("user__follows__user.", "").replace("user.", ""): v
        for k, v in weights_of(model).items()
    }
    plain = checkpoint.transfer(weights, xgnn.torch.module(spec)).eval()
    assert_allclose(out["user"], to_numpy(plain(*INPUTS[: len(inputs)])), 1e-5, 1e-5)


@pytest.mark.parametrize("network", [torch.nn.Linear, lambda *widths: xgnn.torch.MLP(widths)])
def test_to_hetero_shares_no_weights(network):
    source = xgnn.torch.Sequential("x, e", [(xgnn.torch.GINConv(network(5, 5)), "x, e -> x")])
    weights = [*source.parameters(), *xgnn.torch.to_hetero(source, METADATA).parameters()]
    assert len({weight.sum().item() for weight in weights}) == 2 * (1 + len(METADATA[1]))


def test_to_hetero_takes_a_module_and_names_what_is_missing():
    named = {k: make(Sizes(30, False)) for k, make in layer_inputs.TYPED_GRAPH.items()}
    x, edges = named.values()
    model = xgnn.torch.to_hetero(xgnn.torch.GraphSAGE(-1, 4, 2), METADATA)
    assert {kind: y.shape for kind, y in model(x, edges).items()} == {
        "user": (9, 4),
        "item": (6, 4),
    }
    with pytest.raises(ValueError, match="node type 'item' has no features"):
        model(x, {kind: index for kind, index in edges.items() if kind[2] != "item"})
    with pytest.raises(ValueError, match=r"the type \('user', 'likes', 'item'\)"):
        model(x, edges | {("user", "likes", "item"): EDGES % 6})
    batch = {"user": np.zeros(9, int), "item": np.zeros(6, int)}
    gin = xgnn.torch.to_hetero(layers.GIN(4, 4, 2, norm="batch"), METADATA)
    narrow = {kind: features[:, :4] for kind, features in x.items()}
    torch.testing.assert_close(gin(narrow, edges, batch=batch), gin(narrow, edges))
    with pytest.raises(TypeError, match="subclasses a generated module"):
        layers.to_hetero(type("Own", (xgnn.torch.GraphSAGE,), {})(4, 4, 2), METADATA)
    with pytest.raises(TypeError, match="use HeteroConv"):
        layers.to_hetero(torch.nn.Linear(1, 1), METADATA)


class Residual(nn.Module):
    """With arithmetic, functions, methods, containers, and a network on the edges."""

    def __init__(self, library):
        super().__init__()
        self.lin = library.Linear(-1, 4)
        self.encoder = nn.Sequential(nn.Linear(2, 3), nn.Tanh())
        self.convs = nn.ModuleList(
            library.GATConv(4, 2, 2, edge_dim=3, add_self_loops=False) for _ in range(2)
        )
        self.head = library.MLP([8, 4, 3])

    def forward(self, x, edge_index, edge_attr):
        first = x = self.lin(x).relu()
        edge_attr = 2 * self.encoder(edge_attr)
        for conv in self.convs:
            x = x + 0.5 * F.elu(conv(x, edge_index, edge_attr))
        return self.head(torch.cat([first, x / (1 + x.abs())], dim=-1))[:, :2].view(x.size(0), -1)


class Pooled(nn.Module):
    def __init__(self, library):
        super().__init__()
        self.conv, self.pool = library.SAGEConv(-1, 4), library.MeanAggregation()
        self.head = nn.Linear(4, 2)

    def forward(self, x, edge_index):
        return self.head(self.pool(self.conv(x, edge_index)))


def twins(make, library=gnn, inputs=TENSORS):
    theirs = pyg.to_hetero(make(pyg), METADATA, "mean").eval()
    expected, ours = theirs(*inputs), gnn.to_hetero(make(library), METADATA, "mean").eval()
    ours.load_state_dict(theirs.state_dict())
    return ours, expected


@pytest.mark.parametrize("library", [gnn, pyg], ids=["ours", "PyG's"])
@pytest.mark.parametrize(
    ("make", "count"),
    [(Residual, 3), (Pooled, 2), (lambda library: library.GraphSAGE(-1, 4, 2, jk="cat"), 2)],
)
def test_a_native_module_has_the_weights_and_outputs_of_pygs_to_hetero(make, count, library):
    ours, expected = twins(make, library, TENSORS[:count])
    assert_close(ours(*TENSORS[:count]), expected)


def compiled(model):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="eager")


@pytest.mark.parametrize(
    "through",
    [
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
        torch.fx.symbolic_trace,
        pytest.param(
            lambda model: torch.export.export(model, tuple(TENSORS)).module(),
            marks=pytest.mark.slow,
        ),
        pytest.param(compiled, marks=pytest.mark.slow),
    ],
)
def test_it_copies_and_traces(through):
    ours, expected = twins(Residual)
    assert isinstance(ours, Residual)
    assert_close(through(ours)(*TENSORS), expected)


def test_pygs_own_to_hetero_takes_our_convolutions_but_not_our_models():
    theirs = pyg.to_hetero(Residual(pyg), METADATA).eval()
    expected, ours = theirs(*TENSORS), pyg.to_hetero(Residual(gnn), METADATA).eval()
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(*TENSORS), expected)
    with pytest.raises(TypeError, match=r"use xgnn\.torch\.to_hetero"):
        pyg.to_hetero(gnn.GraphSAGE(4, 4, 2), METADATA)


def test_the_mode_and_the_models_own_parameters_stay_live():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.gain = gnn.SAGEConv(-1, 50), nn.Parameter(torch.ones(()))

        def forward(self, x, edge_index):
            x = self.conv(x, edge_index)
            return F.dropout(self.gain * x if x.shape[1] == 50 else x, 0.5, self.training)

    model = gnn.to_hetero(source := Net(), METADATA)
    assert not model(*TENSORS[:2])["user"].all() and model.eval()(*TENSORS[:2])["user"].all()
    model(*TENSORS[:2])["item"].sum().backward()
    assert model.gain.grad and source.gain.grad is None and type(source.conv) is gnn.SAGEConv


def test_a_branch_that_differs_among_the_types_is_refused():
    class Net(Pooled):
        def forward(self, x, edge_index):
            return x if x.shape[1] > 4 else self.conv(x, edge_index)

    with pytest.raises(ValueError, match=r"\['user', 'item'\] give \[False, True\] for bool"):
        gnn.to_hetero(Net(gnn), METADATA)(*TENSORS[:2])


def test_edits_and_frozen_parameters_are_kept():
    class Halved(gnn.GraphSAGE):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) / 2

    for cls in (gnn.GraphSAGE, Halved):
        model, seen = cls(4, 4, 3), []
        model.convs[0].requires_grad_(False)
        model.convs[1] = pyg.GraphConv(4, 4)
        model.convs[2].aggr = "max"
        model.act.register_forward_hook(lambda *_, seen=seen: seen.append(None))
        typed = gnn.to_hetero(model, METADATA)
        for kind in METADATA[1]:
            frozen, replaced, changed = (conv[kind] for conv in typed.convs)
            assert_close(frozen.state_dict(), model.convs[0].state_dict())
            assert not any(weight.requires_grad for weight in frozen.parameters())
            assert type(replaced) is pyg.GraphConv and changed.aggr == "max"
        out = typed({kind: x[:, :4] for kind, x in TENSORS[0].items()}, TENSORS[1])
        assert out["item"].shape == (6, 4) and len(seen) == 4


def test_nnx_refuses_to_lose_an_edit():
    model = HOSTS[1].build(layers.GraphSAGE(4, 4, 2))
    model.convs[0].aggr = "max"
    with pytest.raises(ValueError, match="was replaced or changed"):
        xgnn.flax.to_hetero(model, METADATA, **HOSTS[1].options())


class Gated(Layer):
    def parts(self):
        return {
            "lin": layers.Linear(-1, 4),
            "encoder": layers.MLP([2, 4], norm=None),
            "conv": layers.GINEConv(layers.Linear(4, 4)),
            "gain": Parameter((), Constant(0.5)),
        }

    def forward(self, m, x, edge_index, edge_attr):
        x = ops.tanh(m.lin(x))
        return ops.concat([x, x + m.gain * m.conv(x, edge_index, -m.encoder(edge_attr))])


@every_host
def test_a_spec_may_have_arithmetic_and_parts_on_the_edges(host):
    source, spec = gnn.to_hetero(Gated(), METADATA), layers.to_hetero(Gated(), METADATA)
    (x, edges, attr), out = TENSORS, source(*TENSORS)
    x = {kind: source.lin[kind](rows).tanh() for kind, rows in x.items()}
    kind = ("user", "rates", "item")
    sent = source.conv[kind]((x["user"], x["item"]), edges[kind], -source.encoder[kind](attr[kind]))
    assert_close(out["item"], torch.cat([x["item"], x["item"] + sent / 2], 1))

    model = checkpoint.transfer(source, host.build(spec, NODES, TYPED_EDGES, ATTR))
    found = host.apply(spec, model, NODES, TYPED_EDGES, ATTR)
    assert_allclose(to_numpy(found["user"]), to_numpy(out["user"]), 1e-5, 1e-5)


class Asking(nn.Module):
    """It asks what its children and values are, and uses one dropout on nodes and on edges."""

    def __init__(self):
        super().__init__()
        self.steps = nn.ModuleList([gnn.GraphConv(-1, 4), nn.Tanh(), nn.Linear(4, 3)])
        self.drop = gnn.Dropout()

    def weights(self, edge_attr):
        return self.drop(edge_attr[:, 0]) if torch.is_tensor(edge_attr) else None

    def forward(self, x, edge_index, edge_attr=None):
        for step in self.steps:
            is_conv = isinstance(step, gnn.MessagePassing)
            x = step((x, x), edge_index, self.weights(edge_attr)) if is_conv else step(input=x)
        return self.drop(x) * self.steps[0].out_channels


@pytest.mark.parametrize("through", [lambda m: m, pytest.param(compiled, marks=pytest.mark.slow)])
def test_forward_may_ask_what_its_children_and_values_are(through):
    (x, edges, attr), model = TENSORS, gnn.to_hetero(Asking(), METADATA).eval()
    model(*TENSORS)
    kind, (conv, _, lin) = ("user", "rates", "item"), model.steps
    sent = conv[kind]((x["user"], x["item"]), edges[kind], attr[kind][:, 0])
    assert_close(through(model)(*TENSORS)["item"], 4 * lin["item"](sent.tanh()))


def test_a_sequential_may_map_the_edges():
    def make(library):
        conv = library.GATConv(-1, 3, edge_dim=4, add_self_loops=False)
        steps = [
            (nn.Linear(2, 4), "edge_attr -> edge_attr"),
            (conv, "x, edge_index, edge_attr -> x"),
        ]
        return library.Sequential("x, edge_index, edge_attr", steps)

    inputs = [{kind: x[:, :4] for kind, x in TENSORS[0].items()}, *TENSORS[1:]]
    ours, expected = twins(make, gnn, inputs)
    assert_close(ours(*inputs), expected)


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
def test_an_option_of_the_old_model_cannot_be_set_on_the_new(host):
    model = host.build(layers.to_hetero(layers.GraphSAGE(4, 4, 2, dropout=0.5), METADATA))
    for owner, name in [(model.dropout, "p"), (model.convs[0], "aggr"), (model, "act_first")]:
        with pytest.raises(AttributeError, match=f"set {name} before to_hetero"):
            setattr(owner, name, 0)
