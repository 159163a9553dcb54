"""jraph. It has no layers with weights, so these are written on its segment functions."""

from functools import partial

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import nnx
from jax import Array
from jraph import GraphsTuple

from benchmarks import batches, networks
from benchmarks.contenders.batches_jax import molecule_step, sampled_step
from benchmarks.contenders.in_jax import Formula, kernel, put, step
from benchmarks.problem import Problem, Tasks, Trial


def _sum(graph: GraphsTuple, messages: Array) -> Array:
    return jraph.segment_sum(messages, graph.receivers, len(graph.nodes), indices_are_sorted=True)


def _attend(m: Formula, graph: GraphsTuple, scores: Array, values: Array) -> Array:
    size = len(graph.nodes)
    weights = jraph.segment_softmax(scores, graph.receivers, size, indices_are_sorted=True)
    return _sum(graph, m.dropout(weights)[..., None] * values).reshape(size, -1)


def _heads(m: Formula, name: str, x: Array) -> Array:
    return m.linear(name, x).reshape(len(x), m.heads, -1)


def _propagate(graph: GraphsTuple, x: Array, weight: Array) -> Array:
    """Sums on the narrower side of the weight."""
    if weight.shape[0] <= weight.shape[1]:
        return _sum(graph, x[graph.senders]) @ weight
    return _sum(graph, (x @ weight)[graph.senders])


def _gcn(m: Formula, x: Array, graph: GraphsTuple) -> Array:
    scale = jax.lax.rsqrt(graph.nodes)
    return scale * _propagate(graph, scale * x, m["lin.weight"]) + m["bias"]


def _sage(m: Formula, x: Array, graph: GraphsTuple) -> Array:
    mean = _propagate(graph, x, m["lin_l.weight"]) / graph.nodes
    return mean + m["lin_l.bias"] + m.linear("lin_r", x)


def _gat(m: Formula, x: Array, graph: GraphsTuple) -> Array:
    x = _heads(m, "lin", x)
    source, target = (x * m["att_src"]).sum(-1), (x * m["att_dst"]).sum(-1)
    scores = jax.nn.leaky_relu(source[graph.senders] + target[graph.receivers], 0.2)
    return _attend(m, graph, scores, x[graph.senders]) + m["bias"]


def _gatv2(m: Formula, x: Array, graph: GraphsTuple) -> Array:
    source, target = _heads(m, "lin_l", x)[graph.senders], _heads(m, "lin_r", x)[graph.receivers]
    scores = (jax.nn.leaky_relu(source + target, 0.2) * m["att"]).sum(-1)
    return _attend(m, graph, scores, source) + m["bias"]


def _transformer(m: Formula, x: Array, graph: GraphsTuple) -> Array:
    key, query, value = (_heads(m, f"lin_{name}", x) for name in ("key", "query", "value"))
    scores = (key[graph.senders] * query[graph.receivers]).sum(-1) * key.shape[-1] ** -0.5
    return _attend(m, graph, scores, value[graph.senders]) + m.linear("lin_skip", x)


_LAYERS = {
    "GCNConv": _gcn,
    "SAGEConv": _sage,
    "GATConv": _gat,
    "GATv2Conv": _gatv2,
    "TransformerConv": _transformer,
}


def _step(p: Problem) -> Trial:
    edges = p.layer_edges()
    graph = GraphsTuple(
        nodes=put(edges.degree.clip(1)[:, None].astype(np.float32)),
        edges=None,
        senders=put(edges.index[0]),
        receivers=put(edges.index[1]),
        globals=None,
        n_node=put(np.array([edges.num_nodes])),
        n_edge=put(np.array([edges.num_edges])),
    )
    return step(p, [Formula(conv, _LAYERS[conv.name]) for conv in p.convs()], graph)


def _sampled_step(p: Problem) -> Trial:
    def graph_of(edge_index: Array, num_nodes: int) -> GraphsTuple:
        """The sampler's edges are in the order of their targets, and padding goes past the last."""
        senders, receivers = jnp.where(edge_index < 0, num_nodes, edge_index)
        degree = jraph.segment_sum(jnp.ones((len(senders), 1)), receivers, num_nodes, True)
        return GraphsTuple(degree.clip(1), None, receivers, senders, None, None, None)

    return sampled_step(p, [Formula(conv, _sage) for conv in p.convs()], graph_of)


class _Classifier(nnx.Module):
    """GIN on Flax's own layers. A segment sum drops the rows whose index is -1."""

    def __init__(self, width: int) -> None:
        weights, rngs, depth = networks.classifier(width), nnx.Rngs(0), networks.GIN_LAYERS

        def linear(name: str) -> nnx.Linear:
            matrix, bias = put(weights[f"{name}.weight"].T), put(weights[f"{name}.bias"])
            starts = {"kernel_init": lambda *_: matrix, "bias_init": lambda *_: bias}
            return nnx.Linear(*matrix.shape, **starts, rngs=rngs)

        names = [f"gin.convs.{i}.nn.lins.{j}" for i in range(depth) for j in (0, 1)]
        self.lins, self.head = nnx.List(map(linear, names)), linear("head")
        self.norms = nnx.List(nnx.BatchNorm(width, momentum=0.9, rngs=rngs) for _ in names)

    def __call__(self, x: Array, edge_index: Array, batch: Array) -> Array:
        for i, (lin, norm) in enumerate(zip(self.lins, self.norms, strict=True)):
            if i % 2 == 0:
                x += jraph.segment_sum(x[edge_index[0]], edge_index[1], len(x))
            x = jax.nn.relu(norm(lin(x), mask=batch[:, None] >= 0))
        return self.head(jraph.segment_sum(x, batch, batches.GRAPHS))


def _softmax(p: Problem) -> Trial:
    softmax = partial(jraph.segment_softmax, num_segments=p.num_nodes, indices_are_sorted=True)
    return kernel(softmax, put(p.scores()), put(p.edge_index()[1]))


# Its other segment functions are those of jax.ops.
TASKS: Tasks = {
    "edge softmax": _softmax,
    "step": _step,
    "molecule step": lambda p: molecule_step(p, _Classifier(p.width)),
    "sampled step": _sampled_step,
}
