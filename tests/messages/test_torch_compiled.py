"""Under `torch.compile` a message is fused as it is traced, and means what it does eagerly."""

import collections

import pytest
import torch
import torch.nn.functional as F
from functorch.compile import make_boxed_func
from support.backends import slow_among
from support.message_habits import HABITS, TRACEABLE, keeps
from support.message_layers import Sender, inputs, outcome
from support.message_programs import fused_and_not, sweeps
from support.pairs import full_among
from torch._dynamo.backends.common import aot_autograd
from torch.testing import assert_close

import xgnn
from xgnn.messages import execution

FORMULA = HABITS["a formula"]


class Compiler:
    """Runs the graphs that a compiler would get, and counts their operations."""

    def __init__(self, **options):
        self.graphs, self.options = [], options

    def _run(self, module, _):
        names = [str(node.target) for node in module.graph.nodes if node.op == "call_function"]
        self.graphs.append(collections.Counter(names))
        return make_boxed_func(module)

    def __call__(self, layer):
        torch._dynamo.reset()
        return torch.compile(layer, backend=aot_autograd(fw_compiler=self._run), **self.options)


def check(function, wrap, fuses=True, **options):
    def work(mode, wrap):
        torch.manual_seed(0)
        with xgnn.fusion(mode):
            return outcome(function, wrap, **options)

    before, ours = sweeps(), work("always", wrap)
    assert fuses is None or (sweeps() > before) == fuses
    expected = work("never", lambda layer: layer)
    # A trace cannot know that there is no padding, so its message writes to a filled copy of `e`.
    assert_close(*[(*found[:3], *found[4:]) for found in (ours, expected)])


QUICK = ("writes to a view", "an identity Function")


@pytest.mark.parametrize("name", slow_among(TRACEABLE, *set(TRACEABLE) - set(QUICK)))
def test_one_graph(name):
    check(TRACEABLE[name], Compiler(fullgraph=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    full_among(["a branch", "a value read", "dropout", "writes to a weight"], "a value read"),
)
def test_a_graph_may_break_inside_the_message(name):
    check(HABITS[name], Compiler(), fuses=None)


@pytest.mark.slow
def test_a_hook_on_a_value_gets_all_of_its_gradient():
    class Hooked(Sender):
        def forward(self, *given):
            out = super().forward(*given)
            self.kept.register_hook(lambda gradient: gradient * 3)
            return out

    check(HABITS["hooks a tensor"], Compiler(fullgraph=True), fuses=False)
    check(keeps, Compiler(fullgraph=True), fuses=False, make=Hooked)


def test_the_graph_holds_no_gather_and_does_not_grow_with_the_blocks(monkeypatch):
    check(FORMULA, whole := Compiler(fullgraph=True))
    monkeypatch.setitem(execution.LARGEST_MATRIX, "cpu", 0)
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", 1)
    check(FORMULA, blocked := Compiler(fullgraph=True))
    assert whole.graphs == blocked.graphs and len(whole.graphs) == 2
    for graph in whole.graphs:
        assert graph["xgnn.message.default"] == 1
        assert not {"xgnn.contract.default", "aten.tanh.default", "aten.sin.default"} & set(graph)


@pytest.mark.slow
def test_one_graph_serves_every_size():
    layer, compiler = Sender(FORMULA).double(), Compiler(fullgraph=True, dynamic=True)
    compiled = compiler(layer)
    for edges in (60, 35, 90):
        given, before = inputs(edges=edges), sweeps()
        layer.calls = 0  # a new count would be a new graph
        with xgnn.fusion("always"):
            out = compiled(*given)
        with xgnn.fusion("never"):
            expected = layer(*given)
        assert_close(*[(y, torch.autograd.grad(y.sum(), given[::2])) for y in (out, expected)])
        assert sweeps() > before and len(compiler.graphs) == 2


@pytest.mark.slow
def test_a_kept_value_has_its_rows_and_its_gradient():
    def with_kept(wrap):
        return lambda layer: lambda *given: wrap(layer)(*given) + layer.kept.mean()

    assert_close(*fused_and_not(lambda: outcome(keeps, with_kept(Compiler(fullgraph=True)))))


def test_dropout_has_one_mask_for_both_passes():
    layer = Sender(lambda m, x_i, x_j, e: F.dropout(x_j * 0 + e)).double()
    x, _, e = inputs(edges=12)
    with xgnn.fusion("always"):
        out = Compiler(fullgraph=True)(layer)(x, torch.arange(12).expand(2, -1), e)
    assert_close(torch.autograd.grad(out.sum(), e)[0] == 0, out == 0)
    assert 0 < out.count_nonzero() < out.numel()


@pytest.mark.slow
@pytest.mark.parametrize("aggr", ["mean", "max"])
def test_inductor(aggr):
    torch._dynamo.reset()
    check(FORMULA, lambda m: torch.compile(m, fullgraph=True), make=lambda f: Sender(f, aggr))


@pytest.mark.parametrize("strict", slow_among([False, True], True))
def test_an_exported_layer_runs_unfused(strict):
    layer, given = Sender(FORMULA).double(), tuple(x.detach() for x in inputs())
    with xgnn.fusion("always"):
        exported = torch.export.export(layer, given, strict=strict)
        assert_close(exported.module()(*given), layer(*given))
    assert "xgnn.message" not in str(exported.graph)
