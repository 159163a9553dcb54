"""The training step in torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import xgnn.torch
from xgnn.cli.train import recipe


class Trainer:
    def __init__(self, spec: recipe.Classifier, seed: int) -> None:
        torch.manual_seed(seed)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.version = torch.__version__
        self.model = xgnn.torch.module(spec).to(self.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), spec.recipe.learning_rate)
        layers = map(self.model.get_submodule, spec.recipe.decayed)
        self.decayed: list[torch.Tensor] = [x for layer in layers for x in layer.parameters()]

    def reseed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def put(self, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            return xgnn.to_torch(array).to(self.device)
        entries = array.tocoo()
        index, values = self.put(np.stack(entries.coords)), self.put(entries.data)
        return torch.sparse_coo_tensor(index, values, array.shape, check_invariants=False)

    def step(self, problem: recipe.Problem) -> float:
        self.optimizer.zero_grad()
        loss = recipe.loss(self.model.train()(problem), problem.targets, self.decayed)
        loss.backward()
        self.optimizer.step()
        return float(loss.detach())

    def logits(self, problem: recipe.Problem) -> NDArray[np.float32]:
        with torch.no_grad():
            return np.asarray(self.model.eval()(problem).cpu())
