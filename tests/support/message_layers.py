"""A layer whose message is a given function, and what it gives on one small graph."""

import torch
from torch import nn

from xgnn.torch import MessagePassing

NODES, EDGES, WIDTH = 12, 60, 4


class Sender(MessagePassing):
    """`function(self, x_i, x_j, e)` is the message. Its last step is one that cannot be hoisted."""

    def __init__(self, function, aggr="sum"):
        super().__init__(aggr)
        self.function, self.calls = function, 0
        self.lin, self.norm = nn.Linear(WIDTH, WIDTH), nn.BatchNorm1d(WIDTH)
        self.register_buffer("scale", torch.linspace(1, 2, WIDTH))

    def forward(self, x, edge_index, e):
        return self.propagate(edge_index, x=x, e=e)

    def message(self, x_i, x_j, e):
        self.calls += 1
        return (self.function(self, x_i, x_j, e) * x_i).tanh()


def inputs(dtype=torch.float64, edges=EDGES):
    x, e = [torch.randn(n, WIDTH, dtype=dtype, requires_grad=True) for n in (NODES, edges)]
    return x, torch.randint(NODES - 1, (2, edges)), e


def outcome(function, wrap=lambda layer: layer, dtype=torch.float64, make=Sender):
    """The output, the gradients, the state and the inputs after one call, and the next draw."""
    layer, (x, edge_index, e) = make(function).to(dtype), inputs(dtype)
    given = x * 1, edge_index, e * 1  # no leaves, so that they may be written to
    out = wrap(layer)(*given)
    out.sin().sum().backward()
    leaves = [x, e, *layer.parameters()]
    gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in leaves]
    return out, gradients, layer.state_dict(), given, layer.calls, torch.rand(())
