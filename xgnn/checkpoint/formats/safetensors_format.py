"""safetensors, which is xgnn's own format. It has no checksums, so those go in its metadata."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the bfloat16 that safetensors asks for by name)
import numpy as np
import safetensors
import safetensors.numpy

from xgnn.checkpoint.contents import Checkpoint, Refusal, Weights
from xgnn.checkpoint.formats.flat import flattened, unflattened, with_checksums

_KINDS = {"F": "float", "I": "int", "U": "uint"}
_DTYPES = {
    f"{code}{bits}": f"{kind}{bits}" for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)
}
_DTYPES |= {"BF16": "bfloat16", "BOOL": "bool", "C64": "complex64"}
_DTYPES |= {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def _mapped(path: Path, file: Any) -> Weights:
    """The arrays as views of the file, whose layout safetensors has checked. It would copy them."""
    content = np.memmap(path, np.uint8, "r").view(np.ndarray)
    start, arrays = 8 + int.from_bytes(content[:8].tobytes(), "little"), {}
    for name in file.offset_keys():
        stored = file.get_slice(name)
        if stored.get_dtype() not in _DTYPES:
            raise Refusal(f"{name} has dtype {stored.get_dtype()}, which NumPy has no name for")
        arrays[name] = np.ndarray(stored.get_shape(), _DTYPES[stored.get_dtype()], content, start)
        start += arrays[name].nbytes
    return dict(sorted(arrays.items()))


def read(path: Path) -> Checkpoint:
    with safetensors.safe_open(path, "numpy") as file:
        return unflattened(_mapped(path, file), file.metadata() or {})


def write(checkpoint: Checkpoint, path: Path) -> None:
    arrays, metadata = flattened(checkpoint)
    dense = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    safetensors.numpy.save_file(dense, path, with_checksums(dense, metadata))
