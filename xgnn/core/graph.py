"""The graph that the operators run on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from xgnn.core.arrays import Array, Size, Sizes, SparseMatrix


class Grouping(NamedTuple):
    """The edges, grouped by one of their ends: the row. All arrays are int32.

    Attributes:
        index: [E], each edge's row in the caller's order, or -1 for a padded edge.
        rowptr: [rows + 1], where each row starts in the two arrays below. Padded edges lie outside.
        col: [E], the other end, or None if the edges have only one.
        perm: [E], the edge's place in the caller's order, ascending within a row. None if the
            edges are in that order already.

    A bad index that could not raise spoils `index` and `rowptr`; see primitives/spoiled.py.
    """

    index: Array  # type: ignore[assignment]  # it hides tuple.index
    rowptr: Array
    col: Array | None
    perm: Array | None


# The sources' side of a scatter's graph, whose edges have only targets.
UNGROUPED = Grouping._make([None] * 4)


class Graph(NamedTuple):
    """A set of directed edges, sorted once so that every operator and layer can reuse them.

    Build one with `from_edge_index` or `from_csr`, and pass it wherever a layer takes `edge_index`:

    ```python
    graph = xgnn.Graph.from_edge_index(edge_index, num_nodes=len(x))
    out = conv(x, graph)
    ```

    An edge runs from a *source* to a *target*. In a bipartite graph those are two sets of nodes.

    A graph is a pytree of integer arrays in both torch and JAX. It keeps no sizes as Python
    numbers, so a model that was traced or exported with one graph accepts any other. Its two fields
    are private.
    """

    by_source: Grouping
    by_target: Grouping

    @staticmethod
    def from_edge_index(edge_index: Array, num_nodes: Sizes | None = None) -> "Graph":
        """Builds a graph from a list of edges.

        The graph belongs to the framework of `edge_index`. If that is a NumPy array, both torch and
        JAX accept the graph.

        Args:
            edge_index: Integers `[2, edges]`, with the sources in row 0 and the targets in row 1.
                -1 at either end marks a padded edge.
            num_nodes: The number of nodes, or a pair `(sources, targets)`. By default it is the
                largest index plus 1. `jax.jit` requires it.
        """
        return Operators.from_edge_index(edge_index, num_nodes)

    @staticmethod
    def from_csr(rowptr: Array, col: Array, num_sources: Size | None = None) -> "Graph":
        """Builds a graph in which target `i` receives from `col[rowptr[i] : rowptr[i + 1]]`.

        Args:
            rowptr: The offset of each target's edges, as ascending integers `[targets + 1]`.
            col: The source of each edge, as integers `[edges]`.
            num_sources: The number of sources. By default there are as many as targets.
        """
        return Operators.from_csr(rowptr, col, num_sources)

    @property
    def num_sources(self) -> Size:
        """The number of nodes that may send."""
        return self.by_source.rowptr.shape[0] - 1

    @property
    def num_targets(self) -> Size:
        """The number of nodes that may receive."""
        return self.by_target.rowptr.shape[0] - 1

    @property
    def num_edges(self) -> Size:
        """The number of edges, padded ones included."""
        return self.by_target.index.shape[0]

    def to(self, device: object, non_blocking: bool = False) -> "Graph":
        """Returns the graph as torch tensors on `device`. In JAX, use `jax.device_put(graph)`."""
        to_torch = Operators.to_torch
        return map_arrays(lambda array: to_torch(array).to(device, non_blocking=non_blocking), self)

    def __repr__(self) -> str:
        try:
            sizes = f"{self.num_sources} sources, {self.num_targets} targets"
            return f"Graph({sizes}, {self.num_edges} edges)"
        except (AttributeError, IndexError, TypeError):  # a pytree of something other than arrays
            return f"Graph({self.by_source}, {self.by_target})"


Adj: TypeAlias = Graph | Array | SparseMatrix
"""Edges in any form that `ops.as_graph` takes: a `Graph`, an `edge_index` or a sparse matrix."""


class Operators:
    """The functions behind the methods of `Graph` and `Data`, which `xgnn.ops` puts here.

    They need the adapters, which need these two classes, so they cannot be imported from here.
    """

    from_edge_index: Callable[[Array, Sizes | None], Graph]
    from_csr: Callable[[Array, Array, Size | None], Graph]
    to_torch: Callable[[Array], Any]


def graph_of(arrays: Sequence[Any]) -> Graph:
    """The graph whose groupings are the first eight of these."""
    return Graph(Grouping(*arrays[:4]), Grouping(*arrays[4:8]))


def map_arrays(function: Callable[[Array], Array], graph: Graph) -> Graph:
    """The graph with `function` applied to each of its arrays."""
    arrays = [None if a is None else function(a) for a in (*graph.by_source, *graph.by_target)]
    return graph_of(arrays)
