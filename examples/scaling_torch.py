"""Computes gradients on several processes in torch, in two ways.

    torchrun --nproc-per-node 2 examples/scaling_torch.py [FILE]

In the "parallel" way, each process has small graphs of its own. In the "partitioned" way, each has
a part of one large graph. The gradients are saved in FILE.
"""

import sys
from typing import Any

import numpy as np
import torch
from scaling_problem import MODELS, NODES, ring, small_graphs, summed_loss
from torch.nn.parallel import DistributedDataParallel

import xgnn
from xgnn.data import DataLoader
from xgnn.distributed import Partition


def gradients(spec: Any, x: Any, edges: Any, edge_weight: Any, y: Any) -> dict[str, Any]:
    """The gradients of the sum of all processes' losses. DDP takes a mean, which `size` undoes."""
    torch.manual_seed(0)
    model = DistributedDataParallel(xgnn.torch.module(spec))
    model.spec = spec
    (summed_loss(model, x, edges, edge_weight, torch.as_tensor(y)) * size).backward()
    return {name: weight.grad.numpy() for name, weight in model.module.named_parameters()}


torch.distributed.init_process_group("gloo")
rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()

(batch,) = DataLoader(small_graphs(), 8 // size, framework="torch", rank=rank, world_size=size)
data = ring()
partition = Partition(data.edge_index, NODES, size, "metis")
x, y = partition.split(data.x, rank), partition.split(data.y, rank)
ways = {
    "parallel": (batch.x, batch.edge_index, batch.edge_weight, batch.y),
    "partitioned": (x, partition.shard(rank), partition.split_edges(data.edge_weight, rank), y),
}
found = {
    f"{way}/{model}/{name}": gradient
    for way, inputs in ways.items()
    for model, spec in MODELS.items()
    for name, gradient in gradients(spec, *inputs).items()
}
if rank == 0:
    print(f"{size} processes exchange {partition.boundary} of {NODES} nodes' rows in each layer")
    if sys.argv[1:]:
        np.savez(sys.argv[1], **found)
torch.distributed.destroy_process_group()
