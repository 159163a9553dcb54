"""Times the Python around a CUDA kernel in eager torch: `python -m benchmarks.overhead`.

It needs no card. Tiny CPU tensors take the CUDA route, and the launch itself is left out.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import torch
from torch import Tensor

from benchmarks import tables, turns
from benchmarks.comparisons import Comparison
from xgnn import Graph, ops
from xgnn.torch_bridge import _bridge, launch

ROUNDS = 5


def comparisons() -> Iterator[Comparison]:
    graph = Graph.from_edge_index(torch.tensor([[0, 1, 2], [1, 2, 0]]), 3)
    x, leaf = torch.ones(3, 4), torch.ones(3, 4, requires_grad=True)
    products = {
        "xgnn": partial(ops.spmm, graph),
        "`torch.sparse.mm`": partial(torch.sparse.mm, torch.eye(3).to_sparse_csr()),
    }
    works: dict[str, Callable[[Callable[[Tensor], Tensor]], object]] = {
        "`spmm`": lambda product: product(x),
        "`spmm`, recording a gradient": lambda product: product(leaf),
        "`spmm` and its gradient": lambda product: torch.autograd.grad(product(leaf), leaf, x),
    }
    with (
        mock.patch.multiple(launch, gpu_of=lambda device: 0, stream_of=lambda gpu: 0),
        mock.patch.object(launch.cuda, "usable", lambda gpu: True),
        mock.patch.object(_bridge, "run_on_cuda", lambda *arguments: None),
    ):
        for name, work in works.items():
            jobs = {who: partial(work, product) for who, product in products.items()}
            yield Comparison.of("overhead", name, turns.costs(jobs, ROUNDS))


if __name__ == "__main__":
    sys.exit(tables.show(comparisons()))
