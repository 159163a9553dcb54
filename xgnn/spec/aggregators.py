"""Runs the `aggr` of a convolution, which is a kernel's reduction or a module of any library."""

from collections.abc import Callable, Mapping
from typing import Any

from xgnn import messages, ops
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.ops.frameworks import namespace
from xgnn.spec.modules import is_untouched, spec_of

# The names that need no module. "std" has one, since PyG rounds small deviations down to 0.
_KERNELS = {"add": "sum"} | {name: name for name in ("sum", "mean", "max", "min", "mul", "var")}


def kernel_named(aggr: object) -> str | None:
    """Returns the `reduce` of [`aggregate`][xgnn.ops.aggregate] that an `aggr` option names.

    It returns None if the option needs a module, as `"softmax"` or a list does.
    """
    return _KERNELS.get(aggr) if isinstance(aggr, str) else None


def kernel_of(aggr: object, module: Any) -> str | None:
    """The `reduce` that computes the same as a layer's `aggr_module` or `aggr`, or None."""
    if module is None:
        return kernel_named(aggr)
    found: str | None = vars(type(spec_of(module))).get("reduction")
    return found if found is not None and is_untouched(module) else None


def aggregate_by(aggr: Callable[..., Array], groups: Graph, x: Array, dim: int = 0) -> Array:
    """Runs an aggregation module on grouped rows, and returns a row for each group.

    Args:
        aggr: The aggregation, as `forward` gets it. One that is not xgnn's is called as PyG's
            aggregations are, and in eager mode it gets no padded rows.
        groups: The grouping of the rows, from [`group_rows`][xgnn.ops.group_rows], or a graph to
            aggregate over.
        x: The values.
        dim: The axis of the rows in `x`.
    """
    if spec_of(aggr) is not None:
        return aggr(x, groups, dim=dim)
    xp, index = namespace(x=x)[0], ops.targets(groups)
    if (real := ops.real_rows(index)) is not None:
        x, index = x[(*[slice(None)] * (dim % x.ndim), real)], index[real]
    index = xp.cast(index, xp.default_int())
    if real is None:
        messages.note_index(groups, "target", index)
    return aggr(x, index, dim_size=groups.num_targets, dim=dim)


def has_batch_norm(part: object) -> bool:
    if isinstance(part, list | tuple | Mapping):
        return any(map(has_batch_norm, part.values() if isinstance(part, Mapping) else part))
    parts = {} if (spec := spec_of(part)) is None else spec.all_parts()
    return bool(parts) and (type(spec).__name__ == "BatchNorm1d" or has_batch_norm(parts))
