"""What the fused attention kernels add to the operator and layer tables."""

from unittest import mock

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import Torch, to_numpy
from support.cases import ATTENTION, random_edges
from support.hosts import HOSTS, randomised
from support.layer_table import ROWS
from support.matrices import random_pattern, random_values
from support.pairs import covering
from torch.utils._python_dispatch import TorchDispatchMode

import xgnn
from xgnn import Graph, checkpoint, layers, ops
from xgnn.cli.reference import Edges
from xgnn.core.primitives.attention import ADDITIVE, DOT, DYNAMIC, Attention
from xgnn.kernels import library, switches
from xgnn.ops.frameworks import namespace

NAMES = ["GATConv", "GATv2Conv", "TransformerConv"]
FIELDS = {
    ADDITIVE: {"key": (7, 4), "query": (5, 4), "value": (7, 4, 8), "edge": (32, 4)},
    DYNAMIC: {"key": (7, 4, 8), "query": (5, 4, 8), "att": (1, 4, 8)},
    DOT: {"key": (7, 4, 8), "query": (5, 4, 8), "value": (7, 4, 8), "edge": (32, 4, 8)},
}


@pytest.mark.parametrize("level", library.cpu_levels())
@pytest.mark.parametrize("case", ATTENTION[1::2], ids=repr)
def test_every_shape_at_every_level(level, case):
    """Values against the oracle, and gradients against the composition's in float64."""
    backend, edges, before = Torch("cpu"), random_edges(), library.cpu_level()
    operator = case.on(backend, edges)
    shapes = [(heads, width) for heads in (4, 8, 12) for width in (4, 8, 16, 32)]
    shapes += [(2, width) for width in (1, 2, 3, 5, 8, 13, 16, 20, 47, 64, 65, 130, 256)]
    library.set_cpu_level(level)
    try:
        for features in shapes:
            inputs = [x / 2 for x in case.sample(edges, features)]
            expected = case.expect(edges, *inputs)
            with mock.patch.object(switches, "portable", True):
                wanted = [expected, *backend.vjp(operator, inputs, np.cos(expected))]
            for dtype, tolerance in [(np.float32, 2e-5), (np.float64, 1e-12)]:
                given = [x.astype(dtype) for x in inputs]
                gradients = backend.vjp(operator, given, np.cos(expected).astype(dtype))
                for a, b in zip([backend.run(operator, *given), *gradients], wanted, strict=True):
                    assert_allclose(a, b, 0, tolerance * (1 + abs(b).max()), err_msg=str(features))
    finally:
        library.set_cpu_level(before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", FIELDS)
def test_dropout_is_the_same_in_both_passes_and_in_the_composition(backend, kind, dtype):
    rng, graph = np.random.default_rng(0), backend.graph(random_edges())
    inputs = [rng.normal(size=shape).astype(dtype) for shape in FIELDS[kind].values()]
    seed, xp = backend.array(np.int32([123456, 7])), namespace(graph=graph)[0]

    def call(arrays):
        named = dict(zip(FIELDS[kind], arrays, strict=True))
        return Attention(graph, **named, seed=seed, kind=kind, slope=0.3, dropout=0.4, loops=True)

    routes = [lambda *x: xp.run(call(x))[0], lambda *x: call(x).composition(xp)[0]]
    cotangent = rng.normal(size=(5, 4, 8)).astype(dtype)
    fused, composed = (
        [backend.run(f, *inputs), *backend.vjp(f, inputs, cotangent)] for f in routes
    )
    for a, b in zip(fused, composed, strict=True):
        assert_allclose(a, b, 0, 50 * np.finfo(dtype).eps * abs(b).max())


def test_dropout_is_fair_and_independent(backend):
    """Each target has one edge, so its output is that edge's dropout factor."""
    count, heads, p = 3000, 8, 0.3
    graph = backend.graph(Edges(np.stack([np.zeros(count, int), np.arange(count)]), 1, count))
    xp = namespace(graph=graph)[0]

    def factors(seed, key, value):
        return xp.run(Attention(graph, key, value=value, seed=seed, dropout=p))[0][..., 0]

    ones = np.ones((1, heads), np.float32), np.ones((1, heads, 1), np.float32)
    first, second = (backend.run(factors, np.int32([seed, 5]), *ones) for seed in (1, 2))
    assert_allclose(np.unique(first), [0, 1 / (1 - p)], 1e-6)
    assert abs((first == 0).mean() - p) < 0.01
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03


def test_extreme_scores_stay_finite(backend):
    graph = backend.graph(Edges(np.array([[0, 1, 2, 2], [0, 0, 0, 1]]), 3, 2))
    key, value = np.float32([[3e38], [-3e38], [-np.inf]]), np.float32([1, 2, 4]).reshape(3, 1, 1)

    def attend(key, value):
        return namespace(graph=graph)[0].run(Attention(graph, key, value=value, slope=0.9))[0]

    assert backend.run(attend, key, value).ravel().tolist() == [1, 0]
    of_key, of_value = backend.vjp(attend, [key, value], np.ones((2, 1, 1), np.float32))
    assert (of_key.ravel().tolist(), of_value.ravel().tolist()) == ([0, 0, 0], [1, 0, 0])


@pytest.mark.parametrize("host", HOSTS, ids=repr)
@pytest.mark.parametrize(
    "row", [r for r in ROWS if r.name in NAMES and "-1" not in repr(r)], ids=repr
)
@covering(lambda host, row: [host, row if host is HOSTS[0] else row.name])
def test_returned_weights_match_pyg(host, row):
    inputs = row.inputs()
    oracle = randomised(row.build(torch_geometric.nn)).eval()
    expected = oracle(*jax.tree.map(torch.tensor, inputs), return_attention_weights=True)
    model = checkpoint.transfer(oracle, host.build(row.spec, *inputs))
    unused = [None] * (3 - len(inputs) + (row.name == "GATConv"))
    out, (edge_index, weights) = host.call(row.spec, model, *inputs, *unused, True)
    assert_allclose(out, to_numpy(expected[0]), 1e-5, 1e-5)
    assert_array_equal(edge_index, expected[1][0])
    assert_allclose(weights, to_numpy(expected[1][1]), 1e-5, 1e-6)


@pytest.mark.parametrize("form", ["bcoo", "bcsr"])
def test_jax_matrices_hold_edge_features_and_get_their_weights_back(form):
    pattern, x = random_pattern((9, 9), 25), ROWS[0].inputs()[0]
    conv, values = HOSTS[1].build(layers.GATConv(5, 3, 2, edge_dim=1)), random_values(pattern)
    run = jax.jit(lambda *inputs: conv(x, *inputs, return_attention_weights=True))
    expected, (listed, weights) = run(np.stack([pattern.cols, pattern.rows]), values)
    dense = np.zeros((10, 10, 2))
    dense[listed[1], listed[0]] = weights  # the padding goes to the last row
    plain = getattr(pattern, form)(values)
    with_rows = type(plain)((plain.data[:, None], *jax.tree.leaves(plain)[1:]), shape=(9, 9, 1))
    for adjacency in (plain, with_rows):
        out, (matrix, _) = run(adjacency)
        assert type(matrix) is type(plain)
        assert_allclose(out, expected, 1e-5, 1e-6)
        assert_allclose(matrix.todense(), dense[:9, :9], 1e-5, 1e-6)


class SparseTensor:
    """As much of torch_sparse's class as xgnn uses."""

    def __init__(self, row, col, value, sparse_sizes):
        self.coo = lambda: (row, col, value)
        self.sparse_sizes = lambda: sparse_sizes

    coo = sparse_sizes = None  # by which its class is known


def test_a_sparse_tensor_gets_its_weights_back_as_one():
    (x, edge_index), conv = map(torch.tensor, ROWS[0].inputs()), xgnn.torch.GATConv(5, 3, 2)
    out, (listed, weights) = conv(x, edge_index, return_attention_weights=True)
    adjacency = SparseTensor(edge_index[1], edge_index[0], None, (9, 9))
    found, matrix = conv(x, adjacency, return_attention_weights=True)
    order = (listed[1] * 9 + listed[0]).argsort(stable=True)
    torch.testing.assert_close(
        [found, *matrix.coo()], [out, *listed.flip(0)[:, order], weights[order]]
    )


def test_under_jit_replaced_loops_are_listed_as_padding():
    conv = xgnn.linen.GATConv(2, 2)
    x, edge_index = np.ones((2, 2), np.float32), np.array([[0, 1], [1, 1]])
    variables = conv.init(jax.random.key(0), x, edge_index)
    listed = jax.jit(
        lambda index: conv.apply(variables, x, index, return_attention_weights=True)[1]
    )
    index, weights = listed(edge_index)
    assert index.tolist() == [[0, -1, 0, 1], [1, -1, 0, 1]]
    assert_allclose(weights[:, 0], [0.5, 0, 1, 0.5])


@pytest.mark.parametrize("host", HOSTS, ids=repr)
@pytest.mark.parametrize("name", NAMES)
@covering(lambda host, name: [host, (name, host is HOSTS[0])])
def test_attention_dropout_follows_the_mode(host, name):
    spec, inputs = getattr(layers, name)(5, 3, heads=2, dropout=0.5), ROWS[0].inputs()
    model = host.build(spec, *inputs)
    first, second, plain, again = (
        host.call(spec, model, *inputs, training=i < 2) for i in range(4)
    )
    assert not np.allclose(first, second)
    assert not np.allclose(first, plain)
    assert_array_equal(plain, again)


@pytest.mark.parametrize("name", NAMES)
def test_training_stores_no_float_for_an_edge(name):
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **kwargs or {})
            tensors = filter(torch.is_tensor, jax.tree.leaves(result))
            sizes.extend(x.numel() for x in tensors if x.is_floating_point())
            return result

    conv, x = getattr(xgnn.torch, name)(4, 3, heads=2, dropout=0.5), torch.randn(7, 4)
    edge_index = torch.tensor(random_edges(7, 7, count=500).edge_index)
    with Sizes():
        conv(x, edge_index).sum().backward()
    assert 0 < max(sizes) < 100


def test_misuse():
    x, edge_index = map(torch.tensor, ROWS[0].inputs())
    with pytest.raises(ValueError, match="edge_attr was given, but this GATConv has no edge_dim"):
        xgnn.torch.GATConv(5, 3)(x, edge_index, torch.ones(30))
    with pytest.raises(ValueError, match="edge_attr is missing"):
        xgnn.torch.TransformerConv(5, 3, edge_dim=2)(x, edge_index)
    with pytest.raises(
        ValueError, match=r"edge_attr has shape \[30, 3\], but the layer takes 2 edge features"
    ):
        xgnn.torch.GATConv(5, 3, edge_dim=2)(x, edge_index, torch.ones(30, 3))
    with pytest.raises(ValueError, match="needs the targets' features"):
        xgnn.torch.GATv2Conv(5, 3)((x, None), edge_index)
    with pytest.raises(ValueError, match="fill_value is 'median'"):
        xgnn.torch.GATConv(5, 3, fill_value="median")
    with pytest.raises(ValueError, match="heads is 0"):
        xgnn.torch.GATConv(5, 3, heads=0)


@pytest.mark.parametrize("rise", [0.0, 7.9, 8.1])
def test_huge_values_do_not_overflow_when_a_score_rises(backend, rise):
    def attended(edges, key, value):
        graph = Graph.from_edge_index(edges, (2, 1))
        return ops.attention(graph, None, key, value, score="additive").out

    key, value = np.array([[0], [rise]], np.float32), np.full((2, 1, 8), 1e38, np.float32)
    out = backend.run(attended, np.array([[0, 1], [0, 0]]), key, value)
    assert_allclose(out, value[:1], 1e-6)
