"""Splits the nodes for training, validation and test."""

import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_choice, check_count, check_probability
from xgnn.core.seeds import generator
from xgnn.data.fields.classes import classes_of
from xgnn.data.fields.kinds import length_of
from xgnn.data.fields.names import MASKS
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.ops.frameworks import to_numpy


def amount(name: str, given: float, total: int, whole: Callable[[float], int]) -> int:
    """An integer is a count, and a float a share of the total."""
    if isinstance(given, numbers.Integral):
        check_count(name, given)
        return int(given)
    check_probability(name, given)
    return whole(given * total)


@dataclass
class RandomNodeSplit(BaseTransform):
    """Splits the nodes at random, and sets `train_mask`, `val_mask` and `test_mask`.

    In a heterogeneous graph, each node type that has labels is split. A node without a label is in
    no mask. NaN marks such a node, and so does a negative integer, unless several negative classes
    occur or the classes are -1 and 1.

    ```python
    import xgnn

    split = xgnn.transforms.RandomNodeSplit(num_val=5, num_test=10, seed=0)
    data = split(xgnn.data.karate_club())
    assert data.train_mask.sum() == 34 - 5 - 10
    ```

    Args:
        split: Which sets are drawn. `"train_rest"` draws the validation and test nodes, and trains
            on all others. `"test_rest"` draws the training and validation nodes, and tests on all
            others. `"random"` draws all three sets.
        num_splits: The number of independent splits. Above 1, the masks have shape
            `[nodes, num_splits]`.
        num_train_per_class: The number of training nodes of each class, where those are drawn.
        num_val: The number of validation nodes, or as a float their share of all nodes.
        num_test: The number of test nodes, or as a float their share of all nodes.
        key: The field that holds the labels. With None, every node of every type is split.
        seed: A seed with which every call gives the same result. Without one, each call draws anew,
            and follows `torch.manual_seed` if torch is imported.
    """

    split: str = "train_rest"
    num_splits: int = 1
    num_train_per_class: int = 20
    num_val: int | float = 500
    num_test: int | float = 1000
    key: str | None = "y"
    _: KW_ONLY
    seed: int | None = None

    def __post_init__(self) -> None:
        check_choice("split", self.split, ("train_rest", "test_rest", "random"))
        check_count("num_splits", self.num_splits, 1)
        check_count("num_train_per_class", self.num_train_per_class)
        if self.key is None and self.split != "train_rest":
            raise ValueError(f"split={self.split!r} draws by class, so it needs the labels' key")

    def forward(self, data: Any) -> Any:
        stores = {key: parts.store_of(data, key) for key in parts.node_types(data)}
        stores = {key: x for key, x in stores.items() if self.key is None or self.key in x}
        if not stores:
            raise ValueError(f"no nodes have the field {self.key}; name another as key, or None")
        rng = generator(self.seed)
        for key, store in stores.items():
            count = parts.count_of(data, key)
            if self.key is not None and (rows := length_of(store[self.key])) != count:
                raise ValueError(
                    f"{self.key} has {rows} rows, for {count} nodes; set num_nodes, or another key"
                )
            nodes = np.flatnonzero(parts.real_nodes(store, count))
            classes = self._classes(store, nodes, count)
            nodes, classes = nodes[classes >= 0], classes[classes >= 0]
            masks = np.zeros((3, count, self.num_splits), bool)
            for column in range(self.num_splits):
                drawn = self._drawn(nodes, classes, rng)
                for mask, members in zip(masks, drawn, strict=True):
                    mask[members, column] = True
            for name, mask in zip(MASKS, masks, strict=True):
                store[name] = parts.beside(data, mask if self.num_splits > 1 else mask[:, 0])
        return data

    def _classes(self, store: Any, nodes: NDArray[np.intp], count: int) -> NDArray[np.int64]:
        """Each node's class, negative for no label. Other kinds of labels count as one class."""
        labels = np.asarray(() if self.key is None else to_numpy(store[self.key]))
        if self.split == "train_rest":
            if labels.size != count or labels.dtype.kind not in "if":
                return np.zeros(len(nodes), np.int64)
            if labels.dtype.kind == "f":
                return np.where(np.isnan(labels.ravel()[nodes]), -1, 0)
        elif labels.size != count or (labels % 1 != 0).any():
            raise ValueError(f"{self.key} must have a class for each of the {count} nodes")
        return classes_of(labels.ravel()[nodes])

    def _drawn(
        self, nodes: NDArray[np.intp], classes: NDArray[np.int64], rng: np.random.Generator
    ) -> list[NDArray[np.intp]]:
        shuffled = rng.permutation(len(nodes))
        nodes, classes = nodes[shuffled], classes[shuffled]
        val = amount("num_val", self.num_val, len(nodes), round)
        test = amount("num_test", self.num_test, len(nodes), round) * (self.split != "test_rest")
        is_train = np.arange(len(nodes)) >= val + test
        if self.split != "train_rest":
            order = np.argsort(classes, kind="stable")
            ranks = np.arange(len(nodes)) - classes[order].searchsorted(classes[order])
            is_train[order] = ranks < self.num_train_per_class
        # The first of each class were taken, so the others need a new order to be unbiased.
        rest = rng.permutation(nodes[~is_train])
        if val + test > len(rest) or not is_train.any():
            raise ValueError(
                f"{val} validation and {test} test nodes do not fit beside the training nodes, "
                f"among {len(nodes)}; pass a smaller num_val or num_test"
            )
        return [
            nodes[is_train],
            rest[:val],
            rest[val : None if self.split == "test_rest" else val + test],
        ]
