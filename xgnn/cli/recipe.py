"""The model and the settings of `xgnn train`: those of the GCN and GAT papers."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xgnn import Layer, layers, ops
from xgnn.data import Data
from xgnn.graph import Array

WEIGHT_DECAY = 5e-4


class Recipe(NamedTuple):
    conv: Any
    hidden: int = 16
    heads: int | None = None  # of the first layer; the second has one
    activation: Any = ops.relu
    dropout: float = 0.5
    learning_rate: float = 0.01
    decayed: tuple[str, ...] = ("conv1",)
    epochs: int = 200


_GAT = Recipe(layers.GATConv, 8, 8, ops.elu, 0.6, 0.005, ("conv1", "conv2"), 500)
MODELS = {
    "gcn": Recipe(layers.GCNConv),
    "sage": Recipe(layers.SAGEConv),
    "graph": Recipe(layers.GraphConv),
    "gat": _GAT,
    "gatv2": _GAT._replace(conv=layers.GATv2Conv),
    "transformer": _GAT._replace(conv=layers.TransformerConv),
}


class Classifier(Layer):
    """Two convolutions, with dropout before each and an activation between."""

    model: str
    in_channels: int
    classes: int

    @property
    def recipe(self) -> Recipe:
        return MODELS[self.model]

    def parts(self) -> dict[str, Any]:
        conv, hidden, heads, _, dropout, *_ = self.recipe
        options = {"dropout": dropout} if heads else {}
        return {
            "conv1": conv(
                self.in_channels, hidden, **options | ({"heads": heads} if heads else {})
            ),
            "conv2": conv(hidden * (heads or 1), self.classes, **options),
            "dropout": layers.Dropout(dropout),
        }

    def forward(self, m: Any, x: Array, edge_index: Any) -> Array:
        x = self.recipe.activation(m.conv1(m.dropout(x), edge_index))
        return m.conv2(m.dropout(x), edge_index)


class Problem(NamedTuple):
    """A data set as arrays that are ready for either framework."""

    x: Array  # a SciPy matrix if it is mostly zeros
    edge_index: Array
    targets: Array  # [nodes, classes]: each training node's share of the loss, at its class

    @staticmethod
    def of(data: Data) -> "Problem":
        if not data.train_mask.any():
            raise ValueError("the data set has no training nodes")
        sums = np.abs(data.x).sum(1, keepdims=True)
        targets = (data.y[:, None] == np.arange(data.num_classes)) & data.train_mask[:, None]
        shares = (targets / targets.sum()).astype(np.float32)
        x = data.x / np.where(sums == 0, 1, sums)
        return Problem(csr_array(x) if (x != 0).mean() < 0.05 else x, data.edge_index, shares)


def loss(logits: Array, targets: Array, decayed: list[Array]) -> Array:
    penalty = sum((weight * weight).sum() for weight in decayed)
    return -(ops.log_softmax(logits) * targets).sum() + WEIGHT_DECAY / 2 * penalty
