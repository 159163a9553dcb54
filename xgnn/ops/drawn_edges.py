"""Negative edges of a fixed shape, for a loss that draws them inside its call."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.ops.checks import as_index, check_range
from xgnn.ops.draws import entropy_from
from xgnn.ops.frameworks import fx_leaf, namespace, to_numpy
from xgnn.ops.negatives import free_pairs


def _drawn(edge_index: Array, is_node: Array, entropy: Array) -> list[NDArray[np.integer]]:
    edges, nodes = np.asarray(to_numpy(edge_index)), np.flatnonzero(to_numpy(is_node))
    size, out = is_node.shape[0], np.full_like(edges, -1, order="C")
    check_range("edge_index", edges, size)
    places = np.full(size + 1, -1)  # of each node among the real ones, and last that of -1
    places[nodes] = np.arange(len(nodes))
    rng = np.random.default_rng(to_numpy(entropy).tolist())
    pairs = free_pairs(places[edges], len(nodes), int((edges >= 0).all(0).sum()), rng)
    out[:, : pairs.shape[1]] = nodes[pairs]
    return [out]


@fx_leaf
def negative_edges(
    edge_index: ArrayT, num_nodes: Size, batch: Array | None = None, *, key: object = None
) -> ArrayT:
    """Draws one negative pair of nodes for each edge, in a form that works under `jax.jit`.

    The pairs are distinct and uniform, and none is an edge or a self-loop, as in
    [`negative_sampling`][xgnn.ops.negative_sampling]. The result has the shape of `edge_index`: a
    pair for each real edge, and then -1.

    The pairs are drawn on the CPU. `jax.jit` calls back to Python for them, `torch.compile` breaks
    its graph, and torch's other tracers raise an error.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        num_nodes: The number of nodes, padded ones included.
        batch: Integers `[num_nodes]` with -1 for each padded node, which is never drawn. As in PyG,
            a pair may join two graphs.
        key: The source of random numbers: a JAX key, which JAX requires; a torch generator, by
            default the global one; or, inside a spec, its `Random` part.
    """
    xp, like = namespace(edge_index=edge_index, batch=batch, key=key)
    index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    is_node: Array = xp.full(index, (num_nodes,), True, "bool")
    if batch is not None:
        is_node = as_index(xp, "batch", batch, like) >= 0
        if xp.differ(rows := xp.shape(is_node)[0], num_nodes):
            raise ValueError(f"batch has {rows} entries, but there are {num_nodes} nodes")
    arrays: tuple[Array, Array, Array] = index, is_node, entropy_from(xp, index, key)
    if all([xp.can_read(x) for x in arrays]):  # noqa: C419
        return cast(ArrayT, xp.asarray(_drawn(*arrays)[0], index))
    dtype = xp.dtype_name(index)
    return cast(ArrayT, xp.on_host("negative_edges", _drawn, [index.shape], dtype, *arrays)[0])
