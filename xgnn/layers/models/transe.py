import math
from dataclasses import KW_ONLY, dataclass, field
from typing import cast

from xgnn import ops
from xgnn.layers.dense import Embedding
from xgnn.layers.models.kge import KnowledgeEmbedding, margin_loss
from xgnn.layers.norm import p_norm
from xgnn.spec import Array, Parameter, Parts, Sampler, Uniform


def _unit(x: Array, p: float) -> Array:
    length = p_norm(x, p)[..., None]
    return cast(Array, x / ops.where(length == 0, 1, ops.clip(length, min=1e-12)))


@dataclass(frozen=True)
class _UniformRows:
    p_norm: float | None

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        rows = Uniform(6 / math.sqrt(shape[1])).sample(host, shape)
        return rows if self.p_norm is None else _unit(rows, self.p_norm)


class TransEEmbedding(Embedding):
    """An `Embedding` whose rows start uniform within `6 / sqrt(embedding_dim)`.

    With a `p_norm`, each row is then scaled to length 1 in that norm.
    """

    _: KW_ONLY
    # Not in the repr, by which a module tells that its parts still fit a changed option.
    p_norm: float | None = field(default=None, repr=False)

    def parts(self) -> dict[str, object]:
        shape = self.num_embeddings, self.embedding_dim
        return {"weight": Parameter(shape, _UniformRows(self.p_norm))}


class TransE(KnowledgeEmbedding):
    r"""Embeds a knowledge graph with each relation as a translation.

    Bordes et al. 2013, "Translating Embeddings for Modeling Multi-relational Data".

    $$
    \operatorname{score}(h, r, t) = -\left\| \frac{e_h}{\|e_h\|_p} + e_r - \frac{e_t}{\|e_t\|_p}
      \right\|_p
    $$

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: By how much `loss` wants a triplet to score above its negative.
        p_norm: The order $p$ of the norms.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    margin: float = 1.0
    p_norm: float = 1.0
    sparse: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.p_norm > 0:
            raise ValueError(f"p_norm is {self.p_norm}; expected a number above 0")

    def parts(self) -> dict[str, object]:
        width, sparse = self.hidden_channels, self.sparse
        return super().parts() | {
            "node_emb": TransEEmbedding(self.num_nodes, width, sparse=sparse),
            "rel_emb": TransEEmbedding(
                self.num_relations, width, sparse=sparse, p_norm=self.p_norm
            ),
        }

    def score(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        head, tail = [_unit(m.node_emb(index), self.p_norm) for index in (head_index, tail_index)]
        return cast(Array, -p_norm(head + m.rel_emb(rel_type) - tail, self.p_norm))

    def loss(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The margin loss of the triplets against the negatives from `random_sample`."""
        return margin_loss(m, (head_index, rel_type, tail_index), self.margin)
