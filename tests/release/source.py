"""The source and the docs of the last release, from the repository's history."""

import functools
import io
import subprocess
import zipfile
from pathlib import Path

from support.backends import unavailable

ROOT = Path(__file__).parents[2]
RELEASE = "3b844c2"


@functools.cache
def released():
    """Its tree, as a `zipfile.Path`."""
    command = ["git", "archive", "--format=zip", "-0", RELEASE]
    done = subprocess.run(command, cwd=ROOT, capture_output=True)
    if done.returncode:
        unavailable(f"this needs a clone that has commit {RELEASE}: {done.stderr.decode()}")
    return zipfile.Path(zipfile.ZipFile(io.BytesIO(done.stdout)))
