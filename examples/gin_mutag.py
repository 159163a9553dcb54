"""Trains GIN on the MUTAG molecules, in torch and in JAX.

    python examples/gin_mutag.py FOLDER

FOLDER holds MUTAG, or is where it is downloaded to. The score follows Xu et al. 2019: the accuracy
is averaged over 10 stratified folds, and the best epoch counts. That epoch is chosen on the
held-out folds themselves, so the score is for comparing with papers, and is optimistic.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import optax
import torch
from flax import nnx

import xgnn
from xgnn import Layer, layers, ops
from xgnn.data import Data, DataLoader

EPOCHS, FOLDS, GRAPHS, WIDTH, DEPTH, LEARNING_RATE = 50, 10, 32, 32, 4, 0.01


class Net(Layer):
    """Sums each layer's output over the graph, maps each sum to the classes, and adds them up."""

    def parts(self) -> dict[str, Any]:
        widths = [7, *[WIDTH] * DEPTH]
        mlps = [layers.MLP([width, WIDTH, WIDTH], plain_last=False) for width in widths[:-1]]
        return {
            "convs": [layers.GINConv(mlp) for mlp in mlps],
            "heads": [layers.Linear(width, 2) for width in widths],
            "dropout": layers.Dropout(0.5),
        }

    def forward(self, m: Any, data: Data) -> Any:
        graph, xs = ops.as_graph(data.edge_index, data.x)[0], [data.x]
        for conv in m.convs:
            xs.append(conv(xs[-1], graph, batch=data.batch))
        sums = [layers.global_add_pool(x, data.batch, data.num_graphs) for x in xs]
        return sum(m.dropout(head(x)) for head, x in zip(m.heads, sums, strict=True))


def in_torch(seen: list[Data], unseen: list[Data], seed: int) -> Iterator[Any]:
    """Yields the predictions for `unseen` after each epoch."""
    torch.manual_seed(seed)
    model = xgnn.torch.module(Net())
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    loader = DataLoader(seen, GRAPHS, shuffle=True, framework="torch", seed=seed)
    (held_out,) = DataLoader(unseen, GRAPHS, framework="torch")
    for _ in range(EPOCHS):
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model.train()(batch), batch.y).backward()
            optimizer.step()
        yield model.eval()(held_out).argmax(1).numpy()


@nnx.jit
def _step(model: Any, optimizer: Any, batch: Data) -> None:
    def loss(model: Any) -> Any:
        losses = optax.softmax_cross_entropy_with_integer_labels(model(batch), batch.y)
        return losses.mean(where=batch.graph_mask)

    optimizer.update(model, nnx.grad(loss)(model))


_predict = nnx.jit(lambda model, batch: model(batch, deterministic=True).argmax(1))
_ADAM = optax.adam(LEARNING_RATE)


def in_jax(seen: list[Data], unseen: list[Data], seed: int) -> Iterator[Any]:
    model = xgnn.flax.module(Net(), rngs=nnx.Rngs(seed))
    step = nnx.cached_partial(_step, model, nnx.Optimizer(model, _ADAM, wrt=nnx.Param))
    # Every batch is padded to these numbers of nodes and edges, so all folds share one compilation.
    options = {"framework": "jax", "buckets": [(832, 1856)]}
    loader = DataLoader(seen, GRAPHS, shuffle=True, seed=seed, **options)
    (held_out,) = DataLoader(unseen, GRAPHS, **options)
    for _ in range(EPOCHS):
        for batch in loader:
            step(batch)
        yield np.asarray(_predict(model, held_out))[: len(unseen)]


def accuracy(graphs: list[Data], train: Any) -> float:
    y = np.concatenate([graph.y for graph in graphs])
    order = np.lexsort([np.random.default_rng(0).random(len(y)), y])
    curves = []
    for fold in range(FOLDS):
        unseen = order[fold::FOLDS]
        seen = [graphs[i] for i in np.setdiff1d(order, unseen)]
        predictions = list(train(seen, [graphs[i] for i in unseen], fold))
        curves.append((np.stack(predictions) == y[unseen]).mean(1))
    return float(np.mean(curves, 0).max())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    mutag = xgnn.data.tu(sys.argv[1], "MUTAG")
    for train in (in_torch, in_jax):
        print(f"Accuracy {train.__name__.replace('_', ' ')}: {accuracy(mutag, train):.1%}")
