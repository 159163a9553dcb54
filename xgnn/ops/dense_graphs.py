"""A batch of graphs as dense arrays, which `to_dense_batch` and `to_dense_adj` make."""

from xgnn.core.arrays import Array
from xgnn.core.namespace import FLOATS
from xgnn.ops.arrays import clip, promoted
from xgnn.ops.dense import dense_features
from xgnn.ops.frameworks import converted, namespace


class DenseGraphs:
    """The checked inputs of a layer on dense adjacency matrices.

    An argument without the axis of the graphs is shared by all of them. The padding of
    each may hold any finite numbers.

    Args:
        x: [graphs, nodes, features].
        adj: [graphs, nodes, nodes].
        mask: [graphs, nodes], true for a node and false for padding; or None for no padding.
        width: the number of features that `x` must have, or -1.

    Attributes:
        x, adj: floats with three axes.
        mask: booleans [graphs, nodes, 1], or None.
    """

    def __init__(self, x: Array, adj: Array, mask: Array | None = None, width: int = -1) -> None:
        self._xp, self._like = namespace(x=x, adj=adj, mask=mask)
        xp = self._xp
        x = x if xp.is_sparse(x) else converted(xp, "x", x, self._like)
        self.x = x = self._with_graphs("x", dense_features(x, width))
        self._nodes = nodes = xp.shape(x)[1]
        adj = self._with_graphs("adj", converted(xp, "adj", adj, self._like))
        if xp.differ(xp.shape(adj)[1], nodes) or xp.differ(xp.shape(adj)[2], nodes):
            raise ValueError(
                f"adj has shape {list(xp.shape(adj))}, but x has {nodes} nodes; expected "
                "[graphs, nodes, nodes], as to_dense_adj gives"
            )
        is_fit = xp.is_autocast(x) and xp.dtype_name(adj) in FLOATS
        self.adj, self.mask = adj if is_fit else xp.cast(adj, x.dtype), None
        if mask is not None:
            mask = converted(xp, "mask", mask, self._like)
            self.mask = self.of_nodes("mask", mask if mask.ndim == 3 else mask[..., None]) != 0

    def _with_graphs(self, name: str, x: Array) -> Array:
        if x.ndim not in (2, 3):
            raise ValueError(
                f"{name} has shape {list(self._xp.shape(x))}; expected two axes, or three with the "
                "graphs first"
            )
        return x[None] if x.ndim == 2 else x

    def of_nodes(self, name: str, values: Array) -> Array:
        """Another argument with a row for each node, checked, as [graphs, nodes, columns]."""
        xp = self._xp
        values = converted(xp, name, values, self._like)
        if values.ndim not in (2, 3) or xp.differ(xp.shape(values)[-2], self._nodes):
            raise ValueError(f"{name} must have a row for each of the {self._nodes} nodes of x")
        return values[None] if values.ndim == 2 else values

    def masked(self, values: Array) -> Array:
        """`values` [graphs, nodes, columns], with zeros for padding."""
        return values if self.mask is None else values * self._xp.cast(self.mask, values.dtype)

    def output(self, values: Array) -> Array:
        """`masked`, in the dtype that PyG's product with the mask has under autocast."""
        return values if self.mask is None else promoted(self.masked(values), self.x)

    def summed(self, values: Array) -> Array:
        """`adj @ values`, over the real nodes."""
        return self.adj @ self.masked(values)

    def averaged(self, values: Array) -> Array:
        """`summed` over the `degrees`, each of which counts as at least 1."""
        total = self.summed(values)
        return total * self._xp.cast(1 / clip(self.degrees(), 1), total.dtype)

    def diagonal(self, matrix: Array) -> Array:
        """The mask of the diagonal of a batch of square matrices."""
        places = self._xp.arange(matrix, matrix.shape[-1])
        return places[:, None] == places

    def degrees(self, adj: Array | None = None) -> Array:
        """The sum of each row of `adj` over the real nodes: [graphs, nodes, 1]."""
        adj = self.adj if adj is None else adj
        if self.mask is None:
            return adj.sum(-1)[..., None]
        return adj @ self._xp.cast(self.mask, adj.dtype)

    def mean(self, values: Array) -> Array:
        """The mean of `values` [graphs] over the graphs that have a node, or 0 if none has."""
        xp = self._xp
        nodes = self.masked(xp.full(values, (*values.shape, self.x.shape[1], 1), 1, "int32"))
        is_real = nodes.sum(1)[:, 0] > 0
        count = xp.cast(is_real, values.dtype).sum()
        return xp.where(is_real, values, 0).sum() / xp.where(count > 0, count, 1)
