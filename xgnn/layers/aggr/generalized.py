"""The two aggregations of DeeperGCN, which range from the mean to the maximum."""

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Constant, Graph, Parameter, Parts
from xgnn.spec.options import check_count


def _learnt(name: str, value: float, learn: bool, channels: int) -> dict[str, object]:
    check_count("channels", channels, 1)
    if channels != 1 and not learn:
        raise ValueError(f"channels is {channels}, which needs learn=True")
    return {name: Parameter((channels,), Constant(value))} if learn else {}


def _wide(groups: Graph, x: Array, channels: int, padding: float) -> Array:
    x = ops.dense_features(x, channels if channels > 1 else -1)
    return ops.fill_padding(groups, ops.widen(x), padding)


class SoftmaxAggregation(Aggregation):
    r"""A softmax-weighted sum, which ranges from the mean to the maximum as $t$ grows.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    y = \sum_i \operatorname{softmax}_i(t x_i) \odot x_i
    $$

    Each feature has its own softmax.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        t: The inverse temperature, or its first value if it is trained.
        learn: Whether to train $t$.
        semi_grad: Whether to treat the softmax as a constant, which gets no gradient.
        channels: The number of values of $t$: 1, or the width of `x`. More than 1 needs
            `learn=True`.
    """

    t: float = 1.0
    learn: bool = False
    semi_grad: bool = False
    channels: int = 1

    is_finite_on_padding = True

    def __post_init__(self) -> None:
        self.parts()
        if self.learn and self.semi_grad:
            raise ValueError("learn=True needs the gradient that semi_grad=True leaves out")

    def parts(self) -> dict[str, object]:
        return _learnt("t", self.t, self.learn, self.channels)

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        wide = _wide(groups, x, self.channels, 0)
        weights = ops.edge_softmax(groups, wide * m.t)
        weights = ops.stop_gradient(weights) if self.semi_grad else weights
        out = ops.rounded_like(ops.aggregate(groups, wide * weights), x)
        return ops.promoted(out, m.t if self.learn else None)


class PowerMeanAggregation(Aggregation):
    r"""The power mean, which ranges from the mean to the maximum as $p$ grows.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    y = \left(\frac{1}{n} \sum_{i=1}^{n} x_i^p\right)^{1/p}
    $$

    Unless $p$ is a constant 1, the base of each power is first clamped.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        p: The power, or its first value if it is trained.
        learn: Whether to train $p$.
        channels: The number of values of $p$: 1, or the width of `x`. More than 1 needs
            `learn=True`.
        clamp_min: The smallest base of a power, or None for no limit.
        clamp_max: The largest base of a power, or None for no limit.
    """

    p: float = 1.0
    learn: bool = False
    channels: int = 1
    clamp_min: float | None = 1e-4
    clamp_max: float | None = 100.0

    is_finite_on_padding = True
    option_attributes = (("min_value", "clamp_min"), ("max_value", "clamp_max"))

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> dict[str, object]:
        return _learnt("p", self.p, self.learn, self.channels)

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        if self.p == 1 and not self.learn:
            return ops.aggregate(groups, x, "mean")
        wide, limits = _wide(groups, x, self.channels, 1), (self.clamp_min, self.clamp_max)
        mean = ops.aggregate(groups, ops.clip(wide, *limits) ** m.p, "mean")
        out = ops.rounded_like(ops.clip(mean, *limits) ** (1 / m.p), x)
        return ops.promoted(out, m.p if self.learn else None)
