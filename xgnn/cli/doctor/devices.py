"""Each framework's devices, as `xgnn doctor` finds and uses them."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xgnn.cli.reference import Edges, Values
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph

Operator = Callable[..., Any]  # gives an array of the framework that it is given


class Device(NamedTuple):
    name: str
    gpu: int | None  # the CUDA ordinal
    # (operator, edges, inputs, cotangent, dtype) -> the result and then each input's gradient
    vjp: Callable[[Operator, Edges, list[Values], Values, str], list[Values]]
    has_float64: bool = True


def _graph(edge_index: Array, edges: Edges) -> Graph:
    return Graph.from_edge_index(edge_index, (edges.num_sources, edges.num_targets))


def _torch_vjp(
    place: str, run: Operator, edges: Edges, inputs: list[Values], cotangent: Values, dtype: str
) -> list[Values]:
    import torch

    def tensor(x: Values) -> torch.Tensor:
        return torch.tensor(x, dtype=getattr(torch, dtype)).to(place)

    leaves = [tensor(x).requires_grad_() for x in inputs]
    result = run(_graph(torch.tensor(edges.edge_index, device=place), edges), *leaves)
    gradients = torch.autograd.grad(result, leaves, tensor(cotangent))
    return [x.detach().cpu().double().numpy() for x in (result, *gradients)]


def torch_devices() -> list[Device]:
    import torch

    from xgnn.torch_bridge.launch import gpu_of

    places = ["cpu", *[f"cuda:{i}" for i in range(torch.cuda.device_count())]]
    places += ["mps"] * torch.backends.mps.is_available()
    return [
        Device(p, gpu_of(torch.device(p)), functools.partial(_torch_vjp, p), p != "mps")
        for p in places
    ]


def _jax_vjp(
    place: object, run: Operator, edges: Edges, inputs: list[Values], cotangent: Values, dtype: str
) -> list[Values]:
    import jax

    def both(edge_index: Array, cotangent: Array, *inputs: Array) -> list[Array]:
        result, pull = jax.vjp(functools.partial(run, _graph(edge_index, edges)), *inputs)
        return [result, *pull(cotangent)]

    floats = [x.astype(jax.numpy.dtype(dtype)) for x in (cotangent, *inputs)]
    with jax.enable_x64(dtype == "float64"):
        arrays = jax.device_put([edges.edge_index, *floats], place)
        return [np.asarray(x).astype(np.float64) for x in jax.jit(both)(*arrays)]


def jax_devices() -> list[Device]:
    # Or JAX takes most of each card, which a training run may be using.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    from xgnn.xla_ffi.lowering import local_gpus

    places = jax.local_devices(backend="cpu")[:1]
    places += [place for place in jax.local_devices() if place.platform != "cpu"]
    return [
        Device(
            f"{place.platform}:{place.id}",
            place.local_hardware_id if place.platform == "gpu" and local_gpus() else None,
            functools.partial(_jax_vjp, place),
            place.platform in ("cpu", "gpu"),
        )
        for place in places
    ]


FRAMEWORKS = {"torch": torch_devices, "jax": jax_devices}
