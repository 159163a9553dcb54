"""How every torch contender is trained on a fresh mini-batch at each call."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

from torch import Tensor, nn

from benchmarks import batches, networks
from benchmarks.contenders.in_torch import Network, loaded, put, train
from benchmarks.problem import Problem, Trial
from xgnn.data import Data


def _fresh(p: Problem, made: list[Data], *names: str) -> Iterator[list[Tensor]]:
    """These fields of each batch in turn, as new tensors, for which no sort is kept."""
    held = [[put(p, getattr(batch, name)) for name in names] for batch in made]
    return ([tensor.detach() for tensor in fields] for fields in cycle(held))


class Classifier(nn.Module):
    """A library's `GIN`, which leaves the last norm and ReLU to its caller; a sum; a linear map."""

    def __init__(self, library: Any, pool: Callable[..., Tensor], width: int) -> None:
        super().__init__()
        self.gin = library.GIN(networks.ATOM_TYPES, width, networks.GIN_LAYERS, norm="batch_norm")
        self.norm, self.pool = library.BatchNorm(width), pool
        self.head = library.Linear(width, networks.MOLECULE_CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        x = self.norm(self.gin(x, edge_index)).relu()
        return self.head(self.pool(x, batch, batches.GRAPHS))


def molecule_step(p: Problem, library: Any, pool: Callable[..., Tensor]) -> Trial:
    model = loaded(Classifier(library, pool, p.width), networks.classifier(p.width)).to(p.device)
    fresh = _fresh(p, batches.molecules(p), "x", "edge_index", "batch", "y")

    def objective() -> Tensor:
        *inputs, y = next(fresh)
        return nn.functional.cross_entropy(model(*inputs), y)

    return train(p, model, objective)


def sampled_step(
    p: Problem,
    layers: list[nn.Module],
    graph_of: Callable[[Tensor, int], Any] = lambda edge_index, num_nodes: edge_index,
) -> Trial:
    """`graph_of` makes what the layers take, on the clock."""
    model, made = Network(layers).to(p.device), batches.sampled(p)
    fresh, seeds = _fresh(p, made, "x", "edge_index", "y"), made[0].batch_size

    def objective() -> Tensor:
        x, edge_index, y = next(fresh)
        logits = model(x, graph_of(edge_index, len(x)))
        return nn.functional.cross_entropy(logits[:seeds], y[:seeds])

    return train(p, model, objective)
