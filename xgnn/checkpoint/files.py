"""Tells a file's format from its content, and writes any format atomically."""

import contextlib
import errno
import importlib
import importlib.util
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from xgnn.checkpoint.contents import Checkpoint, Refusal, check_fits_in_memory
from xgnn.files.atomic import replacing
from xgnn.files.placeholders import placeholder

# Each has a module in formats/ with `read(path)` and `write(checkpoint, path)`, and extensions.
FORMATS = {
    "safetensors": (".safetensors",),
    "torch": (".pt", ".pth", ".ckpt", ".bin"),
    "orbax": (".orbax",),
    "msgpack": (".msgpack", ".flax"),
    "npz": (".npz",),
}

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_LEGACY_TORCH = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"  # its magic number, pickled
_OTHERS = {
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89HDF": "in another format, HDF5",
}


def _module(format: str) -> ModuleType:
    return importlib.import_module(f"xgnn.checkpoint.formats.{format}_format")


def format_named_by(path: str | os.PathLike[str]) -> str | None:
    """The format whose extension the path has."""
    suffix = Path(path).suffix.lower()
    return next((format for format, suffixes in FORMATS.items() if suffix in suffixes), None)


def format_of(path: Path) -> str:
    if path.is_dir():
        return "orbax"
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise Refusal("it is empty")
    check_fits_in_memory(path.stat().st_size)
    if start[8:9] == b"{" and start[6:8] == b"\0\0":  # after the length of the header
        return "safetensors"
    if start.startswith(b"\x80") and _LEGACY_TORCH in start:
        return "torch"
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            check_fits_in_memory(sum(member.file_size for member in archive.infolist()))
        if any(name.endswith("/data.pkl") for name in names):
            return "torch"
        if all(name.endswith(".npy") for name in names):
            return "npz"
        raise Refusal("it is a zip archive, but not torch's or NumPy's; unpack it first")
    if other := placeholder(start) or _OTHERS.get(start[:2]) or _OTHERS.get(start[:4]):
        raise Refusal(f"it is {other}")
    if 0x80 < start[0] <= 0x8F or start[0] in (0xDE, 0xDF):  # a map that is not empty
        return "msgpack"
    raise Refusal("it is truncated, damaged or in another format")


@contextlib.contextmanager
def _reading(path: str | os.PathLike[str], passed: type[Exception] = ImportError) -> Iterator[None]:
    """Turns whatever a damaged file raises into one `ValueError`. `passed` errors go through."""
    try:
        yield
    except Exception as error:  # a damaged file makes these libraries raise nearly anything
        if isinstance(error, (ImportError, passed)) and not isinstance(error, Refusal):
            raise
        detail = f"{type(error).__name__}: {str(error)[:300]}"
        cause = error if isinstance(error, Refusal) else f"it is truncated or damaged ({detail})"
        message = f"{os.fspath(path)} is not a checkpoint that xgnn can read: {cause}"
        raise ValueError(message) from None


def read(path: str | os.PathLike[str]) -> Checkpoint:
    location = Path(path)
    if not location.is_dir():
        location.open("rb").close()  # for Python's own errors about a missing or private file
    with _reading(path):
        checkpoint: Checkpoint = _module(format_of(location)).read(location)
    if callable(checkpoint.optimizer):  # its ValueError says which state has no conversion
        checkpoint.optimizer = _reading(path, ValueError)(checkpoint.optimizer)
    return checkpoint


def _write_failure(name: str, error: BaseException) -> OSError:
    """An `OSError` with the system's `errno`, which torch hides and the others only quote."""
    cause: BaseException | None = error
    while cause is not None and not (isinstance(cause, OSError) and cause.errno):
        cause = cause.__cause__ or cause.__context__
    quoted = (number for number in _DISK_ERRORS if os.strerror(number) in str(error))
    number = next(quoted, None) or (cause and cause.errno)
    if not number:
        return OSError(f"could not write {name}: {error}")
    return OSError(number, f"could not write {name}: {os.strerror(number)}")


def format_to_write(path: str | os.PathLike[str], format: str | None = None) -> str:
    """The given format, or else the extension's. It raises if `path` cannot take that format."""
    format = format or format_named_by(path) or "safetensors"
    name, destination = os.fspath(path), Path(path)
    if format == "torch" and importlib.util.find_spec("torch") is None:
        raise ImportError(
            f"writing a torch file needs torch; run `pip install torch`, or end {name} in "
            ".safetensors instead"
        )
    if format != "orbax" and destination.is_dir():
        raise IsADirectoryError(f"{name} is a folder; give the name of a file")
    if format == "orbax" and destination.exists():
        if not destination.is_dir():
            raise NotADirectoryError(f"{name} is a file, and an Orbax checkpoint is a folder")
        if any(destination.iterdir()) and not (destination / "_METADATA").exists():
            raise FileExistsError(f"{name} holds files, and is no Orbax checkpoint to replace")
    return format


def write(checkpoint: Checkpoint, path: str | os.PathLike[str], format: str | None) -> None:
    writer = _module(format_to_write(path, format)).write
    try:
        with replacing(Path(path)) as new:
            writer(checkpoint, new)
    except (ImportError, Refusal):
        raise
    except Exception as error:  # each library has its own for a full disk
        raise _write_failure(os.fspath(path), error) from error
