"""Dense multi-head attention."""

import math

from xgnn import ops
from xgnn.layers.dense.dropout import Dropout
from xgnn.layers.dense.linear import Linear, bias_part
from xgnn.spec import Array, Graph, Layer, Normal, Parameter, Parts, Random, Size, glorot
from xgnn.spec.options import check_counts, check_probability


def _maps(width: int, bias: bool = True) -> dict[str, object]:
    return {
        "in_proj_weight": Parameter((3 * width, width), glorot(width, 3 * width)),
        "in_proj_bias": bias_part(3 * width, bias),
        "out_proj": Linear(width, width, bias, bias_initializer="zeros"),
    }


class SelfAttention(Layer):
    """Attention along the first axis of `x`, with the weights of `torch.nn.MultiheadAttention`."""

    channels: int
    heads: int
    dropout: float

    def parts(self) -> dict[str, object]:
        return _maps(self.channels) | {"dropout": Dropout(self.dropout)}

    def forward(self, m: Parts, x: Array) -> Array:
        width = self.channels // self.heads
        joined = ops.linear(x, m.in_proj_weight, m.in_proj_bias)
        joined = joined.reshape(*x.shape[:-1], 3, self.heads, width)
        query, key, value = [joined[..., i, :, :] for i in range(3)]
        scores = ops.einsum("a...c,b...c->a...b", query, key) / math.sqrt(width)
        weights = m.dropout(ops.softmax(scores, dim=-1))
        return m.out_proj(ops.einsum("a...b,b...c->a...c", weights, value).reshape(*x.shape))


class SetAttention(Layer):
    """Attention to all rows of a set, with the weights and options of torch's `MultiheadAttention`.

    The sets are `[sets, rows, channels]`, or `[rows, channels]` together with `groups`.

    Without `y`, the sets are in `x`, and each row attends to its own set. `max_size` and `argument`
    then go to `ops.group_attention`. With `y`, the sets are in `y`, and the seeds `x` of shape
    `[1, seeds, channels]` attend to each set, which gives `[sets, seeds, channels]`.
    """

    channels: int
    heads: int
    dropout: float = 0.0
    bias: bool = True
    add_bias_kv: bool = False
    add_zero_attn: bool = False

    def __post_init__(self) -> None:
        check_counts(self, "channels", "heads")
        check_probability("dropout", self.dropout)
        if self.channels % self.heads:
            raise ValueError(
                f"channels is {self.channels}, which heads={self.heads} does not divide"
            )

    def parts(self) -> dict[str, object]:
        row = Parameter((1, 1, self.channels), Normal(self.channels**-0.5))
        rows = dict.fromkeys(("bias_k", "bias_v"), row if self.add_bias_kv else None)
        return _maps(self.channels, self.bias) | rows | {"random": Random()}

    def _by_head(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.heads, self.channels // self.heads)

    def _shared(self, m: Parts) -> tuple[Array, Array] | None:
        """The keys and the values that the options add to every set."""
        keys, values = ([m.bias_k[0]], [m.bias_v[0]]) if self.add_bias_kv else ([], [])
        zeros = [ops.zeros_like(m.in_proj_weight[:1])] if self.add_zero_attn else []
        if not keys and not zeros:
            return None
        return self._by_head(ops.concat(keys + zeros, 0)), self._by_head(
            ops.concat(values + zeros, 0)
        )

    def forward(
        self,
        m: Parts,
        x: Array,
        y: Array | None = None,
        groups: Graph | None = None,
        max_size: Size | None = None,
        argument: str = "max_size",
    ) -> Array:
        biases = [None] * 3 if m.in_proj_bias is None else ops.split(m.in_proj_bias, 3)
        inputs = [x, x, x] if y is None else [x, y, y]
        maps = zip(inputs, ops.split(m.in_proj_weight, 3, 0), biases, strict=True)
        query, key, value = [self._by_head(ops.linear(*operands)) for operands in maps]
        rate, shared = self.dropout if m.training else 0.0, self._shared(m)
        if y is not None:
            sets = key.shape[0] if groups is None else groups.num_targets
            query = ops.broadcast_to(query, (sets, *query.shape[1:]))
        if groups is None:
            out = ops.dense_attention(
                query, key, value, dropout=rate, random=m.random, shared=shared
            )
        elif y is None:
            out = ops.group_attention(
                groups,
                query,
                key,
                value,
                max_size,
                dropout=rate,
                random=m.random,
                shared=shared,
                argument=argument,
            )
        elif shared is None:
            graph = ops.to_each_slot(groups, int(ops.static_shape(x)[1]))
            seeds = query.reshape(graph.num_targets, *query.shape[2:])
            out = ops.attention(graph, seeds, key, value, dropout=rate, random=m.random).out
        else:
            raise ValueError("add_bias_kv and add_zero_attn need y as [sets, rows, channels]")
        return m.out_proj(out.reshape(*query.shape[:-2], self.channels))
