from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts, running_parts, track
from xgnn.spec import Array, Parts


class InstanceNorm(Norm):
    r"""Normalises each channel over each graph.

    Ulyanov, Vedaldi and Lempitsky 2016, "Instance Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where $\mu$ and $\sigma^2$ are each channel's mean and variance over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        momentum: The share of each batch in the running statistics, which average the graphs that
            have nodes.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    eps: float = 1e-5
    momentum: float = 0.1
    affine: bool = False
    track_running_stats: bool = False
    device: object = None

    def parts(self) -> dict[str, object]:
        width = self.in_channels
        return affine_parts(width, self.affine) | running_parts(width, self.track_running_stats)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        if self.track_running_stats and not m.training:
            return (x - m.running_mean) / ops.sqrt(m.running_var + self.eps)
        mean = members.mean(x)
        centred = x - members.spread(mean)
        variance = members.mean(centred * centred)
        if self.track_running_stats:
            sizes = ops.astype(members.sizes(), x.dtype)[:, None]
            unbiased = variance * sizes / ops.where(sizes > 1, sizes - 1, 1)
            count = (sizes > 0).sum()
            track(m, self.momentum, count > 0, mean.sum(0) / count, unbiased.sum(0) / count)
        return centred / ops.sqrt(members.spread(variance) + self.eps)
