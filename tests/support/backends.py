"""The table of frameworks and devices. A test that takes `backend` runs on every row.

XGNN_TEST_DEVICES chooses the devices: any of cpu, emulated, portable and cuda.
"""

import contextlib
import importlib.util
import os
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from support import emulation, mixed_devices
from xgnn import Graph
from xgnn.kernels import switches

DEVICES = os.environ.get("XGNN_TEST_DEVICES", "cpu,emulated,portable").split(",")
ON_A_CARD = "cuda" in DEVICES or "XGNN_REHEARSAL" in os.environ  # or pretending to be
# Part of the key of JAX's caches, since most rows are lowered differently for the same device.
_LOWERED_FOR = jax.make_user_context("cpu")


def unavailable(reason):
    """Skips a test, except in CI, where nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def real_graphs():
    """Their folder. A CI that lacks it must say so, or it could lose those tests unnoticed."""
    folder = Path(os.environ.get("XGNN_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.skip if os.environ.get("XGNN_TEST_WITHOUT_DATA") == "1" else unavailable
        stop(f"the real graphs are not in {folder}; name their folder in XGNN_DATA")
    return folder


def slow_among(values, *slow):
    """Parameters of a test, of which some are left to `make test-slow`."""
    return [pytest.param(x, marks=[pytest.mark.slow] * (x in slow)) for x in values]


def optional(module):
    """A package that a machine with a GPU and no network may lack."""
    if importlib.util.find_spec(module) is None:
        unavailable(f"{module} is not installed")
    return importlib.import_module(module)


def torchscript():
    """The newest torch has dropped it, so this skips in CI too. The pinned torch has it."""
    if not hasattr(torch.jit, "trace"):
        pytest.skip(f"torch {torch.__version__} has no TorchScript", allow_module_level=True)
    return torch.jit


def pyg():
    """On a torch without TorchScript, tools/with_pyg.py has imported it."""
    return importlib.import_module("torch_geometric")


class Backend:
    def __init__(self, device):
        self.device = device

    def __repr__(self):
        return f"{self.framework}-{self.device}"

    def graph(self, edges):
        """The Graph of a `reference.Edges`."""
        sizes = edges.num_sources, edges.num_targets
        return self.call(lambda index: Graph.from_edge_index(index, sizes), edges.edge_index)

    def call(self, function, *arrays):
        return function(*[self.array(x) if isinstance(x, np.ndarray) else x for x in arrays])

    def run(self, function, *arrays):
        """The function's result on NumPy inputs, as NumPy."""
        return to_numpy(self.call(function, *arrays))

    @contextlib.contextmanager
    def active(self):
        if self.device == "emulated" and emulation.library is None:
            unavailable("the CUDA emulator is not built; run `make setup`")
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(switches, "portable", self.device == "portable"))
            stack.enter_context(mock.patch.object(switches, "require_cuda", True))
            self.enter(stack)
            yield self


class Torch(Backend):
    framework = "torch"

    @property
    def place(self):
        return {"cuda": "cuda", "emulated": str(mixed_devices.DEVICE)}.get(self.device, "cpu")

    def enter(self, stack):
        if self.device == "emulated":
            stack.enter_context(emulation.in_torch())

    def array(self, x, dtype=None):
        if x.dtype.name == "bfloat16":
            x, dtype = x.astype(np.float32), dtype or "bfloat16"
        return torch.tensor(x, dtype=dtype and getattr(torch, dtype), device=self.place)

    def vjp(self, function, arrays, cotangent):
        inputs = [self.array(x).requires_grad_() for x in arrays]
        return to_numpy(torch.autograd.grad(function(*inputs), inputs, self.array(cotangent)))


class Jax(Backend):
    framework = takes_turns_as = "jax"

    def enter(self, stack):
        stack.enter_context(_LOWERED_FOR(self.device))
        stack.enter_context(
            jax.default_device(jax.devices("cuda" if self.device == "cuda" else "cpu")[0])
        )
        if self.device == "emulated":
            stack.enter_context(emulation.in_jax())

    def array(self, x, dtype=None):
        return jnp.asarray(x, dtype)

    def call(self, function, *arrays):
        """Under `jit`, where one compilation costs less than one for each operation."""
        return super().call(jax.jit(lambda *given: function(*given)), *arrays)

    def vjp(self, function, arrays, cotangent):
        return self.run(lambda c, *x: jax.vjp(function, *x)[1](c), cotangent, *arrays)


def to_numpy(value):
    if isinstance(value, tuple | list):
        return [to_numpy(member) for member in value]
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    if value.dtype == torch.bfloat16:
        return to_numpy(value.float()).astype(jnp.bfloat16)
    return value.numpy(force=True)


TORCH = [Torch(device) for device in DEVICES]
TORCH_GPUS = [row for row in TORCH if row.device in ("emulated", "cuda")]
JAX = [Jax(device) for device in DEVICES]


def torch_gradients(total, wanted):
    """They are zeros for what `total` does not depend on, even if that is everything."""
    if not total.requires_grad:
        return [torch.zeros_like(x) for x in wanted]
    return torch.autograd.grad(total, wanted, materialize_grads=True)
