"""jraphx's own layers."""

from functools import partial
from operator import attrgetter
from typing import Any

import jraphx.nn
import numpy as np
from flax import nnx
from jraphx.utils import scatter_softmax

from benchmarks.contenders.in_jax import kernel, put, step
from benchmarks.networks import Conv
from benchmarks.problem import Problem, Tasks, Trial

# Where its names differ from PyG's.
_RENAMED = {
    "GCNConv": {"lin.weight": "linear.weight"},
    "SAGEConv": {"lin_l.weight": "lin.weight", "lin_l.bias": "lin_r.bias"},
}


def _layer(conv: Conv, **options: Any) -> Any:
    weights, rngs = dict(conv.weights), nnx.Rngs(0)
    if conv.name == "TransformerConv":
        sizes = conv.in_channels, conv.out_channels, conv.heads
        layer = jraphx.nn.TransformerConv(*sizes, dropout_rate=conv.dropout, rngs=rngs)
        for part in ("weight", "bias"):
            parts = [weights.pop(f"lin_{name}.{part}") for name in ("query", "key", "value")]
            weights[f"lin_qkv.{part}"] = np.concatenate(parts)
    else:
        layer = conv.build(jraphx.nn, rngs=rngs, **options)
    for key, value in weights.items():
        name = _RENAMED.get(conv.name, {}).get(key, key).replace(".weight", ".kernel")
        param = attrgetter(name)(layer)
        param[...] = put((value.T if name.endswith(".kernel") else value).reshape(param.shape))
    return layer


def _step(p: Problem) -> Trial:
    edge_index, layers = put(p.layer_edges().index), []
    for conv in p.convs():
        options = {"add_self_loops": False} if conv.kind.adds_loops else {}
        if conv.name == "GCNConv":
            layers.append(_layer(conv, cached=True, **options))
            layers[-1].precompute_norm(edge_index, num_nodes=p.num_nodes)
        else:
            layers.append(_layer(conv, **options))
    return step(p, layers, edge_index)


TASKS: Tasks = {
    "edge softmax": lambda p: kernel(
        partial(scatter_softmax, dim_size=p.num_nodes), put(p.scores()), put(p.edge_index()[1])
    ),
    "step": _step,
    "raw step": lambda p: step(p, [_layer(conv) for conv in p.convs()], put(p.edge_index())),
}
