"""The cases of `python -m benchmarks` that the manual shows, each with its peers and its goals.

A case's peers are its likeliest winners. Timing every peer on every case would take hours.
"""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.comparisons import Comparison, Cost, Repeated
from benchmarks.contenders import CONTENDERS
from benchmarks.records import Cell, Row, Run
from benchmarks.works import DEFAULT_WIDTH, WORKS, Case

WAYS = {"torch": "xgnn-torch", "JAX": "xgnn-jax"}


class Line(NamedTuple):
    table: str
    case: Case
    peers: list[str]
    goals: Cost
    remark: str


def _lines(
    table: str,
    work: str,
    peers: str,
    widths: tuple[int, ...] = (DEFAULT_WIDTH,),
    remark: str = "",
    smaller: float | None = None,
    **goals: float | None,
) -> list[Line]:
    """`goals` has each graph, with the least ratio in time that xgnn should reach on it."""
    return [
        Line(table, case, peers.split(), {"time": goal, "memory": smaller}, remark)
        for graph, goal in goals.items()
        for case in (Case(work, graph, WORKS[work].fixed_width or width) for width in widths)
    ]


_SUMS, _DOTS = "dgl embedding_bag torch.sparse", "dgl torch.sparse pyg-compiled"
_SCATTERS, _SMALL = "jax.ops index_add", "dgl pyg pyg-csr pyg-compiled jraph jraphx"
_MIDDLE = "dgl pyg-csr pyg-compiled jraph"
_OTHER_WIDTHS = 16, 47, 256
LINES = [
    *_lines("kernels", "spmm-sum", _SUMS, squirrel=1.1, github=1.1, large=1.7, hub=None),
    *_lines("kernels", "spmm-max", _SUMS, squirrel=2, github=2, large=3),
    *_lines("kernels", "sddmm", _DOTS, squirrel=2, github=2, large=3),
    *_lines("kernels", "aggregate", "dgl embedding_bag jax.ops", github=1.3, large=1.8),
    *_lines("kernels", "edge-softmax", "dgl jax.ops", github=5, large=5),
    *_lines("kernels", "scatter", _SCATTERS, github=None, large=None),
    *_lines("kernels", "scatter-few-sorted", _SCATTERS, (8, 64), segments=1),
    *_lines("kernels", "scatter-few", _SCATTERS, (8, 64), segments=1),
    *_lines("kernels", "graph-sorted", "dgl", github=None, large=None),
    *_lines("kernels", "graph-shuffled", "dgl", github=None, large=None),
    *_lines("widths", "spmm-sum", _SUMS, _OTHER_WIDTHS, squirrel=1.1, github=1.1, large=None),
    *_lines("widths", "spmm-max", _SUMS, _OTHER_WIDTHS, squirrel=2, github=2, large=None),
    *_lines("widths", "sddmm", _DOTS, _OTHER_WIDTHS, squirrel=2, github=2, large=None),
    *_lines("steps", "gcn", _SMALL, cora=1.2),
    *_lines("steps", "gcn", "dgl", squirrel=None),
    *_lines("steps", "gcn", _MIDDLE, github=1.8, large=1.8),
    *_lines("steps", "gcn", "dgl", hub=None),
    *_lines("steps", "sage", _SMALL, cora=1.2),
    *_lines("steps", "sage", "dgl", squirrel=None),
    *_lines("steps", "sage", _MIDDLE, github=1.6, large=1.6),
    *_lines("steps", "gat", _SMALL, cora=5),
    *_lines("steps", "gat", "dgl", squirrel=5),
    *_lines("steps", "gat", _MIDDLE, github=5),
    *_lines("steps", "gat", "dgl", smaller=1 / 0.75, large=5),
    *_lines("steps", "gat", "dgl", hub=5),
    *_lines("steps", "gat-dropout", "dgl", github=None),
    *_lines("steps", "gatv2", "dgl", github=None),
    *_lines("steps", "transformer", "dgl", github=None),
    *_lines("steps", "rgcn", "pyg", aifb=None),
    *_lines("steps", "molecules", "pyg jraph", mutag=None),
    *_lines("steps", "sampled", "dgl pyg jraph", large=None),
    *_lines("raw-steps", "gcn-raw", "pyg", github=3),
    *_lines("raw-steps", "gcn-raw", "pyg-compiled", remark="compiled peer", github=None),
    *_lines("raw-steps", "sage-raw", "pyg", github=3),
    *_lines("raw-steps", "sage-raw", "pyg-compiled", remark="compiled peer", github=None),
    *_lines("raw-steps", "gat-raw", "pyg", github=3),
    *_lines("raw-steps", "gat-raw", "pyg-compiled", remark="compiled peer", github=None),
    *_lines("raw-steps", "molecules", "pyg", mutag=1.5),
    *_lines("raw-steps", "sampled", "pyg", large=None),
    *_lines("features", "features-dense", "pyg", cora=None),
    *_lines("features", "features-csr", "pyg", cora=None),
    *_lines("features", "features-dense-plain", "pyg", cora=None),
    *_lines("features", "features-csr-plain", "pyg", cora=None),
    *_lines("new-graphs", "spspmm", "scipy", small=None, uniform=None),
    *_lines("new-graphs", "spspmm", "scipy-unsorted", remark="unsorted", small=None, uniform=None),
    *_lines("new-graphs", "knn", "scipy", points=None),
    *_lines("new-graphs", "radius", "scipy", points=None),
]
CASES = list(dict.fromkeys(line.case for line in LINES))


def is_needed(contender: str, case: Case) -> bool:
    peers = {peer for line in LINES if line.case == case for peer in line.peers}
    return contender in {*peers, *WAYS.values()}


def _cost(cell: Cell | None) -> Cost:
    return {"time": cell.seconds, "memory": cell.peak_bytes} if cell else {}


def _compared(run: Run, line: Line, row: Row) -> Comparison:
    right = {cell.contender.name: cell for cell in row.cells if cell.status == "ok"}
    peers = [name for name in line.peers if name in right]
    peer = min(peers, key=lambda name: right[name].seconds, default="")
    work, width = WORKS[line.case.work], line.case.width
    wide = f"width {width}" * (not work.fixed_width and width != DEFAULT_WIDTH)
    floor = run.memory_floor(row)
    return Comparison(
        line.table,
        ", ".join(filter(None, [work.title, line.case.graph, wide, line.remark])),
        {way: _cost(right.get(name)) for way, name in WAYS.items()},
        peer and CONTENDERS[peer].title,
        _cost(right.get(peer)),
        line.goals,
        {"Floor, ms": 1e3 * floor} if floor and line.table == "kernels" else {},
        "; ".join(f"{cell.contender.name} {cell.status}" for cell in row.cells if cell.failed),
    )


def comparisons(run: Run) -> Iterator[Comparison]:
    rows = {row.case: row for row in run.rows}
    return (_compared(run, line, rows[line.case]) for line in LINES if line.case in rows)


def against_every_peer(run: Run) -> list[Repeated]:
    """Each row of a run, published or not, against the fastest peer that ran."""
    peers = [name for name, contender in CONTENDERS.items() if contender.role == "peer"]
    return [Repeated([_compared(run, Line("", row.case, peers, {}, ""), row)]) for row in run.rows]
