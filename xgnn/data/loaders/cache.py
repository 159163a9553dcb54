"""Keeps a slow result in a folder, under a name that changes with all that it depends on."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.files.atomic import replacing

Folder = str | os.PathLike[str] | None


def remembered(
    folder: Folder,
    name: str,
    edges: NDArray[np.integer],
    options: tuple[object, ...],
    compute: Callable[[], NDArray[Any]],
) -> NDArray[Any]:
    """The result of `compute`, cached in `folder`. A missing or damaged file is computed again."""
    if folder is None:
        return compute()
    digest = hashlib.sha256(np.ascontiguousarray(edges, np.int64).data)
    digest.update(repr(options).encode())
    path = Path(folder).expanduser() / f"{name}-{digest.hexdigest()[:16]}.npz"
    try:
        with path.open("rb") as file:
            return np.load(file)["result"]  # type: ignore[no-any-return]
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        result = compute()
    with replacing(path) as new, new.open("wb") as file:
        np.savez(file, result=result)
    return result
