"""Kipf and Welling's graph autoencoders, and the bases that they share with later ones."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from xgnn import ops
from xgnn.layers.models.losses import logistic_loss, real_mean, real_nodes
from xgnn.spec import Adj, Array, Layer, Parts, Random, called, is_untouched, method, spec_of
from xgnn.spec.options import Network

_LEAST_PROBABILITY, _MOST_LOGSTD = 1e-15, 10.0


class InnerProductDecoder(Layer):
    r"""Predicts an edge from the dot product of its two nodes' embeddings.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    p_{ij} = \sigma(\langle z_i, z_j \rangle)
    $$

    Call it with `z` of shape `[nodes, channels]` and the edges. It returns `[edges]`, with 0 for a
    padded edge. With `sigmoid=False` it returns the logits.
    """

    def forward(self, m: Parts, z: Array, edge_index: Adj, sigmoid: bool = True) -> Array:
        graph, _ = ops.as_graph(edge_index, z)
        logits = ops.sddmm(graph, z, z)
        return ops.fill_padding(graph, ops.sigmoid(logits), 0) if sigmoid else logits

    @method
    def forward_all(self, m: Parts, z: Array, sigmoid: bool = True) -> Array:
        """The probabilities for all pairs of nodes, as `[nodes, nodes]`."""
        logits: Array = z @ z.T
        return ops.sigmoid(logits) if sigmoid else logits


def _decoded(m: Parts, z: Array, edge_index: Adj) -> tuple[Array, Array, bool]:
    """Each edge's score, which edges are real, and whether the scores are logits.

    Logits keep the digits that a sigmoid rounds away, but a user's decoder may have none.
    """
    graph, _ = ops.as_graph(edge_index, z)
    are_logits = is_untouched(m.decoder) and type(spec_of(m.decoder)) is InnerProductDecoder
    if not are_logits and (real := ops.real_rows(graph)) is not None:  # it may not know -1
        edge_index = ops.edge_index_of(graph)[:, real]
        graph, _ = ops.as_graph(edge_index, z)
    scores = called(m.decoder, z, graph if are_logits else edge_index, sigmoid=not are_logits)
    return scores, ops.targets(graph) != -1, are_logits


def _edge_loss(m: Parts, z: Array, edge_index: Adj, label: bool) -> Array:
    scores, is_real, are_logits = _decoded(m, z, edge_index)
    if are_logits:
        return logistic_loss(scores, label, is_real)
    probability = ops.widen(scores) if label else 1 - ops.widen(scores)
    return real_mean(-ops.log(ops.clip(probability, min=_LEAST_PROBABILITY)), is_real)


def _auc_and_precision(
    positive: NDArray[np.floating], negative: NDArray[np.floating]
) -> tuple[float, float]:
    """Each positive score is taken as the threshold, which equal scores pass together."""
    positive, negative = np.sort(positive), np.sort(negative)
    below, not_above = negative.searchsorted(positive), negative.searchsorted(positive, "right")
    hits, misses = len(positive) - positive.searchsorted(positive), len(negative) - below
    auc = (below + not_above).mean() / (2 * len(negative))
    return float(auc), float((hits / (hits + misses)).mean())


class Autoencoder(Layer):
    """The base of the graph autoencoders. A subclass adds the option `decoder`."""

    encoder: Network

    def parts(self) -> dict[str, object]:
        decoder = self.option("decoder")
        decoder = InnerProductDecoder() if decoder is None else decoder
        return {"encoder": self.encoder, "decoder": decoder, "random": Random()}

    def forward(self, m: Parts, *args: object, **kwargs: object) -> Any:
        return m.encoder(*args, **kwargs)

    @method
    def encode(self, m: Parts, *args: object, **kwargs: object) -> Array:
        """The embeddings `z` [nodes, channels], from the arguments of the encoder."""
        return m.encoder(*args, **kwargs)

    @method
    def decode(self, m: Parts, *args: object, **kwargs: object) -> Array:
        """The decoder's output: by default the probabilities of edges, from `z` and the edges."""
        return m.decoder(*args, **kwargs)

    @method
    def recon_loss(
        self,
        m: Parts,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
    ) -> Array:
        r"""The binary cross entropy of telling the positive edges from the negative ones.

        It is the mean of $-\log p$ over the positive edges, plus the mean of $-\log(1 - p)$ over
        the negative ones. Padded edges are left out. Without `neg_edge_index`, `ops.negative_edges`
        draws a pair for each positive edge. If `z` has padded rows, pass `batch` so that no pair is
        drawn among them.
        """
        if neg_edge_index is None:
            edges = ops.edge_index_of(ops.as_graph(pos_edge_index, z)[0])
            neg_edge_index = ops.negative_edges(edges, z.shape[0], batch, key=m.random)
        positive = _edge_loss(m, z, pos_edge_index, True)
        return cast(Array, positive + _edge_loss(m, z, neg_edge_index, False))

    @method
    def test(
        self, m: Parts, z: Array, pos_edge_index: Adj, neg_edge_index: Adj
    ) -> tuple[float, float]:
        """The area under the ROC curve, and the average precision. Call it outside `jit`."""

        def scores(name: str, edge_index: Adj) -> NDArray[np.floating]:
            found, is_real, _ = _decoded(m, ops.stop_gradient(z), edge_index)
            real: NDArray[np.floating] = ops.to_numpy(found)[ops.to_numpy(is_real)].ravel()
            if not len(real):
                raise ValueError(f"{name} has no edge, but both scores need edges of both kinds")
            if np.isnan(real).any():
                raise ValueError(f"the decoder gives NaN for {name}; has the training diverged?")
            return real

        positive = scores("pos_edge_index", pos_edge_index)
        return _auc_and_precision(positive, scores("neg_edge_index", neg_edge_index))


class Variational(Autoencoder):
    """The base of the autoencoders whose encoder gives a normal distribution for each node."""

    @method
    def reparametrize(self, m: Parts, mu: Array, logstd: Array) -> Array:
        """In training, a draw from the normal distributions; in evaluation, their mean `mu`.

        `logstd` is the logarithm of the standard deviation, and is clamped to at most 10.
        """
        if not m.training:
            return mu
        std = ops.exp(ops.clip(logstd, max=_MOST_LOGSTD))
        return cast(Array, mu + ops.standard_normal(m.random, logstd) * std)

    @method
    def encode(self, m: Parts, *args: object, **kwargs: object) -> Array:
        """The embeddings `z`, by `reparametrize`. It keeps `mu` and `logstd` for `kl_loss`."""
        found = m.encoder(*args, **kwargs)
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise TypeError(
                f"the encoder of {type(self).__name__} returned {type(found).__name__}; expected "
                "a pair (mu, logstd)"
            )
        mu, logstd = found[0], ops.clip(found[1], max=_MOST_LOGSTD)
        m.keep_value("mu", mu)
        m.keep_value("logstd", logstd)
        return m.reparametrize(mu, logstd)

    @method
    def kl_loss(
        self,
        m: Parts,
        mu: Array | None = None,
        logstd: Array | None = None,
        *,
        batch: Array | None = None,
    ) -> Array:
        """The mean KL divergence of the nodes' distributions from the standard normal one.

        In torch and NNX, `mu` and `logstd` default to those of the last `encode`. `batch` has -1
        for the padded nodes, which are left out.
        """
        instead = "get mu, logstd = model(...), and pass them to reparametrize and to kl_loss"
        mean = ops.widen(m.kept_value("mu", instead) if mu is None else mu)
        log_std = m.kept_value("logstd", instead) if logstd is None else logstd
        log_std = ops.clip(ops.widen(log_std), max=_MOST_LOGSTD)
        divergence = (mean * mean + ops.expm1(2 * log_std)) / 2 - log_std
        return real_mean(divergence.sum(1), real_nodes(mean, batch))


class GAE(Autoencoder):
    r"""A graph autoencoder: node embeddings that are trained to predict the edges.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    \begin{aligned}
    Z &= \operatorname{encoder}(\dots) \\
    p_{ij} &= \sigma(\langle z_i, z_j \rangle)
    \end{aligned}
    $$

    Call it, or `encode`, with the arguments of the encoder. It returns `z` of shape
    `[nodes, channels]`. Train it on `recon_loss`.

    Args:
        encoder: A spec or a module that gives `z`. A module keeps its weights.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`, as in the formula.
    """

    decoder: Network | None = None


class VGAE(Variational, GAE):
    r"""A variational graph autoencoder, whose embeddings are drawn from learnt distributions.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    \begin{aligned}
    (\mu, \log s) &= \operatorname{encoder}(\dots) \\
    z_i &\sim \mathcal{N}(\mu_i, s_i^2)
    \end{aligned}
    $$

    Call it with the arguments of the encoder, and it returns `(mu, logstd)`, both
    `[nodes, channels]`. `encode` takes the same arguments and returns `z`. Train it on `recon_loss`
    plus `kl_loss` divided by the number of nodes.

    Args:
        encoder: A spec or a module that gives `(mu, logstd)`.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """
