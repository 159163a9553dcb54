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
    "target": "with the sum aggregation",
    "source": "with the sum at the source nodes",
    "max": "with the max aggregation",
    "min": "with the min aggregation",
    "softmax": "with the softmax and its weighted sum",
    EDGE: "in one pass that stores only its result",
}
# xgnn's own operators, by what they do in a message.
_OPERATORS = {
    "contract": "a gather or a sum over the edges",
    "fold": "a max, min or product over the edges",
}


def _is_zero(term: Term) -> bool:
    return term.op == "number" and float(term.detail) == 0


def _activation(term: Term) -> tuple[str, Sequence[Term]] | None:
    """The activation that ends in this step, with the other steps that it is made of."""
    if term.op == "mul":
        for x, gate in (term.args, term.args[::-1]):
            if gate.op == "sigmoid" and gate.args[0] is x:
                return "silu", [gate]
    if term.op == "where":
        test, chosen, other = term.args
        if test.op == "less_equal" and test.args[0] is other:
            return ("relu", [test]) if _is_zero(test.args[1]) and _is_zero(chosen) else None
        is_sign = test.op in ("less", "less_equal") and _is_zero(test.args[0])
        if is_sign and test.args[1] is chosen and other.op == "mul" and chosen in other.args:
            return "leaky_relu", [test, other]
    return None


def _named(term: Term) -> str:
    if term.op == "product":
        return f"Linear({term.args[0].width}, {term.width})"
    return found[0] if (found := _activation(term)) else _NAMES.get(term.op, term.op)


def _listed(terms: Iterable[Term]) -> str:
    steps = [x for x in terms if x.op not in _COLUMN_STEPS]
    inner = {x for found in map(_activation, steps) if found for x in found[1]}
    counts = collections.Counter(_named(x) for x in steps if x not in inner)
    return ", ".join(name if n == 1 else f"{n} x {name}" for name, n in counts.items())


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
        self._is_explained = False  # whether the plan already says why the next operation stops

    def note(self, kind: str, text: str) -> None:
        if self.lines is not None and text:
            self.lines.append(f"  {kind:<9}{text}")

    def heading(self, text: str) -> None:
        if self.lines is not None:
            self.lines.append(f"  {text}")

    def hoisted(self, steps: Sequence[Term]) -> None:
        if self.lines is not None and (listed := _listed(steps)):
            self.note("hoisted", f"to the nodes: {listed}")

    def deferred(self, product: Term) -> None:
        self.note("hoisted", f"to the nodes, after the sum: {_named(product)}")

    def matched(self, reduce: str, term: Term) -> None:
        what = {"mul": "a weight times x_j", EDGE: "stored rows"}.get(term.op, "x_j")
        self.note("matched", f"to a built-in kernel: the {reduce} of {what}")

    def fused(self, sink: Sink, is_min: bool = False) -> None:
        """A minimum runs as the maximum of the negated rows, which the plan leaves out."""
        if self.lines is None:
            return
        steps = in_order(sink.args[0].args if is_min else sink.args)
        large = [x for x in steps if is_large(x, self.device)]
        inside = _listed(x for x in steps if x not in large) or "reading the inputs"
        self.note("fused", f"{_SINKS['min' if is_min else sink.kind]}: {inside}")
        if large:
            size = block_size(self.graph, self.device)
            self.note("blocked", f"for {size:,} edges at a time: {_listed(large)}")

    def too_narrow(self, width: int) -> None:
        self.note("stored", f"because rows of fewer than {width} values gain nothing from fusion")
        self._is_explained = True

    def stopped(self, operation: str) -> None:
        """Notes that an operation could not be fused, and needed a stored row for each edge."""
        is_explained, self._is_explained = self._is_explained, False
        if self.lines is None or is_explained:
            return
        line, name = users_line(), operation.removeprefix("xgnn_")
        text = f"  {'stored':<9}because {_OPERATORS.get(name, name)} needs a row for each edge"
        text += f", at {line}" if line else ""
        if text not in self.lines:
            self.lines.append(text)
