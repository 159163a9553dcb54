"""Checks a program under `jit` against torch's run: outputs, gradients and buffers."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import Tensor, nn

from xgnn.porting.program import Path, Program, leaves, shown
from xgnn.porting.running.interpreter import run
from xgnn.porting.running.state import xp
from xgnn.porting.tracing.example import Example
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.rehearsal import Rehearsal, rehearse
from xgnn.spec.arrays import as_numpy

Findings = dict[str, np.ndarray]
_GRADIENT = "the gradient of"
# Rounding can flip a ReLU, or swamp a small variance. So a result may differ by so many times what
# torch's own does, when each weight moves by so many units in its last place.
_SLACK, _UNITS = 10, 30


def _name(source: str | Path) -> str:
    return f"{_GRADIENT} {source if isinstance(source, str) else shown(source)}"


def _named(outputs: Sequence[Any], buffers: Mapping[str, Any]) -> dict[str, Any]:
    named = {f"output {i}": x for i, x in enumerate(outputs) if not isinstance(x, str | None)}
    return named | {f"the new value of {name}": x for name, x in buffers.items()}


def _in_torch(found: Rehearsal) -> Findings:
    named = _named(leaves(found.result), found.buffers)
    named |= {_name(source): x for source, x in found.gradients.items()}
    return {name: as_numpy(x) for name, x in named.items()}


def _cut(x: Any, like: object) -> Any:
    """An output without the padding of a size that is read from values."""
    return x[tuple(map(slice, like.shape))] if isinstance(like, Tensor) else x


def _in_jax(
    program: Program, arrays: Mapping[str, Any], example: Example, found: Rehearsal
) -> Findings:
    wanted = {x.path for x in program.inputs}
    tensors = {p: x for p, x in example.values.items() if isinstance(x, Tensor) and p in wanted}
    given: dict[Any, Any] = {path: xp.asarray(as_numpy(x)) for path, x in tensors.items()}
    given |= arrays
    sources, expected = [x for x in found.gradients if x in given], leaves(found.result)
    floats = [i for i, x in enumerate(expected) if isinstance(x, Tensor) and x.is_floating_point()]

    def loss(variables: list[Any], constants: list[Any]) -> Any:
        own: dict[Any, Any] = dict(zip([*given, *sources], [*constants, *variables], strict=True))
        values = program.fixed | {path: own.get(path, x) for path, x in example.values.items()}
        result, updates = run(program, own, values, set(example.fields), {}, None)
        outputs = [_cut(x, like) for x, like in zip(leaves(result), expected, strict=True)]
        total = jnp.zeros(())
        for i, cotangent in zip(floats, found.cotangents, strict=True):
            total += jnp.sum(outputs[i] * as_numpy(cotangent))
        return total, _named(outputs, {n: updates.get(n, own[n]) for n in found.buffers})

    with jax.default_matmul_precision("highest"):
        checked = jax.jit(jax.grad(loss, has_aux=True))
        gradients, named = checked([given[x] for x in sources], list(given.values()))
    named |= {_name(source): x for source, x in zip(sources, gradients, strict=True)}
    return {name: np.asarray(x) for name, x in named.items()}


def _size(x: np.ndarray) -> float:
    return float(np.linalg.norm(np.nan_to_num(x.astype(float), posinf=0, neginf=0)))


def _distance(name: str, found: np.ndarray, wanted: np.ndarray) -> float:
    """The norm of the difference. Where torch's gradient is not finite, any value agrees."""
    if found.shape != wanted.shape:
        return np.inf
    found, wanted = found.astype(float), wanted.astype(float)
    is_same = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
    is_same |= ~np.isfinite(wanted) & name.startswith(_GRADIENT)
    with np.errstate(invalid="ignore"):
        distance = np.linalg.norm(np.where(is_same, 0, found - wanted))
    return float(np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


def _epsilon(program: Program) -> float:
    """The machine epsilon of the program's narrowest floats, which autocast may have chosen."""
    outputs = [x for step in program.steps for x in step.outputs]
    outputs += [*[x.value for x in program.inputs], *program.arrays.values()]
    floats = {x.dtype for x in outputs if "float" in x.dtype}
    return max([float(np.spacing(np.ones((), dtype))) for dtype in floats], default=0)


def _misfits(found: Findings, wanted: Findings, epsilon: float) -> Iterator[tuple[str, float]]:
    """Yields each result in which fewer than half of the digits agree, with its distance.

    A gradient that should be 0 is measured against the largest gradient.
    """
    share = epsilon**0.5
    floor = max([_size(x) for name, x in wanted.items() if name.startswith(_GRADIENT)], default=0)
    for name, x in wanted.items():
        size = _SLACK * _size(x) + floor / _SLACK if name.startswith(_GRADIENT) else _size(x)
        distance = _distance(name, found.get(name, np.zeros_like(x)), x)
        if distance > (share * size if "float" in x.dtype.name else 0):
            yield name, distance


def _differences(
    program: Program,
    arrays: Mapping[str, Any],
    model: nn.Module,
    example: Example,
    rehearsal: Rehearsal,
) -> dict[str, str]:
    """Describes each result that differs from torch's by more than rounding explains."""
    wanted, epsilon = _in_torch(rehearsal), _epsilon(program)
    if not (
        misfits := dict(_misfits(_in_jax(program, arrays, example, rehearsal), wanted, epsilon))
    ):
        return {}
    again = _in_torch(rehearse(model, example, min(_UNITS * epsilon, epsilon**0.75)))
    return {
        name: f"differs from torch's by {distance:.3g}, where its norm is {_size(wanted[name]):.3g}"
        for name, distance in misfits.items()
        if not distance <= _SLACK * _distance(name, again[name], wanted[name]) < np.inf
    }


def _untied(example: Example) -> Example:
    """The example with each float moved by a few percent, so that no two nodes are alike."""
    example, generator = copy.copy(example), torch.Generator().manual_seed(0)
    example.values = {
        path: x.detach() * (1 - torch.rand(x.shape, generator=generator).to(x) / 10)
        if isinstance(x, Tensor) and x.is_floating_point()
        else x
        for path, x in example.values.items()
    }
    return example


def check_agreement(
    program: Program,
    arrays: Mapping[str, Any],
    model: nn.Module,
    example: Example,
    rehearsal: Rehearsal,
) -> None:
    """Raises unless the program gives torch's results on the example."""
    found = _differences(program, arrays, model, example, rehearsal)
    if found and found.keys() <= set(map(_name, example.values)):
        # Nodes that are alike, such as the atoms of a ring, tie for a maximum, and rounding decides
        # which of them gets the gradient. So compare the inputs' gradients where nothing ties.
        other = _untied(example)
        with contextlib.suppress(Exception):  # a model that refuses these inputs stays refused
            if not _differences(program, arrays, model, other, rehearse(model, other)):
                return
    for name, difference in found.items():
        raise Refusal(
            f"on the example, {name} {difference}",
            "Look for a write under no_grad or through .data, a branch on a type or on "
            "requires_grad, and a ranking of values that are equal.",
            [],
        )
