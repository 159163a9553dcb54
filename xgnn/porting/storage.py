"""A blueprint as JSON, as docs/checkpoint-format.md specifies it. Reading one runs none of it."""

import base64
import copyreg
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from xgnn.core.record import Data
from xgnn.porting import program
from xgnn.porting.program import Blueprint, ConversionError, Ref
from xgnn.porting.running.rules import RULES

VERSION = 1
MOST_CONSTANT_BYTES = 64 << 20  # they go into a header, and safetensors reads 100 MB of one
_CLASSES: dict[str, Any] = {
    name: getattr(program, name)
    for name in "Blueprint Program Slot Input Step Output Region Size Length".split()  # noqa: SIM905
}


def _encoded(x: Any) -> Any:
    if isinstance(x, Ref):
        return {"ref": x.number}
    if type(x).__name__ in _CLASSES:
        names = getattr(x, "_fields", None) or [field.name for field in dataclasses.fields(x)]
        return {type(x).__name__: [_encoded(getattr(x, name)) for name in names]}
    if isinstance(x, Data):
        return {"Data": _encoded(vars(x))}
    if isinstance(x, Mapping):
        return {"dict": [[_encoded(key), _encoded(member)] for key, member in x.items()]}
    if isinstance(x, np.ndarray):
        return {"array": [x.dtype.name, list(x.shape), base64.b64encode(x.tobytes()).decode()]}
    if isinstance(x, list):
        return {"list": [_encoded(member) for member in x]}
    return [_encoded(member) for member in x] if isinstance(x, tuple) else x


def _decoded(x: Any) -> Any:
    match x:
        case list():
            return tuple(map(_decoded, x))
        case {"ref": int(number)}:
            return Ref(number)
        case {"list": list(members)}:
            return [_decoded(member) for member in members]
        case {"dict": list(pairs)}:
            return {_decoded(key): _decoded(member) for key, member in pairs}
        case {"Data": fields}:
            return Data(**_decoded(fields))
        case {"array": [str(dtype), list(shape), str(text)]}:
            return np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
        case dict() if len(x) == 1 and x.keys() <= _CLASSES.keys():
            ((name, fields),) = x.items()
            return _CLASSES[name](*map(_decoded, fields))
        case dict():
            raise ValueError(f"it holds {str(x)[:100]}, which is no part of a model")
    return x


def described(blueprint: Blueprint) -> dict[str, Any]:
    if (size := sum(x.nbytes for x in blueprint.constants.values())) > MOST_CONSTANT_BYTES:
        raise ConversionError(
            f"the model holds {size:,} bytes in tensors that are not in its state_dict, and the "
            f"limit is {MOST_CONSTANT_BYTES:,}; register those as buffers, and convert it again"
        )
    return {"version": VERSION, "blueprint": _encoded(blueprint)}


def blueprint_from(description: Mapping[str, Any]) -> Blueprint:
    if (version := description.get("version")) != VERSION:
        raise ValueError(
            f"it is a converted model of version {version!r}, and this xgnn reads versions up to "
            f"{VERSION}; upgrade xgnn"
        )
    blueprint = _decoded(description["blueprint"])
    if not isinstance(blueprint, Blueprint):
        raise ValueError("it holds no converted model")
    for op in {step.op for own in blueprint.programs() for step in own.steps} - RULES.keys():
        raise ValueError(f"it has the step {str(op)[:100]!r}, which this xgnn lacks; upgrade xgnn")
    return blueprint


copyreg.pickle(Blueprint, lambda blueprint: (blueprint_from, (described(blueprint),)))
