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
    """Cora, CiteSeer or PubMed as a `Dataset` of one graph, like PyG's class of this name.

    The graph is the one that [`planetoid`][xgnn.data.planetoid] loads.

    Args:
        root: The folder that holds `<name>/raw`. Missing files are downloaded into it.
        name: `"Cora"`, `"CiteSeer"` or `"PubMed"`.
        split: `"public"` is the standard split. `"full"` keeps its validation and test nodes, and
            trains on all other labelled nodes. `"random"` draws all three sets.
        num_train_per_class: The number of training nodes of each class, in a random split.
        num_val: The number of validation nodes, in a random split.
        num_test: The number of test nodes, in a random split.
        transform: A function that is applied to a graph each time that the graph is read.
        pre_transform: A function that is applied to each graph once, when the data set is made. Its
            result is not stored on disk, so a changed function always takes effect.
        framework: The kind of arrays in the graphs: `"numpy"`, `"torch"` or `"jax"`.
        url: The address of a mirror to download from.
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
    """A TU data set as a `Dataset`, like PyG's class of this name.

    The graphs are those that [`tu`][xgnn.data.tu] loads.

    Args:
        root: The folder that holds `<name>/raw`. A missing data set is downloaded into it.
        name: The data set's name, such as `"MUTAG"`.
        transform: A function that is applied to a graph each time that the graph is read.
        pre_transform: A function that is applied to each graph once, when the data set is made. Its
            result is not stored on disk, so a changed function always takes effect.
        pre_filter: A function of a graph. Only the graphs for which it is true are kept.
        use_node_attr: Whether `x` starts with the nodes' real-valued attributes.
        use_edge_attr: Whether `edge_attr` starts with the edges' real-valued attributes.
        framework: The kind of arrays in the graphs: `"numpy"`, `"torch"` or `"jax"`.
        url: The address of a mirror to download from.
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
