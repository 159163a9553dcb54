"""Compiles a GCN and a Graph U-Net with TVM, through ONNX. It needs `pip install apache-tvm`.

TVM gets fixed shapes, so a smaller graph is padded: with -1 in its edges and in `batch`.
"""

from typing import Any

import torch
import tvm
from tvm.relax.frontend.onnx import from_onnx

import xgnn

NODES, EDGES = 30, 70


class Padded(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any, edge_index: Any, batch: Any) -> Any:
        return self.model(x, edge_index, batch=batch, batch_size=1)


def padded(x: Any, edge_index: Any) -> tuple[Any, Any, Any]:
    pad, batch = torch.nn.functional.pad, -(torch.arange(NODES) >= len(x)).long()
    edge_index = pad(edge_index, (0, EDGES - edge_index.shape[1]), value=-1)
    return pad(x, (0, 0, 0, NODES - len(x))), edge_index, batch


def random_graph(nodes: int, edges: int) -> tuple[Any, Any]:
    return torch.randn(nodes, 5), torch.randint(nodes, (2, edges))


def compiled(model: Any) -> Any:
    exported = torch.onnx.export(Padded(model).eval(), padded(*random_graph(9, 20)), verbose=False)
    program = tvm.compile(from_onnx(exported.model_proto), "llvm")
    main = tvm.relax.VirtualMachine(program, tvm.cpu())["main"]
    return lambda *graph: main(*[tvm.runtime.tensor(x.numpy()) for x in padded(*graph)]).numpy()


if __name__ == "__main__":
    torch.manual_seed(0)
    for model in (xgnn.torch.GCN(5, 8, 2, 3), xgnn.torch.GraphUNet(5, 8, 3, 2, capacity=256)):
        run = compiled(model)
        for graph in (random_graph(NODES, EDGES), random_graph(12, 25)):
            expected = model(*graph).detach()
            torch.testing.assert_close(torch.tensor(run(*graph)[: len(expected)]), expected)
        print(f"Compiled by TVM {tvm.__version__}, {type(model).__name__} equals eager.")
