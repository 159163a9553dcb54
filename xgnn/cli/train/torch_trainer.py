"""The training step in torch."""

import torch

import xgnn.torch
from xgnn.cli.train import recipe
from xgnn.core.arrays import Array
from xgnn.core.frameworks import torch_namespace


class Trainer:
    def __init__(self, spec: recipe.Classifier, seed: int) -> None:
        torch.manual_seed(seed)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.version = torch.__version__
        self.model = xgnn.torch.module(spec).to(self.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), spec.recipe.learning_rate)
        layers = map(self.model.get_submodule, spec.recipe.decayed)
        self.decayed = [weight for layer in layers for weight in layer.parameters()]

    def reseed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def adopted(self, problem: recipe.Problem) -> recipe.Problem:
        return problem.adopted(torch_namespace(), next(self.model.parameters()))

    def step(self, problem: recipe.Problem) -> float:
        self.optimizer.zero_grad()
        loss = recipe.loss(problem.logits(self.model.train()), problem.targets, self.decayed)
        loss.backward()
        self.optimizer.step()
        return float(loss.detach())

    def logits(self, problem: recipe.Problem) -> Array:
        with torch.no_grad():
            return problem.logits(self.model.eval()).cpu().numpy()
