"""Finds a softmax over groups that is spelt out in scatters and gathers, as PyG's is."""

from xgnn.porting.builder import Builder
from xgnn.porting.program import Length, Ref, Step

_NEGLIGIBLE = 1e-16  # beside a sum of at least 1


def _operands(builder: Builder, ref: object, op: str) -> list[object]:
    step = builder.producer(ref, op)
    is_plain = step is not None and step.args.get("alpha", 1) == 1
    return [step.args.get(name) for name in ("x", "other")] if step and is_plain else [None, None]


def _spread(builder: Builder, ref: object, how: str) -> Step | None:
    """The reduction, if this value gathers its result back to each member of a group."""
    if (gather := builder.producer(ref, "gather")) is None:
        return None
    rows = gather.args["x"]
    total, more = _operands(builder, rows, "add")
    if how == "sum" and isinstance(more, float) and 0 <= more <= _NEGLIGIBLE:
        rows = total
    step = builder.producer(rows, "reduce")
    is_fit = step and (step.args["how"], step.args["index"]) == (how, gather.args["index"])
    return step if is_fit else None


def _undetached(builder: Builder, ref: Ref) -> object:
    return step.args["x"] if (step := builder.producer(ref, "stop_gradient")) else ref


def as_softmax(builder: Builder, step: Step) -> Step:
    if step.op != "div" or step.args.get("rounding_mode"):
        return step
    weights, total = step.args["x"], _spread(builder, step.args["other"], "sum")
    scores, shift = _operands(builder, _operands(builder, weights, "exp")[0], "sub")
    peak = _spread(builder, shift, "max")
    if total is None or peak is None or total.args["x"] != weights:
        return step
    if (_undetached(builder, peak.args["x"]), peak.args["index"]) != (scores, total.args["index"]):
        return step
    size = Length(total.outputs[0].shape[0])
    return step._replace(
        op="softmax", args={"x": scores, "index": total.args["index"], "size": size}
    )
