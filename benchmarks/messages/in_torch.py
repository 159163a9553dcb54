"""The contenders in torch: PyG, PyG under `accelerate`, and xgnn's own layer."""

import copy
import math
from collections.abc import Mapping
from time import perf_counter

import torch
import torch_geometric.nn
from torch import Tensor, nn

import xgnn.torch
from benchmarks import memory
from benchmarks.messages import torch_layers
from benchmarks.messages.cloud import Cloud
from benchmarks.messages.measuring import BUILT_IN, PEER, Contender, Framework, Results, compiled
from benchmarks.messages.works import LEVEL, Work

ACCELERATED = "accelerated"


class Pass:
    """A forward and a backward pass of a layer."""

    def __init__(
        self,
        work: Work,
        layer: nn.Module,
        features: Mapping[str, Tensor],
        edge_index: Tensor,
        compiles: bool = False,
    ) -> None:
        self.work, self.features, self.edge_index = work, features, edge_index
        self.call = torch.compile(layer, dynamic=False) if compiles else layer
        self.leaves = dict(layer.named_parameters())
        self.leaves |= {name: features[name] for name in work.differentiated}

    def _new_edges(self) -> Tensor:
        """xgnn has never seen this tensor, and so has to sort it."""
        edge_index = self.edge_index.clone()
        self._wait()
        return edge_index

    def _wait(self) -> None:
        if self.edge_index.is_cuda:
            torch.cuda.synchronize()

    def _run(self, edge_index: Tensor) -> dict[str, Tensor | None]:
        x, *third = self.features.values()
        out = self.call(x, edge_index, *third)
        loss = out.square().sum()
        if self.work.on_forces:
            (slope,) = torch.autograd.grad(loss, self.features["pos"], create_graph=True)
            loss = slope.square().sum()
        loss.backward()
        results = {"out": out.detach()} | {name: leaf.grad for name, leaf in self.leaves.items()}
        for leaf in self.leaves.values():
            leaf.grad = None
        self._wait()
        return results

    def results(self) -> Results:
        found = self._run(self._new_edges())
        return {name: array.numpy(force=True) for name, array in found.items() if array is not None}

    def seconds(self) -> float:
        edge_index, start = self._new_edges(), perf_counter()
        self._run(edge_index)
        return perf_counter() - start

    def peak_bytes(self) -> int | None:
        edge_index = self._new_edges()
        if edge_index.is_cuda:
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            self._run(edge_index)
            return torch.cuda.max_memory_allocated() - before
        baseline = memory.reset_peak()
        self._run(edge_index)
        return memory.peak_above(baseline)


def layers(work: Work, cloud: Cloud) -> dict[str, nn.Module]:
    """All with the peer's weights."""
    torch.manual_seed(0)
    if work.name in torch_layers.USERS:
        found = {PEER: torch_layers.USERS[work.name]()}
    else:
        build, deg = torch_layers.BUILT_IN[work.name], torch.tensor(cloud.degree_histogram())
        found = {PEER: build(torch_geometric.nn, deg), BUILT_IN: build(xgnn.torch, deg)}
        found[BUILT_IN].load_state_dict(found[PEER].state_dict())
    return found | {ACCELERATED: xgnn.torch.accelerate(copy.deepcopy(found[PEER]))}


def framework(device: str, compiles_peer: bool, compiles_ours: bool) -> Framework:
    def contenders(work: Work, cloud: Cloud) -> dict[str, Contender]:
        torch.compiler.reset()  # after a few works, dynamo would fall back to eager mode
        edge_index = torch.tensor(cloud.edge_index, device=device)
        features = {
            name: torch.tensor(values, device=device, requires_grad=name in work.differentiated)
            for name, values in cloud.features(work).items()
        }
        # torch.compile has no second derivative.
        may_compile = not work.on_forces and work not in LEVEL
        found: dict[str, Contender] = {}
        for name, layer in layers(work, cloud).items():
            given = work, layer.to(device), features, edge_index
            found[name] = Pass(*given)
            if may_compile and (compiles_peer if name == PEER else compiles_ours):
                found[compiled(name)] = Pass(*given, compiles=True)
        return found

    def free_bytes() -> float:
        if device == "cpu":
            return memory.available() or math.inf
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    return Framework("torch", "PyG", contenders, free_bytes)
