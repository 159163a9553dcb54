"""The subgraph samplers of GraphSAINT (Zeng et al. 2020)."""

from collections.abc import Collection
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import EDGE, NODE
from xgnn.data.loaders.cache import Folder, remembered
from xgnn.data.loaders.epochs import Options, Shares
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampled import Capacity, SamplingLoader
from xgnn.data.loaders.subgraphs import plain_edges
from xgnn.data.loaders.walks import Walker


class GraphSAINTSampler(SamplingLoader):
    """The base of GraphSAINT's samplers, which draw some nodes and take all edges among them.

    Zeng et al. 2020, "GraphSAINT: Graph Sampling Based Inductive Learning Method".

    Use one of its subclasses: `GraphSAINTNodeSampler`, `GraphSAINTEdgeSampler` or
    `GraphSAINTRandomWalkSampler`.

    With `sample_coverage`, a batch has two sets of weights that undo the bias of the sampling. The
    sum of the nodes' losses times `node_norm` estimates the mean loss over the whole graph. The sum
    of a node's messages times `edge_norm` estimates its sum in the whole graph.

    Args:
        data: The graph, which may be xgnn's or PyG's, with one type of nodes and one of edges.
        batch_size: The number of nodes, edges or walks that are drawn for a batch.
        num_steps: The number of batches in an epoch, for each process.
        sample_coverage: How often a node is drawn, on average, to estimate the weights. With 0,
            batches have no weights.
        save_dir: A folder in which to cache the weights. The file's name depends on the edges and
            the options, so a changed graph never reads old weights.
        log: Whether to show a progress bar while the weights are estimated.
        shuffle: Accepted for PyG's programs. Every batch is random either way.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
        exclude_keys: The names of fields to leave out of the batches.
        capacity: The size to pad to, as `(nodes, edges)` or as a dict by type. A larger batch is an
            error. By default padded batches have the largest size that can occur.
        **options: The options `framework`, `pad`, `seed`, `drop_last`, `rank`, `world_size`,
            `num_workers`, `as_graph`, `transform`, `pin_memory` and `persistent_workers` of
            [`DataLoader`][xgnn.data.DataLoader]. Here `num_workers` is 1 by default.
    """

    _nodes_per_draw = 1

    def __init__(
        self,
        data: object,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: Folder = None,
        log: bool = True,
        *,
        shuffle: bool = False,
        kinds: Declarations | None = None,
        exclude_keys: Collection[str] | None = None,
        capacity: Capacity = None,
        **options: Unpack[Options],
    ) -> None:
        check_count("batch_size", batch_size, 1)
        check_count("num_steps", num_steps)
        check_count("sample_coverage", sample_coverage)
        edges, self._num_nodes = plain_edges(type(self).__name__, data, kinds)
        is_real = (edges >= 0).all(0)
        if not is_real.any():
            raise ValueError("data has no edges")
        self._draws, self._edges = int(batch_size), edges if is_real.all() else edges[:, is_real]
        self._prepare()
        whole = self._read(data, [], kinds, exclude_keys, subgraph_type="induced")
        self._start(num_steps * options.get("world_size", 1), 1, shuffle, options)
        most = min(self._draws * self._nodes_per_draw, self._num_nodes)
        self._pad_to(capacity, self._sampler.bound({NODE: most}))
        self._keep_fields(whole, *("node_norm", "edge_norm") * bool(sample_coverage))
        self._norms: dict[str, NDArray[np.float32]] = {}
        if sample_coverage:
            how = type(self).__name__, self._num_nodes, self._draws, self._nodes_per_draw
            norms = remembered(
                save_dir,
                "saint",
                edges,
                (*how, int(sample_coverage)),
                lambda: self._estimate(sample_coverage, log),
            )
            # A last 0 is what padding reads.
            self._norms["node_norm"] = np.append(norms[: self._num_nodes], np.float32(0))
            self._norms["edge_norm"] = np.append(norms[self._num_nodes :], np.float32(0))

    def _prepare(self) -> None:
        """Makes what `_draw` needs."""

    def _draw(self, rng: np.random.Generator) -> NDArray[np.integer]:
        """A batch's nodes, in any shape and with any repeats."""
        raise NotImplementedError

    def _estimate(self, coverage: int, log: bool) -> NDArray[np.float32]:
        """The nodes' weights followed by the edges'. What was never drawn counts as drawn once.

        The seed is fixed, so that every process and every run finds the same weights.
        """
        from tqdm import tqdm

        rng, edges = np.random.default_rng(0), self._sampler.edges[EDGE]
        of_nodes, of_edges = np.zeros(self._num_nodes, int), np.zeros(edges.shape[1], int)
        batches, wanted = 0, coverage * self._num_nodes
        with tqdm(desc="Estimating GraphSAINT's weights", total=wanted, disable=not log) as bar:
            while wanted > 0:
                sample = self._sampler.sample({NODE: self._nodes(rng)}, rng)
                of_nodes[nodes := sample[NODE]["n_id"]] += 1
                of_edges[sample[EDGE]["e_id"]] += 1
                bar.update(min(len(nodes), wanted))
                batches, wanted = batches + 1, wanted - len(nodes)
        of_nodes, of_edges = of_nodes.clip(1), of_edges.clip(1)
        norms = batches / of_nodes / self._num_nodes, of_nodes[edges[1]] / of_edges
        return np.concatenate(norms, dtype=np.float32)

    def _nodes(self, rng: np.random.Generator) -> Integers:
        return np.unique(self._draw(rng)).astype(np.int64)

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        batch = self._sampled({NODE: self._nodes(rng)}, rng)
        if self._norms:
            batch[NODE]["node_norm"] = self._norms["node_norm"][batch[NODE]["n_id"]]
            batch[EDGE]["edge_norm"] = self._norms["edge_norm"][batch[EDGE]["e_id"]]
        return self._finished(batch, "n_id")


class GraphSAINTNodeSampler(GraphSAINTSampler):
    """GraphSAINT's node sampler.

    It draws `batch_size` nodes, each in proportion to the number of edges that leave it. The
    arguments are those of [`GraphSAINTSampler`][xgnn.data.GraphSAINTSampler].
    """

    def _draw(self, rng: np.random.Generator) -> NDArray[np.integer]:
        return rng.choice(self._edges[0], self._draws)


class GraphSAINTEdgeSampler(GraphSAINTSampler):
    r"""GraphSAINT's edge sampler.

    It takes the ends of `batch_size` edges. An edge from $u$ to $v$ is drawn in proportion to
    $1 / \deg(u) + 1 / \deg(v)$. The arguments are those of
    [`GraphSAINTSampler`][xgnn.data.GraphSAINTSampler].
    """

    _nodes_per_draw = 2

    def _prepare(self) -> None:
        ends = self._edges.astype(np.int64, copy=False)
        self._sums = np.sum([1 / np.bincount(end)[end] for end in ends], 0).cumsum()

    def _draw(self, rng: np.random.Generator) -> NDArray[np.integer]:
        return self._edges[:, self._sums.searchsorted(rng.random(self._draws) * self._sums[-1])]


class GraphSAINTRandomWalkSampler(GraphSAINTSampler):
    """GraphSAINT's random walk sampler, which takes all the nodes that some walks visit.

    Args:
        data: The graph, which may be xgnn's or PyG's, with one type of nodes and one of edges.
        batch_size: The number of walks in a batch. Their starts are drawn uniformly.
        walk_length: The number of steps in each walk.
        *others: The arguments of [`GraphSAINTSampler`][xgnn.data.GraphSAINTSampler] from
            `num_steps` on.
        **options: The keyword arguments of `GraphSAINTSampler`.
    """

    def __init__(
        self, data: object, batch_size: int, walk_length: int, *others: Any, **options: Any
    ) -> None:
        check_count("walk_length", walk_length)
        self._nodes_per_draw = int(walk_length) + 1
        super().__init__(data, batch_size, *others, **options)

    def _prepare(self) -> None:
        self._walker = Walker(self._edges, self._num_nodes)

    def _draw(self, rng: np.random.Generator) -> NDArray[np.integer]:
        starts = rng.integers(self._num_nodes, size=self._draws)
        return self._walker(starts, self._nodes_per_draw - 1, rng)
