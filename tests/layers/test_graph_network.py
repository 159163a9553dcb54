"""`GraphNetwork` against jraph's, whose functions it takes."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.backends import optional, to_numpy
from support.hosts import HOSTS

import xgnn
from xgnn import checkpoint, layers, ops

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
    train = jax.jit(lambda g: xgnn.linen.module(spec).apply(variables, g, mutable=["batch_stats"]))
    assert_same_features(train(graph)[0], source(GRAPH))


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
        GRAPH._replace(nodes=found.x, edges=found.edge_attr, globals=found.u), source(GRAPH)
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
    found = host.apply(spec, model, jraph.pad_with_graphs(REAL, 9, 11, 4), training=True)
    assert_same_features(found, source(REAL))


def test_padding_is_told_after_a_layer_and_in_one_node():
    model = xgnn.torch.module(with_norms())
    assert_same_features(model(jraph.pad_with_graphs(REAL, 8, 11, 3)), model(REAL))
    assert_same_features(model(model(jraph.pad_with_graphs(REAL, 9, 11, 3))), model(model(REAL)))


def test_padding_in_doubt_needs_the_users_say():
    graph, model = jraph.pad_with_graphs(REAL, 8, 9, 3), xgnn.torch.module(with_norms())
    with pytest.raises(ValueError, match="padded=True if it is"):
        model(graph)
    assert_same_features(model(graph, padded=True), model(REAL))
    assert not np.allclose(
        *(to_numpy(model(graph, padded=padded).edges[:8]) for padded in (True, False)), atol=1e-3
    )
    assert_same_features(model.eval()(graph), model(REAL))

    linen = xgnn.linen.module(model.spec)
    variables = checkpoint.transfer(model, HOSTS[2].build(model.spec, REAL))

    def train(padded):
        step = jax.jit(lambda g: linen.apply(variables, g, padded, mutable=["batch_stats"])[0])
        return jax.block_until_ready(step(graph))

    assert_same_features(train(True), model.train()(REAL))
    with pytest.raises(Exception, match="padded=True if it is"):
        train(None)
