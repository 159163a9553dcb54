"""Random walks, as in DeepWalk (Perozzi et al. 2014) and node2vec (Grover and Leskovec 2016)."""

from typing import Unpack

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from xgnn.core.options import check_count
from xgnn.core.record import Data
from xgnn.data._sampler import walks as draw_walks
from xgnn.data.fields.values import as_numpy, padded
from xgnn.data.loaders.attributes import relative_weights
from xgnn.data.loaders.epochs import Loader, Options, Shares
from xgnn.data.loaders.rows import Floats, Integers, by_target, thread_count
from xgnn.data.loaders.sampled import seeds_of
from xgnn.data.loaders.subgraphs import plain_edges
from xgnn.ops.walks import check_walk_weights


class Walker:
    """Walks from sources to targets. At a node that no edge leaves, a walk stays."""

    def __init__(
        self,
        edges: NDArray[np.integer],
        num_nodes: int,
        weights: Floats | None = None,
        num_threads: int | None = None,
    ) -> None:
        self._arguments = edges, num_nodes, weights, num_threads
        self._rows = by_target(edges[::-1], (num_nodes,) * 2, None, weights, by_source=True).rows
        self._threads = thread_count(num_threads)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Walker, self._arguments

    def __call__(
        self, starts: Integers, steps: int, rng: np.random.Generator, p: float = 1, q: float = 1
    ) -> Integers:
        """The nodes of a walk from each start, as `[starts, steps + 1]`."""
        seed = int(rng.integers(2**63))
        walks = draw_walks(self._rows, starts, steps, p, q, seed, self._threads)
        return walks.reshape(len(starts), steps + 1)


class RandomWalkLoader(Loader):
    """Yields windows of random walks, on which node embeddings are trained as in Node2Vec.

    Grover and Leskovec 2016, "node2vec: Scalable Feature Learning for Networks".

    A batch has `pos_rw` and `neg_rw`, each of shape `[windows, context_size]`. The rows of `pos_rw`
    are windows of walks along the edges. The rows of `neg_rw` are windows of walks from the same
    starts that jump to any node at each step. `input_id` gives each start's place in `input_nodes`.
    Padded rows hold -1, and are false in `pos_mask` and `neg_mask`.

    Args:
        data: The graph, which may be xgnn's or PyG's, with one type of nodes and one of edges.
        walk_length: The number of nodes in a walk, including its start. A walk that reaches a dead
            end stays there.
        context_size: The number of nodes in a window. By default a window is the whole walk.
        walks_per_node: The number of walks from each start.
        p: The return parameter. A step back to the previous node has the weight $1/p$.
        q: The in-out parameter. A step to a node that the previous node has no edge to has the
            weight $1/q$.
        num_negative_samples: The number of jumping walks for each walk along the edges.
        input_nodes: The starts, as indices or a mask. By default every node is a start.
        weight_attr: The name of a field with a weight for each edge, which multiplies the weight of
            a step along that edge.
        batch_size: The number of starts in a batch.
        shuffle: Whether each epoch has a new random order.
        num_threads: The number of threads that walk for one batch. No result depends on it.
        **options: The options `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`,
            `num_workers`, `as_graph`, `transform`, `pin_memory` and `persistent_workers` of
            [`DataLoader`][xgnn.data.DataLoader]. Here `num_workers` is 1 by default.
    """

    def __init__(
        self,
        data: object,
        walk_length: int,
        context_size: int | None = None,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        *,
        input_nodes: ArrayLike | None = None,
        weight_attr: str | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        num_threads: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.context_size = walk_length if context_size is None else context_size
        check_count("context_size", self.context_size, 1)
        check_count("walk_length", walk_length, self.context_size)
        check_count("walks_per_node", walks_per_node, 1)
        check_count("num_negative_samples", num_negative_samples)
        check_walk_weights(p, q)
        self.walk_length, self.walks_per_node, self.p, self.q = walk_length, walks_per_node, p, q
        self.num_negative_samples = num_negative_samples
        edges, self._nodes = plain_edges("RandomWalkLoader", data, None)
        weights = None
        if weight_attr is not None:
            if (given := getattr(data, weight_attr, None)) is None:
                raise ValueError(f"weight_attr is {weight_attr!r}, but data has no such field")
            weights = relative_weights(weight_attr, given, edges.shape[1])
        self._walker = Walker(edges, self._nodes, weights, num_threads)
        self._seeds, self._places = seeds_of(as_numpy(input_nodes), self._nodes)
        options.setdefault("num_workers", 1)
        super().__init__(len(self._seeds), batch_size, shuffle, True, **options)

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        items = shares[self.rank]
        starts = np.tile(self._seeds[items], self.walks_per_node)
        jumps = rng.integers(
            self._nodes, size=(len(starts) * self.num_negative_samples, self.walk_length)
        )
        jumps[:, 0] = np.tile(starts, self.num_negative_samples)
        size = self.batch_size if self.pad else len(items)
        batch = Data(input_id=padded(self._places[items], size))
        walks = self._walker(starts, self.walk_length - 1, rng, self.p, self.q)
        per_item = self.walks_per_node * (self.walk_length - self.context_size + 1)
        for name, rows, copies in (("pos", walks, 1), ("neg", jumps, self.num_negative_samples)):
            windows = sliding_window_view(rows, self.context_size, 1).swapaxes(0, 1).copy()
            windows = windows.reshape(-1, self.context_size)
            batch[f"{name}_rw"] = windows = padded(windows, per_item * copies * size)
            if self.pad:
                batch[f"{name}_mask"] = windows[:, 0] >= 0
        return batch
