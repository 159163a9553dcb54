"""Huge ids and many hops, whose cost must follow the edges."""

import numpy as np
import pytest
import torch
import torch_geometric.utils
from numpy.testing import assert_allclose
from support.backends import Jax, Torch, slow_among, to_numpy
from torch.fx.experimental.proxy_tensor import make_fx

from xgnn import ops

RNG = np.random.default_rng(0)
NODES = 12
EDGES = RNG.integers(NODES - 1, size=(2, 22))
ATTR, X = RNG.normal(size=(22, 2)), RNG.normal(size=(NODES, 3))
SUBSET = np.array([9, 2, 3, 7, 0, 11, 5])
ON_THE_CPU = Torch("cpu"), Jax("cpu")
on_the_cpu = pytest.mark.parametrize("host", slow_among(ON_THE_CPU, ON_THE_CPU[1]), ids=repr)


def listed(results):
    return to_numpy(list(results) if isinstance(results, tuple | list) else [results])


def assert_padded(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        axis = -1 if theirs.dtype.kind == "i" else 0
        real, padding = np.split(ours, [theirs.shape[axis]], axis)
        assert_allclose(real, theirs, 1e-12, 1e-12, strict=True)
        assert (padding == (-1 if theirs.dtype.kind == "i" else 0)).all()


# Each takes edges, their values, nodes and the number of nodes. Its results that hold ids follow.
BY_ID = {
    "coalesce": (lambda e, a, _, n: ops.coalesce(e, a, n, sort_by_row=False), [0]),
    "to_undirected": (lambda e, a, _, n: ops.to_undirected(e, a, n), [0]),
    "subgraph": (lambda e, a, nodes, n: ops.subgraph(nodes, e, a, False, n), [0]),
    "filter_adj": (lambda e, a, nodes, n: ops.filter_adj(e, a, nodes, None, n), []),
    "k_hop": (lambda e, _, nodes, n: ops.k_hop_subgraph(nodes[:2], 1, e, False, n), [0, 1]),
    "k_hop-relabelled": (lambda e, _, nodes, n: ops.k_hop_subgraph(nodes[:2], 1, e, True, n), [0]),
}


@pytest.mark.parametrize(("call", "with_ids"), BY_ID.values(), ids=BY_ID)
@on_the_cpu
def test_huge_ids_make_no_array_of_all_nodes(host, call, with_ids, monkeypatch):
    step, padded = 10**8, np.append(EDGES, [[-1], [7]], 1)
    attr = np.append(ATTR, ATTR[:1], 0)
    expected = listed(call(*map(torch.tensor, (padded, attr, SUBSET)), NODES))
    expected = [x * step if i in with_ids else x for i, x in enumerate(expected)]
    sizes = []
    monkeypatch.setattr("xgnn.core.primitives.group.check_size", lambda _, size: sizes.append(size))
    arrays = np.where(padded < 0, -1, padded * step), attr, SUBSET * step
    assert_padded(listed(host.call(lambda *x: call(*x, NODES * step), *arrays)), expected)
    for count in (None, np.int64(NODES * step), host.array(np.array([NODES * step])).max()):
        assert_padded(listed(call(*map(host.array, arrays), count)), expected)
    assert max(sizes) < 100


@pytest.mark.parametrize("directed", [False, True])
@on_the_cpu
def test_hops_end_when_nothing_changes(host, directed):
    expected = listed(
        torch_geometric.utils.k_hop_subgraph(3, 30, torch.tensor(EDGES), directed=directed)
    )

    def call(index):
        return ops.k_hop_subgraph(3, 10**15, index, num_nodes=NODES, directed=directed)

    assert_padded(listed(host.call(call, EDGES)), expected)


def test_a_default_device_is_no_trace_and_hops_may_be_numpys():
    expected = listed(torch_geometric.utils.k_hop_subgraph(3, 30, torch.tensor(EDGES)))
    with torch.device("cpu"):
        found = ops.k_hop_subgraph(3, np.int64(10**15), torch.tensor(EDGES))
    assert_padded(listed(found), expected)


def test_a_torch_trace_refuses_more_hops_than_it_can_hold():
    with pytest.raises(ValueError, match="num_hops is 1,001, but a trace"):
        make_fx(lambda index: ops.k_hop_subgraph(3, 1001, index, False, NODES))(torch.tensor(EDGES))
