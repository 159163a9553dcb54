"""The generated modules follow Equinox's habits."""

import copy
import inspect
import io
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import optional
from support.layer_inputs import METADATA
from support.layer_table import ROWS

import xgnn
from xgnn import Layer, checkpoint, layers
from xgnn.checkpoint.models import weights_of
from xgnn.spec import Buffer

eqx = optional("equinox")
gnn = xgnn.equinox
X, EDGES = INPUTS = ROWS[0].inputs()
SUMS = (X + np.eye(9)[EDGES[1]].T @ X[EDGES[0]]).astype(np.float32)
KEY, OTHER = jax.random.split(jax.random.key(0))


@eqx.filter_jit
def run(model, *args, **kwargs):
    return model(*args, **kwargs)


def test_a_module_is_a_frozen_pytree_with_its_parts_as_fields():
    conv = gnn.SAGEConv(5, 3, key=KEY)
    leaves = jax.tree.leaves_with_path(eqx.filter(conv, eqx.is_array))
    paths = [jax.tree_util.keystr(path) for path, _ in leaves]
    assert paths == [".lin_l.weight", ".lin_l.bias", ".lin_r.weight"]
    assert isinstance(conv, gnn.SAGEConv) and conv.aggr == "mean" and "f32[3,5]" in repr(conv)
    assert list(inspect.signature(gnn.Dropout).parameters) == ["p", "key"]
    with pytest.raises(AttributeError, match="cannot assign"):
        conv.aggr = "max"
    with pytest.raises(TypeError, match=r"Linear has parameters; pass key="):
        gnn.SAGEConv(5, 3)

    shifted = eqx.tree_at(lambda m: m.lin_l.bias, conv, replace_fn=lambda bias: bias + 1)
    plain = jax.jit(lambda m: m(*INPUTS))  # it has no leaf that plain JAX would stumble on
    assert_allclose(plain(shifted), plain(conv) + 1, 1e-6, 1e-6)


@pytest.mark.parametrize("row", {row.name: row for row in ROWS}.values(), ids=repr)
def test_modules_made_alike_have_one_structure(row):
    first, second = (
        eqx.filter_eval_shape(eqx.nn.make_with_state(gnn.module), row.oracle.build(layers), key=KEY)
        for _ in range(2)
    )
    assert jax.tree.structure(first) == jax.tree.structure(second)


def test_an_ensemble_and_a_batch_of_signals():
    def make(key):
        return gnn.GINConv(eqx.nn.MLP(5, 3, 4, 1, key=key))

    ensemble = eqx.filter_vmap(make)(jnp.stack([KEY, OTHER]))
    conv = make(OTHER)
    assert jax.tree.structure(ensemble) == jax.tree.structure(conv)
    outputs = eqx.filter_jit(eqx.filter_vmap(lambda m: m(*INPUTS)))(ensemble)
    signals = eqx.filter_jit(lambda m: jax.vmap(m, (0, None))(jnp.stack([0 * X, X]), EDGES))(conv)
    assert_allclose([outputs[1], signals[1]], [jax.vmap(conv.nn)(SUMS)] * 2, 1e-5, 1e-5)


def test_dropout_takes_its_key_and_its_mode_as_equinoxs_does():
    model, x = gnn.Sequential("x", [layers.Dropout(), eqx.nn.Dropout()]), np.ones((40, 50), "f4")
    out = run(model, x, key=KEY)
    assert abs((out == 0).mean() - 0.75) < 0.04  # the two masks are independent
    assert (out[0] != out[1]).any() and (out != run(model, x, key=OTHER)).any()
    assert_array_equal(out, run(model, x, key=KEY))
    with pytest.raises(TypeError, match=r"call the model with key=, or .*inference_mode"):
        model(x)
    assert_array_equal(model(x, inference=True), x)
    assert_array_equal((model := eqx.nn.inference_mode(model))(x), x)
    assert_array_equal(run(model, x, key=KEY, inference=False), out)


class Net(eqx.Module):
    conv: eqx.Module
    head: eqx.Module

    def __init__(self, key, width=5):
        first, second, third = jax.random.split(key, 3)
        network = layers.MLP([width, 4, 4], dropout=0.1)
        self.conv = gnn.GINConv(network, eps=0.25, key=first)
        steps = [gnn.BatchNorm(4, key=second), eqx.nn.Linear(4, 1, key=third)]
        self.head = eqx.nn.Sequential(steps)

    def __call__(self, x, edge_index, state, *, key=None):
        x, state = self.conv(x, edge_index, state, key=key)
        x, state = self.head[0](x, state=state)
        return jax.vmap(self.head[1])(x), state


@pytest.fixture(scope="module")
def trained():
    model, state = eqx.nn.make_with_state(Net)(KEY)
    tx = optax.adamw(0.05, weight_decay=0.5)
    moments, losses = tx.init(eqx.filter(model, eqx.is_array)), []

    @eqx.filter_jit
    def step(model, state, moments, key):
        def loss(model):
            out, new = model(X, EDGES, state, key=key)
            return ((out - X[:, :1]) ** 2).mean(), new

        (value, state), gradients = eqx.filter_value_and_grad(loss, has_aux=True)(model)
        updates, moments = tx.update(gradients, moments, model)
        return eqx.apply_updates(model, updates), state, moments, value

    for key in jax.random.split(OTHER, 30):
        model, state, moments, value = step(model, state, moments, key)
        losses.append(value)
    return model, state, losses


def test_training_moves_the_statistics_and_no_constant(trained):
    model, state, losses = trained
    weights = weights_of((model, state))
    assert losses[-1] < losses[0] / 2 and weights["conv.eps"] == 0.25
    assert weights["head.layers.0.module.num_batches_tracked"] == 30
    assert weights["conv.nn.norms.0.module.running_mean"].all()


def test_a_model_is_serialised_pickled_and_copied(trained):
    pair = checkpoint.transfer(weights_of(trained[:2]) | {"conv.eps": np.float32([2])}, trained[:2])
    eqx.tree_serialise_leaves(file := io.BytesIO(), pair)
    file.seek(0)
    read = eqx.tree_deserialise_leaves(file, eqx.nn.make_with_state(Net)(OTHER))
    for found in (read, pickle.loads(pickle.dumps(pair)), copy.deepcopy(pair)):
        assert eqx.tree_equal(found, pair) and weights_of(found)["conv.eps"] == 2
    assert b"xgnn.equinox." not in pickle.dumps(pair)  # only the package's own name


def test_a_state_is_asked_for(trained):
    norm, (model, state) = gnn.BatchNorm(5, key=KEY), trained[:2]
    assert_allclose(run(norm, X, inference=True), X, 1e-4)  # it still holds its first state
    for call in (lambda: norm(X), lambda: model.conv(*INPUTS, inference=True)):
        with pytest.raises(ValueError, match=r"eqx.nn.make_with_state.*state=state"):
            call()
    with pytest.raises(ValueError, match="state belongs to another model"):
        norm(X, state)
    with pytest.raises(TypeError, match="state has type dict"):
        norm(X, state={})
    with pytest.raises(TypeError, match=r"pass the pair \(model, state\)"):
        weights_of(model)


class Stores(Layer):
    constant: bool

    def parts(self):
        return {"last": Buffer((), 0.0, constant=self.constant)}

    def forward(self, m, x):
        m.store_buffer("last", x)


def test_no_stored_value_is_lost():
    with pytest.raises(ValueError, match="make_with_state"):
        gnn.module(Stores(False))(1.0, inference=True)
    with pytest.raises(TypeError, match="'last' of Stores has constant=True"):
        gnn.module(Stores(True))(1.0)


def test_a_constant_follows_the_dtype_of_the_parameters():
    conv = gnn.GINConv(layers.Linear(5, 3), key=KEY)
    conv = jax.tree.map(lambda x: x.astype(jnp.bfloat16) if eqx.is_array(x) else x, conv)
    out = eqx.filter_eval_shape(conv, jnp.asarray(X, jnp.bfloat16), EDGES)
    assert out.dtype == weights_of(conv)["eps"].dtype == jnp.bfloat16


def test_equinoxs_layers_are_parts_that_see_one_row():
    """The weight is square and as large as the graph, so no shape would show a missing vmap."""
    x, linear = np.tile(X, 2)[:, :9], eqx.nn.Linear(9, 9, key=KEY)
    expected = np.tile(SUMS, 2)[:, :9] @ linear.weight.T + linear.bias
    for network in (linear, eqx.filter_vmap(linear), eqx.nn.Sequential([linear, gnn.Dropout(0)])):
        assert_allclose(run(gnn.GINConv(network), x, EDGES, key=KEY), expected, 1e-5, 1e-5)
    with pytest.raises(TypeError, match="would not be trained"):
        gnn.GINConv(jax.vmap(linear))


def test_a_native_norm_is_a_part_with_state():
    def make():
        norm = eqx.nn.BatchNorm(5, "rows", momentum=0.5, mode="batch")
        return gnn.GINConv(eqx.nn.Sequential([norm]))

    assert_allclose(run(make(), *INPUTS, inference=True), SUMS, 1e-4)
    conv, state = eqx.nn.make_with_state(make)()
    out, state = run(conv, *INPUTS, state)
    assert_allclose(out, (SUMS - SUMS.mean(0)) / np.sqrt(SUMS.var(0) + 1e-5), 1e-4, 1e-5)
    assert_allclose(weights_of((conv, state))["nn.layers.0.running_mean"], SUMS.mean(0), 1e-5)


class Doubled(gnn.GraphNorm):
    factor: float

    def __init__(self, width):
        super().__init__(width)
        self.factor = 2.0

    def __call__(self, x, batch=None, batch_size=None):
        return self.factor * super().__call__(x, batch, batch_size)


def test_a_subclass_has_fields_and_a_call_of_its_own():
    batch = {"batch": np.arange(9) // 5, "batch_size": 2}
    model = pickle.loads(pickle.dumps(gnn.Sequential("x", [Doubled(5)])))
    assert_allclose(run(model, X, **batch), 2 * run(gnn.GraphNorm(5), X, **batch), 1e-6)


def test_numpy_weights_serve():
    conv = gnn.GCNConv(5, 3, key=KEY)
    assert_array_equal(jax.device_get(conv)(*INPUTS), conv(*INPUTS))


def test_a_tied_part_is_held_once():
    conv = gnn.GATv2Conv(5, 3, share_weights=True, key=KEY)
    assert conv.lin_r is conv.lin_l and not any("lin_r" in name for name in weights_of(conv))

    kinds, linear = [("a", "to", "a"), ("a", "by", "a")], eqx.nn.Linear(5, 5, key=KEY)
    both = gnn.HeteroConv(dict.fromkeys(kinds, gnn.GINConv(linear)))
    assert len(jax.tree.leaves(eqx.filter(both, eqx.is_array))) == 2
    out = run(both, {"a": X}, dict.fromkeys(kinds, EDGES))["a"]
    assert_allclose(out, 2 * jax.vmap(linear)(SUMS), 1e-5, 1e-5)


def test_a_width_of_minus_one_is_found_by_with_widths():
    model, state = eqx.nn.make_with_state(Net)(KEY, -1)
    for use in (lambda: model(*INPUTS, state), lambda: weights_of(gnn.Linear(-1, 2, False))):
        with pytest.raises(ValueError, match=r"xgnn.equinox.with_widths\(model"):
            use()
    first, second = (gnn.with_widths(model, *INPUTS, state=state, key=k) for k in (KEY, OTHER))
    assert first.conv.nn.lins[0].in_channels == 5 and not first.conv.inference
    assert (first.conv.nn.lins[0].weight != second.conv.nn.lins[0].weight).all()
    assert eqx.filter_eval_shape(first, *INPUTS, state, key=KEY)[0].shape == (9, 1)


def test_to_hetero_copies_native_parts_from_a_spec():
    spec = layers.Sequential("x, e", [(layers.GINConv(eqx.nn.Linear(5, 5, key=KEY)), "x, e -> x")])
    model = gnn.to_hetero(spec, METADATA)
    assert len(jax.tree.leaves(eqx.filter(model, eqx.is_array))) == 2 * len(METADATA[1])
    with pytest.raises(TypeError, match="a native module without weights"):
        gnn.to_hetero(gnn.module(spec), METADATA)
