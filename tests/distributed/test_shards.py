"""Each row of the layer table that has one set of nodes, on a partitioned graph and on the whole.

In torch, threads stand in for the processes. test_distributed.py runs real ones.
"""

import copy
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_allclose
from support.hosts import randomised
from support.layer_inputs import NODES, without_batch
from support.layer_table import BY_GRAPH, CONVS, NORMS, ROWS, SINGULAR, Own
from support.pairs import covering

import xgnn
from xgnn import checkpoint, layers
from xgnn.distributed import Partition, over

PARTS = 4
OWNERS = np.array([0, 1, 2, 0, 1, 0, 0, 2, 1])  # unequal parts, and a last one with no nodes
# These need each source's outgoing edges, or make a new graph as the pools do.
WHOLE_ONLY = {"ChebConv", "DirGNNConv", "GraphUNet", "HypergraphConv", "to_hetero"}


def is_shardable(row):
    named = row.named()
    has_pair = any(isinstance(x, tuple) for x in named.values())
    is_fit = row in NORMS or ("edge_index" in named and not has_pair and not row.is_pool)
    is_fit = is_fit and "flow" not in row.options  # a shard holds the edges into its nodes
    return is_fit and row.name not in WHOLE_ONLY and not row.name.startswith("GraphNetwork")


SHARDABLE = list(filter(is_shardable, ROWS + BY_GRAPH + SINGULAR))


def inputs(row):
    """The whole graph's, with padded edges; the partition; and all devices' along a first axis."""
    named, padded = without_batch(row.named()), row.named(padded=True)
    named |= {name: x for name, x in padded.items() if name.startswith("edge")}
    partition = Partition(named.get("edge_index", np.zeros((2, 0), int)), NODES, PARTS, OWNERS)
    parts = {
        name: x if x is None else (partition.split_edges if "edge" in name else partition.split)(x)
        for name, x in named.items()
        if name != "edge_index"
    }
    return named, partition, parts | {"batch" if row in NORMS else "edge_index": partition.shard()}


class Threads:
    """A process group, for the one collective that xgnn calls."""

    def __init__(self):
        self.barrier, self.sent = threading.Barrier(PARTS, timeout=60), {}

    def all_to_all_single(self, received, x, group):
        self.sent[group] = x.chunk(PARTS)
        self.barrier.wait()
        received.copy_(torch.cat([self.sent[other][group] for other in range(PARTS)]))
        self.barrier.wait()

    def run(self, step):
        def on(rank):
            try:
                with over(rank):
                    return step(rank)
            except Exception:
                self.barrier.abort()
                raise

        with ThreadPoolExecutor(PARTS) as pool:
            futures = [pool.submit(on, rank) for rank in range(PARTS)]
        # The cause comes before the broken barriers that follow from it.
        for future in futures:
            if not isinstance(future.exception(), threading.BrokenBarrierError):
                future.result()
        return [future.result() for future in futures]


@pytest.fixture
def threads(monkeypatch):
    group = Threads()
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda group: PARTS)
    monkeypatch.setattr(torch.distributed, "all_to_all_single", group.all_to_all_single)
    return group


def in_torch(row, named):
    model = xgnn.torch.module(row.spec)
    model.eval()(**named)  # gives it its widths
    state = {name: x.clone() for name, x in model.named_buffers()}
    randomised(model).load_state_dict(state, strict=False)  # a variance must stay positive
    return model


def step(model, named, real):
    """The output, and the gradients of its real rows."""
    named = {n: torch.tensor(x) if isinstance(x, np.ndarray) else x for n, x in named.items()}
    floats = {n: x.requires_grad_() for n, x in named.items() if n in ("x", "pos") and is_float(x)}
    out = model(**named)
    if out.requires_grad:
        out[real].sin().sum().backward()
    return out.detach(), {name: x.grad for name, x in floats.items()}


def is_float(x):
    return x is not None and x.is_floating_point()


@pytest.mark.parametrize("row", SHARDABLE, ids=repr)
def test_outputs_gradients_and_statistics_are_the_whole_graphs(row, threads):
    named, partition, parts = inputs(row)
    model = in_torch(row, named).train(not row.random)
    copies = [copy.deepcopy(model) for _ in range(PARTS)]

    def on_device(rank):
        own = jax.tree.map(lambda x: x[rank], parts)
        return step(copies[rank], own, partition.shard(rank).nodes >= 0)

    outputs, of_inputs = zip(*threads.run(on_device), strict=True)
    expected, wanted = step(model, named, slice(None))
    close = functools.partial(assert_allclose, rtol=1e-4, atol=1e-4, equal_nan=False)
    close(partition.join(outputs), expected)
    for name, gradient in wanted.items():
        close(partition.join([found[name] for found in of_inputs]), gradient, err_msg=name)
    for name, weight in model.named_parameters():
        if weight.grad is not None:
            close(sum(own.get_parameter(name).grad for own in copies), weight.grad, err_msg=name)
    for name, buffer in model.named_buffers():
        for own in copies:
            close(own.get_buffer(name), buffer, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("row", SHARDABLE, ids=repr)
@covering(lambda row: [SHARDABLE.index(row) // 4] * (not isinstance(row, Own)))
def test_in_shard_map(row):
    named, partition, parts = inputs(row)
    whole = in_torch(row, named)
    model = checkpoint.transfer(whole, xgnn.flax.module(row.spec, rngs=nnx.Rngs(0)))
    model.eval()
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("nodes",))

    @jax.shard_map(mesh=mesh, in_specs=jax.P("nodes"), out_specs=jax.P("nodes"))
    def run(parts):
        with over("nodes"):
            return model(**jax.tree.map(lambda x: x[0], parts))[None]

    assert_allclose(partition.join(jax.jit(run)(parts)), whole(**named).detach(), 1e-5, 1e-5)


def test_every_convolution_is_among_them():
    left = {row.name for row in CONVS} - {row.name for row in SHARDABLE} - WHOLE_ONLY
    assert left == {"SignedConv"}  # it takes two shards, in a test of its own


@pytest.mark.parametrize("first_aggr", [True, False])
def test_signed_edges_are_two_shards_of_one_partition_of_the_nodes(first_aggr, threads):
    x, edge_index = CONVS[0].inputs()
    signs, conv = np.split(edge_index, 2, 1), xgnn.torch.SignedConv(-1, 3, first_aggr)
    expected = conv(x[:, :4], *signs).detach()
    positive, negative = (Partition(edges, NODES, PARTS, OWNERS) for edges in signs)
    own = positive.split(x[:, :4])
    found = threads.run(lambda i: conv(own[i], positive.shard(i), negative.shard(i)).detach())
    assert_allclose(positive.join(found), expected, 1e-5, 1e-5)


def test_what_needs_the_whole_graph_is_refused(threads):
    named, partition, _ = inputs(CONVS[0])
    x, batch = partition.split(named["x"]), np.zeros(4, int)
    gate = layers.AttentionalAggregation(layers.MLP([5, 4, 1]))
    for spec, more, message in [
        (layers.ChebConv(5, 3, 2), {}, "ChebConv takes no Shard"),
        (layers.DirGNNConv(layers.GCNConv(5, 3)), {}, "DirGNNConv takes no Shard"),
        (layers.WLConv(), {}, "WLConv takes no Shard"),
        (layers.TopKPooling(5), {}, "takes no Shard"),
        (layers.GraphUNet(5, 4, 3, 1), {}, "takes no Shard"),
        (layers.GCN(5, 4, 2, norm=torch.nn.BatchNorm1d(4)), {}, "only one device's nodes"),
        (layers.SAGEConv(5, 3, gate), {}, "only one device's edges"),
        (layers.GINConv(layers.MLP([5, 3])), {"batch": batch}, "all of one graph"),
    ]:
        model = xgnn.torch.module(spec)
        with pytest.raises((TypeError, ValueError), match=message):
            threads.run(lambda i, model=model, more=more: model(x[i], partition.shard(i), **more))
        threads.barrier.reset()


@pytest.mark.parametrize("name", ["add", "mean", "max"])
def test_a_global_pool_covers_all_devices_and_no_padding(name, threads):
    pool = getattr(layers, f"global_{name}_pool")
    partition = Partition(np.zeros((2, 0), int), NODES, PARTS, OWNERS)
    x = -np.random.default_rng(0).uniform(1, 2, (NODES, 3)).astype("f")  # below the padding's 0
    whole = torch.tensor(x, requires_grad=True)
    (expected := pool(whole, None)).sum().backward()

    def on_device(rank):
        own = torch.tensor(partition.split(x, rank), requires_grad=True)
        (out := pool(own, partition.shard(rank))).sum().backward()
        assert_allclose(out.detach(), expected.detach(), rtol=1e-6)
        return own.grad / PARTS

    assert_allclose(partition.join(threads.run(on_device)), whole.grad, rtol=1e-6)
    mesh, parts = jax.sharding.Mesh(jax.devices()[:PARTS], ("parts",)), jax.P("parts")
    run = jax.shard_map(
        lambda x, shards: pool(x[0], shards.local()), mesh=mesh, in_specs=parts, out_specs=parts
    )
    found = jax.jit(run)(partition.split(x), partition.shard())
    assert_allclose(found, expected.detach().expand(PARTS, 3), rtol=1e-6)
