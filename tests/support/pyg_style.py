"""Five layers as people write them for PyG, each of which can stand on any `MessagePassing`."""
# ruff: noqa: RUF012

import functools

import jax
import numpy as np
import torch
import torch_geometric.nn
import torch_geometric.utils

import xgnn
from support import layer_inputs as given
from xgnn import layers, ops


def network(*widths):
    return layers.MLP(list(widths), norm=None, act="silu")


class EGNN:
    """Satorras et al. 2021. Its message is a pair, which an `aggregate` of its own reduces."""

    options = {"aggr": None}
    parts = {"edge_nn": network(11, 6, 4), "pos_nn": network(4, 1), "node_nn": network(9, 5)}
    inputs = {"x": given.nodes(5), "pos": given.nodes(3, 1), "edge_index": given.edge_index()}

    def run(self, x, pos, edge_index):
        return self.propagate(edge_index, x=x, pos=pos)

    def message(self, x_i, x_j, pos_i, pos_j):
        offset = pos_i - pos_j
        sent = self.edge_nn(ops.concat([x_i, x_j, (offset * offset).sum(-1)[:, None]]))
        return sent, offset * self.pos_nn(sent)

    def aggregate(self, inputs, index, dim_size):
        sent, moves = inputs
        scatter = self.utils.scatter
        return scatter(sent, index, 0, dim_size, "sum"), scatter(moves, index, 0, dim_size, "mean")

    def update(self, inputs, x, pos):
        return x + self.node_nn(ops.concat([x, inputs[0]])), pos + inputs[1]


class MeshGraphNet:
    """Pfaff et al. 2021. It updates the edges first."""

    options = {}
    parts = {"edge_nn": network(12, 6, 2), "node_nn": network(7, 5)}
    inputs = given.conv(5) | {"edge_attr": given.edges(2)}

    def run(self, x, edge_index, edge_attr):
        edge_attr = self.edge_updater(edge_index, x=x, edge_attr=edge_attr)
        return self.propagate(edge_index, size=(x.shape[0],) * 2, x=x, e=edge_attr), edge_attr

    def edge_update(self, x_i, x_j, edge_attr):
        return edge_attr + self.edge_nn(ops.concat([edge_attr, x_i, x_j]))

    def message(self, e):
        return e

    def update(self, inputs, x):
        return x + self.node_nn(ops.concat([x, inputs]))


class SchNetFilter:
    """Schütt et al. 2017, with a basis that is 0 / 0 for an edge of no length."""

    options = {"aggr": "add"}
    parts = {"filter_nn": network(3, 4, 5)}
    inputs = given.conv(5) | {"distance": given.edges()}

    def run(self, x, edge_index, distance):
        return self.propagate(edge_index, x=x, distance=distance)

    def message(self, x_j, distance):
        basis = ops.stack([ops.sin(n * distance) / distance for n in (1, 2, 3)], 1)
        return x_j * self.filter_nn(basis)


class OwnAttention:
    options = {"node_dim": 0}
    parts = {"lin": layers.Linear(5, 6), "score": network(6, 1)}
    inputs = given.conv(5)

    def run(self, x, edge_index):
        return self.propagate(edge_index, x=self.lin(x).reshape(x.shape[0], 2, 3)).mean(1)

    def message(self, x_i, x_j, index, ptr, size_i):
        scores = ops.tanh(self.score(ops.concat([x_i, x_j])))
        return x_j * self.utils.softmax(scores, index, ptr, size_i)


class Bipartite:
    """With an aggregation that has weights."""

    options = {"aggr": ["max", "softmax"], "aggr_kwargs": {"aggrs_kwargs": [{}, {"learn": True}]}}
    parts = {"mix": network(9, 3), "root": layers.Linear(4, 6)}
    inputs = given.conv((5, 4))

    def run(self, x, edge_index):
        return self.propagate(edge_index, x=x) + self.root(x[1])

    def message(self, x_i, x_j):
        return self.mix(ops.concat([x_i, x_j]))


STYLES = [EGNN, MeshGraphNet, SchNetFilter, OwnAttention, Bipartite]


def inputs_of(style, edges=given.EDGES, padded=False, more_nodes=0):
    return tuple(make(given.Sizes(edges, padded, more_nodes)) for make in style.inputs.values())


def tensors(inputs):
    return jax.tree.map(lambda x: torch.tensor(x) if isinstance(x, np.ndarray) else x, inputs)


def _in_torch(style, base, utils, name):
    def __init__(self):
        base.__init__(self, **style.options)
        for part, spec in style.parts.items():
            setattr(self, part, xgnn.torch.module(spec))

    members = {"__init__": __init__, "forward": style.run, "utils": utils}
    # Under a name of this module, so that it can be pickled.
    globals()[name] = type(name, (style, base), members | {"__module__": __name__})
    return globals()[name]


IN_TORCH = {s: _in_torch(s, xgnn.torch.MessagePassing, ops, f"Our{s.__name__}") for s in STYLES}
IN_PYG = {
    s: _in_torch(s, torch_geometric.nn.MessagePassing, torch_geometric.utils, f"Their{s.__name__}")
    for s in STYLES
}


@functools.cache
def class_in(host, style):
    """The layer on a JAX host's base."""
    package = getattr(xgnn, host.name)
    base, members = package.MessagePassing, {"__call__": style.run, "utils": ops}

    def make_parts(self, **options):
        for name, spec in style.parts.items():
            setattr(self, name, package.module(spec, **options))

    def __init__(self):
        base.__init__(self, **style.options, **host.options())
        make_parts(self, **host.options())

    members |= {"setup": make_parts} if host.name == "linen" else {"__init__": __init__}
    if host.name == "equinox":
        members["__annotations__"] = dict.fromkeys(style.parts, object)
    return type(style.__name__, (style, base), members)


def built_in(host, style, source):
    """`apply(params, *inputs)`, and its parameters, which are those of a torch layer."""
    cls = class_in(host, style)
    if host.name == "linen":
        layer = cls(**style.options)
        shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), *inputs_of(style)))
        params = xgnn.checkpoint.transfer(source, shapes)["params"]
        return lambda params, *inputs: layer.apply({"params": params}, *inputs), params
    model = xgnn.checkpoint.transfer(source, cls())
    if host.name == "equinox":
        import equinox as eqx

        params, static = eqx.partition(model, eqx.is_inexact_array)
        return lambda params, *inputs: eqx.combine(params, static)(*inputs), params
    params, rest, bind = host.pure(None, model)
    return lambda params, *inputs: bind(params, rest)[0](*inputs), params
