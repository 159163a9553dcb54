"""Positional encodings of the nodes, which SciPy computes on the host."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.seeds import generator
from xgnn.data.fields.stores import NODE
from xgnn.data.fields.values import check_detached
from xgnn.data.loaders.attributes import relative_weights
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.ops.frameworks import to_numpy

Floats = NDArray[np.float64]
_MOST_DENSE = 400  # nodes, past which Lanczos iterations are quicker than a dense solver
_MOST_ENTRIES = 1 << 24  # of the walks that are followed at once


def _adjacency(transform: object, data: Any) -> Any:
    """A[source, target] in SciPy's CSR form, with the weights of duplicates summed."""
    import scipy.sparse

    parts.require(transform, data, "edge_index")
    edges, count = parts.edges_on_host(data), parts.count_of(data, NODE)
    weights = np.ones(edges.shape[1])
    if data.edge_weight is not None:
        check_detached("edge_weight", data.edge_weight)
        weights = relative_weights("edge_weight", data.edge_weight, len(weights))
    kept = (edges >= 0).all(0) & (weights > 0)
    return scipy.sparse.csr_array((weights[kept], tuple(edges[:, kept])), (count, count))


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


def _components(matrix: Any) -> NDArray[np.int32]:
    from scipy.sparse.csgraph import connected_components

    return connected_components(matrix, directed=False)[1]  # type: ignore[no-any-return]


def _members(labels: NDArray[np.integer]) -> Iterator[NDArray[np.intp]]:
    order = np.argsort(labels, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else ()


def _stored(data: Any, name: str | None, encoding: Floats) -> Any:
    columns = parts.beside(data, encoding.astype(np.float32))
    if name is None:
        parts.append_to_x(data, NODE, columns)
    else:
        data[name] = columns
    return data


def _largest_pairs(
    whole: Any, nodes: NDArray[np.intp], count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Up to `count` of the largest eigenvalues of a component, and their vectors as columns."""
    from scipy.sparse.linalg import eigsh

    if (size := len(nodes)) == 1:
        return np.zeros(1), np.ones((1, 1))
    matrix = whole[nodes][:, nodes]
    if size <= max(_MOST_DENSE, 2 * count):
        values, vectors = np.linalg.eigh(matrix.toarray())
        return values[-count:], vectors[:, -count:]
    basis = min(size, max(4 * count, 40))
    return eigsh(matrix, count, which="LA", v0=rng.normal(size=size), ncv=basis)  # type: ignore[no-any-return]


@dataclass
class AddLaplacianEigenvectorPE(BaseTransform):
    r"""Adds eigenvectors of the graph Laplacian as a positional encoding of shape `[nodes, k]`.

    Dwivedi et al. 2020, "Benchmarking Graph Neural Networks".

    $$
    L = I - D^{-1/2} A D^{-1/2}
    $$

    The columns are the eigenvectors of $L$ with the $k$ smallest eigenvalues after the first, each
    with a random sign. $A$ holds `edge_weight` and has no self-loops, and a directed graph counts
    as $(A + A^\top) / 2$. Each graph of a batch gets its own vectors. In a graph with at most $k$
    nodes, the last columns are zeros.

    Args:
        k: The number of eigenvectors.
        attr_name: The name of the new field. With None, the encoding is appended to `x`.
        is_undirected: Accepted for PyG's programs. It has no effect.
        seed: A seed with which every call gives the same result. Without one, each call draws anew,
            and follows `torch.manual_seed` if torch is imported.
    """

    k: int
    attr_name: str | None = "laplacian_eigenvector_pe"
    is_undirected: bool = False
    _: KW_ONLY
    seed: int | None = None

    def __post_init__(self) -> None:
        check_count("k", self.k, 1)

    def forward(self, data: Any) -> Any:
        import scipy.sparse

        matrix, rng = _adjacency(self, data), generator(self.seed)
        upper = scipy.sparse.triu(matrix + matrix.T, 1)
        scale = scipy.sparse.diags_array(np.sqrt(_inverse((upper + upper.T).sum(1))))
        matrix = (scale @ (upper + upper.T) @ scale).tocsr()
        count = matrix.shape[0]
        graphs = np.zeros(count, int) if data.batch is None else to_numpy(data.batch)
        graphs, components = (
            np.where(parts.real_nodes(data, count), graphs, -1),
            _components(matrix),
        )
        encoding = np.zeros((count, self.k))
        for nodes in (x for x in _members(graphs) if graphs[x[0]] >= 0):
            # Each component has the eigenvalue 0, and Lanczos would miss some of those repeats.
            found = []
            for own in (nodes[x] for x in _members(components[nodes])):
                values, vectors = _largest_pairs(matrix, own, self.k + 1, rng)
                found += [(x, own, vector) for x, vector in zip(values, vectors.T, strict=True)]
            found.sort(key=lambda pair: (-round(pair[0], 12), -len(pair[1])))
            for column, (_, own, vector) in enumerate(found[1 : self.k + 1]):
                encoding[own, column] = vector * rng.choice((-1, 1))
        return _stored(data, self.attr_name, encoding)


@dataclass
class AddRandomWalkPE(BaseTransform):
    r"""Adds the chances that a random walk is back at its start, as a positional encoding.

    Dwivedi et al. 2022, "Graph Neural Networks with Learnable Structural and Positional
    Representations".

    $$
    p_{it} = \left[ (D^{-1} A)^t \right]_{ii}
    $$

    for $t$ from 1 to `walk_length`, where $A$ holds `edge_weight` and the diagonal matrix $D$ holds
    its row sums. The encoding has shape `[nodes, walk_length]`.

    Args:
        walk_length: The number of steps, which is also the number of columns.
        attr_name: The name of the new field. With None, the encoding is appended to `x`.
    """

    walk_length: int
    attr_name: str | None = "random_walk_pe"

    def __post_init__(self) -> None:
        check_count("walk_length", self.walk_length, 1)

    def forward(self, data: Any) -> Any:
        import scipy.sparse

        matrix = _adjacency(self, data)
        step = (scipy.sparse.diags_array(_inverse(matrix.sum(1))) @ matrix).tocsr()
        count = step.shape[0]
        encoding = np.zeros((count, self.walk_length))
        block = max(_MOST_ENTRIES // np.bincount(_components(matrix)).max(initial=1), 1)
        for start in range(0, count, block):
            chances = step[start : start + block]
            for column in range(self.walk_length):
                chances = chances @ step if column else chances
                encoding[start : start + block, column] = chances.diagonal(start)
        return _stored(data, self.attr_name, encoding)
