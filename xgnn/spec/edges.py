"""The edges of one call of a convolution, whatever form they came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

from xgnn import ops
from xgnn.core.arrays import Array, DType, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift
from xgnn.ops.build import from_ends
from xgnn.ops.checks import as_index, check_rows
from xgnn.ops.frameworks import namespace
from xgnn.ops.gcn import Adjacency, Loops
from xgnn.ops.members import Batch
from xgnn.ops.route import SOURCE, TARGET, Route, asked_by
from xgnn.ops.shards import Shard
from xgnn.spec.aggregators import aggregate_by, has_batch_norm, kernel_of
from xgnn.spec.batches import per_row
from xgnn.spec.edge_values import Fill, features_of, one_each
from xgnn.spec.layer import Layer, Parts
from xgnn.spec.modules import spec_of
from xgnn.spec.nodes import Pair
from xgnn.spec.passing import Passing
from xgnn.spec.steps import SpecSteps, check_unwatched, is_watched
from xgnn.spec.watching import mask_of

Form: TypeAlias = Literal["index", "matrix", "SparseTensor"]

# What becomes of stored self-loops depends on the form of the edges, as it does in PyG.
_LOOPS: dict[str, Loops] = {"index": "complete", "matrix": "add", "SparseTensor": "replace"}


@dataclass(eq=False)
class Edges:
    """What a `convolution` gets in place of `edge_index` and the arguments that go with it.

    Attributes:
        layer: the layer that was called.
        parts: its `m`.
        graph: the edges, sorted, and turned round if the layer's `flow` says so.
        x: the features of the sources and of the targets.
        weight: [edges], the call's `edge_weight` or the values of its sparse matrix; or None.
        attr: the call's `edge_attr`, or None. In `MessagePassing.message`, `features()`.
        batch, batch_size: those of the targets.
        stored: the values of a sparse matrix as they are, or None.
        form: "index" for an `edge_index` or a `Graph`, "matrix" or "SparseTensor".
        shard: the `Shard`, if the edges are one device's part of a graph.
        origin: the call's own arrays, which fix the edges and their features.
        matrix: the call's sparse matrix, or None.
        node_dim: the axis of the nodes in `x`.
        is_reversed: whether `graph` was turned round.
    """

    layer: Layer
    parts: Parts
    graph: Graph
    x: Pair
    weight: Array | None = None
    attr: Array | None = None
    batch: Batch = None
    batch_size: Size | None = None
    stored: Array | None = None
    form: Form = "index"
    shard: Shard | None = None
    origin: tuple[Array, ...] = ()
    matrix: object = None
    node_dim: int = 0
    is_reversed: bool = False
    # Where each edge is in the list of the call's edges and then the loops, if some were dropped.
    _places: Array | None = field(default=None, init=False)
    _is_heeded: bool = field(default=False, init=False)  # see `checked`

    def _gathered(self, side: int) -> Array:
        rows: Array = Route(self.graph, {"x": self.x}, ["x_j"]).gather("x", self.x[side], side)
        if rows is None:
            raise TypeError(f"x is None, so there is no {('x_j', 'x_i')[side]}")
        return rows

    @property
    def x_j(self) -> Array:
        """The sources' features, gathered each time that they are read.

        A padded edge's row repeats a real edge's, so its message is finite if the real ones are.
        """
        return self._gathered(SOURCE)

    @property
    def x_i(self) -> Array:
        """The same for the targets."""
        return self._gathered(TARGET)

    @property
    def matrix_weight(self) -> Array | None:
        """For a layer with no `edge_weight`, the values that weigh an SpMM in PyG, or None."""
        return one_each(self.stored) if self.form == "matrix" else None

    @property
    def is_watched(self) -> bool:
        """Whether the module has a hook on its steps, an explainer's mask or a subclass's step."""
        return is_watched(self.parts)

    @property
    def reduction(self) -> str | None:
        """The `reduce` of a kernel that may stand for the layer's own message and its aggregation.

        None if no kernel is that aggregation, or if a user's step, hook or mask needs `propagate`.
        """
        if getattr(self.layer, "has_own_steps", False) or self.is_watched:
            return None
        return self._kernel()

    @property
    def is_linear(self) -> bool:
        """Whether `product` is linear, so that a linear map may run before or after it."""
        return self.reduction in ("sum", "mean")

    def _kernel(self) -> str | None:
        module = getattr(self.parts, "aggr_module", None)
        return kernel_of(getattr(self.layer, "aggr", "sum"), module)

    def _on(self, graph: Graph) -> "Edges":
        self._is_heeded = True
        edges = Edges(self.layer, self.parts, graph, self.x, self.weight, self.attr, self.batch)
        edges.batch_size, edges.form, edges.shard = self.batch_size, self.form, self.shard
        edges.matrix, edges.node_dim, edges.is_reversed = (
            self.matrix,
            self.node_dim,
            self.is_reversed,
        )
        return edges

    def as_given(self, graph: Graph) -> Graph:
        """A graph like `graph` in the direction of the call's `edge_index`."""
        return ops.reverse(graph) if self.is_reversed else graph

    def with_self_loops(self, *values: Array | None) -> tuple["Edges", *tuple[Any, ...]]:
        """The edges with a loop for each target in place of any stored ones, and their values.

        Each of `values` has a row for each edge and then for each loop. A replaced loop stays as
        padding, but not where a user's step or hook would see it.
        """
        xp, index = namespace(graph=self.graph)[0], ops.targets(self.graph)
        label = "with loops", xp.shape(self.graph.by_target.rowptr)[0]
        graph = xp.remembered([index], label, lambda: ops.with_self_loops(self.graph))
        if not self.is_watched or (real := ops.real_rows(graph)) is None:
            return self._on(graph), *values
        ends, sizes = [side.index[real] for side in graph], (graph.num_sources, graph.num_targets)
        edges = self._on(from_ends(xp, ends[0], ends[1], *sizes, derived=True))
        edges._places = real
        return edges, *[None if x is None else x[real] for x in values]

    def aggregate(self, messages: Array) -> Array:
        """A row for each target, from a row for each edge, by the layer's `aggr`."""
        if reduce := self._kernel():
            rows = ops.aggregate(self.graph, self._rows(messages), reduce)
            return self._rows(rows, back=True)
        aggr = self.parts.aggr_module
        if self.shard is not None and self.parts.training and has_batch_norm(aggr):
            raise ValueError(
                "the batch norm inside aggr would see only one device's edges; with a Shard, give "
                "its network another norm"
            )
        return aggregate_by(aggr, self.graph, messages, self.node_dim)

    def _rows(self, x: Array, back: bool = False) -> Array:
        """`x` with the axis of its nodes first, or back in its place."""
        if not self.node_dim or not (axis := self.node_dim % x.ndim):
            return x
        return ops.moveaxis(x, 0, axis) if back else ops.moveaxis(x, axis, 0)

    def _step(
        self, name: str, function: Callable[..., Array] | None, arrays: dict[str, Any]
    ) -> Any:
        """`propagate` or `edge_updater` of a module that is watched."""
        module, graph = self.parts, self.graph
        arrays |= {"edge_places": self._places}
        if function is not None or not isinstance(module, Passing):
            own = getattr(self.layer, "message" if name == "propagate" else "edge_update", None)
            step = partial(own, module) if function is None and own is not None else function
            steps = SpecSteps(module, step, self._aggregated, self.node_dim)
            return getattr(steps, name)(graph, **arrays)
        edges: Any = ops.edge_index_of(self.as_given(graph))
        if name == "propagate" and self.matrix is not None and not self.is_reversed:
            if module._fuses() and not module.explain:
                weight = arrays.get("edge_weight")
                edges = self.matrix if weight is None else self.like_matrix(weight)[0]
        return getattr(module, name)(edges, size=(graph.num_sources, graph.num_targets), **arrays)

    def _aggregated(self, messages: Array) -> Array:
        own = getattr(self.layer, "aggregate", None)
        return self.aggregate(messages) if own is None else own(self.parts, self, messages)  # type: ignore[no-any-return]

    def propagate(self, message: Callable[..., Array] | None = None, /, **arrays: object) -> Any:
        """For each target, the aggregate of a function's messages; by default of `layer.message`.

        That gets `m`, and then its arguments by name, as in `ops.propagate`; `edges` is one of
        them. In torch, the module's hooks, an explainer's mask and a subclass's steps take part.
        """
        self._is_heeded, arrays["edges"] = True, self
        if self.is_watched:
            return self._step("propagate", message, arrays)
        first = () if message is not None else (self.parts,)
        message = self.layer.message if message is None else message  # type: ignore[attr-defined]
        route = Route(
            self.graph, arrays, asked := asked_by(message, len(first)), None, self.node_dim
        )
        if reduce := self.reduction:
            return route.send(message, asked, reduce, *first)
        route.check_messages(messages := message(*first, **route.arguments("message", asked)))
        return self._aggregated(messages)

    def edge_updater(self, **arrays: object) -> Any:
        """The same for `layer.edge_update`, whose rows are not aggregated."""
        self._is_heeded, arrays["edges"] = True, self
        if self.is_watched:
            return self._step("edge_updater", None, arrays)
        step = self.layer.edge_update  # type: ignore[attr-defined]
        route = Route(self.graph, arrays, asked := asked_by(step, 1), None, self.node_dim)
        return step(self.parts, **route.arguments("edge_update", asked))

    def product(
        self, x: Array | Pair, weight: Array | None = None, diagonal: Array | None = None
    ) -> Array:
        """`propagate` of the message `edge_weight * x_j`, which a kernel never stores.

        With a `diagonal`, each node also sends itself that multiple of its features.
        """
        reduce, source = self.reduction, x.source if isinstance(x, Pair) else x
        if reduce is not None and (diagonal is None or reduce == "sum"):
            out = ops.spmm(self.graph, rows := self._rows(source), weight, reduce)
            out = out if diagonal is None else out + lift(diagonal, rows.ndim) * rows
            return self._rows(ops.astype(out, source.dtype), back=True)
        edges = self
        if diagonal is not None and weight is not None:
            is_loop = ops.sources(self.graph) == ops.targets(self.graph)
            diagonal = diagonal + ops.aggregate(self.graph, ops.where(is_loop, weight, 0))
            edges, weight = self.with_self_loops(ops.concat([weight, diagonal], 0))
        out = edges.propagate(x=x, edge_weight=weight, norm=weight)
        return out

    def mask(self) -> Array | None:
        """An explainer's factor for each edge's message, for a formula that does not `propagate`."""
        if not getattr(self.parts, "explain", False) or not self.is_watched:
            return None
        check_unwatched(self.layer, self.parts, takes_mask=True)
        self._is_heeded = True
        check_rows(
            namespace(graph=self.graph)[0],
            "edge_mask",
            mask := mask_of(self.parts),
            self.graph,
            "edges",
        )
        return mask

    def checked(self, out: Any) -> Any:
        """The output of the formula, unless that passed by a hook, a mask or a subclass's step."""
        if not self._is_heeded:
            check_unwatched(self.layer, self.parts)
        return out

    def like_matrix(self, values: Array, graph: Graph | None = None) -> tuple[Any, Array]:
        """`ops.matrix_like` the call's matrix, of these edges or others in their direction."""
        return ops.matrix_like(
            self.matrix, self.as_given(self.graph if graph is None else graph), values
        )

    def as_sources(self, x: Array) -> Array:
        """A row for each source, from other values of the nodes. A `Shard` fetches its boundary."""
        return x if self.shard is None else self.shard.exchange(x)

    def features(self, width: int = -1) -> Array:
        """`edge_attr` or else a sparse matrix's values, [edges, width], with zeros for padding.

        They come in the dtype of the sources' features. A width of -1 takes any.
        """
        found = self.any_features(width)
        if found is None:
            name = type(self.layer).__name__
            raise ValueError(f"edge_attr is missing; this {name} needs edge features")
        return found

    def any_features(
        self, width: int | None = -1, dtype: DType = None, loops: Fill | None = None
    ) -> Array | None:
        """`features`, or None if the call has none. With a width of None, it must have none.

        With `loops`, a row for each target's self-loop follows: that number, those numbers, or that
        reduction of the node's other edges.
        """
        if width is None and self.attr is not None:
            reason = "has no edge_dim" if hasattr(self.layer, "edge_dim") else "takes none"
            raise ValueError(f"edge_attr was given, but this {type(self.layer).__name__} {reason}")
        attr = self.stored if self.attr is None else self.attr
        if width is None or attr is None:
            return None
        if dtype is None and self.x.source is not None:
            dtype = self.x.source.dtype
        # As in PyG, a loop's features come from the edges that end at its node in row 1.
        graph = self.as_given(self.graph) if self.x.source is self.x.target else self.graph
        return features_of(graph, attr, width, dtype, loops)

    def features_if(self, width: int | None, dtype: DType = None) -> Array | None:
        """For an option like `edge_dim`: a width needs such features, and None refuses any."""
        found = self.any_features(width, dtype)
        return self.features() if found is None and width is not None else found

    def adjacency(
        self, normalize: bool = True, add_self_loops: bool = True, improved: bool = False
    ) -> Adjacency:
        """The matrix of `GCNConv` with these options, as a function of the nodes' features."""
        loops = _LOOPS[self.form]
        fill = 2 if improved and (self.weight is not None or loops == "replace") else 1
        edges = self._on(self.graph if self.shard is None else self.shard.graph)
        is_sum = self.reduction == "sum"
        cached = getattr(self.layer, "cached", False) and self.shard is None and is_sum
        options = normalize, loops if add_self_loops else "none", fill, cached, self.shard
        return Adjacency(edges.graph, self.weight, *options, edges.product, is_sum, self.node_dim)

    def per_target(self, part: Callable[..., Array], values: Array) -> Array:
        """`part(values)` for a row for each target. See `per_row`."""
        return per_row(part, values, self.batch, self.batch_size)

    def per_edge(self, part: Callable[..., Array], values: Array) -> Array:
        """The same for a row for each edge, where those of padded edges are finite."""
        given, index = self.batch, self.graph.by_target.index
        nodes = given.nodes if isinstance(given, Shard) else given
        xp, like = namespace(x=values, batch=nodes)
        if nodes is None:
            batch = xp.remembered([index], "one graph", lambda: -xp.cast(index < 0, "int32"))
            return per_row(part, values, batch, 1)
        nodes = as_index(xp, "batch", nodes, like)
        check_rows(xp, "batch", nodes, self.graph, "targets")
        batch = ops.gather_dst(self.graph, nodes + 1) - 1  # a padded node may have a self-loop
        rows = Shard(given.graph, given.sent, batch) if isinstance(given, Shard) else batch
        return per_row(part, values, rows, self.batch_size)

    def apply(self, part: Callable[..., Array], values: Array) -> Array:
        """`part(values)`, with padded edges left out of its gradients and its norms."""
        values = ops.with_stand_ins(values, self.graph)
        takes_batch = getattr(spec_of(part), "takes_batch", False)
        return self.per_edge(part, values) if takes_batch else part(values)
