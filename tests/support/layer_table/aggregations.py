"""The aggregations, and the layers that attend to a whole graph."""

import numpy as np
import torch_geometric.nn
from torch_geometric.nn.attention import PerformerAttention

from support import layer_inputs as given
from support.layer_table.rows import (
    DEGREES,
    SCALERS,
    Make,
    Row,
    aggr,
    mlp,
)

torch_geometric.nn.PerformerAttention = PerformerAttention  # where the tests look for an oracle

SORTED = {name: make for name, make in given.SEQUENCES.items() if name != "max_num_elements"}


def _equal_graphs(sizes):
    """PyG's Performer counts the rows that fill up a smaller graph, and these need none."""
    return sizes.pad(np.sort(np.arange(sizes.count()) % sizes.graphs), -1, -1)


def _no_empty_group(sizes):
    """PyG's batch norm counts an empty group, which here may be padding."""
    return sizes.pad(np.sort(np.arange(sizes.edges) % sizes.count()), -1, -1, -1)


FILLED = SORTED | {"index": _no_empty_group}
EQUAL_GRAPHS = given.BATCH | {"batch": _equal_graphs}
DENSE_SETS = {"x": lambda sizes: given.nodes(12)(sizes).reshape(-1, 3, 4)}
NO_SHARDS = dict.fromkeys(
    ("test_outputs_gradients_and_statistics_are_the_whole_graphs", "test_in_shard_map"),
    "a node attends to the whole graph, which no shard holds",
)
NO_BATCH = {"test_a_graph_gets_the_same_output_alone_and_in_a_batch": "each row of x is a graph"}


def in_order(name, *args, **options):
    return Row(name, *args, inputs=SORTED, **options)


def recurrent(name, *args, random=False, **options):
    """With PyG's zeros after each group. test_set_layers.py checks the default against PyG."""
    as_pyg = {"oracle": Make(name, 4, *args, **options), "fill_with_zeros": True}
    return Row(name, 4, *args, inputs=given.SEQUENCES, random=random, **as_pyg, **options)


def gps(*args, on=given.BATCH, **options):
    return Row("GPSConv", 4, *args, inputs=given.conv(4) | on, exempt=NO_SHARDS, **options)


AGGREGATIONS = [
    *(aggr(f"{name}Aggregation") for name in ("Sum", "Mean", "Max", "Min", "Mul", "Var", "Std")),
    aggr("StdAggregation", semi_grad=True),
    aggr("SoftmaxAggregation", 2.0, semi_grad=True),
    aggr("SoftmaxAggregation", learn=True, channels=4),
    aggr("PowerMeanAggregation"),
    aggr("PowerMeanAggregation", 2.0, learn=True, channels=4),
    aggr("MultiAggregation", ["sum", "softmax"], [{}, {"learn": True}]),
    *(
        aggr("MultiAggregation", ["sum", "mean", "mul"], mode=m)
        for m in ("max", "logsumexp", "std")
    ),
    aggr("MultiAggregation", ["sum", "max"], None, "proj", {"in_channels": 4, "out_channels": 3}),
    aggr(
        "MultiAggregation",
        ["sum", "max", "mean"],
        None,
        "attn",
        {"in_channels": 4, "out_channels": 6, "num_heads": 2},
    ),
    aggr("DegreeScalerAggregation", ["mean", "max"], SCALERS, DEGREES, True),
    aggr("AttentionalAggregation", mlp(4, 1)),
    aggr("AttentionalAggregation", mlp(4, 5, 3, norm="batch_norm"), mlp(4, 3)),
    aggr("Set2Set", 4, 3),
    aggr("Set2Set", 4, 2, num_layers=2, bias=False, dropout=0.5, random=True),
    recurrent("LSTMAggregation", 3),
    recurrent("LSTMAggregation", 3, num_layers=2, bidirectional=True, proj_size=2, bias=False),
    recurrent("GRUAggregation", 3),
    recurrent("GRUAggregation", 3, num_layers=2, bidirectional=True, dropout=0.5, random=True),
    aggr("VariancePreservingAggregation"),
    aggr("MedianAggregation", -2.0),
    aggr("QuantileAggregation", [0.4, 0.7], fill_value=1.5),
    in_order("SortAggregation", k=4),
    Row("MLPAggregation", 4, 3, 7, num_layers=2, hidden_channels=5, act="tanh", inputs=FILLED),
    aggr("DeepSetsAggregation", mlp(4, 5, 3, norm="layer_norm"), Make("Linear", 3, 2)),
    Row("DeepSetsAggregation", global_nn=mlp(4, 5, 3, norm="batch_norm"), inputs=FILLED),
    in_order("SetTransformerAggregation", 4, 2, heads=2, dropout=0.5, random=True),
    in_order("SetTransformerAggregation", 4, 3, 2, 0, concat=False, layer_norm=True),
    in_order("GraphMultisetTransformer", 4, 3, heads=2, layer_norm=True, dropout=0.5, random=True),
]

MODELS = [
    gps(Make("GINConv", mlp(4, 4)), 2),
    gps(
        Make("SAGEConv", 4, 4),
        dropout=0.5,
        act="prelu",
        norm=None,
        attn_kwargs={"dropout": 0.5, "bias": False, "add_bias_kv": True, "add_zero_attn": True},
        random=True,
    ),
    gps(
        Make("GCNConv", 4, 4),
        2,
        norm="layer_norm",
        norm_kwargs={"eps": 0.1},
        attn_type="performer",
        attn_kwargs={"head_channels": 4, "qkv_bias": True, "attn_out_bias": False},
        on=EQUAL_GRAPHS,
    ),
    Row(
        "PerformerAttention",
        channels=4,
        heads=2,
        head_channels=None,
        dropout=0.5,
        inputs=DENSE_SETS,
        random=True,
        exempt=NO_BATCH,
        view=lambda out: [out.reshape(-1, 12)],
    ),
]

# The steps of these are unrolled, so their number is an option.
TRACED = [aggr(f"{name}Aggregation", 4, 3, max_num_elements=9) for name in ("LSTM", "GRU")]
