"""The aggregations."""

from support import layer_inputs as given
from support.layer_table.rows import (
    DEGREES,
    SCALERS,
    Row,
    aggr,
    mlp,
)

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
    Row("LSTMAggregation", 4, 3, inputs=given.SEQUENCES),
]
