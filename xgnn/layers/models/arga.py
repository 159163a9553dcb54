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
    """A `GAE` whose embeddings are trained to pass for draws from N(0, 1) with a discriminator D.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Args:
        encoder, decoder: as in `GAE`.
        discriminator: from [nodes, channels] to the logit that each row is such a draw.
    """

    discriminator: Network
    decoder: Network | None = None

    def parts(self) -> dict[str, object]:
        return super().parts() | {"discriminator": self.discriminator}

    @method
    def reg_loss(self, m: Parts, z: Array, *, batch: Array | None = None) -> Array:
        """For the encoder: the mean of -log D(z). `batch` has -1 for the padded nodes."""
        return _judged(m, z, True, batch)

    @method
    def discriminator_loss(self, m: Parts, z: Array, *, batch: Array | None = None) -> Array:
        """The means of -log D(noise) and of -log(1 - D(z)), added. `z` gets no gradient."""
        of_noise = _judged(m, ops.standard_normal(m.random, z), True, batch)
        return cast(Array, of_noise + _judged(m, ops.stop_gradient(z), False, batch))


class ARGVA(Variational, ARGA):
    """`ARGA` around a `VGAE`, whose methods it has too.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Args:
        encoder, decoder: as in `VGAE`.
        discriminator: as in `ARGA`.
    """

    def parts(self) -> dict[str, object]:
        # PyG's checkpoints hold the encoder and the decoder under both names.
        return super().parts() | {"VGAE": {name: Tied(name) for name in ("encoder", "decoder")}}
