"""Sparse node features must give what their dense form gives, without becoming dense."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import to_numpy
from support.hosts import HOSTS, randomised
from support.layer_table import ATTENTION, LINEAR_CONVS, ROWS
from support.matrices import (
    JAX_FORMATS,
    SCIPY_FORMATS,
    TORCH_FORMATS,
    Pattern,
    assert_all_close,
    differentiated,
    random_pattern,
    random_values,
)
from support.pairs import covering

import xgnn
from xgnn import Layer, checkpoint, layers, ops

TORCH, FLAX, LINEN, *_ = HOSTS
PAIRS = [(TORCH, form) for form in TORCH_FORMATS]
PAIRS += [(host, form) for host in (FLAX, LINEN) for form in JAX_FORMATS]
every_pair = pytest.mark.parametrize(("host", "form"), PAIRS, ids=str)

PATTERN = random_pattern((9, 5), 20)
WITH_DUPLICATES = random_pattern((9, 5), 20, duplicates=4)


def has_features(row):
    leaves = jax.tree.leaves(row.named().get("x"))
    return leaves and leaves[0].ndim == 2 and "index" not in row.given


def models(spec, *inputs):
    """The same weights in each host."""
    source = randomised(TORCH.build(spec))
    return lambda host: checkpoint.transfer(source, host.build(spec, *inputs))


@pytest.mark.parametrize("row", [r for r in ROWS if has_features(r)], ids=repr)
def test_any_layer_takes_sparse_features(row):
    named, model = row.tensors(), xgnn.torch.module(row.spec).eval()
    dense = jax.tree.map(lambda x: x * (x > 0), named.pop("x"))
    found = model(jax.tree.map(torch.Tensor.to_sparse_csr, dense), **named)
    torch.testing.assert_close(found, model(dense, **named))


@pytest.mark.parametrize(
    "row", [r for r in LINEAR_CONVS + ATTENTION if "-1" not in repr(r)], ids=repr
)
@pytest.mark.slow
@covering(lambda row: [row.name])
def test_convs_match_the_dense_run(row):
    x, *rest = inputs = row.inputs()
    dense, structure = jax.tree.flatten(x)
    patterns = [random_pattern(member.shape, member.size // 2) for member in dense]
    values, model = [random_values(p) for p in patterns], models(row.spec, *inputs)

    def arguments(form):
        return lambda values: (
            structure.unflatten(
                [getattr(p, form)(v) for p, v in zip(patterns, values, strict=True)]
            ),
            *rest,
        )

    expected = differentiated(TORCH, row.spec, model(TORCH), arguments("dense"), values)
    # Compiling is slow, so a layer's rows take turns with the JAX hosts and formats.
    turn = [other for other in ROWS if other.name == row.name].index(row) % 4
    for host, form in [*PAIRS[:4], PAIRS[4 + turn]]:
        found = differentiated(host, row.spec, model(host), arguments(form), values)
        assert_all_close(found, expected)
    out = TORCH.call(row.spec, model(TORCH), *arguments("scipy")(values))
    assert_all_close([out], expected[:1])


EDGES = np.array([[0, 1, 2, 2, 7, 8, 4, -1], [1, 2, 0, 2, 1, 3, 3, -1]])
GIN_NETWORKS = [layers.Linear(5, 3), layers.MLP([5, 4, 3], norm="layer_norm")]


@pytest.mark.parametrize("nn", GIN_NETWORKS, ids=["Linear", "MLP"])
@pytest.mark.parametrize(("host", "form"), [(TORCH, "csr"), (FLAX, "bcsr")], ids=str)
def test_gin_that_maps_first_matches_the_dense_run(nn, host, form):
    spec, values = layers.GINConv(nn, 0.3, True), random_values(PATTERN)
    model = models(spec, np.zeros((9, 5), np.float32), EDGES)
    found, expected = (
        differentiated(h, spec, model(h), lambda v, f=f: (getattr(PATTERN, f)(v), EDGES), values)
        for h, f in ((host, form), (TORCH, "dense"))
    )
    assert_all_close(found, expected)


@pytest.mark.parametrize("nn", [*GIN_NETWORKS, layers.MLP([5, 4, 3])], ids=repr)
@pytest.mark.parametrize("aggr", ["add", "mean", "max"])
@pytest.mark.parametrize("sides", ["csr", "csr csr", "csr dense", "dense coo", "csr none"])
def test_gin_takes_sparse_pairs_and_a_padded_batch(nn, aggr, sides):
    conv = randomised(xgnn.torch.module(layers.GINConv(nn, 0.3, aggr=aggr)))
    values, batch = torch.tensor(random_values(PATTERN)), torch.tensor([0] * 4 + [1] * 4 + [-1])

    def run(forms):
        x = [None if f == "none" else getattr(PATTERN, f)(values + i) for i, f in enumerate(forms)]
        return conv(x[0] if len(x) == 1 else tuple(x), EDGES, (9, 9), batch=batch)

    dense = ["none" if form == "none" else "dense" for form in sides.split()]
    torch.testing.assert_close(run(sides.split()), run(dense))


@pytest.mark.parametrize("hooked", ["nn", "nn.lins.0"])
def test_a_hook_on_the_network_of_gin_sees_the_dense_sum(hooked):
    conv, seen = xgnn.torch.module(layers.GINConv(GIN_NETWORKS[1])), []
    conv.get_submodule(hooked).register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for form in (PATTERN.csr, PATTERN.dense):
        conv(form(torch.ones(20)), EDGES)
    torch.testing.assert_close(*seen)


def test_gin_checks_the_width_of_sparse_features():
    conv, x = xgnn.torch.module(layers.GINConv(layers.Linear(4, 3))), PATTERN.csr(torch.ones(20))
    with pytest.raises(ValueError, match=r"x has shape \[9, 5\], but the layer takes 4"):
        conv(x, EDGES)


def test_linear_on_every_device(backend):
    pattern = WITH_DUPLICATES
    form = pattern.coo if backend.framework == "torch" else pattern.bcoo
    values, rng = random_values(pattern), np.random.default_rng(0)
    weight, cotangent = (rng.normal(size=s).astype(np.float32) for s in ((3, 5), (9, 3)))
    dense = pattern.scipy(values).toarray()

    def project(values, weight):
        return ops.linear(form(values), weight)

    found = backend.run(project, values, weight), *backend.vjp(project, [values, weight], cotangent)
    assert_all_close(
        found, [dense @ weight.T, (cotangent @ weight)[pattern[:2]], cotangent.T @ dense]
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "coalesced"])
@pytest.mark.parametrize("aggr", ["mean", "max"])
def test_a_sparse_leaf_gets_a_sparse_gradient(form, aggr):
    values, index = torch.tensor(random_values(PATTERN)), ROWS[0].inputs()[1]
    conv = xgnn.torch.SAGEConv(5, 3, aggr)
    x, dense = (getattr(PATTERN, name)(values).requires_grad_() for name in (form, "dense"))
    for features in (x, dense, x, dense):
        conv(features, index).sin().sum().backward()
    assert x.grad.layout != torch.strided
    torch.testing.assert_close(x.grad.to_dense(), dense.grad * (dense != 0))


@pytest.mark.parametrize("host", [TORCH, LINEN], ids=repr)
def test_scipy_formats_and_dtypes(host):
    spec, dense = layers.SAGEConv(5, 3, "max"), PATTERN.scipy(np.ones(20, np.float32)).toarray()
    index = ROWS[0].inputs()[1]
    model = randomised(host.build(spec, PATTERN.scipy(np.ones(20)), index))
    expected = host.call(spec, model, dense, index)
    for form, dtype in zip(SCIPY_FORMATS, "fd?qfff", strict=True):
        out = host.call(spec, model, PATTERN.scipy(np.ones(20, dtype), form), index)
        assert_allclose(out, expected, 1e-5, 1e-5, strict=True)


@every_pair
def test_no_entries(host, form):
    empty, spec = random_pattern((9, 5), 0), layers.Linear(5, 3)
    model = models(spec, np.zeros((9, 5), np.float32))
    found, expected = (
        differentiated(
            h, spec, model(h), lambda v, f=f: [getattr(empty, f)(v)], random_values(empty)
        )
        for h, f in ((host, form), (TORCH, "dense"))
    )
    assert_all_close(found, expected)


def native(host, pattern, form, values):
    return getattr(pattern, form)((torch.tensor if host is TORCH else jnp.asarray)(values))


def dropped(host, x):
    spec = layers.Dropout(0.25)
    if host is LINEN:
        return xgnn.linen.module(spec).apply({}, x, rngs={"dropout": jax.random.key(0)})
    return host.build(spec)(x)


@every_pair
def test_dropout_keeps_the_format_and_scales_what_it_keeps(host, form):
    pattern = random_pattern((40, 30), 600)
    values = random_values(pattern)
    x = native(host, pattern, form, values)
    if host is TORCH:
        leaf = torch.tensor(values, requires_grad=True)
        outs = dropped(host, x), dropped(host, getattr(pattern, form)(leaf))
        assert [(out.layout, out._nnz()) for out in outs] == [(x.layout, 600)] * 2
        torch.testing.assert_close(outs[0].to_dense(), outs[1].to_dense())
        dense = ops.linear(outs[1], torch.eye(30))
        gradient = torch.autograd.grad(dense.sum(), leaf)[0]
    else:
        assert jax.tree.structure(dropped(host, x)) == jax.tree.structure(x)

        def total(values):
            dense = ops.linear(dropped(host, getattr(pattern, form)(values)), jnp.eye(30))
            return dense.sum(), dense

        gradient, dense = jax.jit(jax.grad(total, has_aux=True))(values)
    kept = to_numpy(dense)[pattern[:2]] != 0
    assert 0.68 < kept.mean() < 0.82
    assert_all_close(
        to_numpy([dense, gradient]), [pattern.scipy(values * kept / 0.75).toarray(), kept / 0.75]
    )


def test_dropout_passes_a_gradient_to_duplicates():
    values = torch.tensor(random_values(WITH_DUPLICATES), requires_grad=True)
    dense = ops.linear(dropped(TORCH, WITH_DUPLICATES.coo(values)), torch.eye(5))
    kept = to_numpy(dense)[WITH_DUPLICATES[:2]] != 0
    assert_allclose(torch.autograd.grad(dense.sum(), values)[0], kept / 0.75, 1e-6)


class Tall(Layer):
    """For features whose dense form would take a terabyte."""

    def parts(self):
        convs = [getattr(layers, name)(HUGE, 1) for name in ("GCNConv", "SAGEConv", "GraphConv")]
        networks = layers.Linear(HUGE, 1), layers.MLP([HUGE, 1])
        convs += [layers.GINConv(nn) for nn in networks]
        return {"dropout": layers.Dropout(1e-9), "lin": layers.Linear(HUGE, 1), "convs": convs}

    def forward(self, m, x, edge_index):
        x = m.dropout(x)
        return sum([conv(x, edge_index) for conv in m.convs], m.lin(x))


HUGE = 500_000


@pytest.mark.parametrize(("host", "form"), [*PAIRS[:3], (FLAX, "bcsr"), (LINEN, "bcoo")], ids=str)
def test_the_projection_never_densifies(host, form):
    pattern = Pattern(np.array([HUGE - 1, 0, 7]), np.array([3, HUGE - 1, 3]), (HUGE, HUGE))
    x, index = native(host, pattern, form, random_values(pattern)), np.array([[0, 7], [7, 1]])
    if host is TORCH:
        model = host.build(Tall())
        model(x.requires_grad_(), index).sum().backward()
        of_x, of_weight = x.grad.to_sparse_coo().coalesce().values(), model.lin.weight.grad
    else:
        model = host.build(Tall(), x, index)
        _, of_x, *of_weights = differentiated(
            host,
            Tall(),
            model,
            lambda v: (getattr(pattern, form)(v), index),
            random_values(pattern),
        )
        of_weight = of_weights[-1]
    assert np.count_nonzero(to_numpy(of_x)) == 3
    assert_array_equal(np.flatnonzero(to_numpy(of_weight)), [3, HUGE - 1])


@pytest.mark.slow
def test_torch_compile_falls_back_on_sparse_tensors():
    square, conv = random_pattern((9, 9), 20), xgnn.torch.SAGEConv(5, 3)
    x, adjacency = PATTERN.csr(torch.ones(20)), square.coo(torch.ones(20))
    torch.compiler.reset()
    out = torch.compile(conv, backend="eager")(x, adjacency)
    torch.testing.assert_close(out, conv(x, adjacency))


def test_what_must_be_dense_is_refused_when_too_large():
    x = Pattern(np.array([0]), np.array([0]), (HUGE, HUGE)).coo(torch.ones(1))
    with pytest.raises(ValueError, match="250,000,000,000 elements of sparse features"):
        xgnn.torch.SAGEConv(HUGE, 1, "max")(x, np.array([[0], [1]]))


@every_pair
def test_errors(host, form):
    x, spec = native(host, PATTERN, form, random_values(PATTERN)), layers.Linear(4, 3)
    with pytest.raises(ValueError, match=r"x has shape \[9, 5\], but the layer takes 4"):
        host.call(spec, host.build(spec, np.ones((9, 4), np.float32)), x)
    with pytest.raises(TypeError, match="x is a sparse matrix"):
        ops.relu(x)
