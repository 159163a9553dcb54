from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts, running_parts, track
from xgnn.spec import (
    Array,
    Batch,
    Parts,
    Shard,
    Size,
    check_padding_is_known,
    edges_as_batch,
    with_batch,
)


class BatchNorm1d(Norm):
    """`BatchNorm`, with its weights under the names that `torch.nn.BatchNorm1d` gives them."""

    in_channels: int
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    allow_single_element: bool = False

    def parts(self) -> dict[str, object]:
        width = self.in_channels
        return affine_parts(width, self.affine) | running_parts(width, self.track_running_stats)

    def forward(
        self, m: Parts, x: Array, batch: Batch = None, batch_size: Size | None = None
    ) -> Array:
        if batch is None and (m.training or m.running_mean is None):
            x, batch = edges_as_batch(x)
        if getattr(x, "ndim", 2) != 3:
            return super().forward(m, x, batch, batch_size)
        if isinstance(batch, Shard):
            raise ValueError("with a Shard, BatchNorm takes x of [nodes, channels]")
        rows, channels, length = x.shape
        if (index := ops.Members(x, batch).index) is not None:
            batch = ops.broadcast_to(index[:, None], (rows, length)).reshape(-1)
        out = super().forward(m, ops.moveaxis(x, 1, 2).reshape(rows * length, channels), batch)
        return ops.moveaxis(out.reshape(rows, length, channels), 2, 1)

    def keeps_dtype(self) -> bool:
        return True

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        if m.running_mean is not None and not m.training:
            return (x - m.running_mean) / ops.sqrt(m.running_var + self.eps)
        check_padding_is_known()
        rows = ops.static_shape(x)[0]
        if type(rows) is int and rows == 1 and not self.allow_single_element:
            raise ValueError("BatchNorm needs more than one row in training, but x has one")

        count = ops.astype(members.count(), x.dtype)
        enough = count > 1
        divisor = ops.where(enough, count, 1)
        mean = members.total(x) / divisor
        centred = x - mean
        deviations = members.masked(centred)
        squares = members.total(deviations * deviations)
        variance = squares / divisor
        if self.allow_single_element:
            centred = ops.where(enough, centred, x - m.running_mean)
            variance = ops.where(enough, variance, m.running_var)
        if self.track_running_stats and m.running_mean is not None:
            m.store_buffer("num_batches_tracked", m.num_batches_tracked + enough)
            rate = 1 / m.num_batches_tracked if self.momentum is None else self.momentum
            track(m, rate, enough, mean, squares / (count - 1))
        return centred / ops.sqrt(variance + self.eps)


class BatchNorm(Norm):
    r"""Normalises each channel over all nodes of the batch.

    Ioffe and Szegedy 2015, "Batch Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where $\mu$ and $\sigma^2$ are each channel's mean and variance over the nodes.

    Call it with `x` of shape `[nodes, in_channels]` or `[nodes, in_channels, length]`, and
    optionally `batch` of shape `[nodes]`. A node with -1 in `batch` is padding, and is left out of
    the statistics. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        allow_single_element: Whether a training batch of one node uses the running statistics.
            Otherwise such a batch is an error.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    allow_single_element: bool = False
    device: object = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.allow_single_element and not self.track_running_stats:
            raise ValueError("allow_single_element=True needs track_running_stats=True")

    def parts(self) -> dict[str, object]:
        options = self.affine, self.track_running_stats, self.allow_single_element
        return {"module": BatchNorm1d(self.in_channels, self.eps, self.momentum, *options)}

    def forward(
        self, m: Parts, x: Array, batch: Batch = None, batch_size: Size | None = None
    ) -> Array:
        return with_batch(m.module, x, batch, None)
