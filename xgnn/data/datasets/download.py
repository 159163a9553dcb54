"""Fetch one file so that it ends up whole and valid, or not at all."""

import http.client
import os
import sys
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

TIMEOUT_SECONDS = 30.0
# The reply is held in memory until it has been checked.
MAX_BYTES = 256 << 20


def download(url: str, path: Path, check: Callable[[bytes], object]) -> None:
    """Save `url` as `path`, unless `check` raises a ValueError for what arrives."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        content = _fetch(url, path.name)
        check(content)
        write_atomically(path, content)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise OSError(
            f"could not download {path.name} from {url} into {path.parent}: {_cause(error)}. "
            f"Try again, or fetch the file by hand and save it as {path}"
        ) from error


def _fetch(url: str, label: str) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        length = response.headers.get("Content-Length", "").strip()
        total = int(length) if length.isdecimal() else None
        with tqdm(desc=label, total=total, unit="B", unit_scale=True, file=sys.stderr) as bar:
            while chunk := response.read(1 << 16):
                content += chunk
                bar.update(len(chunk))
                if len(content) > MAX_BYTES:
                    raise OSError(f"the reply is larger than the limit of {MAX_BYTES} bytes")
    # http.client takes an early close for the end of the body when it is read in pieces.
    if total is not None and len(content) < total:
        raise OSError(f"the reply is truncated: {len(content)} of {total} bytes arrived")
    return bytes(content)


def write_atomically(path: Path, content: bytes) -> None:
    # A unique name lets several processes download at once. mkstemp would ignore the umask, and
    # leave a file in a shared folder that only its owner can read.
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    file = partial.open("xb")
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    if isinstance(error, urllib.error.HTTPError):
        error.close()
        return f"the server answered {error.code} {error.reason}"
    reason = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(reason, TimeoutError):
        return f"timed out after {TIMEOUT_SECONDS:g} s without data"
    if isinstance(reason, http.client.IncompleteRead):
        return "the reply is truncated"
    return str(reason)
