"""Layers and aggregations that users write on xgnn's base classes."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import layer_inputs
from support.backends import to_numpy
from support.hosts import HOSTS
from support.layer_inputs import Sizes
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers, ops

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
X, EDGES = INPUTS = ROWS[0].inputs()
TENSORS = torch.tensor(X), torch.tensor(EDGES)
ATTR, TYPES = (make(Sizes(30, False)) for make in (layer_inputs.edges(2), layer_inputs.edge_types))


class Difference(layers.MessagePassing):
    nn: object
    aggr: object = "max"

    def parts(self):
        return {"nn": self.nn}

    def message(self, m, edges):
        return edges.apply(m.nn, ops.concat([edges.x_i, edges.x_j - edges.x_i]))


class Range(layers.Aggregation):
    def reduce(self, m, groups, x):
        return ops.aggregate(groups, x, "max") - ops.aggregate(groups, x, "min")


@every_host
@pytest.mark.parametrize("aggr", ["max", ["mean", "softmax"], Range()], ids=repr)
def test_a_users_layer_and_aggregation(host, aggr):
    mlp = layers.MLP([10, 4, 3])
    source = xgnn.torch.EdgeConv(mlp, aggr).eval()
    spec = Difference(mlp, aggr)
    model = checkpoint.transfer(source, host.build(spec, *INPUTS))
    assert_allclose(host.call(spec, model, *INPUTS), to_numpy(source(*INPUTS)), 1e-5, 1e-5)


class EdgesAlone(layers.MessagePassing):
    def message(self, m, edges):
        return edges.attr


@every_host
def test_a_users_layer_may_have_only_edge_features(host):
    inputs = None, EDGES, ATTR, (9, 9)
    out = host.call(EdgesAlone(), host.build(EdgesAlone(), *inputs), *inputs)
    assert_allclose(out, np.eye(9)[EDGES[1]].T @ ATTR, 1e-5, 1e-5)


class Direction(layers.MessagePassing):
    def parts(self):
        return {"lin": layers.Linear(5, 3, bias=False)}

    def update(self, m, aggregated, x):
        out = m.lin(aggregated + x)
        return out / (out * out).sum(-1)[:, None] ** 0.5


def test_a_padded_node_reaches_no_gradient_through_update():
    conv, padded = xgnn.torch.module(Direction()), np.append(X, X[:1] * 0, 0)
    outputs = conv(*INPUTS), conv(padded, EDGES, batch=np.array([0] * 9 + [-1]))[:9]
    torch.testing.assert_close(*[torch.autograd.grad(x.sum(), conv.lin.weight) for x in outputs])


class OwnForward(layers.MessagePassing):
    def parts(self):
        return {"lin": layers.Linear(5, 1)}

    def forward(self, m, x, edge_index):
        return super().forward(m, m.lin(x), edge_index)


class OwnModule(xgnn.torch.EdgeConv):
    def forward(self, x, edge_index):
        return 2 * super().forward(x, edge_index)


def test_no_batch_goes_to_a_step_that_cannot_take_it():
    batch = torch.tensor(layer_inputs.batch(Sizes(30, False)))
    steps = [
        (OwnModule(layers.MLP([10, 5])), "x, edges -> x"),
        (layers.GraphNorm(5), "x, graphs -> x"),
        (OwnForward(), "x, edges -> x"),
    ]
    model = xgnn.torch.Sequential("x, edges, graphs", steps)
    torch.testing.assert_close(model(*TENSORS, batch, batch=batch), model(*TENSORS, batch))
    pool = xgnn.torch.SAGPooling(5, 1, GNN=lambda *_: OwnForward())
    assert pool(*TENSORS, batch=batch)[3].tolist() == [0, 1, 2]


def test_a_step_that_names_the_batch_gets_it_as_a_keyword():
    batch = torch.tensor(layer_inputs.batch(Sizes(30, False)))
    conv = xgnn.torch.GINConv(layers.MLP([5, 4, 3], norm="graph_norm"))
    model = xgnn.torch.Sequential("x, edges, batch", [(conv, "x, edges, batch -> x")])
    torch.testing.assert_close(model(*TENSORS, batch), conv(*TENSORS, batch=batch))


def test_numpy_edges_follow_x_to_its_device_without_parameters():
    assert xgnn.torch.LGConv()(TENSORS[0].to("meta"), EDGES).is_meta
