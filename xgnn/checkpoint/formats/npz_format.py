"""NumPy's npz: the arrays under their dotted names, and the metadata as JSON."""

import json
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np

from xgnn.checkpoint.contents import Checkpoint, Refusal
from xgnn.checkpoint.formats import trees
from xgnn.checkpoint.formats.flat import flattened, unflattened
from xgnn.spec.arrays import as_numpy

_METADATA = "xgnn.metadata"
_USER_DEFINED = 2


def read(path: Path) -> Checkpoint:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if any(b"PK\1\2" in member.comment for member in archive.infolist()):
            raise Refusal("it is damaged: a comment runs over the list of its arrays")
        for member in archive.namelist():
            with archive.open(member) as file:
                if b"'|O'" in file.read(128):
                    raise Refusal(f"{member} holds pickled objects; save each array by its name")
                file.seek(0)
                array = as_numpy(np.lib.format.read_array(file, allow_pickle=False))
                if file.read(1):  # zipfile compares the checksum only at the member's end
                    raise Refusal(f"it is damaged: {member} is longer than its header says")
            # NumPy has no name for bfloat16, and stores it as two plain bytes.
            is_bfloat = array.dtype == np.dtype("V2")
            arrays[member[: -len(".npy")]] = array.view(ml_dtypes.bfloat16) if is_bfloat else array
    if _METADATA in arrays:
        metadata = json.loads(arrays.pop(_METADATA).tobytes())
        return unflattened(arrays, metadata)
    return trees.foreign(trees.nested({tuple(name.split("/")): x for name, x in arrays.items()}))


def write(checkpoint: Checkpoint, path: Path) -> None:
    arrays, metadata = flattened(checkpoint)
    for name, array in arrays.items():
        if array.dtype.isbuiltin == _USER_DEFINED and array.dtype != ml_dtypes.bfloat16:
            raise Refusal(f"{name} has dtype {array.dtype}, which npz cannot name")
    arrays[_METADATA] = trees.as_bytes(metadata)
    # np.savez takes names as keywords, and a weight may be called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
