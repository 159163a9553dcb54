from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Constant, Parameter, Parts


class GraphNorm(Norm):
    r"""Normalises each channel over each graph, and learns how much of the mean to subtract.

    Cai et al. 2021, "GraphNorm: A Principled Approach to Accelerating Graph Neural Network
    Training".

    $$
    \begin{aligned}
    c_i &= x_i - \alpha \odot \operatorname{mean}_j x_j \\
    x'_i &= \gamma \odot \frac{c_i}{\sqrt{\operatorname{mean}_j c_j^2 + \epsilon}} + \beta
    \end{aligned}
    $$

    where $j$ runs over the nodes of $i$'s graph, and $\alpha$, $\gamma$ and $\beta$ are learnt.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    eps: float = 1e-5
    device: object = None

    def parts(self) -> dict[str, object]:
        scale = Parameter((self.in_channels,), Constant(1))
        return affine_parts(self.in_channels) | {"mean_scale": scale}

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        centred = x - m.mean_scale * members.spread(members.mean(x))
        return centred / ops.sqrt(members.spread(members.mean(centred**2)) + self.eps)
