"""What xgnn may ask of an array, whichever library holds it."""

from __future__ import annotations

from typing import Any, Protocol, Self, SupportsInt, TypeAlias, TypeVar

Size: TypeAlias = int
"""A length. In a trace it may be a symbol, so do not pass it to `int`."""
# The number of nodes, or of (sources, targets), of which either may be left open.
Sizes: TypeAlias = Size | tuple[Size | None, Size | None]
# A framework's own dtype, or the name of one, such as "int32".
DType: TypeAlias = object
# The other side of an operator: an array or a Python number. Each library has its own union for it.
Operand: TypeAlias = Any


class ElementType(Protocol):
    """An array's own dtype."""

    @property
    def itemsize(self) -> int: ...
    def __hash__(self) -> int: ...


class Array(Protocol):
    """The type of an array in a spec: a torch tensor, a JAX or NumPy array, or a tracer.

    It has the operators and the methods that all of them share. Pass the arguments of a method by
    position, as in `x.sum(0)`, since the libraries name them differently. `xgnn.ops` has the
    functions that the libraries spell differently.
    """

    @property
    def shape(self) -> tuple[Size, ...]:
        """The length of each axis."""

    @property
    def ndim(self) -> int:
        """The number of axes."""

    @property
    def dtype(self) -> ElementType:
        """The library's own type of the elements."""

    # `Any` lets in a subclass such as `torch.nn.Parameter`, whose results are plain tensors.
    @property
    def T(self) -> Self | Any:
        """The transpose of a matrix."""

    def __getitem__(self, key: Operand, /) -> Self | Any: ...
    def __neg__(self) -> Self | Any: ...
    def __abs__(self) -> Self | Any: ...
    def __add__(self, other: Operand, /) -> Self | Any: ...
    def __radd__(self, other: Operand, /) -> Self | Any: ...
    def __sub__(self, other: Operand, /) -> Self | Any: ...
    def __rsub__(self, other: Operand, /) -> Self | Any: ...
    def __mul__(self, other: Operand, /) -> Self | Any: ...
    def __rmul__(self, other: Operand, /) -> Self | Any: ...
    def __truediv__(self, other: Operand, /) -> Self | Any: ...
    def __rtruediv__(self, other: Operand, /) -> Self | Any: ...
    def __floordiv__(self, other: Operand, /) -> Self | Any: ...
    def __mod__(self, other: Operand, /) -> Self | Any: ...
    def __pow__(self, other: Operand, /) -> Self | Any: ...
    def __matmul__(self, other: Operand, /) -> Self | Any: ...
    def __and__(self, other: Operand, /) -> Self | Any: ...
    def __or__(self, other: Operand, /) -> Self | Any: ...
    def __xor__(self, other: Operand, /) -> Self | Any: ...
    def __rshift__(self, other: Operand, /) -> Self | Any: ...
    # NumPy's arrays of booleans are no `Array` to a type checker, since they cannot be negated.
    def __lt__(self, other: Operand, /) -> Mask | Any: ...
    def __le__(self, other: Operand, /) -> Mask | Any: ...
    def __gt__(self, other: Operand, /) -> Mask | Any: ...
    def __ge__(self, other: Operand, /) -> Mask | Any: ...
    def __eq__(self, other: Operand, /) -> Mask | Any: ...  # type: ignore[override]
    def __ne__(self, other: Operand, /) -> Mask | Any: ...  # type: ignore[override]
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...

    # The libraries name these methods' arguments differently, so pass them by position.
    def reshape(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Returns the same elements in another shape, as in `x.reshape(-1, 8)`."""

    def clip(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Limits the elements to a range, as in `x.clip(0, 1)`."""

    def sum(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Sums all elements, or those along an axis, as in `x.sum(0)`."""

    def mean(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Averages all elements, or those along an axis, as in `x.mean(0)`."""

    def any(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Returns whether any element is true, in the whole array or along an axis."""

    def all(self, *args: Any, **kwargs: Any) -> Self | Any:
        """Returns whether every element is true, in the whole array or along an axis."""

    def min(self) -> Self | Any:
        """Returns the smallest element. For an axis, use `ops.min`."""

    def max(self) -> Self | Any:
        """Returns the largest element. For an axis, use `ops.max`."""

    def argmax(self) -> SupportsInt:
        """Returns the position of the largest element in the flattened array."""

    def item(self) -> Any:
        """Returns the only element as a Python number. A traced array has no value to return."""

    def tolist(self) -> Any:
        """Returns the elements as nested Python lists. A traced array has none to return."""


class Mask(Array, Protocol):
    """An array of booleans, such as the result of a comparison."""

    def __invert__(self) -> Self | Any: ...


# For a function that gives back the kind of array that it takes.
ArrayT = TypeVar("ArrayT", bound=Array)
# The same for one that also gives None for None.
OptionalT = TypeVar("OptionalT", bound=Array | None)
Features: TypeAlias = Array | tuple[Array | None, Array | None]
"""Node features: one array, or a pair for the sources and the targets."""


class SparseMatrix(Protocol):
    """A sparse matrix of torch, torch_sparse, JAX or SciPy, which only the adapters look into."""

    @property
    def shape(self) -> tuple[Size, ...]: ...
