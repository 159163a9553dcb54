"""Compares a converted model with its torch model, on graphs that it was not converted with."""

import copy
import inspect
import itertools
from typing import NamedTuple

import jax
import numpy as np
import torch
from flax import nnx

import xgnn.flax
from xgnn.porting.program import leaves, mapped
from xgnn.spec.arrays import as_numpy

WIDTH, EDGE_WIDTH, TYPES = 8, 4, 3


class Sizes(NamedTuple):
    graphs: tuple[int, ...]  # the nodes of each
    edges: int


EXAMPLE, OTHER = Sizes((4, 6, 3), 31), Sizes((7, 2, 8), 44)

call = nnx.jit(lambda model, *args, **kwargs: model(*args, **kwargs))


def fields(sizes, seed=0):
    """By the names that PyG's arguments have. The last node has no edge, and some have loops."""
    generator = torch.Generator().manual_seed(seed)
    counts = torch.tensor(sizes.graphs)
    batch, nodes = torch.repeat_interleave(counts), sum(sizes.graphs)
    source = torch.randint(nodes - 1, (sizes.edges,), generator=generator)
    within = (torch.rand(sizes.edges, generator=generator) * counts[batch[source]]).long()
    target = ((counts.cumsum(0) - counts)[batch[source]] + within).clamp(max=nodes - 2)
    # Of two loops at one node, torch gives a gradient to the one that is overwritten too.
    is_repeated = torch.tensor(
        [s in source[:i][(source == target)[:i]] for i, s in enumerate(source)]
    ).bool()
    target = torch.where((source == target) & is_repeated, (target + 1) % (nodes - 1), target)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    def ids(count):
        return torch.randint(TYPES, (count,), generator=generator)

    return {
        "x": normal(nodes, WIDTH),
        "x_0": normal(nodes, WIDTH),
        "pos": normal(nodes, 3),
        "normal": normal(nodes, 3),
        "z": ids(nodes) + 1,
        "node_type": ids(nodes),
        "batch": batch,
        "edge_index": torch.stack([source, target]),
        "edge_attr": normal(sizes.edges, EDGE_WIDTH),
        "edge_weight": normal(sizes.edges).abs() + 0.1,
        "edge_type": ids(sizes.edges),
    }


def arguments(model, sizes, seed=0, names=None):
    """The fields that the model's `forward` names."""
    names = names or inspect.signature(model.forward).parameters
    return {name: x for name, x in fields(sizes, seed).items() if name in names}


def in_numpy(given):
    return {name: x.numpy() for name, x in given.items()}


def padded(given, nodes=3, edges=5):
    """With -1 and NaN in the padding. Edges are padded among the real ones, nodes after them."""
    found = {}
    for name, x in given.items():
        x, fill = x.numpy(), np.nan if x.is_floating_point() else -1
        if name.startswith("edge_"):
            found[name] = np.insert(
                x, np.arange(edges) * 2, fill, -1 if name == "edge_index" else 0
            )
        else:
            count = nodes * ("batch" in given)
            found[name] = np.concatenate([x, np.full((count, *x.shape[1:]), fill, x.dtype)])
    return found


def real_rows(x, like, edges=5):
    """A result for `padded` inputs, without its padding."""
    for axis, length in enumerate(like.shape):
        if length == OTHER.edges and x.shape[axis] == length + edges:
            x = np.delete(x, np.arange(edges) * 3, axis)
    return x[tuple(map(slice, like.shape))]


def assert_close(found, expected, name="", scale=None):
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    largest = np.abs(np.nan_to_num(expected * 1.0, posinf=0, neginf=0)).max(initial=0)
    assert np.shape(found) == np.shape(expected), name
    np.testing.assert_allclose(found, expected, 1e-4, 2e-5 * (scale or largest), err_msg=name)


def by_name(state):
    return {".".join(map(str, path)): x.get_value() for path, x in nnx.to_flat_state(state)}


def _in_torch(model, given):
    """The outputs, their cotangents, and the gradients by a weight's name or an input's place."""
    floats = {i: x.clone().requires_grad_() for i, x in enumerate(leaves(given)) if _is_float(x)}
    outputs = leaves(model(**_with(given, {i: x.clone() for i, x in floats.items()})))
    outputs = [x for x in outputs if isinstance(x, torch.Tensor)]
    cotangents = {i: torch.randn_like(x) for i, x in enumerate(outputs) if _is_float(x)}
    sources = {name: x for name, x in model.named_parameters() if x.requires_grad} | floats
    gradients = [torch.zeros_like(x) for x in sources.values()]
    total = sum((outputs[i] * x).sum() for i, x in cotangents.items())
    if getattr(total, "requires_grad", False):
        gradients = torch.autograd.grad(total, [*sources.values()], materialize_grads=True)
    return outputs, cotangents, dict(zip(sources, gradients, strict=True))


def _with(given, values):
    """With these values in those places among its leaves."""
    places = itertools.count()
    return mapped(lambda x: values.get(next(places), x), given)


def assert_agrees(twin, model, given, in_jax=None):
    """Under jit: the outputs, the gradients of the weights and the inputs, and the new buffers."""
    model, twin = copy.deepcopy(model), nnx.clone(twin)
    in_jax = in_jax or mapped(lambda x: as_numpy(x) if torch.is_tensor(x) else x, given)
    given, in_jax = (jax.tree.map(lambda x: x, tree) for tree in (given, in_jax))  # sorts the keys
    expected, cotangents, gradients = _in_torch(model, given)
    arrays = {i: x for i, x in enumerate(leaves(in_jax)) if isinstance(x, np.ndarray)}

    def loss(twin, floats, arrays):
        out = [
            x for x in leaves(twin(**_with(in_jax, arrays | floats))) if isinstance(x, jax.Array)
        ]
        terms = [(out[i] * _spread(as_numpy(x), out[i].shape)).sum() for i, x in cotangents.items()]
        return sum(terms) * 1.0, out

    floats = {i: x for i, x in arrays.items() if i in gradients}
    run = nnx.jit(nnx.grad(loss, argnums=(0, 1), has_aux=True))
    (of_weights, of_inputs), out = run(twin, floats, arrays)
    for i, (x, like) in enumerate(zip(out, expected, strict=True)):
        assert x.dtype == jax.dtypes.canonicalize_dtype(as_numpy(like).dtype), f"output {i}"
        assert_close(real_rows(np.asarray(x), like), like, f"output {i}")
    first = {id(x): name for name, x in model.named_parameters()}
    aliases = {n: first[id(x)] for n, x in model.named_parameters(remove_duplicate=False)}
    found = {aliases[name]: x for name, x in by_name(of_weights).items()} | of_inputs
    assert found.keys() == gradients.keys()
    scale = max([float(x.abs().max()) for x in gradients.values() if x.numel()], default=0)
    for name, x in found.items():
        assert np.isfinite(x).all(), name
        assert_close(real_rows(np.asarray(x), gradients[name]), gradients[name], str(name), scale)
    for name, x in by_name(nnx.state(twin, nnx.BatchStat)).items():
        assert_close(x, model.state_dict()[name], name)


def _is_float(x):
    return isinstance(x, torch.Tensor) and x.is_floating_point()


def _spread(x, shape):
    """The inverse of `real_rows`, with zeros."""
    places = real_rows(np.arange(np.prod(shape, dtype=int)).reshape(shape), x)
    out = np.zeros(np.prod(shape, dtype=int), x.dtype)
    out[places] = x
    return out.reshape(shape)


def assert_converts(model, names=None):
    """And agrees on a padded batch of another size."""
    twin = xgnn.flax.from_torch(model, **arguments(model, EXAMPLE, 0, names))
    given = arguments(model, OTHER, 1, names)
    assert_agrees(twin, model, given, padded(given))
    return twin


class Calling(torch.nn.Module):
    """A model of one function, which gets these modules and then arguments by name."""

    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, torch.nn.ModuleList(modules)
        self.names = list(inspect.signature(function).parameters)[len(modules) :]

    def forward(self, **given):
        return self.function(*self.parts, **given)


def assert_call_converts(function, *modules, training=True):
    model = Calling(function, *modules).train(training)
    return assert_converts(model, model.names)
