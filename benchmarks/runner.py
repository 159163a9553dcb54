"""Runs every contender on a graph's cases, and checks that they agree."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from benchmarks import graphs, processes
from benchmarks.agreement import TOLERANCE
from benchmarks.contenders import Contender
from benchmarks.problem import Unsupported
from benchmarks.records import Cell, Row, Run
from benchmarks.works import WORKS, Case, Work


def _most_agreed(work: Work, cells: list[Cell]) -> Cell:
    """The cell that most others agree with; among equals, the first peer."""

    def support(cell: Cell) -> tuple[int, bool]:
        votes = sum(work.error(other.digest, cell.digest) <= TOLERANCE for other in cells)
        return votes, cell.contender.role == "peer"

    return max(cells, key=support)


def _reference(case: Case, edges: graphs.Edges) -> graphs.Values | None:
    work = WORKS[case.work]
    with suppress(Unsupported):  # then no contender can do it either
        return work.reference and work.reference(work.problem(edges, case.width, "cpu"))
    return None


def _check(row: Row, expected: graphs.Values | None) -> None:
    """Judges all of a row's cells afresh, since a new one can change the majority."""
    work = WORKS[row.case.work]
    cells = [c for c in row.cells if c.digest is not None and c.contender.role != "floor"]
    if not cells:
        return
    if work.reference:
        row.reference = "NumPy or SciPy in float64"
    else:
        chosen = _most_agreed(work, cells)
        expected, row.reference = chosen.digest, chosen.contender.name
    for cell in cells:
        error = work.error(cell.digest, expected)
        cell.status, cell.note, cell.error = "ok", "", None
        if not error <= TOLERANCE:
            cell.status, cell.note = "disagrees", f"off by {error:.2g} from {row.reference}"
        elif cell.repeats is False:
            cell.status, cell.note = "disagrees", "a second call gave other bits"
        elif work.reference or len(cells) > 1:
            cell.error = error
        else:
            row.reference, cell.note = "", "unchecked: no other contender ran"


def run_graph(
    run: Run, cases: list[Case], entries: Mapping[Contender, list[Case]], save: Callable[[], None]
) -> None:
    """Adds a row to `run` for each of the cases, which share one graph. It saves each cell.

    `entries` has the cases in which each contender takes part.
    """
    settings, graph = run.settings, cases[0].graph
    if path := graphs.missing_file(graph, settings.data):
        run.notes.append(f"Skipped {graph}: there is no {path}; name its folder with --data.")
        return
    edges, rows = graphs.load(graph, settings.data, settings.cache), []
    for case in cases:
        size = WORKS[case.work].bytes_moved(edges, case.width)
        if 2 * (size or 0) > settings.memory_limit:  # inputs are drawn in NumPy and then copied
            run.notes.append(f"Skipped {case.work} on {graph} at width {case.width}: too large.")
        else:
            rows.append(Row(case, edges.num_nodes, edges.num_edges, size))
    run.rows += rows
    # Before any clock runs, since they take whole cores.
    references = {row.case: _reference(row.case, edges) for row in rows}

    for contender, entered in entries.items():
        start, done = time.monotonic(), 0
        own = [row for row in rows if row.case in entered]
        own = [r for r in own if contender.role != "floor" or WORKS[r.case.work].task == "step"]
        if not own:
            continue
        with closing(processes.measure(contender, [row.case for row in own], settings)) as cells:
            for row, cell in zip(own, cells, strict=True):
                row.cells.append(cell)
                done += cell.status == "ok"
                _check(row, references[row.case])
                save()
        took = time.monotonic() - start
        print(f"{graph}, {contender.name}: {done} timed in {took:.0f} s", file=sys.stderr)

    for row in rows:
        for cell in row.cells:
            cell.digest = None
