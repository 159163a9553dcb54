"""Index checks for the devices whose kernels cannot raise: CUDA, and the portable form."""

from typing import NamedTuple

from xgnn.core.arrays import Array, Mask, Size
from xgnn.core.graph import Graph, Grouping
from xgnn.core.namespace import Namespace

MAX_SIZE = 2_000_000_000  # kMaxSize in xgnn/kernels/call.h
SPOILED = (  # reject_spoiled in xgnn/kernels/call.cpp
    "the graph was built from an index or offset that is out of range, where nothing could raise, "
    "as under jax.jit on a GPU; build it eagerly to find which"
)


class Bounds(NamedTuple):
    """Each of `values` must lie in [low, high), except where `exempt`."""

    name: str
    values: Array
    low: Array | int
    high: Size
    exempt: Mask | None = None

    def violations(self) -> Mask:
        outside = (self.values < self.low) | (self.values >= self.high)
        return outside if self.exempt is None else outside & ~self.exempt

    def check(self) -> None:
        """Raises for the first bad value. The arrays are concrete, and it waits for them."""
        violations = self.violations()
        if violations.any():
            raise self.error(int((violations * 1).argmax()))

    def error(self, at: int) -> Exception:
        low = self.low if isinstance(self.low, int) or not self.low.ndim else self.low[at]
        return IndexError(
            f"{self.name} {int(self.values[at])} at position {at} is outside "
            f"[{int(low)}, {int(self.high)})"
        )


class _Unspoiled(Bounds):
    def error(self, at: int) -> Exception:
        return IndexError(SPOILED)


def unspoiled(rowptr: Array) -> Bounds:
    return _Unspoiled("the graph's index", rowptr[:1], 0, MAX_SIZE + 1, rowptr[:1] != -1)


def check_size(what: str, size: Size) -> None:
    """Refuses a graph that is too large, before anything is allocated for it."""
    if type(size) is int and size > MAX_SIZE:
        raise ValueError(f"{size:,} {what} are too many; the limit is {MAX_SIZE:,}")


def check_structure(graph: Graph) -> None:
    """The lengths and dtypes of a graph's arrays, which the kernels check for themselves."""
    if graph.by_target.index is None:
        raise ValueError("by_target.index is missing")
    for side, grouping in zip(Graph._fields, graph, strict=True):
        for name, array in zip(Grouping._fields, grouping, strict=True):
            if array is None:
                continue
            if array.ndim != 1 or not str(array.dtype).endswith("int32"):
                found = f"shape {list(array.shape)} and dtype {array.dtype}"
                raise ValueError(f"{side}.{name} has {found}; expected one axis of int32")
            if name == "rowptr" and array.shape[0] == 0:
                raise ValueError(f"{side}.rowptr is empty; it needs one entry more than rows")
            if name != "rowptr" and array.shape[0] != graph.num_edges:
                found = f"shape {list(array.shape)}"
                raise ValueError(f"{side}.{name} has {found}, for {graph.num_edges} edges")


def offset_bounds(xp: Namespace, name: str, offsets: Array, count: Size) -> Bounds:
    previous = xp.concatenate([xp.full(offsets, (1,), 0, offsets.dtype), offsets[:-1]])
    return Bounds(name, offsets, previous, count + 1)


def graph_bounds(xp: Namespace, graph: Graph) -> list[Bounds]:
    bounds = [unspoiled(graph.by_target.rowptr)]
    for side, own, other in zip(Graph._fields, graph, graph[::-1], strict=True):
        if own.rowptr is None:
            continue
        bounds.append(offset_bounds(xp, f"{side}.rowptr", own.rowptr, graph.num_edges))
        bounds.append(Bounds(f"{side}.index", own.index, -1, own.rowptr.shape[0] - 1))
        if own.perm is not None:
            bounds.append(Bounds(f"{side}.perm", own.perm, 0, graph.num_edges))
        if other.rowptr is not None and own.col is not None:
            bounds.append(Bounds(f"{side}.col", own.col, -1, other.rowptr.shape[0] - 1))
    return bounds
