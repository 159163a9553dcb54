"""The portable form of a cell list, which tries every pair of atoms in every image."""

from collections.abc import Callable

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.group import Expand
from xgnn.core.primitives.portable import offsets_of, rows_at

# As in xgnn/kernels/lattice.h. Here they apply to the cell as it is given, however skewed.
_LONGEST_SHIFT, _MOST_IMAGES, _FARTHEST = 511, 1e6, 1e9
_State = tuple[Array, ...]


def cross(xp: Namespace, u: Array, v: Array) -> Array:
    """Along the last axis."""
    turns = (1, 2), (2, 0), (0, 1)
    return xp.stack([u[..., b] * v[..., c] - u[..., c] * v[..., b] for b, c in turns], -1)


def times(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix` for 3 x 3 matrices, in full precision whatever a GPU's products use."""
    product: Array = (rows[..., None] * matrix).sum(-2)
    return product


def _length(xp: Namespace, v: Array) -> Array:
    return xp.sqrt((v * v).sum(-1))


def basis_of(xp: Namespace, cell: Array, repeats: Array) -> tuple[list[Array], Array, Array]:
    """Each cell's vectors, with unit normals for open axes; its volume; and if it is singular."""
    basis, axes = (
        [xp.where(repeats[:, a, None], cell[:, a], 0) for a in range(3)],
        xp.arange(cell, 3),
    )
    for a in range(3):
        u, v = basis[(a + 1) % 3], basis[(a + 2) % 3]
        lacks_u, lacks_v = _length(xp, u)[:, None] == 0, _length(xp, v)[:, None] == 0
        u = xp.where(lacks_u, v, u)
        aside = xp.cast(axes == xp.where(abs(u[:, :1]) < abs(u[:, 1:2]), 0, 1), cell.dtype)
        normal = cross(xp, u, xp.where(lacks_u | lacks_v, aside, v))
        normal = normal / _length(xp, normal)[:, None]
        normal = xp.where(lacks_u & lacks_v, xp.cast(axes == a, cell.dtype), normal)
        basis[a] = xp.where(repeats[:, a, None], basis[a], normal)
    volume = (basis[0] * cross(xp, basis[1], basis[2])).sum(1)
    box = _length(xp, basis[0]) * _length(xp, basis[1]) * _length(xp, basis[2])
    return basis, volume, ~(xp.isfinite((cell * cell).sum((1, 2))) & (abs(volume) > 1e-6 * box))


def flags_of(xp: Namespace, periodic: int, like: Array) -> Array:
    """The `pbc` [3] that has these bits."""
    return xp.stack([xp.full(like, (), periodic >> a & 1, "int32") for a in range(3)], 0)


def _of_atoms(xp: Namespace, x: Array, rank: int, graph: Array) -> Array:
    """Each atom's value, from one of this rank that all share or from one for each structure."""
    return rows_at(xp, x, graph) if x.ndim > rank else xp.broadcast_to(x, (*graph.shape, *x.shape))


class AllPairs:
    """Takes the fields of `CellRows`. `fault` has each atom's place in its `FAULTS`, or -1."""

    def __init__(
        self,
        xp: Namespace,
        pos: Array,
        batch: Array | None,
        cell: Array | None,
        pbc: Array | None,
        periodic: int,
        cutoff: float,
    ) -> None:
        self.xp, self.pos, self.cutoff = xp, pos, cutoff
        graph = xp.full(pos, pos.shape[:1], 0, "int32") if batch is None else batch
        has_cell, faults = graph >= 0, {0: ~xp.isfinite(4 * (pos * pos).sum(1))}
        for given, rank in ((cell, 2), (pbc, 1)):
            if given is not None and given.ndim > rank:
                has_cell = has_cell & (graph < given.shape[0])
        self.cell: Array | None = None
        if cell is not None:
            pbc = flags_of(xp, periodic, pos) if pbc is None else pbc
            own = xp.where(has_cell, graph, -1)
            faults |= self._prepare(_of_atoms(xp, cell, 2, own), _of_atoms(xp, pbc, 1, own))
        self.fault = xp.where(has_cell, -1, 4)
        for kind, is_bad in faults.items():
            self.fault = xp.where((self.fault == -1) & is_bad, kind, self.fault)
        self.fault = xp.where(graph == -1, -1, self.fault)
        self.graph = xp.where(self.fault == -1, graph, -1)

    def _prepare(self, cell: Array, pbc: Array) -> dict[int, Array]:
        """Sets what the images need, and gives the faults of the cells."""
        xp, pos, repeats = self.xp, self.pos, abs(pbc) > 0
        self.cell = xp.where(repeats[..., None], cell, 0)
        (a, b, c), volume, is_singular = basis_of(xp, cell, repeats)
        dual = xp.stack([cross(xp, b, c), cross(xp, c, a), cross(xp, a, b)], 1)
        dual = xp.where(repeats[..., None], dual / volume[:, None, None], 0)
        self.fractions = (dual * pos[:, None]).sum(2)
        self.spanned = _length(xp, dual) * self.cutoff  # in cells
        reach = xp.ceil(self.spanned)
        images = (2 * reach[:, 0] + 1) * (2 * reach[:, 1] + 1) * (2 * reach[:, 2] + 1)
        is_far = (abs(self.fractions) > _FARTHEST) | (abs(pos) > _FARTHEST * self.cutoff)
        return {
            2: is_singular,
            3: ~(images <= _MOST_IMAGES) | (reach > _LONGEST_SHIFT).any(1),
            1: is_far.any(1) & repeats.any(1),
        }

    def _over_images(
        self, source: Array, target: Array, loop: bool, step: Callable[..., _State], state: _State
    ) -> _State:
        """Folds `step(is_near, shifts, *state)` over these pairs' images, in the shifts' order."""
        xp, pos, cell = self.xp, self.pos, self.cell

        def at(x: Array, index: Array, fill: int = 0) -> Array:
            return rows_at(xp, x, index, fill)

        gap, graph = at(pos, source) - at(pos, target), at(self.graph, target, -1)
        are_together = (graph >= 0) & (graph == at(self.graph, source, -1))

        def tried(vectors: Array, shifts: Array, state: _State) -> _State:
            is_near = are_together & ((vectors * vectors).sum(1) < self.cutoff * self.cutoff)
            is_other = (source != target) | (abs(shifts).sum(1) > 0)
            return step(is_near if loop else is_near & is_other, shifts, *state)

        if cell is None:
            return tried(gap, xp.full(source, (source.shape[0], 3), 0, "int32"), state)
        is_sound = self.graph[:, None] >= 0
        fractions, spanned = [xp.where(is_sound, x, 0) for x in (self.fractions, self.spanned)]
        nearest = xp.cast(xp.floor(at(fractions, target) - at(fractions, source) + 0.5), "int32")
        reaches = xp.cast(xp.floor(spanned + 0.51), "int32")
        reach = xp.amax(xp.concatenate([reaches, xp.full(pos, (1, 3), 0, "int32")]), 0)
        sides, repeats, cell = 2 * reach + 1, at(spanned, target) > 0, at(cell, target)

        def image(number: Array, *state: Array) -> _State:
            digits = [number // (sides[1] * sides[2]), number // sides[2] % sides[1]]
            moved = xp.stack([*digits, number % sides[2]], 0) - reach
            vectors = gap + times(xp.cast(nearest + moved, pos.dtype), cell)
            exists = (repeats | (moved == 0)).all(1)[:, None]
            return number + 1, *tried(
                xp.where(exists, vectors, self.cutoff), nearest + moved, state
            )

        total, first = sides[0] * sides[1] * sides[2], xp.full(pos, (), 0, "int32")
        return xp.while_loop(lambda number, *_: number < total, image, (first, *state))[1:]

    def _pairs(self, places: Array) -> tuple[Array, Array]:
        """The sources and the targets at these places of the matrix of `counts`, or -1."""
        count = self.pos.shape[0] + 0 * places
        count = self.xp.where(count > 0, count, 1)
        return self.xp.where(places < 0, -1, places % count), places // count

    def counts(self, loop: bool) -> Array:
        """[targets, sources]: how many images of the source are near."""
        xp, count = self.xp, self.pos.shape[0]
        check_size("pairs in a search's portable form", count * count)
        source, target = self._pairs(xp.arange(self.pos, count * count))
        (found,) = self._over_images(
            source, target, loop, lambda near, _, found: (found + near,), (source * 0,)
        )
        matrix: Array = found.reshape(count, count)
        return matrix

    def listed(self, target: Array, loop: bool) -> tuple[Array, Array]:
        """The sources and the shifts of the edges that have these targets, or are padding."""
        xp = self.xp
        pair, starts = Expand(offsets_of(xp, self.counts(loop).reshape(-1)), target).portable(xp)
        pair = xp.where(target < 0, -1, pair)
        source = self._pairs(pair)[0]

        def step(is_near: Array, shifts: Array, before: Array, found: Array) -> _State:
            is_it = (is_near & (before == 0))[:, None]
            return before - xp.cast(is_near, "int32"), xp.where(is_it, shifts, found)

        before = xp.arange(pair, pair.shape[0]) - rows_at(xp, starts, pair)
        none = xp.full(pair, (pair.shape[0], 3), 0, "int32")
        return source, self._over_images(source, target, loop, step, (before, none))[1]
