"""The training step in torch."""

import torch

import xgnn.torch
from xgnn import Graph
from xgnn.cli import recipe
from xgnn.graph import Array
from xgnn.ops.frameworks import torch_namespace
from xgnn.spec.hosting import adopt


class Trainer:
    def __init__(self, spec: recipe.Classifier, problem: recipe.Problem, seed: int) -> None:
        torch.manual_seed(seed)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.version = torch.__version__
        self.model = xgnn.torch.module(spec).to(self.device)
        like = next(self.model.parameters())
        self.x, edge_index, self.targets = (adopt(torch_namespace(), a, like) for a in problem)
        self.graph = Graph.from_edge_index(edge_index, self.x.shape[0])
        self.optimizer = torch.optim.Adam(self.model.parameters(), spec.recipe.learning_rate)
        layers = map(self.model.get_submodule, spec.recipe.decayed)
        self.decayed = [weight for layer in layers for weight in layer.parameters()]

    def step(self) -> float:
        self.optimizer.zero_grad()
        loss = recipe.loss(self.model.train()(self.x, self.graph), self.targets, self.decayed)
        loss.backward()
        self.optimizer.step()
        return float(loss.detach())

    def logits(self) -> Array:
        with torch.no_grad():
            return self.model.eval()(self.x, self.graph).cpu().numpy()
