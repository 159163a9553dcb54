"""Batches of whole graphs. docs/loaders.md has the rules."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.batches import Field, Sizes, joined, length_of, sizes_of, with_padding
from xgnn.data.epochs import Loader
from xgnn.data.fields import EDGE, NODE, Stores, as_data, field_of, merged, typed
from xgnn.record import Data

_QUANTILES = (0.6, 0.95, 1.0)  # of sampled batches; the fourth bucket is the worst case


class DataLoader(Loader):
    """Joins graphs into batches, each a `Data` with `batch`, `ptr` and `num_graphs`.

    Iterating over it is one epoch. A batch depends only on the seed, the epoch and its place. A
    padded one takes the least of at most four sizes that fits, and has `node_mask`, `edge_mask` and
    `graph_mask`.

    Args:
        dataset: a sequence of xgnn's or PyG's graphs, heterogeneous ones too.
        batch_size: the number of graphs in a batch.
        shuffle: whether each epoch has a new order.
        buckets: the sizes to pad to, as (nodes, edges). A batch that fits none is an error. By
            default they come from the graphs' sizes, and any batch fits.
        framework: that of the batches' arrays: "numpy", the default, which every layer takes;
            "torch"; or "jax".
        pad: whether to pad to fixed shapes, with masks; by default, for JAX.
        seed: by default a fresh one, or 0 with several processes.
        drop_last: whether to leave out a last batch that is not full.
        rank: this process's place among `world_size`.
        world_size: the number of processes. Each step takes `batch_size` graphs for each, and a
            last step with fewer graphs than processes repeats some.
        num_workers: the threads that make batches ahead; 0, the default, makes none ahead.
    """

    def __init__(
        self,
        dataset: Sequence[Any],
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        buckets: Sequence[tuple[int, int]] | None = None,
        framework: str = "numpy",
        pad: bool | None = None,
        seed: int | None = None,
        drop_last: bool = False,
        rank: int = 0,
        world_size: int = 1,
        num_workers: int = 0,
    ) -> None:
        if isinstance(dataset, Data) or hasattr(dataset, "stores"):
            raise TypeError("dataset is one graph; pass a list of graphs, or use NeighborLoader")
        super().__init__(
            len(dataset),
            batch_size,
            shuffle,
            framework=framework,
            pad=pad,
            seed=seed,
            drop_last=drop_last,
            rank=rank,
            world_size=world_size,
            num_workers=num_workers,
        )
        self.dataset, self.pad = dataset, self.pad or buckets is not None
        if self.pad and len(dataset):
            self._measure()
            self._buckets = self._chosen() if buckets is None else self._checked(buckets)

    @property
    def buckets(self) -> list[tuple[int, ...]]:
        """The sizes that batches are padded to: of each type of nodes, and then of edges."""
        return (
            [tuple(bucket) for bucket in self._buckets.tolist()] if self.pad and len(self) else []
        )

    def _graph(self, place: int) -> Stores:
        graph = self.dataset[place]
        for cls in type(graph).__mro__:
            rules = sorted(vars(cls).keys() & {"__inc__", "__cat_dim__"})
            if rules and not cls.__module__.startswith("torch_geometric.data."):
                raise TypeError(
                    f"{cls.__name__} has its own {rules[0]}, which this loader does not follow; "
                    "use PyG's DataLoader, whose batches the layers take as they are"
                )
        return typed(as_data(graph))

    def _measure(self) -> None:
        """Finds each graph's sizes, and what each field has a row for."""
        sizes: list[Sizes] = []
        lengths: dict[Field, list[int]] = {}
        for place in range(len(self.dataset)):
            stores = self._graph(place)
            sizes.append(sizes_of(stores))
            for kind, store in stores.items():
                for name, value in store.items():
                    lengths.setdefault((kind, name), []).append(length_of(name, value))
        self._kinds = list(sizes[0])
        columns = {kind: [size.get(kind, 0) for size in sizes] for kind in self._kinds}
        self._sizes: Any = np.array(list(columns.values())).T
        self._rows: dict[Field, Any] = {}
        for (kind, name), found in lengths.items():
            is_of_graph = field_of(name) == "y" and set(found) == {1}
            owners: list[Any] = [kind, EDGE] if kind == NODE else [kind]
            matching = (k for k in owners if columns.get(k) == found and not is_of_graph)
            self._rows[kind, name] = next(matching, max(found))

    def _chosen(self) -> NDArray[Any]:
        worst = np.sort(self._sizes, 0)[-self.batch_size :].sum(0)
        steps = itertools.chain.from_iterable(map(self._steps, range(20 if self.shuffle else 1)))
        seen = [self._needed(shares) for shares in itertools.islice(steps, 1000)] or [worst]
        likely = np.minimum(-(-np.quantile(seen, _QUANTILES, 0, method="higher") // 8) * 8, worst)
        return np.unique(np.vstack([likely, worst]).astype(np.int64), axis=0)

    def _checked(self, buckets: Sequence[tuple[int, int]]) -> NDArray[Any]:
        if not len(buckets) or {np.shape(bucket) for bucket in buckets} != {(len(self._kinds),)}:
            raise ValueError(
                f"buckets is {buckets}; expected {len(self._kinds)} sizes in each, "
                "such as [(nodes, edges)]"
            )
        found = np.array(sorted(map(tuple, buckets)))
        fits = (self._sizes[:, None] <= found).all(2).any(1)
        if not fits.all():
            place = int(fits.argmin())
            raise ValueError(
                f"graph {place} has the sizes {self._sizes[place].tolist()}, and fits no bucket"
            )
        return found

    def _needed(self, shares: list[NDArray[Any]]) -> Any:
        """The most of any process, so that all run the same program."""
        return np.max([self._sizes[share].sum(0) for share in shares], 0)

    def _batch(self, shares: list[NDArray[Any]], rng: np.random.Generator) -> Data:
        batch = joined([self._graph(place) for place in shares[self.rank].tolist()])
        if not self.pad:
            return merged(batch)
        # A data set may draw a graph afresh each time, with other sizes.
        needed = np.maximum(self._needed(shares), [sizes_of(batch)[kind] for kind in self._kinds])
        fits = (needed <= self._buckets).all(1)
        if not fits.any():
            raise ValueError(
                f"the batch of graphs {shares[self.rank].tolist()} needs {needed.tolist()}, and "
                f"fits none of {self.buckets}; pass larger buckets, or a smaller batch_size"
            )
        sizes = dict(zip(self._kinds, self._buckets[fits.argmax()].tolist(), strict=True))
        return merged(with_padding(batch, sizes, self.batch_size, self._rows))
