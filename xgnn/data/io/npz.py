"""Reads a graph from NumPy's npz."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.primitives.bounds import check_size
from xgnn.core.record import Data
from xgnn.data.converters.scipy import from_scipy
from xgnn.data.fields.names import MASKS, mentions_a_split
from xgnn.data.io import sizes
from xgnn.data.io.table import Location

Arrays = dict[str, np.ndarray]
_ALIASES = {"edges": "edge_index", "features": "x", "node_features": "x", "attr_matrix": "x"}
_ALIASES |= {"labels": "y", "label": "y", "node_labels": "y", "target": "y"}
_OF_SCIPY = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"}
_OF_SCIPY |= {"_is_array"}


def _shape(stored: NDArray[np.integer]) -> tuple[int, int]:
    """A sparse matrix's, checked before SciPy allocates by it."""
    if stored.shape != (2,) or stored.dtype.kind not in "iu":
        raise ValueError(f"its matrix has the shape {stored.tolist()}; expected two sizes")
    rows, columns = stored.tolist()
    check_size("nodes", rows)
    check_size("columns", columns)
    return rows, columns


def _valid(matrix: Any) -> Any:
    """SciPy trusts a matrix's indices, and its own check passes any offsets that end at 0."""
    if hasattr(matrix, "indptr"):
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("its matrix's indptr does not rise")
        matrix.check_format(full_check=True)
    return matrix


def _csr(arrays: Arrays, prefix: str) -> Any:
    import scipy.sparse

    parts = tuple(arrays.pop(f"{prefix}_{part}") for part in ("data", "indices", "indptr"))
    return _valid(scipy.sparse.csr_array(parts, _shape(arrays.pop(f"{prefix}_shape"))))


def _add(arrays: Arrays, found: Arrays) -> None:
    if twice := (arrays.keys() & found.keys()) - {"num_nodes"}:
        raise ValueError(f"several of its arrays could be {min(twice)}; keep one, under that name")
    arrays |= found | arrays


def _is_note(name: str) -> bool:
    """Sets with CSR parts keep their notes in pickles, which are never loaded."""
    is_data = name in {*_ALIASES, *_ALIASES.values()} or name.startswith(("adj_", "attr_data"))
    return not (is_data or "weight" in name or mentions_a_split(name))


def _arrays(path: Path) -> Arrays:
    import scipy.sparse

    with zipfile.ZipFile(path) as archive:
        sizes.check_archive(archive, sizes.SMALL_ARRAYS, quarters=3)
    arrays: Arrays = {}
    with np.load(path, allow_pickle=False) as file:
        names = dict.fromkeys(file)
        if "format" in names and "shape" in names:
            _shape(file["shape"])
            arrays |= vars(from_scipy(_valid(scipy.sparse.load_npz(path))))
            names = {name: None for name in names if name not in _OF_SCIPY}
        for name in names:
            try:
                array = file[name]
            except ValueError as error:
                if "adj_data" in names and _is_note(name):
                    continue
                raise ValueError(f"{name}: {error}") from None
            if not isinstance(array, np.ndarray):
                raise ValueError(f"its member {name} is no array")
            field = _ALIASES[name] if name in _ALIASES and _ALIASES[name] not in names else name
            is_square = name == "edges" != field and array.shape == (2, 2)
            if is_square and array[0, 1] != array[1, 0]:
                raise ValueError(
                    "edges is [2, 2], so its rows or its columns could be the edges; "
                    "save it as edge_index, with the sources in row 0"
                )
            _add(arrays, {field: array})
    if "attr_data" in arrays:
        features = _csr(arrays, "attr")
        dense_bytes = features.shape[0] * features.shape[1] * features.dtype.itemsize
        sizes.check_memory("attr_data as a dense matrix", dense_bytes, quarters=3)
        _add(arrays, {"x": features.toarray()})
    if "adj_data" in arrays:
        _add(arrays, vars(from_scipy(_csr(arrays, "adj"))))
    return arrays


def _edge_index(arrays: Arrays) -> NDArray[np.int64]:
    index = arrays.get("edge_index")
    if index is None:
        raise ValueError(f"it has no edge_index, only {sorted(arrays)}")
    index = index.T if index.ndim == 2 and index.shape[0] != 2 else index
    is_whole = index.dtype.kind in "iu" or (
        index.dtype.kind == "f" and np.isfinite(index).all() and not (index % 1).any()
    )
    if index.ndim != 2 or len(index) != 2 or not is_whole:
        raise ValueError(
            f"edge_index is {index.dtype} {list(index.shape)}; expected integers [2, E]"
        )
    check_size("nodes", int(index.max(initial=0)) + 1)
    return np.asarray(index, np.int64)


def _count_nodes(data: Data) -> int:
    arrays = vars(data)
    if "num_nodes" in arrays:
        stated = np.ravel(data.num_nodes)
        if stated.shape != (1,) or stated.dtype.kind not in "iuf" or stated[0] < 0 or stated[0] % 1:
            raise ValueError(f"num_nodes is {stated[:4].tolist()}; expected one whole number")
        return int(stated[0])
    if arrays.keys() & {"x", "pos", "batch"}:
        return data.num_nodes
    # The last nodes may have no edges.
    masks = (size for name in MASKS for size in np.shape(arrays.get(name, 0)))
    return max([data.num_nodes, *np.shape(data.y)[:1], *masks])


def _checked(arrays: Arrays) -> Data:
    index = arrays["edge_index"] = _edge_index(arrays)
    if "batch" in arrays and arrays["batch"].dtype.kind not in "iu":
        raise ValueError(f"batch is {arrays['batch'].dtype}; expected integers")
    for name, array in arrays.items():
        if getattr(array, "ndim", 1) == 0:
            arrays[name] = array.item()
        elif name in ("x", "edge_attr", "edge_weight", "pos") and array.dtype == np.float64:
            if (abs(array[np.isfinite(array)]) > np.finfo(np.float32).max).any():
                raise ValueError(f"{name} has a value that is too large for float32; scale it")
            arrays[name] = array.astype(np.float32)
    if lone := [name for name in ("x", "pos", "batch") if np.isscalar(arrays.get(name))]:
        raise ValueError(f"{lone[0]} is one value; expected a row for each node")
    data = Data(**arrays)
    count = _count_nodes(data)
    check_size("nodes", count)
    if "num_nodes" in arrays or not arrays.keys() & {"x", "pos", "batch"}:
        data.num_nodes = count
    if index.size and not 0 <= index.min() <= index.max() < count:
        raise ValueError(f"edge_index has {index.min()} to {index.max()}, for {count} nodes")
    counts = {"nodes": count, "edges": data.num_edges}
    for name in ("x", "pos", "batch", *MASKS, "edge_attr", "edge_weight"):
        kind, shape = "edges" if name.startswith("edge") else "nodes", np.shape(arrays.get(name, 0))
        if name in MASKS and shape[1:] == (count,) != shape[:1]:  # a row for each split
            setattr(data, name, arrays[name].T)
        elif name in arrays and shape[:1] != (counts[kind],):
            raise ValueError(f"{name} has shape {list(shape)}, for {counts[kind]} {kind}")
    return data


def read_npz(path: Location) -> Data:
    """Reads a graph from a NumPy `.npz` file, in which each array becomes a field.

    The file needs `edge_index` or `edges`, of shape `[2, edges]` or `[edges, 2]`. `features`
    becomes `x` and `labels` becomes `y`. Features in float64 become float32.

    It also reads a matrix that `scipy.sparse.save_npz` wrote, and CSR matrices that are stored in
    parts called `adj_data`, `adj_indices`, `attr_data` and so on. Pickled objects are never loaded.

    Args:
        path: The file.
    """
    location = Path(path).expanduser()
    try:
        return _checked(_arrays(location))
    except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{location} is not a graph that xgnn can read: {error}") from None
