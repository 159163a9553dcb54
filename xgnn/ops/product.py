"""The product of two sparse matrices."""

from typing import Any

from xgnn.core.arrays import Array, DType, OptionalT, Size
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives import Group, ProductPattern, ProductRows, ProductValues
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.fit import MESSAGES
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.product import Matrix
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.build import from_offsets
from xgnn.ops.capacity import Room, room_for_rows
from xgnn.ops.checks import as_index, as_kernel_type, as_rows
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import aggregate


def by_rows(
    xp: Namespace,
    row: Array,
    col: Array,
    values: OptionalT,
    height: Size,
    width: Size,
    *,
    derived: bool = False,
) -> tuple[Matrix, OptionalT]:
    """Entries in any order as a CSR matrix, and its values or None."""
    sizes = as_rows(xp, "a size", row, height), as_rows(xp, "a size", row, width)
    _, rowptr, col, perm = xp.run(Group(row, sizes[0], col, sizes[1], True, derived))
    return Matrix(rowptr, col, width), values if values is None else xp.take(values, perm)


def _is_surely_too_large(xp: Namespace, a: Matrix, b: Matrix) -> bool:
    """A quick lower bound on the product's entries, since counting billions takes many seconds.

    A row of the product has at least the distinct columns of each row of `b` that it draws on.
    """
    if a.height * b.width <= MAX_SIZE:
        return False
    if a.col.shape[0] * xp.extent(b.rowptr[1:] - b.rowptr[:-1] - 1, "capacity") <= MAX_SIZE:
        return False
    diagonal = xp.arange(b.col, b.height + 1)
    distinct = xp.run(ProductRows(diagonal, diagonal[:-1], *b[:2], xp.rows(b.col, b.width)))
    rows = from_offsets(xp, a.rowptr, a.col.shape[0], derived=True)
    least = aggregate(rows, rows_at(xp, distinct[1:] - distinct[:-1], a.col), "max")
    return float(xp.cast(least, "float32").sum()) > 1.001 * MAX_SIZE  # beyond the sum's rounding


def product(
    xp: Namespace,
    left: tuple[Matrix, Array | None],
    right: tuple[Matrix, Array | None],
    index_dtype: DType,
    capacity: Size | None,
) -> tuple[Array, Array | None, Room]:
    """The result's index, its values if the factors have some, and its `Room`."""
    (a, a_values), (b, b_values) = left, right
    factors = a.rowptr, a.col, b.rowptr, b.col, xp.rows(b.col, b.width)
    if xp.can_read(a.rowptr) and _is_surely_too_large(xp, a, b):
        raise ValueError(MESSAGES["limit"])
    rowptr, capacity, room = room_for_rows(xp, xp.run(ProductRows(*factors)), capacity)
    carrier = xp.full(rowptr, (capacity, 0), 0, index_dtype)
    index, col = xp.run(ProductPattern(*factors, rowptr, carrier))
    values = None
    if a_values is not None and b_values is not None:
        pattern = Matrix(rowptr, col, b.width)
        values = xp.run(ProductValues.of(xp, (a, a_values), (b, b_values), pattern))
    return room.guarded(xp, index), room.guarded(xp, values), room


def _factor(
    xp: Namespace,
    name: str,
    index: Array,
    values: Array | None,
    dtype: DType,
    shape: tuple[Size, Size],
) -> tuple[Matrix, Array | None]:
    count = xp.shape(index)[1]
    if values is not None and (values.ndim != 1 or xp.differ(xp.shape(values)[0], count)):
        raise ValueError(
            f"value{name} has shape {list(xp.shape(values))}, but index{name} has {count} entries"
        )
    if dtype is not None:
        values = xp.full(index, index.shape[1:], 1, dtype) if values is None else values
        values = widen(xp, as_kernel_type(xp, f"value{name}", xp.cast(values, dtype)))
    try:
        return by_rows(xp, index[0], index[1], values, *shape)
    except IndexError as error:
        named = str(error).replace("source", "row").replace("target", "column")
        raise IndexError(f"index{name}: {named}") from None


@fx_leaf
def spspmm(
    indexA: Array,
    valueA: Array | None,
    indexB: Array,
    valueB: Array | None,
    m: Size,
    k: Size,
    n: Size,
    coalesced: bool = False,
    *,
    capacity: Size | None = None,
) -> Any:
    """Multiplies two sparse matrices, with the arguments of `torch_sparse.spspmm`.

    Returns the index `[2, entries]` and the values `[entries]` of $A B$, sorted by row and then by
    column. An entry whose terms cancel is kept, as a 0. If both matrices have None as their values,
    so does the result.

    Args:
        indexA: The rows and the columns of $A$, as integers `[2, entries]` in any order. Duplicates
            add up, and -1 marks padding.
        valueA: The values of $A$, `[entries]`, or None for ones.
        indexB: The rows and the columns of $B$, in the same form.
        valueB: The values of $B$, `[entries]`, or None for ones.
        m: The number of rows of $A$.
        k: The number of columns of $A$, and of rows of $B$.
        n: The number of columns of $B$.
        coalesced: Accepted for torch_sparse's sake, and ignored.
        capacity: A number of entries, which `jax.jit` requires. The result is padded to this size,
            and the size that was needed is returned as an extra, last result. A result that does
            not fit is an error.
    """
    xp, like = namespace(indexA=indexA, valueA=valueA, indexB=indexB, valueB=valueB)
    indexA = as_index(xp, "indexA", indexA, like, ndim=2)
    indexB = as_index(xp, "indexB", indexB, like, ndim=2)
    valueA = None if valueA is None else converted(xp, "valueA", valueA, like)
    valueB = None if valueB is None else converted(xp, "valueB", valueB, like)
    given = [values.dtype for values in (valueA, valueB) if values is not None]
    dtype = xp.promote_types(given[0], given[-1]) if given else None
    left = _factor(xp, "A", indexA, valueA, dtype, (m, k))
    right = _factor(xp, "B", indexB, valueB, dtype, (k, n))
    (a, valueA), (b, valueB) = left, right
    spoiled = None if xp.raises_at_once(a.rowptr) else (a.rowptr[0] < 0) | (b.rowptr[0] < 0)
    # A spoiled product has no terms, so its factors are voided too, for their gradients.
    left, right = (a, voided(xp, spoiled, valueA)), (b, voided(xp, spoiled, valueB))
    index, values, room = product(xp, left, right, indexA.dtype, capacity)
    index, values = voided(xp, spoiled, index), voided(xp, spoiled, values, -1)
    return room.after(index, None if values is None else xp.cast(values, dtype))
