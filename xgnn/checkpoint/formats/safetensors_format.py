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
    check_fits_in_memory,
    flattened,
    unflattened,
    version_of,
)

_CHECKSUMS = "xgnn.crc32"


def _checksum(array: NDArray[Any]) -> list[int]:
    return [array.nbytes, zlib.crc32(array.reshape(-1).view(np.uint8).data)]


def read(path: Path) -> Checkpoint:
    check_fits_in_memory(path.stat().st_size)
    # Mapping the file would hold it in memory twice.
    with safetensors.safe_open(path, "numpy", backend="pread") as file:
        metadata = file.metadata() or {}
        version_of(metadata)
        expected, arrays, found = json.loads(metadata.get(_CHECKSUMS, "{}")), {}, {}
        with ThreadPoolExecutor() as threads:
            for name in file.keys():  # noqa: SIM118
                arrays[name] = file.get_tensor(name)
                if name in expected and expected[name][0] == arrays[name].nbytes:
                    found[name] = threads.submit(_checksum, arrays[name])
    if changed := [name for name, check in found.items() if check.result() != expected[name]]:
        raise Refusal(
            f"it is damaged: {changed[0]} does not match its checksum. If you edited it, "
            f"remove {_CHECKSUMS} from its metadata"
        )
    return unflattened(arrays, metadata)


def write(checkpoint: Checkpoint, path: Path) -> None:
    arrays, metadata = flattened(checkpoint)
    dense = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with ThreadPoolExecutor() as threads:
        checksums = dict(zip(dense, threads.map(_checksum, dense.values()), strict=True))
    safetensors.numpy.save_file(dense, path, metadata | {_CHECKSUMS: json.dumps(checksums)})
