"""Cuts a graph into parts with few edges between them, by METIS (Karypis and Kumar 1998)."""

import numpy as np
from numpy.typing import NDArray


def by_metis(
    index: NDArray[np.integer], num_nodes: int, parts: int, recursive: bool | None = None
) -> NDArray[np.int64]:
    """Each node's part. Directions, loops and padding are ignored."""
    import scipy.sparse

    if parts == 1:
        return np.zeros(num_nodes, np.int64)
    try:
        import pymetis
    except ImportError as error:
        raise ImportError("METIS needs pymetis; run: pip install pymetis") from error
    index = index[:, (index[0] != index[1]) & (index >= 0).all(0)]
    ones = np.ones(2 * index.shape[1], bool)
    matrix = scipy.sparse.csr_array(
        (ones, tuple(np.hstack([index, index[::-1]]))), (num_nodes,) * 2
    )
    adjacency = pymetis.CSRAdjacency(matrix.indptr, matrix.indices)
    found = pymetis.part_graph(
        parts, adjacency, recursive=recursive, options=pymetis.Options(seed=0)
    )
    return np.asarray(found[1], np.int64)
