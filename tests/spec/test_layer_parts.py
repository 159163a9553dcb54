"""Unknown widths, caches, buffers, native parts, and the bases of users' layers."""

import copy
import functools
import gc
import weakref

import jax
import numpy as np
import optax
import pytest
import torch
import torch_geometric.data
import torch_geometric.nn
from flax import linen, nnx
from numpy.testing import assert_allclose
from support import layer_inputs
from support.backends import to_numpy
from support.hosts import HOSTS
from support.layer_inputs import Sizes
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of
from xgnn.data import Data
from xgnn.kernels import library

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
TORCH, NNX, LINEN, *_ = HOSTS
X, EDGES = INPUTS = ROWS[0].inputs()
TENSORS = torch.tensor(X), torch.tensor(EDGES)
ATTR, TYPES = (make(Sizes(30, False)) for make in (layer_inputs.edges(2), layer_inputs.edge_types))
KEY = jax.random.key(0)


def test_torch_may_make_its_optimizer_before_the_widths_are_known():
    conv = xgnn.torch.SAGEConv(-1, 3).double()
    optimizer = torch.optim.SGD(conv.parameters(), 0.1)
    with torch.inference_mode():
        first = conv(TENSORS[0].double(), TENSORS[1])
    conv(TENSORS[0].double(), TENSORS[1]).sum().backward()
    optimizer.step()
    assert conv(TENSORS[0].double(), TENSORS[1]).sum() < first.sum() - 1
    assert conv.lin_l.in_channels == 5


@pytest.mark.parametrize(
    ("host", "use"),
    [
        (TORCH, lambda conv: torch.jit.trace(conv, TENSORS)),
        (TORCH, lambda conv: torch.compile(conv, fullgraph=True, backend="eager")(*TENSORS)),
        (TORCH, weights_of),
        (NNX, lambda conv: nnx.jit(lambda conv: conv(*INPUTS))(conv)),
        (NNX, lambda conv: jax.jit(lambda x: conv(x, EDGES))(X)),
        (NNX, lambda conv: nnx.Optimizer(conv, optax.adam(0.1), wrt=nnx.Param)),
        (NNX, weights_of),
    ],
)
def test_an_unknown_width_says_what_to_do(host, use):
    conv = host.build(layers.GCNConv(-1, 3))
    with pytest.raises(
        Exception, match=r"call the model once, eagerly|forget to run a forward pass"
    ):
        use(conv)
    assert host.call(None, conv, *INPUTS).shape == (9, 3)
    use(conv)


@pytest.mark.parametrize("host", [TORCH, NNX], ids=repr)
def test_a_checkpoint_that_does_not_fit_leaves_the_width_unknown(host):
    conv = host.build(layers.SAGEConv(-1, 3))
    with pytest.raises(ValueError, match=r"lin_l.bias: shape \[4\]"):
        checkpoint.transfer(xgnn.torch.SAGEConv(7, 4), conv)
    assert host.call(None, conv, *INPUTS).shape == (9, 3)


@pytest.mark.parametrize("name", ["GCNConv", "SGConv"])
def test_a_cache_saves_work_and_is_never_stale(name):
    cached, plain = (getattr(xgnn.torch, name)(5, 8, cached=flag) for flag in (True, False))
    plain.load_state_dict(cached.state_dict())
    x, index, weight = inputs = [torch.tensor(values) for values in (X, EDGES, ATTR[:, 0])]
    cached(*inputs).sum().backward()
    before = library.runs()["cpu"]
    cached(*inputs)
    ran = {kernel: count - before[kernel] for kernel, count in library.runs()["cpu"].items()}
    assert (ran["group_both"], ran["contract"]) == (0, name == "GCNConv")

    for change in (lambda: x.add_(1), lambda: index[0].copy_(index[0].flip(0)), weight.sqrt_):
        change()
        torch.testing.assert_close(cached(*inputs), plain(*inputs))
    for _ in range(2):
        gradients = [
            torch.autograd.grad(f(x, index, weight.requires_grad_()).sum(), weight)
            for f in (cached, plain)
        ]
        torch.testing.assert_close(*gradients)
    traced = torch.jit.trace(cached, (x, index))
    torch.testing.assert_close(traced(x, index[:, :9]), plain(x, index[:, :9]))


def test_a_cache_keeps_no_input_alive():
    conv, inputs = xgnn.torch.SGConv(5, 3, cached=True), [x.clone() for x in TENSORS]
    conv(*inputs)
    references = [weakref.ref(x) for x in inputs]
    del inputs
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("aggr", ["mean", "var", "softmax", ["mean", "max"]], ids=str)
def test_stored_values_count_where_they_do_in_pyg(aggr):
    adjacency = (torch.tensor(X @ X.T).relu() * (1 - torch.eye(9))).to_sparse_csr()
    oracle = torch_geometric.nn.SAGEConv(5, 3, aggr)
    conv = checkpoint.transfer(oracle, xgnn.torch.SAGEConv(5, 3, aggr))
    torch.testing.assert_close(conv(X, adjacency), oracle(TENSORS[0], adjacency))


def test_batch_reaches_the_norms_of_a_sequential_and_those_of_pyg():
    batch = layer_inputs.batch(Sizes(30, True))
    conv = xgnn.torch.GINConv(layers.Sequential("x", [layers.Linear(5, 4), layers.BatchNorm(4)]))
    padded = conv(ROWS[0].named(padded=True)["x"], EDGES, batch=batch)
    torch.testing.assert_close(padded[:9], conv(*INPUTS))

    ours, theirs = (
        nn.MLP([5, 4, 3], norm=torch_geometric.nn.GraphNorm(4))
        for nn in (xgnn.torch, torch_geometric.nn)
    )
    inputs = TENSORS[0], torch.tensor(batch[:9])
    torch.testing.assert_close(checkpoint.transfer(theirs, ours)(*inputs), theirs(*inputs))


def test_deterministic_passes_through_native_containers():
    conv = xgnn.flax.GINConv(nnx.Sequential(xgnn.flax.Dropout(0.9, rngs=nnx.Rngs(0))))
    assert conv(*INPUTS, deterministic=True).all() and not conv(*INPUTS).all()
    conv = xgnn.linen.GINConv(linen.Sequential([xgnn.linen.Dropout(0.9)]))
    apply = functools.partial(conv.apply, conv.init(KEY, *INPUTS), *INPUTS, rngs={"dropout": KEY})
    assert apply(deterministic=True).all() and not apply().all()


def test_linen_keeps_subclasses_and_ties():
    class Zeros(xgnn.linen.Linear):
        def __call__(self, x):
            return 0 * super().__call__(x)

    assert not xgnn.linen.GINConv(Zeros(5, 5)).init_with_output(KEY, *INPUTS)[0].any()
    for step in (xgnn.linen.MLP([5, 5]), linen.Dense(5)):
        model = xgnn.linen.Sequential("x", [step, step])
        assert set(jax.jit(type(model).init, static_argnums=0)(model, KEY, X)["params"]) == {
            "module_0"
        }


def test_reset_parameters_follows_a_parts_own():
    class Silent(torch.nn.Sequential):
        def reset_parameters(self):
            self[0].weight.data.zero_()

    conv = xgnn.torch.GINConv(Silent(torch.nn.Linear(5, 5)))
    conv.reset_parameters()
    assert not conv.nn[0].weight.any()

    model = NNX.build(layers.MLP([5, 4, 3]))
    fresh = weights_of(model)
    model(X), model.reset_parameters(nnx.Rngs(1))
    changed = {name for name, x in weights_of(model).items() if (x != fresh[name]).any()}
    assert changed == {name for name in fresh if name.startswith("lins")}


def test_running_statistics_follow_each_hosts_habits():
    spec, expected = layers.BatchNorm(5, momentum=0.5), X.mean(0) * 0.75
    module, step = NNX.build(spec), nnx.jit(lambda module: module(X))
    step(module), step(module), module(X, deterministic=True)
    assert_allclose(module.module.running_mean[...], expected, 1e-5)
    assert (
        checkpoint.transfer(module, TORCH.build(spec)).module.num_batches_tracked.dtype
        == torch.int64
    )

    module = xgnn.linen.BatchNorm(5, momentum=0.5)
    variables = module.init({"params": KEY, "dropout": KEY}, X)
    for _ in range(2):
        variables |= module.apply(variables, X, mutable=["batch_stats"])[1]
    assert_allclose(variables["batch_stats"]["module"]["running_mean"], expected, 1e-5)
    with pytest.raises(ValueError, match=r"mutable=\['batch_stats'\]"):
        module.apply(variables, X, deterministic=False)


def test_batch_norm_of_a_single_node():
    with pytest.raises(ValueError, match="more than one row"):
        xgnn.torch.BatchNorm(5)(X[:1])
    ours, theirs = (
        nn.BatchNorm(5, allow_single_element=True) for nn in (xgnn.torch, torch_geometric.nn)
    )
    torch.testing.assert_close(ours(X[:1]), theirs(TENSORS[0][:1]))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("name", ["LayerNorm", "GraphNorm", "InstanceNorm", "BatchNorm"])
def test_norms_without_a_batch(name):
    ours, theirs = (getattr(nn, name)(5, eps=0.1) for nn in (xgnn.torch, torch_geometric.nn))
    # Without a batch, PyG's LayerNorm adds eps to the standard deviation.
    one_graph = [torch.zeros(9, dtype=torch.long)] * (name == "LayerNorm")
    torch.testing.assert_close(ours(X), theirs(TENSORS[0], *one_graph))


def test_a_new_sag_pool_keeps_the_nodes_that_score_highest():
    for seed in range(6):
        pool = TORCH.build(layers.SAGPooling(5, 4), seed=seed)
        assert pool(*TENSORS)[4].tolist() == pool.gnn(*TENSORS)[:, 0].topk(4).indices.tolist()


def test_scores_that_tanh_rounds_to_one_keep_their_order():
    pool = xgnn.torch.TopKPooling(1, 2)
    pool.load_state_dict({"select.weight": torch.ones(1, 1)})
    assert pool(torch.arange(20.0, 29)[:, None], EDGES)[4].tolist() == [8, 7]


def test_a_ratio_of_one_is_a_share_if_it_is_a_float():
    scores = torch.tensor([1.0, 3, 2])
    assert [layers.topk(scores, ratio, None).tolist() for ratio in (1, 1.0)] == [[1], [1, 2, 0]]
    with pytest.raises(ValueError, match=r"ratio is 1\.5"):
        layers.topk(scores, 1.5, None)


def test_a_bad_degree_is_nan_where_nothing_can_raise():
    index, weight = np.array([[0, 1, 2, 3], [1, 0, 3, 2]]), np.float32([-1, -1, -0.5, -0.5])
    found = jax.jit(lambda index, weight: ops.gcn_norm(index, weight, 4)[1])(index, weight)
    assert_allclose(found, [np.nan] * 2 + [-1] * 2 + [np.nan] * 2 + [2] * 2, 1e-6)


def test_a_random_walk_may_have_negative_degrees():
    ours, theirs = (nn.ChebConv(5, 3, 3, "rw") for nn in (xgnn.torch, torch_geometric.nn))
    inputs = *TENSORS, -torch.tensor(ATTR[:, 0])
    torch.testing.assert_close(checkpoint.transfer(theirs, ours)(*inputs), theirs(*inputs))


def test_integer_features_do_not_round_the_weights():
    conv, x = NNX.build(layers.ChebConv(5, 3, 2)), (X * 3).astype(np.int32)
    run = nnx.jit(lambda conv, x: conv(x, EDGES, ATTR[:, 0]))
    assert_allclose(run(conv, x), run(conv, x.astype(np.float32)), 1e-5, 1e-5)


def test_native_networks_in_each_host():
    network = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.ReLU(), torch.nn.Linear(4, 3))
    oracle = torch_geometric.nn.GINEConv(copy.deepcopy(network), edge_dim=2)
    conv = xgnn.torch.GINEConv(network, edge_dim=2)
    conv.load_state_dict(oracle.state_dict())
    torch.testing.assert_close(conv(X, EDGES, ATTR), oracle(*TENSORS, torch.tensor(ATTR)))

    sums = X + np.eye(9)[EDGES[1]].T @ X[EDGES[0]]
    dense = nnx.Linear(5, 3, rngs=nnx.Rngs(0))
    conv = xgnn.flax.GINConv(nnx.Sequential(dense, nnx.relu))
    assert_allclose(nnx.jit(lambda f: f(*INPUTS))(conv), nnx.relu(dense(sums)), 1e-5, 1e-5)
    assert set(weights_of(nnx.to_pure_dict(nnx.grad(lambda f: f(*INPUTS).sum())(conv)))) == {
        "nn.layers.0.kernel",
        "nn.layers.0.bias",
    }

    class Compact(linen.Module):
        @linen.compact
        def __call__(self, x, edge_index):
            return xgnn.linen.GINConv(linen.Dense(3, name="nn"))(x, edge_index)

    for conv in (
        xgnn.linen.GINConv(linen.Dense(3)),
        xgnn.linen.module(layers.GINConv(linen.Dense(3))),
        Compact(),
    ):
        variables = conv.init(KEY, *INPUTS)
        assert set(variables["params"]) == {"nn"}
        assert_allclose(
            conv.apply(variables, *INPUTS), sums @ variables["params"]["nn"]["kernel"], 1e-5, 1e-5
        )
    with pytest.raises(TypeError, match=r"is a torch\.nn module, but the layer is made for flax"):
        xgnn.flax.GINConv(network)


@every_host
def test_generated_modules_are_parts_under_the_same_names(host):
    def made(name, *args, **named):
        return host.layer(name)(*args, **named, **host.options())

    def network(make):
        conv = make("GINConv", make("MLP", [5, 4, 4]), aggr=make("SoftmaxAggregation", learn=True))
        return make("Sequential", "x, edge_index", [(conv, "x, edge_index -> x"), ops.relu])

    source = xgnn.torch.module(network(lambda name, *a, **k: getattr(layers, name)(*a, **k))).eval()
    model = network(made)
    if host is LINEN:
        out = model.apply(checkpoint.transfer(source, model.init(KEY, *INPUTS)), *INPUTS)
    else:
        out = host.call(None, checkpoint.transfer(source, model), *INPUTS)
    assert_allclose(out, to_numpy(source(*INPUTS)), 1e-5, 1e-5)


class Difference(layers.MessagePassing):
    nn: object
    aggr: object = "max"

    def parts(self):
        return {"nn": self.nn}

    def message(self, m, edges):
        return edges.apply(m.nn, ops.concat([edges.x_i, edges.x_j - edges.x_i]))


class Range(layers.Aggregation):
    def reduce(self, m, groups, x):
        return ops.aggregate(groups, x, "max") - ops.aggregate(groups, x, "min")


@every_host
@pytest.mark.parametrize("aggr", ["max", ["mean", "softmax"], Range()], ids=repr)
def test_a_users_layer_and_aggregation(host, aggr):
    mlp = layers.MLP([10, 4, 3])
    source = xgnn.torch.EdgeConv(mlp, aggr).eval()
    spec = Difference(mlp, aggr)
    model = checkpoint.transfer(source, host.build(spec, *INPUTS))
    assert_allclose(host.call(spec, model, *INPUTS), to_numpy(source(*INPUTS)), 1e-5, 1e-5)


class EdgesAlone(layers.MessagePassing):
    def message(self, m, edges):
        return edges.attr


@every_host
def test_a_users_layer_may_have_only_edge_features(host):
    inputs = None, EDGES, ATTR, (9, 9)
    out = host.call(EdgesAlone(), host.build(EdgesAlone(), *inputs), *inputs)
    assert_allclose(out, np.eye(9)[EDGES[1]].T @ ATTR, 1e-5, 1e-5)


class Direction(layers.MessagePassing):
    def parts(self):
        return {"lin": layers.Linear(5, 3, bias=False)}

    def update(self, m, aggregated, x):
        out = m.lin(aggregated + x)
        return out / (out * out).sum(-1)[:, None] ** 0.5


def test_a_padded_node_reaches_no_gradient_through_update():
    conv, padded = xgnn.torch.module(Direction()), np.append(X, X[:1] * 0, 0)
    outputs = conv(*INPUTS), conv(padded, EDGES, batch=np.array([0] * 9 + [-1]))[:9]
    torch.testing.assert_close(*[torch.autograd.grad(x.sum(), conv.lin.weight) for x in outputs])


class OwnForward(layers.MessagePassing):
    def parts(self):
        return {"lin": layers.Linear(5, 1)}

    def forward(self, m, x, edge_index):
        return super().forward(m, m.lin(x), edge_index)


class OwnModule(xgnn.torch.EdgeConv):
    def forward(self, x, edge_index):
        return 2 * super().forward(x, edge_index)


def test_no_batch_goes_to_a_step_that_cannot_take_it():
    batch = torch.tensor(layer_inputs.batch(Sizes(30, False)))
    steps = [
        (OwnModule(layers.MLP([10, 5])), "x, edges -> x"),
        (layers.GraphNorm(5), "x, graphs -> x"),
        (OwnForward(), "x, edges -> x"),
    ]
    model = xgnn.torch.Sequential("x, edges, graphs", steps)
    torch.testing.assert_close(model(*TENSORS, batch, batch=batch), model(*TENSORS, batch))
    pool = xgnn.torch.SAGPooling(5, 1, GNN=lambda *_: OwnForward())
    assert pool(*TENSORS, batch=batch)[3].tolist() == [0, 1, 2]


def test_a_step_that_names_the_batch_gets_it_as_a_keyword():
    batch = torch.tensor(layer_inputs.batch(Sizes(30, False)))
    conv = xgnn.torch.GINConv(layers.MLP([5, 4, 3], norm="graph_norm"))
    model = xgnn.torch.Sequential("x, edges, batch", [(conv, "x, edges, batch -> x")])
    torch.testing.assert_close(model(*TENSORS, batch), conv(*TENSORS, batch=batch))


def test_numpy_edges_follow_x_to_its_device_without_parameters():
    assert xgnn.torch.LGConv()(TENSORS[0].to("meta"), EDGES).is_meta


@every_host
def test_the_degree_histogram_is_pygs_and_leaves_out_padding(host):
    graphs = [
        torch_geometric.data.Data(edge_index=TENSORS[1][:, :count], num_nodes=9)
        for count in (4, 30, 0)
    ]
    expected = torch_geometric.nn.PNAConv.get_degree_histogram(graphs).tolist()
    assert host.layer("PNAConv").get_degree_histogram(graphs).tolist() == expected

    padded = Data(edge_index=np.array([[0, 1, -1], [1, 1, -1]]), batch=np.array([0, 0, -1]))
    assert host.layer("PNAConv").get_degree_histogram([padded]).tolist() == [1, 0, 1]


def test_a_graph_is_an_index_and_so_are_offsets():
    x, index = torch.tensor(ATTR), torch.tensor(np.sort(EDGES[1]))
    ptr, aggr = torch.searchsorted(index, torch.arange(10)), xgnn.torch.SoftmaxAggregation(2.0)
    graph = xgnn.Graph.from_edge_index(torch.stack([index, index]), 9)
    for out in (aggr(x, ptr=ptr), aggr(x, graph), aggr(x.T, index, dim_size=9, dim=1).T):
        torch.testing.assert_close(out, aggr(x, index, dim_size=9))
    torch.testing.assert_close(aggr(x), aggr(x, index * 0))


@pytest.mark.parametrize("blocks", [None, 2])
def test_relations_that_span_many_tiles(blocks):
    rng = np.random.default_rng(0)
    x, index = torch.randn(300, 6), torch.tensor(rng.integers(300, size=(2, 3000)))
    types = torch.tensor(rng.choice(7, 3000, p=[0.6, 0, 0.01, 0.2, 0.19, 0, 0]))
    oracle = torch_geometric.nn.RGCNConv(6, 4, 7, num_blocks=blocks)
    conv = checkpoint.transfer(oracle, xgnn.torch.RGCNConv(6, 4, 7, num_blocks=blocks))
    torch.testing.assert_close(conv(x, index, types), oracle(x, index, types))


@every_host
@pytest.mark.parametrize(
    ("spec", "inputs", "error", "message"),
    [
        (layers.RGCNConv(5, 3, 3), (*INPUTS, TYPES), IndexError, r"edge_type: index 3 .*\[0, 3\)"),
        (layers.RGCNConv(5, 3, 4), INPUTS, ValueError, "edge_type is missing"),
        (layers.RGCNConv(5, 3, 4), (*INPUTS, TYPES * 1.0), TypeError, "edge_type has dtype float"),
        (layers.RGCNConv(4, 3, 4, 2), (*INPUTS, TYPES), ValueError, "takes 4 input channels"),
        (layers.RGCNConv(8, 3, 4), (np.arange(9), EDGES, TYPES), IndexError, "x: index 8"),
        (layers.RGCNConv(5, 3, 4), (None, EDGES, TYPES), IndexError, r"outside \[0, 5\)"),
        (layers.Embedding(8, 3), (np.arange(9),), IndexError, "input: index 8"),
        (layers.GINEConv(abs), (*INPUTS, ATTR), ValueError, "takes 5 edge features"),
        (layers.NNConv(5, 3, abs), (*INPUTS, ATTR), ValueError, r"expected 5 \* 3"),
        (layers.CGConv(5), (*INPUTS, ATTR), ValueError, "this CGConv takes none"),
        (layers.GMMConv(5, 3, 2, 2), INPUTS, ValueError, "edge_attr is missing"),
        (layers.GatedGraphConv(4, 1), INPUTS, ValueError, "at most 4"),
        (layers.GraphSAGE(5, 3, 1), (*INPUTS, ATTR[:, 0]), ValueError, "edge_weight was given"),
        (layers.GraphNorm(5), (X, np.zeros(3, int)), ValueError, "batch has 3 entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(host, spec, inputs, error, message):
    with pytest.raises(error, match=message):
        host.call(spec, host.build(spec, *inputs), *inputs)


@pytest.mark.parametrize(
    "row",
    [
        r
        for r in ROWS
        if r.args
        and "x" in r.given
        and type(r.args[0]) is int
        and r.args[0] > 0
        and r.name not in ("APPNP", "GatedGraphConv", "Embedding")
    ],
    ids=repr,
)
def test_a_wrong_width_is_named(row):
    named = row.named()
    if not any(x.dtype.kind == "f" for x in jax.tree.leaves(named["x"])):
        named["x"] = X
    name = "attn" if "attn" in named else "x"
    named[name] = jax.tree.map(lambda x: np.tile(x, 3), named[name])
    with pytest.raises(ValueError, match=name + r" has shape \[[\d, ]+\], but the layer takes \d"):
        xgnn.torch.module(row.spec)(**named)
