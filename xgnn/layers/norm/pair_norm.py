from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts


class PairNorm(Norm):
    """x' = scale c / sqrt(eps + E[|c|^2]), with c = x - E[x], over each graph.

    Zhao and Akoglu 2020, "PairNorm: Tackling Oversmoothing in GNNs". Called as `LayerNorm` is. With
    `scale_individually`, each node is divided by its own eps + |c| instead.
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
