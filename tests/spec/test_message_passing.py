"""Layers in PyG's style on each host's `MessagePassing`, against the same layers on PyG's."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import linen, nnx
from numpy.testing import assert_allclose
from support.backends import optional, slow_among, to_numpy
from support.hosts import HOSTS
from support.pairs import covering
from support.pyg_style import IN_PYG, IN_TORCH, STYLES, built_in, inputs_of, tensors

import xgnn
from xgnn import Graph, checkpoint, ops

every_style = pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
every_jax_host = pytest.mark.parametrize("host", HOSTS[1:], ids=repr)
X, EDGES = inputs_of(STYLES[3])
MASK = np.linspace(0, 1, EDGES.shape[1], dtype=np.float32)
SUMS = np.eye(9, dtype=np.float32)[EDGES[1]].T  # of the edges' rows, at their targets


def score(out, like, sin):
    pairs = zip(jax.tree.leaves(out), like, strict=True)
    return sum(sin(y[: len(real)] + 0.3).sum() for y, real in pairs)


def in_torch(layer, inputs, like=None):
    """The outputs, the gradients of the weights by name, and those of the first input."""
    inputs = tensors(inputs)
    firsts = [x.requires_grad_() for x in jax.tree.leaves(inputs[0])]
    out, weights = jax.tree.leaves(layer(*inputs)), dict(layer.named_parameters())
    found = to_numpy(
        torch.autograd.grad(score(out, like or out, torch.sin), [*weights.values(), *firsts])
    )
    return to_numpy(out), dict(zip(weights, found, strict=False)), found[len(weights) :]


@functools.cache
def oracle(style):
    torch.manual_seed(0)
    layer = IN_PYG[style]()
    return layer, in_torch(layer, inputs_of(style))


def assert_same(found, expected):
    for ours, theirs in zip([*found[0], *found[2]], [*expected[0], *expected[2]], strict=True):
        assert_allclose(ours[: len(theirs)], theirs, 1e-5, 1e-5, equal_nan=False)
    assert found[1].keys() == expected[1].keys()
    for name, gradient in expected[1].items():
        assert_allclose(found[1][name], gradient, 1e-5, 1e-5, equal_nan=False, err_msg=name)


def with_graph(style, inputs):
    named = dict(zip(style.inputs, inputs, strict=True))
    sizes = tuple(len(x) for x in xgnn.spec.Pair.of(named["x"]))
    return tuple(
        (named | {"edge_index": Graph.from_edge_index(named["edge_index"], sizes)}).values()
    )


@every_style
@pytest.mark.parametrize("form", ["edge_index", "padded", "Graph"])
def test_in_torch(torch_backend, style, form):
    theirs, expected = oracle(style)
    layer, inputs = IN_TORCH[style](), inputs_of(style, padded=form == "padded")
    layer.load_state_dict(theirs.state_dict())
    layer.to(torch_backend.place)

    def run(*inputs):
        inputs = jax.tree.map(lambda x: x.to(torch_backend.place), inputs)
        return layer(*(with_graph(style, inputs) if form == "Graph" else inputs))

    run.named_parameters = layer.named_parameters
    assert_same(in_torch(run, inputs, expected[0]), expected)


@every_jax_host
@every_style
@pytest.mark.parametrize("form", slow_among(["padded", "Graph"], "Graph"))
@covering(lambda host, style, form: [(host, style, form) if form == "padded" else style])
def test_in_jax_under_jit_and_grad(host, style, form):
    theirs, expected = oracle(style)
    apply, params = built_in(host, style, theirs)
    inputs = inputs_of(style, padded=form == "padded")
    inputs = with_graph(style, inputs) if form == "Graph" else inputs

    def objective(params, *inputs):
        return score(out := apply(params, *inputs), expected[0], jnp.sin), out

    (of_params, of_x), out = jax.jit(jax.grad(objective, (0, 1), has_aux=True))(params, *inputs)
    leaves = jax.tree.leaves
    assert_same((to_numpy(leaves(out)), host.named(of_params), to_numpy(leaves(of_x))), expected)


@every_jax_host
@every_style
@covering(lambda host, style: [host, style])
def test_in_jax_under_vmap(host, style):
    """Over two graphs, whose edges differ too."""
    theirs, first = oracle(style)[0], inputs_of(style)
    second = jax.tree.map(lambda x: x[..., ::-1] * (1 + (x.dtype.kind == "f")), first)
    apply, params = built_in(host, style, theirs)
    both = jax.tree.map(lambda *xs: np.stack(xs), first, second)
    found = jax.tree.leaves(jax.jit(jax.vmap(functools.partial(apply, params)))(*both))
    for place, inputs in enumerate((first, second)):
        for ours, out in zip(found, jax.tree.leaves(theirs(*tensors(inputs))), strict=True):
            assert_allclose(ours[place], to_numpy(out), 1e-5, 1e-5)


def test_zeros_in_a_padded_row_reach_no_gradient():
    """As a loader pads. The layer divides by them."""
    theirs, expected = oracle(STYLES[2])
    x, edge_index, distance = inputs_of(STYLES[2], padded=True)
    distance[-3:] = 0
    layer = checkpoint.transfer(theirs, IN_TORCH[STYLES[2]]())
    assert_same(in_torch(layer, (x, edge_index, distance), expected[0]), expected)


def test_a_table_as_long_as_the_padded_edges_is_left_alone():
    edge_index = torch.tensor([[0, 1, -1], [1, 0, -1]])
    x, weight = torch.randn(2, 3), torch.eye(3) * torch.tensor([1.0, 2, 0])
    out = ops.propagate(edge_index, lambda x_j, edge_map: x_j @ edge_map, x=x, edge_map=weight)
    torch.testing.assert_close(out, x.flip(0) @ weight)


def plain(host, **options):
    """A layer with the default steps, as a function."""
    base = getattr(xgnn, host.name).MessagePassing
    call = {"__call__": lambda self, x, edge_index: self.propagate(edge_index, x=x)}
    return type("Plain", (base,), call)(**options)


@every_jax_host
def test_a_mask_scales_the_messages_and_gets_a_gradient(host):
    def masked(mask):
        if host.name == "linen":
            return plain(host).clone(edge_mask=mask).apply({}, X, EDGES)
        layer = plain(host)
        if host.name == "flax":
            layer.edge_mask = nnx.Param(mask)
            return layer(X, EDGES)
        return optional("equinox").tree_at(
            lambda layer: layer.edge_mask, layer, mask, is_leaf=lambda x: x is None
        )(X, EDGES)

    out, pull = jax.vjp(jax.jit(masked), MASK)
    assert_allclose(out, SUMS @ (X[EDGES[0]] * MASK[:, None]), 1e-5, 1e-5)
    assert_allclose(pull(jnp.ones_like(out))[0], X[EDGES[0]].sum(1), 1e-5, 1e-5)


def test_nnx_runs_a_hook_under_jit_until_it_is_removed():
    layer, run = plain(HOSTS[1]), nnx.jit(lambda layer: layer(X, EDGES))
    before = run(layer)
    with layer.register_message_forward_hook(lambda layer, inputs, out: 2 * out):
        assert_allclose(run(layer), 2 * before, 1e-6)
    assert_allclose(run(layer), before)


@pytest.mark.parametrize("host", HOSTS[2:], ids=repr)
def test_a_frozen_module_refuses_a_hook(host):
    with pytest.raises(TypeError, match="takes no hook; override the step"):
        plain(host).register_message_forward_hook(print)


def test_linen_takes_options_as_fields_and_layers_in_a_compact_message():
    class Conv(xgnn.linen.MessagePassing):
        features: int
        aggr: str = "max"

        @linen.compact
        def __call__(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_j):
            return linen.Dense(self.features, use_bias=False)(x_j)

    out, variables = Conv(3, flow="target_to_source").init_with_output(jax.random.key(0), X, EDGES)
    mapped = X @ variables["params"]["Dense_0"]["kernel"]
    assert_allclose(out, ops.spmm(Graph.from_edge_index(EDGES[::-1], 9), mapped, None, "max"), 1e-5)


def test_equinox_takes_options_as_fields():
    eqx = optional("equinox")

    class Conv(xgnn.equinox.MessagePassing):
        scale: jax.Array
        aggr: str = eqx.field(static=True, default="softmax")

        def __call__(self, x, edge_index):
            return self.scale * self.propagate(edge_index, x=x)

    expected = 2 * xgnn.flax.SoftmaxAggregation()(X[EDGES[0]], EDGES[1], dim_size=9)
    assert_allclose(Conv(scale=jnp.float32(2))(X, EDGES), expected, 1e-5, 1e-6)


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray])
def test_propagate_as_a_function(convert):
    def message(x_i, x_j, weight, graph, size_i, scale=1.0):
        assert size_i == 9
        return ops.edge_softmax(graph, weight)[:, None] * (x_j - x_i) * scale

    out = ops.propagate(EDGES, message, x=convert(X), weight=convert(MASK), scale=2.0)
    shares = np.exp(MASK) / (SUMS @ np.exp(MASK))[EDGES[1]]
    assert_allclose(
        to_numpy(out), 2 * SUMS @ (shares[:, None] * (X[EDGES[0]] - X[EDGES[1]])), 1e-5, 1e-5
    )


@pytest.mark.parametrize(
    ("message", "arrays", "error", "words"),
    [
        (lambda h_j: h_j, {}, TypeError, "missing 1 required positional argument: 'h_j'"),
        (lambda x_j: x_j[:5], {}, ValueError, r"result of message has shape \[5, 5\].*30 edges"),
        (lambda x_j: (x_j, x_j), {}, TypeError, "message returned tuple"),
        (lambda x_j, y_j: x_j, {"y": X[:8]}, ValueError, r"y has shape \[8, 5\].*9 sources"),
        (lambda x_j, y_j: x_j, {"y": [X] * 3}, ValueError, "y has 3 members"),
        (lambda x_j: x_j, {"size": (9,)}, ValueError, r"size is \(9,\)"),
        (lambda x_j: x_j, {"size": (9, 4)}, IndexError, r"target \d at position \d+ is outside"),
    ],
)
def test_errors_name_the_cause(message, arrays, error, words):
    with pytest.raises(error, match=words):
        ops.propagate(EDGES, message, x=torch.tensor(X), **arrays)


@every_jax_host
def test_a_step_in_a_subclass_of_a_generated_class_is_refused(host):
    """Its spec takes one."""
    with pytest.raises(TypeError, match=r"define message in a subclass of xgnn\.layers\.GraphConv"):
        type("Mine", (host.layer("GraphConv"),), {"message": lambda self, x_j: x_j})
    with pytest.raises(TypeError, match=r"define conv in a subclass of xgnn\.layers\.GCN"):
        type("Mine", (host.layer("GCN"),), {"init_conv": print})


class Squared(xgnn.layers.GraphConv):
    def message(self, m, x_j):
        return x_j * x_j


@pytest.mark.parametrize("host", HOSTS, ids=repr)
def test_a_subclass_of_a_spec_has_its_own_message(host):
    source = xgnn.torch.GraphConv(5, 3)
    model = checkpoint.transfer(source.state_dict(), host.build(Squared(5, 3), X, EDGES))
    expected = to_numpy(source((X * X, X), EDGES))
    assert_allclose(host.call(Squared(5, 3), model, X, EDGES), expected, 1e-5, 1e-5)


def test_nnx_calls_a_subclass_reset_parameters():
    class Threes(xgnn.flax.Linear):
        def reset_parameters(self, rngs):
            self.weight[...] = jnp.full_like(self.weight[...], 3)

    assert (Threes(2, 2, rngs=nnx.Rngs(0)).weight[...] == 3).all()
