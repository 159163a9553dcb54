"""The array functions that each framework's adapter provides, and a few built on them."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from xgnn.core.arrays import Array, Size

HALF_FLOATS = ("float16", "bfloat16")
FLOATS = ("float32", "float64", *HALF_FLOATS)


class Namespace(Protocol):
    """A dtype is the framework's own or a name such as "int32". `like` gives the device."""

    def run(self, primitive: Any, /) -> Any:
        """The primitive's output, or the tuple of them, with every transform supported."""

    def remembered(
        self, sources: Sequence[Array], label: Hashable, compute: Callable[[], Any], /
    ) -> Any:
        """`compute()`, which depends only on `sources` and `label`, perhaps from an earlier call.

        Eager torch keeps it while the first source lives and none changes. A trace keeps nothing.
        """

    def checked_once(
        self, sources: Sequence[Array], label: Hashable, check: Callable[[], Any], /
    ) -> Any:
        """As `remembered`, for a check that waits for the device. Eager JAX keeps that too."""

    def raises_at_once(self, x: Array, /) -> bool:
        """Whether the kernels that read `x` raise for a bad index: eagerly, and on the CPU."""

    def can_read(self, x: Array, /) -> bool:
        """Whether Python may branch on the values of `x`: nothing traces or captures the call."""

    def asarray(self, value: Any, like: Array = None, /) -> Array:
        """The framework's array as it is, or a NumPy array converted."""

    def shape(self, x: Array, /) -> tuple[Size, ...]:
        """The shape for checks and messages. `torch.jit.trace` does not record it."""

    def known_size(self, x: Array, /) -> int:
        """The number of elements, or 0 in a trace that leaves it free."""

    def differ(self, a: Size, b: Size, /) -> bool:
        """Whether two sizes are known to differ."""

    def rows(self, like: Array, count: Size, /) -> Array:
        """An empty array [count, 0]: the form in which a size survives every tracer."""

    def extent(self, index: Array, argument: str, /) -> Size:
        """One more than the largest index. `argument` is what to ask for if that is unknown."""

    def dtype_name(self, x: Array, /) -> str: ...
    def has_fixed_shapes(self, mask: Array, /) -> bool:
        """Whether no shape may depend on the mask's values, as under `jax.jit`."""

    def default_int(self) -> Any: ...
    def default_float(self) -> Any: ...
    def promote_types(self, a: Any, b: Any, /) -> Any: ...
    def cast(self, x: Array, dtype: Any, /) -> Array: ...
    def stop_gradient(self, x: Array, /) -> Array: ...
    def full(self, like: Array, shape: Sequence[Size], value: float, dtype: Any, /) -> Array: ...
    def arange(self, like: Array, count: Size, /) -> Array: ...
    def moveaxis(self, x: Array, source: int, destination: int, /) -> Array: ...
    def broadcast_to(self, x: Array, shape: Sequence[Size], /) -> Array: ...
    def concatenate(self, arrays: Sequence[Array], axis: int = 0, /) -> Array: ...
    def stack(self, arrays: Sequence[Array], axis: int, /) -> Array: ...
    def einsum(self, formula: str, /, *arrays: Array) -> Array: ...
    def amax(self, x: Array, axis: int, /) -> Array: ...
    def amin(self, x: Array, axis: int, /) -> Array: ...
    def maximum(self, a: Array | float, b: Array | float, /) -> Array: ...
    def minimum(self, a: Array | float, b: Array | float, /) -> Array: ...
    def where(self, condition: Array, a: Any, b: Any, /) -> Array: ...
    def cumsum(self, x: Array, axis: int = 0, /) -> Array: ...
    def stable_argsort(self, x: Array, /) -> Array: ...

    def nonzero(self, mask: Array, /) -> Array:
        """The positions at which a mask of one axis holds. Not with fixed shapes."""

    def while_loop(
        self, condition: Callable[..., Array], step: Callable[..., Any], state: Any, /
    ) -> Any:
        """Replaces the tuple `state` by `step(*state)` for as long as `condition(*state)`."""

    def split(self, x: Array, sizes: Sequence[Size], axis: int = -1, /) -> Sequence[Array]:
        """Consecutive pieces of these lengths, which add up to the length of the axis."""

    def take(self, x: Array, index: Array, /) -> Array:
        """The rows of `x` at indices that are all in range."""

    def scatter(self, values: Array, index: Array, count: Size, operation: str, /) -> Array:
        """`count` rows, each the "sum", "mul", "max" or "min" of the values sent to it.

        The indices are all in range. An empty row holds 0, or 1 for "mul".
        """

    def all_to_all(self, x: Array, count: int, devices: Any, /) -> Array:
        """Sends the nth of `count` blocks of rows to the nth device, and gives those received."""

    def pullback(self, function: Callable[..., Array], *primals: Array) -> Callable[[Array], Any]:
        """The function from a cotangent of `function(*primals)` to those of the primals."""

    def abs(self, x: Array, /) -> Array: ...
    def expm1(self, x: Array, /) -> Array: ...
    def log1p(self, x: Array, /) -> Array: ...
    def exp(self, x: Array, /) -> Array: ...
    def log(self, x: Array, /) -> Array: ...
    def sqrt(self, x: Array, /) -> Array: ...
    def floor(self, x: Array, /) -> Array: ...
    def ceil(self, x: Array, /) -> Array: ...
    def sin(self, x: Array, /) -> Array: ...
    def cos(self, x: Array, /) -> Array: ...
    def isfinite(self, x: Array, /) -> Array: ...

    def as_input_of(self, x: Array, weight: Array, /) -> Array:
        """`x` in a float dtype that `linear` would take it in, for steps that come before that."""

    def linear(self, x: Array, weight: Array, bias: Array, /) -> Array: ...
    def activation(self, name: str, x: Array, /) -> Array: ...
    def softmax(self, x: Array, axis: int, /) -> Array: ...
    def log_softmax(self, x: Array, axis: int, /) -> Array: ...

    def uniform(self, like: Array, key: Any, /) -> Array:
        """float32 on [0, 1), from a JAX key, or from a torch generator or the global one."""

    def is_sparse(self, value: Any, /) -> bool: ...

    def sparse_parts(self, matrix: Any, /) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the framework's sparse matrix."""

    def sparse(self, rows: Array, cols: Array, values: Array, shape: Sequence[Size], /) -> Any:
        """A COO matrix that keeps the entries as they are given."""

    def with_values(self, matrix: Any, values: Array, /) -> Any:
        """The same sparse matrix with other values, in the order of `sparse_parts`."""


def widen(xp: Namespace, x: Array) -> Array:
    """16-bit floats as float32, so that a composition rounds once, at its end."""
    return xp.cast(x, "float32") if x is not None and xp.dtype_name(x) in HALF_FLOATS else x


def lift(x: Array, ndim: int) -> Array:
    """`x` with axes of length 1 appended, so that it broadcasts from the left."""
    return x if x.ndim >= ndim else x[(..., *[None] * (ndim - x.ndim))]


def with_batch_at(xp: Namespace, x: Array, axis: int | None, place: int, size: Size) -> Array:
    """`x` with its batch axis moved to `place`, or repeated there if it has none."""
    if axis is None:
        x, axis = xp.broadcast_to(x[None], (size, *x.shape)), 0
    return xp.moveaxis(x, axis, place)
