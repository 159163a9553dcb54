"""Neighbours among atoms, in cells that repeat. docs/potentials.md is the manual."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Adj
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives import CellRows
from xgnn.core.primitives.all_pairs import basis_of, flags_of, times
from xgnn.core.primitives.fit import MESSAGES
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.batches import checked_batch, graph_numbers
from xgnn.ops.build import as_graph
from xgnn.ops.capacity import kept, refused
from xgnn.ops.cell_search import listed
from xgnn.ops.checks import INTEGERS, as_index, as_rows, check_floats, check_rows
from xgnn.ops.dense import lookup
from xgnn.ops.frameworks import converted, framework_of, fx_leaf, is_dense, namespace
from xgnn.ops.messages import gather
from xgnn.ops.points import refuse_lost
from xgnn.ops.reductions import with_padding
from xgnn.ops.short_sums import short_ends

Periodic: TypeAlias = bool | Sequence[bool] | Array
"""Which axes of a cell repeat: one bool, three bools, or an array `[structures, 3]`."""
# Odd numbers with no pattern: for the two atoms of a pair, and for the three shifts.
_MIXERS = (0x2545F491, 0x4F1BBCDD, 0x3C6EF373, 0x1B873593, 0x6A09E667)


def _positions(xp: Namespace, pos: Array, like: Array) -> Array:
    pos = converted(xp, "pos", pos, like)
    check_floats(xp, "pos", pos, "a position")
    if pos.ndim != 2 or xp.differ(xp.shape(pos)[1], 3):
        raise ValueError(f"pos has shape {list(xp.shape(pos))}; expected [atoms, 3]")
    return widen(xp, pos)


def as_cells(xp: Namespace, cell: object, pos: Array, has_batch: bool) -> Array:
    """[3, 3] for all structures, or [structures, 3, 3], in the dtype of `pos`."""
    found = converted(xp, "cell", cell if framework_of(cell) else np.asarray(cell, float), pos)
    shape = xp.shape(found)
    if found.ndim == 2 and shape[1] == 3 and shape[0] != 3 and shape[0] % 3 == 0:
        found = found.reshape(-1, 3, 3)  # as a loader joins cells of [3, 3]
    if found.ndim not in (2, 3) or xp.shape(found)[-2:] != (3, 3):
        raise ValueError(
            f"cell has shape {list(shape)}; expected [3, 3] with a vector in each row, or "
            "[structures, 3, 3]"
        )
    return xp.cast(
        _of_one(xp, "cell", found) if found.ndim == 3 and not has_batch else found, pos.dtype
    )


def _of_one(xp: Namespace, name: str, rows: Array) -> Array:
    if xp.differ(xp.shape(rows)[0], 1):
        raise ValueError(f"{name} is of {xp.shape(rows)[0]} structures, but no batch is given")
    only: Array = rows[0]
    return only


def _periodic(
    xp: Namespace, pbc: Periodic, pos: Array, has_batch: bool
) -> tuple[Array | None, int]:
    """The `pbc` and the `periodic` of a search."""
    flags = [pbc] * 3 if isinstance(pbc, int) else pbc
    if isinstance(flags, list | tuple) and [isinstance(x, int) for x in flags] == [True] * 3:
        return None, sum([bool(flag) << axis for axis, flag in enumerate(flags)])
    found = converted(xp, "pbc", pbc if is_dense(pbc) else np.asarray(pbc), pos)
    shape, dtype = xp.shape(found), xp.dtype_name(found)
    if found.ndim == 1 and shape[0] != 3 and shape[0] % 3 == 0:
        found = found.reshape(-1, 3)
    found = found if found.ndim else xp.stack([found] * 3, 0)
    if found.ndim > 2 or xp.shape(found)[-1] != 3 or not (dtype == "bool" or "int" in dtype):
        raise ValueError(
            f"pbc has shape {list(shape)} and dtype {dtype}; expected a bool, one for each of the "
            "3 axes, or [structures, 3]"
        )
    found = _of_one(xp, "pbc", found) if found.ndim == 2 and not has_batch else found
    return xp.cast(found, "int32"), 0


@fx_leaf
def in_open_space(pos: ArrayT, pbc: Periodic) -> ArrayT:
    """Checks that no axis is periodic, for a neighbour search that takes no cell.

    Returns `pos`. If `pbc` is true for any axis, it raises a `ValueError`, or gives NaN where
    nothing can raise.
    """
    xp, like = namespace(pos=pos, pbc=pbc, numpy_is_enough=True)
    if framework_of(pbc):
        return voided(xp, refused(xp, xp.asarray(pbc, like) > 0, "open axes"), pos)
    if pbc is True or (pbc is not False and np.any(np.asarray(pbc))):
        raise ValueError(MESSAGES["open axes"])
    return pos


def refuse_singular(
    xp: Namespace, pos: Array, cells: Array, pbc: Periodic, batch: Array | None
) -> Array | None:
    """`refused` for the atoms whose cell is singular. `cells` is as `as_cells` gives it."""
    flags, bits = _periodic(xp, pbc, pos, batch is not None)
    flags = flags_of(xp, bits, pos) if flags is None else flags
    own = xp.stop_gradient(cells).reshape(-1, 3, 3)
    repeats = (flags.reshape(-1, 3) + xp.full(own, own.shape[:2], 0, "int32")) > 0
    is_bad = xp.cast(basis_of(xp, own, repeats)[2], "float32")
    if batch is not None and (cells.ndim == 3 or flags.ndim == 2):
        is_bad = lookup(is_bad, batch, "batch")
    is_bad = xp.broadcast_to(is_bad, pos.shape[:1])
    return refused(xp, is_bad > 0, "singular cells")


@fx_leaf
def in_cells(pos: ArrayT, cell: Array, pbc: Periodic, batch: Array | None = None) -> ArrayT:
    """Checks that no cell is singular, for a model that was given a stored neighbour list.

    Returns `pos`, in at least float32. A singular cell is an error, as it is in a search. The
    arguments are as in [`neighbor_list`][xgnn.ops.neighbor_list].
    """
    xp, like = namespace(pos=pos, cell=cell, pbc=pbc, batch=batch)
    at = _positions(xp, pos, like)
    cells = as_cells(xp, cell, at, batch is not None)
    return cast(ArrayT, voided(xp, refuse_singular(xp, at, cells, pbc, batch), at))


@fx_leaf
def neighbor_list(
    pos: Array,
    cutoff: float,
    cell: Array | None = None,
    pbc: Periodic = True,
    batch: Array | None = None,
    capacity: Size | None = None,
) -> Any:
    """Finds every pair of atoms that is nearer than a cutoff, periodic images included.

    Returns `edge_index` of shape `[2, edges]`, and integer `shifts` of shape `[edges, 3]`. The
    vector of an edge is `pos[source] - pos[target] + shifts @ cell`, which
    [`edge_vectors`][xgnn.ops.edge_vectors] computes. So the targets, the sources and the shifts are
    ASE's `i`, `j` and `S`.

    Each pair is listed in both directions. The edges are ordered by target, then by source, then by
    shift. NumPy inputs give NumPy results.

    Args:
        pos: The positions, `[atoms, 3]`. They may lie outside the cell.
        cutoff: The distance, as a Python number. It may be longer than the cell, so that an atom
            meets its own images.
        cell: The cell, `[3, 3]` with a vector in each row, or `[structures, 3, 3]`. Without a cell,
            nothing repeats.
        pbc: Which axes repeat: one bool, three bools, or `[structures, 3]`.
        batch: The structure of each atom, as integers `[atoms]` in any order, with -1 for padding.
        capacity: A number of edges, which `jax.jit` requires. The result is padded to this size,
            and the size that was needed is returned as an extra, last result. A result that does
            not fit is an error.
    """
    xp, like = namespace(pos=pos, cell=cell, pbc=pbc, batch=batch, numpy_is_enough=True)
    pos = xp.stop_gradient(_positions(xp, pos, like))
    if not isinstance(cutoff, numbers.Real) or not 0 < float(cutoff) < math.inf:
        raise ValueError(f"cutoff is {cutoff!r}; expected a positive distance, as a Python number")
    search = CellRows(pos, graph_numbers(xp, pos, batch), cutoff=float(cutoff))
    if cell is not None:
        search.cell = cells = xp.stop_gradient(as_cells(xp, cell, pos, batch is not None))
        search.pbc, search.periodic = flags, _ = _periodic(xp, pbc, pos, batch is not None)
        counts = xp.shape(cells)[:-2] + (() if flags is None else xp.shape(flags)[:-1])
        if counts and xp.differ(counts[0], counts[-1]):
            raise ValueError(f"cell is of {counts[0]} structures, but pbc of {counts[-1]}")
    elif pbc is not True:
        search.pos = in_open_space(pos, pbc)
    if capacity is not None:
        as_rows(xp, "capacity", pos, capacity)
        if isinstance(capacity, numbers.Integral) and capacity == 0:  # no edge could mark a fault
            raise ValueError("capacity is 0; expected at least 1")
    elif not xp.can_read(pos) and xp.has_fixed_shapes(pos > 0):
        raise ValueError(
            "capacity is required when the positions are traced, as under jax.jit; pass the most "
            "edges that there can be, or list the neighbours beforehand with "
            "from_ase(atoms, cutoff)"
        )
    edge_index, shifts, room = listed(xp, search, capacity)
    return room.after(edge_index, shifts)


def _as_shifts(xp: Namespace, shifts: Array, like: Array) -> Array:
    shifts = converted(xp, "shifts", shifts, like)
    if shifts.ndim != 2 or xp.differ(xp.shape(shifts)[1], 3):
        raise ValueError(f"shifts has shape {list(xp.shape(shifts))}; expected [edges, 3]")
    if xp.dtype_name(shifts) not in INTEGERS:
        raise TypeError(
            f"shifts has dtype {xp.dtype_name(shifts)}; expected integers, which count the cell's "
            "vectors and are no distances"
        )
    return shifts


@fx_leaf
def edge_vectors(
    pos: ArrayT,
    edge_index: Adj,
    shifts: Array | None = None,
    cell: Array | None = None,
    batch: Array | None = None,
) -> ArrayT:
    """Computes the vector of each edge, `pos[source] - pos[target] + shifts @ cell`.

    Returns `[edges, 3]`, with zeros for a padded edge. The result has derivatives of every order
    with respect to `pos` and `cell`. Take its lengths with [`norm`][xgnn.ops.norm], whose
    derivatives stay finite at those zeros.

    Args:
        pos: The positions, `[atoms, 3]`. A position that is not finite is an error, since the list
            may be older than the positions.
        edge_index: The edges from [`neighbor_list`][xgnn.ops.neighbor_list], or their `Graph`.
        shifts: The shifts from `neighbor_list`, as integers `[edges, 3]`. A `cell` requires them.
        cell: The cell, `[3, 3]` with a vector in each row, or `[structures, 3, 3]`.
        batch: The structure of each atom, as integers `[atoms]`, with -1 for padding.
    """
    xp, like = namespace(pos=pos, edge_index=edge_index, shifts=shifts, cell=cell, batch=batch)
    at = _positions(xp, pos, like)
    batch = None if batch is None else checked_batch(xp, at, batch)
    lost, graph = refuse_lost(xp, (xp.stop_gradient(at), batch)), as_graph(edge_index, at)[0]
    at = voided(xp, lost, at)
    if ends := short_ends(graph):
        vectors = xp.take(at, ends[0]) - xp.take(at, ends[1])
    else:
        vectors = gather(xp, graph, at, "src") - gather(xp, graph, at, "dst")
    if shifts is None:
        if cell is not None:
            raise ValueError("a cell is given, but no shifts; neighbor_list gives them")
        return cast(ArrayT, vectors)
    shifts = _as_shifts(xp, shifts, like)
    check_rows(xp, "shifts", shifts, graph, "edges")
    if cell is None:
        is_shifted = (shifts != 0).any(1) & (graph.by_target.index >= 0)
        return cast(ArrayT, voided(xp, refused(xp, is_shifted, "shifts"), vectors))
    cells = as_cells(xp, cell, at, batch is not None)
    if cells.ndim == 3:
        cells = gather(xp, graph, lookup(cells, cast(Array, batch), "batch"), "dst")
    shifts = with_padding(xp, graph, xp.cast(shifts, at.dtype), 0)
    return cast(ArrayT, vectors + times(shifts, cells))


def _unpaired(
    xp: Namespace, steps: list[Array], first: Array, ends: Array, is_real: Array
) -> Array | None:
    """`refused`, unless the edges come in pairs. Each has a hash, and those of a pair cancel."""
    mixed = sum(
        [step * mixer for step, mixer in zip(steps[1:], _MIXERS[2:], strict=False)],
        steps[0] * _MIXERS[1],
    )
    mark = xp.where(first < 0, -mixed, mixed) + ends * _MIXERS[0]
    mark = (mark ^ (mark >> 13)) * mark * 2 + 1  # were it linear, other edges would cancel too
    total = xp.cast(xp.where(is_real, xp.where(first < 0, -mark, mark), 0).sum(), mark.dtype)
    return refused(xp, (total != 0) | (is_real & (first == 0)), "pairs")


@fx_leaf
def half_list(
    edge_index: Array, shifts: Array | None = None, *, check: bool = True
) -> tuple[Array, Any]:
    """Keeps one direction of each pair in a neighbour list, for [`pair_spmm`][xgnn.ops.pair_spmm].

    Returns the new `edge_index` and its shifts, which are None if none were given. Under `jax.jit`
    they are half as long as the input, and end in padding.

    Args:
        edge_index: The edges, as integers `[2, edges]` that hold each pair in both directions.
        shifts: The shifts of the edges, as integers `[edges, 3]`.
        check: Whether to raise an error if a pair is listed in only one direction. Turn it off to
            save time when the list comes straight from [`neighbor_list`][xgnn.ops.neighbor_list].
    """
    xp, like = namespace(edge_index=edge_index, shifts=shifts)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    source, target = edge_index[0], edge_index[1]
    steps = [source - target]
    if shifts is not None:
        shifts = _as_shifts(xp, shifts, like)
        if xp.differ(xp.shape(shifts)[0], xp.shape(source)[0]):
            raise ValueError(
                f"shifts has {xp.shape(shifts)[0]} rows, for {xp.shape(source)[0]} edges"
            )
        whole = xp.cast(shifts, source.dtype)
        steps += [whole[:, axis] for axis in range(3)]
    # The first step that is not 0 has opposite signs for the two edges of a pair.
    first, is_real = steps[-1], (source != -1) & (target != -1)
    for step in steps[-2::-1]:
        first = xp.where(step == 0, first, step)
    flag = _unpaired(xp, steps, first, source + target, is_real) if check else spoilage(xp, source)
    half = kept(xp, is_real & (first < 0), None, "edges", (source.shape[0] + 1) // 2)
    return voided(xp, flag, half.edges(xp, source, target, source.dtype)), half.rows(xp, shifts)
