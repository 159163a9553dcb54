"""Dense multi-head attention."""

import math

from xgnn import ops
from xgnn.layers.dense.dropout import Dropout
from xgnn.layers.dense.linear import Linear
from xgnn.spec import Array, Constant, Layer, Parameter, Parts, glorot


class SelfAttention(Layer):
    """Attention among the first axis of x, with the weights of `torch.nn.MultiheadAttention`."""

    channels: int
    heads: int
    dropout: float

    def parts(self) -> dict[str, object]:
        width = self.channels
        return {
            "in_proj_weight": Parameter((3 * width, width), glorot(width, 3 * width)),
            "in_proj_bias": Parameter((3 * width,), Constant(0)),
            "out_proj": Linear(width, width, bias_initializer="zeros"),
            "dropout": Dropout(self.dropout),
        }

    def forward(self, m: Parts, x: Array) -> Array:
        width = self.channels // self.heads
        joined = ops.linear(x, m.in_proj_weight, m.in_proj_bias)
        joined = joined.reshape(*x.shape[:-1], 3, self.heads, width)
        query, key, value = [joined[..., i, :, :] for i in range(3)]
        scores = ops.einsum("a...c,b...c->a...b", query, key) / math.sqrt(width)
        weights = m.dropout(ops.softmax(scores, dim=-1))
        return m.out_proj(ops.einsum("a...b,b...c->a...c", weights, value).reshape(*x.shape))
