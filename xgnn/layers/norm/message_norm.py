from xgnn import ops
from xgnn.layers.norm.base import Norm
from xgnn.layers.norm.lengths import p_norm
from xgnn.spec import Array, Parts, scalar

_SHORTEST = 1e-12  # a shorter message is divided by this, as in `ops.normalize`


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
        direction = ops.rounded_like(wide / ops.clip(p_norm(wide, p)[..., None], _SHORTEST), sent)
        return direction * ops.rounded_like(p_norm(rows, p)[..., None], x) * m.scale
