"""Sums over edges that stand for both of their directions, and the rows that they are given."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import Jax, Torch
from support.cases import random_edges

import xgnn
from xgnn import Graph, ops
from xgnn.cli.reference import Edges

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("features", [(), (3,), (2, 4), (67,)], ids=str)
@pytest.mark.parametrize("hub", [0, 1100])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_is_spmm_both_ways(backend, features, hub, dtype):
    edges = random_edges(7, 7, hub=hub)
    back, graph = Edges(edges.edge_index[::-1], 7, 7), backend.graph(edges)
    x, weight, y = (RNG.normal(size=(n, *features)).astype(dtype) for n in (7, len(edges.live), 7))
    weight[~edges.live] = np.nan

    def both(x):
        return edges.spmm(x, weight) + back.spmm(x, weight)

    close = {"rtol": 1e-5, "atol": 1e-4 if dtype is np.float32 else 1e-10, "equal_nan": False}
    assert_allclose(backend.run(lambda *a: ops.pair_spmm(graph, *a), x, weight), both(x), **close)
    of_x, of_weight = backend.vjp(lambda *a: ops.pair_spmm(graph, *a), (x, weight), y)
    products = edges.gather_src(x) * edges.gather_dst(y) + edges.gather_dst(x) * edges.gather_src(y)
    assert_allclose(of_x, both(y), **close)
    assert_allclose(of_weight, products, **close)


INDEX = random_edges(5, 5, 8).edge_index
X, WEIGHT = RNG.normal(size=(5, 2)), RNG.normal(size=(11, 2))


def test_every_order_and_mode_in_torch():
    graph = Graph.from_edge_index(torch.tensor(INDEX), 5)
    inputs = [torch.tensor(x, requires_grad=True) for x in (X, WEIGHT)]

    def function(x, weight):
        return ops.pair_spmm(graph, x, weight)

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True)


def test_every_order_and_mode_in_jax():
    graph = Graph.from_edge_index(INDEX, 5)

    def composed(graph, x, weight):
        return ops.spmm(graph, x, weight) + ops.spmm(ops.reverse(graph), x, weight)

    def second(product, outer):
        gradient = jax.grad(
            lambda x, weight: jax.numpy.sin(product(graph, x, weight)).sum(), (0, 1)
        )
        return jax.tree.leaves(jax.jit(outer(gradient, (0, 1)))(X, WEIGHT))

    for outer in (jax.jacfwd, jax.jacrev):
        for ours, theirs in zip(second(ops.pair_spmm, outer), second(composed, outer), strict=True):
            assert_allclose(ours, theirs, atol=1e-12)


def test_dtypes_and_mistakes():
    graph, x = Graph.from_edge_index(torch.tensor(INDEX), 5), torch.ones(5, 2)
    assert ops.pair_spmm(graph, x.half(), torch.ones(11, 2).half()).dtype == torch.float16
    assert ops.pair_spmm(graph, x.bfloat16(), torch.ones(11, 2)).dtype == torch.float32
    with pytest.raises(ValueError, match="the same feature axes"):
        ops.pair_spmm(graph, x, torch.ones(11))
    with pytest.raises(ValueError, match="the graph has 6 targets"):
        ops.pair_spmm(Graph.from_edge_index(torch.tensor(INDEX), (5, 6)), x, torch.ones(11, 2))


@pytest.mark.parametrize("backend", [Torch("cpu"), Jax("cpu")], ids=repr)
@pytest.mark.parametrize("mode", ["auto", "always"])
def test_edge_update(backend, mode):
    edges, matrix = random_edges(5, 5, 8), RNG.normal(size=(2, 2))

    def run(x, e, matrix):
        graph = Graph.from_edge_index(backend.array(INDEX), 5)
        gathered = ops.edge_update(graph, lambda x_i, x_j, e: (x_j - x_i) * e, x=x, e=e)
        return gathered + ops.edge_update(graph, lambda e: ops.sin(e @ matrix) @ matrix, e=e)

    with xgnn.fusion(mode):
        found = backend.run(run, X, WEIGHT, matrix)
    expected = (edges.gather_src(X) - edges.gather_dst(X)) * WEIGHT + np.sin(
        WEIGHT @ matrix
    ) @ matrix
    assert_allclose(found[edges.live], expected[edges.live], atol=1e-12)
