"""Writes a file or a folder so that a reader, or a crash, finds the old one or the new one."""

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    """Whether writing one path would replace the other. Either may be missing."""
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def _exchange(new: Path, old: Path) -> None:
    """Swaps two folders, in one step on Linux. Elsewhere the old one is NAME.old for a moment."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None or rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _RENAME_EXCHANGE):
        aside = old.rename(old.with_name(f"{old.name}.old"))
        try:
            new.rename(old)
        finally:
            aside.rename(new if old.exists() else old)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` if the block ends without an error.

    A replaced file keeps its permissions, and a link stays a link. Missing folders are made.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".xgnn-", path.parent, True) as workshop:
        yield (new := Path(workshop, "new"))
        blank = Path(workshop, "blank")  # it follows the umask, which safetensors does not
        blank.mkdir() if new.is_dir() else blank.touch()
        new.chmod((path if path.exists() else blank).stat().st_mode)
        for member in (*new.rglob("*"), new):
            descriptor = os.open(member, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        _exchange(new, path) if new.is_dir() and path.is_dir() else new.replace(path)
