"""Times xgnn beside its peers, each in its own process, and checks that the results agree."""

import argparse
import math
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks import machine, memory, processes, published, report, runner
from benchmarks.contenders import CONTENDERS
from benchmarks.graphs import GRAPHS
from benchmarks.processes import BUILD, DATA
from benchmarks.records import Run, Settings
from benchmarks.works import DEFAULT_WIDTH, WORKS, Case
from xgnn.kernels import library

WIDTHS = (16, 47, 64, 256)
OUTSIDE_A_FULL_RUN = (
    "tiny",
    "aifb",
    "mutag",
    "small",
    "uniform",
    "points",
    "molecules",
    "segments",
)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, several = parser.add_argument, {"nargs": "+", "action": "extend"}
    for flag, table in (("--work", WORKS), ("--graph", GRAPHS), ("--contender", CONTENDERS)):
        add(flag, choices=table, metavar="NAME", help=", ".join(table), **several)
    add("--width", type=int, help=f"features (default: mostly {DEFAULT_WIDTH})", **several)
    add("--full", action="store_true", help=f"every graph, at widths {WIDTHS}")
    add("--published", action="store_true", help="only the peers that the manual's tables need")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    levels = {"choices": library.cpu_levels(), "default": library.cpu_level()}
    add(
        "--level", help="SIMD level of xgnn's kernels, not the peers' (default: the best)", **levels
    )
    add("--threads", type=int, default=len(processes.cores()), help="default: every core")
    add("--budget", type=float, default=0.5, help="seconds of samples per cell (default: 0.5)")
    add("--timeout", type=float, default=600, help="seconds until a cell is stopped (default: 600)")
    add("--memory", type=float, help="GB at which a cell is stopped (default: 85%% of the free)")
    add("--data", type=Path, default=DATA, help="real graphs (default: XGNN_DATA, ../shared/data)")
    add("--out", type=Path, default=BUILD, help="folder for the report (default: build/benchmarks)")
    args = parser.parse_args(argv)
    if not 1 <= args.threads <= len(processes.cores()):
        parser.error(f"--threads is {args.threads}; expected 1 to {len(processes.cores())}")
    if args.width and min(args.width) < 1:
        parser.error(f"--width is {min(args.width)}; expected at least 1")
    return args


def _cases(args: argparse.Namespace) -> list[Case]:
    """The manual's cases, on other graphs or at other widths where the options name some."""
    cases = []
    for name in args.work or dict.fromkeys(case.work for case in published.CASES):
        work, usual = WORKS[name], [case for case in published.CASES if case.work == name]
        if usual and not (args.graph or args.width or args.full):
            cases += usual
            continue
        graphs = [case.graph for case in usual] or ["github"]
        if args.full and not work.special:
            graphs = [g for g in GRAPHS if g not in OUTSIDE_A_FULL_RUN]
        cases += [
            Case(name, graph, work.fixed_width or width)
            for graph in args.graph or graphs
            for width in args.width or (WIDTHS if args.full else [DEFAULT_WIDTH])
        ]
    return list(dict.fromkeys(cases))


def _write(run: Run, folder: Path) -> None:
    """A run that is killed, even here, leaves whole files with its finished cells."""
    for name, text in (("report.md", report.markdown(run)), ("results.json", report.as_json(run))):
        (folder / "partial").write_text(text)
        (folder / "partial").replace(folder / name)


def main(argv: list[str]) -> int:
    """Returns 1 if a contender crashed or disagreed, or if nothing was timed."""
    args = _parse(argv)
    limit = args.memory * 1e9 if args.memory else 0.85 * (memory.available() or math.inf)
    limits = args.budget, args.timeout, limit
    settings = Settings(args.device, args.level, args.threads, *limits, args.data.resolve(), BUILD)
    cases = _cases(args)
    contenders = [CONTENDERS[name] for name in dict.fromkeys(args.contender or CONTENDERS)]
    if args.published and (absent := [x for c in contenders for x in c.missing_packages()]):
        raise SystemExit(f"--published needs every peer, but {absent[0]} is not installed")
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "plot.png").unlink(missing_ok=True)

    bandwidth, gpu = processes.bandwidth(settings)
    command = shlex.join(["python", "-m", "benchmarks", *argv])
    run = Run(command, settings, machine.describe(gpu), bandwidth)
    entries = {
        contender: [
            c for c in cases if not args.published or published.is_needed(contender.name, c)
        ]
        for contender in contenders
    }
    for graph in GRAPHS:
        if on_graph := [case for case in cases if case.graph == graph]:
            runner.run_graph(run, on_graph, entries, lambda: _write(run, args.out))
    run.rows.sort(key=lambda row: cases.index(row.case))
    _write(run, args.out)
    for comparison in published.comparisons(run):
        comparison.record()
    if find_spec("matplotlib"):
        from benchmarks import plot

        plot.ratios(published.against_every_peer(run), args.out / "plot.png")

    print(f"{report.summary(run)}\n\nThe full report is in {args.out / 'report.md'}")
    cells = [cell for row in run.rows for cell in row.cells]
    return int(any(cell.failed for cell in cells) or not any(cell.samples for cell in cells))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
