"""The aggregations that are made of others, and the `aggr` option that names any of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift, widen
from xgnn.core.options import check_choice, plain_name, set_option, total
from xgnn.layers import aggr as simple
from xgnn.layers.aggr import Aggregation, PaddingAware
from xgnn.layers.basic import Dropout, Linear
from xgnn.layers.combine import combine
from xgnn.layers.containers import Named
from xgnn.spec import Constant, Layer, Parameter, glorot
from xgnn.spec.modules import spec_of
from xgnn.spec.parts import scalar

_MODES = ("cat", "proj", "attn", "sum", "mean", "max", "min", "logsumexp", "std", "var")
_SCALERS = ("identity", "amplification", "attenuation", "linear", "inverse_linear")


class SelfAttention(Layer):
    """Attention among the first axis of x, with the weights of `torch.nn.MultiheadAttention`."""

    channels: int
    heads: int
    dropout: float

    def parts(self) -> dict[str, Any]:
        width = self.channels
        return {
            "in_proj_weight": Parameter((3 * width, width), glorot(width, 3 * width)),
            "in_proj_bias": Parameter((3 * width,), Constant(0)),
            "out_proj": Linear(width, width, bias_initializer="zeros"),
            "dropout": Dropout(self.dropout),
        }

    def forward(self, m: Any, x: Array) -> Array:
        xp, width = namespace(x=x)[0], self.channels // self.heads
        joined = ops.linear(x, m.in_proj_weight, m.in_proj_bias)
        joined = joined.reshape(*x.shape[:-1], 3, self.heads, width)
        query, key, value = [joined[..., i, :, :] for i in range(3)]
        scores = xp.einsum("a...c,b...c->a...b", query, key) / math.sqrt(width)
        weights = m.dropout(ops.exp(ops.log_softmax(scores)))
        return m.out_proj(xp.einsum("a...b,b...c->a...c", weights, value).reshape(*x.shape))


class MultiAggregation(PaddingAware):
    """Several aggregations, combined.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets"; Tailor et al. 2022, "Do
    We Need Anisotropic Graph Neural Networks?". Called as any `Aggregation` is.

    Args:
        aggrs: names or aggregations.
        aggrs_kwargs: the options of each named one.
        mode: "cat"; "proj", a linear map of that; "attn", the mean of attention among the results;
            or "sum", "mean", "max", "min", "logsumexp", "std" or "var" of them.
        mode_kwargs: for "proj" and "attn", `in_channels` (one width, or one for each) and
            `out_channels`; for "attn" also `num_heads` and `dropout`.
    """

    aggrs: Sequence[Any]
    aggrs_kwargs: Sequence[Mapping[str, Any]] | None = None
    mode: str | None = "cat"
    mode_kwargs: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.aggrs, list | tuple) or not self.aggrs:
            raise ValueError(f"aggrs is {self.aggrs!r}; expected a list of aggregations")
        if self.aggrs_kwargs is not None and len(self.aggrs_kwargs) != len(self.aggrs):
            raise ValueError(f"aggrs_kwargs needs an entry for each of the {len(self.aggrs)} aggrs")
        check_choice("mode", self.mode, _MODES)
        known = {"proj": 2, "attn": 4}.get(str(self.mode), 0)
        names = ("in_channels", "out_channels", "num_heads", "dropout")[:known]
        if unknown := set(self.mode_kwargs or ()) - set(names):
            raise TypeError(f"mode {self.mode!r} does not take {', '.join(sorted(unknown))}")
        if known and (len(self.aggrs) == 1 or not set(names[:2]) <= set(self.mode_kwargs or ())):
            raise ValueError(
                f"mode {self.mode!r} needs several aggrs, and in_channels and out_channels in "
                "mode_kwargs"
            )
        self.parts()

    def parts(self) -> dict[str, Any]:
        options = self.aggrs_kwargs or [{}] * len(self.aggrs)
        parts: dict[str, Any] = {"aggrs": list(map(aggregation, self.aggrs, options))}
        if self.mode not in ("proj", "attn") or self.mode_kwargs is None:
            return parts
        widths, out = self.mode_kwargs["in_channels"], self.mode_kwargs["out_channels"]
        widths = widths if isinstance(widths, list | tuple) else [widths] * len(self.aggrs)
        if self.mode == "proj":
            return parts | {"lin": Linear(total(*widths), out)}
        heads = self.mode_kwargs.get("num_heads", 1)
        if out % heads:
            raise ValueError(f"out_channels is {out}, which num_heads={heads} does not divide")
        return parts | {
            "lin_heads": Named({"lins": [Linear(width, out) for width in widths]}),
            "multihead_attn": SelfAttention(out, heads, self.mode_kwargs.get("dropout", 0.0)),
        }

    def out_width(self, width: int) -> int:
        if self.mode in ("proj", "attn") and self.mode_kwargs is not None:
            return int(self.mode_kwargs["out_channels"])
        widths = [spec_of(part).out_width(width) for part in self.parts()["aggrs"]]
        return total(*widths) if self.mode == "cat" else int(widths[0])

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        results = [part(x, groups, dim=0) for part in m.aggrs]
        if len(results) == 1:
            return results[0]
        if self.mode == "proj":
            return m.lin(ops.concat(results))
        if self.mode == "attn":
            mapped = [lin(y) for lin, y in zip(m.lin_heads.lins, results, strict=True)]
            return m.multihead_attn(namespace(x=x)[0].stack(mapped, 0)).mean(0)
        return combine(results, self.mode)


def as_histogram(deg: Any) -> tuple[float, ...]:
    counts = np.asarray(deg.tolist() if hasattr(deg, "tolist") else deg, float)
    if counts.ndim != 1 or (counts < 0).any() or not counts[1:].sum() > 0:
        raise ValueError(f"deg is {deg!r}; expected the number of nodes with each in-degree")
    return tuple(counts.tolist())


class DegreeScalerAggregation(PaddingAware):
    """Aggregations, each multiplied by each of some functions of the group's size d.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets". Called as any
    `Aggregation` is.

    Args:
        aggr: one aggregation, or a list to join.
        scaler: any of "identity", "amplification" (log(d + 1) over its mean in `deg`), "linear" (d
            over its mean), and their inverses "attenuation" and "inverse_linear".
        deg: the number of training nodes with in-degree 0, 1, 2 and so on.
        train_norm: whether the two means are trained.
        aggr_kwargs: the options of the aggregation, or a list with those of each.
    """

    aggr: Any
    scaler: str | Sequence[str]
    deg: Any
    train_norm: bool = False
    aggr_kwargs: Any = None

    def __post_init__(self) -> None:
        set_option(self, "deg", as_histogram(self.deg))
        set_option(self, "scaler", (self.scaler,) if isinstance(self.scaler, str) else self.scaler)
        for name in self.scaler:
            check_choice("scaler", name, _SCALERS)
        self.parts()

    def parts(self) -> dict[str, Any]:
        degrees, several = np.arange(len(self.deg)), isinstance(self.aggr, list | tuple)
        return {
            "avg_deg_lin": scalar(np.average(degrees, weights=self.deg), self.train_norm),
            "avg_deg_log": scalar(np.average(np.log1p(degrees), weights=self.deg), self.train_norm),
            "aggr": (MultiAggregation if several else aggregation)(self.aggr, self.aggr_kwargs),
        }

    def out_width(self, width: int) -> int:
        return total(*[spec_of(self.parts()["aggr"]).out_width(width)] * len(self.scaler))

    def reduce(self, m: Any, groups: Graph, x: Array) -> Array:
        xp, out = namespace(x=x)[0], m.aggr(x, groups, dim=0)
        degree = lift(ops.degree(groups, dtype=widen(xp, m.avg_deg_lin).dtype), out.ndim)
        positive = xp.where(degree < 1, 1, degree)
        scales = {
            "amplification": lambda: xp.log(degree + 1) / m.avg_deg_log,
            "attenuation": lambda: m.avg_deg_log / xp.log(positive + 1),
            "linear": lambda: degree / m.avg_deg_lin,
            "inverse_linear": lambda: m.avg_deg_lin / positive,
        }
        scaled = [out if name == "identity" else out * scales[name]() for name in self.scaler]
        return ops.concat([xp.cast(values, out.dtype) for values in scaled])


_NAMED: dict[str, Any] = {
    "sum": simple.SumAggregation,
    "add": simple.SumAggregation,
    "mean": simple.MeanAggregation,
    "max": simple.MaxAggregation,
    "min": simple.MinAggregation,
    "mul": simple.MulAggregation,
    "var": simple.VarAggregation,
    "std": simple.StdAggregation,
    "softmax": simple.SoftmaxAggregation,
    "powermean": simple.PowerMeanAggregation,
    "attentional": simple.AttentionalAggregation,
    "set2set": simple.Set2Set,
    "multi": MultiAggregation,
    "degreescaler": DegreeScalerAggregation,
}


def aggregation(aggr: Any, aggr_kwargs: Mapping[str, Any] | None = None) -> Any:
    """The part for an `aggr` option: a name, a list for `MultiAggregation`, or an aggregation."""
    if isinstance(aggr, list | tuple):
        return MultiAggregation(aggr, **aggr_kwargs or {})
    if isinstance(aggr, str):
        check_choice("aggr", plain_name(aggr, "aggregation"), _NAMED)
        return _NAMED[plain_name(aggr, "aggregation")](**aggr_kwargs or {})
    if not isinstance(spec_of(aggr), Aggregation):
        raise TypeError(
            f"aggr has type {type(aggr).__module__}.{type(aggr).__name__}; expected a name, a "
            "list, or one of xgnn's aggregations"
        )
    if aggr_kwargs:
        raise TypeError("aggr_kwargs needs an aggr that is given by its name")
    return aggr
