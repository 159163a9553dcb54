"""Reads a graph from NumPy's npz."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from xgnn.data.convert import from_scipy
from xgnn.data.fields import rows_of
from xgnn.data.table import Location
from xgnn.data.text import most_bytes
from xgnn.record import Data

_ALIASES = {"edges": "edge_index", "features": "x", "node_features": "x", "attr_matrix": "x"}
_ALIASES |= {"labels": "y", "label": "y", "node_labels": "y", "target": "y"}
_MASKS = ("train_mask", "val_mask", "test_mask")


def _csr(arrays: dict[str, Any], prefix: str) -> Any:
    import scipy.sparse

    parts = tuple(arrays.pop(f"{prefix}_{part}") for part in ("data", "indices", "indptr"))
    matrix = scipy.sparse.csr_array(parts, tuple(arrays.pop(f"{prefix}_shape")))
    matrix.check_format(full_check=True)
    return matrix


def _arrays(path: Path) -> dict[str, Any]:
    import scipy.sparse

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 3 * most_bytes():
            raise ValueError("it is larger than this machine's memory allows")
    with np.load(path, allow_pickle=False) as file:
        if "format" in file and "shape" in file:
            matrix = scipy.sparse.load_npz(path)
            getattr(matrix, "check_format", bool)(True)
            return vars(from_scipy(matrix))
        arrays = {}
        for name in file:
            field = _ALIASES[name] if name in _ALIASES and _ALIASES[name] not in file else name
            if field in arrays:
                raise ValueError(f"several of its arrays could be {field}; call one of them that")
            try:
                arrays[field] = file[name]
            except ValueError:  # these sets keep their notes in pickles, which are never loaded
                if "adj_data" not in file or name.startswith(("adj_", "attr_data")):
                    raise
    if "attr_data" in arrays:
        arrays["x"] = _csr(arrays, "attr").toarray()
    if "adj_data" in arrays:
        arrays |= vars(from_scipy(_csr(arrays, "adj")))
    return arrays


def _checked(arrays: dict[str, Any]) -> Data:
    index = arrays.get("edge_index")
    if index is None:
        raise ValueError(f"it has no edge_index, only {sorted(arrays)}")
    index = index.T if index.ndim == 2 and index.shape[0] != 2 else index
    if index.ndim != 2 or len(index) != 2 or index.dtype.kind not in "iuf" or (index % 1).any():
        raise ValueError(
            f"edge_index is {index.dtype} {list(index.shape)}; expected integers [2, E]"
        )
    arrays["edge_index"] = index.astype(np.int64)
    if "batch" in arrays and arrays["batch"].dtype.kind not in "iu":
        raise ValueError(f"batch is {arrays['batch'].dtype}; expected integers")
    for name, array in arrays.items():
        if getattr(array, "ndim", 1) == 0:
            arrays[name] = array.item()
        elif name in ("x", "edge_attr", "edge_weight", "pos") and array.dtype == np.float64:
            arrays[name] = array.astype(np.float32)
    data = Data(**arrays)
    if not arrays.keys() & {"num_nodes", "x", "pos", "batch"}:  # the last nodes may have no edges
        lengths = (rows_of(arrays.get(name)) or 0 for name in ("y", *_MASKS))
        data.num_nodes = max(data.num_nodes, *lengths)
    if index.size and not 0 <= index.min() <= index.max() < data.num_nodes:
        raise ValueError(
            f"edge_index has {index.min()} to {index.max()}, for {data.num_nodes} nodes"
        )
    counts = {"nodes": data.num_nodes, "edges": data.num_edges}
    for name in ("x", "pos", "batch", *_MASKS, "edge_attr", "edge_weight"):
        kind = "edges" if name.startswith("edge") else "nodes"
        if name in arrays and np.shape(arrays[name])[:1] != (counts[kind],):
            raise ValueError(
                f"{name} has shape {list(np.shape(arrays[name]))}, for {counts[kind]} {kind}"
            )
    return data


def read_npz(path: Location) -> Data:
    """Reads a graph from NumPy's npz, with each array as a field.

    It needs `edge_index` or `edges`, as [2, E] or [E, 2]. `features` and `labels` become `x` and
    `y`, and features in float64 become float32. It also takes what `scipy.sparse.save_npz` writes,
    and CSR parts called `adj_data`, `attr_data` and so on. Pickles are never loaded.
    """
    location = Path(path).expanduser()
    try:
        return _checked(_arrays(location))
    except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{location} is not a graph that xgnn can read: {error}") from None
