from collections.abc import Callable

from xgnn import ops
from xgnn.layers.conv import Summing
from xgnn.spec import Adj, Array, Edges, Parts, Shard, Size, convolution
from xgnn.spec.options import check_count


def label_rows(name: str, y: Array, num_classes: Size | None, dtype: object = None) -> Array:
    """Converts labels to floats `[rows, classes]`.

    One integer for each row is a class, and becomes a one-hot row. The class -1 gives zeros.
    """
    if "int" in str(y.dtype) and (y.ndim == 1 or ops.static_shape(y)[1:] == (1,)):
        rows: Array = ops.one_hot(y.reshape(-1), num_classes, dtype, name=name)
        return rows
    if dtype is None and "float" not in str(y.dtype):
        dtype = ops.default_float(y)
    y = y if dtype is None else ops.astype(y, dtype)
    if num_classes is not None and not ops.may_have_rows(y.T, num_classes):
        raise ValueError(f"{name} has shape {list(y.shape)}, but there are {num_classes} classes")
    return y


def _masked(y: Array, mask: Array) -> Array:
    """`y`, with zeros in place of what the mask or the list of nodes leaves out."""
    if "bool" in str(mask.dtype):
        if not ops.may_have_rows(mask, ops.static_shape(y)[0]):
            raise ValueError(f"mask has shape {list(mask.shape)}, but y has {y.shape[0]} rows")
        return ops.where(mask[:, None] if mask.ndim == 1 else mask, y, 0)
    return ops.unmask(ops.lookup(y, mask, "mask"), mask, y.shape[0])


class LabelPropagation(Summing):
    r"""Spreads known labels along the edges. It has no weights.

    Zhu and Ghahramani 2002, "Learning from Labeled and Unlabeled Data with Label Propagation", in
    the form of Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph
    Neural Networks".

    $$
    Y_{k+1} = \operatorname{clip}\left(\alpha S Y_k + (1 - \alpha) Y_0, \; 0, \; 1\right)
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added. An
    `edge_weight`, or the values of a `SparseTensor`, are taken as the entries of $S$ itself, and
    are not normalised. Any other sparse matrix is $A$.

    Call it with `y` and the edges. `y` is floats of shape `[nodes, classes]`, or each node's class
    as an integer, with -1 for none. It returns `[nodes, classes]`, which has no gradient. These
    arguments are optional:

    - `mask`: the nodes whose labels are known, as booleans or as indices.
    - `edge_weight`, of shape `[edges]`.
    - `post_step`: a function that replaces the clip after each step.
    - `num_classes`, which `jax.jit` and a `Shard` need if `y` holds integers.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        num_layers: The number of steps.
        alpha: The share $\alpha$ of the neighbours in each step.
    """

    is_convolution = True

    num_layers: int
    alpha: float

    def __post_init__(self) -> None:
        check_count("num_layers", self.num_layers)
        super().__post_init__()

    def forward(
        self,
        m: Parts,
        y: Array,
        edge_index: Adj | Shard,
        mask: Array | None = None,
        edge_weight: Array | None = None,
        post_step: Callable[[Array], Array] | None = None,
        *,
        num_classes: Size | None = None,
    ) -> Array:
        if isinstance(edge_index, Shard) and num_classes is None and "int" in str(y.dtype):
            raise ValueError("one device may not see every class; with a Shard, give num_classes")
        y = label_rows("y", ops.dense_features(y) if ops.is_sparse(y) else y, num_classes)
        y = y if mask is None else _masked(y, mask)
        return self._spread(m, ops.stop_gradient(y), edge_index, edge_weight, post_step)

    @convolution("edge_weight", pairs=False, nodes="y", batched=True)
    def _spread(
        self, m: Parts, y: Array, edges: Edges, post_step: Callable[[Array], Array] | None = None
    ) -> Array:
        is_given = edges.weight is not None and edges.form != "matrix"
        edges.weight = None if edges.weight is None else ops.stop_gradient(edges.weight)
        matrix, kept, out = edges.adjacency(not is_given, False), (1 - self.alpha) * y, y
        for _ in range(self.num_layers):
            out = self.alpha * matrix(out) + kept
            out = ops.stop_gradient(out.clip(0, 1) if post_step is None else post_step(out))
        return out
