"""The part of `xgnn convert` that imports a torch model and its example, and converts it."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from xgnn import checkpoint
from xgnn.checkpoint import files
from xgnn.files.atomic import is_same_file
from xgnn.porting.arguments import is_record
from xgnn.spec.hosts import host_of


def _capacity(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if not count.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=NUMBER")
    return name, int(count)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("to convert a torch model to JAX").add_argument
    add(
        "--example",
        metavar="INPUTS",
        help="the inputs of one call of the model: MODULE:NAME of a tuple of arguments, a dict of "
        "keyword arguments, a Data, or a function that returns one of those; or a file of arrays "
        "that are named like the arguments",
    )
    add("--weights", metavar="FILE", help="a checkpoint to load into the model first")
    add(
        "--capacity",
        type=_capacity,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="the largest value, under jit, of a size that the model computes from its inputs, "
        "such as the number of graphs; may be repeated",
    )


def _imported(name: str) -> Any:
    """The object at MODULE:NAME. A class or a function is called, and its result is returned."""
    if ":" not in name:
        raise ValueError(f"{name} is not of the form MODULE:NAME, such as models:Net")
    sys.path.insert(0, os.getcwd())  # as `python -m` does
    try:
        found = pkgutil.resolve_name(name)
        is_maker = callable(found) and host_of(found) is None and not is_record(found)
        return found() if is_maker else found
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name} cannot be imported, or called with no arguments: {error}"
        ) from None
    finally:
        sys.path.remove(os.getcwd())


def _example(name: str) -> tuple[tuple[object, ...], Mapping[str, Any]]:
    found = files.read(name).weights if os.path.exists(name) or ":" not in name else _imported(name)
    if isinstance(found, Mapping):
        return (), found
    return (tuple(found) if type(found) in (tuple, list) else (found,)), {}


def run(arguments: argparse.Namespace, format: str) -> int:
    from xgnn.flax import from_torch

    if arguments.rename or arguments.drop or arguments.weights_only:
        raise ValueError("--rename, --drop and --weights-only are for checkpoints, not for a model")
    destination = arguments.destination
    files.format_to_write(destination, format)
    for given in filter(None, (arguments.weights, arguments.example)):
        if is_same_file(given, destination):
            raise ValueError(f"{destination} is read too; choose another DST")
    model, (args, kwargs) = _imported(arguments.source), _example(arguments.example)
    if getattr(host_of(model), "name", None) != "torch":
        raise ValueError(
            f"{arguments.source} gives a {type(model).__name__}; expected a torch module"
        )
    if arguments.weights:
        checkpoint.load(model, arguments.weights)
    try:
        twin = from_torch(model.eval(), *args, **kwargs)
    except TypeError as error:  # the example does not fit
        raise ValueError(error) from None
    twin.set_capacities(**dict(arguments.capacity))
    checkpoint.save(twin, destination, format=format)
    print(f"Converted {type(model).__name__}; it agrees with torch on the example")
    for name, capacity in twin.capacities.items():
        print(f"Under jit, the size {name} has a capacity of {capacity}; --capacity changes that")
    print(f"Wrote it to {destination}; open it with xgnn.checkpoint.rebuild(path, 'flax')")
    return 0
