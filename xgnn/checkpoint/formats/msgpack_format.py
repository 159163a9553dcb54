"""What `flax.serialization` writes.

Flax's own functions hold three copies of a file, so these stream it. An array is an extension that
packs (shape, dtype's name, bytes), and a large one is a dict of flat pieces.
"""

import json
import math
from pathlib import Path
from typing import BinaryIO

import ml_dtypes  # noqa: F401  (gives NumPy the names of its dtypes)
import msgpack
import numpy as np

from xgnn.checkpoint.contents import Checkpoint, Refusal
from xgnn.checkpoint.formats import trees

_ARRAY, _SCALAR = 1, 3
_IN_PIECES = "__msgpack_chunked_array__"
_PIECE_BYTES = 1 << 20  # msgpack copies a piece several times, which is cheap inside the cache


def _array(code: int, packed: bytes) -> object:
    if code not in (_ARRAY, _SCALAR):
        return msgpack.ExtType(code, packed)
    shape, dtype, content = msgpack.unpackb(packed)
    return np.frombuffer(content, dtype).reshape(shape)


def _joined(entries: trees.Tree) -> object:
    if _IN_PIECES not in entries:
        return entries
    pieces, shape = entries["chunks"], entries["shape"]
    whole = np.empty(end := sum(piece.size for piece in pieces.values()), pieces["0"].dtype)
    while pieces:  # each is freed as it is copied, the newest first, so that the heap can shrink
        piece = pieces.pop(str(len(pieces) - 1))
        whole[end - piece.size : end], end = piece, end - piece.size
    return whole.reshape([shape[str(axis)] for axis in range(len(shape))])


def read(path: Path) -> Checkpoint:
    size = path.stat().st_size
    hooks = {"ext_hook": _array, "object_hook": _joined, "strict_map_key": False}
    with path.open("rb") as file:
        unpacker = msgpack.Unpacker(file, max_buffer_size=max(size, 1024), **hooks)
        tree = unpacker.unpack()
        if unpacker.tell() != size:
            raise Refusal("it is truncated, damaged or in another format")
    if not isinstance(tree.get("xgnn"), dict) or "metadata" not in tree["xgnn"]:
        return trees.foreign(tree)
    metadata = json.loads(tree["xgnn"].pop("metadata").tobytes())
    return trees.from_own_arrays(trees.flat(tree), metadata)


def _pack(value: object, packer: msgpack.Packer, file: BinaryIO) -> None:
    """Writes a tree. One packer serves every array, since fresh memory costs more than a copy."""
    if isinstance(value, np.ndarray) and value.nbytes > _PIECE_BYTES:
        pieces = np.array_split(value.reshape(-1), math.ceil(value.nbytes / _PIECE_BYTES))
        shape, chunks = dict(enumerate(value.shape)), dict(enumerate(pieces))
        value = {_IN_PIECES: True, "shape": shape, "chunks": chunks}
    if isinstance(value, np.ndarray):
        content = value.ravel().view(np.uint8).data
        packer.pack((value.shape, value.dtype.name, content))
        value = msgpack.ExtType(_ARRAY, packer.bytes())
        packer.reset()
    if isinstance(value, dict):
        file.write(msgpack.Packer().pack_map_header(len(value)))
        for key, member in value.items():
            file.write(msgpack.packb(str(key)))
            _pack(member, packer, file)
    else:
        packer.pack(value)
        file.write(packer.getbuffer())
        packer.reset()


def write(checkpoint: Checkpoint, path: Path) -> None:
    arrays, metadata = trees.own_arrays(checkpoint)
    if any(keys == ("xgnn",) or keys[:2] == trees.METADATA for keys in arrays):
        raise Refusal("msgpack keeps the metadata at xgnn.metadata; rename the model's xgnn")
    tree = trees.nested(arrays | {trees.METADATA: trees.as_bytes(metadata)})
    with path.open("wb") as file:
        _pack(tree, msgpack.Packer(autoreset=False), file)
