"""Decides whether a message is recorded."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from xgnn.core.graph import Graph
from xgnn.kernels import switches
from xgnn.messages.recording import current
from xgnn.messages.report import Report, plan_lines
from xgnn.messages.widths import hidden_width

MODES = ("auto", "always", "never")
# Recording and planning take a millisecond or two of Python, which eager torch repays only with
# about this many values on the edges. A GPU does more in that time.
FEWEST_VALUES = {"cpu": 1 << 19, "cuda": 1 << 23}
_MOST_NODES_PER_EDGE = 2
# A graph that would be small even at this width is not worth a look at the message's hidden layers.
_WIDE = 256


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
    """A context manager that sets when messages are fused.

    A fused message runs from its gathers to its reduction without storing a row for each edge. The
    setting applies to all threads. The environment variable `XGNN_FUSION` gives its first value.

    ```python
    import torch
    import xgnn

    x, edge_index = torch.randn(3, 16), torch.tensor([[0, 1, 2], [1, 2, 0]])
    with xgnn.fusion("never"):
        out = xgnn.ops.propagate(edge_index, lambda x_i, x_j: (x_j - x_i).relu(), x=x)
    ```

    Args:
        mode: `"auto"`, the default, fuses on graphs that are large enough to gain from it.
            `"always"` fuses at any size, and `"never"` turns fusion off.
    """
    with contextlib.ExitStack() as stack:
        if "jax" in sys.modules:
            from xgnn.xla_ffi.lowering import fusion_context

            stack.enter_context(fusion_context(mode))
        stack.callback(setattr, _setting, "mode", _setting.mode)
        _setting.mode = _checked("mode", mode)
        yield


def is_torch(graph: Graph) -> bool:
    return sys.modules.get("torch") is not None and isinstance(
        graph.by_target.index, sys.modules["torch"].Tensor
    )


def is_dynamo() -> bool:
    """Whether `torch.compile` is reading this code, and not running it."""
    return (
        sys.modules.get("torch") is not None and sys.modules["torch"].compiler.is_dynamo_compiling()
    )


def _torch_obstacle(graph: Graph, layer: Any) -> str | None:
    from xgnn.torch_bridge import internals, launch

    torch, index = sys.modules["torch"], cast(Any, graph.by_target.index)
    parts = list(layer.modules())[1:] if isinstance(layer, torch.nn.Module) else []
    if any([internals.has_hooks(part) for part in parts]):  # noqa: C419
        return "a module of the layer has a hook, which may ask for any value's gradient"
    if is_dynamo():
        is_fit = index.device.type == "cpu" or (index.is_cuda and not torch.version.hip)
        return None if is_fit and not internals.is_exporting() else "it is being exported"
    if internals.is_intercepted() or internals.in_dual_level():
        return "torch.func, forward mode, a trace or a dispatch mode sees each operation"
    return None if launch.has_kernels(index.device) else "no kernel runs on this device"


def _obstacle(graph: Graph, layer: object) -> str | None:
    if _setting.mode == "never" or switches.portable:
        return "fusion is off"
    if is_torch(graph):
        found = _torch_obstacle(graph, layer)
    else:
        from xgnn.messages.jax_recording import is_compiled

        found = None if is_compiled() else "JAX is not compiling it"
    if found is not None or is_dynamo():
        return found
    sizes = graph.num_edges, graph.num_sources, graph.num_targets
    if any(type(size) is not int for size in sizes):
        return "the sizes are symbolic"
    return "there are hardly any edges" if sizes[0] < 2 or 0 in sizes else None


def _node_counts(graph: Graph) -> tuple[int, int]:
    return graph.num_sources, graph.num_targets


def _is_large(graph: Graph, width: int) -> bool:
    edges, index = graph.num_edges, graph.by_target.index
    fewest = FEWEST_VALUES["cuda" if getattr(index, "is_cuda", False) else "cpu"]
    # With many more nodes than edges, the rows of the edges are not what takes the time.
    most = _MOST_NODES_PER_EDGE * edges
    if not is_dynamo():
        is_large = type(edges) is int and edges * width >= fewest
        return is_large and all(type(n) is int and n <= most for n in _node_counts(graph))
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    from xgnn.torch_bridge.internals import is_exporting

    # An export may put no bound on a size.
    if is_exporting() or not guard_or_false(edges * width >= fewest):
        return False
    return all([guard_or_false(n <= most) for n in _node_counts(graph)])  # noqa: C419


def _may_be_large(graph: Graph, width: int, layer: object, function: object) -> bool:
    """Whether the message is large at its inputs' width, or may be in a hidden layer.

    torch's weights tell that. JAX records only as it compiles, so there the recording decides.
    """
    if is_dynamo():  # one test of the size, since each is a reason to compile again
        return _is_large(graph, max(width, hidden_width(layer, function, graph.num_edges)))
    if _is_large(graph, width):
        return True
    if not _is_large(graph, _WIDE):
        return False
    return not is_torch(graph) or _is_large(graph, hidden_width(layer, function, graph.num_edges))


def narrowest(graph: Graph | None = None, width: int = 0) -> int:
    """The least row width that is fused, in a message whose inputs have this width.

    On narrower rows, the kernel's work for each edge outweighs the memory traffic that it saves.
    """
    if _setting.mode == "always":
        return 0
    if graph is None or is_torch(graph) or _is_large(graph, width) or not _is_large(graph, _WIDE):
        return 8
    return max(8, -(-FEWEST_VALUES["cpu"] // graph.num_edges))


def _plan() -> list[str] | None:
    return None if is_dynamo() else plan_lines.get()


def is_idle() -> bool:
    """Whether the mode is the default, and nothing is being compiled, recorded or planned."""
    if is_dynamo() or _setting.mode != "auto":
        return False
    return current.get() is None and plan_lines.get() is None


def announce(graph: Graph, layer: object, kind: str = "", text: str = "") -> None:
    """Begins a message's part of the plan, if one is being made."""
    if (lines := _plan()) is not None:
        name = "ops.propagate" if layer is None else type(getattr(layer, "spec", layer)).__name__
        lines.append(f"{name}, on {graph.num_edges:,} edges")
        Report(graph, "").note(kind, text)


def is_worthwhile(graph: Graph, width: int, layer: object, function: object = None) -> bool:
    """Whether to record a message on inputs of this width. `xgnn.plan` records all that it can."""
    is_wanted = _setting.mode == "always" or _may_be_large(graph, width, layer, function)
    if _plan() is None:
        return is_wanted and _obstacle(graph, layer) is None
    if (obstacle := _obstacle(graph, layer)) is not None:
        announce(graph, layer, "stored", f"every step, because {obstacle}")
    elif is_wanted:
        announce(graph, layer)
    else:
        is_sparse = max(_node_counts(graph)) > _MOST_NODES_PER_EDGE * graph.num_edges
        reason = (
            "has far more nodes than edges" if is_sparse else "is too small to gain from fusion"
        )
        announce(graph, layer, "stored", f"every step, because the graph {reason}")
        Report(graph, "").heading("With more edges, it would run like this:")
    return obstacle is None
