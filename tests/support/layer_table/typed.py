"""The layers for graphs with types of nodes."""

import numpy as np

from support import layer_inputs as given
from support.layer_inputs import METADATA
from support.layer_table.rows import ATTR, TYPED, Make, Row, conv


def node_types(sizes):
    """In no order. Type 1 has no nodes."""
    return sizes.pad(np.array([3, 0, 0, 2])[np.arange(sizes.count()) % 4], -1, 2)


HEAT = {"node_type": node_types} | TYPED | ATTR
CONVS = [
    conv("HEATConv", 5, 3, 4, 4, 2, 2, 4, 2, on=HEAT),
    conv(
        "HEATConv",
        -1,
        3,
        4,
        4,
        3,
        2,
        2,
        3,
        False,
        0.1,
        0.5,
        False,
        False,
        x=5,
        on=HEAT,
        random=True,
    ),
]

TYPED_ROWS = {"x": given.nodes(4), "type_vec": node_types}
BY_TYPE = {"x_dict": given.TYPED_GRAPH["x_dict"]}
MODELS = [
    Row("HeteroLinear", 4, 3, 4, inputs=TYPED_ROWS),
    Row("HeteroLinear", -1, 3, 4, bias=False, weight_initializer="glorot", inputs=TYPED_ROWS),
    Row("HeteroDictLinear", {"user": 4, "item": 6}, 3, bias_initializer="zeros", inputs=BY_TYPE),
    Row("HeteroDictLinear", -1, 3, METADATA[0], bias=False, inputs=BY_TYPE),
]

WITH_PADDING = given.TYPED_GRAPH | {n: given.TYPED_MODEL[n] for n in ("batch", "batch_size")}
SAGE_BY_TYPE = {kind: Make("SAGEConv", (-1, -1), 3) for kind in METADATA[1]}
HETEROGENEOUS = [
    Row("HeteroConv", SAGE_BY_TYPE, inputs=given.TYPED_GRAPH),
    Row("HeteroConv", SAGE_BY_TYPE, "cat", inputs=given.TYPED_GRAPH),
    Row("HGTConv", {"user": 4, "item": 6}, 6, METADATA, 2, inputs=given.TYPED_GRAPH),
    Row("HGTConv", -1, 4, METADATA, inputs=given.TYPED_GRAPH),
    Row("HANConv", {"user": 4, "item": 6}, 6, METADATA, 2, 0.1, inputs=WITH_PADDING),
    Row("HANConv", -1, 4, METADATA, dropout=0.5, inputs=WITH_PADDING, random=True),
    Row(
        "to_hetero",
        Make("GraphSAGE", -1, 4, 2, 3, norm="batch_norm", jk="cat"),
        METADATA,
        inputs=given.TYPED_MODEL,
    ),
    Row(
        "to_hetero",
        Make("GAT", (-1, -1), 8, 2, dropout=0.5, add_self_loops=False),
        METADATA,
        "mean",
        inputs=given.TYPED_MODEL,
        random=True,
    ),
]
