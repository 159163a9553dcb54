"""What a record needs to know about a field's value, whichever library holds it."""

import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from xgnn.core.graph import Graph

if TYPE_CHECKING:
    from torch import Tensor


def is_numeric(value: object) -> bool:
    """Whether it is a NumPy array of numbers. JAX's bfloat16 has the kind V, as records do."""
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind not in "OSTUMm" and not issubclass(value.dtype.type, np.void)


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    return sys.modules.get("torch") is not None and isinstance(value, sys.modules["torch"].Tensor)


def is_jax_array(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def integers(value: Any) -> NDArray[np.int64]:
    """An index of either framework, or a `Graph`'s edges, on the host."""
    if isinstance(value, Graph):
        return np.stack([integers(grouping.index) for grouping in value])
    return np.asarray(value.cpu() if is_tensor(value) else value, np.int64)


def width(value: Any) -> int:
    return 0 if value is None else 1 if value.ndim == 1 else int(value.shape[-1])


def count_edges(edge_index: Any) -> int:
    if edge_index is None:
        return 0
    return int(edge_index.num_edges if isinstance(edge_index, Graph) else edge_index.shape[1])


def first_rows(*values: Any) -> int | None:
    """The rows of the first of these that has any axis. Each may be a dict of arrays."""
    for value in values:
        while isinstance(value, dict):
            value = next(iter(value.values()), None)
        if isinstance(value, list | tuple):  # such as the names of the nodes
            return len(value)
        if len(getattr(value, "shape", ())):
            return value.shape[0]  # type: ignore[no-any-return]
    return None


def shown(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {shown(member)}' for key, member in value.items())}}}"
    return str(list(value.shape)) if hasattr(value, "shape") else repr(value)
