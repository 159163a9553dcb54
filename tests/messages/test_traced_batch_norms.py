"""In torch's traces too, a batch norm inside a user's message leaves the padded edges out."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn
from support.backends import slow_among, torchscript
from torch import nn
from torch.testing import assert_close

import xgnn
import xgnn.torch

GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(11, 4, generator=GENERATOR, dtype=torch.float64)
EDGES = torch.randint(11, (2, 37), generator=GENERATOR)
PADDED = torch.cat([EDGES[:, :30], torch.full((2, 7), -1)], 1)

NORMS = {
    "torch's": lambda: nn.BatchNorm1d(4),
    "no running statistics": lambda: nn.BatchNorm1d(4, track_running_stats=False),
    "none, in evaluation": lambda: nn.BatchNorm1d(4, track_running_stats=False).eval(),
    "with a length": lambda: nn.Sequential(
        nn.Unflatten(1, (2, 2)), nn.BatchNorm1d(2), nn.Flatten()
    ),
    "xgnn's": lambda: xgnn.torch.BatchNorm(4),
}


def compiled(layer, mode):
    def run(*args):
        with xgnn.fusion(mode):
            return function(*args)

    torch.compiler.reset()
    function = torch.compile(layer, backend="aot_eager", fullgraph=True)
    return run


# Each sees an example without padding.
TRACES = {
    "eager": lambda layer: layer,
    "jit.trace": lambda layer: torchscript().trace(layer, (X, EDGES), check_trace=False),
    "compile": lambda layer: compiled(layer, "never"),
    "compile, fused": lambda layer: compiled(layer, "always"),
    "export": lambda layer: torch.export.export(layer, (X, EDGES)).module(),
}


class Normed(xgnn.torch.MessagePassing):
    def __init__(self, norm):
        super().__init__()
        self.norm = norm.double()

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return self.norm(x_i * x_j).sin()


class Bare(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm = norm.double()

    def forward(self, x, edge_index):
        return xgnn.ops.propagate(edge_index, lambda x_i, x_j: self.norm(x_i * x_j).sin(), x=x)


class ByKeyword(Normed):
    def message(self, x_j):
        return self.norm(input=x_j).sin()

    def aggregate(self, inputs, index, dim_size):  # so that eager torch keeps the padded rows
        return xgnn.ops.scatter(inputs, index, 0, dim_size)


class Merged(ByKeyword):
    def message(self, x_j):
        return self.norm(x_j.repeat(2, 1)).unflatten(0, (2, -1))[0]


def results(run, layer, edges):
    out = run(x := X.clone().requires_grad_(), edges)
    return out, torch.autograd.grad(out.sin().sum(), x), dict(layer.state_dict())


@pytest.mark.parametrize("trace", slow_among(TRACES, "compile, fused"))
@pytest.mark.parametrize(
    "norm", slow_among(NORMS, "torch's", "none, in evaluation", "with a length")
)
def test_padding_changes_no_output_gradient_or_statistic(norm, trace):
    layer, plain = Normed(NORMS[norm]()), Normed(NORMS[norm]())
    run = TRACES[trace](layer)
    holder = run if trace == "export" else layer
    holder.load_state_dict(plain.state_dict())  # tracing has run the layer
    assert_close(results(run, holder, PADDED), results(plain, plain, EDGES[:, :30]))


def with_a_hook(x):
    x.register_hook(lambda gradient: 2 * gradient)
    return x


def with_a_cond(x):
    return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))


@pytest.mark.slow
@pytest.mark.parametrize("inner", [with_a_hook, with_a_cond])
def test_a_norm_after_a_compiled_message_knows_nothing_of_its_padding(inner):
    class Inner(Normed):
        def message(self, x_j):
            return inner(self.norm(x_j))

    compiled(Inner(nn.BatchNorm1d(4)), "never")(X.clone().requires_grad_(), PADDED)
    rows = X[EDGES[0]]  # as many as there were edges
    assert_close(xgnn.torch.BatchNorm(4).double()(rows), nn.BatchNorm1d(4).double()(rows))


@pytest.mark.parametrize("trace", slow_among(TRACES, "compile", "compile, fused"))
@pytest.mark.parametrize("norm", ["torch's", "xgnn's"])
def test_edges_merged_with_another_axis_raise_only_if_some_are_padded(norm, trace):
    run = TRACES[trace](Merged(NORMS[norm]()))
    assert_close(run(X, EDGES), Merged(NORMS[norm]())(X, EDGES))
    with pytest.raises((RuntimeError, ValueError), match="would count the padded edges"):
        run(X, PADDED)


@pytest.mark.parametrize("trace", slow_among(TRACES, "compile", "compile, fused"))
def test_a_torch_norm_in_a_built_in_layer_leaves_padding_out_too(trace):
    network = torch.nn.Sequential(torch.nn.BatchNorm1d(2 * X.shape[1]), torch.nn.Tanh())
    layer, plain = [xgnn.torch.EdgeConv(copy.deepcopy(network)).double() for _ in range(2)]
    run = TRACES[trace](layer)
    holder = run if trace == "export" else layer
    holder.load_state_dict(plain.state_dict())
    assert_close(results(run, holder, PADDED), results(plain, plain, EDGES[:, :30]))


@pytest.mark.parametrize("trace", slow_among(TRACES, "compile", "compile, fused", "export"))
@pytest.mark.parametrize("norm", ["torch's", "xgnn's"])
def test_so_does_a_norm_in_a_function_of_ops_propagate(norm, trace):
    layer, plain = Bare(NORMS[norm]()), Bare(NORMS[norm]())
    run = TRACES[trace](layer)
    holder = run if trace == "export" else layer
    holder.load_state_dict(plain.state_dict())
    assert_close(results(run, holder, PADDED), results(plain, plain, EDGES[:, :30]))


@pytest.mark.parametrize("make", [Bare, ByKeyword])
def test_eagerly_and_fused_too(make):
    layer, plain = [make(NORMS["torch's"]()) for _ in range(2)]
    with xgnn.fusion("always"):
        assert_close(results(layer, layer, PADDED), results(plain, plain, EDGES[:, :30]))


def test_a_norm_on_running_statistics_takes_merged_edges():
    layer = Merged(nn.Sequential(NORMS["xgnn's"]().eval(), nn.Identity()))
    layer.other = NORMS["torch's"]()  # which trains, so the step is told of the padding
    assert_close(layer(X, PADDED), layer(X, EDGES[:, :30]))


BY_GRAPH = {
    **dict.fromkeys(["LayerNorm", "GraphNorm", "InstanceNorm"], (4,)),
    **dict.fromkeys(["PairNorm", "GraphSizeNorm", "MeanSubtractionNorm"], ()),
}


@pytest.mark.parametrize("make", [Normed, Bare])
@pytest.mark.parametrize("trace", slow_among(["eager", "jit.trace", "compile"], "compile"))
@pytest.mark.parametrize("name", BY_GRAPH)
def test_xgnns_other_norms_leave_padding_out_too(name, trace, make):
    layer = make(getattr(xgnn.torch, name)(*BY_GRAPH[name]))
    expected = results(layer, layer, EDGES[:, :30])
    assert_close(results(TRACES[trace](layer), layer, PADDED), expected)


@pytest.mark.parametrize("name", BY_GRAPH)
def test_and_eagerly_so_do_pygs(name):
    layer = Normed(getattr(torch_geometric.nn, name)(*BY_GRAPH[name]))
    assert_close(results(layer, layer, PADDED), results(layer, layer, EDGES[:, :30]))


@pytest.mark.parametrize("norm", ["torch's", "xgnn's"])
def test_under_fx_a_norm_in_a_function_refuses_padding_while_it_trains(norm):
    layer = Bare(NORMS[norm]()).eval()
    traced = pickle.loads(pickle.dumps(torch.fx.symbolic_trace(layer)))
    assert_close(traced(X, PADDED), layer(X, EDGES[:, :30]))
    assert_close(traced.train()(X, EDGES), layer.train()(X, EDGES))
    with pytest.raises(ValueError, match="would count the padded edges"):
        traced(X, PADDED)
