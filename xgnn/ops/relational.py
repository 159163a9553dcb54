"""A matrix for each relation, with no loop over relations and no copy of a matrix for an edge."""

from typing import NamedTuple, cast

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_choice
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.ops.build import derived_index, from_ends, from_offsets, named_index
from xgnn.ops.checks import as_index, check_rows, count_of, prepared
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


def _pair_number(xp: Namespace, major: Array, minor: Array, minors: Size) -> Array:
    """major * minors + minor, or the negative one of the two: padding, or a bad index."""
    return xp.where(major < 0, major, xp.where(minor < 0, minor, major * minors + minor))


def are_ids(x: Array | None) -> bool:
    return x is None or (getattr(x, "ndim", 0) == 1 and "int" in str(x.dtype))


def matmul_rows(x: Array | None, weight: Array) -> Array:
    """Computes `x @ weight`, where the rows of `x` may be one-hot and given only by their ids.

    Args:
        x: Features `[nodes, in]`, dense or sparse; integer ids `[nodes]`, which pick rows of
            `weight`; or None for all ids in order.
        weight: The matrix, `[in, out]`.
    """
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


def _rows_of_ids(
    xp: Namespace, graph: Graph, ids: Array | None, relations: Graph, width: Size
) -> Array:
    """For one-hot sources, which row of the stacked matrices is each edge's message."""
    source, relation = graph.by_source.index, relations.by_target.index
    if ids is not None:
        source = rows_at(xp, named_index(xp, "x", ids, width).by_target.index, source, -1)
    return _pair_number(xp, relation, source, width)


def _by_rows(xp: Namespace, edges: _Typed, ids: Array | None, weight: Array, aggr: str) -> Array:
    (count, width, out), graph, pairs = weight.shape, edges.graph, edges.pairs(xp)
    row = _rows_of_ids(xp, graph, ids, edges.relations, width)
    sizes = count * width, graph.num_edges
    rows = from_ends(xp, row, pairs.by_target.index, *sizes, graph, derived=True)
    return edges.to_targets(xp, pairs, spmm(rows, weight.reshape(-1, out), edges.weight, aggr))


class _Tiles:
    """Rows laid out by relation, in tiles that each belong to one, for a single batched product.

    A tile is long enough that its copy of a matrix takes no more memory than its rows do.

    Args:
        by_relation: the grouping of the rows by relation.
        weight: [relations, blocks, in, out].

    Attributes:
        shift: for each relation, how far its rows lie from their places in the sorted order.
        num_slots: the number of rows that the tiles have room for.
    """

    def __init__(self, xp: Namespace, by_relation: Graph, weight: Array) -> None:
        count, _, width, out = xp.shape(weight)
        self._xp, self._weight, self._length = xp, weight, max(min(width, out), 16)
        self._count = by_relation.num_edges // self._length + count
        self._starts = offsets_of(xp, (in_degree(by_relation) + (self._length - 1)) // self._length)
        shift = self._starts * self._length - by_relation.by_target.rowptr
        self.shift, self.num_slots = xp.cast(shift, "int32")[:-1], self._count * self._length

    def mapped(self, rows: Array) -> Array:
        """A row for each slot, times the matrix of its tile."""
        xp, (_, blocks, width, out) = self._xp, self._xp.shape(self._weight)
        tiles = rows.reshape(self._count, self._length, blocks, width)
        owners = from_offsets(xp, self._starts, self._count, derived=True)
        mapped = xp.einsum("tlbi,tbio->tlbo", tiles, gather_dst(owners, self._weight))
        return mapped.reshape(self.num_slots, blocks * out)


def _by_tiles(xp: Namespace, edges: _Typed, x: Array, weight: Array, aggr: str) -> Array:
    """Maps the aggregate of each (relation, target), for `weight` [relations, blocks, in, out]."""
    graph, pairs, relations = edges.graph, edges.pairs(xp), edges.relations
    of_pair = shared_index(pairs, relations.by_target.index)
    tiles = _Tiles(xp, derived_index(xp, of_pair, xp.shape(weight)[0]), weight)
    slot = pairs.by_target.index + gather_dst(relations, tiles.shift)
    sizes = graph.num_sources, tiles.num_slots
    slots = from_ends(xp, graph.by_source.index, slot, *sizes, graph, derived=True)
    return edges.to_targets(xp, slots, tiles.mapped(spmm(slots, x, edges.weight, aggr)))


@fx_leaf
def group_relations(
    graph: Graph, edge_type: Array | None, num_relations: Size, stored: Array | None = None
) -> Graph:
    """Checks the relation of each edge, and groups the edges by relation.

    Returns a grouping as [`group_rows`][xgnn.ops.group_rows] does. [`targets`][xgnn.ops.targets] of
    it gives each edge's relation, or -1 for padding.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        edge_type: The relation of each edge, as integers `[edges]`, with -1 for padding.
        num_relations: The number of relations.
        stored: The values of a sparse adjacency matrix, in any dtype. They are the relations if
            `edge_type` is None.
    """
    xp, graph = prepared(graph)
    if edge_type is not None:
        edge_type = as_index(xp, "edge_type", edge_type, graph.by_target.index)
        check_rows(xp, "edge_type", edge_type, graph, "edges")
        edge_type = xp.where(graph.by_target.index == -1, -1, edge_type)
        return named_index(xp, "edge_type", edge_type, num_relations)
    if stored is None:
        raise ValueError("edge_type is missing; pass it, or a sparse matrix that stores it")
    return _stored_relations(xp, graph, stored, num_relations)


@fx_leaf
def group_by_relation_and_target(graph: Graph, relations: Graph) -> Graph:
    """Groups the edges by relation and target, for a softmax or a sum within each relation.

    `relations` comes from [`group_relations`][xgnn.ops.group_relations]. The result has as many
    groups as there are edges, so the last groups may be empty.
    """
    xp, graph = prepared(graph)
    return _Typed(graph, relations, None).pairs(xp)


@fx_leaf
def split_by_relation(graph: Graph, relations: Graph) -> Graph:
    """Returns the same edges between copies of the nodes, with one copy for each relation.

    With `R` relations, the copy of node `i` for relation `r` is node `i * R + r`. `relations` comes
    from [`group_relations`][xgnn.ops.group_relations].
    """
    xp, graph = prepared(graph)
    relation, count = relations.by_target.index, relations.num_targets
    source, target = [_pair_number(xp, end.index, relation, count) for end in graph]
    sizes = graph.num_sources * count, graph.num_targets * count
    return from_ends(xp, source, target, *sizes, graph, derived=True)


def _in_every_relation(xp: Namespace, x: Array, weight: Array) -> Array:
    """Row i R + r is x_i W_r, for `weight` [R, blocks, in, out]."""
    count, blocks, width, out = xp.shape(weight)
    if blocks == 1:
        mapped = linear(x, xp.moveaxis(weight, 3, 2).reshape(count * out, width))
    else:
        x = dense_features(x, blocks * width)
        mapped = xp.einsum("nbi,rbio->nrbo", x.reshape(x.shape[0], blocks, width), weight)
    return mapped.reshape(x.shape[0] * count, blocks * out)


@fx_leaf
def relational_sources(
    graph: Graph, x: Array, relations: Graph, weight: Array
) -> tuple[Graph, Array]:
    """Multiplies the source of each edge by the matrix of the edge's relation, as $x_j W_r$.

    Returns a new `Graph` and an array of rows. The edges keep their order and their targets, but
    each edge's new source is the row that holds its $x_j W_r$. Pass both to `gather_src` or `spmm`.
    The memory grows with the edges or the nodes, and not with the number of relations.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        x: Features `[sources, in]`, dense or sparse; or integer ids `[sources]` of one-hot rows.
        relations: The edges grouped by relation, from
            [`group_relations`][xgnn.ops.group_relations].
        weight: The matrices, `[relations, in, out]`. Block-diagonal matrices are
            `[relations, blocks, in / blocks, out / blocks]`.
    """
    xp, graph, weight = prepared(graph, weight=weight)
    check_rows(xp, "x", x, graph, "sources")
    if weight.ndim not in (3, 4) or xp.differ(
        xp.shape(weight)[0], count_of(xp, relations, "targets")
    ):
        raise ValueError(
            f"weight has shape {list(xp.shape(weight))}; expected a matrix for each relation"
        )
    if weight.ndim == 4 and are_ids(x):
        raise ValueError("num_blocks needs features, but x holds ids")
    weight = weight if weight.ndim == 4 else weight[:, None]
    (count, blocks, width, out), source = xp.shape(weight), graph.by_source.index
    relation, num_sources = relations.by_target.index, xp.known_size(graph.by_source.rowptr)
    if are_ids(x):
        row, rows = _rows_of_ids(xp, graph, x, relations, width), weight.reshape(count * width, out)
    elif count <= 2 or 0 < num_sources * count <= 2 * xp.known_size(source):
        row, rows = _pair_number(xp, source, relation, count), _in_every_relation(xp, x, weight)
    else:  # most nodes are in few of the relations, so each edge gets a row of its own
        tiles, order = _Tiles(xp, relations, weight), cast(Array, relations.by_target.perm)
        place = xp.scatter(xp.arange(source, graph.num_edges), order, graph.num_edges, "sum")
        row = xp.where(relation < 0, relation, place + gather_dst(relations, tiles.shift))
        slots = from_ends(xp, source, row, graph.num_sources, tiles.num_slots, graph, derived=True)
        rows = tiles.mapped(spmm(slots, dense_features(x, blocks * width, like=weight)))
    sizes = rows.shape[0], graph.num_targets
    return from_ends(xp, row, graph.by_target.index, *sizes, graph, derived=True), rows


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
    r"""Aggregates neighbours with a weight matrix for each relation, as `RGCNConv` does.

    $$
    \mathrm{out}_i = \sum_r \left( \operatorname{reduce}_{j \in N_r(i)} x_j \right) W_r
    $$

    where $N_r(i)$ holds the sources of target $i$ in relation $r$. Returns `[targets, out]`.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        x: Features `[sources, in]`; integer ids `[sources]` of one-hot rows; or None for the ids 0,
            1, 2 and so on.
        edge_type: The relation of each edge, as integers `[edges]`, with -1 for padding.
        weight: The matrices, `[relations, in, out]`. Block-diagonal matrices are
            `[relations, blocks, in / blocks, out / blocks]`. With `comp`, it holds the bases,
            `[bases, in, out]`.
        comp: The coefficients by which each $W_r$ combines the bases, `[relations, bases]`.
        reduce: `"mean"`, `"sum"`, `"max"` or `"min"`.
        stored: The values of a sparse adjacency matrix, in any dtype. They are the relations if
            `edge_type` is None.
        edge_weight: A factor for the $x_j$ of each edge, `[edges]`.
    """
    check_choice("reduce", reduce, ("mean", "sum", "add", "max", "min"))
    xp, graph, weight, comp = prepared(graph, weight=weight, comp=comp)
    shape = xp.shape(weight)
    if len(shape) not in ((3, 4) if comp is None else (3,)):
        raise ValueError(f"weight has shape {list(shape)}; expected a matrix for each relation")
    count = shape[0] if comp is None else xp.shape(comp)[0]
    edges = _Typed(graph, group_relations(graph, edge_type, count, stored), edge_weight)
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
