import math

from xgnn import ops
from xgnn.layers.dense import Activation, Chain, Linear
from xgnn.layers.norm import BatchNorm1d
from xgnn.spec import Array, Layer, Parameter, Parts, Size, Uniform, single, with_batch
from xgnn.spec.options import check_count, check_counts


class Depthwise(Layer):
    """An affine map for each channel, from its `length` values to `multiplier` new ones.

    It maps `[rows, channels, length]`, or the same with the last two axes flattened, to
    `[rows, channels * multiplier]`. The weights are those of torch's `Conv1d` with a group for each
    channel.
    """

    channels: int
    multiplier: int
    length: int

    def parts(self) -> dict[str, object]:
        width, uniform = self.channels * self.multiplier, Uniform(1 / math.sqrt(self.length))
        return {
            "weight": Parameter((width, 1, self.length), uniform),
            "bias": Parameter((width,), uniform),
        }

    def forward(self, m: Parts, x: Array) -> Array:
        rows = x.shape[0]
        weight = m.weight.reshape(self.channels, self.multiplier, self.length)
        out = ops.einsum("ncl,cml->ncm", x.reshape(rows, self.channels, self.length), weight)
        return out.reshape(rows, self.channels * self.multiplier) + ops.astype(m.bias, out.dtype)


class XConv(Layer):
    r"""PointCNN's convolution, which learns to reorder and weigh each point's nearest neighbours.

    Li et al. 2018, "PointCNN: Convolution On X-Transformed Points".

    $$
    x'_i = \operatorname{conv}\left([\operatorname{mlp}_1(P_i), X_i]^\top
      \operatorname{mlp}_2(P_i)\right)
    $$

    The rows of $P_i$ are the offsets from point $i$ to its $K$ nearest points, nearest first and
    including $i$ itself. The rows of $X_i$ are those points' features. $\operatorname{mlp}_1$ maps
    each offset, $\operatorname{mlp}_2$ turns all the offsets into one $K \times K$ matrix, and
    $\operatorname{conv}$ is a depthwise convolution followed by a linear map.

    Call it with `x` of shape `[nodes, in_channels]`, or None if `in_channels` is 0; then `pos` of
    shape `[nodes, dim]`; and optionally `batch`. It returns `[nodes, out_channels]`. In a graph
    with too few points, $i$ itself stands in for the missing neighbours.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        dim: The number of axes of a position.
        kernel_size: The number of neighbours $K$.
        hidden_channels: The width that $\operatorname{mlp}_1$ gives. The default is a quarter of
            `in_channels`.
        dilation: The step through the nearest points. For example, 2 takes the first, the third,
            and so on.
        bias: Whether the last linear map has a bias.
        num_workers: Accepted for PyG's sake. It has no effect.
    """

    takes_batch = True

    in_channels: int
    out_channels: int
    dim: int
    kernel_size: int
    hidden_channels: int | None = None
    dilation: int = 1
    bias: bool = True
    num_workers: int = 1

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels)
        check_counts(self, "out_channels", "dim", "kernel_size", "hidden_channels", "dilation")
        if not self._hidden():
            raise ValueError(
                f"in_channels is {self.in_channels}, of which a quarter is 0; pass hidden_channels"
            )

    def _hidden(self) -> int:
        return self.hidden_channels or self.in_channels // 4

    def option(self, name: str) -> object:
        return self._hidden() if name == "hidden_channels" else super().option(name)

    def parts(self) -> dict[str, object]:
        hidden, size, elu = self._hidden(), self.kernel_size, Activation("elu")
        width = hidden + self.in_channels
        depth = math.ceil(self.out_channels / width)
        lifted, mixed = [elu, BatchNorm1d(hidden)], BatchNorm1d(size**2)
        # None holds the place of a step of PyG's that only reshapes.
        by_row = [None, Depthwise(size, size, size)]
        first, last = Linear(self.dim * size, size**2), (width * depth, self.out_channels)
        return {
            "mlp1": Chain([Linear(self.dim, hidden), *lifted, Linear(hidden, hidden), *lifted]),
            "mlp2": Chain([first, elu, mixed, *by_row, elu, mixed, *by_row, mixed]),
            "conv": Chain([Depthwise(width, depth, size), None, Linear(*last, self.bias)]),
        }

    def _neighbours(self, pos: Array, batch: Array | None) -> Array:
        """[nodes, K]. A padded node, or one that is not finite, has only itself."""
        reach = (self.kernel_size - 1) * self.dilation + 1
        table = ops.nearest_table(pos, reach, batch)[:, :: self.dilation]
        return ops.where(table == -1, ops.arange(pos.shape[0], like=table)[:, None], table)

    def forward(
        self,
        m: Parts,
        x: Array | None,
        pos: Array,
        batch: Array | None = None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        pos = ops.dense_features(pos[:, None] if pos.ndim == 1 else pos, self.dim, "pos")
        neighbours, nodes, size = self._neighbours(pos, batch), pos.shape[0], self.kernel_size
        offsets = ops.lookup(pos, neighbours) - pos[:, None]
        of_each = None if batch is None else ops.stack([batch] * size, 1).reshape(nodes * size)
        rows = with_batch(m.mlp1, offsets.reshape(nodes * size, self.dim), of_each, batch_size)
        rows = rows.reshape(nodes, size, self._hidden())
        if x is not None:
            x = single(self, x[:, None] if getattr(x, "ndim", 0) == 1 else x)
            if not ops.may_have_rows(x, ops.static_shape(pos)[0]):
                raise ValueError(f"x has shape {list(x.shape)}, but pos has {nodes} points")
            x = ops.dense_features(x, self.in_channels)
            rows = ops.concat([rows, ops.lookup(x, neighbours)])
        elif self.in_channels:
            raise ValueError(f"x is None, but in_channels is {self.in_channels}; make that 0")
        mixing = with_batch(m.mlp2, offsets.reshape(nodes, size * self.dim), batch, batch_size)
        return m.conv(ops.einsum("nkc,nkl->ncl", rows, mixing.reshape(nodes, size, size)))
