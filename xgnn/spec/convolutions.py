"""Resolves a convolution's inputs before its `forward`: sparse forms, pairs, caches and shards."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from xgnn import ops
from xgnn.core.arrays import Array, Features, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.options import check_choice
from xgnn.ops.build import is_index
from xgnn.ops.checks import graph_in, node_axis
from xgnn.ops.frameworks import namespace
from xgnn.ops.members import Batch
from xgnn.ops.relational import are_ids
from xgnn.ops.shards import Shard, into_own
from xgnn.ops.sparse import is_sparse_tensor
from xgnn.spec.batches import batch_for
from xgnn.spec.edge_values import one_each
from xgnn.spec.edges import Edges, Form
from xgnn.spec.layer import Layer, Parts
from xgnn.spec.nodes import Pair, check_matrix, check_single
from xgnn.spec.options import channel_pair
from xgnn.spec.oriented import Oriented
from xgnn.spec.signatures import written_out

R = TypeVar("R")
_Sizes = tuple[Size | None, Size | None]

_ARGUMENTS = {
    "edge_weight": Array | None,
    "edge_attr": Array | None,
    "size": _Sizes | None,
    "batch": Batch,
    "batch_size": Size | None,
}


@dataclass(frozen=True)
class _Reader:
    takes_weight: bool
    takes_batch: bool
    features: str
    pairs: bool
    needs_target: bool
    width: str | None
    batched: bool

    def _nodes(self, x: Features, widths: tuple[int, int]) -> Pair:
        pair = Pair.of(x)
        if self.features == "any":
            return pair.dense()
        if self.features == "ids":
            for side in pair:
                if not are_ids(side):
                    check_matrix(side)
            return pair
        pair = pair.checked(self.needs_target, self.batched)
        return pair.dense(widths) if self.features == "dense" else pair

    def _node_dim(self, layer: Layer, x: Pair) -> int:
        if not isinstance(layer, Oriented):
            return 0
        if not self.batched and layer.node_dim not in (0, type(layer).node_dim):
            name = type(layer).__name__
            raise ValueError(f"node_dim is {layer.node_dim}, but {name} takes [nodes, features]")
        if not self.batched:
            return 0
        if node_axis("x", x.source, layer.node_dim) == x.source.ndim - 1:
            raise ValueError(f"node_dim is {layer.node_dim}, which is the axis of the features")
        return layer.node_dim

    def __call__(
        self,
        layer: Layer,
        m: Parts,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        size: _Sizes | None = None,
        batch: Batch = None,
        batch_size: Size | None = None,
    ) -> Edges:
        if not self.pairs or isinstance(edge_index, Shard):
            check_single(layer, x)
        widths = (-1, -1) if self.width is None else channel_pair(getattr(layer, self.width))
        pair, shard = self._nodes(x, widths), None
        node_dim = self._node_dim(layer, pair)
        is_reversed = isinstance(layer, Oriented) and layer.flow == "target_to_source"
        if isinstance(edge_index, Shard):
            if is_reversed or (node_dim and node_dim % pair.source.ndim):
                raise ValueError("a Shard needs the default flow, and the nodes on the first axis")
            shard, pair = _on_shard(edge_index, pair, self.pairs, self.features == "ids")
            edge_index = into_own(shard)
        elif self.features == "ids" and pair.source is None:
            size = widths[0], widths[1] if pair.target is None else None
            size = (size[1], size[0]) if is_reversed else size
        given = edge_index
        if getattr(layer, "cached", False) and is_index(edge_index):
            edge_index = _kept_graph(edge_index, pair, node_dim)
        counted: tuple[Array | None, Array | None]
        counted = (None, pair.target) if shard is not None and not self.pairs else pair
        counted = (counted[1], counted[0]) if is_reversed else counted
        graph, values = ops.as_graph(edge_index, counted, edge_weight, size, node_dim=node_dim)
        graph = ops.reverse(graph) if is_reversed else graph

        stored = None if edge_weight is not None else values
        edges = Edges(layer, m, graph, pair, None, edge_attr, batch, batch_size, stored)
        edges.node_dim, edges.is_reversed = node_dim, is_reversed
        edges.weight = one_each(values) if self.takes_weight else None
        edges.batch = batch_for(shard, batch) if self.takes_batch else None
        edges.form, edges.shard = _form(given, values), shard
        edges.matrix = None if edges.form == "index" else given
        attr, ends = stored if edge_attr is None else edge_attr, graph.by_target.index
        edges.origin = () if attr is None else (attr, given if is_index(given) else ends)
        return edges


def _form(edge_index: Adj, values: Array | None) -> Form:
    if is_sparse_tensor(edge_index):
        return "SparseTensor"
    is_matrix = values is not None and namespace(values=values)[0].is_sparse(edge_index)
    return "matrix" if is_matrix else "index"


def _kept_graph(edge_index: Array, x: Pair, node_dim: int) -> Graph:
    """The `Graph` of an earlier call with this very `edge_index`, where one may be kept."""
    xp, _ = namespace(edge_index=edge_index, x=x.source)
    label = "graph", *[None if side is None else xp.shape(side)[node_dim] for side in x]
    return xp.remembered(
        [edge_index], label, lambda: ops.as_graph(edge_index, x, node_dim=node_dim)[0]
    )


def _on_shard(shard: Shard, x: Pair, exchange: bool, ids: bool) -> tuple[Shard, Pair]:
    """A device's part is a bipartite graph: its own nodes receive, from those and the boundary."""
    own = shard.nodes if x.source is None and ids else x.source
    xp, like = namespace(x=own, nodes=shard.nodes)
    shard = Shard(graph_in(xp, shard.graph, like), shard.sent, shard.nodes)
    shard.check_rows(own)
    if not exchange or own is None:
        return shard, x
    own = ops.dense_features(own) if xp.is_sparse(own) else own
    return shard, Pair(shard.exchange(own), own)


def _signature(
    formula: Callable[..., object], listed: list[str], nodes: str, pairs: bool
) -> inspect.Signature:
    """That of `formula`, with PyG's arguments in place of `edges`."""
    signature, make = inspect.signature(formula), inspect.Parameter
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.name == "edges":
            parameters.append(
                make("edge_index", make.POSITIONAL_OR_KEYWORD, annotation=Adj | Shard)
            )
            for name in listed:
                if name not in _ARGUMENTS:
                    parameters.append(signature.parameters[name])
                    continue
                kind = make.KEYWORD_ONLY if name.startswith("batch") else make.POSITIONAL_OR_KEYWORD
                parameters.append(make(name, kind, default=None, annotation=_ARGUMENTS[name]))
        elif parameter.name == nodes and pairs:
            parameters.append(parameter.replace(annotation=Features))
        elif parameter.name not in listed:
            parameters.append(parameter)
    return signature.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))


def convolution(
    *arguments: str,
    features: Literal["dense", "sparse", "ids", "any"] = "dense",
    pairs: bool = True,
    needs_target: bool = True,
    width: str | None = None,
    nodes: str = "x",
    batched: bool = False,
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Decorates `forward(self, m, x, edges)`, so that the layer is called as PyG's layers are.

    ```python
    @convolution("edge_weight")
    def forward(self, m, x, edges):
        return m.lin(edges.product(x, edges.weight))
    ```

    This layer is called as `layer(x, edge_index, edge_weight)`, with the edges in any form, a
    `Shard` included. `forward` gets the checked `x`, and one [`Edges`][xgnn.spec.Edges] that holds
    the edges and the arguments listed here. Any other arguments of `forward` pass through.

    If the layer has an option `cached`, eager torch keeps the sorted edges from call to call.

    Args:
        *arguments: The arguments that follow `edge_index`, in their order: `"edge_weight"`,
            `"edge_attr"`, `"size"` or `"batch"`. `"batch"` adds the keywords `batch` and
            `batch_size`, and needs `takes_batch = True` on the class. List one of `forward`'s own
            arguments, such as `"edge_type"`, to give it a position among them.
        features: What `forward` gets as `x`. `"dense"` gives floats `[nodes, features]`. `"sparse"`
            also lets a sparse matrix through. `"ids"` also lets through integer ids `[nodes]` of
            one-hot rows, and None for all ids up to `width`. `"any"` gives dense floats of any
            shape, or None.
        pairs: Whether `x` may be a pair for a bipartite graph. `forward` then always gets a
            [`Pair`][xgnn.spec.Pair]. Otherwise it gets one array, and reaches the sources through
            `edges.adjacency` or `edges.as_sources`.
        needs_target: Whether `(x_source, None)` is an error, for `"dense"` and `"sparse"` features.
        width: The name of the option that holds the width of dense features, or a pair of widths.
            `x` is checked against it.
        nodes: The name of the node features in `forward`, if it is not `x`.
        batched: Whether `x` may have more axes, as in `[batch, nodes, features]`. The layer must
            then be [`Oriented`][xgnn.spec.Oriented], and send only through `edges.propagate`,
            `edges.product` or `edges.adjacency`.
    """
    check_choice("features", features, ("dense", "sparse", "ids", "any"))
    listed = [*arguments, *["batch_size"] * ("batch" in arguments)]
    takes = [name for name in listed if name in _ARGUMENTS]
    options = features, pairs, needs_target, width, batched
    read = _Reader("edge_weight" in takes, "batch" in takes, *options)

    def decorate(formula: Callable[..., R]) -> Callable[..., R]:
        own, live, *names = inspect.signature(formula).parameters
        if nodes not in names or "edges" not in names:
            raise TypeError(f"{formula.__qualname__} needs the arguments {nodes} and edges")
        others = [name for name in names if name not in (nodes, "edges", *_ARGUMENTS)]
        for name in arguments:
            check_choice(
                "an argument", name, ("edge_weight", "edge_attr", "size", "batch", *others)
            )
        taken = "".join(f", {name}={name}" for name in takes)
        given = {name: name for name in names} | {nodes: "edges.x" if pairs else "edges.x.target"}
        passed = ", ".join(f"{name}={value}" for name, value in given.items())
        body = f"edges = _read({own}, {live}, {nodes}, edge_index{taken}); "
        body += f"return edges.checked(_formula({own}, {live}, {passed}))"
        signature = _signature(formula, listed, nodes, pairs)
        forward = written_out(formula, signature, body, _read=read, _formula=formula)
        vars(forward)["is_convolution"] = True
        return forward

    return decorate
