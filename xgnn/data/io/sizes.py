"""How far a file may grow as it is read. docs/limits.md states these limits."""

import zipfile

from xgnn.files.machine import memory_bytes

MOST_RATIO = 500  # real edge lists pack to a tenth, and tables that are mostly zeros to a hundredth
SMALL_TEXT, SMALL_ARRAYS = 1 << 27, 1 << 30  # up to these bytes, any ratio will do


def most_bytes() -> int:
    """A quarter of the machine's memory, since parsing takes several times a text's size."""
    return memory_bytes() // 4


def check_ratio(what: object, unpacked: int, packed: int, small: int) -> None:
    if unpacked > max(small, MOST_RATIO * packed):
        raise ValueError(
            f"{what} unpacks to over {small:,} bytes and over {MOST_RATIO} times its size; "
            "if that is meant, store it unpacked"
        )


def check_memory(what: object, size: int, quarters: int = 1) -> None:
    if size > quarters * most_bytes():
        raise ValueError(
            f"{what} needs about {size:,} bytes; the limit is {quarters * most_bytes():,}, "
            f"which is {25 * quarters}% of the memory"
        )


def check_archive(archive: zipfile.ZipFile, small: int, quarters: int = 1) -> None:
    """Checks the sizes that a zip archive declares. `zipfile` never reads past those."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_memory("it", unpacked, quarters)
    check_ratio("it", unpacked, sum(member.compress_size for member in members), small)
