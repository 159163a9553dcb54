"""Every convolution, xgnn's own and PyG's under `accelerate`, gives fused what it gives unfused."""

import pytest
from hosts.test_accelerate import MORE, built, outcome
from support.layer_table import CONVS, HETEROGENEOUS
from support.message_programs import fused_and_not
from torch.testing import assert_close

import xgnn
from xgnn.torch import accelerate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# These have a step that only the fused kernel runs.
FUSED = {"CGConv", "EdgeConv", "GENConv", "GINEConv", "PNAConv", "ResGatedGraphConv"}


def check(model, row):
    outcome(model, row)  # gives a lazy layer its weights
    fuses = (
        True if row.name in FUSED and ("edge_attr" in row.given or row.name != "GENConv") else None
    )
    assert_close(*fused_and_not(lambda: outcome(model, row), fuses), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("row", CONVS, ids=repr)
def test_a_built_in_layer(row):
    check(row.build(xgnn.torch).eval(), row)


@pytest.mark.parametrize("row", CONVS + HETEROGENEOUS + MORE, ids=repr)
def test_a_layer_of_pygs(row):
    try:
        layer = built(row)
    except ImportError as error:  # before PyG 2.8, two layers need torch-cluster to be made
        pytest.skip(str(error))
    check(accelerate(layer), row)
