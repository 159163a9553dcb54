"""The layers and pools on dense matrices: masks, empty graphs, and where they differ from PyG."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from support.layer_table.dense import DENSE
from support.twins import assert_near, twins
from torch import nn

import xgnn.torch as gnn
from xgnn import layers

COUNTS = [6, 3, 4]
MASK = torch.arange(6) < torch.tensor(COUNTS)[:, None]
CONVS = [row for row in DENSE if row.name.startswith("Dense")]
DMON = next(row for row in DENSE if row.name == "DMoNPooling")
POOLS = ["dense_diff_pool", "dense_mincut_pool"]


def inputs(clean=True):
    """x, adj and s. Unless they are `clean`, their padding holds what must not matter."""
    x, adj, _ = map(torch.tensor, CONVS[0].inputs())
    s = x[..., :3].sin() * 3
    x, s = (torch.where(MASK[..., None], rows, 0 if clean else 50) for rows in (x, s))
    adj = torch.where(MASK[..., None] & MASK[:, None], adj, 0 if clean else 7)
    return [y.requires_grad_() for y in (x, adj, s)]


def with_gradients(outputs, *wanted):
    total = sum((y + 0.3).sin().sum() for y in outputs)
    return outputs, torch.autograd.grad(total, wanted, materialize_grads=True)


@pytest.mark.parametrize("row", CONVS, ids=repr)
def test_a_masked_graph_gets_what_pyg_gives_it_alone(row):
    (ours, theirs), (x, adj, _) = twins(row), inputs(clean=False)
    options = {"add_loop": False} if "add_loop" in row.given else {}
    out = ours(x, adj, MASK, **options)
    alone = [theirs(x[i, :n], adj[i, :n, :n], **options)[0] for i, n in enumerate(COUNTS)]
    assert_near(
        with_gradients([out[MASK]], x, adj, *ours.parameters()),
        with_gradients([torch.cat(alone)], x, adj, *theirs.parameters()),
    )
    assert not out[~MASK].any()


@pytest.mark.parametrize("row", CONVS, ids=repr)
def test_shared_arguments_and_no_nodes(row):
    (conv, _), (x, adj, _) = twins(row), inputs()
    expanded = adj[1].expand(3, -1, -1), MASK[1].expand(3, -1)
    assert_near(conv(x, adj[1], MASK[1]), conv(x, *expanded))
    assert_near(conv(x[0], adj != 0, MASK.float()), conv(x[[0] * 3], 1.0 * (adj != 0), MASK))
    assert conv(x[:, :0], adj[:, :0, :0], MASK[:, :0]).shape[:2] == (3, 0)


def test_the_default_aggregation_and_a_native_network_are_pygs():
    x, adj, _ = inputs()
    for name, args in [("DenseGraphConv", (5, 3)), ("DenseGINConv", (nn.BatchNorm1d(6),))]:
        ours, theirs = (getattr(library, name)(*args) for library in (gnn, pyg))
        ours.load_state_dict(theirs.state_dict())
        assert_near(ours(x, adj, MASK), theirs(x, adj, MASK))


def test_a_norm_inside_gin_counts_only_real_nodes():
    (x, adj, _), conv = inputs(), gnn.DenseGINConv(layers.MLP([5, 4, 3]))
    assert_near(conv(x, adj, MASK)[MASK], conv.nn((x + adj @ x)[MASK]))


def test_a_node_with_nothing_to_attend_to_gets_the_bias():
    conv, (x, adj, _) = gnn.DenseGATConv(5, 3, 2), inputs()
    nn.init.ones_(conv.bias)
    (out,), gradients = with_gradients([conv(x, adj * 0, add_loop=False)], x, conv.att_src)
    assert (out == 1).all() and not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize(
    ("name", "option"), [*zip(POOLS * 2, [True, 1.0, False, 0.5], strict=True)]
)
def test_the_pools_are_pygs_whatever_the_padding_holds(name, option):
    def run(library, given):
        x, adj, s = given
        out = getattr(library, name)(*given, MASK, option)
        if library is pyg and name == "dense_diff_pool":  # its divisors count the padding
            entries = adj.numel() / sum(n * n for n in COUNTS) if option else 1
            out = *out[:2], out[2] * entries, out[3] * MASK.numel() / sum(COUNTS)
        out, (of_x, of_adj, of_s) = with_gradients(out, x, adj, s)
        return out, of_x, of_adj[MASK[..., None] & MASK[:, None]], of_s

    assert_near(run(gnn, inputs(clean=False)), run(pyg, inputs()))
    traced = torch.jit.trace(lambda *given: getattr(gnn, name)(*given, None, option), inputs())
    smaller = [y[:2, :4, :4] for y in inputs()]
    assert_near(traced(*smaller), getattr(pyg, name)(*smaller, None, option))
    one = [y[0] for y in inputs()]
    assert_near(getattr(gnn, name)(*one), getattr(pyg, name)(*one))


@pytest.mark.parametrize("name", [*POOLS, "DMoNPooling"])
def test_more_padding_changes_no_loss(name):
    def losses(x, adj, s, mask):
        out = getattr(gnn, name)(x, adj, s, mask) if name in POOLS else dmon(x, adj, mask)
        return [y for y in out if y.ndim == 0]

    dmon, (x, adj, s) = twins(DMON)[0], inputs(clean=False)
    pad = nn.functional.pad  # with two more nodes, and one more graph
    more = [pad(y, (0, 2 * (y is adj), 0, 2, 0, 1), value=3) for y in (x, adj, s)]
    assert_near(losses(*more, pad(MASK, (0, 2, 0, 1))), losses(x, adj, s, MASK))


def test_every_aggregation_sends_the_same_way():
    """Each row has one entry, so the sum, the mean and the maximum agree."""
    x, adj = inputs()[0], torch.eye(6).roll(1, 0)
    convs = [gnn.DenseGraphConv(5, 3, aggr) for aggr in ("add", "mean", "max")]
    for conv in convs[1:]:
        conv.load_state_dict(convs[0].state_dict())
        assert_near(conv(x, adj), convs[0](x, adj))


def test_dmons_losses_are_means_of_each_graphs_own():
    """PyG divides each graph's cluster loss by the size of every graph in the batch."""
    (ours, theirs), (x, adj, _) = twins(DMON), inputs(clean=False)
    alone = [theirs(x[i, :n], adj[i, :n, :n])[3:] for i, n in enumerate(COUNTS)]
    assert_near(torch.stack(ours(x, adj, MASK)[3:]), torch.tensor(alone).mean(0))


@pytest.mark.parametrize("nodes", [6, 0])
@pytest.mark.parametrize("name", [*POOLS, "DMoNPooling"])
def test_graphs_without_edges_give_finite_results(name, nodes):
    x, adj, s = inputs()
    given = x[:, :nodes], adj[:, :nodes, :nodes] * 0
    out = getattr(gnn, name)(*given, s[:, :nodes]) if name in POOLS else twins(DMON)[0](*given)
    assert all(y.isfinite().all() for y in jax.tree.leaves(with_gradients(out, x, adj, s)))


def test_a_pool_takes_numpy_beside_jax_and_is_one_step_for_fx():
    x, adj, s = (y.detach() for y in inputs())
    run = jax.jit(lambda x: layers.dense_mincut_pool(x, adj.numpy(), s.numpy(), MASK.numpy()))
    traced = torch.fx.symbolic_trace(
        lambda *rest: gnn.dense_mincut_pool(*[rest[i] for i in range(4)])
    )
    for ours, theirs in zip(run(x.numpy()), traced(x, adj, s, MASK), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)


def test_errors():
    conv, (x, adj, s) = gnn.DenseSAGEConv(5, 3), inputs()
    with pytest.raises(ValueError, match=r"adj has shape \[1, 2, 9\], but x has 6 nodes"):
        conv(x, torch.zeros(2, 9, dtype=torch.long))
    with pytest.raises(ValueError, match="mask must have a row for each of the 6 nodes"):
        conv(x, adj, MASK.T)
    with pytest.raises(ValueError, match=r"x has shape \[1, 3, 6, 5\]; expected two axes"):
        conv(x[None], adj)
    with pytest.raises(ValueError, match="s must have a row for each of the 6 nodes"):
        gnn.dense_diff_pool(x, adj, s[:, :4])
    with pytest.raises(ValueError, match="mask has values other than 0 and 1"):
        conv(x, adj, MASK / 2)
    with pytest.raises(ValueError, match="temp is 0"):
        gnn.dense_mincut_pool(x, adj, s, temp=0)
    with pytest.raises(ValueError, match="aggr is 'min'"):
        gnn.DenseGraphConv(5, 3, "min")
