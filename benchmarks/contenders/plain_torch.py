"""What torch has by itself: `embedding_bag`, `torch.sparse`, `index_add_` and dense layers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.contenders.in_torch import csr, kernel, put, step
from benchmarks.graphs import Values
from benchmarks.networks import Conv
from benchmarks.problem import Problem, Tasks, Trial, Unsupported


def _bag(p: Problem, rows: Values, table: Values, mode: str) -> Trial:
    def bag(rows: Tensor, table: Tensor, rowptr: Tensor) -> Tensor:
        return nn.functional.embedding_bag(rows, table, rowptr, mode=mode, include_last_offset=True)

    rowptr = put(p, p.edges.rowptr, torch.int32)
    return kernel(p, bag, put(p, rows, torch.int32), put(p, table), rowptr)


EMBEDDING_BAG: Tasks = {
    "spmm sum": lambda p: _bag(p, p.edges.index[0], p.x(), "sum"),
    "spmm max": lambda p: _bag(p, p.edges.index[0], p.x(), "max"),
    "aggregate": lambda p: _bag(p, np.arange(p.edges.num_edges), p.messages(), "sum"),
}


def _sparse_max(p: Problem) -> Trial:
    if p.device != "cpu":
        raise Unsupported("torch.sparse.mm takes reduce only on the CPU")
    return kernel(p, torch.sparse.mm, csr(p, p.edges), put(p, p.x()), "amax")


def _sampled(p: Problem) -> Trial:
    def dots(pattern: Tensor, source: Tensor, target: Tensor) -> Tensor:
        return torch.sparse.sampled_addmm(pattern, target, source.T, beta=0).values()

    return kernel(p, dots, csr(p, p.edges), put(p, p.x()), put(p, p.x_target()))


SPARSE: Tasks = {
    "spmm sum": lambda p: kernel(p, torch.sparse.mm, csr(p, p.edges), put(p, p.x())),
    "spmm max": _sparse_max,
    "sddmm": _sampled,
}


def _index_add(p: Problem) -> Trial:
    def scatter(messages: Tensor, index: Tensor) -> Tensor:
        return messages.new_zeros(p.num_nodes, p.width).index_add_(0, index, messages)

    return kernel(p, scatter, put(p, p.messages()), put(p, p.edge_index()[1]))


INDEX_ADD: Tasks = {"scatter": _index_add}


class _Dense(nn.Module):
    """A layer's linear maps, summed, with one bias."""

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        sizes, count = (conv.in_channels, conv.heads * conv.out_channels), len(conv.kind.linears)
        self.maps = nn.ModuleList(nn.Linear(*sizes, bias=i == 0) for i in range(count))

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        first, *others = (linear(x) for linear in self.maps)
        return sum(others, first)


DENSE: Tasks = {"step": lambda p: step(p, [_Dense(conv) for conv in p.convs()], None)}
