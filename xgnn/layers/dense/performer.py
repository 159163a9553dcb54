"""The attention of the Performer, whose time grows linearly with the size of a set."""

import math
from dataclasses import dataclass

from xgnn import ops
from xgnn.layers.dense.activations import activation
from xgnn.layers.dense.dropout import Dropout
from xgnn.layers.dense.linear import Linear
from xgnn.spec import Array, Buffer, Layer, Parts, Random, Sampler, Size, Tied, method
from xgnn.spec.options import Act, check_count, check_counts


def _blocks_for(rows: int, width: int) -> tuple[int, int, int]:
    return -(-rows // width), width, width


def _orthogonal_rows(normal: Array, rows: int) -> Array:
    """Unit rows, of which those that come from one square block are orthogonal."""
    return ops.moveaxis(ops.orthonormal(normal), 1, 2).reshape(-1, normal.shape[2])[:rows]


@dataclass(frozen=True)
class _Orthogonal:
    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        return _orthogonal_rows(host.normal(_blocks_for(*shape)), shape[0])


class PerformerProjection(Layer):
    r"""The random features $\operatorname{kernel}(P x) + 0.001$ of `PerformerAttention`.

    The matrix $P$ has $d \log d$ rows, where $d$ is `num_cols`.
    """

    num_cols: int
    kernel: Act = "relu"

    def parts(self) -> dict[str, object]:
        shape = int(self.num_cols * math.log(self.num_cols)), self.num_cols
        return {
            "projection_matrix": Buffer(shape, 0.0, init=_Orthogonal()),
            "kernel": activation(self.kernel),
        }

    def forward(self, m: Parts, x: Array) -> Array:
        return m.kernel(ops.linear(x, m.projection_matrix)) + 1e-3


class PerformerAttention(Layer):
    r"""Attention over a whole graph, in time that grows only linearly with its size.

    Choromanski et al. 2021, "Rethinking Attention with Performers".

    With $q$, $k$ and $v$ linear maps of $x$, each head computes

    $$
    \begin{aligned}
    \phi(q) &= \operatorname{kernel}(P q) + 0.001 \\
    h_i &= \frac{\sum_j \langle \phi(q_i), \phi(k_j) \rangle v_j}{\sum_j \langle \phi(q_i),
      \phi(k_j) \rangle}
    \end{aligned}
    $$

    where $j$ runs over the real nodes of $i$'s graph. The random matrix $P$ is saved but not
    trained. The output is an affine map of the concatenated heads.

    Call it with `x` of shape `[graphs, nodes, channels]`, and optionally a `mask` of shape
    `[graphs, nodes]` that is false for padding. Or call it with `x` of shape `[nodes, channels]`,
    and optionally the keywords `batch`, `batch_size` and `max_num_nodes`, as for `GPSConv`. It
    returns the shape of `x`.

    Args:
        channels: The width of the input and of the output.
        heads: The number of attention heads.
        head_channels: The width of each head. None means `channels / heads`.
        kernel: A function with no negative values, its name, or a module.
        qkv_bias: Whether the maps to $q$, $k$ and $v$ have biases.
        attn_out_bias: Whether the map to the output has a bias.
        dropout: The probability that training drops a value of the output.
    """

    channels: int
    heads: int
    head_channels: int | None = 64
    kernel: Act = "relu"
    qkv_bias: bool = False
    attn_out_bias: bool = True
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_counts(self, "channels", "heads", "head_channels")
        if self.head_channels is None and self.channels % self.heads:
            raise ValueError(
                f"channels is {self.channels}, which heads={self.heads} does not divide"
            )
        check_count("head_channels", self._head_width(), 2)  # or P would have no rows
        self.parts()

    def _head_width(self) -> int:
        return self.head_channels or self.channels // self.heads

    def option(self, name: str) -> object:
        return self._head_width() if name == "head_channels" else super().option(name)

    def parts(self) -> dict[str, object]:
        inner = self.heads * self._head_width()
        return {
            "fast_attn": PerformerProjection(self._head_width(), self.kernel),
            "kernel": Tied("fast_attn.kernel"),
            **dict.fromkeys("qkv", Linear(self.channels, inner, self.qkv_bias)),
            "attn_out": Linear(inner, self.channels, self.attn_out_bias),
            "dropout": Dropout(self.dropout),
            "random": Random(),
        }

    @method
    def redraw_projection_matrix(self, m: Parts) -> None:
        """Draws a new random matrix $P$. The paper does so at regular intervals in training."""
        old = m.fast_attn.projection_matrix
        like = ops.zeros_like(ops.widen(old), shape=_blocks_for(*old.shape))
        new = _orthogonal_rows(ops.standard_normal(m.random, like), old.shape[0])
        m.fast_attn.store_buffer("projection_matrix", new)

    def forward(
        self,
        m: Parts,
        x: Array,
        mask: Array | None = None,
        *,
        batch: Array | None = None,
        batch_size: Size | None = None,
        max_num_nodes: Size | None = None,
    ) -> Array:
        x, width = ops.dense_features(x, self.channels), self._head_width()
        if x.ndim not in (2, 3) or (mask if x.ndim == 2 else batch) is not None:
            raise ValueError(
                f"x has shape {list(ops.static_shape(x))}; expected [graphs, nodes, channels] with "
                "any mask, or [nodes, channels] with any batch"
            )
        sets = x[None] if x.ndim == 2 and batch is None else x
        q, k, v = [
            lin(sets).reshape(*sets.shape[:-1], self.heads, width) for lin in (m.q, m.k, m.v)
        ]
        if batch is None:
            out = ops.dense_attention(q, k, v, mask, feature_map=m.fast_attn)
        else:
            graphs = ops.Members(x, batch, batch_size).graphs()
            out = ops.group_attention(
                graphs, q, k, v, max_num_nodes, feature_map=m.fast_attn, argument="max_num_nodes"
            )
        return m.dropout(m.attn_out(out.reshape(*x.shape[:-1], self.heads * width)))
