"""A user's own torch modules keep their meaning inside xgnn's layers."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close

import xgnn.torch as gnn

KINDS = ["u", "i"], [("u", "buys", "i"), ("i", "bought", "u")]
EDGES = torch.tensor([[0, 1], [1, 2]])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.a, self.b = gnn.SAGEConv(2, 2), nn.Linear(2, 2), nn.Linear(2, 2)

    def forward(self, x, edge_index):
        return self.b(self.a(self.conv(x, edge_index)))


def test_to_hetero_keeps_a_tie_within_each_type():
    model = Model()
    model.b.weight = model.a.weight
    typed = gnn.to_hetero(model, KINDS)
    assert typed.a.u.weight is typed.b.u.weight
    assert typed.a.i.weight is typed.b.i.weight
    assert typed.a.u.weight is not typed.a.i.weight
    assert typed.a.u.bias is not typed.b.u.bias


def test_a_tie_across_levels_is_shared_by_all_types():
    model = Model()
    model.a.weight, model.own = model.conv.lin_l.weight, model.b.weight
    typed = gnn.to_hetero(model, KINDS)
    assert typed.own is typed.b.u.weight is typed.b.i.weight
    assert typed.a.u.weight is typed.a.i.weight is typed.conv.u__buys__i.lin_l.weight
    out = typed(dict.fromkeys("ui", torch.ones(3, 2)), dict.fromkeys(KINDS[1], EDGES))
    assert out["u"].shape == (3, 2)


def padded_inputs():
    x = torch.randn(3, 2) + 3
    return x, torch.cat([x, torch.zeros(4, 2)]), torch.tensor([0] * 3 + [-1] * 4)


@pytest.mark.parametrize(
    "norm", [pyg.GraphNorm(2), pyg.LayerNorm(2), pyg.InstanceNorm(2), pyg.PairNorm()], ids=str
)
def test_a_norm_of_pygs_leaves_out_padded_nodes(norm):
    conv, (x, padded, batch) = gnn.GINConv(nn.Sequential(nn.Linear(2, 2), norm)), padded_inputs()
    assert_close(conv(padded, EDGES, batch=batch)[:3], conv(x, EDGES, batch=batch[:3]))


def test_a_trace_refuses_padding_for_a_norm_of_pygs():
    conv, (_, padded, batch) = gnn.GINConv(nn.Sequential(pyg.LayerNorm(2))), padded_inputs()
    run = torch.compile(lambda b: conv(padded, EDGES, batch=b), backend="eager", fullgraph=True)
    assert_close(run(batch * 0), conv(padded, EDGES))
    with pytest.raises(RuntimeError, match="LayerNorm would count the padded rows"):
        run(batch)


def test_a_sync_batch_norm_gets_only_real_nodes(monkeypatch):
    """Across processes it needs GPUs, so this looks at the rows that it is given."""
    rows = []
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(nn.SyncBatchNorm, "forward", lambda _, x: rows.append(len(x)) or x)
    _, padded, batch = padded_inputs()
    gnn.GINConv(nn.Sequential(nn.SyncBatchNorm(2)))(padded, EDGES, batch=batch)
    assert rows == [3]
