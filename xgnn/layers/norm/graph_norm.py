from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Constant, Parameter, Parts


class GraphNorm(Norm):
    """x' = weight c / sqrt(E[c^2] + eps) + bias, with c = x - mean_scale E[x], over each graph.

    Cai et al. 2021, "GraphNorm: A Principled Approach to Accelerating Graph Neural Network
    Training". Called as `LayerNorm` is.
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
