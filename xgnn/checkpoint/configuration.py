"""A built-in spec as JSON. Names in a file are looked up in fixed tables, and never imported."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xgnn import layers, ops
from xgnn.checkpoint.contents import Checkpoint
from xgnn.checkpoint.names import owner_of
from xgnn.layers.models import Hetero
from xgnn.ops.frameworks import framework_of
from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.arrays import as_numpy
from xgnn.spec.hosts import host_named, host_of
from xgnn.spec.layer import option_names
from xgnn.spec.modules import is_as_built, is_generated, parts_in, spec_of

_PUBLIC = {name: getattr(library, name) for library in (ops, layers) for name in library.__all__}
_CLASSES = {n: x for n, x in _PUBLIC.items() if isinstance(x, type) and issubclass(x, Layer)}
_CLASSES["to_hetero"] = Hetero
_FUNCTIONS = {name: x for name, x in _PUBLIC.items() if not isinstance(x, type)} | {"abs": abs}
_NAMES = {id(value): name for name, value in (*_CLASSES.items(), *_FUNCTIONS.items())}
# The options that say how many parts to make, and the most that a file may ask for.
_COUNTS = (
    "num_layers",
    "depth",
    "K",
    "towers",
    "pre_layers",
    "post_layers",
    "num_interactions",
    "num_gaussians",
    "num_encoder_blocks",
    "num_decoder_blocks",
    "max_degree",
    "powers",
    "FiLMConv.num_relations",  # in other layers it is only the length of an array
)
_MOST = 10_000


class _NotData(Exception):
    """The model holds something that JSON cannot describe, such as a user's function."""


def _name(value: object) -> str:
    if id(value) not in _NAMES:
        raise _NotData
    return _NAMES[id(value)]


def _encoded(value: object, seen: set[int]) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if host_of(value):
        if not is_generated(value) or id(value) in seen:  # a module that is used twice is tied
            raise _NotData
        seen.add(id(value))
        value = spec_of(value)
    if isinstance(value, Layer):
        name = _name(type(value))
        options = {key: _encoded(getattr(value, key), seen) for key in option_names(type(value))}
        return {"layer": name, "options": options}
    if type(value) is list or type(value) is tuple:
        return {type(value).__name__: [_encoded(member, seen) for member in value]}
    if isinstance(value, Mapping):
        return {"dict": [[_encoded(k, seen), _encoded(v, seen)] for k, v in value.items()]}
    if framework_of(value) or isinstance(value, np.ndarray):
        return {"array": as_numpy(value).tolist(), "dtype": as_numpy(value).dtype.name}
    return {"class" if isinstance(value, type) else "function": _name(value)}


def of(members: Mapping[str, object]) -> Any:
    """The JSON that describes a model with these modules. None if it needs a user's code."""
    if (host := host_of(members.get(""))) and (found := host.description(members[""])):
        return {"converted": found}
    with contextlib.suppress(_NotData):
        if is_as_built(members):
            return _encoded(spec_of(members[""]), set())
    return None


def _known(table: Mapping[str, object], name: str) -> Any:
    if name not in table:
        raise ValueError(f"it names {str(name)[:100]!r}, which this xgnn does not have")
    return table[name]


def _check_count(key: str, option: object) -> None:
    counts = option if isinstance(option, list | tuple) else [option]
    if any(isinstance(count, int) and count > _MOST for count in counts):
        raise ValueError(f"its {key} is {str(option)[:100]}; the limit is {_MOST}")


def decoded(value: object) -> Any:
    match value:
        case {"layer": name, "options": dict(options)}:
            options = {key: decoded(option) for key, option in options.items()}
            for key, option in options.items():
                if key in _COUNTS or f"{name}.{key}" in _COUNTS:
                    _check_count(key, option)
            return _known(_CLASSES, name)(**options)
        case {"list": list(members)}:
            return [decoded(member) for member in members]
        case {"tuple": list(members)}:
            return tuple(decoded(member) for member in members)
        case {"dict": list(pairs)}:
            return {decoded(key): decoded(member) for key, member in pairs}
        case {"array": values, "dtype": str(dtype)}:
            return np.array(values, dtype)
        case {"class": name}:
            return _known(_CLASSES, name)
        case {"function": name}:
            return _known(_FUNCTIONS, name)
        case dict() | list():
            raise ValueError(f"it holds {str(value)[:100]}, which is no option")
    return value


def _arrays_in(spec: Layer, path: str = "") -> Iterator[tuple[str, Parameter | Buffer]]:
    for name, part in parts_in(spec, path):
        if isinstance(part, Parameter | Buffer):
            yield name, part
        elif isinstance(part, Layer):
            yield from _arrays_in(part, name)


def blank_model(stored: Checkpoint, origin: str, host: str, rngs: object) -> Any:
    """Builds the described model, unless it would need more weights than the checkpoint has."""
    if stored.spec is None:
        raise ValueError(
            f"{origin} does not describe its model, as only a converted one or one made of "
            "built-in layers can; make the model, and use xgnn.checkpoint.load"
        )
    try:
        if "converted" in stored.spec:
            return host_named(host).described(stored.spec["converted"], stored.weights, rngs)
        spec, room = decoded(stored.spec), sum(x.size for x in stored.weights.values())
        waiting, arrays = set(map(owner_of, stored.unshaped)), {}
        for name, part in _arrays_in(spec):
            if name in stored.unshaped:
                continue
            room -= math.prod(abs(length) for length in part.shape)
            if name not in stored.weights or room < 0:
                raise ValueError(f"the weights have no {name} of shape {list(part.shape)}")
            if owner_of(name) not in waiting:
                shape = stored.weights[name].shape if -1 in part.shape else part.shape
                arrays[name] = dataclasses.replace(part, shape=shape)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        MemoryError,
    ) as error:
        raise ValueError(f"the model that {origin} describes cannot be made: {error}") from None
    return host_named(host).build(spec, arrays, rngs)
