"""What `flax.serialization` writes.

Flax's own functions hold three copies of a file, so these stream it. An array is an extension that
packs (shape, dtype's name, bytes), and a large one is a dict of flat pieces.
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the names of its dtypes)
import msgpack
import numpy as np

from xgnn.checkpoint.contents import Checkpoint, Refusal, check_fits_in_memory
from xgnn.checkpoint.formats import trees

_ARRAY, _SCALAR = 1, 3
_IN_PIECES = "__msgpack_chunked_array__"
_PIECE_BYTES = 1 << 24
_BYTES_HEADERS = {0xC4: 2, 0xC5: 3, 0xC6: 5}  # their lengths


def _array(code: int, packed: bytes) -> Any:
    if code not in (_ARRAY, _SCALAR):
        return msgpack.ExtType(code, packed)
    header = msgpack.Unpacker()
    header.feed(packed[:1024])
    header.read_array_header()
    shape, dtype = header.unpack(), np.dtype(header.unpack())
    start = header.tell() + _BYTES_HEADERS[packed[header.tell()]]
    if len(packed) - start != math.prod(shape) * dtype.itemsize:
        raise Refusal(f"it is damaged: an array of shape {shape} has {len(packed) - start} bytes")
    return np.frombuffer(packed, dtype, offset=start).reshape(shape)


def _joined(entries: dict[Any, Any]) -> Any:
    if _IN_PIECES not in entries:
        return entries
    pieces, shape = entries["chunks"], entries["shape"]
    whole = np.empty(sum(piece.size for piece in pieces.values()), pieces["0"].dtype)
    start = 0
    for place in range(len(pieces)):
        piece = pieces.pop(str(place))
        whole[start : (start := start + piece.size)] = piece
    return whole.reshape([shape[str(axis)] for axis in range(len(shape))])


def read(path: Path) -> Checkpoint:
    size = path.stat().st_size
    check_fits_in_memory(size)
    hooks = {"ext_hook": _array, "object_hook": _joined, "strict_map_key": False}
    with path.open("rb") as file:
        unpacker = msgpack.Unpacker(file, max_buffer_size=max(size, 1024), **hooks)
        tree = unpacker.unpack()
        if unpacker.tell() != size:
            raise Refusal("it is truncated, damaged or in another format")
    if not isinstance(tree.get("xgnn"), dict) or "metadata" not in tree["xgnn"]:
        return trees.foreign(tree)
    metadata = json.loads(tree["xgnn"].pop("metadata").tobytes())
    return trees.from_own_tree(tree, metadata)


def _packed(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, np.ndarray) and value.nbytes > _PIECE_BYTES:
        pieces = np.array_split(value.reshape(-1), math.ceil(value.nbytes / _PIECE_BYTES))
        value = {
            _IN_PIECES: True,
            "shape": dict(enumerate(value.shape)),
            "chunks": dict(enumerate(pieces)),
        }
    if isinstance(value, Mapping):
        yield msgpack.Packer().pack_map_header(len(value))
        for key, member in value.items():
            yield msgpack.packb(str(key))
            yield from _packed(member)
    elif isinstance(value, np.ndarray):
        # The headers of an extension and of bytes, with 32-bit lengths. `packb` would copy thrice.
        header = msgpack.packb((value.shape, value.dtype.name, None))[:-1]
        header += struct.pack(">BI", 0xC6, value.nbytes)
        yield struct.pack(">BIb", 0xC9, len(header) + value.nbytes, _ARRAY) + header
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    else:
        yield msgpack.packb(value)


def write(checkpoint: Checkpoint, path: Path) -> None:
    tree, metadata = trees.own_tree(checkpoint)
    shared = tree.setdefault("xgnn", {})  # an NNX model may have a layer of that name
    if not isinstance(shared, dict) or "metadata" in shared:
        raise Refusal("msgpack keeps the metadata at xgnn.metadata; rename the model's xgnn")
    shared["metadata"] = trees.as_bytes(metadata)
    with path.open("wb") as file:
        file.writelines(_packed(tree))
