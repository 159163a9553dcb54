"""Batches of a graph's clusters, as in Cluster-GCN (Chiang et al. 2019)."""

import sys
from collections.abc import Collection
from functools import cached_property
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.separation import members_of
from xgnn.data.fields.stores import EDGE, NODE, Type, home_of
from xgnn.data.fields.values import padded
from xgnn.data.loaders.cache import Folder, remembered
from xgnn.data.loaders.delivery import in_framework
from xgnn.data.loaders.epochs import Options, Shares
from xgnn.data.loaders.sampled import Capacity, SamplingLoader
from xgnn.data.loaders.subgraphs import plain_edges
from xgnn.ops.metis import by_metis


class ClusterData:
    """A graph cut into parts with few edges between them, for a `ClusterLoader`.

    METIS finds the parts (Karypis and Kumar 1998), so this needs `pip install "xgnn[metis]"`. The
    same arguments give the same parts in every process. `cluster_data[i]` is the subgraph of part
    `i`, with arrays of the same framework as `data`.

    Args:
        data: The graph, which may be xgnn's or PyG's, with one type of nodes and one of edges.
        num_parts: The number of parts, which is at most the number of nodes. METIS may leave some
            parts empty.
        recursive: Whether to cut by repeated bisection. By default all cuts are made at once.
        save_dir: A folder in which to cache the parts. The file's name depends on the edges and the
            options, so a changed graph never reads old parts.
        log: Whether to print a line on stderr when METIS starts.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].

    Attributes:
        owners: The part of each node, of shape `[nodes]`.
    """

    def __init__(
        self,
        data: object,
        num_parts: int,
        recursive: bool = False,
        save_dir: Folder = None,
        *,
        log: bool = True,
        kinds: Declarations | None = None,
    ) -> None:
        check_count("num_parts", num_parts, 1)
        edges, count = plain_edges("ClusterData", data, kinds)
        if num_parts > count:
            raise ValueError(f"num_parts is {num_parts}, but the graph has {count} nodes")

        def compute() -> NDArray[np.integer]:
            if log:
                print(f"Cutting {count:,} nodes into {num_parts:,} parts", file=sys.stderr)
            return by_metis(edges, count, num_parts, recursive)

        self.data, self.kinds, self.num_parts = data, kinds, int(num_parts)
        options = count, self.num_parts, bool(recursive)
        self.owners = remembered(save_dir, "metis", edges, options, compute)

    def __len__(self) -> int:
        return self.num_parts

    @cached_property
    def _loader(self) -> "ClusterLoader":
        return ClusterLoader(self, seed=0)

    def __getitem__(self, part: int) -> Data:
        parts = np.array([range(self.num_parts)[part]])
        batch = self._loader._batch([parts], np.random.default_rng(0))
        return in_framework(batch, home_of(self.data)[0])

    def __repr__(self) -> str:
        return f"ClusterData({self.num_parts})"


class ClusterLoader(SamplingLoader):
    """Yields the nodes of a few parts of a graph, with all the edges among those nodes.

    Chiang et al. 2019, "Cluster-GCN: An Efficient Algorithm for Training Deep and Large Graph
    Convolutional Networks".

    In a batch, `n_id` and `e_id` give the index of each node and edge in the whole graph, and
    `input_id` lists the batch's parts.

    Args:
        cluster_data: The graph and its parts.
        batch_size: The number of parts in a batch.
        shuffle: Whether each epoch has a new random order.
        exclude_keys: The names of fields to leave out of the batches.
        capacity: The size to pad to, as `(nodes, edges)` or as a dict by type. A larger batch is an
            error. By default padded batches have the largest size that can occur.
        **options: The options `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`,
            `num_workers`, `as_graph`, `transform`, `pin_memory` and `persistent_workers` of
            [`DataLoader`][xgnn.data.DataLoader]. Here `num_workers` is 1 by default.
    """

    def __init__(
        self,
        cluster_data: ClusterData,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        exclude_keys: Collection[str] | None = None,
        capacity: Capacity = None,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(cluster_data, ClusterData):
            found = type(cluster_data).__name__
            raise TypeError(f"cluster_data has type {found}; expected xgnn's ClusterData")
        data, owners, parts = cluster_data.data, cluster_data.owners, len(cluster_data)
        whole = self._read(data, [], cluster_data.kinds, exclude_keys, subgraph_type="induced")
        targets = self._sampler.edges[EDGE][1]
        sizes: dict[Type, NDArray[np.intp]] = {
            NODE: np.bincount(owners, minlength=parts),
            EDGE: np.bincount(owners[targets[targets >= 0]], minlength=parts),
        }
        self._members = members_of(owners, parts)
        self._start(parts, batch_size, shuffle, options)
        self._pad_to(capacity, {k: int(np.sort(x)[-batch_size:].sum()) for k, x in sizes.items()})
        self._keep_fields(whole)

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        parts = shares[self.rank]
        nodes = np.concatenate([np.zeros(0, np.int64), *[self._members[x] for x in parts]])
        batch = self._sampled({NODE: nodes}, rng)
        batch[None]["input_id"] = padded(parts, self.batch_size if self.pad else len(parts))
        return self._finished(batch, "n_id")
