"""Each of PyG's convolutions gives its own outputs and gradients under `accelerate`."""

import copy
import inspect
import pickle

import jax
import pytest
import torch
import torch_geometric.nn as pyg
from support import layer_inputs as given, pyg_extensions
from support.backends import torchscript
from support.layer_table import (
    COARSENING,
    CONVS,
    HETEROGENEOUS,
    Make,
    Row,
    conv,
)
from support.matrices import random_pattern
from torch.nn.utils import parametrize
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import xgnn
from xgnn.kernels import library
from xgnn.spec import passing
from xgnn.torch import accelerate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
pyg_extensions.install()

# Those that the table of convolutions lacks. The inputs are in the order of PyG's arguments.
MORE = [
    conv("GPSConv", 4, Make("SAGEConv", 4, 4), 2),
    Row("WLConv", inputs=given.conv(5) | {"x": lambda sizes: torch.arange(9) % 3}),
    conv("GATConv", 5, 3, flow="target_to_source"),  # it sends a pair
]
ROWS = CONVS + COARSENING + HETEROGENEOUS + MORE
# These run dgNN's and cuGraph's kernels, and send no messages through PyG; and PANConv needs
# torch_sparse.
ELSEWHERE = {"PANConv", "FusedGATConv", "CuGraphGATConv", "CuGraphRGCNConv", "CuGraphSAGEConv"}


def outcome(model, row):
    """The outputs, and the gradients of the weights and the inputs."""
    named = row.tensors()
    floats = [
        x.requires_grad_()
        for x in jax.tree.leaves(named)
        if torch.is_tensor(x) and x.is_floating_point()
    ]
    taken = inspect.signature(model.forward).parameters
    if "x_dict" in named:
        out = model(named["x_dict"], named["edge_index_dict"])
    else:
        first = [named.pop("x")]  # where the lazy layers look for it
        out = model(*first, **{name: x for name, x in named.items() if name in taken})
    out = [y.to_dense() for y in jax.tree.leaves(out)]
    wanted = [*floats, *(p for p in model.parameters() if p.requires_grad)]
    total = sum((y + 0.3).sin().sum() for y in out if y.is_floating_point())
    return out, torch.autograd.grad(total, wanted, materialize_grads=True) if wanted else ()


def built(row):
    torch.manual_seed(0)
    model = row.oracle.build(pyg).eval()
    if row.name == "GMMConv" and not model.root_weight:
        model.root = None  # PyG forgets to
    return model


def kernel_runs():
    return sum(library.runs().get("cpu", {}).values())


@pytest.mark.parametrize("mode", ["auto", "never"])  # by default, few edges need no kernel
@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_outputs_and_gradients_are_pygs(row, mode):
    expected = outcome(theirs := built(row), row)
    ours, before = built(row), kernel_runs()
    if row.name == "RGATConv":  # it leaves a weight without first values
        ours.load_state_dict(theirs.state_dict())
    assert accelerate(ours) is ours
    with xgnn.fusion(mode):
        assert_close(outcome(ours, row), expected, rtol=1e-5, atol=1e-5)
    assert_close(ours.state_dict(), theirs.state_dict())
    assert repr(ours) == repr(theirs)
    if mode == "never":  # these send nothing through `propagate`
        silent = "TopKPooling", "EdgePooling", "PANPooling", "WLConv", "XConv"
        assert (kernel_runs() > before) == (row.name not in silent)


def test_every_convolution_has_a_row():
    classes = {name for name in pyg.conv.__all__ if inspect.isclass(getattr(pyg.conv, name))}
    assert classes - {row.name for row in ROWS} == {"MessagePassing", *ELSEWHERE}


X, EDGES = map(torch.tensor, CONVS[0].inputs())


def runs_on_xgnn(model, *inputs):
    before = kernel_runs()
    with xgnn.fusion("never"):
        out = model(*inputs)
    return kernel_runs() > before, out


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), accelerate]
)
def test_a_copy_stays_accelerated_and_nothing_else_is(clone):
    model, other = pyg.GAT(5, 4, 2).eval(), pyg.GAT(5, 4, 2)
    expected, state = model(X, EDGES), dict(vars(pyg.GATConv))
    is_ours, out = runs_on_xgnn(clone(accelerate(model)), X, EDGES)
    assert is_ours and not runs_on_xgnn(other, X, EDGES)[0]
    assert not runs_on_xgnn(pyg.GAT(5, 4, 2), X, EDGES)[0] and dict(vars(pyg.GATConv)) == state
    assert_close(out, expected)
    assert isinstance(model.convs[0], pyg.GATConv)


def test_hooks_masks_and_decomposition_from_before_and_after():
    theirs = pyg.GCNConv(5, 4, decomposed_layers=2)
    theirs.register_message_forward_hook(lambda layer, inputs, out: out.tanh())
    ours, found = accelerate(copy.deepcopy(theirs)), []
    for layer in (ours, theirs):
        layer.register_aggregate_forward_hook(lambda layer, inputs, out: out + 1)
        decomposed, layer.decomposed_layers = runs_on_xgnn(layer, X, EDGES), 1
        set_masks(layer, torch.linspace(-1, 1, 30), EDGES)
        masked = runs_on_xgnn(layer, X, EDGES)
        clear_masks(layer)
        flags, results = zip(decomposed, masked, runs_on_xgnn(layer, X, EDGES), strict=True)
        assert set(flags) == {layer is ours}
        found.append(results)
    assert_close(*found)


class OwnPropagate(pyg.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def propagate(self, edge_index, size=None, **kwargs):
        return 2 * super().propagate(edge_index, size, **kwargs)


def test_a_layers_own_propagate_stays():
    is_ours, out = runs_on_xgnn(accelerate(OwnPropagate()), X, EDGES)
    assert is_ours
    assert_close(out, OwnPropagate()(X, EDGES))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_a_graph_and_a_sparse_matrix(name):
    theirs, matrix = getattr(pyg, name)(5, 3), random_pattern((9, 9), 25).csr(torch.rand(25))
    ours = accelerate(copy.deepcopy(theirs))
    assert_close(ours(X, xgnn.Graph.from_edge_index(EDGES, 9)), theirs(X, EDGES))
    assert_close(ours(X, matrix), theirs(X, matrix))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["GCN", "GAT"])
def test_it_compiles_as_one_graph(name):
    torch.compiler.reset()
    expected = (model := getattr(pyg, name)(5, 4, 1))(X, EDGES)
    compiled = torch.compile(accelerate(model), fullgraph=True, backend="aot_eager")
    is_ours, out = runs_on_xgnn(compiled, X, EDGES)
    assert is_ours
    assert_close(out, expected)


def test_only_a_module_is_taken():
    with pytest.raises(TypeError, match="model has type dict"):
        accelerate({})


def test_its_class_makes_layers_and_a_parametrization_can_be_removed():
    conv = pyg.GCNConv(5, 3)
    parametrize.register_parametrization(conv, "bias", torch.nn.Softplus())
    expected = conv(X, EDGES)
    parametrize.remove_parametrizations(accelerate(conv), "bias")
    is_ours, out = runs_on_xgnn(conv, X, EDGES)
    assert is_ours and runs_on_xgnn(type(conv)(5, 3), X, EDGES)[0]
    assert_close(out, expected)
    with pytest.raises(TypeError, match=r"use torch\.jit\.trace"):
        torchscript().script(conv)


class Doubled(pyg.GCNConv):
    def message(self, x_j, edge_weight):
        return 2 * super().message(x_j, edge_weight)


def hooked(layer):
    layer.register_message_forward_hook(lambda layer, inputs, out: out.tanh())
    return layer


VALUES = torch.linspace(0.1, 2, 60).reshape(30, 2)


@pytest.mark.parametrize(
    ("make", "named", "is_substituted"),
    [
        (lambda: pyg.GCNConv(5, 3), {}, True),
        (lambda: pyg.GCNConv(-1, 3, improved=True), {"edge_weight": VALUES[:, 0]}, True),
        (lambda: pyg.GCNConv(5, 3, normalize=False, bias=False), {}, True),
        (lambda: pyg.GATConv(5, 3, 2, edge_dim=2, residual=True), {"edge_attr": VALUES}, True),
        (lambda: pyg.GATConv(-1, 3, 2, concat=False, dropout=0.5).eval(), {}, True),
        (lambda: pyg.GATv2Conv(5, 3, 2, share_weights=True), {}, True),
        (lambda: pyg.GATConv(5, 3, dropout=0.5), {}, False),  # PyG's own draws
        (lambda: pyg.GATConv(5, 3), {"edge_attr": VALUES}, False),
        (lambda: pyg.GATConv(5, 3, edge_dim=2), {}, False),
        (lambda: pyg.GATConv(5, 3), {"return_attention_weights": True}, False),
        (lambda: pyg.GCNConv(5, 3, cached=True), {}, False),
        (lambda: pyg.GCNConv(5, 3, aggr="max"), {}, False),
        (lambda: hooked(pyg.GCNConv(5, 3)), {}, False),
        (lambda: Doubled(5, 3), {}, False),
    ],
)
def test_a_plain_call_of_gcn_or_gat_runs_the_built_in_formula(
    make, named, is_substituted, monkeypatch
):
    found, sent = [], []
    for change in (lambda layer: layer, accelerate):
        torch.manual_seed(0)
        layer = change(make())
        out = layer(X, edge_index=EDGES, **named)
        loss = jax.tree.leaves(out)[0].sin().sum()
        found.append((out, torch.autograd.grad(loss, [*layer.parameters()], allow_unused=True)))
    assert_close(*found)
    send = passing.propagate
    monkeypatch.setattr(passing, "propagate", lambda *args: sent.append(args) or send(*args))
    layer(X, EDGES, **named)
    assert (not sent) == is_substituted
