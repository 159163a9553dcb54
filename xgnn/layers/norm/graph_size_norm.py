from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Parts


class GraphSizeNorm(Norm):
    """x' = x / sqrt(n), where n is the number of nodes in the node's graph.

    Dwivedi et al. 2020, "Benchmarking Graph Neural Networks". Called as `LayerNorm` is.
    """

    def parts(self) -> dict[str, object]:
        return affine_parts(0, False)

    def normalised(self, m: Parts, x: Array, members: ops.Members) -> Array:
        sizes = ops.maximum(ops.astype(members.sizes(), x.dtype), 1.0)
        return x * members.spread(sizes**-0.5)[:, None]
