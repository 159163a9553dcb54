"""The table of works."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from benchmarks import agreement
from benchmarks.graphs import Edges, Values
from benchmarks.networks import HEADS
from benchmarks.problem import Problem

DEFAULT_WIDTH = 64


@dataclass(frozen=True)
class Work:
    title: str
    task: str  # the key in each contender's table
    # Without a reference, the contenders are compared with one another.
    reference: Callable[[Problem], Values] | None = None
    # The 4-byte words that must move, for n nodes, e edges and width w: each array once.
    words: Callable[[int, int, int], int] | None = None
    fixed_width: int | None = None
    options: dict[str, Any] = field(default_factory=dict)  # of the `Problem`
    baseline: str | None = None  # a peer to give a ratio to, whether or not it is the fastest
    special: bool = False  # whether it needs its own graphs, even in a full run
    # Makes a result comparable, where that takes the inputs.
    summary: Callable[[Problem, Any], Values] | None = None

    @property
    def is_step(self) -> bool:
        return "layer" in self.options

    def problem(self, edges: Edges, width: int, device: str) -> Problem:
        return Problem(edges, width, device, **self.options)

    def bytes_moved(self, edges: Edges, width: int) -> int | None:
        return self.words and 4 * self.words(edges.num_nodes, edges.num_edges, width)

    def digest(self, result: Any, problem: Problem | None = None) -> Values:
        if self.summary:
            return self.summary(problem, result)
        return (agreement.step_digest if self.is_step else agreement.row_digest)(result)

    def error(self, found: Values, expected: Values) -> float:
        if found.shape != expected.shape or not np.isfinite(found).all():
            return np.inf
        return (agreement.step_error if self.is_step else agreement.row_error)(found, expected)


def _construction(title: str, shuffled: bool) -> Work:
    """Groups the edges both ways. What was built is checked by a sum over it."""
    return Work(
        title,
        "graph",
        agreement.spmm_sum,
        lambda n, e, w: 4 * e + 2 * n,
        fixed_width=1,
        options={"shuffled": shuffled},
    )


def _scatter(title: str, shuffled: bool, special: bool = False) -> Work:
    """Given only an index, so any sort is on the clock."""
    return Work(
        title,
        "scatter",
        agreement.aggregate,
        lambda n, e, w: (e + n) * w + e,
        options={"shuffled": shuffled},
        special=special,
    )


def _on_batches(title: str, task: str, layer: str) -> Work:
    """Each call takes another mini-batch, with a raw `edge_index`."""
    return Work(title, task, options={"layer": layer}, baseline="pyg", special=True)


def _steps(name: str, title: str, **options: Any) -> dict[str, Work]:
    raw = f"{title}, raw edge_index"
    return {
        name: Work(title, "step", options=options),
        f"{name}-raw": Work(raw, "raw step", options=options, baseline="pyg"),
    }


def _on_features(form: str, dropout: float) -> Work:
    """The GCN of Kipf and Welling, with dropout before each layer."""
    title = f"GCN step, {form} features" + (f", dropout {dropout}" if dropout else "")
    options = {"layer": "GCNConv", "features": form.lower(), "dropout": dropout}
    return Work(title, "feature step", fixed_width=16, options=options, special=True)


def _search(title: str, task: str, reference: Callable[[Problem], Values]) -> Work:
    options = {"fixed_width": 3, "special": True, "summary": agreement.neighbour_digest}
    return Work(title, task, reference, **options)


WORKS = {
    "spmm-sum": Work("spmm sum", "spmm sum", agreement.spmm_sum, lambda n, e, w: 2 * n * w + e + n),
    "spmm-max": Work("spmm max", "spmm max", agreement.spmm_max, lambda n, e, w: 2 * n * w + e + n),
    "sddmm": Work("sddmm", "sddmm", agreement.sddmm, lambda n, e, w: 2 * n * w + 2 * e + n),
    "aggregate": Work(
        "aggregate sum", "aggregate", agreement.aggregate, lambda n, e, w: (e + n) * w + n
    ),
    "edge-softmax": Work(
        "edge_softmax",
        "edge softmax",
        agreement.edge_softmax,
        lambda n, e, w: 2 * e * w + n,
        fixed_width=HEADS,
    ),
    "graph-sorted": _construction("Graph, sorted edges", shuffled=False),
    "graph-shuffled": _construction("Graph, shuffled edges", shuffled=True),
    "scatter": _scatter("scatter, unsorted", True),
    "scatter-few": _scatter("scatter into few, unsorted", True, special=True),
    "scatter-few-sorted": _scatter("scatter into few, sorted", False, special=True),
    **_steps("gcn", "GCN step", layer="GCNConv"),
    **_steps("sage", "SAGE step", layer="SAGEConv"),
    **_steps("gat", "GAT step", layer="GATConv"),
    **_steps("gat-dropout", "GAT step, dropout 0.6", layer="GATConv", dropout=0.6),
    **_steps("gatv2", "GATv2 step", layer="GATv2Conv"),
    **_steps("transformer", "Transformer step", layer="TransformerConv"),
    "molecules": _on_batches("GIN step, fresh batches", "molecule step", "GINConv"),
    "sampled": _on_batches("SAGE step, sampled batches", "sampled step", "SAGEConv"),
    "rgcn": Work(
        "RGCN step",
        "typed step",
        fixed_width=16,
        options={"layer": "FastRGCNConv"},
        special=True,
    ),
    "features-dense": _on_features("dense", 0.5),
    "features-csr": _on_features("CSR", 0.5),
    "features-dense-plain": _on_features("dense", 0.0),
    "features-csr-plain": _on_features("CSR", 0.0),
    "spspmm": Work(
        "Sparse product",
        "spspmm",
        agreement.square,
        fixed_width=1,
        special=True,
        summary=agreement.entry_digest,
    ),
    "knn": _search("knn_graph", "knn", agreement.knn),
    "radius": _search("radius_graph", "radius", agreement.within_radius),
}


class Case(NamedTuple):
    """What each contender is timed on, to make one cell of the report."""

    work: str
    graph: str
    width: int
