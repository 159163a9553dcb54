"""The model and the settings of `xgnn train`: those of the GCN and GAT papers."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from xgnn import Graph, Layer, layers, ops
from xgnn.core.arrays import ArrayT
from xgnn.spec import Array, Parts

WEIGHT_DECAY = 5e-4


class Recipe(NamedTuple):
    conv: Callable[..., Layer]
    hidden: int = 16
    heads: int | None = None  # of the first layer; the second has one
    activation: Callable[[Array], Array] = ops.relu
    dropout: float = 0.5
    learning_rate: float = 0.01
    decayed: tuple[str, ...] = ("conv1",)
    epochs: int = 200
    lowest_weight: float = math.inf  # of an edge, that `conv` can take


_GAT = Recipe(layers.GATConv, 8, 8, ops.elu, 0.6, 0.005, ("conv1", "conv2"), 500)
MODELS = {
    "gcn": Recipe(layers.GCNConv, lowest_weight=0),
    "sage": Recipe(layers.SAGEConv),
    "graph": Recipe(layers.GraphConv, lowest_weight=-math.inf),
    "gat": _GAT,
    "gatv2": _GAT._replace(conv=layers.GATv2Conv),
    "transformer": _GAT._replace(conv=layers.TransformerConv),
}


class Problem(NamedTuple):
    """One step's arrays."""

    x: Array  # a sparse matrix if it is mostly zeros
    edge_index: Any
    targets: Array  # [nodes or graphs, classes]: each one's share of the loss, at its class
    batch: Array | None = None
    edge_weight: Array | None = None

    def placed(self, put: Callable[..., Any]) -> "Problem":
        """The same problem with its arrays in a framework, and its edges sorted."""
        found = self._replace(**{k: put(x) for k, x in self._asdict().items() if x is not None})
        return found._replace(edge_index=Graph.from_edge_index(found.edge_index, self.x.shape[0]))

    @property
    def edges(self) -> tuple[Graph | Array, ...]:
        """The edges, and the weights only if there are any, since some layers take none."""
        return (self.edge_index,) + (() if self.edge_weight is None else (self.edge_weight,))


class Classifier(Layer):
    """Two convolutions, with dropout before each and an activation between."""

    model: str
    in_channels: int
    classes: int

    @property
    def recipe(self) -> Recipe:
        return MODELS[self.model]

    def parts(self) -> dict[str, Layer]:
        conv, hidden, heads, _, dropout, *_ = self.recipe
        options = {"dropout": dropout} if heads else {}
        first = {"heads": heads} if heads else {}
        return {
            "conv1": conv(self.in_channels, hidden, **first, **options),
            "conv2": conv(hidden * (heads or 1), self.classes, **options),
            "dropout": layers.Dropout(dropout),
        }

    def forward(self, m: Parts, problem: Problem) -> Array:
        x = self.recipe.activation(m.conv1(m.dropout(problem.x), *problem.edges))
        logits: Array = m.conv2(m.dropout(x), *problem.edges)
        return logits


class GraphClassifier(Classifier):
    """Two wider convolutions with no dropout, a sum over each graph, and a linear map."""

    def parts(self) -> dict[str, Layer]:
        conv, heads = self.recipe.conv, self.recipe.heads
        options, width = {"heads": heads} if heads else {}, 64 // (heads or 1)
        return {
            "conv1": conv(self.in_channels, width, **options),
            "conv2": conv(64, width, **options),
            "lin": layers.Linear(64, self.classes),
        }

    def forward(self, m: Parts, problem: Problem) -> Array:
        x = problem.x
        for conv in (m.conv1, m.conv2):
            x = self.recipe.activation(conv(x, *problem.edges))
        logits: Array = m.lin(layers.global_add_pool(x, problem.batch, problem.targets.shape[0]))
        return logits


class Trainer(Protocol):
    """A model and its optimizer, in one framework."""

    device: str
    version: str  # of the framework
    model: Any
    optimizer: Any

    def reseed(self, seed: int) -> None: ...
    def put(self, array: Any) -> object: ...
    def step(self, problem: Problem) -> float: ...
    def logits(self, problem: Problem) -> NDArray[np.float32]: ...


def loss(logits: ArrayT, targets: Array, decayed: Iterable[ArrayT]) -> ArrayT:
    penalty = sum((weight * weight).sum() for weight in decayed)
    log_chances: ArrayT = ops.log_softmax(logits)
    return -(log_chances * targets).sum() + WEIGHT_DECAY / 2 * penalty
