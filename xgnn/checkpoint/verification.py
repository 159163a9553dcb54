"""Shows that two models compute the same, or where they part."""

import contextlib
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optree
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Module
from xgnn.checkpoint.kinds import described
from xgnn.checkpoint.models import host_of_model
from xgnn.checkpoint.names import Rename, holders, pairing, renamer
from xgnn.core.record import Data
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import as_numpy
from xgnn.spec.hosts import expected_models

# The built-in layers whose parts get the same inputs in every library. Others reorder their steps.
_CONTAINERS = {
    *("MLP", "GCN", "GraphSAGE", "GAT", "GIN", "GraphUNet", "Sequential", "GraphNetwork"),
    *("HeteroConv", "Hetero", "Named", "PerEdgeType", "PerNodeType", "MessagePassing"),
}


@dataclass(frozen=True)
class Report:
    """The result of `verify`. It is true if the models agree, and prints as a sentence.

    Attributes:
        agrees: Whether every output is within the tolerances.
        difference: The largest absolute difference between the two models' outputs. It is infinite
            if an output is NaN or the shapes differ.
        layer: If the models disagree, the path in the first model of the first layer whose outputs
            differ. It is `""` if they first differ outside any layer that both have.
        layer_difference: The largest absolute difference between that layer's outputs.
    """

    agrees: bool
    difference: float
    layer: str | None = None
    layer_difference: float | None = None

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        if self.agrees:
            return f"The models agree: the largest difference is {self.difference:.3g}."
        where = (
            f"at {self.layer}, by {self.layer_difference:.3g}"
            if self.layer
            else "outside any layer that both have"
        )
        return f"The models differ by up to {self.difference:.3g}. They first part {where}."


def _arrays_in(output: Any) -> Iterator[np.ndarray]:
    """Copies of an output's arrays, which a later layer may change. Tracers are skipped."""
    for leaf in optree.tree_iter(output, lambda x: isinstance(x, Mapping | Data)):
        if isinstance(leaf, Mapping | Data):  # whose order may differ between the models
            members = vars(leaf) if isinstance(leaf, Data) else leaf
            yield from _arrays_in([members[key] for key in sorted(members, key=str)])
        elif framework_of(leaf) == "jax" and isinstance(leaf, sys.modules["jax"].core.Tracer):
            continue
        elif framework_of(leaf) or isinstance(leaf, np.ndarray):
            densify = getattr(leaf, "to_dense", getattr(leaf, "todense", None))
            yield np.array(as_numpy(densify() if densify else leaf))


@contextlib.contextmanager
def _full_precision() -> Iterator[None]:
    """Turns off TF32, which keeps 10 bits of each factor. In torch that is process-wide."""
    with contextlib.ExitStack() as stack:
        if "jax" in sys.modules:
            stack.enter_context(sys.modules["jax"].default_matmul_precision("highest"))
        if sys.modules.get("torch") is not None:
            backends = sys.modules["torch"].backends
            cudnn, mkldnn = backends.cudnn, backends.mkldnn
            operations = [backends.cuda.matmul, cudnn.conv, cudnn.rnn]
            operations += [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
            # Parents come first. A setting that inherits is then left alone, and so still inherits.
            for setting in (backends, cudnn, *operations):
                if setting.fp32_precision != "ieee":
                    stack.callback(setattr, setting, "fp32_precision", setting.fp32_precision)
                    setting.fp32_precision = "ieee"
        yield


class _Run:
    """One call of a model: its `outputs`, and in `calls` each layer's, in the order they finish."""

    def __init__(
        self, name: str, model: object, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        if (host := host_of_model(model)) is None:
            raise TypeError(f"{name} has type {type(model).__name__}; expected {expected_models()}")
        self.host, self.calls = host, list[tuple[str, list[np.ndarray]]]()
        with _full_precision():
            self.outputs = list(_arrays_in(host.run(model, args, kwargs, self._note)))
        if not self.outputs:
            raise ValueError(f"{name} returned no array, so there is nothing to compare")

    def _note(self, path: str, output: object) -> None:
        self.calls.append((path, list(_arrays_in(output))))


def _typical(sizes: NDArray[np.float64], axis: int | None) -> NDArray[np.float64]:
    """The median of the nonzero sizes. Unlike the mean, a mask of -1e9 does not move it."""
    median = np.ma.median(np.ma.masked_equal(sizes, 0), axis, keepdims=True)  # type: ignore[no-untyped-call]
    return np.asarray(np.ma.filled(median, 0))


def _absolute_tolerance(x: np.ndarray, y: np.ndarray, rtol: float) -> NDArray[np.float64]:
    """The default `atol` for each output.

    A sum's rounding error follows the size of its terms, even if the sum is near 0. The terms are
    unknown, so the other outputs stand in for them: all outputs, or for a node with many edges
    those in its own row.
    """
    sizes = np.atleast_1d(np.nan_to_num(np.minimum(abs(x), abs(y)), nan=0, posinf=0))
    scale = np.maximum(_typical(sizes, None), _typical(sizes, -1))
    return np.asarray(np.maximum(rtol * scale, min(1e-5, 1e-3 * sizes.max())))


def _compare(
    a: Sequence[np.ndarray], b: Sequence[np.ndarray], atol: float | None, rtol: float
) -> tuple[bool, float]:
    if [x.shape for x in a] != [y.shape for y in b]:
        return False, math.inf
    agrees, largest = True, 0.0
    for x, y in zip(a, b, strict=True):
        is_exact = atol is None and x.dtype.kind in "biu" and y.dtype.kind in "biu"
        x, y = (z.astype(np.complex128 if z.dtype.kind == "c" else np.float64) for z in (x, y))
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.where(x == y, 0, abs(x - y)), nan=math.inf, posinf=math.inf)
        if gaps.any():
            allowed = _absolute_tolerance(x, y, rtol) if atol is None else atol
            allowed = allowed + rtol * np.nan_to_num(np.abs(y), nan=0, posinf=0)
            agrees &= not is_exact and bool((gaps <= allowed).all())
            largest = max(largest, float(gaps.max()))
    return agrees, largest


def _is_inside_a_layer(path: str, types: Mapping[str, Module]) -> bool:
    kinds = [types[outer].kind for outer, _ in holders(path) if outer in types]
    return any(k.startswith("gnn.") and k.removeprefix("gnn.") not in _CONTAINERS for k in kinds)


def verify(
    a: object,
    b: object,
    /,
    *inputs: object,
    atol: float | None = None,
    rtol: float = 1e-5,
    rename: Rename = None,
    **kwargs: object,
) -> Report:
    """Runs two models on the same inputs, in evaluation mode, and compares their outputs.

    If they disagree, the report names the first layer where they do. Both models keep their weights
    and their modes. TF32 is turned off while they run, since its rounding is far above the
    tolerances.

    Linen has no modes, so a native Linen module runs as its arguments say. A layer with
    `cached=True` keeps the first graph that it sees, in this call too.

    Args:
        a: A torch, NNX or Equinox module, or a bound Linen module. Pass an Equinox module that has
            state as the pair `(module, state)`.
        b: The other model, of any of those kinds.
        *inputs: The positional arguments of both models. Their arrays may be NumPy's, torch's or
            JAX's.
        atol: The absolute tolerance, as in `numpy.isclose`. By default it is `rtol` times the
            median size of the outputs, overall or in the same row. That default is at least 1e-5,
            or a thousandth of the largest output if that is less, and integer outputs must be
            equal.
        rtol: The relative tolerance.
        rename: How the names in `a` map to those in `b`, as in `transfer(a, b)`. It is only used to
            pair the layers of models that disagree.
        **kwargs: The keyword arguments of both models.

    Returns:
        A `Report`, which is true if the outputs agree.
    """
    run_a, run_b = _Run("a", a, inputs, kwargs), _Run("b", b, inputs, kwargs)
    agrees, difference = _compare(run_a.outputs, run_b.outputs, atol, rtol)
    if agrees:
        return Report(True, difference)

    given = None if kwargs else inputs
    types_a, types_b = (
        described(run_a.host.modules(a, given)),
        described(run_b.host.modules(b, given)),
    )
    names_a, names_b = run_a.host.slots(a).arrays, list(run_b.host.slots(b).arrays)
    names_b += [f"{path}.out" for path, _ in run_b.calls if path]  # some layers have no weight
    paired = pairing(renamer(rename, names_a), (names_a, types_a), (names_b, types_b))
    later = defaultdict(list)
    for path, outputs in run_b.calls:
        later[path].append(outputs)
    for path, outputs in run_a.calls:
        twin = paired(path)
        if not path or twin is None or not later[twin]:
            continue
        others = later[twin].pop(0)
        if _is_inside_a_layer(path, types_a) or _is_inside_a_layer(twin, types_b):
            continue
        if len(outputs) != len(others):  # Flax's recurrent cells return their state twice
            outputs, others = outputs[:1], others[:1]
        # A layer for one example has no axis for the batch.
        found = [
            _compare([x.squeeze() for x in outputs], [x.squeeze() for x in others], atol, rtol)
        ]
        if run_a.host.channels_last != run_b.host.channels_last and all(
            x.ndim > 2 for x in outputs
        ):
            ends = (-1, 1) if run_a.host.channels_last else (1, -1)
            found.append(_compare([np.moveaxis(x, *ends) for x in outputs], others, atol, rtol))
        if outputs and others and not any(same for same, _ in found):
            return Report(False, difference, path, min(gap for _, gap in found))
    return Report(False, difference, "", difference)
