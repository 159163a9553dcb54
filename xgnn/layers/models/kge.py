"""The base of the embeddings of knowledge graphs, and the two losses that they use."""

import functools
from typing import Any, TypeAlias, cast

import numpy as np

from xgnn import ops
from xgnn.layers.dense import Embedding
from xgnn.layers.models.losses import logistic_loss, real_mean
from xgnn.spec import Array, Layer, Loader, Parts, Random, index_loader, method
from xgnn.spec.options import check_count, check_counts

# The heads, the relations and the tails.
Triplets: TypeAlias = tuple[Array, Array, Array]


def real_triplets(head_index: Array, rel_type: Array, tail_index: Array) -> Array:
    """Which triplets are not padding: those with no -1."""
    return cast(Array, (head_index != -1) & (rel_type != -1) & (tail_index != -1))


def _check_lists(head_index: Array, rel_type: Array, tail_index: Array) -> None:
    arrays = head_index, rel_type, tail_index
    count = ops.static_shape(head_index)[0] if head_index.ndim else 0
    if not all([x.ndim == 1 and ops.may_have_rows(x, count) for x in arrays]):  # noqa: C419
        shapes = ", ".join([str(list(ops.static_shape(x))) for x in arrays])
        raise ValueError(
            f"head_index, rel_type and tail_index have shapes {shapes}; expected [triplets] each"
        )


def _columns(table: Array, ids: Array) -> Triplets:
    chosen = table[:, ids]
    return chosen[0], chosen[1], chosen[2]


class KnowledgeEmbedding(Layer):
    """The base of `KGEModel` and of the built-in embeddings of knowledge graphs.

    A subclass declares `sparse` as its last option.
    """

    num_nodes: int
    num_relations: int
    hidden_channels: int

    def __post_init__(self) -> None:
        check_counts(self, "num_nodes", "num_relations", "hidden_channels")

    def table(self, rows: int, weight_initializer: str | None = None) -> Embedding:
        """An embedding of this model's width."""
        sparse = bool(self.option("sparse"))
        width = self.hidden_channels
        return Embedding(rows, width, sparse=sparse, weight_initializer=weight_initializer)

    def parts(self) -> dict[str, object]:
        nodes, relations = self.table(self.num_nodes), self.table(self.num_relations)
        return {"node_emb": nodes, "rel_emb": relations, "random": Random()}

    def score(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The score of each triplet. That of a padded one may be any finite number."""
        raise NotImplementedError(
            f"{type(self).__name__} has no score; use TransE, DistMult, ComplEx or RotatE, or "
            "define a module's call or a spec's score in a subclass"
        )

    def forward(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        scores = self.score(m, head_index, rel_type, tail_index)
        return ops.where(real_triplets(head_index, rel_type, tail_index), scores, 0)

    @method
    def loss(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The loss of these triplets against those that `random_sample` makes of them."""
        raise NotImplementedError(f"{type(self).__name__} has no loss; define it in a subclass")

    @method
    def random_sample(
        self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array
    ) -> Triplets:
        """Negative triplets: the first half with a random head, and the others with a random tail.

        A padded triplet stays as it is, and counts for neither half.
        """
        _check_lists(head_index, rel_type, tail_index)
        nodes = ops.random_integers(m.random, rel_type, self.num_nodes)
        is_real = real_triplets(head_index, rel_type, tail_index)
        twice_the_place = 2 * ops.cumulative_sum(ops.astype(is_real, "int32"))
        is_early, is_late = twice_the_place <= is_real.sum(), twice_the_place > is_real.sum()
        heads = ops.where(is_real & is_early, ops.astype(nodes, head_index.dtype), head_index)
        tails = ops.where(is_real & is_late, ops.astype(nodes, tail_index.dtype), tail_index)
        return heads, rel_type, tails

    @method
    def loader(
        self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[Triplets]:
        """Batches of `(head_index, rel_type, tail_index)`, with the options of `index_loader`.

        In torch it is a `DataLoader`. In JAX the last batch is padded to the shape of the others.
        """
        _check_lists(head_index, rel_type, tail_index)
        table = ops.stack([head_index, rel_type, tail_index])
        table = ops.concat([table, ops.full_like(table, -1, shape=(3, 1))])  # for an id of -1
        make = functools.partial(_columns, table)
        return index_loader(table, head_index.shape[0], make, **kwargs)

    @method
    def test(
        self,
        m: Parts,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]:
        """Ranks each true tail among all nodes, and returns three metrics of those ranks.

        They are the mean rank, the mean reciprocal rank and Hits@k. As in PyG, the mean rank counts
        from 0, and other true tails are not filtered out. Nodes with equal scores share their mean
        rank. Padded triplets are left out. Call it outside `jit`.

        Args:
            head_index: The head of each triplet.
            rel_type: The relation of each triplet.
            tail_index: The true tail of each triplet.
            batch_size: The most triplets to score in one call.
            k: A tail among the best `k` counts as a hit.
            log: Whether to show a progress bar.
        """
        _check_lists(head_index, rel_type, tail_index)
        check_count("batch_size", batch_size, 1)
        check_count("k", k, 1)
        given = np.stack([ops.to_numpy(x) for x in (head_index, rel_type, tail_index)], 1)
        if not len(given := given[(given != -1).all(1)]):
            raise ValueError("there is no triplet to test")
        if len(outside := given[(given[:, 2] < 0) | (given[:, 2] >= self.num_nodes), 2]):
            raise IndexError(f"tail_index has {outside[0]}, which is outside [0, {self.num_nodes})")
        nodes = ops.astype(ops.arange(self.num_nodes, like=tail_index), tail_index.dtype)
        blocks = [
            nodes[start : start + batch_size] for start in range(0, self.num_nodes, batch_size)
        ]

        def rank(head: int, relation: int, tail: int) -> float:
            calls = (m(ops.full_like(x, head), ops.full_like(x, relation), x) for x in blocks)
            scores = np.concatenate([ops.to_numpy(found) for found in calls])
            if np.isnan(scores).any():
                raise ValueError(f"head {head} has scores of NaN; has the training diverged?")
            return float((scores > scores[tail]).sum() + ((scores == scores[tail]).sum() - 1) / 2)

        from tqdm import tqdm  # `import xgnn` stays light

        ranks = np.array([rank(*triplet) for triplet in tqdm(given.tolist(), disable=not log)])
        return float(ranks.mean()), float((1 / (ranks + 1)).mean()), float((ranks < k).mean())


class KGEModel(KnowledgeEmbedding):
    """The base class for an embedding of a knowledge graph that you write yourself.

    It holds a learnt row for each node in `node_emb`, and for each relation in `rel_emb`. In a
    subclass of a host's module, write the call and `loss` as in PyG. In a subclass of the spec,
    write `score(self, m, head_index, rel_type, tail_index)` and `loss`.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, which is higher for a likelier one. A triplet with a -1 is padding, and
    scores 0.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    sparse: bool = False


def _both_scores(m: Parts, triplets: Triplets) -> tuple[Array, Array]:
    negatives = cast(Triplets, m.random_sample(*triplets))
    return m(*triplets), m(*negatives)


def margin_loss(m: Parts, triplets: Triplets, margin: float) -> Array:
    """The mean of max(0, margin - a triplet's score + its negative's score)."""
    positive, negative = _both_scores(m, triplets)
    return real_mean(ops.relu(margin - (positive - negative)), real_triplets(*triplets))


def cross_entropy(m: Parts, triplets: Triplets) -> Array:
    """The mean logistic loss of the triplets and their negatives, with the scores as logits."""
    (positive, negative), is_real = _both_scores(m, triplets), real_triplets(*triplets)
    total = logistic_loss(positive, True, is_real) + logistic_loss(negative, False, is_real)
    return cast(Array, total / 2)
