"""Layers that get the same `edge_index` sort it once, and never see stale edges."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch_geometric.nn
from flax import nnx
from support.pyg_style import IN_TORCH, STYLES, inputs_of
from torch.testing import assert_close

import xgnn
from xgnn import ops
from xgnn.kernels import library

X, EDGES = inputs_of(STYLES[3])


def sorts(run):
    before = library.runs().get("cpu", {}).get("group_both", 0)
    jax.block_until_ready(run())
    return library.runs().get("cpu", {}).get("group_both", 0) - before


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_torch_layers_of_any_origin_share_one_graph(mode):
    pygs = xgnn.torch.accelerate(torch_geometric.nn.GraphSAGE(5, 5, 2))
    convs = [xgnn.torch.GCNConv(5, 5), xgnn.torch.GAT(5, 5, 2), IN_TORCH[STYLES[3]](), pygs]
    with mode():
        x, edge_index = torch.tensor(X), torch.tensor(EDGES)
        assert sorts(lambda: [conv(x, edge_index) for conv in convs]) == 1


@pytest.mark.parametrize("compile", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_so_do_jax_layers(compile):
    convs = [xgnn.flax.SAGEConv(5, 5, rngs=nnx.Rngs(0)), xgnn.flax.GATConv(5, 5, rngs=nnx.Rngs(0))]

    def model(x, edge_index):
        return ops.propagate(
            edge_index, lambda x_j: x_j, x=convs[1](convs[0](x, edge_index), edge_index)
        )

    assert sorts(lambda: compile(model)(jnp.asarray(X), jnp.asarray(EDGES))) == 1


def test_a_graph_from_inference_mode_is_not_used_in_training():
    conv, x, edge_index = xgnn.torch.SAGEConv(5, 3), torch.tensor(X), torch.tensor(EDGES)
    with torch.inference_mode():
        expected = conv(x, edge_index)
    (out := conv(x, edge_index)).sum().backward()
    assert_close(out, expected)


def test_a_write_that_torch_cannot_see_is_noticed(torch_backend):
    conv, x = (
        xgnn.torch.GCNConv(5, 3).to(torch_backend.place),
        torch.tensor(X, device=torch_backend.place),
    )
    edge_index = torch.tensor(EDGES, device=torch_backend.place)
    first = conv(x, edge_index)
    edge_index.data[0, -1] = (edge_index[0, -1] + 1) % 9
    assert_close(conv(x, edge_index), conv(x, edge_index.clone()))
    assert not torch.allclose(conv(x, edge_index), first)
    edge_index.data[0, -1] += 2**32
    with pytest.raises(IndexError, match="is outside"):
        conv(x, edge_index)


def test_other_sizes_get_another_graph():
    edge_index = torch.tensor(EDGES)
    assert [ops.as_graph(edge_index, size=(n, n))[0].num_targets for n in (9, 12, 9)] == [9, 12, 9]


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray])
def test_a_graph_goes_with_its_edges_and_few_are_kept(convert):
    x, kept = convert(X), [convert(np.roll(EDGES, n, 1)) for n in range(70)]
    graphs = [weakref.ref(ops.targets(ops.as_graph(edge_index, x)[0])) for edge_index in kept]
    gc.collect()
    assert [graph() is not None for graph in graphs] == [False] * 6 + [True] * 64
    kept.clear(), gc.collect()
    assert not any(graph() is not None for graph in graphs)


@pytest.mark.slow
def test_a_compiled_training_step_sorts_once():
    convs, x = [xgnn.torch.LGConv() for _ in range(2)], torch.tensor(X, requires_grad=True)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def model(x, edge_index):
        return convs[1](convs[0](x, edge_index), edge_index)

    model(x, edge_index := torch.tensor(EDGES))
    assert sorts(lambda: model(x, edge_index)) == 1
