"""A traced, compiled or exported model must stay right on graphs that it was not traced on."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_allclose
from support.backends import slow_among, torchscript
from support.layer_table import SIMPLE_CONVS
from support.pairs import covering
from torch.export import Dim

import xgnn
from xgnn import Graph, Layer, layers, ops
from xgnn.kernels import cuda
from xgnn.xla_ffi.lowering import targets

every_conv = pytest.mark.parametrize("conv", SIMPLE_CONVS)
pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")


class TwoLayers(Layer):
    conv: str

    def parts(self):
        conv = getattr(layers, self.conv)
        return {"conv1": conv(5, 8), "dropout": layers.Dropout(), "conv2": conv(8, 3)}

    def forward(self, m, x, edge_index):
        return m.conv2(m.dropout(ops.relu(m.conv1(x, edge_index))), edge_index)


class ByHand(torch.nn.Module):
    """The same as a torch user writes it, with the graph built inside."""

    def __init__(self, conv):
        super().__init__()
        conv = getattr(xgnn.torch, conv)
        self.conv1, self.dropout, self.conv2 = conv(5, 8), xgnn.torch.Dropout(), conv(8, 3)

    def forward(self, x, edge_index):
        graph = Graph.from_edge_index(edge_index, num_nodes=x.size(0))
        x = self.conv2(self.dropout(self.conv1(x, graph).relu()), edge_index)
        return x + ops.spmm(graph, x, reduce="max") + ops.softmax(x, x.argmax(1))


def sample(nodes, edges):
    generator = torch.Generator().manual_seed(nodes)
    x = torch.randn(nodes, 5, generator=generator)
    return x, torch.randint(nodes, (2, edges), generator=generator)


def with_graph(x, edge_index):
    return x, Graph.from_edge_index(edge_index, len(x))


EXAMPLE, OTHERS = sample(11, 37), [sample(6, 13), sample(40, 200)]


def export(model, inputs):
    dynamic = [{0: Dim.DYNAMIC}, {1: Dim.DYNAMIC}]
    if isinstance(inputs[1], Graph):
        dynamic[1] = jax.tree.map(lambda _: {0: Dim.DYNAMIC}, inputs[1])
    return torch.export.export(model, inputs, dynamic_shapes=dynamic)


def compiled(model, inputs, backend="aot_eager"):
    torch.compiler.reset()
    model = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    model(*inputs)
    return model


TRACERS = {
    "compile": compiled,
    "jit.trace": lambda model, inputs: torchscript().trace(model, inputs),
    "fx": lambda model, _: torch.fx.symbolic_trace(model),
    "export": lambda model, inputs: export(model, inputs).module(),
}


def check(traced, model, convert=lambda *inputs: inputs):
    for inputs in OTHERS:
        with torch._dynamo.config.patch(error_on_recompile=True):
            out = traced(*convert(*inputs))
        expected = model(*inputs)
        torch.testing.assert_close(out, expected)
        gradients = [
            torch.autograd.grad(y.sin().sum(), [p for _, p in sorted(m.named_parameters())])
            for y, m in ((out, traced), (expected, model))
        ]
        torch.testing.assert_close(*gradients)


def with_each_conv(tracer, conv):
    """The slow tracers meet each layer in the table of tracers."""
    return tracer if tracer in ("compile", "export") else (tracer, conv)


@every_conv
@pytest.mark.parametrize("tracer", slow_among(TRACERS, "compile", "export"))
@pytest.mark.parametrize(
    "make", [lambda c: xgnn.torch.module(TwoLayers(c)), ByHand], ids=["spec", "hand"]
)
@covering(lambda tracer, make, conv: [(make, with_each_conv(tracer, conv))])
def test_torch_tracers(tracer, make, conv):
    model = make(conv).eval()
    check(TRACERS[tracer](model, EXAMPLE), model)


@every_conv
@pytest.mark.parametrize("tracer", slow_among(["compile", "fx", "export"], "compile"))
@covering(lambda tracer, conv: [with_each_conv(tracer, conv)])
def test_torch_tracers_take_a_graph(tracer, conv):
    model = xgnn.torch.module(TwoLayers(conv)).eval()
    check(TRACERS[tracer](model, with_graph(*EXAMPLE)), model, with_graph)


def test_compile_takes_plain_arguments():
    conv, options = xgnn.torch.GATConv(5, 3), {"size": (11, 11), "return_attention_weights": True}
    torch.compiler.reset()
    out = torch.compile(conv, fullgraph=True, backend="aot_eager")(*EXAMPLE, **options)
    torch.testing.assert_close(out, conv(*EXAMPLE, **options))


@pytest.mark.slow
def test_inductor():
    model = ByHand("GCNConv").eval()
    check(compiled(model, EXAMPLE, "inductor"), model)


def test_fx_keeps_the_mode_the_checks_and_the_hooks():
    model = ByHand("GCNConv")
    model.conv2.register_forward_hook(lambda module, inputs, out: out + 1)
    traced = torch.fx.symbolic_trace(model.train())
    assert not torch.equal(traced(*EXAMPLE), traced(*EXAMPLE))
    torch.testing.assert_close(traced.eval()(*EXAMPLE), model.eval()(*EXAMPLE))
    with pytest.raises(ValueError, match="takes 5 input channels"):
        traced(EXAMPLE[0][:, :3], EXAMPLE[1])


def test_fx_traces_a_subclass():
    class Doubled(xgnn.torch.GCNConv):
        def forward(self, x, edge_index):
            return 2 * super().forward(x, edge_index)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = Doubled(5, 3)

        def forward(self, x, edge_index):
            return self.conv(x, edge_index)

    for model in (Model(), Doubled(5, 3)):
        check(torch.fx.symbolic_trace(model), model)


@pytest.mark.parametrize("tracer", ["jit.trace", "export"])
@pytest.mark.full  # so do the cells of the table of tracers, in a process that they share
def test_saved_traces_run_in_a_new_process(tmp_path, tracer):
    model = xgnn.torch.module(TwoLayers("GCNConv")).eval()
    if tracer == "jit.trace":
        torchscript().trace(model, EXAMPLE).save(tmp_path / "trace.pt")
        call = "torch.jit.load('trace.pt')(x, edge_index)"
    else:
        torch.export.save(export(model, with_graph(*EXAMPLE)), tmp_path / "program.pt2")
        call = "torch.export.load('program.pt2').module()(x, graph)"
    torch.save((*OTHERS[1], model(*OTHERS[1])), tmp_path / "case.pt")
    script = f"""
import torch, xgnn.torch
x, edge_index, expected = torch.load("case.pt")
graph = xgnn.Graph.from_edge_index(edge_index, len(x))
torch.testing.assert_close({call}, expected)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_first_use_may_be_inside_compile(tmp_path):
    script = """
import torch
from xgnn import Graph, ops
step = lambda x, index: ops.spmm(Graph.from_edge_index(index, x.shape[0]), x)
step = torch.compile(step, fullgraph=True, backend="eager")
assert step(torch.tensor([1.0, 2.0]), torch.tensor([[0, 1], [1, 1]])).tolist() == [0, 3]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def as_jax(inputs):
    return [jnp.asarray(x.numpy()) for x in inputs]


def jax_model(conv):
    model = xgnn.flax.module(TwoLayers(conv), rngs=nnx.Rngs(0))
    model.eval()
    return model


@every_conv
@pytest.mark.parametrize("takes_graph", [False, True], ids=["edge_index", "Graph"])
@covering(lambda takes_graph: [takes_graph])
def test_jax_export(conv, takes_graph):
    model = jax_model(conv)
    nodes, edges = jax.export.symbolic_shape("nodes, edges")
    x, index = jax.ShapeDtypeStruct((nodes, 5), np.float32), jax.ShapeDtypeStruct((2, edges), int)
    if takes_graph:
        index = jax.eval_shape(lambda index: Graph.from_edge_index(index, nodes), index)
    allowed = [jax.export.DisabledSafetyCheck.custom_call(target) for target in targets()]
    exported = jax.export.export(jax.jit(lambda *inputs: model(*inputs)), disabled_checks=allowed)(
        x, index
    )
    restored = jax.export.deserialize(exported.serialize())
    for inputs in map(as_jax, OTHERS):
        out = restored.call(*(with_graph(*inputs) if takes_graph else inputs))
        assert_allclose(out, model(*inputs), 1e-5, 1e-6)


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_the_lowered_step_holds_the_custom_calls(platform):
    graphdef, parameters, rest = nnx.split(jax_model("GCNConv"), nnx.Param, ...)

    def loss(parameters, x, edge_index):
        return nnx.merge(graphdef, parameters, rest)(x, edge_index).sum()

    traced = jax.jit(jax.grad(loss)).trace(parameters, *as_jax(EXAMPLE))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    if platform == "tpu" or (platform == "cuda" and not cuda.build().runtime):
        assert "@xgnn_contract_" not in text
        assert "stablehlo.scatter" in text
    else:
        assert f"custom_call @xgnn_contract_{platform}" in text
        assert f"custom_call @xgnn_group_both_{platform}" in text
        assert "stablehlo.scatter" not in text
