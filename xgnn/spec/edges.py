"""The edges of one call of a convolution, whatever form they came in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from xgnn import ops
from xgnn.core.arrays import Array, DType, Size
from xgnn.core.graph import Graph
from xgnn.ops.checks import as_index, check_rows
from xgnn.ops.frameworks import namespace
from xgnn.ops.gcn import Adjacency, Loops
from xgnn.ops.members import Batch
from xgnn.ops.route import SOURCE, TARGET, Route
from xgnn.ops.shards import Shard
from xgnn.spec.batches import per_row, with_batch
from xgnn.spec.edge_values import Fill, features_of, one_each, with_loop_rows, zero_padded
from xgnn.spec.modules import spec_of
from xgnn.spec.nodes import Pair
from xgnn.spec.sending import Sending

Form: TypeAlias = Literal["index", "matrix", "SparseTensor"]

# What becomes of stored self-loops depends on the form of the edges, as it does in PyG.
_LOOPS: dict[str, Loops] = {"index": "complete", "matrix": "add", "SparseTensor": "replace"}


@dataclass(eq=False)
class Edges(Sending):
    """The edges of one call of a convolution, with the methods that send messages along them.

    [`convolution`][xgnn.spec.convolution] passes one to `forward`, in place of `edge_index` and the
    arguments that go with it.

    Attributes:
        layer: The spec that was called.
        parts: The live parts of the layer, which `forward` gets as `m`.
        graph: The sorted edges, turned round if the layer's `flow` says so.
        x: The features of the sources and of the targets.
        weight: The call's `edge_weight`, or the values of its sparse matrix, `[edges]`; or None.
        attr: The call's `edge_attr`, or None. Inside `MessagePassing.message` it is `features()`.
        batch: The graph of each target, or None.
        batch_size: The number of graphs, or None.
        stored: The unchanged values of a sparse matrix, or None.
        form: `"index"` for an `edge_index` or a `Graph`, and otherwise `"matrix"` or
            `"SparseTensor"`.
        shard: The `Shard`, if the edges are one device's part of a graph.
        origin: The arrays of the call that determine the edges and their features.
        matrix: The call's sparse matrix, or None.
        node_dim: The axis of the nodes in `x`.
        is_reversed: Whether `graph` was turned round.
        is_watched: Whether something must see the messages one by one: a hook, an explainer's mask,
            or a step that a subclass overrides.
    """

    x: Pair
    weight: Array | None = None
    attr: Array | None = None
    batch: Batch = None
    batch_size: Size | None = None
    stored: Array | None = None
    form: Form = "index"
    origin: tuple[Array, ...] = ()

    def _gathered(self, side: int) -> Array:
        rows: Array = Route(self.graph, {"x": self.x}, ["x_j"]).gather("x", self.x[side], side)
        if rows is None:
            raise TypeError(f"x is None, so there is no {('x_j', 'x_i')[side]}")
        return rows

    @property
    def x_j(self) -> Array:
        """The features of each edge's source, `[edges, ...]`. Each read gathers them again.

        A padded edge repeats a real edge's row, so its message is finite if the real ones are.
        """
        return self._gathered(SOURCE)

    @property
    def x_i(self) -> Array:
        """The features of each edge's target, `[edges, ...]`. Each read gathers them again."""
        return self._gathered(TARGET)

    @property
    def matrix_weight(self) -> Array | None:
        """The values of a torch, JAX or SciPy matrix as `[edges]`, or None for other forms.

        PyG weights the messages by these values even in a layer that has no `edge_weight`.
        """
        return one_each(self.stored) if self.form == "matrix" else None

    @property
    def has_features(self) -> bool:
        """Whether the call has `edge_attr`, or a matrix that stores a row for each edge."""
        return self.attr is not None or (self.stored is not None and self.stored.ndim > 1)

    def as_sources(self, x: Array) -> Array:
        """Turns an array with a row for each node into one with a row for each source.

        With a `Shard`, it fetches the rows that other devices hold. Otherwise it returns `x`.
        """
        return x if self.shard is None else self.shard.exchange(x)

    def features(self, width: int = -1) -> Array:
        """Returns the edge features, `[edges, width]`, or raises if the call has none.

        They are `edge_attr`, or else the values of a sparse matrix. They have the dtype of the
        sources' features, and zeros for padded edges. A `width` of -1 accepts any width.
        """
        found = self.any_features(width)
        if found is None:
            name = type(self.layer).__name__
            raise ValueError(f"edge_attr is missing; this {name} needs edge features")
        return found

    def any_features(
        self, width: int | None = -1, dtype: DType = None, loops: Fill | None = None
    ) -> Array | None:
        """Returns the edge features as `features` does, or None if the call has none.

        Args:
            width: The width that the features must have, or -1 for any. With None, it is an error
                if the call has features.
            dtype: The dtype of the result. By default it is the dtype of the sources' features.
            loops: If given, a row for each target's self-loop is appended. It is a number, a tuple
                with a number for each feature, or a reduction such as `"mean"` over the node's
                other edges.
        """
        if width is None and self.has_features:
            reason = "has no edge_dim" if hasattr(self.layer, "edge_dim") else "takes none"
            raise ValueError(f"edge_attr was given, but this {type(self.layer).__name__} {reason}")
        attr = self.stored if self.attr is None else self.attr
        if width is None or attr is None:
            return None
        if dtype is None and self.x.source is not None:
            dtype = self.x.source.dtype
        graph = self.graph
        rows = features_of(graph, attr, width, dtype)
        found = zero_padded(graph, rows)  # padded rows reach the gradient of a linear map
        if loops is not None:
            return with_loop_rows(graph, found, loops)
        self._unfilled.append((found, rows))
        return found

    def features_if(self, width: int | None, dtype: DType = None) -> Array | None:
        """Returns the edge features for a layer with an option such as `edge_dim`.

        With a `width`, the call must have features of that width. With None, the call must have no
        features, and the result is None.
        """
        found = self.any_features(width, dtype)
        return self.features() if found is None and width is not None else found

    def adjacency(
        self, normalize: bool = True, add_self_loops: bool = True, improved: bool = False
    ) -> Adjacency:
        """Returns the matrix of `GCNConv` as an `Adjacency`, to call on node features.

        Args:
            normalize: Whether to normalise the matrix as $D^{-1/2} A D^{-1/2}$.
            add_self_loops: Whether the normalised matrix has a self-loop for each node.
            improved: Whether a new self-loop has the weight 2, as in `GCNConv`.
        """
        loops = _LOOPS[self.form]
        fill = 2 if improved and (self.weight is not None or loops == "replace") else 1
        edges = self._on(self.graph if self.shard is None else self.shard.graph)
        is_sum = self.reduction == "sum"
        cached = getattr(self.layer, "cached", False) and self.shard is None and is_sum
        options = normalize, loops if add_self_loops else "none", fill, cached, self.shard
        return Adjacency(edges.graph, self.weight, *options, edges.product, is_sum, self.node_dim)

    def entries(
        self, like: Array, normalize: bool = True, add_self_loops: bool = True
    ) -> tuple[Self, Array | None]:
        """Lists the matrix of `adjacency` edge by edge, for a message that is not just a product.

        Returns new `Edges` that include the self-loops, and their weights, which are None if they
        are all 1. `like` has the features to be weighted, and decides the dtype.
        """
        return self._listed(*self.adjacency(normalize, add_self_loops).entries(like))

    def shown(self, edge_index: Array, weights: Array) -> object:
        """Puts attention weights into the form in which PyG's layers return them.

        `edge_index` has edges in the direction of `graph`, and `weights` has a row for each. The
        result follows the form of the call's edges: `(edge_index, weights)`, `(matrix, weights)`,
        or a `SparseTensor`.
        """
        if self.form == "index":
            turned = ops.stack([edge_index[1], edge_index[0]]) if self.is_reversed else edge_index
            return turned, weights
        sizes = self.graph.num_sources, self.graph.num_targets
        graph = self.as_given(Graph.from_edge_index(edge_index, sizes))
        matrix, weights = ops.matrix_like(self.matrix, graph, weights)
        return matrix if self.form == "SparseTensor" else (matrix, weights)

    def per_target(self, part: Callable[..., Array], values: Array) -> Array:
        """Runs a user's network on a row for each target, as `per_row` does."""
        return per_row(part, values, self.batch, self.batch_size)

    def per_edge(self, part: Callable[..., Array], values: Array) -> Array:
        """Runs a user's network on a row for each edge, and returns `part(values)`.

        Each edge counts as a member of its target's graph, for the norms inside the network. The
        rows of padded edges must be finite.
        """
        given, index = self.batch, self.graph.by_target.index
        nodes = given.nodes if isinstance(given, Shard) else given
        nodes = nodes.index if isinstance(nodes, ops.GroupResults) else nodes
        xp, like = namespace(x=values, batch=nodes)
        if nodes is None:
            batch = xp.remembered([index], "one graph", lambda: -xp.cast(index < 0, "int32"))
            if not getattr(spec_of(part), "is_finite_on_padding", False):
                values = ops.with_stand_ins(values, self.graph)
            return with_batch(part, values, batch, 1)
        nodes = as_index(xp, "batch", nodes, like)
        check_rows(xp, "batch", nodes, self.graph, "targets")
        batch = ops.gather_dst(self.graph, nodes + 1) - 1  # a padded node may have a self-loop
        rows = Shard(given.graph, given.sent, batch) if isinstance(given, Shard) else batch
        return per_row(part, values, rows, self.batch_size)

    def apply(self, part: Callable[..., Array], values: Array) -> Array:
        """Runs a user's network on a row for each edge, whatever the padded rows hold.

        Padded edges reach neither the network's gradients nor its norms.
        """
        values = ops.with_stand_ins(values, self.graph)
        takes_batch = getattr(spec_of(part), "takes_batch", False)
        return self.per_edge(part, values) if takes_batch else part(values)
