"""The aggregations that pick values by their rank in each group."""

from collections.abc import Sequence
from typing import cast

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Buffer, Graph, Parts, Size
from xgnn.spec.options import check_choice, check_probability, joined_width

_INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")


def _share_of_upper(interpolation: str, below: Array, fraction: Array) -> Array:
    """The weight of the value at `below` + 1, for the place `below` + `fraction`."""
    if interpolation == "linear":
        return fraction
    if interpolation == "nearest":  # a tie goes to the even place, as in NumPy
        is_upper = (fraction > 0.5) | ((fraction == 0.5) & (below % 2 == 1))
        return ops.astype(is_upper, fraction.dtype)
    share = {"lower": 0.0, "midpoint": 0.5, "higher": 1.0}[interpolation]
    return ops.astype(fraction > 0, fraction.dtype) * share


class _Quantiles(Aggregation):
    """The median, unless a subclass has the options `q` and `interpolation`."""

    is_finite_on_padding = True

    def _levels(self) -> list[float]:
        q = getattr(self, "q", 0.5)
        return list(q) if isinstance(q, list | tuple) else [cast(float, q)]

    def parts(self) -> dict[str, object]:
        column = tuple((float(level),) for level in self._levels())
        return {"q": Buffer((len(column), 1), column, constant=True)}

    def out_width(self, width: int) -> int:
        return joined_width(*[width] * len(self._levels()))

    def _quantiles(self, m: Parts, groups: Graph, x: Array) -> Array:
        """[groups, levels, ...]."""
        interpolation = getattr(self, "interpolation", "lower")
        size = ops.degree(groups, dtype="int32")[:, None]
        place = ops.widen(m.q).reshape(1, -1) * (size - 1)
        below = ops.astype(ops.floor(place), "int32")
        share = _share_of_upper(interpolation, below, place - below)
        # Both ends are one row unless their values are mixed, so an infinite one stays as it is.
        ends = [below + (share == 1), below + (share > 0), size - 1]
        places = ops.concat([ops.minimum(end, size - 1) for end in ends])
        count = len(self._levels())
        low, high, last = ops.split(ops.sorted_rows(groups, x, places), [count, count, 1], 1)
        features = (..., *[None] * (x.ndim - 1))
        out, share = low, share[features]
        if interpolation in ("linear", "midpoint"):
            mixed = (1 - share) * ops.widen(low) + share * ops.widen(high)
            out = ops.rounded_like(ops.where(share > 0, mixed, low), x)
            out = ops.promoted(out, m.q if interpolation == "linear" else None)
        out = ops.where(
            size[features] == 0, ops.full_like(out, cast(float, m.fill_value), shape=()), out
        )
        return ops.where(last != last, last, out)  # NaN is sorted last

    def forward(
        self,
        m: Parts,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: Size | None = None,
        dim: int = -2,
    ) -> Array:
        found = self._quantiles(m, *ops.group_rows(x, index, ptr, dim_size, dim))
        axis = dim % x.ndim
        each = [ops.moveaxis(found[:, level], 0, axis) for level in range(len(self._levels()))]
        if len(each) == 1:
            return each[0]
        return ops.concat(each, axis + 1) if axis + 1 < x.ndim else ops.stack(each, -1)


class QuantileAggregation(_Quantiles):
    r"""A quantile of each feature in each group.

    $$
    y = x_{(q (n - 1))}
    $$

    where $x_{(0)} \le \dots \le x_{(n-1)}$ are the group's values of one feature in ascending
    order. A NaN among those values gives NaN.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`, or `[groups, len(q) * features]` for a list.

    Args:
        q: A number from 0 to 1, or a list of them whose results are concatenated.
        interpolation: What a place between two values gives: the `"lower"` value, the `"higher"`
            one, the `"nearest"`, their `"midpoint"`, or a `"linear"` mix of the two.
        fill_value: The result for an empty group.
    """

    q: float | Sequence[float]
    interpolation: str = "linear"
    fill_value: float = 0.0

    def __post_init__(self) -> None:
        if not self._levels():
            raise ValueError("q is empty; expected a number in [0, 1], or a list of them")
        for level in self._levels():
            check_probability("q", level)
        check_choice("interpolation", self.interpolation, _INTERPOLATIONS)


class MedianAggregation(_Quantiles):
    """The median of each feature in each group.

    A group of even size gives the lower of its two middle values. A NaN among the values gives NaN.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        fill_value: The result for an empty group.
    """

    fill_value: float = 0.0
