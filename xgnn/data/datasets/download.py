"""Downloads one file.

pooch is not used, because it takes no file:// mirror, sets no limit on a reply's size, and saves
files that only their owner can read.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

TIMEOUT_SECONDS = 30.0
MAX_BYTES = 256 << 20  # the reply is held in memory until it has been checked


@contextlib.contextmanager
def downloaded(url: str, folder: Path, by_hand: str) -> Iterator[bytes]:
    """Yields the reply's bytes to a block that checks and saves them.

    A failure here or in the block becomes an `OSError`, whose advice ends with `by_hand`.
    """
    # These are slow to import, and most runs download nothing.
    from http.client import HTTPException, IncompleteRead
    from urllib.error import HTTPError
    from urllib.request import urlopen

    from tqdm import tqdm

    name, content = url.rpartition("/")[2], bytearray()
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
            total = getattr(reply, "length", None)
            with tqdm(desc=name, total=total, unit="B", unit_scale=True) as bar:
                while chunk := reply.read(1 << 16):
                    content += chunk
                    bar.update(len(chunk))
                    if len(content) > MAX_BYTES:
                        raise OSError(f"the reply is larger than the limit of {MAX_BYTES} bytes")
        if len(content) < (total or 0):  # read in pieces, an early close passes for the end
            raise IncompleteRead(b"")
        yield bytes(content)
    except (OSError, ValueError, HTTPException) as error:
        cause = (
            "the reply is truncated"
            if isinstance(error, IncompleteRead)
            else getattr(error, "reason", error)
        )
        if isinstance(error, HTTPError):
            error.close()
            cause = f"the server answered {error.code} {error.reason}"
        raise OSError(
            f"could not download {name} from {url} into {folder}: {cause}. "
            f"Try again, or fetch the file by hand and {by_hand}"
        ) from error
