"""safetensors, which is xgnn's own format. It has no checksums, so those go in its metadata."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the bfloat16 that safetensors asks for by name)
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from xgnn.checkpoint.contents import (
    Checkpoint,
    Refusal,
    Weights,
    check_fits_in_memory,
    flattened,
    unflattened,
    version_of,
)

_CHECKSUMS = "xgnn.crc32"
_KINDS = {"F": "float", "I": "int", "U": "uint"}
_DTYPES = {
    f"{code}{bits}": f"{kind}{bits}" for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)
}
_DTYPES |= {"BF16": "bfloat16", "BOOL": "bool", "C64": "complex64"}
_DTYPES |= {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def _checksums(arrays: Weights) -> dict[str, list[int]]:
    def of(array: NDArray[Any]) -> list[int]:
        return [array.nbytes, zlib.crc32(array.reshape(-1).view(np.uint8).data)]

    with ThreadPoolExecutor() as threads:
        return dict(zip(arrays, threads.map(of, arrays.values()), strict=True))


def _mapped(path: Path, file: Any) -> Weights:
    """Views of a file whose layout safetensors has checked. Its own reader would copy them."""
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
    check_fits_in_memory(path.stat().st_size)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        version_of(metadata)
        arrays = _mapped(path, file)
    expected = json.loads(metadata.get(_CHECKSUMS, "{}"))
    found = _checksums({n: x for n, x in arrays.items() if expected.get(n, [-1])[0] == x.nbytes})
    if changed := [name for name, check in found.items() if check != expected[name]]:
        raise Refusal(
            f"it is damaged: {changed[0]} does not match its checksum. If you edited it, "
            f"remove {_CHECKSUMS} from its metadata"
        )
    return unflattened(arrays, metadata)


def write(checkpoint: Checkpoint, path: Path) -> None:
    arrays, metadata = flattened(checkpoint)
    dense = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    safetensors.numpy.save_file(dense, path, metadata | {_CHECKSUMS: json.dumps(_checksums(dense))})
