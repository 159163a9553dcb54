"""Times a forward and a backward pass of layers with a message on each edge, beside their peers."""

import argparse
import os
import subprocess
import sys

from benchmarks import memory, processes, tables
from benchmarks.messages import modes
from benchmarks.messages.measuring import Framework
from benchmarks.messages.works import LEVEL, NEIGHBOURS, POINTS, WORKS

FRAMEWORKS = ("torch", "jax")
# Each with its default points and rounds.
MODES = {
    "usual": (modes.usual, POINTS, 5),
    "small": (modes.small, 32, 301),
    "large": (modes.large, 10 * POINTS, 1),
}


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.messages", description=__doc__)
    add, several = parser.add_argument, {"nargs": "+", "action": "extend"}
    add("--work", choices=WORKS, metavar="NAME", help=", ".join(WORKS), **several)
    add("--framework", choices=FRAMEWORKS, help="default: both, each in its own process")
    sizes = "small: 512 edges, against the eager peer; large: memory at ten times the size"
    add("--mode", choices=MODES, default="usual", help=sizes)
    for flag, place in (("--points", 1), ("--rounds", 2)):
        defaults = ", ".join(f"{mode[place]} if {name}" for name, mode in MODES.items())
        add(flag, type=int, help=f"default: {defaults}")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--skip-compiled-peer", action="store_true", help="leave out PyG under torch.compile")
    add("--compile-ours", action="store_true", help="add xgnn under torch.compile")
    args = parser.parse_args(argv)
    _, points, rounds = MODES[args.mode]
    args.points = points if args.points is None else args.points
    args.rounds = rounds if args.rounds is None else args.rounds
    if args.points <= (most := NEIGHBOURS * (2 if args.mode == "large" else 1)):
        parser.error(f"--points is {args.points}; expected more than the {most} neighbours")
    if args.rounds < 1:
        parser.error(f"--rounds is {args.rounds}; expected at least 1")
    if args.compile_ours and args.mode != "usual":
        parser.error(f"--compile-ours needs --mode usual, but the mode is {args.mode}")
    if args.framework == "jax" and args.work and all(WORKS[name] in LEVEL for name in args.work):
        parser.error(f"--work {' '.join(args.work)} needs --framework torch")
    return args


def _framework(args: argparse.Namespace) -> Framework:
    """Imports only the framework that runs."""
    if args.framework == "jax":
        from benchmarks.messages import in_jax

        return in_jax.framework(args.device)
    from benchmarks.messages import in_torch

    compiles_peer = args.mode == "usual" and not args.skip_compiled_peer
    return in_torch.framework(args.device, compiles_peer, args.compile_ours)


def _in_a_process(framework: str, argv: list[str]) -> int:
    command = [sys.executable, "-m", "benchmarks.messages", *argv, "--framework", framework]
    return subprocess.run(command, cwd=processes.ROOT).returncode


def main(argv: list[str]) -> int:
    """Returns 1 if a contender crashed or disagreed. A missed goal is no failure."""
    args = _parse(argv)
    in_torch = [WORKS[name] for name in dict.fromkeys(args.work or WORKS)]
    works = {"torch": in_torch, "jax": [work for work in in_torch if work not in LEVEL]}
    if args.framework is None:
        statuses = [_in_a_process(name, argv) for name in FRAMEWORKS if works[name]]
        return int(any(statuses))

    memory.settle_allocator()
    print(f"\n{args.points:,} points on {args.device}; the goals are for the default size.")
    run = MODES[args.mode][0]
    return tables.show(run(_framework(args), works[args.framework], args.points, args.rounds))


if __name__ == "__main__":
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(processes.BUILD / "inductor"))
    # A pool of compilers would still be starting during the first turns.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    sys.exit(main(sys.argv[1:]))
