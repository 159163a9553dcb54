"""Graph neural networks for JAX and PyTorch, on one set of native kernels.

Importing xgnn imports neither framework. `xgnn.torch` imports torch when it is first used, and
`xgnn.flax`, `xgnn.linen` and `xgnn.equinox` import their libraries in the same way.
"""

import importlib
from types import ModuleType

from xgnn import (
    kernels as kernels,  # says at once if this is a source folder, with nothing built
    layers,
    ops,
)
from xgnn.core.graph import Graph, Grouping
from xgnn.files.names import publish
from xgnn.messages import fusion
from xgnn.messages.planning import plan
from xgnn.ops.deployment import portable
from xgnn.ops.frameworks import to_jax, to_torch
from xgnn.spec import Layer
from xgnn.spec.hosts import host_names

__version__ = "0.1.0"
__all__ = [
    "Graph",
    "Layer",
    "fusion",
    "layers",
    "ops",
    "plan",
    "portable",
    "to_jax",
    "to_torch",
    "transforms",
]
publish(__name__, Grouping)
_LAZY = ("checkpoint", "data", "distributed", "metrics", "potentials", "transforms")


def __getattr__(name: str) -> ModuleType:
    if name in (*_LAZY, *host_names()):
        return importlib.import_module(f"xgnn.{name}")
    raise AttributeError(f"module 'xgnn' has no attribute {name!r}")
