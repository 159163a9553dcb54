"""The primitives that list every pair of atoms within a cutoff, with their periodic images."""

from __future__ import annotations

from dataclasses import field

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.all_pairs import AllPairs
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.group import Expand
from xgnn.core.primitives.points import NeighborLists, NeighborRows
from xgnn.core.primitives.portable import offsets_of

# Why an atom has no list, as subjects of `Fit`. In the order of Fault in xgnn/kernels/lattice.h.
FAULTS = ("points", "far atoms", "singular cells", "thin cells", "missing cells")
_LATTICE_BYTES = 320


class _CellSearch(Primitive):
    """Finds, for each row of `pos`, the atoms of its structure that are nearer than `cutoff`.

    `graphs` has each atom's structure. `cell` is [3, 3] or [structures, 3, 3], and `pbc` is int32
    [3] or [structures, 3]. Without `pbc`, `periodic` has a bit for each axis. Without `loop`, no
    atom finds itself unshifted.

    A list is ordered by source and then by shift. `by_distance` is for points in up to three
    dimensions, which have no cell and no shifts: it gives the lists of `NeighborLists`.
    """

    may_run_long = True
    num_outputs = 2

    pos: Array
    graphs: Array | None = None
    cell: Array | None = None
    pbc: Array | None = None
    cutoff: float = 0.0
    periodic: int = 0
    by_distance: bool = False
    loop: bool = False

    def scratch_bytes(self) -> Size:
        """For each atom: its key twice, its id, its copy and two slots. Each piece is aligned."""
        count, lattices = self.pos.shape[0], 1
        for given in (self.cell, self.pbc):
            lattices = lattices + (0 if given is None else given.shape[0])
        grid = (12 + 44 + 8) * (count + 128) + _LATTICE_BYTES * lattices
        return grid + scratch.for_sort(count, [scratch.DIGITS], False) + 4 * scratch.ALIGNMENT

    def all_pairs(self, xp: Namespace) -> AllPairs:
        return AllPairs(xp, self.pos, self.graphs, self.cell, self.pbc, self.periodic, self.cutoff)

    def in_a_tree(self, xp: Namespace) -> NeighborRows:
        none = xp.rows(self.pos, 0)
        return NeighborRows(self.pos, none, self.graphs, radius=self.cutoff, loop=self.loop)


class CellRows(_CellSearch):
    """The lists' offsets; and the number of atoms with each of `FAULTS`, and then of edges."""

    name = "cell_rows"

    def outputs(self) -> list[Output]:
        return [Output((self.pos.shape[0] + 1,), "int32"), Output((len(FAULTS) + 1,), "int32")]

    def scratch_bytes(self) -> Size:
        return super().scratch_bytes() + 8 * (self.pos.shape[0] // 4096)

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        pairs = self.all_pairs(xp)
        if self.by_distance:
            rowptr = self.in_a_tree(xp).portable(xp)[0]
        else:
            rowptr = offsets_of(xp, xp.cast(pairs.counts(self.loop).sum(1), "int32"))
        faults = [xp.cast(pairs.fault == kind, "int32").sum() for kind in range(len(FAULTS))]
        return rowptr, xp.stack([xp.cast(x, "int32") for x in (*faults, rowptr[-1])], 0)


class CellLists(_CellSearch):
    """`edge_index` [2, len(wanted)] and the shifts: each atom's list between its offsets.

    The rest is padded with -1, and with shifts of 0. The indices are int64 if they are `wide`.
    """

    name = "cell_lists"

    rowptr: Array = field(kw_only=True)
    wanted: Array = field(kw_only=True)
    wide: bool = False

    def outputs(self) -> list[Output]:
        length = self.wanted.shape[0]
        check_size("edges", length)
        index = Output((2, length), "int64" if self.wide else "int32")
        return [index, Output((length, 0 if self.by_distance else 3), "int32")]

    def scratch_bytes(self) -> Size:
        key = self.pos.dtype.itemsize if self.by_distance else 4
        return super().scratch_bytes() + (key + 4) * self.wanted.shape[0]

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        target, rowptr = Expand(self.rowptr, self.wanted).portable(xp)
        if self.by_distance:
            search = self.in_a_tree(xp).but(wanted=self.wanted).by_name()
            del search["most"]
            source = NeighborLists(**search, rowptr=rowptr, short_lists=rowptr).portable(xp)
            shifts = xp.full(target, (target.shape[0], 0), 0, "int32")
        else:
            source, shifts = self.all_pairs(xp).listed(target, self.loop)
        return xp.cast(xp.stack([source, target], 0), self.outputs()[0].dtype), shifts
