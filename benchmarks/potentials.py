"""Times neighbour lists beside vesin's, and SchNet beside PyG's: `python -m benchmarks.potentials`.

Both SchNets have the same weights. PyG's is handed its edges, since it cannot find periodic ones,
and xgnn's builds its list in every call.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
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
from benchmarks import memory, processes
from benchmarks.agreement import TOLERANCE
from xgnn import layers, ops
from xgnn.data import Data, DataLoader, from_ase
from xgnn.potentials import predict

CUTOFF = 5.0
CRYSTALS = (2, 2, 2), (8, 8, 8), (25, 25, 20)  # of cells with 8 atoms
LARGE = 10, 5, 25
# The features, filters, blocks and Gaussians: PyG's defaults, and a narrow model.
SIZES = (128, 128, 6, 50), (64, 64, 3, 25)

Job = Callable[[], Any]


def silicon(cells: tuple[int, int, int]) -> Atoms:
    atoms = ase.build.bulk("Si", cubic=True).repeat(cells)
    atoms.rattle(0.05)
    return atoms


def _medians(jobs: list[Job], seconds: float) -> list[float]:
    """In ms. The jobs take turns, each with one call to warm up and then its calls for 50 ms."""
    times: list[list[float]] = [[] for _ in jobs]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < 3:
        for job, own in zip(jobs, times, strict=True):
            turn = [_timed(job)]
            while sum(turn) < 0.05 or (len(turn) == 1 and turn[0] < 1):
                turn.append(_timed(job))
            own.append(median(turn[1:] or turn))
    return [1000 * median(own) for own in times]


def _timed(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _peak(job: Job) -> float:
    baseline = memory.reset_peak()
    job()
    return (memory.peak_above(baseline) or 0) / 1e6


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


def _shown(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"


def _row(name: str, jobs: list[Job], agrees: bool, seconds: float, more: str = "") -> bool:
    peer, *ours = _medians(jobs, seconds)
    name = name if agrees else f"**FAILED** {name}: the results disagree"
    times, ratios = (
        " / ".join(map(_shown, ours)),
        " / ".join(f"{peer / x:.2f}x" for x in ours),
    )
    print(f"| {name} | {times} | {_shown(peer)} | {ratios} |{more}", flush=True)
    return agrees


def lists(seconds: float) -> list[bool]:
    print("| List | xgnn | vesin | Ratio |\n|---|---|---|---|")
    works = [("`neighbor_list`", cells, True) for cells in CRYSTALS]
    works.append(("`radius_graph`", CRYSTALS[-1], False))
    with jax.enable_x64():
        return [
            _row(
                f"{name}, {8 * np.prod(cells):,} atoms",
                *_lists(silicon(cells), is_periodic),
                seconds,
            )
            for name, cells, is_periodic in works
        ]


def schnets(folder: Path, seconds: float) -> list[bool]:
    ethanol, cells = (
        ase.io.read(folder / f"{name}_train.xyz", ":32") for name in ("ethanol", "silicon")
    )
    works = {
        "Training step, 32 ethanols": (ethanol, True),
        "Training step, 8 silicon cells": (cells[:8], True),
        "Forces, one ethanol": (ethanol[:1], False),
        f"Forces, {8 * np.prod(LARGE):,} silicon atoms": ([silicon(LARGE)], False),
    }
    print("| SchNet | xgnn | PyG | Ratio | Peak MB, and PyG's |\n|---|---|---|---|---|")
    results = []
    for sizes in SIZES:
        for name, (frames, trains) in works.items():
            jobs, agrees = _schnets(sizes, frames, trains)
            peer, *ours = map(_peak, jobs)
            peaks = f" {ours[0]:,.0f} / {ours[1]:,.0f}; {peer:,.0f} |"
            results.append(_row(f"{name}; {sizes[2]} x {sizes[0]}", jobs, agrees, seconds, peaks))
    return results


def main(argv: list[str]) -> int:
    """Returns 1 if two libraries disagree."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.potentials", description=__doc__)
    parser.add_argument("--only", choices=("lists", "schnet"), help="one of the two tables")
    parser.add_argument("--seconds", type=float, default=8, help="for each row (default: 8)")
    parser.add_argument(
        "--data", type=Path, default=processes.DATA, help="the folder that has atoms"
    )
    args = parser.parse_args(argv)
    torch.manual_seed(0)
    memory.settle_allocator()
    print(f"{torch.get_num_threads()} threads; median ms, as torch / JAX.\n")
    results = [] if args.only == "schnet" else lists(args.seconds)
    if args.only != "lists" and not (args.data / "atoms").is_dir():
        print(f"\nSkipped SchNet: there is no {args.data / 'atoms'}; name its folder with --data.")
    elif args.only != "lists":
        print()
        results += schnets(args.data / "atoms", args.seconds)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
