"""Calls a layer's parts with what they need and understand, such as the call's `batch`."""

from collections.abc import Callable
from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.ops.frameworks import framework_of, namespace
from xgnn.ops.members import Batch, GroupResults, Members
from xgnn.ops.padding import may_be_padded, with_stand_ins
from xgnn.ops.shards import Shard
from xgnn.ops.structure import edge_index_of
from xgnn.spec.edge_norms import is_padding_unknown
from xgnn.spec.hosts import host_named, host_of
from xgnn.spec.modules import is_generated, spec_of, takes, takes_batch_after


def batch_for(edge_index: object, batch: Batch) -> Batch:
    """Returns what a layer should pass to its norms as `batch`.

    If `edge_index` is a `Shard`, that is the shard, so that the norms take their statistics over
    all devices. Otherwise it is `batch`.
    """
    if not isinstance(edge_index, Shard):
        return batch
    if batch is not None and not isinstance(batch, Shard):
        raise ValueError("batch was given with a Shard, whose nodes are all of one graph; omit it")
    return edge_index


def _wants_edge_index(part: object) -> bool:
    """Whether it is a module of a user's or of PyG's that is written for an `edge_index`."""
    is_subclass = hasattr(type(part), "runs_only_a_spec") and not is_generated(part)
    if spec_of(part) is not None and not is_subclass:
        return False
    return type(part).__module__.startswith("torch_geometric") or takes(part, "edge_index")


def called(part: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Calls a part that a user may have replaced, with only the inputs that it understands.

    A part that was written for an `edge_index`, such as one of PyG's layers, gets an `edge_index`
    in place of a `Graph`. The keywords `batch` and `batch_size` are passed only if the part takes
    them.
    """
    if any([isinstance(x, Graph) for x in args]) and _wants_edge_index(part):  # noqa: C419
        args = tuple([edge_index_of(x) if isinstance(x, Graph) else x for x in args])
    if ("batch" in kwargs or "batch_size" in kwargs) and not takes_batch_after(part, len(args)):
        is_native = spec_of(part) is None or not getattr(spec_of(part), "takes_batch", False)
        unknown = [n for n in ("batch", "batch_size") if not (is_native and takes(part, n))]
        kwargs = {name: x for name, x in kwargs.items() if name not in unknown}
    return part(*args, **kwargs)


def _members(part: Any) -> list[object]:
    """A host may wrap a module of its library, and then lists it in `_members`."""
    return list(part._members()) if hasattr(type(part), "_members") else [part]


def _needs_masking(index: Array) -> bool:
    return is_padding_unknown() or may_be_padded(namespace(index=index)[0], index)


def _in_jax(part: Any, x: Array, batch: Batch) -> Array:
    from xgnn.spec.jax_edge_norms import masked  # which imports JAX

    members = _members(part)
    index = Members(x, batch).index if any(map(host_of, members)) else None
    is_padded = index is not None and _needs_masking(index)
    out: Array = masked(lambda: part(x), members, index)() if is_padded else part(x)
    return out


def _on_real_rows(part: Callable[..., Array], x: Array, batch: Batch) -> Array:
    """Calls a library's own module, and keeps the padded rows out of its batch norms."""
    if isinstance(batch, GroupResults) or (framework := framework_of(x)) is None:
        return part(x)
    if framework == "torch":
        return host_named("torch").on_real_rows(part, x, batch)
    return _in_jax(part, x, batch)


def without_padded_rows(part: Callable[..., Any], index: Array, *inputs: object) -> Any:
    """Returns `part(*inputs)`, in which no norm counts the rows that have -1 in `index`.

    Use it for a part that takes several inputs. For one input, `per_row` does this too.
    """
    framework = framework_of(index)
    if framework is None or not _needs_masking(index):
        return part(*inputs)
    if framework == "torch":
        return host_named("torch").masked(lambda: part(*inputs), index)()
    from xgnn.spec import jax_edge_norms  # which imports JAX

    return jax_edge_norms.masked(lambda: part(*inputs), _members(part), index)()


def with_batch(
    part: Callable[..., Array], x: Array, batch: Batch, batch_size: Size | None, *more: object
) -> Array:
    """Returns `part(x, *more)`, and passes `batch` and `batch_size` on if the part takes them."""
    spec = None if batch is None else spec_of(part)
    if batch is not None and not more and spec is None:
        return _on_real_rows(part, x, batch)
    out: Array
    if batch is None and not more:
        out = part(x)
    elif getattr(spec, "may_call_norms", False) and not isinstance(batch, GroupResults):
        index: Any = batch.nodes if isinstance(batch, Shard) else batch
        out = without_padded_rows(part, index, x, *more)
    elif not getattr(spec, "takes_batch", False):
        out = called(part, x, *more)
    elif more:
        out = called(part, x, *more, batch=batch, batch_size=batch_size)
    else:
        out = part(x, batch=batch, batch_size=batch_size)
    return out


def per_row(part: Callable[..., Array], x: Array, batch: Batch, batch_size: Size | None) -> Array:
    """Runs a user's network on rows that may be padded, and returns `part(x)`.

    The norms inside the network get `batch`, and no padded row reaches its gradients.

    Args:
        part: The network, as `forward` gets it.
        x: The rows, `[rows, ...]`.
        batch: The graph of each row, with -1 for padding, or None for one graph.
        batch_size: The number of graphs.
    """
    if batch is not None and not getattr(spec_of(part), "is_finite_on_padding", False):
        index = Members(x, batch).index
        x = x if index is None else with_stand_ins(x, index)
    return with_batch(part, x, batch, batch_size)
