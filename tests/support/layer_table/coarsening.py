"""The pools, and the layers that find or reshape their own edges."""

from support import layer_inputs as given
from support.layer_table.rows import (
    POINTS,
    POOLED,
    WEIGHTED,
    Make,
    Pool,
    Row,
    conv,
    mlp,
)
from xgnn import layers, ops


def _sent(x, edge_index, values):
    """For each node, a sum that depends on its edges' sources and values, in any order."""
    return ops.scatter(values * (1 + edge_index[0, :, None] % 3), edge_index[1], 0, x.shape[0])


def _by_node(x, sent, *columns):
    return [ops.concat([x, sent, *(ops.astype(c, x.dtype)[:, None] for c in columns)])]


def _selected(x, edge_index, edge_attr, batch, perm, score):
    return _by_node(x, _sent(x, edge_index, edge_attr), score, perm, batch)


def pool(name, *args, on, view=_selected, **options):
    return Pool(name, *args, inputs=given.conv(5) | on, view=view, **options)


PSEUDO = {"edge_attr": lambda sizes: (given.edges(2)(sizes) - 0.2) / 1.3}
COARSENING = [
    pool("TopKPooling", 5, on=POOLED),
    pool("TopKPooling", 5, 3, multiplier=2.0, nonlinearity="sigmoid", on=POOLED),
    pool("TopKPooling", 2, None, 0.3, on=POOLED | {"attn": given.nodes(2, seed=1)}),
    pool("SAGPooling", 5, 0.6, on=POOLED),
    pool("SAGPooling", 5, min_score=0.2, on=POOLED),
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
BY_GRAPH = [
    pool(
        "SAGPooling", 5, 0.6, layers.ChebConv, gnn_kwargs={"K": 3, "normalization": None}, on=POOLED
    )
]
