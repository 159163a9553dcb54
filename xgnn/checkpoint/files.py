"""The checkpoint file: safetensors, with PyG's keys and a format version in its metadata."""

import os
import uuid
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the bfloat16 that safetensors asks for by name)
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

# Tied weights are one array object under several names.
Weights = dict[str, NDArray[Any]]

FORMAT_VERSION = 1
VERSION_KEY = "xgnn.format_version"
TIED_PREFIX = "xgnn.tied."  # followed by a name; the value is the first name of the same weight


def write(weights: Weights, path: str | os.PathLike[str]) -> None:
    destination = Path(path).resolve()  # through a link, so that the link stays one
    if destination.is_dir():
        raise IsADirectoryError(f"{os.fspath(path)} is a folder; give the name of a file")
    destination.parent.mkdir(parents=True, exist_ok=True)
    dense = {name: np.require(array, requirements="C") for name, array in weights.items()}
    metadata = {VERSION_KEY: str(FORMAT_VERSION)}
    first_names: dict[int, str] = {}
    for name, array in weights.items():
        if first_names.setdefault(id(array), name) != name:
            metadata[TIED_PREFIX + name] = first_names[id(array)]
    partial = destination.with_name(f".xgnn-{uuid.uuid4().hex}.partial")
    try:
        partial.touch()
        mode = (destination if destination.exists() else partial).stat().st_mode
        safetensors.numpy.save_file(dense, partial, metadata)
        partial.chmod(mode)  # safetensors makes its files private
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(destination)
    except safetensors.SafetensorError as error:
        raise OSError(f"could not write {os.fspath(path)}: {error}") from None
    finally:
        partial.unlink(missing_ok=True)


def _what_it_is(start: bytes) -> str:
    if not start:
        return "it is empty"
    if start.startswith((b"PK\x03\x04", b"\x80\x02\x8a")):
        return (
            "it looks like a torch.save or npz file; for the former, use "
            "xgnn.checkpoint.transfer(torch.load(path, weights_only=True), model)"
        )
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    return "it is truncated, damaged or in another format"


def read(path: str | os.PathLike[str]) -> Weights:
    name = os.fspath(path)
    with open(path, "rb") as raw:  # for Python's own errors about a missing file or a folder
        start = raw.read(32)
    try:
        with safetensors.safe_open(name, framework="numpy") as file:
            # A plain safetensors file has no version, and reads as version 1.
            metadata = file.metadata() or {}
            version = metadata.get(VERSION_KEY, "1")
            if version != str(FORMAT_VERSION):
                raise ValueError(
                    f"{name} has checkpoint format version {version!r}, and this xgnn reads "
                    f"version {FORMAT_VERSION}; upgrade xgnn"
                )
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            return {k: weights.get(metadata.get(TIED_PREFIX + k, k), x) for k, x in weights.items()}
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{name} is not a checkpoint that xgnn can read: {_what_it_is(start)} ({error})"
        ) from None
