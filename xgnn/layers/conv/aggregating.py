"""The base of the convolutions that have an `aggr` option."""

from collections.abc import Mapping
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.aggr import aggregate_with, aggregation, width_after
from xgnn.layers.conv.products import propagate_then_map
from xgnn.spec import Array, Edges, Layer, Pair, Part, Parts
from xgnn.spec.options import Network, Options, channel_pair

_KERNELS = ("sum", "add", "mean", "max", "min", "mul", "var")


class Aggregating(Layer):
    """Its `aggr` is a name, a list or an aggregation, with options in `aggr_kwargs`.

    Each subclass declares `aggr` itself, since its place among the arguments differs.
    """

    _: KW_ONLY
    aggr_kwargs: Options = None

    def __post_init__(self) -> None:
        self.all_parts()

    def aggregator(self) -> Network:
        """The aggregation that the options name."""
        return aggregation(getattr(self, "aggr", "sum"), self.aggr_kwargs)

    def reduction(self) -> str | None:
        """The `reduce` of an operator that does all the aggregation, if one does."""
        aggr = getattr(self, "aggr", "sum")
        if isinstance(aggr, str) and aggr in _KERNELS and not self.aggr_kwargs:
            return "sum" if aggr == "add" else aggr
        return None

    def all_parts(self) -> Mapping[str, object]:
        return {"aggr_module": None if self.reduction() else self.aggregator(), **self.parts()}

    def aggregated_width(self, width: int) -> int:
        """The width of the aggregate of messages that have this width."""
        return width if self.reduction() else width_after(self.aggregator(), width)

    def aggregate(self, m: Parts, edges: Edges, messages: Array) -> Array:
        """[targets, ...] from messages [edges, ...]."""
        if reduce := self.reduction():
            return ops.aggregate(edges.graph, messages, reduce)
        return aggregate_with(m.aggr_module, edges, messages)

    def aggregate_sources(self, m: Parts, edges: Edges, x: Array) -> Array:
        """`aggregate` of the sources' weighted rows, which a kernel never stores."""
        graph, weight, reduce = edges.graph, edges.weight, self.reduction()
        if weight is None and reduce in ("sum", "mean", "max", "min"):
            weight = edges.matrix_weight
        if reduce:
            return ops.astype(ops.spmm(graph, x, weight, reduce), x.dtype)
        messages = ops.gather_src(graph, x)
        if weight is not None:
            messages = messages * ops.fill_padding(graph, ops.astype(weight, x.dtype), 0)[:, None]
        return self.aggregate(m, edges, messages)

    def mapped(self, m: Parts, edges: Edges, x: Pair, lin: Part, root: Part | None) -> Array:
        """lin(`aggregate_sources` of x) + root(x_i), for a layer that has `in_channels`."""
        return propagate_then_map(
            lin,
            lambda source: self.aggregate_sources(m, edges, source),
            x.source,
            root,
            x.target,
            is_linear=self.reduction() in ("sum", "mean"),
            width=channel_pair(getattr(self, "in_channels", -1))[0],
        )
