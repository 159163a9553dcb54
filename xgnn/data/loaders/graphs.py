"""Batches of whole graphs."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations, names_in, without
from xgnn.data.fields.stores import Sizes
from xgnn.data.fields.survey import Survey
from xgnn.data.loaders.epochs import Loader, Shares, Transform
from xgnn.data.loaders.joining import joined, with_padding
from xgnn.data.loaders.layout import Layout

_QUANTILES = (0.6, 0.95, 1.0)  # of sampled batches; the fourth bucket is the worst case
_WORTH_COMPILING = 0.98  # a bucket must be below this fraction of the next larger one
_SURVEYED = 64  # the most graphs of a lazy data set that are read only to settle a field's kind
_SURVEY = ("_reader", "_types", "_sizes", "_rules")


class DataLoader(Loader):
    """Joins whole graphs into batches. Iterating over the loader is one epoch.

    A batch is one `Data` that holds its graphs side by side. `batch` gives each node's graph, `ptr`
    gives where each graph's nodes start, and `num_graphs` counts the graphs. Which graphs a batch
    holds depends only on the seed, the epoch and the batch's place in the epoch.

    A padded batch also has `node_mask`, `edge_mask` and `graph_mask`, which are false for the
    padding. It takes the smallest of at most four sizes that fits, so a jitted step compiles at
    most four times.

    ```python
    import xgnn

    graphs = [xgnn.data.karate_club()] * 6
    for batch in xgnn.data.DataLoader(graphs, batch_size=3, shuffle=True):
        assert (batch.num_graphs, batch.num_nodes) == (3, 3 * 34)
    ```

    Args:
        dataset: A sequence of graphs, which may be xgnn's or PyG's, and may be heterogeneous.
        batch_size: The number of graphs in a batch.
        shuffle: Whether each epoch has a new random order.
        follow_batch: The names of fields that each get a `NAME_batch` and a `NAME_ptr`, which say
            which graph each of the field's rows is from.
        exclude_keys: The names of fields to leave out of the batches.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            `{"charge": "node"}`. A kind is `"node"`, `"edge"` or `"graph"` for rows; `"node_index"`
            or `"edge_index"` for indices to renumber; `"group"` for numbers that count on from
            graph to graph; or `"adjacency"` for a sparse matrix. The name of an index field means a
            row for each entry of that field, and None leaves the field out. In a heterogeneous
            graph, a kind may be a dict by type.
        buckets: The sizes to pad to, as a list of `(nodes, edges)`. A batch that fits none of them
            is an error. By default they are chosen from the graphs' sizes, and every batch fits.
        framework: The kind of arrays in a batch: `"numpy"`, `"torch"` or `"jax"`. Every layer takes
            NumPy arrays.
        pad: Whether to pad the batches to fixed shapes. By default they are padded only for JAX.
        seed: The seed of the order. By default the loader follows `torch.manual_seed` if torch is
            imported, and otherwise draws a new seed. With several processes the default is 0.
        drop_last: Whether to leave out a last batch that is not full.
        rank: The number of this process, from 0, in data-parallel training.
        world_size: The number of processes. Each step takes `batch_size` graphs for each process.
            No graph is repeated.
        allow_empty: Whether a process's last batch may have no graph. That can happen if
            `batch_size` is 1, or if there are fewer graphs than processes. By default such a loader
            is refused, since a mean over an empty batch is NaN.
        num_workers: The number of threads that make batches ahead of time. With 0, each batch is
            made when it is asked for.
        as_graph: Whether a batch's `edge_index` is a sorted [`Graph`][xgnn.Graph], so that no layer
            has to sort the edges. The thread that makes the batch does the sorting.
        transform: A function that is applied to each finished batch, in the thread that iterates.
        pin_memory: Whether to put torch tensors in page-locked memory, if there is an accelerator.
        persistent_workers: Accepted for PyG's programs. It has no effect, since threads start at
            once.
    """

    kinds: Declarations | None = None
    follow_batch: Collection[str] = ()

    def __init__(
        self,
        dataset: Sequence[object],
        batch_size: int = 1,
        shuffle: bool = False,
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        *,
        kinds: Declarations | None = None,
        buckets: Sequence[tuple[int, int]] | None = None,
        framework: str = "numpy",
        pad: bool | None = None,
        seed: int | None = None,
        drop_last: bool = False,
        rank: int = 0,
        world_size: int = 1,
        allow_empty: bool = False,
        num_workers: int = 0,
        as_graph: bool = False,
        transform: Transform | None = None,
        pin_memory: bool = False,
        persistent_workers: bool = False,
    ) -> None:
        if isinstance(dataset, Data) or hasattr(dataset, "stores"):
            raise TypeError("dataset is one graph; pass a list of graphs, or use NeighborLoader")
        super().__init__(
            len(dataset),
            batch_size,
            shuffle,
            shuffle,
            framework=framework,
            pad=pad,
            seed=seed,
            drop_last=drop_last,
            rank=rank,
            world_size=world_size,
            allow_empty=allow_empty,
            num_workers=num_workers,
            as_graph=as_graph,
            transform=transform,
            pin_memory=pin_memory,
            persistent_workers=persistent_workers,
        )
        self.dataset, self.pad = dataset, self.pad or buckets is not None
        self.kinds = without(kinds, exclude_keys)
        self.follow_batch = names_in("follow_batch", follow_batch)
        self._survey()
        if self.pad and len(dataset):
            self._buckets = self._chosen() if buckets is None else self._checked(buckets)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what `_survey` can find again."""
        return {name: x for name, x in super().__getstate__().items() if name not in _SURVEY}

    def __iter__(self) -> Iterator[Data]:
        if "_rules" not in vars(self):  # as after unpickling, which reads no graph
            self._survey()
        return super().__iter__()

    @property
    def buckets(self) -> list[tuple[int, ...]]:
        """The sizes that batches are padded to, each as `(nodes, edges)`.

        In a heterogeneous graph, each has a size for every node type and then for every edge type.
        """
        return [*map(tuple, self._buckets.tolist())] if self.pad and len(self) else []

    def _survey(self) -> None:
        """Decides the fields' kinds. It reads every graph for padding, and otherwise few."""
        survey = Survey(self.kinds, joins=True, pads=self.pad)
        self._reader, count = survey, len(self.dataset)
        reads_all = self.pad or isinstance(self.dataset, list | tuple) or count <= _SURVEYED
        places = range(count) if reads_all else np.linspace(0, count - 1, _SURVEYED, dtype=int)
        for place in places:
            graph = self.dataset[int(place)]
            survey.add(*survey.read(graph, survey.habits(graph)))
            if not self.pad and not survey.is_in_doubt:
                break
        self._types, self._sizes = list(survey.sizes), np.array(list(survey.sizes.values())).T
        self._rules, self._is_live = survey.rules() if count else {}, survey.has_gradient
        if count and (unknown := {*self.follow_batch} - {name for _, name in self._rules}):
            raise ValueError(f"follow_batch has {min(unknown)!r}, which is no field of the graphs")
        if self.as_graph and any(name == "edge_index" for _, name in survey.axes):
            raise ValueError("as_graph needs an edge_index of nodes, but __inc__ renumbers it")

    def _chosen(self) -> NDArray[Any]:
        worst = np.sort(self._sizes, 0)[-self.batch_size :].sum(0)
        steps = itertools.chain.from_iterable(map(self._steps, range(20 if self.shuffle else 1)))
        seen = [self._needed(shares) for shares in itertools.islice(steps, 1000)] or [worst]
        likely = np.minimum(-(-np.quantile(seen, _QUANTILES, 0, method="higher") // 8) * 8, worst)
        kept = [worst]
        for sizes in likely[::-1]:
            if (sizes < _WORTH_COMPILING * kept[-1]).any():
                kept.append(sizes)
        return np.array(kept[::-1], np.int64)

    def _checked(self, buckets: Sequence[tuple[int, int]]) -> NDArray[Any]:
        if not len(buckets) or {np.shape(bucket) for bucket in buckets} != {(len(self._types),)}:
            raise ValueError(
                f"buckets is {buckets}; expected {len(self._types)} sizes in each, "
                "such as [(nodes, edges)]"
            )
        found = np.array(sorted(map(tuple, buckets)))
        fits = np.any(np.all(self._sizes[:, None] <= found, 2), 1)
        if not fits.all():
            place = int(fits.argmin())
            raise ValueError(
                f"graph {place} has the sizes {self._sizes[place].tolist()}, and fits no bucket"
            )
        return found

    def _needed(self, shares: Shares) -> Any:
        """The largest sizes that any process needs, so that all run the same program."""
        return np.max([self._sizes[share].sum(0) for share in shares], 0)

    def _bucket(self, shares: Shares, real: Sizes) -> Sizes:
        # A data set may draw a graph afresh each time, with other sizes.
        needed = np.maximum(self._needed(shares), [real[key] for key in self._types])
        fits = (needed <= self._buckets).all(1)
        if not fits.any():
            raise ValueError(
                f"the batch of graphs {shares[self.rank].tolist()} needs {needed.tolist()}, and "
                f"fits none of {self.buckets}; pass larger buckets, or a smaller batch_size"
            )
        return dict(zip(self._types, self._buckets[fits.argmax()].tolist(), strict=True))

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        places = shares[self.rank].tolist()
        # An empty batch takes its fields, dtypes and widths from another process's graph.
        given = [self.dataset[place] for place in places or shares[0][:1].tolist()]
        habits = list(map(self._reader.habits, given))
        graphs = list(map(self._reader.read, given, habits))
        batch, real = joined(graphs, self._rules)
        layout = Layout(graphs, self._rules)
        if not places:
            layout.remove_graphs(batch)
            real = dict.fromkeys(real, 0)
        if self.pad:
            sizes = self._bucket(shares, real)
            batch = with_padding(batch, real, sizes, self.batch_size, self._rules)
        layout.follow_class(batch, habits)
        layout.follow_batch(batch, self.follow_batch)
        result = self._finished(batch, "batch")
        result._cuts = layout.cuts_of(batch, type(given[0]) if habits[0] else None)
        return result
