"""Checksums in the metadata, for the containers that have none of their own."""

import json
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Refusal, Weights

_OF_ARRAYS, _OF_THE_REST = "xgnn.crc32", "xgnn.metadata_crc32"


def _of_arrays(arrays: Weights) -> dict[str, list[int]]:
    def of(array: NDArray[np.generic]) -> list[int]:
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return [array.nbytes, zlib.crc32(content.data)]

    with ThreadPoolExecutor() as threads:
        return dict(zip(arrays, threads.map(of, arrays.values()), strict=True))


def _of_the_rest(arrays: Weights, metadata: Mapping[str, str]) -> str:
    own = {k: v for k, v in metadata.items() if k.startswith("xgnn.") and k != _OF_THE_REST}
    layouts = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    return str(zlib.crc32(json.dumps([own, layouts], sort_keys=True).encode()))


def added(arrays: Weights, metadata: Mapping[str, str]) -> dict[str, str]:
    """The metadata, with the checksums of these arrays and of itself."""
    metadata = {**metadata, _OF_ARRAYS: json.dumps(_of_arrays(arrays))}
    return metadata | {_OF_THE_REST: _of_the_rest(arrays, metadata)}


def check(arrays: Weights, metadata: Mapping[str, str], *, sizes_are_safe: bool = False) -> None:
    """Refuses a file that has changed since `added`. One without checksums passes.

    Where damage cannot change an array's size unnoticed, `sizes_are_safe` takes an array that was
    added, removed or resized for a deliberate edit, and checks only the other arrays.
    """
    if _OF_ARRAYS not in metadata:
        return
    expected = json.loads(metadata[_OF_ARRAYS])
    found = _of_arrays({n: x for n, x in arrays.items() if expected.get(n, [-1])[0] == x.nbytes})
    changed = [name for name, checksum in found.items() if checksum != expected[name]]
    sizes = sorted(size for size, _ in expected.values())
    is_edited = sizes_are_safe and sizes != sorted(x.nbytes for x in arrays.values())
    rest = _of_the_rest(arrays, metadata)
    if not is_edited and metadata.get(_OF_THE_REST, rest) != rest:
        changed.append("a name, a shape, a dtype or the metadata")
    if changed:
        raise Refusal(
            f"it is damaged: {changed[0]} does not match its checksum. If you edited it, "
            f"remove {_OF_ARRAYS} from its metadata"
        )
