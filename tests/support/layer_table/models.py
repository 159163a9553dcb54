"""The dense layers, and the networks of several layers."""

import copy

import numpy as np
import torch
import torch_geometric.nn as pyg
from torch_geometric.nn.models import node2vec

from support import layer_inputs as given
from support.layer_table.rows import (
    ATTR,
    DEGREES,
    REVERSED,
    WEIGHTED,
    Make,
    Own,
    Row,
    conv,
    norm,
)
from xgnn import Layer, layers

# PyG's Node2Vec asks for a compiled sampler when it is made. The tests use only the rest of it.
if not node2vec.WITH_PYG_LIB:
    node2vec.WITH_PYG_LIB, torch.ops.pyg.random_walk = True, NotImplemented

TABLE = 50  # rows of an embedding, enough for the nodes of every test


class Adapted(Make):
    """An oracle that shares no array with the row, and takes a row's inputs by their names."""

    def build(self, library):
        model = copy.deepcopy(super().build(library))
        if isinstance(model, pyg.CorrectAndSmooth):
            call = model.forward
            model.forward = lambda y_soft, y_true, mask, edge_index, edge_weight=None: call(
                y_soft, y_true, mask, edge_index, edge_weight
            )
        return model


def probabilities(sizes):
    """Small, so that few sums of them are clipped."""
    return np.abs(given.nodes(3)(sizes)) / 5


def labels(name, *args, inputs, exempt=(), **options):
    exempt = dict(exempt, test_a_wrong_width_is_named="it takes any number of classes")
    inputs |= {"edge_index": given.edge_index()}
    return Row(name, *args, inputs=inputs, exempt=exempt, **options)


def correct_and_smooth(*args, on=(), **options):
    inputs = {
        "y_soft": probabilities,
        "y_true": lambda sizes: sizes.pad(np.array([2, 0, 1, 0, 1]), -1),
        "mask": lambda sizes: sizes.pad(np.array([5, 0, 3, 2, 7]), -1),
    }
    exempt = whole("the labels have a row for each known node of the whole graph", alone=True)
    oracle = Adapted("CorrectAndSmooth", *args, **options)
    inputs = inputs | dict(on)
    return labels("CorrectAndSmooth", *args, inputs=inputs, exempt=exempt, oracle=oracle, **options)


def whole(reason, alone=False):
    """For a layer that takes no shard of a graph, or even no batch of graphs."""
    tests = ["test_outputs_gradients_and_statistics_are_the_whole_graphs", "test_in_shard_map"]
    tests += ["test_a_graph_gets_the_same_output_alone_and_in_a_batch"] * alone
    return dict.fromkeys(tests, reason)


def light_gcn(*args, on, **options):
    exempt = whole("its weights are the nodes of one graph", alone=True)
    exempt["test_a_wrong_width_is_named"] = "it takes no features"
    inputs = {"edge_index": given.edge_index(), "edge_label_index": given.edge_index(seed=1)} | on
    options["oracle"] = Adapted("LightGCN", TABLE, *args, **options)
    return Row("LightGCN", TABLE, *args, inputs=inputs, exempt=exempt, view=column, **options)


def column(scores):
    return [scores.reshape(-1, 1)]


def deep(*args, on=(), **options):
    return conv("DeepGCNLayer", *args, x=4, on=dict(on), **options)


def steps(arguments, layer, description):
    return Make("Sequential", arguments, [(layer, description)])


MOLECULES = given.conv(5) | ATTR | given.BATCH
ONE_GRAPH = whole("it pools each graph")

MODELS = [
    Row("Linear", 5, 3, inputs={"x": given.nodes(5)}),
    Row("Embedding", 7, 3, 2, inputs={"input": given.ids(7)}),
    norm("MLP", [4, 6, 5, 3]),
    norm(
        "MLP",
        in_channels=-1,
        hidden_channels=6,
        out_channels=3,
        num_layers=2,
        act="prelu",
        act_first=True,
        norm="layer_norm",
        plain_last=False,
        bias=[True, False],
    ),
    norm("MLP", [4, 30, 3], dropout=0.5, act="gelu", norm=None, random=True),
    *(
        Row("JumpingKnowledge", mode, 4, 3, inputs={"xs": given.several(4, 3)})
        for mode in ("cat", "max", "lstm")
    ),
    conv("GCN", 5, 4, 3, 2, norm="batch_norm", jk="cat", on=WEIGHTED | given.BATCH),
    conv(
        "GCN",
        -1,
        4,
        2,
        dropout=0.5,
        act="leaky_relu",
        act_kwargs={"negative_slope": 0.3},
        cached=True,
        x=5,
        random=True,
    ),
    conv(
        "GraphSAGE",
        5,
        4,
        2,
        3,
        norm="graph_norm",
        act_first=True,
        jk="lstm",
        aggr="max",
        on=given.BATCH,
    ),
    conv("GAT", 5, 4, 2, 3, heads=2, edge_dim=2, on=ATTR),
    conv("GAT", 5, 4, 2, v2=True, heads=2, act="elu", jk="last"),
    conv(
        "GIN", 5, 4, 2, 3, act="tanh", norm="batch_norm", jk="max", train_eps=True, on=given.BATCH
    ),
    conv(
        "Sequential",
        "x, edge_index",
        [
            (Make("GCNConv", 5, 4), "x, edge_index -> y"),
            abs,
            (Make("SAGEConv", 4, 3), "y, edge_index -> x"),
        ],
        x=5,
    ),
    conv(
        "PNA",
        4,
        4,
        2,
        2,
        act="tanh",
        aggregators=["mean", "max"],
        scalers=["amplification"],
        deg=DEGREES,
        edge_dim=2,
        towers=2,
        divide_input=True,
        on=ATTR,
    ),
    conv("EdgeCNN", 5, 4, 2, 3, act="tanh", norm="batch_norm", aggr="mean", on=given.BATCH),
    deep(
        Make("GINConv", Make("MLP", [4, 5, 4], act="tanh")),
        Make("BatchNorm", 4),
        abs,
        on=given.BATCH,
    ),
    deep(Make("GraphConv", 4, 3), None, abs, "dense", 0.5, random=True),
    Row(
        "MetaLayer",
        steps("source, target, e, u, b", Make("Linear", 5, 2), "source -> e"),
        steps("x, edge_index, e, u, b", Make("CGConv", 5, 2), "x, edge_index, e -> x"),
        steps("x, edge_index, e, u, b", Make("Linear", 1, 2), "u -> u"),
        inputs=given.conv(5) | ATTR | {"u": lambda sizes: given.per_graph(sizes)[:, None]},
        exempt=whole("its models are a user's, which expect all the edges"),
    ),
    Row("AttentiveFP", 5, 4, 3, 2, 2, 2, 0.3, inputs=MOLECULES, random=True, exempt=ONE_GRAPH),
    labels(
        "LabelPropagation",
        2,
        0.7,
        inputs={
            "y": probabilities,
            "mask": lambda sizes: sizes.pad(np.arange(sizes.count()) % 3 > 0, False, False),
        },
    ),
    correct_and_smooth(2, 0.6, 2, 0.8),
    correct_and_smooth(2, 0.6, 1, 0.3, False, 0.5, on=WEIGHTED),
    light_gcn(3, 2, on=WEIGHTED),
    light_gcn(3, 1, torch.tensor([0.3, 2]), normalize=False, flow=REVERSED, on={}),
    Row(
        "Node2Vec",
        torch.tensor([[0, 1, 5], [1, 6, 2]]),
        3,
        4,
        2,
        inputs={"batch": lambda sizes: sizes.pad(np.arange(sizes.count()) % 7, -1, -1)},
        exempt={
            "test_a_graph_gets_the_same_output_alone_and_in_a_batch": "its batch is node ids",
            "test_checkpoints_go_round": "no checkpoint holds its graph, so none can rebuild it",
        },
    ),
]


class Ranked(Layer):
    """`BPRLoss`, on a pair of scores for each node."""

    def parts(self):
        return {"lin": layers.Linear(5, 2), "loss": layers.BPRLoss(0.1)}

    def forward(self, m, x, batch):
        scores = m.lin(x)
        return m.loss(scores[:, 0], scores[:, 1], m.lin.weight, mask=batch >= 0).reshape(1, 1)


TRACED = [
    deep(Make("GENConv", 4, 4), Make("LayerNorm", 4, mode="node"), "tanh", "res", ckpt_grad=True),
    Own("BPRLoss", Ranked(), {"x": given.nodes(5), "batch": given.batch}),
]
