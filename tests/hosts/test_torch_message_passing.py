"""`xgnn.torch.MessagePassing` against PyG's: each part of the protocol, and each tracer."""

import copy
import pickle
import re
import subprocess
import sys

import jax
import pytest
import torch
import torch_geometric
from support.backends import slow_among, torchscript
from support.matrices import random_pattern
from support.pairs import covering
from support.pyg_style import IN_PYG, IN_TORCH, STYLES, inputs_of, tensors
from torch.export import Dim
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import aggr
from torch_geometric.utils import add_self_loops, remove_self_loops, spmm

import xgnn
from xgnn import ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X, EDGES = tensors(inputs_of(STYLES[3]))
PAIR, BIPARTITE = tensors(inputs_of(STYLES[4]))
SORTED = EDGES[:, EDGES[1].argsort(stable=True)]
PATTERN = random_pattern((9, 9), 25)
HOOKED = ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")


def twins(*options, steps=None, **named):
    """Ours and PyG's, with the same steps and weights. A call is one of `propagate`."""

    def forward(self, edge_index, size=None, **arrays):
        return self.propagate(edge_index, size, **arrays)

    for name, step in (steps or {}).items():
        step.__name__ = name  # PyG files each step under it
    ours, theirs = (
        type("Layer", (base,), {"forward": forward, **(steps or {})})(
            *copy.deepcopy(options), **copy.deepcopy(named)
        )
        for base in (xgnn.torch.MessagePassing, torch_geometric.nn.MessagePassing)
    )
    # What PyG writes out for a class takes only the keywords that it finds in the source.
    type(theirs).propagate = torch_geometric.nn.MessagePassing.propagate
    type(theirs).edge_updater = torch_geometric.nn.MessagePassing.edge_updater
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_twins_agree(pair, *args, **kwargs):
    assert_close(pair[0](*args, **kwargs), pair[1](*args, **kwargs))


def described(x):
    if isinstance(x, torch.Tensor):
        return torch.tensor(x.to_dense().tolist())
    return jax.tree.map(lambda y: described(y) if isinstance(y, torch.Tensor) else y, x)


@pytest.mark.parametrize(
    ("edges", "size", "x", "flow"),
    [
        (EDGES, None, X, "source_to_target"),
        (EDGES, None, X, "target_to_source"),
        (BIPARTITE, None, PAIR, "source_to_target"),
        (BIPARTITE, (9, 6), (PAIR[0], None), "source_to_target"),
        (PATTERN.coalesced(torch.rand(25)), None, X, "source_to_target"),
        (PATTERN.csr(torch.rand(25)), None, X, "source_to_target"),
        (
            torch_geometric.EdgeIndex(SORTED, sparse_size=(9, 9), sort_order="col"),
            None,
            X,
            "source_to_target",
        ),
    ],
)
def test_the_arguments_are_pygs(edges, size, x, flow):
    seen = []

    def message(self, x_i, x_j, index, dim_size, size, size_i, size_j, edge_index_i, edge_index_j,
                edge_index, adj_t, edge_weight, edge_attr, ptr, label):  # fmt: skip
        seen.append(
            {name: value for name, value in locals().items() if name not in ("self", "seen")}
        )
        return x_j

    pair = twins(steps={"message": message}, flow=flow)
    assert_twins_agree(pair, edges, size, x=x, edge_weight=None, edge_attr=None, label=7)
    ours, theirs = seen
    if edges.layout == torch.sparse_csr:  # which PyG gives only in its written-out form
        theirs["ptr"] = edges.crow_indices()
    assert_close(described(ours), described(theirs))


@pytest.mark.parametrize(
    ("shape", "node_dim"), [((2, 9, 5), -2), ((9, 2, 5), 0), ((2, 3, 9), -1), ((9,), 0)]
)
@pytest.mark.parametrize("name", ["mean", "softmax", aggr.MedianAggregation()], ids=str)
def test_node_dim(shape, node_dim, name):
    steps = {"message": lambda self, x_i, x_j: (x_j - 2 * x_i).view(x_j.shape)}
    for pair in (twins(name, node_dim=node_dim), twins(name, steps=steps, node_dim=node_dim)):
        assert_twins_agree(pair, EDGES, x=torch.randn(shape))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, None) for name in ("add", "mean", "max", "min", "mul", "var", "std", "median")),
        ("powermean", {"p": 2.0, "learn": True}),
        ("lstm", {"in_channels": 5, "out_channels": 3}),
        ("lstm", {"in_channels": 5, "out_channels": 3, "num_layers": 2}),
        (["sum", aggr.QuantileAggregation(0.3)], None),
        (["sum", "max"], {"mode": "proj", "mode_kwargs": {"in_channels": 5, "out_channels": 2}}),
        (aggr.MaxAggregation(), None),
        (aggr.SortAggregation(2), None),
        (aggr.GRUAggregation(5, 3), None),
    ],
    ids=str,
)
def test_every_kind_of_aggr_also_with_padding(name, options):
    ours, theirs = twins(name, aggr_kwargs=options)
    if name == "lstm":
        ours.aggr_module.fill_with_zeros = True  # as PyG's does
    padded = torch.cat([SORTED, torch.tensor([[-1, 3], [-1, -1]])], 1)
    for edges in (SORTED, padded):
        assert_close(ours(edges, x=X), theirs(SORTED, x=X))
    ours.reset_parameters()


def test_an_aggr_that_is_set_later_is_never_ignored():
    layer, _ = twins("sum")
    for layer.aggr in ("add", "a word of the layer's own"):
        assert_close(layer(EDGES, x=X), twins("sum")[1](EDGES, x=X))
    for layer.aggr in ("std", "softmax", ["min", "max"], "max"):
        message = f"aggr was set to {layer.aggr!r}, but Layer was made with 'sum'"
        with pytest.raises(ValueError, match=re.escape(message)):
            layer(EDGES, x=X)
    layer.aggr_module = aggr.MaxAggregation()
    assert_close(layer(EDGES, x=X), twins("max")[1](EDGES, x=X))


def test_a_list_of_aggregations_that_is_set_later_is_never_ignored():
    layer, theirs = twins(["min", "max"])
    layer.aggr = ("min", "max")
    assert_close(layer(EDGES, x=X), theirs(EDGES, x=X))
    layer.aggr = ["min", "sum"]
    with pytest.raises(ValueError, match=re.escape("aggr was set to ['min', 'sum'], but Layer")):
        layer(EDGES, x=X)


def test_an_own_aggregate_may_call_the_default():
    def aggregate(self, inputs, index, dim_size, scale):
        return scale * super(type(self), self).aggregate(inputs, index, None, dim_size)

    for name in ("max", "softmax", aggr.MedianAggregation()):
        assert_twins_agree(twins(name, steps={"aggregate": aggregate}), EDGES, x=X, scale=3)


def test_sizes_that_nothing_gives():
    steps = {"message": lambda self, weight: weight}
    assert_twins_agree(twins(steps=steps), BIPARTITE, weight=torch.rand(30, 2))
    steps = {"message": lambda self, x_i: x_i}
    assert_twins_agree(twins(steps=steps), BIPARTITE, x=PAIR[1])  # 9 send, but none is read


def test_features_of_any_dtype():
    for x in (X.to(torch.complex64) * (1 + 2j), (X * 9).long(), X.half()):
        ours, theirs = twins(steps={"message": lambda self, x_j: x_j + x_j})
        assert_close(ours(EDGES, x=x), theirs(EDGES, x=x), atol=0.01, rtol=0.01)


FUSED = {
    "message": lambda self, x_j, edge_weight: (
        x_j * (1 if edge_weight is None else edge_weight[:, None])
    ),
    "message_and_aggregate": lambda self, adj_t, x: spmm(adj_t, x) + 1,
    "update": lambda self, out, x: out - x,
    "edge_update": lambda self, x_i, x_j: (x_i * x_j).sum(1),
}


@pytest.mark.parametrize("name", ["sum", "mul"])
@pytest.mark.parametrize("edges", [EDGES, PATTERN.csr(torch.rand(25))], ids=["index", "matrix"])
def test_a_sparse_matrix_goes_to_message_and_aggregate(name, edges):
    ours, theirs = pair = twins(name, steps=FUSED)
    assert ours.fuse == theirs.fuse
    assert_twins_agree(pair, edges, x=X, edge_weight=None)
    ours.fuse = theirs.fuse = False
    assert_twins_agree(pair, edges, x=X, edge_weight=None)


def test_a_matrix_may_hold_edge_features():
    values = torch.randn(25, 5)
    matrix = torch.sparse_coo_tensor(torch.tensor([*PATTERN[:2]]), values, (9, 9, 5)).coalesce()
    pair = twins(steps={"message": lambda self, x_j, edge_attr: x_j * edge_attr})
    assert_twins_agree(pair, matrix, x=X, edge_attr=None)


@pytest.mark.parametrize("step", HOOKED)
@pytest.mark.parametrize("when", ["_pre", ""])
def test_hooks_see_and_change_what_pygs_do(step, when):
    edges = PATTERN.csr(torch.rand(25)) if step == "message_and_aggregate" else EDGES
    seen, results = [], []

    def hook(layer, inputs, *out):
        seen.append((layer, described([inputs, *out])))
        if out:
            return 2 * out[0]
        changed = {n: x.flip(0) if n in ("x", "x_j", "index") else x for n, x in inputs[-1].items()}
        return (*inputs[:-1], changed) if len(inputs) > 1 else changed

    for layer in (pair := twins(steps=FUSED)):
        run = layer.edge_updater if step == "edge_update" else layer
        handle = getattr(layer, f"register_{step}_forward{when}_hook")(hook)
        hooked = run(edges, x=X, edge_weight=None)
        handle.remove()
        results.append([hooked, run(edges, x=X, edge_weight=None)])
    assert_close(*results)
    assert not torch.allclose(*results[0]) and [layer for layer, _ in seen] == list(pair)
    if (step, when) == ("propagate", ""):  # PyG leaves None for a side that no array describes
        seen[1][1][0][1][1] = 9
    assert_close(seen[0][1], seen[1][1])


@pytest.mark.parametrize("count", [2, 4, 9])
def test_decomposed_layers(count):
    widths = []
    steps = {"message": lambda self, x_i, x_j: widths.append(x_j.shape[1]) or x_j * x_i}
    ours, theirs = twins("max", steps=steps, decomposed_layers=count)
    out = ours(EDGES, x=(X, 2 * X))
    assert widths == [len(piece.T) for piece in X.chunk(count, 1)]
    theirs.decomposed_layers = 1
    assert_close(out, theirs(EDGES, x=(X, 2 * X)))


@pytest.mark.parametrize("loops", ["kept", "replaced"])
def test_an_explainers_mask(loops):
    mask, found = torch.nn.Parameter(torch.randn(30)), []
    edges = (
        EDGES if loops == "kept" else add_self_loops(remove_self_loops(EDGES)[0], num_nodes=9)[0]
    )
    for layer in twins("mean"):
        set_masks(layer, mask, EDGES)
        out = layer(edges, x=X)
        clear_masks(layer)
        found.append([out, torch.autograd.grad(out.square().sum(), mask), layer(edges, x=X)])
    assert_close(*found)


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="flow is 'up'"):
        xgnn.torch.MessagePassing(flow="up")
    with pytest.raises(ValueError, match="aggr is 'medoid'; expected one of"):
        xgnn.torch.MessagePassing("medoid")
    with pytest.raises(ValueError, match="needs an aggregate method of its own"):
        twins(None)[0](EDGES, x=X)
    with pytest.raises(ValueError, match=r"node_dim is -2, but x has shape \[9\]"):
        twins()[0](EDGES, x=X[:, 0])
    with pytest.raises(ValueError, match="pass its transpose"):
        twins(flow="target_to_source")[0](PATTERN.csr(torch.rand(25)), x=X)
    set_masks(layer := twins()[0], torch.ones(7), EDGES[:, :7])
    with pytest.raises(ValueError, match="mask has 7 entries, but Layer sends 30 messages"):
        layer(EDGES, x=X)


class Holder(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, inputs):
        return (
            self.layer(*inputs) if isinstance(inputs, tuple) else self.layer(inputs[0], inputs[1])
        )


def exported(layer, inputs):
    shapes = jax.tree.map(lambda x: {int(not x.is_floating_point()): Dim.DYNAMIC}, inputs)
    return torch.export.export(layer, inputs, dynamic_shapes=shapes).module()


def compiled(layer, inputs):
    torch.compiler.reset()
    (run := torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager"))(*inputs)
    return run


def through_pickle(layer, inputs):
    return pickle.loads(pickle.dumps(layer))


TRACERS = {
    "pickle": through_pickle,
    "deepcopy": lambda layer, inputs: copy.deepcopy(layer),
    "fx": lambda layer, inputs: through_pickle(torch.fx.symbolic_trace(layer), inputs),
    "trace": lambda layer, inputs: torchscript().trace(layer, inputs),
    "export": exported,
    "compile": compiled,
}


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
@pytest.mark.parametrize("tracer", slow_among(TRACERS, "export", "compile"))
@pytest.mark.parametrize("origin", ["xgnn", "accelerated"])
@covering(
    lambda style, tracer, origin: [
        (tracer, origin),
        (tracer in ("export", "compile") or tracer, style),
    ]
)
def test_a_traced_layer_is_right_on_another_graph(style, tracer, origin):
    theirs, layer = IN_PYG[style](), (IN_TORCH if origin == "xgnn" else IN_PYG)[style]()
    layer.load_state_dict(theirs.state_dict())
    layer = xgnn.torch.accelerate(layer)
    traced = TRACERS[tracer](layer, tensors(inputs_of(style, 53, False, 20)))
    inputs = tensors(inputs_of(style))
    assert_close(traced(*inputs), theirs(*inputs))


def test_fx_records_a_layer_inside_a_model_as_one_node():
    traced = torch.fx.symbolic_trace(Holder(IN_TORCH[STYLES[3]]()))
    assert [node.target for node in traced.graph.nodes if node.op == "call_module"] == ["layer"]


class WithFunction(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lin = torch.nn.Linear(5, 3)

    def forward(self, x, edge_index):
        return ops.propagate(edge_index, lambda x_i, x_j, k=2: k * self.lin(x_j - x_i), "max", x=x)


@pytest.mark.parametrize("tracer", slow_among(TRACERS, "export", "compile"))
def test_the_function_traces_too(tracer):
    traced = TRACERS[tracer](model := WithFunction(), tensors(inputs_of(STYLES[3], 53, False, 20)))
    assert_close(traced(X, EDGES), model(X, EDGES))


@pytest.mark.slow
def test_it_needs_no_pyg_and_is_found_once_that_is_imported():
    script = """
import sys, torch, xgnn.torch as gnn
class Conv(gnn.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)
model = gnn.accelerate(torch.nn.ModuleList([Conv("mean"), gnn.GCN(1, 2, 2)]))
assert model[0](torch.ones(2, 1), torch.tensor([[0], [1]])).tolist() == [[0], [1]]
assert "torch_geometric" not in sys.modules
from torch_geometric.utils import get_num_hops
assert get_num_hops(model) == 3 and not hasattr(model[0], "special_args")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class Paired:
    def forward(self, x, edge_index, size=None):
        return self.propagate(edge_index, x=x, size=size)

    def message(self, x_j):
        return x_j


class OurPaired(Paired, xgnn.torch.MessagePassing):
    pass


class TheirPaired(Paired, torch_geometric.nn.MessagePassing):
    pass


def test_in_a_reversed_flow_the_first_of_a_pair_sends_as_in_a_layer_whose_source_pyg_found():
    ours, theirs = (cls(flow="target_to_source") for cls in (OurPaired, TheirPaired))
    for layer in (ours, xgnn.torch.accelerate(copy.deepcopy(theirs))):
        assert_close(layer((X, 3 * X), EDGES), theirs((X, 3 * X), EDGES))
        assert_close(layer(PAIR[1], BIPARTITE, (9, 6)), theirs(PAIR[1], BIPARTITE, (9, 6)))
    assert_close(ours(PAIR, BIPARTITE.flip(0)), OurPaired()(PAIR, BIPARTITE))


def test_a_trace_does_not_bound_the_sources_that_nothing_reads():
    def run(x, edge_index):
        return ops.propagate(edge_index, lambda x_i: x_i, x=x)

    found = jax.jit(run)(PAIR[1].numpy(), BIPARTITE.numpy())
    assert_close(xgnn.to_torch(found), run(PAIR[1], BIPARTITE))


def test_eagerly_padding_reaches_no_step_that_does_not_know_it():
    def forward(self, edge_index, x, scale):
        alpha = self.edge_updater(edge_index, x=x, scale=scale)
        return self.propagate(edge_index, x=x, alpha=alpha), alpha[:30]

    def edge_update(self, x_j, scale, index, size_i):
        return torch_geometric.utils.softmax(x_j * scale, index, None, size_i)

    def aggregate(self, inputs, index, dim_size):
        return inputs.new_zeros(dim_size, 5).index_put((index,), inputs, accumulate=True)

    padded, scale = tensors(inputs_of(STYLES[3], padded=True))[1], torch.rand(33, 1)
    steps = {"forward": forward, "edge_update": edge_update}
    for more in (
        {"message": lambda self, x_j, alpha: self.norm(x_j * alpha)},
        {"message": lambda self, x_j, alpha: x_j + alpha, "aggregate": aggregate},
    ):
        ours, theirs = twins(steps=steps | more)
        ours.norm, theirs.norm = torch.nn.BatchNorm1d(5), torch.nn.BatchNorm1d(5)
        assert_close(ours(padded, X, scale), theirs(EDGES, X, scale[:30]))


def test_each_hook_stays_when_its_handle_is_dropped():
    layer, seen = twins()[0], []
    for number in range(3):
        layer.register_message_forward_hook(lambda *_, number=number: seen.append(number))
    layer(EDGES, x=X), twins()[0](EDGES, x=X)
    assert seen == [0, 1, 2]


class Normed(xgnn.torch.MessagePassing):
    def __init__(self, norm=torch.nn.BatchNorm1d, of_edges=True, **options):
        super().__init__(**options)
        self.norm, self.of_edges = norm(5), of_edges

    def forward(self, x, edge_index):
        out = self.propagate(edge_index, x=x)
        return out if self.of_edges else self.norm(out)

    def message(self, x_j):
        return self.norm(x_j) if self.of_edges else x_j


class NormedAndSummed(Normed):
    def aggregate(self, inputs, index, dim_size):
        return ops.scatter(inputs, index, 0, dim_size)


WITH_PADDING = torch.cat([EDGES, torch.full((2, 7), -1)], 1)


@pytest.mark.parametrize(
    "norm", [torch.nn.BatchNorm1d, xgnn.torch.BatchNorm, torch_geometric.nn.BatchNorm]
)
def test_a_batch_norm_sees_no_padded_edge_though_the_steps_do(norm):
    found = []
    for edges in (EDGES, WITH_PADDING):
        layer, x = NormedAndSummed(norm), X.detach().requires_grad_()
        out = layer(x, edges)
        found.append((out, torch.autograd.grad(out.sin().sum(), x), layer.state_dict()))
        assert not any(part._forward_hooks or part._forward_pre_hooks for part in layer.modules())
    assert_close(*found)


def test_a_compiled_batch_norm_sees_no_padded_edge():
    def compiled(layer):
        return torch.compile(layer, backend="aot_eager", fullgraph=True)

    assert_close(compiled(Normed())(X, EDGES), Normed()(X, EDGES))
    assert_close(compiled(Normed())(X, WITH_PADDING), Normed()(X, EDGES))
    of_nodes = Normed(of_edges=False)
    assert_close(compiled(of_nodes)(X, WITH_PADDING), of_nodes(X, EDGES))
