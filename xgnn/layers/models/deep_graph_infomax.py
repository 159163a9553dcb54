import inspect
import math
from typing import Any, cast

from xgnn import ops
from xgnn.layers.models.losses import logistic_loss, real_nodes
from xgnn.layers.models.probing import linear_probe
from xgnn.spec import Array, Layer, Parameter, Parts, Random, Uniform, method, spec_of
from xgnn.spec.options import Network, check_counts


def _argument_names(function: Network) -> list[str]:
    target: Any = spec_of(function) or function
    try:
        return list(inspect.signature(getattr(target, "forward", target)).parameters)
    except ValueError:  # a built-in function
        return []


class DeepGraphInfomax(Layer):
    r"""Trains an encoder without labels, to tell a graph's nodes from those of a corrupted graph.

    Veličković et al. 2019, "Deep Graph Infomax".

    $$
    \begin{aligned}
    p(z) &= \sigma(z^\top W s) \\
    L &= -\operatorname{mean}_i \log p(z_i) - \operatorname{mean}_i \log\left(1 -
      p(\tilde{z}_i)\right)
    \end{aligned}
    $$

    where $z$ embeds the graph, $\tilde{z}$ embeds the corrupted graph, and $s$ is a summary of $z$.

    Call it with the arguments of the encoder. It returns `(pos_z, neg_z, summary)`, which are the
    arguments of `loss`.

    Args:
        hidden_channels: The width of an embedding.
        encoder: A spec or a module that gives `z` of shape `[nodes, hidden_channels]`.
        summary: Maps `z` and the arguments of the call to $s$, of shape `[hidden_channels]`.
        corruption: Maps the arguments of the call to corrupted ones, such as `x` with its rows
            shuffled. It returns one value, or a tuple in the order of its own arguments. If it has
            an argument `random`, that gets the model's `Random` part, which also draws under `jit`.
    """

    hidden_channels: int
    encoder: Network
    summary: Network
    corruption: Network

    def __post_init__(self) -> None:
        check_counts(self, "hidden_channels")

    def parts(self) -> dict[str, object]:
        width = self.hidden_channels
        return {
            "weight": Parameter((width, width), Uniform(1 / math.sqrt(width))),
            "encoder": self.encoder,
            "summary": self.summary,
            "corruption": self.corruption,
            "random": Random(),
        }

    def forward(self, m: Parts, *args: object, **kwargs: object) -> tuple[Array, Array, Array]:
        pos_z, taken = m.encoder(*args, **kwargs), _argument_names(self.corruption)
        random = {"random": m.random} if "random" in taken else {}
        found: object = m.corruption(*args, **kwargs, **random)
        corrupted = found if isinstance(found, tuple) else (found,)
        names = [n for n in taken if n in kwargs] + [n for n in kwargs if n not in taken]
        replaced = dict(zip(names, corrupted[len(args) :], strict=False))
        neg_z = m.encoder(*corrupted[: len(args)], **{**kwargs, **replaced})
        return pos_z, neg_z, m.summary(pos_z, *args, **kwargs)

    @method
    def discriminate(self, m: Parts, z: Array, summary: Array, sigmoid: bool = True) -> Array:
        """The probability that each row of `z` belongs with the summary, or its logit.

        The result is `[nodes]`, or `[nodes, count]` for `count` summaries.
        """
        logits: Array = z @ (m.weight @ (summary.T if summary.ndim > 1 else summary))
        return ops.sigmoid(logits) if sigmoid else logits

    @method
    def loss(
        self, m: Parts, pos_z: Array, neg_z: Array, summary: Array, *, batch: Array | None = None
    ) -> Array:
        """The binary cross entropy of telling the rows of `pos_z` from those of `neg_z`.

        `batch` has -1 for the padded nodes. Your `summary` and `corruption` must leave those out
        too.
        """
        positive, negative = [
            logistic_loss(m.discriminate(z, summary, sigmoid=False), label, real_nodes(z, batch))
            for z, label in ((pos_z, True), (neg_z, False))
        ]
        return cast(Array, positive + negative)

    test = staticmethod(linear_probe)
