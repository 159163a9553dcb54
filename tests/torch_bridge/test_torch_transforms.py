"""Every torch transform of the operators, compared by value with the oracle."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import TORCH, slow_among, to_numpy
from support.cases import CASES, DISTINCT, cases, random_edges
from support.derivatives import Surface, batch_axes, shuffled_copies
from support.layer_table import SIMPLE_CONVS
from support.matrices import TORCH_FORMATS, random_pattern, random_values
from support.pairs import covering
from torch import func
from torch.autograd import forward_ad, functional, gradcheck, gradgradcheck
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

import xgnn.torch
from xgnn import Graph, ops
from xgnn.kernels import library


def along_axes(derivative):
    """A Jacobian from a derivative in one direction."""
    return lambda f: lambda z: torch.stack([derivative(f, z, d) for d in torch.eye(2).to(z)])


def dual(f, z, direction):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(z, direction))).tangent


def backward(f):
    def gradient(z):
        z = z if z.requires_grad else z.clone().requires_grad_()
        return torch.autograd.grad(f(z), z, create_graph=True)[0]

    return gradient


def compiled(transform):
    def apply(f):
        torch.compiler.reset()
        return torch.compile(transform(f), fullgraph=True, backend="aot_eager")

    return apply


jvp = along_axes(lambda f, z, d: func.jvp(f, (z,), (d,))[1])

# Each with the order of the derivative that it gives.
TRANSFORMS = {
    "backward": (1, backward),
    "forward AD": (1, along_axes(dual)),
    "grad": (1, func.grad),
    "jacrev": (1, func.jacrev),
    "jacfwd": (1, func.jacfwd),
    "grad of vmap": (1, lambda f: func.grad(lambda z: func.vmap(f)(torch.stack([z, z])).mean())),
    "compile of grad": (1, compiled(func.grad)),
    "compile of jvp": (1, compiled(jvp)),
    "hessian": (2, func.hessian),
    "jacfwd of jacfwd": (2, lambda f: func.jacfwd(func.jacfwd(f))),
    "jacrev of jacfwd": (2, lambda f: func.jacrev(func.jacfwd(f))),
    "jacrev of jacrev": (2, lambda f: func.jacrev(func.jacrev(f))),
    "forward AD of backward": (2, lambda f: along_axes(dual)(backward(f))),
    "backward of forward AD": (2, lambda f: lambda z: functional.jacobian(along_axes(dual)(f), z)),
    "vectorised hessian": (2, lambda f: lambda z: functional.hessian(f, z, vectorize=True)),
    "third order": (3, lambda f: func.jacfwd(func.hessian(f))),
}


COMPILED = ("spmm-mean-weighted", "spmm-max-weighted", "edge_softmax", "attention-dynamic-loops")


def derivative_facts(case, name, torch_backend):
    """Compiling takes seconds, so it meets one operator for each primitive that has a rule."""
    if name.startswith("compile"):
        return [("compiled", case.name), (name, torch_backend)] if case.name in COMPILED else []
    return [(case.name, name), (case.name, torch_backend), (name, torch_backend)]


each_once = covering(lambda case, torch_backend: [case.name, torch_backend])


@covering(derivative_facts)
@pytest.mark.parametrize("name", slow_among(TRANSFORMS, "compile of grad", "compile of jvp"))
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_derivatives(torch_backend, case, name):
    order, transform = TRANSFORMS[name]
    surface = Surface(case, torch_backend)
    surface.check(transform(surface.function)(surface.origin), order)


@each_once
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_gradcheck(torch_backend, case):
    edges = random_edges(count=14)
    inputs = [torch_backend.array(x).requires_grad_() for x in case.sample(edges, (2, 2))]
    whole = case.on(torch_backend, edges)

    def operator(*inputs):
        return whole(*inputs)[:-1]

    assert gradcheck(operator, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(operator, inputs, check_fwd_over_rev=True, fast_mode=True)


class Calls(TorchDispatchMode):
    """Records each op that runs, with its arguments and its result."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        self.seen.append((op, args, result))
        return result


@each_once
@pytest.mark.parametrize(
    "case",
    cases("spmm-max-weighted", "scatter-sum", "segment-mean", "edge_softmax", "attention-dot"),
    ids=repr,
)
@pytest.mark.slow
def test_opcheck(torch_backend, case):
    edges = random_edges()
    inputs = [torch_backend.array(x).requires_grad_() for x in case.sample(edges)]
    with Calls() as calls:
        case.on(torch_backend, edges)(*inputs).sum().backward()
    ours = {op: args for op, args, _ in calls.seen if op.namespace == "xgnn"}
    assert len(ours) >= 2
    for op, args in ours.items():
        trains = "gradient" not in op.name()
        is_float = [torch.is_tensor(x) and x.is_floating_point() for x in args]
        args = [
            x.detach().to(torch_backend.place).requires_grad_(trains) if f else x
            for x, f in zip(args, is_float, strict=True)
        ]
        assert set(torch.library.opcheck(op, args).values()) == {"SUCCESS"}


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_vmap_over_values(torch_backend, case):
    edges = random_edges()
    operator = case.on(torch_backend, edges)
    members = [case.sample(edges, seed=seed) for seed in range(3)]
    for axes in batch_axes(len(case.inputs)):
        batch = [[m[i] if axis else members[0][i] for i, axis in enumerate(axes)] for m in members]
        inputs = [np.stack(x, 1) if axis else x[0] for *x, axis in zip(*batch, axes, strict=True)]
        result = torch_backend.run(func.vmap(operator, axes), *inputs)
        assert_allclose(result, [case.expect(edges, *member) for member in batch], 1e-11, 1e-11)


@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_vmap_over_indices(torch_backend, case):
    graphs = shuffled_copies(random_edges())
    inputs, indices = case.sample(graphs[0]), np.stack([edges.edge_index for edges in graphs])

    def operator(edge_index, *inputs):
        graph = Graph.from_edge_index(edge_index, (7, 5))
        return case.run(graph, graph.by_target.index, *inputs)

    result = torch_backend.run(func.vmap(operator, (0, *[None] * len(inputs))), indices, *inputs)
    assert_allclose(result, [case.expect(edges, *inputs) for edges in graphs], 1e-11, 1e-11)


def test_what_cannot_work_raises():
    x, index = torch.ones(3, requires_grad=True), torch.tensor([0, 1, 1])
    with pytest.raises(ValueError, match="give the size"):
        func.vmap(lambda index: ops.scatter(x, index))(index[None])
    graph = Graph.from_edge_index(torch.stack([index, index]))
    with pytest.raises(NotImplementedError, match="has no derivative"):
        torch.ops.xgnn.softmax_gradient(*graph.by_source, *graph.by_target, x, x)


@pytest.mark.parametrize("name", ["backward", "grad", "jacfwd", "hessian"])
@pytest.mark.parametrize("case", DISTINCT, ids=repr)
def test_a_result_may_be_changed_in_place(case, name):
    edges = random_edges()
    operator, (first, *rest) = case.on(TORCH[0], edges), map(TORCH[0].array, case.sample(edges))

    def loss(change):
        return lambda z: change(operator(first * z.sum(), *rest), 3).nan_to_num(0, 0, 0).sin().sum()

    transform, z = TRANSFORMS[name][1], first.new_full((2,), 0.5)
    if name == "backward":  # of the first order alone, which the fused kernels serve
        transform = lambda f: lambda z: functional.jacobian(f, z)  # noqa: E731
    found = transform(loss(torch.Tensor.mul_))(z)
    torch.testing.assert_close(found, transform(loss(torch.mul))(z))


def test_a_result_that_is_left_alone_is_not_computed_again_or_kept_alive():
    scores = torch.randn(4, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
        out = ops.softmax(scores, torch.tensor([0, 0, 1, 1]))
    total, memory = out.sum(), StorageWeakRef(out.untyped_storage())
    del out
    assert memory.expired()
    before = library.runs()["cpu"]["softmax"]
    total.backward()
    assert library.runs()["cpu"]["softmax"] == before


@pytest.mark.parametrize("name", ["grad", "jacfwd", "grad of vmap", "hessian"])
@pytest.mark.parametrize("form", TORCH_FORMATS)
def test_transforms_of_layers_on_sparse_matrices(form, name):
    links, features = random_pattern((9, 9), 20), random_pattern((9, 5), 20)
    weight, values = (torch.tensor(random_values(pattern)) for pattern in (links, features))
    first, second = xgnn.torch.GraphConv(5, 4), xgnn.torch.GraphConv(4, 3, "max")
    dropout = xgnn.torch.Dropout(1e-9 if name == "grad" else 0)  # vmap refuses to draw

    def derivative(x, *edges):
        def loss(z):
            return second(first(dropout(x), *edges) * z.prod(), *edges).sin().sum()

        return TRANSFORMS[name][1](loss)(torch.ones(2))

    found = derivative(getattr(features, form)(values), getattr(links, form)(weight))
    index = torch.tensor(np.stack([links.cols, links.rows]))
    torch.testing.assert_close(found, derivative(features.dense(values), index, weight))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_no_array_of_edges_by_features(reduce):
    graph = Graph.from_edge_index(torch.tensor(random_edges(count=98).edge_index), (7, 5))
    x, weight = torch.randn(7, 13, requires_grad=True), torch.randn(101, requires_grad=True)
    with Calls() as calls:
        ops.spmm(graph, x, weight, reduce).square().sum().backward()
    assert max(result.numel() for _, _, result in calls.seen if torch.is_tensor(result)) == 101


@pytest.mark.parametrize("name", SIMPLE_CONVS)
def test_autocast(torch_backend, name):
    edges = random_edges(7, 7)
    conv = getattr(xgnn.torch, name)(6, 4).to(torch_backend.place)
    x, graph = torch.randn(7, 6, device=torch_backend.place), torch_backend.graph(edges)
    with torch.autocast(x.device.type, torch.bfloat16):
        low = conv(x, graph)
        assert ops.spmm(graph, x @ x.T).dtype == torch.bfloat16
        assert ops.spmm(graph, x).dtype == torch.float32
    full = conv(x, graph)
    assert 0 < (low - full).abs().max() < 0.02 * full.abs().max()
    for found, wanted in zip(
        *(torch.autograd.grad(y.sum(), conv.parameters()) for y in (low, full)), strict=True
    ):
        assert found.dtype == torch.float32
        assert_allclose(to_numpy(found), to_numpy(wanted), 0.03, 0.1)


@pytest.mark.parametrize("case", cases("spmm-sum-heads", "sddmm", "scatter-max"), ids=repr)
def test_strided_and_misaligned_inputs(torch_backend, case):
    edges = random_edges()
    arrays, operator = case.sample(edges, (2, 8)), case.on(torch_backend, edges)
    dense = operator(*map(torch_backend.array, arrays))

    def shifted(x, by):
        buffer = bytearray(by) + x.tobytes()
        flat = torch.frombuffer(buffer, dtype=torch.float64, offset=by)
        return flat.view(x.shape).to(torch_backend.place)

    layouts = [
        lambda x: torch_backend.array(x.T.copy()).permute(*range(x.ndim)[::-1]),
        lambda x: torch_backend.array(np.repeat(x, 2, 0))[::2],
        lambda x: torch_backend.array(np.r_[0, x.ravel()])[1:].view(x.shape),
        lambda x: torch_backend.array(-x)._neg_view(),
        lambda x: shifted(x, 3),
    ]
    for layout in layouts:
        assert torch.equal(operator(*map(layout, arrays)), dense)
