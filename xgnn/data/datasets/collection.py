"""A data set of graphs, as PyG's programs use one."""

import copy
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from xgnn.core.seeds import generator
from xgnn.data.fields.values import as_numpy, concatenated, held
from xgnn.data.transforms.parts import beside

Transform = Callable[[Any], Any]


class Dataset(Sequence[Any]):
    """A list of graphs in memory, which can be sliced and shuffled as PyG's data sets can.

    `dataset[i]` returns a shallow copy of one graph, after `transform`. A slice, a list of indices
    or a mask returns a smaller `Dataset` that shares the graphs. The ends of a slice may be
    fractions of the length.

    ```python
    import xgnn

    dataset = xgnn.data.Dataset([xgnn.data.karate_club()] * 10).shuffle(seed=0)
    train, test = dataset[:0.9], dataset[0.9:]
    assert (len(train), train.num_features, train.num_classes) == (9, 34, 2)
    ```

    Args:
        graphs: The graphs, which may be xgnn's or PyG's.
        transform: A function that is applied to a graph each time that the graph is read.
    """

    def __init__(self, graphs: Iterable[object], transform: Transform | None = None) -> None:
        self._graphs: list[Any] = list(graphs)
        self._whole, self.transform = self._graphs, transform

    def __len__(self) -> int:
        return len(self._graphs)

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice | ArrayLike) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, numbers.Integral) or getattr(index, "ndim", None) == 0:
            graph = copy.copy(self._graphs[index])
            return graph if self.transform is None else self.transform(graph)
        if isinstance(index, slice):
            ends = index.start, index.stop
            start, stop = (round(x * len(self)) if isinstance(x, float) else x for x in ends)
            index = slice(start, stop, index.step)
        else:
            index = np.asarray(as_numpy(index)).ravel()
        places = np.arange(len(self))[index] if isinstance(index, slice) or len(index) else ()
        subset = copy.copy(self)
        subset._graphs = [self._graphs[place] for place in places]
        return subset

    def __add__(self, other: Iterable[object]) -> "Dataset":
        """Returns one data set with the graphs of both, each after its own set's transform."""
        return Dataset([*self, *other])

    def shuffle(self, return_perm: bool = False, *, seed: int | None = None) -> Any:
        """Returns the same graphs in a random order.

        Args:
            return_perm: Whether to return the pair of the data set and the permutation.
            seed: The seed of the order. By default the order follows `torch.manual_seed` if torch
                is imported, and is otherwise new each time.
        """
        order = generator(seed).permutation(len(self))
        return (self[order], beside(self._whole[0], order)) if return_perm else self[order]

    def _first(self) -> Any:
        graph = self[0]
        return graph[0] if isinstance(graph, tuple | list) else graph

    @property
    def num_node_features(self) -> Any:
        """The width of `x`, after the transform."""
        return self._first().num_node_features

    num_features = num_node_features

    @property
    def num_edge_features(self) -> Any:
        """The width of `edge_attr`, after the transform."""
        return self._first().num_edge_features

    def _labels(self, graphs: Iterable[Any]) -> Any:
        if self.transform is not None:
            graphs = (self.transform(copy.copy(graph)) for graph in graphs)
        labels = [(x[0] if isinstance(x, tuple | list) else x).y for x in graphs]
        if any(x is None for x in labels):
            raise AttributeError("the graphs have no y")
        return concatenated("y", list(map(held, labels)))

    @property
    def y(self) -> Any:
        """The labels of all the graphs, joined along the first axis."""
        return beside(self._whole[0], self._labels(self._graphs))

    @property
    def num_classes(self) -> int:
        """The number of classes in `y`, or its number of columns if it has several.

        A slice of a data set counts the classes of the whole data set.
        """
        labels = as_numpy(self._labels(self._whole))
        if labels.size != len(labels):
            return int(labels.shape[-1])
        return len(np.unique(labels)) if labels.dtype.kind == "f" else int(labels.max()) + 1

    def __repr__(self) -> str:
        return f"{getattr(self, 'name', type(self).__name__)}({len(self)})"
