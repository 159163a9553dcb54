from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts, running_parts, track
from xgnn.spec import Array, Parts


class InstanceNorm(Norm):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, for each channel over each graph.

    Ulyanov, Vedaldi and Lempitsky 2016, "Instance Normalization". Called as `LayerNorm` is, and has
    the options of `BatchNorm`. The running statistics average the graphs that have nodes.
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
