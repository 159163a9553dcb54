"""The layers for graphs with types of nodes."""

from support import layer_inputs as given
from support.layer_inputs import METADATA
from support.layer_table.rows import Make, Row

SAGE_BY_TYPE = {kind: Make("SAGEConv", (-1, -1), 3) for kind in METADATA[1]}
HETEROGENEOUS = [
    Row("HeteroConv", SAGE_BY_TYPE, inputs=given.TYPED_GRAPH),
    Row("HeteroConv", SAGE_BY_TYPE, "cat", inputs=given.TYPED_GRAPH),
    Row("HGTConv", {"user": 4, "item": 6}, 6, METADATA, 2, inputs=given.TYPED_GRAPH),
    Row("HGTConv", -1, 4, METADATA, inputs=given.TYPED_GRAPH),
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
