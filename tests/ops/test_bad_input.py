"""Bad arguments get an error that names them, and nothing reachable from Python crashes."""

import contextlib
import subprocess
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support.backends import to_numpy
from support.cases import random_edges

from xgnn import Graph, ops
from xgnn.core import primitives
from xgnn.core.graph import UNGROUPED
from xgnn.core.primitives import EDGE, PRIMITIVES, SRC, Contract, Expand, Fold, Group, Softmax
from xgnn.core.primitives.attention import DYNAMIC, Attention, AttentionGradient
from xgnn.core.primitives.softmax import SoftmaxGradient
from xgnn.kernels import switches
from xgnn.ops.frameworks import namespace, torch_namespace
from xgnn.torch_bridge import _bridge

EDGES = random_edges()  # 7 sources, 5 targets, 27 edges
CONVERTERS = {"torch": torch.tensor, "jax": jnp.asarray}

MISUSES = [
    (
        lambda g, a: ops.spmm(g, a(6, 2)),
        ValueError,
        r"x has shape \[6, 2\], but the graph has 7 sources",
    ),
    (lambda g, a: ops.spmm(g, a()), ValueError, r"x has shape \[\]"),
    (lambda g, a: ops.spmm(g, None), TypeError, "x is None"),
    (lambda g, a: ops.spmm(g, [1.0] * 7), TypeError, "x has type list"),
    (lambda g, a: ops.spmm(g, a(7, 2), a(26)), ValueError, r"weight has shape \[26\].* 27 edges"),
    (lambda g, a: ops.spmm(g, a(7, 2, 3), a(27, 3)), ValueError, r"weight has shape \[27, 3\]"),
    (lambda g, a: ops.spmm(g, a(7), reduce="median"), ValueError, "reduce is 'median'; expected"),
    (lambda g, a: ops.spmm(g, a(7, dtype="complex64")), TypeError, "x has dtype complex64"),
    (lambda g, a: ops.spmm(g, a(7, dtype="bool")), TypeError, "x has dtype bool"),
    (
        lambda g, a: ops.spmm(g, a(7, dtype="int32"), reduce="mean"),
        TypeError,
        "int32; reduce='mean'",
    ),
    (lambda g, a: ops.spmm(a(2, 3, dtype="int32"), a(7)), TypeError, "expected a Graph"),
    (lambda g, a: ops.sddmm(g, a(7, 2), a(5, 3)), ValueError, "the same feature axes"),
    (lambda g, a: ops.sddmm(g, a(7, 2), a(7, 2)), ValueError, "target has shape.* 5 targets"),
    (lambda g, a: ops.gather_dst(g, a(7)), ValueError, "5 targets"),
    (lambda g, a: ops.aggregate(g, a(7)), ValueError, "messages has shape.* 27 edges"),
    (lambda g, a: ops.edge_softmax(g, a(27, dtype="int64")), TypeError, "scores has dtype int64"),
    (lambda g, a: ops.scatter(a(3), a(3)), TypeError, "index has dtype float64"),
    (lambda g, a: ops.scatter(a(3), None), TypeError, "index has type NoneType"),
    (lambda g, a: ops.scatter(a(3), a(4, dtype="int32")), ValueError, "index has 4 entries"),
    (lambda g, a: ops.scatter(a(3), a(3, 1, dtype="int32")), ValueError, "expected one axis"),
    (lambda g, a: ops.scatter(a(3), a(3, dtype="int32"), 1), ValueError, "dim is 1, but src has 1"),
    (lambda g, a: ops.scatter(a(3), a(3, dtype="int32"), 0, -2), ValueError, "dim_size is -2"),
    (lambda g, a: ops.scatter(a(3), a(3, dtype="int32"), 0, 2.5), TypeError, "dim_size is 2.5"),
    (lambda g, a: ops.segment(a(3), a(0, dtype="int32")), ValueError, "offsets are empty"),
    (lambda g, a: ops.softmax(a(3)), ValueError, "needs index or ptr"),
    (
        lambda g, a: Graph.from_edge_index(a(3, 2, dtype="int32")),
        ValueError,
        r"expected \[2, edges\]",
    ),
    (
        lambda g, a: Graph.from_edge_index(a(2, 2, dtype="int32"), (1, 2, 3)),
        ValueError,
        "num_nodes",
    ),
]


@pytest.mark.parametrize("framework", CONVERTERS)
@pytest.mark.parametrize(("misuse", "error", "message"), MISUSES, ids=[m for *_, m in MISUSES])
def test_misuse(framework, misuse, error, message):
    convert = CONVERTERS[framework]
    graph = Graph.from_edge_index(convert(EDGES.edge_index), (7, 5))
    with pytest.raises(error, match=message):
        misuse(graph, lambda *shape, dtype="float64": convert(np.ones(shape, dtype)))


def views(shape, dtype):
    """Nothing could hold their copies."""
    view = np.broadcast_to(np.zeros((), dtype), shape)
    return view, torch.from_numpy(np.zeros((), dtype)).expand(shape)


@pytest.mark.parametrize("kind", [0, 1], ids=["numpy", "torch"])
def test_a_broadcast_view_past_the_limit_is_refused_before_it_is_copied(kind):
    long, wide = views([10**13], "int16")[kind], views([2, 10**7, 10**6], "float32")[kind]
    with pytest.raises(ValueError, match="10,000,000,000,000 entries along one axis of index"):
        ops.scatter(torch.ones(2), long)
    with pytest.raises(ValueError, match="10,000,000,000,000 values in one row of src"):
        ops.scatter(wide, torch.tensor([0, 0]))


def test_arrays_of_another_framework_or_device():
    graph = Graph.from_edge_index(torch.tensor(EDGES.edge_index), (7, 5))
    with pytest.raises(TypeError, match=r"graph belongs to torch but x to JAX.*xgnn\.to_jax"):
        ops.spmm(graph, jnp.ones(7))
    with pytest.raises(ValueError, match="the graph is on cpu, src is on meta"):
        ops.spmm(graph, torch.ones(7, device="meta"))
    with pytest.raises(TypeError, match="expected a torch tensor or a JAX array"):
        ops.scatter(np.ones(2), np.ones(2, int))


def test_jit_needs_sizes_and_still_checks_indices():
    x, index = jnp.ones(3), jnp.array([0, 7, 1])
    with pytest.raises(ValueError, match="dim_size is required"):
        jax.jit(ops.scatter)(x, index)
    with pytest.raises(TypeError, match="make it static"):
        jax.jit(lambda size: ops.scatter(x, index, 0, size))(8)
    on_cpu = jax.device_put((x, index), jax.devices("cpu")[0])
    with pytest.raises(Exception, match=r"index 7 at position 1 is outside \[0, 4\)"):
        jax.jit(lambda x, index: ops.scatter(x, index, 0, 4))(*on_cpu).block_until_ready()


def test_numpy_indices_are_checked_before_jax_narrows_them():
    with jax.enable_x64(False), pytest.raises(IndexError, match="4294967297 is outside"):
        ops.scatter(jnp.ones(1), np.array([2**32 + 1]), dim_size=3)


def calls(graph, ones, device="cpu"):
    """A valid call of each primitive over a graph, with the groupings whose arrays it reads."""
    rows = {"key": ones(7, 2), "value": ones(7, 2, 3), "edge": ones(27, 2)}
    saved = {"out": ones(5, 2, 3), "statistics": ones(5, 2, 2), "cotangent": ones(5, 2, 3)}
    wide = {"key": ones(7, 2, 3), "query": ones(5, 2, 3), "att": ones(1, 2, 3), "kind": DYNAMIC}
    index = "" if device == "cpu" else "index"  # the CPU writes a softmax row by row
    return [
        (Attention(graph, **rows), "by_target", "rowptr col perm"),
        (AttentionGradient(graph, **wide, **saved), "by_source", "rowptr col"),
        (Contract(graph, src=ones(7, 3), edge=ones(27)), "by_target", "rowptr col perm"),
        (Contract(graph, dst=ones(5, 3), edge=ones(27), out=SRC), "by_source", "rowptr col perm"),
        (Contract(graph, src=ones(7, 3), dst=ones(5, 3), out=EDGE), "by_source", "index"),
        (Fold(graph, ones(7, 3), ones(27)), "by_target", "rowptr col perm"),
        (Softmax(graph, ones(27, 2)), "by_target", f"{index} rowptr perm"),
        (SoftmaxGradient(graph, ones(27), ones(27)), "by_target", f"{index} rowptr perm"),
    ]


def corrupted(backend, damage):
    """Each call, with each array that it reads damaged in turn."""
    graph = backend.graph(EDGES)
    for call, side, fields in calls(
        graph, lambda *shape: backend.array(np.ones(shape)), backend.device
    ):
        for field in fields.split():
            grouping = getattr(graph, side)
            array = backend.array(damage(backend.run(lambda x: x, getattr(grouping, field)).copy()))
            damaged = graph._replace(**{side: grouping._replace(**{field: array})})
            yield f"{side}.{field}", call.but(graph=damaged)


def checking(backend):
    """The CPU kernels raise by themselves. The others do with XGNN_CHECK_INDICES."""
    return mock.patch.object(switches, "check_indices", backend.device != "cpu")


def run(call):
    result = namespace(graph=call.graph)[0].run(call)
    return to_numpy(result[0] if call.num_outputs > 1 else result)


@pytest.mark.parametrize("value", [28, -2, 2**31 - 1, -(2**31)])
def test_corrupt_entries_raise(backend, value):
    def damage(array):
        array[2] = value
        return array

    for name, call in corrupted(backend, damage):
        with checking(backend), pytest.raises(Exception, match=rf"{name}.*{value}.*outside"):
            run(call)
        if backend.device in ("emulated", "cuda"):
            assert run(call).shape == call.outputs()[0].shape  # the emulator reports a stray access


def test_decreasing_offsets_raise(backend):
    for name, call in corrupted(backend, lambda array: array[::-1].copy()):
        if name.endswith("rowptr"):
            with checking(backend), pytest.raises(Exception, match=rf"{name}.*(decreases|outside)"):
                run(call)


@pytest.mark.parametrize(
    "damage",
    [lambda x: x[:-1], lambda x: x[:0], lambda x: x.astype(np.int64)],
    ids=["short", "empty", "int64"],
)
def test_wrong_lengths_and_types_raise(backend, damage):
    for name, call in corrupted(backend, damage):
        array = getattr(getattr(call.graph, name[:9]), name[10:])
        # Shorter offsets are those of fewer rows, which only another operand can contradict.
        if name.endswith("rowptr") and len(array) and "32" in str(array.dtype):
            continue
        with pytest.raises(Exception, match=r"shape|dtype|empty"):
            run(call)


def test_arbitrary_arguments_never_crash():
    """Valid calls with a few operands and options swapped for others, straight to the kernels."""
    rng = np.random.default_rng(0)
    graph = Graph.from_edge_index(torch.tensor(EDGES.edge_index), (7, 5))
    index, rows = graph.by_target.index, torch.empty(5, 0, dtype=torch.int32)
    valid = [call for call, *_ in calls(graph, lambda *shape: torch.ones(shape))]
    valid += [
        Group(index, rows),
        Group(index, rows, index, rows),
        primitives.GroupBoth(index, rows, index, rows, graph.by_target.rowptr),
        Expand(graph.by_target.rowptr, index),
    ]
    valid.append(Contract(graph._replace(by_source=UNGROUPED), edge=torch.ones(27)))
    rowptr, col, points = graph.by_target.rowptr, graph.by_target.col % 5, torch.randn(27, 3)
    factors, lists = (rowptr, col, rowptr, col, rows), torch.arange(28, dtype=torch.int32)
    square = Graph.from_edge_index(torch.stack([index, col]), 5)
    valid += [
        primitives.ProductRows(*factors),
        primitives.ProductPattern(*factors, rowptr, index),
        primitives.ProductValues(*factors, rowptr, col, torch.ones(27), torch.ones(27)),
        primitives.Neighbors(points, rows, index, points, index),
        primitives.NeighborRows(points, rows, index, most=3),
        primitives.NeighborLists(
            points, index, y=points[:5], rowptr=rowptr, short_lists=index[:15].view(5, 3)
        ),
        primitives.CellRows(points, index, torch.eye(3), index[:3], 2.0),
        primitives.CellRows(points, None, torch.eye(3).repeat(5, 1, 1), cutoff=1.0, periodic=5),
        primitives.CellLists(points, index, torch.eye(3), None, 2.0, 7, rowptr=lists, wanted=index),
        primitives.CellLists(points, cutoff=1.0, by_distance=True, rowptr=lists, wanted=index),
        primitives.PairSum(square, points[:5], points),
        primitives.PairSum(square, points[:5], y=points[:5]),
        primitives.Farthest(points, rowptr, rowptr, rowptr[1:], index),
        primitives.Match(Graph.from_edge_index(torch.stack([index, col]), 5), torch.ones(27)),
        primitives.Fit(rowptr[:1], rows),
        primitives.Narrow(index),
        primitives.Ensure(rowptr[-1:], rowptr[:1], torch.tensor([65, 0, 66], dtype=torch.uint8)),
        primitives.Affine(points, points[:5], points[0].repeat(2)[:5]),
        primitives.AffineGradient(points, points[:3], points[0], points, 7),
    ]
    for weight in (points[:2], points[:3], points[:5]):
        given = points[:5], weight, None, weight, torch.ones(len(weight)), None, None, torch.ones(1)
        cotangent = torch.ones(5, len(weight))
        valid += [
            primitives.Convolve(square, *given),
            primitives.ConvolveGradient(square, *given, points[:5], cotangent, False, 27),
        ]
    # tests/kernels/test_sweep_calls.py does the same for a program.
    assert {type(call) for call in valid} == set(PRIMITIVES) - {primitives.Sweep}
    others = [None] * 8 + [x for call in valid for x in call.operands()]
    others += [torch.ones(()), torch.ones(0), torch.ones(27, 0), torch.ones(7, 3).half()]
    others += [torch.tensor(rng.integers(-9, 40, n), dtype=torch.int32) for n in (6, 8, 27, 27)]
    outcomes = {True: 0, False: 0}
    for _ in range(9000):
        call = valid[rng.integers(len(valid))]
        operands, options = call.operands(), call.options()
        for at in rng.integers(len(operands), size=rng.integers(1, 4)):
            operands[at] = others[rng.integers(len(others))]
        options = [type(o)(rng.integers(-1, 6)) if rng.random() < 0.3 else o for o in options]
        accepted = False
        with contextlib.suppress(ValueError, IndexError):
            torch_namespace().run(call.assemble([*operands, *options]))
            accepted = True
        outcomes[accepted] += 1
    assert min(outcomes.values()) > 300


def test_the_bridge_refuses_what_it_cannot_write():
    index, rows = np.zeros(4, np.int32), np.empty((3, 0), np.int32)
    good = [np.empty(n, np.int32) for n in (4, 4, 0, 4)]
    frozen = np.empty(4, np.int32)
    frozen.flags.writeable = False
    for kernel, outputs, error in [
        ("group", [np.empty(8, np.int32)[::2], *good[1:]], TypeError),
        ("group", [frozen, *good[1:]], TypeError),
        ("group", [None, *good[1:]], (TypeError, ValueError)),
        ("group", [good[0][:3], *good[1:]], ValueError),
        ("group", good[:2], ValueError),
        ("no_such_kernel", good, ValueError),
    ]:
        with pytest.raises(error):
            _bridge.run_on_cpu(kernel, [index, rows], outputs, [], False)
    with pytest.raises(ValueError, match="not on the device"):
        _bridge.run_on_cuda("group", [index, rows], good, [], 0, 0)


def test_importing_xgnn_imports_no_framework(tmp_path):
    script = """
import sys, numpy, xgnn, xgnn.checkpoint, xgnn.data
assert xgnn.Graph.from_edge_index(numpy.array([[0], [1]])).num_targets == 2
assert not {"torch", "jax", "flax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
