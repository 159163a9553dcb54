from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts
from xgnn.spec.options import check_choice


class LayerNorm(Norm):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, over all channels.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    Called with x [nodes, in_channels], and optionally batch [nodes], which gives each node's graph
    or -1 for padding. Under `jax.jit`, a batch needs batch_size.

    Args:
        in_channels: the width of the input.
        eps: what is added to the variance.
        affine: whether there are a weight and a bias.
        mode: whether the statistics are over each "graph" or each "node".
        device: where a torch module starts. The JAX hosts place arrays by JAX's own rules.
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
