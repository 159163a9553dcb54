"""Whatever a message does, and wherever its layer is called, fusing changes nothing seen."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support.backends import torchscript
from support.message_habits import HABITS, keeps
from support.message_layers import NODES, Sender, inputs, outcome
from support.message_programs import fused_and_not
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric.utils import scatter, softmax

import xgnn
from xgnn import ops
from xgnn.messages.recording import current
from xgnn.torch import accelerate

FORMULA = HABITS["a formula"]


@pytest.mark.parametrize("name", HABITS)
def test_a_habit(name):
    ours, theirs = fused_and_not(lambda: outcome(HABITS[name]))
    assert_close(ours, theirs)
    assert ours[4] == 1  # the calls of `message`


def test_torchscript_inside():
    def gate(a, b):
        return a.sigmoid() * b.add_(1)

    scripted = torchscript().script(gate)

    def message(m, x_i, x_j, e):
        h = x_i + e
        return (h + 1) * scripted(x_j * e, h) + h

    assert_close(*fused_and_not(lambda: outcome(message)))


def twice(layer):
    return lambda x, *rest: layer(layer(x, *rest), *rest)


def in_a_thread(layer):
    def call(*given):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(layer, *given).result()

    return call


def offloaded(layer):
    def call(*given):
        with torch.autograd.graph.save_on_cpu():
            return layer(*given)

    return call


CALLERS = {
    "twice": twice,
    "in a thread": in_a_thread,
    "with hooks on what is saved": offloaded,
    "a checkpoint": lambda layer: lambda *given: checkpoint(layer, *given, use_reentrant=False),
    "a reentrant checkpoint": lambda layer: lambda *x: checkpoint(layer, *x, use_reentrant=True),
    "the output changed in place": lambda layer: lambda *given: layer(*given).relu_(),
    "a residual in place": lambda layer: lambda x, *rest: x.add_(layer(x, *rest)),
}


@pytest.mark.parametrize("name", ["a formula", "dropout", "a batch norm", "a Function"])
@pytest.mark.parametrize("caller", CALLERS)
def test_a_caller(caller, name):
    assert_close(*fused_and_not(lambda: outcome(HABITS[name], CALLERS[caller])))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("name", [name for name in HABITS if "writes" in name or "drop" in name])
def test_without_autograd(name, mode):
    def work():
        layer = Sender(HABITS[name]).double()
        with mode():
            given = [x.clone() for x in inputs()]
            return layer(*given), given

    assert_close(*fused_and_not(work))


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "softmax"])
@pytest.mark.parametrize("body", ["lin(x_j * e)", "lin(x_j) * e", "lin(x_i * x_j).softmax(-1)"])
def test_autocast_keeps_the_dtypes_and_the_digits(body, aggr):
    class Plain(Sender):
        def message(self, x_i, x_j, e):
            return eval(body, {"lin": self.lin, "x_i": x_i, "x_j": x_j, "e": e}).sin()

    def work(wrap):
        out, gradients, *_ = outcome(None, wrap, torch.float32, lambda f: Plain(f, aggr))
        return out, *gradients

    ours, theirs = fused_and_not(lambda: work(torch.autocast("cpu")))
    assert [x.dtype for x in ours] == [x.dtype for x in theirs]
    assert (ours[0] - theirs[0]).norm() <= torch.finfo(torch.bfloat16).eps * theirs[0].norm()


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward"])
def test_a_hook_on_a_module_that_the_message_calls(kind):
    """`ops.propagate` knows no layer, so the message is recorded with the hook inside it."""

    def work():
        lin, seen, (x, edge_index, e) = torch.nn.Linear(4, 4).double(), [], inputs()
        getattr(lin, f"register_{kind}_hook")(lambda _, *values: seen.append(values))
        out = ops.propagate(edge_index, lambda x_i, x_j: (lin(x_j * e) * x_i).sin(), x=x)
        return out, torch.autograd.grad(out.sum(), [x, e, lin.weight]), seen

    assert_close(*fused_and_not(work))


def retained(layer, out):
    layer.kept.retain_grad()
    out.sum().backward()
    return layer.kept.grad


USES = {
    "as it is": lambda layer, out: layer.kept,
    "in the loss": lambda layer, out: torch.autograd.grad(
        out.sum() + layer.kept.square().sum(), layer.lin.weight
    ),
    "its gradient": lambda layer, out: torch.autograd.grad(out.sum(), layer.kept),
    "retain_grad": retained,
    "pickled": lambda layer, out: pickle.loads(pickle.dumps(layer.kept)),
    "copied": lambda layer, out: copy.deepcopy(layer.kept.detach()),
    "in NumPy": lambda layer, out: layer.kept.numpy(force=True),
    "in a kernel": lambda layer, out: ops.scatter(layer.kept, torch.arange(60) % 3),
    "in another message": lambda layer, out: layer(*inputs()[:2], layer.kept),
    "written to": lambda layer, out: (layer.kept.detach().zero_(), layer.kept),
    "as a weight": lambda layer, out: torch.nn.Parameter(layer.kept.detach()),
}


@pytest.mark.parametrize("use", USES)
def test_a_kept_value(use):
    def work():
        layer = Sender(keeps).double()
        return USES[use](layer, layer(*inputs()))

    assert_close(*fused_and_not(work), allow_subclasses=True)


def test_a_layer_with_a_kept_value_is_copied_and_pickled():
    def work():
        with torch.no_grad():
            (layer := Sender(keeps).double())(*inputs())
        copies = copy.deepcopy(layer).kept, pickle.loads(pickle.dumps(layer)).kept
        assert {type(x) for x in copies} == {torch.Tensor}
        return copies

    assert_close(*fused_and_not(work))


def test_a_gradient_that_a_fused_step_has_passed_by_is_refused():
    x, edge_index, _ = inputs()

    def message(x_i, x_j, graph):
        total = ops.aggregate(graph, (h := x_i * x_j).sin())
        return torch.autograd.grad(total.sum(), h)[0]

    with xgnn.fusion("always"), pytest.raises(RuntimeError, match="retain_grad"):
        ops.propagate(edge_index, message, x=x)


def test_an_exception_leaves_nothing_behind():
    def fails(m, x_i, x_j, e):
        m.kept = x_j * e
        raise KeyError("the user's")

    def work():
        with pytest.raises(KeyError, match="the user's"):
            (layer := Sender(fails).double())(*inputs())
        assert not torch._C._len_torch_function_stack() and current.get() is None
        return layer.kept + 0, outcome(FORMULA)

    assert_close(*fused_and_not(work))


def test_threads_record_apart():
    def work():
        layer, cases = Sender(FORMULA).double(), [inputs() for _ in range(8)]
        with ThreadPoolExecutor(4) as pool:
            outputs = list(pool.map(lambda given: layer(*given), cases))
        return outputs, torch.autograd.grad(sum(outputs).sum(), layer.lin.weight)

    assert_close(*fused_and_not(work))


def test_a_message_hands_its_rows_to_another_thread():
    def message(m, x_i, x_j, e):
        return in_a_thread(m.lin)(x_j * e)

    assert_close(*fused_and_not(lambda: outcome(message)))


def index_added(rows, index):
    return rows.new_ones(NODES, 4).index_add_(0, index, rows)


AGGREGATES = {
    **{
        f"scatter {reduce}": lambda rows, index, r=reduce: scatter(rows, index, 0, NODES, r)
        for reduce in ("sum", "mean", "max", "min", "mul")
    },
    "softmax": lambda rows, index: scatter(
        rows * softmax(rows, index, None, NODES), index, 0, NODES
    ),
    "index_add_": index_added,
    "index_add with a factor": lambda r, index: r.new_ones(NODES, 4).index_add(
        0, index, r, alpha=2
    ),
    "another index": lambda rows, index: index_added(rows, index.clamp(max=3)),
    "a part of the index": lambda rows, index: index_added(rows, index[:1].expand(len(index))),
    "centred": lambda r, index: index_added((r - scatter(r, index, 0, NODES)[index]) ** 2, index),
    "with itself": lambda rows, index: rows.new_zeros(NODES, 4).scatter_reduce(
        0, index[:, None].expand_as(rows), rows, "amax"
    ),
}


@pytest.mark.parametrize("name", AGGREGATES)
def test_an_own_aggregate_in_pyg(name):
    """The oracle is PyG itself."""

    class Own(pyg.MessagePassing):
        def forward(self, x, edge_index, e):
            return self.propagate(edge_index, x=x, e=e)

        def message(self, x_i, x_j, e, index, size_i):
            return softmax((x_i * x_j).sum(-1, keepdim=True), index, None, size_i) * (x_j + e)

        def aggregate(self, rows, index):
            return AGGREGATES[name](rows, index)

    def work(wrap):
        x, edge_index, e = inputs()
        out = wrap(Own())(x, edge_index, e)
        return out, torch.autograd.grad(out.sin().sum(), [x, e])

    ours = fused_and_not(lambda: work(accelerate))[0]
    torch.manual_seed(0)
    assert_close(ours, work(lambda layer: layer))


@pytest.mark.parametrize(
    "body",
    [
        "lin(x_j - x_i)",
        "lin(x_j + -x_i)",
        "lin(torch.add(x_j, x_i, alpha=-1))",
        "lin(-x_i + x_j).tanh()",
        "lin(torch.cat([(x_j - x_i)[:, :2], e[:, :2]], 1))",
        "lin(x_j * 2 - x_i * 2)",
        "lin(x_j - x_i + e)",
    ],
)
def test_a_difference_far_from_the_origin_keeps_its_digits(body):
    def work():
        lin, (x, edge_index, e) = torch.nn.Linear(4, 4), inputs(torch.float32)

        def message(x_i, x_j):
            return eval(body, {"torch": torch, "lin": lin, "x_i": x_i, "x_j": x_j, "e": e})

        out = ops.propagate(edge_index, message, x=x + 1e5)
        return out, torch.autograd.grad(out.sum(), lin.weight)

    assert_close(*fused_and_not(work))
