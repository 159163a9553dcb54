from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from xgnn import ops
from xgnn.layers.dense import Embedding
from xgnn.layers.models.losses import logistic_loss
from xgnn.layers.models.probing import linear_probe
from xgnn.spec import Array, Graph, Layer, Loader, Parts, Random, index_loader, method
from xgnn.spec.options import check_count, check_counts, set_option


def _tiled(nodes: Array, times: int) -> Array:
    return ops.broadcast_to(nodes, (times, nodes.shape[0])).reshape(times * nodes.shape[0])


class Node2Vec(Layer):
    r"""Learns an embedding for each node, close to those of the nodes that random walks visit next.

    Grover and Leskovec 2016, "node2vec: Scalable Feature Learning for Networks".

    $$
    L = -\operatorname{mean}_{(i, j) \in P} \log \sigma(\langle z_i, z_j \rangle) -
      \operatorname{mean}_{(i, j) \in N} \log \sigma(-\langle z_i, z_j \rangle)
    $$

    where the pairs in $P$ lie close together on a random walk, and the pairs in $N$ are random.

    Call it with node ids, or with nothing for all nodes. It returns their embeddings, as
    `[nodes, embedding_dim]`. To train it, minimise `loss(pos_rw, neg_rw)` on each batch of
    `loader(batch_size=..., shuffle=True)`.

    Args:
        edge_index: The edges, `[2, edges]`. The module keeps a copy in host memory, which no
            checkpoint holds.
        embedding_dim: The width of an embedding.
        walk_length: The number of nodes in a walk, including its start. A walk stays at a dead end.
        context_size: The number of nodes in each window of a walk. A window's first node is paired
            with each of the others.
        walks_per_node: How many walks start from each node.
        p: A step back to the previous node has the weight $1 / p$.
        q: A step to a node that the previous node has no edge to has the weight $1 / q$.
        num_negative_samples: The number of random sequences of nodes for each true walk.
        num_nodes: The number of nodes. The default is one more than the largest index.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    edge_index: Array | Graph | ops.FixedEdges
    embedding_dim: int
    walk_length: int
    context_size: int
    walks_per_node: int = 1
    p: float = 1.0
    q: float = 1.0
    num_negative_samples: int = 1
    num_nodes: int | None = None
    sparse: bool = False

    def __post_init__(self) -> None:
        check_counts(self, "embedding_dim", "walks_per_node")
        check_count("context_size", self.context_size, 2)
        check_count("walk_length", self.walk_length, self.context_size)
        check_count("num_negative_samples", self.num_negative_samples)
        for name, value in (("p", self.p), ("q", self.q)):
            if not 0 < value < np.inf:
                raise ValueError(f"{name} is {value}; expected a finite number above 0")
        edges = self.edge_index
        if not isinstance(edges, ops.FixedEdges):
            edges = ops.FixedEdges(edges, self.num_nodes)
        if self.num_nodes not in (None, edges.num_nodes):
            raise ValueError(f"num_nodes is {self.num_nodes}, but edge_index is {edges}")
        set_option(self, "edge_index", edges)
        set_option(self, "num_nodes", edges.num_nodes)

    def parts(self) -> dict[str, object]:
        table = Embedding(cast(int, self.num_nodes), self.embedding_dim, sparse=self.sparse)
        return {"embedding": table, "random": Random()}

    def forward(self, m: Parts, batch: Array | None = None) -> Array:
        table: Array = m.embedding.weight
        if batch is None:
            return table
        if getattr(batch, "ndim", 0) and "bool" not in str(batch.dtype):
            return m.embedding(batch)
        rows: Array = table[batch]  # a mask, a list, a slice or one id
        return rows

    def _windows(self, walks: Array) -> Array:
        """Each walk's first window, then each walk's second, and so on."""
        size = self.context_size
        return ops.concat([walks[:, i : i + size] for i in range(self.walk_length - size + 1)], 0)

    @method
    def pos_sample(self, m: Parts, batch: Array) -> Array:
        """Draws walks from these nodes, and returns their windows as `[rows, context_size]`.

        A node of -1 gives rows of -1.
        """
        edges, starts = cast(ops.FixedEdges, self.edge_index), ops.index_array(batch, "batch")
        starts = _tiled(starts, self.walks_per_node)
        return self._windows(edges.walks(starts, self.walk_length - 1, self.p, self.q, m.random))

    @method
    def neg_sample(self, m: Parts, batch: Array) -> Array:
        """Like `pos_sample`, but each step of a walk jumps to any node at random."""
        times = self.walks_per_node * self.num_negative_samples
        starts = _tiled(ops.index_array(batch, "batch"), times)[:, None]
        steps = ops.broadcast_to(starts, (starts.shape[0], self.walk_length - 1))
        jumps = ops.random_integers(m.random, steps, cast(int, self.num_nodes))
        jumps = ops.astype(jumps, starts.dtype)
        return self._windows(ops.concat([starts, ops.where(steps == -1, steps, jumps)]))

    @method
    def sample(self, m: Parts, batch: Array | Sequence[int]) -> tuple[Array, Array]:
        """`pos_sample` and `neg_sample` of these nodes."""
        nodes = np.asarray(batch, np.int64) if isinstance(batch, Sequence) else batch
        return m.pos_sample(nodes), m.neg_sample(nodes)

    @method
    def loader(self, m: Parts, **kwargs: Any) -> Loader[tuple[Array, Array]]:
        """A loader that gives the `sample` of each batch of nodes.

        In torch it is a `DataLoader` with these keywords. In JAX it takes `batch_size`, `shuffle`,
        `drop_last`, `seed` and `pad`, and pads the last batch.
        """
        sample: Any = m.sample
        return index_loader(m.embedding.weight, cast(int, self.num_nodes), sample, **kwargs)

    def _mean_loss(self, m: Parts, name: str, windows: Array, label: bool) -> Array:
        """The logistic loss of the pairs (first node, other node) that have no padded node."""
        if windows.ndim != 2:
            raise ValueError(f"{name} has shape {list(windows.shape)}; expected [rows, nodes]")
        # A node is in many windows, so its vector is read once, and none is stored for a pair.
        nodes, places = ops.distinct(windows, cast(int, self.num_nodes), name)
        z, others = m.embedding(nodes), places[:, 1:]
        ends = others.reshape(-1), ops.broadcast_to(places[:, :1], others.shape).reshape(-1)
        pairs = Graph.from_edge_index(ops.stack(ends), z.shape[0])
        return logistic_loss(ops.sddmm(pairs, z, z), label, ops.targets(pairs) != -1)

    @method
    def loss(self, m: Parts, pos_rw: Array, neg_rw: Array) -> Array:
        """The binary cross entropy of telling the pairs in `pos_rw` from those in `neg_rw`."""
        positive = self._mean_loss(m, "pos_rw", pos_rw, True)
        return positive + self._mean_loss(m, "neg_rw", neg_rw, False)

    test = staticmethod(linear_probe)
