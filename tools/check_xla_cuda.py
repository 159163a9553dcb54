"""Compiles every primitive for an H100 with XLA's own CUDA plugin. Needs no GPU, and runs nothing.

The plugin refuses a custom call that has no handler, so this tests registration and lowering.
"""

import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import optax
from jax.experimental import topologies

import xgnn.linen
from xgnn import Graph
from xgnn.cli.doctor.checks import CHECKS, HEADS, PRECISIONS, Check, Precision
from xgnn.core.primitives import PRIMITIVES
from xgnn.messages.execution import SMALLEST_BLOCK
from xgnn.xla_ffi.lowering import target

# What the compiler would otherwise ask the card, as a GpuTargetConfigProto.
H100 = f"""
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {{
  cuda_compute_capability {{ major: 9 }}
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: {2**31 - 1}  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: {48 << 10}  shared_memory_per_block_optin: {227 << 10}
  shared_memory_per_core: {228 << 10}  l2_cache_size: {50 << 20}
  device_memory_size: {80 * 10**9}  memory_bandwidth: {3350 * 10**9}
}}
"""
SOURCES, TARGETS, EDGES = 300, 20, 5000
EDGE_INDEX = jax.ShapeDtypeStruct((2, EDGES), np.int32)

Program = tuple[Callable[..., Any], list[Any]]  # a function, and the shapes of its arguments


def operator(check: Check, precision: Precision) -> Program:
    """A check of `xgnn doctor`, forward and backward. Between them they call every primitive."""

    def both(edge_index: jax.Array, *inputs: jax.Array) -> Any:
        graph = Graph.from_edge_index(edge_index, (SOURCES, TARGETS))
        result, pull = jax.vjp(functools.partial(check.run, graph), *inputs)
        return result, pull(result)

    sizes = {"s": SOURCES, "t": TARGETS, "e": EDGES, "h": HEADS, "f": precision.features}
    shapes = [[sizes[axis] for axis in axes] for axes in check.inputs]
    return both, [EDGE_INDEX, *(jax.ShapeDtypeStruct(shape, precision.dtype) for shape in shapes)]


def training_step(model: Any, edges: int = EDGES) -> Program:
    edge_index = jax.ShapeDtypeStruct((2, edges), np.int32)
    optimizer = optax.adam(0.01)

    def loss(weights: Any, x: jax.Array, edge_index: jax.Array, labels: jax.Array) -> jax.Array:
        logits = model.apply(weights, x, edge_index)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    def step(weights: Any, moments: Any, *batch: jax.Array) -> Any:
        updates, moments = optimizer.update(jax.grad(loss)(weights, *batch), moments)
        return optax.apply_updates(weights, updates), moments

    x = jax.ShapeDtypeStruct((SOURCES, 64), np.float32)
    labels = jax.ShapeDtypeStruct((SOURCES,), np.int32)
    weights = jax.eval_shape(model.init, jax.random.key(0), x, edge_index)
    return step, [weights, jax.eval_shape(optimizer.init, weights), x, edge_index, labels]


def programs() -> Iterator[tuple[str, Program]]:
    yield "a GCN step", training_step(xgnn.linen.GCN(64, 64, 2, 16))
    yield "a GAT step", training_step(xgnn.linen.GAT(64, 64, 2, 16, heads=8))
    fused = xgnn.linen.EdgeConv(xgnn.layers.MLP([128, 64, 16], norm=None))
    yield "a fused message in blocks", training_step(fused, 3 * SMALLEST_BLOCK["cuda"])
    for dtype, precision in PRECISIONS.items():
        for check in CHECKS:
            yield f"{check.name} in {dtype}", operator(check, precision)


def compiled_calls(program: Program, card: jax.Device) -> set[str]:
    """xgnn's custom calls in the optimised program."""
    function, shapes = program
    wide = any(x.dtype == np.float64 for x in jax.tree.leaves(shapes))
    jitted = jax.jit(function, in_shardings=jax.sharding.SingleDeviceSharding(card))
    with jax.enable_x64(wide):
        text = jitted.lower(*shapes).compile().as_text()
    return set(re.findall(r'custom_call_target="(xgnn_\w+)"', text))


def refuses_an_unknown_call(card: jax.Device) -> bool:
    """If the plugin took any name, compiling would show nothing about registration."""
    try:
        compiled_calls((jax.ffi.ffi_call("xgnn_unregistered", EDGE_INDEX), [EDGE_INDEX]), card)
    except jax.errors.JaxRuntimeError as error:
        return "xgnn_unregistered" in str(error)
    return False


def main() -> int:
    jax.config.update("jax_platforms", "cpu")  # the plugin then looks for no driver or library
    topology = topologies.get_topology_desc("H100", "cuda", target_config=H100, topology="1x1x1")
    card, every = topology.devices[0], dict(programs())
    called, failures = set(), []
    for name, program in every.items():
        try:
            calls = compiled_calls(program, card)
        except jax.errors.JaxRuntimeError as error:
            failures.append(f"{name}: {error}")
            continue
        called |= calls
        if not calls:
            failures.append(f"{name}: it took the portable form")
    expected = {target(primitive.name, "cuda") for primitive in PRIMITIVES}
    checks = {
        f"XLA compiles {len(every) - len(failures)} of {len(every)} programs": failures,
        "they call every CUDA handler and no other": sorted(called ^ expected),
        "an unknown handler is refused": [] if refuses_an_unknown_call(card) else ["it compiled"],
    }
    for name, problems in checks.items():
        print(f"{'FAILED' if problems else 'ok':6} {name}", *problems, sep="\n         ")
    return int(any(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
