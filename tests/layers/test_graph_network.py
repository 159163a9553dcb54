"""`GraphNetwork` against jraph's, whose functions it takes."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import linen, nnx
from numpy.testing import assert_allclose
from support.backends import optional, to_numpy
from support.hosts import HOSTS

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.spec import Function

jraph = optional("jraph")
every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
Atoms = collections.namedtuple("Atoms", ["charge", "position"])
RNG = np.random.default_rng(0)


def features(count):
    return RNG.normal(size=(count, 3)).astype(np.float32)


GRAPH = jraph.GraphsTuple(
    nodes=features(7),
    edges=features(8),
    receivers=np.array([1, 2, 2, 0, 4, 5, 5, 4]),
    senders=np.array([0, 0, 1, 2, 3, 3, 5, 5]),
    globals=features(3),
    n_node=np.array([3, 4, 0]),
    n_edge=np.array([4, 4, 0]),
)


def mix(*inputs):
    return ops.tanh(sum((i + 1) * 0.2 * x for i, x in enumerate(jax.tree.leaves(inputs))))


def assert_same_features(found, expected):
    for name in ("nodes", "edges", "globals"):
        pairs = zip(*(jax.tree.leaves(getattr(g, name)) for g in (found, expected)), strict=True)
        for ours, theirs in pairs:
            assert_allclose(to_numpy(ours)[: len(theirs)], to_numpy(theirs), 1e-5, 1e-5)


ATTENTION = {
    "attention_logit_fn": mix,
    "attention_reduce_fn": lambda edges, weights: edges * weights,
}


@every_host
@pytest.mark.parametrize(
    ("graph", "functions", "reduce", "options"),
    [
        (GRAPH, (mix, mix, mix), "sum", {}),
        (GRAPH, (mix, mix, None), "mean", ATTENTION),
        (GRAPH._replace(globals=None), (None, mix, None), "sum", {}),
        (
            GRAPH._replace(edges=None, nodes={"b": features(7), "a": features(7)}),
            (mix,) * 3,
            "sum",
            {},
        ),
        (GRAPH._replace(nodes=Atoms(features(7), features(7))), (mix,) * 3, "sum", {}),
    ],
    ids=["all", "attention", "nodes only", "dicts", "named tuples"],
)
def test_matches_jraph(host, graph, functions, reduce, options):
    theirs = jraph.GraphNetwork(*functions, *[getattr(jraph, f"segment_{reduce}")] * 3, **options)
    spec = layers.GraphNetwork(*functions, *[reduce] * 3, **options)
    found = host.apply(spec, host.build(spec, graph), graph)
    assert type(found) is jraph.GraphsTuple
    assert_same_features(found, theirs(jax.tree.map(jnp.asarray, graph)))


def test_networks_as_functions_and_padding_under_jit():
    edge = node = layers.MLP([12, 5, 3])
    spec = layers.GraphNetwork(edge, node, layers.MLP([9, 3]), concatenated_args=True)
    source = xgnn.torch.module(spec)
    variables = checkpoint.transfer(source, HOSTS[2].build(spec, GRAPH))

    def padded(x, value):
        return np.concatenate([x, np.full_like(x[:2], value)])

    graph = layers.GraphsTuple(*GRAPH)._replace(
        nodes=padded(GRAPH.nodes, 9),
        edges=padded(GRAPH.edges, np.nan),
        senders=padded(GRAPH.senders, 0),
        receivers=padded(GRAPH.receivers, 0),
    )
    module = xgnn.linen.module(spec)
    train = jax.jit(lambda g: module.apply(variables, g, False, mutable=["batch_stats"]))
    assert_same_features(train(graph)[0], source(GRAPH, False))


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
def test_a_padded_batch_gives_what_the_tuple_does(host):
    """The norms are training, so a padded node, edge or graph would reach their statistics."""
    edge = node = layers.MLP([12, 5, 3])
    spec = layers.GraphNetwork(edge, node, layers.MLP([9, 5, 3]), concatenated_args=True)
    graphs = [xgnn.data.from_jraph(graph) for graph in jraph.unbatch(GRAPH)]
    for graph in graphs:
        graph.u = graph.y
    (batch,) = xgnn.data.DataLoader(graphs, 5, buckets=[(12, 12)])
    np.testing.assert_equal(xgnn.data.to_jraph(batch), GRAPH)

    source = xgnn.torch.module(spec)
    model = checkpoint.transfer(source, host.build(spec, batch))
    found = host.apply(spec, model, batch, training=True)
    assert_same_features(
        GRAPH._replace(nodes=found.x, edges=found.edge_attr, globals=found.u), source(GRAPH, False)
    )
    assert_allclose(to_numpy(found.y), batch.y)


REAL = GRAPH._replace(globals=GRAPH.globals[:2], n_node=GRAPH.n_node[:2], n_edge=GRAPH.n_edge[:2])


def with_norms(concatenated_args=True):
    functions = [layers.MLP([width, 5, 3]) for width in (12, 12, 9)]
    if not concatenated_args:
        inputs = ["a, b, c, d", "a, b, c, d", "a, b, c"]
        functions = [
            layers.Sequential(names, [(lambda *xs: ops.concat(xs), f"{names} -> x"), function])
            for names, function in zip(inputs, functions, strict=True)
        ]
    return layers.GraphNetwork(*functions, concatenated_args=concatenated_args)


@pytest.mark.parametrize("host", [host for host in HOSTS if repr(host) != "linen"], ids=repr)
@pytest.mark.parametrize("concatenated_args", [True, False])
def test_jraphs_padding_reaches_no_batch_norm(host, concatenated_args):
    source = xgnn.torch.module(spec := with_norms(concatenated_args))
    model = checkpoint.transfer(source, host.build(spec, REAL))
    padded = jraph.pad_with_graphs(REAL, 9, 11, 4)
    assert_same_features(host.apply(spec, model, padded, True, training=True), source(REAL, False))
    with asks_for_padded():
        host.apply(spec, model, padded, training=True)


def asks_for_padded():
    return pytest.raises(ValueError, match="padded=True if jraph")


def test_padded_is_asked_for_while_tracing_and_only_in_training():
    graph, model = jraph.pad_with_graphs(REAL, 8, 8, 3), xgnn.torch.module(with_norms())
    assert_same_features(model(graph, padded=True), model(REAL, padded=False))
    assert_same_features(model.eval()(graph), model(REAL))

    module = xgnn.linen.module(model.spec)
    variables = checkpoint.transfer(model, HOSTS[2].build(model.spec, REAL))

    def step(padded):
        return lambda g: module.apply(variables, g, padded, mutable=["batch_stats"])[0]

    assert_same_features(jax.jit(step(True))(graph), model.train()(REAL, False))
    assert "debug_callback" not in str(jax.make_jaxpr(step(True))(graph))
    with asks_for_padded():
        jax.eval_shape(step(None), graph)


def test_torchs_fused_norm_asks_too(monkeypatch):
    monkeypatch.setattr("xgnn.torch.norms._has_only_real_rows", lambda *_: True)
    with asks_for_padded():
        xgnn.torch.module(with_norms())(REAL)


def test_one_graph_is_never_padding():
    model = xgnn.torch.GraphNetwork(layers.MLP([12, 5, 3]), None, concatenated_args=True)
    graph = jraph.unbatch_np(REAL)[0]
    assert_same_features(model(graph), model(graph, padded=False))


def test_a_real_graph_that_looks_like_padding_is_kept():
    """Its one atom has features of zero, and loops to its periodic images."""
    crystal = jraph.pad_with_graphs(REAL, 8, 11, 3)._replace(edges=features(11))
    model = xgnn.torch.GraphNetwork(None, torch.nn.Linear(12, 3), concatenated_args=True)
    assert_same_features(model(crystal), model(crystal, padded=False))


def with_norm_in_a_function(host, make):
    """The layer that `make` builds around a function with a training batch norm."""
    if host == "linen":

        class Model(linen.Module):
            @linen.compact
            def __call__(self, *args, **kwargs):
                norm = linen.BatchNorm(False)
                return xgnn.linen.module(make(lambda x: norm(x)))(*args, **kwargs)

        return lambda *args, **kwargs: Model().init_with_output(jax.random.key(0), *args, **kwargs)[
            0
        ]
    norm = torch.nn.BatchNorm1d(12) if host == "torch" else nnx.BatchNorm(12, rngs=nnx.Rngs(0))
    return getattr(xgnn, host).module(make(lambda x: norm(x)))


@pytest.mark.parametrize("host", ["torch", "flax", "linen"])
@pytest.mark.parametrize("concatenated_args", [True, False])
def test_padding_reaches_no_norm_in_a_function(host, concatenated_args):
    def make(norm):
        function = Function(norm if concatenated_args else lambda *xs: norm(ops.concat(xs)))
        return layers.GraphNetwork(function, None, concatenated_args=concatenated_args)

    model, padded = with_norm_in_a_function(host, make), jraph.pad_with_graphs(REAL, 9, 11, 4)
    assert_same_features(model(padded, padded=True), model(REAL, padded=False))
    with asks_for_padded():
        model(padded)


@pytest.mark.parametrize("host", ["torch", "flax", "linen"])
@pytest.mark.parametrize(("conv", "width"), [(layers.EdgeConv, 6), (layers.GINConv, 12)])
def test_nor_in_the_function_of_a_convolution(host, conv, width):
    model = with_norm_in_a_function(host, lambda norm: conv(Function(norm)))
    x, edges = RNG.normal(size=(9, width)).astype("f"), np.stack([REAL.senders, REAL.receivers])
    padded = np.pad(edges, [(0, 0), (0, 3)], constant_values=-1)
    found = model(x, padded, batch=np.array([0] * 7 + [-1] * 2))
    assert_allclose(to_numpy(found)[:7], to_numpy(model(x[:7], edges)), 1e-4, 1e-4)


@pytest.mark.parametrize("tracer", ["compile", "export"])
def test_a_trace_in_torch_masks_the_norm_of_a_function(tracer):
    norm = torch.nn.BatchNorm1d(3, affine=False, track_running_stats=False)
    model = xgnn.torch.GraphNetwork(Function(lambda edges, *_: norm(edges)), None)
    graph = jax.tree.map(torch.tensor, layers.GraphsTuple(*jraph.pad_with_graphs(REAL, 9, 11, 4)))
    if tracer == "compile":
        traced = torch.compile(model, fullgraph=True, backend="aot_eager")
    else:
        traced = torch.export.export(model, (graph, True)).module()
    assert_same_features(traced(graph, True), model(REAL, False))


def test_torch_compiles_a_call_without_padded():
    model = xgnn.torch.module(with_norms(concatenated_args=False)).eval()
    graph = jax.tree.map(torch.tensor, layers.GraphsTuple(*REAL))
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_same_features(compiled(graph), model(graph))
