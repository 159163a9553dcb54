"""PyG's explainers give on xgnn's layers what they give on PyG's."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from support import layer_inputs as given
from support.layer_inputs import METADATA
from torch.testing import assert_close
from torch_geometric import explain

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSES = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}


def explained(model, algorithm, *inputs, node_mask="attributes", index=10):
    torch.manual_seed(0)
    explainer = explain.Explainer(model, algorithm, "model", CLASSES, node_mask, "object")
    return explainer(*inputs, index=index)


@pytest.fixture(scope="module")
def cora(shared_data):
    return xgnn.data.planetoid(shared_data / "Planetoid", "Cora").to("cpu")


def trained(name, data):
    """PyG's model and ours, with the weights of a short training of ours."""
    model = getattr(gnn, name)(data.num_features, 16, 2, data.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(15):
        optimizer.zero_grad()
        out = model(data.x, data.edge_index)[data.train_mask]
        torch.nn.functional.cross_entropy(out, data.y[data.train_mask]).backward()
        optimizer.step()
    return model, checkpoint.transfer(
        model, getattr(pyg, name)(data.num_features, 16, 2, data.num_classes)
    )


@pytest.mark.parametrize("name", ["GCN", pytest.param("GAT", marks=pytest.mark.slow)])
def test_gnn_explainer_on_a_cora_prediction(cora, name):
    ours, theirs = trained(name, cora)
    models = ours, gnn.accelerate(copy.deepcopy(theirs)), theirs
    *found, expected = (
        explained(model, explain.GNNExplainer(epochs=10), cora.x, cora.edge_index)
        for model in models
    )
    assert (
        2 < (expected.edge_mask > 0).sum() < 100
        and expected.edge_mask[expected.edge_mask > 0].std() > 0.01
    )
    for explanation in found:
        assert_close(explanation.edge_mask, expected.edge_mask)
        assert_close(explanation.node_mask, expected.node_mask)


def test_attention_explainer_on_cora(cora):
    found = [
        explained(model, explain.AttentionExplainer(), cora.x, cora.edge_index, node_mask=None)
        for model in trained("GAT", cora)
    ]
    assert found[1].edge_mask.any()
    assert_close(found[0].edge_mask, found[1].edge_mask)


def test_graph_mask_explainer_replaces_the_step():
    x, edge_index = (torch.tensor(make(given.Sizes(30, False))) for make in given.conv(5).values())
    ours = checkpoint.transfer(theirs := pyg.GCN(5, 4, 2, 3), gnn.GCN(5, 4, 2, 3))
    found = [
        explained(model, explain.GraphMaskExplainer(2, epochs=2, log=False), x, edge_index, index=1)
        for model in (ours, theirs)
    ]
    assert_close(found[0].edge_mask, found[1].edge_mask)


def test_a_heterogeneous_model():
    class Net(torch.nn.Module):
        def __init__(self, library, convert):
            super().__init__()
            self.first = library.HeteroConv(
                {kind: library.SAGEConv((-1, -1), 4) for kind in METADATA[1]}
            )
            self.second = convert(library.GraphSAGE(4, 3, 1), METADATA)

        def forward(self, x, edge_index):
            return self.second(self.first(x, edge_index), edge_index)["user"]

    inputs = [
        {kind: torch.tensor(x) for kind, x in make(given.Sizes(30, False)).items()}
        for make in given.TYPED_GRAPH.values()
    ]
    (theirs := Net(pyg, pyg.to_hetero))(*inputs)
    (ours := Net(gnn, gnn.to_hetero)).load_state_dict(theirs.state_dict())
    found = [explained(m, explain.GNNExplainer(epochs=3), *inputs, index=1) for m in (ours, theirs)]
    assert_close(found[0].edge_mask_dict, found[1].edge_mask_dict)
