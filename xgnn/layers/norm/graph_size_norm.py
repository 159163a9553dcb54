from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts


class GraphSizeNorm(Norm):
    r"""Divides each node's features by the square root of the size of its graph.

    Dwivedi et al. 2020, "Benchmarking Graph Neural Networks".

    $$
    x'_i = x_i / \sqrt{n}
    $$

    where $n$ is the number of nodes in $i$'s graph.

    Call it with `x` of shape `[nodes, features]`, and optionally `batch` of shape `[nodes]`, which
    gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with `batch`. It
    returns the shape of `x`.
    """

    def parts(self) -> dict[str, object]:
        return affine_parts(0, False)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        sizes = ops.maximum(ops.astype(members.sizes(), x.dtype), 1.0)
        return x * members.spread(sizes**-0.5)[:, None]
