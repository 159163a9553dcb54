"""PyG's protocol of `propagate`, `message`, `aggregate` and `update`, for every host."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Adj
from xgnn.ops.edge_rows import edge_axis
from xgnn.ops.frameworks import jax_namespace
from xgnn.ops.route import Asked, Route, Sides, asked_by, origin_of
from xgnn.ops.short_route import route_for
from xgnn.ops.sparse import is_matrix
from xgnn.spec.aggregators import aggregate_by, kernel_named, kernel_of
from xgnn.spec.arrays import adopt
from xgnn.spec.modules import spec_of
from xgnn.spec.options import check_flow
from xgnn.spec.watching import Hook, Watchable, after, before, is_hooked

STEPS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update")
_FUSABLE = ("sum", "mean", "max", "min")


def step(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a method, so that type checkers let a subclass override it with any arguments."""
    return method


def has_method_of(base: type, layer: object, name: str) -> bool:
    """Whether the layer still has the base's method `name`.

    It compares the classes' functions, since `torch.compile` cannot compare bound methods.
    """
    return getattr(type(layer), name) is getattr(base, name) and name not in layer.__dict__


class Passing(Watchable):
    """The steps of a `MessagePassing`. A host's class adds the options, and `aggr_module`."""

    _pairs_by_rows = False  # see `Route`

    aggr: Any
    flow: str
    node_dim: int
    decomposed_layers: int

    def propagate(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        """Runs `message`, `aggregate` and `update`, and returns the result of `update`.

        Each step gets its arguments by name, and may name any keyword of this call. `x_j` and `x_i`
        are the rows of `x` at each edge's source and target. For a bipartite graph, `x` is a pair.
        A step may also name these:

        | Name | Value |
        |---|---|
        | `index`, `edge_index_i` | The target of each edge, or -1 for padding |
        | `edge_index_j` | The source of each edge |
        | `dim_size`, `size_i` | The number of targets |
        | `size_j` | The number of sources |
        | `size` | Both numbers |
        | `ptr` | The offset of each target's edges if the edges came sorted, or else None |
        | `edge_index` | The edges as integers, or None for a sparse matrix |
        | `adj_t` | The sparse matrix, or None |
        | `graph` | The `Graph`, for the functions of `xgnn.ops` |

        The values of a sparse matrix stand in for a missing `edge_weight`, `edge_attr` or
        `edge_type`.

        Args:
            edge_index: Integers `[2, edges]`, a `Graph`, or a sparse matrix `[targets, sources]`.
            size: The numbers of nodes in the two rows of `edge_index`, where no array gives them.
            **kwargs: The arrays and the options that the steps name.
        """
        return propagate(self, self, edge_index, size, kwargs)

    def edge_updater(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        """Runs `edge_update`, and returns its result. The arguments are as in `propagate`."""
        return edge_updater(self, self, edge_index, size, kwargs)

    @step
    def message(self, x_j: Any) -> Any:
        """Override it to compute a row for each edge. By default it returns `x_j`.

        In its arguments, the rows of a padded edge repeat the rows of a real edge.
        """
        return x_j

    @step
    def aggregate(
        self,
        inputs: Any,
        index: Array,
        ptr: Array | None = None,
        dim_size: Size | None = None,
    ) -> Any:
        """Reduces the messages `inputs` to a row for each target, by default as `aggr` says."""
        groups, rows = ops.group_rows(inputs, index, ptr, dim_size, self.node_dim)
        if (reduce := self._kernel()) is None:
            return aggregate_by(self._checked_aggregator(), groups, inputs, self.node_dim)
        return ops.moveaxis(ops.aggregate(groups, rows, reduce), 0, self.node_dim)

    @step
    def message_and_aggregate(self, adj_t: Any) -> Any:
        """Override it to do both steps at once when the edges are a sparse matrix.

        It is not used while `explain` is set.
        """
        raise NotImplementedError(f"{type(self).__name__} has no message_and_aggregate method")

    @step
    def update(self, inputs: Any) -> Any:
        """Override it to change the aggregate `inputs`. Its result is the result of `propagate`."""
        return inputs

    @step
    def edge_update(self) -> Any:
        """Override it to compute the row for each edge that `edge_updater` returns."""
        raise NotImplementedError(f"{type(self).__name__} has no edge_update method")

    def _aggregator(self) -> Any:
        """The live `aggr_module`, or None if a kernel has the name `aggr`."""
        return getattr(self, "aggr_module", None)

    def _checked_aggregator(self) -> Any:
        if (module := self._aggregator()) is None:
            raise ValueError(
                f"aggr is {self.aggr!r} and there is no aggr_module, so {type(self).__name__} "
                "needs an aggregate method of its own"
            )
        return module

    def _by_aggregator(self, route: Route, messages: Array) -> Any:
        aggr = self._checked_aggregator()
        if spec_of(aggr) is not None or route.is_padded():
            return aggregate_by(aggr, route.graph, messages, self.node_dim)
        # Another library's takes an index, for which a short route sorts nothing.
        index, count = route.argument("index"), route.argument("dim_size")
        return aggr(messages, index, dim_size=count, dim=self.node_dim)

    def _kernel(self) -> str | None:
        return kernel_of(self.aggr, self._aggregator())

    def _is_default(self, name: str) -> bool:
        return has_method_of(Passing, self, name)

    def _trips_on_padding(self, asked: Asked) -> bool:
        """Whether a step with these arguments should get the real edges alone, where it can."""
        return False

    def _on_edges(self, step: Callable[..., Any], route: Route) -> Callable[..., Any]:
        """A step that gets a row for each edge of this route, padded ones too."""
        return step

    def _edge_axis(self) -> int:
        return self.node_dim

    def _fuses(self) -> bool:
        """As in PyG, only for an aggregation that a sparse product has."""
        is_own = self.aggr is None and self._aggregator() is None
        can = is_own or kernel_named(self.aggr) in _FUSABLE
        return getattr(self, "fuse", can and not self._is_default("message_and_aggregate"))


class JaxPassing(Passing):
    """In JAX a mask is a part of the module, so that `jit` sees it. NumPy arrays are taken too."""

    edge_mask: Any

    @property
    def explain(self) -> bool:  # type: ignore[override]
        """Whether there is an `edge_mask`."""
        return self.edge_mask is not None

    def propagate(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        return propagate(self, self, edge_index, size, adopt(jax_namespace(), kwargs, None))

    def edge_updater(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        return edge_updater(self, self, edge_index, size, adopt(jax_namespace(), kwargs, None))

    def _on_edges(self, step: Callable[..., Any], route: Route) -> Callable[..., Any]:
        from xgnn.spec.jax_edge_norms import with_norms  # which imports JAX

        return with_norms(step, [self], route)


class FrozenPassing(JaxPassing):
    """For a library whose modules cannot be changed."""

    def _hooked(self, table: str, hook: Hook) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} cannot be changed, so it takes no hook; override the step in a "
            "subclass, and call super() there"
        )


def _route(
    steps: Passing, edges: Adj, size: Sides | None, kwargs: Mapping[str, Any], *asked: Asked
) -> Route:
    check_flow(steps.flow)
    is_reversed = steps.flow == "target_to_source"
    if is_reversed and is_matrix(edges):
        raise ValueError(
            "flow is 'target_to_source', but a sparse matrix always has a row for each node that "
            "receives; pass its transpose, with the default flow"
        )
    names = [name for of_step in asked for name in of_step]
    return route_for(edges, kwargs, names, size, steps.node_dim, is_reversed, steps._pairs_by_rows)


def _real_edges(steps: Passing, route: Route, asked: Asked) -> tuple[Route, Array] | None:
    is_padded = route.is_padded() and route.xp.can_read(ops.targets(route.graph))
    return route.without_padding(asked) if is_padded and steps._trips_on_padding(asked) else None


def _called(
    layer: object, name: str, method: Callable[..., object], given: dict[str, Any], *first: object
) -> Any:
    (given,) = before(layer, name, given)
    return after(layer, name, (given,), method(*first, **given))


def _aggregated(layer: Any, steps: Passing, route: Route, asked: Mapping[str, Asked]) -> Any:
    """`message` and `aggregate`. Where nobody sees the messages, `Route` may run both as one."""
    reduce = None if "aggregate" in asked else steps._kernel()
    is_hidden = not (is_hooked(layer, "message") or is_hooked(layer, "aggregate"))
    if not is_hidden or "explain_message" in asked:
        route.announce(layer, "stored", "every step, because a hook or an explainer reads them")
        return _in_steps(layer, steps, route, asked, reduce)
    if reduce is not None and steps._is_default("message"):
        route.announce(layer, "matched", f"to a built-in kernel: the {reduce} of x_j")
        return route.send_sources(reduce)
    return route.fused(lambda: _in_steps(layer, steps, route, asked, reduce), layer)


def _in_steps(
    layer: Any, steps: Passing, route: Route, asked: Mapping[str, Asked], reduce: str | None
) -> Any:
    message = steps._on_edges(steps.message, route)
    messages = route.messages(
        lambda **given: _called(layer, "message", message, given), asked["message"]
    )
    if "explain_message" in asked:
        given = route.arguments(asked["explain_message"], per_edge=False)
        messages = layer.explain_message(messages, **given)
    if "aggregate" in asked:
        given = route.arguments(asked["aggregate"])
        return _called(layer, "aggregate", steps.aggregate, given, route.zeroed(messages))
    if reduce is not None:
        return route.aggregate(messages, reduce)
    route.check_messages(messages)
    return steps._by_aggregator(route, messages)


def _slices(kwargs: Mapping[str, Any], names: Sequence[str], count: int) -> list[dict[str, Any]]:
    """The keywords for each of up to `count` equal slices of the features that are sent."""
    sent = {origin_of(name) for name in names if name.endswith("_j")} & set(kwargs)
    pairs = {n: kwargs[n] if isinstance(kwargs[n], (tuple, list)) else [kwargs[n]] for n in sent}
    widths = {ops.width(x) for pair in pairs.values() for x in pair if x is not None}
    if len(widths) != 1:
        raise ValueError(
            f"decomposed_layers is {count}, which needs one width of all that is sent, "
            f"but {', '.join(sorted(sent)) or 'nothing'} has {sorted(widths)}"
        )
    (width,) = widths
    step, found = max(-(-width // count), 1), []
    for start in range(0, max(width, 1), step):
        cut = {
            name: tuple([None if x is None else x[..., start : start + step] for x in pair])
            for name, pair in pairs.items()
        }
        found.append({**kwargs, **{n: x if len(x) == 2 else x[0] for n, x in cut.items()}})
    return found


def propagate(
    layer: Any, steps: Passing, edges: Adj, size: Sides | None, kwargs: dict[str, Any]
) -> Any:
    """`steps` has the methods and the options, and `layer` the hooks. Mostly they are one."""
    edges, size, kwargs = before(layer, "propagate", edges, size, kwargs)
    is_explained = bool(layer.explain)
    is_fused = not is_explained and is_matrix(edges) and steps._fuses()
    asked = {} if steps._is_default("update") else {"update": asked_by(steps.update, 1)}
    if is_fused:
        asked["message_and_aggregate"] = asked_by(steps.message_and_aggregate, 1)
    else:
        asked["message"] = asked_by(steps.message)
        if is_explained:
            asked["explain_message"] = asked_by(layer.explain_message, 1)
        if not steps._is_default("aggregate") or is_hooked(layer, "aggregate"):
            asked["aggregate"] = asked_by(steps.aggregate, 1)
    route = _route(steps, edges, size, kwargs, *asked.values())

    def updated(out: Any) -> Any:
        if "update" not in asked:
            return out
        return steps.update(out, **route.arguments(asked["update"], per_edge=False))

    if is_fused:
        name = "message_and_aggregate"
        inputs = before(layer, name, edges, route.arguments(asked[name], per_edge=False))
        out = updated(
            after(layer, name, inputs, steps.message_and_aggregate(inputs[0], **inputs[1]))
        )
    elif steps.decomposed_layers == 1 or is_explained:
        # An own `aggregate` may return rows of the edges too, and a mask has all of them.
        may_drop = "aggregate" not in asked and not is_explained
        real = _real_edges(steps, route, asked["message"]) if may_drop else None
        out = updated(_aggregated(layer, steps, real[0] if real else route, asked))
    else:
        pieces = []
        for arrays in _slices(kwargs, asked["message"], steps.decomposed_layers):
            route.arrays = arrays
            pieces.append(updated(_aggregated(layer, steps, route, asked)))
        out = ops.concat(pieces)
    return after(layer, "propagate", (edges, route.argument("size"), kwargs), out)


def _spread(out: Any, route: Route, places: Array, count: Size) -> Any:
    """The rows of the real edges back in their places, with zeros between."""
    if type(out) in (tuple, list):
        return type(out)([_spread(member, route, places, count) for member in out])
    axis = edge_axis(route.xp, route.graph, out, route.node_dim)
    return out if axis is None else ops.scatter(out, places, axis, count)


def edge_updater(
    layer: Any, steps: Passing, edges: Adj, size: Sides | None, kwargs: dict[str, Any]
) -> Any:
    edges, size, kwargs = before(layer, "edge_update", edges, size, kwargs)
    asked = asked_by(steps.edge_update)
    route = _route(steps, edges, size, kwargs, asked)
    if real := _real_edges(steps, route, asked):
        own, places = real
        out = own.fused(lambda: steps.edge_update(**own.arguments(asked)), layer)
        out = _spread(out, own, places, route.graph.num_edges)
    else:
        step = steps._on_edges(steps.edge_update, route)
        out = route.fused(lambda: step(**route.arguments(asked)), layer)
    return after(layer, "edge_update", (edges, size, kwargs), out)
