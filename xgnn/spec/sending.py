"""How a convolution's formula sends its messages: in a kernel, or step by step."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from xgnn import messages, ops
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift
from xgnn.core.primitives import Convolve
from xgnn.ops.build import from_ends
from xgnn.ops.checks import check_rows
from xgnn.ops.frameworks import namespace
from xgnn.ops.reductions import mean_norm
from xgnn.ops.route import Asked, Route, asked_by
from xgnn.ops.shards import Shard
from xgnn.ops.short_route import route_for
from xgnn.ops.small_maps import convolves
from xgnn.spec.aggregators import aggregate_by, has_batch_norm, kernel_of
from xgnn.spec.edge_values import zero_padded
from xgnn.spec.layer import Layer, Parts
from xgnn.spec.modules import is_generated
from xgnn.spec.nodes import Pair
from xgnn.spec.passing import Passing
from xgnn.spec.steps import SpecSteps, check_unwatched, is_watched, on_edges
from xgnn.spec.watching import mask_of


@dataclasses.dataclass(eq=False)
class Sending:
    """The base of `Edges`, which describes its fields."""

    layer: Layer
    parts: Parts
    graph: Graph
    _: dataclasses.KW_ONLY
    shard: Shard | None = None
    matrix: object = None
    node_dim: int = 0
    is_reversed: bool = False
    # Where each edge is in the list of the call's edges and then the loops, if some were dropped.
    _places: Array | None = None
    _is_heeded: bool = False  # see `checked`
    # Edge features with zeros for padding, each with the array that it was made from.
    _unfilled: list[tuple[Array, Array]] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.is_watched = is_watched(self.parts)

    @property
    def reduction(self) -> str | None:
        """The `reduce` with which one kernel can do the layer's message and aggregation, or None.

        It is None if the aggregation needs a module, or if a hook, a mask or a user's step has to
        see the messages. The formula must then use `propagate`.
        """
        return None if self._own_steps() or self.is_watched else self._kernel()

    @property
    def is_linear(self) -> bool:
        """Whether `product` is linear, so that a linear map may run before or after it."""
        return self.reduction in ("sum", "mean")

    def _own_steps(self) -> tuple[str, ...]:
        return getattr(self.layer, "own_steps", ())

    def _kernel(self) -> str | None:
        module = getattr(self.parts, "aggr_module", None)
        return kernel_of(getattr(self.layer, "aggr", "sum"), module)

    def _on(self, graph: Graph, places: Array | None = None) -> Self:
        self._is_heeded = True
        is_same = graph is self.graph
        return self if is_same else dataclasses.replace(self, graph=graph, _places=places)

    def over(self, graph: Graph) -> Self:
        """Returns these edges with new ends. `graph` must list the same edges in the same order."""
        self._is_heeded = True
        return dataclasses.replace(self, graph=graph, matrix=None)

    def _rows(self, x: Array, back: bool = False) -> Array:
        """`x` with the axis of its nodes first, or back in its place."""
        if not self.node_dim or not (axis := self.node_dim % x.ndim):
            return x
        return ops.moveaxis(x, 0, axis) if back else ops.moveaxis(x, axis, 0)

    def as_given(self, graph: Graph) -> Graph:
        """Turns `graph` back to the direction of the call's `edge_index`, if `flow` reversed it."""
        return ops.reverse(graph) if self.is_reversed else graph

    def with_self_loops(
        self, values: Array | None = None, replace: bool = True
    ) -> tuple[Self, Any]:
        """Appends a self-loop for each target, and returns the new `Edges` and their values.

        Args:
            values: A row for each edge, followed by a row for each new loop; or None.
            replace: Whether to drop the stored self-loops. They stay as padding, unless a hook or a
                user's step would see them, in which case their rows of `values` go too.
        """
        xp, index = namespace(graph=self.graph)[0], ops.targets(self.graph)
        label = "with loops", replace, xp.shape(self.graph.by_target.rowptr)[0]
        graph = xp.remembered([index], label, lambda: ops.with_self_loops(self.graph, replace))
        if not self.is_watched or (real := ops.real_rows(graph)) is None:
            return self._on(graph), values
        source, target = ops.sources(graph)[real], ops.targets(graph)[real]
        graph = from_ends(xp, source, target, graph.num_sources, graph.num_targets, derived=True)
        return self._on(graph, real), None if values is None else values[real]

    def aggregate(self, messages: Array) -> Array:
        """Reduces a row for each edge to a row for each target, by the layer's `aggr`."""
        if reduce := self._kernel():
            return self._rows(ops.aggregate(self.graph, self._rows(messages), reduce), back=True)
        aggr = self.parts.aggr_module
        if self.shard is not None and self.parts.training and has_batch_norm(aggr):
            raise ValueError(
                "the batch norm inside aggr would see only one device's edges; with a Shard, give "
                "its network another norm"
            )
        return aggregate_by(aggr, self.graph, messages, self.node_dim)

    def _aggregated(self, messages: Array) -> Array:
        layer: Any = self.layer
        is_own = "aggregate" in self._own_steps()
        return layer.aggregate(self.parts, self, messages) if is_own else self.aggregate(messages)

    def _step(self, name: str) -> Callable[..., Array] | None:
        """The layer's `aggregate_step` or `update_step`, if it has one; see `propagate`."""
        return None if name in self._own_steps() else getattr(self.layer, f"{name}_step", None)

    def _route(self, arrays: dict[str, Any], asked: Asked) -> Route:
        route = route_for(self.graph, arrays, asked, node_dim=self.node_dim)
        # The built-in messages are finite on zeros, and give stand-ins to a user's `nn` themselves.
        route.needs_stand_ins = not type(self.layer).__module__.startswith("xgnn.layers")
        return route

    def _watched(self, name: str, step: Callable[..., Array], arrays: dict[str, Any]) -> Array:
        """`propagate` or `edge_updater` by PyG's protocol, which runs the hooks and the mask."""
        module, graph = self.parts, self.graph
        arrays["edge_places"] = self._places
        steps: object = module
        edges: Any = graph
        if not isinstance(module, Passing) or (is_generated(module) and self._own_steps()):
            steps = SpecSteps(module, step, self._aggregated, self.node_dim)
            for later in ("aggregate", "update"):
                if (own := self._step(later)) is not None:
                    setattr(steps, later, partial(own, module))
        elif name == "propagate" and self._goes_as_matrix(module):
            weight = arrays.get("edge_weight")
            edges = (
                self.matrix if weight is None else ops.matrix_like(self.matrix, graph, weight)[0]
            )
        else:
            edges = ops.edge_index_of(self.as_given(graph))
        run: Callable[..., Array] = getattr(steps, name)
        rows = self.as_given(graph) if steps is module else graph
        return run(edges, size=(rows.num_sources, rows.num_targets), **arrays)

    def _goes_as_matrix(self, module: Passing) -> bool:
        """Whether a subclass's `message_and_aggregate` is to get the edges."""
        is_plain = not (self.is_reversed or module.explain)
        return self.matrix is not None and is_plain and module._fuses()

    def propagate(self, message: Callable[..., Array] | None = None, /, **arrays: object) -> Array:
        """Computes a message for each edge, and aggregates the messages at their targets.

        In torch, the module's hooks, an explainer's mask and the steps of a subclass all take part.

        Where PyG's layer has its own `aggregate` or `update`, the spec defines
        `aggregate_step(m, inputs, ...)` or `update_step(m, inputs, ...)`. The torch module has
        those under PyG's names.

        Args:
            message: A function whose arguments are filled by name, as in
                [`propagate`][xgnn.ops.propagate]. It may also name `edges`. By default it is the
                layer's `message` method, which gets `m` first.
            **arrays: The arrays that the message names.
        """
        layer: Any = self.layer
        self._is_heeded, arrays["edges"] = True, self
        step, first = (layer.message, (self.parts,)) if message is None else (message, ())
        if self.is_watched:
            return self._watched("propagate", partial(step, *first) if first else step, arrays)
        route = self._route(arrays, asked := asked_by(step, len(first)))
        guarded = on_edges(self.parts, lambda **given: step(*first, **given), route)

        def sent() -> Array:
            self._fill_again(arrays)
            route.check_messages(rows := route.messages(guarded, asked))
            if (own := self._step("aggregate")) is not None:
                return own(self.parts, rows, **route.arguments(asked_by(own, 2)))
            if "aggregate" not in self._own_steps() and (reduce := self._kernel()):
                return route.aggregate(rows, reduce)
            return self._aggregated(rows)

        out, update = route.fused(sent, self.parts), self._step("update")
        if update is None:
            return out
        return update(self.parts, out, **route.arguments(asked_by(update, 2), per_edge=False))

    def _fill_again(self, arrays: dict[str, Any]) -> None:
        """A recording that sees the padding being filled reads the features without that copy."""
        for filled, rows in self._unfilled if messages.is_recorded() else ():
            for name in [name for name, x in arrays.items() if x is filled and x is not rows]:
                arrays[name] = zero_padded(self.graph, rows)

    def edge_updater(self, **arrays: object) -> Any:
        """Runs the layer's `edge_update` method, and returns its row for each edge.

        The method gets `m`, and then its arguments by name from `arrays`, as in `propagate`.
        """
        step = self.layer.edge_update  # type: ignore[attr-defined]
        self._is_heeded, arrays["edges"] = True, self
        if self.is_watched:
            return self._watched("edge_updater", partial(step, self.parts), arrays)
        route = self._route(arrays, asked := asked_by(step, 1))
        guarded = on_edges(self.parts, lambda **given: step(self.parts, **given), route)
        return route.fused(lambda: guarded(**route.arguments(asked)), self.parts)

    def product(
        self, x: Array | Pair, weight: Array | None = None, diagonal: Array | None = None
    ) -> Array:
        """Aggregates the messages `weight * x_j`, in a kernel that does not store them.

        Args:
            x: The features of the sources, or a `Pair`.
            weight: The weights of the edges, `[edges]`. By default they are 1.
            diagonal: A factor for each node, `[nodes]`, with which it also sends to itself.
        """
        reduce, source = self.reduction, x.source if isinstance(x, Pair) else x
        if reduce is not None and (diagonal is None or reduce == "sum"):
            out = ops.spmm(self.graph, rows := self._rows(source), weight, reduce)
            out = out if diagonal is None else out + lift(diagonal, rows.ndim) * rows
            return self._rows(ops.astype(out, source.dtype), back=True)
        edges, weight = self._listed(weight, diagonal)
        return edges.propagate(x=x, edge_weight=weight, norm=weight)

    def _listed(self, weight: Array | None, diagonal: Array | None) -> tuple[Self, Array | None]:
        """A matrix as edges and their weights, with one self-loop for each entry of a diagonal."""
        weight = None if weight is None else ops.fill_padding(self.graph, weight, 0)
        if diagonal is None or weight is None:
            return self, weight
        is_loop = ops.sources(self.graph) == ops.targets(self.graph)
        diagonal = diagonal + ops.aggregate(self.graph, ops.where(is_loop, weight, 0))
        return self.with_self_loops(ops.concat([weight, diagonal], 0))

    def convolved(
        self,
        x: Pair,
        weight: Array,
        bias: Array | None,
        root_weight: Array | None = None,
        eps: Array | None = None,
    ) -> Array | None:
        """Computes `product(x)` and the linear maps around it in one kernel.

        ```python
        linear(product(x) + (1 + eps) * x.target, weight, bias) + linear(x.target, root_weight)
        ```

        A term is left out if its `eps`, `root_weight` or `x.target` is None. Returns None if the
        kernel does not suit the inputs. The caller then runs the steps one by one.
        """
        xp, reduce, (source, target) = namespace(x=x.source)[0], self.reduction, x
        root_weight, eps = (None, None) if target is None else (root_weight, eps)
        if reduce not in ("sum", "mean") or not (eps is None or target is source):
            return None
        if not convolves(xp, source, weight, bias, target, root_weight, eps):
            return None
        root = None if target is source or root_weight is None else target
        norm = mean_norm(xp, self.graph, source) if reduce == "mean" else None
        call = Convolve(self.graph, source, weight, root, root_weight, bias, dst_norm=norm, eps=eps)
        return xp.run(call)[0]

    def mask(self) -> Array | None:
        """Returns an explainer's factor for each edge, `[edges]`, or None if there is no mask.

        `propagate` applies the mask itself. A formula that does not call it must use this method.
        """
        if not self.is_watched:
            return None
        check_unwatched(self.layer, self.parts, takes_mask=True)
        self._is_heeded, mask = True, mask_of(self.parts)
        check_rows(namespace(graph=self.graph)[0], "edge_mask", mask, self.graph, "edges")
        return mask

    def checked(self, out: Any) -> Any:
        """Returns `out`, or raises if the formula skipped a hook, a mask or a subclass's step."""
        if self.is_watched and not self._is_heeded:
            check_unwatched(self.layer, self.parts)
        return out
