"""The dense layers, and the networks of several layers."""

from support import layer_inputs as given
from support.layer_table.rows import (
    ATTR,
    WEIGHTED,
    Make,
    Row,
    conv,
    norm,
)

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
]
