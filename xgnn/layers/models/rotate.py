import math
from dataclasses import dataclass
from typing import cast

from xgnn import ops
from xgnn.layers.dense import Embedding
from xgnn.layers.models.kge import KnowledgeEmbedding, cross_entropy
from xgnn.spec import Array, Parameter, Parts, Sampler


@dataclass(frozen=True)
class _AnyAngle:
    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        return cast(Array, 2 * math.pi * host.uniform(shape))


class AngleEmbedding(Embedding):
    r"""An `Embedding` of angles, which start uniform from 0 to $2 \pi$."""

    def parts(self) -> dict[str, object]:
        return {"weight": Parameter((self.num_embeddings, self.embedding_dim), _AnyAngle())}


class RotatE(KnowledgeEmbedding):
    r"""Embeds a knowledge graph with each relation as a rotation of complex vectors.

    Sun et al. 2019, "RotatE: Knowledge Graph Embedding by Relational Rotation in Complex Space".

    $$
    \operatorname{score}(h, r, t) = \gamma - \left\| e_h \odot \exp(i \theta_r) - e_t \right\|_2
    $$

    The norm is Euclidean, as in PyG. `rel_emb` holds the angles $\theta_r$, and `node_emb_im` the
    imaginary parts of the nodes.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: The distance $\gamma$ at which a triplet is as likely to be true as false.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    margin: float = 1.0
    sparse: bool = False

    def parts(self) -> dict[str, object]:
        nodes = self.table(self.num_nodes, "glorot")
        angles = AngleEmbedding(self.num_relations, self.hidden_channels, sparse=self.sparse)
        return super().parts() | {"node_emb": nodes, "rel_emb": angles, "node_emb_im": nodes}

    def score(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        head, head_im = m.node_emb(head_index), m.node_emb_im(head_index)
        cos, sin = ops.cos(angle := m.rel_emb(rel_type)), ops.sin(angle)
        real = head * cos - head_im * sin - m.node_emb(tail_index)
        imaginary = head * sin + head_im * cos - m.node_emb_im(tail_index)
        return cast(Array, self.margin - ops.norm(ops.concat([real, imaginary])))

    def loss(self, m: Parts, head_index: Array, rel_type: Array, tail_index: Array) -> Array:
        """The mean logistic loss of the triplets and of the negatives from `random_sample`."""
        return cross_entropy(m, (head_index, rel_type, tail_index))
