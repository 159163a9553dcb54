from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts, running_parts, track
from xgnn.spec import Array, Batch, Parts, Size, single
from xgnn.spec.options import check_count


class HeteroBatchNorm(Norm):
    r"""Batch normalisation with separate statistics and weights for each type of node.

    Ioffe and Szegedy 2015, "Batch Normalization".

    $$
    x'_i = \gamma_t \odot \frac{x_i - \mu_t}{\sqrt{\max(\sigma_t^2, \epsilon)}} + \beta_t
    $$

    where $t$ is the type of node $i$, and $\mu_t$ and $\sigma_t^2$ are each channel's mean and
    variance over that type. The running variance has no Bessel correction. A type with no nodes in
    a batch keeps its running statistics.

    Call it with `x` of shape `[nodes, in_channels]`, `type_vec` of shape `[nodes]`, and optionally
    the keyword `batch`. A node with -1 in either is padding, and is left out of the statistics. It
    returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        num_types: The number of types.
        eps: The smallest variance to divide by.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    num_types: int
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    device: object = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("num_types", self.num_types, 1)

    def parts(self) -> dict[str, object]:
        shape = self.num_types, self.in_channels
        return affine_parts(shape, self.affine) | running_parts(shape, self.track_running_stats)

    def forward(  # type: ignore[override]
        self,
        m: Parts,
        x: Array,
        type_vec: Array,
        *,
        batch: Batch = None,
        batch_size: Size | None = None,
    ) -> Array:
        rows = ops.widen(ops.dense_features(single(self, x), self.in_channels))
        members = ops.Members(rows, batch, batch_size)
        types = ops.group_types(rows, type_vec, self.num_types, members.index)
        variance: Array
        if m.running_mean is not None and not m.training:
            centred, variance = rows - ops.gather_dst(types, m.running_mean), m.running_var
        else:
            sizes = members.total(ops.degree(types, dtype=rows.dtype)[None])[:, None]

            def mean_of(values: Array) -> Array:
                return members.total(ops.aggregate(types, values)[None]) / ops.maximum(sizes, 1.0)

            mean = mean_of(rows)
            centred = members.masked(rows - ops.gather_dst(types, mean))
            variance = mean_of(centred * centred)
            if self.track_running_stats and m.running_mean is not None:
                track(m, self._rate(m, sizes.sum() > 0), sizes > 0, mean, variance)
        scale = ops.clip(ops.widen(variance), self.eps) ** -0.5
        out = centred * ops.gather_dst(types, scale if m.weight is None else scale * m.weight)
        out = out if m.bias is None else out + ops.gather_dst(types, m.bias)
        return ops.promoted(ops.rounded_like(out, x), m.weight, m.running_mean)

    def _rate(self, m: Parts, has_rows: Array) -> Array | float:
        """A batch's share in the running statistics. Batches are counted only to average them."""
        if self.momentum is not None:
            return self.momentum
        m.store_buffer("num_batches_tracked", m.num_batches_tracked + has_rows)
        return 1 / m.num_batches_tracked
