"""Trains R-GCN on a sparse adjacency whose values are the relation types, with no node features.

    python examples/rgcn_sparse.py aifb.npz

The file is the one that aifb.py reads. The model trains on the part of the graph within two hops of
the labelled entities. It then classifies two entities again, from a batch of their neighbourhoods.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops

EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 50, 0.01, 5e-4


class RGCN(Layer):
    nodes: int
    relations: int
    classes: int

    def parts(self) -> dict[str, Any]:
        return {
            "conv1": layers.RGCNConv(self.nodes, 16, self.relations, num_bases=30),
            "conv2": layers.RGCNConv(16, self.classes, self.relations, num_bases=30),
        }

    def forward(self, m: Any, ids: Any, adj_t: Any) -> Any:
        return m.conv2(ops.relu(m.conv1(ids, adj_t)), adj_t)


class Part(NamedTuple):
    """One or more subgraphs, with their nodes numbered from 0."""

    ids: Any  # each node's index in the graph that this part was cut from
    edge_index: Any
    edge_type: Any
    seeds: Any  # the new indices of the nodes that this part was cut around

    def around(self, seeds: Any) -> "Part":
        ids, edge_index, places, kept = ops.k_hop_subgraph(
            seeds, 2, self.edge_index, relabel_nodes=True, num_nodes=len(self.ids)
        )
        return Part(ids, edge_index, self.edge_type[kept], places)

    def adj_t(self) -> Any:
        # Coalescing, as any conversion to CSR does, would add up the relations between a pair.
        return ops.to_adj_t(self.edge_index, self.edge_type, len(self.ids))


def batched(parts: list[Part]) -> Part:
    starts = np.cumsum([0, *(len(part.ids) for part in parts[:-1])]).tolist()
    shifted = [
        part._replace(edge_index=part.edge_index + start, seeds=part.seeds + start)
        for part, start in zip(parts, starts, strict=True)
    ]
    return Part(*(ops.concat(arrays) for arrays in zip(*shifted, strict=True)))


def in_torch(spec: RGCN, adj_t: Any, nodes: Any, labels: Any, epochs: int) -> Callable[..., Any]:
    torch.manual_seed(0)
    model = xgnn.torch.module(spec)
    optimizer = torch.optim.Adam(
        model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(None, adj_t)[nodes], labels.long()).backward()
        optimizer.step()
    return model.requires_grad_(False)


def in_jax(spec: RGCN, adj_t: Any, nodes: Any, labels: Any, epochs: int) -> Callable[..., Any]:
    model = xgnn.flax.module(spec, rngs=nnx.Rngs(0))
    adam = optax.chain(optax.add_decayed_weights(WEIGHT_DECAY), optax.adam(LEARNING_RATE))
    optimizer = nnx.Optimizer(model, adam, wrt=nnx.Param)

    def loss(model: Any, adj_t: Any) -> Any:
        logits = model(None, adj_t)[nodes]
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @nnx.jit
    def step(model: Any, optimizer: Any, adj_t: Any) -> None:
        optimizer.update(model, nnx.grad(loss)(model, adj_t))

    for _ in range(epochs):
        step(model, optimizer, adj_t)
    return partial(nnx.jit(lambda model, *inputs: model(*inputs)), model)


FRAMEWORKS = {"torch": (torch.tensor, in_torch), "jax": (jnp.asarray, in_jax)}


def run(path: Any, framework: str, epochs: int = EPOCHS) -> tuple[float, Any, Any]:
    """The test accuracy, and two entities' logits: from the one graph, and from a batch."""
    (array, train), data = FRAMEWORKS[framework], dict(np.load(path))
    ids, count = array(np.arange(data["num_nodes"])), len(data["train_idx"])
    whole = Part(ids, array(data["edge_index"]), array(data["edge_type"].astype(np.int32)), ids)
    part = whole.around(array(np.concatenate([data["train_idx"], data["test_idx"]])))

    spec = RGCN(len(part.ids), int(data["edge_type"].max()) + 1, int(data["train_y"].max()) + 1)
    adj_t = part.adj_t()
    model = train(spec, adj_t, part.seeds[:count], array(data["train_y"]), epochs)
    logits = np.asarray(model(None, adj_t))[np.asarray(part.seeds)[count:]]

    batch = batched([part.around(part.seeds[i : i + 1]) for i in range(count, count + 2)])
    again = np.asarray(model(batch.ids, batch.adj_t()))[np.asarray(batch.seeds)]
    return float((logits.argmax(1) == data["test_y"]).mean()), logits[:2], again


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for framework in FRAMEWORKS:
        score, logits, again = run(sys.argv[1], framework)
        print(f"Test accuracy in {framework}: {score:.1%}")
        print(f"A batch of neighbourhoods gives the same logits to {abs(again - logits).max():.0e}")
