"""Tells a batch norm inside a user's `message` or `edge_update` which of its rows are padding."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.namespace import lift
from xgnn.ops.frameworks import namespace

T = TypeVar("T")
Step: TypeAlias = Callable[..., Any]
# Given (x, flag, message), it returns x, and raises when it runs with a false flag.
Require: TypeAlias = Callable[[Any, Any, str], Any]


class _Running(threading.local):
    """What this thread's steps know of their padding. The last entry is the innermost step's.

    `torch.compile` cannot read a ContextVar. It also loses an assignment to an attribute that
    follows a tensor's hook or `torch.cond`, so an attribute could not be set back after a step.
    """

    def __init__(self) -> None:
        self.edges: list[tuple[Array, Require] | None] = [None]
        self.doubts: list[str] = []


_running = _Running()


def on_edges(step: Step, index: Array | None, require: Require) -> Step:
    """The step, whose padded edges have -1 in `index`. Without an index, none is padded."""

    def told(**given: object) -> Any:
        _running.edges.append(None if index is None else (index != -1, require))
        try:
            return step(**given)
        finally:
            _running.edges.pop()

    return told


def is_on_edges() -> bool:
    """Whether a step is running whose edges may be padded."""
    return _running.edges[-1] is not None


def with_unknown_padding(run: Callable[[], T], message: str) -> T:
    """Returns `run()`, in which a batch norm that takes statistics raises a `ValueError`.

    Use it where the input does not say which rows are padding. The error depends on no array's
    values, so a compiled program raises it while it is traced, or never. The parts must be called
    through `per_row`, `with_batch` or `without_padded_rows`.

    Args:
        run: The computation.
        message: The error's message, which should say how to mark the padding.
    """
    _running.doubts.append(message)
    try:
        return run()
    finally:
        _running.doubts.pop()


def is_padding_unknown() -> bool:
    """Whether `with_unknown_padding` is running."""
    return len(_running.doubts) > 0


def check_padding_is_known() -> None:
    """Raises inside `with_unknown_padding`. A batch norm calls it before it takes statistics."""
    if is_padding_unknown():
        raise ValueError(_running.doubts[-1])


def without_padding(x: Array, message: str) -> Any:
    """`x`, or an error if an edge of the running step is padded."""
    if (edges := _running.edges[-1]) is None:
        return x
    is_real, require = edges
    return require(x, is_real.all(), message)


def real_edges(x: Array, axes: Sequence[int]) -> tuple[Any, Any]:
    """`x`, and flags for its real edges that broadcast against it; None if no axis is the edges'.

    `axes` are those that a norm takes its statistics over.
    """
    if (edges := _running.edges[-1]) is None:
        return x, None
    is_real, xp = edges[0], namespace(x=x)[0]
    count, shape = xp.shape(is_real)[0], xp.shape(x)
    for axis in axes:
        if not xp.differ(shape[axis], count):
            return x, lift(is_real, len(shape) - axis)
    if count != 0 and any([xp.coincide(shape[axis] % count, 0) for axis in axes]):  # noqa: C419
        x = without_padding(
            x,
            "a batch norm in a message would count the padded edges, since an axis of its input "
            "merges the edges with something else; keep the edges on an axis of their own",
        )
    return x, None


def edges_as_batch(x: Array) -> tuple[Array, Array | None]:
    """Tells a norm that was called without `batch` which of its rows are padded edges.

    Returns `x` and a `batch`. Inside a user's `message` or `edge_update`, that `batch` has 0 for
    each real edge and -1 for each padded one. Anywhere else it is None.
    """
    if getattr(x, "ndim", 0) not in (2, 3):
        return x, None
    x, is_real = real_edges(x, [0, 2][: x.ndim - 1])
    if is_real is None:
        return x, None
    if is_real.ndim != x.ndim:
        problem = "a norm would count the padded edges, which must lie along its first axis"
        return without_padding(x, problem), None
    return x, ops.where(is_real.reshape(-1), 0, -1)
