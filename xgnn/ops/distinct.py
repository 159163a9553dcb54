"""The different ids in an index."""

from xgnn.core.arrays import Array, Size
from xgnn.ops.checks import as_index, check_range
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.indexed import scatter
from xgnn.ops.labels import ranks


@fx_leaf
def distinct(index: Array, num_ids: Size, name: str = "index") -> tuple[Array, Array]:
    """Finds the distinct ids in an index, like `unique` with `return_inverse`.

    Returns the ids in ascending order, and the position of each entry of `index` among them. In a
    trace, the ids are padded with -1 to the most that there could be.

    Args:
        index: Integers of any shape. An entry of -1 is padding, and gets the position -1.
        num_ids: A number that all ids are below.
        name: What error messages call the index.
    """
    xp, like = namespace(**{name: index})
    flat = as_index(xp, name, converted(xp, name, index, like).reshape(-1), like)
    if xp.can_read(flat):
        check_range(name, flat, num_ids)
    places = ranks(xp, flat)
    count = None if xp.can_read(places) else flat[:num_ids].shape[0]
    return scatter(flat + 1, places, 0, count, "max") - 1, places.reshape(index.shape)
