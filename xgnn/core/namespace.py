"""The array functions that each framework's adapter provides, and a few built on them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Protocol, TypeVar, overload

from xgnn.core.arrays import Array, ArrayT, DType, Mask, OptionalT, Size, SparseMatrix

HALF_FLOATS = ("float16", "bfloat16")
FLOATS = ("float32", "float64", *HALF_FLOATS)

T = TypeVar("T")
Result_co = TypeVar("Result_co", covariant=True)


class Computation(Protocol[Result_co]):
    """A primitive, whose kernel returns what its portable form does: an array, or a tuple."""

    def portable(self, xp: "Namespace") -> Result_co: ...


class Namespace(Protocol):
    """The array functions of one framework, which the code calls `xp`.

    A dtype is the framework's own, or a name such as "int32". An argument `like` gives the device.
    """

    def run(self, primitive: Computation[T], /) -> T:
        """The primitive's output, or the tuple of them, with every transform supported."""

    def remembered(
        self, sources: Sequence[Array | None], label: Hashable, compute: Callable[[], T], /
    ) -> T:
        """`compute()`, which depends only on `sources` and `label`, perhaps from an earlier call.

        Eager torch keeps it while the first source lives and none changes. A trace keeps nothing.
        """

    def checked_once(
        self, sources: Sequence[Array | None], label: Hashable, check: Callable[[], T], /
    ) -> T:
        """As `remembered`, for a check that waits for the device. Eager JAX keeps that too."""

    def shared(
        self,
        source: object,
        label: Hashable,
        compute: Callable[[], T],
        fits: Callable[[T], bool],
        /,
    ) -> T:
        """As `checked_once`, but never stale: for an array that can change, `fits` checks it.

        Only the latest few results are kept, and each only while its source lives.
        """

    def raises_at_once(self, x: Array, /) -> bool:
        """Whether the kernels that read `x` raise for a bad index: eagerly, and on the CPU."""

    def can_read(self, x: Array, /) -> bool:
        """Whether Python may branch on the values of `x`: nothing traces or captures the call."""

    def asarray(self, value: object, like: Array | None = None, /) -> Array:
        """The framework's array as it is, or a NumPy array converted."""

    def shape(self, x: Array, /) -> tuple[Size, ...]:
        """The shape for checks and messages. `torch.jit.trace` does not record it."""

    def known_size(self, x: Array, /) -> int:
        """The number of elements, or 0 in a trace that leaves it free."""

    def differ(self, a: Size, b: Size, /) -> bool:
        """Whether two sizes are known to differ."""

    def coincide(self, a: Size, b: Size, /) -> bool:
        """Whether they are known to be equal. Asking puts no condition on a trace's sizes."""

    def rows(self, like: Array, count: Size, /) -> Array:
        """An empty array [count, 0]: the form in which a size survives every tracer."""

    def extent(self, index: Array, argument: str, /) -> Size:
        """One more than the largest index. `argument` is what to ask for if that is unknown."""

    def has_fixed_shapes(self, mask: Array, /) -> bool:
        """Whether no shape may depend on the mask's values, as under `jax.jit`."""

    def is_autocast(self, x: Array, /) -> bool:
        """Whether torch's autocast is on for the device of `x`."""

    def is_on_cpu(self, x: Array, /) -> bool:
        """For choices of speed alone. A JAX tracer counts as being on the default backend."""

    def are_plain_floats(self, x: Array, /, *others: Array | None) -> bool:
        """Whether a kernel may stand for the framework's product of these.

        They are dense and of one wide dtype, and no autocast, export or tool expects that product.
        """

    def equal(self, a: Array, b: Array, /) -> bool: ...
    def dtype_name(self, x: Array, /) -> str: ...
    def default_int(self) -> DType: ...
    def default_float(self) -> DType: ...
    def promote_types(self, a: DType, b: DType, /) -> DType: ...
    def cast(self, x: ArrayT, dtype: DType, /) -> ArrayT: ...
    def stop_gradient(self, x: ArrayT, /) -> ArrayT: ...
    def full(
        self, like: ArrayT, shape: Sequence[Size], value: float, dtype: DType, /
    ) -> ArrayT: ...
    def arange(self, like: ArrayT, count: Size, /) -> ArrayT: ...
    def moveaxis(self, x: ArrayT, source: int, destination: int, /) -> ArrayT: ...
    def broadcast_to(self, x: ArrayT, shape: Sequence[Size], /) -> ArrayT: ...
    def concatenate(self, arrays: Sequence[ArrayT], axis: int = 0, /) -> ArrayT: ...
    def stack(self, arrays: Sequence[ArrayT], axis: int, /) -> ArrayT: ...
    def einsum(self, formula: str, /, *arrays: ArrayT) -> ArrayT: ...
    def amax(self, x: ArrayT, axis: int, /) -> ArrayT: ...
    def amin(self, x: ArrayT, axis: int, /) -> ArrayT: ...
    def maximum(self, a: ArrayT | float, b: ArrayT | float, /) -> ArrayT: ...
    def minimum(self, a: ArrayT | float, b: ArrayT | float, /) -> ArrayT: ...
    def cumsum(self, x: ArrayT, axis: int = 0, /) -> ArrayT: ...
    def stable_argsort(self, x: ArrayT, /) -> ArrayT: ...
    def take_along_axis(self, x: ArrayT, indices: Array, axis: int, /) -> ArrayT: ...
    def atan2(self, y: ArrayT, x: ArrayT, /) -> ArrayT: ...

    @overload
    def where(self, condition: Array, a: float, b: float, /) -> Array: ...
    @overload
    def where(self, condition: Array, a: ArrayT | float, b: ArrayT | float, /) -> ArrayT: ...

    def nonzero(self, mask: ArrayT, /) -> ArrayT:
        """The positions at which a mask of one axis holds. Not with fixed shapes."""

    def while_loop(self, condition: Callable[..., Array], step: Callable[..., T], state: T, /) -> T:
        """Replaces the tuple `state` by `step(*state)` for as long as `condition(*state)`."""

    def on_host(
        self,
        name: str,
        function: Callable[..., Sequence[object]],
        shapes: Sequence[Sequence[Size]],
        dtype: DType,
        /,
        *arrays: ArrayT,
    ) -> Sequence[ArrayT]:
        """In a trace, the NumPy arrays that `function` makes when it runs.

        JAX calls back, `torch.compile` breaks its graph, and torch's other tracers raise.
        """

    def split(self, x: ArrayT, sizes: Sequence[Size], axis: int = -1, /) -> Sequence[ArrayT]:
        """Consecutive pieces of these lengths, which add up to the length of the axis."""

    def take(self, x: ArrayT, index: Array, /) -> ArrayT:
        """The rows of `x` at indices that are all in range."""

    def take_sparsely(self, x: ArrayT, index: Array, /) -> ArrayT:
        """`take` from a matrix, whose gradient is sparse if the framework has such gradients."""

    def top_k(self, x: ArrayT, k: int, /) -> tuple[ArrayT, ArrayT]:
        """The k largest values along the last axis, the largest first, and their positions."""

    def scatter(self, values: ArrayT, index: Array, count: Size, operation: str, /) -> ArrayT:
        """`count` rows, each the "sum", "mul", "max" or "min" of the values sent to it.

        The indices are all in range. An empty row holds 0, or 1 for "mul".
        """

    def all_to_all(self, x: ArrayT, count: int, devices: object, /) -> ArrayT:
        """Sends the nth of `count` blocks of rows to the nth device, and gives those received."""

    def all_sum(self, x: ArrayT, count: int, devices: object, /) -> ArrayT:
        """The sum of `x` over the `count` devices, on each of them."""

    def pullback(
        self, function: Callable[..., ArrayT], /, *primals: ArrayT
    ) -> Callable[[ArrayT], Sequence[ArrayT]]:
        """The function from a cotangent of `function(*primals)` to those of the primals."""

    def value_and_gradients(
        self, function: Callable[..., ArrayT], constants: Mapping[str, object], /, *primals: ArrayT
    ) -> tuple[ArrayT, Sequence[ArrayT]]:
        """`function(constants, *primals)`, and the gradients of its sum. Its messages are fused.

        The results are differentiable in turn, unless torch's gradients are off.
        """

    def exp(self, x: ArrayT, /) -> ArrayT: ...
    def log(self, x: ArrayT, /) -> ArrayT: ...
    def sqrt(self, x: ArrayT, /) -> ArrayT: ...
    def floor(self, x: ArrayT, /) -> ArrayT: ...
    def ceil(self, x: ArrayT, /) -> ArrayT: ...
    def isfinite(self, x: Array, /) -> Mask: ...

    def as_input_of(self, x: ArrayT, weight: Array, /) -> ArrayT:
        """`x` in a float dtype that `linear` would take it in, for steps that come before that."""

    def linear(self, x: ArrayT, weight: Array, bias: Array | None, /) -> ArrayT: ...
    def matmul(self, a: ArrayT, b: Array, option: Hashable, /) -> ArrayT:
        """Of two matrices, in their own dtype whatever autocast says. See `Precision`."""

    def elementwise(self, name: str, x: ArrayT, /) -> ArrayT: ...
    def softmax(self, x: ArrayT, axis: int, /) -> ArrayT: ...
    def log_softmax(self, x: ArrayT, axis: int, /) -> ArrayT: ...

    def qr(self, x: ArrayT, /) -> ArrayT:
        """The orthonormal factor of each matrix in the last two axes."""

    def fused_attention(
        self,
        query: ArrayT,
        key: Array,
        value: Array,
        mask: Array | None,
        dropout: float,
        formula: Callable[[Array, Array, Array, Array | None], Array],
        /,
    ) -> ArrayT | None:
        """The framework's kernel for `formula(query, key, value, mask)`, or None if it has none.

        That is softmax attention on [sets, heads, rows, width], and gives the higher derivatives.
        """

    def map_blocks(
        self,
        function: Callable[..., ArrayT],
        arrays: Sequence[Array],
        size: int,
        axis: int,
        seed: Array | None,
        /,
    ) -> ArrayT:
        """`function(key, *blocks)` for blocks of this size along `axis`, joined along it again.

        The backward pass runs each block again. In JAX `key` is for `uniform`, and comes from a
        `seed` in [0, 1). Without one, and in torch, it is None.
        """

    def uniform(self, like: ArrayT, key: object, /) -> ArrayT:
        """float32 on [0, 1), from a JAX key, or from a torch generator or the global one."""

    def is_sparse(self, value: object, /) -> bool: ...

    def sparse_parts(self, matrix: SparseMatrix, /) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the framework's sparse matrix."""

    def sparse(
        self, rows: Array, cols: Array, values: Array, shape: Sequence[Size], /
    ) -> SparseMatrix:
        """A COO matrix that keeps the entries as they are given."""

    def sparse_like(
        self, matrix: SparseMatrix, rows: Array, cols: Array, values: Array, /
    ) -> SparseMatrix:
        """A matrix in the format of `matrix`, from entries that are sorted by row and column.

        Any padded entries come last, with a row past the end. Each value may be an array.
        """

    def with_values(self, matrix: SparseMatrix, values: Array, /) -> SparseMatrix:
        """The same sparse matrix with other values, in the order of `sparse_parts`."""


def widen(xp: Namespace, x: OptionalT) -> OptionalT:
    """16-bit floats as float32, so that a composition rounds once, at its end."""
    return xp.cast(x, "float32") if x is not None and xp.dtype_name(x) in HALF_FLOATS else x


def lift(x: ArrayT, ndim: int) -> ArrayT:
    """`x` with axes of length 1 appended, so that it broadcasts from the left."""
    return x if x.ndim >= ndim else x[(..., *[None] * (ndim - x.ndim))]


def along(xp: Namespace, axis: int, function: Callable[[Array], Array], x: Array) -> Array:
    """A function of rows, applied along this axis."""
    return xp.moveaxis(function(xp.moveaxis(x, axis, 0)), 0, axis) if axis else function(x)


def with_batch_at(xp: Namespace, x: Array, axis: int | None, place: int, size: Size) -> Array:
    """`x` with its batch axis moved to `place`, or repeated there if it has none."""
    if axis is None:
        x, axis = xp.broadcast_to(x[None], (size, *x.shape)), 0
    return xp.moveaxis(x, axis, place)
