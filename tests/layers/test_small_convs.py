"""What the layer table cannot show of the layers in its small_convs.py."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import linen
from numpy.testing import assert_allclose
from ops.test_interchange import SparseTensor
from support.layer_table.small_convs import CONVS
from support.matrices import random_pattern
from support.twins import EDGES, X, assert_near, call, twins
from torch_geometric.explain.algorithm.utils import set_masks

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, layers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIRST_ROWS = {row.name: row for row in reversed(CONVS)}
WEIGHTS = torch.linspace(0.2, 1.5, 30)
PATTERN = random_pattern((9, 9), 25)
MATRIX = PATTERN.csr(WEIGHTS[:25])
LISTED = torch.tensor(np.stack([PATTERN[1], PATTERN[0]]))


def pair(name, *args, **options):
    theirs = getattr(pyg, name)(*args, **options)
    return checkpoint.transfer(theirs, getattr(gnn, name)(*args, **options)), theirs


def on_edges(row, edges):
    named = row.tensors()
    return {n: edges if "edge_index" in n else x for n, x in named.items() if n != "edge_weight"}


@pytest.mark.parametrize(
    "name", sorted(FIRST_ROWS.keys() - {"MFConv", "DirGNNConv", "WLConvContinuous"})
)
def test_a_sparse_matrix_gives_pygs_output(name):
    (ours, theirs), named = twins(FIRST_ROWS[name]), on_edges(FIRST_ROWS[name], MATRIX)
    assert_near(call(ours, named), call(theirs, named))


def test_a_sparse_matrix_where_pyg_fails_on_one():
    conv = gnn.WLConvContinuous()
    assert_near(conv(X, MATRIX), conv(X, LISTED, WEIGHTS[:25]))
    conv = gnn.MFConv(5, 3, 3)
    assert_near(conv(X, PATTERN.csr(torch.ones(25))), conv(X, LISTED))
    conv = gnn.DirGNNConv(layers.GraphConv(5, 3), root_weight=False)
    both = conv.conv_in(X, LISTED, WEIGHTS[:25]) + conv.conv_out(X, LISTED.flip(0), WEIGHTS[:25])
    assert_near(conv(X, MATRIX), both / 2)


def test_a_new_loop_replaces_that_of_a_sparse_tensor():
    conv, is_kept = gnn.SimpleConv("mean", "self_loop"), LISTED[0] != LISTED[1]
    assert not is_kept.all()
    expected = conv(X, LISTED[:, is_kept], WEIGHTS[:25][is_kept])
    assert_near(conv(X, SparseTensor(PATTERN, WEIGHTS[:25])), expected)


@pytest.mark.parametrize("row", FIRST_ROWS.values(), ids=repr)
def test_no_nodes(row):
    conv, named = gnn.module(row.spec), row.tensors(0)
    empty = {name: x[:0] if name.startswith("x") else x for name, x in named.items()}
    assert conv(**empty).shape == (0, conv(**named).shape[1])


@pytest.mark.parametrize(
    "name", ["SSGConv", "LEConv", "ClusterGCNConv", "FAConv", "MixHopConv", "MFConv", "SignedConv"]
)
def test_a_width_is_found_from_the_first_input(name):
    row = FIRST_ROWS[name]
    lazy = getattr(gnn, name)(-1, *row.args[1:])
    first = lazy(**row.tensors())
    assert_near(first, checkpoint.transfer(lazy, gnn.module(row.spec))(**row.tensors()))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("SimpleConv", {"combine_root": "sum", "aggr": "min"}),
        ("SSGConv", {"cached": True, "alpha": 0.5, "K": 1, "add_self_loops": False}),
        ("AGNNConv", {"add_self_loops": False}),
        ("ClusterGCNConv", {"diag_lambda": 2.0}),
        ("FAConv", {"cached": True, "add_self_loops": False, "eps": 0.0}),
        ("MixHopConv", {"powers": [2, 0, 1]}),
        ("AntiSymmetricConv", {"num_iters": 1, "epsilon": 0.5, "gamma": 1.0}),
        ("DirGNNConv", {"alpha": 1.0}),
    ],
)
def test_options_that_are_set_later(name, changes):
    row = FIRST_ROWS[name]
    (ours, theirs), named = twins(row), row.tensors()
    for option, value in changes.items():
        setattr(ours, option, value)
        setattr(theirs, option, value)
        found = call(ours, named)  # which fills any cache
    if name == "SimpleConv":  # PyG's keeps its aggregation
        theirs = pyg.SimpleConv(**changes)
    assert_near(found, call(theirs, named))
    fewer = named | {"edge_index": EDGES[:, :20], "edge_weight": None}
    assert not torch.allclose(call(ours, fewer), found)


def test_a_mask_reaches_the_stored_loops_of_simple_conv():
    masked, plain = (gnn.SimpleConv("mean", "self_loop") for _ in range(2))
    set_masks(masked, WEIGHTS, EDGES, apply_sigmoid=False)
    assert_near(masked(X, EDGES), plain(X, EDGES, WEIGHTS))


def test_cluster_gcns_degrees_follow_the_flow():
    ours, theirs = pair("ClusterGCNConv", 5, 3, 0.5)
    ours.flow = "target_to_source"
    assert_near(ours(X, EDGES.flip(0)), theirs(X, EDGES))


def test_prelu_keeps_the_dtype_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = (lib.MLP([5, 3], act="prelu", plain_last=False)(X) for lib in (gnn, pyg))
    assert ours.dtype == theirs.dtype == torch.bfloat16


def test_cluster_gcn_without_added_loops():
    """PyG fails unless there are as many stored loops as nodes."""
    conv = gnn.ClusterGCNConv(5, 3, 0.5, add_self_loops=False)
    counts = torch.zeros(9, 9).index_put((EDGES[1], EDGES[0]), torch.ones(30), accumulate=True)
    means = counts / counts.sum(1, keepdim=True).clamp(min=1)
    expected = conv.lin_out((means + 0.5 * means.diag().diag()) @ X) + conv.lin_root(X)
    assert_near(conv(X, EDGES), expected)


@pytest.mark.parametrize("options", [{}, {"add_self_loops": False, "flow": "target_to_source"}])
def test_fa_conv_returns_pygs_attention_weights(options):
    ours, theirs = pair("FAConv", 5, **options)
    expected = theirs(X, -X, EDGES, return_attention_weights=True)
    assert_near(ours(X, -X, EDGES, return_attention_weights=True), expected)
    assert_near(ours(X, -X, EDGES, return_attention_weights=False), expected[0])
    with ours.register_message_forward_hook(lambda *_: None):
        assert_near(ours(X, -X, EDGES, return_attention_weights=True), expected)


def test_fa_conv_returns_them_as_a_matrix_and_under_jit():
    ours, theirs = pair("FAConv", 5)
    found, expected = (conv(X, X, MATRIX, return_attention_weights=True) for conv in (ours, theirs))
    assert_near(found, expected)
    twin = checkpoint.transfer(ours, xgnn.equinox.FAConv(5, key=jax.random.key(0)))
    run = jax.jit(lambda x, edges: twin(x, x, edges, return_attention_weights=True)[1])
    listed, weights = map(np.asarray, run(X.numpy(), EDGES.numpy()))
    expected = theirs(X, X, EDGES, return_attention_weights=True)[1]
    assert listed[:, listed[0] >= 0].tolist() == expected[0].tolist()
    assert_allclose(weights[listed[0] >= 0], expected[1].detach(), 1e-5, 1e-5)


def test_fa_conv_normalises_weights_as_gcn_does():
    conv, signs = gnn.FAConv(1, eps=0.0), torch.ones(9, 1)
    torch.nn.init.constant_(conv.att_l.weight, 20)
    assert_near(conv(signs, None, EDGES, WEIGHTS), gnn.APPNP(1, 0.0)(signs, EDGES, WEIGHTS))


def test_the_continuous_mean_follows_the_flow():
    turned = gnn.WLConvContinuous(flow="target_to_source")
    assert_near(turned(X, EDGES, WEIGHTS), pyg.WLConvContinuous()(X, EDGES.flip(0), WEIGHTS))


def test_mf_conv_runs_under_autocast():
    conv = gnn.MFConv(-1, 3, 4)  # the first call takes the other route
    with torch.autocast("cpu", torch.bfloat16):
        found = [conv(X, EDGES), conv(X, EDGES)]
    torch.testing.assert_close(found, [conv(X, EDGES)] * 2, rtol=0.05, atol=0.05)


def test_anti_symmetric_conv_passes_its_arguments_to_phi():
    ours, theirs = pair("AntiSymmetricConv", 5, num_iters=2)
    expected = theirs(X, EDGES, WEIGHTS)
    assert_near([ours(X, EDGES, WEIGHTS), ours(X, EDGES, edge_weight=WEIGHTS)], [expected] * 2)
    native = gnn.AntiSymmetricConv(5, theirs.phi, 2)
    assert_near(checkpoint.transfer(theirs, native)(X, EDGES, WEIGHTS), expected)


def test_equinox_has_no_leaf_for_a_zero_of_the_identity():
    assert len(jax.tree.leaves(xgnn.equinox.AntiSymmetricConv(64, key=jax.random.key(0)))) < 80


@pytest.mark.parametrize("library", [layers, gnn, pyg], ids=["spec", "module", "PyG's"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("GATConv", {}), ("TransformerConv", {"beta": True}), ("ResGatedGraphConv", {})],
)
def test_dir_gnn_turns_off_loops_and_roots_but_holds_their_weights(library, name, options):
    theirs = pyg.DirGNNConv(getattr(pyg, name)(5, 3, **options))
    ours = gnn.DirGNNConv(conv := getattr(library, name)(5, 3, **options))
    first, second = (list(part.parameters())[-1] for part in (ours.conv_in, ours.conv_out))
    assert not torch.equal(first, second)
    ours.load_state_dict(theirs.state_dict())
    assert_near(ours(X, EDGES), theirs(X, EDGES))
    assert getattr(conv, "add_self_loops", True) and getattr(conv, "root_weight", True)


def test_pygs_own_dir_gnn_can_turn_off_the_root_of_a_built_in_layer():
    ours, theirs = (pyg.DirGNNConv(library.SAGEConv(5, 3)) for library in (gnn, pyg))
    ours.load_state_dict(theirs.state_dict())
    assert_near(ours(X, EDGES), theirs(X, EDGES))


def test_dir_gnn_fits_its_root_to_joined_heads():
    assert gnn.DirGNNConv(layers.GATConv(-1, 3, heads=2))(X, EDGES).shape == (9, 6)


def test_dir_gnn_copies_a_frozen_native_module():
    class Native(linen.Module):
        add_self_loops: bool = True

        @linen.compact
        def __call__(self, x, edge_index):
            assert not self.add_self_loops
            return linen.Dense(3)(x)

    conv = xgnn.linen.DirGNNConv(Native(), root_weight=False)
    variables = jax.eval_shape(conv.init, jax.random.key(0), X.numpy(), EDGES.numpy())
    assert set(variables["params"]) == {"conv_in", "conv_out"}


def hooked(conv):
    conv.register_message_forward_hook(print)
    return conv


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: gnn.SimpleConv(combine_root="mean"), "combine_root is 'mean'"),
        (lambda: gnn.SimpleConv("sum", "self_loop")((X, -X), EDGES), "needs one set of nodes"),
        (lambda: gnn.SimpleConv("sum", "sum")((X, X[:, :1]), EDGES), "the targets' x has shape"),
        (lambda: hooked(gnn.AGNNConv(decomposed_layers=2))(X, EDGES), "a cosine needs all"),
        (lambda: gnn.FAConv(5)(X, X[:1], EDGES), r"x_0 has shape \[1, 5\]"),
        (lambda: gnn.MixHopConv(5, 3, []), "powers is empty"),
        (lambda: gnn.MixHopConv(5, 3, [1, -1]), "a power is -1"),
        (lambda: gnn.AntiSymmetricConv(5, layers.GCNConv(5, 1))(X, EDGES), "the output of phi"),
        (lambda: gnn.DirGNNConv(layers.SimpleConv()), "pass root_weight=False"),
        (lambda: gnn.DirGNNConv(layers.SAGEConv(5, 3))((X, X), EDGES), "x is a pair"),
        (lambda: gnn.WLConvContinuous(aggr="max"), "aggr is 'max'"),
        (
            lambda: gnn.WLConvContinuous()(X, np.array([[1, 2], [0, 0]]), np.float32([3, -3])),
            "give node 0 a degree of 0",
        ),
    ],
)
def test_errors(run, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run()


@pytest.mark.parametrize(
    "around",
    [
        lambda library, conv: library.AntiSymmetricConv(5, conv),
        lambda library, conv: library.DirGNNConv(conv, root_weight=False),
    ],
)
def test_a_convolution_of_your_own_gets_a_tensor_under_any_name(around):
    class Mine(torch.nn.Module):
        def forward(self, x, adj):
            return torch.zeros_like(x).index_add(0, adj[1], x[adj[0]])

        def reset_parameters(self):
            pass

    ours, theirs = around(gnn, Mine()), around(pyg, Mine())
    theirs.load_state_dict(ours.state_dict())
    assert_near(ours(X, EDGES), theirs(X, EDGES))
