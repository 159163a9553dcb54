"""Fits the arguments of a call to a program: checks them, and finds their sizes and padding."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from xgnn import ops
from xgnn.core.graph import Graph
from xgnn.core.primitives.ensure import NUMBER
from xgnn.ops.frameworks import framework_of
from xgnn.porting.arguments import flattened, signature_of
from xgnn.porting.formulas import Formula
from xgnn.porting.program import (
    NODE_MASK,
    Blueprint,
    ConversionError,
    Input,
    Path,
    Program,
    Ref,
    shown,
)
from xgnn.porting.running.padded import Extent, Padded, full, taken
from xgnn.porting.running.sizes import define, first_places
from xgnn.porting.running.state import State, dtype_named, number_or_tracer
from xgnn.spec.jax_host import in_jax

_AGAIN = "convert the model with an example that is like this call"
_MASKS = {"node_mask", "graph_mask"}
# Where a symbol's real rows were in the call, if padding lay between them.
Moved = dict[str, Array]


def _masked(program: Program) -> list[Input]:
    """The inputs whose padding the keyword `node_mask` marks."""
    return [x for x in program.inputs if NODE_MASK in x.marks]


def given_values(
    blueprint: Blueprint, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[dict[Path, Any], set[Path]]:
    """The call's values by path, and the paths of those that are fields of a `Data`."""
    kwargs, mask = dict(kwargs), {}
    if "node_mask" in kwargs and any(map(_masked, blueprint.programs())):
        mask["node_mask"] = kwargs.pop("node_mask")
    given = signature_of(blueprint.arguments).bind_partial(*args, **kwargs).arguments
    named = blueprint.defaults | given | mask
    values: dict[Path, Any] = {}
    fields = set()
    for name, argument in named.items():
        for path, value, field in flattened(argument, (name,)):
            values[path] = value
            fields |= {path} if field else set()
    return values, fields


def _is_array(value: object) -> bool:
    return framework_of(value) is not None or isinstance(value, np.ndarray)


def _check_fixed(program: Program, values: Mapping[Path, Any], fields: set[Path]) -> None:
    arrays = {x.path for x in program.inputs if x.value.dtype}
    arrays |= {NODE_MASK} if _masked(program) else set()
    known = {*arrays, *[x.path for x in program.inputs], *program.fixed, *program.unused}
    graphs = {path[:-1] for path in known if path[-1] == "num_sources"}
    for path, value in values.items():
        is_known = path in known or (path in graphs and isinstance(value, Graph))
        is_passed_over = path in fields and all(path[: len(x)] != x for x in program.asked)
        if not (is_known or is_passed_over):
            for outer in arrays & {path[:end] for end in range(len(path))}:
                raise TypeError(
                    f"{shown(outer)} is a list, tuple or dict; expected an array, as in the example"
                )
            raise ConversionError(f"the call has {shown(path)}, which the example lacked; {_AGAIN}")
    for path, wanted in program.fixed.items():
        if isinstance(value := values.get(path), jax.core.Tracer):
            raise ConversionError(f"{shown(path)} is traced; make it a static argument of jit")
        if _is_array(value) or value != wanted:
            raise ConversionError(
                f"{shown(path)} is {value!r}, but the model was converted for {wanted!r}; {_AGAIN}"
            )


def _value_of(wanted: Input, values: Mapping[Path, Any]) -> Any:
    """The call's value for an input. A `Graph` gives its edges and its numbers of nodes."""
    *outer, last = wanted.path
    if isinstance(graph := values.get(tuple(outer)), Graph):
        return ops.edge_index_of(graph) if last == "edge_index" else getattr(graph, str(last))
    if wanted.path not in values:
        raise ConversionError(f"the call lacks {shown(wanted.path)}, which the example had")
    value = values[wanted.path]
    return ops.edge_index_of(value) if isinstance(value, Graph) else value


def _kind(dtype: Any) -> str:
    if jnp.issubdtype(dtype, jnp.floating):
        return "floats"
    return "flags" if dtype == np.bool_ else "integers"


def _array(state: State, wanted: Input, value: Any) -> Array:
    name, dtype = shown(wanted.path), dtype_named(wanted.value.dtype)
    if not _is_array(value) or ops.is_sparse(array := in_jax(value)):
        raise TypeError(f"{name} has type {type(value).__name__}; expected a dense array")
    if _kind(array.dtype) != _kind(dtype) or array.ndim != len(wanted.value.shape):
        raise ConversionError(
            f"{name} has shape {list(array.shape)} and dtype {array.dtype}; expected "
            f"{len(wanted.value.shape)} axes of {_kind(dtype)}, as in the example"
        )
    cast = jnp.asarray(array, dtype)
    if _kind(dtype) == "integers" and not np.can_cast(array.dtype, dtype):
        fits = (cast.astype(array.dtype) == array).all()
        state.ensure(fits, f"{name} has values that do not fit {dtype}, its dtype in the example")
    return cast


class _Mark(NamedTuple):
    """What an array says of the padding of an axis."""

    path: Path
    flags: Array
    is_of_edges: bool


def _mark(path: Path, x: Any, length: int) -> _Mark:
    x = in_jax(ops.edge_index_of(x) if isinstance(x, Graph) else x)
    flags = x if x.dtype == np.bool_ else x != -1
    if path[-1] == "graph_mask" and flags.shape == (length - 1,):  # for offsets
        flags = jnp.pad(flags, (1, 0), constant_values=True)
    return _Mark(path, flags.all(0) if x.ndim == 2 else flags, x.ndim == 2)


def _check_alike(state: State, wanted: Input, marks: list[_Mark], length: int) -> None:
    """Requires that the indices which are as long as an array agree on their padding."""
    fitting = [x for x in marks if x.flags.shape == (length,) and not _MASKS & {*x.path[1:]}]
    for one, other in itertools.pairwise(fitting):
        state.ensure(
            (one.flags == other.flags).all(),
            f"{shown(wanted.path)} is as long as {shown(one.path)} and {shown(other.path)}, whose "
            "padding differs; give those two different lengths, in the call or in the example",
        )


def _check_mask(inputs: Sequence[tuple[Input, Any]], mask: Any) -> None:
    """Refuses a `node_mask` that would be ignored, or read as an index."""
    rows = {shown(wanted.path): len(x) for wanted, x in inputs if NODE_MASK in wanted.marks}
    if not rows or mask is None:
        return
    if not _is_array(mask):
        raise TypeError(f"node_mask has type {type(mask).__name__}; expected an array of booleans")
    if (mask := in_jax(mask)).dtype != np.bool_ or mask.shape not in zip(rows.values()):
        name, count = next(iter(rows.items()))
        raise ConversionError(
            f"node_mask has shape {list(mask.shape)} and dtype {mask.dtype}; expected {count} "
            f"booleans, one for each row of {name}"
        )


def _marks(
    state: State, inputs: Sequence[tuple[Input, Any]], values: Mapping[Path, Any]
) -> dict[Formula, list[_Mark]]:
    """The marks of padding for each length. One of another length is ignored, or refused later."""
    found: dict[Formula, list[_Mark]] = defaultdict(list)
    for wanted, x in inputs:
        if wanted.padding is not None:
            own = _mark(wanted.path, x, x.shape[wanted.padding])
            found[wanted.value.shape[wanted.padding]].append(own)
        paths = [path for path in wanted.marks if _is_array(values.get(path))]
        if paths and type(length := x.shape[0] if wanted.value.dtype else x) is int:
            marks = [_mark(path, values[path], length) for path in paths]
            _check_alike(state, wanted, marks, length)
            found[wanted.value.shape[0]] += marks
    return found


def _extent(state: State, marks: list[_Mark], length: int) -> Extent:
    if not (marks := [mark for mark in marks if mark.flags.shape == (length,)]) or not length:
        return full(length)
    flags = jnp.stack([mark.flags for mark in marks]).all(0)
    extent = Extent(length, number_or_tracer(flags.sum()))
    if extent.is_full:
        return extent
    if any(mark.is_of_edges for mark in marks):
        return extent._replace(scattered=flags)
    # Other arrays may hold the numbers of these rows.
    problem = f"{shown(marks[-1].path)} marks padding at {NUMBER}, before a real row; put it last"
    state.ensure((flags == extent.flags()).all(), problem, jnp.argmin(flags))
    return extent


def _because(wanted: Input, axis: int) -> str:
    return f", because of {wanted.where[axis]}" if wanted.where[axis] else ""


def _check_unpadded(state: State, wanted: Input, axis: int, marks: list[_Mark]) -> None:
    """Refuses padding along an axis whose length the model has fixed."""
    for mark in marks:
        if mark.flags.shape == (wanted.value.shape[axis],):
            problem = f"{shown(mark.path)} marks padding, but {shown(wanted.path)} has a fixed size"
            state.ensure(mark.flags.all(), problem + _because(wanted, axis))


def _check_length(
    state: State, wanted: Input, axis: int, length: Any, origins: Mapping[Formula, str]
) -> None:
    size, name = wanted.value.shape[axis], shown(wanted.path)
    extent = state.extent(size)
    if not wanted.value.dtype:
        problem = f"{name} is {NUMBER}, which does not fit the other inputs or the example"
        problem += _because(wanted, axis)
        state.ensure((length == extent.capacity) | (length == extent.count), problem, length)
    elif length != extent.capacity:
        cause = f"like {origins[size]}" if size in origins else "as in the example"
        cause += _because(wanted, axis)
        found = f"{name} has length {length} along axis {axis}"
        raise ConversionError(f"{found}; expected {extent.capacity}, {cause}")


def bound(
    state: State, program: Program, values: Mapping[Path, Any], fields: set[Path]
) -> tuple[dict[Ref, Padded], Moved]:
    """Binds the call's values to the program's inputs. Their padded rows are not yet filled."""
    _check_fixed(program, values, fields)
    inputs = [(x, _value_of(x, values)) for x in program.inputs]
    inputs = [(x, _array(state, x, v) if x.value.dtype else number_or_tracer(v)) for x, v in inputs]
    _check_mask(inputs, values.get(NODE_MASK))
    marks, origins, moved = _marks(state, inputs, values), dict[Formula, str](), Moved()
    for wanted, x in inputs:
        name, lengths = shown(wanted.path), x.shape if wanted.value.dtype else (x,)
        for axis, (size, length) in enumerate(zip(wanted.value.shape, lengths, strict=True)):
            if not isinstance(size, str) or size in state.symbols:
                _check_length(state, wanted, axis, length, origins)
                _check_unpadded(state, wanted, axis, marks[size])
            elif isinstance(length, jax.core.Tracer):
                define(state, size, length, str(wanted.path[-1]), None, name)
            elif jax.export.is_symbolic_dim(length):
                raise ConversionError(f"{name} has a symbolic size; export it at a padded size")
            elif type(length) is not int:
                raise TypeError(f"{name} is {length!r}; expected an integer, as in the example")
            else:
                state.symbols[size] = _extent(state, marks[size], length)
            origins.setdefault(size, name)
    for size, extent in state.symbols.items():
        if extent.scattered is not None and size not in program.unordered:
            moved[size], state.symbols[size] = extent.scattered, extent._replace(scattered=None)
    orders = {size: first_places(flags, state.symbols[size]) for size, flags in moved.items()}
    found = {}
    for wanted, x in inputs:
        if wanted.value.dtype:
            for axis, size in enumerate(wanted.value.shape):
                x = taken(x, orders[size], axis) if size in orders else x
            found[wanted.value.ref] = Padded(x, state.axes(wanted.value.shape))
    return found, moved
