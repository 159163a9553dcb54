"""Fetch one file so that it ends up whole and valid, or not at all."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from xgnn.files.atomic import replacing

TIMEOUT_SECONDS = 30.0
MAX_BYTES = 256 << 20  # the reply is held in memory until it has been checked


def download(url: str, path: Path, check: Callable[[bytes], object]) -> None:
    """Save `url` as `path`, unless `check` raises a ValueError for what arrives."""
    try:
        with replacing(path) as new:
            check(content := _fetch(url, path.name))
            new.write_bytes(content)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise OSError(
            f"could not download {path.name} from {url} into {path.parent}: {_cause(error)}. "
            f"Try again, or fetch the file by hand and save it as {path}"
        ) from error


def _fetch(url: str, label: str) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
        total = getattr(reply, "length", None)
        with tqdm(desc=label, total=total, unit="B", unit_scale=True) as bar:
            while chunk := reply.read(1 << 16):
                content += chunk
                bar.update(len(chunk))
                if len(content) > MAX_BYTES:
                    raise OSError(f"the reply is larger than the limit of {MAX_BYTES} bytes")
    # http.client takes an early close for the end of the body when it is read in pieces.
    if len(content) < (total or 0):
        raise http.client.IncompleteRead(b"")
    return bytes(content)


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
