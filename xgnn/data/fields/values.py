"""What loaders do to one field's value, whichever library holds it.

Values are NumPy arrays wherever NumPy can stand for them. A tensor that is sparse, has a gradient
or has a dtype such as bfloat16 stays a tensor.
"""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import optree
from numpy.typing import NDArray

from xgnn.core.arrays import Array, SparseMatrix
from xgnn.core.record.values import is_numeric, is_tensor as is_tensor
from xgnn.ops.frameworks import framework_of, numpy_lacks_dtype, to_numpy, to_torch

if TYPE_CHECKING:
    from torch import Tensor


def map_dicts(function: Callable[[Any], object], value: object) -> Any:
    """Applies `function` to a value, or to each member of nested dicts. A list is one value."""
    if type(value) is not dict:
        return function(value)
    tree: Any = value
    return optree.tree_map(function, tree, is_leaf=lambda x: type(x) is not dict)


def rows_of(value: object) -> int | None:
    return shape[0] if (shape := getattr(value, "shape", ())) else None


def is_scipy(value: object) -> bool:
    """Whether it is a SciPy sparse matrix. This avoids importing SciPy, which is slow."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def is_sparse(value: object) -> TypeGuard[SparseMatrix]:
    if isinstance(value, np.ndarray):
        return False
    if is_tensor(value):
        return bool(value.layout != sys.modules["torch"].strided)
    return is_scipy(value) or (framework_of(value) == "jax" and hasattr(value, "todense"))


def is_array(value: object) -> TypeGuard[Array]:
    """Whether it holds numbers, dense or sparse."""
    return is_numeric(value) or framework_of(value) is not None or is_scipy(value)


def has_gradient(value: object) -> bool:
    return is_tensor(value) and value.requires_grad


def as_numpy(value: object) -> Any:
    """The values of either framework's dense array, or of a dict of them. Anything else stays."""
    return map_dicts(to_numpy, value)


def _held(value: object) -> object:
    lacks_dtype = is_tensor(value) and numpy_lacks_dtype(value)
    return value if is_sparse(value) or has_gradient(value) or lacks_dtype else to_numpy(value)


def held(value: object) -> Any:
    """The value as NumPy, unless that would lose its sparsity, its gradient or its dtype."""
    return value if isinstance(value, (np.ndarray, int, str)) else map_dicts(_held, value)


def check_detached(name: str, value: object, way_out: str = "") -> None:
    if has_gradient(value):
        raise ValueError(
            f"{name} has requires_grad, and its gradient would be lost; {way_out}detach it"
        )


def as_scipy(name: str, matrix: Any) -> Any:
    """Any library's sparse matrix in SciPy's CSR form, whose rows are quick to pick."""
    import scipy.sparse

    if is_scipy(matrix):
        return matrix.tocsr()
    check_detached(f"the sparse {name}", matrix, "make it dense, or ")
    if is_tensor(matrix):
        entries = matrix.to_sparse_coo().coalesce()
        index, values = as_numpy(entries.indices()), as_numpy(entries.values())
    else:
        entries = matrix.to_bcoo() if hasattr(matrix, "to_bcoo") else matrix
        index, values = np.asarray(entries.indices).T, np.asarray(entries.data)
    if matrix.ndim != 2 or values.ndim != 1:
        raise ValueError(
            f"{name} is sparse with shape {list(matrix.shape)}; expected two axes that are both "
            "sparse, or a dense array"
        )
    real = (tuple(matrix.shape) > index.T).all(1)  # JAX pads with entries past the end
    values = values.astype(np.float32) if values.dtype == np.float16 else values  # SciPy has none
    return scipy.sparse.csr_array((values[real], tuple(index[:, real])), tuple(matrix.shape))


def sparse_like(matrix: Any, original: object) -> Any:
    """SciPy's `matrix` as a torch tensor with the layout of `original`, if that is one."""
    if not is_tensor(original):
        return matrix
    torch, entries = sys.modules["torch"], matrix.tocoo()
    index = to_torch(np.stack([entries.row, entries.col]).astype(np.int64))
    values = to_torch(entries.data).to(original.dtype)
    tensor = torch.sparse_coo_tensor(index, values, matrix.shape, check_invariants=False).coalesce()
    return tensor if original.is_sparse else tensor.to_sparse(layout=original.layout)


def dense(name: str, value: object) -> Any:
    if not is_sparse(value):
        return value
    return held(value.to_dense()) if is_tensor(value) else as_scipy(name, value).toarray()


def is_single(numbers: object) -> bool:
    """Whether float32 holds each of these numbers exactly."""
    wide = np.asarray(numbers)
    with np.errstate(over="ignore"):
        return bool(np.array_equal(wide.astype(np.float32), wide, equal_nan=True))


def _end_to_end(name: str, arrays: Sequence[NDArray[np.generic]], axis: int) -> NDArray[Any]:
    """Concatenates without rounding. Empty arrays, float64 by accident, do not set the dtype."""
    if len({x.dtype for x in arrays}) == 1:
        return np.concatenate(arrays, axis)
    dtype = np.result_type(*{x.dtype for x in [x for x in arrays if x.size] or arrays})
    for x in arrays if dtype.kind in "fc" else ():
        if x.dtype.kind in "iu" and (x.astype(dtype).astype(object) != x.astype(object)).any():
            raise TypeError(
                f"{name} is {x.dtype} in only some graphs, and joining them as {dtype} would "
                "round it; give it one dtype in all"
            )
    return np.concatenate(arrays, axis, dtype=dtype, casting="unsafe")


def concatenated(name: str, values: Sequence[Any], axis: int = 0) -> Any:
    """Arrays, numbers or lists, end to end. Sparse tensors stay sparse, and SciPy's do not."""
    if all(isinstance(x, list | tuple) for x in values):
        return list(itertools.chain.from_iterable(values))
    try:
        if all(isinstance(x, np.ndarray) and x.ndim for x in values):
            return _end_to_end(name, values, axis)
        if all(is_tensor(x) and is_sparse(x) for x in values):
            import scipy.sparse

            return sparse_like(scipy.sparse.vstack([as_scipy(name, x) for x in values]), values[0])
        parts = [dense(name, x) for x in values]
        if any(map(is_tensor, parts)):
            torch = sys.modules["torch"]
            tensors = [x if is_tensor(x) else to_torch(np.asarray(x)) for x in parts]
            return torch.cat(list(map(torch.atleast_1d, tensors)), axis)
        return _end_to_end(name, list(map(np.atleast_1d, parts)), axis)
    except (ValueError, RuntimeError):
        shapes = sorted({tuple(getattr(x, "shape", ())) for x in values})
        if len({np.delete(shape or (1,), axis).tobytes() for shape in shapes}) == 1:
            raise
        raise ValueError(
            f"the graphs' {name} cannot be joined: its shapes include {shapes[:4]}"
        ) from None


def taken(value: Any, rows: NDArray[np.integer]) -> Any:
    """The given rows of a value. From a memory map, only those rows are read."""
    if is_numeric(value):
        return np.asarray(value.take(rows, 0))
    if isinstance(value, list | tuple):
        return [value[row] for row in rows.tolist()]
    return value.iloc[rows] if hasattr(value, "iloc") else value[rows]


def padded(
    array: "NDArray[np.generic] | Tensor", length: int, axis: int = 0, *, with_zeros: bool = False
) -> Any:
    """Pads an axis to `length`: signed integers with -1 unless `with_zeros`, and others with 0."""
    shape = list(array.shape)
    shape[axis] = length - shape[axis]
    if not shape[axis]:
        return array
    if not isinstance(array, np.ndarray):  # a tensor of floats, or NumPy would hold it
        return sys.modules["torch"].cat([array, array.new_zeros(shape)], axis)
    fill = -1 if array.dtype.kind == "i" and not with_zeros else 0
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis)
