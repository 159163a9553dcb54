"""Takes the room for a model's `batch.max() + 1` from the `num_graphs` of the call's `Data`."""

from collections.abc import Mapping
from typing import Any

from xgnn.porting.builder import Builder
from xgnn.porting.passes.rewriting import builder_of
from xgnn.porting.program import Path, Program, Ref, Step


def _counted(builder: Builder, item: Step) -> Ref | None:
    """The array `x`, if the size that this step reads is `x.max() + 1`."""
    x, offset = item.args["x"], item.args["offset"]
    if (add := builder.producer(x, "add")) and add.args["other"] == add.args["alpha"] == 1:
        x, offset = add.args["x"], offset + 1
    if offset != 1 or not (largest := builder.producer(x, "amax")):
        return None
    x = largest.args["x"]
    if cat := builder.producer(x, "cat"):  # xgnn's pools append -1, so that `x` may be empty
        first, *rest = cat.args["tensors"]
        fills = [builder.producer(part, "full") for part in rest]
        x = first if all(fill and fill.args["fill_value"] == -1 for fill in fills) else x
    return x if isinstance(x, Ref) else None


def graph_counts(program: Program, values: Mapping[Path, Any]) -> dict[str, int]:
    """The capacities that the call's `values` settle, by name."""
    batches = [x for x in program.inputs if x.path[-1] == "batch"]
    counts = {x.value.ref: values.get((*x.path[:-1], "num_graphs")) for x in batches}
    known: dict[Ref | None, int] = {x: n for x, n in counts.items() if type(n) is int and n > 0}
    if not (known and program.capacities):
        return {}
    builder = builder_of(program)
    items = [x for x in program.steps if x.op == "item" and x.args["name"] in program.capacities]
    return {x.args["name"]: known[ref] for x in items if (ref := _counted(builder, x)) in known}
