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
    """The base of a layer whose option `aggr` is a name, a list of names or an aggregation.

    Each subclass declares `aggr` itself, since its place among the arguments differs. The keyword
    `aggr_kwargs` holds the options of an aggregation that is given by name.
    """

    # The steps that a subclass of a built-in layer overrides. A fused kernel would skip them.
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
        """The aggregation that the options name, or None if a kernel does it, as for `"sum"`."""
        return aggregator_for(getattr(self, "aggr", "sum"), self.aggr_kwargs)

    def all_parts(self) -> Mapping[str, object]:
        return {"aggr_module": self.aggregator(), **self.parts()}

    def aggregated_width(self, width: int) -> int:
        """The width of the aggregate of messages that have this width."""
        return width if (aggr := self.aggregator()) is None else width_after(aggr, width)

    def aggregate(self, m: Parts, edges: Edges, messages: Array) -> Array:
        """Reduces the messages `[edges, ...]` to `[targets, ...]`."""
        return edges.aggregate(messages)


class Propagating(Aggregating, Oriented):
    """The base of the built-in convolutions, whose `message` names its arguments as PyG's does.

    A convolution whose formula has no `aggr` may still take one as a keyword, in place of its sum,
    mean or maximum. It is a name such as `"max"`, a list of names, or an aggregation.

    Args:
        aggr_kwargs: The options of an aggregation that is given by name.
        flow: `"target_to_source"` sends each message against the direction of its edge.
        node_dim: The axis of the nodes in `x`, for a layer that takes more than two axes.
        decomposed_layers: If a hook or a subclass's step needs the messages, they are made for this
            many slices of the features in turn. It changes no result.
    """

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
        """Computes a row for each edge. The default is `x_j` times the edge's weight.

        A kernel fuses the default with the aggregation, so that no row is stored.
        """
        if edge_weight is None:
            return x_j
        later = x_j.ndim - 1 - self.node_dim % x_j.ndim
        return x_j * ops.astype(edge_weight, x_j.dtype)[(..., *[None] * later)]

    def aggregate_sources(self, edges: Edges, x: Array | Pair) -> Array:
        """Aggregates the sources' rows, each times its edge's weight.

        Without an `edge_weight`, a sum, mean, max or min uses a sparse matrix's values, as in PyG.
        """
        is_product = kernel_named(getattr(self, "aggr", None)) in ("sum", "mean", "max", "min")
        weight = edges.matrix_weight if edges.weight is None and is_product else edges.weight
        return edges.product(x, weight)

    def mapped(self, edges: Edges, x: Pair, lin: Part, root: Part | None) -> Array:
        """Computes `lin(aggregate_sources(x)) + root(x.target)`, in one kernel where it can.

        The layer must have the option `in_channels`.
        """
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
    """The base of a convolution whose formula is a sum. Its `aggr` is a keyword-only option."""

    _: KW_ONLY
    aggr: Aggr = "add"
