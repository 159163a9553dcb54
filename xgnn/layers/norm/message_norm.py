from xgnn import ops
from xgnn.layers.norm.base import Norm
from xgnn.layers.norm.lengths import p_norm
from xgnn.spec import Array, Parts, scalar

_SHORTEST = 1e-12  # a shorter message is divided by this, as in `ops.normalize`


class MessageNorm(Norm):
    r"""Scales each node's aggregated message to the length of the node's own features.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    m'_i = s \, \|x_i\|_p \, \frac{m_i}{\|m_i\|_p}
    $$

    Call it with `x` of shape `[nodes, features]`, the aggregated messages `msg` of shape
    `[nodes, channels]`, and optionally `p`, which is a positive number or `math.inf`. It returns
    `[nodes, channels]`.

    Args:
        learn_scale: Whether to train the scale $s$, which starts at 1.
        device: The device on which a torch module starts. The JAX hosts ignore it.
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
