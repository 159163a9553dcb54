"""Rows that each have a type, and a linear map for each type with no loop over the types."""

import math
from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph
from xgnn.core.primitives.portable import offsets_of
from xgnn.ops.arrays import promoted
from xgnn.ops.batches import ranks_in
from xgnn.ops.build import derived_index, from_offsets, named_index
from xgnn.ops.checks import as_index, check_rows, prepared
from xgnn.ops.dense import dense_features
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import aggregate, gather_dst
from xgnn.ops.reductions import in_degree

_ROWS_PER_COPY = 32  # copying a matrix takes about as long as its product with so many rows
_TRACED_LENGTH = 64  # of a tile, in a trace that leaves the number of rows free


@fx_leaf
def group_types(x: Array, type_vec: Array, num_types: Size, batch: Array | None = None) -> Graph:
    """Groups the rows of `x` by their type, and returns a grouping as `group_rows` does.

    Args:
        x: The rows, `[rows, ...]`.
        type_vec: The type of each row, as integers `[rows]`. -1 leaves the row out.
        num_types: The number of types.
        batch: Integers `[rows]`, in which -1 leaves the row out too.
    """
    xp, like = namespace(x=x, type_vec=type_vec, batch=batch)
    type_vec = as_index(xp, "type_vec", type_vec, like)
    if xp.differ(found := xp.shape(type_vec)[0], rows := xp.shape(x)[0]):
        raise ValueError(f"type_vec has {found} entries, but x has {rows} rows")
    if batch is not None:
        type_vec = xp.where(as_index(xp, "batch", batch, like) < 0, -1, type_vec)
    return named_index(xp, "type_vec", type_vec, num_types)


@fx_leaf
def edge_types(graph: Graph, edge_type: Array) -> Array:
    """Checks that `edge_type` has one integer for each edge, and puts -1 at the padded edges."""
    xp, graph, given = prepared(graph, edge_type=edge_type)
    edge_type = as_index(xp, "edge_type", given, given)
    check_rows(xp, "edge_type", edge_type, graph, "edges")
    return cast(Array, xp.where(graph.by_target.index == -1, -1, edge_type))


@fx_leaf
def typed_linear(
    x: Array, type_vec: Array, weight: ArrayT, bias: Array | None = None, *, clip: bool = False
) -> Array:
    """Applies a different linear map to each type of row.

    Row `i` of type `t` becomes `x[i] @ weight[t] + bias[t]`, so the result is `[..., out]`. One
    batched product serves all types, and no shape depends on how many rows each type has.

    Args:
        x: The rows, `[..., in]`.
        type_vec: The type of each row, as integers `[...]` in any order. -1 gives zeros.
        weight: The matrices, `[types, in, out]`.
        bias: The biases, `[types, out]`.
        clip: Whether a type outside the range, -1 included, counts as the nearest valid type. The
            types then need no check, which on a GPU would wait for the device.
    """
    xp, like = namespace(x=x, type_vec=type_vec, weight=weight, bias=bias)
    weight = converted(xp, "weight", weight, like)
    if weight.ndim != 3:
        raise ValueError(f"weight has shape {list(xp.shape(weight))}; expected [types, in, out]")
    count, width, out = xp.shape(weight)
    x = dense_features(x if xp.is_sparse(x) else converted(xp, "x", x, like), width)
    type_vec = converted(xp, "type_vec", type_vec, like)
    pairs = zip(xp.shape(type_vec), xp.shape(x), strict=False)
    if type_vec.ndim != x.ndim - 1 or any([xp.differ(a, b) for a, b in pairs]):  # noqa: C419
        raise ValueError(
            f"type_vec has shape {list(xp.shape(type_vec))}, but x has {list(xp.shape(x))}; "
            "expected a type for each row"
        )
    flat = as_index(xp, "type_vec", type_vec.reshape(-1), like)
    if clip:
        types = derived_index(xp, flat.clip(0, count - 1), count)
    else:
        types = named_index(xp, "type_vec", flat, count)

    # Short tiles need more copies of the matrices, and long ones more rows of padding.
    known = xp.known_size(type_vec) if type(count) is int else 0
    length = math.isqrt(known * _ROWS_PER_COPY // max(count, 1)) + 1 if known else _TRACED_LENGTH
    num_tiles = types.num_edges // length + count
    starts = offsets_of(xp, (in_degree(types) + (length - 1)) // length)
    first = gather_dst(types, xp.cast(starts[:-1] * length, "int32"))
    index = types.by_target.index
    slot = xp.where(index < 0, index, first + ranks_in(xp, types, num_tiles * length)[0])
    slots = derived_index(xp, slot, num_tiles * length)
    owners = from_offsets(xp, starts, num_tiles, derived=True)

    tiles = aggregate(slots, x.reshape(types.num_edges, width)).reshape(num_tiles, length, width)
    mapped = promoted(xp.einsum("tli,tio->tlo", tiles, gather_dst(owners, weight)), x)
    if bias is not None:
        mapped = mapped + xp.cast(gather_dst(owners, bias), mapped.dtype)[:, None]
    return gather_dst(slots, mapped.reshape(num_tiles * length, out)).reshape(*x.shape[:-1], out)
