"""What a converted model takes and gives: a `Data`, dicts, a `Graph` and numbers."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support.porting import (
    EXAMPLE,
    OTHER,
    WIDTH as F,
    Calling,
    Sizes,
    arguments,
    assert_agrees,
    assert_close,
    call,
    fields,
    in_numpy,
    padded,
)
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData

import xgnn
import xgnn.torch
from xgnn.flax import ConversionError, from_torch


class OnData(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = pyg.GINConv(nn.Linear(F, F)), nn.BatchNorm1d(F)
        self.last = nn.BatchNorm1d(F)

    def forward(self, data):
        x = self.norm(self.conv(data.x, data.edge_index))
        x = x if data.edge_weight is None else x * data.edge_weight.sum()
        return self.last(pyg.global_mean_pool(x, data.batch, data.num_graphs))


def graphs(*counts):
    torch.manual_seed(len(counts))
    made = [(torch.randn(n, F), torch.randint(n, (2, 2 * n))) for n in counts]
    return [Data(x, edge_index, y=torch.tensor([1]), name=str(len(x))) for x, edge_index in made]


def test_a_data_in_torch_is_a_padded_batch_of_the_loaders_in_jax():
    twin = from_torch(model := OnData(), Batch.from_data_list(graphs(4, 5)))
    others = graphs(6, 3, 7, 4)
    expected = model(Batch.from_data_list(others))
    assert_close(nnx.clone(twin)(Batch.from_data_list(others)), expected)
    for as_graph in (False, True):
        (batch,) = xgnn.data.DataLoader(
            others, 6, framework="jax", kinds={"name": None}, as_graph=as_graph
        )
        assert_close(call(nnx.clone(twin), batch), torch.cat([expected, torch.zeros(2, F)]))
    batch.edge_weight = np.ones(3, "f")
    with pytest.raises(ConversionError, match=r"data\['edge_weight'\], which the example lacked"):
        twin(batch)


def test_a_sampled_batch_has_its_padded_nodes_left_out():
    class Sampled(nn.BatchNorm1d):
        def forward(self, data):
            return super().forward(data.x)[: data.batch_size]

    whole = xgnn.data.Data(**in_numpy(arguments(None, OTHER, names=["x", "edge_index"])))
    example, plain, filled = (
        next(iter(xgnn.data.NeighborLoader(whole, [2], batch_size=size, seed=0, **options)))
        for size, options in ((2, {}), (4, {"framework": "torch"}), (4, {"framework": "jax"}))
    )
    assert len(filled.x) > len(plain.x)
    assert_close(call(from_torch(model := Sampled(F), example), filled), model(plain))


def test_types_of_nodes_as_dicts_and_as_a_data():
    def typed(sizes):
        given, data = fields(sizes), HeteroData()
        data["a"].x, data["b"].x = given["x"], given["x_0"].repeat(2, 1)
        data["a", "b"].edge_index = data["b", "a"].edge_index = given["edge_index"]
        return data

    example, other = typed(EXAMPLE), typed(OTHER)
    model = pyg.to_hetero(pyg.GraphSAGE(F, F, 2), example.metadata())
    expected = model(other.x_dict, other.edge_index_dict)
    twin = from_torch(model, example.x_dict, example.edge_index_dict)
    whole = from_torch(
        Calling(lambda m, data: m(data.x_dict, data.edge_index_dict), model), data=example
    )
    data = xgnn.data.from_pyg(other)
    for found in (call(twin, data.x, data.edge_index), call(whole, data=data)):
        assert found.keys() == expected.keys()
        for kind, x in found.items():
            assert_close(x, expected[kind])


def test_a_graph_and_a_data_may_go_in_and_come_out():
    def doubled(graph, x):
        return Data(x=xgnn.ops.spmm(graph, x), note="text", count=len(x))

    def given(sizes):
        own = fields(sizes)
        return {
            "graph": xgnn.Graph.from_edge_index(own["edge_index"], len(own["x"])),
            "x": own["x"],
        }

    twin, other = from_torch(Calling(doubled), **given(EXAMPLE)), given(OTHER)
    found = twin(**other)
    assert_close(found.x, doubled(**other).x)
    assert (found.note, found.count) == ("text", len(other["x"]))


def test_integers_are_free_and_other_options_are_checked():
    model = Calling(lambda x, rows, scale: x[:rows] * scale + rows)
    twin, x = from_torch(model, x=torch.randn(5), rows=3, scale=0.5), np.arange(9, dtype="f")
    assert_close(twin(x=x, rows=7, scale=0.5), x[:7] * 0.5 + 7)
    traced = jax.jit(lambda rows: twin(x=x, rows=rows, scale=0.5))
    assert_close(traced(2), np.array([2, 2.5, 0], "f"))
    with pytest.raises(
        ConversionError, match=r"'scale'\] is 2.0, but the model was converted for 0.5"
    ):
        twin(x=x, rows=7, scale=2.0)


@pytest.mark.parametrize(
    "sizes", [Sizes((2,), 0), Sizes((3, 1, 1), 1), Sizes((5, 4, 4), 13)], ids=str
)
def test_an_example_fixes_nothing_by_chance(sizes):
    """With no edge or one, with one graph, and with as many edges as nodes."""
    model = Calling(
        lambda conv, x, edge_index, batch: pyg.global_max_pool(conv(x, edge_index), batch),
        pyg.SGConv(F, 2),
    )
    example, other = (arguments(model, own, names=model.names) for own in (sizes, OTHER))
    for first, second in ((example, other), (other, example)):
        twin = from_torch(model, **first)
        twin.set_capacities(global_max_pool=3)
        assert_agrees(twin, model, second, padded(second, edges=min(sizes.edges, 1)))


@pytest.mark.parametrize("pool", [pyg.global_add_pool, xgnn.torch.global_add_pool])
def test_a_loader_may_have_another_batch_size_than_the_example(pool):
    model = Calling(lambda lin, data: pool(lin(data.x), data.batch), nn.Linear(F, 2))
    graphs = [Data(x=torch.randn(nodes, F)) for nodes in (4, 2, 3, 5, 2)]
    twin = from_torch(model, data=Batch.from_data_list(graphs[:3]))
    for size in (2, 5):
        (batch,) = xgnn.data.DataLoader(graphs[:size], size, framework="jax")
        assert_close(call(twin, data=batch), model(data=Batch.from_data_list(graphs[:size])))
    twin.set_capacities(global_add_pool=7)
    assert call(twin, data=batch).shape == (7, 2)


def test_a_list_in_place_of_an_array_is_named():
    twin = from_torch(Calling(lambda data: data.x * 2), data=Data(torch.ones(3, 2)))
    with pytest.raises(TypeError, match=r"\['x'\] is a list, tuple or dict; expected an array"):
        twin(data=xgnn.data.Data(x=[[1.0, 2.0]]))
