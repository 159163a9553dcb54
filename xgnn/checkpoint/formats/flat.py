"""A checkpoint as named arrays and metadata, as docs/checkpoint-format.md specifies it."""

import json
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Checkpoint, Module, Moments, Refusal, Weights, ties_of

NEWEST_VERSION = 2
VERSION_KEY = "xgnn.format_version"
TIED_PREFIX = "xgnn.tied."  # followed by a name; the value is the first name of the same weight
OPTIMIZER_PREFIX = "xgnn.optimizer."  # followed by a slot, a dot, and the weight's name
_OF_ARRAYS, _OF_METADATA = "xgnn.crc32", "xgnn.metadata_crc32"
# The fields of a checkpoint that are stored as JSON, each under "xgnn." and its name.
_FIELDS = {"host": str, "modules": dict, "buffers": list, "aliases": dict, "spec": dict}
_FIELDS |= {"unshaped": list}


def flattened(checkpoint: Checkpoint) -> tuple[Weights, dict[str, str]]:
    """All the arrays, and the metadata as text, under the oldest format version that suffices."""
    arrays, moments = dict(checkpoint.weights), checkpoint.moments()
    described = {key: getattr(checkpoint, key) for key in _FIELDS}
    described["unshaped"] = checkpoint.unshaped or None
    if moments is not None:
        for slot, values in moments.slots.items():
            arrays |= {f"{OPTIMIZER_PREFIX}{slot}.{name}": x for name, x in values.items()}
        fields = {k: v for k, v in vars(moments).items() if k != "slots"}
        # A key of its own, since xgnn 0.1 ignores a key that it does not know, but not a field.
        described |= {"injected": fields.pop("injected"), "optimizer": fields}
    encoder = json.JSONEncoder(default=lambda scalar: scalar.item())  # a setting may be NumPy's
    metadata = {f"xgnn.{k}": encoder.encode(v) for k, v in described.items() if v not in (None, {})}
    metadata |= {TIED_PREFIX + name: first for name, first in ties_of(arrays).items()}
    return arrays, {VERSION_KEY: "1" if moments is None else str(NEWEST_VERSION)} | metadata


def _array_checksums(arrays: Weights) -> dict[str, list[int]]:
    def of(array: NDArray[np.generic]) -> list[int]:
        return [array.nbytes, zlib.crc32(array.ravel().view(np.uint8).data)]

    with ThreadPoolExecutor() as threads:
        return dict(zip(arrays, threads.map(of, arrays.values()), strict=True))


def _metadata_checksum(arrays: Weights, metadata: Mapping[str, str]) -> str:
    own = {k: v for k, v in metadata.items() if k.startswith("xgnn.") and k != _OF_METADATA}
    layouts = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    return str(zlib.crc32(json.dumps([own, layouts], sort_keys=True).encode()))


def with_checksums(arrays: Weights, metadata: Mapping[str, str]) -> dict[str, str]:
    """The metadata for a container that has no checksums of its own."""
    metadata = {**metadata, _OF_ARRAYS: json.dumps(_array_checksums(arrays))}
    return metadata | {_OF_METADATA: _metadata_checksum(arrays, metadata)}


def _check_sums(arrays: Weights, metadata: Mapping[str, str], is_tree: bool) -> None:
    expected = json.loads(metadata[_OF_ARRAYS])
    found = _array_checksums(
        {n: x for n, x in arrays.items() if expected.get(n, [-1])[0] == x.nbytes}
    )
    changed = [name for name, checksum in found.items() if checksum != expected[name]]
    sizes = sorted(size for size, _ in expected.values())
    is_edited = not is_tree and sizes != sorted(x.nbytes for x in arrays.values())
    rest = _metadata_checksum(arrays, metadata)
    if not is_edited and metadata.get(_OF_METADATA, rest) != rest:
        changed.append("a name, a shape, a dtype or the metadata")
    if changed:
        raise Refusal(
            f"it is damaged: {changed[0]} does not match its checksum. If you edited it, "
            f"remove {_OF_ARRAYS} from its metadata"
        )


def version_of(metadata: Mapping[str, str]) -> int | None:
    version = metadata.get(VERSION_KEY)
    if version not in (None, *map(str, range(1, NEWEST_VERSION + 1))):
        raise Refusal(
            f"it has checkpoint format version {version!r}, and this xgnn reads versions up to "
            f"{NEWEST_VERSION}; upgrade xgnn"
        )
    return None if version is None else int(version)


def unflattened(arrays: Weights, metadata: Mapping[str, str], is_tree: bool = False) -> Checkpoint:
    """The checkpoint that `flattened` gave. It refuses a newer version or a wrong checksum.

    `is_tree` is for msgpack and Orbax, which store a tied weight only once. In the other formats,
    damage cannot change an array's size unnoticed, so an array that was added, removed or resized
    counts as a deliberate edit.
    """
    version, arrays = version_of(metadata), dict(arrays)
    if _OF_ARRAYS in metadata:
        _check_sums(arrays, metadata, is_tree)
    for key, first in metadata.items():
        name = key.removeprefix(TIED_PREFIX)
        if name != key and (is_tree or (first in arrays and name in arrays)):
            arrays[name] = arrays[first]
    found: dict[str, Any] = {}
    for key, kind in (_FIELDS | {"optimizer": dict, "injected": dict}).items():
        if (value := json.loads(metadata.get(f"xgnn.{key}", "null"))) is not None:
            if not isinstance(value, kind):
                raise Refusal(f"its xgnn.{key} is damaged")
            found[key] = value
    injected, modules = found.pop("injected", {}), found.get("modules", {}).items()
    found["modules"] = {path: Module(str(module[0]), dict(module[1])) for path, module in modules}
    if "optimizer" in found:
        found["optimizer"] = moments = Moments(slots={}, injected=injected, **found["optimizer"])
        for key in [key for key in arrays if key.startswith(OPTIMIZER_PREFIX)]:
            slot, _, name = key.removeprefix(OPTIMIZER_PREFIX).partition(".")
            moments.slots.setdefault(slot, {})[name] = arrays.pop(key)
    return Checkpoint(arrays, version=version, **found)
