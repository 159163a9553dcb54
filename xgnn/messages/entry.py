"""Decides whether a message is recorded, and lets the operators that it calls find the recording."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.program import TARGET
from xgnn.kernels import switches
from xgnn.messages.recording import Fill, Recording, current
from xgnn.messages.report import plan_lines

T = TypeVar("T")

MODES = ("auto", "always", "never")
# Recording and planning take a millisecond or two of Python, which eager torch repays only with
# about this many values on the edges. A GPU does more in that time.
FEWEST_VALUES = {"cpu": 1 << 19, "cuda": 1 << 23}


def _checked(name: str, mode: str) -> str:
    if mode not in MODES:
        raise ValueError(f"{name} is {mode!r}; expected one of {', '.join(MODES)}")
    return mode


@dataclass
class _Setting:
    mode: str


_setting = _Setting(_checked("XGNN_FUSION", os.environ.get("XGNN_FUSION", "").strip() or "auto"))


@contextlib.contextmanager
def fusion(mode: str) -> Iterator[None]:
    """Inside it, messages are fused "always", "never", or as by default: "auto", on large graphs.

    It acts on all threads, as the variable `XGNN_FUSION` does.
    """
    with contextlib.ExitStack() as stack:
        if "jax" in sys.modules:
            from xgnn.xla_ffi.lowering import fusion_context

            stack.enter_context(fusion_context(mode))
        stack.callback(setattr, _setting, "mode", _setting.mode)
        _setting.mode = _checked("mode", mode)
        yield


def _is_torch(graph: Graph) -> bool:
    return "torch" in sys.modules and isinstance(graph.by_target.index, sys.modules["torch"].Tensor)


def _is_dynamo() -> bool:
    """Whether `torch.compile` is reading this code, and not running it."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def _torch_obstacle(graph: Graph, layer: object) -> str | None:
    from xgnn.torch_bridge import internals, launch

    if _is_dynamo():
        return "torch.compile"
    if internals.is_intercepted() or internals.in_dual_level():
        return "torch.func, forward mode, an export or a dispatch mode sees each operation"
    parts = list(layer.modules())[1:] if isinstance(layer, sys.modules["torch"].nn.Module) else []
    if any(map(internals.has_hooks, parts)):
        return "a module of the layer has a hook, which may ask for any value's gradient"
    index: Any = graph.by_target.index
    return None if launch.has_kernels(index.device) else "no kernel runs on this device"


def _jax_obstacle(graph: Graph) -> str | None:
    from xgnn.messages.jax_recording import is_compiled

    if any(
        type(size) is not int for size in (graph.num_edges, graph.num_sources, graph.num_targets)
    ):
        return "the sizes are symbolic"
    return None if is_compiled() else "JAX is not compiling it"


def _obstacle(graph: Graph, layer: object) -> str | None:
    if _setting.mode == "never" or switches.portable:
        return "fusion is off"
    found = _torch_obstacle(graph, layer) if _is_torch(graph) else _jax_obstacle(graph)
    if found is None and (graph.num_edges < 2 or not graph.num_sources or not graph.num_targets):
        return "there are hardly any edges"
    return found


def is_worthwhile(graph: Graph, width: int) -> bool:
    """Whether messages from rows of this width are large enough to be recorded."""
    edges, index = graph.num_edges, graph.by_target.index
    fewest = FEWEST_VALUES["cuda" if getattr(index, "is_cuda", False) else "cpu"]
    if _setting.mode == "always" or (not _is_dynamo() and plan_lines.get() is not None):
        return True
    return type(edges) is int and edges * width >= fewest


def _recording(graph: Graph, fill: Fill | None) -> Recording:
    if _is_torch(graph):
        from xgnn.messages.torch_eager import EagerRecording

        return EagerRecording(graph, fill)
    from xgnn.messages.jax_recording import JaxRecording

    return JaxRecording(graph, fill)


def fused(graph: Graph, fill: Fill | None, layer: object, function: Callable[[], T]) -> T:
    """`function()`, in which what is gathered over the graph is computed only where it is reduced.

    `fill` gives the padded rows of an array a real edge's. It is None if there is no padding.
    """
    if _obstacle(graph, layer) is not None or current.get() is not None:
        return function()
    token = current.set(recording := _recording(graph, fill))
    try:
        return recording.around(function)
    finally:
        current.reset(token)


def _current() -> Recording | None:
    return None if _is_dynamo() else current.get()


def settled(message: Callable[[], T]) -> T:
    """`message()`. Any value of the edges that it has kept for later is real after this."""
    return message() if (recording := _current()) is None else recording.message(message)


def is_recorded() -> bool:
    return _current() is not None


def padded(index: Array, x: Array, fill: Fill, repeats: bool = False) -> Array:
    """`fill(x)`, which changes only the rows at which `index` is -1: to a real one, if `repeats`."""
    recording = _current()
    if recording is None or index is not recording.graph.by_target.index:
        return fill(x)
    return recording.padded(x, fill, repeats)


def note_index(graph: Graph, end: str, index: Array) -> None:
    """Tells a recording of an array that holds each edge's node at this end."""
    if (recording := _current()) is not None and recording.graph is graph:
        recording.indices.append((end, index))


def graph_behind(index: object, size: object) -> Graph | None:
    """The recording's graph, if these are the `index` and the `size_i` that it gave a step."""
    if (recording := _current()) is None or type(size) is not int:
        return None
    is_known = any(end == TARGET and x is index for end, x in recording.indices)
    return recording.graph if is_known and size == recording.graph.num_targets else None
