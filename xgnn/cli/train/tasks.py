"""What `xgnn train` learns from a data set: the classes of its nodes, or of its graphs."""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, eye_array

from xgnn.cli.train import recipe
from xgnn.cli.train.splits import Masks, find_split
from xgnn.data import Data, DataLoader
from xgnn.data.fields.classes import classes_of
from xgnn.data.fields.separation import separated

Floats = NDArray[np.float32]
_GRAPHS_IN_A_BATCH, _MOST_DEGREES, _MOST_CLASSES = 32, 64, 10_000


def _labels(data: Data, what: str) -> Data:
    """The classes and the split, of the nodes or of the graphs."""
    split, y = find_split(data)[0], np.asarray(data.y)
    y, count = y[:, 0] if y.shape[1:] == (1,) else y, split.shape[1]
    if y.shape not in ((count,), (data.num_nodes,)) or (y.dtype.kind == "f" and (y % 1).any()):
        raise ValueError(
            f"the labels are {y.dtype} {list(y.shape)}; expected a class for each of {count} {what}"
        )
    y = classes_of(y)
    if data.batch is not None and len(y) == data.num_nodes:  # each node has its graph's label
        firsts = np.unique(data.batch, return_index=True)[1]
        if len(firsts) < count:
            raise ValueError("a graph has no nodes, and so no label; number the graphs from 0")
        if (y != y[firsts][data.batch]).any():
            raise ValueError("a graph has several labels; expected one class for each")
        y = y[firsts]
    if y.max(initial=0) >= _MOST_CLASSES:
        raise ValueError(
            f"a label is {y.max()}; expected classes from 0, and below {_MOST_CLASSES}"
        )
    train, val, test = split & (y >= 0)
    if not train.any():
        raise ValueError(f"the data set has no training {what}")
    return Data(y=y, train_mask=train, val_mask=val, test_mask=test)


def _shares(y: NDArray[np.int64], mask: Masks, classes: int) -> Floats:
    """[rows, classes]: each training row's share of the loss, at its class."""
    targets = (y[:, None] == np.arange(classes)) & mask[:, None]
    return np.asarray(targets / targets.sum(), np.float32)


def _features(x: ArrayLike) -> Floats:
    x = np.asarray(x, np.float32)
    if not np.isfinite(x).all():
        raise ValueError("the features hold NaN or infinity")
    return x.reshape(len(x), -1)


class Task:
    """A data set with its trainer. `labels` has `y` and the masks, a row for each of `logits()`."""

    classifier: type[recipe.Classifier]
    what: str  # is classified
    width: int  # of the features
    summary: str

    def __init__(self, data: Data) -> None:
        self.labels, self.digest = _labels(data, self.what), 0
        for array in (data.edge_index, data.edge_weight, data.x, data.batch):
            if array is not None:
                self.digest = zlib.crc32(np.ascontiguousarray(array).data, self.digest)

    def spec(self, model: str) -> recipe.Classifier:
        return self.classifier(model, self.width, self.labels.num_classes)

    def start(self, trainer: recipe.Trainer) -> None:
        self.trainer, self.model, self.optimizer = trainer, trainer.model, trainer.optimizer

    def batches(self, epoch: int | None) -> Iterable[recipe.Problem]:
        """The batches of one training epoch. With None, all the rows in order, for evaluation."""
        raise NotImplementedError

    def train(self, epoch: int) -> float:
        return float(np.mean([self.trainer.step(batch) for batch in self.batches(epoch)]))

    def logits(self) -> Floats:
        return np.vstack([self.trainer.logits(x) for x in self.batches(None)])[: len(self.labels.y)]


class NodeTask(Task):
    """Classifies nodes. Without features, each node gets a one-hot id.

    Counts, which are mostly zeros, are scaled to sum to 1 for each node, as in the papers. That
    would erase measurements such as an age, so with `standardise` dense features are scaled by
    column.
    """

    classifier, what = recipe.Classifier, "nodes"

    def __init__(self, data: Data, standardise: bool) -> None:
        super().__init__(data)
        if data.x is None:
            x = eye_array(data.num_nodes, dtype=np.float32, format="csr")
        elif ((x := _features(data.x)) != 0).mean() > 0.25 and standardise:
            x = ((x - x.mean(0, float)) / np.where(np.ptp(x, 0), x.std(0, float), 1)).astype("f4")
        else:
            sums = np.abs(x).sum(1, keepdims=True)
            x = np.divide(x, np.where(sums == 0, 1, sums), dtype=np.float32)
            x = csr_array(x) if (x != 0).mean() < 0.05 else x
        targets = _shares(self.labels.y, self.labels.train_mask, self.labels.num_classes)
        self._problem = recipe.Problem(x, data.edge_index, targets, None, data.edge_weight)
        self.width, is_weighted = x.shape[1], data.edge_weight is not None
        self.summary = (
            f"{data.num_nodes:,} nodes, {data.num_edges:,} {'weighted ' * is_weighted}edges, "
            f"{x.shape[1]:,} features and {self.labels.num_classes} classes"
        )

    def start(self, trainer: recipe.Trainer) -> None:
        super().start(trainer)
        self._problem = self._problem.placed(trainer.put)

    def batches(self, epoch: int | None) -> Iterable[recipe.Problem]:
        return [self._problem]


class GraphTask(Task):
    """Classifies graphs. Without features, each node gets its one-hot degree."""

    classifier, what = recipe.GraphClassifier, "graphs"

    def __init__(self, data: Data, pad: bool, seed: int) -> None:
        super().__init__(data)
        if data.x is not None and data.x.size:
            x = _features(data.x)
        else:
            degree = np.bincount(data.edge_index[1], minlength=data.num_nodes)
            x = np.eye(_MOST_DEGREES, dtype=np.float32).take(degree, 0, mode="clip")
        graphs = separated(Data(**vars(data) | {"x": x, "y": self.labels.y}))
        seen = [graphs[place] for place in np.flatnonzero(self.labels.train_mask)]
        self._training = DataLoader(seen, _GRAPHS_IN_A_BATCH, True, pad=pad, seed=seed)
        self._all, self.width = DataLoader(graphs, _GRAPHS_IN_A_BATCH, pad=pad), x.shape[1]
        self.summary = (
            f"{len(graphs):,} graphs, {data.num_nodes:,} nodes, {self.width:,} features and "
            f"{self.labels.num_classes} classes"
        )

    def batches(self, epoch: int | None) -> Iterable[recipe.Problem]:
        self._training.set_epoch(epoch or 0)
        for batch in self._all if epoch is None else self._training:
            real = vars(batch).get("graph_mask", np.ones(batch.num_graphs, bool))
            targets = _shares(batch.y, real, self.labels.num_classes)
            arrays = batch.x, batch.edge_index, targets, batch.batch, batch.edge_weight
            yield recipe.Problem(*arrays).placed(self.trainer.put)
