from typing import cast

from xgnn.layers.models.kge import KnowledgeEmbedding, cross_entropy
from xgnn.spec import Array, Parts


class ComplEx(KnowledgeEmbedding):
    r"""Embeds a knowledge graph in complex vectors, which can model asymmetric relations.

    Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    $$
    \operatorname{score}(h, r, t) = \operatorname{Re} \sum_k e_{hk} \, e_{rk} \, \overline{e_{tk}}
    $$

    The imaginary parts are in `node_emb_im` and `rel_emb_im`.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    sparse: bool = False

    def parts(self) -> dict[str, object]:
        nodes = self.table(self.num_nodes, "glorot")
        relations = self.table(self.num_relations, "glorot")
        real = {"node_emb": nodes, "rel_emb": relations}
        return {**super().parts(), **real, "node_emb_im": nodes, "rel_emb_im": relations}

    def score(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        head, head_im = m.node_emb(head_index), m.node_emb_im(head_index)
        rel, rel_im = m.rel_emb(rel_type), m.rel_emb_im(rel_type)
        real, imaginary = head * rel - head_im * rel_im, head * rel_im + head_im * rel
        product = real * m.node_emb(tail_index) + imaginary * m.node_emb_im(tail_index)
        return cast(Array, product.sum(-1))

    def loss(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The mean logistic loss of the triplets and of the negatives from `random_sample`."""
        return cross_entropy(m, (head_index, rel_type, tail_index))
