"""Fuses a message under `torch.compile`.

The first stage, Dynamo, reads Python and does not run it, so nothing can be recorded there. It
makes its usual graph, and the message's nodes are then moved into one function. The second stage,
AOTAutograd, runs that function, and the message is recorded then. As in JAX, every operation is
also traced as it was written, and the compiler removes those whose results go unread.
"""

import contextlib
import operator
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor, fx

from xgnn.core.graph import Graph, graph_of
from xgnn.core.program import Program
from xgnn.messages.policy import narrowest
from xgnn.messages.rows import Rows, Unfusable
from xgnn.messages.torch_checksums import edge_data, watched
from xgnn.messages.torch_probes import Probe, tensors_in
from xgnn.messages.torch_recording import METADATA, Call, TorchRecording
from xgnn.torch_bridge import internals, subclassing
from xgnn.torch_bridge.compiling import TRACED_KINDS, HigherOrderOperator, comptime, nodes_of

T = TypeVar("T")


class TracedRecording(TorchRecording):
    kinds = TRACED_KINDS

    def __init__(self, graph: Graph, arguments: Sequence[Tensor]) -> None:
        """`arguments` are the compiled function's own, which the caller can still write to."""
        super().__init__(graph, None)
        self.narrowest, self._arguments = narrowest(), arguments
        self._notes: dict[int, tuple[Tensor, Rows]] = {}  # the tensor keeps its id from others

    def run(self, graph: Graph, program: Program, arrays: Sequence[Any]) -> Sequence[Any]:  # type: ignore[override]
        outputs, data = list(super().run(graph, program, arrays)), edge_data(program, arrays)
        given = [x for x in data if any(subclassing.is_alias(x, y) for y in self._arguments)]
        place = -1 if program.sinks[0].kind == "softmax" else 0  # an output that has a gradient
        outputs[place] = watched(outputs[place], given)
        return outputs

    def formula(self, x: object) -> Rows | None:
        return self._notes.get(id(x), (None, None))[1]

    def _forget_notes(self, changed: Sequence[Tensor]) -> None:
        for key, (x, _) in list(self._notes.items()):
            if any(subclassing.is_alias(x, target) for target in changed):
                del self._notes[key]

    def call(self, call: Call) -> Any:
        if call.name in METADATA:
            return call()
        found: Any = None
        with contextlib.suppress(Unfusable):
            found = self.followed(call)[0]
        if type(found) in self.kinds:
            return found
        self.protect(written := call.written())
        self._forget_notes(written)
        out = call()
        pairs = zip(out, found, strict=True) if type(found) in (tuple, list) else [(out, found)]
        for x, result in pairs:
            if isinstance(result, Probe | Rows):
                self._notes[id(x)] = x, result.rows if isinstance(result, Probe) else result
        return out

    def unfollowed(self, call: Call) -> Any:
        """Runs a call that has a graph of its own, such as a checkpoint or an autograd Function.

        Such a call may write to any argument, or return one with another gradient.
        """
        with self.paused():
            self.protect(call.tensors)
            out = call()
            self._forget_notes([*call.tensors, *tensors_in(out)])
        return out

    def note_padded(self, out: Tensor, x: Tensor, index: Tensor) -> None:
        with subclassing.without_torch_function(), contextlib.suppress(Unfusable):
            if index is self.index:
                self._notes[id(out)] = out, self.unchanged(x, False)

    def note_index(self, index: Tensor, end: str, own: Tensor) -> None:
        if own is self.index:
            self.indices.append((end, index))


@dataclass
class _Region:
    """The graph's nodes after `start`. Each note calls a method of the recording after a node."""

    start: fx.Node
    graph: list[fx.Node | None]
    notes: dict[fx.Node, list[tuple[str, tuple[Any, ...]]]] = field(default_factory=dict)


_open: weakref.WeakKeyDictionary[fx.Graph, list[_Region]] = weakref.WeakKeyDictionary()


def _last(graph: fx.Graph) -> fx.Node:
    last: fx.Node = next(iter(reversed(graph.nodes)))
    return last


def _begin(context: Any) -> None:
    graph, arrays = context.graph(), nodes_of(context, "arrays")
    _open.setdefault(graph, []).append(_Region(_last(graph), arrays))


def _note(context: Any) -> None:
    method, *args = nodes_of(context, "note")
    for region in _open.get(graph := context.graph(), [])[-1:]:
        region.notes.setdefault(_last(graph), []).append((method, tuple(args)))


def _is_hook(target: object) -> bool:
    return "register_hook" in getattr(target, "__name__", str(target))


def _arguments_among(inputs: list[fx.Node]) -> list[fx.Node]:
    """The inputs of a message that are arguments of the whole graph, or views of those."""

    def tensors(nodes: Sequence[fx.Node]) -> list[Tensor]:
        return tensors_in([node.meta.get("example_value") for node in nodes])

    given = tensors(inputs[0].graph.find_nodes(op="placeholder"))
    return [
        node
        for node in inputs
        if any(subclassing.is_alias(x, y) for x in tensors([node]) for y in given)
    ]


def _as_function(
    region: _Region, nodes: list[fx.Node], inputs: list[fx.Node]
) -> Callable[..., Any]:
    steps = [(node, node.op, node.target, node.args, node.kwargs) for node in nodes]
    arguments = _arguments_among(inputs)

    def fused_message(*given: object) -> tuple[object, ...]:
        values: dict[fx.Node, Any] = dict(zip(inputs, given, strict=True))

        def run(recording: TracedRecording | None) -> tuple[object, ...]:
            for node, op, target, args, kwargs in steps:
                own, options = fx.map_arg((args, kwargs), values.__getitem__)
                if op == "call_method":
                    target, own = getattr(own[0], str(target)), own[1:]
                call = Call(target, own, options)
                is_nested = isinstance(target, HigherOrderOperator)
                values[node] = recording.unfollowed(call) if recording and is_nested else call()
                for method, about in region.notes.get(node, ()) if recording else ():
                    getattr(recording, method)(*fx.map_arg(about, values.__getitem__))
            return tuple([values[node] for node in nodes])

        graph = graph_of([node and values[node] for node in region.graph])
        # A hook needs all of a value's gradient, and may be set after the message has ended.
        later = [user.target for node in nodes for user in node.users]
        is_hooked = any(map(_is_hook, [*later, *[target for _, _, target, *_ in steps]]))
        # A backend that runs the graph as it is would compute the message twice.
        is_traced = type(graph.by_target.index) in TRACED_KINDS
        if internals.is_transformed() or is_hooked or not is_traced:
            return run(None)
        recording = TracedRecording(graph, tensors_in([values[node] for node in arguments]))
        return recording.around(lambda: run(recording))

    return fused_message


def _end(context: Any) -> None:
    if not (regions := _open.get(graph := context.graph())):
        return  # the graph broke inside the message
    region, everything = regions.pop(), list(graph.nodes)
    later = everything[everything.index(region.start) + 1 :]
    nodes = [node for node in later if node.op not in ("placeholder", "get_attr")]
    read: list[fx.Node] = []
    noted: Any = region.graph, list(region.notes.values())
    fx.map_arg(noted, read.append)
    read += [x for node in nodes for x in node.all_input_nodes]
    inputs = [x for x in dict.fromkeys(read) if x not in set(nodes)]
    is_whole = all(x.graph is graph for x in inputs) and all(x.op != "call_module" for x in nodes)
    if not nodes or not is_whole or regions:
        return
    for node in later:
        if node.op == "get_attr":
            nodes[0].prepend(node)
    with graph.inserting_before(nodes[0]):
        call = graph.call_function(_as_function(region, nodes, inputs), tuple(inputs))
    call.meta["example_value"] = tuple([node.meta.get("example_value") for node in nodes])
    # The first stage knows its values by these nodes, so each stays, as a member of the result.
    for position, node in enumerate(nodes):
        node.op, node.target = "call_function", operator.getitem
        node.args, node.kwargs = (call, position), {}


def fused(graph: Graph, function: Callable[[], T]) -> T:
    arrays = [*graph.by_source, *graph.by_target]  # noqa: F841  `_begin` reads it
    comptime(_begin)
    out = function()
    comptime(_end)
    return out


def note(*note: Tensor | str) -> None:
    """Makes the recording call the method `note[0]` with the other arguments, at this point."""
    comptime(_note)
