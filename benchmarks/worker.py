"""The process that times one contender on one graph: `python -m benchmarks.worker FOLDER`.

It reads FOLDER/job and writes FOLDER/0, FOLDER/1 and so on, one for each case as it ends.
"""

import pickle
import pkgutil
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

from benchmarks import graphs, memory, turns
from benchmarks.contenders import Contender
from benchmarks.problem import Tasks, Trial, Unsupported
from benchmarks.records import Cell, Settings
from benchmarks.works import WORKS, Case

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "resource_exhausted", "bad_alloc")


def _sample(trial: Trial, cell: Cell, settings: Settings) -> None:
    """Calls until the budget is spent: four times at least, or twice if that takes ten budgets."""
    baseline = memory.reset_peak()
    wall, cpu = perf_counter(), process_time()
    samples = [turns.seconds(trial.call)]
    cell.peak_bytes = memory.peak_above(baseline)
    samples.append(turns.seconds(trial.call))
    while perf_counter() - wall < settings.budget * (10 if len(samples) < 4 else 1):
        samples.append(turns.seconds(trial.call))
    cell.cores = (process_time() - cpu) / (perf_counter() - wall)
    # Caches and the allocator warm up in the first calls.
    cell.samples = samples[max(len(samples) // 5, 1) :]
    if trial.counted_peak:
        # The resident size misses XLA's buffers where glibc keeps them in a thread's own arena.
        resident = cell.peak_bytes if settings.device == "cpu" else None
        cell.peak_bytes = max(trial.counted_peak(), resident or 0)


def _measure(
    contender: Contender, tasks: Tasks, case: Case, edges: graphs.Edges, settings: Settings
) -> Cell:
    work, cell = WORKS[case.work], Cell(contender)
    if work.task not in tasks:
        raise Unsupported(f"has no {work.task} of its own")
    problem = work.problem(edges, case.width, settings.device)
    trial = tasks[work.task](problem)

    before, start = memory.reset_peak(), perf_counter()
    result = trial.call()
    cell.first_call = perf_counter() - start
    cell.digest = work.digest(trial.read(result), problem)
    del result
    if before and (after := memory.reset_peak()):
        cell.kept_bytes = max(after - before - cell.digest.nbytes, 0)
    _sample(trial, cell, settings)

    if contender.role == "xgnn" and not work.is_step:
        cell.repeats = np.array_equal(work.digest(trial.read(trial.call()), problem), cell.digest)
    if problem.dropout:  # no two libraries draw the same mask, so the check is made without one
        trial = tasks[work.task](replace(problem, dropout=0.0))
        cell.digest = work.digest(trial.read(trial.call()))
    return cell


def _failure(contender: Contender, error: Exception) -> Cell:
    if isinstance(error, Unsupported):
        return Cell(contender, "unavailable", str(error))
    if isinstance(error, MemoryError) or any(s in str(error).lower() for s in _OUT_OF_MEMORY):
        return Cell(contender, "out of memory", "an allocation was refused")
    return Cell(contender, "crashed", "".join(traceback.format_exception(error)))


def main(folder: Path) -> None:
    contender, cases, settings = pickle.loads((folder / "job").read_bytes())
    memory.settle_allocator()
    tasks = pkgutil.resolve_name(contender.tasks)
    edges = graphs.load(cases[0].graph, settings.data, settings.cache)
    for number, case in enumerate(cases):
        try:
            cell = _measure(contender, tasks, case, edges, settings)
        except Exception as error:
            cell = _failure(contender, error)
        (folder / "partial").write_bytes(pickle.dumps(cell))
        (folder / "partial").replace(folder / str(number))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
