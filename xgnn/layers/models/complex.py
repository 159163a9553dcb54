from typing import cast

from xgnn.layers.models.kge import KnowledgeEmbedding, cross_entropy
from xgnn.spec import Array, Parts


class ComplEx(KnowledgeEmbedding):
    """score(h, r, t) = Re(sum(e_h * e_r * conj(e_t))), for complex rows.

    Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    It has the call, the methods and the options of `KGEModel`. The imaginary parts are in
    `node_emb_im` and `rel_emb_im`.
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
