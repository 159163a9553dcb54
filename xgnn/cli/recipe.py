"""The model and the settings of `xgnn train`: those of Kipf and Welling (2017)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xgnn import Layer, layers, ops
from xgnn.data import Data
from xgnn.graph import Array

MODELS: dict[str, Any] = {"gcn": layers.GCNConv, "sage": layers.SAGEConv, "graph": layers.GraphConv}

EPOCHS = 200
HIDDEN = 16
DROPOUT = 0.5
LEARNING_RATE = 0.01
WEIGHT_DECAY = 5e-4  # on the first layer alone


class Classifier(Layer):
    """Two convolutions, with dropout before each and a ReLU between."""

    model: str
    in_channels: int
    classes: int

    def parts(self) -> dict[str, Any]:
        return {
            "conv1": MODELS[self.model](self.in_channels, HIDDEN),
            "conv2": MODELS[self.model](HIDDEN, self.classes),
            "dropout": layers.Dropout(DROPOUT),
        }

    def forward(self, m: Any, x: Array, edge_index: Any) -> Array:
        x = ops.relu(m.conv1(m.dropout(x), edge_index))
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


def loss(logits: Array, targets: Array, first_layer: list[Array]) -> Array:
    penalty = sum((weight * weight).sum() for weight in first_layer)
    return -(ops.log_softmax(logits) * targets).sum() + WEIGHT_DECAY / 2 * penalty
