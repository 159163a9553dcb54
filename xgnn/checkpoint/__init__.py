"""Moves weights and optimizer state among PyG, torch, NNX and Linen. See docs/checkpoints.md."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar, overload

from xgnn.checkpoint import configuration, files, fitting
from xgnn.checkpoint.layouts import ConversionWarning
from xgnn.checkpoint.names import Rename
from xgnn.checkpoint.verification import Report, verify
from xgnn.layers.options import check_choice

__all__ = ["ConversionWarning", "Report", "load", "rebuild", "save", "transfer", "verify"]

Model = TypeVar("Model")
Location = str | os.PathLike[str]
Inputs = Sequence[Any] | None


def save(
    model: Any,
    path: Location,
    optimizer: Any = None,
    *,
    format: str = "safetensors",
    inputs: Inputs = None,
) -> None:
    """Writes a checkpoint. What is already at `path` is replaced only by a complete new one.

    Args:
        model: a torch module or state dict, an NNX module, or Linen variables or a bound module.
        optimizer: one of `torch.optim`, an `nnx.Optimizer`, or an optax state.
        format: "safetensors", "torch", "orbax", "msgpack" or "npz", whatever the extension.
        inputs: the arguments of a call, through which a bound Linen module shows its layers' types.
    """
    check_choice("format", format, files.FORMATS)
    files.write(fitting.snapshot(model, optimizer, inputs), path, format)


@overload
def load(
    model: Model,
    path: Location,
    optimizer: None = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Model: ...
@overload
def load(
    model: Any, path: Location, optimizer: Any, *, rename: Rename = None, inputs: Inputs = None
) -> Any: ...
def load(
    model: Any,
    path: Location,
    optimizer: Any = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """Gives `model` the weights in a file of any format, with their dtypes, and returns it.

    Dicts and bound Linen modules come back new. So does an optax state: with one, the result is
    (model, state). If anything does not fit, the error lists it all and nothing is changed.

    Args:
        optimizer, inputs: as in `save`.
        rename: from the start of a stored name to the model's, such as {"fc": "head.0"}, or to None
            to leave entries out; or a function of a whole name.
    """
    return fitting.fit(files.read(path), os.fspath(path), model, optimizer, rename, inputs)


@overload
def transfer(
    source: Any,
    target: Model,
    optimizers: None = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Model: ...
@overload
def transfer(
    source: Any,
    target: Any,
    optimizers: tuple[Any, Any],
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any: ...
def transfer(
    source: Any,
    target: Any,
    optimizers: tuple[Any, Any] | None = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """As `save` and `load`, with no file. `optimizers` is the source's and the target's."""
    if optimizers is not None and (type(optimizers) not in (tuple, list) or len(optimizers) != 2):
        raise TypeError("optimizers must be a pair: the source's, and the target's")
    first, second = optimizers or (None, None)
    stored = fitting.snapshot(source, first, inputs, with_spec=False)
    return fitting.fit(stored, "the source", target, second, rename, inputs)


def rebuild(path: Location, host: str, *, rngs: Any = None) -> Any:
    """The built-in layer or model that a checkpoint describes, with its weights.

    `host` is "torch", "flax" or "linen". The last gives a bound module, whose `unbind()` has the
    variables. `rngs` gives an NNX module its dropout stream; by default the seed is 0.
    """
    check_choice("host", host, ("torch", "flax", "linen"))
    stored, origin = files.read(path), os.fspath(path)
    model = configuration.blank_model(stored, origin, host, rngs)
    return fitting.fit(stored, origin, model, None, None, None)
