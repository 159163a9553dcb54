"""The product of two CSR matrices: its row offsets, then its pattern, then its values.

A matrix is a `rowptr` and a `col`, and entries past its last offset are padding. Rows need not be
sorted, and duplicates add up. `cols` carries the width of the right factor as its length.

The portable forms make the matrices dense, since the number of terms has no bound in the shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.group import Expand, Group
from xgnn.core.primitives.portable import compacted, offsets_of, rows_at, within

MOST_TABLES = 1024  # kMostTables in xgnn/kernels/sparse_product.cu
TABLE_BUDGET = 1 << 28  # bytes


class Matrix(NamedTuple):
    rowptr: Array
    col: Array
    width: Size

    @property
    def height(self) -> Size:
        return self.rowptr.shape[0] - 1

    def cells(self, xp: Namespace) -> Array:
        """Each entry's place in the dense matrix, or -1."""
        check_size("elements of a sparse product's portable form", self.height * self.width)
        row = Expand(self.rowptr, self.col).portable(xp)[0]
        return xp.where((row >= 0) & within(self.col, self.width), row * self.width + self.col, -1)

    def dense(self, xp: Namespace, values: Array | None = None) -> Array:
        cells, count = self.cells(xp), self.height * self.width
        values = xp.full(cells, cells.shape, 1, "float32") if values is None else values
        flat = xp.scatter(values, xp.where(cells < 0, count, cells), count + 1, "sum")[:-1]
        return flat.reshape(self.height, self.width)

    def transposed(self, xp: Namespace, values: Array) -> tuple[Matrix, Array]:
        row = xp.run(Expand(self.rowptr, self.col, derived=True))[0]
        sizes = xp.rows(row, self.width), xp.rows(row, self.height)
        _, rowptr, col, perm = xp.run(Group(self.col, sizes[0], row, sizes[1], derived=True))
        return Matrix(rowptr, col, self.height), xp.take(values, perm)


class _Product(Primitive):
    may_run_long = True

    left_rowptr: Array
    left_col: Array
    right_rowptr: Array
    right_col: Array
    cols: Array

    def factors(self) -> tuple[Matrix, Matrix]:
        right = Matrix(self.right_rowptr, self.right_col, self.cols.shape[0])
        return Matrix(self.left_rowptr, self.left_col, right.height), right

    def table_bytes(self) -> Size:
        """Three levels of bits for the columns."""
        width = self.cols.shape[0]
        return 8 * (width // 64 + width // 4096 + width // 262144 + 3)

    def scratch_bytes(self) -> Size:
        """A table for each team, as far as a fixed budget goes, and a total for 4096 rows."""
        rows, table = self.left_rowptr.shape[0] - 1, self.table_bytes()
        teams = (self.left_col.shape[0] + self.right_col.shape[0]) // 128 + 1
        if all(type(size) is int for size in (rows, table, teams)):
            tables = max(table, min(min(rows, teams, MOST_TABLES) * table, TABLE_BUDGET))
        else:
            tables = table + TABLE_BUDGET
        return tables + 8 * (rows // 4096) + scratch.ALIGNMENT

    def is_stored(self, xp: Namespace) -> Array:
        left, right = self.factors()
        return left.dense(xp) @ right.dense(xp) > 0


class ProductRows(_Product):
    """The result's `rowptr`."""

    name = "product_rows"

    def outputs(self) -> list[Output]:
        return [Output((self.left_rowptr.shape[0],), "int32")]

    def portable(self, xp: Namespace) -> Array:
        return offsets_of(xp, xp.cast(xp.cast(self.is_stored(xp), "int32").sum(1), "int32"))


class ProductPattern(_Product):
    """The sorted rows and columns [2, len(room)], in the dtype of `room`; and its `col`."""

    name = "product_pattern"
    num_outputs = 2

    rowptr: Array
    room: Array

    def outputs(self) -> list[Output]:
        capacity = self.room.shape[0]
        return [Output((2, capacity), self.room.dtype), Output((capacity,), "int32")]

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        cells = compacted(xp, self.is_stored(xp).reshape(-1), self.room.shape[0])
        row = Expand(self.rowptr, self.room).portable(xp)[0]
        index = xp.where(row < 0, -1, xp.stack([row, cells - row * self.cols.shape[0]], 0))
        return xp.cast(index, self.room.dtype), xp.cast(index[1], "int32")


class ProductValues(_Product):
    """The product's values at the entries of any pattern, `rowptr` and `col`."""

    name = "product_values"
    differentiable = ("left", "right")
    multilinear = True

    rowptr: Array
    col: Array
    left: Array
    right: Array

    @classmethod
    def of(
        cls, xp: Namespace, left: tuple[Matrix, Array], right: tuple[Matrix, Array], at: Matrix
    ) -> ProductValues:
        (a, a_values), (b, b_values) = left, right
        cols = xp.rows(b.col, b.width)
        return cls(a.rowptr, a.col, b.rowptr, b.col, cols, at.rowptr, at.col, a_values, b_values)

    def outputs(self) -> list[Output]:
        return [Output((self.col.shape[0],), self.left.dtype)]

    def table_bytes(self) -> Size:
        return 8 * ((self.cols.shape[0] * self.left.dtype.itemsize + 7) // 8)

    # For C = A B, the gradients are dC B^T at the entries of A, and A^T dC at those of B.
    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        a, b = self.factors()
        c, calls = (Matrix(self.rowptr, self.col, b.width), cotangent), {}
        if "left" in names:
            calls["left"] = self.of(xp, c, b.transposed(xp, self.right), a)
        if "right" in names:
            calls["right"] = self.of(xp, a.transposed(xp, self.left), c, b)
        return {name: xp.run(call) for name, call in calls.items()}

    def portable(self, xp: Namespace) -> Array:
        a, b = self.factors()
        dense = a.dense(xp, self.left) @ b.dense(xp, self.right)
        return rows_at(xp, dense.reshape(-1), Matrix(self.rowptr, self.col, b.width).cells(xp))
