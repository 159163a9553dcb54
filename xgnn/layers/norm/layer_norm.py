from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts
from xgnn.spec.options import check_choice


class LayerNorm(Norm):
    r"""Normalises all channels together, over each graph or over each node.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where the numbers $\mu$ and $\sigma^2$ are the mean and the variance of the values that `mode`
    names.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        affine: Whether to learn $\gamma$ and $\beta$.
        mode: `"graph"` takes the statistics over all channels of all nodes of a graph. `"node"`
            takes them over the channels of each node.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    eps: float = 1e-5
    affine: bool = True
    mode: str = "graph"
    device: object = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("mode", self.mode, ("graph", "node"))

    def parts(self) -> dict[str, object]:
        return affine_parts(self.in_channels, self.affine)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        def mean(values: Array) -> Array:
            rows = values.mean(-1)[..., None]
            return rows if self.mode == "node" else members.spread(members.mean(rows))

        centred = x - mean(x)
        return centred * (mean(centred * centred) + self.eps) ** -0.5
