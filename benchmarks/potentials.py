"""Times neighbour lists beside vesin's, and SchNet beside PyG's: `python -m benchmarks.potentials`.

Both SchNets have the same weights. PyG's is handed its edges, since it cannot find periodic ones,
and xgnn's builds its list in every call.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ase.build
import ase.io
import jax
import numpy as np
import torch
import torch_geometric.nn
from ase import Atoms
from flax import nnx

import xgnn
from benchmarks import arguments, memory, tables, turns
from benchmarks.agreement import TOLERANCE
from benchmarks.comparisons import DISAGREES, Comparison, Cost
from xgnn import layers, ops
from xgnn.data import Data, DataLoader, from_ase
from xgnn.potentials import predict

CUTOFF = 5.0
# Each search, on so many cells of 8 atoms, with its goal.
LISTS = [
    ("neighbor_list", (2, 2, 2), 1),
    ("neighbor_list", (8, 8, 8), 1.5),
    ("neighbor_list", (25, 25, 20), 1.5),
    ("radius_graph", (25, 25, 20), None),
]
LARGE = 10, 5, 25
# The features, filters, blocks and Gaussians: PyG's defaults, and a narrow model.
SIZES = (128, 128, 6, 50), (64, 64, 3, 25)

Job = Callable[[], Any]


def silicon(cells: tuple[int, int, int]) -> Atoms:
    atoms = ase.build.bulk("Si", cubic=True).repeat(cells)
    atoms.rattle(0.05)
    return atoms


def _lists(atoms: Atoms, is_periodic: bool) -> tuple[list[Job], bool]:
    """vesin's job, xgnn's in torch and in JAX, and whether they find the same edges."""
    import vesin

    pos, cell, peer = (
        atoms.positions,
        atoms.cell.array,
        vesin.NeighborList(cutoff=CUTOFF, full_list=True),
    )
    rows = np.column_stack(peer.compute(pos, cell, is_periodic, "ijS")).astype(int)

    def search(pos: Any, cell: Any, capacity: int | None = None) -> Any:
        if is_periodic:
            return ops.neighbor_list(pos, CUTOFF, cell, capacity=capacity)
        return layers.radius_graph(pos, CUTOFF, capacity=capacity)

    compiled, tensors = (
        jax.jit(lambda *x: search(*x, len(rows))),
        (torch.tensor(pos), torch.tensor(cell)),
    )
    arrays = jax.device_put((pos, cell))
    jobs = [
        lambda: peer.compute(pos, cell, is_periodic, "ijS" if is_periodic else "ij"),
        lambda: search(*tensors),
        lambda: jax.block_until_ready(compiled(*arrays)),
    ]
    agrees = True
    for found in (jobs[1](), jobs[2]()):
        index = found if torch.is_tensor(found) else found[0]
        ours = np.column_stack([index[1], index[0], found[1] if is_periodic else 0 * rows[:, 2:]])
        agrees &= np.array_equal(*[x[np.lexsort(x.T)] for x in (ours, rows)])
    return jobs, agrees


def _schnets(sizes: tuple[int, ...], frames: list[Atoms], trains: bool) -> tuple[list[Job], bool]:
    """PyG's job, xgnn's in torch and in JAX, and whether they give the same forces."""
    (given,) = DataLoader([from_ase(atoms, CUTOFF) for atoms in frames], len(frames))
    names = ["z", "pos", "batch", "num_graphs", *["cell"] * bool(given.pbc.any())]
    bare = Data(**{name: getattr(given, name) for name in names})
    data, (source, target) = bare.to("cpu"), (index := torch.tensor(given.edge_index))
    offsets = torch.einsum(
        "ea,eab->eb",
        *map(torch.tensor, (np.float32(given.shifts), given.cell[given.batch[target]])),
    )

    def graph(pos: Any, batch: Any) -> Any:
        return index, (pos[source] - pos[target] + offsets).norm(dim=1)

    theirs = torch_geometric.nn.SchNet(*sizes, CUTOFF, graph)
    ours = xgnn.checkpoint.transfer(theirs, xgnn.torch.SchNet(*sizes, CUTOFF))
    structure, weights = nnx.split(
        xgnn.checkpoint.transfer(theirs, xgnn.flax.SchNet(*sizes, CUTOFF, rngs=nnx.Rngs(0)))
    )
    leaves, tree = jax.tree.flatten(weights)

    def loss(energy: Any, forces: Any) -> Any:
        return (energy**2).mean() + (forces**2).mean()

    def finished(model: Any, energy: Any, forces: Any) -> Any:
        if trains:
            model.zero_grad()
            loss(energy, forces).backward()
        return forces.detach()

    def in_pyg() -> Any:
        energy = theirs(data.z, pos := data.pos.clone().requires_grad_(), data.batch)
        return finished(
            theirs, energy, -torch.autograd.grad(energy.sum(), pos, create_graph=trains)[0]
        )

    def in_torch() -> Any:
        with torch.set_grad_enabled(trains):
            return finished(ours, *predict(ours, data)[:2])

    def of_weights(leaves: list[Any], data: Data) -> Any:
        model = nnx.merge(structure, tree.unflatten(leaves))
        energy, forces, _ = predict(model, data, capacity=given.num_edges)
        return loss(energy, forces), forces

    step = jax.jit(jax.grad(of_weights, has_aux=True) if trains else of_weights)
    arrays = jax.device_put(bare)
    jobs = [in_pyg, in_torch, lambda: jax.block_until_ready(step(leaves, arrays))[1]]
    expected, *found = (np.asarray(job()) for job in jobs)
    return jobs, all(
        np.linalg.norm(x - expected) <= TOLERANCE * np.linalg.norm(expected) for x in found
    )


def lists(rounds: int) -> Iterator[Comparison]:
    for name, cells, goal in LISTS:
        with jax.enable_x64():
            (peer, in_torch, in_jax), agrees = _lists(silicon(cells), name == "neighbor_list")
            costs = turns.costs({"torch": in_torch, "JAX": in_jax, "vesin": peer}, 2 * rounds)
        work, fault = f"`{name}`, {8 * np.prod(cells):,} atoms", DISAGREES * (not agrees)
        yield Comparison.of("neighbour-lists", work, costs, goals={"time": goal}, fault=fault)


def schnets(folder: Path, rounds: int) -> Iterator[Comparison]:
    if not folder.is_dir():
        return arguments.skip("SchNet", folder)
    ethanol, cells = (
        ase.io.read(folder / f"{name}_train.xyz", ":32") for name in ("ethanol", "silicon")
    )
    large = f"{8 * np.prod(LARGE):,} silicon atoms"
    works: dict[str, tuple[list[Atoms], bool, Cost]] = {
        "Training step, 32 ethanols": (ethanol, True, {"time": 1.5}),
        "Training step, 8 silicon cells": (cells[:8], True, {"time": 1.5}),
        "Forces, one ethanol": (ethanol[:1], False, {"time": 1}),
        f"Forces, {large}": ([silicon(LARGE)], False, {"time": 2, "memory": 4}),
    }
    for sizes in SIZES:
        for name, (frames, trains, goals) in works.items():
            (peer, in_torch, in_jax), agrees = _schnets(sizes, frames, trains)
            jobs = {"torch": in_torch, "JAX": in_jax, "PyG": peer}
            costs = turns.costs(jobs, rounds, weigh="memory" in goals)
            work, fault = f"{name}; {sizes[2]} x {sizes[0]}", DISAGREES * (not agrees)
            yield Comparison.of("schnet", work, costs, goals=goals, fault=fault)


def main(argv: list[str]) -> int:
    parser = arguments.parser("potentials", __doc__, rounds=4, data=True)
    parser.add_argument("--only", choices=("lists", "schnet"), help="one of the two tables")
    args = parser.parse_args(argv)
    torch.manual_seed(0)
    memory.settle_allocator()
    parts = {"lists": lists(args.rounds), "schnet": schnets(args.data / "atoms", args.rounds)}
    return tables.show(x for name in parts if args.only in (None, name) for x in parts[name])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
