"""Runs every contender on a graph's cases, and checks that they agree."""

import sys
import time

from benchmarks import graphs, processes
from benchmarks.agreement import TOLERANCE
from benchmarks.contenders import Contender
from benchmarks.records import Cell, Row, Run
from benchmarks.works import WORKS, Case, Work


def _most_agreed(work: Work, cells: list[Cell]) -> Cell:
    """The cell that most others agree with; among equals, the first peer."""

    def support(cell: Cell) -> tuple[int, bool]:
        votes = sum(work.error(other.digest, cell.digest) <= TOLERANCE for other in cells)
        return votes, cell.contender.role == "peer"

    return max(cells, key=support)


def _check(row: Row, edges: graphs.Edges) -> None:
    work = WORKS[row.case.work]
    cells = [c for c in row.cells if c.status == "ok" and c.contender.role != "floor"]
    if not cells:
        return
    if work.reference:
        expected = work.reference(work.problem(edges, row.case.width, "cpu"))
        row.reference = "NumPy or SciPy in float64"
    else:
        chosen = _most_agreed(work, cells)
        expected, row.reference = chosen.digest, chosen.contender.name
    for cell in cells:
        error = work.error(cell.digest, expected)
        if not error <= TOLERANCE:
            cell.status, cell.note = "disagrees", f"off by {error:.2g} from {row.reference}"
        elif work.reference or len(cells) > 1:
            cell.error = error
        else:
            row.reference, cell.note = "", "unchecked: no other contender ran"


def run_graph(run: Run, cases: list[Case], contenders: list[Contender]) -> None:
    """Adds a row to `run` for each of the cases, which share one graph."""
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

    for contender in contenders:
        start = time.monotonic()
        own = [r for r in rows if contender.role != "floor" or WORKS[r.case.work].task == "step"]
        cells = processes.measure(contender, [row.case for row in own], settings)
        for row, cell in zip(own, cells, strict=True):
            row.cells.append(cell)
        done, took = sum(cell.status == "ok" for cell in cells), time.monotonic() - start
        print(f"{graph}, {contender.name}: {done} timed in {took:.0f} s", file=sys.stderr)

    for row in rows:
        _check(row, edges)
        for cell in row.cells:
            cell.digest = None
    run.rows += rows
