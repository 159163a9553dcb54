"""Each row of the layer table, in each host, against PyG."""

import copy
import functools
import inspect
import itertools
import pickle
import types
import zlib

import jax
import numpy as np
import pytest
import scipy.stats
import torch
import torch_geometric.nn
from numpy.testing import assert_allclose, assert_array_equal
from support import pyg_extensions
from support.backends import ON_A_CARD, slow_among, to_numpy, torch_gradients
from support.hosts import HOSTS
from support.layer_inputs import batched, by_position, without_batch
from support.layer_table import BY_GRAPH, ROWS, SINGULAR
from support.pairs import covering
from support.potentials import POTENTIALS

import xgnn
from xgnn import checkpoint, layers
from xgnn.checkpoint.models import weights_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
every_row = pytest.mark.parametrize("row", ROWS, ids=repr)
ONE_OF_EACH = list({row.name: row for row in reversed(ROWS)}.values())
TORCH, NNX, LINEN, *_ = HOSTS
PYG = types.SimpleNamespace(**vars(torch_geometric.nn), Embedding=torch.nn.Embedding)
# The JAX hosts compile for each row, so they take turns.
every_host_slowly = pytest.mark.parametrize("host", slow_among(HOSTS, *HOSTS[1:]), ids=repr)
each_row_in_jax = covering(lambda host, row: [host, (row, host is TORCH)])
some_rows_in_jax = covering(
    lambda host, row: [host, row if host is TORCH else ROWS.index(row) // 8]
)
pyg_extensions.install()


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def split(named):
    """The float inputs as a list, and the function that puts such a list back among the rest."""
    leaves, structure = jax.tree.flatten(named)

    def joined(floats, convert=lambda x: x):
        floats = iter(floats)
        rest = (convert(x) if isinstance(x, np.ndarray) else x for x in leaves)
        return structure.unflatten(
            [next(floats) if is_float(x) else other for x, other in zip(leaves, rest, strict=True)]
        )

    return [x for x in leaves if is_float(x)], joined


def called(model, named):
    dicts, rest = by_position(named)
    return model(*dicts, **rest)


def called_in_pyg(model, named):
    """Where xgnn's `batch` only marks padding, PyG has no such argument."""
    taken = inspect.signature(model.forward).parameters
    if "x_dict" in named:
        return model(*by_position(named)[0])
    if "args" in taken:
        return model(named["x"], named["edge_index"])
    named = {name: value for name, value in named.items() if name in taken}
    leading = itertools.takewhile(lambda n: n in ("x", "edge_index") and n in named, taken)
    first = [named.pop(name) for name in leading]
    # Its lazy layers look for x among the positional arguments.
    return model(*first, **named)


def score(out, like, sin):
    """A scalar that depends on each real row of each output."""
    pairs = zip(jax.tree.leaves(out), like, strict=True)
    return sum(sin(y[: len(real)] + 0.3).sum() for y, real in pairs)


def in_torch(row, model, named, training, like=None, call=called, place="cpu"):
    """The outputs, the weights afterwards, and the gradients of the weights and of the inputs."""
    floats, joined = split(named)
    floats = [torch.tensor(x, requires_grad=True, device=place) for x in floats]
    out = call(model.train(training), joined(floats, lambda x: torch.tensor(x, device=place)))
    out = row.comparable(out)
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    total, wanted = (
        score(out, like or jax.tree.leaves(out), torch.sin),
        [*weights.values(), *floats],
    )
    gradients = to_numpy(torch_gradients(total, wanted))
    by_name = dict(zip(weights, gradients, strict=False))
    return to_numpy(jax.tree.leaves(out)), weights_of(model), by_name, gradients[len(weights) :]


def in_jax(host, row, model, named, training, like):
    """The same, under `jit`."""
    floats, joined = split(named)
    params, rest, bind = host.pure(row.spec, model, training)

    def objective(params, floats, rest, indices):
        indices = iter(indices)
        call, buffers = bind(params, rest)
        out = called(call, joined(floats, lambda x: x if is_float(x) else next(indices)))
        out = row.comparable(out)
        return score(out, like, jax.numpy.sin), (out, buffers())

    indices = [x for x in jax.tree.leaves(named) if isinstance(x, np.ndarray) and not is_float(x)]
    gradient = jax.jit(jax.grad(objective, (0, 1), has_aux=True))
    (of_params, of_inputs), (out, buffers) = gradient(params, floats, rest, indices)
    buffers, of_params = host.named(buffers), host.named(of_params)
    return to_numpy(jax.tree.leaves(out)), buffers, of_params, to_numpy(of_inputs)


def linen_init(row, seed=0):
    """The function that gives Linen's first variables, and its argument."""
    floats, joined = split(row.named())
    init = functools.partial(xgnn.linen.module(row.spec).init, jax.random.key(seed))
    return jax.jit(lambda floats: called(init, joined(floats))), floats


def fresh(host, row, seed=0):
    """A new model, which a host other than Linen has not called yet."""
    if host is not LINEN:
        return host.build(row.spec, seed=seed)
    init, floats = linen_init(row, seed)
    return init(floats)


def result(host, row, weights, named, training, like):
    if host is TORCH:
        model = fresh(host, row)
        model.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
        return in_torch(row, model, named, training, like)
    model = checkpoint.transfer(weights, variables_of(row) if host is LINEN else fresh(host, row))
    return in_jax(host, row, model, named, training, like)


@functools.cache
def variables_of(row):
    """To load into. Their shapes are enough, and need no compilation."""
    return jax.eval_shape(*linen_init(row))


def untrained_oracle(row, seed=0):
    torch.manual_seed(seed)
    oracle = row.oracle.build(PYG)
    if row.name == "GMMConv" and not oracle.root_weight:
        oracle.root = None  # PyG forgets to
    with torch.no_grad():
        called_in_pyg(oracle.eval(), row.tensors())  # gives it its widths
    for module in oracle.modules():
        vars(module).update({name: None for name in vars(module) if name.startswith("_cached_")})
    return oracle


def oracle_of(row):
    """PyG's layer, with every weight moved so that none hides behind a zero or a one."""
    oracle = untrained_oracle(row)
    for name, weight in oracle.state_dict().items():
        if weight.is_floating_point():
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            away_from_zero = name.endswith("sigma")
            shift = torch.tensor(rng.uniform(-0.3, 0.3, weight.shape))
            weight.copy_(weight * (not away_from_zero) + shift + away_from_zero)
    return oracle


@functools.cache
def expected_of(row, training, edges=30):
    oracle = oracle_of(row)
    weights = copy.deepcopy(weights_of(oracle))
    return weights, in_torch(row, oracle, row.named(edges), training, call=called_in_pyg)


def assert_same(found, expected):
    """Padded rows of the outputs are free, and those of the inputs get no gradient."""
    for ours, theirs in zip(found[0], expected[0], strict=True):
        assert ours.shape[1:] == theirs.shape[1:] and ours.dtype == theirs.dtype
        assert_allclose(ours[: len(theirs)], theirs, 1e-5, 1e-5, equal_nan=False)
    for name, weight in found[1].items():
        assert_allclose(weight, expected[1][name], 1e-5, 1e-5, err_msg=name)
    for name, gradient in expected[2].items():
        assert_allclose(found[2][name], gradient, 1e-5, 1e-5, err_msg=name)
    for ours, theirs in zip(found[3], expected[3], strict=True):
        assert_allclose(ours[: len(theirs)], theirs, 1e-5, 1e-5)
        assert not ours[len(theirs) :].any()


def has_modes(row):
    return any("running" in name for name in expected_of(row, False)[0])


@every_host
@every_row
@covering(lambda host, row: [row if host is TORCH else host, *((host, x) for x in row.traits)])
def test_matches_pyg(host, row):
    """In training too, where that is not random, with the running statistics that it leaves.

    The next test has every row in JAX.
    """
    for training in (False, True)[: 1 + (not row.random and (host is TORCH or has_modes(row)))]:
        weights, expected = expected_of(row, training)
        assert_same(result(host, row, weights, row.named(), training, expected[0]), expected)


@every_host_slowly
@every_row
@each_row_in_jax
def test_padded_inputs_match_pyg(host, row):
    weights, expected = expected_of(row, not row.random)
    found = result(host, row, weights, row.named(padded=True), not row.random, expected[0])
    assert_same(found, expected)


@pytest.mark.jax_defaults
@pytest.mark.parametrize("host", HOSTS[1:], ids=repr)
@every_row
@covering(lambda host, row: [host, ROWS.index(row) // 20])
def test_as_users_run_jax(host, row):
    """With XLA's optimisations, and without 64-bit types."""
    test_padded_inputs_match_pyg(host, row)


@every_host
@pytest.mark.parametrize("row", SINGULAR, ids=repr)
@each_row_in_jax
def test_padding_reaches_no_gradient_through_a_singular_function(host, row):
    """The function is 0 / 0 on a row of zeros, which is what a gather gives a padded edge."""
    weights = weights_of(fresh(TORCH, row))
    expected = result(TORCH, row, weights, row.named(), True, None)
    assert all(np.isfinite(gradient).all() for gradient in expected[2].values())
    assert_same(result(host, row, weights, row.named(padded=True), True, expected[0]), expected)
    gradients = result(TORCH, row, weights, row.named(0, padded=True), True, None)[2]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def mixes_graphs_by_definition(row):
    """By the statistics of its input; by nodes' positions as ids; or by loops between two sets."""
    spec, x = row.spec, row.named().get("x", ())
    has_loops = isinstance(x, tuple) and getattr(spec, "add_self_loops", False)
    has_ids = x is None and "RGCN" in row.name
    return has_loops or has_ids or (row.name == "BatchNorm" and not spec.track_running_stats)


@pytest.mark.parametrize(
    "row", [r for r in ROWS + BY_GRAPH if not mixes_graphs_by_definition(r)], ids=repr
)
def test_a_graph_gets_the_same_output_alone_and_in_a_batch(row):
    spec = row.oracle.build(layers) if row.name == "GraphUNet" else row.spec  # with no capacity
    model, alone = xgnn.torch.module(spec).eval(), without_batch(row.named())
    arguments = inspect.signature(model.forward).parameters
    both = batched(row.named(70, False, 4), alone, spec.takes_batch or "batch" in arguments)
    if "batch" in arguments and arguments["batch"].default is inspect.Parameter.empty:
        alone["batch"] = None
    outputs = called(model, alone), called(model, both)
    if row.is_pool:
        expected, found = [y[0][row.comparable(y)[0][:, -1] == n] for n, y in enumerate(outputs)]
    else:
        expected, found = map(row.comparable, outputs)
    for ours, own in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_allclose(to_numpy(ours[-len(own) :]), to_numpy(own), 1e-5, 1e-5, equal_nan=False)


def normalises_weights(row):
    kinds = ("GCN", "LGConv", "SGConv", "TAGConv", "ChebConv", "APPNP", "ARMAConv", "GraphUNet")
    normalises = getattr(row.spec, "normalize", getattr(row.spec, "normalization", True))
    return row.name.startswith(kinds) and normalises


@pytest.mark.parametrize("row", [r for r in ROWS if normalises_weights(r)], ids=repr)
def test_a_degree_that_cannot_be_normalised_is_refused(row):
    """Node 0 sends and receives 3 and -3, and any loop of its own is 0."""
    model, named = fresh(TORCH, row), row.named()
    named["edge_index"] = np.array([[1, 2, 0, 0, 0, 1, 2], [0, 0, 1, 2, 0, 1, 2]])
    for loss in (0, 0.5)[: 1 + (getattr(row.spec, "normalization", None) != "rw")]:
        named["edge_weight"] = np.float32([3, -3 - loss, 3, -3 - loss, 0, 9, 9])
        with pytest.raises(ValueError, match=f"give node 0 a degree of {-loss or 0}, but"):
            called(model, named)


@every_host_slowly
@pytest.mark.parametrize("row", [r for r in ROWS if "index" in "".join(r.given)], ids=repr)
@some_rows_in_jax
def test_no_edges(host, row):
    """As with edges that are all padding. PyG fails on this in several layers."""
    weights, _ = expected_of(row, False)
    expected = result(TORCH, row, weights, row.named(0, padded=True), False, None)[0]
    out, _, gradients, _ = result(host, row, weights, row.named(0), False, expected)
    if row.is_pool:
        out[0] = out[0][out[0][:, -1] != -1]  # less its padding
    for ours, padded in zip(out, expected, strict=True):
        assert_allclose(ours, padded[: len(ours)], 1e-5, 1e-5, equal_nan=False)
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


@every_host
@pytest.mark.parametrize("row", [row for row in ROWS if row.random], ids=repr)
@some_rows_in_jax
def test_training_drops_values(host, row):
    weights, expected = expected_of(row, False)
    found = result(host, row, weights, row.named(), True, expected[0])[0]
    rows = min(len(found[0]), len(expected[0][0]))  # a pool may keep other nodes
    assert np.isfinite(found[0]).all()
    assert not np.allclose(found[0][:rows], expected[0][0][:rows], atol=1e-3)


@every_row
def test_on_every_device(torch_backend, row):
    weights, expected = expected_of(row, False)
    model = checkpoint.transfer(weights, fresh(TORCH, row)).to(torch_backend.place)
    assert_same(in_torch(row, model, row.named(), False, place=torch_backend.place), expected)


@every_row
def test_a_new_model_trains_on_every_device(torch_backend, row):
    """It is moved before it knows its widths, and then draws its weights and masks there."""
    model = fresh(TORCH, row).to(place := torch_backend.place)
    gradients = in_torch(row, model, row.named(padded=True), True, place=place)[2]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    assert {x.device for x in model.state_dict().values()} <= {torch.ones(1, device=place).device}


def for_jax_devices():
    """A row of each class on a GPU. Elsewhere the padded test has compiled every row already."""
    return [row for row in ONE_OF_EACH if ON_A_CARD or row.name in ("GCNConv", "GATConv")]


@pytest.mark.parametrize("row", for_jax_devices(), ids=repr)
def test_on_every_device_in_jax(jax_backend, row):
    weights, expected = expected_of(row, False)
    assert_same(result(NNX, row, weights, row.named(), False, expected[0]), expected)


def frozen(row):
    model = checkpoint.transfer(expected_of(row, False)[0], fresh(TORCH, row))
    return model.eval().requires_grad_(False)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@every_row
def test_a_trace_freezes_no_size(row):
    model = frozen(row)
    leaves, structure = jax.tree.flatten(row.tensors(12, padded=True))

    def run(*tensors):
        tensors = iter(tensors)
        named = structure.unflatten([next(tensors) if torch.is_tensor(x) else x for x in leaves])
        return jax.tree.leaves(row.comparable(called(model, named)))

    example, other = (
        [x for x in found if torch.is_tensor(x)]
        for found in (leaves, jax.tree.leaves(row.tensors()))
    )
    torch.testing.assert_close(torch.jit.trace(run, example, strict=False)(*other), run(*other))


@every_row
@pytest.mark.full  # the table of tracers compiles a row of each class
def test_it_compiles_as_one_graph(row):
    torch.compiler.reset()
    compiled = torch.compile(frozen(row), fullgraph=True, dynamic=True, backend="eager")
    found = to_numpy(jax.tree.leaves(row.comparable(called(compiled, row.tensors()))))
    assert_allclose(found[0], expected_of(row, False)[1][0][0], 1e-5, 1e-5)


def initial_values(make, count):
    draws = [make(seed) for seed in range(count)]
    return {name: np.stack([weights[name] for weights in draws]) for name in draws[0]}


def initialised(host, row, seed=0):
    model = fresh(host, row, seed)
    if host.name == "equinox":
        dicts, rest = by_position(row.named())
        return host.with_widths(model, *dicts, **rest)
    if host is not LINEN and "-1" in repr(row):
        model.eval()
        called(model, row.named())
    return model


@functools.cache
def pygs_initial_values(row):
    theirs = initial_values(lambda seed: weights_of(untrained_oracle(row, seed)), 20)
    if getattr(row.spec.parts().get("select"), "takes_scores", False):
        # PyG's has a random sign, so half its pools keep the worst nodes.
        theirs["select.weight"] = np.ones_like(theirs["select.weight"])
    return theirs


@every_host
@every_row
@covering(lambda host, row: [host, row.name if host is TORCH else ROWS.index(row) // 8])
@pytest.mark.slow
def test_initial_weights_are_distributed_as_pygs(host, row):
    """A two-sample Kolmogorov-Smirnov test, at a level that allows for the number of weights."""
    theirs, model = pygs_initial_values(row), initialised(host, row)

    def redrawn(seed):
        torch.manual_seed(seed + 100)
        model.reset_parameters()
        return copy.deepcopy(weights_of(model))

    if host is TORCH:
        assert list(model.state_dict()) == list(untrained_oracle(row).state_dict())
    ours = initial_values(redrawn, 20) if host is TORCH else weights_of(model)
    for name, values in ours.items():
        if np.ptp(theirs[name]) == 0:
            assert_allclose(values, theirs[name].flat[0], 1e-6, err_msg=name)
        else:
            assert scipy.stats.ks_2samp(values.ravel(), theirs[name].ravel()).pvalue > 1e-6, name
        assert values.dtype == theirs[name].dtype or values.dtype.kind == "i"


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("host", [host for host in HOSTS if host is not LINEN], ids=repr)
@every_row
@some_rows_in_jax
def test_modules_copy_pickle_and_print(host, row):
    (weights, expected), waiting = expected_of(row, False), fresh(host, row)
    assert type(row.spec).__name__ in repr(waiting)
    model = checkpoint.transfer(weights, copy.deepcopy(waiting))
    jax.tree.map(assert_array_equal, weights_of(model), weights_of(through_pickle(model)))
    if host is TORCH:
        model = through_pickle(checkpoint.transfer(weights, through_pickle(waiting)))
        assert_same(in_torch(row, model, row.named(), False), expected)


@pytest.mark.parametrize("row", slow_among(ROWS, *set(ROWS) - set(ONE_OF_EACH)), ids=repr)
@covering(lambda row: [row if row in ONE_OF_EACH else ROWS.index(row) // 8])
def test_checkpoints_go_round(row, tmp_path):
    """PyG, each host, and torch, with each format in turn; and from the configuration alone."""
    weights, expected = expected_of(row, False)
    torch.save(oracle_of(row).state_dict(), path := tmp_path / "pyg.pt")
    formats = itertools.cycle(np.roll(["safetensors", "msgpack", "npz", "torch"], ROWS.index(row)))
    for host in (*HOSTS, TORCH):
        if host is LINEN:
            model = checkpoint.load(xgnn.linen.module(row.spec).bind(variables_of(row)), path)
        else:
            model = checkpoint.load(fresh(host, row), path)
        checkpoint.save(model, path := tmp_path / host.name, format=str(next(formats)))
    ends = model, checkpoint.rebuild(tmp_path / "linen", "torch")
    for model in ends:
        found = weights_of(model)
        assert found.keys() == weights.keys()
        for name, weight in weights.items():
            assert (found[name].dtype, found[name].tobytes()) == (weight.dtype, weight.tobytes())
        assert_same(in_torch(row, model, row.named(), False), expected)


def ends_in_a_learnt_power(row):
    """As in PyG, the backward pass of torch's own `pow` reads the output."""
    return row.name == "PowerMeanAggregation" and row.options.get("learn")


@pytest.mark.parametrize("row", [r for r in ROWS if not ends_in_a_learnt_power(r)], ids=repr)
def test_the_output_may_be_changed_in_place(row):
    def in_place(model, named):
        out = called(model, named)
        jax.tree.map(lambda y: y.add_(1).sub_(1), out[0] if row.view else out)
        return out

    weights, expected = expected_of(row, False)
    model = checkpoint.transfer(weights, fresh(TORCH, row))
    assert_same(in_torch(row, model, row.named(), False, call=in_place), expected)


@pytest.mark.parametrize("name", sorted({row.name for row in ROWS} - {"to_hetero", "Embedding"}))
def test_signatures_are_pygs(name):
    """What PyG takes through **kwargs is keyword-only here, and an activation is given by name."""

    def described(function, skip):
        parameters = list(inspect.signature(function).parameters.values())[skip:]
        return [
            (
                p.name,
                type(p.default).__name__.lower()
                if callable(p.default) and p.default is not p.empty
                else p.default,
            )
            for p in parameters
            if p.kind == p.POSITIONAL_OR_KEYWORD
            for p in [p.replace(default=None) if p.name == "GNN" else p]  # None is GraphConv
        ]

    ours, theirs = getattr(xgnn.torch, name), getattr(PYG, name)
    assert described(ours, 0) == described(theirs.__init__, 1)
    if name != "Sequential":  # the arguments are its user's
        expected, for_padding = (
            described(theirs.forward, 1),
            [("batch", None), ("batch_size", None)],
        )
        assert described(ours.forward, 1) in (expected, expected + for_padding)


def test_every_layer_has_a_row():
    elsewhere = {"Aggregation", "MessagePassing", "Dropout", "GraphNetwork", "GraphsTuple"}
    elsewhere |= {"KGEModel"}  # a base, with no score
    elsewhere |= {
        "BPRLoss",
        *POTENTIALS,
        "BesselBasis",
        "GaussianSmearing",
        "CosineCutoff",
        "PolynomialCutoff",
        "WLConv",
    }
    classes = {name for name in layers.__all__ if name[0].isupper()}
    assert classes - {row.name for row in ROWS} == elsewhere
