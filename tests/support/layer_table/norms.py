"""The norms."""

from support.layer_table.rows import norm

NORMS = [
    norm("BatchNorm", 4),
    norm("BatchNorm", 4, 0.1, None, False, allow_single_element=True),
    norm("BatchNorm", 4, track_running_stats=False),
    norm("LayerNorm", 4),
    norm("LayerNorm", 4, 0.1, False, "node"),
    norm("GraphNorm", 4),
    norm("InstanceNorm", 4),
    norm("InstanceNorm", 4, 0.1, 0.3, True, True),
    norm("PairNorm"),
    norm("PairNorm", 2.0, True),
]
