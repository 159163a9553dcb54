"""Programs from users' bug reports: R-GCN on a sparse matrix, stock fx, and CSR features."""

import copy
import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric
from flax import nnx
from jax.experimental.sparse import BCOO, BCSR
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import to_numpy
from support.hosts import HOSTS, randomised
from support.matrices import Pattern, assert_all_close, differentiated
from support.pairs import covering, full_among
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

import xgnn
from xgnn import Graph, checkpoint, layers, ops

TORCH, FLAX, LINEN, *_ = HOSTS


def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / name)))


RGCN, FX, CSR = map(example, ["rgcn_sparse.py", "fx_trace.py", "csr_features.py"])

# R-GCN on a sparse adjacency.

# Relations 1 and 2 both lead from 0 to 1, and their sum is a relation too. 4 and 6 have no edges.
EDGES = np.array([[3, 0, 2, 0, 1, 4, 4, 2, 0], [0, 1, 1, 1, 2, 2, 2, 2, 3]])
TYPES = np.array([0, 1, 1, 2, 3, 0, 5, 3, 0])
NODES, RELATIONS = 5, 7
BASES = layers.RGCNConv(NODES, 3, RELATIONS, num_bases=30)


class SparseTensor:
    """As much of torch_sparse's class as xgnn reads."""

    def __init__(self, pattern, values):
        self.pattern, self.values = pattern, torch.tensor(values)

    def coo(self):
        return torch.tensor(self.pattern.rows), torch.tensor(self.pattern.cols), self.values

    def sparse_sizes(self):
        return self.pattern.shape


def stored(host, form, types=TYPES, edges=EDGES, nodes=NODES):
    """The matrix in that form, with every entry kept."""
    pattern = Pattern(edges[1], edges[0], (nodes, nodes))
    array = torch.tensor if host is TORCH else jnp.asarray
    if form == "to_adj_t":
        return ops.to_adj_t(array(edges), array(types), nodes)
    if form == "SparseTensor":
        return SparseTensor(pattern, types)
    if form == "scipy coo":
        return pattern.scipy(types)
    if form.startswith("scipy"):  # SciPy's own conversions add up duplicates
        offsets, minor, order = pattern._compressed(form == "scipy csc")
        make = scipy.sparse.csc_array if form == "scipy csc" else scipy.sparse.csr_array
        return make((types[order], minor, offsets), pattern.shape)
    # The padding of a BCOO or a BCSR holds NaN.
    return getattr(pattern, form)(array(types if host is TORCH else types.astype(float)))


FORMS = [(TORCH, form) for form in ("to_adj_t", "coo", "csr", "csc", "SparseTensor")]
FORMS += [(TORCH, f"scipy {form}") for form in ("coo", "csr", "csc")]
FORMS += [(FLAX, "to_adj_t"), (FLAX, "bcsr"), (LINEN, "bcoo"), (LINEN, "scipy csr")]
every_form = pytest.mark.parametrize(("host", "form"), FORMS, ids=str)
# JAX compiles afresh for each size, so other sizes take one form there.
most_forms = pytest.mark.parametrize(("host", "form"), FORMS[:-3], ids=str)


def with_oracle(host, spec=BASES):
    torch.manual_seed(0)
    options = spec.in_channels, spec.out_channels, spec.num_relations, spec.num_bases
    oracle = torch_geometric.nn.RGCNConv(*options)
    model = host.build(spec, None, EDGES, TYPES) if host is LINEN else host.build(spec)
    return checkpoint.transfer(oracle, model), oracle


def called(host, model, *inputs):
    return to_numpy(model(*inputs) if host is TORCH else jax.jit(lambda *x: model(*x))(*inputs))


@every_form
def test_rgcn_reads_the_types_from_any_matrix(host, form):
    model, oracle = with_oracle(host)
    out = oracle(None, torch.tensor(EDGES), torch.tensor(TYPES))
    out.sin().sum().backward()
    expected = to_numpy([out, *[p.grad for _, p in sorted(oracle.named_parameters())]])
    matrix = stored(host, form)
    if form.startswith("scipy") and host is not TORCH:  # it cannot cross into a jitted function
        out = jax.jit(lambda: host.apply(BASES, model, None, matrix))()
        assert_all_close([out], expected[:1])
    else:
        assert_all_close(differentiated(host, BASES, model, lambda _: (None, matrix), []), expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int32", "float16", "float32"])
@pytest.mark.parametrize("bases", [None, 30])
def test_rgcn_takes_types_of_any_dtype(dtype, bases):
    model, oracle = with_oracle(TORCH, layers.RGCNConv(NODES, 3, RELATIONS, bases))
    for x in (None, torch.randn(NODES, NODES)):
        expected = oracle(x, torch.tensor(EDGES), torch.tensor(TYPES))
        torch.testing.assert_close(model(x, stored(TORCH, "coo", TYPES.astype(dtype))), expected)


@most_forms
def test_rgcn_on_a_matrix_without_entries(host, form):
    model, oracle = with_oracle(host)
    out = called(host, model, None, stored(host, form, TYPES[:0], EDGES[:, :0]))
    assert_all_close([out], to_numpy([oracle.root + oracle.bias]))


@most_forms
def test_rgcn_on_a_batch_of_graphs(host, form):
    (model, oracle), picks = with_oracle(host), [slice(None), slice(0), slice(1, 4)]
    edges = np.hstack([EDGES[:, pick] + NODES * i for i, pick in enumerate(picks)])
    matrix = stored(host, form, np.hstack([TYPES[pick] for pick in picks]), edges, 3 * NODES)
    each = [oracle(None, torch.tensor(EDGES[:, pick]), torch.tensor(TYPES[pick])) for pick in picks]
    out = called(host, model, np.tile(np.arange(NODES), 3), matrix)
    assert_all_close([out], to_numpy([torch.cat(each)]))


def test_rgcn_on_the_batches_that_other_libraries_make():
    (model, _), ids = with_oracle(TORCH), torch.arange(NODES)
    types = [TYPES, TYPES[::-1].copy()]
    expected = torch.cat([model(None, EDGES, each) for each in types]).detach()
    batch = torch_geometric.data.Batch.from_data_list(
        [torch_geometric.data.Data(x=ids, adj_t=stored(TORCH, "to_adj_t", each)) for each in types]
    )
    blocks = scipy.sparse.block_diag([stored(TORCH, "scipy coo", each) for each in types])
    for matrix in (batch.adj_t, blocks):
        torch.testing.assert_close(model(batch.x, matrix), expected)
    conv = with_oracle(FLAX)[0]
    mapped = jax.vmap(lambda each: conv(None, ops.to_adj_t(EDGES, each, NODES)))
    out = jax.jit(mapped)(jnp.array(types))
    assert_all_close([out.reshape(-1, 3)], [expected])


def with_type(value, dtype=float):
    types = TYPES.astype(dtype)
    types[4] = value
    return types


@every_form
@pytest.mark.parametrize("value", [1.5, -0.5, np.nan, np.inf, 2**32 + 1])
@covering(lambda host, form, value: [(host, form), (host is TORCH, value)])
def test_a_stored_type_is_never_truncated(host, form, value):
    matrix = stored(host, form, with_type(value, type(value)))
    with pytest.raises(ValueError, match=rf"stores {value}\S* at .* whole number in \[0, 7\)"):
        host.call(BASES, with_oracle(host)[0], None, matrix)


def test_stored_types_are_checked_in_traces_too():
    conv, matrix = with_oracle(FLAX)[0], stored(FLAX, "to_adj_t", with_type(1.5))
    with pytest.raises(Exception, match=r"at position 4 is outside \[0, 7\)"):
        jax.jit(lambda matrix: conv(None, matrix))(matrix).block_until_ready()
    model = with_oracle(TORCH)[0]
    with pytest.raises(ValueError, match=r"stores 1\.5 at position 4"):
        fx.symbolic_trace(model)(None, stored(TORCH, "coo", with_type(1.5)))
    with pytest.raises(ValueError, match="stores 4294967295 at position 4"):
        model(None, stored(TORCH, "coo", with_type(2**32 - 1, np.uint32)))
    with pytest.raises(IndexError, match=r"edge_type: index 7 at position 4 is outside \[0, 7\)"):
        model(None, stored(TORCH, "coo", with_type(7)))


def test_to_adj_t_keeps_duplicates_and_zeros_but_not_padding():
    edges, types = np.array([[0, 0, -1, 2, 1], [1, 1, 0, 0, -1]]), np.array([2, 1, 9, 0, 9])
    expected = [[1, 1, 0], [0, 0, 2]], [2, 1, 0]
    tensor = ops.to_adj_t(torch.tensor(edges), types, (3, 2))
    assert (tensor.shape, tensor.dtype) == ((2, 3), torch.int64)
    assert (tensor._indices().tolist(), tensor._values().tolist()) == expected
    eager = ops.to_adj_t(jnp.asarray(edges), types, (3, 2))
    assert (eager.indices.T.tolist(), eager.data.tolist()) == expected
    jitted = jax.jit(ops.to_adj_t, static_argnums=2)(edges, types, (3, 2))
    assert isinstance(jitted, BCOO)
    assert_array_equal(jitted.todense(), [[0, 0, 0], [3, 0, 0]])
    counts = ops.to_adj_t(torch.tensor(edges)).to_dense()
    torch.testing.assert_close(counts, torch.tensor([[0.0, 0, 1], [2, 0, 0], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((TYPES[1:],), ValueError, r"edge_attr has shape \[8\], but the graph has 9 edges"),
        ((np.ones((9, 2)),), ValueError, "expected one for each edge"),
        ((TYPES, 4), IndexError, r"source 4 .* outside \[0, 4\)"),
    ],
)
def test_to_adj_t_refuses_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        ops.to_adj_t(torch.tensor(EDGES), *arguments)


@pytest.mark.parametrize("framework", full_among(RGCN.FRAMEWORKS, "jax"))
@pytest.mark.slow
def test_rgcn_on_a_part_of_aifb(shared_data, framework):
    with jax.enable_x64(False):
        score, logits, from_batch = RGCN.run(shared_data / "aifb.npz", framework, epochs=20)
    assert score >= 32 / 36
    assert_all_close([from_batch], [logits])


def test_the_part_of_aifb_keeps_parallel_relations_and_lacks_some(shared_data):
    data = np.load(shared_data / "aifb.npz")
    edges, types, seeds = (
        torch.tensor(data[name]).long() for name in ("edge_index", "edge_type", "test_idx")
    )
    ids = torch.arange(int(data["num_nodes"]))
    part = RGCN.Part(ids, edges, types, ids).around(seeds)
    matrix = part.adj_t()
    assert matrix.coalesce()._nnz() < matrix._nnz() == len(part.edge_type)
    assert len(part.ids) < len(ids)
    assert len(part.edge_type.unique()) < 90
    model, oracle = with_oracle(TORCH, layers.RGCNConv(len(part.ids), 4, 90, num_bases=30))
    torch.testing.assert_close(model(None, matrix), oracle(None, part.edge_index, part.edge_type))


# Stock torch.fx.


@pytest.fixture
def classifier():
    model = FX.Classifier(8, 3)
    return model, fx.symbolic_trace(model)


def test_fx_equals_eager_at_any_size_and_in_either_mode(classifier):
    model, traced = classifier
    for inputs in (FX.rings(1, 3), FX.rings(7, 12)):
        for training in (True, False):
            results = []
            for module in (traced, model):
                torch.manual_seed(1)
                out = module.train(training)(*inputs)
                results.append([out, *torch.autograd.grad(out.sin().sum(), [*model.parameters()])])
            torch.testing.assert_close(*results, rtol=0, atol=0)
    torch.testing.assert_close(copy.deepcopy(traced)(*inputs), model(*inputs))
    assert traced.state_dict().keys() == model.state_dict().keys()


def test_fx_records_one_node_for_each_layer(classifier):
    called = [node.target for node in classifier[1].graph.nodes if node.op == "call_module"]
    readouts = ["readouts.0", "readouts.1", "readouts.2", "readouts.3.traced_layer"]
    assert called == ["gcn", "gat", "sage", "difference", *readouts, "head"]


@pytest.mark.parametrize(
    ("place", "change", "error", "message"),
    [
        (0, lambda x: x[:, :6], ValueError, "takes 8 input channels"),
        (1, lambda edges: edges + 1, IndexError, r"10 at position \d+ is outside \[0, 10\)"),
        (1, lambda edges: edges.float(), TypeError, "edge_index has dtype float32"),
        (1, lambda edges: edges[:, :0], ValueError, "x has no rows, and so no spread"),
        (2, lambda batch: batch[1:], ValueError, "index has 9 entries"),
        (3, lambda size: 1, IndexError, r"index 1 at position 5 is outside \[0, 1\)"),
    ],
)
def test_fx_checks_fire_when_the_traced_model_runs(classifier, place, change, error, message):
    inputs = list(FX.rings(2, 5))
    inputs[place] = change(inputs[place])
    with pytest.raises(error, match=message):
        classifier[1](*inputs)


@pytest.mark.parametrize(
    "make", [FX.ScaledSum, xgnn.torch.MaxAggregation, lambda: xgnn.torch.module(FX.Spread())]
)
def test_fx_on_an_aggregation_as_the_root(make):
    module, (x, _, batch, _) = make(), FX.rings(3, 4)
    traced = fx.symbolic_trace(module)
    torch.testing.assert_close(traced(x, batch, dim_size=5), module(x, batch, dim_size=5))
    with pytest.raises(IndexError, match=r"outside \[0, 2\)"):
        traced(x, batch, dim_size=2)


class Halved(xgnn.torch.Dropout):
    def forward(self, x):
        return super().forward(x) / 2


class OnOneGraph(nn.Module):
    """It keeps its graph in buffers, so some of its layers are given no proxy."""

    def __init__(self):
        super().__init__()
        self.edges, self.types = nn.Buffer(torch.tensor(EDGES)), nn.Buffer(torch.tensor(TYPES))
        self.x = nn.Buffer(torch.randn(NODES, 3))
        self.rgcn, self.dropout, self.halved = TORCH.build(BASES), xgnn.torch.Dropout(), Halved()
        self.hetero = xgnn.torch.HeteroConv({("a", "to", "a"): xgnn.torch.SAGEConv(3, 3)})

    def forward(self, nodes):
        x = self.rgcn(None, self.edges, self.types) + self.dropout(self.x) + self.halved(self.x)
        return self.hetero({"a": x}, {("a", "to", "a"): self.edges})["a"][nodes]


def test_fx_on_layers_that_take_only_buffers_or_dicts():
    model, nodes = OnOneGraph(), torch.arange(NODES)
    traced = fx.symbolic_trace(model)
    assert not torch.equal(traced(nodes), traced(nodes))
    model.x.add_(1)
    torch.testing.assert_close(traced.eval()(nodes), model.eval()(nodes))
    lowered = make_fx(model)(nodes)  # which has a tracer too, but must see every op
    assert all(node.op != "call_module" for node in lowered.graph.nodes)
    torch.testing.assert_close(lowered(nodes), model(nodes))


# CSR features.


@pytest.fixture(scope="module")
def cora(shared_data):
    return SimpleNamespace(**np.load(shared_data / "cora.npz"))


class Densified(CSR.Network):
    """It draws the same masks, and then leaves the features to the framework's dense matrices."""

    def forward(self, m, x, graph):
        x = m.dropout(x)
        x = ops.relu(m.conv1(x.to_dense() if torch.is_tensor(x) else x.todense(), graph))
        return m.conv2(m.dropout(x), graph)


def training_gradients(host, spec, x, cora):
    model, graph = randomised(host.build(spec)), Graph.from_edge_index(cora.edge_index, len(cora.y))
    chosen = np.eye(7, dtype=np.float32)[cora.y] * cora.train_mask[:, None] / 140
    if host is TORCH:
        loss = -(ops.log_softmax(model(x, graph)) * torch.tensor(chosen)).sum()
        return to_numpy([loss, *torch.autograd.grad(loss, [*model.parameters()])])

    def loss(model, x, graph):
        return -(ops.log_softmax(model(x, graph)) * chosen).sum()

    return to_numpy(jax.tree.leaves(nnx.jit(nnx.value_and_grad(loss))(model, x, graph)))


@pytest.mark.parametrize("host", [TORCH, FLAX], ids=repr)
@pytest.mark.parametrize("conv", CSR.CONVS)
@pytest.mark.slow
def test_csr_gradients_equal_the_dense_ones_through_dropout(cora, host, conv):
    x = torch.tensor(cora.x).to_sparse_csr()
    x = x if host is TORCH else BCSR.from_scipy_sparse(scipy.sparse.csr_array(cora.x))
    found, expected = (
        training_gradients(host, network(conv, 1433, 7), x, cora)
        for network in (CSR.Network, Densified)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert np.isfinite(ours).all()
        assert ours.any()
        assert_allclose(ours, theirs, 1e-5, 1e-5 * abs(theirs).max())


@pytest.mark.parametrize(
    ("framework", "conv"), [*[("torch", c) for c in CSR.CONVS], ("jax", "GCN")]
)
@pytest.mark.slow
def test_training_on_csr_features(cora, framework, conv):
    epochs = 50 if conv == "GIN" else 30
    with jax.enable_x64(False):
        logits = CSR.logits(cora, conv, getattr(CSR, f"in_{framework}"), epochs)
    assert np.isfinite(logits).all()
    assert (logits.argmax(1) == cora.y)[cora.test_mask].mean() >= 0.7
