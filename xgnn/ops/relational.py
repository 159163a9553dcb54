"""A matrix for each relation, with no loop over relations and no copy of a matrix for an edge."""

from typing import NamedTuple

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_choice
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.ops.build import derived_index, from_ends, from_offsets, named_index
from xgnn.ops.checks import as_index, check_rows, prepared
from xgnn.ops.dense import dense_features, linear, lookup
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.messages import aggregate, gather_dst, spmm
from xgnn.ops.pairs import distinct_pairs, shared_index
from xgnn.ops.reductions import as_norm, in_degree

_NO_TYPE = -(2**31)


class _Typed(NamedTuple):
    graph: Graph
    relations: Graph  # the edges by relation
    weight: Array | None

    def pairs(self, xp: Namespace) -> Graph:
        """The edges by (relation, target), which is what is aggregated."""
        relation = self.relations.by_target.index
        target = xp.where(relation < 0, -1, self.graph.by_target.index)
        count = self.relations.num_targets
        return distinct_pairs(xp, relation, count, target, self.graph.num_targets)

    def to_targets(self, xp: Namespace, groups: Graph, values: Array) -> Array:
        """Sums values that belong to groups of edges with one target each."""
        target = shared_index(groups, self.graph.by_target.index)
        return aggregate(derived_index(xp, target, self.graph.num_targets), values)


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


def are_ids(x: Array | None) -> bool:
    return x is None or (getattr(x, "ndim", 0) == 1 and "int" in str(x.dtype))


def matmul_rows(x: Array | None, weight: Array) -> Array:
    """x @ weight [in, out], where x may be sparse, ids of one-hot rows, or None for all ids."""
    if x is None or are_ids(x):
        return weight if x is None else lookup(weight, x, "x")
    return linear(x, weight.T)


def _by_bases(
    xp: Namespace, edges: _Typed, x: Array | None, bases: Array, comp: Array, aggr: str
) -> Array:
    """One SpMM with a head for each basis, weighted by the coefficients of the edge's relation."""
    count, width, out = bases.shape
    mapped = matmul_rows(x, xp.moveaxis(bases, 0, 1).reshape(width, count * out))
    weight = gather_dst(edges.relations, comp)
    if aggr == "mean":
        pairs = edges.pairs(xp)
        sizes = gather_dst(pairs, in_degree(pairs))
        weight = weight / as_norm(xp, sizes + (sizes == 0), weight)[:, None]
    weight = weight if edges.weight is None else weight * edges.weight[:, None]
    mapped = mapped.reshape(mapped.shape[0], count, out)
    return spmm(edges.graph, mapped, xp.cast(weight, mapped.dtype)).sum(1)


def _by_rows(xp: Namespace, edges: _Typed, ids: Array | None, weight: Array, aggr: str) -> Array:
    """For one-hot sources, an edge's message is a row of its relation's matrix."""
    (count, width, out), graph, pairs = weight.shape, edges.graph, edges.pairs(xp)
    source = graph.by_source.index
    if ids is not None:
        source = rows_at(xp, named_index(xp, "x", ids, width).by_target.index, source, -1)
    relation = edges.relations.by_target.index
    row = xp.where(relation < 0, relation, xp.where(source < 0, source, relation * width + source))
    sizes = count * width, graph.num_edges
    rows = from_ends(xp, row, pairs.by_target.index, *sizes, graph, derived=True)
    return edges.to_targets(xp, pairs, spmm(rows, weight.reshape(-1, out), edges.weight, aggr))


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
    slot = pairs.by_target.index + gather_dst(edges.relations, shift)
    sizes = graph.num_sources, num_tiles * length
    slots = from_ends(xp, graph.by_source.index, slot, *sizes, graph, derived=True)

    tiles = spmm(slots, x, edges.weight, aggr).reshape(num_tiles, length, blocks, width)
    matrices = gather_dst(from_offsets(xp, starts, num_tiles, derived=True), weight)
    mapped = xp.einsum("tlbi,tbio->tlbo", tiles, matrices)
    return edges.to_targets(xp, slots, mapped.reshape(num_tiles * length, blocks * out))


@fx_leaf
def relational_spmm(
    graph: Graph,
    x: Array | None,
    edge_type: Array | None,
    weight: Array,
    comp: Array | None = None,
    reduce: str = "mean",
    *,
    stored: Array | None = None,
    edge_weight: Array | None = None,
) -> Array:
    """For each target, sum_r (reduce_j x_j) W_r, over its sources j in each relation r.

    Args:
        graph: the edges.
        x: [sources, in]; or ids [sources] of one-hot rows; or None, for the ids 0, 1, 2...
        edge_type: each edge's relation, or -1 for padding.
        weight: [relations, in, out]; or [relations, blocks, in / blocks, out / blocks] for
            block-diagonal matrices; or, with `comp`, [bases, in, out].
        comp: [relations, bases], by which each W_r combines the bases.
        reduce: "mean", "sum", "max" or "min".
        stored: a sparse matrix's values, of any dtype, as the relations if `edge_type` is None.
        edge_weight: [edges], a factor of each x_j.
    """
    check_choice("reduce", reduce, ("mean", "sum", "add", "max", "min"))
    xp, graph, weight, comp = prepared(graph, weight=weight, comp=comp)
    shape = xp.shape(weight)
    if len(shape) not in ((3, 4) if comp is None else (3,)):
        raise ValueError(f"weight has shape {list(shape)}; expected a matrix for each relation")
    count = shape[0] if comp is None else xp.shape(comp)[0]
    if edge_type is not None:
        edge_type = as_index(xp, "edge_type", edge_type, weight)
        check_rows(xp, "edge_type", edge_type, graph, "edges")
        edge_type = xp.where(graph.by_target.index == -1, -1, edge_type)
        edges = _Typed(graph, named_index(xp, "edge_type", edge_type, count), edge_weight)
    elif stored is not None:
        edges = _Typed(graph, _stored_relations(xp, graph, stored, count), edge_weight)
    else:
        raise ValueError("edge_type is missing; pass it, or a sparse matrix that stores it")
    if x is not None:
        check_rows(xp, "x", x, graph, "sources")

    if comp is not None and reduce not in ("max", "min"):
        return _by_bases(xp, edges, x, weight, comp, reduce)
    weight = weight if comp is None else xp.einsum("rb,bio->rio", comp, weight)
    if x is not None and not are_ids(x):
        x = dense_features(x, shape[1] * shape[2] if len(shape) == 4 else shape[1])
        return _by_tiles(xp, edges, x, weight if len(shape) == 4 else weight[:, None], reduce)
    if len(shape) == 4:
        raise ValueError("num_blocks needs features, but x holds ids or is None")
    return _by_rows(xp, edges, x, weight, reduce)
