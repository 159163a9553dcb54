"""The files that write_files.py stored with release 0.1.0."""

import pickle
import tarfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from packaging.version import Version
from release.own_layers import arrays

with tarfile.open(Path(__file__).parents[1] / "files" / "release-0.1.0.tar.xz") as tar:
    FILES = {member.name: tar.extractfile(member).read() for member in tar}


def _needs(**writers):
    older = [name for name, wrote in writers.items() if Version(version(name)) < Version(wrote)]
    return pytest.mark.skipif(bool(older), reason=f"a newer {' and '.join(older)} wrote the file")


# These libraries do not read what their later versions wrote.
needs_jax = _needs(jax="0.10.2", flax="0.12.8")
needs_torch = _needs(torch="2.13")


def stored(name):
    return pickle.loads(FILES[name])


def members(folder, having=""):
    """The names in a folder; or those of its folders that have a certain file."""
    paths = [name.split("/") for name in FILES if name.startswith(f"{folder}/")]
    return sorted({path[1] for path in paths if not having or path[-1] == having})


def assert_gives(result, expected):
    for found, wanted in zip(arrays(result), expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(found, wanted)
