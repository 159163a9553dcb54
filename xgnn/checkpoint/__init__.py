"""Moves weights and optimizer state among PyG and the hosts. See docs/checkpoints.md."""

import os
from collections.abc import Sequence
from typing import Any, TypedDict, TypeVar, Unpack, overload

from xgnn.checkpoint import configuration, files, fitting
from xgnn.checkpoint.fitting import ConversionWarning
from xgnn.checkpoint.names import Rename
from xgnn.checkpoint.verification import Report, verify
from xgnn.core.options import check_choice
from xgnn.files.names import publish
from xgnn.spec.hosts import host_names

__all__ = ["ConversionWarning", "Report", "load", "rebuild", "save", "transfer", "verify"]

Model = TypeVar("Model")
Location = str | os.PathLike[str]
Inputs = Sequence[object] | None


class _More(TypedDict, total=False):
    rename: Rename
    inputs: Inputs


def _check_order(model: object) -> None:
    if isinstance(model, str | os.PathLike):
        raise TypeError(
            f"model is the path {os.fspath(model)!r}; pass the model, and then the path"
        )


def save(
    model: object,
    path: Location,
    optimizer: object = None,
    *,
    format: str | None = None,
    inputs: Inputs = None,
) -> None:
    """Writes a checkpoint. What is already at `path` is replaced only by a complete new one.

    Args:
        model: a torch module or state dict, an NNX module, Linen variables or a bound module, or
            an Equinox module, alone or as the pair (module, state).
        path: the file, or the folder for Orbax. Missing folders above it are made.
        optimizer: one of `torch.optim`, an `nnx.Optimizer`, or from optax the pair
            (transformation, state) or the state alone.
        format: "safetensors", "torch", "orbax", "msgpack" or "npz". By default it is the one that
            the path's extension names, or else "safetensors".
        inputs: the arguments of a call, through which a bound Linen module shows its layers' types.
    """
    _check_order(model)
    if format is not None:
        check_choice("format", format, files.FORMATS)
    files.write(fitting.snapshot(model, optimizer, inputs), path, format)


@overload
def load(model: Model, path: Location, optimizer: None = None, **more: Unpack[_More]) -> Model: ...
@overload
def load(model: object, path: Location, optimizer: object, **more: Unpack[_More]) -> Any: ...
def load(
    model: object,
    path: Location,
    optimizer: object = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """Gives `model` the weights in a file of any format, with their dtypes, and returns it.

    The model keeps its mode, so call `eval()` before it predicts.

    Args:
        model: a torch or NNX module, which is updated; or any other model that `save` takes,
            which comes back new.
        path: a safetensors, torch, msgpack or npz file, or an Orbax folder. The format is told from
            the content, and no code in it is run.
        optimizer: one of `torch.optim` or an `nnx.Optimizer`, which is updated; or from optax the
            pair (transformation, state) or the state alone, for which a new state comes back.
        rename: from the start of a stored name to the model's, such as {"fc": "head.0"}, or to None
            to leave entries out; or a function of a weight's whole name.
        inputs: the arguments of a call, through which a bound Linen module shows its layers' types.

    Returns:
        The model; or, given an optax state, (model, state).

    Raises:
        ValueError: if the file is damaged or does not fit. All that does not fit is listed, and
            nothing is changed.
    """
    _check_order(model)
    return fitting.fit(files.read(path), os.fspath(path), model, optimizer, rename, inputs)


@overload
def transfer(
    source: object, target: Model, optimizers: None = None, **more: Unpack[_More]
) -> Model: ...
@overload
def transfer(
    source: object, target: object, optimizers: tuple[object, object], **more: Unpack[_More]
) -> Any: ...
def transfer(
    source: object,
    target: object,
    optimizers: tuple[object, object] | None = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """Copies one model's weights into another, as `save` and `load` do, but with no file.

    Args:
        source: any model that `save` takes.
        target: any model that `load` takes.
        optimizers: the source's and the target's, to copy that state too.
        rename: from the source's names to the target's, as in `load`.
        inputs: the arguments of a call, through which a bound Linen module shows its layers' types.

    Returns:
        The target; or, if its optimizer is an optax state, (target, state).
    """
    if optimizers is not None and (type(optimizers) not in (tuple, list) or len(optimizers) != 2):
        raise TypeError("optimizers must be a pair: the source's, and the target's")
    first, second = optimizers or (None, None)
    stored = fitting.snapshot(source, first, inputs)
    return fitting.fit(stored, "the source", target, second, rename, inputs)


def rebuild(path: Location, host: str, *, rngs: object = None) -> Any:
    """Makes the model that a checkpoint describes, with its weights. No code in the file is run.

    Args:
        path: a checkpoint that xgnn saved from a module made only of built-in layers; or, for
            "flax", from one that `xgnn.flax.from_torch` gave.
        host: "torch", "flax", "linen" or "equinox".
        rngs: an NNX module's `nnx.Rngs`, for dropout. By default the seed is 0.

    Returns:
        The module. Linen's is bound, and its `unbind()` gives the variables.
    """
    check_choice("host", host, host_names())
    stored, origin = files.read(path), os.fspath(path)
    model = configuration.blank_model(stored, origin, host, rngs)
    return fitting.fit(stored, origin, model, None, None, None)


publish(__name__)
