"""The weights of PyG's earlier releases give the outputs that they gave there.

The file holds random weights, inputs, and the outputs of each release's own layer in evaluation
mode, which ran on plain torch in place of torch_scatter.
"""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import torch_geometric.nn
from support.hosts import HOSTS

import xgnn
from xgnn import checkpoint, layers, ops

STORED = safetensors.numpy.load_file(
    Path(__file__).parents[1] / "files/checkpoint-older-pyg.safetensors"
)
STEP, BACK = "x, e -> x", "target_to_source"
# Early GCNConv and ARMAConv read some edges backwards, so those get an undirected graph.
ROWS = {
    "1.3.2 ARMAConv": (layers.ARMAConv(4, 4, 2, 3, flow=BACK), "x undirected"),
    "1.3.2 ARMAConv-shared": (layers.ARMAConv(4, 4, 2, 3, True, flow=BACK), "x undirected"),
    "1.3.2 ARMAConv-single": (layers.ARMAConv(4, 4, flow=BACK), "x undirected"),
    "1.3.2 GATConv": (layers.GATConv(4, 2, heads=2), "x edges"),
    "1.3.2 GCNConv": (layers.GCNConv(4, 4), "x undirected"),
    "1.3.2 GraphConv": (layers.GraphConv(4, 4), "x edges"),
    "1.3.2 NNConv": (layers.NNConv(4, 4, layers.Linear(2, 16)), "x edges attr"),
    "1.4.3 BatchNorm": (layers.BatchNorm(4), "x"),
    "1.4.3 RGCNConv": (layers.RGCNConv(4, 4, 2, 2, aggr="add"), "x edges types"),
    "1.4.3 SAGEConv": (layers.SAGEConv(4, 4), "x edges"),
    "1.5.0 GATConv": (layers.GATConv(4, 2, heads=2), "x edges"),
    "1.5.0 GraphConv": (layers.GraphConv(4, 4, "mean"), "x edges"),
    "1.5.0 SAGEConv": (layers.SAGEConv(-1, 4), "x edges"),
    "1.6.3 CGConv": (layers.CGConv(4, 2), "x edges attr"),
    "1.6.3 GATConv": (layers.GATConv(4, 2, heads=2), "x edges"),
    "1.6.3 TransformerConv": (layers.TransformerConv(4, 2, heads=2), "x edges"),
    "1.7.2 ChebConv": (layers.ChebConv(4, 4, 3), "x edges"),
    "1.7.2 GENConv": (layers.GENConv(4, 4, learn_t=True, bias=True), "x edges"),
    "1.7.2 GMMConv": (layers.GMMConv(4, 4, 2, 2), "x edges attr"),
    "1.7.2 LayerNorm": (layers.LayerNorm(4), "x"),
    "1.7.2 Sequential": (
        layers.Sequential(
            "x, e", [(layers.GCNConv(4, 4), STEP), ops.relu, (layers.GraphConv(4, 4), STEP)]
        ),
        "x edges",
    ),
    "1.7.2 TAGConv": (layers.TAGConv(4, 4, 2), "x edges"),
    "2.0.4 TAGConv": (layers.TAGConv(4, 4, 2), "x edges"),
}


def state_of(row):
    start = f"{row}/state/"
    return {name.removeprefix(start): x for name, x in STORED.items() if name.startswith(start)}


@pytest.mark.parametrize("row", ROWS)
def test_the_outputs_are_that_releases(row):
    """It goes by way of NNX, and runs in torch, which has nothing to compile."""
    spec, names = ROWS[row]
    inputs = [STORED[f"inputs/{name}"] for name in names.split()]
    in_nnx = checkpoint.transfer(state_of(row), HOSTS[1].build(spec))
    model = checkpoint.transfer(in_nnx, xgnn.torch.module(spec)).eval()
    np.testing.assert_allclose(model(*inputs).detach(), STORED[f"{row}/out"], 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("row", "spec", "message"),
    [
        ("1.3.2 SAGEConv-loops", layers.SAGEConv(4, 4), "took the mean over self-loops"),
        ("1.4.3 SAGEConv", layers.SAGEConv(-1, 4), "needs in_channels"),
        ("1.3.2 GraphConv", layers.GraphConv(4, 4, "max"), "before it aggregated"),
        ("1.4.3 RGCNConv", layers.RGCNConv(4, 4, 2, 2), "make it with aggr='add'"),
        ("1.3.2 ARMAConv-single", layers.ARMAConv(4, 4), "with flow='target_to_source'"),
        ("1.7.2 ChebConv", layers.ChebConv(4, 4, 2), "not in the model: lins.2.weight"),
    ],
)
def test_another_formula_is_refused(row, spec, message):
    with pytest.raises(ValueError, match=message):
        checkpoint.transfer(state_of(row), xgnn.torch.module(spec))


def test_a_norm_that_has_run_is_not_dropped():
    state = state_of("1.6.3 CGConv") | {"bn.num_batches_tracked": np.array(3)}
    with pytest.raises(ValueError, match=r"not in the model: bn\.weight"):
        checkpoint.transfer(state, xgnn.torch.CGConv(4, 2))


def test_the_root_of_a_spline_conv():
    source = xgnn.torch.SplineConv(4, 4, 1, 2)
    state = source.state_dict()
    state["root"] = state.pop("lin.weight").T
    target = checkpoint.transfer(state, xgnn.torch.SplineConv(4, 4, 1, 2))
    torch.testing.assert_close(target.state_dict(), source.state_dict())


def test_the_spare_slice_of_a_lazy_arma_conv():
    theirs = torch_geometric.nn.ARMAConv(-1, 4)
    theirs(*(inputs := [torch.tensor(STORED[f"inputs/{name}"]) for name in ("x", "edges")]))
    assert len(theirs.root_weight) == 2
    ours = checkpoint.transfer(theirs, xgnn.torch.ARMAConv(-1, 4))
    assert checkpoint.verify(theirs, ours, *inputs)


def test_the_moments_follow_their_weights(tmp_path):
    state = {name: torch.tensor(x) for name, x in state_of("1.7.2 ChebConv").items()}
    source = torch.nn.ParameterDict(state)
    first = torch.optim.Adam(source.parameters())
    sum((weight**2).sum() for weight in source.parameters()).backward()
    first.step()
    torch.save({"model": source.state_dict(), "optimizer": first.state_dict()}, tmp_path / "run")
    target = xgnn.torch.ChebConv(4, 4, 3)
    checkpoint.load(target, tmp_path / "run", second := torch.optim.Adam(target.parameters()))
    found = [second.state[lin.weight]["exp_avg"].T for lin in target.lins]
    torch.testing.assert_close(torch.stack(found), first.state[source["weight"]]["exp_avg"])


def test_an_old_arma_conv_sends_from_target_to_source():
    state, x = state_of("1.3.2 ARMAConv-single"), STORED["inputs/x"][:3]
    model = checkpoint.transfer(state, xgnn.torch.ARMAConv(4, 4, flow=BACK))
    expected = np.roll(x, -1, 0) @ state["ws.0"][0] + x @ state["vs.0"][0] + state["bias.0"][0]
    found = model(x, np.array([[0, 1, 2], [1, 2, 0]])).detach()
    np.testing.assert_allclose(found, expected.clip(0), 1e-5, 1e-5)
