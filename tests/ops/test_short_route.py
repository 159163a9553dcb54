"""On a few rows, eager torch passes messages and pools with no sort, to the kernels' bits."""

import pytest
import torch

import xgnn
from xgnn import Graph, layers, ops
from xgnn.kernels import library
from xgnn.ops.short_sums import MOST_ROWS
from xgnn.torch import MessagePassing


def kernel_runs():
    return sum(library.runs().get("cpu", {}).values())


class Layer(MessagePassing):
    def message(self, x_i, x_j, weight, index, edge_index_j, size_i, size_j, size):
        self.seen = index.tolist(), edge_index_j.tolist(), size_i, size_j, size
        return (x_j * weight - x_i).sin()


def inputs(edges=200, dtype=torch.float32):
    ends = torch.stack([torch.randint(9, (edges,)), torch.randint(6, (edges,))])
    return ends, *[torch.randn(n, 20, dtype=dtype).requires_grad_() for n in (9, 7, edges)]


def outcome(layer, edges, source, target, weight):
    before = kernel_runs()
    out = layer.propagate(edges, x=(source, target), weight=weight)
    gradients = torch.autograd.grad(out.square().sum(), (source, target, weight))
    return kernel_runs() > before, (out, gradients), layer.seen


@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("form", ["index", "graph"])
@pytest.mark.parametrize("count", [200, MOST_ROWS])
def test_it_gives_the_bits_of_the_kernels(aggr, flow, form, count):
    ends, *arrays = inputs(count)
    layer, is_reversed = Layer(aggr, flow=flow), flow == "target_to_source"
    edges, sizes = (ends.flip(0), (7, 9)) if is_reversed else (ends, (9, 7))
    edges = Graph.from_edge_index(edges, sizes) if form == "graph" else edges
    needs_kernels, found, seen = outcome(layer, edges, *arrays)
    with xgnn.fusion("never"):
        used_kernels, expected, same = outcome(layer, edges, *arrays)
    assert used_kernels and needs_kernels == (aggr == "max") and seen == same
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("count", "dtype", "first"),
    [(MOST_ROWS + 1, torch.float32, 0), (200, torch.bfloat16, 0), (200, torch.float32, -1)],
    ids=["many edges", "sums that need float32", "padding"],
)
def test_the_rest_goes_to_the_kernels(count, dtype, first):
    ends, *arrays = inputs(count, dtype)
    ends[:, 0] = first
    assert outcome(Layer(), ends, *arrays)[0]


@pytest.mark.parametrize("bad", [(9, 0), (0, 7), (-2, 0)])
def test_a_bad_index_is_named(bad):
    ends, *arrays = inputs()
    ends[:, 3] = torch.tensor(bad)
    with pytest.raises(IndexError, match="at position 3"):
        outcome(Layer(), ends, *arrays)


def test_the_edges_may_change_before_the_backward_pass():
    ends, x, *_ = inputs()
    out, counts = ops.propagate(ends, lambda x_j: x_j, x=x), ends[0].bincount(minlength=9)
    ends.zero_()
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0][:, 0], counts.float())


BY_GRAPH = {
    "sum": layers.global_add_pool,
    "mean": layers.global_mean_pool,
    "LayerNorm": xgnn.torch.LayerNorm(20, affine=False),
    "InstanceNorm": xgnn.torch.InstanceNorm(20),
}


@pytest.mark.parametrize("name", BY_GRAPH)
@pytest.mark.parametrize(
    ("rows", "least", "size", "is_short"),
    [
        (MOST_ROWS, 0, None, True),
        (50, 0, 9, True),
        (MOST_ROWS + 1, 0, 9, False),
        (50, -1, 9, False),
    ],
)
def test_pools_and_norms_give_the_bits_of_the_kernels(name, rows, least, size, is_short):
    x, batch = torch.randn(rows, 20, requires_grad=True), torch.randint(least, 7, (rows,))

    def results():
        given, before = batch.clone(), kernel_runs()
        out = BY_GRAPH[name](x, given, size)
        given.numpy()[:] = 0  # as a loader does that reuses its memory
        return kernel_runs() == before, out, torch.autograd.grad(out.sin().sum(), x)

    was_short, *found = results()
    assert was_short == is_short
    with xgnn.fusion("never"):
        torch.testing.assert_close(found, list(results()[1:]), rtol=0, atol=0)


def test_a_few_rows_of_a_large_table_have_the_bits_of_the_kernels():
    table, index = (
        torch.randn(5000, 20, requires_grad=True),
        torch.randint(4900, 5000, (MOST_ROWS,)),
    )

    def results():
        before, out = kernel_runs(), ops.lookup(table, index)
        return kernel_runs() == before, out, torch.autograd.grad(out.sin().sum(), table)

    was_short, *found = results()
    with xgnn.fusion("never"):
        is_short, *expected = results()
    assert was_short and not is_short
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
