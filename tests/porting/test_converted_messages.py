"""The messages of a converted model run fused."""

import jax
import pytest
import torch
import torch_geometric.nn as pyg
from support.porting import (
    EXAMPLE,
    OTHER,
    WIDTH as F,
    Calling,
    arguments,
    assert_agrees,
    assert_call_converts,
    padded,
)
from support.porting_layers import Own
from torch import nn

import xgnn
import xgnn.torch
from xgnn.flax import from_torch


def by_hand(net, x, edge_index):
    source, target = edge_index
    return torch.zeros_like(x).index_add_(0, target, net(x[source] * x[target]).relu())


class Attending(xgnn.torch.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j, index, size_i):
        return xgnn.ops.softmax((x_i * x_j).sum(-1, keepdim=True), index, None, size_i) * x_j


FUSED = {
    "a user's": Own,
    "by hand": lambda: Calling(by_hand, nn.Linear(F, F)),
    "on xgnn's base": Attending,
    "edge features": lambda: pyg.GINEConv(nn.Linear(F, F), edge_dim=4),
    "built in": lambda: xgnn.torch.ResGatedGraphConv(F, F),
    "accelerated": lambda: xgnn.torch.accelerate(Own()),
    "softmax": lambda: pyg.GENConv(F, F, norm=None),
    "masked edges": pyg.AGNNConv,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FUSED)
def test_messages_are_fused_on_one_sort(name):
    model = FUSED[name]()
    names = getattr(
        model, "names", ["x", "edge_index"] if name in ("softmax", "built in") else None
    )
    twin, given = (
        from_torch(model, **arguments(model, EXAMPLE, 0, names)),
        arguments(model, OTHER, 1, names),
    )
    with xgnn.fusion("always"):
        assert_agrees(twin, model, given, inputs := padded(given))
        step = jax.jit(jax.grad(lambda x, inputs: twin(**inputs | {"x": x}).sum()))
        text = step.lower(inputs["x"], inputs).as_text()
    rows = OTHER.edges + 5 + sum(OTHER.graphs) * (name == "masked edges")
    assert f"tensor<{rows}x{F}x" not in text and f"tensor<{rows}xi32>" in text
    assert text.count("@xgnn_group_both") == 1 and "stablehlo.scatter" not in text


def test_a_gather_and_a_sum_by_one_index_run_at_any_size():
    with xgnn.fusion("always"):
        assert_call_converts(lambda norm, x, batch: norm(x, batch), pyg.GraphNorm(F))
