"""What `xgnn.plan` says of each message. While no plan is being made, nothing is noted."""

import collections
import linecache
import sys
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import FrameType

from xgnn.core.graph import Graph
from xgnn.core.program import EDGE, PLACES, Sink, Term, in_order
from xgnn.messages.execution import block_size, is_large

# The lines of the plan that is being made.
plan_lines: ContextVar[list[str] | None] = ContextVar("plan", default=None)

_LIBRARIES = ("torch", "jax", "jaxlib", "flax", "equinox", "torch_geometric", "contextlib")
_COLUMN_STEPS = ("mix", "spread", "number", *PLACES)
_NAMES = {"total": "sum", "peak": "max", "less": "compare", "less_equal": "compare"}
_SINKS = {
    "target": "the sum",
    "source": "the sum at the sources",
    "max": "the max or min",
    "softmax": "the softmax-weighted sum",
    EDGE: "a stored row for each edge",
}


def _named(term: Term) -> str:
    if term.op == "product":
        return f"linear {term.args[0].width}x{term.width}"
    return _NAMES.get(term.op, term.op)


def _listed(terms: Iterable[Term]) -> str:
    counts = collections.Counter(_named(x) for x in terms if x.op not in _COLUMN_STEPS)
    return ", ".join(name if n == 1 else f"{name} ({n})" for name, n in counts.items())


def users_line() -> str:
    """The innermost line on the stack that is a user's; or else that of a built-in layer."""
    frame: FrameType | None = sys._getframe()
    built_in = ""
    while frame is not None and frame.f_code.co_name != "around":
        module = frame.f_globals.get("__name__", "")
        file, number = frame.f_code.co_filename, frame.f_lineno
        line = f"{file}:{number}: {linecache.getline(file, number).strip()}"
        if module.partition(".")[0] not in (*_LIBRARIES, "xgnn"):
            return line
        if not built_in and module.startswith(("xgnn.layers", "torch_geometric.nn")):
            built_in = line
        frame = frame.f_back
    return built_in


class Report:
    def __init__(self, graph: Graph, device: str) -> None:
        self.lines, self.graph, self.device = plan_lines.get(), graph, device

    def note(self, kind: str, text: str) -> None:
        if self.lines is not None and text:
            self.lines.append(f"  {kind:<9}{text}")

    def hoisted(self, steps: Sequence[Term]) -> None:
        if self.lines is not None:
            self.note("hoisted", _listed(steps))

    def deferred(self, product: Term) -> None:
        self.note("hoisted", f"{_named(product)}, past the sum")

    def matched(self, reduce: str, term: Term) -> None:
        what = {"mul": "a weight times x_j", EDGE: "stored rows"}.get(term.op, "x_j")
        self.note("matched", f"the {reduce} of {what}")

    def fused(self, sink: Sink) -> None:
        if self.lines is None:
            return
        steps = in_order(sink.args)
        large = [x for x in steps if is_large(x, self.device)]
        inside = _listed(x for x in steps if x not in large)
        self.note("fused", f"{inside or 'the gather'}, into {_SINKS[sink.kind]}")
        if large:
            size = block_size(self.graph, self.device)
            self.note("blocked", f"{_listed(large)}, for {size:,} edges at a time")

    def stopped(self, operation: str) -> None:
        """Notes that an operation could not be fused, and needed a stored row for each edge."""
        if self.lines is None:
            return
        line = users_line()
        text = f"  {'stored':<9}for {operation}{f', at {line}' if line else ''}"
        if text not in self.lines:
            self.lines.append(text)
