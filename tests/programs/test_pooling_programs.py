"""The Graph U-Net and the digits examples."""

import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn
from flax import nnx
from numpy.testing import assert_allclose

import xgnn
from xgnn import layers, ops

EXAMPLES = Path(__file__).parents[2] / "examples"
FULL, SLOW, JAX_DEFAULTS = pytest.mark.full, pytest.mark.slow, pytest.mark.jax_defaults
OPTIONS = 1433, 32, 7, 3, [2000 / 2708, 0.5]


@pytest.fixture(scope="module")
def unet():
    return runpy.run_path(str(EXAMPLES / "graph_unet.py"))


@pytest.fixture(scope="module")
def cora(shared_data):
    return xgnn.data.planetoid(shared_data / "Planetoid", "Cora")


@FULL
@pytest.mark.parametrize("framework", ["torch", pytest.param("jax", marks=JAX_DEFAULTS)])
def test_the_unet_learns(unet, cora, framework):
    """A short run. The example's five full ones are in docs/pooling.md."""
    assert unet["accuracy"](cora, unet[f"in_{framework}"], seed=0, epochs=40) > 0.7


@SLOW
def test_the_unet_gives_pygs_outputs_on_cora(cora):
    """In float64, where rounding decides no place in the ranking."""
    theirs = torch_geometric.nn.GraphUNet(*OPTIONS).double()
    x, edge_index = torch.tensor(cora.x).double(), torch.tensor(cora.edge_index)
    expected = theirs(x, edge_index).detach()
    ours = xgnn.checkpoint.transfer(theirs, xgnn.torch.GraphUNet(*OPTIONS))
    out, needed = ours(x, edge_index, return_needed=True)
    torch.testing.assert_close(out, expected)

    def jitted(capacity):
        model = xgnn.flax.GraphUNet(*OPTIONS, capacity=capacity, rngs=nnx.Rngs(0))
        run = nnx.jit(lambda model, *inputs: model(*inputs, return_needed=True))
        return run(xgnn.checkpoint.transfer(theirs, model), x.numpy(), cora.edge_index)

    out, same = jitted(needed.tolist())
    assert_allclose(out, expected, 1e-7, 1e-9)
    assert same.tolist() == needed.tolist()
    with pytest.raises(Exception, match=f"{needed[0]} edges do not fit a capacity of 1000"):
        jax.block_until_ready(jitted(1000))


@SLOW
def test_a_unet_that_outgrows_its_capacity_gives_nan_where_it_cannot_raise(unet):
    model = xgnn.flax.GraphUNet(*OPTIONS, capacity=[900, 20], rngs=nnx.Rngs(0))
    inputs = map(xgnn.to_jax, unet["random_graph"](30))
    with mock.patch.object(xgnn.kernels.switches, "portable", True):
        out, needed = jax.jit(lambda *inputs: model(*inputs, return_needed=True))(*inputs)
    jax.clear_caches()
    assert np.isnan(out).all() and needed[0] < 900 and needed[1] > 20


class WithDropoutAdj(torch.nn.Module):
    """As the user who reported it wrote it."""

    def __init__(self):
        super().__init__()
        self.unet = xgnn.torch.GraphUNet(*OPTIONS)

    def forward(self, x, edge_index):
        options = {"force_undirected": True, "num_nodes": x.size(0), "training": self.training}
        edge_index, _ = ops.dropout_adj(edge_index, p=0.2, **options)
        x = torch.nn.functional.dropout(x, 0.92, self.training)
        return self.unet(x, edge_index).log_softmax(1)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@SLOW
def test_the_traced_unet_equals_eager_in_a_new_process(unet, tmp_path):
    graphs, cases = [unet["random_graph"](nodes) for nodes in (12, 20, 50, 100, 1)], {}
    for model in (xgnn.torch.module(unet["Net"]()), WithDropoutAdj()):
        for training in (False, True):
            name = f"{type(model).__name__}-{training}.pt"
            example = unet["random_graph"](30)
            torch.jit.trace(model.train(training), example, check_trace=False).save(tmp_path / name)
            torch.manual_seed(1)
            cases[name] = [model(*graph).detach() for graph in graphs]
    torch.save((graphs, cases), tmp_path / "cases")
    script = """
import torch, xgnn.torch
graphs, cases = torch.load("cases")
for name, expected in cases.items():
    traced = torch.jit.load(name)
    torch.manual_seed(1)
    torch.testing.assert_close([traced(*graph) for graph in graphs], expected)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("framework", "epochs", "least"),
    [
        pytest.param("torch", 2, 0.5, marks=SLOW),
        pytest.param("torch", None, 0.93, marks=FULL),
        pytest.param("jax", None, 0.93, marks=[FULL, JAX_DEFAULTS]),
    ],
)
def test_digits(framework, epochs, least):
    script = runpy.run_path(str(EXAMPLES / "digits.py"))
    script["accuracy"].__globals__["EPOCHS"] = epochs or script["EPOCHS"]
    with mock.patch.object(layers, "max_pool", wraps=layers.max_pool) as pool:
        score = script["accuracy"](script[f"in_{framework}"])
    print(f"Digits in {framework}: {score:.1%}")
    assert score >= least
    if framework == "jax":
        assert pool.call_count == 2  # it was traced once to train, and once to predict
