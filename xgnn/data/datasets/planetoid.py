"""The Planetoid citation networks: find their files, fetch the missing ones, read them."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from xgnn.core.record import Data
from xgnn.data.datasets import planetoid_format as fmt
from xgnn.data.datasets.download import downloaded
from xgnn.files.atomic import replacing

NAMES = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
DEFAULT_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"

T = TypeVar("T")


def planetoid(root: str | os.PathLike[str], name: str, *, url: str | None = None) -> Data:
    """Loads the citation network Cora, CiteSeer or PubMed, with its public split.

    The networks are from Sen et al. 2008. The files and the split are from Yang, Cohen and
    Salakhutdinov 2016, "Revisiting Semi-Supervised Learning with Graph Embeddings". The arrays and
    the folder's layout are PyG's, so the two libraries can share a folder.

    Args:
        root: The folder that holds the files, as `<name>/raw/ind.<name>.*`. Missing files are
            downloaded. If none is missing, nothing is written.
        name: `"Cora"`, `"CiteSeer"` or `"PubMed"`, in upper or lower case.
        url: The address of a mirror that serves each file as `<url>/ind.<name>.<part>`.

    Returns:
        A graph with `x`, `edge_index`, `y`, `train_mask`, `val_mask` and `test_mask`.

    Raises:
        ValueError: An argument is wrong, or a file is damaged or disagrees with another.
        OSError: A file cannot be read or downloaded.
    """
    if not isinstance(name, str) or name.lower() not in NAMES:
        raise ValueError(f"name is {name!r}; expected one of {', '.join(NAMES.values())}")
    parent = Path(root).expanduser()
    if parent.exists() and not parent.is_dir():
        raise NotADirectoryError(f"root is {parent}, a file; expected a folder to hold {name}/raw")

    key = name.lower()
    # Of folders that differ in case, the fullest; and of those, the one that is spelled as asked.
    found = sorted(p for p in parent.glob("*/") if p.name.lower() == key)
    folder = min(
        found or [parent / name], key=lambda p: (len(missing_parts(p / "raw", key)), p.name != name)
    )
    return read_raw(folder / "raw", key, url)


def missing_parts(raw: Path, key: str) -> list[str]:
    # A broken link is the user's own, and is reported rather than replaced.
    return [part for part in fmt.PARTS if not os.path.lexists(raw / f"ind.{key}.{part}")]


def read_raw(raw: Path, key: str, url: str | None) -> Data:
    """Read `raw/ind.<key>.*`, downloading what is missing."""
    url = DEFAULT_URL if url is None else url
    if not isinstance(url, str) or not url.lower().startswith(("http://", "https://", "file://")):
        raise ValueError(f"url is {url!r}; expected an http://, https:// or file:// address")
    base, stem = url.rstrip("/"), f"ind.{key}"
    missing = missing_parts(raw, key)
    if missing:
        print(
            f"Downloading {len(missing)} of {NAMES[key]}'s {len(fmt.PARTS)} files from {base} "
            f"into {raw.absolute()}",
            file=sys.stderr,
        )

    def load(part: str, parse: Callable[[bytes], T]) -> T:
        path = raw / f"{stem}.{part}"
        if part in missing:
            with (
                downloaded(f"{base}/{path.name}", raw, f"save it as {path}") as content,
                replacing(path) as new,
            ):
                parse(content)
                new.write_bytes(content)
        with _explained(f"cannot read {path}", "Replace the file, or delete it to download it"):
            return parse(path.read_bytes())

    matrices = {part: load(part, fmt.parse_features) for part in ("x", "tx", "allx")}
    matrices |= {part: load(part, fmt.parse_labels) for part in ("y", "ty", "ally")}
    graph = load("graph", fmt.parse_graph)
    conflict = f"the files in {raw} disagree", "Replace them, or delete them to download them"
    with _explained(*conflict):
        fmt.check_shapes(matrices, stem)
    test_index = load("test.index", lambda content: fmt.parse_test_index(content, matrices, graph))
    with _explained(*conflict):
        data = fmt.assemble(matrices, graph, test_index, stem)
    if missing:
        print(f"{NAMES[key]} is complete in {raw.absolute()}", file=sys.stderr)
    return data


@contextmanager
def _explained(problem: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{problem}: {error}. {way_out} afresh") from error
