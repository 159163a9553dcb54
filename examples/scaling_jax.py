"""Computes gradients on several processes in JAX, in two ways.

    python examples/scaling_jax.py ADDRESS:PORT PROCESSES RANK [FILE]

Start it once for each rank, with one device each. In the "parallel" way, each process has small
graphs of its own. In the "partitioned" way, each has a part of one large graph. The gradients and
the text of the compiled steps are saved in FILE.
"""

import sys
from typing import Any

import jax
import numpy as np
from flax import nnx
from scaling_problem import MODELS, NODES, ring, small_graphs, summed_loss

import xgnn
from xgnn.data import DataLoader
from xgnn.distributed import Partition

address, size, rank = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
jax.distributed.initialize(address, size, rank, coordinator_bind_address=address)
mesh = jax.make_mesh((size,), ("parts",))


def together(own: Any) -> Any:
    """Makes arrays that span all devices, of which this process supplies its own block."""
    rows = jax.NamedSharding(mesh, jax.P("parts"))
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(rows, x[None]), own)


def gradients(spec: Any, inputs: Any) -> dict[str, Any]:
    definition, weights, rest = nnx.split(xgnn.flax.module(spec, rngs=nnx.Rngs(0)), nnx.Param, ...)
    weights, rest = jax.device_get((weights, rest))

    @jax.shard_map(mesh=mesh, in_specs=(jax.P(), jax.P("parts")), out_specs=jax.P())
    def loss(weights: Any, block: Any) -> Any:
        model = nnx.merge(definition, weights, rest, copy=True)
        return jax.lax.psum(summed_loss(model, *jax.tree.map(lambda x: x[0], block)), "parts")

    weights = jax.device_put(weights, jax.NamedSharding(mesh, jax.P()))
    step = jax.jit(jax.grad(loss)).lower(weights, inputs).compile()
    found = nnx.to_flat_state(step(weights, inputs))
    named = {".".join(map(str, path)): np.asarray(x.get_value()) for path, x in found}
    return named | {"text": np.array(step.as_text())}


(batch,) = DataLoader(small_graphs(), 8 // size, pad=True, rank=rank, world_size=size)
data = ring()
partition = Partition(data.edge_index, NODES, size, "metis")
x, y = partition.split(data.x, rank), partition.split(data.y, rank)
ways = {
    "parallel": (batch.x, batch.edge_index, batch.edge_weight, batch.y),
    "partitioned": (x, partition.shard(rank), partition.split_edges(data.edge_weight, rank), y),
}
found = {
    f"{way}/{model}/{name}": gradient
    for way, inputs in ways.items()
    for model, spec in MODELS.items()
    for name, gradient in gradients(spec, together(inputs)).items()
}
if rank == 0:
    print(f"{size} processes exchange {partition.boundary} of {NODES} nodes' rows in each layer")
    if sys.argv[4:]:
        np.savez(sys.argv[4], **found)
jax.distributed.shutdown()
