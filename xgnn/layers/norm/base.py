"""What the norms share: float32 inside, no padding in a statistic, and an affine map at the end."""

from xgnn import ops
from xgnn.spec import (
    Array,
    Batch,
    Buffer,
    Constant,
    Layer,
    Parameter,
    Parts,
    Size,
    edges_as_batch,
    single,
)
from xgnn.spec.options import check_count, check_probability


class Norm(Layer):
    """The base class of the norms.

    A subclass writes `normalised`, and includes `affine_parts` among its parts.
    """

    takes_batch = True

    def __post_init__(self) -> None:
        check_count("in_channels", getattr(self, "in_channels", 0))
        if (momentum := getattr(self, "momentum", None)) is not None:
            check_probability("momentum", momentum)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        """Computes the output before the weight and the bias.

        `x` comes in at least float32, with zeros in its padded rows.
        """
        raise NotImplementedError(f"{type(self).__name__} has no normalised method")

    def keeps_dtype(self) -> bool:
        """Whether the output keeps the input's dtype under autocast, as torch's own norms do."""
        return getattr(self, "mode", None) == "node"

    def _takes_statistics(self, m: Parts) -> bool:
        return not getattr(self, "track_running_stats", False) or m.training

    def forward(
        self, m: Parts, x: Array, batch: Batch = None, batch_size: Size | None = None
    ) -> Array:
        any_shape = batch is None and getattr(self, "mode", None) == "node"
        if batch is None and not any_shape and self._takes_statistics(m):
            x, batch = edges_as_batch(x)
            batch_size = batch_size if batch is None else 1
        width = getattr(self, "in_channels", -1)
        rows = ops.dense_features(x if any_shape else single(self, x), width)
        members = ops.Members(rows, batch, batch_size)
        out = self.normalised(m, ops.widen(members.masked(rows)), members)
        out = ops.rounded_like(out if m.weight is None else out * m.weight + m.bias, x)
        return out if self.keeps_dtype() else ops.promoted(out, m.weight)


def _shape(channels: int | tuple[int, ...]) -> tuple[int, ...]:
    return channels if isinstance(channels, tuple) else (channels,)


def affine_parts(channels: int | tuple[int, ...], wanted: bool = True) -> dict[str, object]:
    """A norm's weight and bias, of this width or this shape."""
    return {
        "weight": Parameter(_shape(channels), Constant(1)) if wanted else None,
        "bias": Parameter(_shape(channels), Constant(0)) if wanted else None,
    }


def running_parts(channels: int | tuple[int, ...], wanted: bool) -> dict[str, object]:
    """A norm's running statistics, under torch's names."""
    return {
        "running_mean": Buffer(_shape(channels), 0.0) if wanted else None,
        "running_var": Buffer(_shape(channels), 1.0) if wanted else None,
        "num_batches_tracked": Buffer((), 0, "int64") if wanted else None,
    }


def track(m: Parts, rate: Array | float, valid: Array, mean: Array, variance: Array) -> None:
    """Moves the running statistics towards those of a batch, where `valid` is set."""
    for name, new in (("running_mean", mean), ("running_var", variance)):
        old = getattr(m, name)
        m.store_buffer(name, ops.where(valid, old + rate * (new - old), old))
