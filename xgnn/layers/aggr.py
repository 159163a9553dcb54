"""Aggregations, which reduce each group of rows to one."""

from typing import Any, ClassVar

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import HALF_FLOATS, Namespace, widen
from xgnn.core.options import check_count, check_counts
from xgnn.core.primitives.contract import fill_padding
from xgnn.layers.inputs import dense, per_row, single
from xgnn.layers.models.mlp import MLP
from xgnn.layers.recurrent import LSTMCell
from xgnn.ops.checks import as_axis, count_of
from xgnn.ops.indexed import grouped
from xgnn.ops.padding import with_stand_ins
from xgnn.spec import Constant, Layer, Parameter
from xgnn.spec.modules import spec_of


class Aggregation(Layer):
    """The base of the aggregations, which reduce each group of rows to one.

    Called with x [rows, features] and its groups: an `index` with an optional `dim_size`, offsets
    `ptr`, or a `Graph` in place of the index. With none of them, all rows are one group. `dim` is
    the axis of the rows. Returns [groups, features]. A convolution takes one as `aggr=`.

    A subclass writes `reduce`, and `out_width` if it changes the width. The padded rows that it
    gets repeat a real one, so that they reach no gradient as NaN.
    """

    is_finite_on_padding: ClassVar[bool] = False  # whether `reduce` needs no such stand-ins

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        """[groups, ...] from x [rows, ...], with the `xgnn.ops` that take a row for each edge."""
        raise NotImplementedError(f"{type(self).__name__} has no reduce method")

    def out_width(self, width: int) -> int:
        """The width of the result, for rows of this width."""
        return width

    def forward(
        self,
        m: Any,
        x: Array,
        index: Array | Graph = None,
        ptr: Array = None,
        dim_size: Size = None,
        dim: int = -2,
    ) -> Array:
        xp, _ = namespace(x=x)
        if index is None and ptr is None:
            index = xp.full(x, (x.shape[as_axis("x", x, dim)],), 0, "int32")
            dim_size = 1 if dim_size is None else dim_size
        xp, groups, rows = grouped(x, dim, index, ptr, dim_size, "dim_size")
        if type(dim_size) is int and xp.differ(dim_size, count := count_of(xp, groups, "targets")):
            raise ValueError(f"dim_size is {dim_size}, but there are {count} groups")
        if not self.is_finite_on_padding:
            rows = with_stand_ins(rows, groups.by_target.index)
        out = self.reduce(m, groups, rows)
        return xp.moveaxis(out, 0, dim) if dim % x.ndim else out


class PaddingAware(Aggregation):
    """The base of the aggregations that keep padded rows out of their gradients by themselves."""

    is_finite_on_padding = True


def _rounded(xp: Namespace, out: Array, x: Array) -> Array:
    return xp.cast(out, x.dtype) if xp.dtype_name(x) in HALF_FLOATS else out


def _clamped(xp: Namespace, x: Array, low: float | None, high: float | None) -> Array:
    x = x if low is None else xp.where(x < low, low, x)
    return x if high is None else xp.where(x > high, high, x)


class SumAggregation(PaddingAware):
    """The sum of each group. Called as any `Aggregation` is."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, "sum")


class MeanAggregation(PaddingAware):
    """The mean of each group, or 0. Called as any `Aggregation` is."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, "mean")


class MaxAggregation(PaddingAware):
    """The maximum of each group, or 0. Called as any `Aggregation` is."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, "max")


class MinAggregation(PaddingAware):
    """The minimum of each group, or 0. Called as any `Aggregation` is."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, "min")


class MulAggregation(PaddingAware):
    """The product of each group, or 1. Called as any `Aggregation` is."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, "mul")


class VarAggregation(PaddingAware):
    """E[x^2] - E[x]^2 over each group. Called as any `Aggregation` is.

    With `semi_grad`, the first term has no gradient.
    """

    semi_grad: bool = False

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        variance = ops.aggregate(groups, x, "var")
        if not self.semi_grad:
            return variance
        xp, square = namespace(x=x)[0], ops.aggregate(groups, x, "mean") ** 2
        return xp.stop_gradient(variance) + (xp.stop_gradient(square) - square)


class StdAggregation(VarAggregation):
    """The square root of `VarAggregation`. As in PyG, it is 0 for a variance up to 1e-5."""

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        xp, _ = namespace(x=x)
        variance = super().reduce(m, groups, widen(xp, x))
        small = variance <= 1e-5
        return _rounded(xp, xp.where(small, 0, xp.sqrt(xp.where(small, 1, variance))), x)


def _learnt(layer: Any, value: float) -> Parameter | None:
    check_count("channels", layer.channels, 1)
    if layer.channels != 1 and not layer.learn:
        raise ValueError(f"channels is {layer.channels}, which needs learn=True")
    return Parameter((layer.channels,), Constant(value)) if layer.learn else None


class SoftmaxAggregation(PaddingAware):
    """sum_i softmax_i(t x_i) x_i, for each feature over each group.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs". Called as any `Aggregation` is.

    Args:
        t: the inverse temperature, or its first value.
        learn: whether t is trained.
        semi_grad: whether the softmax has no gradient.
        channels: the number of values of t: 1, or the width of x.
    """

    t: float = 1.0
    learn: bool = False
    semi_grad: bool = False
    channels: int = 1

    def __post_init__(self) -> None:
        self.parts()
        if self.learn and self.semi_grad:
            raise ValueError("learn=True needs the gradient that semi_grad=True leaves out")

    def parts(self) -> dict[str, Any]:
        return {"t": learnt} if (learnt := _learnt(self, self.t)) else {}

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        xp, _ = namespace(x=x)
        wide = dense(x, self.channels if self.channels > 1 else -1)
        wide = fill_padding(xp, groups, widen(xp, wide), 0)
        weights = ops.edge_softmax(groups, wide * m.t)
        weights = xp.stop_gradient(weights) if self.semi_grad else weights
        return _rounded(xp, ops.aggregate(groups, wide * weights), x)


class PowerMeanAggregation(PaddingAware):
    """E[x^p]^(1/p), for each feature over each group.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs". Called as any `Aggregation` is.

    Args:
        p: the power, or its first value.
        learn: whether p is trained.
        channels: the number of values of p: 1, or the width of x.
        clamp_min, clamp_max: the range that a base is brought into, unless p is a constant 1.
    """

    p: float = 1.0
    learn: bool = False
    channels: int = 1
    clamp_min: float | None = 1e-4
    clamp_max: float | None = 100.0

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> dict[str, Any]:
        return {"p": learnt} if (learnt := _learnt(self, self.p)) else {}

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        if self.p == 1 and not self.learn:
            return ops.aggregate(groups, x, "mean")
        xp, limits = namespace(x=x)[0], (self.clamp_min, self.clamp_max)
        wide = dense(x, self.channels if self.channels > 1 else -1)
        wide = fill_padding(xp, groups, widen(xp, wide), 1)
        mean = ops.aggregate(groups, _clamped(xp, wide, *limits) ** m.p, "mean")
        return _rounded(xp, _clamped(xp, mean, *limits) ** (1 / m.p), x)


def _name_for(network: Any, prefix: str = "") -> str:
    """PyG keeps an `MLP` under a name of its own."""
    return prefix + ("mlp" if isinstance(spec_of(network), MLP) else "nn")


class AttentionalAggregation(PaddingAware):
    """sum_i softmax_i(gate_nn(x_i)) nn(x_i), over each group.

    Li et al. 2019, "Graph Matching Networks for Learning the Similarity of Graph Structured
    Objects". Called as any `Aggregation` is.

    Args:
        gate_nn: gives each row one score, or one for each feature of `nn`'s output.
        nn: maps each row, if it is given.
    """

    gate_nn: Any
    nn: Any = None

    def parts(self) -> dict[str, Any]:
        return {_name_for(self.gate_nn, "gate_"): self.gate_nn, _name_for(self.nn): self.nn}

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        x = fill_padding(namespace(x=x)[0], groups, x, 0)
        batch = groups.by_target.index, groups.num_targets
        scores = per_row(getattr(m, _name_for(self.gate_nn, "gate_")), x, *batch)
        x = x if self.nn is None else per_row(getattr(m, _name_for(self.nn)), x, *batch)
        return ops.aggregate(groups, ops.edge_softmax(groups, scores) * x)


class Set2Set(PaddingAware):
    """Repeats q = LSTM([q, r]) and r = sum_i softmax_i(<x_i, q>) x_i, and returns [q, r].

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets". Called as any
    `Aggregation` is. It maps x [rows, in_channels] to [groups, 2 * in_channels].
    """

    in_channels: int
    processing_steps: int

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "processing_steps")

    def parts(self) -> dict[str, Any]:
        return {"lstm": LSTMCell(2 * self.in_channels, self.in_channels)}

    def out_width(self, width: int) -> int:
        return 2 * self.in_channels

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        xp, _ = namespace(x=x)
        x = fill_padding(xp, groups, dense(single(self, x), self.in_channels), 0)
        query = memory = read = xp.full(x, (groups.num_targets, self.in_channels), 0, x.dtype)
        for _ in range(self.processing_steps):
            query, memory = m.lstm(ops.concat([query, read]), (query, memory))
            weights = ops.edge_softmax(groups, (x * ops.gather_dst(groups, query)).sum(-1))
            read = ops.aggregate(groups, weights[:, None] * x)
        return ops.concat([query, read])
