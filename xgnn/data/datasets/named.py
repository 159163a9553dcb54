"""The built-in data sets under the names of PyG's classes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_choice
from xgnn.core.record import Data
from xgnn.data.datasets.collection import Dataset, Transform
from xgnn.data.datasets.planetoid import planetoid
from xgnn.data.datasets.tu import tu
from xgnn.data.fields.names import MASKS
from xgnn.data.io.table import Location
from xgnn.data.loaders.delivery import FRAMEWORKS, in_framework
from xgnn.data.transforms.node_split import RandomNodeSplit


class _OnDisk(Dataset):
    def _hold(
        self,
        root: Location,
        name: str,
        graphs: Iterable[Data],
        framework: str,
        transform: Transform | None,
        pre_transform: Transform | None,
        pre_filter: Callable[[Any], bool] | None = None,
    ) -> None:
        check_choice("framework", framework, FRAMEWORKS)
        self.root, self.name = str(Path(root).expanduser()), name
        self.processed_dir = str(Path(self.root, name, "processed"))  # for a loader's `save_dir`
        graphs = (in_framework(graph, framework) for graph in graphs)
        graphs = graphs if pre_filter is None else filter(pre_filter, graphs)
        super().__init__(graphs if pre_transform is None else map(pre_transform, graphs), transform)


def _true_labels(data: Data) -> NDArray[np.int64]:
    """`y`, with -1 for the nodes that CiteSeer's files skip, whose label 0 is only a filler."""
    is_described = data.x.any(1) | data.train_mask | data.val_mask | data.test_mask
    return np.where(is_described | (data.y != 0), data.y, -1)


class Planetoid(_OnDisk):
    """The graph of `planetoid`, as a `Dataset` of one.

    Args:
        split: "public"; "full", which trains on all but its validation and test nodes; or
            "random", which is `RandomNodeSplit("random")` with the next three arguments.
        transform: applied whenever a graph is read.
        pre_transform: applied once, now. Nothing is stored, so another one takes effect.
        framework: that of the arrays: "numpy", "torch" or "jax".
    """

    def __init__(
        self,
        root: Location,
        name: str,
        split: str = "public",
        num_train_per_class: int = 20,
        num_val: int = 500,
        num_test: int = 1000,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        *,
        framework: str = "numpy",
        url: str | None = None,
    ) -> None:
        check_choice("split", split, ("public", "full", "random"))
        data = planetoid(root, name, url=url)
        if split == "full":
            data.train_mask = (_true_labels(data) >= 0) & ~(data.val_mask | data.test_mask)
        elif split == "random":
            draw = RandomNodeSplit(split, 1, num_train_per_class, num_val, num_test)
            drawn = draw(Data(y=_true_labels(data), num_nodes=data.num_nodes))
            for mask in MASKS:
                data[mask] = drawn[mask]
        self._hold(root, name, [data], framework, transform, pre_transform)


class TUDataset(_OnDisk):
    """The graphs of `tu`, as a `Dataset`: those for which `pre_filter` is true, or else all.

    `transform`, `pre_transform` and `framework` are as in `Planetoid`.
    """

    def __init__(
        self,
        root: Location,
        name: str,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Callable[[Any], bool] | None = None,
        *,
        use_node_attr: bool = False,
        use_edge_attr: bool = False,
        framework: str = "numpy",
        url: str | None = None,
    ) -> None:
        graphs = tu(root, name, use_node_attr=use_node_attr, use_edge_attr=use_edge_attr, url=url)
        self._hold(root, name, graphs, framework, transform, pre_transform, pre_filter)
