import math

from xgnn import ops
from xgnn.layers.norm.base import Norm
from xgnn.spec import Array, Parts, scalar

_SHORTEST = 1e-12  # a shorter message is divided by this, as in `ops.normalize`


def _length(x: Array, p: float) -> Array:
    """The p-norm along the last axis, which is kept. Zeros have gradient 0."""
    if p == 2:
        return ops.norm(x)[..., None]
    sizes = ops.abs(x)
    largest = ops.max(sizes, -1, keepdims=True)
    if p == math.inf:
        return largest

    def power(base: Array, exponent: float) -> Array:
        return ops.where(base == 0, 0, ops.where(base == 0, 1, base) ** exponent)

    unit = ops.stop_gradient(ops.where(largest == 0, 1, largest))  # so that no power overflows
    return unit * power(power(sizes / unit, p).sum(-1)[..., None], 1 / p)


class MessageNorm(Norm):
    """msg' = scale |x| msg / |msg|, which gives each aggregate the length of its node's features.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    Called with x [nodes, features], the aggregated messages msg [nodes, channels], and optionally
    the p of the norm | |, which is positive or `math.inf`. Returns [nodes, channels].

    Args:
        learn_scale: whether the scale, which starts at 1, is trained.
        device: where a torch module starts. The JAX hosts place arrays by JAX's own rules.
    """

    takes_batch = False

    learn_scale: bool = False
    device: object = None

    def parts(self) -> dict[str, object]:
        return {"scale": scalar(1.0, self.learn_scale)}

    def forward(self, m: Parts, x: Array, msg: Array, p: float = 2.0) -> Array:  # type: ignore[override]
        if not p > 0:
            raise ValueError(f"p is {p!r}; expected a positive number, or math.inf")
        rows, sent = ops.widen(ops.dense_features(x)), ops.dense_features(msg, name="msg")
        wide = ops.widen(sent)
        direction = ops.rounded_like(wide / ops.clip(_length(wide, p), _SHORTEST), sent)
        return direction * ops.rounded_like(_length(rows, p), x) * m.scale
