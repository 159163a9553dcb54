"""A batch of graphs as dense arrays, which `to_dense_batch` and `to_dense_adj` make."""

from xgnn.core.arrays import Array
from xgnn.core.namespace import FLOATS
from xgnn.ops.arrays import clip, promoted
from xgnn.ops.dense import dense_features
from xgnn.ops.frameworks import converted, namespace
from xgnn.ops.refusals import refused_if


class DenseGraphs:
    """The checked inputs of a layer that works on dense adjacency matrices.

    An argument may lack the first axis, and is then shared by all graphs. The rows and columns of
    padded nodes may hold any finite numbers.

    Args:
        x: The node features, `[graphs, nodes, features]`.
        adj: The adjacency matrices, `[graphs, nodes, nodes]`.
        mask: `[graphs, nodes]`, true for a node and false for padding. None means no padding.
        width: The number of features that `x` must have, or -1 for any number.

    Attributes:
        x: The features, as floats with three axes.
        adj: The matrices, as floats with three axes.
        mask: Booleans `[graphs, nodes, 1]`, or None.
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
            if xp.dtype_name(mask) != "bool":
                message = "mask has values other than 0 and 1; to weigh the nodes, scale x or adj"
                self.x = refused_if((mask != 0) & (mask != 1), x, message)

    def _with_graphs(self, name: str, x: Array) -> Array:
        if x.ndim not in (2, 3):
            raise ValueError(
                f"{name} has shape {list(self._xp.shape(x))}; expected two axes, or three with the "
                "graphs first"
            )
        return x[None] if x.ndim == 2 else x

    def of_nodes(self, name: str, values: Array) -> Array:
        """Checks that `values` has a row for each node, and returns `[graphs, nodes, columns]`.

        Error messages call the argument `name`.
        """
        xp = self._xp
        values = converted(xp, name, values, self._like)
        if values.ndim not in (2, 3) or xp.differ(xp.shape(values)[-2], self._nodes):
            raise ValueError(
                f"{name} must have a row for each of the {self._nodes} nodes of x, but has shape "
                f"{list(xp.shape(values))}"
            )
        return values[None] if values.ndim == 2 else values

    def masked(self, values: Array) -> Array:
        """Returns `values`, which is `[graphs, nodes, columns]`, with zeros for padded nodes."""
        return values if self.mask is None else values * self._xp.cast(self.mask, values.dtype)

    def output(self, values: Array) -> Array:
        """Returns `masked(values)`, in the dtype that PyG's layer returns under autocast."""
        return values if self.mask is None else promoted(self.masked(values), self.x)

    def summed(self, values: Array) -> Array:
        """Returns `adj @ values`, to which padded nodes add nothing."""
        return self.adj @ self.masked(values)

    def averaged(self, values: Array) -> Array:
        """Returns `summed(values)` divided by the degrees. A degree below 1 counts as 1."""
        total = self.summed(values)
        return total * self._xp.cast(1 / clip(self.degrees(), 1), total.dtype)

    def diagonal(self, matrix: Array) -> Array:
        """Returns booleans `[n, n]` that are true on the diagonal, for a `matrix` `[..., n, n]`."""
        places = self._xp.arange(matrix, matrix.shape[-1])
        return places[:, None] == places

    def degrees(self, adj: Array | None = None) -> Array:
        """Sums each row of `adj` over the real nodes, and returns `[graphs, nodes, 1]`."""
        adj = self.adj if adj is None else adj
        if self.mask is None:
            return adj.sum(-1)[..., None]
        return adj @ self._xp.cast(self.mask, adj.dtype)

    def mean(self, values: Array) -> Array:
        """Averages one value for each graph over the graphs that have a node, or returns 0."""
        xp = self._xp
        nodes = self.masked(xp.full(values, (*values.shape, self.x.shape[1], 1), 1, "int32"))
        is_real = nodes.sum(1)[:, 0] > 0
        count = xp.cast(is_real, values.dtype).sum()
        return xp.where(is_real, values, 0).sum() / xp.where(count > 0, count, 1)
