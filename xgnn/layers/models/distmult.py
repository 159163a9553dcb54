from typing import cast

from xgnn.layers.models.kge import KnowledgeEmbedding, margin_loss
from xgnn.spec import Array, Parts


class DistMult(KnowledgeEmbedding):
    r"""Embeds a knowledge graph with a diagonal matrix for each relation.

    Yang et al. 2015, "Embedding Entities and Relations for Learning and Inference in Knowledge
    Bases".

    $$
    \operatorname{score}(h, r, t) = \sum_k e_{hk} \, e_{rk} \, e_{tk}
    $$

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: By how much `loss` wants a triplet to score above its negative.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    margin: float = 1.0
    sparse: bool = False

    def parts(self) -> dict[str, object]:
        return super().parts() | {
            "node_emb": self.table(self.num_nodes, "glorot"),
            "rel_emb": self.table(self.num_relations, "glorot"),
        }

    def score(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        product = m.node_emb(head_index) * m.rel_emb(rel_type) * m.node_emb(tail_index)
        return cast(Array, product.sum(-1))

    def loss(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The margin loss of the triplets against the negatives from `random_sample`."""
        return margin_loss(m, (head_index, rel_type, tail_index), self.margin)
