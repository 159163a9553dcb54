"""The relational convolution, with no loop over relations and no weight matrix for an edge."""

from typing import Any, NamedTuple

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.options import Channels, channel_pair, check_choice, check_counts
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.layers.conv.projection import bias_part, plus
from xgnn.layers.inputs import dense, feature_pair
from xgnn.ops.build import as_pair, derived_index, from_ends, from_offsets, named_index
from xgnn.ops.checks import as_index, check_rows, prepared
from xgnn.ops.dense import lookup
from xgnn.ops.pairs import distinct_pairs, shared_index
from xgnn.ops.reductions import as_norm, in_degree
from xgnn.spec import Layer, Parameter, glorot

_NO_TYPE = -(2**31)


class _Typed(NamedTuple):
    graph: Graph
    relations: Graph  # the edges by relation

    def pairs(self, xp: Namespace) -> Graph:
        """The edges by (relation, target), which is what is aggregated."""
        relation = self.relations.by_target.index
        target = xp.where(relation < 0, -1, self.graph.by_target.index)
        count = self.relations.num_targets
        return distinct_pairs(xp, relation, count, target, self.graph.num_targets)

    def to_targets(self, xp: Namespace, groups: Graph, values: Array) -> Array:
        """Sums values that belong to groups of edges with one target each."""
        target = shared_index(groups, self.graph.by_target.index)
        return ops.aggregate(derived_index(xp, target, self.graph.num_targets), values)


def _stored_relations(xp: Namespace, graph: Graph, stored: Array, count: int) -> Graph:
    """The edges by relation, from a matrix's values of any dtype.

    A trace cannot branch on them, so a value that int32 would change becomes an index that the
    sort refuses.
    """
    if stored.ndim != 1:
        raise ValueError(
            f"the adjacency matrix stores values of shape {list(xp.shape(stored))}; "
            "expected one relation type for each edge"
        )
    types, live = xp.cast(stored, "int32"), graph.by_target.index != -1
    changed = xp.cast(types, stored.dtype) != stored
    if xp.dtype_name(stored).startswith("uint"):
        changed = changed | (types < 0)
    types = xp.where(live, xp.where(changed, _NO_TYPE, types), -1)
    try:
        return named_index(xp, "edge_type", types, count)
    except IndexError:
        if not (types == _NO_TYPE).any():
            raise
    at = int(xp.cast(types == _NO_TYPE, "int32").argmax())
    raise ValueError(
        f"the adjacency matrix stores {xp.stop_gradient(stored)[at].item()} at position {at}; "
        f"a relation type must be a whole number in [0, {count})"
    )


def _is_ids(x: Array) -> bool:
    return x is None or (getattr(x, "ndim", 0) == 1 and "int" in str(x.dtype))


def _product(x: Array, weight: Array) -> Array:
    """x @ weight [in, out], where x may be ids of one-hot rows, or None for the identity."""
    if _is_ids(x):
        return weight if x is None else lookup(weight, x, "x")
    return ops.linear(x, weight.T)


def _by_bases(
    xp: Namespace, edges: _Typed, x: Array, bases: Array, comp: Array, aggr: str
) -> Array:
    """One SpMM with a head for each basis, weighted by the coefficients of the edge's relation."""
    count, width, out = bases.shape
    mapped = _product(x, xp.moveaxis(bases, 0, 1).reshape(width, count * out))
    weight = ops.gather_dst(edges.relations, comp)
    if aggr == "mean":
        pairs = edges.pairs(xp)
        sizes = ops.gather_dst(pairs, in_degree(pairs))
        weight = weight / as_norm(xp, sizes + (sizes == 0), weight)[:, None]
    mapped = mapped.reshape(mapped.shape[0], count, out)
    return ops.spmm(edges.graph, mapped, xp.cast(weight, mapped.dtype)).sum(1)


def _by_rows(xp: Namespace, edges: _Typed, ids: Array, weight: Array, aggr: str) -> Array:
    """For one-hot sources, an edge's message is a row of its relation's matrix."""
    (count, width, out), graph, pairs = weight.shape, edges.graph, edges.pairs(xp)
    source = graph.by_source.index
    if ids is not None:
        source = rows_at(xp, named_index(xp, "x", ids, width).by_target.index, source, -1)
    relation = edges.relations.by_target.index
    row = xp.where(relation < 0, relation, xp.where(source < 0, source, relation * width + source))
    sizes = count * width, graph.num_edges
    rows = from_ends(xp, row, pairs.by_target.index, *sizes, graph, derived=True)
    return edges.to_targets(xp, pairs, ops.spmm(rows, weight.reshape(-1, out), reduce=aggr))


def _by_tiles(xp: Namespace, edges: _Typed, x: Array, weight: Array, aggr: str) -> Array:
    """For `weight` [relations, blocks, in, out].

    The aggregates are laid out by relation, in tiles that each belong to one, so that a single
    batched product maps them all. A tile is long enough that its copy of a matrix takes no more
    memory than its rows do.
    """
    graph, pairs, (count, blocks, width, out) = edges.graph, edges.pairs(xp), xp.shape(weight)
    length = max(min(width, out), 16)
    num_tiles = graph.num_edges // length + count
    by_relation = derived_index(xp, shared_index(pairs, edges.relations.by_target.index), count)
    starts = offsets_of(xp, (in_degree(by_relation) + (length - 1)) // length)
    shift = xp.cast(starts * length - by_relation.by_target.rowptr, "int32")[:-1]
    slot = pairs.by_target.index + ops.gather_dst(edges.relations, shift)
    sizes = graph.num_sources, num_tiles * length
    slots = from_ends(xp, graph.by_source.index, slot, *sizes, graph, derived=True)

    tiles = ops.spmm(slots, x, reduce=aggr).reshape(num_tiles, length, blocks, width)
    matrices = ops.gather_dst(from_offsets(xp, starts, num_tiles, derived=True), weight)
    mapped = xp.einsum("tlbi,tbio->tlbo", tiles, matrices)
    return edges.to_targets(xp, slots, mapped.reshape(num_tiles * length, blocks * out))


class RGCNConv(Layer):
    """x'_i = x_i W_root + sum_r (aggr_j x_j) W_r + b, over the sources j of i in each relation r.

    Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks".

    Called with x, the edges, and edge_type [edges], in which -1 marks padding too. x is [nodes,
    in_channels]; or ids [nodes] below in_channels, which stand for one-hot rows; or None, for the
    ids 0, 1, 2...; or a pair of those for sources and targets. Returns [targets, out_channels].

    Without edge_type, the types are the values of a sparse matrix, such as `ops.to_adj_t` makes.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        num_relations: the number of edge types.
        num_bases: if given, each W_r combines this many shared matrices.
        num_blocks: if given, each W_r is block-diagonal with this many blocks.
        aggr: "mean", "sum", "max" or "min".
        root_weight: whether to add x_i W_root.
        is_sorted: a hint that is not needed, and cannot make the result wrong.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    num_relations: int
    num_bases: int | None = None
    num_blocks: int | None = None
    aggr: str = "mean"
    root_weight: bool = True
    is_sorted: bool = False
    bias: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "out_channels", "num_relations", "num_bases", "num_blocks")
        check_choice("aggr", self.aggr, ("mean", "sum", "add", "max", "min"))
        source, blocks = channel_pair(self.in_channels, 1)[0], self.num_blocks
        if blocks and self.num_bases:
            raise ValueError("num_bases and num_blocks cannot both be given")
        if blocks and (source % blocks or self.out_channels % blocks):
            raise ValueError(f"num_blocks is {blocks}; it must divide in_channels and out_channels")

    def parts(self) -> dict[str, Any]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        shape: tuple[int, ...] = self.num_bases or self.num_relations, source, out
        if blocks := self.num_blocks:
            shape = self.num_relations, blocks, source // blocks, out // blocks
        comp = self.num_relations, self.num_bases or 0
        return {
            "weight": Parameter(shape, glorot(*shape[-2:])),
            "comp": Parameter(comp, glorot(*comp)) if self.num_bases else None,
            "root": Parameter((target, out), glorot(target, out)) if self.root_weight else None,
            "bias": bias_part(out, self.bias),
        }

    def _edges(self, x: Any, edge_index: Any, edge_type: Array, like: Array) -> _Typed:
        widths = as_pair(self.in_channels)
        size = [width if side is None else None for side, width in zip(x, widths, strict=True)]
        if x[1] is None and x[0] is not None:
            size[1] = None  # as in the other layers, these are targets without features
        graph, stored = ops.as_graph(edge_index, x, size=size)
        xp, graph, _ = prepared(graph, like=like)
        if edge_type is None and stored is None:
            raise ValueError("edge_type is missing; pass it, or a sparse matrix that stores it")
        if edge_type is None:
            return _Typed(graph, _stored_relations(xp, graph, stored, self.num_relations))
        edge_type = as_index(xp, "edge_type", edge_type, like)
        check_rows(xp, "edge_type", edge_type, graph, "edges")
        edge_type = xp.where(graph.by_target.index == -1, -1, edge_type)
        return _Typed(graph, named_index(xp, "edge_type", edge_type, self.num_relations))

    def forward(self, m: Any, x: Any, edge_index: Any, edge_type: Array = None) -> Array:
        source, target = as_pair(x)
        for side in (source, target):
            if not _is_ids(side):
                feature_pair(side)
        xp, _ = namespace(x=m.weight)
        edges = self._edges((source, target), edge_index, edge_type, m.weight)
        if self.num_bases and self.aggr not in ("max", "min"):
            out = _by_bases(xp, edges, source, m.weight, m.comp, self.aggr)
        else:
            weight = xp.einsum("rb,bio->rio", m.comp, m.weight) if self.num_bases else m.weight
            if not _is_ids(source):
                features = dense(source, as_pair(self.in_channels)[0])
                weight = weight if self.num_blocks else weight[:, None]
                out = _by_tiles(xp, edges, features, weight, self.aggr)
            elif self.num_blocks:
                raise ValueError("num_blocks needs features, but x holds ids or is None")
            else:
                out = _by_rows(xp, edges, source, weight, self.aggr)
        if m.root is not None and (target is not None or source is None):
            out = out + _product(target, m.root)
        return plus(out, m.bias)


class FastRGCNConv(RGCNConv):
    """The same as `RGCNConv`. In PyG the two trade time against memory; here neither has to."""
