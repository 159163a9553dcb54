"""Fits an interatomic potential in one framework, and tests and runs it in the other.

    python examples/potential.py ethanol_train.xyz ethanol_test.xyz --model painn --train-in jax

The files may be any that ASE reads, with energies in eV and forces in eV/Å. It needs ASE and
matplotlib, and writes a checkpoint, the reference energies and a plot.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ase.io
import ase.neighborlist
import ase.units
import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from ase import Atoms
from ase.calculators.fd import calculate_numerical_stress
from flax import nnx
from matplotlib.figure import Figure
from tqdm import tqdm

import xgnn
from xgnn import Layer, layers, ops
from xgnn.data import Data, DataLoader, from_ase
from xgnn.potentials import Calculator, fit_reference, predict

CUTOFF = 5.0  # Å
MODELS = {
    "schnet": layers.SchNet(64, 64, num_interactions=4, num_gaussians=25, cutoff=CUTOFF),
    "painn": layers.PaiNN(32, num_interactions=3, num_radial=8, cutoff=CUTOFF),
}
ATOMS_IN_A_BATCH, ENERGY_WEIGHT = 72, 1.0
LEARNING_RATE, WEIGHT_DECAY, LONGEST_GRADIENT = 5e-3, 0.1, 1.0
TIME_STEP, TEMPERATURE = 0.5 * ase.units.fs, 300 * ase.units.kB


def loss_of(model: Any, batch: Data) -> Any:
    """The errors of the forces and the energies, averaged over the real atoms. Padding adds 0."""
    energy, forces, _ = predict(model, batch)
    errors = ops.sqrt(((forces - batch.forces) ** 2).sum(1) + 1e-6) - 1e-3
    total = errors.sum() + ENERGY_WEIGHT * abs(energy - batch.energy).sum()
    return total / (batch.batch >= 0).sum()


def learning_rate(steps: int) -> Any:
    return optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, max(steps // 20, 1), steps + 1)


def train_in_torch(model: Any, loader: DataLoader, epochs: int) -> Iterator[float]:
    """Yields each epoch's mean loss. It uses Adam, as torch's Muon is slow on a CPU (bfloat16)."""
    optimizer, steps = torch.optim.Adam(model.parameters(), fused=True), epochs * len(loader)
    rates = iter(learning_rate(steps)(np.arange(steps)).tolist())
    for _ in range(epochs):
        losses = []
        for batch in loader:
            model.zero_grad()
            (loss := loss_of(model, batch)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), LONGEST_GRADIENT)
            optimizer.param_groups[0]["lr"] = next(rates)
            optimizer.step()
            losses.append(loss.item())
        yield float(np.mean(losses))


def train_in_jax(model: Any, loader: DataLoader, epochs: int) -> Iterator[float]:
    """Yields each epoch's mean loss. It uses Muon, which needs about a third of Adam's epochs."""
    structure, weights, buffers = nnx.split(model, nnx.Param, ...)
    muon = optax.contrib.muon(
        learning_rate(epochs * len(loader)), weight_decay=WEIGHT_DECAY, consistent_rms=0.2
    )
    optimizer = optax.chain(optax.clip_by_global_norm(LONGEST_GRADIENT), muon)
    # A plain list of weights passes through `jit` far faster than a module does.
    leaves, tree = jax.tree.flatten(weights)

    @jax.jit
    def step(leaves: list[Any], state: Any, batch: Data) -> Any:
        loss, gradients = jax.value_and_grad(
            lambda leaves: loss_of(nnx.merge(structure, tree.unflatten(leaves), buffers), batch)
        )(leaves)
        updates, state = optimizer.update(gradients, state, leaves)
        return optax.apply_updates(leaves, updates), state, loss

    state = optimizer.init(leaves)
    for _ in range(epochs):
        losses = []
        for batch in loader:
            leaves, state, loss = step(leaves, state, batch)
            losses.append(loss)
        nnx.update(model, tree.unflatten(leaves))
        yield float(np.mean(losses))


def fitted(spec: Layer, framework: str, data: list[Data], epochs: int) -> tuple[Any, list[float]]:
    batch_size = max(round(ATOMS_IN_A_BATCH / np.mean([x.num_nodes for x in data])), 1)
    loader = DataLoader(data, batch_size, shuffle=True, seed=0, framework=framework)
    torch.manual_seed(0)
    if framework == "torch":
        model, train = xgnn.torch.module(spec), train_in_torch
    else:
        model, train = xgnn.flax.module(spec, rngs=nnx.Rngs(0)), train_in_jax
    losses = []
    with tqdm(
        train(model, loader, epochs), f"Training in {framework}", epochs, unit="epoch"
    ) as bar:
        for loss in bar:
            losses.append(loss)
            bar.set_postfix_str(f"loss {1000 * loss:.1f} meV/Å", refresh=False)
    return model, losses


def tested(calculator: Calculator, frames: list[Atoms]) -> tuple[Any, Any, float]:
    """The true forces, the model's, and the mean error of the energy for each atom."""
    true, found, errors = [], [], []
    for atoms in tqdm(frames, "Testing", unit="frame"):
        true.append(atoms.get_forces())
        found.append(calculator.get_forces(atoms))
        error = calculator.get_potential_energy(atoms) - atoms.get_potential_energy()
        errors.append(abs(error) / len(atoms))
    return np.vstack(true), np.vstack(found), float(np.mean(errors))


def lists_that_differ(count: int) -> int:
    """Counts the neighbour lists that differ from ASE's, on `count` random, skewed cells."""
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(count):
        cell = rng.uniform(2, 9, (3, 1)) * (np.eye(3) + rng.uniform(-0.4, 0.4, (3, 3)))
        cell, pbc = cell[rng.permutation(3)], rng.random(3) < 0.7
        pos = rng.uniform(-1, 2, (rng.integers(1, 20), 3)) @ cell
        (source, target), shifts = ops.neighbor_list(pos, CUTOFF, cell, pbc)
        theirs = ase.neighborlist.neighbor_list("ijS", Atoms(None, pos, cell=cell, pbc=pbc), CUTOFF)
        mine = np.column_stack([target, source, shifts]).tolist()
        wrong += mine != sorted(np.column_stack(theirs).tolist())
    return wrong


def stress_error(path: Path, host: str, atoms: Atoms) -> float:
    """The largest difference between the stress and finite differences, in float64."""
    atoms = atoms.copy()
    if not atoms.pbc.all():  # a molecule gets a cell so small that it meets its own images
        atoms.center(vacuum=1.5)
        atoms.pbc = True
    with jax.enable_x64():
        model = xgnn.checkpoint.rebuild(path, host)
        model = model.double() if host == "torch" else jax.tree.map(jnp.float64, model)
        atoms.calc = Calculator(model)
        return float(abs(atoms.get_stress() - calculate_numerical_stress(atoms, 1e-6)).max())


def nve(model: Any, atoms: Atoms, steps: int) -> Any:
    """Runs velocity Verlet with a new neighbour list in each step. Returns the energy per atom."""
    data, masses = from_ase(atoms, CUTOFF), jnp.float32(atoms.get_masses()[:, None])
    capacity = int(1.5 * data.num_edges) + 1

    def evaluate(pos: Any) -> Any:
        return predict(
            model, Data(z=data.z, pos=pos, cell=data.cell, pbc=data.pbc), capacity=capacity
        )

    def step(state: Any, _: None) -> Any:
        pos, velocity, forces = state
        velocity += TIME_STEP / 2 * forces / masses
        energy, forces, _ = evaluate(pos := pos + TIME_STEP * velocity)
        velocity += TIME_STEP / 2 * forces / masses
        return (pos, velocity, forces), energy[0] + (masses * velocity**2).sum() / 2

    velocity = jax.random.normal(jax.random.key(0), data.pos.shape) * jnp.sqrt(TEMPERATURE / masses)
    velocity -= (masses * velocity).sum(0) / masses.sum()
    run = jax.jit(
        lambda pos: jax.lax.scan(step, (pos, velocity, evaluate(pos).forces), length=steps)
    )
    return np.asarray(run(data.pos)[1], float) / len(atoms)


def drift(energies: Any) -> float:
    """The change from the run's first tenth to its last. Means hide the energy's oscillation."""
    tenth = max(len(energies) // 10, 1)
    return float(abs(energies[-tenth:].mean() - energies[:tenth].mean()))


def plot(path: Path, losses: list[float], true: Any, found: Any, energies: Any) -> None:
    figure = Figure((13, 4), layout="constrained")
    training, parity, dynamics = figure.subplots(1, 3)
    training.semilogy(np.arange(1, len(losses) + 1), 1000 * np.array(losses))
    training.set(title="Training", xlabel="Epoch", ylabel="Loss (meV/Å)")
    parity.axline((0, 0), slope=1, color="grey", linewidth=0.5)
    parity.plot(true.ravel(), found.ravel(), ".", markersize=2)
    parity.set(title="Test forces", xlabel="Reference (eV/Å)", ylabel="Model (eV/Å)")
    times = np.arange(len(energies)) * TIME_STEP / (1000 * ase.units.fs)
    dynamics.plot(times, 1000 * (energies - energies.mean()), linewidth=0.5)
    dynamics.set(title="NVE", xlabel="Time (ps)", ylabel="Total energy less its mean (meV/atom)")
    figure.savefig(path, dpi=120)


def main(argv: list[str] | None = None) -> dict[str, float]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("train", help="the file to fit")
    parser.add_argument("test", help="the file to test on; its first frame starts the dynamics")
    parser.add_argument("--model", choices=MODELS, default="painn")
    parser.add_argument("--train-in", choices=("jax", "torch"), default="jax")
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--steps", type=int, default=10_000, help="of the dynamics")
    parser.add_argument("--out", type=Path, default=Path("potential"), help="the folder to write")
    options = parser.parse_args(argv)
    if min(options.epochs, options.steps) < 1:
        parser.error("--epochs and --steps must be at least 1")
    seen, unseen = ase.io.read(options.train, ":"), ase.io.read(options.test, ":")

    reference = fit_reference(map(from_ase, seen))
    data = [from_ase(atoms, CUTOFF, reference=reference) for atoms in seen]
    start = time.perf_counter()
    model, losses = fitted(MODELS[options.model], options.train_in, data, options.epochs)
    seconds, path = time.perf_counter() - start, options.out / "model.safetensors"
    xgnn.checkpoint.save(model, path)
    (options.out / "reference.json").write_text(json.dumps(reference))

    other = "torch" if options.train_in == "jax" else "flax"
    calculator = Calculator(xgnn.checkpoint.rebuild(path, other), reference=reference)
    true, found, energy_error = tested(calculator, unseen)
    print(f"Running {options.steps:,} steps of NVE in lax.scan", flush=True)
    energies = nve(xgnn.checkpoint.rebuild(path, "flax"), unseen[0], options.steps)
    figures = {
        f"Training in {options.train_in} (s)": seconds,
        f"Test force MAE in {other} (meV/Å)": 1000 * float(abs(found - true).mean()),
        f"Test energy MAE in {other} (meV/atom)": 1000 * energy_error,
        "Lists that differ from ASE's, of 50": lists_that_differ(50),
        "Stress against finite differences (eV/Å³)": stress_error(path, other, unseen[0]),
        "Drift of the total energy (meV/atom)": 1000 * drift(energies),
    }
    for name, value in figures.items():
        print(f"{name:<45}{value:.3g}")
    plot(options.out / "potential.png", losses, true, found, energies)
    print(f"The checkpoint and the plot are in {options.out}")
    return figures


if __name__ == "__main__":
    main()
