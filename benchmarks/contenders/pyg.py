"""PyG in its three forms: with `edge_index`, with a CSR adjacency, and compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch_geometric import EdgeIndex, utils

from benchmarks.contenders.batches_torch import molecule_step, sampled_step
from benchmarks.contenders.in_torch import (
    Dropped,
    compile_afresh,
    csr,
    kernel,
    loaded,
    put,
    step,
    typed_step,
)
from benchmarks.problem import Problem, Tasks, Trial, Unsupported


def _layers(p: Problem, prepared: bool) -> list[nn.Module]:
    """A prepared graph has its self-loops already, and GCN keeps its normalisation."""
    layers = []
    for conv in p.convs():
        options = {"add_self_loops": False} if prepared and conv.kind.adds_loops else {}
        if prepared and conv.name == "GCNConv":
            options["cached"] = True
        layers.append(loaded(conv.build(torch_geometric.nn, **options), conv.weights))
    return layers


def _spmm(x: Tensor, source: Tensor, target: Tensor, reduce: str) -> Tensor:
    return utils.scatter(x.index_select(0, source), target, 0, len(x), reduce)


def _sddmm(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    return (x.index_select(0, source) * y.index_select(0, target)).sum(-1)


def _with_edge_index(compiled: bool) -> Tasks:
    def run(p: Problem, function: Callable[..., Tensor], *inputs: Any) -> Trial:
        function = compile_afresh(function) if compiled else function
        return kernel(p, function, *(put(p, values) for values in inputs))

    def aggregate(p: Problem) -> Trial:
        return run(p, partial(utils.scatter, dim_size=p.num_nodes), p.messages(), p.edge_index()[1])

    return {
        "spmm sum": lambda p: run(p, partial(_spmm, reduce="sum"), p.x(), *p.edge_index()),
        "spmm max": lambda p: run(p, partial(_spmm, reduce="max"), p.x(), *p.edge_index()),
        "sddmm": lambda p: run(p, _sddmm, p.x(), p.x_target(), *p.edge_index()),
        "aggregate": aggregate,
        "edge softmax": lambda p: run(
            p, partial(utils.softmax, num_nodes=p.num_nodes), p.scores(), p.edge_index()[1]
        ),
        "scatter": aggregate,
        "step": lambda p: step(p, _layers(p, True), put(p, p.layer_edges().index), compiled),
        "raw step": lambda p: step(p, _layers(p, False), put(p, p.edge_index()), compiled),
    }


def _feature_step(p: Problem) -> Trial:
    def dropout(x: Tensor) -> Tensor:
        """torch's own takes no sparse tensor, so it is given the values."""
        if not x.is_sparse_csr:
            return nn.functional.dropout(x, p.dropout)
        parts = x.crow_indices(), x.col_indices(), dropout(x.values())
        return torch.sparse_csr_tensor(*parts, x.shape, check_invariants=False)

    layers = [Dropped(dropout, layer) for layer in _layers(p, True)]
    return step(p, layers, put(p, p.layer_edges().index))


EDGE_INDEX = _with_edge_index(compiled=False) | {
    "typed step": lambda p: typed_step(p, torch_geometric.nn, put(p, p.edge_index())),
    "feature step": _feature_step,
    "molecule step": lambda p: molecule_step(
        p, torch_geometric.nn, torch_geometric.nn.global_add_pool
    ),
    "sampled step": lambda p: sampled_step(p, _layers(p, False)),
}
COMPILED = _with_edge_index(compiled=True)


def _construction(p: Problem) -> Trial:
    def build(edge_index: Tensor) -> EdgeIndex:
        order = None if p.shuffled else "col"
        edges = EdgeIndex(edge_index, sparse_size=(p.num_nodes, p.num_nodes), sort_order=order)
        return edges.sort_by("col")[0].fill_cache_()

    def read(edges: EdgeIndex) -> Tensor:
        return _spmm(put(p, p.x()), *edges.as_tensor(), "sum")

    return kernel(p, build, put(p, p.edge_index()), read=read)


def _csr_step(p: Problem) -> Trial:
    if p.convs()[0].kind.has_heads:
        raise Unsupported("its attention layers turn a CSR adjacency back into an edge_index")
    return step(p, _layers(p, True), csr(p, p.layer_edges(), torch.int64))


# Its SpMM on a CSR adjacency is that of torch.sparse.
CSR: Tasks = {
    "aggregate": lambda p: kernel(p, utils.segment, put(p, p.messages()), put(p, p.edges.rowptr)),
    "edge softmax": lambda p: kernel(
        p, utils.softmax, put(p, p.scores()), None, put(p, p.edges.rowptr)
    ),
    "graph": _construction,
    "step": _csr_step,
}
