"""PNA's aggregations, which are made of others, and the `aggr` option that names any of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from xgnn import ops
from xgnn.layers.aggr.attentional import AttentionalAggregation
from xgnn.layers.aggr.base import Aggregation, width_after
from xgnn.layers.aggr.basic import (
    MaxAggregation,
    MeanAggregation,
    MinAggregation,
    MulAggregation,
    StdAggregation,
    SumAggregation,
    VarAggregation,
)
from xgnn.layers.aggr.deep_sets import DeepSetsAggregation
from xgnn.layers.aggr.generalized import PowerMeanAggregation, SoftmaxAggregation
from xgnn.layers.aggr.gmt import GraphMultisetTransformer
from xgnn.layers.aggr.gru import GRUAggregation
from xgnn.layers.aggr.lstm import LSTMAggregation
from xgnn.layers.aggr.mlp import MLPAggregation
from xgnn.layers.aggr.quantile import MedianAggregation, QuantileAggregation
from xgnn.layers.aggr.set2set import Set2Set
from xgnn.layers.aggr.set_transformer import SetTransformerAggregation
from xgnn.layers.aggr.sort import SortAggregation
from xgnn.layers.aggr.variance_preserving import VariancePreservingAggregation
from xgnn.layers.dense import Linear, Named, SelfAttention, combine
from xgnn.spec import Array, Graph, Parts, aggregate_by, kernel_named, scalar, spec_of
from xgnn.spec.options import (
    Aggr,
    Network,
    Options,
    check_choice,
    joined_width,
    plain_name,
    set_option,
)

_MODES = ("cat", "proj", "attn", "sum", "mean", "max", "min", "logsumexp", "std", "var")
_SCALERS = ("identity", "amplification", "attenuation", "linear", "inverse_linear")


class MultiAggregation(Aggregation):
    r"""Runs several aggregations, and combines their results.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets"; Tailor et al. 2022, "Do
    We Need Anisotropic Graph Neural Networks?".

    $$
    y = \operatorname{combine}\left(\operatorname{aggr}_1(X), \dots, \operatorname{aggr}_k(X)\right)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group.

    Args:
        aggrs: The aggregations, or their names.
        aggrs_kwargs: A dict of options for each entry of `aggrs`.
        mode: How to combine the results. `"cat"` concatenates them, and `"proj"` adds a linear map
            to that. `"attn"` lets them attend to each other and takes the mean. `"sum"`, `"mean"`,
            `"max"`, `"min"`, `"logsumexp"`, `"std"` and `"var"` reduce them elementwise.
        mode_kwargs: The options of the mode. `"proj"` and `"attn"` need `in_channels`, as one width
            or one for each aggregation, and `out_channels`. `"attn"` also takes `num_heads` and
            `dropout`.
    """

    aggrs: Sequence[str | Network]
    aggrs_kwargs: Sequence[Mapping[str, Any]] | None = None
    mode: str | None = "cat"
    mode_kwargs: Options = None

    is_finite_on_padding = True
    missing_steps = ("combine",)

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

    def _members(self) -> list[Network]:
        return list(map(aggregation, self.aggrs, self.aggrs_kwargs or [{}] * len(self.aggrs)))

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {"aggrs": self._members()}
        if self.mode not in ("proj", "attn") or self.mode_kwargs is None:
            return parts
        widths, out = self.mode_kwargs["in_channels"], self.mode_kwargs["out_channels"]
        widths = widths if isinstance(widths, list | tuple) else [widths] * len(self.aggrs)
        if self.mode == "proj":
            return parts | {"lin": Linear(joined_width(*widths), out)}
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
        widths = [width_after(part, width) for part in self._members()]
        return joined_width(*widths) if self.mode == "cat" else widths[0]

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        results = [aggregate_by(part, groups, x) for part in m.aggrs]
        if len(results) == 1:
            return results[0]
        if self.mode == "proj":
            return m.lin(ops.concat(results))
        if self.mode == "attn":
            mapped = [lin(y) for lin, y in zip(m.lin_heads.lins, results, strict=True)]
            return m.multihead_attn(ops.stack(mapped)).mean(0)
        return combine(results, self.mode)


def as_histogram(deg: Array | Sequence[float]) -> tuple[float, ...]:
    """Checks a `deg` option, and returns it as plain numbers."""
    counts = np.asarray(deg.tolist() if hasattr(deg, "tolist") else deg, float)
    if counts.ndim != 1 or (counts < 0).any() or not counts[1:].sum() > 0:
        raise ValueError(f"deg is {deg!r}; expected the number of nodes with each in-degree")
    return tuple(counts.tolist())


class DegreeScalerAggregation(Aggregation):
    r"""Multiplies aggregates by functions of the size of their group.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    $$
    y = \left[s_1(d) \operatorname{aggr}(X), \; s_2(d) \operatorname{aggr}(X), \; \dots\right]
    $$

    where $d$ is the size of the group. With $\bar{d}$ the mean of $d$ and $\delta$ the mean of
    $\log(d + 1)$ over the histogram `deg`, the scalers are:

    - `"identity"`: 1
    - `"amplification"`: $\log(d + 1) / \delta$
    - `"attenuation"`: $\delta / \log(\max(d, 1) + 1)$
    - `"linear"`: $d / \bar{d}$
    - `"inverse_linear"`: $\bar{d} / \max(d, 1)$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group, with each aggregate once for each scaler.

    Args:
        aggr: An aggregation or its name, or a list of them whose results are concatenated.
        scaler: The name of a scaler, or a list of them.
        deg: How many training nodes have in-degree 0, 1, 2 and so on.
        train_norm: Whether to train $\bar{d}$ and $\delta$.
        aggr_kwargs: The options of the aggregation, or a list with a dict for each.
    """

    aggr: Aggr
    scaler: str | Sequence[str]
    deg: Array | Sequence[float]
    train_norm: bool = False
    aggr_kwargs: Any = None

    is_finite_on_padding = True

    def __post_init__(self) -> None:
        set_option(self, "deg", as_histogram(self.deg))
        set_option(self, "scaler", (self.scaler,) if isinstance(self.scaler, str) else self.scaler)
        for name in self.scaler:
            check_choice("scaler", name, _SCALERS)
        self.parts()

    def _member(self) -> Network:
        if isinstance(self.aggr, list | tuple):
            return MultiAggregation(self.aggr, self.aggr_kwargs)
        return aggregation(self.aggr, self.aggr_kwargs)

    def parts(self) -> dict[str, object]:
        counts = as_histogram(self.deg)
        degrees = np.arange(len(counts))
        return {
            "avg_deg_lin": scalar(np.average(degrees, weights=counts), self.train_norm),
            "avg_deg_log": scalar(np.average(np.log1p(degrees), weights=counts), self.train_norm),
            "aggr": self._member(),
        }

    def out_width(self, width: int) -> int:
        return joined_width(*[width_after(self._member(), width)] * len(self.scaler))

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        out = aggregate_by(m.aggr, groups, x)
        degree = ops.degree(groups, dtype=ops.widen(m.avg_deg_lin).dtype)
        degree = degree[(..., *[None] * (out.ndim - 1))]
        positive = ops.clip(degree, 1)
        scales: dict[str, Callable[[], Array]] = {
            "amplification": lambda: ops.log(degree + 1) / m.avg_deg_log,
            "attenuation": lambda: m.avg_deg_log / ops.log(positive + 1),
            "linear": lambda: degree / m.avg_deg_lin,
            "inverse_linear": lambda: m.avg_deg_lin / positive,
        }
        scaled = [out if name == "identity" else out * scales[name]() for name in self.scaler]
        joined = ops.concat([ops.astype(values, out.dtype) for values in scaled])
        return ops.promoted(joined, None if set(self.scaler) == {"identity"} else m.avg_deg_lin)


_NAMED: dict[str, Callable[..., Aggregation]] = {
    "sum": SumAggregation,
    "add": SumAggregation,
    "mean": MeanAggregation,
    "max": MaxAggregation,
    "min": MinAggregation,
    "mul": MulAggregation,
    "var": VarAggregation,
    "std": StdAggregation,
    "softmax": SoftmaxAggregation,
    "powermean": PowerMeanAggregation,
    "attentional": AttentionalAggregation,
    "set2set": Set2Set,
    "lstm": LSTMAggregation,
    "gru": GRUAggregation,
    "mlp": MLPAggregation,
    "median": MedianAggregation,
    "quantile": QuantileAggregation,
    "sort": SortAggregation,
    "deepsets": DeepSetsAggregation,
    "settransformer": SetTransformerAggregation,
    "graphmultisettransformer": GraphMultisetTransformer,
    "variancepreserving": VariancePreservingAggregation,
    "multi": MultiAggregation,
    "degreescaler": DegreeScalerAggregation,
}


def class_named(aggr: object) -> str | None:
    """The name of the aggregation's class that `aggr` stands for, if it is a known name."""
    found = _NAMED.get(plain_name(aggr, "aggregation")) if isinstance(aggr, str) else None
    return None if found is None else found.__name__


def aggregation(aggr: Aggr, aggr_kwargs: Options = None) -> Network:
    """Makes the part for an `aggr` option: a name, a list, or an aggregation.

    A list becomes a `MultiAggregation`. Another library's aggregation is called as PyG's are, with
    `x`, `index`, `dim_size` and `dim`.
    """
    if isinstance(aggr, list | tuple):
        return MultiAggregation(aggr, **aggr_kwargs or {})
    if isinstance(aggr, str):
        check_choice("aggr", plain_name(aggr, "aggregation"), _NAMED)
        return _NAMED[plain_name(aggr, "aggregation")](**aggr_kwargs or {})
    if not (isinstance(spec_of(aggr), Aggregation) or (spec_of(aggr) is None and callable(aggr))):
        raise TypeError(
            f"aggr has type {type(aggr).__module__}.{type(aggr).__name__}; expected a name, a "
            "list, or an aggregation"
        )
    if aggr_kwargs:
        raise TypeError("aggr_kwargs needs an aggr that is given by its name")
    return cast(Network, aggr)


def aggregator_for(aggr: Aggr | None, aggr_kwargs: Options = None) -> Network | None:
    """A convolution's `aggr_module`, or None if a kernel does the aggregation from its name."""
    is_named = aggr is None or (kernel_named(aggr) and not aggr_kwargs)
    return None if is_named else aggregation(cast(Aggr, aggr), aggr_kwargs)
