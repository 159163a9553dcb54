"""The bases of the convolutions that aggregate messages."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import ClassVar

from xgnn import ops
from xgnn.layers.aggr import aggregator_for, width_after
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import is_matrix, is_plain
from xgnn.spec import Array, Edges, Layer, Oriented, Pair, Part, Parts, kernel_named, step
from xgnn.spec.options import Aggr, Network, Options, channel_pair


class Aggregating(Layer):
    """Its `aggr` is a name, a list or an aggregation, with options in `aggr_kwargs`.

    Each subclass declares `aggr` itself, since its place among the arguments differs.
    """

    # The steps that a subclass of a finished layer replaced, which a fused kernel would pass by.
    own_steps: ClassVar[tuple[str, ...]] = ()

    _: KW_ONLY
    aggr_kwargs: Options = None

    def __init_subclass__(cls) -> None:
        is_finished = any(getattr(base, "is_convolution", False) for base in cls.__bases__)
        steps = ("message", "edge_update") * is_finished + ("aggregate",)
        cls.own_steps += tuple(name for name in steps if name in vars(cls))
        super().__init_subclass__()

    def __post_init__(self) -> None:
        self.all_parts()

    def aggregator(self) -> Network | None:
        """The aggregation that the options name, or None if it is a kernel's reduction."""
        return aggregator_for(getattr(self, "aggr", "sum"), self.aggr_kwargs)

    def all_parts(self) -> Mapping[str, object]:
        return {"aggr_module": self.aggregator(), **self.parts()}

    def aggregated_width(self, width: int) -> int:
        """The width of the aggregate of messages that have this width."""
        return width if (aggr := self.aggregator()) is None else width_after(aggr, width)

    def aggregate(self, m: Parts, edges: Edges, messages: Array) -> Array:
        """[targets, ...] from messages [edges, ...]."""
        return edges.aggregate(messages)


class Propagating(Aggregating, Oriented):
    """The base of the built-in convolutions, whose `message` names its arguments as PyG's does."""

    def __init_subclass__(cls) -> None:
        if cls.is_convolution and "update" in vars(cls) and "forward" not in vars(cls):
            raise TypeError(
                f"{cls.__name__}.update would never be called; change the output in a forward of "
                "your own, or subclass xgnn.layers.MessagePassing"
            )
        super().__init_subclass__()

    def __post_init__(self) -> None:
        Oriented.__post_init__(self)
        self.all_parts()

    @step
    def message(self, m: Parts, x_j: Array, edge_weight: Array | None = None) -> Array:
        """A row for each edge; by default that of `edges.product`, which a kernel then fuses."""
        if edge_weight is None:
            return x_j
        later = x_j.ndim - 1 - self.node_dim % x_j.ndim
        return x_j * ops.astype(edge_weight, x_j.dtype)[(..., *[None] * later)]

    def aggregate_sources(self, edges: Edges, x: Array | Pair) -> Array:
        """`edges.product` with the call's weights. As in PyG, a sparse product has a matrix's."""
        is_product = kernel_named(getattr(self, "aggr", None)) in ("sum", "mean", "max", "min")
        weight = edges.matrix_weight if edges.weight is None and is_product else edges.weight
        return edges.product(x, weight)

    def mapped(self, edges: Edges, x: Pair, lin: Part, root: Part | None) -> Array:
        """lin(`aggregate_sources` of x) + root(x_i), for a layer that has `in_channels`."""
        is_bare = edges.weight is None and edges.matrix_weight is None
        if is_bare and is_plain(lin) and (root is None or is_matrix(root)):
            out = edges.convolved(x, lin.weight, lin.bias, None if root is None else root.weight)
            if out is not None:
                return out
        return propagate_then_map(
            lin,
            lambda source: self.aggregate_sources(edges, Pair(source, x.target)),
            x.source,
            root,
            x.target,
            is_linear=edges.is_linear,
            width=channel_pair(getattr(self, "in_channels", -1))[0],
        )


class Summing(Propagating):
    """The same for a formula that is a sum, where another `aggr` is only a keyword."""

    _: KW_ONLY
    aggr: Aggr = "add"
