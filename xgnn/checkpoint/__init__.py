"""Saves, loads and transfers weights among torch, NNX and Linen. See docs/checkpoints.md."""

import os
from typing import Any, TypeVar

from xgnn.checkpoint import files, models

__all__ = ["load", "save", "transfer"]

Model = TypeVar("Model")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes a torch module or state dict, an NNX module, or Linen variables as safetensors.

    A file that is already at `path` is replaced only by a complete new one.
    """
    files.write(models.weights_of(model), path)


def load(model: Model, path: str | os.PathLike[str]) -> Model:
    """Gives `model` the file's weights, with their dtypes, and returns it.

    Linen variables and state dicts come back as new dicts. If a name or shape does not match, the
    error lists them all and the model is left as it was.
    """
    return models.with_weights(model, files.read(path), os.fspath(path))


def transfer(source: Any, target: Model) -> Model:
    """Copies the weights of `source` into `target` as `load` does, and returns the target."""
    return models.with_weights(target, models.weights_of(source), "the source")
