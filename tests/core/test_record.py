"""`Data` as a plain record, and as a pytree."""

import copy

import jax
import numpy as np
import pytest
import torch

import xgnn
from xgnn import Graph
from xgnn.data import Data

X = np.arange(36.0, dtype=np.float32).reshape(12, 3)
EDGES = np.array([[0, 1], [1, 2]])


def test_data_holds_any_field():
    data = Data(pos=X, edge_index=EDGES, name="grid", num_nodes=20)
    assert repr(data) == "Data(edge_index=[2, 2], name='grid', num_nodes=20, pos=[12, 3])"
    assert data.batch is None
    changed = Data(**vars(data) | {"x": X, "edge_index": None})
    assert vars(changed).keys() == {"pos", "name", "num_nodes", "x"}
    assert vars(copy.copy(data)).keys() == vars(data).keys()
    with pytest.raises(AttributeError, match="colour"):
        data.colour  # noqa: B018
    with pytest.raises(AttributeError, match="graph_mask; only a padded batch has it"):
        data.graph_mask  # noqa: B018


def test_numbers_are_static_under_jit():
    xgnn.to_jax(X)  # the adapter registers the pytree
    step = jax.jit(lambda data: data.pos[: data.num_nodes])
    assert step(Data(pos=X, name="grid", num_nodes=2)).shape == (2, 3)


@pytest.mark.parametrize("compiled", [False, True])
def test_to_reaches_every_array_and_keeps_the_rest(compiled):
    if compiled and torch.__version__ < "2.13":
        pytest.skip("this torch cannot compile vars() of an object")
    x = torch.tensor(X) if compiled else X
    graph = Graph.from_edge_index(torch.tensor(EDGES) if compiled else EDGES)
    data = Data(x={"user": x, ("a", "b"): [x, None], "item": (x, 3)}, edge_index=graph, name="n")

    def move(data):
        moved = data.to("meta")
        return moved.x, moved.edge_index, moved.name

    move = torch.compile(move, fullgraph=True, backend="eager") if compiled else move
    found, edges, name = move(data)
    assert list(found) == list(data.x) and data.x["user"] is x
    assert found["user"].is_meta and found["a", "b"][0].is_meta and found["item"][0].is_meta
    assert (found["a", "b"][1], found["item"][1], name) == (None, 3, "n")
    assert isinstance(edges, Graph) and edges.by_source.rowptr.is_meta


def test_the_counts_follow_the_fields():
    assert Data(x=np.ones((3, 4, 5))).num_features == 5
    assert Data(y=np.eye(4, dtype=int)).num_classes == 4
    assert Data(y=np.array([[0], [2]])).num_classes == 3
    assert Data(edge_index=np.array([[0], [1]]), n_id=np.arange(5)).num_nodes == 5
