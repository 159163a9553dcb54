from xgnn import ops
from xgnn.layers.norm.base import Norm
from xgnn.spec import Array, Batch, Parts, Size, edges_as_batch


class MeanSubtractionNorm(Norm):
    r"""Subtracts each graph's mean from its nodes' features.

    Yang et al. 2020, "Revisiting Over-smoothing in Deep GCNs".

    $$
    x'_i = x_i - \operatorname{mean}_j x_j
    $$

    where $j$ runs over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, ...]`, and optionally `batch` of shape `[nodes]`, which gives
    each node's graph, or -1 for padding. Under `jax.jit`, pass the number of graphs with `batch`,
    as `dim_size` or as `batch_size`. It returns the shape of `x`.
    """

    def forward(  # type: ignore[override]
        self,
        m: Parts,
        x: Array,
        batch: Batch = None,
        dim_size: Size | None = None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        if dim_size is not None and batch_size is not None:
            raise ValueError("dim_size and batch_size are both the number of graphs; give only one")
        count = batch_size if dim_size is None else dim_size
        if batch is None:
            x, batch = edges_as_batch(x)
            count = count if batch is None else 1
        rows = ops.widen(ops.dense_features(x))
        members = ops.Members(rows, batch, count)
        return ops.rounded_like(rows - members.spread(members.mean(rows)), x)
