from typing import cast

from xgnn import ops
from xgnn.layers.models.gae import Autoencoder, Variational
from xgnn.layers.models.losses import logistic_loss, real_nodes
from xgnn.spec import Array, Parts, Tied, method, per_row
from xgnn.spec.options import Network


def _judged(m: Parts, z: Array, label: bool, batch: Array | None) -> Array:
    """The discriminator's loss, if the rows of `z` have this label."""
    is_real = real_nodes(z, batch)
    as_one_graph = None if is_real is None else ops.where(is_real, 0, -1)
    return logistic_loss(per_row(m.discriminator, z, as_one_graph, 1), label, is_real)


class ARGA(Autoencoder):
    r"""A `GAE` with a discriminator, which pushes the embeddings towards a normal distribution.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    The discriminator $D$ learns to tell the embeddings $z_i$ from noise
    $n_i \sim \mathcal{N}(0, I)$, and the encoder learns to fool it:

    $$
    \begin{aligned}
    L_{\text{discriminator}} &= -\operatorname{mean}_i \log D(n_i) - \operatorname{mean}_i \log(1 -
      D(z_i)) \\
    L_{\text{reg}} &= -\operatorname{mean}_i \log D(z_i)
    \end{aligned}
    $$

    Call it, or `encode`, with the arguments of the encoder. It returns `z` of shape
    `[nodes, channels]`. Train the discriminator on `discriminator_loss`, and the encoder on
    `recon_loss` plus `reg_loss`.

    Args:
        encoder: A spec or a module that gives `z`. A module keeps its weights.
        discriminator: Maps `[nodes, channels]` to the logit that each row is noise.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """

    discriminator: Network
    decoder: Network | None = None

    def parts(self) -> dict[str, object]:
        return super().parts() | {"discriminator": self.discriminator}

    @method
    def reg_loss(self, m: Parts, z: Array, *, batch: Array | None = None) -> Array:
        r"""The encoder's loss for not fooling the discriminator: the mean of $-\log D(z)$.

        `batch` has -1 for the padded nodes, which are left out.
        """
        return _judged(m, z, True, batch)

    @method
    def discriminator_loss(self, m: Parts, z: Array, *, batch: Array | None = None) -> Array:
        """The discriminator's loss for telling noise from `z`, which gets no gradient.

        `batch` has -1 for the padded nodes, which are left out.
        """
        of_noise = _judged(m, ops.standard_normal(m.random, z), True, batch)
        return cast(Array, of_noise + _judged(m, ops.stop_gradient(z), False, batch))


class ARGVA(Variational, ARGA):
    """A `VGAE` with the discriminator of an `ARGA`. It has the methods of both.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Call it with the arguments of the encoder, and it returns `(mu, logstd)`, both
    `[nodes, channels]`. `encode` takes the same arguments and returns `z`.

    Args:
        encoder: A spec or a module that gives `(mu, logstd)`.
        discriminator: Maps `[nodes, channels]` to the logit that each row is noise.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """

    def parts(self) -> dict[str, object]:
        # PyG's checkpoints hold the encoder and the decoder under both names.
        return super().parts() | {"VGAE": {name: Tied(name) for name in ("encoder", "decoder")}}
