"""The pools, and the layers that find or reshape their own edges."""

from support import layer_inputs as given
from support.layer_table.rows import (
    POINTS,
    POOLED,
    WEIGHTED,
    Make,
    Row,
    conv,
    mlp,
)

PSEUDO = {"edge_attr": lambda sizes: (given.edges(2)(sizes) - 0.2) / 1.3}
COARSENING = [
    conv("TopKPooling", 5, on=POOLED),
    conv("TopKPooling", 5, 3, multiplier=2.0, nonlinearity="sigmoid", on=POOLED),
    conv("TopKPooling", 2, None, 0.3, x=5, on=POOLED | {"attn": given.nodes(2, seed=1)}),
    conv("SAGPooling", 5, 0.6, on=POOLED),
    conv("SAGPooling", 5, min_score=0.2, on=POOLED),
    conv(
        "GraphUNet",
        5,
        4,
        3,
        2,
        [0.8, 0.5],
        False,
        "tanh",
        capacity=[60, 30],
        on=WEIGHTED | given.BATCH,
        oracle=Make("GraphUNet", 5, 4, 3, 2, [0.8, 0.5], False, "tanh"),
    ),
    Row("DynamicEdgeConv", mlp(10, 3), 3, inputs=POINTS),
    Row("DynamicEdgeConv", mlp(10, 6, 3, norm="batch_norm"), 2, "mean", inputs=POINTS),
    conv("SplineConv", 5, 3, 2, 3, on=PSEUDO),
    conv("SplineConv", (5, 4), 3, 2, [4, 5], [False, True], 3, "max", bias=False, on=PSEUDO),
    conv("SplineConv", -1, 3, 2, 4, degree=2, aggr="add", root_weight=False, x=5, on=PSEUDO),
]
