"""Starts a recording, and lets the operators that a message calls find it."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.program import TARGET
from xgnn.messages.policy import is_dynamo, is_torch, narrowest
from xgnn.messages.recording import Fill, Recording, current

T = TypeVar("T")


def _recorded(
    graph: Graph, fill: Fill | None, function: Callable[[], T], fills_result: bool, width: int
) -> T:
    recording: Recording
    if is_torch(graph):
        from xgnn.messages.torch_eager import EagerRecording

        recording = EagerRecording(graph, fill)
    else:
        from xgnn.messages.jax_recording import JaxRecording

        recording = JaxRecording(graph, fill, fills_result)
    recording.narrowest = narrowest(graph, width)
    token = current.set(recording)
    try:
        return recording.around(function)
    finally:
        current.reset(token)


def fused(
    graph: Graph,
    fill: Fill | None,
    function: Callable[[], T],
    width: int,
    fills_result: bool = True,
) -> T:
    """Calls `function`, and computes its gathers over the graph only where they are reduced.

    `fill` copies a real edge's row into the padded rows of an array. It is None if there is no
    padding. Without `fills_result`, the padded rows of the result may be zeros, which saves JAX
    several copies of the result. `width` is that of the widest input.
    """
    if is_dynamo():
        from xgnn.messages import torch_compiled

        return torch_compiled.fused(graph, function)
    if current.get() is not None:  # a message that propagates
        return function()
    if is_torch(graph) and "torch._dynamo" in sys.modules:
        from xgnn.torch_bridge.internals import hidden_from_dynamo

        # After a break in its graph, `torch.compile` would go on to compile the recorder itself.
        return hidden_from_dynamo(_recorded)(graph, fill, function, fills_result, width)
    return _recorded(graph, fill, function, fills_result, width)


def _current() -> Recording | None:
    return None if is_dynamo() else current.get()


def settled(message: Callable[[], T]) -> T:
    """Calls `message`, and then computes any per-edge value that it has kept for later."""
    return message() if (recording := _current()) is None else recording.message(message)


def is_recorded() -> bool:
    """Whether a recording may be under way."""
    return is_dynamo() or current.get() is not None


def _noted(method: str, x: Any, *more: Any) -> Any:
    from xgnn.messages import torch_compiled

    torch_compiled.note(method, x, *more)
    return x


def padded(index: Array, x: Array, fill: Fill, repeats: bool = False) -> Array:
    """`fill(x)`, which changes only the rows where `index` is -1.

    With `repeats` it sets them to a real row, and otherwise to zeros.
    """
    if is_dynamo():
        return cast(Array, _noted("note_padded", fill(x), x, index))
    recording = _current()
    if recording is None or index is not recording.graph.by_target.index:
        return fill(x)
    return recording.padded(x, fill, repeats)


def note_index(graph: Graph, end: str, index: Array) -> None:
    """Tells a recording of an array that holds each edge's node at this end."""
    if is_dynamo():
        _noted("note_index", index, end, graph.by_target.index)
    elif (recording := _current()) is not None and recording.graph is graph:
        recording.indices.append((end, index))


def graph_behind(index: object, size: object) -> Graph | None:
    """The recording's graph, if these are the `index` and the `size_i` that it gave a step."""
    if (recording := _current()) is None or type(size) is not int:
        return None
    is_known = any(end == TARGET and x is index for end, x in recording.indices)
    return recording.graph if is_known and size == recording.graph.num_targets else None
