"""A subclass's steps, hooks and edge masks reach the messages of the built-in layers."""

import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from support.layer_table import CONVS, ROWS
from support.matrices import random_pattern
from support.pairs import covering
from support.twins import EDGES, OVERRIDABLE, SENDING, WITH_MESSAGE, X, assert_near, call, twins
from torch import nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import get_num_hops, softmax

import xgnn
import xgnn.torch as gnn
from xgnn import Graph, Layer, checkpoint, layers, ops
from xgnn.spec import convolution

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def bent(name):
    """A step with PyG's own arguments, which changes the result of the one that it overrides."""

    def steps(base, theirs):
        def step(self, *first, **arguments):
            return getattr(base, name)(self, *first, **arguments).sin()

        step.__name__, step.__wrapped__ = name, getattr(theirs, name)
        return {name: step}

    return steps


@pytest.mark.parametrize("row", OVERRIDABLE, ids=repr)
@pytest.mark.parametrize("name", ["message", "aggregate", "update"])
@covering(lambda row, name: [row if name == "message" else (row.name, name)])
def test_a_subclass_step_is_called_with_pygs_arguments(row, name):
    ours, theirs = twins(row, bent(name))
    assert_near(call(ours, row.tensors()), call(theirs, row.tensors()))


@pytest.mark.parametrize("row", [r for r in OVERRIDABLE if r.name.startswith("GAT")], ids=repr)
def test_a_subclass_edge_update_is_called(row):
    ours, theirs = twins(row, bent("edge_update"))
    assert_near(call(ours, row.tensors()), call(theirs, row.tensors()))


def test_a_step_may_use_pygs_softmax_where_loops_were_replaced():
    def steps(base, theirs):
        def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
            return softmax(alpha_j * alpha_i, index, ptr, dim_size)

        return {"edge_update": edge_update}

    row = next(row for row in CONVS if row.name == "GATConv")
    ours, theirs = twins(row, steps)
    assert_near(
        ours(X, EDGES, return_attention_weights=True),
        theirs(X, EDGES, return_attention_weights=True),
    )


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_subclass_message_and_aggregate_gets_a_sparse_matrix(name):
    def steps(base, theirs):
        def message_and_aggregate(self, adj_t, x):
            return (adj_t @ xgnn.spec.Pair.of(x).source).sin()

        return {"message_and_aggregate": message_and_aggregate}

    ours, theirs = twins(next(row for row in CONVS if row.name == name), steps)
    for edges in (random_pattern((9, 9), 25).csr(torch.rand(25)), EDGES):
        assert_near(ours(X, edges), theirs(X, edges))


class Doubled(gnn.GraphConv):
    def message(self, x_j):
        return 2 * x_j


class Rewritten(gnn.SAGEConv):
    def forward(self, x, edge_index):
        return self.lin_l(self.propagate(edge_index, x=x, power=3))

    def message(self, x_j, power):
        return x_j**power


def compiled(model):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="eager")


@pytest.mark.parametrize(
    "through",
    [
        lambda m: pickle.loads(pickle.dumps(torch.fx.symbolic_trace(m))),
        pytest.param(compiled, marks=pytest.mark.slow),
    ],
)
def test_a_subclass_keeps_its_steps_in_a_trace(through):
    doubled, rewritten = Doubled(5, 3), Rewritten(5, 3)
    plain = checkpoint.transfer(doubled, gnn.GraphConv(5, 3))
    assert_near(through(doubled)(X, EDGES), plain(X, EDGES, torch.full((30,), 2.0)))
    mean = ops.spmm(Graph.from_edge_index(EDGES, 9), X**3, reduce="mean")
    assert_near(through(rewritten)(X, EDGES), rewritten.lin_l(mean))


@pytest.mark.parametrize(
    ("base", "step"),
    [
        ("RGCNConv", "message"),
        ("HGTConv", "update"),
        ("GCNConv", "edge_update"),
        ("MLP", "init_conv"),
        ("PANConv", "panentropy"),
        ("GraphUNet", "augment_adj"),
        ("MultiAggregation", "combine"),
    ],
)
def test_a_step_that_cannot_be_called_is_refused(base, step):
    with pytest.raises(TypeError, match=f"Mine.{step} would never be called by {base}"):
        type("Mine", (getattr(gnn, base),), {step: print})


def test_so_is_a_hook_that_would_never_run():
    conv = gnn.RGCNConv(5, 3, 1)
    with (
        conv.register_message_forward_hook(print),
        pytest.raises(NotImplementedError, match="never run"),
    ):
        conv(X, EDGES, EDGES[0] * 0)
    assert conv(X, EDGES, EDGES[0] * 0).shape == (9, 3)


@pytest.mark.parametrize("row", WITH_MESSAGE, ids=repr)
def test_a_hook_that_only_looks_changes_nothing(row):
    """With padding too."""
    ours, theirs = twins(row)
    ours.register_message_forward_hook(lambda layer, inputs, out: seen.append(layer))
    expected, seen = call(theirs, row.tensors()), []
    assert_near(call(ours, row.tensors(padded=True))[: len(expected)], expected)
    assert set(seen) == {ours}


def takes_a_mask_in_pyg(row):
    """Its RGCNConv sends each relation by itself, and some layers are given no edges."""
    return row.name != "RGCNConv" and "edge_index" in "".join(row.given)


@pytest.mark.parametrize("row", [r for r in SENDING if takes_a_mask_in_pyg(r)], ids=repr)
def test_an_edge_mask_and_its_gradient_are_pygs(row):
    named, found = row.tensors(), []
    edges = next(x for name, x in named.items() if "edge_index" in name)
    mask = nn.Parameter(torch.randn(edges.shape[1]))
    for layer in twins(row):
        set_masks(layer, mask, edges)
        out = call(layer, named)
        clear_masks(layer)
        found.append([out, torch.autograd.grad(out.sin().sum(), mask)])
    assert_near(*found)


def test_a_mask_stays_with_its_edges_where_each_node_has_a_loop():
    """PyG takes the mask of so many messages to be in their order, though it moved the loops."""
    loops = torch.arange(9).expand(2, 9)
    others, mask = EDGES[:, EDGES[0] != EDGES[1]], torch.rand(30)
    mask, conv, found = mask[: others.shape[1]], gnn.GCNConv(5, 3), []
    for edges, factors in [
        (others, mask),
        (torch.cat([loops, others], 1), torch.cat([torch.zeros(9), mask])),
    ]:
        set_masks(conv, factors, edges, apply_sigmoid=False)
        found.append(conv(X, edges))
    assert_near(*found)


class Named(layers.MessagePassing):
    """Its parts and options have names that PyG's class uses."""

    node_dim: int

    def parts(self):
        return {"message": layers.Linear(self.node_dim, 3), "update": layers.Linear(3, 2)}

    def message(self, m, sent):
        return m.message(sent.x_j)

    def update(self, m, aggregated, x):
        return m.update(aggregated)


class Formula(Layer):
    @convolution()
    def forward(self, m, x, edges):
        return ops.spmm(edges.graph, x.source)


@pytest.mark.parametrize("through", [lambda m: m, pytest.param(compiled, marks=pytest.mark.slow)])
def test_a_users_spec_takes_a_mask(through):
    conv, mask = gnn.module(Named(5)), torch.rand(30)
    expected = conv.update(ops.spmm(Graph.from_edge_index(EDGES, 9), conv.message(X), mask))
    assert get_num_hops(conv) == 1 and through(conv)(X, EDGES).shape == (9, 2)
    set_masks(conv, mask, EDGES, apply_sigmoid=False)
    assert_near(through(conv)(X, EDGES), expected)


def test_a_formula_that_would_pass_a_mask_by_says_so():
    set_masks(conv := gnn.module(Formula()), torch.rand(30), EDGES)
    with pytest.raises(NotImplementedError, match="mask would have no effect"):
        conv(X, EDGES)


@pytest.mark.parametrize("row", list({row.name: row for row in ROWS}.values()), ids=repr)
def test_pyg_counts_the_hops_of_each_layer_as_its_own(row):
    theirs = row.oracle.build(type("Library", (), dict(vars(pyg), Embedding=nn.Embedding)))
    ours = gnn.module(row.spec)
    assert get_num_hops(ours) == get_num_hops(theirs)
    assert isinstance(ours, gnn.MessagePassing) == isinstance(theirs, pyg.MessagePassing)


def test_a_gat_subclass_may_ask_for_the_targets():
    def steps(base, theirs):
        def message(self, x_i, x_j, alpha):
            return alpha[..., None] * (x_j - x_i)

        if base is theirs:  # the code that PyG wrote for the base does not gather `x_i`
            return {"message": message, "propagate": pyg.MessagePassing.propagate}
        return {"message": message}

    ours, theirs = twins(next(row for row in CONVS if row.name == "GATConv"), steps)
    assert_near(ours(X, EDGES), theirs(X, EDGES))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_hook_on_message_and_aggregate_runs_for_a_sparse_matrix(name):
    ours, theirs = twins(next(row for row in CONVS if row.name == name))
    for layer in (ours, theirs):
        layer.register_message_and_aggregate_forward_hook(lambda layer, inputs, out: out.sin())
    for edges in (random_pattern((9, 9), 25).csr(torch.rand(25)), EDGES):
        assert_near(ours(X, edges), theirs(X, edges))
