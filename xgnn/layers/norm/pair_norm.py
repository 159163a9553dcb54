from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts


class PairNorm(Norm):
    r"""Centres each graph's features, and keeps their mean squared length constant.

    Zhao and Akoglu 2020, "PairNorm: Tackling Oversmoothing in GNNs".

    $$
    \begin{aligned}
    c_i &= x_i - \operatorname{mean}_j x_j \\
    x'_i &= s \, \frac{c_i}{\sqrt{\epsilon + \operatorname{mean}_j \|c_j\|^2}}
    \end{aligned}
    $$

    where $j$ runs over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, features]`, and optionally `batch` of shape `[nodes]`, which
    gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with `batch`. It
    returns the shape of `x`.

    Args:
        scale: The factor $s$.
        scale_individually: Whether to divide each node by its own $\epsilon + \|c_i\|$ instead.
        eps: The $\epsilon$ in the divisor.
    """

    scale: float = 1.0
    scale_individually: bool = False
    eps: float = 1e-5

    def parts(self) -> dict[str, object]:
        return affine_parts(0, False)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        centred = x - members.spread(members.mean(x))
        if self.scale_individually:
            length = self.eps + ops.norm(centred)
        else:
            length = ops.sqrt(self.eps + members.spread(members.mean((centred * centred).sum(-1))))
        return self.scale * centred / length[:, None]
