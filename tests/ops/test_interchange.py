"""Each form in which users hold an adjacency, and moving between the frameworks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch
from jax.experimental import sparse as jax_sparse
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import pyg, to_numpy
from support.hosts import HOSTS, randomised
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

import xgnn
from xgnn import Graph, checkpoint, layers, ops

TORCH, FLAX, LINEN, *_ = HOSTS
BIPARTITE, SQUARE = random_pattern((6, 9), 20), random_pattern((9, 9), 40)
WITH_DUPLICATES = random_pattern((6, 9), 20, duplicates=5)
X = np.random.default_rng(2).normal(size=(9, 4)).astype(np.float32)


class SparseTensor:
    """As much of torch_sparse's class as xgnn reads."""

    def __init__(self, pattern, values=None):
        self.pattern, self.values = pattern, values

    def coo(self):
        device = None if self.values is None else self.values.device
        return *torch.tensor(np.stack(self.pattern[:2]), device=device), self.values

    def sparse_sizes(self):
        return self.pattern.shape


def edge_index(pattern):
    return np.stack([pattern.cols, pattern.rows])


def matrix(pattern, form, values):
    return SparseTensor(pattern, values) if form == "object" else getattr(pattern, form)(values)


def forms_of(backend):
    return [*TORCH_FORMATS, "object"] if backend.framework == "torch" else JAX_FORMATS


def test_stored_values_and_their_gradients(backend):
    values, cotangent = random_values(BIPARTITE), X[:6] + 1
    dense = BIPARTITE.scipy(values).toarray()
    expected = dense @ X, (cotangent @ X.T)[BIPARTITE[:2]], dense.T @ cotangent
    for form in forms_of(backend):

        def product(values, x, form=form):
            graph, weight = ops.as_graph(matrix(BIPARTITE, form, values), (x, None))
            return ops.spmm(graph, x, weight)

        out, gradients = (
            backend.run(product, values, X),
            backend.vjp(product, [values, X], cotangent),
        )
        assert_all_close([out, *gradients], expected)


def test_duplicates_stay_separate_edges(backend):
    def summary(values, form):
        graph, weight = ops.as_graph(matrix(WITH_DUPLICATES, form, values))
        return ops.degree(graph), ops.aggregate(graph, weight, "max")

    values, largest = random_values(WITH_DUPLICATES), np.zeros(6)
    np.maximum.at(largest, WITH_DUPLICATES.rows, values)
    for form in set(forms_of(backend)) - {"coalesced"}:
        found = backend.run(lambda values, form=form: summary(values, form), values)
        assert_array_equal(found, [np.bincount(WITH_DUPLICATES.rows, minlength=6), largest])


@pytest.mark.parametrize("needs_grad", [False, True])
def test_values_keep_their_stored_order(needs_grad):
    values = torch.tensor(random_values(BIPARTITE), requires_grad=needs_grad)
    graph, weight = ops.as_graph(BIPARTITE.coo(values))
    assert torch.equal(weight, values)
    assert_array_equal(ops.gather_src(graph, torch.arange(9)), BIPARTITE.cols)


def test_a_gradient_for_each_duplicate():
    """torch's COO tensor cannot carry one, so it is refused. The other forms can."""
    spec, values = layers.GraphConv(4, 3, "max"), random_values(WITH_DUPLICATES)
    x, index = (X, X[:6]), edge_index(WITH_DUPLICATES)
    model = randomised(TORCH.build(spec))
    expected = differentiated(TORCH, spec, model, lambda v: (x, index, v), values)
    for host, form in [(TORCH, "object"), (FLAX, "bcoo"), (LINEN, "bcsr")]:
        ours = checkpoint.transfer(model, host.build(spec, x, index))
        found = differentiated(
            host, spec, ours, lambda v, form=form: (x, matrix(WITH_DUPLICATES, form, v)), values
        )
        assert_all_close(found, expected)
    with pytest.raises(ValueError, match="duplicate entries; coalesce"):
        differentiated(TORCH, spec, model, lambda v: (x, WITH_DUPLICATES.coo(v)), values)


CONVS = [
    ("GCNConv", {}, SQUARE),
    ("GCNConv", {"improved": True}, SQUARE),
    ("GCNConv", {"add_self_loops": False}, SQUARE),
    ("GCNConv", {"normalize": False}, SQUARE),
    ("SAGEConv", {}, BIPARTITE),
    ("SAGEConv", {"aggr": "max"}, SQUARE),
    ("GraphConv", {}, BIPARTITE),
]
every_conv = pytest.mark.parametrize(
    ("name", "options", "pattern"), CONVS, ids=[f"{name}{options}" for name, options, _ in CONVS]
)


def with_pyg(name, options, pattern):
    oracle = randomised(getattr(pyg().nn, name)(4, 3, **options)).eval()
    x = X if pattern is SQUARE else (X, X[:6])
    return getattr(layers, name)(4, 3, **options), oracle, x, jax.tree.map(torch.tensor, x)


@every_conv
def test_matrices_match_pygs_adj_t(name, options, pattern):
    assert (pattern.rows == pattern.cols).any()
    spec, oracle, x, tensors = with_pyg(name, options, pattern)
    values = random_values(pattern)
    expected = differentiated(TORCH, None, oracle, lambda v: (tensors, pattern.csr(v)), values)
    # Compiling is slow, so the JAX hosts take turns.
    for host in (TORCH, LINEN if options else FLAX):
        model = checkpoint.transfer(oracle.state_dict(), host.build(spec, x, edge_index(pattern)))
        for form in {TORCH: TORCH_FORMATS, FLAX: ["bcoo"], LINEN: ["bcsr"]}[host]:
            found = differentiated(
                host, spec, model, lambda v, form=form: (x, matrix(pattern, form, v)), values
            )
            assert_all_close(found, expected)
        out = host.call(spec, model, x, pattern.scipy(values.astype(float), "csr"))
        assert_allclose(out, expected[0], 1e-5, 1e-5, strict=True)


@every_conv
def test_edge_index_objects_match_pyg(name, options, pattern):
    spec, oracle, _, x = with_pyg(name, options, pattern)
    model = checkpoint.transfer(oracle.state_dict(), TORCH.build(spec))
    index = pyg().EdgeIndex(torch.tensor(edge_index(pattern)), sparse_size=pattern.shape[::-1])
    for form in (index, index.sort_by("col")[0]):
        torch.testing.assert_close(model(x, form), oracle(x, form))


def test_an_edge_index_object_gives_the_sizes():
    index = pyg().EdgeIndex(torch.tensor(edge_index(BIPARTITE)), sparse_size=(9, 6))
    for x in (None, (torch.tensor(X), None)):
        graph, _ = ops.as_graph(index, x)
        assert (graph.num_sources, graph.num_targets) == (9, 6)


@pytest.mark.parametrize("improved", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_gcn_replaces_the_loops_of_a_sparse_tensor_object(improved, weighted):
    values = torch.tensor(random_values(SQUARE)) if weighted else torch.ones(40)
    dense = SQUARE.dense(values).fill_diagonal_(2 if improved else 1)
    scale, conv = dense.sum(1, keepdim=True).rsqrt(), xgnn.torch.GCNConv(4, 3, improved)
    x, adjacency = torch.tensor(X), SparseTensor(SQUARE, values if weighted else None)
    torch.testing.assert_close(conv(x, adjacency), scale * dense * scale.T @ conv.lin(x))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_two_layers_share_a_learned_adjacency(form):
    values = torch.tensor(random_values(SQUARE))
    adjacency, conv = getattr(SQUARE, form)(values).requires_grad_(), xgnn.torch.GraphConv(4, 4)
    for edges in ([adjacency], [edge_index(SQUARE), values.requires_grad_()]):
        conv(conv(X, *edges), *edges).sin().sum().backward()
    torch.testing.assert_close(adjacency.grad.to_dense(), SQUARE.dense(values.grad))


@pytest.mark.parametrize("form", SCIPY_FORMATS)
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_scipy_alone_gives_a_graph_for_either_framework(form, kind):
    coo = BIPARTITE.scipy(random_values(BIPARTITE))
    graph, weight = ops.as_graph(getattr(scipy.sparse, f"{form}_{kind}")(coo))
    for convert in (torch.tensor, jnp.asarray):
        assert_all_close([ops.spmm(graph, convert(X), weight)], [coo @ X])


def test_jax_unsigned_indices_and_its_own_padding():
    dense = BIPARTITE.scipy(random_values(BIPARTITE)).toarray()
    for kind in (jax_sparse.BCOO, jax_sparse.BCSR):
        made = jax.jit(kind.fromdense, static_argnames="nse")(dense, nse=25)
        made = jax.tree.map(lambda x: x if x.dtype == dense.dtype else x.astype("uint8"), made)
        graph, weight = ops.as_graph(made)
        assert_array_equal(ops.degree(graph), (dense != 0).sum(1))
        assert_all_close([ops.spmm(graph, X, weight)], [dense @ X])


def csr(offsets, index, count=3, layout=torch.sparse_csr):
    arrays = torch.tensor(offsets), torch.tensor(index), torch.ones(count)
    return torch.sparse_compressed_tensor(*arrays, (3, 3), layout=layout, check_invariants=False)


def entries(rows, cols):
    return Pattern(np.array(rows), np.array(cols), (3, 3))


def edited(form, **arrays):
    made = scipy.sparse.eye_array(3, format=form)
    for name, array in arrays.items():
        setattr(made, name, np.array(array, np.int32))
    return made


def bcsr(offsets, index):
    return jax_sparse.BCSR((jnp.ones(3), jnp.array(index), jnp.array(offsets)), shape=(3, 3))


ONES = torch.ones(2)
CORRUPT = {
    "csr column": (lambda: csr([0, 1, 2, 3], [0, 10**9, 1]), r"column 1000000000 .* \[0, 3\)"),
    "csr offsets fall": (lambda: csr([0, 2, 1, 3], [0, 1, 2]), "offset 1 at position 2"),
    "csr offset too large": (lambda: csr([0, 99, 2, 3], [0, 1, 2]), "offset 99"),
    "csr offsets end early": (lambda: csr([0, 1, 2, 2], [0, 1, 2]), "expected 4 from 0 to 3"),
    "csr too few offsets": (lambda: csr([0, 3], [0, 1, 2]), "crow_indices has 2 offsets"),
    "csr too few values": (lambda: csr([0, 1, 2, 3], [0, 1, 2], 2), "3 edges|3 entries|expected 3"),
    "csc row": (lambda: csr([0, 1, 2, 3], [0, -1, 1], 3, torch.sparse_csc), "row -1"),
    "coo row": (lambda: entries([0, 3], [0, 0]).coo(ONES), r"row 3 .* \[0, 3\)"),
    # Coalescing would merge these two.
    "coo with grad": (lambda: entries([1, 0], [0, 3]).coo(ONES).requires_grad_(), "column 3"),
    "torch batch": (lambda: torch.ones(3, 3, 3).to_sparse(), r"shape \[3, 3, 3\]"),
    "torch hybrid": (lambda: torch.ones(3, 3).to_sparse(1), "expected 2 sparse axes"),
    "torch blocks": (lambda: torch.ones(3, 3).to_sparse_bsr(1), "expected COO, CSR or CSC"),
    "scipy column": (lambda: edited("csr", indices=[0, 7, 1]), "7|exceeds"),
    "scipy offsets": (lambda: edited("csr", indptr=[0, 10**9, 0, 0]), "offset 1000000000"),
    "scipy csc offsets": (lambda: edited("csc", indptr=[0, 2, 1, 3]), "offset 1 at position 2"),
    "scipy coo row": (lambda: edited("coo", row=[0, 3, 1]), r"row 3 .* \[0, 3\)"),
    "bcsr offsets": (lambda: bcsr([0, 2, 1, 3], [0, 1, 2]), "offset 1 at position 2"),
    "bcsr column": (lambda: bcsr([0, 1, 2, 3], [0, -5, 2]), "-5"),
    "bcoo batch": (lambda: jax_sparse.empty((3, 3), n_batch=1), "1 batch"),
    "jax csr": (lambda: jax_sparse.CSR.fromdense(jnp.eye(3)), "expected BCOO or BCSR"),
}


@pytest.mark.parametrize("name", CORRUPT)
def test_corrupt_matrices_raise(name):
    make, message = CORRUPT[name]
    x, index = np.ones((3, 3), np.float32), np.array([[0], [1]])
    spec = layers.GraphConv(3, 2, "max")
    in_jax = name.startswith(("bc", "jax"))
    for host in [TORCH, FLAX] if name.startswith("scipy") else [FLAX if in_jax else TORCH]:
        # A JAX kernel reports its error through XLA.
        errors = (ValueError, IndexError, TypeError, jax.errors.JaxRuntimeError)
        for inputs in [(x, make()), ((make(), None), index), (make(), index)]:
            with pytest.raises(errors, match=message):
                host.call(spec, host.build(spec), *inputs)


def test_conflicting_arguments_raise():
    adjacency, x = BIPARTITE.csr(torch.ones(20)), torch.tensor(X)
    with pytest.raises(ValueError, match=r"x has shape \[9, 4\], but the graph has 6 targets"):
        ops.as_graph(adjacency, x)
    with pytest.raises(ValueError, match="stores values, so edge values cannot be given"):
        ops.as_graph(adjacency, None, torch.ones(20))
    with pytest.raises(TypeError, match="edge_index belongs to torch but x to JAX"):
        ops.as_graph(adjacency, (jnp.asarray(X), None))
    with pytest.raises(IndexError, match=r"source 3 .* \[0, 3\)"):
        ops.as_graph(SparseTensor(entries([0], [3])))


def addresses(value):
    leaves = jax.tree.leaves(value)
    return [x.data_ptr() if torch.is_tensor(x) else x.unsafe_buffer_pointer() for x in leaves]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int32", "int64", "bool"])
def test_arrays_share_memory(dtype):
    tensor = torch.tensor(X).to(getattr(torch, dtype)).requires_grad_("float" in dtype)
    array = xgnn.to_jax(tensor)
    assert isinstance(array, jax.Array)
    assert addresses(array) == addresses(tensor) == addresses(xgnn.to_torch(array))
    assert_array_equal(array, to_numpy(tensor), strict=True)


@pytest.mark.parametrize(
    ("make", "there", "back"),
    [(torch.tensor, xgnn.to_jax, xgnn.to_torch), (jnp.asarray, xgnn.to_torch, xgnn.to_jax)],
    ids=["from torch", "from jax"],
)
def test_graphs_share_memory(make, there, back):
    graph, x = Graph.from_edge_index(make(edge_index(BIPARTITE)), (9, 6)), make(X)
    moved = there(graph)
    assert addresses(moved) == addresses(graph) == addresses(back(moved))
    expected = to_numpy(ops.spmm(graph, x))
    del graph
    assert_array_equal(ops.spmm(moved, there(x)), expected)


def test_what_cannot_be_shared_is_copied_or_refused():
    tensor = torch.tensor(X)
    for view in (tensor.T, tensor[::2], tensor.flatten()[1:], tensor[:1].expand(3, 4), tensor[:0]):
        assert_array_equal(xgnn.to_jax(view), view)
    assert_array_equal(xgnn.to_torch(X[::-1]), X[::-1])
    assert xgnn.to_torch(X).data_ptr() == X.ctypes.data
    with jax.enable_x64(False):
        assert_array_equal(xgnn.to_jax(torch.tensor([5])), np.array([5], np.int32), strict=True)
        with pytest.raises(IndexError, match="4294967296 is outside"):
            xgnn.to_jax(torch.tensor([2**32]))
    for convert, value in [
        (xgnn.to_jax, tensor.to_sparse()),
        (xgnn.to_torch, SQUARE.bcoo(X[0].repeat(10))),
    ]:
        with pytest.raises(TypeError, match="value is a sparse matrix"):
            convert(value)


@pytest.mark.parametrize("offset", [1, 2, 3, 4, 16])
def test_xla_is_given_only_aligned_memory(torch_backend, monkeypatch, offset):
    """On a GPU it takes any address, and then refuses to run on one that 16 does not divide."""
    given, from_dlpack = [], jax.dlpack.from_dlpack
    monkeypatch.setattr(jax.dlpack, "from_dlpack", lambda x: given.append(x) or from_dlpack(x))
    view = torch_backend.array(X.ravel())[offset:]
    assert_array_equal(xgnn.to_jax(view) * 2, X.ravel()[offset:] * 2)
    assert given[0].data_ptr() % 16 == 0
    assert (given[0].data_ptr() == view.data_ptr()) == (offset % 4 == 0)
