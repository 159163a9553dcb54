"""Turns an index of any shape, along any axis, into a graph over the rows of a reshaped `src`.

The axes along which the index may vary are flattened into the edges, as [batch, length] with
`dim` last. The others stay feature axes, which the kernels vectorise. So an index that is
one-dimensional, or broadcast from one, is sorted once and not once for each feature.
"""

from typing import NamedTuple, TypeAlias, cast

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

from xgnn.core.arrays import Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift, widen
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import derived_index, from_index, from_offsets
from xgnn.ops.checks import INTEGERS, as_axis, as_kernel_type, check_floats
from xgnn.ops.frameworks import converted, torch_namespace
from xgnn.ops.reductions import in_degree

xp = torch_namespace()
Out: TypeAlias = Tensor | None


class Layout(NamedTuple):
    """The arguments of a scatter, with the index as a graph from elements to segments."""

    src: Tensor
    out: Out  # where the result goes
    start: Out  # `out` again, if its values take part in the reduction
    graph: Graph
    axes: tuple[int, ...]  # those that are flattened, with `dim` last
    length: Size  # the number of elements along `dim`
    size: Size  # the number of segments along `dim`

    def flat(self, x: Tensor) -> Tensor:
        """Reshapes elements to `[edges, features...]`, or segments to `[targets, features...]`."""
        front = tuple(range(len(self.axes)))
        return x.movedim(self.axes, front).flatten(0, front[-1])

    def values(self, x: Tensor) -> Tensor:
        return as_kernel_type(xp, "src", self.flat(x), allow_bool=True)

    def floats(self, purpose: str) -> Tensor:
        """`src` in at least float32, so that a formula of several passes rounds only at its end."""
        check_floats(xp, "src", self.src, purpose)
        return widen(xp, self.values(self.src))

    def previous(self) -> Tensor:
        """A copy of `start`, which the backward pass can read after `out` is written."""
        return widen(xp, self.values(cast(Tensor, self.start))).clone()

    def counts(self, ndim: int) -> Tensor:
        return lift(cast(Tensor, in_degree(self.graph)), ndim)

    def written(self, result: Tensor) -> Tensor:
        return result.to(self.src.dtype) if self.out is None else self.out.copy_(result)

    def elements(self, per_edge: Tensor) -> Tensor:
        return self._restored(per_edge, self.length)

    def segments(self, per_target: Tensor) -> Tensor:
        return self._restored(per_target, self.size)

    def _restored(self, x: Tensor, length: Size) -> Tensor:
        x = x.reshape([*[self.src.shape[axis] for axis in self.axes[:-1]], length, *x.shape[1:]])
        return x.movedim(tuple(range(len(self.axes))), self.axes).contiguous()

    def positions(self, edges: Tensor) -> Tensor:
        """Where along `dim` each chosen edge lies. No edge (-1) gives the length along `dim`."""
        place = edges % edges.new_ones(()).mul(self.length).clamp(min=1)  # traces keep the length
        return self.segments(torch.where(edges < 0, self.length, place))


def _tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} has type {type(value).__name__}; expected a torch tensor")
    return converted(xp, name, value, None)


def _integers(name: str, value: object, src: Tensor, lowest: int) -> Tensor:
    _tensor("src", src)
    index = _tensor(name, value)
    if xp.dtype_name(index) not in INTEGERS:
        raise TypeError(f"{name} has dtype {xp.dtype_name(index)}; expected int32 or int64")
    if not lowest <= index.ndim <= src.ndim:
        raise ValueError(f"{name} has {index.ndim} axes; expected {lowest} to src's {src.ndim}")
    return as_kernel_type(xp, name, index)


def _is_constant(index: Tensor, src: Tensor, axis: int) -> bool:
    if torch.jit.is_tracing():
        # A trace checks neither strides nor sizes, so only a visible broadcast counts.
        return bool(xp.shape(index)[axis] == 1 and xp.shape(src)[axis] != 1)
    if guard_or_false(index.shape[axis] == 1):
        return True
    # An exported program does not check its inputs' strides either.
    expanded = not torch.compiler.is_exporting() and guard_or_false(index.stride(axis) == 0)
    return expanded and guard_or_false(index.shape[axis] > 0)


def _narrowed(
    name: str, index: Tensor, src: Tensor, dim: int, length: Size | None
) -> tuple[Tensor, tuple[int, ...]]:
    """The index with only the axes along which it may vary, at their full sizes; and those axes.

    `length` is the size that the index must have along `dim`, or None if any size will do.
    """
    given, wanted = xp.shape(index), xp.shape(src)
    first = dim if index.ndim == 1 else 0
    for axis, size in enumerate(given, first):
        fixed = axis != dim or length is not None
        if fixed and xp.differ(size, wanted[axis]) and xp.differ(size, 1):
            raise ValueError(
                f"{name} has shape {list(given)}, which does not broadcast to src's "
                f"{list(wanted)} along axis {axis}"
            )
    batch = []
    if index.ndim != 1:
        index = lift(index, dim + 1)
        others = [a for a in range(index.ndim) if a != dim]
        batch = [a for a in others if not _is_constant(index, src, a)]
        index = index.movedim(dim, -1)[tuple([slice(None) if a in batch else 0 for a in others])]
    sizes = [*[src.shape[a] for a in batch], -1 if length is None else length]
    return index.expand(sizes), (*batch, dim)


def _grouped(index: Tensor, size: Size | None) -> tuple[Graph, Size]:
    """The graph of a narrowed index, and its number of segments along `dim`."""
    # The index is grouped as it is first, so that an error names the caller's value and bound.
    graph = from_index(xp, index.flatten(), size, "dim_size")
    size = graph.num_targets
    if index.ndim > 1:
        checked = cast(Tensor, graph.by_target.index).reshape(index.shape).flatten(0, -2)
        rows = checked + xp.arange(index, checked.shape[0])[:, None] * size
        rows = torch.where(checked < 0, checked, rows)
        graph = derived_index(xp, rows.flatten(), checked.shape[0] * size)
    return graph, size


def _check_out(out: Out, src: Tensor, dim: int, length: Size | None = None) -> None:
    """`out` must be like `src`, but for its size along `dim`, which is `length` if given."""
    if out is None:
        return
    found, wanted = xp.shape(_tensor("out", out)), list(xp.shape(src))
    if out.dtype != src.dtype:
        raise TypeError(f"out has dtype {out.dtype}; expected src's {src.dtype}")
    if out.ndim != src.ndim:
        raise ValueError(f"out has shape {list(found)}; expected {src.ndim} axes, as src has")
    wanted[dim] = found[dim] if length is None else length
    if any([xp.differ(a, b) for a, b in zip(found, wanted, strict=True)]):  # noqa: C419
        raise ValueError(f"out has shape {list(found)}; expected {wanted}")


def by_index(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size | None = None
) -> Layout:
    """The layout for reducing `src`. As in torch_scatter, `out` overrides `dim_size`."""
    index, dim = _integers("index", index, src, 0), as_axis("src", src, dim)
    _check_out(out, src, dim)
    index, axes = _narrowed("index", index, src, dim, src.shape[dim])
    graph, size = _grouped(index, dim_size if out is None else out.shape[dim])
    return Layout(src, out, out, graph, axes, src.shape[dim], size)


def by_last_axis(
    src: Tensor, index: Tensor, out: Out = None, dim_size: Size | None = None
) -> Layout:
    index = _integers("index", index, src, 1)
    return by_index(src, index, index.ndim - 1, out, dim_size)


def by_gather_index(src: Tensor, index: Tensor, out: Out) -> Layout:
    """The layout for a gather, in which `src` holds the segments."""
    index = _integers("index", index, src, 1)
    dim = index.ndim - 1
    _check_out(out, src, dim, xp.shape(index)[dim])
    index, axes = _narrowed("index", index, src, dim, None)
    graph, size = _grouped(index, src.shape[dim])
    return Layout(src, out, None, graph, axes, index.shape[-1], size)


def _index_of_offsets(indptr: Tensor, length: Size) -> Tensor:
    """Each element's segment, [batch, length], from offsets [batch, segments + 1]."""
    width, indptr = indptr.shape[1], indptr.long()
    # Only the first bad row is checked, unshifted, so that the error names the caller's offsets.
    # A row of zeros stands in if there is none. Putting it back keeps a compiler from dropping it.
    rows = torch.cat([indptr.new_zeros((1, width)), indptr])
    bad = ((rows < 0) | (rows > length)).any(1) | (rows.diff(dim=1) < 0).any(1)
    first = bad.int().argmax(0, keepdim=True)
    checked = from_offsets(xp, rows[first][0], length)
    rows = rows.index_copy(0, first, cast(Tensor, checked.by_target.rowptr)[None].long())[1:]

    # Laid end to end, each row gains a last segment that holds what lies outside its offsets.
    starts = torch.arange(indptr.shape[0] + 1, device=indptr.device) * length
    offsets = torch.cat([(rows + starts[:-1, None]).flatten(), starts[-1:]])
    segments = from_offsets(xp, offsets, indptr.shape[0] * length, derived=True)
    segment = cast(Tensor, segments.by_target.index) % width
    index = torch.where(segment == width - 1, -1, segment).reshape(indptr.shape[0], length)
    return voided(xp, spoilage(xp, checked), index)


def _offsets(indptr: Tensor, src: Tensor) -> tuple[Tensor, int, Size]:
    """The checked offsets, their `dim`, and their number of segments."""
    indptr = _integers("indptr", indptr, src, 1)
    if guard_or_false(xp.shape(indptr)[-1] == 0):  # torch_scatter reads that as no segments
        indptr = indptr.new_zeros((*indptr.shape[:-1], 1))
    return indptr, indptr.ndim - 1, xp.shape(indptr)[-1] - 1


def _in_runs(src: Tensor, indptr: Tensor, out: Out, length: Size) -> Layout:
    indptr, axes = _narrowed("indptr", indptr, src, indptr.ndim - 1, None)
    size = indptr.shape[-1] - 1
    if len(axes) == 1:
        graph = from_offsets(xp, indptr, length)
    else:
        graph = _grouped(_index_of_offsets(indptr.flatten(0, -2), length), size)[0]
    return Layout(src, out, None, graph, axes, length, size)


def by_offsets(src: Tensor, indptr: Tensor, out: Out = None) -> Layout:
    """The layout for reducing `src`."""
    indptr, dim, count = _offsets(indptr, src)
    _check_out(out, src, dim, count)
    return _in_runs(src, indptr, out, src.shape[dim])


def by_gather_offsets(src: Tensor, indptr: Tensor, out: Out) -> Layout:
    """The layout for a gather, in which `src` holds the segments."""
    indptr, dim, count = _offsets(indptr, src)
    _check_out(out, src, dim)
    if xp.differ(xp.shape(src)[dim], count):
        raise ValueError(
            f"indptr has {count} segments, but src has shape {list(xp.shape(src))}, "
            f"with {xp.shape(src)[dim]} along axis {dim}"
        )
    length = xp.extent(indptr - 1, "out") if out is None else out.shape[dim]
    return _in_runs(src, indptr, out, length)
