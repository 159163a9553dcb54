"""Every convolution of the installed PyG, and its models, converted and run on a padded batch."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric
import torch_geometric.nn as pyg
from support.layer_table import CONVS
from support.pairs import covering
from support.porting import (
    EDGE_WIDTH as E,
    EXAMPLE,
    TYPES,
    WIDTH as F,
    Calling,
    arguments,
    assert_agrees,
    assert_call_converts,
    assert_converts,
)
from torch import nn

import xgnn.flax
from xgnn import counterparts

DEGREES = torch.tensor([1, 3, 4, 3, 1])
PNA = {"aggregators": ["mean", "min", "max", "std"], "deg": DEGREES}
PNA["scalers"] = ["identity", "amplification", "attenuation"]
RELATIONS = [("a", "to", "b"), ("b", "back", "a"), ("a", "near", "a")]


def mlp(*widths):
    return pyg.MLP([*widths], norm=None)


def on_types(conv, x, x_0, edge_index):
    edges = dict(zip(RELATIONS, (edge_index, edge_index.flip(0), edge_index), strict=True))
    return conv({"a": x, "b": x_0}, edges)


# The arguments of each class; and, where the names of its `forward` do not do, a call.
CONVOLUTIONS = {
    "AGNNConv": (),
    "APPNP": (2, 0.1),
    "ARMAConv": (F, 4, 2, 2),
    "AntiSymmetricConv": (F, None, 2),
    "CGConv": (F, E, "add", True),
    "ChebConv": (F, 4, 3, "rw"),
    "ClusterGCNConv": (F, 4, 0.5),
    "DNAConv": (F, 2, 2),
    "DirGNNConv": (pyg.SAGEConv(F, 4),),
    "EGConv": (F, 4, ["symnorm", "mean", "max", "std"], 2, 2),
    "EdgeConv": (mlp(2 * F, F, 4),),
    "FAConv": (F,),
    "FastRGCNConv": (F, 4, TYPES, 2),
    "FeaStConv": (F, 4, 2),
    "FiLMConv": (F, 4, TYPES),
    "GATConv": (F, 4, 2, True, 0.2, 0.0, True, E),
    "GATv2Conv": (F, 4, 2, True, 0.2, 0.0, True, E),
    "GCN2Conv": (F, 0.1, 0.5, 2),
    "GCNConv": (F, 4),
    "GENConv": (F, F, "softmax", 1.0, True, 1.0, False, True, True, "batch", 2, 2, 1e-7, False, E),
    "GINConv": (mlp(F, F, 4), 0.1, True),
    "GINEConv": (mlp(F, 4), 0.1, True, E),
    "GMMConv": (F, 4, E, 3),
    "GPSConv": (F, pyg.GCNConv(F, F), 2),
    "GatedGraphConv": (F + 2, 2),
    "GeneralConv": (F, 4, E, "add", True, False, 2, True),
    "GraphConv": (F, 4),
    "HANConv": (F, 4, (["a", "b"], RELATIONS), 2),
    "HEATConv": (F, 4, TYPES, TYPES, 2, E, 3, 2),
    "HGTConv": (F, F, (["a", "b"], RELATIONS), 2),
    "HeteroConv": ({key: pyg.SAGEConv((F, F), 4) for key in RELATIONS},),
    "HypergraphConv": (F, 4),
    "LEConv": (F, 4),
    "LGConv": (),
    "MFConv": (F, 4, 3),
    "MeshCNNConv": (F, 4),
    "MixHopConv": (F, 4),
    "NNConv": (F, 4, mlp(E, F * 4)),
    "PANConv": (F, 4, 2),
    "PDNConv": (F, 4, E, 5),
    "PNAConv": (F, 4, *map(PNA.get, ("aggregators", "scalers", "deg")), E, 2),
    "PPFConv": (mlp(F + 4, 4), mlp(4, 4)),
    "PointGNNConv": (mlp(F, 3), mlp(F + 3, F), mlp(F, F)),
    "PointNetConv": (mlp(F + 3, 4), mlp(4, 4)),
    "PointTransformerConv": (F, 4),
    "RGATConv": (F, 4, TYPES),
    "RGCNConv": (F, 4, TYPES),
    "ResGatedGraphConv": (F, 4, nn.Sigmoid(), E),
    "SAGEConv": (F, 4),
    "SGConv": (F, 4, 2),
    "SSGConv": (F, 4, 0.1, 2),
    "SignedConv": (F, 4, True),
    "SimpleConv": ("mean", "self_loop"),
    "SuperGATConv": (F, 4, 2),
    "TAGConv": (F, 4, 2),
    "TransformerConv": (F, 4, 2, True, True, 0.0, E),
    "WLConv": (),
    "WLConvContinuous": (),
}
CALLS = {
    "AntiSymmetricConv": lambda conv, x, edge_index: conv(x, edge_index),
    "DNAConv": lambda conv, x, x_0, edge_index: conv(torch.stack([x, x_0], 1), edge_index),
    "FAConv": lambda conv, x, x_0, edge_index: conv(x, x_0, edge_index),
    "HypergraphConv": lambda conv, x, edge_index: conv(x, edge_index),
    "RGATConv": lambda conv, x, edge_index, edge_type: conv(x, edge_index, edge_type),
    "SignedConv": lambda conv, x, edge_index: conv(x, edge_index, edge_index.flip(0)),
    "SimpleConv": lambda conv, x, edge_index: conv(x, edge_index),
    "SuperGATConv": lambda conv, x, edge_index: conv(x, edge_index),
    "WLConv": lambda conv, z, edge_index: conv(z, edge_index),
    "MeshCNNConv": lambda conv, x: conv(x, _four_neighbours(len(x))),
    **dict.fromkeys(("HANConv", "HGTConv", "HeteroConv"), on_types),
}
NEED_AN_EXTENSION = {"DynamicEdgeConv", "FusedGATConv", "GravNetConv", "SplineConv", "XConv"}
NEED_AN_EXTENSION |= {"CuGraphGATConv", "CuGraphRGCNConv", "CuGraphSAGEConv"}
REFUSED = {
    "PANConv": "sparse",
    "SuperGATConv": "random numbers from Python",  # its negative edges, in training
    "WLConv": "unhashable",
}


def _four_neighbours(count):
    targets = torch.arange(count).repeat_interleave(4)
    return torch.stack([(targets * 3 + torch.arange(4).repeat(count)) % count, targets])


def convolution(name):
    conv = getattr(pyg, name)(*CONVOLUTIONS[name])
    with torch.no_grad():  # some start as zeros, which would hide a term
        for parameter in conv.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return Calling(CALLS[name], conv) if name in CALLS else conv


def test_the_table_has_every_convolution():
    assert CONVOLUTIONS.keys() == set(pyg.conv.__all__) - NEED_AN_EXTENSION - {"MessagePassing"}


@pytest.mark.slow
@covering(lambda name: [list(CONVOLUTIONS).index(name) // 3])
@pytest.mark.parametrize("name", sorted(CONVOLUTIONS.keys() - REFUSED.keys()))
def test_a_convolution_agrees(name):
    model = convolution(name)
    assert_converts(model, getattr(model, "names", None))


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_gives_the_cause(name):
    model = convolution(name)
    with pytest.raises(xgnn.flax.ConversionError, match=REFUSED[name]):
        xgnn.flax.from_torch(model, **arguments(model, EXAMPLE, 0, getattr(model, "names", None)))


@pytest.mark.slow
def test_supergat_converts_for_evaluation():
    model = convolution("SuperGATConv").eval()
    with pytest.warns(UserWarning, match="not converted for train"):
        assert_converts(model, model.names)


WHOLE = [row for row in CONVS if row.name in counterparts.WHOLE]


@pytest.mark.slow
@covering(lambda row: [row.name, WHOLE.index(row) // 3])
@pytest.mark.parametrize("row", WHOLE, ids=repr)
def test_the_built_in_formula_stands_for_pygs_under_every_option(row):
    (model := row.oracle.build(pyg).eval())(**row.tensors())  # a lazy layer finds its widths
    twin = xgnn.flax.from_torch(model, **row.tensors())
    model.cached = False
    model._cached_edge_index = None
    assert_agrees(twin, model, row.tensors(38, False, 2))  # no node has two loops


def test_an_example_on_which_torchs_own_gradient_is_wrong_converts():
    """A loop that another overwrites gets a gradient there, and a maximum of 0 loses half."""
    x, edge_index = torch.tensor([[0.0], [-1.0]]), torch.tensor([[0, 0, 1], [0, 0, 0]])
    twin = xgnn.flax.from_torch(pyg.GCNConv(1, 2), x + 2, edge_index, torch.ones(3))
    weights = jax.grad(lambda w: twin(x + 2, edge_index, w).sum())(np.ones(3, "f"))
    assert weights[0] == 0 != weights[1]
    twin = xgnn.flax.from_torch(pyg.SimpleConv("max"), x, edge_index[:, 1:])
    assert jax.grad(lambda x: twin(x, edge_index[:, 1:]).sum())(x.numpy()).tolist() == [[1], [0]]


def pooled(model, x, edge_index, batch):
    return pyg.global_mean_pool(model(x, edge_index, batch=batch), batch)


def schnet(model, z, pos, edge_index, batch):
    source, target = edge_index
    lengths = (pos[source] - pos[target]).norm(dim=-1)
    model.interaction_graph = lambda pos, batch: (edge_index, lengths)
    return model(z, pos, batch)


def gps(first, second, x, edge_index, edge_attr, batch):
    x = first(x, edge_index, batch, edge_attr=edge_attr)
    return pyg.global_add_pool(second(x, edge_index, batch, edge_attr=edge_attr), batch)


def pools(select, first, second, x, edge_index, batch):
    edges = torch_geometric.utils.to_undirected(edge_index)
    x, edges, _, batch, *_ = select(x, edges, None, batch)
    return first(x.index_add(0, edges[1], x[edges[0]]), batch), second(x, batch)


def gps_layer():
    return pyg.GPSConv(F, pyg.GINEConv(mlp(F, F), edge_dim=E), heads=2)


MODELS = {
    "GCN": lambda: (pooled, pyg.GCN(F, F, 2, 4, norm="batch_norm", jk="lstm")),
    "GIN": lambda: (pooled, pyg.GIN(F, F, 2, 4, norm="batch_norm", jk="cat")),
    "GAT": lambda: (pooled, pyg.GAT(F, F, 2, 4, heads=2, norm="graph_norm", jk="max")),
    "PNA": lambda: (pooled, pyg.PNA(F, F, 2, 4, norm="layer_norm", **PNA)),
    "AttentiveFP": lambda: (
        lambda model, x, edge_index, edge_attr, batch: model(x, edge_index, edge_attr, batch),
        pyg.AttentiveFP(F, F, 4, E, 2, 2),
    ),
    "SchNet": lambda: (schnet, pyg.SchNet(F, F, 2, 5, 4.0, interaction_graph=print, dipole=False)),
    "pools": lambda: (pools, pyg.TopKPooling(F), pyg.Set2Set(F, 2), pyg.aggr.MedianAggregation()),
    "GPS": lambda: (gps, gps_layer(), gps_layer()),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_model_agrees(name):
    assert_call_converts(*MODELS[name]())


@pytest.mark.jax_defaults
@pytest.mark.parametrize("name", ["GIN", "GPS", "pools"])
def test_a_model_agrees_as_users_run_jax(name):
    """With XLA's optimisations, and without 64-bit types."""
    assert_call_converts(*MODELS[name]())
