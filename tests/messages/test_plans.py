"""What `xgnn.plan` says, and that a message then runs in that way."""

import copy
import subprocess
import sys

import jax
import numpy as np
import pytest
import torch
from flax import linen, nnx
from torch import nn
from torch.testing import assert_close

import xgnn
from xgnn import ops
from xgnn.kernels import library
from xgnn.messages import execution, policy

NODES, EDGES, WIDTH = 50, 700, 40
RANDOM = torch.Generator().manual_seed(0)
X, E = (torch.randn(n, WIDTH, generator=RANDOM, dtype=torch.float64) for n in (NODES, EDGES))
W = torch.randn(2 * WIDTH, WIDTH, generator=RANDOM, dtype=torch.float64) / WIDTH
INDEX = torch.randint(NODES, (2, EDGES), generator=RANDOM)
V = W[:WIDTH]


def planned(capsys, *arguments):
    xgnn.plan(*arguments)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def runs(function):
    before = library.runs().get("cpu", {})
    out = function()
    return out, {name: n - before.get(name, 0) for name, n in library.runs()["cpu"].items()}


PLANS = {
    "a concatenation splits": (
        lambda x_i, x_j: (torch.cat([x_i, x_j], 1) @ W).tanh(),
        ["hoisted to the nodes: 2 x Linear(40, 40)", "fused with the sum aggregation: add, tanh"],
    ),
    "so does a sum": (
        lambda x_i, x_j: ((x_i + x_j) @ V).tanh(),
        ["hoisted to the nodes: 2 x Linear(40, 40)", "fused with the sum aggregation: add, tanh"],
    ),
    "a difference does not": (
        lambda x_i, x_j: ((x_j + -x_i) @ V).tanh(),
        ["hoisted to the nodes: neg", "fused with the sum aggregation: add, Linear(40, 40), tanh"],
    ),
    "a last map follows the sum": (
        lambda x_j, e: (x_j * e).sin() @ V,
        [
            "hoisted to the nodes, after the sum: Linear(40, 40)",
            "fused with the sum aggregation: mul, sin",
        ],
    ),
    "activations have their names": (
        lambda x_j, e: nn.functional.silu(nn.functional.leaky_relu((x_j - e).relu() - e)),
        ["fused with the sum aggregation: 2 x sub, relu, leaky_relu, silu"],
    ),
    "one end alone": (
        lambda x_j: x_j.exp(),
        ["hoisted to the nodes: exp", "matched to a built-in kernel: the sum of x_j"],
    ),
    "a weight": (
        lambda x_j, e: e * x_j.exp(),
        [
            "hoisted to the nodes: exp",
            "matched to a built-in kernel: the sum of a weight times x_j",
        ],
    ),
    "a softmax": (
        lambda x_j, e, graph: ops.edge_softmax(graph, e - x_j) * x_j,
        ["fused with the softmax and its weighted sum: sub"],
    ),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_names_what_runs(name, capsys):
    message, expected = PLANS[name]

    def layer(x):
        return ops.propagate(INDEX, message, x=x, e=E)

    with xgnn.fusion("always"):
        assert planned(capsys, layer, X) == ["ops.propagate, on 700 edges", *expected]
        out, counts = runs(lambda: layer(X))
    is_fused = expected[-1].startswith("fused")
    assert (counts.get("sweep", 0), counts.get("contract", 0)) == (is_fused, not is_fused)
    assert_close(out, layer(X))


def test_blocks_are_named(capsys, monkeypatch):
    monkeypatch.setitem(execution.LARGEST_MATRIX, "cpu", 100)
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", 1)
    lines = planned(capsys, lambda x: ops.propagate(INDEX, lambda x_j, e: e @ V * x_j, x=x, e=E), X)
    assert lines[-1] == "blocked for 100 edges at a time: Linear(40, 40)"


@pytest.mark.parametrize(
    ("width", "has_product", "block", "expected"),
    [
        (WIDTH, False, 100, {"sweep": 2, "contract": 0}),
        (3, False, 100, {"sweep": 1, "contract": 1}),
        (WIDTH, True, EDGES, {"sweep": 1, "contract": 1}),
        (WIDTH, True, 100, {"sweep": 7, "contract": 7}),
    ],
    ids=["a pass for each end", "narrow rows are stored", "one block", "several blocks"],
)
def test_gradients_at_both_ends(width, has_product, block, expected, monkeypatch):
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", block)
    x, e = X[:, :width].clone().requires_grad_(), E[:, :width].clone().requires_grad_()
    edges = torch.where(torch.arange(EDGES) % 9 == 0, -1, INDEX)

    def message(x_i, x_j, e):
        return ((x_i * x_j + e) @ V).sin() if has_product else (x_i * x_j + e).sin()

    with xgnn.fusion("always"):
        loss = ops.propagate(edges, message, "max", x=x, e=e).square().sum()
    found, counts = runs(lambda: torch.autograd.grad(loss, (x, e)))
    assert {name: counts.get(name, 0) for name in expected} == expected
    loss = ops.propagate(edges, message, "max", x=x, e=e).square().sum()
    assert_close(found, torch.autograd.grad(loss, (x, e)))


class Normed(xgnn.torch.MessagePassing):
    def __init__(self):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(WIDTH).double(), nn.Dropout()

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return self.drop(self.norm(x_i * x_j))


def test_the_line_that_needs_rows_is_named_and_nothing_changes(capsys):
    layer = Normed()
    state, random = copy.deepcopy(layer.state_dict()), torch.get_rng_state()
    heading, small, _, stored, *_ = planned(capsys, layer, X, INDEX)
    assert heading == "Normed, on 700 edges" and "the graph is too small" in small
    assert stored.startswith(f"stored because batch_norm needs a row for each edge, at {__file__}:")
    assert stored.endswith("return self.drop(self.norm(x_i * x_j))")
    assert_close((layer.state_dict(), torch.get_rng_state()), (state, random), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        (lambda layer: layer.norm.register_forward_hook, "a module of the layer has a hook"),
        (lambda layer: layer.register_message_forward_hook, "a hook or an explainer"),
    ],
)
def test_a_hook_is_named(hook, reason, capsys):
    hook(layer := Normed())(lambda *_: None)
    assert reason in planned(capsys, layer, X, INDEX)[1]


def test_a_model_without_messages_says_so(capsys):
    assert "No message" in planned(capsys, xgnn.torch.GCNConv(WIDTH, 3), X.float(), INDEX)[0]
    with pytest.raises(TypeError, match="layer has type int"):
        xgnn.plan(3)


def test_plans_in_jax(capsys):
    x, index = X.float().numpy(), INDEX.numpy()
    network = nnx.Sequential(nnx.Dropout(0.5, rngs=nnx.Rngs(0)), nnx.tanh)
    layer, module = xgnn.flax.EdgeConv(network, rngs=nnx.Rngs(0)), xgnn.linen.EdgeConv(linen.tanh)
    count = int(network.layers[0].rngs.count[...])
    apply = jax.jit(module.apply)
    for arguments in [(layer, x, index), (apply, {}, x, index), (apply, {}, x, index)]:
        lines = planned(capsys, *arguments)
        assert lines[0] == "EdgeConv, on 700 edges" and "with the max aggregation" in lines[-1]
    assert network.layers[0].rngs.count[...] == count


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_large_graph_fuses_by_default(framework):
    count, width = policy.FEWEST_VALUES["cpu"] // 64, 64
    x, index = np.ones((9, width), np.float32), np.arange(2 * count).reshape(2, count) % 9

    def layer(x, index):
        return ops.propagate(index, lambda x_i, x_j: x_i * x_j, x=x)

    def sweeps(edges):
        if framework == "jax":
            return runs(lambda: jax.jit(layer)(x, edges).block_until_ready())[1].get("sweep", 0)
        return runs(lambda: layer(torch.tensor(x), torch.tensor(edges)))[1].get("sweep", 0)

    assert (sweeps(index), sweeps(index[:, 1:])) == (1, 0)
    with xgnn.fusion("never"):
        assert sweeps(index) == 0


@pytest.mark.parametrize(
    ("nodes", "width", "has_product", "expected"),
    [(9, 4, False, 0), (9, 4, True, 1), (9, 8, False, 1), (1 << 19, 8, False, 0)],
    ids=["narrow rows", "that a map widens", "wide rows", "far more nodes"],
)
def test_the_default_leaves_what_it_would_slow_down(nodes, width, has_product, expected):
    x, index = torch.randn(nodes, width), torch.randint(nodes, (2, 1 << 17))
    matrix = torch.ones(width, 8)

    def message(x_i, x_j):
        return (x_i * x_j @ matrix).tanh() if has_product else x_i * x_j

    out, counts = runs(lambda: ops.propagate(index, message, "max", x=x))
    assert counts.get("sweep", 0) == expected
    with xgnn.fusion("never"):
        assert_close(out, ops.propagate(index, message, "max", x=x))


class Lifting(xgnn.torch.MessagePassing):
    def __init__(self, width, after=512):
        super().__init__(aggr="min")
        self.lin, self.after = nn.Linear(3, width), nn.Linear(width, after)

    def forward(self, pos, edge_index):
        return self.after(self.propagate(edge_index, pos=pos))

    def lifted(self, offset):
        return self.lin(offset).relu()

    def message(self, pos_i, pos_j):
        return self.lifted(pos_j - pos_i)


@pytest.mark.parametrize(("width", "expected"), [(256, 1), (16, 0)])
@pytest.mark.parametrize("form", ["layer", "function", "built in", "compiled", "jax"])
def test_a_hidden_layer_counts_for_the_width(form, width, expected):
    pos, index, layer = torch.randn(99, 3), torch.randint(99, (2, 4000)), Lifting(width)
    lin, matrix = layer.lin, np.ones((3, width), np.float32)

    def in_jax(pos, index):
        return ops.propagate(index, lambda x_i, x_j: jax.nn.relu((x_j - x_i) @ matrix), x=pos)

    conv = xgnn.torch.PointNetConv(nn.Sequential(lin, nn.ReLU()), layer.after, False)
    compiled = torch.compile(Lifting(width, after=4), fullgraph=True, backend="aot_eager")
    calls = {
        "layer": lambda: layer(pos, index),
        "function": lambda: ops.propagate(index, lambda x_i, x_j: lin(x_j - x_i).relu(), x=pos),
        "compiled": lambda: compiled(pos, index),
        "built in": lambda: conv(None, pos, index),
        "jax": lambda: torch.tensor(np.asarray(jax.jit(in_jax)(pos.numpy(), index.numpy()))),
    }
    out, counts = runs(calls[form])
    assert counts.get("sweep", 0) == expected
    with xgnn.fusion("never"):
        assert_close(out, calls[form](), atol=1e-4, rtol=1e-4)


def test_a_plan_names_a_minimum_and_gives_one_reason_for_narrow_rows(capsys):
    pos, index = torch.randn(99, 3), torch.randint(99, (2, 4000))
    fused = "fused with the min aggregation: sub, Linear(3, 256), add, relu"
    assert planned(capsys, Lifting(256), pos, index)[1:] == [fused]
    narrow = "stored because rows of fewer than 8 values gain nothing from fusion"
    assert planned(capsys, Lifting(4), pos, index)[3:] == [narrow]


def test_an_unknown_mode_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="mode is 'off'; expected one of auto"), xgnn.fusion("off"):
        pass
    monkeypatch.setenv("XGNN_FUSION", "0")
    child = subprocess.run([sys.executable, "-P", "-c", "import xgnn"], capture_output=True)
    assert b"XGNN_FUSION is '0'; expected one of auto, always, never" in child.stderr
