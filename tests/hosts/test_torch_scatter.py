"""torch_scatter's functions, against NumPy loops over each segment."""

import inspect
import math
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import slow_among, to_numpy

from xgnn.torch import scatter as ts
from xgnn.torch_bridge import arrays

pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")

SHAPE, SIZE = (3, 6, 2), 5
# The shape of the index and `dim`, for a `src` of SHAPE.
INDICES = [
    ((3,), 0),
    ((6,), 1),
    ((2,), -1),
    ((1,), 1),
    ((3, 6), 1),
    ((3, 6), 0),
    ((3, 6), 2),
    ((1, 6, 2), -2),
    ((3, 1, 2), 2),
    (SHAPE, 0),
    (SHAPE, 1),
    (SHAPE, -1),
]
SEGMENT_REDUCTIONS = ["sum", "add", "mean", "min", "max"]


def normal(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def indices(shape, size=SIZE):
    """With padding, and a last segment that is empty."""
    return np.random.default_rng(1).integers(-1, size - 1, size=shape)


def resized(shape, dim, size):
    shape = list(shape)
    shape[dim] = size
    return tuple(shape)


def broadcast(index, shape, dim):
    index = index.reshape((1,) * (dim % len(shape) if index.ndim == 1 else 0) + index.shape)
    return np.broadcast_to(index.reshape(index.shape + (1,) * (len(shape) - index.ndim)), shape)


def segments(src, index, dim, size):
    """For each element of the result: its place, the line of `src` through it, and its members."""
    index, dim = broadcast(index, src.shape, dim), dim % src.ndim
    for place in np.ndindex(resized(src.shape, dim, size)):
        line = (*place[:dim], slice(None), *place[dim + 1 :])
        yield place, line, np.flatnonzero(index[line] == place[dim])


def _std(x, start):
    squares = ((x - x.mean()) ** 2).sum() if len(x) else 0
    return math.sqrt((sum(start) + squares) / max(len(x) - 1, 1))


# Each takes a segment's values, and a list of what `out` holds there, if it is given.
FORMULAS = {
    "sum": lambda x, start: sum([*start, *x]),
    "add": lambda x, start: sum([*start, *x]),
    "mul": lambda x, start: math.prod([*start, *x]),
    "mean": lambda x, start: sum([*start, *x]) / max(len(x), 1),
    "min": lambda x, start: min([*start, *x], default=0),
    "max": lambda x, start: max([*start, *x], default=0),
    "std": _std,
    "logsumexp": lambda x, start: np.logaddexp.reduce([*start, *x] or [-np.inf]),
}


def expected(reduce, src, index, dim, size=SIZE, out=None):
    result = np.zeros(resized(src.shape, dim, size))
    arg = np.full(result.shape, src.shape[dim])
    for place, line, members in segments(src, index, dim, size):
        start = [] if out is None else [out[place]]
        result[place] = FORMULAS[reduce](src[line][members], start)
        if result[place] not in start:
            arg[place] = next((m for m in members if src[line][m] == result[place]), arg[place])
    return (result, arg) if reduce in ("min", "max") else result


def first(result):
    return result[0] if isinstance(result, tuple) else result


def check(result, wanted):
    assert first(result).is_contiguous()
    assert_allclose(to_numpy(first(result)), first(wanted), 1e-10, 1e-10, strict=True)
    if isinstance(wanted, tuple):
        assert_array_equal(to_numpy(result[1]), wanted[1].astype(np.int64), strict=True)


@pytest.mark.parametrize("reduce", FORMULAS)
def test_scatter(torch_backend, reduce):
    function, array, src = getattr(ts, f"scatter_{reduce}"), torch_backend.array, normal(SHAPE)
    for shape, dim in INDICES:
        index, start = indices(shape), abs(normal(resized(SHAPE, dim, SIZE), 2))
        wanted = expected(reduce, src, index, dim)
        check(function(array(src), array(index), dim, dim_size=SIZE), wanted)

        out = array(start)
        result = function(array(src), array(index), dim, out)
        assert first(result) is out
        check(result, expected(reduce, src, index, dim, out=start))


@pytest.mark.parametrize("reduce", [*SEGMENT_REDUCTIONS, "mul"])
def test_defaults_are_the_last_axis_and_the_largest_index(reduce):
    src, index = normal(SHAPE), np.array([2, 2], np.int32)
    result = ts.scatter(torch.tensor(src), torch.tensor(index), reduce=reduce)
    check(result, first(expected(reduce, src, index, -1, 3)))


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax(torch_backend, name):
    src = normal(SHAPE) + 1000
    for shape, dim in INDICES:
        index, wanted = indices(shape), np.zeros(SHAPE)
        for _, line, members in segments(src, index, dim, SIZE):
            logs = src[line][members] - np.logaddexp.reduce(src[line][members])
            wanted[line][members] = np.exp(logs) if name == "softmax" else logs
        check(torch_backend.call(getattr(ts, f"scatter_{name}"), src, index, dim), wanted)


OFFSETS = [
    [0, 2, 2, 3],
    [1, 2],
    [[0, 1, 1, 6]],
    [[0, 2, 2, 6], [1, 3, 4, 5], [6, 6, 6, 6]],
    np.sort(indices((3, 6, 4)).clip(0, 2)),
    np.sort(indices((1, 6, 4)).clip(0, 2)),
]


def index_of(indptr, length):
    index = np.full((*indptr.shape[:-1], length), -1)
    for *batch, segment in np.ndindex(*indptr.shape[:-1], indptr.shape[-1] - 1):
        index[*batch, indptr[*batch, segment] : indptr[*batch, segment + 1]] = segment
    return index


@pytest.mark.parametrize("reduce", SEGMENT_REDUCTIONS)
def test_segments(torch_backend, reduce):
    coo, csr = (getattr(ts, f"segment_{reduce}_{form}") for form in ("coo", "csr"))
    src, call = normal(SHAPE), torch_backend.call
    for indptr in map(np.array, OFFSETS):
        dim, size = indptr.ndim - 1, indptr.shape[-1] - 1
        index, start = index_of(indptr, SHAPE[dim]), normal(resized(SHAPE, dim, size), 2)
        wanted = expected(reduce, src, index, dim, size)
        check(call(csr, src, indptr), wanted)
        check(call(coo, src, index, None, size), wanted)
        check(call(ts.segment_coo, src, index, None, size, reduce), first(wanted))
        check(call(coo, src, index, start), expected(reduce, src, index, dim, size, start))

        out = torch_backend.array(start)
        assert call(ts.segment_csr, src, indptr, out, reduce) is out
        check(out, first(wanted))


@pytest.mark.parametrize("indptr", [np.array(x) for x in OFFSETS], ids=lambda x: str(x.shape))
def test_gathers(torch_backend, indptr):
    dim, length = indptr.ndim - 1, indptr.max()
    src, start = normal(resized(SHAPE, dim, indptr.shape[-1] - 1)), normal(resized(SHAPE, dim, 7))
    for out, index in ((None, index_of(indptr, length)), (start, index_of(indptr, 7))):
        full = broadcast(index, resized(SHAPE, dim, index.shape[-1]), dim)
        wanted = np.where(full < 0, 0 if out is None else out, np.take_along_axis(src, full, dim))
        check(torch_backend.call(ts.gather_csr, src, indptr, out), wanted)
        check(torch_backend.call(ts.gather_coo, src, index, out), wanted)


@pytest.mark.parametrize("with_out", [False, True])
@pytest.mark.parametrize("reduce", FORMULAS)
def test_gradients(torch_backend, reduce, with_out):
    """Against a central difference of the NumPy loop, in a random direction."""
    function, shape = getattr(ts, f"scatter_{reduce}"), resized(SHAPE, 1, SIZE)
    inputs = [normal(SHAPE), abs(normal(shape, 2))][: 1 + with_out]
    steps, cotangent = [1e-6 * normal(x.shape, 3) for x in inputs], normal(shape, 4)
    for index in (indices(6), indices(SHAPE)):

        def ours(src, *out, index=index):
            given = out[0].clone() if out else None
            return first(function(src, torch_backend.array(index), 1, given, SIZE))

        def moved(sign, index=index):
            src, *out = [x + sign * step for x, step in zip(inputs, steps, strict=True)]
            result = first(expected(reduce, src, index, 1, SIZE, *out))
            return (np.where(result == -np.inf, 0, result) * cotangent).sum()

        gradients = torch_backend.vjp(ours, inputs, cotangent)
        change = sum((g * step).sum() for g, step in zip(gradients, steps, strict=True))
        assert_allclose(change, (moved(1) - moved(-1)) / 2, 1e-6)


BATCHED = torch.tensor(OFFSETS[3])
OTHERS = {
    "softmax": lambda x: ts.scatter_softmax(x, torch.tensor(indices(SHAPE)), 1),
    "log_softmax": lambda x: ts.scatter_log_softmax(x, torch.tensor(indices(6)), 1),
    "segment_max_csr": lambda x: ts.segment_max_csr(x, BATCHED)[0],
    "segment_mean_csr": lambda x: ts.segment_mean_csr(x, BATCHED, x.new_zeros(3, 3, 2)),
    "gather_csr": lambda x: ts.gather_csr(x[:, :3], BATCHED),
    "gather_coo": lambda x: ts.gather_coo(x, torch.tensor([0, 0, 2])),
    "edited in place": lambda x: ts.scatter_sum(x, torch.tensor([0, 0, 2]), 0).mul_(2),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_derivatives(name):
    x = torch.tensor(normal(SHAPE), requires_grad=True)
    assert torch.autograd.gradcheck(OTHERS[name], x, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(OTHERS[name], x, fast_mode=True)


@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
def test_a_tie_goes_to_the_first_element_or_to_out(torch_backend, reduce, sign):
    src, index = sign * np.array([1.0, 2, 2, 3, 3]), torch_backend.array(np.array([0, 0, 0, 1, 1]))
    gradient = torch_backend.vjp(lambda x: ts.scatter(x, index, reduce=reduce), [src], np.ones(2))
    assert gradient[0].tolist() == [0, 1, 0, 1, 0]
    out = sign * np.array([0.0, 3])
    assert torch_backend.run(getattr(ts, f"scatter_{reduce}"), src, index, 0, out)[1].tolist() == [
        1,
        5,
    ]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integers(torch_backend, dtype):
    src, index = np.array([-3, -4, 100, 101, 2], dtype), np.array([0, 0, 1, 1, 3])
    for function, where, wanted in [
        (ts.scatter_mean, index, [-4, 100, 0, 2]),
        (ts.segment_mean_coo, index, [-3, 100, 0, 2]),
        (ts.segment_mean_csr, np.array([0, 2, 4, 4, 5]), [-3, 100, 0, 2]),
        (ts.scatter_mul, np.array([0, 0, -1, -1, 2]), [12, 1, 2]),
        (lambda *x: ts.scatter_max(*x)[0], index, [-3, 101, 0, 2]),
    ]:
        result = torch_backend.run(function, src, where)
        assert_array_equal(result, np.array(wanted, dtype), strict=True)


def test_half_floats_round_once(torch_backend):
    src, index = np.full(300, 300, np.float16), np.zeros(300, int)
    assert torch_backend.run(ts.scatter_mean, src, index).tolist() == [300]
    assert torch_backend.run(ts.scatter_mean, src, index, 0, src[:1]).tolist() == [301]


def test_options_and_infinities():
    src, index = (
        torch.tensor([1.0, 3, -math.inf, math.inf, math.nan]),
        torch.tensor([0, 0, 1, 2, 3]),
    )
    total = math.log(1 + math.exp(-2) + 0.5)
    wanted = [3 + total, -math.inf, math.inf, math.nan]
    assert_allclose(ts.scatter_logsumexp(src, index, eps=0.5), wanted, 1e-6)
    wanted = [-2 - total, -total, -math.inf]
    assert_allclose(ts.scatter_log_softmax(src, index, eps=0.5)[:3], wanted, 1e-6)
    assert_allclose(ts.scatter_std(src, index, unbiased=False)[0], 1, 1e-6)
    best, arg = ts.scatter_max(src, index, out=torch.zeros(4))
    assert_array_equal(best, [3, 0, math.inf, math.nan])
    assert arg.tolist() == [1, 5, 3, 4]


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_no_elements(torch_backend, reduce):
    call, none = torch_backend.call, np.zeros(0, int)
    for shape in [(0, 2), (2, 0)]:
        src, index = np.zeros(shape), np.zeros(shape, int)
        for dim in (0, 1):
            result = call(getattr(ts, f"scatter_{reduce}"), src, index, dim, None, 3)
            check(result, expected(reduce, src, index, dim, 3))
        result = call(ts.segment_csr, src, np.zeros((shape[0], 4), int), None, reduce)
        check(result, np.zeros((shape[0], 3)))
    src = np.zeros((0, 0, 16))
    for function in (ts.segment_coo, ts.segment_csr):
        check(call(lambda *x, f=function: f(*x, reduce=reduce), src, none), src)
    for function in (ts.gather_coo, ts.gather_csr):
        check(call(function, src, none), src)


def test_a_broadcast_index_is_sorted_once_without_the_features():
    src, index = torch.tensor(normal(SHAPE)), torch.tensor(indices(6))
    for form in (index, index.view(1, 6, 1), index.view(1, 6, 1).expand(SHAPE), index.expand(3, 6)):
        with mock.patch.object(arrays, "launch", wraps=arrays.launch) as launch:
            result = ts.scatter_sum(src, form, 1, dim_size=SIZE)
        calls = [call.args[1] for call in launch.call_args_list]
        assert [call.name for call in calls] == ["group", "contract"]
        assert calls[0].index.shape == (6,)
        check(result, expected("sum", src.numpy(), index.numpy(), 1))


GOOD, ROWS = np.array([0, 1, 1]), np.ones((2, 3))
ERRORS = [
    (ts.scatter, (np.array([0, 7, 1]), 1, None, 4), IndexError, r"index 7 .* \[0, 4\)"),
    (ts.scatter, (np.array([[0, 4, 1], GOOD]), 1, None, 4), IndexError, r"index 4 .* \[0, 4\)"),
    (ts.scatter_max, (np.array([GOOD, [0, -2, 1]]),), IndexError, r"index -2 .* \[0, 2\)"),
    (ts.scatter, (np.array([GOOD, GOOD + 2**32]), 1, None, 4), IndexError, "4294967296"),
    (ts.gather_coo, (np.array([[3], [0]]),), IndexError, r"index 3 .* \[0, 3\)"),
    (ts.segment_csr, (np.array([0, 3]),), IndexError, r"offset 3 .* \[0, (2\]|3\))"),
    (ts.segment_csr, (np.array([GOOD, [0, 2, 1]]),), IndexError, r"offset 1 .* \[2, (3\]|4\))"),
    (ts.segment_csr, (np.array([[0, 1, 4], GOOD]),), IndexError, r"offset 4 .* \[1, (3\]|4\))"),
    (ts.gather_csr, (np.array([0, 1]),), ValueError, r"1 segments, but src has shape \[2, 3\]"),
    (ts.scatter, (GOOD, 0), ValueError, r"index has shape \[3\].* along axis 0"),
    (ts.scatter, (GOOD, 2), ValueError, "dim is 2"),
    (ts.scatter, (GOOD[None, None],), ValueError, "index has 3 axes"),
    (ts.scatter, (GOOD / 1,), TypeError, "index has dtype float64"),
    (ts.scatter, ([0, 1, 1],), TypeError, "index has type list"),
    (ts.scatter, (GOOD, 1, np.ones((3, 2))), ValueError, r"out has .*; expected \[2, 2\]"),
    (ts.scatter, (GOOD, 1, np.ones((2, 2), int)), TypeError, "out has dtype torch.int64"),
    (ts.segment_csr, (GOOD, np.ones((3, 3))), ValueError, r"out has .*; expected \[2, 3\]"),
    (ts.scatter, (GOOD, 1, None, None, "median"), ValueError, "reduce is 'median'"),
    (ts.segment_csr, (GOOD, None, "mul"), ValueError, "reduce is 'mul'"),
]


@pytest.mark.parametrize(("function", "arguments", "error", "message"), ERRORS)
def test_errors(torch_backend, function, arguments, error, message):
    with pytest.raises(error, match=message):
        torch_backend.call(function, ROWS, *arguments)


def test_signatures():
    def arguments(name):
        return " ".join(inspect.signature(getattr(ts, name)).parameters)

    assert arguments("scatter") == "src index dim out dim_size reduce"
    assert arguments("scatter_std") == "src index dim out dim_size unbiased"
    assert arguments("scatter_logsumexp") == "src index dim out dim_size eps"
    assert arguments("scatter_softmax") == "src index dim dim_size"
    assert arguments("scatter_log_softmax") == "src index dim eps dim_size"
    assert arguments("segment_coo") == "src index out dim_size reduce"
    assert arguments("segment_csr") == "src indptr out reduce"


def indexed(src, index, full, indptr):
    best, arg = ts.scatter_max(src, full, 1)
    return (
        ts.scatter(src, index, 1, reduce="mul"),
        ts.scatter_mean(src, index, 1, src.clone()),
        ts.scatter_std(src, full, 1, dim_size=src.size(1)),
        best,
        arg,
        ts.scatter_logsumexp(src, index, 1),
        ts.scatter_softmax(src, full, 1),
        ts.scatter_log_softmax(src, index, 1),
    )


def segmented(src, index, full, indptr):
    best, arg = ts.segment_min_csr(src, indptr)
    return (
        best,
        arg,
        ts.gather_csr(ts.segment_csr(src, indptr), indptr),
        ts.gather_csr(ts.segment_mean_csr(src[0], indptr[0]), indptr[0]),
        ts.gather_coo(ts.segment_coo(src, full), full),
    )


def traced_inputs(batch, length, width, size):
    shape = (batch, length, width)
    src, indptr = normal(shape), np.sort(indices((batch, size + 1), length) + 1)
    full = indices(shape, size)
    arrays = map(torch.tensor, (indices(length, size), full, indptr))
    return torch.tensor(src, requires_grad=True), *arrays


def compiled(function, inputs):
    torch.compiler.reset()
    function = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    function(*inputs)
    return function


TRACERS = {
    "compile": compiled,
    "jit.trace": torch.jit.trace,
    "fx": lambda function, _: torch.fx.symbolic_trace(function),
}


@pytest.mark.parametrize("function", [indexed, segmented])
@pytest.mark.parametrize("tracer", slow_among(TRACERS, "compile"))
def test_traces_take_other_sizes(tracer, function):
    traced = TRACERS[tracer](function, traced_inputs(2, 7, 5, 3))
    inputs = traced_inputs(3, 11, 6, 4)
    with torch._dynamo.config.patch(error_on_recompile=True):
        results = traced(*inputs), function(*inputs)
    torch.testing.assert_close(*results)
    losses = [sum(x.sin().sum() for x in outputs) for outputs in results]
    torch.testing.assert_close(*[torch.autograd.grad(loss, inputs[0]) for loss in losses])


def test_a_trace_does_not_assume_that_the_index_stays_expanded():
    src, full = torch.tensor(normal(SHAPE)), torch.tensor(indices(SHAPE))
    expanded = full[:, :1, :1].expand(SHAPE)
    traced = torch.jit.trace(lambda src, index: ts.scatter(src, index, 0), (src, expanded))
    torch.testing.assert_close(traced(src, full), ts.scatter(src, full, 0))
