"""xgnn's own torch layers, converted: each row of the layer table, on other edges and padded."""

import pytest
import torch
from support.layer_table import ROWS
from support.pairs import covering
from support.porting import assert_agrees

import xgnn.flax
import xgnn.torch

NAMES = sorted({row.name for row in ROWS})


@pytest.mark.slow
@covering(lambda row: [NAMES.index(row.name) // 8])
@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_a_layer_agrees(row):
    model = xgnn.torch.module(row.spec).train(not row.random)
    with torch.no_grad():
        model(**row.tensors())  # which gives lazy layers their widths
    twin = xgnn.flax.from_torch(model, **row.tensors())
    twin.set_capacities(**dict.fromkeys(twin.capacities, 200))
    more = 2 * (row.named().get("x", ()) is not None)  # without features, the nodes are ids
    assert_agrees(twin, model, row.tensors(37, False, more), row.named(37, True, more))
