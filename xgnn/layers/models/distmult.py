from typing import cast

from xgnn.layers.models.kge import KnowledgeEmbedding, margin_loss
from xgnn.spec import Array, Parts


class DistMult(KnowledgeEmbedding):
    """score(h, r, t) = sum(e_h * e_r * e_t)

    Yang et al. 2015, "Embedding Entities and Relations for Learning and Inference in Knowledge
    Bases".

    It has the call, the methods and the other options of `KGEModel`.

    Args:
        margin: by how much `loss` wants a triplet to score above its negative.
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
        """The mean of max(0, margin - score + score'), where `random_sample` gives score'."""
        return margin_loss(m, (head_index, rel_type, tail_index), self.margin)
