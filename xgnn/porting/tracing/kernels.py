"""Lowers xgnn's own ops. A gather, a reduction or a softmax becomes the step that torch's would."""

from collections.abc import Callable
from typing import Any, cast

from torch import Tensor

from xgnn.core.graph import Graph
from xgnn.core.primitives import DST, EDGE, PRIMITIVES, Contract, Fold, Primitive, Softmax
from xgnn.core.primitives.fold import OPERATIONS
from xgnn.porting.program import Length
from xgnn.porting.tracing.indexing import gather, reduce
from xgnn.porting.tracing.internals import check
from xgnn.porting.tracing.recorder import Lowering, Recorder

_ROWS = {
    "num_sources": ("src", "key", "value", "src_norm", "gate_src"),
    "num_targets": ("dst", "query", "dst_norm", "best", "ties"),
    "num_edges": ("edge", "scores", "gate_edge", "weight"),
}


def _tie_sizes(call: Primitive, graph: Graph) -> None:
    """Tells the trace which sizes are equal. The kernels check that only when they run."""
    for count, names in _ROWS.items():
        for x in [getattr(call, name, None) for name in names]:
            if x is not None and not (count == "num_edges" and getattr(call, "loops", False)):
                check(x.shape[0] == getattr(graph, count))


def _as_message_step(rec: Recorder, out: Tensor, call: Any, graph: Any) -> Any:
    given = {name for name in call.array_fields if getattr(call, name) is not None}
    source, target, size = graph.by_source.index, graph.by_target.index, graph.num_targets
    if isinstance(call, Softmax):
        return rec.emit("softmax", out, x=call.scores, index=target, size=Length(size))
    if isinstance(call, Fold) and given == {"edge"} and "arg" not in OPERATIONS[call.operation]:
        return reduce(rec, cast(Tensor, call.edge), target, size, OPERATIONS[call.operation])
    if not isinstance(call, Contract) or call.loops:
        return None
    x = cast(Tensor, call.full_operand())
    if call.out == EDGE and given in ({"src"}, {"dst"}) and call.edge_axes == x.ndim - 1:
        return gather(rec, x, source if given == {"src"} else target)
    if call.out != DST or given - {"dst_norm"} != {"edge"}:
        return None
    total = reduce(rec, x, target, size, "sum")
    return (
        total if call.dst_norm is None else total / call.dst_norm.reshape(-1, *[1] * (x.ndim - 1))
    )


def _lowering(cls: type[Primitive]) -> Callable[..., Any]:
    def lower(rec: Recorder, out: Any, /, **args: Any) -> Any:
        call = cls.assemble(list(args.values()))
        fields = call.by_name()
        if (graph := fields.get("graph")) is not None:
            _tie_sizes(call, graph)
            (fields["graph"],) = rec.add("given_links", [((), "")], arrays=list(sum(graph, ())))
            if (found := _as_message_step(rec, out, call, graph)) is not None:
                return found
        return rec.emit(f"xgnn.{cls.name}", out, **fields)

    return lower


LOWERINGS = {f"xgnn.{x.name}": Lowering(_lowering(x)) for x in PRIMITIVES if not x.is_variadic}
