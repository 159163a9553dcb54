"""Runs every benchmark several times, and writes the figures and plots of the manual."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import arguments, comparisons, machine, manual, processes

FOLDER = processes.BUILD / "suite"


class Program(NamedTuple):
    command: str  # what follows `python -m`
    once: bool = False  # whether it is too long to repeat, and gives no ratio of times


# Each repeat starts every program afresh, so a program itself takes few turns.
PROGRAMS = {
    "messages": Program("benchmarks.messages --rounds 3"),
    "small-messages": Program("benchmarks.messages --mode small --rounds 101"),
    "kernels-and-steps": Program("benchmarks --published --budget 0.3"),
    "small-calls": Program("benchmarks.small_calls"),
    "overhead": Program("benchmarks.overhead"),
    "converted": Program("benchmarks.converted --rounds 4"),
    "potentials": Program("benchmarks.potentials --rounds 2"),
    "convolutions": Program("benchmarks.convolutions --rounds 1"),
    "loading": Program("benchmarks.loading --rounds 2"),
    "checkpoints": Program("benchmarks.checkpoints"),
    "growth": Program("benchmarks.growth"),
    "large-messages": Program(
        "benchmarks.messages --mode large --framework torch --work egnn meshgraphnet schnet forces",
        once=True,
    ),
    "epoch": Program("benchmarks.products", once=True),
}


def run(program: Program, record: Path) -> bool:
    """Whether the program succeeded. Only then does its record get its name."""
    partial, log = record.with_suffix(".partial"), record.with_suffix(".log")
    partial.write_text("")
    start = time.monotonic()
    with log.open("w") as output:
        status = subprocess.run(
            [sys.executable, "-m", *program.command.split()],
            cwd=processes.ROOT,
            env=os.environ | {comparisons.RECORD: str(partial)},
            stdout=output,
            stderr=output,
        ).returncode
    outcome = f"FAILED, see {log}" if status else f"{time.monotonic() - start:.0f} s"
    print(f"{record.stem}: {outcome}", flush=True)
    if not status:
        partial.replace(record)
    return not status


def main(argv: list[str]) -> int:
    """Returns 1, and leaves the manual as it is, if a program crashes or gives a wrong result."""
    parser = arguments.parser("suite", __doc__)
    parser.add_argument("--repeats", type=arguments.count, default=3, help="default: 3")
    parser.add_argument("--resume", action="store_true", help="keep the programs that finished")
    args, stored = parser.parse_args(argv), FOLDER / "machine.json"
    if not (args.resume and stored.exists()):
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(parents=True)
        stored.write_text(json.dumps(machine.describe(gpu=None)))
    records = {
        FOLDER / f"{name}-{repeat + 1}.jsonl": program
        for repeat in range(args.repeats)
        for name, program in PROGRAMS.items()
        if not (program.once and repeat)
    }
    failed = [x for x, program in records.items() if not x.exists() and not run(program, x)]
    if failed:
        return 1
    found = comparisons.by_table(x for record in records for x in comparisons.read(record))
    facts = json.loads(stored.read_text()) | {"Repeats": str(args.repeats)}
    manual.write(processes.ROOT, found, facts)
    print(f"\n{manual.overview(found)}\n\nWrote {', '.join(manual.PAGES)} and docs/plots.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
