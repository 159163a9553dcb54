"""Work out which data set a folder holds, for the command line's `--data DIR`."""

import os
from pathlib import Path

from xgnn.core.record import Data
from xgnn.data.datasets.planetoid import NAMES, missing_parts, planetoid, read_raw
from xgnn.data.datasets.planetoid_format import PARTS

_EXPECTED = (
    "expected a data set's own folder, such as Planetoid/Cora: one that holds ind.cora.*, "
    "ind.citeseer.* or ind.pubmed.* files, directly or in raw/, or a new folder named Cora, "
    "CiteSeer or PubMed to download into; or one with a TU set, or with a file called edges; or "
    "an edge list or an npz"
)


def read_folder(path: str | os.PathLike[str], *, url: str | None = None) -> Data:
    """Read the data set in `path`. Its files say which it is; failing that, its name does."""
    folder = Path(path).expanduser().absolute()
    if folder.name == "..":
        folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; {_EXPECTED}")
    home = folder.parent if folder.name == "raw" else folder
    named = home.name.lower()

    for raw in (folder / "raw", folder):
        keys = planetoid_in(raw)
        if named in keys:
            return read_raw(raw, named, url)
        if len(keys) == 1:
            return read_raw(raw, keys[0], url)
        if keys:
            raise ValueError(
                f"{raw} holds several data sets ({', '.join(NAMES[key] for key in keys)}); "
                "expected one. Move the files of the one you want into a folder of their own"
            )

    # A failed download leaves an empty raw/ behind, and a second try has to work.
    if named in NAMES and set(_entries(folder)) <= {"raw"} and not _entries(folder / "raw"):
        return planetoid(home.parent, home.name, url=url)
    if not folder.exists():
        raise FileNotFoundError(f"{folder} does not exist; {_EXPECTED}")
    inside = [
        str(folder / name) for name in _entries(folder) if planetoid_in(folder / name / "raw")
    ]
    hint = f". Did you mean {' or '.join(inside)}?" if inside else ""
    raise ValueError(f"{folder} holds no data set; {_EXPECTED}{hint}")


def planetoid_in(raw: Path) -> list[str]:
    return [key for key in NAMES if len(missing_parts(raw, key)) < len(PARTS)]


def _entries(folder: Path) -> list[str]:
    """The names in a folder, without hidden ones such as .gitkeep."""
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(name for name in names if not name.startswith("."))
