"""The data and the models of scaling_torch.py and scaling_jax.py."""

from typing import Any

import numpy as np

from xgnn import layers, ops
from xgnn.data import Data

NODES, WIDTH, CLASSES = 301, 6, 3
MODELS = {
    "gcn": layers.GCN(WIDTH, 8, 2, CLASSES),
    "sage": layers.GraphSAGE(WIDTH, 8, 2, CLASSES),
    "gat": layers.GAT(WIDTH, 8, 2, CLASSES, heads=2),
    "weighted_gcn": layers.GCN(WIDTH, 8, 2, CLASSES, improved=True),
}


def ring(nodes: int = NODES, seed: int = 0) -> Data:
    """A directed graph of short edges, with duplicates and self-loops, under shuffled ids."""
    rng = np.random.default_rng(seed)
    source = rng.integers(nodes, size=4 * nodes)
    ends = np.stack([source, (source + rng.integers(-5, 6, len(source))) % nodes])
    return Data(
        x=rng.normal(size=(nodes, WIDTH)).astype(np.float32),
        edge_index=rng.permutation(nodes)[ends],
        edge_weight=rng.uniform(0.5, 2, len(source)).astype(np.float32),
        y=np.eye(CLASSES, dtype=np.float32)[rng.integers(CLASSES, size=nodes)],
    )


def small_graphs() -> list[Data]:
    return [ring(10 + seed, seed) for seed in range(7)]


def summed_loss(model: Any, x: Any, edges: Any, edge_weight: Any, y: Any) -> Any:
    """`y` is one-hot, so a padded node, whose row is zeros, adds nothing."""
    weights = {"edge_weight": edge_weight} if getattr(model.spec, "improved", False) else {}
    return -(ops.log_softmax(model(x, edges, **weights)) * y).sum()
