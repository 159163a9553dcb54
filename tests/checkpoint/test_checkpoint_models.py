"""Whole models with native layers, their names and types, and rebuilding without code."""

import itertools
import json

import jax
import numpy as np
import optax
import pytest
import safetensors.numpy
import torch
import torch_geometric.nn
from flax import linen, nnx
from support.hosts import HOSTS, randomised
from support.mixed_models import INPUTS, MAKERS, InNnx, InTorch, in_linen, trained
from torch import nn

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of

pytestmark = pytest.mark.filterwarnings("error::xgnn.checkpoint.ConversionWarning")
X = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
EDGES = INPUTS[1]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(MAKERS, repeat=2)))
def test_native_layers_go_any_way(tmp_path, first, second):
    original = trained(torch_geometric.nn)
    source = checkpoint.transfer(original, MAKERS[first](), inputs=INPUTS)
    checkpoint.save(source, tmp_path / "model", inputs=INPUTS)
    target = checkpoint.load(MAKERS[second](), tmp_path / "model", inputs=INPUTS)
    report = checkpoint.verify(original, target, *INPUTS)
    assert report and report.difference < 1e-5 and "agree" in str(report)
    back = weights_of(checkpoint.transfer(target, InTorch()))
    for name, weight in weights_of(original).items():  # Linen's GRU adds two of the biases up
        if "tracked" not in name and not ("linen" in (first, second) and "gru.bias" in name):
            assert back[name].tobytes() == weight.tobytes(), name


def test_one_side_with_types_is_enough(tmp_path):
    original, path = trained(), tmp_path / "bare.pt"
    torch.save(original.state_dict(), path)
    module, variables = in_linen().unbind()
    for target in (
        checkpoint.load(InNnx(), path),
        checkpoint.load(in_linen(), path, inputs=INPUTS),
        module.bind(found := checkpoint.transfer(original, variables)),
        checkpoint.transfer(found, InTorch()),
    ):
        assert checkpoint.verify(original, target, *INPUTS)
    with pytest.raises(ValueError, match=r"(?s)missing: again.kernel.*module.bind\(variables\)"):
        checkpoint.load(variables, path)


def test_a_flax_model_in_a_torch_file_needs_no_xgnn(tmp_path):
    original, pyg = trained(), InTorch(torch_geometric.nn)
    checkpoint.save(checkpoint.transfer(original, InNnx()), tmp_path / "model", format="torch")
    pyg.load_state_dict(torch.load(tmp_path / "model"))
    assert checkpoint.verify(original, pyg, *INPUTS)


def test_equal_shapes_do_not_make_equal_types():
    with pytest.raises(ValueError, match=r"is a other.ConvTranspose1d, but a Conv in the model"):
        checkpoint.transfer(nn.ConvTranspose1d(4, 4, 4), nnx.Conv(4, 4, 4, rngs=nnx.Rngs(0)))


def test_a_window_of_two_axes():
    source, target = nn.Conv2d(2, 2, (2, 3)), nnx.Conv(2, 2, (2, 3), padding=0, rngs=nnx.Rngs(0))
    image = torch.randn(1, 2, 4, 5)
    out = checkpoint.transfer(source, target)(image.permute(0, 2, 3, 1).numpy())
    np.testing.assert_allclose(out, source(image).detach().permute(0, 2, 3, 1), 1e-5, 1e-6)
    with pytest.raises(ValueError, match=r"padding is \[\[0, 0\], \[0, 0\]\]"):
        checkpoint.transfer(source, nnx.Conv(2, 2, (2, 3), rngs=nnx.Rngs(0)))


def test_nnxs_own_gru_lacks_a_bias():
    source, target = nn.GRUCell(4, 4), nnx.GRUCell(4, 4, rngs=nnx.Rngs(0))
    with pytest.raises(ValueError, match=r"no place .* cell.dense_h = nnx.Linear"):
        checkpoint.transfer(source, target)
    source.bias_hh.data[8:] = 0
    expected = source(torch.tensor(X), torch.tensor(X + 1)).detach()
    np.testing.assert_allclose(checkpoint.transfer(source, target)(X + 1, X)[0], expected, 0, 1e-6)
    back = checkpoint.transfer(target, nn.GRUCell(4, 4))
    torch.testing.assert_close(back(torch.tensor(X), torch.tensor(X + 1)), expected)


def test_settings_that_differ_are_reported(tmp_path):
    checkpoint.save(trained(), tmp_path / "model")
    with pytest.raises(ValueError, match="layer: epsilon is 1e-05, and here 1e-06"):
        checkpoint.load(InNnx(epsilon=1e-6), tmp_path / "model")
    with pytest.warns(checkpoint.ConversionWarning, match="batch: momentum is 0.1, and here 0.01"):
        checkpoint.load(InNnx(momentum=0.99), tmp_path / "model")
    models = (xgnn.torch.GCN(4, 4, 2, act=a, jk=j) for a, j in [("relu", "max"), ("elu", "last")])
    with pytest.warns(checkpoint.ConversionWarning, match="act is relu, .*\n.*jk is max"):
        checkpoint.transfer(*models)
    checkpoint.transfer(nn.RMSNorm(4), nnx.RMSNorm(4, epsilon=1.19e-7, rngs=nnx.Rngs(0)))


class Compact(linen.Module):
    @linen.compact
    def __call__(self, x, edge_index):
        return linen.Dense(4)(xgnn.linen.GCNConv(4, 4)(x, edge_index))


class Named(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc, self.spare = xgnn.torch.GCNConv(4, 4), nn.Linear(4, 4), nn.Linear(1, 1)

    def forward(self, x, edge_index):
        return self.fc(self.conv(x, edge_index))


def test_rename():
    source, names = Named(), {"conv": "GCNConv_0", "fc": "Dense_0", "spare": None}
    blank = Compact().bind(Compact().init(nnx.Rngs(0)(), X, EDGES))

    def function(name):
        start, dot, rest = name.partition(".")
        return names.get(start, start) and names[start] + dot + rest

    for given, rename in [(source, names), (source, function), (nn.DataParallel(source), names)]:
        target = checkpoint.transfer(given, blank, rename=rename)
        assert checkpoint.verify(source, target, X, EDGES)
    source.conv.bias.data += 1
    assert checkpoint.verify(source, target, X, EDGES, rename=names).layer == "conv"
    with pytest.raises(ValueError, match="rename has 'f', but no stored name"):
        checkpoint.transfer(source, blank, rename={"f": "Dense_0"})
    with pytest.raises(ValueError, match="would both have this name"):
        checkpoint.transfer(source, blank, rename=names | {"spare": "Dense_0"})


def test_rename_may_swap_a_models_own_weights():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    before = [layer.weight.clone() for layer in model]
    checkpoint.transfer(model, model, rename={"0": "1", "1": "0"})
    torch.testing.assert_close([layer.weight for layer in model], before[::-1])


def older(state, **changes):
    """Each of today's names under its earlier ones."""
    return {
        old: x.T if name == "lin.weight" and old == "weight" else x
        for name, x in state.items()
        for new in [next((new for new in changes if name.startswith(new)), None)]
        for old in ([name] if new is None else [o + name[len(new) :] for o in changes[new]])
    }


OLDER = [
    (layers.GATConv(4, 4), {"lin": ["lin_src", "lin_dst"]}),
    (layers.GATConv(4, 4), {"lin": ["lin_l", "lin_r"], "att_src": ["att_l"], "att_dst": ["att_r"]}),
    (layers.GATConv((4, 4), 4), {"lin_src": ["lin_l"], "lin_dst": ["lin_r"]}),
    (layers.GCNConv(4, 4), {"lin.weight": ["weight"]}),
    (layers.GCNConv(-1, 4), {"lin.weight": ["weight"]}),
    (layers.GraphConv(4, 4), {"lin_rel": ["lin_l"], "lin_root": ["lin_r"]}),
    (layers.TopKPooling(4), {"select.weight": ["weight"]}),
    (
        layers.HeteroConv({("a", "to", "a"): layers.SAGEConv(4, 4)}),
        {"convs.<a___to___a>": ["convs.a__to__a"]},
    ),
]


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
@pytest.mark.parametrize(("spec", "changes"), OLDER)
def test_older_names_of_pygs(host, spec, changes):
    state = xgnn.torch.module(layers.GCNConv(4, 4) if "-1" in repr(spec) else spec).state_dict()
    found = weights_of(checkpoint.transfer(older(state, **changes), host.build(spec)))
    np.testing.assert_equal(found, weights_of(state))


def test_two_maps_of_an_older_gat_do_not_become_one():
    with pytest.raises(ValueError, match="lin_src and lin_dst differ"):
        checkpoint.transfer(xgnn.torch.GATConv((4, 4), 4), xgnn.torch.GATConv(4, 4))


@pytest.mark.parametrize("host", ["torch", "flax", "linen"])
def test_rebuild(tmp_path, host):
    steps = [(xgnn.torch.SAGEConv(4, 3), "x, edge_index -> x"), ops.relu, layers.MLP([-1, 5, 2])]
    model = xgnn.torch.Sequential("x, edge_index", steps)
    model(X, EDGES)
    checkpoint.save(model, tmp_path / "model")
    assert checkpoint.verify(model, checkpoint.rebuild(tmp_path / "model", host), X, EDGES)


def test_only_built_in_models_are_described(tmp_path):
    changed = xgnn.torch.GCN(4, 4, 2)
    changed.act = xgnn.torch.GCN(4, 4, 2, act="tanh").act
    for model in (Named(), xgnn.torch.GCN(4, 4, 2, act=lambda x: x), changed):
        checkpoint.save(model, tmp_path / "model")
        with pytest.raises(ValueError, match="does not describe its model"):
            checkpoint.rebuild(tmp_path / "model", "torch")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"act": {"function": "os.getcwd"}}, "names 'os.getcwd', which this xgnn does not have"),
        ({"act": {"layer": "Layer", "options": {}}}, "names 'Layer'"),
        ({"hidden_channels": 10**12}, r"no convs.0.bias of shape \[1000000000000\]"),
        ({"num_layers": 10**12}, "the limit is 10000"),
        ({"powers": {"list": [0, 10**12]}}, "the limit is 10000"),
        ({"colour": 1}, "colour"),
    ],
)
def test_a_description_is_only_data(tmp_path, change, message):
    checkpoint.save(randomised(xgnn.torch.GCN(4, 4, 2)), path := tmp_path / "model")
    with safetensors.safe_open(path, "numpy") as file:
        spec = json.loads(file.metadata()["xgnn.spec"])
    spec["options"] |= change
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(path), path, {"xgnn.spec": json.dumps(spec)}
    )
    with pytest.raises(ValueError, match=message):
        checkpoint.rebuild(path, "torch")


def test_a_model_with_no_memory_is_refused():
    with pytest.raises(TypeError, match="meta device"):
        checkpoint.transfer(nn.Linear(2, 2), nn.Linear(2, 2, device="meta"))


@pytest.mark.parametrize("host", ["torch", "flax", "linen"])
@pytest.mark.parametrize("min_score", [None, 0.1])
def test_an_older_sag_pooling_uses_its_scores_as_they_are(tmp_path, host, min_score):
    theirs = torch_geometric.nn.SAGPooling(4, min_score=min_score)
    changes = {"gnn.lin_rel": ["gnn.lin_l"], "gnn.lin_root": ["gnn.lin_r"], "select": []}
    torch.save(older(theirs.state_dict(), **changes), tmp_path / "older.pt")
    checkpoint.save(xgnn.torch.SAGPooling(4, min_score=min_score), tmp_path / "blank")
    ours = checkpoint.load(checkpoint.rebuild(tmp_path / "blank", host), tmp_path / "older.pt")
    *_, kept, found = ours(X, EDGES)
    scores = theirs.gnn(torch.tensor(X), torch.tensor(EDGES)).detach().view(-1)
    expected = scores.tanh() if min_score is None else scores.softmax(0)
    np.testing.assert_allclose(found.tolist(), expected[kept.tolist()], 1e-5, 1e-6)


def wrapped(model, *names):
    for name in reversed(names):
        model = nn.ModuleDict({name: model})
    return model


@pytest.mark.parametrize(
    ("outer", "rename"),
    [
        (["model"], {"model.fc": "model.head"}),
        (["module", "model"], {"fc": "model.head"}),
        (["model"], {"model.fc": "head"}),
    ],
)
def test_rename_inside_a_wrapper(outer, rename):
    source = nn.ModuleDict({"conv": nn.Linear(2, 2), "fc": nn.Linear(2, 2)})
    target = nn.ModuleDict({"conv": nn.Linear(2, 2), "head": nn.Linear(2, 2)})
    checkpoint.transfer(wrapped(source, *outer), wrapped(target, "model"), rename=rename)
    torch.testing.assert_close(list(target.parameters()), list(source.parameters()))


def test_a_renaming_function_is_asked_only_about_weights():
    source = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
    target = nn.Sequential(nn.Identity(), nn.Linear(4, 4), nn.LayerNorm(4, eps=1.0))
    names = dict(zip(source.state_dict(), target.state_dict(), strict=True))
    with pytest.raises(ValueError, match=r"2: epsilon is 1e-05, and here 1\.0"):
        checkpoint.transfer(source, target, rename=names.__getitem__)
    target[2].eps = 1e-5
    checkpoint.transfer(source, target, rename=names.__getitem__)
    target[2].eps = 1.0
    assert checkpoint.verify(source, target, X, rename=names.__getitem__).layer == "1"


def test_settings_may_be_numpys(tmp_path):
    checkpoint.save(nn.Conv1d(2, 2, 3, stride=np.int64(2)), tmp_path / "model")
    with pytest.raises(ValueError, match=r"stride is \[2\], and here \[1\]"):
        checkpoint.load(nn.Conv1d(2, 2, 3), tmp_path / "model")


def test_a_sparse_buffer_is_refused(tmp_path):
    model = nn.Linear(2, 2)
    model.register_buffer("adj", torch.eye(2).to_sparse())
    with pytest.raises(TypeError, match=r"'adj' is torch.sparse_coo.*persistent=False"):
        checkpoint.save(model, tmp_path / "model")


gnn, PYG = xgnn.torch, torch_geometric.nn
OTHER_LAYERS = [
    (lambda: (gnn.TAGConv(4, 2, K=2), PYG.ChebConv(4, 2, K=3)), "TAGConv.*, but a ChebConv"),
    (lambda: (PYG.GCNConv(4, 2), gnn.SGConv(4, 2)), "GCNConv.*, but a SGConv"),
    (lambda: (gnn.APPNP(2, 0.1), gnn.LGConv()), "APPNP.*, but a LGConv"),
    (lambda: (PYG.SAGEConv(4, 2), gnn.SAGEConv(4, 2, "max")), "aggr='mean'.*aggr='max'"),
    (lambda: (nn.LayerNorm(4), gnn.LayerNorm(4)), "LayerNorm, but a LayerNorm.mode='graph'"),
    (lambda: (nn.LayerNorm(4), nn.GroupNorm(2, 4)), "LayerNorm, but a GroupNorm"),
    (lambda: (nn.PReLU(4), nn.RMSNorm(4)), "PReLU, but a RMSNorm"),
    (lambda: (nn.Embedding(4, 4), nn.Linear(4, 4, False)), "Embedding, but a Linear"),
    (lambda: (nn.ConvTranspose1d(4, 4, 1), nn.Conv1d(4, 4, 1)), "ConvTranspose1d, but a Conv"),
]


@pytest.mark.parametrize(("make", "message"), OTHER_LAYERS)
def test_another_layer_is_refused(tmp_path, make, message):
    source, target = (
        nn.ModuleDict({"net": wrapped(layer, "layer"), "head": nn.Linear(2, 2)}) for layer in make()
    )
    checkpoint.save(nn.DataParallel(source), tmp_path / "model")
    with pytest.raises(ValueError, match=f"net.layer is a .*{message}"):
        checkpoint.load(target, tmp_path / "model")


def test_what_is_the_same_layer_loads(tmp_path):
    renamed, own = type("Mine", (gnn.GCNConv,), {}), type("Own", (nn.Module,), {})()
    own.weight = nn.Parameter(torch.randn(4, 4))
    for source, target in [
        (PYG.GCNConv(4, 2), renamed(4, 2)),
        (PYG.DenseGCNConv(4, 2), gnn.GCNConv(4, 2)),
        (PYG.FastRGCNConv(4, 2, 2), gnn.RGCNConv(4, 2, 2)),
        (PYG.SAGEConv(4, 2, PYG.SumAggregation()), gnn.SAGEConv(4, 2, "add")),
        (nn.LayerNorm(4), gnn.LayerNorm(4, mode="node")),
        (nn.BatchNorm1d(4), gnn.BatchNorm(4)),
        (own, nn.Linear(4, 4, False)),
    ]:
        found = checkpoint.transfer(randomised(source), target).parameters()
        assert sorted(p.sum() for p in found) == sorted(p.sum() for p in source.parameters())


def test_another_layers_weights_can_be_taken_on_purpose(tmp_path):
    source, target = gnn.TAGConv(4, 2, K=2), gnn.ChebConv(4, 2, K=3)
    checkpoint.save(source, tmp_path / "model")
    checkpoint.transfer(checkpoint.load(target.state_dict(), tmp_path / "model"), target)
    torch.testing.assert_close(target.state_dict(), source.state_dict())
    part = checkpoint.transfer(source, nn.Linear(4, 2, False), rename={"lins.1": "", "": None})
    torch.testing.assert_close(part.weight, source.lins[1].weight)


def test_a_graph_layers_settings_are_compared():
    with pytest.warns(checkpoint.ConversionWarning, match="improved is True, and here False"):
        checkpoint.transfer(PYG.GCNConv(4, 2, improved=True), gnn.GCNConv(4, 2))


@pytest.mark.parametrize("source_host", ["pyg", "torch.save", *HOSTS], ids=str)
def test_a_lazy_part_that_never_ran(tmp_path, source_host):
    spec, inputs, path = layers.SAGEConv((-1, -1), 2), ((X, None), EDGES), tmp_path / "model"
    if isinstance(source_host, str):
        source = PYG.SAGEConv((-1, -1), 2)
        expected = source((torch.tensor(X), None), torch.tensor(EDGES)).detach()
    else:
        source = source_host.build(spec, *inputs)
        expected = source_host.call(spec, source, *inputs)
        source = xgnn.linen.module(spec).bind(source) if source_host.name == "linen" else source
    if source_host == "torch.save":
        torch.save(source.state_dict(), path)
    else:
        checkpoint.save(source, path)
    for host in HOSTS:
        target = checkpoint.load(host.build(spec, *inputs), path)
        np.testing.assert_allclose(host.call(spec, target, *inputs), expected, 1e-5, 1e-6)
        if not isinstance(source_host, str):
            assert checkpoint.verify(source, checkpoint.rebuild(path, host.name), *inputs)
    assert checkpoint.load(PYG.SAGEConv((-1, -1), 2), path).lin_l.weight.shape == (2, 4)
    with pytest.raises(ValueError, match=r"missing: lin_r\.weight"):
        checkpoint.load(gnn.SAGEConv(4, 2), path)


def test_a_lazy_part_is_not_excused_from_a_file_that_lacks_it():
    with pytest.raises(ValueError, match=r"missing: lin_r\.weight"):
        checkpoint.transfer(gnn.SAGEConv(4, 2, root_weight=False), gnn.SAGEConv(-1, 2))


@pytest.mark.parametrize("lazy", [lambda: nn.LazyLinear(2), lambda: gnn.Linear(-1, 2)])
def test_training_resumes_beside_a_lazy_part(tmp_path, lazy):
    source, target = (nn.Sequential(lazy(), lazy()) for _ in range(2))
    first, second = (torch.optim.Adam(model.parameters()) for model in (source, target))
    source[1](torch.tensor(X)).sum().backward()
    first.step()
    checkpoint.save(source, tmp_path / "run.pt", first)
    checkpoint.load(target, tmp_path / "run.pt", second)
    torch.testing.assert_close(second.state_dict()["state"], first.state_dict()["state"])
    torch.testing.assert_close(target[1].state_dict(), source[1].state_dict())
    assert target[0](torch.ones(1, 7)).shape == (1, 2)


def test_abstract_models_are_filled(tmp_path):
    spec = layers.GCN(4, 4, 2, dropout=0.5, norm="batch_norm")
    source, module = randomised(gnn.module(spec)), xgnn.linen.module(spec)
    adam = torch.optim.Adam(source.parameters())
    source(X, EDGES).sum().backward()
    adam.step()
    checkpoint.save(source, path := tmp_path / "run", adam)

    def make():
        model = HOSTS[1].build(spec)
        return model, nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)

    model, optimizer = nnx.eval_shape(make)
    with pytest.raises(TypeError, match="is abstract, and has no values"):
        checkpoint.save(model, tmp_path / "other")
    checkpoint.load(model, path, optimizer)
    assert optimizer.step[...] == 1
    assert all(isinstance(x, jax.Array) for x in jax.tree.leaves(nnx.state((model, optimizer))))
    variables = checkpoint.load(
        jax.eval_shape(lambda k: module.init(k, X, EDGES), jax.random.key(0)), path
    )
    for target in (model, variables):
        np.testing.assert_equal(weights_of(target), weights_of(source))
    assert (model(X, EDGES) != model(X, EDGES)).any()  # its dropout has a stream


def test_an_abstract_array_keeps_its_sharding():
    mesh = jax.make_mesh((2,), ("rows",), (jax.sharding.AxisType.Explicit,))
    sharding = jax.NamedSharding(mesh, jax.P("rows"))
    with jax.set_mesh(mesh):
        inferred = jax.eval_shape(lambda: jax.numpy.zeros(4, out_sharding=jax.P("rows")))
        target = {"given": jax.ShapeDtypeStruct((4,), "f4", sharding=sharding), "found": inferred}
        loaded = checkpoint.transfer(dict.fromkeys(target, X[0]), target)
    assert [x.sharding for x in loaded.values()] == [sharding] * 2


def test_a_bool_buffer_that_was_stored_as_floats():
    target = {"seen": np.zeros(2, bool)}
    assert checkpoint.transfer({"seen": np.array([1.0, 0])}, target)["seen"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="dtype float64, but the model has bool"):
        checkpoint.transfer({"seen": np.array([0.5, 0])}, target)
