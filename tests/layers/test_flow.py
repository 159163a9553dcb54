"""A reversed `flow` is the default flow on flipped edges."""

import copy

import pytest
from support.layer_table import CONVS
from torch.testing import assert_close

import xgnn

# These refuse a reversed flow, or make their own edges.
FIXED = ("DynamicEdgeConv", "GravNetConv", "HypergraphConv", "PANConv")
ROWS = [
    row
    for row in CONVS
    if hasattr(row.spec, "flow") and "edge_index" in row.given and row.name not in FIXED
]


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_a_reversed_flow_flips_the_edges(row):
    layer, given = xgnn.torch.module(row.spec).eval(), row.tensors()
    expected, turned = layer(**given), copy.deepcopy(layer)
    turned.flow = "_to_".join(reversed(layer.flow.split("_to_")))
    assert_close(turned(**given | {"edge_index": given["edge_index"].flip(0)}), expected)
