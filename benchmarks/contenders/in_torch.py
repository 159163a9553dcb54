"""How every torch contender is called and trained."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.graphs import Edges, Values
from benchmarks.networks import LEARNING_RATE
from benchmarks.problem import Problem, Trial


def put(p: Problem, values: Values, dtype: torch.dtype | None = None) -> Tensor:
    """A copy in torch's own memory: NumPy's has huge pages, which a user's tensors would not."""
    return torch.tensor(values, dtype=dtype, device=p.device)


def csr(p: Problem, edges: Edges, dtype: torch.dtype = torch.int32) -> Tensor:
    """The adjacency with a row for each target."""
    rowptr, col = put(p, edges.rowptr, dtype), put(p, edges.index[0], dtype)
    ones, size = torch.ones(edges.num_edges, device=p.device), (p.num_nodes, p.num_nodes)
    return torch.sparse_csr_tensor(rowptr, col, ones, size, check_invariants=False)


def _trial(p: Problem, call: Callable[[], Any], read: Callable[[Any], Any]) -> Trial:
    def synchronised() -> Any:
        result = call()
        torch.cuda.synchronize()
        return result

    def device_peak() -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        synchronised()
        return torch.cuda.max_memory_allocated() - before

    return Trial(synchronised, read, device_peak) if p.device == "cuda" else Trial(call, read)


def _as_numpy(result: Any) -> Any:
    return tuple(map(_as_numpy, result)) if isinstance(result, tuple) else result.numpy(force=True)


def kernel(
    p: Problem,
    function: Callable[..., Any],
    *inputs: Any,
    read: Callable[[Any], Tensor] = lambda result: result,
) -> Trial:
    return _trial(p, lambda: function(*inputs), lambda result: _as_numpy(read(result)))


def loaded(layer: nn.Module, weights: Mapping[str, Values]) -> nn.Module:
    layer.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
    return layer


class Network(nn.Module):
    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.first, self.second = layers

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        return self.second(self.first(x, graph).relu(), graph)


class Typed(nn.Module):
    """A layer that takes edge types, and perhaps no features."""

    def __init__(self, layer: nn.Module, has_features: bool) -> None:
        super().__init__()
        self.layer, self.has_features = layer, has_features

    def forward(self, x: Tensor, graph: tuple[Any, Tensor]) -> Tensor:
        return self.layer(x if self.has_features else None, *graph)


class Dropped(nn.Module):
    """A layer with dropout on its input."""

    def __init__(self, dropout: Callable[[Tensor], Tensor], layer: nn.Module) -> None:
        super().__init__()
        self.dropout, self.layer = dropout, layer

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        return self.layer(self.dropout(x), graph)


def typed_step(p: Problem, library: Any, graph: Any) -> Trial:
    layers = [Typed(loaded(c.build(library), c.weights), i > 0) for i, c in enumerate(p.convs())]
    return step(p, layers, (graph, put(p, p.edge_types())))


def step(p: Problem, layers: list[nn.Module], graph: Any, compiled: bool = False) -> Trial:
    model = Network(layers).to(p.device)
    x, labels = put(p, p.x()), put(p, p.labels())
    x = x.to_sparse_csr() if p.features == "csr" else x

    def objective() -> Tensor:
        return nn.functional.cross_entropy(model(x, graph), labels)

    if compiled:
        with torch.no_grad():
            objective()  # fills the layers' caches, which would otherwise cost a second compilation
        objective = compile_afresh(objective)
    return train(p, model, objective)


def train(p: Problem, model: nn.Module, objective: Callable[[], Tensor]) -> Trial:
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def call() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        optimizer.step()
        return loss.detach()

    def read(loss: Tensor) -> tuple[float, list[Values]]:
        return loss.item(), [weight.grad.numpy(force=True) for weight in model.parameters()]

    return _trial(p, call, read)


def compile_afresh(function: Callable[..., Any]) -> Callable[..., Any]:
    """Forgets earlier cells, after a few of which dynamo would fall back to eager mode."""
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)
