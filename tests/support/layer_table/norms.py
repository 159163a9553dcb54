"""The norms."""

import torch

from support import layer_inputs as given
from support.layer_table.rows import MASK, Make, Row, norm
from support.layer_table.typed import TYPED_ROWS


class ThroughStatistics(Make):
    """PyG's `HeteroBatchNorm`, whose mean and variance are not held constant in the gradient."""

    def build(self, library):
        layer = super().build(library)
        if hasattr(layer, "mean_var"):
            layer.mean_var.forward = torch.enable_grad()(layer.mean_var.forward)
        return layer


def hetero_batch_norm(*args):
    oracle = ThroughStatistics("HeteroBatchNorm", *args)
    return Row("HeteroBatchNorm", *args, inputs=TYPED_ROWS | MASK, oracle=oracle)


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
    norm("GraphSizeNorm"),
    norm("MeanSubtractionNorm"),
    norm("DiffGroupNorm", 4, 3),
    norm("DiffGroupNorm", 4, 2, 0.5, 0.1, 0.3, False),
    hetero_batch_norm(4, 4),
    hetero_batch_norm(4, 4, 0.5, None, False),
    Row("HeteroLayerNorm", 4, 4, 0.1, inputs=TYPED_ROWS),
]
MODELS = [Row("MessageNorm", True, inputs={"x": given.nodes(4), "msg": given.nodes(3, 1)})]
