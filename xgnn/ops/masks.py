"""Spreads labels and rows out to a shape that does not depend on their values."""

from typing import Any

from xgnn.core.arrays import Array, ArrayT, DType, Size
from xgnn.core.primitives.ensure import NUMBER, fails
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import named_index
from xgnn.ops.dense import lookup
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import aggregate


@fx_leaf
def one_hot(
    index: Array, num_classes: Size | None = None, dtype: DType = None, *, name: str = "index"
) -> Any:
    """Encodes class numbers as one-hot rows, `[rows, num_classes]`.

    Args:
        index: The class of each row, as integers `[rows]`. -1 gives a row of zeros.
        num_classes: The number of classes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        dtype: The dtype of the result. By default it is the framework's default float.
        name: What error messages call the index.
    """
    xp, like = namespace(**{name: index})
    rows = named_index(xp, name, converted(xp, name, index, like), num_classes, "num_classes")
    classes = rows.by_target.index
    flags = classes[:, None] == xp.arange(classes, rows.num_targets)
    out = xp.cast(flags, xp.default_float() if dtype is None else dtype)
    return voided(xp, spoilage(xp, rows), out, -1)


@fx_leaf
def unmask(rows: ArrayT, mask: Array, num_rows: Size, *, name: str = "rows") -> ArrayT:
    """Undoes `x[mask]`: puts the selected rows back in their places, with zeros elsewhere.

    Returns `[num_rows, ...]`.

    Args:
        rows: The selected rows, as floats `[selected, ...]`.
        mask: Booleans `[num_rows]` with one true for each selected row, or integers `[selected]`
            that give each row's place. A place of -1 leaves the row out, and rows with the same
            place are averaged.
        num_rows: The number of rows in the result.
        name: What error messages call `rows`.
    """
    xp, like = namespace(**{name: rows}, mask=mask)
    rows, mask = converted(xp, name, rows, like), converted(xp, "mask", mask, like)
    is_flags = xp.dtype_name(mask) == "bool"
    count, wanted = xp.shape(rows)[0], num_rows if is_flags else xp.shape(rows)[0]
    if mask.ndim != 1 or (type(wanted) is int and xp.differ(xp.shape(mask)[0], wanted)):
        raise ValueError(
            f"mask has shape {list(xp.shape(mask))}; expected a boolean for each of {num_rows} "
            f"nodes, or an index for each of the {count} rows of {name}"
        )
    if not is_flags:
        return aggregate(named_index(xp, "mask", mask, num_rows), rows, "mean")
    flags = xp.cast(mask, "int32")
    problem = f"mask is true for {NUMBER} nodes; expected one for each row of {name}, as in y[mask]"
    is_wrong = fails(xp, flags.sum() == rows.shape[0], problem, flags.sum())
    places = xp.where(mask & (is_wrong == 0), xp.cumsum(flags) - 1, -1)
    return voided(xp, is_wrong, lookup(rows, places, "mask"))
